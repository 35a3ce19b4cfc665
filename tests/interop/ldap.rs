//! Passwords that OpenLDAP's `slapd` checks.

use std::fs;
use std::process::Command;

use dunlin_codec::Version::V3_1_1;

use crate::harness::{ACCEPTED, Dunlin, Folder, NOT_AUTHORIZED, Vacancy};
use crate::process::Process;
use crate::raw::{Login, attempt};

const INSTALL: &str = "apt-get install slapd openssl";
const UNAVAILABLE: u8 = 3;

/// Like Active Directory, it takes a name without a password for an anonymous bind.
const SETTINGS: &str = "include /etc/ldap/schema/core.schema
modulepath /usr/lib/ldap
moduleload back_mdb
allow bind_anon_dn
TLSCertificateFile FOLDER/server.pem
TLSCertificateKeyFile FOLDER/server.key
database mdb
suffix o=test
directory FOLDER
";

/// `eve` is in a branch that the broker's template does not name.
const PEOPLE: &str = "dn: o=test
objectClass: organization

dn: cn=ada,o=test
objectClass: person
sn: Ada
userPassword: right

dn: cn=Byron\\2C Ada \\2B 1,o=test
objectClass: person
sn: Byron
userPassword: right

dn: ou=guests,o=test
objectClass: organizationalUnit

dn: cn=eve,ou=guests,o=test
objectClass: person
sn: Eve
userPassword: right
";

struct Slapd {
    process: Process,
    plain_url: String,
    tls_url: String,
    folder: Folder,
}

impl Slapd {
    fn start() -> Self {
        let folder = Folder::new();
        let command = |line: &str| {
            let mut words = line.split_whitespace();
            let mut command = Command::new(words.next().unwrap());
            command.args(words).current_dir(folder.path(""));
            command
        };
        for name in ["server", "stranger"] {
            let line = format!(
                "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                 -subj /CN={name} -addext subjectAltName=IP:127.0.0.1 \
                 -addext basicConstraints=CA:false -keyout {name}.key -out {name}.pem"
            );
            Process::spawn(command(&line), INSTALL).expect_success();
        }
        fs::write(folder.path("slapd.conf"), SETTINGS.replace("FOLDER", &folder.path(""))).unwrap();
        fs::write(folder.path("people.ldif"), PEOPLE).unwrap();
        let fill = command("/usr/sbin/slapadd -f slapd.conf -l people.ldif");
        Process::spawn(fill, INSTALL).expect_success();

        // slapd cannot pick its own ports.
        let [plain, tls] = [(); 2].map(|()| Vacancy::new());
        let plain_url = format!("ldap://127.0.0.1:{}", plain.port);
        let tls_url = format!("ldaps://127.0.0.1:{}", tls.port);
        let mut serve = command("/usr/sbin/slapd -f slapd.conf -d stats,conns -h");
        serve.arg(format!("{plain_url} {tls_url}"));
        let mut process = Process::spawn(serve, INSTALL);
        // It says `slapd starting` before it listens.
        process.nth_after("daemon: epoll: listen=", 0);
        Self { process, plain_url, tls_url, folder }
    }

    fn broker(&self, url: &str, more: &str) -> Dunlin {
        let text =
            format!("listener 0 127.0.0.1\nldap_url {url}\nldap_bind_dn cn=%u,o=test\n{more}");
        Dunlin::start(&["-c", &self.folder.config(&text)])
    }

    /// A broker for ldaps and one for StartTLS, which trust only this file.
    fn brokers_with_tls(&self, authority: &str) -> [Dunlin; 2] {
        let trust = format!("ldap_cafile {}", self.folder.path(authority));
        let starttls = format!("{trust}\nldap_starttls true");
        [self.broker(&self.tls_url, &trust), self.broker(&self.plain_url, &starttls)]
    }
}

/// The code of the CONNACK, in 3.1.1.
fn log_in(dunlin: &Dunlin, user: &str, password: &str) -> u8 {
    let login = Login::new(V3_1_1, "").username(user).password(password);
    attempt(dunlin.port(), &login).receive().bytes[3]
}

#[test]
fn a_bind_decides_over_plain_ldap_ldaps_and_starttls() {
    let mut slapd = Slapd::start();
    let [ldaps, starttls] = slapd.brokers_with_tls("server.pem");
    for dunlin in [slapd.broker(&slapd.plain_url, ""), ldaps, starttls] {
        for (user, password, code) in [
            ("ada", "right", ACCEPTED),
            ("Byron, Ada + 1", "right", ACCEPTED),
            ("ada", "wrong", NOT_AUTHORIZED),
            ("ada", "", NOT_AUTHORIZED),
            ("bob", "right", NOT_AUTHORIZED),
            ("eve,ou=guests", "right", NOT_AUTHORIZED),
            ("\\61da", "right", NOT_AUTHORIZED),
        ] {
            assert_eq!(log_in(&dunlin, user, password), code, "{user} with {password:?}");
        }
    }
    // The server's own account of how well each of the three was protected.
    let bound = "BIND dn=\"cn=ada,o=test\" mech=SIMPLE";
    let is_plain = [0, 1, 2].map(|index| slapd.process.nth_after(bound, index).ends_with(" ssf=0"));
    assert_eq!(is_plain, [true, false, false]);
}

#[test]
fn a_server_that_the_authority_does_not_vouch_for_admits_nobody() {
    let slapd = Slapd::start();
    for mut dunlin in slapd.brokers_with_tls("stranger.pem") {
        assert_eq!(log_in(&dunlin, "ada", "right"), UNAVAILABLE);
        dunlin.wait_for("invalid peer certificate");
    }
}

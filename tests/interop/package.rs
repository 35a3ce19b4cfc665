//! The Debian package, made from the binary under test and unpacked into a folder, and the
//! scripts of the package and of the image, with their paths moved into one.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{ACCEPTED, Dunlin, Folder, PROGRAM, VERSION, knock};
use crate::process::output_of;

#[test]
fn the_package_holds_a_working_broker_with_its_unit_pages_and_links() {
    let folder = Folder::new();
    output_of(
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/debian/build"))
            .args([PROGRAM, &folder.path(""), "amd64"])
            .env("DPKG_DEB_COMPRESSOR_TYPE", "none"),
    );
    let package = folder.path(&format!("dunlin_{VERSION}_amd64.deb"));
    output_of(Command::new("dpkg-deb").args(["--extract", &package, &folder.path("root")]));
    let installed = |path: &str| folder.path(&format!("root{path}"));

    let depends = output_of(Command::new("dpkg-deb").args(["--field", &package, "Depends"]));
    assert!(depends.contains("libc6 (>= 2."), "{depends}");
    assert!(depends.contains("procps"), "the unit reloads with its /bin/kill: {depends}");
    let page =
        output_of(Command::new("zcat").arg(installed("/usr/share/man/man5/dunlin.conf.5.gz")));
    assert!(page.contains(r#".TH "DUNLIN.CONF" "5""#) && page.contains("max_queued_bytes"));
    assert!(page.contains("allow_anonymous true|false") && page.contains("Scope: listener."));
    assert!(!page.contains("\n.TS\n"), "a table would not fit a terminal");
    for path in [
        "man/man1/dunlin-sub.1.gz",
        "doc/dunlin/changelog.gz",
        "bash-completion/completions/dunlin",
    ] {
        assert!(fs::metadata(installed(&format!("/usr/share/{path}"))).unwrap().len() > 0);
    }

    // The unit's own command, on the package's configuration, with their paths moved into the folder.
    let unit = fs::read_to_string(installed("/lib/systemd/system/dunlin.service")).unwrap();
    let start = unit.lines().find_map(|line| line.strip_prefix("ExecStart=")).unwrap();
    let [program, "-c", config_file] = start.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{start}");
    };
    let config = fs::read_to_string(installed(config_file)).unwrap();
    let config = config.replace(" /", &format!(" {}", installed("/")));
    let own_options = "user root\nlog_timestamp true\n";
    fs::write(installed("/etc/dunlin/conf.d/test.conf"), own_options).unwrap();
    fs::create_dir_all(installed("/var/lib/dunlin")).unwrap();
    let mut command = Command::new(installed(program));
    let dunlin = Dunlin::spawn(command.args(["-c", &folder.config(&config), "-p", "0"])).running();
    assert_eq!(knock(dunlin.port()), ACCEPTED);

    let tool = |name: &str, args: &[&str]| {
        let mut command = Command::new(installed(&format!("/usr/lib/dunlin/bin/{name}")));
        output_of(command.args(["-p", &dunlin.port().to_string(), "-t", "t"]).args(args))
    };
    tool("mosquitto_pub", &["-m", "kept", "-r", "-q", "1"]);
    assert_eq!(tool("mosquitto_sub", &["-C", "1"]), "kept\n");
}

/// The text of a script in `packaging/`, with the paths that start with one of `roots` moved.
fn moved(script: &str, roots: &[&str], folder: &Folder) -> String {
    let path = format!("{}/packaging/{script}", env!("CARGO_MANIFEST_DIR"));
    roots.iter().fold(fs::read_to_string(path).unwrap(), |text, root| {
        text.replace(&format!(" /{root}"), &format!(" {}", folder.path(root)))
    })
}

#[test]
fn the_service_is_started_unless_mosquitto_is_there_and_again_after_a_removal() {
    let folder = Folder::new();
    for path in ["run/systemd/system", "lib/systemd/system"] {
        fs::create_dir_all(folder.path(path)).unwrap();
    }
    // These stand in for the programs that would change this machine.
    let stand_ins = ["adduser", "systemctl", "deb-systemd-helper", "deb-systemd-invoke"]
        .map(|name| format!("alias {name}='echo {name}'\n"));
    let script = stand_ins.concat() + &moved("debian/postinst", &["run", "lib"], &folder);
    let configure = |earlier_version| {
        output_of(Command::new("dash").args([
            "-c",
            &script,
            "postinst",
            "configure",
            earlier_version,
        ]))
    };

    assert!(configure("").contains("deb-systemd-invoke start dunlin.service"));
    assert!(configure("0.0.1").contains("deb-systemd-invoke restart dunlin.service"));
    fs::write(folder.path("lib/systemd/system/mosquitto.service"), "").unwrap();
    let beside_mosquitto = configure("");
    assert!(beside_mosquitto.contains("is not enabled") && !beside_mosquitto.contains("invoke"));
}

#[test]
fn the_image_hands_its_user_the_store_and_the_files_that_only_root_could_read() {
    let folder = Folder::new();
    let files = "data/store log/log config/passwd config/mosquitto.conf";
    for (name, mode) in files.split(' ').zip([0o600, 0o600, 0o600, 0o644]) {
        let path = PathBuf::from(folder.path("mosquitto")).join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    }
    let script = moved("docker/entrypoint", &["mosquitto"], &folder);
    let report = format!("echo $PGID $(stat -c %u:%g {files})");
    for (variables, expected) in [
        (&[][..], "1883 1883:1883 1883:1883 1883:1883 0:0\n"),
        (&[("PUID", "7")], "1883 7:1883 7:1883 7:1883 0:0\n"),
        (&[("PUID", "7"), ("PGID", "8")], "8 7:8 7:8 7:8 0:0\n"),
    ] {
        let mut command = Command::new("fakeroot");
        command.args(["sh", "-c", &script, "entrypoint", "sh", "-c", &report]);
        command.env_remove("PUID").env_remove("PGID").envs(variables.iter().copied());
        // Without this, fakeroot run by root changes the real owners too.
        command.env("FAKEROOTDONTTRYCHOWN", "1").current_dir(folder.path("mosquitto"));
        assert_eq!(output_of(&mut command), expected);
    }
}

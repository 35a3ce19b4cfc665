//! Credentials and TLS towards NATS.

#[path = "../../crates/broker/tests/tls/support/pki.rs"]
mod pki;

use std::fs;

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use pki::Cert;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const SECRET: &str = "correct-horse";
const WRONG_SECRET: &str = "battery-staple";

struct Files(TempDir);

impl Files {
    /// Returns the path.
    fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    }
}

#[track_caller]
fn assert_works(nats: &Nats, options: &str) {
    let [mut a, b] = nats.nodes(options);
    let mut subscriber = b.subscriber("subscriber", "t", 1);
    a.publish(message("t", "x").qos(1));
    subscriber.take(message("t", "x").qos(1));
    a.await_running();
    assert_eq!(a.process.count(SECRET), 0);
}

#[track_caller]
fn assert_refused(nats: &Nats, options: &str, cause: &str) {
    let log = Node::new(nats, "refused", options).fail_to_start();
    assert!(log.to_lowercase().contains(cause) && !log.contains(WRONG_SECRET), "{log}");
}

#[test]
fn a_password_admits_a_node() {
    let nats = Nats::with_config(&format!("authorization {{ user: ann, password: {SECRET:?} }}"));
    let options = |password| format!("cluster_username ann\ncluster_password {password}");
    assert_refused(&nats, "", "authoriz");
    assert_refused(&nats, &options(WRONG_SECRET), "authoriz");
    assert_works(&nats, &options(SECRET));
}

#[test]
fn a_token_admits_a_node() {
    let nats = Nats::with_config(&format!("authorization {{ token: {SECRET:?} }}"));
    assert_refused(&nats, &format!("cluster_token {WRONG_SECRET}"), "authoriz");
    assert_works(&nats, &format!("cluster_token {SECRET}"));
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, mut claims: Value) -> String {
    claims["type"] = json!(kind);
    claims["version"] = json!(2);
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let body = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let signed = [header, body].map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes()));
    let signed = signed.join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

/// The file of a new user of this account.
fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let token = jwt(account, &user, "user", json!({ "subs": -1, "data": -1, "payload": -1 }));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    block("NATS USER JWT", token) + &block("USER NKEY SEED", user.seed().unwrap())
}

#[test]
fn a_credentials_file_admits_a_node() {
    let (files, operator) = (Files(scratch_folder()), KeyPair::new_operator());
    let [system, account, stranger] = [(); 3].map(|()| KeyPair::new_account());
    let limits = json!({ "limits": {
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1,
        "wildcards": true, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1,
    }});
    let config = json!({
        "operator": files.write("operator.jwt", &jwt(&operator, &operator, "operator", json!({}))),
        "system_account": system.public_key(),
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key(): jwt(&operator, &system, "account", json!({})),
            account.public_key(): jwt(&operator, &account, "account", limits),
        },
    });
    let lines = config.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
    let nats = Nats::with_config(&String::from_iter(lines));

    let option =
        |text: &str| format!("cluster_credentials_file {}", files.write("user.creds", text));
    assert_refused(&nats, &option("nonsense"), "user.creds");
    assert_refused(&nats, &option(&credentials(&stranger)), "authoriz");
    assert_works(&nats, &option(&credentials(&account).replace('\n', "\r\n")));
}

#[test]
fn tls_is_verified_in_both_directions() {
    let (files, ca, other_ca) = (Files(scratch_folder()), Cert::root("ca"), Cert::root("other"));
    let install = |name, cert: &Cert| {
        let key = files.write(&format!("{name}.key"), &cert.key.serialize_pem());
        (files.write(&format!("{name}.crt"), &cert.pem()), key)
    };
    let (ca_file, other_ca_file) = (install("ca", &ca).0, install("other", &other_ca).0);
    let (cert, key) = install("server", &ca.issue("127.0.0.1"));
    let nats = Nats::with_config(&format!(
        "tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca_file:?}, verify: true, \
         timeout: 60 }}"
    ));
    let options = |ca_file: &str, issuer: &Cert| {
        let (cert, key) = install("node", &issuer.issue("node"));
        format!("cluster_cafile {ca_file}\ncluster_certfile {cert}\ncluster_keyfile {key}")
    };
    assert_refused(&nats, &options(&other_ca_file, &ca), "invalid peer certificate");
    assert_refused(&nats, &options(&ca_file, &other_ca), "received fatal alert");
    let valid = options(&ca_file, &ca);
    assert_refused(&nats, &valid.replace("node.key", "other.key"), "other.key");
    files.write("marked.crt", &format!("\u{feff}{}", ca.pem()));
    assert_refused(&nats, &valid.replace("ca.crt", "marked.crt"), "byte-order mark");
    assert_works(&nats, &valid);
}

#[test]
fn a_node_with_a_ca_does_not_fall_back_to_plain_text() {
    let files = Files(scratch_folder());
    let option = format!("cluster_cafile {}", files.write("ca.crt", &Cert::root("ca").pem()));
    assert_refused(&Nats::single(), &option, "does not offer it");
}

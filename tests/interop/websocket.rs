//! MQTT.js over WebSocket, with Mosquitto's clients on a plain listener beside it.

use crate::harness::{Dunlin, Folder};
use crate::peer::{Implementation, Peer};

/// `options` are for the WebSocket listener, and `flags` for MQTT.js.
fn everyone_hears_everyone(folder: &Folder, options: &str, flags: &[&str]) {
    let config = folder.config(&format!(
        "allow_anonymous true\nworker_threads 3\nlistener 0 127.0.0.1\n\
         listener 0 127.0.0.1\nprotocol websockets\n{options}"
    ));
    let dunlin = Dunlin::start(&["-c", &config]);
    let [plain_port, web_port] = dunlin.ports("ipv4")[..] else { panic!("{:#?}", dunlin.log) };
    let on_the_web = |version| Peer::new(Implementation::MqttJs, version).on(web_port).with(flags);
    let mut peers = Vec::from(["31", "311", "5"].map(on_the_web));
    peers.push(Peer::new(Implementation::Mosquitto, "311").on(plain_port));

    let mut subscribers: Vec<_> = peers.iter().map(|peer| peer.subscribe("room/+", 2)).collect();
    // Frames write their length in one of three ways.
    for (peer, (qos, bytes)) in peers.iter().zip([(0, 10), (1, 1_000), (2, 100_000), (1, 70_000)]) {
        let payload = format!("{}{}", peer.name(), "x".repeat(bytes));
        peer.publish("room/küche", qos, &payload);
        subscribers.iter_mut().for_each(|one| one.expect(&format!("room/küche|{qos}|0|{payload}")));
    }
}

#[test]
fn everyone_hears_everyone_over_ws() {
    everyone_hears_everyone(&Folder::new(), "", &["--protocol", "ws"]);
}

#[cfg(all(unix, feature = "tls"))]
#[test]
fn everyone_hears_everyone_over_wss() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use crate::process::Process;

    let folder = Folder::new();
    let (certificate, key) = (folder.path("server.crt"), folder.path("server.key"));
    let mut openssl = Command::new("openssl");
    openssl.args([
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]);
    openssl.args(["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]);
    openssl.args(["-out", &certificate, "-keyout", &key]);
    Process::spawn(openssl, "apt-get install openssl").expect_success();
    // Started as root, the broker reads it as another user.
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();

    let options = format!("certfile {certificate}\nkeyfile {key}");
    everyone_hears_everyone(&folder, &options, &["--protocol", "wss", "--cafile", &certificate]);
}

//! An installation of Mosquitto with TLS, passwords, an ACL, a bridge, retained messages and a queued
//! session. It is stopped, and Dunlin starts on the same files.

#[path = "../../crates/broker/tests/tls/support/pki.rs"]
mod pki;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use pki::Cert;

use crate::harness::{Dunlin, Folder, Vacancy};
use crate::mosquitto::launch;
use crate::peer::{Implementation, Peer, Subscriber};
use crate::process::Process;

const STATE: &str = "link/plant";
const ACL: &str = "user sensor\ntopic write plant/#\n\n\
    user panel\ntopic read plant/#\ntopic read orders/#\ntopic read link/#\n";

/// The plant's broker, which is to be replaced, and a Mosquitto in the cloud that it bridges to.
struct Installation {
    plant: Folder,
    cloud: Folder,
    ports: [Vacancy; 2],
}

impl Installation {
    fn new() -> Self {
        let (plant, cloud, ports) =
            (Folder::new(), Folder::new(), [(); 2].map(|()| Vacancy::new()));
        let ca = Cert::root("Plant CA");
        for (folder, port, users) in [
            (&plant, ports[0].port, &["sensor", "panel"]),
            (&cloud, ports[1].port, &["plant", "office"]),
        ] {
            let certificate = ca.issue_with("localhost", |params| {
                params.subject_alt_names.push(rcgen::SanType::IpAddress([127, 0, 0, 1].into()));
            });
            let tls = certificate.install(Path::new(&folder.path("")));
            fs::write(folder.path("ca.crt"), ca.pem()).unwrap();
            fs::write(folder.path("passwords"), "").unwrap();
            for user in users {
                let mut command = Command::new("mosquitto_passwd");
                command.args(["-b", &folder.path("passwords"), user, &password(user)]);
                Process::spawn(command, "apt-get install mosquitto").expect_success();
            }
            // Both brokers read it after they have given up root.
            fs::set_permissions(folder.path("passwords"), PermissionsExt::from_mode(0o644))
                .unwrap();
            fs::create_dir(folder.path("conf.d")).unwrap();
            let text = format!(
                "persistence true\npersistence_location $/\nlog_dest stderr\n\
                 password_file $/passwords\nlistener {port} 127.0.0.1\ncafile $/ca.crt\n{tls}\
                 include_dir $/conf.d\n"
            );
            write(folder, "mosquitto.conf", &text);
        }
        write(&plant, "acl", ACL);
        write(&plant, "conf.d/access.conf", "acl_file $/acl\n");
        // No client id is given: both brokers must derive the same from the host's name.
        let bridge = format!(
            "connection cloud\naddress 127.0.0.1:{}\nbridge_cafile $/ca.crt\n\
             remote_username plant\nremote_password {}\nrestart_timeout 1\n\
             notification_topic {STATE}\n\
             topic # out 2 plant/ site-7/\ntopic # in 2 orders/ orders/site-7/\n",
            ports[1].port,
            password("plant")
        );
        write(&plant, "conf.d/bridge.conf", &bridge);
        Self { plant, cloud, ports }
    }

    fn client(&self, user: &str) -> Peer {
        let port = self.ports[usize::from(user == "office")].port;
        let ca_file = self.plant.path("ca.crt");
        let flags = ["--cafile", &ca_file, "-u", user, "-P", &password(user)];
        Peer::new(Implementation::Mosquitto, "311").on(port).with(&flags)
    }

    /// A client with a persistent session.
    fn regular(&self, user: &str) -> Peer {
        self.client(user).with(&["-c", "-i", user])
    }

    fn await_link(&self, state: &str) {
        let mut watcher = self.client("panel").subscribe(STATE, 0);
        while !watcher.receive().ends_with(&format!("|{state}")) {}
    }
}

fn password(user: &str) -> String {
    format!("{user}'s secret")
}

/// In `text`, `$/` stands for the folder.
fn write(folder: &Folder, name: &str, text: &str) {
    fs::write(folder.path(name), text.replace("$/", &folder.path(""))).unwrap();
}

#[track_caller]
fn expect(subscriber: &mut Subscriber, messages: &[&str]) {
    messages.iter().for_each(|message| subscriber.expect(message));
}

#[test]
fn the_same_clients_carry_on_and_nothing_is_missing() {
    let site = Installation::new();
    let [plant_config, cloud_config] =
        [&site.plant, &site.cloud].map(|one| one.path("mosquitto.conf"));
    let (cloud, plant) = (launch(&cloud_config), launch(&plant_config));
    site.await_link("1");
    let (sensor, office) = (site.client("sensor"), site.client("office"));
    site.regular("panel").with(&["-t", "orders/#"]).subscribe_and_disconnect("plant/flow", 2);
    site.regular("office").subscribe_and_disconnect("site-7/flow", 2);
    let mut live = office.subscribe("site-7/mode", 1);
    sensor.with(&["-r"]).publish("plant/mode", 1, "automatic");
    live.expect("site-7/mode|1|0|automatic");
    drop(live);

    // The cloud is away, so the bridge has a queue as well as the panel.
    cloud.terminate();
    site.await_link("0");
    sensor.publish("plant/flow", 2, "1");
    sensor.publish("plant/flow", 2, "2");
    sensor.with(&["-r"]).publish("plant/limit", 1, "40");
    plant.terminate();
    let database = fs::read(site.plant.path("mosquitto.db")).unwrap();

    // Meanwhile the cloud collects for the bridge's session there.
    let _cloud = launch(&cloud_config);
    office.publish("orders/site-7/pump", 2, "start");

    let mut dunlin = Dunlin::start(&["-c", &plant_config]);
    dunlin.assert_logged("Imported ");
    site.await_link("1");

    // Neither subscribes anew to what it expects.
    let mut panel = site.regular("panel").subscribe("link/none", 2);
    expect(&mut panel, &["plant/flow|2|0|1", "plant/flow|2|0|2", "orders/pump|2|0|start"]);
    let mut reports = site.regular("office").subscribe("none", 2);
    expect(&mut reports, &["site-7/flow|2|0|1", "site-7/flow|2|0|2"]);

    // The ACL lets neither of the first two through.
    site.client("panel").publish("plant/flow", 2, "forged");
    sensor.publish("orders/pump", 2, "forged");
    sensor.publish("plant/flow", 2, "3");
    panel.expect("plant/flow|2|0|3");
    reports.expect("site-7/flow|2|0|3");
    office.publish("orders/site-7/pump", 2, "stop");
    panel.expect("orders/pump|2|0|stop");

    for (client, prefix) in [(&site.client("panel"), "plant"), (&office, "site-7")] {
        for (topic, payload) in [("mode", "automatic"), ("limit", "40")] {
            let topic = format!("{prefix}/{topic}");
            client.subscribe(&topic, 1).expect(&format!("{topic}|1|1|{payload}"));
        }
    }

    let port = site.ports[0].port.to_string();
    for login in [&["-u", "sensor", "-P", "guess"][..], &[]] {
        let mut command = Command::new("mosquitto_pub");
        command.args(["-h", "127.0.0.1", "-p", &port, "--cafile", &site.plant.path("ca.crt")]);
        command
            .args(login)
            .args(["-t", "plant/flow", "-n"])
            .env("XDG_CONFIG_HOME", site.plant.path(""));
        Process::spawn(command, "apt-get install mosquitto-clients").nth_after("not authorised", 0);
        dunlin.wait_for("not authorised");
    }
    assert!(fs::read(site.plant.path("mosquitto.db")).unwrap() == database, "the way back is gone");
}

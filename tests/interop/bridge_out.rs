//! A bridge to a real Mosquitto.

use std::fs;

use dunlin_codec::Version::V3_1_1;

use crate::harness::{Dunlin, Folder, Vacancy};
use crate::mosquitto::{Mosquitto, launch};
use crate::peer::{Implementation, Peer};
use crate::raw::{Login, connect};
use crate::series::{leave_subscribed, publish_series, reader, take_series};

const STATE: &str = "$SYS/broker/connection/edge/state";
/// It would otherwise keep no more than 1,000 for a session.
const FAR_OPTIONS: &str = "allow_anonymous true\nmax_queued_messages 0";

fn start_edge(folder: &Folder, port: u16, options: &str) -> Dunlin {
    let config = folder.config(&format!(
        "listener 0 127.0.0.1\nallow_anonymous true\nworker_threads 3\n\
         persistence true\npersistence_location {}\n\
         connection up\naddress 127.0.0.1:{port}\nremote_clientid edge\nrestart_timeout 1\n{options}",
        folder.path("")
    ));
    Dunlin::start(&["-c", &config])
}

/// With the field case of `topic # both`.
fn bridges_out(version: &str) {
    let folder = Folder::new();
    let far = Mosquitto::start(&folder, FAR_OPTIONS);
    let client = Peer::new(Implementation::Mosquitto, "311");
    let there = client.on(far.port);
    there.with(&["-r"]).publish("earlier", 1, "kept");
    let options = format!("bridge_protocol_version {version}\ntopic # both 2");
    let near = start_edge(&folder, far.port, &options);
    let here = client.on(near.port());
    let mut state = here.subscribe(STATE, 0);
    while !state.receive().ends_with("|1") {}

    // Each side must see every message once, so an echo would stand in the way of the next.
    let mut subscribers = [&here, &there].map(|side| side.subscribe("live", 2));
    for qos in [0, 1, 2] {
        for (side, payload) in [(&there, "inwards"), (&here, "outwards")] {
            side.publish("live", qos, payload);
            subscribers.iter_mut().for_each(|one| one.expect(&format!("live|{qos}|0|{payload}")));
        }
    }
    for (from, to, payload) in [(&there, &here, "inwards"), (&here, &there, "outwards")] {
        from.with(&["-r"]).publish("live", 1, payload);
        subscribers.iter_mut().for_each(|one| one.expect(&format!("live|1|0|{payload}")));
        to.subscribe("live", 1).expect(&format!("live|1|1|{payload}"));
    }
    here.subscribe("earlier", 1).expect("earlier|1|1|kept");

    let mut state = there.subscribe(STATE, 0);
    state.expect(&format!("{STATE}|0|1|1"));
    drop(near);
    state.expect(&format!("{STATE}|0|0|0"));
}

#[test]
fn with_3_1_and_the_bridge_bit() {
    bridges_out("mqttv31");
}

#[test]
fn with_3_1_1_and_the_bridge_bit() {
    bridges_out("mqttv311");
}

#[test]
fn with_5_0_and_subscription_options() {
    bridges_out("mqttv50");
}

/// The field case of an outage and `kill -9`.
#[test]
fn what_an_outage_has_queued_survives_a_crash() {
    let (folder, vacancy) = (Folder::new(), Vacancy::new());
    let near = start_edge(&folder, vacancy.port, "topic # out 1");
    publish_series(near.port(), "meter", 1, 3000);
    drop(near);

    let path = folder.path("mosquitto.conf");
    fs::write(&path, format!("listener {} 127.0.0.1\n{FAR_OPTIONS}\n", vacancy.port)).unwrap();
    let _far = launch(&path);
    leave_subscribed(vacancy.port, "meter");
    let _near = start_edge(&folder, vacancy.port, "topic # out 1");
    take_series(&mut connect(vacancy.port, &reader(), true), "meter", 0..3000);
}

#[test]
fn crashes_in_full_flow_neither_lose_nor_double_a_message_at_qos_2() {
    const COUNT: u32 = 1000;
    const TOPICS: &str = "topic out out 2\ntopic in in 2";
    for version in ["mqttv311", "mqttv50"] {
        let (folder, nowhere) = (Folder::new(), Vacancy::new());
        let far = Mosquitto::start(&folder, FAR_OPTIONS);
        let options = format!("bridge_protocol_version {version}\n{TOPICS}");
        let near = start_edge(&folder, far.port, &options);
        let mut state =
            Peer::new(Implementation::Mosquitto, "311").on(near.port()).subscribe(STATE, 0);
        while !state.receive().ends_with("|1") {}
        drop(near);

        // Each side has a backlog for the other.
        let near = start_edge(&folder, nowhere.port, &options);
        for (port, sent, read) in [(near.port(), "out", "in"), (far.port, "in", "out")] {
            leave_subscribed(port, read);
            publish_series(port, sent, 2, COUNT);
        }
        drop(near);

        let mut watcher = connect(far.port, &Login::new(V3_1_1, "watcher"), false);
        watcher.subscribe("out", 0);
        let mut seen = 0;
        for _ in 0..8 {
            let _near = start_edge(&folder, far.port, &options);
            seen += watcher.drain().len();
            for _ in 0..30.min(COUNT as usize - seen) {
                watcher.receive_message();
                seen += 1;
            }
        }

        let near = start_edge(&folder, far.port, &options);
        for (from, to, topic) in [(near.port(), far.port, "out"), (far.port, near.port(), "in")] {
            let mut reader = connect(to, &reader(), true);
            take_series(&mut reader, topic, 0..COUNT);
            // Nothing that is sent again comes ahead of this.
            publish_series(from, topic, 2, 1);
            take_series(&mut reader, topic, 0..1);
        }
    }
}

//! A real Mosquitto that bridges in.

use std::fs;

use crate::harness::{Dunlin, Folder, Vacancy};
use crate::mosquitto::launch;
use crate::peer::{Implementation, Peer};
use crate::process::Process;
use crate::raw::connect;
use crate::series::{leave_subscribed, publish_series, reader, take_series};
use crate::start_dunlin;

/// Returns once the bridge has subscribed. Mosquitto's own clients use the Unix socket `socket`.
fn start_mosquitto(folder: &Folder, socket: &str, port: u16, version: &str) -> Process {
    let path = folder.path("mosquitto.conf");
    let config = format!(
        "listener 0 {socket}
allow_anonymous true
log_dest stderr
log_type all

connection dunlin
address 127.0.0.1:{port}
remote_clientid edge
bridge_protocol_version {version}
topic site/# both 2
"
    );
    fs::write(&path, config).unwrap();
    let mut mosquitto = launch(&path);
    mosquitto.nth_after("Received SUBACK", 0);
    mosquitto
}

fn bridges_in(version: &str, login: &str, protocol_level: u8) {
    let (mut dunlin, folder) = (start_dunlin(), Folder::new());
    let (client, socket) =
        (Peer::new(Implementation::Mosquitto, "311"), folder.path("mosquitto.sock"));
    let (here, there) = (client.on(dunlin.port()), client.with(&["--unix", &socket]));
    here.with(&["-r"]).publish("site/earlier", 1, "kept");

    let mosquitto = start_mosquitto(&folder, &socket, dunlin.port(), version);
    dunlin.wait_for(&format!(" as edge (p{protocol_level},"));
    assert!(dunlin.log.last().unwrap().starts_with(login), "{:#?}", dunlin.log);

    // Each side must see every message once, so an echo would stand in the way of the next.
    let mut subscribers = [&here, &there].map(|side| side.subscribe("site/live", 2));
    for qos in [0, 1, 2] {
        for (side, payload) in [(&there, "inwards"), (&here, "outwards")] {
            side.publish("site/live", qos, payload);
            subscribers.iter_mut().for_each(|s| s.expect(&format!("site/live|{qos}|0|{payload}")));
        }
    }

    // The retain flag crosses the bridge, so the far side has the message for later subscribers.
    for (near, far, payload) in [(&there, &here, "inwards"), (&here, &there, "outwards")] {
        near.with(&["-r"]).publish("site/live", 1, payload);
        subscribers.iter_mut().for_each(|one| one.expect(&format!("site/live|1|0|{payload}")));
        far.subscribe("site/live", 1).expect(&format!("site/live|1|1|{payload}"));
    }
    there.subscribe("site/earlier", 1).expect("site/earlier|1|1|kept");

    let topic = "$SYS/broker/connection/edge/state";
    let mut state = here.subscribe(topic, 0);
    state.expect(&format!("{topic}|0|1|1"));
    drop(mosquitto);
    state.expect(&format!("{topic}|0|0|0"));
}

#[test]
fn with_3_1_and_the_bridge_bit() {
    bridges_in("mqttv31", "New bridge connected", 3);
}

#[test]
fn with_3_1_1_and_the_bridge_bit() {
    bridges_in("mqttv311", "New bridge connected", 4);
}

#[test]
fn with_5_0_and_subscription_options() {
    bridges_in("mqttv50", "New client connected", 5);
}

/// The field case of an outage and `kill -9`, where the queue is that of the bridge's session here.
#[test]
fn what_an_outage_has_queued_survives_a_crash() {
    let (folder, near, far) = (Folder::new(), Vacancy::new(), Vacancy::new());
    let own = format!("persistence true\npersistence_location {}", folder.path(""));
    let config = |port, rest| format!("listener {port} 127.0.0.1\nallow_anonymous true\n{rest}\n");
    let near_config = folder.config(&config(near.port, own));
    let bridge = format!(
        "log_type all\nmax_queued_messages 0\nconnection dunlin\naddress 127.0.0.1:{}\n\
         restart_timeout 1\ntopic meter in 1",
        near.port
    );
    let far_config = folder.path("mosquitto.conf");
    fs::write(&far_config, config(far.port, bridge)).unwrap();

    let dunlin = Dunlin::start(&["-c", &near_config]);
    launch(&far_config).nth_after("Received SUBACK", 0);
    publish_series(near.port, "meter", 1, 3000);
    drop(dunlin);

    let _mosquitto = launch(&far_config);
    leave_subscribed(far.port, "meter");
    let _dunlin = Dunlin::start(&["-c", &near_config]);
    take_series(&mut connect(far.port, &reader(), true), "meter", 0..3000);
}

//! `dunlin decode` and tshark read the same from a capture of real clients.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Folder, PROGRAM, dial, log_in};
use crate::peer::Peer;
use crate::process::{Process, output_of};
use crate::start_dunlin;

const INSTALL: &str = "apt-get install tshark; capturing needs root";

/// tshark's fields, each with the names of ours or of their bits that it stands for.
const FIELDS: &[(&str, &[&str])] = &[
    ("mqtt.msgtype", &["Packet Type"]),
    ("mqtt.len", &["Remaining Length"]),
    ("mqtt.protoname", &["Protocol Name"]),
    ("mqtt.ver", &["Protocol Level"]),
    ("mqtt.kalive", &["Keep Alive"]),
    ("mqtt.conflag.cleansess", &["Clean Session", "Clean Start"]),
    ("mqtt.conflag.qos", &["Will QoS"]),
    ("mqtt.clientid_len", &["Client Identifier Length"]),
    ("mqtt.willtopic", &["Will Topic"]),
    ("mqtt.username", &["User Name"]),
    ("mqtt.passwd", &["Password"]),
    ("mqtt.qos", &["QoS"]),
    ("mqtt.retain", &["RETAIN"]),
    ("mqtt.topic", &["Topic Name", "Topic Filter"]),
    ("mqtt.msgid", &["Packet Identifier"]),
    ("mqtt.prop_key", &["User Property Name"]),
    ("mqtt.prop_value", &["User Property Value"]),
    ("mqtt.msg", &["Payload"]),
];

/// The values of each of tshark's fields in each frame, in order.
type Reading = BTreeMap<(u64, &'static str), Vec<String>>;

#[test]
fn decode_agrees_with_tshark() {
    let (dunlin, folder) = (start_dunlin(), Folder::new());
    let (port, path) = (dunlin.port(), folder.path("clients.pcapng"));
    let as_mqtt = format!("tcp.port=={port},mqtt");
    let mut tshark = Command::new("tshark");
    tshark.args(["-n", "-i", "lo", "-f", &format!("tcp port {port}"), "-w", &path, "-d", &as_mqtt]);
    tshark.args(["-P", "-l", "-T", "fields", "-e", "mqtt.clientid"]);
    let mut capture = Process::spawn(tshark, INSTALL);
    capture.nth_after("Capture started", 0);
    talk(port);
    // When this one has been captured, so has all before it.
    log_in(&mut dial(port), "the-last").unwrap();
    capture.nth_after("the-last", 0);
    capture.terminate();

    let (ours, theirs) = (read_by_dunlin(&path), read_by_tshark(&path, &as_mqtt));
    for key in theirs.keys().chain(ours.keys()) {
        assert_eq!(ours.get(key), theirs.get(key), "in frame {}, {}", key.0, key.1);
    }
    for (name, _) in FIELDS {
        assert!(theirs.keys().any(|key| key.1 == *name), "the capture has no {name}");
    }
}

fn talk(port: u16) {
    let peers = Peer::each(&["31", "311", "5"], port);
    let mosquitto = &peers[2];
    let will = ["--will-topic", "gone", "--will-payload", "bye", "--will-qos", "1"];
    let mut subscribers = [
        peers[1].with(&will).with(&["-u", "ann", "-P", "secret"]).subscribe("room/+", 2),
        peers[5].subscribe("room/#", 1),
    ];
    let mut publish = |peer: &Peer, qos, payload: &str| {
        peer.publish("room/küche", qos, payload);
        subscribers.iter_mut().for_each(|subscriber| _ = subscriber.receive());
    };
    for (peer, qos) in peers.iter().zip([0, 1, 2, 1, 2, 0, 2, 0, 1]) {
        publish(peer, qos, &peer.name());
    }
    publish(&mosquitto.with_property("user-property", &["unit", "C"]).with(&["-r"]), 1, "21");
    // More than a segment holds, even on loopback.
    publish(mosquitto, 1, &"x".repeat(100_000));
}

fn read_by_dunlin(path: &str) -> Reading {
    let mut reading = Reading::new();
    let text = output_of(Command::new(PROGRAM).args(["decode", "--json", "--show-secrets", path]));
    for record in text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert_ne!(record["record"], "notice", "{record}");
        let fields = record["fields"].as_array().into_iter().flatten();
        let bits = fields.clone().filter_map(|field| field["bits"].as_array()).flatten();
        for item in fields.chain(bits) {
            let name = item["name"].as_str().unwrap();
            let Some((key, _)) = FIELDS.iter().find(|(_, ours)| ours.contains(&name)) else {
                continue;
            };
            let value = &item[if name == "Payload" { "bytes" } else { "value" }];
            let value = value.as_str().map_or_else(|| value.to_string(), String::from);
            reading.entry((record["frame"].as_u64().unwrap(), key)).or_default().push(value);
        }
    }
    reading
}

fn read_by_tshark(path: &str, as_mqtt: &str) -> Reading {
    let mut tshark = Command::new("tshark");
    tshark.args(["-n", "-r", path, "-d", as_mqtt, "-o", "tcp.reassemble_out_of_order:TRUE"]);
    tshark.args(["-T", "fields"]).args(FIELDS.iter().flat_map(|(name, _)| ["-e", name]));
    let mut reading = Reading::new();
    for (line, frame) in output_of(&mut tshark).lines().zip(1..) {
        for (values, (name, _)) in line.split('\t').zip(FIELDS).filter(|(text, _)| !text.is_empty())
        {
            reading.insert((frame, name), values.split(',').map(String::from).collect());
        }
    }
    reading
}

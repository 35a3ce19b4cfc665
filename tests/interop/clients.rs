//! Mosquitto's clients, Python's paho-mqtt and MQTT.js, in every version and with each other.

use crate::peer::Peer;
use crate::start_dunlin;

const VERSIONS: &[&str] = &["31", "311", "5"];

fn everyone_hears_everyone(qos: u8) {
    let dunlin = start_dunlin();
    let peers = Peer::each(VERSIONS, dunlin.port());
    let mut subscribers: Vec<_> = peers.iter().map(|peer| peer.subscribe("room/+", qos)).collect();
    for peer in &peers {
        let payload = format!("21 °C says {}", peer.name());
        peer.publish("room/küche", qos, &payload);
        subscribers.iter_mut().for_each(|one| one.expect(&format!("room/küche|{qos}|0|{payload}")));
    }
}

#[test]
fn everyone_hears_everyone_at_qos_0() {
    everyone_hears_everyone(0);
}

#[test]
fn everyone_hears_everyone_at_qos_1() {
    everyone_hears_everyone(1);
}

#[test]
fn everyone_hears_everyone_at_qos_2() {
    everyone_hears_everyone(2);
}

#[test]
fn everyone_gets_everyones_retained_message_until_it_is_deleted() {
    let dunlin = start_dunlin();
    let peers = Peer::each(VERSIONS, dunlin.port());
    let mut witness = peers[0].subscribe("state/#", 2);
    let mut retained = Vec::new();
    // The shift gives each library and each version every QoS.
    for (peer, qos) in peers.iter().zip([0, 1, 2, 1, 2, 0, 2, 0, 1]) {
        let topic = format!("state/{}", peer.name());
        peer.with(&["-r"]).publish(&topic, qos, "on");
        witness.expect(&format!("{topic}|{qos}|0|on"));
        retained.push(format!("{topic}|{qos}|1|on"));
    }
    retained.sort();
    for peer in &peers {
        let mut subscriber = peer.subscribe("state/#", 2);
        let mut received: Vec<_> = retained.iter().map(|_| subscriber.receive()).collect();
        received.sort();
        assert_eq!(received, retained, "at {}", peer.name());
    }

    for peer in &peers {
        peer.with(&["-r"]).publish(&format!("state/{}", peer.name()), 1, "");
    }
    let mut latecomer = peers[0].subscribe("state/#", 1);
    peers[0].publish("state/marker", 1, "first");
    latecomer.expect("state/marker|1|0|first");
}

#[test]
fn a_will_follows_a_death_and_not_a_disconnect() {
    let mut dunlin = start_dunlin();
    let peers = Peer::each(VERSIONS, dunlin.port());
    let mut watchers: Vec<_> = peers.iter().map(|peer| peer.subscribe("gone/+", 1)).collect();
    for peer in &peers {
        let (id, topic) = (peer.name(), format!("gone/{}", peer.name()));
        let peer = peer.with(&["-i", &id, "--will-topic", &topic, "--will-qos", "1"]);
        peer.with(&["--will-payload", "left"]).subscribe_and_disconnect("other", 0);
        dunlin.wait_for(&format!("Client {id} ["));
        drop(peer.with(&["--will-payload", "died"]).subscribe("other", 0));
        watchers.iter_mut().for_each(|watcher| watcher.expect(&format!("{topic}|1|0|died")));
    }
}

#[test]
fn a_persistent_session_collects_messages_while_its_client_is_away() {
    let mut dunlin = start_dunlin();
    let peers = Peer::each(VERSIONS, dunlin.port());
    let persistent = |peer: &Peer| peer.with(&["-c", "-i", &peer.name()]);
    for peer in &peers {
        persistent(peer).subscribe_and_disconnect("orders", 2);
        dunlin.wait_for(&format!("Client {} [", peer.name()));
    }
    // QoS 2 comes last, because some libraries hand it over only at its PUBREL.
    let orders = [(0, "not kept"), (1, "first"), (1, "second"), (2, "third"), (2, "fourth")];
    // One client id puts them all on one worker, so a later acknowledgement covers the first.
    let sender = peers[0].with(&["-i", "sender"]);
    orders.iter().for_each(|(qos, payload)| sender.publish("orders", *qos, payload));
    for peer in &peers {
        let mut subscriber = persistent(peer).subscribe("other", 0);
        for (qos, payload) in &orders[1..] {
            subscriber.expect(&format!("orders|{qos}|0|{payload}"));
        }
    }
}

#[test]
fn properties_reach_5_0_clients_and_are_left_out_for_older_ones() {
    let dunlin = start_dunlin();
    let (new, old) = (Peer::each(&["5"], dunlin.port()), Peer::each(&["311"], dunlin.port()));
    let [mut with, mut without] =
        [&new, &old].map(|peers| Vec::from_iter(peers.iter().map(|one| one.subscribe("ask", 1))));
    for peer in &new {
        peer.with_property("content-type", &["text/plain"])
            .with_property("response-topic", &["answer/7"])
            .with_property("correlation-data", &["request-7"])
            .with_property("payload-format-indicator", &["1"])
            .with_property("user-property", &["unit", "°C"])
            .with_property("user-property", &["from", &peer.name()])
            .publish("ask", 1, "how warm?");
        let properties = format!("text/plain|answer/7|request-7|1|unit:°C from:{}", peer.name());
        with.iter_mut().for_each(|one| one.expect(&format!("ask|1|0|how warm?|{properties}")));
        without.iter_mut().for_each(|one| one.expect("ask|1|0|how warm?"));
    }
}

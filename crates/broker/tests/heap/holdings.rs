//! What clients make the broker keep is charged for what it takes, and given up when it has gone.

use std::ops::Range;

use crate::counter::Counter;
use crate::support::*;

const KIB: usize = 1024;

fn start(options: &str) -> TestBroker {
    TestBroker::single_node(1, &format!("connection_messages false\n{options}"))
}

/// Sends a packet for each number, and returns the last of as many answers.
fn exchange(client: &mut Client, numbers: Range<u16>, packet: impl Fn(u16) -> String) -> Received {
    let words = Vec::from_iter(numbers.clone().map(packet)).join(" ");
    client.send(&words);
    numbers.map(|_| client.receive()).last().unwrap()
}

/// What the broker keeps for each of several persistent sessions that have been through `history`.
fn bytes_per_session(options: &str, history: impl Fn(&mut Client, &str)) -> usize {
    const SESSIONS: usize = 8;
    let (counter, broker) = (Counter::take(), start(options));
    let live_through = |number| {
        let name = format!("client-{number}");
        let mut client = broker.log_in(&Login::new(V3_1_1, &name).persistent());
        history(&mut client, &name);
        client.cut();
    };
    // Tables and buffers that all share grow for the first.
    live_through(0);
    counter.growth_during(|| (1..=SESSIONS).for_each(live_through)) / SESSIONS
}

#[test]
fn a_session_keeps_no_room_for_subscriptions_that_have_ended() {
    let bytes = bytes_per_session("", |client, _| {
        for first in (0..4000).step_by(200) {
            exchange(client, first..first + 200, |number| format!("82 ( 0001 '{number}' 00 )"));
        }
        for first in (1..4000).step_by(200) {
            exchange(client, first..first + 200, |number| format!("A2 ( 0001 '{number}' )"));
        }
    });
    assert!(bytes < 10 * KIB, "{bytes}");
}

#[test]
fn a_session_keeps_no_room_for_identifiers_that_are_released() {
    let bytes = bytes_per_session("", |client, _| {
        exchange(client, 1..1024, |word| format!("34 ( 't' {:04X} )", word * 64));
        exchange(client, 2..1024, |word| format!("62 02 {:04X}", word * 64));
    });
    assert!(bytes < 10 * KIB, "{bytes}");
}

#[test]
fn a_queue_keeps_little_room_for_messages_that_have_left() {
    let bytes = bytes_per_session("max_inflight_messages 100", |client, name| {
        client.subscribe(name, 1);
        client.send_bytes(&message(name, "").qos(1).id(1).encode(V3_1_1).repeat(2300));
        let mut in_flight = Vec::new();
        for _ in 0..2400 {
            if let Packet::Publish(publish) = client.receive().packet() {
                in_flight.push(publish.packet_id.unwrap().get());
            }
        }
        for _ in 0..21 {
            client.send(&String::from_iter(in_flight.iter().map(|id| format!("40 02 {id:04X} "))));
            in_flight.fill_with(|| client.receive_message().id);
        }
    });
    // A hundred are in flight and as many wait.
    assert!(bytes < 200 * 500, "{bytes}");
}

#[test]
fn subscriptions_of_each_kind_take_less_than_twice_their_share() {
    const SHARE_BYTES: usize = 256 * KIB;
    let counter = Counter::take();
    for (before, after) in [("", ""), ("", "/a/+/b/#"), ("$share/group/", "")] {
        let broker = start("memory_limit 4MiB");
        let mut client = broker.connect(V3_1_1, "client");
        let subscribe = |number| format!("82 ( 0001 '{before}{number}{after}' 00 )");
        let bytes = counter.growth_during(|| {
            let mut firsts = (0..).step_by(100);
            firsts.find(|&at| exchange(&mut client, at..at + 100, subscribe).bytes[4] == 0x80);
        });
        assert!(bytes < 2 * SHARE_BYTES, "{bytes} for {before}N{after}");
    }
}

#[test]
fn offline_sessions_with_unfinished_exchanges_take_less_than_twice_their_share() {
    const SHARE_BYTES: usize = 256 * KIB;
    let (counter, broker) = (Counter::take(), start("memory_limit 1MiB"));
    let mut publisher = broker.connect(V3_1_1, "publisher");
    let is_admitted = |number: &usize| {
        let mut client = broker.open(V3_1_1);
        client.send_bytes(&Login::new(V3_1_1, &number.to_string()).persistent().encode());
        if client.receive().bytes[3] != 0
            || client.send("82 ( 0001 't' 02 )").receive().bytes[4] != 2
        {
            return false;
        }
        exchange(&mut publisher, 1..21, |id| format!("34 ( 't' {id:04X} )"));
        exchange(&mut publisher, 1..21, |id| format!("62 02 {id:04X}"));
        (0..20).for_each(|_| _ = client.receive_message());
        exchange(&mut client, 1..21, |id| format!("50 02 {id:04X}"));
        client.unsubscribe("t");
        client.cut();
        true
    };
    let mut sessions = 0;
    let bytes = counter.growth_during(|| sessions = (0..).take_while(is_admitted).count());
    assert!(sessions > 0 && bytes < 2 * SHARE_BYTES, "{bytes} for {sessions} sessions");
}

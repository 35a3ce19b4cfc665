//! Cases that need an exact time or the engine's own counters, and that the simulation reaches too
//! seldom.

mod misuse;
mod node;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use dunlin_codec::{
    Ack, Connect, Packet, PacketId, Properties, PropertiesBuf, Property, Publish, QoS, ReasonCode,
    Subscribe, SubscriptionOptions, TopicFilter, TopicName, Version,
};

use super::client::{DropCause, SessionSlot};
use super::{ConnectionId, Engine, IN_PROCESS, Millis, Peer, Shared};
use crate::Config;
use crate::access::Policy;
use crate::journal::Notice;
use crate::journal::record::{Record, decode_all};

type Outputs = BTreeMap<ConnectionId, Vec<u8>>;

fn engine(options: &str) -> Engine {
    let config = Config::builder().local_port(0).text(options).set("worker_threads", 1).build();
    Engine::new(Arc::new(Shared::new(Policy::of(config.unwrap()), Vec::new(), 0)), 0, Millis(0))
}

/// Takes a turn with `input`, or the end of it, and returns what each connection is sent.
fn turn(engine: &mut Engine, now_ms: u64, id: ConnectionId, input: Option<&[u8]>) -> Outputs {
    engine.begin_turn(Millis(now_ms));
    match input {
        Some(input) => engine.handle_input(id, input),
        None => engine.handle_end_of_input(id),
    }
    engine.end_turn(|_| 0);
    let mut outputs = BTreeMap::new();
    while let Some(id) = engine.poll_transmit() {
        engine.transmit(id, outputs.entry(id).or_default());
    }
    while engine.poll_event().is_some() {}
    outputs
}

fn encode(packet: Packet<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.encode(Version::V5, &mut bytes).unwrap();
    bytes
}

fn properties(list: &[Property<'_>]) -> PropertiesBuf {
    let mut properties = PropertiesBuf::default();
    list.iter().for_each(|&property| properties.push(property).unwrap());
    properties
}

/// A 5.0 client, and the reason in its CONNACK.
fn try_connect(engine: &mut Engine, expiry_secs: u32) -> (ConnectionId, u8) {
    let id = engine.handle_accept(IN_PROCESS, Peer::InProcess).unwrap();
    let properties = properties(&[Property::SessionExpiryInterval(expiry_secs)]);
    let connect = Connect {
        version: Version::V5,
        bridge: false,
        clean_start: true,
        keep_alive_secs: 0,
        client_id: "",
        will: None,
        username: None,
        password: None,
        properties: properties.as_properties(),
    };
    (id, turn(engine, 0, id, Some(&encode(Packet::Connect(connect))))[&id][3])
}

fn connect(engine: &mut Engine, expiry_secs: u32) -> ConnectionId {
    let (id, reason) = try_connect(engine, expiry_secs);
    assert_eq!(reason, 0);
    id
}

/// At QoS 1.
fn subscription(filters: &[impl AsRef<str>]) -> Vec<u8> {
    let options = SubscriptionOptions::new(QoS::AtLeastOnce);
    let all: Vec<_> =
        filters.iter().map(|one| (TopicFilter::new(one.as_ref()).unwrap(), options)).collect();
    let (packet_id, properties) = (PacketId::MIN, Properties::EMPTY);
    encode(Packet::Subscribe(Subscribe { packet_id, properties, subscriptions: all[..].into() }))
}

/// Takes turns until a connection's `input` has been handled. Returns what it is sent in each.
fn turns(engine: &mut Engine, id: ConnectionId, mut input: &[u8]) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    while all.is_empty() || engine.clients.connections[id].wait.is_some() {
        let mut outputs = turn(engine, 0, id, Some(std::mem::take(&mut input)));
        all.push(outputs.remove(&id).unwrap_or_default());
    }
    all
}

/// Returns how many of the filters were granted.
fn subscribe(engine: &mut Engine, id: ConnectionId, filters: &[impl AsRef<str>]) -> usize {
    let output = turns(engine, id, &subscription(filters)).concat();
    let Ok(Some((Packet::SubAck(answer), _))) = Packet::decode(&output, Version::V5) else {
        panic!("no SUBACK");
    };
    answer.reasons.iter().filter(|&reason| reason == ReasonCode::GRANTED_QOS_1).count()
}

fn publish(topic: &str, qos: QoS, id: u16, list: &[Property<'_>]) -> Vec<u8> {
    let (topic, packet_id, properties) =
        (TopicName::new(topic).ok(), PacketId::new(id), properties(list));
    let (dup, retain, properties, payload) = (false, false, properties.as_properties(), b"x");
    encode(Packet::Publish(Publish { dup, qos, retain, topic, packet_id, properties, payload }))
}

fn retain(topic: &str, list: &[Property<'_>]) -> Vec<u8> {
    let mut packet = publish(topic, QoS::AtMostOnce, 0, list);
    packet[0] |= 1;
    packet
}

fn confirm(engine: &mut Engine) {
    let position = engine.clients.journal.position();
    engine.submit_journal(|_| Vec::new());
    engine.handle_notice(Notice::Confirmed(position));
}

/// Whether `input` is more than one turn's work.
fn takes_several_turns(engine: &mut Engine, id: ConnectionId, input: &[u8]) -> bool {
    turn(engine, 0, id, Some(input));
    engine.clients.connections[id].wait.is_some()
}

/// [MQTT5-3.3.2-5]
#[test]
fn a_message_that_expired_with_one_member_does_not_go_to_the_next() {
    for (leaves_ms, is_passed_on) in [(900, true), (1100, false)] {
        let mut engine = engine("");
        let first = connect(&mut engine, 0);
        subscribe(&mut engine, first, &["$share/g/t"]);
        let message = publish("t", QoS::AtLeastOnce, 1, &[Property::MessageExpiryInterval(1)]);
        turn(&mut engine, 0, first, Some(&message));
        let second = connect(&mut engine, 0);
        subscribe(&mut engine, second, &["$share/g/t"]);
        let outputs = turn(&mut engine, leaves_ms, first, None);
        assert_eq!(outputs.contains_key(&second), is_passed_on, "at {leaves_ms} ms");
    }
}

#[test]
fn the_messages_of_a_last_member_that_expires_are_counted_as_dropped() {
    let mut engine = engine("");
    let (member, publisher) = (connect(&mut engine, 1), connect(&mut engine, 0));
    subscribe(&mut engine, member, &["$share/g/t"]);
    turn(&mut engine, 0, member, None);
    turn(&mut engine, 0, publisher, Some(&publish("t", QoS::AtLeastOnce, 1, &[]).repeat(5)));
    turn(&mut engine, 1000, publisher, Some(&[]));
    assert!(engine.clients.sessions.get(SessionSlot(0)).is_none());
    assert_eq!(engine.clients.dropped[DropCause::SessionExpired as usize], 5);
}

#[test]
fn large_properties_and_long_topics_are_shared_like_payloads() {
    let long = "x".repeat(60_000);
    for (topic, list) in [("t", vec![Property::UserProperty("a", &long)]), (&long, Vec::new())] {
        let mut engine = engine("");
        let subscribers: Vec<_> = (0..50).map(|_| connect(&mut engine, 0)).collect();
        subscribers.iter().for_each(|&id| _ = subscribe(&mut engine, id, &["#"]));
        let message = publish(topic, QoS::AtMostOnce, 0, &list);
        engine.handle_input(subscribers[0], &message);
        let copied = engine.clients.connections.iter().map(|one| one.weight().own_bytes);
        assert!(copied.sum::<usize>() < 10_000);
        let outputs = turn(&mut engine, 0, subscribers[0], Some(&[]));
        assert!(subscribers.iter().all(|id| outputs[id] == message));
    }
}

#[test]
fn a_connection_that_cannot_be_written_is_still_read_to_its_end() {
    struct Reset;
    impl Write for Reset {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::ConnectionReset.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut engine = engine("");
    let id = connect(&mut engine, 0);
    engine.handle_input(id, b"\xC0\0");
    engine.transmit(id, &mut Reset);
    for _ in 0..8 {
        assert!(engine.resume(id));
        turn(&mut engine, 0, id, Some(&b"\xC0\0".repeat(250_000)));
    }
}

#[test]
fn unreleased_identifiers_stay_within_the_quarter_for_sessions() {
    let mut engine = engine("memory_limit 1MiB\nmax_inflight_messages 0");
    let scattered = (0..1023).flat_map(|word| publish("t", QoS::ExactlyOnce, word * 64 + 1, &[]));
    let scattered: Vec<_> = scattered.collect();
    for id in (0..70).map(|_| connect(&mut engine, 60)).collect::<Vec<_>>() {
        turn(&mut engine, 0, id, Some(&scattered));
    }
    assert!(engine.shared.memory.used_bytes() < 300_000);
}

#[test]
fn subscriptions_cannot_take_all_the_room_from_other_clients() {
    let mut engine = engine("memory_limit 4MiB");
    let filters: Vec<_> = (0..10_000).map(|number| format!("{number}")).collect();
    let granted: Vec<_> = (0..6)
        .map(|_| {
            let id = connect(&mut engine, 0);
            subscribe(&mut engine, id, &filters)
        })
        .collect();
    assert!(granted[0] == granted[1] && granted[1] > 1000 && granted[5] == 0, "{granted:?}");
}

#[test]
fn small_packets_that_cause_much_work_take_several_turns() {
    let mut aliased = engine("");
    let id = aliased.handle_accept(0, Peer::InProcess).unwrap();
    turn(&mut aliased, 0, id, Some(b"\x10\x0d\0\x04MQTT\x05\x02\0\0\0\0\0"));
    let alias = [Property::TopicAlias(1)];
    turn(&mut aliased, 0, id, Some(&publish(&"x".repeat(60_000), QoS::AtMostOnce, 0, &alias)));
    assert!(takes_several_turns(
        &mut aliased,
        id,
        &publish("", QoS::AtMostOnce, 0, &alias).repeat(1000)
    ));

    let mut overlapping = engine("");
    let id = connect(&mut overlapping, 0);
    let level = |bits: u32, at: u32| if bits >> at & 1 == 0 { "a" } else { "+" };
    let filter = |bits| (0..10).map(|at| level(bits, at)).collect::<Vec<_>>().join("/");
    subscribe(&mut overlapping, id, &(0..1024).map(filter).collect::<Vec<_>>());
    let messages = publish(&filter(0), QoS::AtMostOnce, 0, &[]).repeat(5000);
    assert!(takes_several_turns(&mut overlapping, id, &messages));

    let mut unacknowledged = engine("max_inflight_messages 0");
    let id = connect(&mut unacknowledged, 0);
    subscribe(&mut unacknowledged, id, &["t"]);
    turn(&mut unacknowledged, 0, id, Some(&publish("t", QoS::AtLeastOnce, 1, &[]).repeat(5000)));
    let unknown = encode(Packet::PubAck(Ack::new(PacketId::MAX))).repeat(5000);
    assert!(takes_several_turns(&mut unacknowledged, id, &unknown));
}

/// Two workers with a store, and on each a 3.1.1 client whose new session is not submitted yet.
fn storing_workers() -> [(Engine, ConnectionId); 2] {
    let config = Config::builder().set("worker_threads", 2).build().unwrap();
    let shared =
        Arc::new(Shared::new(Policy::of(config), Vec::new(), 0).with_store(Arc::default()));
    [0, 1].map(|worker| {
        let mut engine = Engine::new(Arc::clone(&shared), worker, Millis(0));
        let mut names = ('a'..='z').map(String::from);
        let name = names.find(|name| shared.home_of(name) == worker).unwrap();
        let id = engine.handle_accept(IN_PROCESS, Peer::InProcess).unwrap();
        let connect = [b"\x10\x0d\0\x04MQTT\x04\0\0\0\0\x01", name.as_bytes()].concat();
        turn(&mut engine, 0, id, Some(&connect));
        (engine, id)
    })
}

/// Submits the worker's batch, and returns whether it has a record that `is_wanted`.
fn submits(engine: &mut Engine, is_wanted: impl Fn(Record<'_>) -> bool) -> bool {
    let mut records = Vec::new();
    engine.submit_journal(|batch| std::mem::replace(&mut records, batch.records));
    decode_all(&records).any(|record| is_wanted(record.unwrap()))
}

const SUBSCRIBE_AT_QOS_2: &[u8] = b"\x82\x06\0\x01\0\x01t\x02";
const RETAIN_AT_QOS_2: &[u8] = b"\x35\x06\0\x01t\0\x01x";

fn is_delivery(record: Record<'_>) -> bool {
    matches!(record, Record::Queued { .. })
}

/// The store would ignore it, and it would be lost.
#[test]
fn no_delivery_is_logged_ahead_of_its_session() {
    let [(mut first, subscriber), (mut second, publisher)] = storing_workers();
    turn(&mut first, 0, subscriber, Some(SUBSCRIBE_AT_QOS_2));
    turn(&mut second, 0, publisher, Some(b"\x32\x06\0\x01t\0\x01x"));
    assert!(!submits(&mut second, is_delivery));

    assert!(submits(&mut first, |record| matches!(record, Record::Session { .. })));
    first.resume(subscriber);
    turn(&mut second, 0, publisher, Some(b"\x32\x06\0\x01t\0\x02x"));
    assert!(submits(&mut second, is_delivery));
}

/// A crash between the two would have the publisher resend what the subscriber then has already.
#[test]
fn no_replay_is_logged_ahead_of_its_retained_message() {
    let [(mut first, subscriber), (mut second, publisher)] = storing_workers();
    submits(&mut first, is_delivery);
    turn(&mut second, 0, publisher, Some(RETAIN_AT_QOS_2));
    turn(&mut first, 0, subscriber, Some(SUBSCRIBE_AT_QOS_2));
    assert!(!submits(&mut first, is_delivery));
    assert_eq!(first.poll_timeout(), Some(Millis(0)), "nothing else would wake it");

    assert!(submits(&mut second, |record| matches!(record, Record::Retained { .. })));
    first.end_turn(|_| 0);
    assert!(submits(&mut first, is_delivery));
}

/// The store would forget the deletion, and the older message would come back.
#[test]
fn a_retained_message_is_not_called_settled_before_it_is_submitted() {
    let [(mut first, deleter), (mut second, publisher)] = storing_workers();
    turn(&mut second, 0, publisher, Some(RETAIN_AT_QOS_2));
    turn(&mut first, 0, deleter, Some(b"\x31\x03\0\x01t"));
    let id = first.shared.progress(1).first_unsubmitted_retained();
    assert!(submits(&mut first, |record| {
        matches!(record, Record::Retained { settled_below, .. } if settled_below <= id)
    }));
    assert!(submits(&mut second, |record| {
        matches!(record, Record::Message { id: logged, .. } if logged == id)
    }));
}

#[test]
fn retain_expiry_interval_frees_expired_messages_while_nothing_else_is_retained() {
    const RETAINED_FOR_A_SECOND: &[u8] = b"\x31\x0A\0\x01t\x05\x02\0\0\0\x01x";
    for (minutes, is_freed) in [(0, false), (2, true)] {
        let mut engine = engine(&format!("retain_expiry_interval {minutes}"));
        let id = connect(&mut engine, 0);
        for start_ms in [0, 120_000] {
            turn(&mut engine, start_ms, id, Some(RETAINED_FOR_A_SECOND));
            for (after_ms, is_empty) in [(119_000, false), (120_000, is_freed)] {
                turn(&mut engine, start_ms + after_ms, id, Some(b"\xC0\0"));
                assert_eq!(engine.shared.retained.read().is_empty(), is_empty, "{minutes}");
            }
        }
    }
}

#[test]
fn the_statistics_have_a_timer_only_while_somebody_subscribes_to_them() {
    let mut engine = engine("sys_interval 10");
    let (bystander, watcher) = (connect(&mut engine, 0), connect(&mut engine, 0));
    subscribe(&mut engine, bystander, &["#", "+/broker/uptime", "$SYS/broker/log/#"]);
    assert_eq!(engine.poll_timeout(), None);

    subscribe(&mut engine, watcher, &["$SYS/+/uptime"]);
    assert_eq!(engine.poll_timeout(), Some(Millis(10_000)));
    let outputs = turn(&mut engine, 10_040, bystander, Some(&[]));
    assert!(outputs[&watcher].ends_with(b"10 seconds") && outputs.len() == 1);
    assert_eq!(engine.poll_timeout(), Some(Millis(20_000)));

    turn(&mut engine, 11_000, watcher, None);
    turn(&mut engine, 20_000, bystander, Some(&[]));
    assert_eq!(engine.poll_timeout(), None);
}

#[test]
fn a_client_at_qos_0_gets_no_memory_for_queues_windows_or_groups() {
    let mut engine = engine("");
    let id = connect(&mut engine, 60);
    let subscribe_and_publish = b"\x82\x07\0\x01\0\0\x01t\0\x30\x05\0\x01t\0x";
    assert!(turn(&mut engine, 0, id, Some(subscribe_and_publish))[&id].ends_with(b"t\0x"));
    turn(&mut engine, 0, id, None);
    let session = &engine.clients.sessions[SessionSlot(0)];
    assert!(!session.queue.exists() && !session.window.exists());
    assert!(!session.received.exists() && !session.groups.exists());
}

//! Brokers with one worker and with four, and messages in bulk.

use std::io::Write;
use std::thread;

use crate::support::*;

const WORKER_COUNTS: [usize; 2] = [1, 4];
pub(crate) const BOTH_VERSIONS: [Version; 2] = [V3_1_1, V5];

const DIGITS: usize = 8;

/// A new broker with these options for each number of workers.
pub(crate) fn each_broker(options: &str) -> impl Iterator<Item = TestBroker> {
    WORKER_COUNTS.into_iter().map(move |workers| {
        println!("{workers} workers");
        TestBroker::with_workers(workers, options)
    })
}

/// A new broker for each number of workers and each of [`BOTH_VERSIONS`].
pub(crate) fn each_setup(options: &str) -> impl Iterator<Item = (TestBroker, Version)> {
    BOTH_VERSIONS.into_iter().flat_map(move |version| {
        println!("MQTT {version}");
        each_broker(options).map(move |broker| (broker, version))
    })
}

/// Runs all cases at once, for a test that spends its time waiting.
pub(crate) fn concurrently<T: Send>(cases: impl Iterator<Item = T>, test: impl Fn(T) + Sync) {
    thread::scope(|scope| cases.for_each(|case| _ = scope.spawn(|| test(case))));
}

/// A QoS 1 message that carries `number`, padded to at least `payload_bytes`.
pub(crate) fn numbered(topic: &str, number: usize, payload_bytes: usize) -> Message {
    let mut payload = vec![number as u8; payload_bytes.max(DIGITS)];
    write!(&mut payload[..], "{number:0DIGITS$}").unwrap();
    Message { payload, ..message(topic, "").qos(1) }
}

/// `count` messages, numbered from 0.
pub(crate) fn series(
    topic: &str,
    count: usize,
    payload_bytes: usize,
) -> impl Iterator<Item = Message> {
    (0..count).map(move |number| numbered(topic, number, payload_bytes))
}

pub(crate) fn number_of(message: &Message) -> usize {
    str::from_utf8(&message.payload[..DIGITS]).unwrap().parse().unwrap()
}

/// Publishes from a client of its own, and returns once everything is acknowledged and routed. That
/// client speaks 3.1.1, which has no Receive Maximum to hold it back.
pub(crate) fn publish_all(broker: &TestBroker, messages: impl IntoIterator<Item = Message>) {
    const BATCH_BYTES: usize = 128 * 1024;

    let mut publisher = broker.connect(V3_1_1, "bulk-publisher");
    let mut messages = messages.into_iter().peekable();
    while messages.peek().is_some() {
        let (mut batch, mut replies, mut id) = (Vec::new(), Vec::new(), 0_u16);
        while let Some(message) = messages.next_if(|_| batch.len() < BATCH_BYTES) {
            id += 1;
            let ([high, low], qos) = (id.to_be_bytes(), message.qos);
            batch.extend(message.id(if qos == 0 { 0 } else { id }).encode(V3_1_1));
            match qos {
                0 => {}
                1 => replies.push([0x40, 2, high, low]),
                _ => {
                    batch.extend([0x62, 2, high, low]);
                    replies.extend([[0x50, 2, high, low], [0x70, 2, high, low]]);
                }
            }
        }
        publisher.send_bytes(&batch);
        replies.iter().for_each(|reply| assert_eq!(publisher.receive().bytes, reply));
        publisher.expect_nothing();
    }
    publisher.disconnect();
}

/// Receives `count` messages and completes their deliveries.
pub(crate) fn take_each(client: &mut Client, count: usize, mut visit: impl FnMut(Message)) {
    let (mut left, mut unreleased, mut replies) = (count, 0, Vec::new());
    while left > 0 || unreleased > 0 {
        match client.receive().packet() {
            Packet::Publish(publish) if left > 0 => {
                let message = Message::from(publish);
                let [high, low] = message.id.to_be_bytes();
                match message.qos {
                    0 => {}
                    1 => replies.extend([0x40, 2, high, low]),
                    _ => replies.extend([0x50, 2, high, low]),
                }
                unreleased += usize::from(message.qos == 2);
                left -= 1;
                visit(message);
            }
            Packet::PubRel(release) => {
                replies.extend([[0x70, 2], release.packet_id.get().to_be_bytes()].concat());
                unreleased -= 1;
            }
            other => panic!("{other:?} with {left} of {count} messages to go"),
        }
        if client.stream().buffer().is_empty() {
            client.send_bytes(&std::mem::take(&mut replies));
        }
    }
    client.send_bytes(&replies);
}

/// Receives exactly the messages with these numbers, each for the first time, and no more.
pub(crate) fn take_numbers(client: &mut Client, mut numbers: impl ExactSizeIterator<Item = usize>) {
    take_each(client, numbers.len(), |message| {
        assert_eq!((Some(number_of(&message)), message.dup), (numbers.next(), false));
    });
    client.expect_nothing();
}

/// Leaves a persistent session with one subscription behind, and returns how to resume it.
pub(crate) fn absent_subscriber(
    broker: &TestBroker,
    version: Version,
    client_id: &str,
    filter: &str,
    qos: u8,
) -> Login {
    let login = Login::new(version, client_id).persistent();
    let mut client = broker.log_in(&login);
    client.subscribe(filter, qos);
    client.disconnect();
    login
}

/// For bytes that the broker may close the connection over before it has read them all.
pub(crate) fn send_regardless(client: &mut Client, bytes: &[u8]) {
    _ = client.stream().get_mut().write_all(bytes);
}

/// The fixed header of a packet of `packet_bytes` in all, which must be 2 MiB or more.
pub(crate) fn header_announcing(first_byte: u8, packet_bytes: usize) -> [u8; 5] {
    let digit = |place: usize| ((packet_bytes - 5) >> (7 * place)) as u8 & 0x7F;
    [first_byte, digit(0) | 0x80, digit(1) | 0x80, digit(2) | 0x80, digit(3)]
}

pub(crate) fn lines_with(broker: &TestBroker, text: &str) -> Vec<String> {
    broker.log_lines().into_iter().filter(|line| line.contains(text)).collect()
}

#[track_caller]
pub(crate) fn assert_never_logged(broker: &TestBroker, text: &str) {
    assert_eq!(lines_with(broker, text), [""; 0]);
}

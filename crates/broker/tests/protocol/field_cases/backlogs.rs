//! More messages than a client can take at once.

use std::thread;
use std::time::Duration;

use super::load::*;
use crate::support::*;

fn retain_states(broker: &TestBroker, count: usize) {
    let state = |number| numbered(&format!("device/{number}/state"), number, 0).retained();
    publish_all(broker, (0..count).map(state));
}

/// Takes each of `count` retained states once, and calls `between` with the number taken so far.
fn take_states(client: &mut Client, count: usize, qos: u8, mut between: impl FnMut(usize)) {
    let (mut is_seen, mut taken) = (vec![false; count], 0);
    take_each(client, count, |state| {
        assert!(state.retain && state.qos == qos, "{state:?}");
        assert!(!std::mem::replace(&mut is_seen[number_of(&state)], true), "again: {state:?}");
        taken += 1;
        between(taken);
    });
}

#[test]
fn a_wildcard_gets_all_of_12_500_retained_messages() {
    const COUNT: usize = 12_500;
    for (broker, version) in each_setup("") {
        retain_states(&broker, COUNT);
        for (filter, qos) in [("#", 1), ("#", 0), ("device/+/state", 1)] {
            let mut dashboard = broker.subscriber(version, "dashboard", filter, qos);
            take_states(&mut dashboard, COUNT, qos, |_| {});
            dashboard.expect_nothing();
        }
        assert_never_logged(&broker, "dropped");
    }
}

#[test]
fn a_slow_reader_gets_all_of_a_million_retained_messages() {
    const COUNT: usize = 1_000_000;
    // The default depends on the machine, and a small one would refuse some of them.
    concurrently(each_broker("memory_limit 1GiB"), |broker| {
        retain_states(&broker, COUNT);
        let mut bystander = broker.connect(V5, "bystander");
        // One is held back by its acknowledgements, and the other by its socket.
        for (version, qos) in [(V3_1_1, 1), (V5, 0)] {
            let mut dashboard = broker.subscriber(version, "dashboard", "#", qos);
            take_states(&mut dashboard, COUNT, qos, |taken| {
                if taken % 250_000 == 1 {
                    thread::sleep(Duration::from_millis(100));
                    bystander.expect_nothing();
                }
            });
            dashboard.expect_nothing();
        }
        assert_never_logged(&broker, "dropped");
    });
}

#[test]
fn an_absent_client_gets_5_000_messages_in_order() {
    for qos in [1, 2] {
        for (broker, version) in each_setup("") {
            let login = absent_subscriber(&broker, version, "logger", "t", qos);
            publish_all(&broker, series("t", 5000, 200).map(|message| message.qos(qos)));
            take_numbers(&mut broker.resume(&login), 0..5000);
        }
    }
}

#[test]
fn a_resumed_session_repeats_its_window_before_the_rest_of_its_queue() {
    for qos in [1, 2] {
        for (broker, version) in each_setup("max_inflight_messages 20") {
            let login = absent_subscriber(&broker, version, "logger", "t", qos);
            publish_all(&broker, series("t", 100, 0).map(|message| message.qos(qos)));
            let mut logger = broker.resume(&login);
            let window: Vec<_> =
                series("t", 20, 0).map(|one| logger.expect_message(one.qos(qos))).collect();
            logger.expect_nothing();
            logger.cut();

            let mut logger = broker.resume(&login);
            window.iter().for_each(|first| _ = logger.expect_message(first.clone().dup()));
            logger.expect_nothing();
            logger.cut();

            // A message that is published meanwhile goes to the back.
            let mut logger = broker.resume(&login);
            publish_all(&broker, [numbered("t", 100, 0).qos(qos)]);
            let mut received = Vec::new();
            take_each(&mut logger, 101, |message| received.push(message));
            logger.expect_nothing();
            assert_eq!(received[..20], window.into_iter().map(Message::dup).collect::<Vec<_>>());
            assert!(received[20..].iter().all(|message| !message.dup));
            assert!(received.iter().map(number_of).eq(0..101));
        }
    }
}

#[test]
fn a_flooded_subscriber_still_gets_its_replies() {
    // Several times what the sockets between them hold.
    const COUNT: usize = 8000;
    for (options, qos) in [("", 0), ("max_queued_messages 10", 0), ("max_queued_bytes 1MiB", 1)] {
        for (broker, version) in each_setup(options) {
            let mut flooded = broker.subscriber(version, "flooded", "flood", qos);
            publish_all(&broker, series("flood", COUNT, 3000));
            flooded.send("A2 ( 0009 {} 'flood' )  C0 00");

            let mut replies = Vec::new();
            let mut messages_ahead = 0;
            while replies.len() < 2 {
                let received = flooded.receive();
                match received.packet() {
                    Packet::Publish(_) => messages_ahead += 1,
                    _ => replies.push(received.bytes[0]),
                }
            }
            assert_eq!(replies, [0xB0, 0xD0]);
            assert!(messages_ahead < COUNT, "the replies waited for the whole queue");
        }
    }
}

#[test]
fn withheld_acknowledgements_lose_and_repeat_nothing() {
    let narrow = each_setup("").map(|setup| (setup, 20));
    let wide = each_setup("max_inflight_messages 1000").map(|setup| (setup, 1000));
    concurrently(narrow.chain(wide), |((broker, version), window)| {
        let mut consumer = broker.log_in(&Login::new(version, "consumer").persistent());
        consumer.subscribe("metrics", 1);
        publish_all(&broker, series("metrics", 3000, 0));
        let withheld: Vec<_> =
            series("metrics", window, 0).map(|one| consumer.expect_message(one)).collect();

        thread::sleep(Duration::from_secs(3));
        consumer.expect_nothing();
        withheld.iter().for_each(|message| _ = consumer.acknowledge(message));
        take_numbers(&mut consumer, window..3000);
    });
}

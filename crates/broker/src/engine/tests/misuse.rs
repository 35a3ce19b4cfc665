//! Input that is cheap to send and dear to handle.

use dunlin_codec::Unsubscribe;

use super::*;

#[test]
fn deep_filters_are_more_work_than_flat_ones() {
    for (levels, takes_long) in [(2, false), (200, true)] {
        let mut engine = engine("");
        let (id, filter) = (connect(&mut engine, 0), vec!["+"; levels].join("/"));
        let input = subscription(&[filter]).repeat(500);
        assert_eq!(takes_several_turns(&mut engine, id, &input), takes_long);
    }
}

fn numbered_filters(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number}/+")).collect()
}

#[test]
fn a_packet_with_very_many_filters_takes_several_turns_and_gets_one_answer() {
    let mut engine = engine("max_topic_levels 2");
    let (id, mut filters) = (connect(&mut engine, 0), numbered_filters(10_000));
    filters[7000] += "/too-deep";
    let all = Vec::from_iter(filters.iter().map(|one| TopicFilter::new(one).unwrap()));
    let (packet_id, properties) = (PacketId::MIN, Properties::EMPTY);
    let giving_up = Unsubscribe { packet_id, properties, filters: all[..].into() };
    for (packet, usual, odd, count) in [
        (subscription(&filters), ReasonCode::GRANTED_QOS_1, ReasonCode::TOPIC_FILTER_INVALID, 9999),
        (
            encode(Packet::Unsubscribe(giving_up)),
            ReasonCode::SUCCESS,
            ReasonCode::NO_SUBSCRIPTION_EXISTED,
            0,
        ),
    ] {
        let outputs = turns(&mut engine, id, &[&packet, &b"\xC0\0"[..]].concat());
        assert!(outputs.len() > 3 && outputs[..3].concat().is_empty());
        let output = outputs.concat();
        let Ok(Some((Packet::SubAck(answer) | Packet::UnsubAck(answer), len))) =
            Packet::decode(&output, Version::V5)
        else {
            panic!("no answer");
        };
        let expected = (0..10_000).map(|at| if at == 7000 { odd } else { usual });
        assert!(answer.reasons.iter().eq(expected));
        assert_eq!(output[len..], *b"\xD0\0");
        assert_eq!(engine.clients.sessions[SessionSlot(0)].subscription_count(), count);
    }
}

#[test]
fn the_one_answer_waits_for_the_store_although_the_last_filters_change_nothing() {
    let config = Config::builder().set("worker_threads", 1).set("max_topic_levels", 1).build();
    let shared = Shared::new(Policy::of(config.unwrap()), Vec::new(), 0).with_store(Arc::default());
    let mut engine = Engine::new(Arc::new(shared), 0, Millis(0));
    let id = engine.handle_accept(IN_PROCESS, Peer::InProcess).unwrap();
    let released_reply = |engine: &mut Engine| {
        confirm(engine);
        turn(engine, 0, id, Some(&[])).remove(&id).unwrap()[0]
    };
    turn(&mut engine, 0, id, Some(b"\x10\x13\0\x04MQTT\x05\0\0\0\x05\x11\0\0\0\x3C\0\x01c"));
    assert_eq!(released_reply(&mut engine), 0x20);
    let filters = [vec!["granted".into()], numbered_filters(10_000)].concat();
    assert!(turns(&mut engine, id, &subscription(&filters)).concat().is_empty());
    assert_eq!(released_reply(&mut engine), 0x90);
}

#[test]
fn filters_that_await_their_turn_are_charged_and_go_with_their_connection() {
    let mut engine = engine("");
    let (id, packet) = (connect(&mut engine, 0), subscription(&numbered_filters(10_000)));
    turn(&mut engine, 0, id, Some(&packet));
    turn(&mut engine, 0, id, Some(&[]));
    assert!((1..10_000).contains(&engine.clients.sessions[SessionSlot(0)].subscription_count()));
    assert!(engine.clients.held_bytes > packet.len());
    turn(&mut engine, 0, id, None);
    settle(&mut engine);
    assert_eq!([engine.leftovers(), engine.shared.leftovers()].concat(), [""; 0]);
}

/// Takes turns without input while one is due, and returns how many.
fn settle(engine: &mut Engine) -> usize {
    let now = engine.clients.now;
    let mut count = 0;
    while engine.poll_timeout().is_some_and(|due| due <= now) {
        engine.begin_turn(now);
        engine.end_turn(|_| 0);
        count += 1;
    }
    count
}

#[test]
fn very_many_subscriptions_go_over_several_turns_and_bring_nothing_to_the_next_session() {
    let (mut engine, filters) = (engine(""), numbered_filters(20_000));
    let leaver = connect(&mut engine, 0);
    assert_eq!(subscribe(&mut engine, leaver, &filters), filters.len());
    turn(&mut engine, 0, leaver, None);

    let heir = connect(&mut engine, 0);
    let messages = (0..20_000).step_by(100).map(|number| format!("{number}/x"));
    let messages = messages.flat_map(|topic| publish(&topic, QoS::AtMostOnce, 0, &[]));
    assert!(turn(&mut engine, 0, heir, Some(&Vec::from_iter(messages))).is_empty());
    assert!(settle(&mut engine) > 1);
    turn(&mut engine, 0, heir, None);
    assert_eq!([engine.leftovers(), engine.shared.leftovers()].concat(), [""; 0]);
}

#[test]
fn drops_for_a_crowd_are_logged_over_several_turns() {
    const CROWD: usize = 8000;
    let mut engine = engine("max_queued_messages 1");
    let publisher = connect(&mut engine, 0);
    for _ in 0..CROWD {
        let id = connect(&mut engine, 60);
        subscribe(&mut engine, id, &["absent"]);
        turn(&mut engine, 0, id, None);
    }
    for _ in 0..2 {
        turns(&mut engine, publisher, &publish("absent", QoS::AtLeastOnce, 1, &[]));
    }
    let unreported = |engine: &Engine| {
        let all = engine.clients.sessions.iter().filter_map(|session| session.drops.as_ref());
        all.filter(|drops| drops.has_unreported()).count()
    };
    assert_eq!(engine.clients.dropped[DropCause::QueuedMessages as usize], CROWD as u64);
    assert!(unreported(&engine) > 0);
    settle(&mut engine);
    assert_eq!(unreported(&engine), 0);
}

#[test]
fn a_replay_over_long_topics_takes_several_turns() {
    let mut engine = engine("");
    let (id, long) = (connect(&mut engine, 0), "x".repeat(60_000));
    for number in 0..50 {
        turn(&mut engine, 0, id, Some(&retain(&format!("{number}{long}"), &[])));
    }
    subscribe(&mut engine, id, &["+/absent"]);
    assert_eq!(engine.clients.sessions[SessionSlot(0)].queue.replay_count(), 1);
}

#[test]
fn freeing_expired_retained_messages_is_work_for_the_publisher_that_does_it() {
    let mut engine = engine("");
    let id = connect(&mut engine, 0);
    for first in (0..40_000).step_by(1000) {
        let expiring = |number| retain(&format!("{number}"), &[Property::MessageExpiryInterval(1)]);
        turn(&mut engine, 0, id, Some(&Vec::from_iter((first..first + 1000).flat_map(expiring))));
    }
    turn(&mut engine, 2000, id, Some(&retain("t", &[]).repeat(200)));
    assert!(engine.clients.connections[id].wait.is_some());
}

/// Each of the crowd holds less than the one message that is on its way to the bystander.
#[test]
fn a_crowd_of_offline_sessions_gives_way_before_a_client_with_ordinary_traffic() {
    let mut engine = engine("memory_limit 1MiB");
    let (publisher, bystander) = (connect(&mut engine, 0), connect(&mut engine, 0));
    subscribe(&mut engine, bystander, &["news"]);
    for _ in 0..200 {
        let id = connect(&mut engine, 60);
        subscribe(&mut engine, id, &["absent"]);
        turn(&mut engine, 0, id, None);
    }
    let text = "x".repeat(10_000);
    let news = publish("news", QoS::AtMostOnce, 0, &[Property::UserProperty("text", &text)]);
    let input = [publish("absent", QoS::AtLeastOnce, 1, &[]), news.clone()].concat();
    for _ in 0..60 {
        assert!(turn(&mut engine, 0, publisher, Some(&input)).get(&bystander) == Some(&news));
    }
    assert!(engine.clients.dropped[DropCause::Memory as usize] > 0);
}

#[test]
fn a_crowd_of_small_queues_gives_way_over_several_turns() {
    const LIMIT_BYTES: usize = 8 << 20;
    let mut engine = engine(&format!("memory_limit {LIMIT_BYTES}"));
    let publisher = connect(&mut engine, 0);
    for _ in 0..1500 {
        let id = connect(&mut engine, 60);
        assert_eq!(subscribe(&mut engine, id, &["absent"]), 1);
        turn(&mut engine, 0, id, None);
    }
    while engine.clients.dropped[DropCause::Memory as usize] == 0 {
        turn(&mut engine, 0, publisher, Some(&publish("absent", QoS::AtLeastOnce, 1, &[])));
    }
    assert!(engine.is_freeing_memory());
    assert!(engine.shared.memory.used_bytes() > LIMIT_BYTES / 8 * 7);
    settle(&mut engine);
    assert!(!engine.is_freeing_memory());
    assert!(engine.shared.memory.used_bytes() <= LIMIT_BYTES / 8 * 7);
}

#[test]
fn a_large_packet_that_is_still_arriving_does_not_give_way_to_a_crowd() {
    let mut engine = engine("memory_limit 64MiB");
    let (flooder, bystander) = (connect(&mut engine, 0), connect(&mut engine, 0));
    for _ in 0..200 {
        let id = connect(&mut engine, 60);
        subscribe(&mut engine, id, &["absent"]);
        turn(&mut engine, 0, id, None);
    }
    turn(&mut engine, 0, bystander, Some(&[b"\x30\x80\x80\x7F", &[1; 1_500_000][..]].concat()));
    let text = "x".repeat(3000);
    let flood = publish("absent", QoS::AtLeastOnce, 1, &[Property::UserProperty("text", &text)]);
    while engine.clients.dropped[DropCause::Memory as usize] == 0 {
        turn(&mut engine, 0, flooder, Some(&flood));
    }
    assert!(engine.clients.connections.get(bystander).is_some_and(|one| one.is_open()));
}

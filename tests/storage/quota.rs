//! One session's quarter of `persistence_max_bytes`, the whole of it, and reuse of the space.

use crate::support::*;

const QUOTA: &str = "persistence_max_bytes=4MiB";
const QUOTA_BYTES: u64 = 4 << 20;
const PAYLOAD_BYTES: usize = 2000;
/// Sessions enough for the store to be full before any has its quarter.
const READERS: u64 = 6;
const END: u64 = u64::MAX;

/// Sends twice the whole quota to one absent session. Returns what that session then has.
fn overfill_one_session(policy: &str, sent: u64) -> Vec<u64> {
    let (dir, policy) = (DataDir::new(), format!("queue_full_policy={policy}"));
    let [hoarder, other] = ["hoarder", "other"].map(|client_id| persistent(V5, client_id));
    // The receiver's worker does the dropping. If that were another and fell behind, what the
    // publisher's has recorded meanwhile would fill so small a store.
    let mut broker = dir.start(&[QUOTA, &policy, "sys_interval=1", "worker_threads=1"]);
    broker.leave_subscribed(&hoarder, "flood", 1);
    broker.leave_subscribed(&other, "trickle", 1);
    let mut publisher = broker.link(&Login::new(V5, "publisher"));
    for step in 0..sent / 20 {
        publisher.publish_series("flood", 20 * step..20 * (step + 1), PAYLOAD_BYTES);
        publisher.publish_series("trickle", step..step + 1, 100);
    }
    broker.await_log("The queue of client hoarder holds");
    let line = broker.await_log("being dropped for client hoarder");
    assert!(line.contains("persistence_max_bytes"), "{line}");
    // The oldest are dropped only once they have been read back.
    let mut watcher = broker.connect(V5, "watcher");
    watcher.subscribe("$SYS/broker/publish/messages/dropped", 0);
    let least_dropped = sent - QUOTA_BYTES / 3 / PAYLOAD_BYTES as u64;
    while watcher.receive_message().text().parse::<u64>().unwrap() < least_dropped {}
    let process = broker.stop(Stop::Clean);
    assert_eq!(process.count("for client other") + process.count("The store"), 0);

    // With more room, so that the last message displaces none.
    let broker = dir.start(&[]);
    broker.link(&Login::new(V5, "publisher")).publish_all([numbered("flood", END, 8)]);
    broker.link(&other).take_series(0..sent / 20);
    let kept = broker.link(&hoarder).take_until(END);
    let kept_bytes = (kept.len() * PAYLOAD_BYTES) as u64;
    assert!((QUOTA_BYTES / 5..QUOTA_BYTES / 3).contains(&kept_bytes), "{kept_bytes}");
    process.assert_logged(&format!("; {} so far.", sent - kept.len() as u64));
    kept
}

#[test]
fn a_session_at_its_quarter_loses_its_newest_messages_and_others_lose_nothing() {
    let kept = overfill_one_session("drop_newest", 4000);
    assert_eq!(kept, Vec::from_iter(0..kept.len() as u64));
}

#[test]
fn with_drop_oldest_it_loses_its_oldest_instead() {
    let kept = overfill_one_session("drop_oldest", 4000);
    assert_eq!(kept, Vec::from_iter(4000 - kept.len() as u64..4000));
}

fn reader(index: u64) -> Login {
    persistent(V5, &format!("reader-{index}"))
}

fn topic(index: u64) -> String {
    format!("t/{index}")
}

/// Gives the readers messages in turn until one is refused. Returns how many were accepted.
fn fill(broker: &Broker, version: Version, qos: u8) -> u64 {
    (0..READERS).for_each(|index| broker.leave_subscribed(&reader(index), &topic(index), 1));
    let mut publisher = broker.connect(version, "publisher");
    for count in 0..QUOTA_BYTES / PAYLOAD_BYTES as u64 {
        let message = numbered(&topic(count % READERS), count / READERS, PAYLOAD_BYTES);
        let Some(answer) = publisher.send_message(&message.qos(qos).id(1)).receive_or_close()
        else {
            assert_ne!(version, V5, "5.0 can be told");
            return count;
        };
        let (Packet::PubAck(ack) | Packet::PubRec(ack)) = answer.packet() else {
            panic!("{answer:?}");
        };
        if ack.reason.is_error() {
            assert_eq!(ack.reason, ReasonCode::QUOTA_EXCEEDED);
            publisher.expect_nothing();
            return count;
        } else if qos == 2 {
            publisher.send("62 02 0001").expect("70 02 0001");
        }
    }
    panic!("more than the quota was accepted");
}

/// Each reader has all that was accepted for it, and then, once there is room, a new message.
fn drain(broker: &Broker, accepted: u64) {
    for index in 0..READERS {
        let mut link = broker.link(&reader(index));
        link.take_series(0..(accepted + READERS - 1 - index) / READERS);
        link.disconnect().unwrap();
    }
    let mut publisher = broker.connect(V5, "publisher");
    for index in 0..READERS {
        eventually("the store has room", || {
            is_accepted(&mut publisher, &numbered(&topic(index), END, 8))
        });
        assert_eq!(broker.link(&reader(index)).take_number(), END);
    }
}

#[test]
fn a_full_store_refuses_publishes_and_recovers_once_it_is_drained() {
    for (version, qos) in [(V5, 1), (V5, 2), (V3_1_1, 1), (V3_1_1, 2)] {
        println!("MQTT {version} at QoS {qos}");
        let dir = DataDir::new();
        let mut broker = dir.start(&[QUOTA]);
        let accepted = fill(&broker, version, qos);
        assert!(accepted * PAYLOAD_BYTES as u64 > QUOTA_BYTES / 3, "{accepted}");
        assert!(dir.disk_bytes() <= QUOTA_BYTES, "{}", dir.disk_bytes());
        broker.await_log("has reached its quota");
        broker.await_log("Incoming messages are being dropped for client publisher");
        drain(&broker, accepted);
        broker.await_log("has room again");
    }
}

#[test]
fn a_warning_names_the_largest_queues_before_the_store_is_full() {
    let dir = DataDir::new();
    let mut broker = dir.start(&[QUOTA]);
    broker.leave_subscribed(&persistent(V5, "largest"), "large", 1);
    broker.link(&Login::new(V5, "publisher")).publish_series("large", 0..400, PAYLOAD_BYTES);
    fill(&broker, V5, 1);
    broker.await_log("has reached its quota");
    broker.process.assert_logged("over 80% full");
    let warning = broker.await_log("over 80% full");
    assert!(warning.contains("The largest queues: largest "), "{warning}");
    assert_eq!(broker.stop(Stop::Clean).count("over 80% full"), 1);
}

#[test]
fn a_full_store_still_passes_on_what_needs_no_disk() {
    let dir = DataDir::new();
    let broker = dir.start(&[QUOTA]);
    fill(&broker, V5, 1);
    let mut subscriber = broker.connect(V3_1_1, "subscriber");
    subscriber.subscribe("live", 2);
    for qos in 0..=2 {
        broker.connect(V3_1_1, "live").publish(message("live", "x").qos(qos));
        subscriber.take(message("live", "x").qos(qos));
    }
}

#[test]
fn a_full_store_restarts_whole_and_can_be_drained() {
    for stop in STOPS {
        let dir = DataDir::new();
        let broker = dir.start(&[QUOTA]);
        let accepted = fill(&broker, V5, 1);
        broker.stop(stop);
        drain(&dir.start(&[QUOTA]), accepted);
    }
}

#[test]
fn deleting_retained_messages_frees_a_store_that_they_have_filled() {
    let dir = DataDir::new();
    let broker = dir.start(&[QUOTA]);
    let mut publisher = broker.connect(V5, "publisher");
    let is_accepted = |publisher: &mut Client, index| {
        is_accepted(publisher, &numbered(&topic(index), index, PAYLOAD_BYTES).retained())
    };
    let most = QUOTA_BYTES / PAYLOAD_BYTES as u64;
    let accepted = (0..most).find(|&index| !is_accepted(&mut publisher, index)).unwrap();
    for index in 0..accepted / 2 {
        publisher.publish(message(&topic(index), "").qos(1).retained());
    }
    eventually("the store has room", || is_accepted(&mut publisher, accepted));
}

#[test]
fn space_is_reused_after_draining_and_then_given_back() {
    const COUNT: u64 = 10_000;
    let (dir, login) = (DataDir::new(), persistent(V5, "reader"));
    let broker = dir.start(&["persistence_max_bytes=128MiB"]);
    broker.leave_subscribed(&login, "t", 1);
    let queued_bytes = COUNT * PAYLOAD_BYTES as u64;
    for _ in 0..8 {
        broker.link(&Login::new(V5, "publisher")).publish_series("t", 0..COUNT, PAYLOAD_BYTES);
        let disk_bytes = dir.disk_bytes();
        assert!((queued_bytes..4 * queued_bytes).contains(&disk_bytes), "{disk_bytes}");
        let mut reader = broker.link(&login);
        reader.take_series(0..COUNT);
        reader.disconnect().unwrap();
    }
    eventually("the store shrinks", || dir.disk_bytes() < queued_bytes / 2);
}

fn is_accepted(publisher: &mut Client, message: &Message) -> bool {
    let answer = publisher.send_message(message).receive();
    matches!(answer.packet(), Packet::PubAck(ack) if !ack.reason.is_error())
}

#[test]
fn a_message_that_cannot_fit_is_refused_and_others_go_on() {
    let (dir, login) = (DataDir::new(), persistent(V5, "reader"));
    let broker = dir.start(&[QUOTA]);
    broker.leave_subscribed(&login, "t", 1);
    let mut publisher = broker.connect(V5, "publisher");
    assert!(!is_accepted(&mut publisher, &numbered("t", 7, QUOTA_BYTES as usize)));
    assert!(!is_accepted(&mut publisher, &numbered("kept", 7, QUOTA_BYTES as usize).retained()));
    assert!(is_accepted(&mut publisher, &numbered("t", 0, 100_000)));
    broker.link(&login).take_series(0..1);
    assert!(dir.disk_bytes() <= QUOTA_BYTES);
}

#[test]
fn a_full_store_keeps_a_retained_value_until_it_is_deleted() {
    let dir = DataDir::new();
    let broker = dir.start(&[QUOTA]);
    broker.leave_subscribed(&persistent(V5, "absent"), "state", 1);
    broker.connect(V5, "device").publish(message("state", "old").qos(1).retained());
    fill(&broker, V5, 1);
    let mut device = broker.connect(V5, "device");
    device.send_message(&message("state", "new").retained()).expect_nothing();
    broker.connect(V5, "viewer").subscribe("state", 0).take(message("state", "old").retained());
    assert!(is_accepted(&mut device, &message("state", "").qos(1).id(1).retained()));
    broker.connect(V5, "viewer").subscribe("state", 0).expect_nothing();
}

#[test]
fn a_share_that_has_fallen_costs_only_as_much_as_arrives() {
    let (dir, login) = (DataDir::new(), persistent(V5, "reader"));
    let broker = dir.start(&[]);
    broker.leave_subscribed(&login, "t", 1);
    broker.link(&Login::new(V5, "publisher")).publish_series("t", 0..500, PAYLOAD_BYTES);
    broker.stop(Stop::Clean);
    let mut broker = dir.start(&["max_queued_bytes=100000", "queue_full_policy=drop_oldest"]);
    broker.link(&Login::new(V5, "publisher")).publish_series("t", 500..501, PAYLOAD_BYTES);
    broker.await_log("being dropped for client reader");
    broker.link(&login).take_series(1..501);
}

#[test]
fn a_store_that_is_full_of_expired_messages_recovers_by_itself() {
    let dir = DataDir::new();
    let mut broker = dir.start(&[QUOTA, "default_message_expiry=t/# 1"]);
    // A whole quota is sent, which only the expiry of earlier messages makes room for.
    (0..READERS).for_each(|index| broker.leave_subscribed(&reader(index), &topic(index), 1));
    let mut publisher = broker.connect(V5, "publisher");
    for count in 0..QUOTA_BYTES / PAYLOAD_BYTES as u64 {
        let message = numbered(&topic(count % READERS), count, PAYLOAD_BYTES);
        eventually("the store has room", || is_accepted(&mut publisher, &message));
    }
    broker.await_log("they expired while waiting");
}

#[test]
fn a_shared_backlog_that_ends_with_its_member_is_logged() {
    let dir = DataDir::new();
    let broker = dir.start(&[]);
    broker.leave_subscribed(&persistent(V5, "member"), "$share/g/t", 1);
    broker.link(&Login::new(V5, "publisher")).publish_series("t", 0..50, 100);
    broker.stop(Stop::Clean);
    let mut broker = dir.start(&[]);
    broker.connect(V5, "member");
    assert!(broker.await_log("on disk only").contains("50 so far"));
}

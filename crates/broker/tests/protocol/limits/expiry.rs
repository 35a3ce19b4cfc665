//! Lifetimes that the operator sets.

use std::thread;
use std::time::Duration;

use super::*;

#[test]
fn default_message_expiry_ends_only_messages_that_match_and_have_no_lifetime_of_their_own() {
    let options = "default_message_expiry door/log 3600\ndefault_message_expiry door/# 1";
    concurrently(each_setup(options), |(broker, version)| {
        let login = absent_subscriber(&broker, version, "door", "#", 1);
        let sent = |topic| message(topic, "x").qos(1).retained();
        publish_all(&broker, ["door/open", "door/log", "light"].map(sent));
        let mut modern = broker.connect(V5, "modern");
        modern.publish(sent("door/own").with(MessageExpiryInterval(3600)));
        modern.publish(sent("door/unlock"));

        // An expiry has no sign until the message is asked for, and waiting longer does no harm.
        thread::sleep(Duration::from_millis(1100));
        for mut client in [broker.resume(&login), broker.subscriber(version, "new", "#", 1)] {
            let mut topics = Vec::new();
            take_each(&mut client, 3, |message| topics.push(message.topic));
            client.expect_nothing();
            topics.sort_unstable();
            assert_eq!(topics, ["door/log", "door/own", "light"]);
        }
        assert_eq!(total_drops(&broker, "door", "default_message_expiry"), 2);
    });
}

#[test]
fn a_5_0_subscriber_is_told_the_default_lifetime() {
    for (broker, version) in each_setup("default_message_expiry door/# 3600") {
        let mut door = broker.subscriber(V5, "door", "door/#", 0);
        broker.connect(version, "publisher").publish(message("door/open", "x"));
        let received = door.receive_message();
        assert!(matches!(received.properties()[..], [MessageExpiryInterval(1..=3600)]));
    }
}

#[test]
fn expired_messages_make_room_in_a_full_queue() {
    let options = "max_queued_messages 10\ndefault_message_expiry brief 1";
    concurrently(each_setup(options), |(broker, version)| {
        let login = absent_subscriber(&broker, version, "absent", "#", 1);
        publish_all(&broker, series("brief", 10, 0));
        thread::sleep(Duration::from_millis(1100));
        publish_all(&broker, (10..20).map(|number| numbered("lasting", number, 0)));

        take_numbers(&mut broker.resume(&login), 10..20);
        assert_eq!(total_drops(&broker, "absent", "default_message_expiry"), 10);
        assert_never_logged(&broker, "max_queued_messages");
    });
}

#[test]
fn persistent_client_expiration_ends_only_sessions_whose_client_is_away() {
    concurrently(each_setup("persistent_client_expiration 1s"), |(broker, version)| {
        let mut present = broker.log_in(&Login::new(version, "present").persistent());
        present.subscribe("news", 1);
        let login = Login::new(version, "abandoned").persistent();
        let (mut abandoned, connack) = greeted(&broker, &login);
        assert_eq!(connack.properties().contains(&SessionExpiryInterval(1)), version == V5);
        abandoned.subscribe("#", 1);
        // Some in flight and some queued.
        publish_all(&broker, series("t", 30, 0));
        abandoned.cut();

        broker.await_log("Expiring client abandoned");
        let mut returned = broker.log_in(&login);
        publish_all(&broker, series("news", 1, 0));
        take_numbers(&mut present, 0..1);
        returned.expect_nothing();
        assert_eq!(total_drops(&broker, "abandoned", "persistent_client_expiration"), 30);
    });
}

//! The number of subscriptions, and the depth of topics.

use super::*;

/// One SUBSCRIBE for `count` filters.
fn send_many_filters(client: &mut Client, count: usize) {
    let texts: Vec<_> = (0..count).map(|number| format!("device/{number}/+")).collect();
    send_subscribe(client, texts.iter().map(String::as_str));
}

#[test]
fn max_subscriptions_per_client_refuses_only_what_is_new() {
    for (broker, version) in each_setup("max_subscriptions_per_client 3") {
        let mut client = broker.connect(version, "greedy");
        client.subscribe("a", 0).subscribe("b/#", 0).subscribe("$share/g/c", 0);
        for filter in ["d", "$share/g/d"] {
            assert_eq!(try_subscribe(&mut client, filter), refusal(version, 0x97));
        }
        let line = broker.await_log("client greedy to 'd' refused");
        assert!(line.contains("max_subscriptions_per_client 3"), "{line}");
        publish_all(&broker, [message("d", "refused")]);

        client.subscribe("a", 1).subscribe("$share/g/c", 1).unsubscribe("b/#").subscribe("d", 0);
        let mut other = broker.subscriber(version, "other", "d", 0);
        publish_all(&broker, [message("d", "granted")]);
        client.take(message("d", "granted"));
        other.take(message("d", "granted"));
    }
}

#[test]
fn one_subscribe_is_granted_up_to_the_limit() {
    for (broker, version) in each_setup("max_subscriptions_per_client 3") {
        let mut client = broker.connect(version, "greedy");
        send_many_filters(&mut client, 5);
        let refused = refusal(version, 0x97);
        assert!(client.receive().bytes.ends_with(&[0, 0, 0, refused, refused]));

        send_many_filters(&mut client, 2000);
        client.expect_disconnect(0x97);
        broker.await_log("more filters than max_subscriptions_per_client 3");
    }
}

#[test]
fn a_3_1_client_is_closed_because_it_cannot_be_refused() {
    for broker in each_broker("max_subscriptions_per_client 1") {
        let mut client = broker.subscriber(V3_1, "greedy", "a", 0);
        client.send("82 ( 0002 'b' 00 )").expect_close();
        broker.await_log("max_subscriptions_per_client 1");
    }
}

#[test]
fn by_default_a_client_may_hold_tens_of_thousands_of_subscriptions() {
    for (broker, version) in each_setup("") {
        let mut hub = broker.connect(version, "hub");
        send_many_filters(&mut hub, 20_000);
        assert!(hub.receive().bytes.ends_with(&[0; 20_000]));
        publish_all(&broker, [message("device/19999/state", "on")]);
        hub.take(message("device/19999/state", "on"));
    }
}

#[test]
fn max_topic_levels_holds_for_filters_messages_and_wills() {
    for (options, most) in [("max_topic_levels 3", 3), ("", 200)] {
        for (broker, version) in each_setup(options) {
            // Empty levels count too, and make the shortest topic of a depth.
            let (deepest, too_deep) = ("/".repeat(most - 1), "/".repeat(most));
            let mut watcher = broker.subscriber(version, "watcher", "#", 0);

            let mut client = broker.subscriber(version, "deep", &deepest, 0);
            client.subscribe(&format!("$share/g/x{deepest}"), 0);
            assert_eq!(try_subscribe(&mut client, &too_deep), refusal(version, 0x8F));
            client.send_message(&message(&deepest, "x")).take(message(&deepest, "x"));
            client.send_message(&message(&too_deep, "x")).expect_disconnect(0x90);

            let mut client = broker.open(version);
            let login = Login::new(version, "deep").will(message(&too_deep, "x"));
            let answer = client.send_bytes(&login.encode()).receive();
            assert!(matches!(answer.packet(), Packet::ConnAck(ack) if ack.reason.is_error()));
            client.expect_close();

            watcher.take(message(&deepest, "x")).expect_nothing();
            assert_eq!(lines_with(&broker, &format!("max_topic_levels {most}")).len(), 3);
        }
    }
}

#[test]
fn the_deepest_topic_that_can_be_allowed_exhausts_no_stack() {
    for broker in each_broker("max_topic_levels 65535") {
        let (filter, topic) = (format!("{}#", "+/".repeat(32_767)), "a/".repeat(32_767));
        let mut client = broker.subscriber(V5, "deep", &filter, 0);
        client.send_message(&message(&topic, "x").retained()).take(message(&topic, "x"));
        client.unsubscribe(&filter).subscribe(&filter, 0).take(message(&topic, "x").retained());
    }
}

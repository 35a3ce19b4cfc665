//! Retained messages, publishing, and the live stream.

use serde_json::json;

use crate::api::*;
use crate::support::*;

#[test]
fn retained_messages_are_listed_by_filter_and_read_whole() {
    let api = Api::start("");
    let long = format!("x{}", "é".repeat(3000));
    let about = message("a/text", "21.5")
        .qos(1)
        .with(ContentType("text/plain"))
        .with(UserProperty("k", "v"));
    let mut publisher = api.connect(V5, "sensor");
    for one in [about, message("a/bytes", [0xFF, 0]), message("a/long", &long), message("b", "1")] {
        publisher.publish(one.retained());
    }

    let properties = json!({ "content_type": "text/plain", "user_properties": [["k", "v"]] });
    assert_has(
        &api.get("retained?filter=a/%2B")["items"],
        json!([
            { "topic": "a/bytes", "payload": "/wA=", "encoding": "base64", "size": 2 },
            { "topic": "a/long", "payload": long[..4095], "encoding": "utf8", "size": 6001, "truncated": true },
            { "topic": "a/text", "payload": "21.5", "qos": 1, "publisher": "sensor", "properties": properties },
        ]),
    );
    assert_has(
        &api.get("retained/message?topic=a/long"),
        json!({ "payload": long, "truncated": false }),
    );
    api.call("GET retained/message?topic=a").expect(404);
}

#[test]
fn pages_of_retained_messages_work_with_topics_that_no_cursor_could_hold() {
    let api = Api::start("");
    let long = (0..7).map(|number| format!("b/{}{number}", "x".repeat(60_000)));
    let topics: Vec<_> =
        (0..600).map(|number| format!("a/{number:03}")).chain(long).chain(["c".into()]).collect();
    let mut publisher = api.connect(V5, "publisher");
    topics.iter().for_each(|topic| _ = publisher.publish(message(topic, "x").retained()));
    assert_eq!(api.paged_column("retained?limit=301", "topic"), topics);
    assert_eq!(api.paged_column("retained?limit=2&filter=b/%23", "topic"), topics[600..607]);

    assert_eq!(api.call("DELETE retained?filter=%2B/%2B").expect(200)["deleted"], 607);
    assert_eq!(api.column("retained", "topic"), ["c"]);
}

#[test]
fn large_answers_that_are_not_read_do_not_pile_up() {
    let api = Api::start("");
    let mut publisher = api.connect(V5, "publisher");
    publisher.publish(message("large", vec![b'x'; 24 << 20]).retained());
    publisher.publish(message("zeros", [0; 6000]).retained());
    let unread = api.call("GET retained/message?topic=large");
    assert_eq!(unread.status, 200);
    api.call("GET retained/message?topic=large").expect_error(503, "yet to be read");
    assert_has(
        &api.get("retained/message?topic=zeros"),
        json!({ "encoding": "base64", "payload": "A".repeat(8000) }),
    );
    drop(unread);
    api.call_until("GET retained/message?topic=large", 200);
}

#[test]
fn a_deletion_reaches_subscribers_and_the_store_and_needs_a_filter() {
    let stored = "persistence true\npersistence_location @/store";
    let api = Api::start(stored);
    api.connect(V5, "publisher")
        .publish(message("a", "1").retained())
        .publish(message("b", "2").retained());
    let mut subscriber = api.subscriber(V5, "subscriber", "a", 0);
    subscriber.take(message("a", "1").retained());
    api.call("DELETE retained").expect_error(400, "filter is missing");
    assert_eq!(api.call("DELETE retained?filter=a").expect(200)["deleted"], 1);
    subscriber.take(message("a", ""));
    api.await_log("deleted 1 retained messages that match 'a'.");
    assert_eq!(Api::at(api.stop(), stored).column("retained", "topic"), ["b"]);
}

#[test]
fn a_publish_reaches_subscribers_and_adds_no_client() {
    let api = Api::start("message_size_limit 10");
    let mut subscriber = api.subscriber(V5, "subscriber", "#", 2);
    let new =
        json!({ "topic": "t", "payload": "/wA=", "encoding": "base64", "qos": 2, "retain": true });
    api.send("POST messages", new).expect(204);
    subscriber.take(message("t", [0xFF, 0]).qos(2));
    assert_has(&api.get("retained")["items"], json!([{ "topic": "t", "publisher": null }]));
    assert_eq!(api.column("clients", "id"), ["subscriber"]);
    assert_eq!(api.get("status")["clients"]["online"], 1);
    api.await_log("published 2 retained bytes to 't'.");

    for (new, status, cause) in [
        (json!({ "topic": "a/#" }), 400, "invalid topic"),
        (json!({ "topic": "t", "payload": "%", "encoding": "base64" }), 400, "base64"),
        (json!({ "topic": "t", "retained": true }), 400, "unknown field `retained`"),
        (json!({ "topic": "$SYS/x" }), 422, "belong to the broker"),
        (json!({ "topic": "t", "payload": "eleven long" }), 422, "message_size_limit"),
    ] {
        api.send("POST messages", new).expect_error(status, cause);
    }
}

#[test]
fn the_stream_has_what_is_taken_and_matches_and_is_no_subscription() {
    let api =
        Api::at(site().with("acl", "topic a/#\ntopic deny a/secret\ntopic b"), "acl_file @/acl");
    let mut stream = api.watch("messages?filter=a/%23");
    let mut client = api.log_in(&Login::new(V5, "sensor").will(message("a/will", "bye")));
    client.publish(message("b", "other")).publish(message("a/secret", "denied"));
    client.send_message(&message("a/1", "x").qos(1).id(1));
    let received = client.receive();
    assert!(
        matches!(received.packet(), Packet::PubAck(ack) if ack.reason == ReasonCode::NO_MATCHING_SUBSCRIBERS)
    );
    client.cut();
    assert_has(
        &stream.record(),
        json!({ "topic": "a/1", "payload": "x", "qos": 1, "publisher": "sensor" }),
    );
    assert_has(&stream.record(), json!({ "topic": "a/will", "payload": "bye" }));
}

#[test]
fn a_watcher_that_does_not_read_holds_nobody_up_and_is_told_what_it_missed() {
    const COUNT: u64 = 20_000;
    let api = Api::start("");
    let mut stream = api.watch("messages");
    let mut subscriber = api.subscriber(V5, "subscriber", "last", 0);
    let (mut publisher, packet) =
        (api.connect(V5, "publisher"), message("t", [b'x'; 4000]).encode(V5));
    (1..COUNT).for_each(|_| _ = publisher.send_bytes(&packet));
    publisher.publish(message("last", ""));
    subscriber.take(message("last", ""));

    let (mut shown, mut skipped) = (0, 0);
    while shown + skipped < COUNT {
        match stream.record()["count"].as_u64() {
            Some(count) => skipped += count,
            None => shown += 1,
        }
    }
    assert!(shown > 0 && skipped > 0 && shown + skipped == COUNT, "{shown} and {skipped}");
}

#[test]
fn there_are_sixteen_streams_and_one_that_is_closed_frees_its_place() {
    let api = Api::start("");
    let mut streams: Vec<_> = (0..16).map(|_| api.watch("messages")).collect();
    api.call("GET trace?id=a").expect_error(429, "16 live streams");
    streams.pop();
    api.call_until("GET trace?id=a", 200);
}

//! One client cannot hurt the others, or the log.

use std::io::{ErrorKind, Read, Write};
use std::thread;
use std::time::Duration;

use super::*;

#[test]
fn a_malformed_packet_closes_its_own_connection_only() {
    for (broker, version) in each_setup("") {
        let mut watcher = broker.subscriber(version, "watcher", "#", 0);
        for (number, malformed) in [
            "00 00",
            "30 FFFFFFFF7F",
            "36 ( 't' 0001 {} )",
            "30 ( 0009 =t )",
            "30 ( 0002 C328 {} )",
            "80 ( 0001 {} 't' 00 )",
            "C0 01 00",
        ]
        .into_iter()
        .enumerate()
        {
            let name = format!("faulty-{number}");
            let mut client = broker.log_in(&Login::new(version, &name).will(message("t", "will")));
            client.send(&format!("30 ( 't' {{}} =before ) {malformed} 30 ( 't' {{}} =after )"));
            client.expect_disconnect(0x81);

            watcher.take(message("t", "before")).take(message("t", "will")).expect_nothing();
            assert!(broker.await_log(&format!("Client {name} [")).contains("malformed packet ("));
        }
    }
}

/// Sends PINGREQs and reads nothing until a write fails. Returns the bytes sent, and the failure.
fn ping_without_reading(client: &mut Client) -> (usize, ErrorKind) {
    let pings = [0xC0, 0].repeat(32 * 1024);
    let mut sent_bytes = 0;
    loop {
        match client.stream().get_mut().write(&pings[sent_bytes % 2..]) {
            Ok(bytes) => sent_bytes += bytes,
            Err(error) => return (sent_bytes, error.kind()),
        }
        // Far more than the sockets hold in both directions.
        assert!(sent_bytes < 256 * MIB, "the broker goes on reading");
    }
}

#[test]
fn a_client_that_does_not_read_its_replies_is_paused_and_loses_none() {
    concurrently(each_broker(""), |broker| {
        let mut deaf = broker.connect(V3_1_1, "deaf");
        deaf.stream().get_ref().set_write_timeout(Some(Duration::from_millis(300))).unwrap();
        let (sent_bytes, failure) = ping_without_reading(&mut deaf);
        assert!(matches!(failure, ErrorKind::WouldBlock | ErrorKind::TimedOut), "{failure}");
        broker.connect(V5, "bystander").expect_nothing();

        let mut replies = vec![0; sent_bytes / 2 * 2];
        deaf.stream().read_exact(&mut replies).unwrap();
        assert!(replies == [0xD0, 0].repeat(sent_bytes / 2));
    });
}

#[test]
fn a_client_that_never_reads_its_replies_times_out() {
    concurrently(each_broker(""), |broker| {
        let mut deaf = broker.log_in(&Login::new(V3_1_1, "deaf").keep_alive(1));
        let socket = deaf.stream().get_ref().try_clone().unwrap();
        thread::scope(|scope| {
            scope.spawn(|| ping_without_reading(&mut deaf));
            assert!(broker.await_log("Client deaf [").contains("exceeded timeout"));
            _ = socket.shutdown(std::net::Shutdown::Both);
        });
    });
}

/// Each large message alone fills the way to another worker, so its publisher is paused with the
/// small ones that follow it, and in the end with its DISCONNECT, still unread.
#[test]
fn publishers_that_are_paused_for_another_worker_keep_their_order_and_lose_nothing() {
    const COUNT: usize = 3000;
    let topics = ["a", "b"];
    for broker in each_broker("") {
        let mut subscribers: Vec<_> =
            (0..6).map(|number| broker.subscriber(V5, &format!("s{number}"), "+", 0)).collect();
        concurrently(topics.into_iter(), |topic| {
            let mut publisher = broker.connect(V5, topic);
            let packets = (0..COUNT).map(|number| {
                let payload_bytes = if number % 1000 == 500 { 5 * MIB } else { 100 };
                numbered(topic, number, payload_bytes).qos(0).encode(V5)
            });
            publisher.send_bytes(&packets.collect::<Vec<_>>().concat());
            publisher.disconnect();
        });
        for subscriber in &mut subscribers {
            let mut next = [0; 2];
            take_each(subscriber, 2 * COUNT, |message| {
                let next = &mut next[usize::from(message.topic == topics[1])];
                assert_eq!(number_of(&message), *next);
                *next += 1;
            });
            subscriber.expect_nothing();
        }
    }
}

#[test]
fn a_publish_after_a_suback_reaches_the_subscriber_on_any_worker() {
    for broker in each_broker("") {
        let mut publisher = broker.connect(V5, "publisher");
        for number in 0..200 {
            let filter = ["t", "+", "#", "$share/g/t"][number % 4];
            // This has the route remembered without the subscriber.
            publisher.publish(message("t", "unwanted"));
            let mut subscriber = broker.subscriber(V5, &format!("s{number}"), filter, 0);
            publisher.publish(numbered("t", number, 0));
            let received = subscriber.drain();
            assert_eq!(received, [numbered("t", number, 0).qos(0)]);
            subscriber.disconnect();
        }
    }
}

#[test]
fn subscribers_end_on_the_retained_value_that_racing_publishers_left() {
    for broker in each_broker("") {
        let subscriber = |number| broker.subscriber(V5, &format!("s{number}"), "t/#", 0);
        let mut subscribers: Vec<_> = (0..4).map(subscriber).collect();
        let publishers =
            (0..4_usize).map(|number| (number, broker.connect(V5, &format!("p{number}"))));
        thread::scope(|scope| {
            for (number, mut publisher) in publishers {
                let value = move |round| numbered("t/value", 1000 * number + round, 0).qos(0);
                scope.spawn(move || {
                    (0..500).for_each(|round| _ = publisher.send_message(&value(round).retained()));
                    publisher.disconnect();
                });
                subscribers.push(subscriber(4 + number));
            }
        });
        let current = broker.subscriber(V5, "latecomer", "t/value", 0).receive_message();
        publish_all(&broker, [message("t/~end", "x").retained()]);
        for subscriber in &mut subscribers {
            let messages = std::iter::repeat_with(|| subscriber.receive_message());
            let last = messages.take_while(|message| message.topic != "t/~end").last();
            assert_eq!(last.unwrap().payload, current.payload);
        }
    }
}

#[test]
fn a_clients_text_cannot_forge_or_flood_a_log_line() {
    let options = "max_subscriptions_per_client 1\nmessage_size_limit 1";
    let forgery = format!("x\r\n1: Forged\x1b[2J\u{85}\u{2028}\u{202E}{}", "x".repeat(5000));
    for broker in each_broker(options) {
        let login = Login::new(V5, &forgery).username(&forgery).with(SessionExpiryInterval(1));
        let mut client = broker.log_in(&login);
        client.subscribe("t", 0).send("82 ( 0002 {} 0008 0A =Forged 0A 00 )").receive();
        client.publish(message(&forgery, "too long"));
        client.send("00 00").expect_disconnect(0x81);
        broker.await_log("Expiring client");

        for kind in ["New client", "Subscription of", "being dropped", "disconnected", "Expiring"] {
            assert!(broker.await_log(kind).contains("Forged"), "{kind}");
        }
        for line in broker.log_lines() {
            assert!(line.chars().all(|one| matches!(one, ' '..='~')), "{line:?}");
            assert!(line.len() < 1000, "{line}");
        }
    }
}

//! The sizes of packets, payloads and the store of retained messages.

use super::*;

#[test]
fn max_packet_size_admits_its_own_size_and_refuses_one_byte_more_by_the_header() {
    for (broker, version) in each_setup("max_packet_size 1000") {
        let (mut client, connack) = greeted(&broker, &Login::new(version, "sender"));
        assert_eq!(connack.properties().contains(&MaximumPacketSize(1000)), version == V5);
        let overhead_bytes = message("t", [0; 500]).encode(version).len() - 500;
        let of_size = |packet_bytes: usize| message("t", vec![0; packet_bytes - overhead_bytes]);

        client.subscribe("t", 0).send_message(&of_size(1000)).take(of_size(1000));
        client.send_bytes(&of_size(1001).encode(version)[..3]).expect_disconnect(0x95);
        broker.await_log("1001 bytes, and max_packet_size is 1000");
    }
}

#[test]
fn by_default_a_packet_of_any_type_may_have_64_mib() {
    for (broker, version) in each_setup("") {
        for first_byte in [0x30, 0x82, 0xA2] {
            let header = header_announcing(first_byte, 64 * MIB + 1);
            broker.connect(version, "sender").send_bytes(&header).expect_disconnect(0x95);
        }
        assert_eq!(lines_with(&broker, "67108865 bytes, and max_packet_size is 67108864").len(), 3);
    }
}

#[test]
fn a_connect_is_refused_by_its_header_past_512_kib_or_max_packet_size() {
    // Remaining Lengths that make 512 KiB and one byte, and 131 bytes.
    for (options, header, logged) in [
        ("", "10 FDFF1F", "a CONNECT of 524289 bytes, and the most is 524288"),
        ("max_packet_size 130", "10 8001", "131 bytes, and max_packet_size is 130"),
    ] {
        for broker in each_broker(options) {
            broker.open(V5).send(header).expect_close();
            broker.await_log(logged);
        }
    }
}

#[test]
fn a_connect_may_have_every_string_at_its_longest() {
    let longest = "x".repeat(u16::MAX.into());
    for (broker, version) in each_setup("") {
        let login = Login::new(version, &longest).username(&longest);
        broker.log_in(&login.will(message(&longest, &longest))).disconnect();
    }
}

#[test]
fn message_size_limit_discards_the_message_and_keeps_its_sender() {
    for (broker, version) in each_setup("message_size_limit 100") {
        let mut subscriber = broker.subscriber(version, "subscriber", "t", 0);
        let mut sender = broker.connect(version, "sender");
        let (fitting, excessive) = (message("t", [1; 100]), message("t", [2; 101]).retained());
        sender.publish(fitting.clone().retained()).publish(excessive.clone());
        for qos in [1, 2] {
            let reason = try_publish(&mut sender, excessive.clone().qos(qos));
            assert_eq!(reason, if version == V5 { 0x97 } else { 0 });
        }
        sender.publish(fitting.clone());

        subscriber.take(fitting.clone()).take(fitting.clone()).expect_nothing();
        broker.subscriber(version, "latecomer", "t", 0).take(fitting.retained());
        assert_eq!(total_drops(&broker, "sender", "message_size_limit 100"), 3);
    }
}

#[test]
fn a_will_is_no_way_round_message_size_limit() {
    for (broker, version) in each_setup("message_size_limit 100") {
        let login = |bytes| Login::new(version, "device").will(message("t", vec![0; bytes]));
        broker.log_in(&login(100)).disconnect();
        let mut client = broker.open(version);
        let answer = client.send_bytes(&login(101).encode()).receive();
        assert!(matches!(answer.packet(), Packet::ConnAck(ack) if ack.reason.is_error()));
        client.expect_close();
        broker.await_log("its will is larger than message_size_limit 100");
    }
}

#[test]
fn messages_past_a_clients_own_maximum_packet_size_are_counted() {
    for broker in each_broker("") {
        let login = absent_subscriber(&broker, V5, "small", "t", 1).with(MaximumPacketSize(100));
        let large_then_small = || [numbered("t", 0, 200), numbered("t", 1, 0)];
        publish_all(&broker, large_then_small());
        let mut small = broker.resume(&login);
        take_numbers(&mut small, 1..2);
        publish_all(&broker, large_then_small());
        take_numbers(&mut small, 1..2);
        assert_eq!(total_drops(&broker, "small", "Maximum Packet Size"), 2);
    }
}

/// Ten of [`state`] fit.
const TEN_STATES: &str = "max_retained_bytes 105000";

fn state(number: usize) -> Message {
    numbered(&format!("t/{number:02}"), number, 10_000).retained()
}

#[test]
fn past_max_retained_bytes_a_publisher_that_can_be_told_is_refused() {
    for broker in each_broker(TEN_STATES) {
        publish_all(&broker, (0..10).map(state));
        let mut subscriber = broker.subscriber(V5, "subscriber", "t/#", 0);
        take_numbers(&mut subscriber, 0..10);

        let mut sender = broker.connect(V5, "sender");
        assert_eq!(try_publish(&mut sender, state(10)), 0x97);
        assert_eq!(try_publish(&mut sender, numbered("t/00", 99, 20_000).qos(2).retained()), 0x97);
        subscriber.expect_nothing();
        take_numbers(&mut broker.subscriber(V5, "latecomer", "t/#", 0), 0..10);
        assert_eq!(total_drops(&broker, "sender", TEN_STATES), 2);
    }
}

#[test]
fn past_max_retained_bytes_other_messages_are_forwarded_and_leave_no_stale_value() {
    for (version, qos) in [(V3_1_1, 1), (V5, 0)] {
        for broker in each_broker(TEN_STATES) {
            publish_all(&broker, (0..10).map(state));
            let mut subscriber = broker.subscriber(version, "subscriber", "t/#", 0);
            take_numbers(&mut subscriber, 0..10);

            let mut sender = broker.connect(version, "sender");
            sender.publish(state(10).qos(qos));
            sender.publish(numbered("t/00", 11, 20_000).qos(qos).retained());
            take_numbers(&mut subscriber, 10..12);
            take_numbers(&mut broker.subscriber(version, "latecomer", "t/#", 0), 1..10);
            assert_eq!(total_drops(&broker, "sender", TEN_STATES), 2);
        }
    }
}

#[test]
fn at_max_retained_bytes_values_can_still_be_replaced_and_deleted() {
    for (broker, version) in each_setup(TEN_STATES) {
        let mut sender = broker.connect(version, "sender");
        (0..30).for_each(|number| _ = sender.publish(state(number % 10)));
        sender.publish(message("t/00", "").qos(1).retained()).publish(state(10));
        take_numbers(&mut broker.subscriber(version, "latecomer", "t/#", 0), 1..11);
        assert_never_logged(&broker, "dropped");
    }
}

#[test]
fn by_default_retained_messages_get_a_quarter_of_memory_limit() {
    for broker in each_broker("memory_limit 1MiB") {
        publish_all(&broker, (0..30).map(state));
        assert_eq!(total_drops(&broker, "bulk-publisher", "max_retained_bytes 262144"), 5);
    }
}

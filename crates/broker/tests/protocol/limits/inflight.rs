//! How much may be unacknowledged at once.

use super::*;

/// Receives exactly these messages of topic `t`, and acknowledges none.
fn expect_window(client: &mut Client, numbers: std::ops::Range<usize>) -> Vec<Message> {
    let window: Vec<_> = numbers.clone().map(|_| client.receive_message()).collect();
    assert!(window.iter().map(number_of).eq(numbers));
    client.expect_nothing();
    window
}

#[test]
fn each_acknowledgement_makes_room_for_one_message() {
    for (options, most) in [("", 20), ("max_inflight_messages 1", 1)] {
        for qos in [1, 2] {
            for (broker, version) in each_setup(options) {
                let mut client = broker.subscriber(version, "slow", "t", qos);
                publish_all(&broker, series("t", 50, 0).map(|message| message.qos(qos)));
                let window = expect_window(&mut client, 0..most);
                client.acknowledge(&window[0]);
                expect_window(&mut client, most..most + 1);
            }
        }
    }
}

#[test]
fn with_no_limit_the_packet_identifiers_are_the_limit() {
    const IDS: usize = u16::MAX as usize;
    for (broker, version) in each_setup("max_inflight_messages 0") {
        let mut client = broker.subscriber(version, "slow", "t", 1);
        publish_all(&broker, series("t", IDS + 2, 0));
        let window = expect_window(&mut client, 0..IDS);
        client.acknowledge(&window[1000]);
        assert_eq!(expect_window(&mut client, IDS..IDS + 1)[0].id, window[1000].id);
    }
}

#[test]
fn the_lower_of_the_limit_and_the_clients_receive_maximum_holds() {
    for (asked, most) in [(3, 3), (100, 5)] {
        for broker in each_broker("max_inflight_messages 5") {
            let mut client = broker.log_in(&Login::new(V5, "slow").with(ReceiveMaximum(asked)));
            client.subscribe("t", 1);
            publish_all(&broker, series("t", 10, 0));
            expect_window(&mut client, 0..most);
        }
    }
}

#[test]
fn max_inflight_bytes_holds_messages_back_but_always_admits_one() {
    for (broker, version) in each_setup("max_inflight_bytes 3500") {
        let mut client = broker.subscriber(version, "slow", "t", 1);
        let sizes = [1000, 1000, 1000, 1000, 50_000, 1000].into_iter().enumerate();
        publish_all(&broker, sizes.map(|(number, bytes)| numbered("t", number, bytes)));
        for numbers in [0..3, 3..4, 4..5, 5..6] {
            for message in expect_window(&mut client, numbers) {
                client.acknowledge(&message);
            }
        }
        assert_never_logged(&broker, "dropped");
    }
}

#[test]
fn a_5_0_publisher_is_told_the_limit_and_held_to_it() {
    for broker in each_broker("max_inflight_messages 3") {
        let _subscriber = broker.subscriber(V5, "subscriber", "t", 0);
        let (mut client, connack) = greeted(&broker, &Login::new(V5, "eager"));
        assert!(connack.properties().contains(&ReceiveMaximum(3)));
        let exactly_once = |id| message("t", "").qos(2).id(id);
        for id in 1..=3 {
            client.send_message(&exactly_once(id)).expect(&format!("50 02 {id:04X}"));
        }
        client.send_message(&exactly_once(4)).expect_disconnect(0x93);
        assert!(broker.await_log("Client eager [").contains("max_inflight_messages 3"));
    }
}

#[test]
fn an_older_publisher_cannot_know_the_limit_and_is_not_held_to_it() {
    for broker in each_broker("max_inflight_messages 3") {
        let mut subscriber = broker.subscriber(V3_1_1, "subscriber", "t", 0);
        let mut client = broker.connect(V3_1_1, "eager");
        for id in 1..=100 {
            let sent = numbered("t", id.into(), 0).qos(2).id(id);
            client.send_message(&sent).expect(&format!("50 02 {id:04X}"));
        }
        take_numbers(&mut subscriber, 1..101);
    }
}

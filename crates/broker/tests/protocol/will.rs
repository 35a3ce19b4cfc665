use crate::support::*;

fn will() -> Message {
    message("will", "gone")
}

fn watch(broker: &TestBroker) -> Client {
    broker.subscriber(V5, "watcher", "#", 2)
}

/// A clean start under the same id goes through the same worker, and sets off a will that is left.
#[track_caller]
fn expect_no_will(broker: &TestBroker, watcher: &mut Client) {
    broker.connect(V5, "c").expect_nothing();
    watcher.expect_nothing();
}

fn delayed(delay_secs: u32, expiry_secs: u32) -> Login {
    let login = Login::new(V5, "c").resuming().with(SessionExpiryInterval(expiry_secs));
    login.will(will().with(WillDelayInterval(delay_secs)))
}

// [MQTT-3.1.2-8] [MQTT-3.1.2-10] [MQTT-3.1.2-14] [MQTT5-3.1.2-7] [MQTT5-3.1.2-8] [MQTT5-3.1.2-10]
// [MQTT5-3.1.2-12]
#[test]
fn a_cut_publishes_it_once_at_its_qos() {
    for (broker, version) in each_version("") {
        let mut watcher = watch(&broker);
        for qos in 0..=2 {
            broker.log_in(&Login::new(version, "c").persistent().will(will().qos(qos))).cut();
            watcher.take(will().qos(qos));
            broker.resume(&Login::new(version, "c").persistent()).cut();
            expect_no_will(&broker, &mut watcher);
        }
    }
}

// [MQTT-3.1.2-8] [MQTT5-3.1.2-8]
#[test]
fn a_protocol_error_or_a_takeover_publishes_it() {
    for (broker, version) in each_version("") {
        let (mut watcher, login) = (watch(&broker), Login::new(version, "c").will(will()));
        broker.log_in(&login).send("E1 00").expect_disconnect(0x81);
        watcher.take(will());

        let _old = broker.log_in(&login);
        broker.connect(version, "c").publish(message("successor", ""));
        watcher.take(will()).take(message("successor", ""));
    }
}

// [MQTT-3.1.2-10] [MQTT-3.14.4-3] [MQTT5-3.1.2-10] [MQTT5-3.14.4-3]
#[test]
fn disconnect_discards_it() {
    for (broker, version) in each_version("") {
        let mut watcher = watch(&broker);
        broker.log_in(&Login::new(version, "c").persistent().will(will())).disconnect();
        expect_no_will(&broker, &mut watcher);
    }
}

// [MQTT-3.1.2-12]
#[test]
fn without_the_flag_there_is_none() {
    for (broker, version) in each_version("") {
        let mut watcher = watch(&broker);
        broker.connect(version, "c").cut();
        expect_no_will(&broker, &mut watcher);
    }
}

// [MQTT5-3.1.2-8]
#[test]
fn disconnect_with_any_other_reason_publishes_it() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    for disconnect in ["E0 01 04", "E0 01 80", "E0 ( 98 { 1F 'why' } )"] {
        broker.log_in(&Login::new(V5, "c").will(will())).send(disconnect).expect_close();
        watcher.take(will());
    }
}

// [MQTT-3.1.2-16] [MQTT-3.1.2-17] [MQTT5-3.1.2-14] [MQTT5-3.1.2-15]
#[test]
fn it_is_retained_only_if_flagged() {
    for (broker, version) in each_version("") {
        let mut watcher = watch(&broker);
        broker.log_in(&Login::new(version, "c").will(will())).cut();
        watcher.take(will()).subscribe("will", 0).expect_nothing();
        broker.log_in(&Login::new(version, "c").will(will().retained())).cut();
        watcher.take(will()).subscribe("will", 0).take(will().retained());
    }
}

// [MQTT5-3.1.3-10]
#[test]
fn it_keeps_its_properties_in_order_but_not_its_delay() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    let properties = "26 'z' '1' 01 01 03 'text/plain' 26 'a' '2' 08 'reply' 09 'id' 26 'z' '0'";
    let mut client = broker.open(V5);
    client.send(&format!("10 ( MQTT 06 0000 {{}} 'c' {{ 18 00000000 {properties} }} 'w' 'x' )"));
    client.expect_accepted(false);
    client.cut();
    watcher.expect(&format!("30 ( 'w' {{ {properties} }} =x )"));
}

#[test]
fn its_lifetime_starts_when_it_is_published() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    let client = broker.log_in(&Login::new(V5, "c").will(will().with(MessageExpiryInterval(1))));
    broker.await_secs(2);
    client.cut();
    let received = watcher.receive_message();
    assert!(matches!(received.properties()[..], [MessageExpiryInterval(0..=1)]), "{received:?}");
}

// [MQTT5-3.1.2-8]
#[test]
fn it_comes_after_its_delay_and_the_session_stays() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    broker.log_in(&delayed(1, 3600)).cut();
    watcher.take(will());
    broker.resume(&Login::new(V5, "c").persistent());
}

// [MQTT5-3.1.2-8]
#[test]
fn the_end_of_the_session_cuts_its_delay_short() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    for expiry_secs in [0, 1] {
        broker.log_in(&delayed(3600, expiry_secs)).cut();
        watcher.take(will());
    }
    broker.log_in(&delayed(3600, 3600)).cut();
    watcher.expect_nothing();
    broker.connect(V5, "c");
    watcher.take(will());
}

// [MQTT5-3.1.3-9]
#[test]
fn a_return_within_its_delay_cancels_it() {
    let broker = TestBroker::start();
    let mut watcher = watch(&broker);
    broker.log_in(&delayed(3600, 3600)).cut();
    let _taken_over = broker.resume(&delayed(3, 3600));
    let _successor = broker.resume(&Login::new(V5, "c").persistent());
    broker.await_secs(4);
    expect_no_will(&broker, &mut watcher);
}

//! Clients that connect in unusual but harmless ways.

use super::load::*;
use crate::support::*;

#[test]
fn unusual_logins_are_accepted() {
    let long_id = "phone-0123456789abcdef0123456789a";
    assert_eq!(long_id.len(), 33);
    for broker in each_broker("") {
        for version in VERSIONS {
            let plain = || Login::new(version, "phone").keep_alive(60);
            let logins = [
                Login::new(version, long_id).keep_alive(60),
                Login::new(version, "Küche: 温度/+#").keep_alive(60),
                plain().username(""),
                plain().keep_alive(0),
                plain().keep_alive(u16::MAX),
                Login::new(version, "").keep_alive(60),
                Login::new(version, "").username("").keep_alive(0),
            ];
            for login in logins {
                let mut client = broker.log_in(&login);
                client.subscribe("t", 0).send_message(&message("t", "hello"));
                client.take(message("t", "hello"));
                client.disconnect();
            }
        }
    }
}

#[test]
fn clients_without_an_id_do_not_take_over_from_each_other() {
    for broker in each_broker("") {
        let mut clients = VERSIONS.map(|version| [(); 4].map(|()| broker.connect(version, "")));
        clients.iter_mut().flatten().for_each(|client| _ = client.expect_nothing());
    }
}

#[test]
fn a_sensor_may_write_everything_at_once_and_close_without_reading() {
    for (broker, version) in each_setup("") {
        let mut watcher = broker.subscriber(version, "watcher", "#", 0);
        // Most of them have to move to another worker, with their input.
        for number in 0..48 {
            let (qos, says_goodbye) = (number % 3, number % 2 == 0);
            let (client_id, will) = (format!("sensor-{number}"), message("gone", [number]));
            let reading = message("reading", [number]);
            let packets = [
                Login::new(version, &client_id).will(will.clone()).encode(),
                reading.clone().qos(qos).id(qos.into()).encode(version),
                if says_goodbye { bytes(version, "E0 00") } else { Vec::new() },
            ];
            broker.open(version).send_bytes(&packets.concat());

            watcher.take(reading);
            if !says_goodbye {
                watcher.take(will);
            }
            // Whatever the sensor's worker still had to send is ahead of this CONNACK.
            broker.connect(version, &client_id).disconnect();
            watcher.expect_nothing();
        }
    }
}

#[test]
fn nothing_behind_a_refused_connect_has_any_effect() {
    for (broker, version) in each_setup("allow_zero_length_clientid false") {
        let mut watcher = broker.subscriber(version, "watcher", "#", 0);
        for ending in ["E0 00", ""] {
            let packets = [
                Login::new(version, "").will(message("gone", "will").retained()).encode(),
                message("reading", "1").retained().encode(version),
                Login::new(version, "watcher").encode(),
                message("reading", "2").encode(version),
                bytes(version, ending),
            ];
            let code = if version == V5 { 0x85 } else { 2 };
            broker.open(version).send_bytes(&packets.concat()).expect_refused(code);
        }
        watcher.expect_nothing();
        broker.subscriber(version, "latecomer", "#", 0).expect_nothing();
    }
}

//! Wills of devices that come back.

use super::load::*;
use crate::support::*;

#[test]
fn a_will_precedes_what_the_successor_publishes_with_its_connect() {
    for (broker, version) in each_setup("") {
        let mut watcher = broker.subscriber(version, "watcher", "status/+", 1);
        // Enough devices for the watcher to share a worker with some and not with others.
        for number in 0..16 {
            let topic = format!("status/{number}");
            let status = |text| message(&topic, text).qos(1);
            let login = Login::new(version, &format!("device-{number}"));
            let login = login.will(status("offline").retained());
            let is_persistent = number % 2 == 1;
            let login = if is_persistent { login.persistent() } else { login };

            let mut stale = broker.log_in(&login);
            let mut fresh = broker.open(version);
            let online = status("online").retained().id(1).encode(version);
            fresh.send_bytes(&[login.encode(), online].concat()).expect_accepted(is_persistent);
            fresh.expect("40 02 0001");
            stale.expect_disconnect(0x8E);
            fresh.disconnect();

            watcher.take(status("offline")).take(status("online")).expect_nothing();
            let mut latecomer = broker.subscriber(version, "latecomer", &topic, 1);
            latecomer.take(status("online").retained()).expect_nothing();
        }
    }
}

/// Its will names it.
fn device(client_id: &str, will_delay_secs: u32, session_expiry_secs: u32) -> Login {
    Login::new(V5, client_id)
        .resuming()
        .with(SessionExpiryInterval(session_expiry_secs))
        .will(message("gone", client_id).with(WillDelayInterval(will_delay_secs)))
}

/// Other devices' wills serve as the clock: only the order of arrival is checked.
#[test]
fn a_delayed_will_goes_out_when_its_session_expires_unless_the_client_is_back() {
    concurrently(each_broker(""), |broker| {
        let mut watcher = broker.subscriber(V5, "watcher", "gone", 0);
        broker.log_in(&device("after-20-seconds", 20, 60)).cut();

        let returning = device("returning", 30, 2);
        broker.log_in(&returning).cut();
        let mut returned = broker.resume(&returning);

        broker.log_in(&device("expiring", 30, 2)).cut();
        broker.log_in(&device("at-once", 0, 60)).cut();
        watcher.take(message("gone", "at-once")).take(message("gone", "expiring"));

        // The returning device left first, so its session would have expired by now as well.
        returned.expect_nothing();
        watcher.expect_nothing();
        broker.log_in(&device("expiring", 30, 2));
    });
}

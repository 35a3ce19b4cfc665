//! The wills of a node that cannot publish them itself.

use nix::sys::signal::Signal;

use crate::support::*;

fn will(client_id: &str) -> Message {
    message("gone", client_id).qos(1)
}

/// Takes these wills in any order.
#[track_caller]
fn take_wills(watcher: &mut Client, client_ids: &[&str]) {
    let mut missing = client_ids.to_vec();
    while !missing.is_empty() {
        let will = watcher.receive_message();
        watcher.acknowledge(&will);
        let place = missing.iter().position(|&id| id == will.text());
        missing.remove(place.unwrap_or_else(|| panic!("{will:?} is not among {missing:?}")));
    }
}

/// `vanish` takes node `a` away until it is expelled, and `come_back` makes it a member again.
fn check_wills_come_once(vanish: fn(&mut Node), come_back: fn(&mut Node)) {
    let nats = Nats::single();
    let [mut a, b, c] = nats.nodes(QUICK_TO_EXPEL);
    let mut watchers = [&b, &c].map(|node| node.subscriber(&node.name, "gone", 1));
    let absent = persistent(V5, "absent");
    a.leave_subscribed(&absent, "gone", 1);
    a.log_in(&Login::new(V5, "polite").will(will("polite"))).disconnect();
    let logins = [
        Login::new(V3_1_1, "clean").will(will("clean")),
        persistent(V5, "kept").will(will("kept")),
        persistent(V5, "delayed").will(will("delayed").with(WillDelayInterval(1))),
        persistent(V5, "returning").will(will("returning").with(WillDelayInterval(600))),
    ];
    let _clients = logins.each_ref().map(|login| a.log_in(login));

    vanish(&mut a);
    let due = ["clean", "kept", "delayed"];
    watchers.iter_mut().for_each(|watcher| take_wills(watcher, &due));
    b.resume(&logins[3]).disconnect();
    come_back(&mut a);

    a.publish(will("last"));
    let mut absent = c.resume(&absent);
    take_wills(&mut absent, &due);
    for watcher in watchers.iter_mut().chain([&mut absent]) {
        watcher.take(will("last")).expect_nothing();
    }
}

#[test]
fn a_killed_node_s_wills_are_published_once() {
    check_wills_come_once(|node| node.stop(Stop::Kill), Node::start);
}

#[test]
fn a_node_that_wakes_to_find_itself_expelled_does_not_publish_its_wills_again() {
    let come_back = |node: &mut Node| {
        node.wake();
        node.await_rejoining();
    };
    check_wills_come_once(|node| node.pause(), come_back);
}

#[test]
fn a_dead_node_s_will_precedes_what_its_client_publishes_next() {
    let nats = Nats::single();
    let [mut a, b, c] = nats.nodes(QUICK_TO_EXPEL);
    let state = |text| message("state", text).qos(1);
    let mut watcher = c.subscriber("watcher", "state", 1);
    let login = Login::new(V5, "device").will(state("offline").retained());
    let _first = a.log_in(&login);

    a.stop(Stop::Kill);
    let mut second = b.log_in(&login);
    second.publish(state("online").retained());
    watcher.take(state("offline")).take(state("online")).expect_nothing();
    c.subscriber("late", "state", 1).take(state("online").retained());
}

#[test]
fn a_client_that_says_goodbye_and_returns_at_once_loses_nothing_and_leaves_no_will() {
    let nats = Nats::single();
    let [a, b] = nats.nodes("max_byte_rate 1000000000");
    let mut watcher = b.subscriber("watcher", "#", 0);
    let mut witness = a.subscriber("witness", "$marker", 0);
    let login = Login::new(V5, "device").will(will("device"));
    for next in [&a, &b] {
        let mut device = a.log_in(&login);
        // Nothing comes round the log until the successor has asked.
        nats.servers[0].signal(Signal::SIGSTOP);
        let (state, reading) = (message("state", "asleep"), message("reading", "21"));
        // In one write, so that the reading waits behind the state when the marker has come out.
        let marker = message("$marker", "");
        let together = [&marker, &state.clone().retained(), &reading].map(|one| one.encode(V5));
        device.send_bytes(&together.concat());
        witness.take(marker);
        // Far more than one read takes from a client that has a rate.
        device.send_message(&message("$unwanted", vec![0; 60_000])).send("E0 00");
        let mut successor = next.attempt(&login);
        nats.servers[0].signal(Signal::SIGCONT);
        successor.expect_accepted(false);
        successor.publish(message("state", "awake")).send("E0 00").expect_close();
        watcher.take(state).take(reading).take(message("state", "awake"));
    }
}

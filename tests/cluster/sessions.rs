//! A session has one owner, and outlives it.

use std::thread;
use std::time::Duration;

use crate::support::*;

fn payment(text: &str) -> Message {
    message("payment", text).qos(2)
}

#[test]
fn a_takeover_from_another_node_closes_the_first_connection() {
    let nats = Nats::single();
    let [a, b] = nats.nodes("");
    let mut clean = a.connect(V5, "clean");
    let _successor = b.connect(V5, "clean");
    clean.expect_disconnect(0x8E);

    let login = persistent(V5, "till");
    let mut first = a.log_in(&login);
    first.subscribe("payment", 2);
    b.publish(payment("1"));
    let unanswered = first.expect_message(payment("1"));
    b.resume(&login).take(unanswered.dup()).expect_nothing();
    first.expect_disconnect(0x8E);
}

/// While node `a` is out of reach, its client writes to it and then moves to `b`.
fn check_fencing(isolate: fn(&Node), restore: fn(&Node)) {
    let nats = Nats::single();
    let [mut a, b] = nats.nodes(QUICK_TO_EXPEL);
    let (terminal, till) = (persistent(V5, "terminal"), persistent(V5, "till"));
    b.leave_subscribed(&till, "payment", 2);
    let mut stale = a.log_in(&terminal);
    stale.subscribe("orders", 1);
    b.publish(message("orders", "first").qos(1));
    let order = stale.receive_message();
    // Now the cluster knows that it has been sent.
    stale.expect_nothing();

    isolate(&a);
    stale.send_message(&payment("stale").retained().id(1)).acknowledge(&order);
    stale.send("A2 ( 0002 {} 'orders' )  82 ( 0003 {} 'stale' 01 )");
    let mut current = b.resume(&terminal);
    current.expect_message(order.clone().dup());
    restore(&a);
    while let Some(received) = stale.receive_or_close() {
        assert!(matches!(received.packet(), Packet::Disconnect(_)), "{received:?}");
    }
    a.await_rejoining();
    current.expect_nothing();
    current.disconnect();

    a.publish(message("stale", "x").qos(1));
    a.publish(message("orders", "second").qos(1));
    a.resume(&terminal).take(order.dup()).take(message("orders", "second").qos(1));
    a.publish(payment("last"));
    b.resume(&till).take(payment("last"));
    b.subscriber("reader", "payment", 0).expect_nothing();
}

#[test]
fn a_paused_node_changes_and_acknowledges_nothing_for_a_session_that_it_has_lost() {
    check_fencing(Node::pause, Node::wake);
}

#[test]
fn a_cut_off_node_changes_and_acknowledges_nothing_for_a_session_that_it_has_lost() {
    check_fencing(|a| a.wires.iter().for_each(Wire::cut), |a| a.wires.iter().for_each(Wire::mend));
}

#[test]
fn a_killed_node_s_sessions_resume_with_their_subscriptions_queues_and_qos_2_state() {
    let nats = Nats::single();
    let [mut a, b, c] = nats.nodes(QUICK_TO_EXPEL);
    let logins = ["terminal", "till", "logger"].map(|id| persistent(V5, id));
    let [terminal_login, till_login, logger_login] = &logins;
    a.leave_subscribed(logger_login, "log", 1);
    a.link(&Login::new(V3_1_1, "")).publish_series("log", 0..500, 100);

    // The till owes a PUBCOMP and a PUBREC, and the terminal a PUBREL.
    let (mut terminal, mut till) = (a.log_in(terminal_login), a.log_in(till_login));
    till.subscribe("payment", 2);
    terminal.publish(payment("released"));
    let released = till.expect_message(payment("released")).id;
    till.send(&format!("50 02 {released:04X}")).expect(&format!("62 02 {released:04X}"));
    terminal.send_message(&payment("unanswered").id(7)).expect("50 02 0007");
    let unanswered = till.expect_message(payment("unanswered"));

    a.stop(Stop::Kill);
    c.link(&Login::new(V3_1_1, "")).publish_series("log", 500..600, 100);
    let mut terminal = b.resume(terminal_login);
    terminal.send_message(&payment("unanswered").id(7).dup()).expect("50 02 0007");
    terminal.send("62 02 0007").expect("70 02 0007");

    let mut till = c.resume(till_login);
    till.expect(&format!("62 02 {released:04X}")).send(&format!("70 02 {released:04X}"));
    till.take(unanswered.dup());
    terminal.publish(payment("last"));
    till.take(payment("last"));
    b.link(logger_login).take_series(0..600);
}

#[test]
fn sessions_and_messages_expire_with_no_owner_alive() {
    const BRIEF_SECS: u32 = 2;
    let nats = Nats::single();
    let [mut a, mut b] = nats.nodes(QUICK_TO_EXPEL);
    let brief = |id| Login::new(V5, id).resuming().with(SessionExpiryInterval(BRIEF_SECS));
    let lasting = persistent(V5, "lasting");
    a.leave_subscribed(&lasting, "t", 1);
    let mut absent = a.log_in(&brief("absent"));
    absent.subscribe("t", 1);
    let _present = a.log_in(&brief("present"));
    a.publish(message("t", "brief").qos(1).retained().with(MessageExpiryInterval(BRIEF_SECS)));
    a.publish(message("t", "lasting").qos(1));
    absent.cut();

    a.stop(Stop::Kill);
    b.await_log("Node a has been expelled from the cluster.");
    // Any sign of life from their clients would keep the sessions.
    thread::sleep(Duration::from_secs((BRIEF_SECS + 2).into()));
    b.log_in(&brief("absent")).expect_nothing();
    b.log_in(&brief("present"));
    b.resume(&lasting).take(message("t", "lasting").qos(1));
    b.subscriber("reader", "t", 1).expect_nothing();
}

#[test]
fn sessions_and_messages_expire_while_no_node_runs() {
    let nats = Nats::single();
    let [mut a] = nats.nodes("");
    let brief = Login::new(V5, "brief").resuming().with(SessionExpiryInterval(2));
    let lasting = persistent(V5, "lasting");
    a.leave_subscribed(&lasting, "t", 1);
    let mut connected = a.log_in(&brief);
    connected.subscribe("t", 1);
    a.publish(message("t", "brief").qos(1).with(MessageExpiryInterval(2)));
    a.publish(message("t", "lasting").qos(1));
    connected.cut();

    a.stop(Stop::Clean);
    thread::sleep(Duration::from_secs(4));
    let b = nats.node("b", "");
    b.log_in(&brief).expect_nothing();
    b.resume(&lasting).take(message("t", "lasting").qos(1));
}

//! When a bridge connects, and to which address.

use std::net::SocketAddr;

use socket2::{Domain, Socket, Type};

use crate::site::*;
use crate::support::*;

/// A port that refuses connections until it is opened.
struct Closed(Socket);

impl Closed {
    fn new() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        Self(socket)
    }

    fn port(&self) -> u16 {
        self.0.local_addr().unwrap().as_socket().unwrap().port()
    }

    fn open(self) -> StandIn {
        self.0.listen(8).unwrap();
        StandIn::on(self.0.into())
    }
}

fn start(ports: [u16; 2], options: &str) -> TestBroker {
    let [first, second] = ports.map(|port| format!("127.0.0.1:{port}"));
    let lines = bridge(ports[0], V3_1_1, &format!("{TERSE}\n{options}"));
    TestBroker::with_options(&lines.replace(&first, &format!("{first} {second}")))
}

#[test]
fn a_later_address_stands_in_until_the_first_answers() {
    let (first, second) = (Closed::new(), StandIn::new());
    let near = start([first.port(), second.port], "topic # out 1");
    let mut link = second.accept(V3_1_1, NEW_SESSION);
    publish(&near, message("a", "1").qos(1));
    link.take(message("a", "1").qos(1));

    let first = first.open();
    link.expect("E0 00");
    first.answer(V3_1_1).expect_close();
    // Until then the link that is ending may get a message, which the next would send with DUP.
    near.await_log("its first address answers again");
    publish(&near, message("a", "2").qos(1));
    first.accept(V3_1_1, NEW_SESSION).take(message("a", "2").qos(1));
}

#[test]
fn each_failure_moves_on_and_a_broker_is_rid_of_what_another_has_finished() {
    let [first, second] = [StandIn::new(), StandIn::new()];
    let near = start([first.port, second.port], "topic # out 2\nround_robin true");
    let sent = message("a", "1").qos(2).id(1);
    publish(&near, sent.clone());
    first.accept(V3_1_1, NEW_SESSION).expect_message(sent.clone());
    let mut link = second.accept(V3_1_1, NEW_SESSION);
    link.take(sent.dup());
    link.cut();
    first.accept(V3_1_1, RESUMED).expect("62 02 0001");
}

#[test]
fn an_identifier_that_one_broker_has_not_released_does_not_hide_a_message_of_another() {
    let [first, second] = [StandIn::new(), StandIn::new()];
    let near = start([first.port, second.port], "topic # in 2\nround_robin true");
    let mut here = near.subscriber(V5, "all", "#", 1);
    for (far, text) in [(first, "first"), (second, "second")] {
        // Each has sent its message before, on a link that was cut ahead of it.
        let mut link = far.accept_subscriber(V3_1_1, RESUMED);
        link.send_message(&message("a", text).qos(2).id(7).dup()).expect("50 02 0007");
        link.publish(message("a", "next").qos(1));
        here.take(message("a", text).qos(1)).take(message("a", "next").qos(1));
        link.cut();
    }
}

#[test]
fn a_lazy_bridge_connects_at_its_threshold_and_leaves_when_idle() {
    let (near, far) =
        scripted(V3_1_1, "topic # out 1\nstart_type lazy\nthreshold 3\nidle_timeout 1");
    let messages = [message("a", "1"), message("a", "2").qos(1), message("a", "3")];
    for round in 0..2 {
        messages[..2].iter().for_each(|one| publish(&near, one.clone()));
        let attempts = near.log_lines().into_iter().filter(|line| line.starts_with("Connecting"));
        assert_eq!(attempts.count(), round);

        publish(&near, messages[2].clone());
        let mut link = far.accept(V3_1_1, NEW_SESSION);
        messages.iter().for_each(|one| _ = link.take(one.clone()));
        link.expect("E0 00").expect_close();
        drop(link);
        await_state(&near, "0");
    }
    near.await_log(&format!("Connecting bridge up (127.0.0.1:{})", far.port));
}

#[test]
fn a_bridge_that_starts_once_tries_each_address_and_does_not_return() {
    let (first, second) = (Closed::new(), StandIn::new());
    let near = start([first.port(), second.port], "topic a\nstart_type once");
    let link = second.accept(V3_1_1, NEW_SESSION);
    await_state(&near, "1");
    link.cut();
    near.await_log("Its start_type is `once`.");
    // Twice its restart_timeout.
    near.await_secs(2);
    assert_eq!(near.log_lines().iter().filter(|line| line.starts_with("Connecting")).count(), 2);
}

/// Only Linux has all of 127.0.0.0/8 without being told.
#[cfg(target_os = "linux")]
#[test]
fn it_connects_from_its_bind_address() {
    let options = "topic a\nbridge_bind_address 127.0.0.7\nbridge_tcp_keepalive 60 10 3\n\
                   bridge_tcp_user_timeout 9000";
    let (_near, far) = pair(V3_1_1, options);
    far.await_log("New bridge connected from 127.0.0.7:");
}

#[test]
fn a_remote_broker_that_does_not_read_holds_up_neither_clients_nor_the_stop() {
    let (near, far) = scripted(V3_1_1, "topic # out 1");
    let _link = far.accept(V3_1_1, NEW_SESSION);
    await_state(&near, "1");
    let mut here = near.subscriber(V5, "all", "#", 0);
    // More than the sockets and the bridge hold.
    for _ in 0..32 {
        let large = message("a", vec![0; 1 << 20]);
        publish(&near, large.clone());
        here.take(large);
    }
    drop(near);
}

//! While NATS cannot store anything, and after.

use std::io::{BufRead, ErrorKind, Write};
use std::time::Duration;

use crate::support::*;

/// Writes until the node stops reading, or closes the connection.
fn flood(client: &mut Client, most_bytes: usize) {
    let packet = message("flood", vec![0; 64 * 1024]).encode(V3_1_1);
    let stream = client.stream().get_mut();
    stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    _ = (0..most_bytes / packet.len()).try_for_each(|_| stream.write_all(&packet));
}

#[track_caller]
fn assert_unanswered(client: &mut Client) {
    client.stream().get_ref().set_nonblocking(true).unwrap();
    match client.stream().fill_buf() {
        Ok(bytes) => assert!(matches!(bytes, [] | [0xE0, ..]), "{bytes:02X?}"),
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionReset));
        }
    }
}

#[test]
fn without_a_quorum_nothing_is_acknowledged_and_service_returns_by_itself() {
    let mut nats = Nats::of_three();
    let [a, b] = nats.nodes("cluster_timeout 5\nqueue_qos0_messages true");
    let logger = persistent(V5, "logger");
    b.leave_subscribed(&logger, "log", 1);
    b.leave_subscribed(&persistent(V5, "flooded"), "flood", 0);
    a.publish(message("log", "before").qos(1));
    let mut clients = ["queues", "retains", "subscribes"].map(|id| a.log_in(&persistent(V5, id)));
    let mut flooder = a.connect(V3_1_1, "flooder");
    let peak_kib = a.proc_value("status", "VmHWM");

    nats.servers[1..].iter_mut().for_each(Server::kill);
    clients[0].send_message(&message("log", "during").qos(1).id(1));
    clients[1].send_message(&message("state", "during").qos(1).retained().id(1));
    clients[2].send("82 ( 0001 {} 't' 01 )");
    let mut early = b.attempt(&Login::new(V5, "early"));
    flood(&mut flooder, 512 * MIB);
    eventually("no node is ready", || !a.is_ready() && !b.is_ready());
    clients.iter_mut().for_each(assert_unanswered);
    b.attempt(&Login::new(V5, "newcomer")).expect_refused(0x88);
    early.expect_refused(0x88);
    let growth_kib = a.proc_value("status", "VmHWM") - peak_kib;
    assert!(growth_kib < 128 * 1024, "it grew by {growth_kib} KiB");
    drop(flooder);

    nats.servers[1].start();
    // A node may be ready for a moment before it learns that it was expelled.
    let login = Login::new(V3_1_1, "publisher");
    eventually("a message is acknowledged", || {
        Link::open(a.port(), &login).is_ok_and(|(mut link, _)| {
            link.queue_message(&message("log", "after").qos(1).id(1));
            matches!(link.receive(), Ok(Packet::PubAck(_)))
        })
    });
    b.await_ready();
    let mut logger = b.resume(&logger);
    logger.take(message("log", "before").qos(1));
    // What was not acknowledged may have been kept or not.
    let mut next = logger.receive_message();
    if next.text() == "during" {
        next = logger.receive_message();
    }
    assert_eq!(next.text(), "after");
}

#[test]
fn a_node_that_starts_before_nats_refuses_logins_until_it_has_joined() {
    let mut nats = Nats::single();
    nats.servers[0].kill();
    let mut a = Node::new(&nats, "a", "");
    a.spawn();
    a.await_running();
    assert!(!a.is_ready());
    a.attempt(&Login::new(V5, "early")).expect_refused(0x88);
    a.attempt(&Login::new(V3_1_1, "early")).expect_refused(3);

    nats.servers[0].start();
    a.await_log("Joined the cluster dunlin as node a.");
    a.await_ready();
    a.connect(V5, "early");
}

#[test]
fn a_node_that_cannot_store_messages_is_not_ready_although_it_can_write_the_log() {
    let nats = Nats::single();
    let [a] = nats.nodes(QUICK_TO_EXPEL);
    let logger = persistent(V5, "logger");
    a.leave_subscribed(&logger, "log", 1);
    let limit_queues_to = |bytes: i64| {
        let mut config = nats.stream_info("dunlin_QUEUES")["config"].take();
        config["max_bytes"] = bytes.into();
        nats.ask("STREAM.UPDATE.dunlin_QUEUES", &config.to_string()).unwrap();
    };
    let mut publisher = a.connect(V5, "publisher");

    limit_queues_to(1);
    publisher.send_message(&message("log", "stuck").qos(1).id(1));
    eventually("it is not ready", || !a.is_ready());
    a.attempt(&Login::new(V5, "newcomer")).expect_refused(0x88);

    limit_queues_to(-1);
    a.await_ready();
    a.publish(message("log", "after").qos(1));
}

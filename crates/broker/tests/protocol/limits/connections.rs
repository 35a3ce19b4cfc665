//! The number of connections, and those that do not log in or stay silent.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::*;

/// Opens a connection to the second listener, and returns it if its CONNECT is accepted.
fn try_second_listener(broker: &TestBroker, client_id: &str) -> Option<TcpStream> {
    let opening = &lines_with(broker, "listen socket on port ")[1];
    let port = opening.rsplit(' ').next().unwrap().trim_end_matches('.').parse().unwrap();
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(&Login::new(V3_1_1, client_id).encode()).ok()?;
    let mut connack = [0; 4];
    stream.read_exact(&mut connack).ok()?;
    assert_eq!(connack, [0x20, 2, 0, 0]);
    Some(stream)
}

#[test]
fn max_connections_holds_for_its_listener_and_frees_a_place_when_one_ends() {
    for (broker, version) in each_setup("max_connections 3\nlistener 0 127.0.0.1") {
        let _first = broker.connect(version, "first");
        let _not_logged_in = broker.open(version);
        for number in 0..20 {
            let mut last = broker.connect(version, &format!("client-{number}"));
            broker.open(version).expect_close();
            match number % 3 {
                0 => last.disconnect(),
                1 => last.cut(),
                _ => last.send("00 00").expect_disconnect(0x81),
            }
        }
        let _last = broker.connect(version, "last");
        assert!(try_second_listener(&broker, "elsewhere").is_some());
        let denials = lines_with(&broker, "denied: max_connections exceeded").len();
        assert!((1..10).contains(&denials), "{denials} lines for 20 denials");
    }
}

#[test]
fn global_max_connections_holds_over_all_listeners() {
    for broker in each_broker("global_max_connections 2\nlistener 0 127.0.0.1") {
        let first = broker.connect(V5, "first");
        let _second = try_second_listener(&broker, "second").unwrap();
        broker.open(V5).expect_close();
        assert!(try_second_listener(&broker, "third").is_none());
        broker.await_log("denied: global_max_connections exceeded");

        first.disconnect();
        assert!(try_second_listener(&broker, "third").is_some());
    }
}

#[test]
fn max_keepalive_is_imposed_on_5_0_and_refuses_older_clients() {
    for broker in each_broker("max_keepalive 60") {
        for (asked_secs, is_allowed) in [(59, true), (60, true), (61, false), (0, false)] {
            let login = |version| Login::new(version, "device").keep_alive(asked_secs);
            let (modern, connack) = greeted(&broker, &login(V5));
            let is_imposed = connack.properties().contains(&ServerKeepAlive(60));
            assert_eq!(is_imposed, !is_allowed);
            modern.disconnect();

            if is_allowed {
                broker.log_in(&login(V3_1_1)).disconnect();
            } else {
                broker.open(V3_1_1).send_bytes(&login(V3_1_1).encode()).expect_refused(2);
            }
        }
        assert_eq!(lines_with(&broker, "above max_keepalive 60").len(), 2);
    }
}

#[test]
fn an_imposed_keep_alive_is_enforced() {
    concurrently(each_broker("max_keepalive 1"), |broker| {
        broker.log_in(&Login::new(V5, "silent").keep_alive(0)).expect_disconnect(0x8D);
    });
}

#[test]
fn connect_timeout_closes_a_connection_however_much_it_trickles() {
    concurrently(each_broker("connect_timeout 2"), |broker| {
        let mut logged_in = broker.connect(V5, "logged-in");
        let mut silent = broker.open(V5);
        let mut trickling = broker.open(V5);
        let connect = Login::new(V5, &"x".repeat(60_000)).encode();
        let is_closed = connect.chunks(100).any(|piece| {
            thread::sleep(Duration::from_millis(50));
            trickling.stream().get_mut().write_all(piece).is_err()
        });
        assert!(is_closed, "a CONNECT took half a minute");
        silent.expect_close();
        assert_eq!(lines_with(&broker, "no CONNECT within connect_timeout").len(), 2);
        logged_in.expect_nothing();
    });
}

#[test]
fn connections_that_have_not_logged_in_share_16_mib_and_the_largest_go() {
    const HOARDERS: usize = 64;
    const HOARD_BYTES: usize = 500_000;
    // The start of a CONNECT of 512 KiB.
    let hoard = [bytes(V5, "10 FCFF1F"), vec![0; HOARD_BYTES]].concat();
    for broker in each_broker("connect_timeout 600") {
        let mut logged_in = broker.connect(V5, "logged-in");
        let connect = Login::new(V5, "unhurried").encode();
        let mut unhurried = broker.open(V5);
        unhurried.send_bytes(&connect[..5]);

        let (report, closings) = mpsc::channel();
        for _ in 0..HOARDERS {
            let (mut hoarder, report) = (broker.open(V5), report.clone());
            send_regardless(&mut hoarder, &hoard);
            // Those that stay end with the broker.
            thread::spawn(move || report.send(hoarder.receive_or_close().is_none()));
        }
        for _ in 16 * MIB / HOARD_BYTES..HOARDERS {
            assert_eq!(closings.recv_timeout(PATIENCE), Ok(true));
        }
        broker.await_log("too many connections are waiting to log in");

        unhurried.send_bytes(&connect[5..]).expect_accepted(false);
        broker.connect(V5, "newcomer");
        logged_in.expect_nothing();
    }
}

#[test]
fn probes_that_open_and_close_the_port_are_not_logged() {
    for broker in each_broker("") {
        // In a cluster, its CONNACK shows that every node has logged the others' joining.
        let _logged_in = broker.connect(V5, "logged-in");
        let lines_before = broker.log_lines();
        (0..50).for_each(|_| broker.open(V5).cut());
        assert_eq!(broker.log_lines(), lines_before);
    }
}

#[test]
fn global_max_clients_counts_sessions_whether_or_not_their_clients_are_connected() {
    for (broker, version) in each_version("global_max_clients 2") {
        let expect_full = || {
            let mut client = broker.open(version);
            client.send_bytes(&Login::new(version, "third").encode());
            client.expect_refused(if version == V5 { 0x97 } else { 0x03 });
        };
        let away = Login::new(version, "away").persistent();
        broker.log_in(&away).disconnect();
        let _first = broker.connect(version, "here");
        expect_full();
        broker.await_log("the broker has reached global_max_clients 2");

        // Those who have a session can resume or replace it.
        broker.resume(&away).disconnect();
        let here = broker.connect(version, "here");
        expect_full();
        here.disconnect();
        broker.connect(version, "third");
    }
}

//! A real Mosquitto writes its database and stops, and Dunlin takes over its folder.

use std::fs;
use std::time::{Duration, SystemTime};

use dunlin_codec::Property::*;
use dunlin_codec::Version::{V3_1_1, V5};
use nix::sys::signal::{Signal, kill};

use crate::harness::{Dunlin, Folder, Vacancy};
use crate::mosquitto::launch;
use crate::peer::{Implementation, Peer};
use crate::raw::{Login, connect, message};

const IMPORTED: &str = "Imported ";
const NO_LOCAL: u8 = 0x04;
const RETAIN_AS_PUBLISHED: u8 = 0x08;

/// Runs Mosquitto for as long as `clients` takes, which is given its port. What that returns lives
/// until Mosquitto has saved and gone.
fn with_mosquitto<T>(folder: &Folder, clients: impl FnOnce(u16) -> T) -> T {
    let vacancy = Vacancy::new();
    let port = vacancy.port;
    let config = folder.config(&format!(
        "listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest stderr\n\
        persistence true\npersistence_location {}\n",
        folder.path("")
    ));
    let mosquitto = launch(&config);
    let outcome = clients(port);
    mosquitto.terminate();
    outcome
}

fn start_dunlin(folder: &Folder) -> Dunlin {
    Dunlin::start(&["-p", "0", "--set", "worker_threads=3", "--data-dir", &folder.path("")])
}

#[track_caller]
fn take_over(folder: &Folder) -> Dunlin {
    let dunlin = start_dunlin(folder);
    assert_eq!(
        (dunlin.count(IMPORTED), dunlin.count("left out because")),
        (1, 0),
        "{:#?}",
        dunlin.log
    );
    dunlin
}

fn stop(mut dunlin: Dunlin) {
    kill(dunlin.pid(), Signal::SIGTERM).unwrap();
    assert_eq!(dunlin.exit_code(), Some(0), "{:#?}", dunlin.log);
}

#[test]
fn each_library_finds_its_queue_and_the_retained_message() {
    let folder = Folder::new();
    let returning = |port| {
        let peers = Peer::each(&["31", "311", "5"], port).into_iter();
        peers.map(|peer| peer.with(&["-c", "-i", &peer.name()])).collect::<Vec<_>>()
    };
    let publisher = |port| Peer::new(Implementation::Mosquitto, "311").on(port);
    with_mosquitto(&folder, |port| {
        returning(port).iter().for_each(|peer| peer.subscribe_and_disconnect("site/#", 1));
        (1..=3).for_each(|n| publisher(port).publish("site/door", 1, &format!("before {n}")));
        publisher(port).with(&["-r"]).publish("state", 1, "kept");
    });

    let dunlin = take_over(&folder);
    dunlin.assert_logged("sessions 9, subscriptions 9, queued messages 27 (0 in flight)");
    publisher(dunlin.port()).publish("site/door", 1, "after");
    for peer in returning(dunlin.port()) {
        // It does not subscribe to `site/#` again.
        let mut subscriber = peer.subscribe("state", 1);
        let mut received = Vec::from_iter((0..5).map(|_| subscriber.receive()));
        received.retain(|message| message != "state|1|1|kept");
        let payloads = ["before 1", "before 2", "before 3", "after"];
        assert_eq!(
            received,
            payloads.map(|text| format!("site/door|1|0|{text}")),
            "{}",
            peer.name()
        );
    }
}

// [MQTT-4.4.0-1] [MQTT5-4.4.0-1]
#[test]
fn exchanges_go_on_from_where_they_stood() {
    for version in [V3_1_1, V5] {
        let folder = Folder::new();
        let [receiver, sender] =
            ["receiver", "sender"].map(|id| Login::new(version, id).persistent());
        let unfinished = message("t", "unfinished").qos(2).retained().id(77);
        let ([released, once, twice], _still_connected) = with_mosquitto(&folder, |port| {
            let mut receiver = connect(port, &receiver, false);
            let mut sender = connect(port, &sender, false);
            receiver.subscribe("t", 2);
            let sent = [("released", 2), ("once", 1), ("twice", 2)].map(|(payload, qos)| {
                sender.publish(message("t", payload).qos(qos));
                receiver.expect_message(message("t", payload).qos(qos))
            });
            let id = sent[0].id;
            receiver.send(&format!("50 02 {id:04X}")).expect(&format!("62 02 {id:04X}"));
            receiver.cut();
            sender.publish(message("t", "queued").qos(1).retained());
            sender.send_message(&unfinished).expect("50 02 004D");
            (sent, sender)
        });

        let dunlin = take_over(&folder);
        let mut sender = connect(dunlin.port(), &sender, true);
        sender.send_message(&unfinished.dup()).expect("50 02 004D");
        sender.send("62 02 004D").expect("70 02 004D");

        let mut receiver = connect(dunlin.port(), &receiver, true);
        receiver.expect(&format!("62 02 {:04X}", released.id));
        let expected = [
            once.dup(),
            twice.dup(),
            message("t", "queued").qos(1),
            message("t", "unfinished").qos(2),
        ];
        let received = expected.map(|message| receiver.expect_message(message));
        receiver.send(&format!("70 02 {:04X}", released.id));
        received.iter().for_each(|message| _ = receiver.acknowledge(message));
        sender.publish(message("t", "new").qos(1));
        receiver.take(message("t", "new").qos(1));
        receiver.subscribe("t", 0).take(message("t", "unfinished").retained()).expect_nothing();
    }
}

#[test]
fn properties_options_and_expiry_come_over() {
    let folder = Folder::new();
    let login =
        Login::new(V5, "panel").resuming().username("ann").with(SessionExpiryInterval(3600));
    let publisher = Login::new(V5, "publisher");
    let described = message("room/1", "text")
        .qos(1)
        .retained()
        .with(PayloadFormatIndicator(true))
        .with(ContentType("text/plain"))
        .with(CorrelationData(b"\x00\xFF"))
        .with(UserProperty("k", "1"))
        .with(UserProperty("k", "2"));
    with_mosquitto(&folder, |port| {
        let mut panel = connect(port, &login, false);
        let options = 1 | NO_LOCAL | RETAIN_AS_PUBLISHED;
        panel.subscribe_with("room/+", options, &[SubscriptionIdentifier(300)]);
        panel.disconnect();
        let sent = described.clone().with(MessageExpiryInterval(3600)).with(TopicAlias(1));
        connect(port, &publisher, false).publish(sent);
    });

    let dunlin = take_over(&folder);
    let mut panel = connect(dunlin.port(), &login, true);
    let mut late = connect(dunlin.port(), &Login::new(V5, "late"), false);
    late.subscribe_with("room/1", 1, &[SubscriptionIdentifier(300)]);
    for client in [&mut panel, &mut late] {
        let received = client.receive_message();
        let (added, passed_on): (Vec<_>, Vec<_>) = (received.properties().into_iter())
            .partition(|one| matches!(one, MessageExpiryInterval(_) | SubscriptionIdentifier(_)));
        assert_eq!((received.text(), received.retain), ("text", true));
        assert_eq!(passed_on, described.properties());
        assert!(added.len() == 2 && added.contains(&SubscriptionIdentifier(300)), "{added:?}");
        assert!(
            added.iter().any(|one| matches!(one, MessageExpiryInterval(1..=3600))),
            "{added:?}"
        );
        client.acknowledge(&received);
    }

    panel.publish(message("room/2", "its own").qos(1));
    let flagged = message("room/2", "flagged").retained();
    connect(dunlin.port(), &publisher, false).publish(flagged.clone().qos(2));
    panel.take(flagged.qos(1).with(SubscriptionIdentifier(300))).expect_nothing();
}

#[test]
fn the_file_is_read_once_and_left_as_it_was() {
    let (folder, login) = (Folder::new(), Login::new(V3_1_1, "reader").persistent());
    let queued = |payload| message("t", payload).qos(1);
    with_mosquitto(&folder, |port| {
        let mut reader = connect(port, &login, false);
        reader.subscribe("t", 1);
        reader.disconnect();
        connect(port, &Login::new(V3_1_1, "writer"), false).publish(queued("imported"));
    });
    let database = || fs::read(folder.path("mosquitto.db")).unwrap();
    let as_written = database();

    let dunlin = take_over(&folder);
    connect(dunlin.port(), &login, true).take(queued("imported")).expect_nothing();
    stop(dunlin);

    let dunlin = start_dunlin(&folder);
    assert_eq!(dunlin.count(IMPORTED), 0, "{:#?}", dunlin.log);
    connect(dunlin.port(), &Login::new(V3_1_1, "writer"), false).publish(queued("new"));
    connect(dunlin.port(), &login, true).take(queued("new")).expect_nothing();
    stop(dunlin);
    assert_eq!(database(), as_written);
}

#[test]
fn a_file_that_mosquitto_has_saved_since_draws_a_warning() {
    const WARNING: &str = "mosquitto.db is newer than the store";
    // Mosquitto misses a SIGTERM that comes before it has served anybody.
    let visit = |port| connect(port, &Login::new(V3_1_1, "visitor"), false).disconnect();
    let folder = Folder::new();
    with_mosquitto(&folder, visit);
    stop(take_over(&folder));
    let dunlin = start_dunlin(&folder);
    assert_eq!(dunlin.count(WARNING), 0, "{:#?}", dunlin.log);
    stop(dunlin);

    with_mosquitto(&folder, visit);
    // The file system's clock may not have moved on.
    let database = fs::File::open(folder.path("mosquitto.db")).unwrap();
    database.set_modified(SystemTime::now() + Duration::from_secs(2)).unwrap();
    start_dunlin(&folder).assert_logged(WARNING);
}

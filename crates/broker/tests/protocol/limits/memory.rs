//! `memory_limit`: who gives way, and who does not.

use super::*;

const LIMIT: &str = "memory_limit 8388608";
const LIMIT_BYTES: usize = 8 * MIB;

/// A size that is copied for each holder, and one that is shared.
const PAYLOAD_SIZES: [usize; 2] = [2000, 50_000];

/// Sessions with small queues, enough of them for most workers to have one.
struct Bystanders {
    logins: Vec<Login>,
    count: usize,
}

impl Bystanders {
    /// Each gets 300 kB of its own. Together with a full channel between two workers, which nobody
    /// can give up, that is below the seven eighths of the limit that shedding aims for.
    fn queue_up(broker: &TestBroker, payload_bytes: usize) -> Self {
        let count = 300_000 / payload_bytes;
        let logins = (0..8).map(|number| {
            let name = format!("bystander-{number}");
            let login = absent_subscriber(broker, V3_1_1, &name, &name, 1);
            publish_all(broker, series(&name, count, payload_bytes));
            login
        });
        Self { logins: logins.collect(), count }
    }

    fn assert_unharmed(self, broker: &TestBroker) {
        for login in &self.logins {
            take_numbers(&mut broker.resume(login), 0..self.count);
        }
        assert_never_logged(broker, "dropped for client bystander");
    }
}

/// The numbers of all that is queued for a session.
fn take_queue(broker: &TestBroker, login: &Login) -> Vec<usize> {
    let (mut client, mut numbers) = (broker.resume(login), Vec::new());
    loop {
        let mut messages = client.drain();
        messages.extend(client.drain());
        if messages.is_empty() {
            return numbers;
        }
        messages.iter().for_each(|message| _ = client.acknowledge(message));
        numbers.extend(messages.iter().map(number_of));
    }
}

#[test]
fn a_growing_queue_gives_way_by_its_policy() {
    for policy in ["drop_newest", "drop_oldest"] {
        for payload_bytes in PAYLOAD_SIZES {
            let options = format!("{LIMIT}\nqueue_full_policy {policy}\nsys_interval 1");
            for broker in each_broker(&options) {
                let bystanders = Bystanders::queue_up(&broker, payload_bytes);
                let hoarder = absent_subscriber(&broker, V5, "hoarder", "t", 1);
                let count = 3 * LIMIT_BYTES / payload_bytes;
                publish_all(&broker, series("t", count, payload_bytes));
                broker.await_log("dropped for client hoarder");
                // A survey may still be on its way round the workers.
                let mut meter = broker.subscriber(V5, "meter", "$SYS/broker/heap/current", 0);
                while meter.receive_message().text().parse::<usize>().unwrap() > LIMIT_BYTES {}
                meter.cut();

                let kept = take_queue(&broker, &hoarder);
                assert!(kept.is_sorted_by(|a, b| a < b));
                assert!(kept.contains(&if policy == "drop_newest" { 0 } else { count - 1 }));
                // The workers take a moment to agree on the largest holder, so this leaves slack.
                assert!(kept.len() * payload_bytes < 2 * LIMIT_BYTES, "{} kept", kept.len());
                assert_eq!(total_drops(&broker, "hoarder", LIMIT), count - kept.len());
                bystanders.assert_unharmed(&broker);
            }
        }
    }
}

#[test]
fn the_largest_queue_gives_way_although_others_reach_the_limit() {
    for payload_bytes in PAYLOAD_SIZES {
        for broker in each_broker(LIMIT) {
            let hoarder = absent_subscriber(&broker, V5, "hoarder", "t", 1);
            let count = 6 * MIB / payload_bytes;
            publish_all(&broker, series("t", count, payload_bytes));
            assert_never_logged(&broker, "dropped");

            let bystanders = Bystanders::queue_up(&broker, payload_bytes);
            broker.await_log("dropped for client hoarder");
            bystanders.assert_unharmed(&broker);
            let kept = take_queue(&broker, &hoarder).len();
            assert!(kept > count / 3, "it gave up far more than was needed: {kept} of {count}");
            assert_eq!(total_drops(&broker, "hoarder", LIMIT), count - kept);
        }
    }
}

#[test]
fn a_partial_packet_gives_way_if_it_is_the_largest() {
    for (broker, version) in each_setup(LIMIT) {
        let mut hoarder = broker.connect(version, "hoarder");
        hoarder.send_bytes(&header_announcing(0x30, 60 * MIB)).send_bytes(&vec![0; 6 * MIB]);
        let bystanders = Bystanders::queue_up(&broker, 2000);

        hoarder.expect_disconnect(0x97);
        assert!(broker.await_log("Client hoarder [").contains("memory_limit"));
        bystanders.assert_unharmed(&broker);
    }
}

#[test]
fn a_larger_queue_gives_way_to_a_partial_packet() {
    for (broker, version) in each_setup(LIMIT) {
        absent_subscriber(&broker, version, "hoarder", "t", 1);
        publish_all(&broker, series("t", 140, 50_000));
        let mut viewer = broker.subscriber(version, "viewer", "image", 0);

        let packet = numbered("image", 0, 2 * MIB).id(1).encode(version);
        let (most, last) = packet.split_at(packet.len() - 1);
        let mut camera = broker.connect(version, "camera");
        camera.send_bytes(most);
        broker.await_log("dropped for client hoarder");
        camera.send_bytes(last).expect("40 02 0001");
        take_numbers(&mut viewer, 0..1);
    }
}

#[test]
fn replays_that_wait_for_one_client_cannot_crowd_out_other_queues() {
    for (broker, version) in each_setup(&format!("{LIMIT}\nmax_inflight_messages 1")) {
        let bystanders = Bystanders::queue_up(&broker, 50_000);
        publish_all(&broker, ["a", "b"].map(|topic| numbered(topic, 0, 0).retained()));
        // Its window is full, so this replay and all later ones wait.
        let mut hoarder = broker.subscriber(version, "hoarder", "+", 1);
        hoarder.receive_message();

        let filter = "x".repeat(60_000);
        (0..200).for_each(|_| _ = try_subscribe(&mut hoarder, &filter));
        assert_never_logged(&broker, "dropped for client bystander");
        bystanders.assert_unharmed(&broker);
    }
}

#[test]
fn an_announced_length_costs_nothing() {
    for (broker, version) in each_setup(LIMIT) {
        let announcers = (0..50).map(|number| {
            let mut client = broker.connect(version, &format!("announcer-{number}"));
            let ping_and_start = [&[0xC0, 0], &header_announcing(0x30, 60 * MIB)[..], &[0; 100]];
            client.send_bytes(&ping_and_start.concat()).expect("D0 00");
            client
        });
        let _announcers: Vec<_> = announcers.collect();
        Bystanders::queue_up(&broker, 2000).assert_unharmed(&broker);
        assert_never_logged(&broker, "memory_limit");
    }
}

#[test]
fn a_well_behaved_pair_loses_nothing_beside_a_subscriber_that_never_reads() {
    for payload_bytes in PAYLOAD_SIZES {
        for (broker, version) in each_setup(LIMIT) {
            let _stalled = broker.subscriber(version, "stalled", "t", 0);
            let mut reader = broker.log_in(&Login::new(version, "reader").persistent());
            reader.subscribe("t", 1);
            let count = 500_000 / payload_bytes;
            for _ in 0..50 {
                publish_all(&broker, series("t", count, payload_bytes));
                take_numbers(&mut reader, 0..count);
            }
            assert!(broker.await_log("dropped for client stalled").contains(LIMIT));
            assert_never_logged(&broker, "dropped for client reader");
        }
    }
}

#[test]
fn a_large_message_for_many_subscribers_counts_once() {
    for (broker, version) in each_setup(LIMIT) {
        let name = |kind, number| format!("{kind}-{number}");
        let absent: Vec<_> = (0..20)
            .map(|number| absent_subscriber(&broker, version, &name("absent", number), "t", 1))
            .collect();
        let mut present: Vec<_> = (0..20)
            .map(|number| broker.subscriber(version, &name("present", number), "t", 1))
            .collect();
        publish_all(&broker, [numbered("t", 0, 3 * MIB / 2).retained()]);
        present.extend(
            (0..20).map(|number| broker.subscriber(version, &name("late", number), "t", 1)),
        );

        present.extend(absent.iter().map(|login| broker.resume(login)));
        present.iter_mut().for_each(|client| take_numbers(client, 0..1));
        assert_never_logged(&broker, "memory_limit");
    }
}

#[test]
fn memory_comes_back_however_its_holder_ends() {
    for payload_bytes in PAYLOAD_SIZES {
        for broker in each_broker(LIMIT) {
            let count = 2 * MIB / payload_bytes;
            // If any one of these ways leaked, its rounds alone would pass the limit.
            for _ in 0..5 {
                let login = absent_subscriber(&broker, V5, "client", "t", 1);
                publish_all(&broker, series("t", count, payload_bytes));
                take_numbers(&mut broker.resume(&login), 0..count);

                publish_all(&broker, series("t", count, payload_bytes));
                let mut successor = broker.connect(V5, "client");
                successor.send_bytes(&header_announcing(0x30, 3 * MIB));
                successor.send_bytes(&vec![0; 2 * MIB]);
                successor.cut();
            }
            assert_never_logged(&broker, "memory_limit");
        }
    }
}

#[test]
fn sessions_are_refused_past_a_quarter_of_the_limit_but_known_clients_resume() {
    for (broker, version) in each_setup("memory_limit 1MiB") {
        // With its will each takes a little over 50 kB of the 256 KiB.
        let login = |number| {
            let will = message("gone", vec![0; 50_000]);
            Login::new(version, &format!("device-{number}")).persistent().will(will)
        };
        (0..5).for_each(|number| broker.log_in(&login(number)).disconnect());
        let code = if version == V5 { 0x97 } else { 3 };
        broker.open(version).send_bytes(&login(5).encode()).expect_refused(code);
        assert!(broker.await_log("Client device-5 [").contains("quarter of memory_limit"));

        broker.resume(&login(0)).disconnect();
        broker.connect(version, "device-1").disconnect();
        broker.log_in(&login(5));
    }
}

#[test]
fn subscriptions_are_refused_past_a_quarter_of_the_limit_until_some_end() {
    for (broker, version) in each_setup("memory_limit 1MiB") {
        let filter = |number| format!("device/{number:05}/+");
        let fill = |client: &mut Client| {
            (0..10_000).find(|&number| try_subscribe(client, &filter(number)) != 0).unwrap()
        };
        let mut client = broker.connect(version, "greedy");
        let granted = fill(&mut client);
        assert!(granted > 100, "only {granted} in its 64 KiB");
        assert_eq!(try_subscribe(&mut client, &filter(granted)), refusal(version, 0x97));
        assert!(broker.await_log("of client greedy").contains("quarter of memory_limit"));

        client.unsubscribe(&filter(0)).subscribe(&filter(granted), 0);
        client.disconnect();
        assert_eq!(fill(&mut broker.connect(version, "greedy")), granted);
    }
}

//! A client with a store on disk, in a process that is killed.

use std::collections::HashSet;
use std::io::ErrorKind;

use dunlin_client::store::DiskStore;

use super::proxy::Proxy;
use super::support::*;
use crate::harness::Vacancy;
use crate::process::Process;

const TEST: &str = "a_killed_client_sends_the_rest_after_its_restart";
const EACH: usize = 150;

async fn start_device(store: &str, port: u16, version: Version) -> Client {
    let builder = builder(port, version).client_id("meter").max_in_flight(4);
    builder.store(DiskStore::open(store).unwrap()).start().await.unwrap()
}

/// Queues `count` messages at each QoS, and then sends what it can until it is killed.
async fn be_the_device(argument: &str) {
    let [count, port, version, store] = argument.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        panic!("{argument}");
    };
    let version = VERSIONS[version.parse::<usize>().unwrap()];
    let client = start_device(store, port.parse().unwrap(), version).await;
    for number in 0..count.parse().unwrap() {
        for (topic, qos) in [("meter/1", Q1), ("meter/2", Q2)] {
            client.publish(Publish::new(topic, &[number]).qos(qos)).await.unwrap();
        }
    }
    client.sync_store().await.unwrap();
    println!("the store has it all");
    client.closed().await;
}

#[test]
fn a_killed_client_sends_the_rest_after_its_restart() {
    if let Some(argument) = child_argument() {
        return run(be_the_device(&argument));
    }
    // Mosquitto 2.0 reorders messages once a reader's window is full of both QoS 1 and QoS 2.
    in_each_version("max_inflight_messages 0", async |server, version| {
        let store = server.path("store");
        let index = VERSIONS.iter().position(|&one| one == version).unwrap();
        let device = |count: usize, port: u16| {
            let argument = format!("{count} {port} {index} {store}");
            Process::spawn(child(module_path!(), TEST, &argument), "cargo test")
        };
        let reader = server.client(V3_1_1).await;
        let mut readings = reader.subscribe(Subscribe::new("meter/+", Q2)).await.unwrap();

        let nowhere = Vacancy::new();
        let mut offline = device(EACH, nowhere.port);
        offline.nth_after("the store has it all", 0);
        assert_eq!(DiskStore::open(&store).unwrap_err().kind(), ErrorKind::ResourceBusy);
        drop(offline);

        // Three more runs are killed while their messages are on the way.
        let (proxy, mut arrived) = (Proxy::new(server.port()), Vec::new());
        for goal in [30, 90, 150] {
            let _sending = device(0, proxy.port);
            while arrived.len() < goal {
                arrived.push(readings.recv().await.unwrap());
            }
        }
        let last_run = start_device(&store, proxy.port, version).await;
        last_run.flush().await.unwrap();
        send(&last_run, Publish::new("meter/end", "").qos(Q2)).await;
        last_run.disconnect().await.unwrap();
        while arrived.last().unwrap().topic() != "meter/end" {
            arrived.push(readings.recv().await.unwrap());
        }

        let numbers = |topic| {
            arrived
                .iter()
                .filter(move |one| one.topic() == topic)
                .map(|one| one.payload()[0].into())
        };
        let mut seen = HashSet::<usize>::new();
        let firsts = numbers("meter/1").filter(|&number| seen.insert(number));
        assert_eq!(Vec::from_iter(firsts), Vec::from_iter(0..EACH));
        assert_eq!(Vec::from_iter(numbers("meter/2")), Vec::from_iter(0..EACH));
        let left = start_device(&store, nowhere.port, version).await.stats();
        assert_eq!((left.queued, left.in_flight), (0, 0));
    });
}

#[test]
fn what_a_disconnect_could_not_deliver_waits_in_the_store_for_its_own_client_id() {
    let mut server = Server::stopped();
    let store = server.path("store");
    run(async {
        let offline = start_device(&store, server.port(), V5).await;
        let reading = Publish::new("meter/1", "7").qos(Q1).retain(true);
        offline.publish(reading.property(Property::ContentType("kWh"))).await.unwrap();
        let ended = offline.disconnect_with(Disconnect::new().within(Default::default())).await;
        assert!(matches!(ended, Err(Error::Undelivered(1))), "{ended:?}");

        let stranger =
            server.builder(V5).client_id("other").store(DiskStore::open(&store).unwrap());
        let error = stranger.start().await.unwrap_err().to_string();
        assert!(error.contains("belongs to the client id \"meter\""), "{error}");

        server.start("");
        let online = start_device(&store, server.port(), V5).await;
        online.flush().await.unwrap();
        let message = online.subscribe("meter/1").await.unwrap().recv().await.unwrap();
        assert_eq!((&*text(&message), message.retain()), ("meter/1=7", true));
        assert!(message.properties().iter().any(|one| one == Property::ContentType("kWh")));
    });
}

//! One of everything that a store holds: how to leave it in a broker, and how to find it again.
//!
//! The `find` functions also read the fixture of format 1, so what they expect cannot change.

use dunlin_codec::TopicName;

use crate::support::*;

/// 126 years.
const LONG_SECS: u32 = 4_000_000_000;
const NO_LOCAL: u8 = 0x04;
const RETAIN_AS_PUBLISHED: u8 = 0x08;

type Step = fn(&mut Scene<'_>);

const ITEMS: [(&str, Step, Step); 11] = [
    ("queues", leave_queues, find_queues),
    ("properties", leave_properties, find_properties),
    ("options", leave_options, find_options),
    ("shared", leave_shared, find_shared),
    ("outbound", leave_outbound, find_outbound),
    ("inbound", leave_inbound, find_inbound),
    ("replay", leave_replay, find_replay),
    ("bulk", leave_bulk, find_bulk),
    ("wills", leave_wills, find_wills),
    ("ended", leave_ended, find_ended),
    // A checkpoint keeps a row for a deletion only if no retained change follows it.
    ("retained", leave_retained, find_retained),
];

/// Every name begins with `set`. Returns the clients that are to be connected at the stop.
#[must_use]
pub(crate) fn leave(broker: &Broker, set: &str) -> Vec<Client> {
    ITEMS.iter().flat_map(|&(item, leave, _)| play(broker, set, item, leave)).collect()
}

/// Uses up what it finds.
pub(crate) fn find(broker: &Broker, set: &str) {
    ITEMS.iter().for_each(|&(item, _, find)| drop(play(broker, set, item, find)));
}

fn play(broker: &Broker, set: &str, item: &str, step: Step) -> Vec<Client> {
    let prefix = format!("{set}/{item}");
    println!("{prefix}");
    let publisher = broker.log_in(&Login::new(V5, "publisher").username("publishing-user"));
    let mut scene = Scene { broker, prefix, publisher, connected: Vec::new() };
    step(&mut scene);
    scene.publisher.disconnect();
    scene.connected
}

struct Scene<'a> {
    broker: &'a Broker,
    prefix: String,
    publisher: Client,
    connected: Vec<Client>,
}

impl Scene<'_> {
    /// A topic, a filter or a client id that no other item has.
    fn name(&self, name: &str) -> String {
        format!("{}/{name}", self.prefix)
    }

    fn login(&self, name: &str) -> Login {
        let login = Login::new(V5, &self.name(name)).username("stored-user");
        login.resuming().with(SessionExpiryInterval(LONG_SECS))
    }

    fn message(&self, topic: &str, payload: &str) -> Message {
        message(&self.name(topic), payload).qos(1)
    }

    #[track_caller]
    fn publish(&mut self, message: &Message) {
        self.publisher.publish(message.clone());
    }

    /// Nothing waits for the record of a client's acknowledgement, but a later SUBACK covers it.
    #[track_caller]
    fn keep_connected(&mut self, mut client: Client) {
        client.subscribe(&self.name("silent"), 0);
        self.connected.push(client);
    }

    /// Nothing more waits for a client that subscribes to `topic`.
    #[track_caller]
    fn expect_end(&mut self, client: &mut Client, topic: &str) {
        let end = self.message(topic, "end");
        self.publish(&end);
        client.take(end);
    }
}

fn queue_logins(scene: &Scene<'_>) -> [Login; 3] {
    [V3_1, V3_1_1, V5].map(|version| persistent(version, &scene.name(&version.level().to_string())))
}

fn leave_queues(scene: &mut Scene<'_>) {
    for login in queue_logins(scene) {
        scene.broker.leave_subscribed(&login, &scene.name("t"), 2);
    }
    for (payload, qos) in [("first", 1), ("not kept", 0), ("second", 2)] {
        scene.publish(&scene.message("t", payload).qos(qos));
    }
}

fn find_queues(scene: &mut Scene<'_>) {
    scene.publish(&scene.message("t", "before its return"));
    for login in queue_logins(scene) {
        let mut client = scene.broker.resume(&login);
        for (payload, qos) in [("first", 1), ("second", 2), ("before its return", 1)] {
            client.expect_message(scene.message("t", payload).qos(qos));
        }
    }
}

fn with_properties(message: Message) -> Message {
    let properties = [
        PayloadFormatIndicator(true),
        ContentType("text/plain"),
        ResponseTopic(TopicName::new("answers/ünï").unwrap()),
        CorrelationData(&[0, 0xFF, 7]),
        UserProperty("key", "one"),
        UserProperty("key", "two"),
    ];
    properties.into_iter().fold(message, Message::with)
}

/// Receives `expected` with an expiry that is still running, and these subscription identifiers.
#[track_caller]
fn expect_expiring(client: &mut Client, expected: Message, identifiers: &[u32]) {
    let received = client.receive_message();
    let mut rest = Message { properties: Default::default(), id: 0, ..received.clone() };
    let (mut left_secs, mut found) = (0, Vec::new());
    for property in received.properties() {
        match property {
            MessageExpiryInterval(secs) => left_secs = secs,
            SubscriptionIdentifier(identifier) => found.push(identifier),
            other => rest = rest.with(other),
        }
    }
    found.sort_unstable();
    assert_eq!((rest, &found[..]), (expected, identifiers));
    assert!((1..=LONG_SECS).contains(&left_secs), "{left_secs}");
}

fn leave_properties(scene: &mut Scene<'_>) {
    let mut client = scene.broker.log_in(&scene.login("c"));
    client.subscribe_with(&scene.name("t"), 1, &[SubscriptionIdentifier(7)]);
    client.subscribe_with(&scene.name("+"), 0, &[SubscriptionIdentifier(268_435_455)]);
    client.disconnect();
    let message = with_properties(scene.message("t", "rich"));
    scene.publish(&message.retained().with(MessageExpiryInterval(LONG_SECS)));
}

fn find_properties(scene: &mut Scene<'_>) {
    let message = with_properties(scene.message("t", "rich"));
    let mut client = scene.broker.resume(&scene.login("c"));
    expect_expiring(&mut client, message.clone(), &[7, 268_435_455]);
    let mut newcomer = scene.broker.connect(V5, "newcomer");
    expect_expiring(newcomer.subscribe(&scene.name("t"), 1), message.retained(), &[]);
}

fn leave_options(scene: &mut Scene<'_>) {
    let mut client = scene.broker.log_in(&scene.login("c"));
    client.subscribe(&scene.name("own"), 1 | NO_LOCAL);
    let options = 1 | RETAIN_AS_PUBLISHED;
    client.subscribe_with(&scene.name("flag"), options, &[SubscriptionIdentifier(9)]);
    client.subscribe(&scene.name("lowered"), 2).subscribe(&scene.name("lowered"), 1);
    client.subscribe(&scene.name("given-up"), 1).unsubscribe(&scene.name("given-up"));
    client.disconnect();
    scene.publish(&scene.message("flag", "queued").retained());
}

fn find_options(scene: &mut Scene<'_>) {
    scene.publish(&scene.message("flag", "new").retained());
    scene.publish(&scene.message("given-up", "unwanted"));
    scene.publish(&scene.message("lowered", "at QoS 2").qos(2));
    let mut client = scene.broker.resume(&scene.login("c"));
    for payload in ["queued", "new"] {
        client.take(scene.message("flag", payload).retained().with(SubscriptionIdentifier(9)));
    }
    client.take(scene.message("lowered", "at QoS 2"));
    client.publish(scene.message("own", "its own"));
    scene.expect_end(&mut client, "own");
}

fn leave_shared(scene: &mut Scene<'_>) {
    let filter = format!("$share/group/{}", scene.name("t"));
    // Both leave first, since one that is online may be given a message that is still on its way
    // to the other. The first turn is that of the second to leave.
    for member in ["two", "one"] {
        scene.broker.leave_subscribed(&scene.login(member), &filter, 1);
    }
    scene.publish(&scene.message("t", "queued"));
}

fn find_shared(scene: &mut Scene<'_>) {
    let mut one = scene.broker.resume(&scene.login("one"));
    one.take(scene.message("t", "queued"));
    let two = scene.broker.resume(&scene.login("two"));
    scene.publish(&scene.message("t", "a"));
    scene.publish(&scene.message("t", "b"));
    let mut shares = [one, two].map(|mut member| member.receive_message().text().to_owned());
    shares.sort();
    assert_eq!(shares, ["a", "b"]);
}

fn leave_outbound(scene: &mut Scene<'_>) {
    let mut client = scene.broker.log_in(&scene.login("c"));
    client.subscribe(&scene.name("t"), 2);
    let messages = [("done", 1), ("open", 1), ("released", 2), ("unreceived", 2), ("complete", 2)];
    for (id, (payload, qos)) in (1..).zip(messages) {
        let message = scene.message("t", payload).qos(qos);
        scene.publish(&message);
        client.expect_message(message.id(id));
    }
    client.send("40 02 0001  50 02 0003  50 02 0005").expect("62 02 0003  62 02 0005");
    client.send("70 02 0005");
    scene.keep_connected(client);
}

/// [MQTT-4.4.0-1]
fn find_outbound(scene: &mut Scene<'_>) {
    let mut client = scene.broker.resume(&scene.login("c"));
    client.expect_message(scene.message("t", "open").dup().id(2));
    client.expect("62 02 0003");
    client.expect_message(scene.message("t", "unreceived").qos(2).dup().id(4));
    scene.expect_end(&mut client, "t");
}

fn leave_inbound(scene: &mut Scene<'_>) {
    scene.broker.leave_subscribed(&scene.login("receiver"), &scene.name("t"), 1);
    let mut sender = scene.broker.log_in(&scene.login("sender"));
    sender.send_message(&scene.message("t", "unreleased").qos(2).id(7)).expect("50 02 0007");
    sender.send_message(&scene.message("t", "complete").qos(2).id(8)).expect("50 02 0008");
    sender.send("62 02 0008").expect("70 02 0008");
    scene.connected.push(sender);
}

/// [MQTT-4.3.3-2]
fn find_inbound(scene: &mut Scene<'_>) {
    let mut sender = scene.broker.resume(&scene.login("sender"));
    sender.send_message(&scene.message("t", "unreleased").qos(2).id(7).dup()).expect("50 02 0007");
    sender.send("62 02 0007").expect("70 02 0007");
    sender.send_message(&scene.message("t", "its id again").qos(2).id(8)).expect("50 02 0008");
    let mut receiver = scene.broker.resume(&scene.login("receiver"));
    for payload in ["unreleased", "complete", "its id again"] {
        receiver.take(scene.message("t", payload));
    }
}

fn leave_retained(scene: &mut Scene<'_>) {
    let changes =
        [("a", "low", 0), ("b", "old", 1), ("b", "new", 2), ("c", "deleted", 1), ("c", "", 1)];
    for (topic, payload, qos) in changes {
        scene.publish(&scene.message(topic, payload).qos(qos).retained());
    }
}

fn find_retained(scene: &mut Scene<'_>) {
    let mut client = scene.broker.connect(V3_1_1, "newcomer");
    client.subscribe(&scene.name("#"), 2);
    client.expect_message(scene.message("a", "low").qos(0).retained());
    client.expect_message(scene.message("b", "new").qos(2).retained());
    scene.expect_end(&mut client, "end");
}

/// With room for one message, the client stops in the middle of its retained messages.
fn leave_replay(scene: &mut Scene<'_>) {
    let messages = ["r/1", "r/2", "r/3"].map(|topic| scene.message(topic, "value").retained());
    messages.iter().for_each(|message| scene.publish(message));
    let mut client = scene.broker.log_in(&scene.login("c").with(ReceiveMaximum(1)));
    let [first, second, _] = messages;
    client.subscribe(&scene.name("r/#"), 1).take(first).expect_message(second);
    scene.publish(&scene.message("r/live", "behind them"));
    scene.keep_connected(client);
}

fn find_replay(scene: &mut Scene<'_>) {
    let mut client = scene.broker.resume(&scene.login("c"));
    client.take(scene.message("r/2", "value").retained().dup());
    client.take(scene.message("r/3", "value").retained());
    client.take(scene.message("r/live", "behind them"));
    scene.expect_end(&mut client, "r/live");
}

/// More than one chunk of a queue, a body that two queues share, and one of several pieces.
fn bulk(scene: &Scene<'_>) -> impl Iterator<Item = Message> + use<> {
    let (topic, sizes) = (scene.name("t"), [200; 100].into_iter().chain([2000, 70_000, 200]));
    (0..).zip(sizes).map(move |(number, bytes)| numbered(&topic, number, bytes))
}

fn leave_bulk(scene: &mut Scene<'_>) {
    for name in ["one", "two"] {
        scene.broker.leave_subscribed(&scene.login(name), &scene.name("t"), 1);
    }
    scene.broker.link(&Login::new(V5, "bulk")).publish_all(bulk(scene));
}

fn find_bulk(scene: &mut Scene<'_>) {
    for name in ["one", "two"] {
        let mut client = scene.broker.resume(&scene.login(name));
        bulk(scene).for_each(|message| _ = client.take(message.id(0)));
    }
}

fn leave_wills(scene: &mut Scene<'_>) {
    let delayed = |name| {
        let will = with_properties(scene.message(name, "gone")).with(WillDelayInterval(LONG_SECS));
        scene.login(name).will(will.with(MessageExpiryInterval(LONG_SECS)))
    };
    let prompt =
        |name| Login::new(V3_1_1, &scene.name(name)).will(scene.message(name, "gone").retained());
    scene.broker.log_in(&delayed("cut")).cut();
    scene.broker.log_in(&prompt("polite")).disconnect();
    // The same worker's next reply covers the record of that DISCONNECT.
    scene.broker.log_in(&scene.login("polite")).disconnect();
    let connected = [delayed("connected"), prompt("prompt")];
    scene.connected.extend(connected.map(|login| scene.broker.log_in(&login)));
}

fn find_wills(scene: &mut Scene<'_>) {
    let mut watcher = scene.broker.connect(V5, "watcher");
    watcher.subscribe(&scene.name("#"), 1).take(scene.message("prompt", "gone").retained());
    scene.expect_end(&mut watcher, "end");
    for name in ["cut", "connected"] {
        // A clean start ends the session, and with it the delay [MQTT5-3.1.2-8].
        scene.broker.connect(V5, &scene.name(name)).disconnect();
        expect_expiring(&mut watcher, with_properties(scene.message(name, "gone")), &[]);
    }
}

fn leave_ended(scene: &mut Scene<'_>) {
    scene.broker.leave_subscribed(&scene.login("c"), &scene.name("t"), 1);
    scene.publish(&scene.message("t", "discarded"));
    scene.broker.connect(V5, &scene.name("c")).disconnect();
}

fn find_ended(scene: &mut Scene<'_>) {
    let mut client = scene.broker.log_in(&scene.login("c"));
    scene.expect_end(client.subscribe(&scene.name("t"), 1), "t");
}

//! Numbered messages at QoS 1 and 2, from publishers that resend to subscribers that count. Both
//! remember across connections what the standard has a client remember.

use std::collections::{HashSet, VecDeque};
use std::io;

use super::*;

/// Each publisher's version and QoS.
const KINDS: [(Version, u8); 4] = [(V3_1_1, 1), (V3_1_1, 2), (V5, 1), (V5, 2)];
/// The broker's Receive Maximum.
const WINDOW: usize = 20;

fn resume(port: u16, login: &Login, patience: Duration) -> io::Result<Link> {
    let (link, session_present) = Link::open_with_patience(port, login, patience)?;
    assert!(session_present, "{login:?}");
    Ok(link)
}

fn unexpected(packet: &Packet<'_>) -> io::Error {
    let Packet::Disconnect(disconnect) = packet else { panic!("{packet:?}") };
    let blameless = [
        ReasonCode::SERVER_BUSY,
        ReasonCode::SERVER_SHUTTING_DOWN,
        ReasonCode::SESSION_TAKEN_OVER,
        ReasonCode::USE_ANOTHER_SERVER,
    ];
    assert!(blameless.contains(&disconnect.reason), "{disconnect:?}");
    io::Error::new(io::ErrorKind::ConnectionAborted, format!("{:?}", disconnect.reason))
}

pub(crate) struct Publisher {
    login: Login,
    topic: String,
    qos: u8,
    pub(crate) sent_count: u64,
    /// Oldest first, each with whether its PUBREC has come.
    unfinished: VecDeque<(Message, bool)>,
}

impl Publisher {
    pub(crate) fn of_each_kind(broker: &Broker) -> Vec<Self> {
        let new = |(id, (version, qos))| {
            let login = persistent(version, &format!("publisher-{id}"));
            broker.log_in(&login).disconnect();
            let topic = format!("load/{id}");
            Self { login, topic, qos, sent_count: 0, unfinished: VecDeque::new() }
        };
        KINDS.into_iter().enumerate().map(new).collect()
    }

    pub(crate) fn resume(&self, port: u16, patience: Duration) -> io::Result<Link> {
        let mut link = resume(port, &self.login, patience)?;
        // [MQTT-4.4.0-1]
        for (message, is_received) in &self.unfinished {
            match is_received {
                true => link.queue_ack(PUBREL, message.id),
                false => link.queue_message(&message.clone().dup()),
            };
        }
        Ok(link)
    }

    /// Completes what is unfinished, and `count` more messages.
    pub(crate) fn publish(
        &mut self,
        link: &mut Link,
        count: u64,
        on_finished: impl Fn(),
    ) -> io::Result<()> {
        let end = self.sent_count + count;
        while self.sent_count < end || !self.unfinished.is_empty() {
            while self.sent_count < end && self.unfinished.len() < WINDOW {
                // Now and then one that is stored once for all, and spans blocks of the log.
                let payload_bytes = if self.sent_count % 101 == 100 { 9000 } else { 64 };
                let message = numbered(&self.topic, self.sent_count, payload_bytes).qos(self.qos);
                link.queue_message(&message);
                self.unfinished.push_back((message, false));
                self.sent_count += 1;
            }
            match link.receive()? {
                Packet::PubRec(ack) if !ack.reason.is_error() => {
                    let awaited = self.unfinished.iter_mut().find(|(_, is_received)| !is_received);
                    let (message, is_received) = awaited.unwrap();
                    assert_eq!(ack.packet_id.get(), message.id);
                    *is_received = true;
                    link.queue_ack(PUBREL, message.id);
                }
                // A PUBREL that is sent again may find its identifier released already.
                Packet::PubAck(ack) | Packet::PubComp(ack)
                    if !ack.reason.is_error() || ack.reason.value() == 0x92 =>
                {
                    assert_eq!(ack.packet_id.get(), self.unfinished.pop_front().unwrap().0.id);
                    on_finished();
                }
                other => return Err(unexpected(&other)),
            }
        }
        Ok(())
    }

    /// Completes what is unfinished, and one more message, which any duplicate would come ahead
    /// of. Returns how many it has published in all.
    pub(crate) fn finish(&mut self, port: u16) -> u64 {
        let mut link = self.resume(port, PATIENCE).unwrap();
        self.publish(&mut link, 1, || {}).unwrap();
        link.disconnect().unwrap();
        self.sent_count
    }
}

pub(crate) struct Subscriber {
    id: usize,
    login: Login,
    /// One for each publisher.
    pub(crate) tallies: [Tally; KINDS.len()],
    /// QoS 2 messages whose PUBREL has not come.
    unreleased: HashSet<u16>,
}

impl Subscriber {
    pub(crate) fn new(broker: &Broker, id: usize, version: Version) -> Self {
        let login = persistent(version, &format!("subscriber-{id}"));
        broker.leave_subscribed(&login, "load/#", 2);
        Self { id, login, tallies: Default::default(), unreleased: HashSet::new() }
    }

    pub(crate) fn resume(&self, port: u16, patience: Duration) -> io::Result<Link> {
        resume(port, &self.login, patience)
    }

    /// It must end on every publisher's last message.
    pub(crate) fn catch_up(&mut self, port: u16, totals: &[u64]) {
        let mut link = self.resume(port, PATIENCE).unwrap();
        while let Err(flaw) = self.close(totals) {
            if let Err(error) = self.receive(&mut link) {
                let Self { id, tallies, .. } = self;
                panic!("subscriber {id}: {flaw:?}, with {tallies:?} of {totals:?}: {error}");
            }
        }
        link.disconnect().unwrap();
    }

    fn close(&self, totals: &[u64]) -> Result<(), Flaw> {
        self.tallies.iter().zip(totals).try_for_each(|(tally, &total)| tally.close(total))
    }

    /// Takes one packet, and queues its answer.
    pub(crate) fn receive(&mut self, link: &mut Link) -> io::Result<()> {
        let (answer, packet_id) = match link.receive()? {
            Packet::Publish(publish) => {
                let (packet_id, qos) = (publish.packet_id.unwrap().get(), publish.qos as u8);
                let topic = publish.topic.unwrap().as_str();
                let publisher: usize = topic["load/".len()..].parse().unwrap();
                assert_eq!(qos, KINDS[publisher].1);
                // [MQTT-4.3.3-2]
                if qos == 1 || self.unreleased.insert(packet_id) {
                    let number = number_of(publish.payload);
                    let verdict = self.tallies[publisher].count(number, qos);
                    assert_eq!(verdict, Ok(()), "subscriber {} got {number} of {topic}", self.id);
                }
                (if qos == 2 { PUBREC } else { PUBACK }, packet_id)
            }
            Packet::PubRel(release) => {
                self.unreleased.remove(&release.packet_id.get());
                (PUBCOMP, release.packet_id.get())
            }
            other => return Err(unexpected(&other)),
        };
        link.queue_ack(answer, packet_id);
        Ok(())
    }
}

//! From a PUBLISH to the readers of its streams.

use std::collections::VecDeque;
use std::mem;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use dunlin_codec::{self as codec, QoS};
use foldhash::HashMap;

use super::buffer::{Buffer, Delivery};
use super::input::Violation;
use super::routes::{self, Routes};
use super::slots::register;
use super::{Session, Signals};
use crate::body::Arena;
use crate::{Error, Event, Message, Outcome, Subscribe};

/// A reader takes up to this many messages under one lock, and at most a sixteenth of its limits.
const MAX_BATCH: usize = 64;
const BATCHES_PER_BUFFER: usize = 16;
/// How many filters are remembered after they were given up, for the messages that still follow.
const MAX_RETIRED_FILTERS: usize = 256;
/// Time enough for a program to subscribe after it has connected.
const STALL_GRACE: Duration = Duration::from_secs(5);

/// Never used twice, and ordered by age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StreamKey(u64);

pub(super) struct Stream {
    /// With the filters that it still has.
    pub(super) wanted: Subscribe,
    pub(super) granted: Option<Result<Outcome, Error>>,
    /// Whether the server's session is known to have the filters.
    pub(super) is_confirmed: bool,
    /// Whether its messages go to the requests that wait for them.
    pub(super) is_for_responses: bool,
    pub(super) buffer: Buffer,
}

impl Stream {
    /// Why no more messages will come, if none will.
    pub(super) fn end(&self) -> Option<Error> {
        let has_ended = self.wanted.filters.is_empty() && !self.wanted.takes_unmatched;
        has_ended.then(|| self.granted.clone().and_then(Result::err).unwrap_or(Error::Unsubscribed))
    }
}

#[derive(Default)]
pub(super) struct Streams {
    pub(super) open: HashMap<StreamKey, Stream>,
    pub(super) routes: Routes,
    catch_alls: Vec<StreamKey>,
    /// Messages that wait for a stream to match them.
    parked: Buffer,
    stall: Stall,
    retired: VecDeque<Box<str>>,
    /// How many buffers keep the network unread.
    pub(super) blocking: usize,
    last_key: u64,
    arena: Arena,
    /// Kept for its memory.
    targets: Vec<StreamKey>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stall {
    #[default]
    None,
    ReportAt(Instant),
    Reported,
}

/// Who gets a message that a closed stream has left unread.
enum Heir {
    Stream(StreamKey),
    /// The next stream that matches.
    Next,
    /// Another stream has had a copy, or its filter was given up.
    None,
}

impl Streams {
    fn heir(&self, message: &Message, closed: &Subscribe) -> Heir {
        let matches = |filter: &str| routes::parse(filter).matches(message.body.topic());
        let mut heirs = Vec::new();
        self.routes.find(message.body.topic_bytes(), message.properties(), &mut heirs);
        let mut were_addressed = true;
        if heirs.is_empty() {
            if self.retired.iter().any(|filter| matches(filter)) {
                return Heir::None;
            }
            heirs.extend(&self.catch_alls);
            were_addressed = !closed.filters.iter().any(|(filter, _)| matches(filter));
        }
        match heirs.into_iter().min() {
            Some(oldest) if were_addressed && oldest.0 <= message.newest_stream() => Heir::None,
            Some(oldest) if self.open[&oldest].is_for_responses => Heir::None,
            Some(oldest) => Heir::Stream(oldest),
            None => Heir::Next,
        }
    }

    pub(super) fn retire(&mut self, filter: Box<str>) {
        if self.retired.len() == MAX_RETIRED_FILTERS {
            self.retired.pop_front();
        }
        self.retired.push_back(filter);
    }

    pub(super) fn watch_for_stall(&mut self, now: Instant) {
        if !self.parked.has_tickets() {
            self.stall = Stall::None;
        } else if self.stall == Stall::None {
            self.stall = Stall::ReportAt(now + STALL_GRACE);
        }
    }

    pub(super) fn stall_deadline(&self) -> Option<Instant> {
        if let Stall::ReportAt(deadline) = self.stall { Some(deadline) } else { None }
    }

    pub(super) fn wake_all(&mut self, signals: &mut Signals) {
        self.open.values_mut().for_each(|stream| stream.buffer.wake(signals));
    }
}

impl Session {
    #[inline]
    pub(super) fn on_publish(&mut self, publish: &codec::Publish<'_>) -> Result<(), Violation> {
        let topic = self.input.aliases.resolve(publish, self.config.incoming_aliases)?;
        let body = self.streams.arena.body(topic, publish.properties, publish.payload);
        // Nobody may be left to read it, so it stays with the server.
        if self.is_closing() {
            return Ok(());
        }
        let codec::Publish { qos, dup, packet_id, properties, .. } = *publish;
        let message = Message::new(body, publish, self.streams.last_key);
        match packet_id {
            Some(id) => self.receive(id, qos, dup, |session| session.route(message, properties))?,
            None => self.route(message, properties),
        }
        Ok(())
    }

    #[inline(always)]
    fn route(&mut self, message: Message, properties: codec::Properties<'_>) {
        let mut targets = mem::take(&mut self.streams.targets);
        targets.clear();
        self.streams.routes.find(message.body.topic_bytes(), properties, &mut targets);
        if targets.is_empty() {
            targets.extend(&self.streams.catch_alls);
        }
        match targets[..] {
            [] => self.park(message),
            [only] => self.deliver(only, message),
            _ => targets.iter().for_each(|&key| self.deliver(key, message.clone())),
        }
        self.streams.targets = targets;
    }

    // Inlined so that a message is written once, into its buffer: each move of it is a stall.
    #[inline(always)]
    fn deliver(&mut self, key: StreamKey, message: Message) {
        let (config, streams) = (&self.config, &mut self.streams);
        let stream = streams.open.get_mut(&key).expect("routes name open streams");
        if stream.is_for_responses {
            return self.responses.deliver(message, &mut self.signals);
        }
        let buffer = &mut stream.buffer;
        let ticket = match message.id() {
            Some(id) => buffer.withholds_acks(config).then(|| self.acks.hold(id, message.qos())),
            None if buffer.drops_qos_0(config) => {
                buffer.dropped += 1;
                let is_first = !mem::replace(&mut buffer.is_overflowing, true);
                return self.count_overflow(&message, is_first);
            }
            None => None,
        };
        buffer.push(Delivery { message, ticket }, &mut self.signals);
        buffer.settle(config, config.pause_when_full, &mut streams.blocking, &mut self.signals);
    }

    /// Keeps a message that no stream takes. A persistent session has it from an earlier run, whose
    /// subscription may be about to be made again, so there it is left unacknowledged.
    #[cold]
    fn park(&mut self, message: Message) {
        let topic = message.body.topic();
        let mut retired = self.streams.retired.iter();
        if retired.any(|filter| routes::parse(filter).matches(topic)) || self.responses.owns(topic)
        {
            return;
        }
        let packet_id = message.id().filter(|_| self.is_persistent());
        let ticket = packet_id.map(|packet_id| self.acks.hold(packet_id, message.qos()));
        if ticket.is_none() && self.streams.parked.is_full(&self.config) {
            let is_first = !mem::replace(&mut self.streams.parked.is_overflowing, true);
            return self.count_overflow(&message, is_first);
        }
        self.streams.parked.push(Delivery { message, ticket }, &mut self.signals);
        self.settle_parked();
    }

    /// No subscription will come for these messages, so they must not hold up the others.
    pub(super) fn discard_parked(&mut self, filter: &str) {
        let filter = routes::parse(filter);
        let unwanted =
            self.streams.parked.extract(|each| filter.matches(each.message.body.topic()));
        unwanted.iter().filter_map(|each| each.ticket).for_each(|ticket| self.acknowledge(ticket));
        self.settle_parked();
    }

    fn settle_parked(&mut self) {
        let Streams { parked, blocking, .. } = &mut self.streams;
        parked.settle(&self.config, false, blocking, &mut self.signals);
    }

    #[cold]
    fn count_overflow(&mut self, message: &Message, is_first: bool) {
        self.stats.overflowed += 1;
        if is_first {
            let topic = message.topic().to_owned();
            tracing::warn!(?topic, "messages are dropped, since they are not read fast enough");
            self.emit(Event::Overflowing { topic });
        }
    }

    pub(super) fn report_stall(&mut self, now: Instant) {
        if self.streams.stall_deadline().is_none_or(|deadline| deadline > now) {
            return;
        }
        self.streams.stall = Stall::None;
        if let Some(message) = self.streams.parked.first_withheld() {
            let topic = message.topic().to_owned();
            tracing::warn!(
                ?topic,
                "a message of the persistent session matches no subscription and holds up the \
                 others; subscribe to it, or read `Subscribe::unmatched`"
            );
            self.streams.stall = Stall::Reported;
            self.emit(Event::Stalled { topic });
        }
    }

    /// Opens a stream, which starts with the parked messages that are its own.
    pub(super) fn open_stream(&mut self, wanted: Subscribe, is_for_responses: bool) -> StreamKey {
        let streams = &mut self.streams;
        streams.last_key += 1;
        let key = StreamKey(streams.last_key);
        for (filter, _) in &wanted.filters {
            streams.routes.add(filter, key);
            streams.retired.retain(|retired| retired != filter);
        }
        if wanted.takes_unmatched {
            streams.catch_alls.push(key);
        }
        let mut buffer = Buffer::default();
        let adopted = streams.parked.extract(|delivery| {
            let topic = delivery.message.body.topic();
            let mut filters = wanted.filters.iter();
            wanted.takes_unmatched
                || filters.any(|(filter, _)| routes::parse(filter).matches(topic))
        });
        for delivery in adopted {
            if !is_for_responses {
                buffer.push(delivery, &mut self.signals);
            } else if let Some(ticket) = delivery.ticket {
                self.acknowledge(ticket);
            }
        }
        let (config, blocking) = (&self.config, &mut self.streams.blocking);
        buffer.settle(config, config.pause_when_full, blocking, &mut self.signals);
        self.settle_parked();
        let granted = wanted.filters.is_empty().then_some(Ok(Outcome::SUCCESS));
        let stream = Stream { wanted, granted, is_confirmed: false, is_for_responses, buffer };
        self.streams.open.insert(key, stream);
        key
    }

    /// Closes a stream, and returns the filters that no other has. What it leaves unread of a
    /// persistent session goes to its [`Heir`].
    pub(super) fn remove_stream(
        &mut self,
        key: StreamKey,
        mut unread: VecDeque<Delivery>,
    ) -> Vec<Box<str>> {
        let streams = &mut self.streams;
        let Some(Stream { wanted, mut buffer, .. }) = streams.open.remove(&key) else {
            return Vec::new();
        };
        streams.catch_alls.retain(|&other| other != key);
        unread.extend(buffer.extract(|_| true));
        buffer.settle(&self.config, false, &mut streams.blocking, &mut self.signals);
        let filters = wanted.filters.iter().map(|(filter, _)| filter);
        let orphans =
            filters.filter(|filter| streams.routes.remove(filter, key)).cloned().collect();

        let is_persistent = self.is_persistent();
        for delivery in unread.into_iter().rev() {
            let (config, streams, signals) = (&self.config, &mut self.streams, &mut self.signals);
            let is_owed = is_persistent && delivery.message.qos() != QoS::AtMostOnce;
            match if is_owed { streams.heir(&delivery.message, &wanted) } else { Heir::None } {
                Heir::Stream(key) => {
                    let buffer = &mut streams.open.get_mut(&key).expect("it is open").buffer;
                    buffer.push_front(delivery, signals);
                    buffer.settle(config, config.pause_when_full, &mut streams.blocking, signals);
                }
                Heir::Next => streams.parked.push_front(delivery, signals),
                Heir::None => delivery.ticket.into_iter().for_each(|held| self.acknowledge(held)),
            }
        }
        self.settle_parked();
        orphans
    }

    /// Moves at least one message into `batch`, which is empty.
    pub(crate) fn take_messages(
        &mut self,
        key: StreamKey,
        batch: &mut VecDeque<Delivery>,
        reader: Option<&Waker>,
    ) -> Poll<Result<(), Error>> {
        let ended = self.ended().cloned();
        let (config, streams) = (&self.config, &mut self.streams);
        let stream = streams.open.get_mut(&key).expect("a subscription's stream is open");
        if stream.buffer.is_empty() {
            if let Some(error) = stream.end().or(ended) {
                return Poll::Ready(Err(error));
            }
            reader.inspect(|reader| register(&mut stream.buffer.reader, reader));
            return Poll::Pending;
        }
        let most = (config.buffer.messages / BATCHES_PER_BUFFER).clamp(1, MAX_BATCH);
        let (mut bytes, mut has_tickets) = (0, false);
        while batch.len() < most
            && bytes <= config.buffer.bytes / BATCHES_PER_BUFFER
            && let Some(delivery) = stream.buffer.pop()
        {
            bytes += delivery.message.body.weight();
            has_tickets |= delivery.ticket.is_some();
            batch.push_back(delivery);
        }
        let (blocking, signals) = (&mut streams.blocking, &mut self.signals);
        stream.buffer.settle(config, config.pause_when_full, blocking, signals);
        if has_tickets && !config.manual_acks {
            let tickets = batch.iter_mut().filter_map(|delivery| delivery.ticket.take());
            tickets.for_each(|ticket| self.acknowledge(ticket));
        }
        Poll::Ready(Ok(()))
    }

    /// Takes back the unread messages at QoS 1 that the server is about to send again.
    pub(super) fn withdraw_unacknowledged(&mut self) {
        let is_coming_again = |delivery: &Delivery| {
            delivery.message.qos() == QoS::AtLeastOnce
                && delivery.ticket.is_some_and(|ticket| self.acks.is_live(ticket))
        };
        let (config, Streams { open, parked, blocking, .. }) = (&self.config, &mut self.streams);
        let buffers = open.values_mut().map(|stream| (&mut stream.buffer, config.pause_when_full));
        for (buffer, pauses) in buffers.chain([(parked, false)]) {
            if buffer.has_tickets() {
                buffer.extract(is_coming_again);
                buffer.settle(config, pauses, blocking, &mut self.signals);
            }
        }
    }

    pub(crate) fn dropped(&self, key: StreamKey) -> u64 {
        self.streams.open.get(&key).map_or(0, |stream| stream.buffer.dropped)
    }
}

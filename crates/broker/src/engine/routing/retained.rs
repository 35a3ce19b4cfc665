//! The last retained message of each topic, and their replay to a new subscription.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use dunlin_codec::topic_matches;

use super::index::literal_prefix;
use crate::bounds::{REPLAY_STEP_BYTES, REPLAY_STEPS};
use crate::config::Config;
use crate::engine::client::Identity;
use crate::engine::message::{Message, Weight};
use crate::engine::shared::WorkerId;
use crate::engine::statistics::Amount;
use crate::engine::time::Millis;
use crate::journal::Position;

/// The byte after `/`: a topic's level followed by it sorts after everything below that level.
const AFTER_SEPARATOR: &[u8] = b"0";

#[derive(Debug)]
pub(crate) struct Retained {
    pub(crate) message: Message,
    /// Orders this against other retained messages and against subscriptions.
    pub(crate) sequence: u64,
    pub(crate) publisher: Arc<Identity>,
    /// The batch that records it, of the worker whose lane `sequence` is in.
    pub(crate) recorded_in: Position,
}

impl Retained {
    /// Stands in `recorded_in` for what the broker says about itself. That is never recorded, and
    /// is outside `max_retained_bytes`.
    pub(super) const BROKERS_OWN: Position = Position(u64::MAX);

    fn is_from_client(&self) -> bool {
        self.recorded_in != Self::BROKERS_OWN
    }

    fn topic(&self) -> &[u8] {
        self.message.view().topic
    }

    fn weight(&self) -> Weight {
        let mut weight = self.message.weight();
        let bytes = self.publisher.text_bytes();
        weight += Weight { bytes, own_bytes: bytes };
        if self.is_from_client() { weight } else { Weight { bytes: 0, ..weight } }
    }
}

/// `max_retained_bytes` is reached.
#[derive(Debug, PartialEq)]
pub(in crate::engine) struct RetainedFull;

#[derive(Debug)]
pub(in crate::engine) struct RetainedStore {
    by_topic: BTreeSet<Retained>,
    /// Those that expire, by time and sequence.
    by_expiry: BTreeMap<(Millis, u64), Message>,
    weight: Weight,
    from_clients: u64,
    limit_bytes: usize,
    /// Per worker, the number of retained publishes routed to it so far.
    tickets: Vec<u64>,
}

impl RetainedStore {
    pub(in crate::engine) fn new(config: &Config) -> Self {
        Self {
            by_topic: BTreeSet::new(),
            by_expiry: BTreeMap::new(),
            weight: Weight::default(),
            from_clients: 0,
            limit_bytes: config.limits.max_retained_bytes,
            tickets: vec![0; config.worker_threads],
        }
    }

    /// Replaces the topic's message [MQTT-3.3.1-5], or changes nothing if there is no room.
    pub(super) fn insert(&mut self, new: Retained) -> Result<(), RetainedFull> {
        if !self.has_room_for(new.topic(), new.weight().bytes) {
            return Err(RetainedFull);
        }
        self.insist(new);
        Ok(())
    }

    pub(super) fn has_room_for(&self, topic: &[u8], bytes: usize) -> bool {
        self.weight.bytes + bytes <= self.limit_bytes || {
            let freed = self.by_topic.get(topic).map_or(0, |old| old.weight().bytes);
            bytes <= freed || self.weight.bytes + bytes - freed <= self.limit_bytes
        }
    }

    /// Replaces the topic's message whatever the limit.
    pub(in crate::engine) fn insist(&mut self, new: Retained) {
        self.remember(&new);
        if let Some(old) = self.by_topic.replace(new) {
            self.forget(&old);
        }
    }

    pub(in crate::engine) fn keep_only_brokers_own(&mut self) {
        let gone: Vec<_> = self.by_topic.extract_if(.., Retained::is_from_client).collect();
        gone.iter().for_each(|old| self.forget(old));
    }

    /// Fills an empty store, in linear time if `all` is sorted by topic.
    pub(in crate::engine) fn restore(&mut self, all: Vec<Retained>) {
        all.iter().for_each(|one| self.remember(one));
        self.by_topic = all.into_iter().collect();
    }

    pub(in crate::engine) fn get(&self, topic: &[u8]) -> Option<&Retained> {
        self.by_topic.get(topic)
    }

    /// Returns whether there was a message.
    pub(super) fn remove(&mut self, topic: &[u8]) -> bool {
        self.by_topic.take(topic).inspect(|old| self.forget(old)).is_some()
    }

    fn remember(&mut self, new: &Retained) {
        self.weight += new.weight();
        self.from_clients += u64::from(new.is_from_client());
        let expires_at = new.message.view().expires_at;
        if expires_at != Millis::NEVER {
            self.by_expiry.insert((expires_at, new.sequence), new.message.clone());
        }
    }

    fn forget(&mut self, old: &Retained) {
        self.weight -= old.weight();
        self.from_clients -= u64::from(old.is_from_client());
        self.by_expiry.remove(&(old.message.view().expires_at, old.sequence));
    }

    pub(super) fn pop_expired(&mut self, now: Millis) -> Option<Retained> {
        let message = self.by_expiry.first_entry().filter(|due| due.key().0 <= now)?.remove();
        self.by_topic.take(message.view().topic).inspect(|old| self.forget(old))
    }

    pub(in crate::engine) fn own_bytes(&self) -> usize {
        self.weight.own_bytes
    }

    /// What clients have retained.
    pub(in crate::engine) fn amount(&self) -> Amount {
        Amount { messages: self.from_clients, bytes: self.weight.bytes as u64 }
    }

    /// What the entries weigh, without trusting the running total.
    #[cfg(test)]
    pub(in crate::engine) fn recount_bytes(&self) -> usize {
        let bytes_of = |entry: &Retained| match entry.message.view() {
            view if view.is_large() => entry.weight().own_bytes + view.flat_len(),
            _ => entry.weight().own_bytes,
        };
        self.by_topic.iter().map(bytes_of).sum()
    }

    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.by_topic.is_empty()
    }

    /// The place of a retained publish among all those for `worker`.
    pub(super) fn take_ticket(&mut self, worker: WorkerId) -> u64 {
        let ticket = self.next_ticket(worker);
        self.tickets[usize::from(worker)] += 1;
        ticket
    }

    pub(in crate::engine) fn next_ticket(&self, worker: WorkerId) -> u64 {
        self.tickets[usize::from(worker)]
    }

    /// Offers `visit` the next matches of `cursor`, and adds the entries examined to `steps`, a
    /// long topic as several. An entry on which `visit` breaks is offered again by the next call.
    pub(in crate::engine) fn replay(
        &self,
        cursor: &mut Cursor,
        now: Millis,
        steps: &mut usize,
        mut visit: impl FnMut(&Retained) -> ControlFlow<()>,
    ) -> Progress {
        let Cursor { pattern, before_sequence, next } = cursor;
        let prefix = literal_prefix(pattern);
        let seek =
            |from: &[u8]| self.by_topic.range::<[u8], _>((Bound::Included(from), Bound::Unbounded));
        let mut entries = seek(next);
        let last_step = *steps + REPLAY_STEPS;
        while let Some(entry) = entries.next() {
            *steps += 1;
            let view = entry.message.view();
            if !view.topic.starts_with(prefix) {
                break;
            }
            let mut stop = (*steps > last_step).then_some(Progress::Interrupted);
            if stop.is_none() && topic_matches(pattern.as_bytes(), view.topic) {
                // A newer entry reaches the subscription as a live message.
                let is_due = entry.sequence < *before_sequence && view.expires_at > now;
                stop = (is_due && visit(entry).is_break()).then_some(Progress::Refused);
            } else if stop.is_none() {
                match next_candidate(pattern, view.topic) {
                    Skip::ToNextEntry => {}
                    Skip::To(parts) => entries = seek(&parts.concat()),
                    Skip::ToEnd => break,
                }
            }
            if let Some(progress) = stop {
                *next = view.topic.to_vec();
                return progress;
            }
            *steps += view.topic.len() / REPLAY_STEP_BYTES;
        }
        Progress::Finished
    }
}

/// How far the replay for one subscription has come.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) pattern: Box<str>,
    pub(crate) before_sequence: u64,
    /// No topic before this is still to be sent.
    pub(crate) next: Vec<u8>,
}

impl Cursor {
    pub(crate) fn new(pattern: &str, before_sequence: u64) -> Self {
        Self { pattern: pattern.into(), before_sequence, next: literal_prefix(pattern).to_vec() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) enum Progress {
    Finished,
    /// The receiver has no room.
    Refused,
    /// The lock has been held long enough.
    Interrupted,
}

enum Skip<'a> {
    ToNextEntry,
    To([&'a [u8]; 3]),
    ToEnd,
}

/// Where the next match can be, given a `topic` that does not match. So `+/status` costs a step
/// per device, and not one per retained message.
fn next_candidate<'a>(pattern: &'a str, topic: &'a [u8]) -> Skip<'a> {
    if topic.starts_with(b"$") && pattern.starts_with(['+', '#']) {
        return Skip::To([b"%", b"", b""]);
    }
    let past = |parent: &'a [u8]| match parent.split_last() {
        Some((_, level)) => Skip::To([level, AFTER_SEPARATOR, b""]),
        None => Skip::ToEnd,
    };
    let mut start = 0;
    for wanted in pattern.split('/').map(str::as_bytes) {
        let Some((parent, rest)) = topic.split_at_checked(start) else {
            return Skip::ToNextEntry;
        };
        let level = rest.split(|&byte| byte == b'/').next().unwrap_or(rest);
        if wanted != b"+" && level != wanted {
            return if rest < wanted {
                Skip::To([parent, wanted, b""])
            } else if rest.strip_prefix(wanted).is_some_and(|more| more < b"/".as_slice()) {
                Skip::To([parent, wanted, b"/"])
            } else {
                past(parent)
            };
        }
        start += level.len() + 1;
    }
    topic.get(..start).map_or(Skip::ToNextEntry, past)
}

impl Borrow<[u8]> for Retained {
    fn borrow(&self) -> &[u8] {
        self.topic()
    }
}

impl Ord for Retained {
    fn cmp(&self, other: &Self) -> Ordering {
        self.topic().cmp(other.topic())
    }
}

impl PartialOrd for Retained {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Retained {
    fn eq(&self, other: &Self) -> bool {
        self.topic() == other.topic()
    }
}

impl Eq for Retained {}

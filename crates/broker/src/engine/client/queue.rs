//! What waits for one session, in one order: messages, replays of retained messages, and stretches
//! of messages that are on disk only.

use std::collections::VecDeque;
use std::mem;

use dunlin_codec::QoS;

use super::stretches::Stretches;
use crate::config::QueueFullPolicy;
use crate::engine::message::{Message, Weight};
use crate::engine::on_demand::Empty;
use crate::engine::routing::{Cursor, Terms};
use crate::journal::IdRanges;
use crate::journal::record::Id;

/// One message for one session.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub(crate) message: Message,
    pub(crate) terms: Terms,
}

impl Delivery {
    pub(crate) fn is_stored(&self) -> bool {
        self.terms.stored_as != Terms::NOT_STORED
    }

    /// Whether stored messages may join a stretch ahead of it. Order holds per QoS of publishing,
    /// but a subscriber would end on a retained message that came late, and a will, which awaits
    /// the journal, precedes what its client sends next.
    fn may_be_passed(&self) -> bool {
        let view = self.message.view();
        view.qos == QoS::AtMostOnce
            && !(view.retain || self.is_stored() || self.terms.awaits_journal)
    }

    #[inline]
    pub(crate) fn weight(&self) -> Weight {
        let mut weight = self.message.weight();
        let bytes = size_of_val(self.terms.identifiers.as_slice());
        weight += Weight { bytes, own_bytes: bytes };
        weight
    }
}

/// The retained messages for a new subscription. They are read when there is room for them, so
/// they take no place in the queue, and live messages wait behind them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Replay {
    pub(crate) cursor: Cursor,
    pub(crate) granted: QoS,
    pub(crate) identifier: u32,
    pub(crate) no_local: bool,
}

impl Replay {
    /// It cannot be dropped, so it counts with the subscriptions and not with the messages.
    pub(crate) fn held_bytes(pattern: &str) -> usize {
        size_of::<Entry>() + size_of::<Self>() + 2 * pattern.len()
    }
}

#[derive(Debug)]
pub(crate) enum Entry {
    Message(Delivery),
    /// One or more. They are one entry, so that a search for a message does not pass each of them.
    Replays(VecDeque<Replay>),
    /// The place of the next of the queue's stretches.
    OnDisk,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    entries: VecDeque<Entry>,
    /// The messages in memory: their number, the shared and the stored among them, their weight.
    message_count: usize,
    shared_count: usize,
    stored_count: usize,
    weight: Weight,
    replay_count: usize,
    replay_bytes: usize,
    on_disk: Option<Box<Stretches>>,
}

impl Empty for Queue {
    const EMPTY: &Self = &Self {
        entries: VecDeque::new(),
        message_count: 0,
        shared_count: 0,
        stored_count: 0,
        weight: Weight::NONE,
        replay_count: 0,
        replay_bytes: 0,
        on_disk: None,
    };
}

impl Queue {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn weight(&self) -> Weight {
        let bytes = self.on_disk.as_ref().map_or(0, |all| all.held_bytes());
        let mut weight = self.weight;
        weight += Weight { bytes, own_bytes: bytes };
        weight
    }

    /// In memory and on disk.
    pub(crate) fn message_count(&self) -> u64 {
        self.message_count as u64 + self.on_disk.as_ref().map_or(0, |all| all.message_count())
    }

    pub(crate) fn count_on_disk_only(&self) -> u64 {
        self.message_count() - self.message_count as u64
    }

    pub(crate) fn unstored_count(&self) -> u64 {
        (self.message_count - self.stored_count) as u64
    }

    pub(crate) fn bytes_in_memory(&self) -> usize {
        self.weight.bytes
    }

    /// In memory and on disk.
    pub(crate) fn total_bytes(&self) -> u64 {
        self.weight.bytes as u64 + self.on_disk.as_ref().map_or(0, |all| all.message_bytes())
    }

    pub(crate) fn replay_bytes(&self) -> usize {
        self.replay_bytes
    }

    pub(crate) fn replay_count(&self) -> usize {
        self.replay_count
    }

    /// Whether it has replays, and messages that are not stored, besides some on disk only.
    #[cfg(test)]
    pub(crate) fn mixture(&self) -> (bool, bool) {
        let is_spilled = self.on_disk.is_some();
        (
            is_spilled && self.replay_count() > 0,
            is_spilled && self.message_count > self.stored_count,
        )
    }

    pub(crate) fn reserve(&mut self, entries: usize) {
        self.entries.reserve_exact(entries);
    }

    pub(crate) fn push(&mut self, entry: Entry) {
        if let Some(stretches) = &mut self.on_disk
            && !entry.as_message().is_some_and(Delivery::may_be_passed)
        {
            stretches.close();
        }
        self.count(&entry);
        self.entries.push_back(entry);
        self.join_replays(self.entries.len() - 1);
    }

    pub(crate) fn push_replay(&mut self, replay: Replay) {
        self.push(Entry::Replays([replay].into()));
    }

    /// Takes out the replay that is at the front.
    pub(crate) fn finish_replay(&mut self) {
        match self.entries.front_mut() {
            Some(Entry::Replays(run)) if run.len() > 1 => {
                self.replay_count -= 1;
                self.replay_bytes -= Replay::held_bytes(&run[0].cursor.pattern);
                run.pop_front();
                shrink(run);
            }
            _ => _ = self.pop(),
        }
    }

    /// Whether the next stored message is to be left on disk only.
    pub(crate) fn is_spilling(&self, head_bytes: usize) -> bool {
        self.weight.bytes >= head_bytes || self.on_disk.as_ref().is_some_and(|all| all.is_open())
    }

    /// Adds a message that is stored as `id`, without keeping it in memory.
    pub(crate) fn push_on_disk(&mut self, id: Id, content_bytes: usize) {
        if self.on_disk.get_or_insert_default().add(id, content_bytes) {
            self.entries.push_back(Entry::OnDisk);
        }
    }

    /// Lets go of every message that is on disk too, and returns whether there was any.
    pub(crate) fn spill(&mut self) -> bool {
        if self.stored_count == 0 {
            return false;
        }
        let Self { entries, on_disk, .. } = mem::take(self);
        let (stretches, mut earlier) = on_disk.unwrap_or_default().take_apart();
        self.on_disk = Some(Box::new(stretches));
        for entry in entries {
            match entry {
                Entry::Message(one) if one.is_stored() => {
                    self.push_on_disk(one.terms.stored_as, one.message.view().content_bytes());
                }
                Entry::OnDisk => {
                    self.push(Entry::OnDisk);
                    self.on_disk.get_or_insert_default().put_back(earlier.pop_front());
                }
                entry => self.push(entry),
            }
        }
        true
    }

    /// Fills an empty queue with all that the store has up to id `last`, and the replays among it.
    pub(crate) fn restore(
        &mut self,
        count: u64,
        content_bytes: u64,
        replays: impl Iterator<Item = Replay>,
        last: Id,
    ) {
        self.on_disk = (count > 0).then(|| Box::new(Stretches::restored(count, content_bytes)));
        let mut first = 0;
        for replay in replays.map(Some).chain([None]) {
            let end = replay.as_ref().map_or(last, |replay| replay.cursor.before_sequence);
            if let Some(stretches) = &mut self.on_disk {
                stretches.add_restored(first, end);
                self.entries.push_back(Entry::OnDisk);
            }
            first = end;
            replay.into_iter().for_each(|replay| self.push_replay(replay));
        }
    }

    /// What to ask the store for, if the oldest messages are there only and no read is under way.
    pub(crate) fn begin_read(&mut self) -> Option<(IdRanges, bool)> {
        if self.is_oldest_on_disk() { self.on_disk.as_mut()?.begin_read() } else { None }
    }

    /// Takes in the answer to [`Self::begin_read`]. `next` is where the stretch goes on, if it does.
    pub(crate) fn finish_read(&mut self, deliveries: Vec<Delivery>, next: Option<Id>) {
        let at = self.entries.iter().position(|entry| matches!(entry, Entry::OnDisk));
        let Some((at, stretches)) = at.zip(self.on_disk.as_mut()) else { return };
        stretches
            .finish_read(deliveries.iter().map(|one| one.message.view().content_bytes()), next);
        if stretches.len() == 0 {
            self.on_disk = None;
        }
        let mut head: Vec<_> = self.entries.drain(..at).collect();
        if next.is_none() {
            self.entries.pop_front();
        }
        for entry in deliveries.into_iter().map(Entry::Message) {
            self.count(&entry);
            head.push(entry);
        }
        head.into_iter().rev().for_each(|entry| self.entries.push_front(entry));
    }

    pub(crate) fn front_mut(&mut self) -> Option<&mut Entry> {
        self.entries.front_mut()
    }

    /// The front must not be on disk.
    pub(crate) fn pop(&mut self) -> Option<Entry> {
        self.remove(0)
    }

    pub(crate) fn is_oldest_on_disk(&self) -> bool {
        self.on_disk.is_some() && matches!(self.oldest(), Some(Entry::OnDisk))
    }

    /// The oldest message, unless it is on disk only.
    pub(crate) fn oldest_message(&self) -> Option<&Delivery> {
        self.oldest()?.as_message()
    }

    fn oldest(&self) -> Option<&Entry> {
        self.entries.iter().find(|entry| !matches!(entry, Entry::Replays(_)))
    }

    /// Of those in memory.
    pub(crate) fn pop_oldest_message(&mut self) -> Option<Delivery> {
        let at = self.entries.iter().position(|entry| entry.as_message().is_some())?;
        self.remove(at)?.into_message()
    }

    /// Drops messages that are in memory until they weigh at most `goal_bytes`. Returns how many.
    pub(crate) fn drop_down_to(&mut self, goal_bytes: usize, policy: QueueFullPolicy) -> u64 {
        let is_from_front = policy == QueueFullPolicy::DropOldest;
        let (earlier_count, mut staying) = (self.message_count, Vec::new());
        while self.weight.bytes > goal_bytes {
            match if is_from_front { self.entries.pop_front() } else { self.entries.pop_back() } {
                Some(entry @ Entry::Message(_)) => self.uncount(&entry),
                Some(entry) => staying.push(entry),
                None => break,
            }
        }
        for entry in staying.into_iter().rev() {
            let at = if is_from_front { 0 } else { self.entries.len() };
            self.entries.insert(at, entry);
            self.join_replays(at.max(1));
        }
        shrink(&mut self.entries);
        (earlier_count - self.message_count) as u64
    }

    /// Of those in memory.
    #[cfg(feature = "console")]
    pub(crate) fn pop_newest_message(&mut self) -> Option<Delivery> {
        let at = self.entries.iter().rposition(|entry| entry.as_message().is_some())?;
        self.remove(at)?.into_message()
    }

    /// Takes out the messages in memory, of shared subscriptions, that `leaves` picks.
    pub(crate) fn extract_shared(&mut self, leaves: impl Fn(&Delivery) -> bool) -> Vec<Delivery> {
        let mut left = Vec::new();
        if self.shared_count == 0 {
            return left;
        }
        for entry in mem::take(&mut self.entries) {
            if entry.as_message().is_some_and(&leaves) {
                self.uncount(&entry);
                left.extend(entry.into_message());
            } else {
                self.entries.push_back(entry);
                self.join_replays(self.entries.len() - 1);
            }
        }
        left
    }

    /// Takes out the replays, and returns the ids that they are stored under.
    #[cfg(feature = "bridges")]
    pub(crate) fn withdraw_replays(&mut self) -> Vec<Id> {
        let mut ids = Vec::new();
        (self.replay_count, self.replay_bytes) = (0, 0);
        self.entries.retain(|entry| {
            let Entry::Replays(run) = entry else { return true };
            ids.extend(run.iter().map(|replay| replay.cursor.before_sequence));
            false
        });
        ids
    }

    fn remove(&mut self, at: usize) -> Option<Entry> {
        let entry = self.entries.remove(at)?;
        self.uncount(&entry);
        self.join_replays(at);
        shrink(&mut self.entries);
        Some(entry)
    }

    /// Makes one entry of those at and before `at`, if both are replays.
    #[inline]
    fn join_replays(&mut self, at: usize) {
        if self.replay_count < 2 || at == 0 || at >= self.entries.len() {
            return;
        }
        let mut both = self.entries.range_mut(at - 1..=at);
        if let (Some(Entry::Replays(earlier)), Some(Entry::Replays(later))) =
            (both.next(), both.next())
        {
            // The shorter one moves.
            if earlier.len() < later.len() {
                earlier.drain(..).rev().for_each(|replay| later.push_front(replay));
                mem::swap(earlier, later);
            }
            earlier.append(later);
            self.entries.remove(at);
        }
    }

    fn count(&mut self, entry: &Entry) {
        match entry {
            Entry::Message(delivery) => {
                self.message_count += 1;
                self.stored_count += usize::from(delivery.is_stored());
                self.shared_count += usize::from(delivery.terms.group.is_some());
                self.weight += delivery.weight();
            }
            Entry::Replays(run) => {
                self.replay_count += run.len();
                self.replay_bytes += bytes_of(run);
            }
            Entry::OnDisk => {}
        }
    }

    fn uncount(&mut self, entry: &Entry) {
        match entry {
            Entry::Message(delivery) => {
                self.message_count -= 1;
                self.stored_count -= usize::from(delivery.is_stored());
                self.shared_count -= usize::from(delivery.terms.group.is_some());
                self.weight -= delivery.weight();
            }
            Entry::Replays(run) => {
                self.replay_count -= run.len();
                self.replay_bytes -= bytes_of(run);
            }
            Entry::OnDisk => {}
        }
    }
}

fn bytes_of(run: &VecDeque<Replay>) -> usize {
    run.iter().map(|replay| Replay::held_bytes(&replay.cursor.pattern)).sum()
}

/// Only what is in a list is charged, so it must not keep much more room than that takes.
fn shrink<T>(list: &mut VecDeque<T>) {
    const SLACK: usize = 8;
    if list.is_empty() || list.capacity() > 3 * list.len() + SLACK {
        list.shrink_to(list.len() + list.len() / 2);
    }
}

impl Entry {
    fn as_message(&self) -> Option<&Delivery> {
        if let Self::Message(delivery) = self { Some(delivery) } else { None }
    }

    fn into_message(self) -> Option<Delivery> {
        if let Self::Message(delivery) = self { Some(delivery) } else { None }
    }
}

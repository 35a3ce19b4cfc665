//! The subscriptions of all workers, by filter.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dunlin_codec::TopicFilter;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use slab::Slab;

use super::group::{Group, Groups};
use super::subscriber::{SessionKey, Subscriber};
use super::trie::{Branches, Trie};
use crate::access::Rights;
use crate::bounds::{SHORT_WAIT_US, SHORT_WAIT_WORK, TURN_WORK};

/// Names a filter for as long as somebody subscribes to it.
pub(crate) type FilterId = u32;

/// Changes are remembered per hash of their filter's literal prefix, in this many buckets.
const CHANGE_BUCKETS: usize = 4096;

/// A hash for numbers that the broker picks itself.
pub(in crate::engine) fn spread(number: u64) -> u64 {
    number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26)
}

#[derive(Debug, Default)]
pub(in crate::engine) struct SubscriptionIndex {
    /// A copy of the filters' generation, so that a cached route is checked without the lock.
    generation: AtomicU64,
    filters: RwLock<Filters>,
}

impl SubscriptionIndex {
    #[inline]
    pub(in crate::engine) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(in crate::engine) fn read(&self) -> RwLockReadGuard<'_, Filters> {
        self.filters.read()
    }

    /// Every worker routes by the change as soon as this returns.
    pub(in crate::engine) fn change<T>(&self, change: impl FnOnce(&mut Filters) -> T) -> T {
        self.apply(self.filters.write(), change)
    }

    /// For a change that clients can cause in any number. Each might wait for a long match, so the
    /// wait is added to `work`.
    pub(in crate::engine) fn change_counting<T>(
        &self,
        work: &mut usize,
        change: impl FnOnce(&mut Filters) -> T,
    ) -> T {
        let soon = self.filters.try_write().or_else(|| {
            *work += SHORT_WAIT_WORK;
            self.filters.try_write_for(Duration::from_micros(SHORT_WAIT_US))
        });
        let filters = soon.unwrap_or_else(|| {
            *work += TURN_WORK;
            self.filters.write()
        });
        self.apply(filters, change)
    }

    fn apply<T>(
        &self,
        mut filters: RwLockWriteGuard<'_, Filters>,
        change: impl FnOnce(&mut Filters) -> T,
    ) -> T {
        let result = change(&mut filters);
        self.generation.store(filters.generation, Ordering::Release);
        result
    }
}

#[derive(Debug)]
pub(in crate::engine) struct Filters {
    entries: Slab<Filter>,
    /// Holds every filter. A topic has no wildcards, so looking one up finds only an exact filter.
    by_pattern: HashTable<FilterId>,
    with_wildcards: Trie,
    hasher: RandomState,
    /// By incarnation, the rights of the sessions that do not have them all.
    readers: HashMap<u64, Arc<dyn Rights>, RandomState>,
    /// Counts changes.
    generation: u64,
    last_change: Box<[u64]>,
}

#[derive(Debug)]
struct Filter {
    pattern: Box<str>,
    subscribers: Subscribers,
    groups: Groups,
}

/// Most filters have one subscriber, and a few have a whole fleet that may all leave at once.
#[derive(Debug)]
enum Subscribers {
    Few(Option<Subscriber>),
    Many(Box<HashTable<Subscriber>>),
}

/// The result of a match. It is reused, so that matching allocates nothing.
#[derive(Debug, Default)]
pub(super) struct Matches {
    /// Sorted, so that one worker's and one session's subscriptions stand together.
    pub(super) subscribers: Vec<Subscriber>,
    pub(super) groups: Vec<Arc<Group>>,
    branches: Branches,
}

impl Default for Filters {
    fn default() -> Self {
        Self {
            entries: Slab::new(),
            by_pattern: HashTable::new(),
            with_wildcards: Trie::default(),
            hasher: RandomState::default(),
            readers: HashMap::default(),
            generation: 0,
            last_change: vec![0; CHANGE_BUCKETS].into(),
        }
    }
}

impl Filters {
    pub(in crate::engine) fn find(&self, pattern: &[u8]) -> Option<FilterId> {
        let is_it = |&id: &FilterId| self.pattern(id).as_bytes() == pattern;
        self.by_pattern.find(self.hasher.hash_one(pattern), is_it).copied()
    }

    pub(in crate::engine) fn pattern(&self, id: FilterId) -> &str {
        &self.entries[id as usize].pattern
    }

    /// Adds a subscription, or replaces the session's earlier one [MQTT-3.8.4-3].
    pub(in crate::engine) fn subscribe(&mut self, pattern: &str, new: Subscriber) -> FilterId {
        let id = self.find_or_add(pattern);
        self.replace(id, new);
        id
    }

    pub(in crate::engine) fn replace(&mut self, id: FilterId, new: Subscriber) {
        self.entries[id as usize].subscribers.insert(new);
        self.note_change(id);
    }

    /// The shared subscription with this whole filter, if it has members.
    pub(in crate::engine) fn group(&self, text: &str) -> Option<Arc<Group>> {
        let filter = TopicFilter::new(text).ok().filter(|one| one.share_name().is_some())?;
        self.entries[self.find(filter.pattern().as_bytes())? as usize].groups.get(text).cloned()
    }

    pub(in crate::engine) fn is_restricted(&self, session: SessionKey) -> bool {
        self.readers.contains_key(&session.incarnation)
    }

    /// Removes every subscription, and outdates every route.
    pub(in crate::engine) fn clear(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
        self.last_change.fill(self.generation);
    }

    pub(in crate::engine) fn unsubscribe(&mut self, id: FilterId, session: SessionKey) {
        self.entries[id as usize].subscribers.remove(session);
        self.note_change(id);
        self.remove_if_unused(id);
    }

    pub(in crate::engine) fn join(
        &mut self,
        filter: TopicFilter<'_>,
        member: Subscriber,
    ) -> Arc<Group> {
        let id = self.find_or_add(filter.pattern());
        let groups = &mut self.entries[id as usize].groups;
        let group = match groups.get(filter.as_str()) {
            Some(group) => Arc::clone(group),
            None => {
                let group = Arc::new(Group::new(filter.as_str(), id));
                groups.insert(Arc::clone(&group.text), Arc::clone(&group));
                self.note_change(id);
                group
            }
        };
        group.join(member, self.readers.get(&member.session.incarnation).cloned());
        group
    }

    pub(in crate::engine) fn leave(&mut self, group: &Group, session: SessionKey) {
        if group.leave(session) {
            self.entries[group.filter as usize].groups.remove(&group.text);
            self.note_change(group.filter);
            self.remove_if_unused(group.filter);
        }
    }

    /// Gives the session with these `filters` other rights, and returns a new generation.
    pub(in crate::engine) fn set_rights(
        &mut self,
        session: SessionKey,
        rights: Option<Arc<dyn Rights>>,
        filters: impl Iterator<Item = FilterId>,
    ) -> u64 {
        match rights {
            Some(rights) => self.readers.insert(session.incarnation, rights),
            None => self.readers.remove(&session.incarnation),
        };
        filters.for_each(|id| self.note_change(id));
        self.generation += 1;
        self.generation
    }

    /// Fills `matches` for `topic`, and returns the number of steps that it took.
    pub(super) fn collect(&self, topic: &[u8], matches: &mut Matches) -> usize {
        let Matches { subscribers, groups, branches } = matches;
        subscribers.clear();
        groups.clear();
        let mut add = |id: FilterId| {
            let filter = &self.entries[id as usize];
            match &filter.subscribers {
                Subscribers::Few(one) => subscribers.extend(one),
                Subscribers::Many(all) => subscribers.extend(all.iter()),
            }
            groups.extend(filter.groups.values().cloned());
        };
        if let Some(exact) = self.find(topic) {
            add(exact);
        }
        let steps = self.with_wildcards.matches(topic, branches, add);
        if !self.readers.is_empty() {
            let rights_of = |one: &Subscriber| self.readers.get(&one.session.incarnation);
            subscribers.retain(|one| rights_of(one).is_none_or(|rights| rights.may_read(topic)));
        }
        subscribers.sort_unstable_by_key(|one| {
            (one.session.worker, one.session.slot, one.session.incarnation)
        });
        steps
    }

    /// The filters that match `topic`, sorted, whatever their subscribers may read.
    pub(in crate::engine) fn matching(&self, topic: &[u8]) -> Vec<FilterId> {
        let mut found = Vec::from_iter(self.find(topic));
        self.with_wildcards.matches(topic, &mut Branches::default(), |id| found.push(id));
        found.sort_unstable();
        found
    }

    pub(in crate::engine) fn subscriber(
        &self,
        id: FilterId,
        session: SessionKey,
    ) -> Option<Subscriber> {
        let is_it = |one: &Subscriber| one.session == session;
        match &self.entries[id as usize].subscribers {
            Subscribers::Few(one) => one.filter(is_it),
            Subscribers::Many(all) => all.find(spread(session.incarnation), is_it).copied(),
        }
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether no filter that could match `topic` has changed since `generation`.
    pub(super) fn is_unchanged(&self, topic: &[u8], generation: u64) -> bool {
        let level_ends = (0..topic.len()).filter(|&at| topic[at] == b'/');
        let mut prefix_lens = [0, topic.len()].into_iter().chain(level_ends);
        prefix_lens.all(|len| self.last_change[self.bucket(&topic[..len])] <= generation)
    }

    fn note_change(&mut self, id: FilterId) {
        let bucket = self.bucket(literal_prefix(self.pattern(id)));
        self.generation += 1;
        self.last_change[bucket] = self.generation;
    }

    fn bucket(&self, prefix: &[u8]) -> usize {
        self.hasher.hash_one(prefix) as usize % CHANGE_BUCKETS
    }

    fn find_or_add(&mut self, pattern: &str) -> FilterId {
        if let Some(id) = self.find(pattern.as_bytes()) {
            return id;
        }
        let subscribers = Subscribers::Few(None);
        let filter = Filter { pattern: pattern.into(), subscribers, groups: Groups::default() };
        let id = self.entries.insert(filter) as FilterId;
        let hash_of =
            |&id: &FilterId| self.hasher.hash_one(self.entries[id as usize].pattern.as_bytes());
        self.by_pattern.insert_unique(hash_of(&id), id, hash_of);
        if first_wildcard(pattern).is_some() {
            self.with_wildcards.insert(pattern, id);
        }
        id
    }

    fn remove_if_unused(&mut self, id: FilterId) {
        let filter = &self.entries[id as usize];
        if !matches!(filter.subscribers, Subscribers::Few(None)) || !filter.groups.is_empty() {
            return;
        }
        let pattern = self.entries.remove(id as usize).pattern;
        let hash = self.hasher.hash_one(pattern.as_bytes());
        if let Ok(entry) = self.by_pattern.find_entry(hash, |&other| other == id) {
            entry.remove();
        }
        if first_wildcard(&pattern).is_some() {
            self.with_wildcards.remove(&pattern);
        }
    }

    #[cfg(test)]
    pub(in crate::engine) fn is_empty(&self) -> bool {
        self.readers.is_empty()
            && self.entries.is_empty()
            && self.by_pattern.is_empty()
            && self.with_wildcards.is_empty()
    }
}

/// In a valid filter, `#` is last.
pub(in crate::engine) fn first_wildcard(pattern: &str) -> Option<usize> {
    // A search for one character is many times faster than for either.
    pattern.find('+').or_else(|| pattern.find('#'))
}

/// What every topic that matches `pattern` starts with. `a/#` also matches `a`.
pub(super) fn literal_prefix(pattern: &str) -> &[u8] {
    let len = first_wildcard(pattern).map_or(pattern.len(), |at| at.saturating_sub(1));
    &pattern.as_bytes()[..len]
}

impl Subscribers {
    fn hash_of(subscriber: &Subscriber) -> u64 {
        spread(subscriber.session.incarnation)
    }

    fn insert(&mut self, new: Subscriber) {
        match self {
            Self::Few(Some(other)) if !other.session.is_session_of(new.session) => {
                let both = [*other, new];
                *self = Self::Many(Box::default());
                both.into_iter().for_each(|subscriber| self.insert(subscriber));
            }
            Self::Few(one) => *one = Some(new),
            Self::Many(all) => {
                all.entry(
                    Self::hash_of(&new),
                    |old| old.session.is_session_of(new.session),
                    Self::hash_of,
                )
                .insert(new);
            }
        }
    }

    fn remove(&mut self, session: SessionKey) {
        match self {
            Self::Few(one) => _ = one.take_if(|one| one.session == session),
            Self::Many(all) => {
                let is_it = |one: &Subscriber| one.session == session;
                if let Ok(entry) = all.find_entry(spread(session.incarnation), is_it) {
                    entry.remove();
                }
                if all.len() <= 1 {
                    *self = Self::Few(all.iter().next().copied());
                } else if all.len() < all.capacity() / 8 {
                    // A match walks the whole table, empty places too.
                    all.shrink_to_fit(Self::hash_of);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn waiting_for_a_match_is_work() {
        let (index, mut work) = (SubscriptionIndex::default(), 0);
        index.change_counting(&mut work, |_| {});
        assert_eq!(work, 0);
        thread::scope(|scope| {
            let matching = index.read();
            scope.spawn(|| index.change_counting(&mut work, |_| {}));
            // A writer that waits keeps new readers out.
            while index.filters.try_read().is_some() {
                thread::yield_now();
            }
            drop(matching);
        });
        assert!(work >= SHORT_WAIT_WORK);
    }
}

//! Counts publishes that reach nobody and subscriptions that are refused, by client and in all.
//!
//! Neither is a drop, but many of them show a mistyped topic, or a client that probes.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use tracing::{info, warn};

use crate::engine::Engine;
use crate::engine::client::SessionSlot;
use crate::engine::time::Hush;
use crate::printable::Printable;

#[derive(Clone, Copy, Debug)]
pub(in crate::engine) enum Miss {
    Publish,
    Subscription,
}

/// One session's, for each [`Miss`].
#[derive(Debug, Default)]
pub(in crate::engine) struct Misses([Tally; 2]);

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    count: u64,
    reported: u64,
    hush: Hush,
}

#[derive(Debug)]
pub(super) struct Totals {
    workers: Vec<WorkerTotals>,
    running_workers: AtomicUsize,
}

/// On a cache line of its own, because its worker may write it for every message.
#[derive(Debug, Default)]
#[repr(align(128))]
struct WorkerTotals([AtomicU64; 2]);

impl Totals {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            workers: (0..workers).map(|_| WorkerTotals::default()).collect(),
            running_workers: AtomicUsize::new(workers),
        }
    }

    pub(super) fn of(&self, miss: Miss) -> u64 {
        self.workers.iter().map(|totals| totals.0[miss as usize].load(Ordering::Relaxed)).sum()
    }
}

impl Engine {
    #[inline(never)]
    pub(in crate::engine) fn count_unwanted(&mut self, slot: SessionSlot, topic: &[u8]) {
        if self.count_miss(slot, Miss::Publish) && self.notes.unwanted_lines.take(self.clients.now)
        {
            let (counts, topic) = (self.report(slot, Miss::Publish), Printable(topic));
            let client = Printable(&*self.clients.sessions[slot].identity.client_id);
            info!("Message of client {client} to '{topic}' reached no subscriber; {counts}.");
        }
    }

    pub(in crate::engine) fn count_refused_subscription(
        &mut self,
        slot: SessionSlot,
        filter: &str,
        why: impl Display,
    ) {
        if self.count_miss(slot, Miss::Subscription) {
            let (counts, filter) = (self.report(slot, Miss::Subscription), Printable(filter));
            let client = Printable(&*self.clients.sessions[slot].identity.client_id);
            warn!("Subscription of client {client} to '{filter}' refused: {why}; {counts}.");
        }
    }

    /// The last report, when a session ends.
    pub(in crate::engine) fn finish_misses(&mut self, slot: SessionSlot) {
        let session = &mut self.clients.sessions[slot];
        let Some(Misses([publishes, subscriptions])) = session.misses.take().map(|boxed| *boxed)
        else {
            return;
        };
        if subscriptions.count > subscriptions.reported
            || publishes.count > publishes.reported
                && self.notes.unwanted_lines.take(self.clients.now)
        {
            let client = Printable(&*session.identity.client_id);
            info!("Totals of client {client}: {}.", Sums(publishes.count, subscriptions.count));
        }
    }

    /// The last worker to stop reports for all.
    pub(in crate::engine) fn report_total_misses(&self) {
        let totals = &self.shared.watch.misses;
        if totals.running_workers.fetch_sub(1, Ordering::AcqRel) == 1 {
            let sums = Sums(totals.of(Miss::Publish), totals.of(Miss::Subscription));
            if sums.0 + sums.1 > 0 {
                info!("Totals of all clients: {sums}.");
            }
        }
    }

    /// Returns whether it is time to report on this client.
    #[inline]
    fn count_miss(&mut self, slot: SessionSlot, miss: Miss) -> bool {
        // It has one writer, and so needs no locked instruction.
        let total = &self.shared.watch.misses.workers[usize::from(self.worker)].0[miss as usize];
        total.store(total.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        let tally =
            &mut self.clients.sessions[slot].misses.get_or_insert_default().0[miss as usize];
        tally.count += 1;
        tally.hush.allows(self.clients.now)
    }

    #[cold]
    fn report(&mut self, slot: SessionSlot, miss: Miss) -> String {
        let tally =
            &mut self.clients.sessions[slot].misses.get_or_insert_default().0[miss as usize];
        tally.reported = tally.count;
        format!("{} so far, and {} of all clients", tally.count, self.shared.watch.misses.of(miss))
    }
}

struct Sums(u64, u64);

impl Display for Sums {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} messages without a subscriber, {} refused subscriptions", self.0, self.1)
    }
}

//! What counts towards `memory_limit`.
//!
//! Sessions, subscriptions and retained messages have budgets of their own and are refused beyond
//! them. Everything else can be [given up](shed).

mod shed;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

pub(super) use shed::{Shedding, Survey};

use super::message::MessageMaker;
use super::shared::{Counter, WorkerId};
use crate::config::Config;

/// On a cache line of its own, because its worker writes it in every turn.
#[derive(Debug, Default)]
#[repr(align(128))]
struct WorkerBytes(AtomicUsize);

#[derive(Debug)]
pub(super) struct Memory {
    limit_bytes: usize,
    workers: Vec<WorkerBytes>,
    large_bytes: Arc<AtomicUsize>,
    retained_bytes: AtomicUsize,
    session_bytes: Counter,
    /// From the start of a survey until its holders have given way.
    is_surveying: AtomicBool,
    /// No survey starts before this time.
    paused_until: AtomicU64,
}

impl Memory {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            limit_bytes: config.limits.memory_bytes,
            workers: (0..config.worker_threads).map(|_| WorkerBytes::default()).collect(),
            large_bytes: Arc::default(),
            retained_bytes: AtomicUsize::new(0),
            session_bytes: Counter::default(),
            is_surveying: AtomicBool::new(false),
            paused_until: AtomicU64::new(0),
        }
    }

    pub(super) fn message_maker(&self) -> MessageMaker {
        MessageMaker::new(Arc::clone(&self.large_bytes))
    }

    /// Takes from the budget for sessions and subscriptions, if it has that much left.
    pub(super) fn reserve(&self, bytes: usize) -> bool {
        bytes == 0 || self.session_bytes.take(bytes, self.limit_bytes / 4)
    }

    /// Whether a session may grow by this. The last quarter of the budget is for new sessions.
    pub(super) fn has_room_for(&self, bytes: usize) -> bool {
        self.session_bytes.used() + bytes <= self.limit_bytes / 16 * 3
    }

    /// What one session's subscriptions may take.
    pub(super) fn subscriber_bytes(&self) -> usize {
        self.limit_bytes / 16
    }

    /// Takes from that budget whatever it has left, for what has been granted already.
    pub(super) fn insist(&self, bytes: usize) {
        self.session_bytes.insist(bytes);
    }

    pub(super) fn release(&self, bytes: usize) {
        self.session_bytes.give_back(bytes);
    }

    pub(super) fn set_retained_bytes(&self, bytes: usize) {
        self.retained_bytes.store(bytes, Ordering::Relaxed);
    }

    pub(super) fn set_worker_bytes(&self, worker: WorkerId, bytes: usize) {
        self.workers[usize::from(worker)].0.store(bytes, Ordering::Relaxed);
    }

    pub(super) fn used_bytes(&self) -> usize {
        let workers = self.workers.iter().map(|worker| &worker.0);
        let counters = workers.chain([&*self.large_bytes, &self.retained_bytes]);
        self.session_bytes.used() + counters.map(|one| one.load(Ordering::Relaxed)).sum::<usize>()
    }

    /// What is to be freed. Going an eighth below the limit makes surveys rare.
    fn excess_bytes(&self) -> usize {
        self.used_bytes().saturating_sub(self.limit_bytes - self.limit_bytes / 8)
    }

    /// Whether freeing memory cannot wait for another turn.
    fn is_far_over(&self) -> bool {
        self.used_bytes().saturating_sub(self.limit_bytes) > self.limit_bytes / 16
    }
}

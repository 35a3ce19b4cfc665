//! What tests may ask about an engine's insides.

use std::sync::Arc;

use super::client::Wait;
use super::{ConnectionId, Engine, Millis, Shared};
use crate::access::Policy;
use crate::config::Config;

impl Engine {
    /// Whether mail that has come waits for a retained publish that has not.
    pub(crate) fn awaits_ticket(&self) -> bool {
        self.router.exchange.is_stalled()
    }

    pub(crate) fn awaits_credit(&self, id: ConnectionId) -> bool {
        self.clients.connections.get(id).is_some_and(|one| one.wait == Some(Wait::Credit))
    }

    pub(crate) fn awaits_retained(&self, id: ConnectionId) -> bool {
        self.clients.connections.get(id).is_some_and(|one| one.wait == Some(Wait::Retained))
    }

    pub(crate) fn has_orphans(&self) -> bool {
        !self.clients.orphans.is_empty()
    }

    pub(crate) fn has_unsubmitted(&self) -> bool {
        self.clients.journal.has_unsubmitted()
    }

    pub(crate) fn is_journal_backed_up(&self) -> bool {
        self.clients.journal.is_backed_up()
    }

    /// Acts as at `memory_limit`, so stored queues spill. With no real excess, nothing is dropped.
    /// Returns whether that freed memory on this worker.
    pub(crate) fn feign_memory_shortage(&mut self) -> bool {
        let held_bytes = self.clients.held_bytes;
        self.start_survey();
        self.clients.held_bytes < held_bytes
    }

    /// Whether a queue has messages on disk only and a replay, and whether one has those and a
    /// message that is not stored.
    pub(crate) fn mixed_queues(&self) -> (bool, bool) {
        let mixtures = self.clients.sessions.iter().map(|session| session.queue.mixture());
        mixtures.fold((false, false), |all, one| (all.0 | one.0, all.1 | one.1))
    }

    /// What it still holds, of all that must go with the last client and the last session.
    pub(crate) fn leftovers(&self) -> Vec<&'static str> {
        named([
            ("connections", self.clients.connections.iter().next().is_some()),
            ("seats in the lobby", self.lobby.loiterers(Millis::NEVER).next().is_some()),
            ("sessions", self.clients.sessions.iter().next().is_some()),
            ("client ids", !self.sessions_by_id.is_empty()),
            ("timers or work", self.poll_timeout().is_some()),
            ("stalled mail", self.awaits_ticket()),
            ("a full channel", self.router.exchange.is_full()),
            ("awaited pages", self.clients.pages_awaited > 0 || !self.clients.reads.is_empty()),
            ("an awaited record", self.clients.journal.demanded().is_some()),
            ("charged bytes", self.clients.held_bytes > 0),
        ])
    }
}

impl Shared {
    /// Like [`Engine::leftovers`]. Retained messages may stay.
    pub(crate) fn leftovers(&self) -> Vec<&'static str> {
        let retained_bytes = self.retained.read().recount_bytes();
        named([
            ("subscriptions", !self.index.read().is_empty()),
            ("memory that is not retained messages", self.memory.used_bytes() != retained_bytes),
        ])
    }
}

fn named(checks: impl IntoIterator<Item = (&'static str, bool)>) -> Vec<&'static str> {
    checks.into_iter().filter_map(|(name, applies)| applies.then_some(name)).collect()
}

impl Policy {
    pub(crate) fn of(config: Config) -> Arc<Self> {
        Arc::new(Self::load(config, None).expect("it names no files"))
    }
}

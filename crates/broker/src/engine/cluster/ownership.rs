//! Client ids and their sessions, coming to this node and leaving it.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use crate::engine::Engine;
use crate::engine::client::{
    Clients, ConnectionId, DropCause, Identity, Replay, SessionSlot, Wait,
};
use crate::engine::protocol::{CloseReason, Stop};
use crate::engine::time::Timer;
use crate::journal::StoredSession;
use crate::journal::note::Note;
use crate::journal::record::{Id, Record};

impl Clients {
    /// A session has left its client id without one.
    pub(in crate::engine) fn vacate(&mut self, client_id: &str) {
        if self.journal.is_shared {
            self.dealings.vacant.insert(client_id.into());
        }
    }
}

impl Engine {
    /// Has a login wait until this node owns its client id.
    pub(in crate::engine) fn claim(
        &mut self,
        id: ConnectionId,
        client_id: &str,
    ) -> Result<(), Stop> {
        let Some(standing) = &self.shared.standing else { return Ok(()) };
        if !standing.takes_clients(self.clients.now) {
            return Err(self.refuse(id, CloseReason::NotInCluster));
        }
        if let Some(slot) = self.find_session(client_id) {
            let must_wait = self.clients.awaits_holder(slot);
            return if must_wait { Err(Stop::Wait(Wait::Retained)) } else { Ok(()) };
        }
        if self.clients.dealings.vacant.contains(client_id) {
            return Ok(());
        }
        let Clients { dealings, journal, connections, .. } = &mut self.clients;
        let waiting = dealings.claims.entry(client_id.into()).or_insert_with(|| {
            journal.note(&Note::Claim { client_id });
            journal.demand();
            Vec::new()
        });
        waiting.retain(|&other| {
            other != id && connections.get(other).is_some_and(|one| one.is_in_lobby())
        });
        waiting.push(id);
        Err(Stop::Wait(Wait::Answer))
    }

    /// This node owns `client_id` now, be it by its claim or because another node has gone. No
    /// message in the session's queue has an id above `last`.
    pub(crate) fn handle_grant(
        &mut self,
        client_id: &str,
        stored: Option<StoredSession<'_>>,
        last: Id,
    ) {
        self.clients.vacate(client_id);
        if let Some(stored) = stored {
            self.adopt_session(stored, last);
        }
        // At once, since another node may be next in line.
        for id in self.clients.dealings.claims.remove(client_id).unwrap_or_default() {
            if self.awaits_claim(id) {
                self.wake(id);
                self.resume(id);
            }
        }
        if let Some(slot) = self.find_session(client_id)
            && self.clients.sessions[slot].connection.is_none()
        {
            self.give_back_to_online_members(slot);
        }
    }

    /// Whether a connection that was listed with a claim is still a login that waits.
    fn awaits_claim(&self, id: ConnectionId) -> bool {
        let connection = self.clients.connections.get(id);
        connection.is_some_and(|one| one.is_in_lobby() && one.wait == Some(Wait::Answer))
    }

    fn adopt_session(&mut self, mut stored: StoredSession<'_>, last: Id) {
        let (session, replays) = (stored.incarnation, mem::take(&mut stored.replays));
        let identity =
            Identity::from_record(stored.state.identity, stored.state.identity.listener.into());
        let slot = self.restore_session(Arc::new(identity), &stored, last);
        // A replay's id is its place among one node's retained messages, so it gets a new one.
        for earlier in replays {
            self.clients.journal.record(&Record::ReplayDone { session, id: earlier.id });
            if let Some(mut replay) = Replay::from_record(&earlier) {
                replay.cursor.before_sequence = self.shared.next_id(self.worker);
                self.clients
                    .journal
                    .record(&Record::Replay { session, replay: replay.to_record() });
                self.clients.sessions[slot].queue.push_replay(replay);
            }
        }
        self.clients.charge_reserve(slot);
        self.resume_absence(slot);
    }

    /// Another node has a client with this id [MQTT-3.1.4-2].
    pub(crate) fn handle_rival(&mut self, client_id: &str) {
        let Some(slot) = self.find_session(client_id) else { return };
        if self.clients.awaits_holder(slot) {
            return self.clients.dealings.rivalled.push(client_id.into());
        }
        if let Some(id) = self.clients.sessions[slot].connection {
            self.close(id, CloseReason::TakenOver);
        }
        if let Some(slot) = self.find_session(client_id) {
            self.let_go(slot);
        }
    }

    pub(in crate::engine) fn answer_waiting_rivals(&mut self) {
        for client_id in mem::take(&mut self.clients.dealings.rivalled) {
            self.handle_rival(&client_id);
        }
    }

    /// Forgets an offline session that goes on elsewhere.
    fn let_go(&mut self, slot: SessionSlot) {
        let session = &mut self.clients.sessions[slot];
        if let Some(will) = &mut session.will {
            self.clients.timers.cancel(Timer::Will(slot), &mut will.due_at);
        }
        // It may be back before their turn has come.
        self.clients.reads.retain(|read| read.session != session.key.incarnation);
        self.shared.mirror_own(session);
        self.shared.memory.release(mem::take(&mut session.subscription_bytes));
        let unstored = session.queue.unstored_count();
        self.clients.count_drops(slot, DropCause::Moved, unstored);
        self.clients.finish_drops(slot);
        self.finish_misses(slot);
        self.remove_session(slot);
    }

    /// Comes last in a turn: nothing may be recorded for a session after its release.
    pub(in crate::engine) fn release_vacant(&mut self) {
        if self.clients.dealings.vacant.is_empty() {
            return;
        }
        for client_id in mem::take(&mut self.clients.dealings.vacant) {
            if self.find_session(&client_id).is_none() {
                self.clients.journal.note(&Note::Release { client_id: &client_id });
                self.clients.journal.demand();
            }
        }
    }

    /// The node is no longer a member. Its sessions are others' now, so it drops them without a
    /// trace, and with them every reply that was waiting for the cluster.
    pub(crate) fn handle_expulsion(&mut self) {
        let slots =
            |engine: &Self| Vec::from_iter(engine.clients.sessions.iter().map(|one| one.key.slot));
        for slot in slots(self) {
            if let Some(mut will) = self.clients.sessions[slot].will.take() {
                self.clients.timers.cancel(Timer::Will(slot), &mut will.due_at);
            }
        }
        let claimants: BTreeSet<_> =
            self.clients.dealings.claims.drain().flat_map(|(_, ids)| ids).collect();
        for id in Vec::from_iter(self.clients.connections.iter().map(|one| one.id)) {
            if claimants.contains(&id) && self.awaits_claim(id) {
                self.refuse(id, CloseReason::NotInCluster);
                self.close(id, CloseReason::NotInCluster);
            } else {
                self.evict(id, CloseReason::LeftCluster);
            }
        }
        slots(self).into_iter().for_each(|slot| self.discard_session(slot, None));
        // The index is about to be cleared, and its ids with it.
        while !self.remains.is_empty() {
            self.remove_remains();
        }
        let clients = &mut self.clients;
        (clients.dealings, clients.orphans, clients.reads, clients.pages_awaited) =
            Default::default();
        clients.journal.abandon();
    }
}

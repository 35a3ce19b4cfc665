//! Puts what a store holds back into the engines, before they serve anybody.

use std::collections::HashSet;
use std::sync::Arc;

use dunlin_codec::{PacketId, QoS};

use crate::engine::client::{
    Awaiting, Delivery, Identity, InFlight, Replay, Session, SessionSlot, Will,
};
use crate::engine::message::MessageView;
use crate::engine::routing::Retained;
use crate::engine::time::{Millis, Timer};
use crate::engine::{Engine, Shared};
use crate::journal::record::{self, Id};
use crate::journal::{Position, Restore, StoredInFlight, StoredSession};

/// Limits are not applied here: what was acknowledged stays, even if a limit has been lowered.
#[derive(Debug)]
pub(crate) struct Restorer<'a> {
    /// Every worker's, in order. There may be more or fewer than when the store was written.
    engines: &'a mut [Engine],
    shared: Arc<Shared>,
    highest_id: Id,
    retained: Vec<Retained>,
    listeners: HashSet<Arc<str>>,
}

impl<'a> Restorer<'a> {
    /// `highest_id` is at least as high as every id and incarnation that was ever stored.
    pub(crate) fn new(engines: &'a mut [Engine], highest_id: Id) -> Self {
        let shared = Arc::clone(&engines[0].shared);
        shared.skip_ids_through(highest_id);
        Self { engines, shared, highest_id, retained: Vec::new(), listeners: HashSet::new() }
    }

    /// Every client is now absent: sessions may expire, and wills come due.
    pub(crate) fn finish(self) {
        let mut retained = self.shared.retained.write();
        retained.restore(self.retained);
        self.shared.memory.set_retained_bytes(retained.own_bytes());
        drop(retained);
        for engine in self.engines {
            let slots: Vec<_> = engine.clients.sessions.iter().map(|one| one.key.slot).collect();
            slots.into_iter().for_each(|slot| engine.resume_absence(slot));
            engine.watch_tree();
        }
    }

    fn identity(&mut self, identity: record::Identity<'_>) -> Arc<Identity> {
        let listener = self.listeners.get(identity.listener).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(identity.listener);
            self.listeners.insert(Arc::clone(&name));
            name
        });
        Arc::new(Identity::from_record(identity, listener))
    }
}

impl Restore for Restorer<'_> {
    fn retained(&mut self, id: Id, message: record::Message<'_>, publisher: record::Identity<'_>) {
        // Neighbouring topics usually have one publisher.
        let last = self.retained.last().map(|last| &last.publisher);
        let publisher = match last.filter(|last| last.to_record() == publisher) {
            Some(same) => Arc::clone(same),
            None => self.identity(publisher),
        };
        let message =
            self.engines[0].clients.buffers.maker.make(&MessageView::from_record(message));
        self.retained.push(Retained { message, sequence: id, publisher, recorded_in: Position(0) });
    }

    fn session(&mut self, stored: StoredSession<'_>) {
        let identity = self.identity(stored.state.identity);
        let home = self.shared.home_of(&identity.client_id);
        self.engines[usize::from(home)].restore_session(identity, &stored, self.highest_id);
    }
}

impl Engine {
    pub(in crate::engine) fn restore_session(
        &mut self,
        identity: Arc<Identity>,
        stored: &StoredSession<'_>,
        last: Id,
    ) -> SessionSlot {
        if let Some(earlier) = self.find_session(&identity.client_id) {
            // Only damage to the store can have lost the record of its end.
            self.clients.sessions[earlier].will = None;
            self.end_session(earlier);
        }
        let slot = self.add_session(identity, stored.incarnation, true);
        let key = self.clients.sessions[slot].key;
        let rights = self.clients.rights_in_absence(&self.clients.sessions[slot].identity);
        self.clients.set_rights(slot, rights);
        self.restore_subscriptions(key, &stored.subscriptions);

        let (session, maker) = (&mut self.clients.sessions[slot], &mut self.clients.buffers.maker);
        let record::SessionState { expiry_secs, expires_at, will, .. } = stored.state;
        session.first_recorded_in = Position(0);
        let mut bridges = self.policy.config.bridges.iter();
        (session.expiry_secs, session.expires_at) =
            if bridges.any(|bridge| *bridge.local_client_id == *session.identity.client_id) {
                (Session::NO_EXPIRY, Millis::NEVER)
            } else {
                let most_secs = self.clients.limits.max_session_expiry_secs;
                (expiry_secs.min(most_secs), Millis::from_record(expires_at))
            };
        session.will = will.map(|will| Box::new(Will::from_record(will, maker)));
        session.base_bytes = Session::base_bytes(&session.identity, session.will.as_deref());
        self.shared.memory.insist(session.base_bytes);
        session.has_place = !session.identity.listener.is_empty();
        self.shared.places.insist(session.has_place.into());
        session.announce_presence();

        let received = stored.received.iter().copied().filter_map(PacketId::new);
        received.for_each(|packet_id| session.received.insert(packet_id));
        for StoredInFlight { id, packet_id, delivery } in &stored.in_flight {
            let Some(packet_id) = PacketId::new(*packet_id) else { continue };
            let kept =
                delivery.as_ref().map(|one| Delivery::from_record(one, &session.groups, maker));
            let awaiting = match kept.as_ref().map(|kept| kept.terms.qos) {
                None => Awaiting::PubComp,
                Some(QoS::ExactlyOnce) => Awaiting::PubRec,
                Some(_) => Awaiting::PubAck,
            };
            let payload_bytes = delivery.as_ref().map_or(0, |one| one.message.payload.len() as u32);
            let stored_as = *id;
            session.window.push(InFlight {
                packet_id,
                awaiting,
                is_stale: true,
                payload_bytes,
                stored_as,
                kept,
            });
        }
        let replays = stored.replays.iter().filter_map(Replay::from_record);
        if stored.queued_count > 0 || !stored.replays.is_empty() {
            session.queue.restore(stored.queued_count, stored.queued_bytes, replays, last);
        }
        self.clients.charge_reserve(slot);
        self.clients.charge_session(slot);
        slot
    }

    /// A client that was connected at a crash left at an unknown time, since an idle broker writes
    /// nothing. Its absence is counted from now, which can end nothing too early.
    pub(in crate::engine) fn resume_absence(&mut self, slot: SessionSlot) {
        let session = &mut self.clients.sessions[slot];
        let due = session.expires_at;
        if session.expiry_secs == 0 {
            return self.end_session(slot);
        }
        if due <= self.clients.now {
            return self.expire_session(slot);
        }
        self.clients.timers.set(Timer::SessionExpiry(slot), &mut session.expires_at, due);
        self.announce_state(slot);
        if self.start_absence(slot) {
            self.clients.record_session(slot);
        }
    }
}

//! Puts a message in flight to a client.

use dunlin_codec::{PacketId, QoS};

use super::connection::Connection;
use super::drops::DropCause;
use super::encode::Transmission;
use super::filter_set::FilterSet;
use super::output::Buffers;
use super::queue::{Delivery, Queue};
use super::session::Identity;
use super::window::{Awaiting, InFlight, Window};
use super::{Clients, PUBREL, SessionSlot};
use crate::access::Policy;
use crate::config::Limits;
use crate::engine::message::Publication;
use crate::engine::on_demand::OnDemand;
use crate::engine::rights::Restriction;
use crate::engine::routing::{SessionKey, Terms};
use crate::engine::shared::Shared;
use crate::engine::statistics::{Count, Counts};
use crate::engine::storage::Journal;
use crate::engine::time::Millis;
use crate::engine::trace;
use crate::journal::record::{Id, Record};

/// An online session without its queue, and what sending to it needs of its worker.
pub(super) struct Sender<'a> {
    pub(super) key: &'a SessionKey,
    pub(super) identity: &'a Identity,
    pub(super) filters: &'a FilterSet,
    pub(super) connection: &'a mut Connection,
    pub(super) window: &'a mut OnDemand<Window>,
    pub(super) buffers: &'a mut Buffers,
    pub(super) journal: &'a mut Journal,
    counts: &'a mut Counts,
    pub(super) shared: &'a Shared,
    pub(super) policy: &'a Policy,
    pub(super) restriction: &'a mut Option<Box<Restriction>>,
    pub(super) now: Millis,
    limits: &'a Limits,
    expiry_secs: &'a u32,
    is_tracing: &'a bool,
}

impl Clients {
    #[inline(always)]
    pub(super) fn sender(
        &mut self,
        slot: SessionSlot,
    ) -> Option<(Sender<'_>, &mut OnDemand<Queue>)> {
        let session = self.sessions.get_mut(slot)?;
        let sender = Sender {
            key: &session.key,
            identity: &session.identity,
            filters: &session.filters,
            connection: self.connections.get_mut(session.connection?)?,
            window: &mut session.window,
            buffers: &mut self.buffers,
            journal: &mut self.journal,
            counts: &mut self.counts,
            shared: &self.shared,
            policy: &self.policy,
            restriction: &mut session.restriction,
            now: self.now,
            limits: &self.limits,
            expiry_secs: &session.expiry_secs,
            is_tracing: &self.is_tracing,
        };
        Some((sender, &mut session.queue))
    }
}

impl Sender<'_> {
    /// Whether it is the session `key`, and a new message has nothing to wait for but its quota.
    #[inline(always)]
    pub(super) fn is_free(&self, key: SessionKey, queue: &Queue) -> bool {
        self.key.incarnation == key.incarnation
            && queue.is_empty()
            && self.connection.has_room()
            && !self.window.has_stale()
    }

    #[inline(always)]
    pub(super) fn has_quota(&self, qos: QoS, payload_bytes: usize) -> bool {
        let (most, most_bytes) = (self.connection.send_quota, self.limits.max_inflight_bytes);
        qos == QoS::AtMostOnce || self.window.has_room(payload_bytes, most, most_bytes)
    }

    /// Sends a message for the first time. There must be quota for it.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        publication: &mut Publication<'_>,
        terms: Terms,
    ) -> Result<(), DropCause> {
        let stored_as = terms.stored_as;
        if terms.qos == QoS::AtMostOnce {
            self.record_done(stored_as);
            let transmission = Transmission { packet_id: None, dup: false, now: self.now };
            return self.transmit(publication, &terms, transmission);
        }
        let awaiting =
            if terms.qos == QoS::AtLeastOnce { Awaiting::PubAck } else { Awaiting::PubRec };
        if awaiting == Awaiting::PubRec && (stored_as != Terms::NOT_STORED || terms.awaits_journal)
        {
            // After a crash it must be known under this identifier, and not be routed once more.
            self.hold();
        }
        let packet_id = self.window.next_id();
        let transmission = Transmission { packet_id: Some(packet_id), dup: false, now: self.now };
        self.transmit(publication, &terms, transmission)
            .inspect_err(|_| self.record_done(stored_as))?;
        if stored_as != Terms::NOT_STORED {
            let (session, packet_id) = (self.key.incarnation, packet_id.get());
            self.journal.record(&Record::Sent { session, id: stored_as, packet_id });
        }
        let kept = (*self.expiry_secs > 0 || terms.group.is_some())
            .then(|| Delivery { message: publication.keep(&mut self.buffers.maker), terms });
        let payload_bytes = publication.view.payload.len() as u32;
        self.window.push(InFlight {
            packet_id,
            awaiting,
            is_stale: false,
            payload_bytes,
            stored_as,
            kept,
        });
        Ok(())
    }

    #[inline(always)]
    pub(super) fn transmit(
        &mut self,
        publication: &mut Publication<'_>,
        terms: &Terms,
        transmission: Transmission,
    ) -> Result<(), DropCause> {
        self.connection.send_publish(publication, terms, transmission, self.buffers)?;
        self.counts.add_sent(1, publication.view.payload.len() as u64);
        if *self.is_tracing {
            let Transmission { packet_id, dup, .. } = transmission;
            let (client_id, view) = (&*self.identity.client_id, publication.view);
            trace::sending_publish(client_id, dup, terms.qos, terms.retain, packet_id, &view);
        }
        Ok(())
    }

    pub(super) fn send_release(&mut self, packet_id: PacketId) {
        self.connection.send_success(PUBREL, packet_id, self.buffers);
        self.counts.add(Count::PacketsSent, 1);
        if *self.is_tracing {
            trace::sending_success(&self.identity.client_id, PUBREL, packet_id);
        }
    }

    /// Keeps what is sent from now on back until all that has been recorded is safe.
    #[inline(always)]
    pub(super) fn hold(&mut self) {
        self.connection.hold(self.journal.demand(), self.buffers);
    }

    #[inline(always)]
    pub(super) fn record_done(&mut self, stored_as: Id) {
        if stored_as != Terms::NOT_STORED {
            self.journal.record(&Record::Done { session: self.key.incarnation, id: stored_as });
        }
    }
}

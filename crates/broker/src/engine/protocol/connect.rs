//! CONNECT: the steps of a login, takeover, and CONNACK.

use std::hash::BuildHasher;
use std::sync::Arc;

use dunlin_codec::{
    ConnAck, Connect, DecodeErrorKind, FixedHeader, Packet, Properties, ReasonCode, Version,
};
use tracing::info;

use super::hop::Hop;
use super::negotiate::asked_expiry_secs;
use super::{CloseReason, Stop, Violation};
use crate::access::Refusal;
use crate::engine::Engine;
use crate::engine::client::{
    ConnectionId, DropCause, Identity, Peer, Phase, Session, SessionSlot, Wait, Will,
};
use crate::engine::message::MessageView;
use crate::engine::routing::SessionKey;
use crate::engine::time::{Millis, Timer};
use crate::printable::Printable;

impl Engine {
    /// Takes a login as far as it can go now, and is called again until it returns the input that
    /// is left of `after`, which follows the CONNECT.
    pub(super) fn handle_connect<'a>(
        &mut self,
        id: ConnectionId,
        header: FixedHeader,
        frame: &[u8],
        after: &'a [u8],
    ) -> Result<Option<&'a [u8]>, Stop> {
        let outcome = self.advance_login(id, header, frame, after);
        let connection = &mut self.clients.connections[id];
        let Some(dialogue) = &mut connection.dialogue else { return outcome.map(|_| None) };
        let rest = &after[dialogue.auth_bytes..];
        dialogue.has_sent_no_more = rest.is_empty();
        if matches!(connection.phase, Phase::Connected(_)) {
            // Only a client that can authenticate again needs it any longer.
            connection.dialogue.take_if(|dialogue| dialogue.method.is_none());
        }
        Ok(outcome?.then_some(rest))
    }

    /// Returns whether the client is logged in.
    fn advance_login(
        &mut self,
        id: ConnectionId,
        header: FixedHeader,
        frame: &[u8],
        after: &[u8],
    ) -> Result<bool, Stop> {
        if self.clients.connections[id].dialogue().pending.is_some() {
            return Err(Stop::Wait(Wait::Answer));
        }
        let connect = self.decode_connect(id, header, frame)?;
        self.negotiate(id, &connect);
        self.overhear_login(id, &connect, frame);
        if self.clients.connections[id].dialogue().grant.is_none() {
            let Some(grant) = self.authenticate(id, &connect, after)? else { return Ok(false) };
            self.settle_identity(id, grant).map_err(|refusal| self.deny(id, refusal))?;
            self.overhear_login(id, &connect, frame);
        }
        let dialogue = self.clients.connections[id].dialogue();
        let (identity, grant) =
            dialogue.identity.clone().zip(dialogue.grant.as_ref()).expect("it is admitted");
        let proof = grant.proof.clone();
        let home = self.shared.home_of(&identity.client_id);
        if home != self.worker {
            return Err(Stop::Wait(Wait::Move { to: home }));
        }

        // The policy may have changed since the credentials were checked.
        let rights =
            self.review(id, &identity, &proof).map_err(|refusal| self.deny(id, refusal))?;
        if self.clients.connections[id].dialogue().has_failed_permission() {
            // Taken for a denial, an outage would cost the session its subscriptions and its queue.
            return Err(self.deny(id, Refusal::unavailable("no answer about its subscriptions")));
        }
        self.claim(id, &identity.client_id)?;
        let earlier = self.find_session(&identity.client_id).filter(|_| !connect.clean_start);
        let is_heir = earlier
            .is_some_and(|slot| self.clients.sessions[slot].identity.username != identity.username);
        let denied = match &rights {
            None => Vec::new(),
            Some(rights) => (self.clients.denied_at_login(id, rights, earlier, is_heir))
                .ok_or(Stop::Wait(Wait::Answer))?,
        };
        let may_resume = !is_heir || denied.is_empty();
        let (slot, is_resumed) =
            self.log_in(id, &connect, identity, may_resume).map_err(|why| self.refuse(id, why))?;
        self.clients.set_rights(slot, rights);
        self.revoke(slot, if is_resumed { denied } else { Vec::new() });
        self.clients.refill(slot);
        self.clients.counts.add_login();
        self.announce_arrival(id, slot, &connect);
        Ok(true)
    }

    fn decode_connect<'a>(
        &mut self,
        id: ConnectionId,
        header: FixedHeader,
        frame: &'a [u8],
    ) -> Result<Connect<'a>, Stop> {
        let version = Connect::peek_version(frame).unwrap_or(Version::V3_1_1);
        self.clients.connections[id].version = version;
        match Packet::decode_frame(header, frame, version) {
            Ok(Packet::Connect(connect)) => Ok(connect),
            Ok(_) => Err(Violation::NotConnect.into()),
            // Before 5.0, only a wrong protocol level is answered [MQTT-3.1.2-2] [MQTT-3.1.4-1].
            Err(error)
                if version == Version::V5
                    || error.kind() == DecodeErrorKind::UnsupportedProtocolLevel =>
            {
                Err(self.refuse(id, CloseReason::Malformed(error)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Answers with a CONNACK that says why not [MQTT-3.2.2-4]. The connection is then closed, and
    /// nothing after its CONNECT is handled [MQTT-3.1.4-5].
    pub(in crate::engine) fn refuse(&mut self, id: ConnectionId, why: CloseReason) -> Stop {
        self.clients.counts.add_login();
        if let Some(reason) = why.code() {
            let connack = ConnAck { session_present: false, reason, properties: Properties::EMPTY };
            self.clients.reply_with_reason(id, &why, Packet::ConnAck(connack));
        }
        Stop::Close(why)
    }

    /// Returns the client's session, and whether it had that before.
    fn log_in(
        &mut self,
        id: ConnectionId,
        connect: &Connect<'_>,
        identity: Arc<Identity>,
        may_resume: bool,
    ) -> Result<(SessionSlot, bool), CloseReason> {
        let grant = self.clients.connections[id].dialogue().grant.take().expect("it is admitted");
        let asked_expiry_secs = asked_expiry_secs(connect);
        let expiry_secs = match self.clients.connections[id].peer {
            Peer::InProcess => asked_expiry_secs,
            _ => asked_expiry_secs.min(self.clients.limits.max_session_expiry_secs),
        };
        let mut properties = self.connack_properties(id, connect, &identity, expiry_secs);
        let has_credentials = self.add_credentials(id, grant.data.as_ref(), &mut properties);
        let connack = |session_present| {
            let (reason, properties) = (ReasonCode::SUCCESS, properties.as_properties());
            Packet::ConnAck(ConnAck { session_present, reason, properties })
        };
        let max_packet_bytes = self.clients.connections[id].max_packet_bytes();
        if !has_credentials || connack(false).encoded_len(connect.version) > max_packet_bytes {
            return Err(CloseReason::ReplyTooLarge);
        }
        let will =
            connect.will.filter(|_| grant.may_keep_will).map(|will| self.make_will(id, &will));

        // All that can fail comes before the takeover. A known client needs no room for itself.
        let bytes = Session::base_bytes(&identity, will.as_deref());
        let earlier = self.find_session(&identity.client_id);
        let earlier_bytes = earlier.map_or(0, |slot| self.clients.sessions[slot].base_bytes);
        let had_place = earlier.is_some_and(|slot| self.clients.sessions[slot].has_place);
        let takes_place = !had_place && self.clients.connections[id].peer != Peer::InProcess;
        let max_clients = self.clients.limits.global_max_clients;
        if takes_place && !self.shared.places.take(1, max_clients) {
            return Err(CloseReason::TooManyClients(max_clients));
        }
        if !self.shared.memory.reserve(bytes.saturating_sub(earlier_bytes)) {
            self.shared.places.give_back(takes_place.into());
            return Err(CloseReason::NoRoomForSession);
        }
        self.shared.memory.release(earlier_bytes.saturating_sub(bytes));
        if let Some(holder) = earlier.and_then(|slot| self.clients.sessions[slot].connection) {
            self.note_takeover(holder, id);
        }
        let resumed =
            earlier.and_then(|slot| self.take_over(slot, connect.clean_start, may_resume));
        let slot = resumed.unwrap_or_else(|| {
            let is_stored = self.clients.journal.is_on && expiry_secs > 0;
            self.add_session(
                Arc::clone(&identity),
                self.shared.next_incarnation(self.worker),
                is_stored,
            )
        });

        let session = &mut self.clients.sessions[slot];
        (session.identity, session.will, session.base_bytes) = (identity, will, bytes);
        (session.connection, session.expiry_secs) = (Some(id), expiry_secs);
        session.has_place = had_place || takes_place;
        session.announce_presence();

        let connection = &mut self.clients.connections[id];
        self.lobby.leave(connection);
        connection.phase = Phase::Connected(slot);
        connection.adopt(&grant, self.clients.now);
        connection.last_heard = self.clients.now;
        let deadline = connection.next_deadline();
        self.clients.timers.set(Timer::Connection(id), &mut connection.timer, deadline);
        self.set_pace(id);
        self.log_login(id, slot, connect);
        if let Some(departures) = &mut self.clients.observer.departures {
            departures.note_arrival(slot, self.clients.now);
        }
        if connect.will.is_some() && !grant.may_keep_will {
            self.clients.count_drops(slot, DropCause::WillDenied, 1);
        }

        // CONNACK also vouches for what earlier connections of this client id have changed.
        self.clients.record_session(slot);
        if self.clients.journal.is_shared {
            self.clients.close_gate(id);
        }
        if let Some(position) = self.clients.journal.demanded() {
            self.clients.connections[id].hold(position, &mut self.clients.buffers);
        }
        // [MQTT-3.2.0-1] [MQTT-3.2.2-1] [MQTT-3.2.2-2] [MQTT-3.2.2-3]
        self.clients.reply(id, &connack(resumed.is_some()));
        Ok((slot, resumed.is_some()))
    }

    /// Closes the session's connection [MQTT-3.1.4-2], and returns the session if it goes on.
    /// A will that is due is published here, ahead of anything from the new connection.
    fn take_over(
        &mut self,
        slot: SessionSlot,
        clean_start: bool,
        may_resume: bool,
    ) -> Option<SessionSlot> {
        let session = &mut self.clients.sessions[slot];
        // Its successor has taken both over.
        (session.base_bytes, session.has_place) = (0, false);
        if let Some(earlier) = session.connection {
            self.close(earlier, CloseReason::TakenOver);
        }
        // Timers may run late, and a client must not profit from that.
        let now = self.clients.now;
        if self.clients.sessions.get(slot)?.will.as_ref().is_some_and(|will| will.due_at <= now) {
            self.publish_will(slot);
        }
        let session = &mut self.clients.sessions[slot];
        if session.expires_at <= now {
            self.expire_session(slot);
            return None;
        }
        if clean_start {
            // [MQTT-3.1.2-6]
            self.end_session(slot);
            return None;
        }
        if !may_resume {
            self.discard_session(slot, Some(DropCause::ReadDenied));
            return None;
        }
        self.clients.timers.cancel(Timer::SessionExpiry(slot), &mut session.expires_at);
        if let Some(mut will) = session.will.take() {
            // [MQTT5-3.1.3-9]
            self.clients.timers.cancel(Timer::Will(slot), &mut will.due_at);
        }
        Some(slot)
    }

    pub(in crate::engine) fn find_session(&self, client_id: &str) -> Option<SessionSlot> {
        let is_it =
            |&slot: &SessionSlot| *self.clients.sessions[slot].identity.client_id == *client_id;
        self.sessions_by_id.find(self.id_hasher.hash_one(client_id), is_it).copied()
    }

    pub(in crate::engine) fn add_session(
        &mut self,
        identity: Arc<Identity>,
        incarnation: u64,
        is_stored: bool,
    ) -> SessionSlot {
        self.shared.sessions.enter();
        let (sessions, worker) = (&mut self.clients.sessions, self.worker);
        let slot = sessions.insert(|slot| {
            Session::new(SessionKey { incarnation, slot, worker, is_stored }, identity)
        });
        let hash_of =
            |&slot: &SessionSlot| self.id_hasher.hash_one(&*sessions[slot].identity.client_id);
        self.sessions_by_id.insert_unique(hash_of(&slot), slot, hash_of);
        slot
    }

    fn make_will(&mut self, id: ConnectionId, will: &dunlin_codec::Will<'_>) -> Box<Will> {
        let mut properties = Vec::new();
        let Hop { lifetime_secs, will_delay_secs: delay_secs, .. } =
            Hop::split(will.properties, &mut properties);
        let mount_point = self.clients.connections[id].mount_point().unwrap_or_default();
        let message = self.clients.buffers.maker.make(&MessageView {
            topic: [mount_point, will.topic.as_str()].concat().as_bytes(),
            properties: &properties,
            payload: will.payload,
            qos: will.qos,
            retain: will.retain,
            expires_at: Millis::NEVER,
        });
        Box::new(Will { message, lifetime_secs, delay_secs, due_at: Millis::NEVER })
    }

    fn log_login(&self, id: ConnectionId, slot: SessionSlot, connect: &Connect<'_>) {
        let (peer, identity) =
            (self.clients.connections[id].peer, &self.clients.sessions[slot].identity);
        if self.policy.config.connection_messages && peer != Peer::InProcess {
            info!(
                "New {} connected from {peer} as {} (p{}, c{}, k{}{}).",
                if connect.bridge { "bridge" } else { "client" },
                Printable(&*identity.client_id),
                connect.version.level(),
                u8::from(connect.clean_start),
                connect.keep_alive_secs,
                identity
                    .username
                    .as_deref()
                    .map_or(String::new(), |name| format!(", u'{}'", Printable(name))),
            );
        }
    }
}

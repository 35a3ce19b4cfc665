//! Cuts a connection's bytes into packets, and handles them until something says to stop.

use std::hint::cold_path;
use std::mem;

use dunlin_codec::{Ack, FixedHeader, Packet, PacketType, Version};
use tracing::info;

use super::{Caller, CloseReason, Stop, Violation};
use crate::bounds::{CONNECT_BYTES, TURN_WORK};
use crate::engine::client::{Buffers, ConnectionId, Peer, Phase, SessionSlot, Wait, Writing};
use crate::engine::rights::Restriction;
use crate::engine::routing::SessionKey;
use crate::engine::statistics::Count;
use crate::engine::{Engine, Event, trace};

impl Engine {
    /// Goes on with input that had to wait. Returns whether the socket should be read.
    pub(crate) fn resume(&mut self, id: ConnectionId) -> bool {
        let Some(connection) = self.clients.connections.get_mut(id) else { return false };
        if connection.wait.take_if(|wait| *wait == Wait::Turn).is_some() {
            self.handle_input(id, &[]);
        }
        let connection = &self.clients.connections[id];
        // A login that is being checked is read, so that one which gives up costs no more work.
        let has_sent_no_more =
            || connection.dialogue.as_ref().is_some_and(|one| one.has_sent_no_more);
        match connection.wait {
            None => connection.phase != Phase::Gone,
            Some(Wait::Answer) => connection.is_in_lobby() && has_sent_no_more(),
            Some(_) => false,
        }
    }

    /// Handles bytes from a connection that [`Self::resume`] has said to read.
    pub(crate) fn handle_input(&mut self, id: ConnectionId, mut input: &[u8]) {
        self.clients.counts.add(Count::BytesReceived, input.len() as u64);
        let connection = &mut self.clients.connections[id];
        match connection.phase {
            Phase::Silent => {
                connection.phase = Phase::Opening;
                // Not at accept, or a load balancer's probes would fill the log.
                if self.policy.config.connection_messages && connection.peer != Peer::InProcess {
                    let place = self.shared.listener_name(connection.listener);
                    info!("New connection from {} on {place}.", connection.peer);
                }
            }
            Phase::Connected(_) => connection.note_partial_input(input.len(), self.clients.now),
            Phase::Opening => {}
            Phase::Closing { .. } | Phase::Lingering | Phase::Gone => return,
        }

        self.clients.buffers.last_work = self.clients.buffers.work + TURN_WORK;
        self.clients.journal.forgive();
        let mut backlog = mem::take(&mut connection.backlog);
        if connection.phase == Phase::Opening && !backlog.is_empty() {
            // A CONNECT stays there until the AUTH packets after it have been handled.
            backlog.append(mem::take(&mut input), &mut self.clients.buffers);
        }
        let mut outcome = Ok(());
        if !backlog.is_empty() {
            backlog.complete_from(&mut input, &mut self.clients.buffers);
            let mut rest = backlog.unhandled();
            outcome = self.handle_packets(id, &mut rest);
            backlog.consume(backlog.unhandled().len() - rest.len(), &mut self.clients.buffers);
        }
        if outcome.is_ok() && backlog.is_empty() {
            outcome = self.handle_packets(id, &mut input);
        }
        if let Err(Stop::Close(reason)) = outcome {
            return self.close(id, reason);
        }
        backlog.append(input, &mut self.clients.buffers);

        let connection = &mut self.clients.connections[id];
        connection.backlog = backlog;
        if connection.writing == Writing::Broken {
            connection.discard_output();
        }
        connection.wait = match outcome {
            Err(Stop::Wait(wait)) => Some(wait),
            _ => connection.has_unread_replies().then_some(Wait::UnreadReplies),
        };
        if let Phase::Connected(slot) = connection.phase {
            if let Some(window) = self.clients.sessions[slot].window.existing_mut() {
                window.shrink();
            }
            self.clients.charge_reserve(slot);
            self.clients.schedule_refill(slot);
        }
        match self.clients.connections[id].wait {
            Some(Wait::Turn) => self.events.push_back(Event::Ready(id)),
            Some(Wait::Credit | Wait::Retained) => self.awaiting_mail.push(id),
            Some(Wait::Move { to }) => return self.hand_off(id, to),
            Some(Wait::Answer | Wait::Rate | Wait::UnreadReplies) | None => {}
        }
        self.charge_connection(id);
    }

    /// The peer has closed its side, or the connection has failed.
    pub(crate) fn handle_end_of_input(&mut self, id: ConnectionId) {
        self.close(id, CloseReason::Cut);
        match &mut self.clients.connections[id].phase {
            Phase::Closing { linger } => *linger = false,
            _ => self.remove_connection(id),
        }
    }

    /// Handles the whole packets at the start of `input`, and moves it past them.
    fn handle_packets(&mut self, id: ConnectionId, input: &mut &[u8]) -> Result<(), Stop> {
        if self.clients.connections[id].phase == Phase::Opening {
            self.handle_first_packet(id, input)?;
        }
        let Phase::Connected(slot) = self.clients.connections[id].phase else { return Ok(()) };
        let caller = self.caller(id, slot);
        if self.clients.connections[id].dialogue.is_some() {
            cold_path();
            self.take_instalment(&caller)?;
        }
        let is_paced = self.clients.connections[id].pace.is_some();
        let offered = if is_paced { self.affordable(id, input) } else { *input };
        let gate = self.clients.before_gate(id, offered);
        let offered = gate.map_or(offered, |at| &offered[..at]);
        let mut rest = offered;
        self.clients.open_burst();
        let outcome = self.handle_session_packets(&caller, &mut rest);
        self.clients.close_burst();
        let handled;
        (handled, *input) = input.split_at(offered.len() - rest.len());
        if !handled.is_empty() {
            self.clients.connections[id].last_heard = self.clients.now;
        }
        if self.clients.observer.wiretaps.is_listening() {
            let (wiretaps, now) = (&mut self.clients.observer.wiretaps, self.clients.now);
            wiretaps.hear_input(id, handled, now);
            if let Err(Stop::Close(_)) = outcome {
                wiretaps.hear_last_packet(id, input, now);
            }
        }
        if is_paced {
            self.pay_for(id, handled);
        }
        match outcome {
            Ok(()) if gate.is_some() => Err(Stop::Wait(Wait::Retained)),
            Ok(()) if is_paced && self.begins_pause(id, input) => Err(Stop::Wait(Wait::Rate)),
            _ => outcome,
        }
    }

    fn handle_first_packet(&mut self, id: ConnectionId, input: &mut &[u8]) -> Result<(), Stop> {
        match input.first() {
            None => return Ok(()),
            Some(0x16) => return Err(Violation::Tls.into()),
            Some(b'G') => return Err(Violation::Http.into()),
            // [MQTT-3.1.0-1]
            Some(first) if first >> 4 != 1 => return Err(Violation::NotConnect.into()),
            Some(_) => {}
        }
        let Some(header) = FixedHeader::parse(input)? else { return Ok(()) };
        let (bytes, limit_bytes) = (header.packet_len(), self.clients.limits.max_packet_bytes);
        if bytes > limit_bytes {
            return Err(CloseReason::PacketTooLarge { bytes, limit_bytes }.into());
        }
        if bytes > CONNECT_BYTES {
            return Err(CloseReason::ConnectTooLarge { bytes, limit_bytes: CONNECT_BYTES }.into());
        }
        if let Some((frame, after)) = input.split_at_checked(bytes)
            && let Some(rest) = self.handle_connect(id, header, frame, after)?
        {
            *input = rest;
        }
        Ok(())
    }

    fn caller(&self, id: ConnectionId, slot: SessionSlot) -> Caller {
        let connection = &self.clients.connections[id];
        let SessionKey { incarnation, is_stored, .. } = self.clients.sessions[slot].key;
        let restriction = self.clients.sessions[slot].restriction.as_ref();
        Caller {
            connection: id,
            slot,
            incarnation,
            is_stored,
            is_mounted: connection.mount_point().is_some(),
            rights: restriction.map_or(Restriction::NONE, |one| one.serial),
            version: connection.version,
            heeds_limits: connection.version == Version::V5
                && self.clients.sessions[slot].bridge.is_none(),
            max_qos: self.policy.config.listener(connection.listener).max_qos,
        }
    }

    /// The broker's inner loop.
    #[inline(always)]
    fn handle_session_packets(&mut self, caller: &Caller, input: &mut &[u8]) -> Result<(), Stop> {
        while let Some(header) = FixedHeader::parse(input)? {
            let (bytes, limit_bytes) = (header.packet_len(), self.clients.limits.max_packet_bytes);
            if bytes > limit_bytes {
                return Err(CloseReason::PacketTooLarge { bytes, limit_bytes }.into());
            }
            let Some((frame, rest)) = input.split_at_checked(bytes) else { break };
            if self.clients.is_tracing {
                self.trace_received(caller, header, frame);
            }
            let ack = || Ack::decode(header, frame, caller.version);
            match header.packet_type() {
                PacketType::Publish => self.handle_publish(caller, header, frame)?,
                PacketType::PubAck => self.handle_puback(caller, ack()?.packet_id)?,
                PacketType::PubRec => self.handle_pubrec(caller, &ack()?)?,
                PacketType::PubRel => self.handle_pubrel(caller, ack()?.packet_id),
                PacketType::PubComp => self.handle_pubcomp(caller, ack()?.packet_id)?,
                _ => self.handle_other_packet(caller, header, frame)?,
            }
            *input = rest;
            self.clients.counts.add(Count::PacketsReceived, 1);
            let Buffers { work, last_work, .. } = self.clients.buffers;
            if work >= last_work {
                cold_path();
                return Err(Stop::Wait(if last_work == 0 { Wait::Credit } else { Wait::Turn }));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn handle_other_packet(
        &mut self,
        caller: &Caller,
        header: FixedHeader,
        frame: &[u8],
    ) -> Result<(), Stop> {
        self.clients.flush_burst();
        if header.packet_type() == PacketType::Connect {
            // [MQTT-3.1.0-2]
            return Err(Violation::SecondConnect.into());
        }
        match Packet::decode_frame(header, frame, caller.version)? {
            Packet::Subscribe(subscribe) => self.handle_subscribe(caller, &subscribe),
            Packet::Unsubscribe(unsubscribe) => self.handle_unsubscribe(caller, &unsubscribe),
            Packet::PingReq => {
                self.clients.hold_ping(caller.connection);
                // [MQTT-3.12.4-1]
                self.clients.reply(caller.connection, &Packet::PingResp);
                Ok(())
            }
            Packet::Disconnect(disconnect) => Err(self.handle_disconnect(caller, &disconnect)),
            Packet::Auth(auth) => self.handle_auth(caller, &auth),
            other => Err(Violation::ServerPacket(other.packet_type()).into()),
        }
    }

    #[cold]
    fn trace_received(&self, caller: &Caller, header: FixedHeader, frame: &[u8]) {
        if let Ok(packet) = Packet::decode_frame(header, frame, caller.version) {
            trace::received(self.clients.name_of(caller.connection), &packet);
        }
    }
}

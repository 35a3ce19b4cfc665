//! From the bytes that arrive to the handler of each packet.

use std::time::Instant;

use dunlin_codec::{
    self as codec, Ack, DecodeError, FixedHeader, Packet, PacketId, PacketType, QoS, ReasonCode,
    Version,
};

use super::aliases::IncomingAliases;
use super::{Phase, Session};
use crate::{Direction, Error, Event, Outcome};

/// The state that belongs to one connection.
#[derive(Default)]
pub(super) struct Input {
    pub(super) aliases: IncomingAliases,
    /// The bytes of an oversized message that are still to come.
    to_skip: usize,
}

/// Something that a server must not send, though it is well-formed.
#[derive(Clone, Copy)]
pub(super) struct Violation {
    what: &'static str,
    reason: ReasonCode,
}

impl Violation {
    pub(super) const fn new(what: &'static str) -> Self {
        Self { what, reason: ReasonCode::PROTOCOL_ERROR }
    }

    pub(super) const fn with(self, reason: ReasonCode) -> Self {
        Self { reason, ..self }
    }
}

impl Session {
    /// Handles the packets at the start of `input`, and returns how many bytes that used. It stops
    /// early while [paused](Self::is_paused), and for an [`AuthStep`](super::AuthStep).
    ///
    /// After an error the connection must be closed, once the output has been tried.
    pub(crate) fn handle_input(&mut self, input: &[u8], now: Instant) -> Result<usize, Error> {
        let mut rest = input;
        while !rest.is_empty() && !self.is_paused() && self.authentication.step.is_none() {
            if self.phase == Phase::Leaving {
                return Ok(input.len());
            }
            match self.handle_front(rest, now)? {
                0 => break,
                used => rest = &rest[used..],
            }
        }
        self.streams.watch_for_stall(now);
        Ok(input.len() - rest.len())
    }

    /// Bytes have arrived, whether or not they complete a packet.
    pub(crate) fn handle_read(&mut self, now: Instant) {
        self.keep_alive.heard(now);
    }

    /// Whether the network is to be left unread for now.
    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        let is_full = (self.streams.blocking > 0 && !self.must_reach_answer())
            || self.relaying.as_ref().is_some_and(|one| one.is_full());
        let waits_for_reader = is_full && !self.is_closing();
        self.phase == Phase::Online && (waits_for_reader || self.output.is_clogged())
    }

    /// The reader of a full stream may itself be waiting for an answer that is behind the server's
    /// messages. So reading goes on for as long as the window bounds them.
    #[cold]
    fn must_reach_answer(&self) -> bool {
        let awaits_receipt = self.outbox.in_flight() > 0 || self.responses.are_expected();
        (self.requests.are_unanswered() || (awaits_receipt && !self.config.pause_when_full))
            && self.acks.owed() <= usize::from(self.config.receive_maximum)
    }

    #[inline]
    fn handle_front(&mut self, input: &[u8], now: Instant) -> Result<usize, Error> {
        if self.input.to_skip > 0 {
            let skipped = self.input.to_skip.min(input.len());
            self.input.to_skip -= skipped;
            return Ok(skipped);
        }
        let header = FixedHeader::parse(input).map_err(|error| self.malformed(error))?;
        let Some(header) = header else { return Ok(0) };
        let is_online = self.phase == Phase::Online;
        // From its first bytes, so that a server of another protocol is not waited for.
        // [MQTT-3.2.0-1] [MQTT5-3.2.0-1]
        if !is_online && !matches!(header.packet_type(), PacketType::ConnAck | PacketType::Auth) {
            let violation = Violation::new("its first packet is no CONNACK; is this an MQTT port?");
            return Err(self.violated(violation));
        }
        if header.packet_len() > self.config.max_packet_size as usize {
            return self.skip_oversized(header, input);
        }
        let Some(frame) = input.get(..header.packet_len()) else { return Ok(0) };

        let version = self.output.version;
        let handled = match header.packet_type() {
            _ if self.relaying.is_some() => {
                return self.handle_rare(header, frame, now).map(|()| frame.len());
            }
            PacketType::Publish => {
                let publish = codec::Publish::decode_from_server(header, frame, version);
                let publish = publish.map_err(|error| self.malformed(error))?;
                self.output.observe(Direction::Received, &Packet::Publish(publish));
                self.on_publish(&publish)
            }
            PacketType::PubAck => {
                let ack = Ack::decode(header, frame, version).map_err(|e| self.malformed(e))?;
                self.output.observe(Direction::Received, &Packet::PubAck(ack));
                self.on_puback(ack)
            }
            _ => return self.handle_rare(header, frame, now).map(|()| frame.len()),
        };
        handled.map(|()| frame.len()).map_err(|violation| self.violated(violation))
    }

    #[inline(never)]
    fn handle_rare(
        &mut self,
        header: FixedHeader,
        frame: &[u8],
        now: Instant,
    ) -> Result<(), Error> {
        let version = self.output.version;
        let packet = Packet::decode_frame(header, frame, version).map_err(|e| self.malformed(e))?;
        self.output.observe(Direction::Received, &packet);
        if self.divert(&packet).map_err(|violation| self.violated(violation))? {
            return Ok(());
        }
        let handled = match packet {
            Packet::ConnAck(connack) if self.phase == Phase::Connecting => {
                return self.on_connack(connack, now);
            }
            Packet::Disconnect(disconnect) if version == Version::V5 => {
                self.phase = Phase::Leaving;
                let outcome = Outcome::new(disconnect.reason, disconnect.properties);
                return Err(Error::Disconnected(outcome));
            }
            Packet::PubAck(ack) => self.on_puback(ack),
            Packet::PubRec(ack) => self.on_pubrec(ack),
            Packet::PubComp(ack) => self.on_pubcomp(ack),
            Packet::PubRel(ack) => {
                self.on_pubrel(ack);
                Ok(())
            }
            Packet::SubAck(ack) => self.on_suback(ack),
            Packet::UnsubAck(ack) => self.on_unsuback(ack),
            Packet::Auth(auth) => self.on_auth(auth),
            Packet::PingResp => Ok(()),
            Packet::ConnAck(_) => Err(Violation::new("a second CONNACK")),
            _ => Err(Violation::new("a packet that only a client may send")),
        };
        handled.map_err(|violation| self.violated(violation))
    }

    /// A 3.x server does not know the limit, and would send a retained or unacknowledged message
    /// again on every connection. So the message is acknowledged, and passed over as it streams in.
    #[cold]
    fn skip_oversized(&mut self, header: FixedHeader, input: &[u8]) -> Result<usize, Error> {
        if self.output.version == Version::V5 || header.packet_type() != PacketType::Publish {
            let violation = Violation::new("a packet above the client's maximum size");
            return Err(self.violated(violation.with(ReasonCode::PACKET_TOO_LARGE)));
        }
        let qos = QoS::from_u8(input[0] >> 1 & 0b11);
        let Some((topic_len, rest)) = input[header.header_len()..].split_first_chunk() else {
            return Ok(0);
        };
        let topic_len = usize::from(u16::from_be_bytes(*topic_len));
        let id_len = if qos == Some(QoS::AtMostOnce) { 0 } else { 2 };
        let malformed = Violation::new("a malformed PUBLISH");
        let Some(qos) = qos.filter(|_| 2 + topic_len + id_len <= header.remaining_len()) else {
            return Err(self.violated(malformed));
        };
        let Some(start) = rest.get(..topic_len + id_len) else { return Ok(0) };
        let (topic, packet_id) = start.split_at(topic_len);
        if let Some(packet_id) = packet_id.as_array() {
            let packet_id = PacketId::new(u16::from_be_bytes(*packet_id)).ok_or(malformed);
            let dup = input[0] & 0b1000 != 0;
            let acknowledged = packet_id.and_then(|id| self.receive(id, qos, dup, |_| {}));
            acknowledged.map_err(|violation| self.violated(violation))?;
        }
        let (topic, size) = (String::from_utf8_lossy(topic).into_owned(), header.packet_len());
        tracing::warn!(?topic, size, "skipped a message above the maximum packet size");
        self.stats.oversized += 1;
        self.emit(Event::Oversized { topic, size });
        self.input.to_skip = size - 1;
        Ok(1)
    }

    /// [MQTT-4.8.0-1] [MQTT5-4.13.1-1]
    #[cold]
    fn malformed(&mut self, error: DecodeError) -> Error {
        self.leave_with(error.reason_code());
        Error::Protocol(error.to_string().into())
    }

    #[cold]
    pub(super) fn violated(&mut self, violation: Violation) -> Error {
        self.leave_with(violation.reason);
        Error::Protocol(violation.what.into())
    }
}

//! One network connection: its phase, what it has negotiated, and the bytes in each direction.

use std::fmt;
use std::io::{ErrorKind, Write};
use std::net::{IpAddr, SocketAddr};

use dunlin_codec::{Packet, Version};

use super::backlog::Backlog;
use super::output::{Buffers, Output};
use super::topics::Topics;
use super::{ConnectionId, Dialogue, SessionSlot};
use crate::abuse::Seat;
use crate::access::{Grant, Proof};
use crate::bounds::{LARGEST_PACKET_BYTES, MIN_BYTES_PER_SEC, OUTPUT_BYTES, UNREAD_REPLY_BYTES};
use crate::engine::abuse::Pace;
use crate::engine::message::Weight;
use crate::engine::shared::{ListenerId, WorkerId};
use crate::engine::time::Millis;
use crate::journal::Position;

/// The other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Peer {
    Tcp(IpAddr, u16),
    #[cfg_attr(not(unix), expect(dead_code))]
    Unix,
    /// The program that embeds the broker.
    InProcess,
}

impl From<SocketAddr> for Peer {
    fn from(address: SocketAddr) -> Self {
        Self::Tcp(address.ip(), address.port())
    }
}

impl Peer {
    pub(crate) fn address(self) -> Option<SocketAddr> {
        if let Self::Tcp(ip, port) = self { Some((ip, port).into()) } else { None }
    }

    /// Unlike the log's form, this has an IPv6 address in brackets.
    #[cfg(feature = "console")]
    pub(crate) fn to_text(self) -> String {
        self.address().map_or_else(|| self.to_string(), |address| address.to_string())
    }

    pub(crate) fn ip(self) -> Option<IpAddr> {
        self.address().map(|address| address.ip())
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(ip, port) => write!(f, "{ip}:{port}"),
            Self::Unix => f.write_str("unix:0"),
            Self::InProcess => f.write_str("in-process:0"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) enum Phase {
    /// Nothing has been received.
    Silent,
    /// Its CONNECT has not been accepted yet.
    Opening,
    Connected(SessionSlot),
    /// Its last packets are being written. With `linger`, the peer then gets time to close first,
    /// because closing over unread input resets the connection and may destroy those packets.
    Closing {
        linger: bool,
    },
    /// Only the peer's end of file is awaited.
    Lingering,
    /// The socket's owner has yet to be told.
    Gone,
}

/// Why a connection's input is not being handled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) enum Wait {
    /// It has had its share of this turn, or what it waited for has come.
    Turn,
    /// Another worker, or the store, has too much of its messages still to take.
    Credit,
    /// Retained publishes that were routed earlier are still on their way here, or round the cluster.
    Retained,
    /// The slow side is deciding about its packet.
    Answer,
    /// It is ahead of `max_message_rate` or `max_byte_rate`.
    Rate,
    /// Its client id belongs to another worker.
    Move { to: WorkerId },
    /// It does not read its replies. This is the one wait that counts towards its keep-alive.
    UnreadReplies,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) enum Writing {
    /// Nothing can be written: there is no output, or all of it is held.
    Idle,
    /// On the worker's list for this turn.
    Dirty,
    /// The socket is full.
    Blocked,
    /// A write failed. Input that has already arrived is still handled.
    Broken,
}

/// Follows large packets to the peer, whose keep-alive must not run out while they are moving.
#[derive(Debug)]
struct Transfer {
    /// Offsets in the stream: the end of the last large packet, and how far the peer had come.
    end: u64,
    reached: u64,
    was_moving: bool,
}

#[derive(Debug)]
pub(in crate::engine) struct Connection {
    pub(in crate::engine) id: ConnectionId,
    pub(in crate::engine) phase: Phase,
    pub(in crate::engine) peer: Peer,
    /// Whether `peer` is a proxy that has yet to name its client.
    pub(in crate::engine) awaits_address: bool,
    /// Its place among `max_connections_per_address`.
    pub(in crate::engine) seat: Option<Box<Seat>>,
    pub(in crate::engine) pace: Option<Box<Pace>>,
    pub(in crate::engine) listener: ListenerId,
    pub(in crate::engine) dialogue: Option<Box<Dialogue>>,
    /// How it got in, and when its certificate or token expires.
    pub(in crate::engine) proof: Proof,
    pub(in crate::engine) valid_until: Millis,
    pub(in crate::engine) version: Version,
    pub(in crate::engine) is_bridge: bool,
    pub(in crate::engine) wants_problem_information: bool,
    pub(in crate::engine) keep_alive_secs: u16,
    /// The most QoS 1 and 2 messages that may be in flight to the client.
    pub(in crate::engine) send_quota: u16,
    /// QoS 2 messages received on this connection and not yet released.
    pub(in crate::engine) unreleased: u16,
    /// The client's Maximum Packet Size.
    max_packet_bytes: u32,
    pub(in crate::engine) topics: Option<Box<Topics>>,
    pub(in crate::engine) last_heard: Millis,
    pub(in crate::engine) timer: Millis,
    pub(in crate::engine) backlog: Backlog,
    pub(in crate::engine) wait: Option<Wait>,
    pub(in crate::engine) writing: Writing,
    /// Whether the worker's list of connections with held output has it.
    pub(in crate::engine) is_listed_as_held: bool,
    /// What the worker's total has been charged for it.
    pub(in crate::engine) charged_bytes: usize,
    /// The buffers of the TLS, WebSocket or PROXY layers below it.
    pub(in crate::engine) layer_bytes: u32,
    output: Option<Box<Output>>,
    written_bytes: u64,
    transfer: Option<Box<Transfer>>,
}

impl Connection {
    pub(in crate::engine) fn new(
        id: ConnectionId,
        listener: ListenerId,
        peer: Peer,
        now: Millis,
    ) -> Self {
        Self {
            id,
            phase: Phase::Silent,
            peer,
            awaits_address: false,
            seat: None,
            pace: None,
            listener,
            dialogue: None,
            proof: Proof::default(),
            valid_until: Millis::NEVER,
            version: Version::V3_1_1,
            is_bridge: false,
            wants_problem_information: true,
            keep_alive_secs: 0,
            send_quota: 0,
            unreleased: 0,
            max_packet_bytes: LARGEST_PACKET_BYTES as u32,
            topics: None,
            last_heard: now,
            timer: Millis::NEVER,
            backlog: Backlog::default(),
            wait: None,
            writing: Writing::Idle,
            is_listed_as_held: false,
            charged_bytes: 0,
            layer_bytes: 0,
            output: None,
            written_bytes: 0,
            transfer: None,
        }
    }

    #[inline]
    pub(in crate::engine) fn max_packet_bytes(&self) -> usize {
        self.max_packet_bytes as usize
    }

    pub(in crate::engine) fn limit_packets_to(&mut self, bytes: u32) {
        self.max_packet_bytes = self.max_packet_bytes.min(bytes);
    }

    pub(in crate::engine) fn dialogue(&mut self) -> &mut Dialogue {
        self.dialogue.get_or_insert_default()
    }

    pub(in crate::engine) fn adopt(&mut self, grant: &Grant, now: Millis) {
        self.proof = grant.proof.clone();
        self.valid_until =
            self.dialogue().certificate_expires_at.min(now.plus_lifetime(grant.lifetime));
    }

    pub(in crate::engine) fn mount_point(&self) -> Option<&str> {
        self.topics.as_ref()?.mount_point.as_deref()
    }

    /// When the timer of a connection that is logged in has to look at it next.
    pub(in crate::engine) fn next_deadline(&self) -> Millis {
        self.keep_alive_deadline().min(self.valid_until)
    }

    pub(in crate::engine) fn is_in_lobby(&self) -> bool {
        matches!(self.phase, Phase::Silent | Phase::Opening)
    }

    pub(in crate::engine) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Silent | Phase::Opening | Phase::Connected(_))
    }

    /// The buffer to add packets to. They are written at the end of the turn.
    #[inline(always)]
    pub(super) fn output(&mut self, buffers: &mut Buffers) -> &mut Output {
        self.mark_dirty(buffers);
        self.output.get_or_insert_with(|| buffers.lend_output())
    }

    #[inline(always)]
    pub(in crate::engine) fn mark_dirty(&mut self, buffers: &mut Buffers) {
        if self.writing == Writing::Idle {
            std::hint::cold_path();
            self.writing = Writing::Dirty;
            buffers.dirty.push_back(self.id);
        }
    }

    #[inline]
    pub(in crate::engine) fn output_bytes(&self) -> usize {
        self.output.as_ref().map_or(0, |output| output.len())
    }

    /// Whether a message may go straight to the output. If not, it waits in the session's queue.
    #[inline]
    pub(in crate::engine) fn has_room(&self) -> bool {
        matches!(self.writing, Writing::Idle | Writing::Dirty) && self.output_bytes() < OUTPUT_BYTES
    }

    pub(in crate::engine) fn has_unread_replies(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.buffered_bytes() > UNREAD_REPLY_BYTES)
    }

    /// Adds a packet, unless it is larger than the client accepts [MQTT5-3.1.2-24].
    pub(super) fn send(&mut self, packet: &Packet<'_>, buffers: &mut Buffers) -> bool {
        let version = self.version;
        packet.encoded_len(version) <= self.max_packet_bytes()
            && packet.encode(version, &mut self.output(buffers).bytes).is_ok()
    }

    /// Keeps all that is added from now on back until the journal has confirmed `position`.
    #[inline]
    pub(in crate::engine) fn hold(&mut self, position: Position, buffers: &mut Buffers) {
        self.output(buffers).hold(position);
    }

    /// Writes once, and returns whether some output is still held.
    pub(in crate::engine) fn write_to(
        &mut self,
        peer: &mut impl Write,
        confirmed: Position,
        buffers: &mut Buffers,
    ) -> bool {
        self.writing = Writing::Idle;
        let Some(output) = &mut self.output else { return false };
        let has_holds = output.release(confirmed).is_some();
        if !output.is_held() {
            match output.write_to(peer) {
                Ok(written) => {
                    self.written_bytes += written.bytes as u64;
                    self.writing = if written.is_short { Writing::Blocked } else { Writing::Idle };
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.writing = Writing::Blocked;
                }
                Err(_) => {
                    self.writing = Writing::Broken;
                    self.discard_output();
                    return false;
                }
            }
        }
        if self.writing == Writing::Blocked {
            output.shrink();
        } else if !output.is_held() {
            self.mark_dirty(buffers);
        } else if !has_holds && let Some(output) = self.output.take() {
            buffers.take_back_output(output);
        }
        has_holds
    }

    pub(in crate::engine) fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    pub(in crate::engine) fn discard_output(&mut self) {
        self.output = None;
    }

    /// Notes that the output now ends with a large packet.
    pub(super) fn note_large_packet(&mut self) {
        let end = self.written_bytes + self.output_bytes() as u64;
        let reached = self.written_bytes;
        self.transfer
            .get_or_insert_with(|| Transfer { end, reached, was_moving: false }.into())
            .end = end;
    }

    /// Counts part of a packet as a sign of life, for as long as it would take at the least rate.
    pub(in crate::engine) fn note_partial_input(&mut self, bytes: usize, now: Millis) {
        self.last_heard = self.last_heard.plus_ms(bytes as u64 * 1000 / MIN_BYTES_PER_SEC).min(now);
    }

    /// Whether a large packet has kept moving to the peer since this was last asked. `unsent` tells
    /// how many of the bytes written have not reached the peer.
    pub(in crate::engine) fn is_receiving(&mut self, unsent: impl FnOnce() -> usize) -> bool {
        let Some(transfer) = &mut self.transfer else { return false };
        let reached = self.written_bytes.saturating_sub(unsent() as u64);
        if reached >= transfer.end {
            // The peer needs a moment to answer a packet that has only just arrived.
            return self.transfer.take().is_some_and(|transfer| transfer.was_moving);
        }
        let least = MIN_BYTES_PER_SEC * u64::from(self.keep_alive_secs);
        transfer.was_moving = reached >= transfer.reached + least;
        transfer.reached = reached;
        transfer.was_moving
    }

    /// One and a half times the keep-alive after the last packet [MQTT-3.1.2-24].
    pub(in crate::engine) fn keep_alive_deadline(&self) -> Millis {
        match self.keep_alive_secs {
            0 => Millis::NEVER,
            secs => self.last_heard.plus_ms(u64::from(secs) * 1500),
        }
    }

    pub(in crate::engine) fn weight(&self) -> Weight {
        let mut weight = self.output.as_ref().map_or(Weight::default(), |output| output.weight());
        let instalments = self.dialogue.as_ref().and_then(|one| one.instalments.as_ref());
        let bytes = self.backlog.held_bytes()
            + instalments.map_or(0, |all| all.held_bytes())
            + self.topics.as_ref().map_or(0, |a| a.held_bytes())
            + self.layer_bytes as usize;
        weight += Weight { bytes, own_bytes: bytes };
        weight
    }
}

//! Holds a client to `max_message_rate` and `max_byte_rate` by not reading it.
//!
//! The inner loop knows nothing of this. It is given only the packets that the client can afford,
//! and those that it has handled are paid for afterwards.

use std::iter;

use dunlin_codec::{FixedHeader, PacketType};
use tracing::warn;

use crate::abuse::Meter;
use crate::bounds::{INHERITED_WAIT_MS, PACED_READ_BYTES, READ_BYTES};
use crate::config::Rates;
use crate::engine::Engine;
use crate::engine::client::{ConnectionId, DropCause, Phase, SessionSlot, Wait};
use crate::engine::time::{Hush, Millis, Timer};
use crate::printable::Printable;

/// Only a connection whose listener has a rate has one.
#[derive(Debug)]
pub(in crate::engine) struct Pace {
    rates: Rates,
    meter: Meter,
    timer: Millis,
    hush: Hush,
}

impl Engine {
    /// How much to read from a connection at once. What a slowed client has sent should wait in
    /// its socket, and not in the broker's memory.
    #[inline]
    pub(crate) fn read_bytes(&self, id: ConnectionId) -> usize {
        let connection = &self.clients.connections[id];
        let may_be_slowed = connection.pace.is_some()
            || connection.is_in_lobby()
                && self.policy.config.listener(connection.listener).rates.are_limited();
        if may_be_slowed { PACED_READ_BYTES } else { READ_BYTES }
    }

    /// Gives a connection the rates of the policy in force, at its login and at a reload.
    pub(in crate::engine) fn set_pace(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        let Phase::Connected(slot) = connection.phase else { return };
        let rates = self.policy.config.listener(connection.listener).rates;
        if rates == connection.pace.as_ref().map_or(Rates::default(), |pace| pace.rates) {
            return;
        }
        // What it owes was reckoned at other rates, and is forgiven.
        if let Some(mut pace) = connection.pace.take() {
            self.clients.timers.cancel(Timer::Pace(id), &mut pace.timer);
            self.end_pause(id);
        }
        if rates.are_limited() {
            let (own, shared) = self.meter_keys(id, slot, rates);
            let (meters, mut meter) = (self.shared.watch.meters.lock(), Meter::default());
            let inherited = iter::once(own).chain(shared).filter_map(|key| meters.get(&key));
            inherited.for_each(|earlier| meter.inherit(*earlier));
            let pace = Pace { rates, meter, timer: Millis::NEVER, hush: Hush::default() };
            self.clients.connections[id].pace = Some(Box::new(pace));
        }
    }

    /// A connection is closing. Its meter is left to whoever may be the same client.
    pub(in crate::engine) fn end_pace(&mut self, id: ConnectionId, slot: SessionSlot) {
        let (connection, now) = (&mut self.clients.connections[id], self.clients.now);
        let Some(mut pace) = connection.pace.take() else { return };
        self.clients.timers.cancel(Timer::Pace(id), &mut pace.timer);
        let unhandled = packets(connection.backlog.unhandled()).filter(|packet| packet.is_message);
        let count = unhandled.count() as u64;
        self.clients.count_drops(slot, DropCause::Unread, count);
        if !pace.meter.is_rested(now.0) {
            let (own, shared) = self.meter_keys(id, slot, pace.rates);
            let mut meters = self.shared.watch.meters.lock();
            meters.touch(own, pace.meter).inherit(pace.meter);
            if let Some(shared) = shared {
                // It may fall to a neighbour, who is not to blame.
                let meter = pace.meter.forgiven_after(now.plus_ms(INHERITED_WAIT_MS).0);
                meters.touch(shared, meter).inherit(meter);
            }
        }
    }

    /// The start of `input`, up to the first packet that has to wait.
    #[cold]
    pub(in crate::engine) fn affordable<'a>(&self, id: ConnectionId, input: &'a [u8]) -> &'a [u8] {
        let Some(&Pace { rates, mut meter, .. }) = self.clients.connections[id].pace.as_deref()
        else {
            return input;
        };
        let (now_ms, mut end) = (self.clients.now.0, 0);
        for Extent { is_message, bytes } in packets(input) {
            if meter.next_turn(rates, is_message).0 > now_ms {
                return &input[..end];
            }
            meter.charge(rates, is_message, bytes, now_ms);
            end += bytes;
        }
        input
    }

    #[cold]
    pub(in crate::engine) fn pay_for(&mut self, id: ConnectionId, handled: &[u8]) {
        let Some(pace) = &mut self.clients.connections[id].pace else { return };
        for Extent { is_message, bytes } in packets(handled) {
            pace.meter.charge(pace.rates, is_message, bytes, self.clients.now.0);
        }
    }

    /// Whether the packet that `next` starts with has to wait. If so, a timer will end the wait.
    #[cold]
    pub(in crate::engine) fn begins_pause(&mut self, id: ConnectionId, next: &[u8]) -> bool {
        let (pace, now) = (&mut self.clients.connections[id].pace, self.clients.now);
        let (Some(pace), Some(&first_byte)) = (pace, next.first()) else { return false };
        let (turn_ms, option) = pace.meter.next_turn(pace.rates, is_message(first_byte));
        if turn_ms <= now.0 {
            return false;
        }
        self.clients.timers.set(Timer::Pace(id), &mut pace.timer, Millis(turn_ms));
        if self.notes.slowed_lines.take_for(&mut pace.hush, now) {
            let (client, peer) = (self.clients.name_of(id), self.clients.connections[id].peer);
            warn!("Client {} [{peer}] is being slowed to {option}.", Printable(client));
        }
        true
    }

    pub(in crate::engine) fn end_pause(&mut self, id: ConnectionId) {
        if self.clients.connections[id].wait == Some(Wait::Rate) {
            self.wake(id);
        }
    }

    /// A user's successor has the same client id, or else, since ids are free, the same address.
    fn meter_keys(&self, id: ConnectionId, slot: SessionSlot, rates: Rates) -> (u64, Option<u64>) {
        let identity = &self.clients.sessions[slot].identity;
        let address = self.clients.connections[id].peer.ip();
        let source = address.and_then(|address| self.policy.config.abuse.source_of(address));
        let key = |client_id: Option<&str>, source| {
            self.shared.keyed_hash((rates, &identity.username, client_id, source))
        };
        (key(Some(&identity.client_id), None), source.map(|source| key(None, Some(source))))
    }
}

struct Extent {
    is_message: bool,
    bytes: usize,
}

/// The whole packets at the start of `input`.
fn packets(mut input: &[u8]) -> impl Iterator<Item = Extent> {
    iter::from_fn(move || {
        let bytes = FixedHeader::parse(input).ok()??.packet_len();
        let (packet, rest) = input.split_at_checked(bytes)?;
        input = rest;
        Some(Extent { is_message: is_message(packet[0]), bytes })
    })
}

fn is_message(first_byte: u8) -> bool {
    first_byte >> 4 == PacketType::Publish as u8
}

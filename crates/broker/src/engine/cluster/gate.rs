//! Keeps a client's packets behind what has to go round the cluster's log first.
//!
//! A retained message and a will take that way, and an ordinary message a shorter one. So after a
//! retained publish, and after a login, which may follow a will, input waits until every node has
//! caught up. Further retained messages and acknowledgements need not.

use dunlin_codec::{FixedHeader, PacketType};

use super::Dealings;
use crate::bounds::TAKEOVER_PATIENCE_MS;
use crate::engine::client::{Clients, Connection, ConnectionId, SessionSlot};
use crate::engine::time::Timer;
use crate::engine::{Engine, Millis};

const RETAIN_FLAG: u8 = 1;

/// The time that a connection has to catch up on what a gate has held up, before it can be taken
/// over. That may be a last message and a DISCONNECT, behind more than one read's worth of others.
#[derive(Debug)]
pub(super) struct Grace {
    until: Millis,
    /// Whether a takeover is waiting.
    is_wanted: bool,
}

impl Grace {
    /// While the gate is closed.
    const ENDLESS: Self = Self { until: Millis::NEVER, is_wanted: false };
}

/// Its wait does not tell, since any mail ends that for a moment.
fn has_input_waiting(connection: &Connection) -> bool {
    !connection.backlog.is_empty()
}

impl Clients {
    pub(in crate::engine) fn close_gate(&mut self, id: ConnectionId) {
        if self.dealings.gates.insert(id, self.journal.demand()).is_none() {
            self.buffers.end_turn_of_input();
        }
    }

    pub(in crate::engine) fn open_gates(&mut self) {
        let (confirmed, now) = (self.journal.confirmed(), self.now);
        let Dealings { gates, graces, .. } = &mut self.dealings;
        // A takeover that has not come by now has given up, and the next gets a grace of its own.
        let patience_ms = |grace: &Grace| if grace.is_wanted { TAKEOVER_PATIENCE_MS } else { 0 };
        graces.retain(|_, grace| now < grace.until.plus_ms(patience_ms(grace)));
        for (id, _) in gates.extract_if(.., |_, position| *position <= confirmed) {
            if self.connections.get(id).is_some_and(has_input_waiting) {
                graces.entry(id).or_insert(Grace::ENDLESS);
            }
            // A client that keeps sending cannot put a takeover off again and again.
            let is_renewable =
                |grace: &&mut Grace| !grace.is_wanted || grace.until == Millis::NEVER;
            if let Some(grace) = graces.get_mut(&id).filter(is_renewable) {
                grace.until = now.plus_ms(TAKEOVER_PATIENCE_MS);
            }
        }
    }

    /// Whether a takeover has to wait for the session's connection to catch up.
    pub(in crate::engine) fn awaits_holder(&mut self, slot: SessionSlot) -> bool {
        let Some(id) = self.sessions[slot].connection else { return false };
        let Dealings { gates, graces, grace_timer, .. } = &mut self.dealings;
        let is_held = gates.contains_key(&id) && has_input_waiting(&self.connections[id]);
        if is_held && graces.get(&id).is_none_or(|grace| !grace.is_wanted) {
            graces.insert(id, Grace::ENDLESS);
        }
        let Some(grace) = graces.get_mut(&id).filter(|grace| self.now < grace.until) else {
            return false;
        };
        grace.is_wanted = true;
        let armed = grace_timer.get_or_insert(Millis::NEVER);
        self.timers.set(Timer::Grace, armed, grace.until.min(*armed));
        true
    }

    /// Returns whether a takeover was waiting for this connection, which has ended.
    pub(in crate::engine) fn end_grace(&mut self, id: ConnectionId) -> bool {
        self.dealings.graces.remove(&id).is_some_and(|grace| grace.is_wanted)
    }

    /// The start of `input` that may be handled now, if that is not all of it.
    #[inline]
    pub(in crate::engine) fn before_gate(&self, id: ConnectionId, input: &[u8]) -> Option<usize> {
        self.dealings.gates.get(&id)?;
        let mut at = 0;
        loop {
            let header = FixedHeader::parse(input.get(at..)?).ok()??;
            match header.packet_type() {
                PacketType::Publish if input[at] & RETAIN_FLAG != 0 => {}
                PacketType::PubAck
                | PacketType::PubRec
                | PacketType::PubRel
                | PacketType::PubComp => {}
                _ => return Some(at),
            }
            at += header.packet_len();
        }
    }

    /// In a cluster a PINGRESP says that all before it has arrived, and that the node has its lease.
    pub(in crate::engine) fn hold_ping(&mut self, id: ConnectionId) {
        if self.journal.is_shared && !self.journal.is_settled() {
            self.connections[id].hold(self.journal.demand(), &mut self.buffers);
        }
    }
}

impl Engine {
    pub(in crate::engine) fn handle_grace_timer(&mut self) {
        self.clients.dealings.grace_timer = None;
        self.wake_waiting();
    }
}

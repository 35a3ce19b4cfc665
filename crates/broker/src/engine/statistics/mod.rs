//! The broker's one set of counters.
//!
//! Each worker counts in plain fields of its own, so a message costs a few additions and nothing
//! is shared. Whoever wants the figures has each worker add its part to one [`Statistics`].

mod load;

use std::ops::Index;

pub(super) use load::{Load, Rates, WINDOWS_MINS};

use super::client::DropCause;
use super::{Engine, Millis};

/// What is counted from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Count {
    /// MQTT's own bytes, without those of TLS and WebSocket.
    BytesReceived,
    BytesSent,
    PacketsReceived,
    PacketsSent,
    PublishesReceived,
    PublishesSent,
    /// Those that were on their way to a subscriber.
    PublishesDropped,
    PayloadBytesReceived,
    PayloadBytesSent,
    Sockets,
    /// Accepted or refused.
    Logins,
    SessionsExpired,
}

const COUNTS: usize = Count::SessionsExpired as usize + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Counts([u64; COUNTS]);

impl Counts {
    #[inline(always)]
    pub(super) fn add(&mut self, count: Count, amount: u64) {
        self.0[count as usize] += amount;
    }

    #[inline(always)]
    pub(super) fn add_sent(&mut self, publishes: u64, payload_bytes: u64) {
        self.add(Count::PacketsSent, publishes);
        self.add(Count::PublishesSent, publishes);
        self.add(Count::PayloadBytesSent, payload_bytes);
    }

    pub(super) fn add_login(&mut self) {
        self.add(Count::Logins, 1);
        self.add(Count::PacketsReceived, 1);
    }
}

impl Index<Count> for Counts {
    type Output = u64;

    fn index(&self, count: Count) -> &u64 {
        &self.0[count as usize]
    }
}

/// Messages, and the bytes that they take.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Amount {
    pub(crate) messages: u64,
    pub(crate) bytes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Statistics {
    pub(crate) uptime_ms: u64,
    pub(crate) counts: Counts,
    /// By cause.
    pub(crate) dropped: [u64; DropCause::ALL.len()],
    pub(crate) rates: Rates,
    pub(crate) online_sessions: u64,
    pub(crate) offline_sessions: u64,
    pub(crate) peak_sessions: u64,
    pub(crate) subscriptions: u64,
    pub(crate) shared_subscriptions: u64,
    /// Without the broker's own.
    pub(crate) retained: Amount,
    /// What sessions hold for their clients, in a queue or in flight.
    pub(crate) held: Amount,
    /// What connected clients have yet to be sent.
    pub(crate) unsent: Amount,
    /// What counts towards `memory_limit`.
    pub(crate) memory_bytes: u64,
    pub(crate) peak_memory_bytes: u64,
}

/// What a worker keeps for the statistics besides its [`Counts`].
#[derive(Debug)]
pub(super) struct History {
    pub(super) started_at: Millis,
    pub(super) load: Load,
    pub(super) peak_memory_bytes: usize,
}

impl History {
    pub(super) fn new(now: Millis) -> Self {
        Self { started_at: now, load: Load::new(now), peak_memory_bytes: 0 }
    }
}

impl Engine {
    /// Adds this worker's part, which takes a step for each of its sessions.
    pub(crate) fn add_statistics(&self, all: &mut Statistics) {
        let (clients, history) = (&self.clients, &self.history);
        all.counts.0.iter_mut().zip(clients.counts.0).for_each(|(sum, own)| *sum += own);
        all.dropped.iter_mut().zip(clients.dropped).for_each(|(sum, own)| *sum += own);
        all.rates += &history.load.rates_at(clients.now, &clients.counts);
        for session in clients.sessions.iter().filter(|session| !session.is_hidden()) {
            let queued_bytes = session.queue.total_bytes();
            all.subscriptions += (session.subscription_count() - session.groups.len()) as u64;
            all.shared_subscriptions += session.groups.len() as u64;
            all.held.messages += session.message_count();
            all.held.bytes += queued_bytes + session.window.weight().bytes as u64;
            if let Some(id) = session.connection {
                all.online_sessions += 1;
                all.unsent.messages += session.queue.message_count();
                all.unsent.bytes += queued_bytes + clients.connections[id].output_bytes() as u64;
            } else {
                all.offline_sessions += 1;
            }
        }

        // The rest is the same for all workers, and the last to be asked knows it best.
        all.uptime_ms = clients.now.0 - history.started_at.0;
        all.retained = self.shared.retained.read().amount();
        all.peak_sessions = self.shared.sessions.peak() as u64;
        all.memory_bytes = self.shared.memory.used_bytes() as u64;
        all.peak_memory_bytes =
            all.peak_memory_bytes.max(history.peak_memory_bytes as u64).max(all.memory_bytes);
    }
}

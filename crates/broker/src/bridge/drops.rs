//! The messages that cannot cross a bridge, counted for each cause and reported.

use std::mem;

use dunlin_codec::ReasonCode;
use tracing::warn;

use crate::engine::{Hush, Millis};
use crate::net::Clock;
use crate::printable::Printable;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(super) enum Cause {
    #[error("they exceed bridge_max_packet_size")]
    OwnPacketSize,
    #[error("they exceed the Maximum Packet Size of the remote broker")]
    RemotePacketSize,
    #[error("the remote broker has refused them with {0}")]
    Refused(ReasonCode),
    #[error("the prefixes of its `topic` line leave no valid topic")]
    InvalidTopic,
    #[error("they come in above max_packet_size")]
    LocalPacketSize,
    #[error("they come in with more levels than max_topic_levels")]
    TopicLevels,
    #[error("they come in under $SYS, and no `topic` line asks for that")]
    ReservedTopic,
}

#[derive(Debug)]
pub(super) struct Drops {
    bridge: String,
    clock: Clock,
    tallies: Vec<Tally>,
}

#[derive(Debug)]
struct Tally {
    cause: Cause,
    count: u64,
    reported: u64,
    hush: Hush,
}

impl Drops {
    pub(super) fn new(bridge: &str) -> Self {
        let clock = Clock::starting_at(Millis::default());
        Self { bridge: bridge.to_owned(), clock, tallies: Vec::new() }
    }

    /// An acknowledgement does not say which `topic` it is about.
    pub(super) fn count(&mut self, cause: Cause, topic: Option<&str>) {
        let at = self.tallies.iter().position(|tally| tally.cause == cause).unwrap_or_else(|| {
            self.tallies.push(Tally { cause, count: 0, reported: 0, hush: Hush::default() });
            self.tallies.len() - 1
        });
        let tally = &mut self.tallies[at];
        tally.count += 1;
        if tally.hush.allows(self.clock.now()) {
            tally.report(&self.bridge, topic);
        }
    }

    /// Logs what has only been counted.
    pub(super) fn report(&mut self) {
        self.tallies.iter_mut().for_each(|tally| tally.report(&self.bridge, None));
    }
}

impl Tally {
    fn report(&mut self, bridge: &str, topic: Option<&str>) {
        if mem::replace(&mut self.reported, self.count) < self.count {
            let last = topic.map(|topic| format!(" (the last was '{}')", Printable(topic)));
            let (Self { cause, count, .. }, last) = (self, last.unwrap_or_default());
            warn!("Messages are being dropped for bridge {bridge}: {cause}{last}; {count} so far.");
        }
    }
}

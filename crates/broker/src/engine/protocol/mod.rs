//! What the engine does about each packet from a client, and about each timer.

mod ack;
mod admit;
mod authenticate;
#[cfg(feature = "bridges")]
mod bridge;
mod close;
mod connect;
mod handoff;
mod hop;
mod input;
mod instalments;
mod negotiate;
mod publish;
mod reason;
mod remains;
mod subscribe;
mod subscriptions;
mod timeout;

use dunlin_codec::{DecodeError, Version};

#[cfg(feature = "bridges")]
pub(crate) use bridge::Unfinished;
pub(crate) use handoff::Handoff;
pub(super) use instalments::Instalments;
pub(super) use publish::Scratch;
#[cfg(feature = "console")]
pub(super) use publish::{has_too_many_levels, is_reserved};
pub(super) use reason::CloseReason;
use reason::Violation;
pub(super) use remains::Remains;

use super::client::{ConnectionId, SessionSlot, Wait};

/// The logged-in client whose packets are being handled.
#[derive(Clone, Copy, Debug)]
struct Caller {
    connection: ConnectionId,
    slot: SessionSlot,
    incarnation: u64,
    is_stored: bool,
    is_mounted: bool,
    /// The serial of its rights.
    rights: u64,
    version: Version,
    /// It speaks 5.0, and is not a bridge's local side: that cannot pass a refusal on, nor hold a
    /// remote broker to this one's Receive Maximum.
    heeds_limits: bool,
    max_qos: dunlin_codec::QoS,
}

/// Why the handling of a connection's input stops at a packet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stop {
    /// The packet has had no effect, and is handled again when the wait is over.
    Wait(Wait),
    Close(CloseReason),
}

impl From<CloseReason> for Stop {
    #[cold]
    fn from(reason: CloseReason) -> Self {
        Self::Close(reason)
    }
}

impl From<Violation> for Stop {
    #[cold]
    fn from(violation: Violation) -> Self {
        Self::Close(CloseReason::Violation(violation))
    }
}

impl From<DecodeError> for Stop {
    #[cold]
    fn from(error: DecodeError) -> Self {
        Self::Close(CloseReason::Malformed(error))
    }
}

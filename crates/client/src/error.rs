//! Why a call failed, or a connection ended.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use dunlin_codec::{Packet, ReasonCode, Version};

use crate::{AddressError, Outcome, TransportError};

/// Why a call failed, or a connection ended.
///
/// It displays as one line, with the server's text escaped. Once a client has ended, every call
/// fails with the error that ended it.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL does not name a server.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// A topic, filter, property or option that MQTT does not allow. Nothing was sent.
    #[error("{0}")]
    Invalid(Arc<str>),
    /// No connection could be opened, or TLS or WebSocket failed on an open one.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The network failed, or the server closed the connection without giving a reason.
    #[error("the connection was lost: {0}")]
    ConnectionLost(Arc<io::Error>),
    /// The server did not answer a CONNECT or a ping in time, or nobody answered a request.
    #[error("no answer came in time")]
    TimedOut,
    /// The server refused the connection. The return codes of 3.x are given as those of 5.0.
    #[error("the server refused the connection: {0}")]
    Refused(Outcome),
    /// The server ended the connection with a DISCONNECT.
    #[error("the server ended the connection: {0}")]
    Disconnected(Outcome),
    /// The server broke the protocol.
    #[error("the server broke the protocol: {0}")]
    Protocol(Arc<str>),
    /// The server rejected a message, or every filter of a request.
    #[error("the server rejected it: {0}")]
    Rejected(Outcome),
    /// The packet was not sent, since it is beyond the limits that the server has announced. The
    /// code is the one that the server would have answered with.
    #[error("the server does not take it: {0}")]
    Unsupported(ReasonCode),
    /// The queue of unsent messages is at its limit, so this one was not accepted.
    #[error("the queue of unsent messages is full")]
    QueueFull,
    /// The message gave way to a newer one under [`Overflow::DropOldest`](crate::Overflow).
    #[error("the message was dropped from a full queue")]
    Evicted,
    /// The session ended while the request was on its way, so it may or may not have arrived. A
    /// message at QoS 2 is not sent again then, since it could arrive twice.
    #[error("the session ended before the server had answered")]
    SessionLost,
    /// The subscription has no filter left, and all its messages have been read.
    #[error("the subscription has ended")]
    Unsubscribed,
    /// The source of credentials or the [`Authenticator`](crate::Authenticator) failed.
    #[error("authentication failed: {0}")]
    Authentication(Arc<dyn std::error::Error + Send + Sync>),
    /// The session store failed, which ends the client.
    #[error("the session store failed: {0}")]
    Store(Arc<io::Error>),
    /// The deadline of a disconnect passed with this many messages unsent or unacknowledged.
    #[error("the time to disconnect ran out, with messages still undelivered: {0}")]
    Undelivered(usize),
    /// The client was disconnected, or its runtime has shut down.
    #[error("the client is closed")]
    Closed,
}

impl Error {
    #[cold]
    pub(crate) fn invalid(why: impl Display) -> Self {
        Self::Invalid(why.to_string().into())
    }

    /// TLS and WebSocket can refuse an open stream, and then say whether that will last.
    pub(crate) fn lost(cause: io::Error) -> Self {
        cause.downcast().map_or_else(|cause| Self::ConnectionLost(Arc::new(cause)), Self::Transport)
    }

    pub(crate) fn store(cause: io::Error) -> Self {
        Self::Store(Arc::new(cause))
    }

    pub(crate) fn authentication(cause: crate::AuthError) -> Self {
        Self::Authentication(cause.into())
    }
}

/// Has the codec judge a packet in 5.0, which leaves nothing of it out.
pub(crate) fn check_packet(packet: Packet<'_>) -> Result<(), Error> {
    packet.encode(Version::V5, &mut Vec::new()).map_err(Error::invalid)
}

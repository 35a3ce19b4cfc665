//! Why a connection could not be made, or broke.

use std::io;
use std::sync::Arc;

/// Why a connection could not be made, or broke, in one line that says what to try. It holds no
/// secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct TransportError {
    kind: TransportErrorKind,
    message: Arc<str>,
    io_kind: Option<io::ErrorKind>,
    is_permanent: bool,
}

/// The step at which a connection failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportErrorKind {
    /// The settings cannot work, so nothing was tried.
    Settings,
    /// The host's name was not found.
    Lookup,
    /// No socket could be connected, or the [`Connector`](crate::Connector) failed.
    Connect,
    /// The proxy could not be reached, or did not reach the broker.
    Proxy,
    /// One side refused the other's TLS.
    Tls,
    /// The server refused WebSocket, or broke its rules.
    WebSocket,
}

impl TransportError {
    /// The step that failed.
    pub fn kind(&self) -> TransportErrorKind {
        self.kind
    }

    /// What the operating system said, if the error is from there.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// Whether another attempt would fail alike until somebody changes a setting on either side.
    pub fn is_permanent(&self) -> bool {
        self.is_permanent
    }

    pub(super) fn new(kind: TransportErrorKind, message: impl Into<Arc<str>>) -> Self {
        Self { kind, message: message.into(), io_kind: None, is_permanent: false }
    }

    pub(super) fn settings(message: impl Into<Arc<str>>) -> Self {
        Self::new(TransportErrorKind::Settings, message).permanent_if(true)
    }

    pub(super) fn permanent_if(self, is_permanent: bool) -> Self {
        Self { is_permanent, ..self }
    }

    pub(super) fn caused_by(self, cause: &io::Error) -> Self {
        Self { io_kind: Some(cause.kind()), ..self }
    }

    /// For an error on the way to the proxy.
    pub(super) fn of_proxy(self) -> Self {
        let message = format!("the SOCKS5 proxy is out of reach: {}", self.message).into();
        Self { kind: TransportErrorKind::Proxy, message, ..self }
    }

    /// For a [`Stream`](super::Stream) to return.
    #[cfg(any(feature = "tls", feature = "websocket"))]
    pub(super) fn into_io(self) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, self)
    }
}

//! Streams that the caller supplies.

use std::io;

use futures_core::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Stream, TransportError, TransportErrorKind};
use crate::Address;

/// Opens streams in place of the client's own sockets: a serial line, a tunnel, a socket with
/// special options, or a pipe in a test. Any `Fn(Address)` that returns such a future is one.
///
/// ```
/// use dunlin_client::{Address, Transport};
///
/// let transport = Transport::default().connector(|_: Address| async {
///     let socket = tokio::net::TcpSocket::new_v4()?;
///     socket.set_send_buffer_size(8192)?;
///     socket.connect(([127, 0, 0, 1], 1883).into()).await
/// });
/// ```
pub trait Connector: Send + Sync + 'static {
    /// An ordered, lossless stream of bytes in both directions.
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    /// Is called for each attempt, with the proxy's address if there is one. The client tries again
    /// after any error but one of the kind [`Unsupported`](io::ErrorKind::Unsupported).
    fn connect(&self, address: &Address) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

impl<F, Opening, S> Connector for F
where
    F: Fn(Address) -> Opening + Send + Sync + 'static,
    Opening: Future<Output = io::Result<S>> + Send,
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    type Stream = S;

    fn connect(&self, address: &Address) -> impl Future<Output = io::Result<S>> + Send {
        self(address.clone())
    }
}

pub(super) trait DynConnector: Send + Sync {
    fn open<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, Result<Stream, TransportError>>;
}

impl<C: Connector> DynConnector for C {
    fn open<'a>(&'a self, address: &'a Address) -> BoxFuture<'a, Result<Stream, TransportError>> {
        Box::pin(async move {
            let stream = self.connect(address).await.map_err(|error| {
                TransportError::new(
                    TransportErrorKind::Connect,
                    format!("cannot connect to {address}: {error}"),
                )
                .caused_by(&error)
                .permanent_if(error.kind() == io::ErrorKind::Unsupported)
            })?;
            Ok(Stream::Other(Box::new(stream)))
        })
    }
}

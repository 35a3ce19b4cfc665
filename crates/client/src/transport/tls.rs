//! TLS over another stream.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use dunlin_tls::ClientHandshake;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OnceCell;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsConnector, rustls};

use super::{Stream, TransportError, TransportErrorKind};
use crate::Tls;
use crate::address::Endpoint;

pub(super) struct Layer(ClientHandshake);

impl Layer {
    pub(super) async fn prepare(
        settings: Option<&Tls>,
        endpoint: &Endpoint,
    ) -> Result<Self, TransportError> {
        let settings = match settings {
            Some(settings) => settings,
            None => with_system_roots().await?,
        };
        settings.begin(&endpoint.host).map(Self).map_err(unusable)
    }

    pub(super) async fn start(self, below: Stream) -> Result<Stream, TransportError> {
        let Self(handshake) = self;
        match TlsConnector::from(handshake.config()).connect(handshake.server_name(), below).await {
            Ok(stream) => Ok(Stream::Other(Box::new(Secured { stream, handshake }))),
            Err(error) => Err(explain(&handshake, &error).unwrap_or_else(|| {
                let message = format!(
                    "the server broke off the TLS handshake: {error}; check that the port is one \
                     for TLS, usually 8883"
                );
                TransportError::new(TransportErrorKind::Tls, message).caused_by(&error)
            })),
        }
    }
}

/// They are read once in a process, and away from the runtime's threads.
async fn with_system_roots() -> Result<&'static Tls, TransportError> {
    static LOADED: OnceCell<Tls> = OnceCell::const_new();
    let load = || async {
        let loaded = tokio::task::spawn_blocking(|| Tls::builder().load()).await;
        let interrupted = |error| {
            let message = format!("the system's CAs were not read: {error}");
            TransportError::new(TransportErrorKind::Tls, message)
        };
        loaded.map_err(interrupted)?.map_err(unusable)
    };
    LOADED.get_or_try_init(load).await
}

fn unusable(error: dunlin_tls::Error) -> TransportError {
    TransportError::settings(error.to_string())
}

/// `None` if the error is from the stream below.
fn explain(handshake: &ClientHandshake, error: &io::Error) -> Option<TransportError> {
    let cause = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let message = format!("TLS failed: {}", handshake.explain(cause));
    Some(
        TransportError::new(TransportErrorKind::Tls, message)
            .permanent_if(handshake.is_permanent(cause)),
    )
}

struct Secured {
    stream: TlsStream<Stream>,
    handshake: ClientHandshake,
}

impl Secured {
    fn write_with<T>(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut TlsStream<Stream>>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let written = ready!(write(Pin::new(&mut self.stream), cx));
        // A server that has refused us may be gone before its alert was read.
        Poll::Ready(written.map_err(|error| {
            match tokio::io::AsyncBufRead::poll_fill_buf(Pin::new(&mut self.stream), cx) {
                Poll::Ready(Err(alert)) => {
                    explain(&self.handshake, &alert).map_or(error, TransportError::into_io)
                }
                _ => error,
            }
        }))
    }
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(Pin::new(&mut self.stream).poll_read(cx, buf)) {
            // Many brokers close without close_notify. MQTT packets show by themselves if they are cut.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
            Err(error) => {
                Err(explain(&self.handshake, &error).map_or(error, TransportError::into_io))
            }
            Ok(()) => Ok(()),
        })
    }
}

impl AsyncWrite for Secured {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write_with(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write_with(cx, |stream, cx| stream.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

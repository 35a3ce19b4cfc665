//! Protocols between a socket and MQTT: PROXY, TLS and WebSocket, in that order.

use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;

use super::stream::Stream;
use crate::access::LoadError;
use crate::config::{Config, Listener};
use crate::engine::Arrival;

/// A stream on top of another. It runs on the worker and never blocks.
///
/// - `read` gives MQTT's bytes. It drives any handshake, writing as needed, and says `WouldBlock`
///   only once the stream below has. `Interrupted` asks to be called again in the next turn. An
///   error of kind `InvalidData` is logged as the reason for closing, so it is in plain words.
/// - `write` and `write_vectored` take less than they are offered, or say `WouldBlock`, only when
///   the stream below has. They may keep a bounded amount for `flush`, which is called whenever
///   the socket becomes writable.
pub(crate) trait Layer: Read + Write + Debug + Send {
    fn below(&self) -> &Stream;

    fn below_mut(&mut self) -> &mut Stream;

    /// Whether the next read would say `WouldBlock`. Knowing that saves a system call.
    fn is_drained(&self) -> bool;

    /// The memory of its buffers, which the peer can make grow.
    fn held_bytes(&self) -> usize;

    /// Whether a read may cost as much as a public-key operation. A turn does only a few such.
    fn is_costly(&self) -> bool {
        false
    }

    /// The address of the client that the peer speaks for, as soon as that is known.
    fn client_address(&self) -> Option<SocketAddr> {
        None
    }

    /// Adds what it has learnt of the peer. Called once, after the first read that gives bytes.
    fn describe(&self, _arrival: &mut Arrival) {}

    /// Says why the peer would no longer be let in by `transport`, after a reload.
    fn review(&self, _transport: &Transport) -> Result<(), String> {
        Ok(())
    }

    /// Says goodbye as the protocol asks, as far as that takes no waiting.
    fn finish(&mut self) -> io::Result<()>;
}

/// What one listener puts on top of its sockets, with the files that this needs.
#[derive(Debug, Default)]
pub(crate) struct Transport {
    pub(super) proxy: Option<super::proxy::Acceptor>,
    pub(super) tls: Option<super::tls::Acceptor>,
    pub(super) websocket: Option<super::websocket::Acceptor>,
}

impl Transport {
    /// One for each listener. `earlier` are those in force, at a reload.
    pub(crate) fn load_all(config: &Config, earlier: &[Self]) -> Result<Arc<[Self]>, LoadError> {
        let listeners = config.listeners.iter().enumerate();
        listeners
            .map(|(at, listener)| {
                let earlier_tls = earlier.get(at).and_then(|earlier| earlier.tls.as_ref());
                Ok(Self {
                    proxy: super::proxy::Acceptor::of(listener),
                    tls: super::tls::Acceptor::load(listener, earlier_tls)?,
                    websocket: super::websocket::Acceptor::load(listener)?,
                })
            })
            .collect()
    }

    /// What [`Self::load_all`] would say of one listener.
    pub(crate) fn check(listener: &Listener) -> impl Iterator<Item = LoadError> + use<> {
        let mut listener = listener.clone();
        listener.tls.forget_missing_files();
        let tls = super::tls::Acceptor::load(&listener, None).err();
        tls.into_iter().chain(super::websocket::Acceptor::load(&listener).err())
    }

    /// Which of the three it has.
    pub(crate) fn layers(&self) -> [bool; 3] {
        [self.proxy.is_some(), self.tls.is_some(), self.websocket.is_some()]
    }

    #[cfg(feature = "console")]
    pub(crate) fn certificate_expiry(&self) -> Option<std::time::SystemTime> {
        self.tls.as_ref()?.server().expiry()
    }

    pub(super) fn is_costly(&self) -> bool {
        self.tls.is_some()
    }

    pub(super) fn wrap(&self, mut stream: Stream) -> io::Result<Stream> {
        if let Some(proxy) = &self.proxy {
            stream = Stream::Layer(proxy.accept(stream));
        }
        if let Some(tls) = &self.tls {
            stream = Stream::Layer(tls.accept(stream)?);
        }
        if let Some(websocket) = &self.websocket {
            stream = Stream::Layer(websocket.accept(stream)?);
        }
        Ok(stream)
    }
}

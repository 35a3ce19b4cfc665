//! Opens the byte stream to a broker: a socket, then a proxy, TLS and WebSocket as asked for.

mod connector;
mod error;
mod socket;
mod socks5;
mod stream;
#[cfg(feature = "tls")]
mod tls;
#[cfg(feature = "websocket")]
mod websocket;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

pub use self::connector::Connector;
use self::connector::DynConnector;
pub use self::error::{TransportError, TransportErrorKind};
pub use self::socks5::Socks5;
pub(crate) use self::stream::Stream;
use crate::Address;
use crate::address::{Endpoint, Place};

/// How connections are made. The [`Address`] decides whether they have TLS and WebSocket.
///
/// ```
/// use dunlin_client::{Socks5, Transport};
///
/// let transport = Transport::default().proxy(Socks5::new("gateway", 1080).login("meter", "secret"));
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Transport {
    socket: socket::Options,
    connector: Option<Arc<dyn DynConnector>>,
    proxy: Option<Socks5>,
    #[cfg(feature = "tls")]
    tls: Option<crate::Tls>,
    #[cfg(feature = "websocket")]
    websocket_headers: Vec<(String, String)>,
}

impl Transport {
    /// The TLS of `mqtts://` and `wss://`. Without this they trust the system's CAs. With it,
    /// `mqtt://` and `ws://` are refused, so that a slip in a URL does not expose a password.
    #[cfg(feature = "tls")]
    pub fn tls(self, tls: crate::Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Reaches every address but a Unix socket through this proxy.
    pub fn proxy(self, proxy: Socks5) -> Self {
        Self { proxy: Some(proxy), ..self }
    }

    /// The local address to connect from. Only remote addresses of its family are then tried.
    pub fn bind(mut self, source: IpAddr) -> Self {
        self.socket.source = Some(source);
        self
    }

    /// Whether TCP sends small segments at once. By default it does: the client batches its writes.
    pub fn nodelay(mut self, is_nodelay: bool) -> Self {
        self.socket.delays = !is_nodelay;
        self
    }

    /// Has TCP probe a connection that has been `idle`: `count` times, `interval` apart.
    pub fn tcp_keepalive(mut self, idle: Duration, interval: Duration, count: u32) -> Self {
        self.socket.keepalive = Some((idle, interval, count));
        self
    }

    /// Gives up a connection whose data TCP has not acknowledged for this long. Only Linux has that.
    pub fn tcp_user_timeout(mut self, timeout: Duration) -> Self {
        self.socket.user_timeout = Some(timeout);
        self
    }

    /// Adds a header, such as `Authorization`, to the request that opens a WebSocket.
    #[cfg(feature = "websocket")]
    pub fn websocket_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.websocket_headers.push((name.into(), value.into()));
        self
    }

    /// Takes streams from `connector` in place of sockets, so [`bind`](Self::bind) and the options
    /// of TCP do not apply. The proxy, TLS and WebSocket go on top as usual.
    pub fn connector(self, connector: impl Connector) -> Self {
        Self { connector: Some(Arc::new(connector)), ..self }
    }

    /// Opens a connection with all its layers and drops it, without a word of MQTT. It has no deadline.
    ///
    /// # Errors
    ///
    /// The server cannot be reached.
    pub async fn probe(&self, address: &Address) -> Result<(), TransportError> {
        self.connect(address).await.map(drop)
    }

    /// Has no deadline of its own. Dropping the future abandons the attempt.
    pub(crate) async fn connect(&self, address: &Address) -> Result<Stream, TransportError> {
        let Place::Network { endpoint, has_tls, websocket_path } = &address.place else {
            return self.open(address).await;
        };
        // What is wrong with the settings is found before anything is sent, or waited for.
        let tls = self.prepare_tls(endpoint, *has_tls).await?;
        let upgrade =
            websocket_path.as_deref().map(|path| self.prepare_upgrade(endpoint, *has_tls, path));
        let upgrade = upgrade.transpose()?;

        let mut stream = match &self.proxy {
            Some(proxy) => {
                let stream = self.open(&proxy.address()).await.map_err(TransportError::of_proxy)?;
                proxy.tunnel(stream, endpoint).await?
            }
            None => self.open(address).await?,
        };
        if let Some(tls) = tls {
            stream = tls.start(stream).await?;
        }
        if let Some(upgrade) = upgrade {
            stream = upgrade.start(stream).await?;
        }
        Ok(stream)
    }

    async fn open(&self, address: &Address) -> Result<Stream, TransportError> {
        match (&self.connector, &address.place) {
            (Some(connector), _) => connector.open(address).await,
            (None, Place::Network { endpoint, .. }) => self.socket.connect(endpoint).await,
            (None, Place::Unix(path)) => socket::connect_unix(path).await,
        }
    }

    #[cfg(feature = "tls")]
    async fn prepare_tls(
        &self,
        endpoint: &Endpoint,
        has_tls: bool,
    ) -> Result<Option<tls::Layer>, TransportError> {
        match (&self.tls, has_tls) {
            (settings, true) => tls::Layer::prepare(settings.as_ref(), endpoint).await.map(Some),
            (None, false) => Ok(None),
            (Some(_), false) => Err(TransportError::settings(
                "TLS is set up, but the address is one without it; use mqtts:// or wss://",
            )),
        }
    }

    #[cfg(not(feature = "tls"))]
    async fn prepare_tls(
        &self,
        _: &Endpoint,
        has_tls: bool,
    ) -> Result<Option<Absent>, TransportError> {
        if has_tls { Err(Absent::error("tls")) } else { Ok(None) }
    }

    #[cfg(feature = "websocket")]
    fn prepare_upgrade(
        &self,
        endpoint: &Endpoint,
        has_tls: bool,
        path: &str,
    ) -> Result<websocket::Upgrade, TransportError> {
        websocket::Upgrade::prepare(endpoint, has_tls, path, &self.websocket_headers)
    }

    #[cfg(not(feature = "websocket"))]
    fn prepare_upgrade(&self, _: &Endpoint, _: bool, _: &str) -> Result<Absent, TransportError> {
        Err(Absent::error("websocket"))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Transport");
        out.field("socket", &self.socket).field("proxy", &self.proxy);
        #[cfg(feature = "tls")]
        out.field("tls", &self.tls);
        out.finish_non_exhaustive()
    }
}

/// A layer whose cargo feature is off.
#[cfg(not(all(feature = "tls", feature = "websocket")))]
enum Absent {}

#[cfg(not(all(feature = "tls", feature = "websocket")))]
impl Absent {
    fn error(feature: &str) -> TransportError {
        TransportError::settings(format!("this address needs the cargo feature `{feature}`"))
    }

    async fn start(self, _: Stream) -> Result<Stream, TransportError> {
        match self {}
    }
}

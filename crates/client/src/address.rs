//! Where a broker is, and its URL.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::Uri;
use percent_encoding::percent_decode_str;

use crate::Credentials;

/// Where most brokers, and all that tell paths apart, serve WebSocket.
const DEFAULT_WEBSOCKET_PATH: &str = "/mqtt";

/// Where a broker is, and which layers lead to it.
///
/// | URL | Default port | |
/// |---|---|---|
/// | `mqtt://host` | 1883 | TCP |
/// | `mqtts://host` | 8883 | TLS |
/// | `ws://host/path?query` | 80 | WebSocket; without a path, `/mqtt` |
/// | `wss://host/path?query` | 443 | WebSocket over TLS |
/// | `unix:///path` | | A Unix socket |
///
/// `user:password@` before a host gives the MQTT credentials, percent-encoded. Neither they nor a
/// query, which often holds a token, are ever printed.
///
/// ```
/// let address: dunlin_client::Address = "mqtts://meter:p%40ss@[::1]".parse()?;
/// assert_eq!(address.to_string(), "mqtts://[::1]:8883");
/// # Ok::<(), dunlin_client::AddressError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub(crate) place: Place,
    pub(crate) credentials: Credentials,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Place {
    Network { endpoint: Endpoint, has_tls: bool, websocket_path: Option<String> },
    Unix(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    /// An IPv6 address has no brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

/// Why a text is not an address. It does not repeat the text, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the URL {0}")]
pub struct AddressError(pub(crate) &'static str);

impl Address {
    /// As `mqtt://`. The host is a name or an IP address.
    pub fn tcp(host: impl Into<String>, port: u16) -> Self {
        Self::network(host.into(), port, false, None)
    }

    /// As `mqtts://`.
    pub fn tls(host: impl Into<String>, port: u16) -> Self {
        Self::network(host.into(), port, true, None)
    }

    /// As `ws://`. The path is sent as it is, with its query.
    pub fn websocket(host: impl Into<String>, port: u16, path: impl Into<String>) -> Self {
        Self::network(host.into(), port, false, Some(path.into()))
    }

    /// As `wss://`.
    pub fn secure_websocket(host: impl Into<String>, port: u16, path: impl Into<String>) -> Self {
        Self::network(host.into(), port, true, Some(path.into()))
    }

    /// As `unix://`.
    pub fn unix(path: impl Into<PathBuf>) -> Self {
        Self { place: Place::Unix(path.into()), credentials: Credentials::default() }
    }

    fn network(host: String, port: u16, has_tls: bool, websocket_path: Option<String>) -> Self {
        let place = Place::Network { endpoint: Endpoint::new(host, port), has_tls, websocket_path };
        Self { place, credentials: Credentials::default() }
    }

    /// The name or IP address, without brackets. A Unix socket has none.
    pub fn host(&self) -> Option<&str> {
        self.endpoint().map(|endpoint| &*endpoint.host)
    }

    /// The port. A Unix socket has none.
    pub fn port(&self) -> Option<u16> {
        self.endpoint().map(|endpoint| endpoint.port)
    }

    /// The path of a Unix socket.
    pub fn socket_path(&self) -> Option<&Path> {
        if let Place::Unix(path) = &self.place { Some(path) } else { None }
    }

    fn endpoint(&self) -> Option<&Endpoint> {
        if let Place::Network { endpoint, .. } = &self.place { Some(endpoint) } else { None }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let (default_port, has_tls, is_websocket) = match &*scheme.to_ascii_lowercase() {
            "mqtt" => (1883, false, false),
            "mqtts" => (8883, true, false),
            "ws" => (80, false, true),
            "wss" => (443, true, true),
            "unix" if rest.is_empty() => return Err(AddressError("has no path")),
            "unix" => return Ok(Self::unix(decode_text(rest)?)),
            _ => {
                return Err(AddressError(
                    "must start with mqtt://, mqtts://, ws://, wss:// or unix://",
                ));
            }
        };
        let Url { endpoint, credentials, target } = Url::parse(text, default_port)?;
        let websocket_path = match &*target {
            _ if is_websocket && target.starts_with('/') => Some(target),
            _ if is_websocket => Some(format!("{DEFAULT_WEBSOCKET_PATH}{target}")),
            "" | "/" => None,
            _ => {
                return Err(AddressError(
                    "has a path or a query, which only ws:// and wss:// take",
                ));
            }
        };
        Ok(Self { place: Place::Network { endpoint, has_tls, websocket_path }, credentials })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Unix(path) => write!(f, "unix://{}", path.to_string_lossy().escape_debug()),
            Place::Network { endpoint, has_tls, websocket_path } => {
                let scheme = if websocket_path.is_some() { "ws" } else { "mqtt" };
                let path = websocket_path.as_deref().and_then(|path| path.split('?').next());
                let (secure, path) = (if *has_tls { "s" } else { "" }, path.unwrap_or_default());
                write!(f, "{scheme}{secure}://{endpoint}{}", path.escape_debug())
            }
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Address({self})")
    }
}

impl Endpoint {
    pub(crate) fn new(host: String, port: u16) -> Self {
        let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        Self { host: bare.map(str::to_owned).unwrap_or(host), port }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (self.host.escape_debug(), self.port);
        if self.host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

/// What follows the scheme in the URL of a broker or a proxy.
pub(crate) struct Url {
    pub(crate) endpoint: Endpoint,
    pub(crate) credentials: Credentials,
    /// The path and the query, as they were written.
    pub(crate) target: String,
}

impl Url {
    pub(crate) fn parse(text: &str, default_port: u16) -> Result<Self, AddressError> {
        const MALFORMED: AddressError = AddressError(
            "is malformed; it needs a host, brackets around an IPv6 address, and percent-encoding \
             for special characters in a user name or password",
        );
        let uri: Uri = text.parse().map_err(|_| MALFORMED)?;
        let authority = uri.authority().filter(|one| !one.host().is_empty() && !text.contains('#'));
        let authority = authority.ok_or(MALFORMED)?;
        let (user_info, host_and_port) =
            authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        let port = match authority.port_u16() {
            None if host_and_port == authority.host() => default_port,
            Some(port @ 1..) => port,
            _ => return Err(AddressError("has a port that is not a number from 1 to 65535")),
        };
        let (user, password) = user_info
            .split_once(':')
            .map_or((user_info, None), |(user, password)| (user, Some(password)));
        let credentials = Credentials {
            username: Some(decode_text(user)?).filter(|user| !user.is_empty()),
            password: password.map(|password| percent_decode_str(password).collect()),
        };
        let start = uri.scheme_str().map_or(0, |scheme| scheme.len() + "://".len())
            + authority.as_str().len();
        let endpoint = Endpoint::new(decode_text(authority.host())?, port);
        Ok(Self { endpoint, credentials, target: text[start..].to_owned() })
    }
}

fn decode_text(encoded: &str) -> Result<String, AddressError> {
    let text = percent_decode_str(encoded).decode_utf8();
    text.map(String::from).map_err(|_| AddressError("has percent-encoded text that is not UTF-8"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_give_the_same_as_the_constructors() {
        for (url, address) in [
            ("mqtt://broker", Address::tcp("broker", 1883)),
            (" MQTT://10.0.0.1:1/\r\n", Address::tcp("10.0.0.1", 1)),
            ("mqtts://[::1]", Address::tls("::1", 8883)),
            ("mqtt://[fe80::1%25eth0]:2", Address::tcp("[fe80::1%eth0]", 2)),
            ("ws://broker", Address::websocket("broker", 80, "/mqtt")),
            ("ws://broker:9001/", Address::websocket("broker", 9001, "/")),
            ("wss://broker?t=a%2F", Address::secure_websocket("broker", 443, "/mqtt?t=a%2F")),
            ("unix:///run/a%20b.sock", Address::unix("/run/a b.sock")),
        ] {
            assert_eq!(url.parse(), Ok(address), "{url}");
        }
    }

    #[test]
    fn secrets_are_decoded_and_never_printed() {
        let address: Address = "wss://m%C3%A4x:a:%40%FF@broker/in?token=b".parse().unwrap();
        assert_eq!(address.credentials, Credentials::new("mäx", b"a:@\xFF"));
        assert_eq!(format!("{address:?}"), "Address(wss://broker:443/in)");
        let address: Address = "mqtt://:token@broker".parse().unwrap();
        assert_eq!(address.credentials, Credentials::password("token"));
        assert_eq!(Address::tcp("a\nb", 1).to_string(), r"mqtt://a\nb:1");
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause() {
        for (url, cause) in [
            ("localhost:1883", "must start with"),
            ("tcp://localhost", "must start with"),
            ("mqtt://", "needs a host"),
            ("mqtt://:1883", "needs a host"),
            ("mqtt://::1", "brackets"),
            ("mqtt://user:12#3@broker", "percent-encoding"),
            ("mqtt://broker:65536", "port"),
            ("mqtt://broker:0", "port"),
            ("mqtt://broker:mqtt", "port"),
            ("mqtt://broker/topic", "path"),
            ("mqtt://%FF@broker", "UTF-8"),
            ("unix://", "no path"),
        ] {
            let error = url.parse::<Address>().unwrap_err().to_string();
            assert!(error.contains(cause), "{url}: {error}");
        }
    }
}

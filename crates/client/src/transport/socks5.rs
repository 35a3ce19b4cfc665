//! SOCKS5 (RFC 1928), with its user name and password (RFC 1929).

use std::net::IpAddr;
use std::str::FromStr;
use std::{fmt, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Stream, TransportError, TransportErrorKind};
use crate::address::{Endpoint, Url};
use crate::{Address, AddressError};

const DEFAULT_PORT: u16 = 1080;
const VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const METHOD_NONE: u8 = 0;
const METHOD_PASSWORD: u8 = 2;
const COMMAND_CONNECT: u8 = 1;
const ADDRESS_IPV4: u8 = 1;
const ADDRESS_NAME: u8 = 3;
const ADDRESS_IPV6: u8 = 4;

/// A SOCKS5 proxy. It is the proxy that looks up the broker's name.
///
/// Its URL is `socks5h://[user[:password]@]host[:port]`, or the same with `socks5://`. The default
/// port is 1080.
#[derive(Clone, PartialEq, Eq)]
pub struct Socks5 {
    endpoint: Endpoint,
    login: Option<(String, Vec<u8>)>,
}

impl Socks5 {
    /// A proxy that needs no password.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { endpoint: Endpoint::new(host.into(), port), login: None }
    }

    /// Each has at most 255 bytes. SOCKS5 sends them in the clear, also when the broker has TLS.
    #[must_use]
    pub fn login(self, user: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        Self { login: Some((user.into(), password.into())), ..self }
    }

    pub(super) fn address(&self) -> Address {
        Address::tcp(&self.endpoint.host, self.endpoint.port)
    }

    /// Reads no byte beyond the proxy's answer.
    pub(super) async fn tunnel(
        &self,
        mut stream: Stream,
        target: &Endpoint,
    ) -> Result<Stream, TransportError> {
        self.log_in(&mut stream).await?;
        let [version, reply] = self.ask(&mut stream, &connect_request(target)?).await?;
        if version != VERSION {
            return Err(self.not_socks5());
        }
        if reply != 0 {
            let (cause, is_permanent) = refusal(reply);
            return Err(self
                .error(format_args!("did not connect to {target}: {cause}"))
                .permanent_if(is_permanent));
        }
        skip_bound_address(&mut stream).await.map_err(|error| self.broke(&error))?;
        Ok(stream)
    }

    async fn log_in(&self, stream: &mut Stream) -> Result<(), TransportError> {
        let offer: &[u8] = match self.login {
            Some(_) => &[VERSION, 2, METHOD_NONE, METHOD_PASSWORD],
            None => &[VERSION, 1, METHOD_NONE],
        };
        let cause = match (self.ask(stream, offer).await?, &self.login) {
            ([VERSION, METHOD_NONE], _) => return Ok(()),
            ([VERSION, METHOD_PASSWORD], Some((user, password))) => {
                let mut request = vec![LOGIN_VERSION];
                push_counted(&mut request, user.as_bytes(), "user name")?;
                push_counted(&mut request, password, "password")?;
                match self.ask(stream, &request).await? {
                    [_, 0] => return Ok(()),
                    _ => "refused the user name and password",
                }
            }
            ([VERSION, _], None) => "wants a login; give a user name and a password",
            ([VERSION, _], Some(_)) => "takes no login by user name and password",
            _ => return Err(self.not_socks5()),
        };
        Err(self.error(cause).permanent_if(true))
    }

    /// Every answer starts with a version and a code.
    async fn ask(&self, stream: &mut Stream, request: &[u8]) -> Result<[u8; 2], TransportError> {
        let mut answer = [0; 2];
        let exchange = async {
            stream.write_all(request).await?;
            stream.flush().await?;
            stream.read_exact(&mut answer).await
        };
        exchange.await.map_err(|error| self.broke(&error))?;
        Ok(answer)
    }

    fn error(&self, cause: impl fmt::Display) -> TransportError {
        TransportError::new(
            TransportErrorKind::Proxy,
            format!("the proxy {} {cause}", self.endpoint),
        )
    }

    fn not_socks5(&self) -> TransportError {
        self.error("does not speak SOCKS5; check its port").permanent_if(true)
    }

    fn broke(&self, error: &io::Error) -> TransportError {
        self.error(format_args!("broke off: {error}; check that it speaks SOCKS5")).caused_by(error)
    }
}

fn connect_request(target: &Endpoint) -> Result<Vec<u8>, TransportError> {
    let mut request = vec![VERSION, COMMAND_CONNECT, 0];
    match target.host.parse() {
        Ok(IpAddr::V4(address)) => {
            request.extend([ADDRESS_IPV4].into_iter().chain(address.octets()))
        }
        Ok(IpAddr::V6(address)) => {
            request.extend([ADDRESS_IPV6].into_iter().chain(address.octets()))
        }
        Err(_) => {
            request.push(ADDRESS_NAME);
            push_counted(&mut request, target.host.as_bytes(), "host name")?;
        }
    }
    request.extend(target.port.to_be_bytes());
    Ok(request)
}

fn push_counted(request: &mut Vec<u8>, bytes: &[u8], what: &str) -> Result<(), TransportError> {
    let too_long =
        |_| TransportError::settings(format!("SOCKS5 takes a {what} of at most 255 bytes"));
    request.push(bytes.len().try_into().map_err(too_long)?);
    request.extend(bytes);
    Ok(())
}

/// The words for a reply code, and whether it is permanent.
fn refusal(reply: u8) -> (&'static str, bool) {
    match reply {
        2 => ("its rules forbid that", true),
        3 => ("the network is unreachable", false),
        4 => ("the host is unknown or unreachable", false),
        5 => ("the connection was refused; check that the broker runs and listens there", false),
        6 => ("the attempt timed out", false),
        7 => ("it does not make TCP connections", true),
        8 => ("it does not take that kind of address", true),
        _ => ("it gave no reason; check the broker's name", false),
    }
}

async fn skip_bound_address(stream: &mut Stream) -> io::Result<()> {
    let [_reserved, kind] = stream.read_u16().await?.to_be_bytes();
    let address_bytes = match kind {
        ADDRESS_IPV4 => 4,
        ADDRESS_IPV6 => 16,
        ADDRESS_NAME => stream.read_u8().await?.into(),
        _ => return Err(io::Error::new(io::ErrorKind::InvalidData, "its answer is malformed")),
    };
    stream.read_exact(&mut vec![0; address_bytes + size_of::<u16>()]).await.map(drop)
}

impl FromStr for Socks5 {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let text = text.trim();
        let (scheme, _) = text.split_once("://").unwrap_or_default();
        if !matches!(&*scheme.to_ascii_lowercase(), "socks5" | "socks5h") {
            return Err(AddressError("of a proxy must start with socks5h:// or socks5://"));
        }
        let Url { endpoint, credentials, target } = Url::parse(text, DEFAULT_PORT)?;
        let login = match (credentials.username, credentials.password) {
            _ if !matches!(&*target, "" | "/") => {
                return Err(AddressError("of a proxy takes no path"));
            }
            (None, Some(_)) => return Err(AddressError("has a password but no user name")),
            (user, password) => user.map(|user| (user, password.unwrap_or_default())),
        };
        Ok(Self { endpoint, login })
    }
}

impl fmt::Debug for Socks5 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Socks5({})", self.endpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the proxy was sent, and what is left of its answers for the next layer.
    async fn exchange(
        url: &str,
        host: &str,
        answers: &[u8],
    ) -> Result<(Vec<u8>, Vec<u8>), TransportError> {
        let (near, mut far) = tokio::io::duplex(1024);
        far.write_all(answers).await.unwrap();
        far.shutdown().await.unwrap();
        let (proxy, target) = (url.parse::<Socks5>().unwrap(), Endpoint::new(host.into(), 0x075B));
        let (mut sent, mut rest) = (Vec::new(), Vec::new());
        let mut tunnel = proxy.tunnel(Stream::Other(Box::new(near)), &target).await?;
        tunnel.read_to_end(&mut rest).await.unwrap();
        drop(tunnel);
        far.read_to_end(&mut sent).await.unwrap();
        Ok((sent, rest))
    }

    #[tokio::test]
    async fn the_proxy_gets_the_name_and_the_login() {
        let answers = b"\x05\x02\x01\x00\x05\x00\x00\x03\x02gw\x00\x01next";
        let (sent, rest) = exchange("socks5h://u:p%40@gw", "broker", answers).await.unwrap();
        assert_eq!(sent, b"\x05\x02\x00\x02\x01\x01u\x02p@\x05\x01\x00\x03\x06broker\x07\x5B");
        assert_eq!(rest, b"next");

        let answers = [&b"\x05\x00\x05\x00\x00\x04"[..], &[0; 18], b"next"].concat();
        let (sent, rest) = exchange("socks5://gw", "::1", &answers).await.unwrap();
        assert_eq!(
            sent,
            [&b"\x05\x01\x00\x05\x01\x00\x04"[..], &[0; 15], b"\x01\x07\x5B"].concat()
        );
        assert_eq!(rest, b"next");
    }

    #[tokio::test]
    async fn refusals_name_their_cause() {
        for (url, answers, cause, is_permanent) in [
            ("socks5://gw", &b"\x05\xFF"[..], "gw:1080 wants a login", true),
            ("socks5://gw", b"\x05\x02", "wants a login", true),
            ("socks5://u:p@gw", b"\x05\x02\x01\x01", "refused the user name", true),
            ("socks5://gw", b"HTTP/1.1 400", "does not speak SOCKS5", true),
            ("socks5://gw", b"\x05\x00\x05\x02", "rules forbid", true),
            ("socks5://gw", b"\x05\x00\x05\x05", "was refused", false),
            ("socks5://gw", b"\x05\x00\x05\x00\x00\x01\x7F", "broke off", false),
            (&format!("socks5://u:{}@gw", "p".repeat(256)), b"\x05\x02", "at most 255", true),
        ] {
            let error = exchange(url, "broker", answers).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(error.is_permanent(), is_permanent, "{error}");
        }
    }
}

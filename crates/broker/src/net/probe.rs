//! Finds out from another process whether a broker is serving.
//!
//! The kernel completes a connection even for a process that hangs, but only a running worker closes
//! one. So the probe connects, ends its own side, and waits for the close. That needs no credentials
//! and no handshake, and the broker counts it as neither a client nor a failed login.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr};
use std::time::Duration;

use socket2::{SockAddr, Socket, Type};

use super::listener::resolve;
use crate::broker::Broker;
use crate::config::{Config, Family, Host, ListenAddress};

impl Broker {
    /// Checks that a broker which runs on this machine with `config` serves each of its listeners.
    ///
    /// It needs no credentials, whatever a listener asks of clients, and blocks for up to `timeout`
    /// at each step.
    ///
    /// # Errors
    ///
    /// The first listener that is closed or does not answer, with its address and the cause.
    #[doc(hidden)]
    pub fn probe(config: &Config, timeout: Duration) -> io::Result<()> {
        config.listeners.iter().try_for_each(|listener| match &listener.address {
            ListenAddress::Tcp { host, port, family } => probe_tcp(host, *port, *family, timeout),
            ListenAddress::Unix(path) => SockAddr::unix(path)
                .and_then(|address| await_close(&address, timeout))
                .map_err(|error| at(path.display(), &error)),
        })
    }
}

/// One address is enough, since a broker starts without those that the machine lacks.
fn probe_tcp(host: &Host, port: u16, family: Option<Family>, timeout: Duration) -> io::Result<()> {
    if port == 0 {
        return Err(io::Error::other("a listener has port 0, so its port cannot be known"));
    }
    let host = if *host == Host::Any { &Host::Loopback } else { host };
    let mut first_error = None;
    for found in resolve(host, family).map_err(io::Error::other)? {
        let address = SocketAddr::new(dialable(found), port);
        match await_close(&address.into(), timeout) {
            Ok(()) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::TimedOut => return Err(at(address, &error)),
            Err(error) => _ = first_error.get_or_insert(at(address, &error)),
        }
    }
    first_error.map_or(Ok(()), Err)
}

/// Not every system lets a client connect to `0.0.0.0` or `::`.
fn dialable(address: SocketAddr) -> IpAddr {
    match address {
        _ if !address.ip().is_unspecified() => address.ip(),
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    }
}

fn await_close(address: &SockAddr, timeout: Duration) -> io::Result<()> {
    let mut socket = Socket::new(address.domain(), Type::STREAM, None)?;
    socket.connect_timeout(address, timeout)?;
    socket.set_read_timeout(Some(timeout))?;
    // It fails if the broker has been quicker to close, which the read then shows.
    _ = socket.shutdown(Shutdown::Write);
    match socket.read(&mut [0]).map_err(|error| error.kind()) {
        Ok(0) | Err(ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted) => Ok(()),
        Ok(_) => Err(io::Error::other("what answers is not an MQTT broker")),
        Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => Err(io::Error::new(
            ErrorKind::TimedOut,
            format!("the port is open, but nothing answers within {timeout:?}"),
        )),
        Err(kind) => Err(kind.into()),
    }
}

fn at(address: impl Display, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{address}: {error}"))
}

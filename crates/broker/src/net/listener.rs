//! Listening sockets.

use std::io::{self, ErrorKind};
use std::iter;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
#[cfg(unix)]
use std::path::{Path, PathBuf};

use mio::net::TcpListener;
#[cfg(unix)]
use mio::net::UnixListener;
use mio::{Interest, Registry, Token};
use socket2::{Domain, Socket, Type};
use tracing::{info, warn};

use super::descriptors::check_room;
use super::stream::Stream;
use crate::broker::StartError;
use crate::config::{Config, Family, Host, ListenAddress};
use crate::engine::{ListenerId, Peer};

/// The system cuts this down to its own limit.
const BACKLOG: i32 = 65_535;

/// How often a port that the system picked for IPv4 may turn out to be taken for IPv6.
const PORT_ATTEMPTS: usize = 16;

/// One listening socket. A listener has one for each of its addresses.
#[derive(Debug)]
pub(crate) struct Acceptor {
    pub(crate) listener: ListenerId,
    socket: Listening,
}

#[derive(Debug)]
enum Listening {
    Tcp {
        socket: TcpListener,
        address: SocketAddr,
        nodelay: bool,
    },
    #[cfg(unix)]
    Unix {
        socket: UnixListener,
        path: PathBuf,
    },
}

/// Opens every listener of `config`.
pub(crate) fn bind(config: &Config) -> Result<Vec<Acceptor>, StartError> {
    let mut acceptors = Vec::new();
    for (listener, settings) in config.listeners.iter().enumerate() {
        let sockets = match &settings.address {
            ListenAddress::Tcp { host, port, family } => {
                let interface = settings.interface.as_deref();
                bind_tcp(host, *port, *family, interface, config.tcp_nodelay)?
            }
            ListenAddress::Unix(path) => {
                vec![bind_unix(path).map_err(|error| StartError::listen(path.display(), error))?]
            }
        };
        acceptors.extend(sockets.into_iter().map(|socket| Acceptor { listener, socket }));
    }
    for acceptor in &acceptors {
        let kind = match acceptor.address() {
            Some(SocketAddr::V4(_)) => "ipv4",
            Some(SocketAddr::V6(_)) => "ipv6",
            None => "unix",
        };
        info!("Opening {kind} listen socket on {}.", acceptor.name());
    }
    Ok(acceptors)
}

fn bind_tcp(
    host: &Host,
    port: u16,
    family: Option<Family>,
    interface: Option<&str>,
    nodelay: bool,
) -> Result<Vec<Listening>, StartError> {
    let addresses = resolve(host, family)?;
    let mut attempts = 1;
    loop {
        match bind_all(&addresses, port, interface, nodelay) {
            Err((_, error))
                if port == 0
                    && error.kind() == ErrorKind::AddrInUse
                    && attempts < PORT_ATTEMPTS =>
            {
                attempts += 1;
            }
            result => return result.map_err(|(address, error)| StartError::listen(address, error)),
        }
    }
}

pub(super) fn resolve(host: &Host, family: Option<Family>) -> Result<Vec<SocketAddr>, StartError> {
    let both = |v4, v6| vec![(IpAddr::V4(v4), 0).into(), (IpAddr::V6(v6), 0).into()];
    let (name, mut addresses): (_, Vec<SocketAddr>) = match host {
        Host::Any => ("every address", both(Ipv4Addr::UNSPECIFIED, Ipv6Addr::UNSPECIFIED)),
        Host::Loopback => ("loopback", both(Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST)),
        Host::Named(name) => {
            let found = (name.as_str(), 0).to_socket_addrs();
            (name.as_str(), found.map_err(|error| StartError::listen(name, error))?.collect())
        }
    };
    addresses.retain(|one| family.is_none_or(|family| one.is_ipv4() == (family == Family::Ipv4)));
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.is_empty() {
        return Err(StartError::listen(
            name,
            io::Error::other("it has no address in socket_domain"),
        ));
    }
    Ok(addresses)
}

/// Binds one port on all `addresses`. One that the machine lacks is skipped if another works,
/// because many have no IPv6. A port that is taken is always an error.
fn bind_all(
    addresses: &[SocketAddr],
    mut port: u16,
    interface: Option<&str>,
    nodelay: bool,
) -> Result<Vec<Listening>, (SocketAddr, io::Error)> {
    let (mut sockets, mut missing) = (Vec::new(), Vec::new());
    for &(mut address) in addresses {
        address.set_port(port);
        match bind_one(address, interface) {
            Ok((socket, address)) => {
                port = address.port();
                sockets.push(Listening::Tcp { socket, address, nodelay });
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied) =>
            {
                return Err((address, error));
            }
            Err(error) => missing.push((address, error)),
        }
    }
    if sockets.is_empty() {
        return Err(missing.swap_remove(0));
    }
    for (address, error) in missing {
        warn!("Not listening on {address}: {error}.");
    }
    Ok(sockets)
}

fn bind_one(address: SocketAddr, interface: Option<&str>) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // On Windows this would let a second broker share the port.
    socket.set_reuse_address(cfg!(unix))?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    if let Some(name) = interface {
        bind_device(&socket, name).map_err(|error| {
            io::Error::new(error.kind(), format!("bind_interface {name}: {error}"))
        })?;
    }
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    let socket = TcpListener::from_std(socket.into());
    socket.local_addr().map(|address| (socket, address))
}

#[cfg(target_os = "linux")]
fn bind_device(socket: &Socket, name: &str) -> io::Result<()> {
    socket.bind_device(Some(name.as_bytes()))
}

#[cfg(not(target_os = "linux"))]
fn bind_device(_: &Socket, _: &str) -> io::Result<()> {
    let remedy = "only Linux has it; give the device's address on the `listener` line";
    Err(io::Error::new(ErrorKind::Unsupported, remedy))
}

/// Replaces a socket that a crashed broker left behind, and nothing else.
#[cfg(unix)]
fn bind_unix(path: &Path) -> io::Result<Listening> {
    use std::os::unix::fs::FileTypeExt;

    let is_socket = path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket());
    let is_refusing = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
    if is_socket && mio::net::UnixStream::connect(path).is_err_and(is_refusing) {
        std::fs::remove_file(path)?;
    }
    Ok(Listening::Unix { socket: UnixListener::bind(path)?, path: path.into() })
}

#[cfg(not(unix))]
fn bind_unix(_: &std::path::Path) -> io::Result<Listening> {
    Err(io::Error::new(ErrorKind::Unsupported, "this system has no Unix sockets"))
}

/// For each listener, its name and what it is bound to. No two have one name, since a session and a
/// retained message find their listener's access list by it.
pub(crate) fn names_and_places(acceptors: &[Acceptor]) -> (Vec<String>, Vec<String>) {
    let (mut names, mut places) = (Vec::new(), Vec::new());
    for all in acceptors.chunk_by(|a, b| a.listener == b.listener) {
        let mut name = all[0].name();
        if let Some(address) = all[0].address().filter(|_| names.contains(&name)) {
            name = format!("{name} at {}", address.ip());
        }
        // Listeners may differ in their interface alone.
        let numbered = (2..).map(|number: u32| format!("{name} ({number})"));
        let unused = iter::once(name.clone()).chain(numbered).find(|one| !names.contains(one));
        names.push(unused.expect("they are endless"));
        places.push(Vec::from_iter(all.iter().map(Acceptor::place)).join(", "));
    }
    (names, places)
}

impl Acceptor {
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        match &self.socket {
            Listening::Tcp { address, .. } => Some(*address),
            #[cfg(unix)]
            Listening::Unix { .. } => None,
        }
    }

    /// Its port or path, for the log.
    pub(crate) fn name(&self) -> String {
        match &self.socket {
            Listening::Tcp { address, .. } => format!("port {}", address.port()),
            #[cfg(unix)]
            Listening::Unix { path, .. } => format!("path {}", path.display()),
        }
    }

    /// Its address or path.
    fn place(&self) -> String {
        match &self.socket {
            Listening::Tcp { address, .. } => address.to_string(),
            #[cfg(unix)]
            Listening::Unix { path, .. } => path.display().to_string(),
        }
    }

    pub(super) fn register(&mut self, registry: &Registry, token: Token) -> io::Result<()> {
        match &mut self.socket {
            Listening::Tcp { socket, .. } => registry.register(socket, token, Interest::READABLE),
            #[cfg(unix)]
            Listening::Unix { socket, .. } => registry.register(socket, token, Interest::READABLE),
        }
    }

    pub(super) fn accept(&self) -> io::Result<(Stream, Peer)> {
        match &self.socket {
            Listening::Tcp { socket, nodelay, .. } => {
                check_room(socket)?;
                let (stream, address) = socket.accept()?;
                // It fails only on a connection that is already dead, which its first read shows.
                _ = stream.set_nodelay(*nodelay);
                Ok((Stream::Tcp(stream), address.into()))
            }
            #[cfg(unix)]
            Listening::Unix { socket, .. } => {
                check_room(socket)?;
                Ok((Stream::Unix(socket.accept()?.0), Peer::Unix))
            }
        }
    }
}

#[cfg(unix)]
impl Drop for Listening {
    fn drop(&mut self) {
        if let Self::Unix { path, .. } = self {
            // If this fails, the next start replaces the socket.
            _ = std::fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use mio::{Events, Poll};

    use super::*;

    /// As listeners have that differ only in `bind_interface`.
    #[test]
    fn listeners_with_the_same_address_have_different_names() {
        let acceptors = [0, 1, 2, 3].map(|listener| {
            let (socket, _) = bind_one((Ipv4Addr::LOCALHOST, 0).into(), None).unwrap();
            let address = (Ipv4Addr::UNSPECIFIED, 1883).into();
            Acceptor { listener, socket: Listening::Tcp { socket, address, nodelay: true } }
        });
        let ends = ["", " at 0.0.0.0", " at 0.0.0.0 (2)", " at 0.0.0.0 (3)"];
        assert_eq!(names_and_places(&acceptors).0, ends.map(|end| format!("port 1883{end}")));
    }

    /// With Nagle's algorithm, a small write waits for the peer's delayed acknowledgement.
    #[test]
    fn accepted_sockets_send_without_delay_unless_configured_otherwise() {
        for (option, nodelay) in [("", true), ("set_tcp_nodelay false", false)] {
            let config = Config::builder().text("listener 0 127.0.0.1").text(option);
            let mut acceptor = bind(&config.build().unwrap()).unwrap().remove(0);
            let mut poll = Poll::new().unwrap();
            acceptor.register(poll.registry(), Token(0)).unwrap();
            let _client = std::net::TcpStream::connect(acceptor.address().unwrap()).unwrap();
            poll.poll(&mut Events::with_capacity(1), None).unwrap();

            let (Stream::Tcp(socket), _) = acceptor.accept().unwrap() else { panic!("not TCP") };
            assert_eq!(socket.nodelay().unwrap(), nodelay);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn bind_interface_ties_the_socket_to_one_device_or_stops_the_start() {
        let bind_to = |device| {
            let config =
                Config::builder().text("listener 0 127.0.0.1").set("bind_interface", device);
            bind(&config.build().unwrap())
        };
        let [acceptor] = &bind_to("lo").unwrap()[..] else { panic!("not IPv4 alone") };
        let Listening::Tcp { socket, address, .. } = &acceptor.socket else { panic!("not TCP") };
        assert_eq!(socket2::SockRef::from(socket).device().unwrap().unwrap(), b"lo");
        std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, address.port())).unwrap();

        let error = bind_to("absent0").unwrap_err().to_string();
        assert!(error.contains("bind_interface absent0: No such device"), "{error}");
    }
}

//! The PROXY protocol: a header in which a load balancer says whose connection it is passing on.

mod header;

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;

use self::header::{Client, MAX_HEADER_BYTES};
use super::layer::{Layer, Transport};
use super::stream::Stream;
use crate::config::{Listener, ProxyVersion};
use crate::engine::Arrival;

/// What a listener demands of the header.
#[derive(Clone, Copy, Debug)]
pub(super) struct Acceptor {
    version: ProxyVersion,
    requires_tls: bool,
    takes_username: bool,
}

impl Acceptor {
    pub(super) fn of(listener: &Listener) -> Option<Self> {
        listener.web.proxy.map(|version| Self {
            version,
            requires_tls: listener.web.proxy_requires_tls,
            takes_username: listener.takes_username_from_proxy(),
        })
    }

    pub(super) fn accept(&self, below: Stream) -> Box<dyn Layer> {
        let (phase, bytes, client) = (Phase::Header, Vec::new(), Client::default());
        Box::new(Proxied { below, rules: *self, phase, bytes, client, is_drained: false })
    }

    fn admit(&self, client: &Client) -> Result<(), String> {
        if self.requires_tls && !client.has_tls {
            return Err("the proxy reports no TLS, and proxy_protocol_v2_require_tls is set".into());
        }
        if self.takes_username && client.common_name.is_none() {
            return Err("the proxy reports no verified client certificate with a common name, \
                and use_identity_as_username is set"
                .into());
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Proxied {
    below: Stream,
    rules: Acceptor,
    phase: Phase,
    /// As much of the header as has come, and then what was read together with it.
    bytes: Vec<u8>,
    client: Client,
    is_drained: bool,
}

#[derive(Debug, PartialEq)]
enum Phase {
    Header,
    /// A health check ends here. It is judged only if it goes on, so that it fills no log.
    Introduced,
    Admitted,
}

impl Proxied {
    #[inline]
    fn read_below(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.below.read(buffer)?;
        self.is_drained = self.below.is_drained(count, buffer.len());
        Ok(count)
    }

    /// Reads the header, and then the first bytes after it.
    #[cold]
    fn read_first(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let refuse = |why| io::Error::new(ErrorKind::InvalidData, why);
        while self.phase == Phase::Header {
            let room_bytes = buffer.len().min(MAX_HEADER_BYTES - self.bytes.len());
            let count @ 1.. = self.read_below(&mut buffer[..room_bytes])? else { return Ok(0) };
            self.bytes.extend_from_slice(&buffer[..count]);
            let parsed = header::parse(self.rules.version, &self.bytes).map_err(refuse)?;
            if let Some((client, header_bytes)) = parsed {
                self.bytes = self.bytes.split_off(header_bytes);
                (self.client, self.phase) = (client, Phase::Introduced);
                // The engine judges the address before a layer above has answered anything.
                return Err(ErrorKind::Interrupted.into());
            }
        }
        let mut count = self.bytes.as_slice().read(buffer)?;
        self.bytes = self.bytes.split_off(count);
        if count == 0 {
            count = self.read_below(buffer)?;
        } else {
            // More may have come since the stream below was last read.
            self.is_drained = false;
        }
        if count > 0 {
            self.rules.admit(&self.client).map_err(refuse)?;
            self.phase = Phase::Admitted;
        }
        Ok(count)
    }
}

impl Read for Proxied {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.phase {
            Phase::Admitted if self.bytes.is_empty() => self.read_below(buffer),
            _ => self.read_first(buffer),
        }
    }
}

impl Write for Proxied {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.below.write(bytes)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.below.write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Layer for Proxied {
    fn below(&self) -> &Stream {
        &self.below
    }

    fn below_mut(&mut self) -> &mut Stream {
        &mut self.below
    }

    fn is_drained(&self) -> bool {
        self.is_drained
    }

    fn held_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    fn client_address(&self) -> Option<SocketAddr> {
        self.client.address
    }

    fn describe(&self, arrival: &mut Arrival) {
        if self.rules.takes_username {
            arrival.username.clone_from(&self.client.common_name);
        }
    }

    fn review(&self, transport: &Transport) -> Result<(), String> {
        match (&self.phase, &transport.proxy) {
            (Phase::Admitted, Some(rules)) if rules.takes_username != self.rules.takes_username => {
                Err("the listener now takes user names from elsewhere".to_owned())
            }
            (Phase::Admitted, Some(rules)) => rules.admit(&self.client),
            _ => Ok(()),
        }
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

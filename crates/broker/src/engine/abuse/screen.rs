//! Turns connections away by their address, before they have cost a handshake or a login.

use std::fmt::Display;
use std::net::SocketAddr;

use tracing::warn;

use crate::abuse::Seat;
use crate::bans::AddressRange;
use crate::engine::client::{ConnectionId, Peer};
use crate::engine::protocol::CloseReason;
use crate::engine::time::{Hush, Millis};
use crate::engine::{Engine, ListenerId};

/// The connections that one worker has turned away for one cause.
#[derive(Debug, Default)]
pub(super) struct Denials {
    count: u64,
    hush: Hush,
}

/// The connection has to go. The log has been told, as far as it should be.
pub(in crate::engine) struct Denied;

impl Denials {
    fn add(&mut self, peer: Peer, why: impl Display, now: Millis) -> Denied {
        self.count += 1;
        if self.hush.allows(now) {
            warn!("Client connection from {peer} denied: {why}; {} so far.", self.count);
        }
        Denied
    }
}

impl Engine {
    /// Returns the connection's seat, if its address is counted.
    pub(in crate::engine) fn screen(
        &mut self,
        listener: ListenerId,
        peer: Peer,
    ) -> Result<Option<Box<Seat>>, Denied> {
        let (config, now) = (&self.policy.config, self.clients.now);
        if !config.listener(listener).allows(peer.ip()) {
            let place = self.shared.listener_name(listener);
            let why = format_args!("allow_address does not list it for {place}");
            return Err(self.notes.unlisted.add(peer, why, now));
        }
        let Some(source) = self.counted_source(peer) else { return Ok(None) };
        let most = config.abuse.max_connections_per_address;
        self.shared.watch.seats.take(source, most).map(Some).ok_or_else(|| {
            let why = format_args!("{source} has reached max_connections_per_address {most}");
            self.notes.crowded.add(peer, why, now)
        })
    }

    /// Screens a connection that has come through a proxy, by the client's `address` or for want of
    /// one by the proxy's own. Only the first call for a connection has an effect.
    pub(crate) fn handle_proxied(&mut self, id: ConnectionId, address: Option<SocketAddr>) {
        let connection = &mut self.clients.connections[id];
        if !connection.is_open() || !std::mem::take(&mut connection.awaits_address) {
            return;
        }
        connection.peer = address.map_or(connection.peer, Peer::from);
        let (listener, peer) = (connection.listener, connection.peer);
        match self.screen(listener, peer) {
            Ok(seat) => self.clients.connections[id].seat = seat,
            Err(Denied) => self.close(id, CloseReason::Screened),
        }
    }

    /// Counts an open connection as the policy in force says. It stays even if it is one too many.
    pub(in crate::engine) fn reseat(&mut self, id: ConnectionId) {
        let connection = &self.clients.connections[id];
        let is_counted = connection.is_open() && !connection.awaits_address;
        let source = self.counted_source(connection.peer).filter(|_| is_counted);
        self.clients.connections[id].seat =
            source.and_then(|source| self.shared.watch.seats.take(source, usize::MAX));
    }

    fn counted_source(&self, peer: Peer) -> Option<AddressRange> {
        let settings = &self.policy.config.abuse;
        settings
            .source_of(peer.ip().filter(|_| settings.max_connections_per_address != usize::MAX)?)
    }
}

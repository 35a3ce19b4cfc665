//! Takes new connections from the listeners, and deals out those whose handshake is costly.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;

use tracing::warn;

use super::Worker;
use crate::bounds::{ACCEPT_PAUSE_MS, ACCEPTS_PER_TURN, HANDSHAKES_WAITING};
use crate::engine::{ListenerId, Peer};
use crate::net::mailbox::Letter;
use crate::net::stream::Stream;

impl Worker {
    pub(super) fn accept(&mut self) {
        for at in 0..self.acceptors.len() {
            let listener = self.acceptors[at].listener;
            let is_costly = self.transports[listener].is_costly();
            for left in (0..ACCEPTS_PER_TURN).rev() {
                let to = if is_costly { self.least_busy_worker() } else { None };
                if is_costly && to.is_none() {
                    // Newcomers wait in the system's backlog, where their deadline has not begun.
                    // This worker has handshakes too, so its next turn comes at once.
                    self.accept_at = Some(self.now);
                    break;
                }
                match self.acceptors[at].accept() {
                    Ok((stream, peer)) => match to {
                        Some(to) => self.deal(to, stream, listener, peer),
                        None => self.welcome(stream, listener, peer),
                    },
                    Err(error) => match error.kind() {
                        ErrorKind::WouldBlock => break,
                        ErrorKind::ConnectionAborted | ErrorKind::Interrupted => {}
                        _ => return self.pause_accepting(&error),
                    },
                }
                if left == 0 {
                    self.accept_at = Some(self.now);
                }
            }
        }
    }

    /// The cause is nearly always a lack of descriptors. Waiting clients stay in the backlog.
    fn pause_accepting(&mut self, error: &io::Error) {
        self.accept_at = Some(self.now.plus_ms(ACCEPT_PAUSE_MS));
        self.engine.handle_descriptor_shortage();
        if self.hush.allows(self.now) {
            warn!(
                "Unable to accept new connections: {error}. They wait until others close; \
                 `ulimit -n` or systemd's LimitNOFILE raises the limit on open files."
            );
        }
    }

    /// The one with the fewest handshakes waiting, unless all have enough. Equals take turns.
    fn least_busy_worker(&self) -> Option<usize> {
        let count = self.mailboxes.len();
        let in_turn = (1..=count).map(|step| (self.last_dealt + step) % count);
        let loads = in_turn.map(|id| (id, self.mailboxes[id].handshakes.load(Relaxed)));
        let (id, waiting) = loads.min_by_key(|&(_, waiting)| waiting)?;
        (waiting < HANDSHAKES_WAITING).then_some(id)
    }

    fn deal(&mut self, to: usize, stream: Stream, listener: ListenerId, peer: Peer) {
        self.last_dealt = to;
        self.mailboxes[to].handshakes.fetch_add(1, Relaxed);
        self.mailboxes[to].send(Letter::Accepted(stream, listener, peer));
    }

    pub(super) fn welcome(&mut self, stream: Stream, listener: ListenerId, peer: Peer) {
        let wrapped = match self.transports.get(listener) {
            Some(transport) => transport.wrap(stream),
            None => Ok(stream),
        };
        match wrapped {
            Ok(stream) => {
                if let Some(id) = self.engine.handle_accept(listener, peer) {
                    let is_plain = stream.layers().next().is_none();
                    self.adopt(id, stream, is_plain);
                    if !is_plain {
                        // A handshake counts towards this worker's load from now on.
                        self.list(id);
                    }
                }
            }
            Err(error) => warn!("Unable to serve the connection from {peer}: {error}."),
        }
    }
}

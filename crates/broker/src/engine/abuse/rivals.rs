//! Notices two devices with one client id, each of which reconnects when the other has.

use tracing::warn;

use crate::bounds::{RIVALRY_MS, RIVALRY_TAKEOVERS};
use crate::engine::Engine;
use crate::engine::client::ConnectionId;
use crate::engine::time::{Hush, Millis};
use crate::printable::Printable;

/// It is not part of the session, since a clean start ends that.
#[derive(Debug, Default)]
pub(super) struct Rivalry {
    /// The latest takeovers, the oldest first.
    taken_at: [Option<Millis>; RIVALRY_TAKEOVERS],
    hush: Hush,
}

impl Engine {
    /// `newcomer` is about to take the session of `holder`, which is still connected.
    pub(in crate::engine) fn note_takeover(
        &mut self,
        holder: ConnectionId,
        newcomer: ConnectionId,
    ) {
        let (client_id, now) = (self.clients.name_of(holder), self.clients.now);
        let key = self.shared.keyed_hash(client_id);
        let rivalry = self.notes.rivalries.touch(key, Rivalry::default());
        rivalry.taken_at[0] = Some(now);
        rivalry.taken_at.rotate_left(1);
        let is_fight = rivalry.taken_at[0].is_some_and(|first| now <= first.plus_ms(RIVALRY_MS));
        if is_fight && self.notes.rival_lines.take_for(&mut rivalry.hush, now) {
            let [holder, newcomer] = [holder, newcomer].map(|id| self.clients.connections[id].peer);
            warn!(
                "Two devices seem to share the client id {}: {newcomer} has taken it from {holder}, \
                 which makes {RIVALRY_TAKEOVERS} takeovers within {} seconds. Give each its own id.",
                Printable(client_id),
                RIVALRY_MS / 1000,
            );
        }
    }
}

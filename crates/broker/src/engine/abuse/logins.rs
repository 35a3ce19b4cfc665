//! What follows from an address's failed logins.

use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use crate::abuse::Attempt;
use crate::bans::{BanOrigin, BanTarget};
use crate::engine::client::ConnectionId;
use crate::engine::{Engine, Mail};

impl Engine {
    /// `None` if the connection's failures are not counted. To authenticate again is no way to
    /// guess, since each failure costs a login that has succeeded.
    pub(in crate::engine) fn attempt(&self, id: ConnectionId) -> Option<Attempt> {
        let (connection, settings) = (&self.clients.connections[id], &self.policy.config.abuse);
        if settings.max_failed_logins == usize::MAX || !connection.is_in_lobby() {
            return None;
        }
        Some(Attempt {
            source: settings.source_of(connection.peer.ip()?)?,
            logins: Arc::clone(&self.shared.watch.failed_logins),
            at_ms: self.clients.now.0,
            most_failures: settings.max_failed_logins,
            window_ms: u64::from(settings.failed_login_window_secs) * 1000,
        })
    }

    /// A login has been refused. If its address has now had too many, says so and bans it.
    pub(in crate::engine) fn note_refused_login(&mut self, id: ConnectionId) {
        let Some(Attempt { source, .. }) = self.attempt(id).filter(Attempt::is_newly_barred) else {
            return;
        };
        let (settings, now) = (&self.policy.config.abuse, self.clients.now);
        let barred = || {
            let secs = settings.failed_login_window_secs;
            format!("its logins are refused for the rest of failed_login_window {secs}")
        };
        let outcome = match settings.failed_login_ban_secs {
            0 => barred(),
            secs => {
                let (target, time) = (BanTarget::Address(source), Duration::from_secs(secs.into()));
                match self.shared.watch.bans.add(BanOrigin::FailedLogins, target, time, now.0) {
                    Ok(()) => {
                        self.router.exchange.post_to_all(|| Mail::Bans);
                        format!("it is banned for {secs} seconds")
                    }
                    Err(full) => format!("{}; it is not banned, since {full}", barred()),
                }
            }
        };
        if self.notes.barred_lines.take(now) {
            let most = settings.max_failed_logins;
            warn!("Address {source} has reached max_failed_logins {most}, so {outcome}.");
        }
    }
}

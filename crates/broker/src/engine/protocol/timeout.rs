//! Timers that have come due.

use super::CloseReason;
use crate::bounds::{TIMERS_PER_TURN, TURN_WORK};
use crate::engine::Engine;
use crate::engine::client::{ConnectionId, Phase, Wait};
use crate::engine::time::Timer;

impl Engine {
    pub(in crate::engine) fn run_timers(&mut self, mut unsent: impl FnMut(ConnectionId) -> usize) {
        let last_work = self.work() + TURN_WORK;
        for _ in 0..TIMERS_PER_TURN {
            if self.work() > last_work {
                break;
            }
            match self.clients.timers.pop_due(self.clients.now) {
                Some(Timer::Connection(id)) => match self.clients.connections[id].phase {
                    Phase::Silent | Phase::Opening => self.check_login(id),
                    Phase::Connected(_) => self.check_keep_alive(id, || unsent(id)),
                    Phase::Closing { .. } | Phase::Lingering | Phase::Gone => {
                        self.remove_connection(id);
                    }
                },
                Some(Timer::Will(slot)) => {
                    self.publish_will(slot);
                    self.clients.record_session(slot);
                }
                Some(Timer::SessionExpiry(slot)) => self.expire_session(slot),
                Some(Timer::DropReport(slot)) => self.clients.report_drops(slot),
                Some(Timer::Pace(id)) => self.end_pause(id),
                Some(Timer::BanSearch) => self.expel_banned(),
                Some(Timer::Grace) => self.handle_grace_timer(),
                Some(Timer::RetainedSweep) => self.sweep_retained(),
                Some(Timer::Tree) => self.handle_tree_timer(),
                None => break,
            }
        }
    }

    /// A login that waits for an answer is not late: the slow side has deadlines of its own.
    fn check_login(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        if connection.wait.is_none() {
            return self.close(id, CloseReason::ConnectTimeout);
        }
        let deadline = self.clients.now.plus_secs(self.clients.limits.connect_timeout_secs);
        self.clients.timers.set(Timer::Connection(id), &mut connection.timer, deadline);
    }

    fn check_keep_alive(&mut self, id: ConnectionId, unsent: impl FnOnce() -> usize) {
        let (connection, now) = (&mut self.clients.connections[id], self.clients.now);
        if connection.valid_until <= now {
            return self.close(id, CloseReason::CredentialsExpired);
        }
        let is_paused = connection.wait.is_some_and(|wait| wait != Wait::UnreadReplies);
        let is_receiving = connection.is_receiving(unsent);
        if connection.keep_alive_deadline() <= now {
            if !is_paused && !is_receiving {
                // [MQTT-3.1.2-24]
                return self.close(id, CloseReason::KeepAlive);
            }
            connection.last_heard = now;
        }
        let deadline = connection.next_deadline();
        self.clients.timers.set(Timer::Connection(id), &mut connection.timer, deadline);
    }
}

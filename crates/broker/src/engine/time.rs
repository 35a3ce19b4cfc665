//! The engine's time, which it is told, and the deadlines that it keeps.

use std::collections::BTreeSet;
use std::time::Duration;

use super::client::{ConnectionId, SessionSlot};
use crate::bounds::{DROP_REPORT_MS, TIMER_TICK_MS};

/// A point on a monotonic time line. A step of the wall clock does not move it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Millis(pub(crate) u64);

impl Millis {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn plus_ms(self, ms: u64) -> Self {
        Self(self.0.saturating_add(ms))
    }

    pub(crate) fn plus_secs(self, secs: u32) -> Self {
        self.plus_ms(u64::from(secs) * 1000)
    }

    /// When something ends that lasts this long, if it ends at all.
    pub(crate) fn plus_lifetime(self, lifetime: Option<Duration>) -> Self {
        self.plus_ms(lifetime.and_then(|time| time.as_millis().try_into().ok()).unwrap_or(u64::MAX))
    }

    /// Whole seconds from `now` until this, rounded up. The first tenth of each is overlooked, or a
    /// node whose clock is a moment behind the publisher's would lengthen a message's life.
    pub(crate) fn secs_from(self, now: Self) -> u32 {
        let ms = self.0.saturating_sub(now.0);
        let secs = ms.saturating_sub(100).div_ceil(1000).max(ms.min(1));
        u32::try_from(secs).unwrap_or(u32::MAX)
    }
}

/// Keeps a line that clients can cause at will from filling the log.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hush {
    until: Millis,
}

impl Hush {
    #[inline]
    pub(crate) fn is_over(self, now: Millis) -> bool {
        now >= self.until
    }

    /// Whether to log the line now. After a yes it says no for a while.
    #[inline]
    pub(crate) fn allows(&mut self, now: Millis) -> bool {
        let is_over = self.is_over(now);
        if is_over {
            self.until = now.plus_ms(DROP_REPORT_MS);
        }
        is_over
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// The deadline for CONNECT, the keep-alive, or the end of lingering, by the connection's phase.
    Connection(ConnectionId),
    Will(SessionSlot),
    SessionExpiry(SessionSlot),
    DropReport(SessionSlot),
    /// The end of a pause for the client's rates.
    Pace(ConnectionId),
    BanSearch,
    /// In a cluster, a takeover has waited long enough for the earlier connection.
    Grace,
    RetainedSweep,
    /// The next update of the statistics under `$SYS`.
    Tree,
}

/// Pending deadlines. Each owner remembers its own, so none outlives its owner.
///
/// Traffic never touches this: a packet stores a timestamp, and the keep-alive timer looks at it
/// once per period.
#[derive(Debug, Default)]
pub(super) struct Timers(BTreeSet<(Millis, Timer)>);

impl Timers {
    /// Moves `timer` from `*armed` to `due`. [`Millis::NEVER`] means that it is not running.
    pub(super) fn set(&mut self, timer: Timer, armed: &mut Millis, due: Millis) {
        if *armed != Millis::NEVER {
            self.0.remove(&(*armed, timer));
        }
        if due != Millis::NEVER {
            self.0.insert((due, timer));
        }
        *armed = due;
    }

    pub(super) fn cancel(&mut self, timer: Timer, armed: &mut Millis) {
        self.set(timer, armed, Millis::NEVER);
    }

    pub(super) fn pop_due(&mut self, now: Millis) -> Option<Timer> {
        self.0.first().filter(|(due, _)| *due <= now)?;
        self.0.pop_first().map(|(_, timer)| timer)
    }

    /// The end of the tick in which the first timer is due.
    pub(super) fn next_tick(&self) -> Option<Millis> {
        self.0
            .first()
            .map(|(due, _)| due.0.checked_next_multiple_of(TIMER_TICK_MS).map_or(*due, Millis))
    }
}

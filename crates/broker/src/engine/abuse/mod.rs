//! Applies the limits on addresses and clients, and notices clients that behave oddly.

mod bans;
mod logins;
mod misses;
mod pace;
mod rivals;
mod screen;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;

pub(super) use misses::Misses;
use misses::Totals;
pub(super) use pace::Pace;
use rivals::Rivalry;
use screen::Denials;

use super::time::{Hush, Millis};
use crate::abuse::{BanList, FailedLogins, Meter, Recent, Seats};
use crate::bounds::LINES_PER_REPORT;

/// What all workers know together. It outlasts reloads.
#[derive(Debug)]
pub(crate) struct Watch {
    pub(crate) bans: BanList,
    pub(crate) failed_logins: Arc<FailedLogins>,
    seats: Arc<Seats>,
    /// The meters of connections that have ended ahead of their rates, by a keyed hash of whose.
    meters: Mutex<Recent<u64, Meter>>,
    misses: Totals,
}

impl Watch {
    pub(super) fn new(workers: usize) -> Self {
        Self {
            bans: BanList::default(),
            failed_logins: Arc::default(),
            seats: Arc::default(),
            meters: Mutex::default(),
            misses: Totals::new(workers),
        }
    }
}

/// What one worker keeps to itself.
#[derive(Debug, Default)]
pub(super) struct Notes {
    /// The bans' generation when the connections were last searched, and the soonest next search.
    searched_generation: u64,
    next_search: Millis,
    is_search_due: bool,
    /// By a keyed hash of the client id.
    rivalries: Recent<u64, Rivalry>,
    unlisted: Denials,
    crowded: Denials,
    /// Each kind of line has its own, so that a common one cannot hide a rare one.
    barred_lines: LineBudget,
    slowed_lines: LineBudget,
    rival_lines: LineBudget,
    unwanted_lines: LineBudget,
}

/// Bounds the lines of one kind, however many clients give cause for one each.
#[derive(Debug, Default)]
struct LineBudget {
    left: usize,
    period: Hush,
}

impl LineBudget {
    fn take(&mut self, now: Millis) -> bool {
        if self.period.allows(now) {
            self.left = LINES_PER_REPORT;
        }
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }

    /// For a line about one client, whose `hush` begins only if it gets the line.
    fn take_for(&mut self, hush: &mut Hush, now: Millis) -> bool {
        hush.is_over(now) && self.take(now) && hush.allows(now)
    }
}

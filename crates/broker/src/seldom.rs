//! Keeps a warning that clients can cause from filling the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Seldom(Mutex<Option<Instant>>);

impl Seldom {
    /// Whether to warn now. After a yes it says no for a while.
    pub(crate) fn is_due(&self) -> bool {
        let mut warned_at = self.0.lock();
        let is_due = warned_at.is_none_or(|at| at.elapsed() >= INTERVAL);
        if is_due {
            *warned_at = Some(Instant::now());
        }
        is_due
    }
}

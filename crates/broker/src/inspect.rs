//! Looks into a store that no broker is using, for `dunlin store`. It is no part of the API.

use std::path::Path;
use std::{fmt, io};

use crate::store;

/// Verifies the store in `dir`, the folder that `persistence_location` names, without changing it.
///
/// # Errors
///
/// If there is no store, or it is unreadable, in use or of a newer format. Damage is no error; the
/// report has it.
pub fn check_store(dir: impl AsRef<Path>) -> io::Result<StoreReport> {
    store::check(dir.as_ref()).map(StoreReport).map_err(io::Error::other)
}

/// What a store holds and what is wrong with it, displayed as several lines for people to read.
#[derive(Debug)]
pub struct StoreReport(store::Summary);

impl StoreReport {
    /// Whether no damage was found. A write that a crash interrupted is none.
    pub fn is_sound(&self) -> bool {
        self.0.is_sound()
    }
}

impl fmt::Display for StoreReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

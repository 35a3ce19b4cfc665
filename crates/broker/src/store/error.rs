//! Why a store cannot be opened or cannot go on.

use std::io;
use std::path::PathBuf;

use super::format::FORMAT;

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("Unable to {action} {}: {error}.{}", path.display(), remedy(error))]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    #[error(
        "The store {} is in use by another process. Stop that one, or choose another folder.",
        path.display()
    )]
    InUse { path: PathBuf },
    #[error(
        "The store {} has format {format}, and this version of Dunlin knows only {FORMAT}. It was \
         left as it is. Run a newer version, or choose another folder.",
        path.display()
    )]
    NewerFormat { path: PathBuf, format: u32 },
    #[error(
        "{} is damaged: {cause}. Start the broker again to salvage what is sound.",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "There is no store in {}. Name the folder that persistence_location names.",
        path.display()
    )]
    Absent { path: PathBuf },
    #[error("The store stopped on an internal error: {0}. What it had confirmed is safe.")]
    Internal(String),
}

impl StoreError {
    /// For records that this process has encoded.
    pub(super) fn invalid_record(error: postcard::Error) -> Self {
        Self::Internal(format!("a record is invalid ({error})"))
    }

    pub(super) fn is_out_of_space(&self) -> bool {
        matches!(self, Self::Io { error, .. } if is_out_of_space(error))
    }
}

pub(super) fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// The system may have thrown away what it failed to sync, so trying again would prove nothing.
/// This hides the error's kind from those who retry.
pub(super) fn failed_sync(error: io::Error) -> io::Error {
    io::Error::other(format!("the sync failed: {error}"))
}

fn remedy(error: &io::Error) -> &'static str {
    use io::ErrorKind::{AlreadyExists, NotADirectory, PermissionDenied, ReadOnlyFilesystem};
    match error.kind() {
        _ if is_out_of_space(error) => " Free some space on that disk.",
        PermissionDenied => " Give the folder to the broker's user, or choose another.",
        ReadOnlyFilesystem => " Choose a folder on a disk that can be written.",
        NotADirectory | AlreadyExists => " A file is where a folder should be.",
        _ => " Check the disk, then start the broker again.",
    }
}

/// What a caught panic said.
pub(super) fn panic_text(panic: &(dyn std::any::Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned()
}

/// Something found wrong with a file.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Damage {
    pub(super) file: String,
    /// What is wrong and what that has cost, as the rest of a sentence that the name begins.
    pub(super) finding: String,
}

//! All that the store asks of a file system.

mod folder;
mod scratch;
#[cfg(test)]
pub(super) mod simulated;

use std::fmt::Debug;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) use folder::Folder;
pub(super) use scratch::Scratch;

use super::error::{StoreError, failed_sync};

/// One folder. A change to its names may be lost in a crash until [`Disk::sync_names`] returns.
pub(crate) trait Disk: Debug + Send + Sync {
    /// For messages. The empty name is the folder's.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Makes an empty file, or empties the one that is there.
    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>>;
    /// Replaces `to`, if that exists, in one step.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync_names(&self) -> io::Result<()>;
    fn space(&self) -> io::Result<Space>;
}

/// A change to a file may be lost or torn in a crash until [`DiskFile::sync`] returns.
pub(crate) trait DiskFile: Debug + Send + Sync {
    fn len(&self) -> io::Result<u64>;
    /// What it takes up on the disk.
    fn allocated_bytes(&self) -> io::Result<u64>;
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// What this adds reads as zeros and need not take up space.
    fn set_len(&self, len: u64) -> io::Result<()>;
    /// Lengthens it with space that is really taken.
    fn allocate(&self, len: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Space {
    pub(crate) total_bytes: u64,
    pub(crate) available_bytes: u64,
}

/// The same operations, with errors that name the file.
impl dyn Disk + '_ {
    pub(super) fn error(&self, action: &'static str, name: &str, error: io::Error) -> StoreError {
        StoreError::Io { action, path: self.path(name), error }
    }

    /// In order.
    pub(super) fn names(&self) -> Result<Vec<String>, StoreError> {
        let mut names = self.list().map_err(|error| self.error("list", "", error))?;
        names.sort_unstable();
        Ok(names)
    }

    pub(super) fn has(&self, name: &str) -> Result<bool, StoreError> {
        Ok(self.names()?.iter().any(|other| other == name))
    }

    pub(super) fn open_file(&self, name: &str) -> Result<Arc<dyn DiskFile>, StoreError> {
        self.open(name).map_err(|error| self.error("open", name, error))
    }

    pub(super) fn rename_file(&self, from: &str, to: &str) -> Result<(), StoreError> {
        self.rename(from, to).map_err(|error| self.error("rename", from, error))
    }

    pub(super) fn rename_durably(&self, from: &str, to: &str) -> Result<(), StoreError> {
        self.rename_file(from, to)?;
        self.sync_folder()
    }

    pub(super) fn remove_file(&self, name: &str) -> Result<(), StoreError> {
        self.remove(name).map_err(|error| self.error("remove", name, error))
    }

    pub(super) fn sync_folder(&self) -> Result<(), StoreError> {
        self.sync_names().map_err(|error| self.error("write", "", failed_sync(error)))
    }
}

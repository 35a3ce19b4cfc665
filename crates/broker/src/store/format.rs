//! The file that names a store's format.

use super::disk::Disk;
use super::error::StoreError;

pub(super) const FORMAT: u32 = 1;
pub(super) const FILE: &str = "format";
const UNFINISHED: &str = "format.new";
const PREFIX: &str = "Dunlin store, format ";

/// Whether the file is there and sound. A newer format is an error.
pub(super) fn verify(disk: &dyn Disk) -> Result<bool, StoreError> {
    if !disk.has(FILE)? {
        return Ok(false);
    }
    let read = || {
        let file = disk.open(FILE)?;
        let mut text = vec![0; file.len()?.min(256) as usize];
        file.read_at(0, &mut text).map(|()| text)
    };
    let text = read().map_err(|error| disk.error("read", FILE, error))?;
    let text = String::from_utf8_lossy(&text);
    match text.lines().next().and_then(|line| line.strip_prefix(PREFIX)?.parse().ok()) {
        Some(format) if format > FORMAT => {
            Err(StoreError::NewerFormat { path: disk.path(""), format })
        }
        format => Ok(format == Some(FORMAT)),
    }
}

pub(super) fn write(disk: &dyn Disk) -> Result<(), StoreError> {
    let write = || {
        let file = disk.create(UNFINISHED)?;
        file.write_at(0, format!("{PREFIX}{FORMAT}\n").as_bytes())?;
        file.sync()
    };
    write().map_err(|error| disk.error("write", UNFINISHED, error))?;
    disk.rename_durably(UNFINISHED, FILE)
}

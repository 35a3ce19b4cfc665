//! Disk space that is held back, to be given up when something else has filled the disk.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::disk::{Disk, DiskFile};
use super::error::{StoreError, is_out_of_space};

const FILE: &str = "reserve";
/// It is given up in small steps, because whatever filled the disk will take what is left over.
const STEP_BYTES: u64 = 64 * 1024;

#[derive(Debug)]
pub(super) struct Reserve {
    file: Arc<dyn DiskFile>,
    held_bytes: Mutex<u64>,
}

impl Reserve {
    pub(super) fn open(disk: &dyn Disk) -> Result<Self, StoreError> {
        let exists = disk.has(FILE)?;
        let open = || {
            let file = if exists { disk.open(FILE) } else { disk.create(FILE) }?;
            // A copy of the folder may have made the file sparse.
            if file.allocated_bytes()? < file.len()? {
                file.set_len(0)?;
            }
            Ok(Self { held_bytes: Mutex::new(file.len()?), file })
        };
        open().map_err(|error| disk.error("open", FILE, error))
    }

    pub(super) fn held_bytes(&self) -> u64 {
        *self.held_bytes.lock()
    }

    /// Returns whether it holds `bytes` now.
    pub(super) fn resize(&self, disk: &dyn Disk, bytes: u64) -> Result<bool, StoreError> {
        let mut held_bytes = self.held_bytes.lock();
        let outcome =
            if bytes > *held_bytes { self.file.allocate(bytes) } else { self.file.set_len(bytes) };
        match outcome {
            Ok(()) => *held_bytes = bytes,
            // Part of it may have been allocated.
            Err(error) if is_out_of_space(&error) => {
                self.file
                    .set_len(*held_bytes)
                    .map_err(|error| disk.error("resize", FILE, error))?;
            }
            Err(error) => return Err(disk.error("resize", FILE, error)),
        }
        Ok(*held_bytes == bytes)
    }

    /// Repeats `operation` for as long as it lacks space and there is some to give up.
    pub(super) fn drawing<T>(&self, operation: impl Fn() -> io::Result<T>) -> io::Result<T> {
        loop {
            match operation() {
                Err(error) if is_out_of_space(&error) && self.give_up_a_step()? => {}
                outcome => return outcome,
            }
        }
    }

    fn give_up_a_step(&self) -> io::Result<bool> {
        let mut held_bytes = self.held_bytes.lock();
        if *held_bytes == 0 {
            return Ok(false);
        }
        *held_bytes = held_bytes.saturating_sub(STEP_BYTES);
        self.file.set_len(*held_bytes).map(|()| true)
    }
}

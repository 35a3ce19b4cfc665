//! A real folder.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::{Disk, DiskFile, Space};
use crate::store::error::StoreError;
use crate::store::format;

const FOLDER: &str = "dunlin-store";
const LOCK: &str = "lock";

#[derive(Debug)]
pub(in crate::store) struct Folder {
    path: PathBuf,
    is_writable: bool,
    lock: Option<File>,
}

impl Folder {
    /// Makes the store's folder in `dir`, if need be, and locks it.
    pub(in crate::store) fn for_writing(dir: &Path) -> Result<Self, StoreError> {
        let mut folder = Self { path: dir.join(FOLDER), is_writable: true, lock: None };
        let disk: &dyn Disk = &folder;
        create_durably(&folder.path).map_err(|error| disk.error("create", "", error))?;
        // A newer store is not even given a lock file.
        format::verify(disk)?;
        let lock = folder.options().create(true).open(folder.path(LOCK));
        let lock = lock.map_err(|error| disk.error("open", LOCK, error))?;
        folder.explain(lock.try_lock())?;
        make_private(&folder.path).map_err(|error| disk.error("protect", "", error))?;
        folder.lock = Some(lock);
        Ok(folder)
    }

    /// Keeps a broker from starting on the store in `dir`, which may also be the store's own folder.
    pub(in crate::store) fn for_reading(dir: &Path) -> Result<Self, StoreError> {
        let path = if dir.join(format::FILE).is_file() { dir.into() } else { dir.join(FOLDER) };
        let mut folder = Self { path, is_writable: false, lock: None };
        if folder.path.try_exists().is_ok_and(|exists| !exists) {
            return Err(StoreError::Absent { path: dir.into() });
        }
        match File::open(folder.path(LOCK)) {
            Ok(lock) => {
                folder.explain(lock.try_lock_shared())?;
                folder.lock = Some(lock);
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(<dyn Disk>::error(&folder, "open", LOCK, error)),
        }
        Ok(folder)
    }

    /// When any file of the store in `dir` was last written, if there is one.
    pub(in crate::store) fn last_written(dir: &Path) -> Option<SystemTime> {
        let entries = fs::read_dir(dir.join(FOLDER)).ok()?.flatten();
        entries.filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
    }

    fn explain(&self, locking: Result<(), TryLockError>) -> Result<(), StoreError> {
        locking.map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse { path: self.path.clone() },
            TryLockError::Error(error) => <dyn Disk>::error(self, "lock", LOCK, error),
        })
    }

    fn options(&self) -> OpenOptions {
        let mut options = OpenOptions::new();
        options.read(true).write(self.is_writable);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options
    }
}

impl Drop for Folder {
    /// Closing would not do: a child process that is just starting shares the descriptor.
    fn drop(&mut self) {
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }
}

fn create_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

/// A folder that came out of a backup may be open to others.
#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    if fs::metadata(path)?.permissions().mode() & 0o077 == 0 {
        return Ok(());
    }
    // Some file systems have no modes, and some volumes belong to another user.
    if let Err(error) = fs::set_permissions(path, fs::Permissions::from_mode(0o700)) {
        tracing::warn!("Other users can look into {}: {error}.", path.display());
    }
    Ok(())
}

#[cfg(not(unix))]
fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Opens something, and waits out a shortage of descriptors. Unlike a failed write, that harms nothing.
fn patiently<T>(open: impl Fn() -> io::Result<T>) -> io::Result<T> {
    /// ENFILE and EMFILE, which have these numbers on every Unix.
    const SHORTAGES: [Option<i32>; 2] = [Some(23), Some(24)];
    const PAUSE: Duration = Duration::from_millis(50);
    /// Five minutes.
    const ATTEMPTS: u32 = 6000;
    for attempt in 0..ATTEMPTS {
        match open() {
            Err(error) if cfg!(unix) && SHORTAGES.contains(&error.raw_os_error()) => {
                if attempt == 1 {
                    tracing::warn!(
                        "The store waits for a file descriptor, and acknowledgements with it: {error}."
                    );
                }
                std::thread::sleep(PAUSE);
            }
            outcome => return outcome,
        }
    }
    open()
}

/// Only Unix lets a folder be synced.
fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { patiently(|| File::open(path))?.sync_all() } else { Ok(()) }
}

impl Disk for Folder {
    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.path.clone() } else { self.path.join(name) }
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = patiently(|| fs::read_dir(&self.path))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(patiently(|| self.options().open(self.path(name)))?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn DiskFile>> {
        let file = patiently(|| self.options().create(true).truncate(true).open(self.path(name)))?;
        Ok(Arc::new(file))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync_names(&self) -> io::Result<()> {
        sync_folder(&self.path)
    }

    fn space(&self) -> io::Result<Space> {
        let stats = fs4::statvfs(&self.path)?;
        Ok(Space { total_bytes: stats.total_space(), available_bytes: stats.available_space() })
    }
}

/// A file has one user at a time, so nobody comes between a seek and its read or write.
impl DiskFile for File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn allocated_bytes(&self) -> io::Result<u64> {
        fs4::FileExt::allocated_size(self)
    }

    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_exact_at(self, out, offset);
        #[cfg(not(unix))]
        return at(self, SeekFrom::Start(offset))?.read_exact(out);
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::write_all_at(self, bytes, offset);
        #[cfg(not(unix))]
        return io::Write::write_all(&mut at(self, SeekFrom::Start(offset))?, bytes);
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        File::set_len(self, len)
    }

    fn allocate(&self, len: u64) -> io::Result<()> {
        match fs4::FileExt::allocate(self, len) {
            // Such as ext3 and older NFS.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                let mut zeros = io::repeat(0).take(len.saturating_sub(self.len()?));
                io::copy(&mut zeros, &mut at(self, SeekFrom::End(0))?).map(drop)
            }
            outcome => outcome,
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

fn at(mut file: &File, position: SeekFrom) -> io::Result<&File> {
    file.seek(position).map(|_| file)
}

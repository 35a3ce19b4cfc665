//! Opens a store: makes it, or brings its checkpoint up to the end of the log.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing::error;

use super::checkpoint::rows::Meta;
use super::checkpoint::{self, Changes, Checkpoint, SALVAGED, Source};
use super::disk::{Disk, DiskFile, Scratch};
use super::error::{Damage, StoreError};
use super::hub::{Hub, Submitter};
use super::log::{self, Appender, Segments, segment_name, segment_number};
use super::quota::Quota;
use super::reserve::Reserve;
use super::{Checkpointer, Settings, Sizes, Stamp, Store, Writer, format};

const UNFINISHED: &str = "checkpoint.new";

/// Takes the records that a new store begins with.
pub(crate) struct FirstContent<'a> {
    checkpoint: &'a mut Checkpoint,
    changes: Changes,
    sizes: Sizes,
    meta: Meta,
}

impl FirstContent<'_> {
    /// The broker's time, which times in the records are relative to.
    pub(crate) fn now_ms(&self) -> u64 {
        self.meta.stamp.broker_ms
    }

    /// Adds the encoded records of one batch.
    pub(crate) fn add(&mut self, records: &[u8]) -> Result<(), StoreError> {
        self.changes.add(&mut records.to_vec(), self.sizes).map_err(StoreError::invalid_record)?;
        if self.changes.weight_bytes() >= self.sizes.checkpoint_bytes {
            self.commit()
        } else {
            Ok(())
        }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        self.checkpoint.commit(&mut self.changes, self.meta, self.sizes)
    }
}

impl Store {
    /// Like [`Store::open`], on any disk. The folder in `settings` is not looked at.
    pub(crate) fn open_on<E: From<StoreError>>(
        disk: Arc<dyn Disk>,
        settings: &Settings,
        sizes: Sizes,
        wall_ms: u64,
        first_content: impl FnOnce(&mut FirstContent<'_>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let has_format = format::verify(&*disk)?;
        // A process that was killed may have left names that a power cut would still undo.
        disk.sync_folder()?;
        let reserve = Arc::new(Reserve::open(&*disk)?);
        let recovery = Recovery { disk, reserve, sizes, wall_ms };
        recovery.remove_unfinished()?;
        if !exists(&recovery.disk.names()?) {
            recovery.create(first_content)?;
        } else if !has_format {
            recovery.report(&[unreadable_format()]);
            recovery.set_aside(format::FILE)?;
            format::write(&*recovery.disk)?;
        }
        Ok(recovery.recover(settings)?)
    }
}

pub(super) fn exists(names: &[String]) -> bool {
    checkpoint_name(names).is_some() || names.iter().any(|name| segment_number(name).is_some())
}

pub(super) fn checkpoint_name(names: &[String]) -> Option<&'static str> {
    [checkpoint::FILE, SALVAGED].into_iter().find(|wanted| names.iter().any(|name| name == wanted))
}

pub(super) fn unreadable_format() -> Damage {
    let finding = "is missing or unreadable; nothing is lost by that".into();
    Damage { file: format::FILE.into(), finding }
}

pub(super) fn missing_checkpoint() -> Damage {
    let finding = "is missing; all is lost but what the log still has".into();
    Damage { file: checkpoint::FILE.into(), finding }
}

/// A checkpoint's file, with what is written to it kept in memory.
pub(super) fn scratch_source(disk: &dyn Disk, name: &str) -> Result<Source, StoreError> {
    let scratch = Scratch::over(disk.open_file(name)?);
    let file = Arc::new(scratch.map_err(|error| disk.error("read", name, error))?);
    Ok(Source { path: disk.path(name), file, reserve: None })
}

/// Reads the log from where `checkpoint` ends, or whole if that is not known. Returns the changes
/// that are not committed yet, and the place for a new log with the last time that is known.
pub(super) fn replay(
    disk: &dyn Disk,
    checkpoint: &mut Checkpoint,
    sizes: Sizes,
    damage: &mut Vec<Damage>,
) -> Result<(Changes, Meta), StoreError> {
    let mut meta = checkpoint.meta();
    if meta.has_log && !disk.has(&segment_name(meta.place.segment))? {
        damage.push(log::missing_segment(meta.place.segment));
    }
    let from = Some(meta.place).filter(|place| place.sequence > 0);
    let (mut changes, mut invalid) = (Changes::default(), Vec::new());
    let place = log::scan(disk, from, damage, |stamp, records, place| {
        if let Err(error) = changes.add(records, sizes) {
            let finding =
                format!("has an invalid record ({error}); the rest of that write is lost");
            invalid.push(Damage { file: segment_name(place.segment), finding });
        }
        meta = Meta { stamp, place, ..meta };
        // One commit is the fastest, and enough unless there are many receivers for each message.
        if changes.weight_bytes() >= 3 * sizes.checkpoint_bytes {
            checkpoint.commit(&mut changes, meta, sizes)
        } else {
            Ok(())
        }
    })?;
    damage.append(&mut invalid);
    Ok((changes, Meta { place, has_log: false, ..meta }))
}

struct Recovery {
    disk: Arc<dyn Disk>,
    reserve: Arc<Reserve>,
    sizes: Sizes,
    wall_ms: u64,
}

impl Recovery {
    fn remove_unfinished(&self) -> Result<(), StoreError> {
        let names = self.disk.names()?;
        let mut unfinished = names.iter().filter(|name| name.ends_with(".new"));
        unfinished.try_for_each(|name| self.disk.remove_file(name))
    }

    fn create<E: From<StoreError>>(
        &self,
        first_content: impl FnOnce(&mut FirstContent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        format::write(&*self.disk)?;
        let mut checkpoint = self.new_checkpoint()?;
        let meta = Meta { stamp: Stamp { broker_ms: 0, wall_ms: self.wall_ms }, ..Meta::default() };
        let (changes, sizes) = (Changes::default(), self.sizes);
        let mut content = FirstContent { checkpoint: &mut checkpoint, changes, sizes, meta };
        first_content(&mut content)?;
        content.commit()?;
        checkpoint.close()?;
        Ok(self.disk.rename_durably(UNFINISHED, checkpoint::FILE)?)
    }

    fn recover(self, settings: &Settings) -> Result<Store, StoreError> {
        let mut checkpoint = self.sound_checkpoint()?;
        let mut damage = Vec::new();
        let (mut changes, meta) = replay(&*self.disk, &mut checkpoint, self.sizes, &mut damage)?;
        self.report(&damage);

        // The old log goes only once the checkpoint has all of it, and the checkpoint counts on
        // the new log only once that is there.
        let meta = Meta { stamp: meta.stamp.resumed_at(self.wall_ms), ..meta };
        checkpoint.commit(&mut changes, meta, self.sizes)?;
        damage.iter().try_for_each(|damage| self.set_aside(&damage.file))?;
        let Self { disk, reserve, sizes, .. } = self;
        let obsolete = disk.names()?.into_iter().filter_map(|name| segment_number(&name));
        let segments =
            Segments::begin(disk.clone(), reserve.clone(), sizes, meta.place.segment, obsolete)?;
        checkpoint.commit(&mut changes, Meta { has_log: true, ..meta }, sizes)?;

        let (hub, segments) = (Arc::new(Hub::new(sizes)), Arc::new(Mutex::new(segments)));
        let log = Appender::new(disk.clone(), reserve.clone(), segments.clone(), sizes, meta.place);
        let quota = Quota::new(hub.clone(), disk, reserve, settings.max_bytes);
        Ok(Store {
            now_ms: meta.stamp.broker_ms,
            highest_id: checkpoint.meta().last_id.saturating_add(1),
            writer: Writer::new(hub.clone(), log, settings.sync, meta.stamp),
            checkpointer: Checkpointer::new(hub.clone(), checkpoint, segments, quota)?,
            submitter: Submitter(hub),
        })
    }

    fn sound_checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let open = || {
            // On a copy, so that a damaged file is kept as it was found.
            Checkpoint::verify(scratch_source(&*self.disk, checkpoint::FILE)?)?;
            let file = self.disk.open_file(checkpoint::FILE)?;
            Checkpoint::trust(self.source(checkpoint::FILE, file))
        };
        match checkpoint_name(&self.disk.names()?) {
            Some(SALVAGED) => {}
            Some(_) => match open() {
                Err(StoreError::Damaged { cause, .. }) => self.salvage(&cause)?,
                outcome => return outcome,
            },
            None => {
                self.report(&[missing_checkpoint()]);
                self.new_checkpoint()?.close()?;
                self.disk.rename_durably(UNFINISHED, SALVAGED)?;
            }
        }
        self.disk.rename_durably(SALVAGED, checkpoint::FILE)?;
        open()
    }

    fn salvage(&self, cause: &str) -> Result<(), StoreError> {
        let mut checkpoint = self.new_checkpoint()?;
        let salvage = checkpoint.salvage(&scratch_source(&*self.disk, checkpoint::FILE)?)?;
        checkpoint.close()?;
        let finding = format!("is damaged ({cause}): {salvage}");
        self.report(&[Damage { file: checkpoint::FILE.into(), finding }]);
        self.disk.rename_durably(UNFINISHED, SALVAGED)?;
        self.set_aside(checkpoint::FILE)
    }

    fn new_checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let file = self.disk.create(UNFINISHED);
        let file = file.map_err(|error| self.disk.error("create", UNFINISHED, error))?;
        Checkpoint::create(self.source(UNFINISHED, file))
    }

    fn source(&self, name: &str, file: Arc<dyn DiskFile>) -> Source {
        Source { path: self.disk.path(name), file, reserve: Some(Arc::clone(&self.reserve)) }
    }

    fn report(&self, damage: &[Damage]) {
        for Damage { file, finding } in damage {
            error!("The store's file {} {finding}.", self.disk.path(file).display());
        }
    }

    fn set_aside(&self, name: &str) -> Result<(), StoreError> {
        let names = self.disk.names()?;
        if !names.iter().any(|other| other == name) {
            return Ok(());
        }
        let mut candidates = (1..).map(|number: u64| format!("damaged-{number}-{name}"));
        let aside = candidates.find(|aside| !names.contains(aside)).expect("they are endless");
        self.disk.rename_durably(name, &aside)?;
        let aside = self.disk.path(&aside);
        error!("The damaged file is kept as {}, which may be deleted.", aside.display());
        Ok(())
    }
}

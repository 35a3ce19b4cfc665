//! Folds what the writer has logged, decides when to checkpoint, and answers reads.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::checkpoint::rows::Meta;
use super::checkpoint::{Changes, Checkpoint};
use super::error::StoreError;
use super::hub::{Hub, Role};
use super::log::{BLOCK_BYTES, Segments, logged_bytes};
use super::quota::Quota;
use super::sizes::{SPACE_POLL_MS, Sizes, TIDY_MS, WHILE_FULL_MS};
use super::time::Next;
use crate::journal::{Notice, Read, Restore};

pub(crate) struct Checkpointer {
    hub: Arc<Hub>,
    sizes: Sizes,
    checkpoint: Checkpoint,
    segments: Arc<Mutex<Segments>>,
    quota: Quota,
    changes: Changes,
    /// The place and time that `changes` lead to, and what they take up in the log.
    meta: Meta,
    logged_bytes: u64,
    reads: Vec<(u16, Read)>,
    checkpointed_at_ms: u64,
    measured_at_ms: u64,
    /// The last checkpoint found no space.
    is_starved: bool,
    /// There has been a checkpoint since space was last given back.
    is_untidy: bool,
}

impl Checkpointer {
    pub(super) fn new(
        hub: Arc<Hub>,
        checkpoint: Checkpoint,
        segments: Arc<Mutex<Segments>>,
        quota: Quota,
    ) -> Result<Self, StoreError> {
        let meta = checkpoint.meta();
        let mut checkpointer = Self {
            sizes: hub.sizes,
            hub,
            checkpoint,
            segments,
            quota,
            changes: Changes::default(),
            meta,
            logged_bytes: 0,
            reads: Vec::new(),
            checkpointed_at_ms: meta.stamp.broker_ms,
            measured_at_ms: meta.stamp.broker_ms,
            is_starved: false,
            is_untidy: false,
        };
        checkpointer.is_untidy = checkpointer.has_space_to_give_back()?;
        checkpointer.review(meta.stamp.broker_ms, 0, true)?;
        Ok(checkpointer)
    }

    pub(super) fn restore(&mut self, target: &mut impl Restore) -> Result<(), StoreError> {
        self.checkpoint.restore(target)
    }

    /// Writes at most one checkpoint. After an error the store confirms nothing more.
    pub(crate) fn step(
        &mut self,
        now_ms: u64,
        notify: &mut dyn FnMut(u16, Notice),
    ) -> Result<Next, StoreError> {
        self.try_step(now_ms, notify).inspect_err(|_| self.hub.stop())
    }

    fn try_step(
        &mut self,
        now_ms: u64,
        notify: &mut dyn FnMut(u16, Notice),
    ) -> Result<Next, StoreError> {
        let mut state = self.hub.lock();
        if state.is_stopped {
            return Ok(Next::Finished);
        }
        self.reads.append(&mut state.reads);
        let (is_log_closed, is_log_starved) = (state.is_log_closed, state.is_log_starved);
        drop(state);

        let (folded_bytes, has_more) = self.fold()?;
        self.review(now_ms, folded_bytes, false)?;
        let is_last = is_log_closed && !has_more;
        let is_tidy_time = now_ms >= self.checkpointed_at_ms + TIDY_MS;
        let is_due = if self.is_starved {
            now_ms >= self.checkpointed_at_ms + SPACE_POLL_MS
        } else {
            self.has_enough()
                || (self.would_free_a_segment() && (is_log_starved || is_tidy_time))
                || self.urgent_checkpoint_ms().is_some_and(|due_ms| due_ms <= now_ms)
        };
        if is_due || is_last {
            self.write_checkpoint(now_ms)?;
        }
        self.answer_reads(notify)?;
        if is_last || (is_log_closed && self.is_starved) {
            return self.close();
        }
        if self.is_untidy && is_tidy_time && !self.is_starved {
            self.tidy(now_ms)?;
        }
        Ok(self.next(now_ms, has_more))
    }

    /// Takes frames until they call for a checkpoint. Returns the bytes of their records, and
    /// whether frames are left.
    fn fold(&mut self) -> Result<(u64, bool), StoreError> {
        let (mut folded_bytes, mut emptied) = (0, Vec::new());
        loop {
            let mut state = self.hub.lock();
            state.recycle(mem::take(&mut emptied));
            if self.is_starved || self.has_enough() {
                return Ok((folded_bytes, !state.logged.is_empty()));
            }
            let Some(mut frame) = state.logged.pop_front() else {
                return Ok((folded_bytes, false));
            };
            state.waiting_reads -= frame.reads.len();
            self.reads.append(&mut frame.reads);
            if let Some((stamp, place)) = frame.written {
                if state.logged_bytes >= self.sizes.checkpoint_bytes {
                    self.hub.call(&mut state, Role::Writer);
                }
                state.logged_bytes -= logged_bytes(frame.records.len());
                self.logged_bytes += logged_bytes(frame.records.len());
                self.meta = Meta { stamp, place, ..self.meta };
            }
            drop(state);
            folded_bytes += frame.records.len() as u64;
            self.changes.add(&mut frame.records, self.sizes).map_err(StoreError::invalid_record)?;
            emptied = frame.records;
        }
    }

    /// Near the limit checkpoints come sooner, or messages that are long gone would fill the store.
    fn has_enough(&self) -> bool {
        let free_bytes = self.quota.limit_bytes().saturating_sub(self.checkpoint.meta().live_bytes);
        self.logged_bytes >= self.sizes.checkpoint_bytes
            || self.changes.weight_bytes() >= self.sizes.checkpoint_bytes
            || self.changes.growth_bytes() > (free_bytes / 2).max(BLOCK_BYTES as u64)
    }

    fn would_free_a_segment(&self) -> bool {
        self.meta.place.segment > self.checkpoint.meta().place.segment
    }

    /// When a read, or a publisher that is being refused, needs the changes written.
    fn urgent_checkpoint_ms(&self) -> Option<u64> {
        if self.changes.is_empty() {
            None
        } else if self.reads.iter().any(|(_, read)| read.is_recent) {
            Some(0)
        } else {
            self.hub.is_full().then_some(self.checkpointed_at_ms + WHILE_FULL_MS)
        }
    }

    fn write_checkpoint(&mut self, now_ms: u64) -> Result<(), StoreError> {
        self.checkpointed_at_ms = now_ms;
        let committing = self.checkpoint.commit(&mut self.changes, self.meta, self.sizes);
        self.is_starved = lacked_space(committing)?;
        if !self.is_starved {
            (self.logged_bytes, self.is_untidy) = (0, true);
            // A message may have been far larger than the changes usually grow.
            self.changes.shrink_to(2 * self.sizes.checkpoint_bytes);
            let busy_segments = 2 * self.sizes.checkpoint_bytes / self.sizes.segment_bytes() + 1;
            self.segments.lock().recycle(self.meta.place.segment, busy_segments)?;
            let mut state = self.hub.lock();
            if state.is_log_starved {
                self.hub.call(&mut state, Role::Writer);
            }
        }
        self.review(now_ms, 0, true)
    }

    fn answer_reads(&mut self, notify: &mut dyn FnMut(u16, Notice)) -> Result<(), StoreError> {
        // Without a checkpoint, a recent read waits, and so does every read behind it.
        let is_answerable = |(_, read): &&(u16, Read)| !read.is_recent || self.changes.is_empty();
        let mut answered = 0;
        for (worker, read) in self.reads.iter().take_while(is_answerable) {
            match self.checkpoint.page(read) {
                Ok(page) => notify(*worker, Notice::Page(page)),
                Err(error) if error.is_out_of_space() && self.is_starved => break,
                Err(error) => return Err(error),
            }
            answered += 1;
        }
        self.reads.drain(..answered);
        Ok(())
    }

    /// Brings the reserve and the room up to date.
    fn review(&mut self, now_ms: u64, folded_bytes: u64, measures: bool) -> Result<(), StoreError> {
        let measures = measures || now_ms >= self.measured_at_ms + SPACE_POLL_MS;
        // While a checkpoint lacks space, the reserve must not take what becomes free.
        if !self.is_starved {
            self.quota.grow_reserve(self.stored_bytes(), measures)?;
        }
        if measures {
            self.measured_at_ms = now_ms;
            let log_bytes = self.segments.lock().count() * self.sizes.segment_bytes();
            self.quota.measure(self.checkpoint.allocated_bytes()? + log_bytes)?;
            if !self.is_starved {
                self.quota.warn_if_nearly_full(&mut self.checkpoint)?;
            }
        }
        self.quota.publish(self.stored_bytes(), folded_bytes, self.is_starved);
        Ok(())
    }

    fn stored_bytes(&self) -> u64 {
        self.checkpoint.meta().live_bytes + self.changes.growth_bytes()
    }

    fn has_space_to_give_back(&self) -> Result<bool, StoreError> {
        Ok(self.quota.has_excess_reserve(self.stored_bytes()) || self.is_mostly_empty()?)
    }

    /// Compacting holds up the log, so it is done only when little has to be moved.
    fn is_mostly_empty(&self) -> Result<bool, StoreError> {
        let live_bytes = self.checkpoint.meta().live_bytes;
        let usual_bytes = 4 * live_bytes + self.sizes.segment_bytes().max(512 * 1024);
        Ok(live_bytes <= self.sizes.checkpoint_bytes
            && self.checkpoint.allocated_bytes()? > usual_bytes)
    }

    /// Gives back the memory and the disk space that a burst needed.
    fn tidy(&mut self, now_ms: u64) -> Result<(), StoreError> {
        // Records that empty a long queue can be too few to call for a checkpoint by themselves.
        if !self.changes.is_empty() {
            self.write_checkpoint(now_ms)?;
        }
        self.is_untidy = false;
        if self.changes.is_empty() {
            self.changes = Changes::default();
        }
        self.segments.lock().recycle(0, 1)?;
        if !self.is_starved && self.is_mostly_empty()? {
            self.is_starved = lacked_space(self.checkpoint.compact())?;
        }
        self.quota.shrink_reserve(self.stored_bytes())?;
        self.review(now_ms, 0, true)
    }

    fn next(&self, now_ms: u64, has_more: bool) -> Next {
        if self.is_starved {
            return Next::At(self.checkpointed_at_ms + SPACE_POLL_MS);
        }
        if has_more {
            return Next::Now;
        }
        let due_ms = [
            self.urgent_checkpoint_ms(),
            self.hub.is_full().then_some(self.measured_at_ms + SPACE_POLL_MS),
            (self.is_untidy || self.would_free_a_segment())
                .then_some(self.checkpointed_at_ms + TIDY_MS),
        ];
        match due_ms.into_iter().flatten().min() {
            Some(due_ms) if due_ms <= now_ms => Next::Now,
            Some(due_ms) => Next::At(due_ms),
            None => Next::Idle,
        }
    }

    /// What a full disk keeps out of the checkpoint is safe in the log.
    fn close(&mut self) -> Result<Next, StoreError> {
        self.segments.lock().recycle(0, 1)?;
        self.quota.shrink_reserve(self.stored_bytes())?;
        lacked_space(self.checkpoint.close())?;
        self.hub.stop();
        Ok(Next::Finished)
    }
}

fn lacked_space(outcome: Result<(), StoreError>) -> Result<bool, StoreError> {
    match outcome {
        Err(error) if error.is_out_of_space() => Ok(true),
        outcome => outcome.map(|()| false),
    }
}

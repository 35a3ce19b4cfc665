//! Appends this node's entries, one at a time, so that each takes all that has gathered meanwhile.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;

use tokio::sync::Notify;
use tokio::time::timeout;

use crate::cluster::limits::UNHURRIED;
use crate::cluster::nats::Trouble;
use crate::cluster::node::Node;
use crate::cluster::step::{Piece, Step, encoded};
use crate::engine::Millis;
use crate::journal::record;

#[derive(Default)]
pub(in crate::cluster) struct Outbox {
    /// Of the next entry.
    steps: RefCell<Vec<u8>>,
    is_urgent: Cell<bool>,
    bell: Notify,
    /// The entries that have been begun, the join included.
    entries: Cell<u64>,
    /// For each that has not been read back: its number, that of its last piece, and when it was begun.
    pub(super) under_way: RefCell<VecDeque<(u64, u64, Millis)>>,
    /// The node has read the log to its end, and may join.
    pub(super) has_caught_up: Notify,
}

impl Outbox {
    pub(in crate::cluster) fn add(&self, step: &Step<'_>) {
        self.extend(|steps| record::encode(step, steps), true);
    }

    /// Returns the number of the entry that will have the steps which `append` encodes.
    pub(in crate::cluster) fn extend(
        &self,
        append: impl FnOnce(&mut Vec<u8>),
        is_urgent: bool,
    ) -> u64 {
        append(&mut self.steps.borrow_mut());
        if is_urgent {
            self.hurry()
        } else {
            self.bell.notify_one()
        }
        self.entries.get() + 1
    }

    /// Has an entry written without delay, even if it is only a beat.
    pub(in crate::cluster) fn hurry(&self) {
        self.is_urgent.set(true);
        self.bell.notify_one();
    }

    pub(in crate::cluster) fn is_empty(&self) -> bool {
        self.steps.borrow().is_empty()
    }

    async fn urgency(&self) {
        while !self.is_urgent.get() {
            self.bell.notified().await;
        }
    }
}

impl Node<'_> {
    pub(in crate::cluster) async fn write_log(&self) -> Result<Infallible, Trouble> {
        let (outbox, settings, mut pieces) = (&self.outbox, &self.host.settings, 0);
        outbox.has_caught_up.notified().await;
        let (name, timeout_secs) = (&settings.node_name, settings.timeout_secs);
        let join = Step::Join { name, timeout_secs, replaces: self.host.earlier.get() };
        self.write_entry(encoded(&join), &mut pieces).await?;
        loop {
            while outbox.is_empty() && !outbox.is_urgent.get() {
                outbox.bell.notified().await;
            }
            _ = timeout(UNHURRIED, outbox.urgency()).await;
            outbox.is_urgent.set(false);
            let mut entry = outbox.steps.take();
            let blob_floor = self.blob_floor.get().unwrap_or(self.directory.borrow().blobs.highest);
            record::encode(
                &Step::Beat { dispatched: self.progress.dispatched.get(), blob_floor },
                &mut entry,
            );
            self.write_entry(entry, &mut pieces).await?;
        }
    }

    async fn write_entry(&self, entry: Vec<u8>, pieces: &mut u64) -> Result<(), Trouble> {
        let (outbox, subject, parts) =
            (&self.outbox, self.nats.subject("log"), self.nats.parts(&entry.into()));
        let last = *pieces + parts.len() as u64;
        outbox.entries.update(|count| count + 1);
        outbox.under_way.borrow_mut().push_back((
            outbox.entries.get(),
            last,
            self.host.clock.now(),
        ));
        for bytes in &parts {
            *pieces += 1;
            let piece = Piece { author: self.id, number: *pieces, is_last: *pieces == last, bytes };
            let read = self.directory.borrow().sequence;
            let stored_at = self.nats.append(&subject, encoded(&piece).into()).await;
            if stored_at <= read {
                return Err(Trouble::passing(
                    "NATS has lost a part of the log that it had acknowledged",
                ));
            }
            self.progress.note_logged(stored_at);
        }
        Ok(())
    }
}

//! The engine's side of storage: it records its changes, holds back what vouches for them until
//! they are safe, reads long queues back, and is restored at the start.

mod convert;
mod journal;
mod paging;
mod recording;
mod restore;

use std::mem;

pub(super) use journal::{Journal, Progress};
pub(crate) use restore::Restorer;

use super::Engine;
use crate::bounds;
use crate::journal::{Batch, Notice};

/// The [`bounds`] of the same names. Only tests choose others, to reach them with little traffic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StorageBounds {
    pub(crate) journal_bytes: usize,
    pub(crate) online_head_bytes: usize,
    pub(crate) offline_head_bytes: usize,
    pub(crate) page_bytes: usize,
    pub(crate) pages_awaited: usize,
}

impl Default for StorageBounds {
    fn default() -> Self {
        Self {
            journal_bytes: bounds::JOURNAL_BYTES,
            online_head_bytes: bounds::ONLINE_HEAD_BYTES,
            offline_head_bytes: bounds::OFFLINE_HEAD_BYTES,
            page_bytes: bounds::PAGE_BYTES,
            pages_awaited: bounds::PAGES_AWAITED,
        }
    }
}

impl Engine {
    /// Hands the turn's changes, if there are any, to `submit`, which returns a spare buffer.
    /// [`Self::hand_over`] says when.
    pub(crate) fn submit_journal(&mut self, submit: impl FnOnce(Batch) -> Vec<u8>) {
        if self.clients.journal.submit(submit) {
            self.shared.progress(self.worker).note_submitted();
        }
    }

    pub(crate) fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Page(page) => self.handle_page(&page),
            Notice::Confirmed(position) => {
                self.clients.journal.confirm(position);
                self.shared.progress(self.worker).note_confirmed(position);
                self.clients.open_gates();
                for id in mem::take(&mut self.held) {
                    if let Some(connection) = self.clients.connections.get_mut(id) {
                        connection.is_listed_as_held = false;
                        connection.mark_dirty(&mut self.clients.buffers);
                    }
                }
                self.wake_waiting();
            }
        }
    }
}

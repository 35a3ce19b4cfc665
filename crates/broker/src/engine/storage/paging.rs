//! Reads a stored queue back from the disk, a page at a time.

use crate::engine::client::{Clients, Delivery, SessionSlot};
use crate::engine::{Engine, Mail};
use crate::journal::record::{self, decode_all};
use crate::journal::{Page, Read};

impl Clients {
    /// Asks for the session's next messages, if they are on disk only and not asked for yet.
    pub(in crate::engine) fn want_page(&mut self, slot: SessionSlot) {
        let session = &mut self.sessions[slot];
        if let Some((ids, is_recent)) =
            session.queue.existing_mut().and_then(|queue| queue.begin_read())
        {
            let (session, slot) = (session.key.incarnation, slot.0);
            let page_bytes = self.shared.storage_bounds.page_bytes;
            self.reads.push_back(Read { session, slot, ids, is_recent, page_bytes });
        }
    }

    /// Leaves a session's stored messages on disk only, and returns whether that freed any.
    pub(in crate::engine) fn spill(&mut self, slot: SessionSlot) -> bool {
        let has_freed = self.sessions[slot].queue.existing_mut().is_some_and(|queue| queue.spill());
        if has_freed {
            self.charge_session(slot);
            self.schedule_refill(slot);
        }
        has_freed
    }

    pub(in crate::engine) fn can_submit_reads(&self) -> bool {
        !self.reads.is_empty() && self.pages_awaited < self.shared.storage_bounds.pages_awaited
    }

    pub(in crate::engine) fn submit_reads(&mut self) {
        while self.can_submit_reads()
            && let Some(read) = self.reads.pop_front()
        {
            self.pages_awaited += 1;
            self.journal.read(read);
        }
    }
}

impl Engine {
    /// Queues expire from their heads as they are read, so absent clients' would fill the store.
    #[cold]
    pub(in crate::engine) fn request_sweep(&mut self) {
        if self.shared.claim_sweep(self.clients.now) {
            self.router.exchange.post_to_all(|| Mail::Sweep);
        }
    }

    pub(in crate::engine) fn sweep(&mut self) {
        let waiting =
            self.clients.sessions.iter().filter(|one| one.key.is_stored && !one.queue.is_empty());
        for slot in waiting.map(|session| session.key.slot).collect::<Vec<_>>() {
            self.clients.trim_queue(slot);
            self.clients.want_page(slot);
            self.clients.schedule_refill(slot);
        }
    }

    pub(super) fn handle_page(&mut self, page: &Page) {
        self.clients.pages_awaited -= 1;
        let slot = SessionSlot(page.slot);
        let Clients { sessions, buffers, .. } = &mut self.clients;
        let Some(session) =
            sessions.get_mut(slot).filter(|one| one.key.incarnation == page.session)
        else {
            return;
        };
        let deliveries = decode_all::<record::Delivery<'_>>(&page.deliveries)
            .map(|stored| stored.expect("the store has checked what it read"))
            .map(|stored| Delivery::from_record(&stored, &session.groups, &mut buffers.maker));
        session.queue.finish_read(deliveries.collect(), page.next);
        self.clients.continue_purge(slot);
        if self.clients.sessions[slot].connection.is_some() {
            self.clients.schedule_refill(slot);
        } else {
            self.give_back_to_online_members(slot);
        }
        self.clients.trim_queue(slot);
    }
}

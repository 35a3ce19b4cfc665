//! The subscriptions of a session that has ended. Very many are removed over several turns.
//!
//! Until then they are still charged, and a message that matches one finds no session.

use std::{mem, vec};

use super::subscriptions::{change_work, subscription_bytes};
use crate::bounds::TURN_WORK;
use crate::engine::Engine;
use crate::engine::client::SessionSlot;
use crate::engine::routing::{FilterId, SessionKey};

#[derive(Debug)]
pub(in crate::engine) struct Remains {
    session: SessionKey,
    filters: vec::IntoIter<FilterId>,
}

impl Engine {
    pub(super) fn unsubscribe_all(&mut self, slot: SessionSlot) {
        let session = &mut self.clients.sessions[slot];
        let (key, ids, groups) =
            (session.key, mem::take(&mut session.filters), mem::take(&mut session.groups));
        session.subscription_bytes = 0;
        // All at once, since a group would go on giving it messages.
        if !groups.is_empty() {
            self.shared.index.change_counting(&mut self.clients.buffers.work, |filters| {
                groups.values().for_each(|group| filters.leave(group, key));
            });
            for bytes in groups.keys().map(|text| subscription_bytes(text)) {
                self.clients.buffers.work += change_work(bytes);
                self.shared.memory.release(bytes);
            }
        }
        if ids.len() == 0 {
            return;
        }
        let mut ids = ids.iter();
        self.remove_filters(key, &mut ids);
        let mut rest = Vec::from_iter(ids);
        if !rest.is_empty() {
            // In this order they lie in memory.
            rest.sort_unstable();
            self.remains.push_back(Remains { session: key, filters: rest.into_iter() });
        }
    }

    /// Does a turn's share.
    pub(in crate::engine) fn remove_remains(&mut self) {
        let Some(mut remains) = self.remains.pop_front() else { return };
        self.remove_filters(remains.session, &mut remains.filters);
        if remains.filters.len() > 0 {
            self.remains.push_front(remains);
        }
    }

    /// Takes as many of `ids` as one turn has time for.
    fn remove_filters(&mut self, session: SessionKey, ids: &mut impl Iterator<Item = FilterId>) {
        let (mut work, mut bytes) = (0, 0);
        self.shared.index.change_counting(&mut self.clients.buffers.work, |filters| {
            while work < TURN_WORK
                && let Some(id) = ids.next()
            {
                let own_bytes = subscription_bytes(filters.pattern(id));
                work += change_work(own_bytes);
                bytes += own_bytes;
                filters.unsubscribe(id, session);
            }
        });
        self.clients.buffers.work += work;
        self.shared.memory.release(bytes);
    }
}

//! Gives a routed message to a session: straight to its connection, or else to its queue.

use std::sync::Arc;

use tracing::warn;

use super::drops::DropCause;
use super::queue::{Delivery, Entry};
use super::{Clients, Orphan, SessionSlot};
use crate::bounds::LOOKUP_WORK;
use crate::config::QueueFullPolicy;
use crate::engine::message::Publication;
use crate::engine::routing::{Parcel, SessionKey, Terms, by_session};
use crate::journal::record::Record;
use crate::printable::Printable;

/// What is about to join a queue.
#[derive(Clone, Copy, Debug)]
struct Arrival {
    count: u64,
    bytes: usize,
    is_stored: bool,
}

impl Clients {
    /// Adds a message to the state of each session in `parcel` [MQTT-4.5.0-1].
    #[inline(always)]
    pub(in crate::engine) fn deliver(
        &mut self,
        publication: &mut Publication<'_>,
        parcel: Parcel<'_>,
    ) {
        if !self.joins_burst(publication, parcel) {
            self.deliver_each(publication, parcel);
        }
    }

    #[inline(always)]
    pub(super) fn deliver_each(&mut self, publication: &mut Publication<'_>, parcel: Parcel<'_>) {
        if parcel.group.is_some() && publication.view.expires_at < self.now {
            return self.drop_expired(parcel);
        }
        for matches in by_session(parcel.subscribers) {
            let key = matches[0].session;
            if let Some(mut terms) = Terms::merge(matches, publication, self.upgrade_outgoing_qos) {
                terms.group = parcel.group.map(Arc::clone);
                terms.awaits_journal = publication.awaits_journal;
                if key.is_stored && self.is_queued_offline(terms.qos) {
                    if parcel.stored_as == Terms::IN_CLUSTER {
                        continue;
                    }
                    terms.stored_as = parcel.stored_as;
                }
                self.deliver_to(key, publication, terms);
            }
        }
    }

    /// For a message that may have been routed by rights which its receivers no longer have.
    #[inline(never)]
    pub(in crate::engine) fn deliver_if_permitted(
        &mut self,
        publication: &mut Publication<'_>,
        parcel: Parcel<'_>,
    ) {
        for subscribers in by_session(parcel.subscribers) {
            let key = subscribers[0].session;
            let session = self.sessions.get(key.slot).filter(|session| session.key == key);
            let restriction = session.and_then(|session| session.restriction.as_ref());
            if restriction.is_none_or(|one| one.may_be_sent(publication.view.topic)) {
                self.deliver(publication, parcel.with_subscribers(subscribers));
            } else {
                self.record_done(key.incarnation, parcel.stored_as);
                self.count_drops(key.slot, DropCause::ReadDenied, 1);
            }
        }
    }

    #[inline(always)]
    pub(in crate::engine) fn deliver_to(
        &mut self,
        key: SessionKey,
        publication: &mut Publication<'_>,
        terms: Terms,
    ) {
        if let Some((mut sender, queue)) = self.sender(key.slot)
            && sender.is_free(key, queue)
            && sender.has_quota(terms.qos, publication.view.payload.len())
        {
            if let Err(cause) = sender.send(publication, terms) {
                self.count_drops(key.slot, cause, 1);
            }
        } else {
            std::hint::cold_path();
            self.set_aside(key, publication, terms);
        }
    }

    /// The message has expired while an earlier member of its group held it [MQTT5-3.3.2-5].
    #[cold]
    fn drop_expired(&mut self, parcel: Parcel<'_>) {
        let key = parcel.subscribers[0].session;
        if self.sessions.get(key.slot).is_some_and(|session| session.key == key) {
            self.record_done(key.incarnation, parcel.stored_as);
            self.count_drops(key.slot, DropCause::Expired, 1);
        }
    }

    /// For a session that cannot be sent the message now.
    #[inline(never)]
    fn set_aside(&mut self, key: SessionKey, publication: &mut Publication<'_>, terms: Terms) {
        self.buffers.work += LOOKUP_WORK;
        let session = self.sessions.get(key.slot).filter(|session| session.key == key);
        let is_online = session.is_some_and(|session| session.connection.is_some());
        let goes_to_another = (terms.group.as_ref()).is_some_and(|group| {
            session.is_none() || !is_online && group.has_online_reader(publication.view.topic)
        });
        if goes_to_another {
            let delivery = Delivery { message: publication.share(&mut self.buffers.maker), terms };
            self.orphans.push_back(Orphan { left_by: key.incarnation, delivery });
        } else if is_online
            || session.is_some_and(|one| self.is_queued_offline(terms.qos) || one.alarm().is_some())
        {
            self.enqueue(key, publication, terms, is_online);
            self.charge_session(key.slot);
            if !is_online {
                self.sound_alarm(key.slot);
            }
        }
    }

    fn sound_alarm(&self, slot: SessionSlot) {
        if let Some((_, bell)) = self.sessions[slot].alarm().filter(|_| self.is_link_wanted(slot)) {
            bell.notify_one();
        }
    }

    /// Whether a bridge's session has enough to connect for.
    pub(in crate::engine) fn is_link_wanted(&self, slot: SessionSlot) -> bool {
        let session = &self.sessions[slot];
        session.alarm().is_none_or(|&(threshold, _)| {
            session.message_count() >= threshold.min(self.limits.max_queued_messages as u64)
        })
    }

    fn enqueue(
        &mut self,
        key: SessionKey,
        publication: &mut Publication<'_>,
        terms: Terms,
        is_online: bool,
    ) {
        let (slot, view) = (key.slot, publication.view);
        let (bytes, is_stored) = (view.held_bytes(), terms.stored_as != Terms::NOT_STORED);
        if let Err(cause) = self.make_room(slot, Arrival { count: 1, bytes, is_stored }) {
            self.record_done(key.incarnation, terms.stored_as);
            return self.count_drops(slot, cause, 1);
        }
        let queue = &mut self.sessions[slot].queue;
        let bounds = &self.shared.storage_bounds;
        let head_bytes =
            if is_online { bounds.online_head_bytes } else { bounds.offline_head_bytes };
        // Reading back the message that an online client gets next would only delay it.
        let is_next = is_online && queue.is_empty();
        if is_stored && !is_next && queue.is_spilling(head_bytes.saturating_sub(bytes)) {
            queue.push_on_disk(terms.stored_as, view.content_bytes());
            self.warn_of_long_queue(slot);
        } else {
            let message = publication.share(&mut self.buffers.maker);
            if queue.is_empty() {
                // Unequal, so that a fleet's queues do not all have to grow for the same message.
                queue.reserve(4 + slot.0 as usize % 4);
            }
            queue.push(Entry::Message(Delivery { message, terms }));
        }
    }

    /// Drops a queue's expired head, and what it owes, now that its oldest messages have been read.
    pub(in crate::engine) fn trim_queue(&mut self, slot: SessionSlot) {
        self.drop_expired_head(slot);
        _ = self.make_room(slot, Arrival { count: 0, bytes: 0, is_stored: true });
        self.charge_session(slot);
    }

    /// Returns whether any had expired.
    fn drop_expired_head(&mut self, slot: SessionSlot) -> bool {
        let (session, mut count) = (&mut self.sessions[slot], 0);
        while session
            .queue
            .oldest_message()
            .is_some_and(|one| one.message.view().expires_at <= self.now)
            && let Some(expired) = session.queue.pop_oldest_message()
        {
            if expired.is_stored() {
                self.journal.record(&Record::Done {
                    session: session.key.incarnation,
                    id: expired.terms.stored_as,
                });
            }
            count += 1;
        }
        self.count_drops(slot, DropCause::Expired, count);
        if count > 0 {
            // What follows on disk may have expired too.
            self.want_page(slot);
        }
        count > 0
    }

    /// Drops what has expired, and the oldest if that is the policy, until `arrival` fits.
    ///
    /// A queue may be far over a limit that has fallen since a restart. It then gives up no more
    /// than arrivals have added.
    fn make_room(&mut self, slot: SessionSlot, arrival: Arrival) -> Result<(), DropCause> {
        let drops_oldest = self.policy.config.queue_full_policy == QueueFullPolicy::DropOldest;
        let earlier =
            self.sessions[slot].drops.as_mut().map(|drops| std::mem::take(&mut drops.owed));
        let (mut owed_count, mut owed_bytes) = earlier.unwrap_or_default();
        (owed_count, owed_bytes) = (owed_count + arrival.count, owed_bytes + arrival.bytes as u64);
        while let Some(limit) =
            self.exceeded_limit(slot, arrival).filter(|_| owed_count + owed_bytes > 0)
        {
            // `max_queued_bytes` is a limit on memory, so it must not push out what is stored.
            if limit == DropCause::QueuedBytes && self.spill(slot) || self.drop_expired_head(slot) {
                continue;
            }
            let session = &mut self.sessions[slot];
            if limit != DropCause::QueuedBytes && session.queue.is_oldest_on_disk() {
                if drops_oldest {
                    session.drops.get_or_insert_default().owed = (owed_count, owed_bytes);
                }
                self.want_page(slot);
                return if drops_oldest { Ok(()) } else { Err(limit) };
            }
            let incarnation = session.key.incarnation;
            let dropped =
                drops_oldest.then(|| session.queue.pop_oldest_message()).flatten().ok_or(limit)?;
            owed_count = owed_count.saturating_sub(1);
            owed_bytes = owed_bytes.saturating_sub(dropped.weight().bytes as u64);
            self.record_done(incarnation, dropped.terms.stored_as);
            self.count_drops(slot, limit, 1);
        }
        Ok(())
    }

    /// The limit that a message which weighs `bytes` would meet in a session's queue.
    #[cfg(feature = "console")]
    pub(in crate::engine) fn limit_against(
        &self,
        slot: SessionSlot,
        bytes: usize,
        is_stored: bool,
    ) -> Option<DropCause> {
        self.exceeded_limit(slot, Arrival { count: 1, bytes, is_stored })
    }

    /// A queue always admits one message, of any size.
    fn exceeded_limit(&self, slot: SessionSlot, arrival: Arrival) -> Option<DropCause> {
        let queue = &self.sessions[slot].queue;
        let count = queue.message_count() + arrival.count;
        if count > self.limits.max_queued_messages as u64 {
            Some(DropCause::QueuedMessages)
        } else if count <= 1 {
            None
        } else if arrival.is_stored {
            let bytes = queue.total_bytes() + arrival.bytes as u64;
            (bytes > self.shared.stored_queue_bytes(&self.limits)).then_some(DropCause::StoredBytes)
        } else {
            let bytes = queue.bytes_in_memory();
            (bytes > 0 && bytes + arrival.bytes > self.limits.max_queued_bytes)
                .then_some(DropCause::QueuedBytes)
        }
    }

    /// Once, until the queue has shrunk by half.
    fn warn_of_long_queue(&mut self, slot: SessionSlot) {
        let session = &mut self.sessions[slot];
        let (bytes, limit_bytes) =
            (session.queue.total_bytes(), self.shared.stored_queue_bytes(&self.limits));
        if bytes < limit_bytes / 5 * 2 {
            session.is_warned_of_queue = false;
        } else if bytes >= limit_bytes / 5 * 4
            && !std::mem::replace(&mut session.is_warned_of_queue, true)
        {
            warn!(
                "The queue of client {} holds {} messages in {bytes} bytes, over 80% of the \
                 {limit_bytes} that one session may store (a quarter of {}, or max_queued_bytes).",
                Printable(&*session.identity.client_id),
                session.queue.message_count(),
                self.limits.quota_option,
            );
        }
    }
}

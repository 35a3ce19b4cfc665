//! Adds and removes a session's subscriptions, within its limits.

use dunlin_codec::{ReasonCode, RetainHandling, SubscriptionOptions, TopicFilter};

use super::publish::has_too_many_levels;
use crate::bounds::{
    FILTER_ALLOWANCE_BYTES, FILTER_LEVEL_BYTES, GROUP_BYTES, LEAST_ALLOWANCE_BYTES, LOOKUP_WORK,
    SUBSCRIPTION_BYTES, TURN_WORK,
};
use crate::engine::Engine;
use crate::engine::client::{Replay, SessionSlot};
use crate::engine::routing::{Cursor, SessionKey, Subscriber, first_wildcard};
use crate::journal::record::{self, Record};

/// The work of changing one subscription, besides its levels.
const CHANGE_WORK: usize = 8 * LOOKUP_WORK;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the filter has more levels than max_topic_levels {0}")]
    TooDeep(usize),
    #[error("the client has reached max_subscriptions_per_client {0}")]
    TooMany(usize),
    #[error("sessions and subscriptions have used up their quarter of memory_limit")]
    NoRoom,
    #[error(
        "the client's subscriptions would take more than {0} bytes, which is a quarter of the \
         sessions' quarter of memory_limit or 1 KiB for each of max_subscriptions_per_client"
    )]
    TooLarge(usize),
    #[error("the client is not authorised")]
    NotAuthorized,
    #[error("with the mount_point before it, it is not a valid filter")]
    Unmountable,
}

impl Refusal {
    pub(super) fn code(self) -> ReasonCode {
        match self {
            Self::TooDeep(_) | Self::Unmountable => ReasonCode::TOPIC_FILTER_INVALID,
            Self::NotAuthorized => ReasonCode::NOT_AUTHORIZED,
            Self::TooMany(_) | Self::TooLarge(_) | Self::NoRoom => ReasonCode::QUOTA_EXCEEDED,
        }
    }
}

impl Engine {
    pub(super) fn subscribe(
        &mut self,
        filter: TopicFilter<'_>,
        subscriber: Subscriber,
        no_local_covers_retained: bool,
    ) -> Result<(), Refusal> {
        let (limits, pattern) = (&self.clients.limits, filter.pattern());
        let session = &mut self.clients.sessions[subscriber.session.slot];
        let is_shared = filter.share_name().is_some();
        let is_new = if is_shared {
            !session.groups.contains_key(filter.as_str())
        } else {
            !self
                .shared
                .index
                .read()
                .find(pattern.as_bytes())
                .is_some_and(|id| session.filters.contains(id))
        };
        let most = limits.max_subscriptions_per_client;
        if has_too_many_levels(pattern.as_bytes(), limits) {
            return Err(Refusal::TooDeep(limits.max_topic_levels));
        }
        // Subscribing again and again without reading would pile up replays.
        if is_new && session.subscription_count() >= most || session.queue.replay_count() / 2 > most
        {
            return Err(Refusal::TooMany(most));
        }
        // A client that returns can renew its subscriptions, however full the broker is.
        let is_renewal = !is_new && session.queue.replay_count() < session.subscription_count();
        let bytes = if is_new { subscription_bytes(filter.as_str()) } else { 0 };
        let held_bytes = session.subscription_bytes + session.queue.replay_bytes();
        let share_bytes = self
            .shared
            .memory
            .subscriber_bytes()
            .min(most.saturating_mul(FILTER_ALLOWANCE_BYTES).max(LEAST_ALLOWANCE_BYTES));
        if !is_renewal && held_bytes + bytes > share_bytes {
            return Err(Refusal::TooLarge(share_bytes));
        }
        if !is_renewal && !self.shared.memory.has_room_for(bytes + Replay::held_bytes(pattern)) {
            return Err(Refusal::NoRoom);
        }
        session.subscription_bytes += bytes;
        self.shared.memory.insist(bytes);
        self.reporter.note_subscription(pattern);
        let Subscriber { session: key, options, identifier } = subscriber;
        if key.is_stored || self.clients.journal.is_shared {
            let subscription = record::Subscription {
                filter: filter.as_str(),
                options: options.to_byte(),
                identifier,
            };
            self.clients.record(&Record::Subscribed { session: key.incarnation, subscription });
        }
        let session = &mut self.clients.sessions[key.slot];
        if is_shared {
            // A shared subscription is sent no retained messages.
            session.join(
                self.shared.index.change_counting(&mut self.clients.buffers.work, |filters| {
                    filters.join(filter, subscriber)
                }),
            );
            return Ok(());
        }

        let retained = self.shared.retained.read();
        session.filters.insert(
            self.shared.index.change_counting(&mut self.clients.buffers.work, |filters| {
                filters.subscribe(pattern, subscriber)
            }),
        );
        let SubscriptionOptions { qos, no_local, retain_handling, .. } = options;
        // [MQTT-3.3.1-6] [MQTT5-3.3.1-9] [MQTT5-3.3.1-10] [MQTT5-3.3.1-11]
        let wants_replay = match retain_handling {
            RetainHandling::Always => true,
            RetainHandling::IfNew => is_new,
            RetainHandling::Never => false,
        };
        if wants_replay && !retained.is_empty() {
            let cursor = Cursor::new(pattern, self.shared.next_id(self.worker));
            let no_local = no_local && no_local_covers_retained;
            let replay = Replay { cursor, granted: qos, identifier, no_local };
            if key.is_stored {
                let (session, replay) = (key.incarnation, replay.to_record());
                self.clients.journal.record(&Record::Replay { session, replay });
            }
            session.queue.push_replay(replay);
            self.clients.charge_reserve(key.slot);
        }
        Ok(())
    }

    /// In one change, since in a cluster they replace their mirror, and no message may find both.
    pub(in crate::engine) fn restore_subscriptions(
        &mut self,
        key: SessionKey,
        all: &[record::Subscription<'_>],
    ) {
        let session = &mut self.clients.sessions[key.slot];
        self.shared.index.change(|filters| {
            for (filter, subscriber) in
                all.iter().filter_map(|&one| Subscriber::from_record(one, key))
            {
                match filter.share_name() {
                    Some(_) => session.join(filters.join(filter, subscriber)),
                    None => session.filters.insert(filters.subscribe(filter.pattern(), subscriber)),
                }
                session.subscription_bytes += subscription_bytes(filter.as_str());
            }
        });
        self.shared.memory.insist(session.subscription_bytes);
    }

    /// Returns whether there was a subscription with exactly this filter [MQTT-3.10.4-1].
    pub(in crate::engine) fn unsubscribe(
        &mut self,
        slot: SessionSlot,
        filter: TopicFilter<'_>,
    ) -> bool {
        let session = &mut self.clients.sessions[slot];
        let existed =
            self.shared.index.change_counting(&mut self.clients.buffers.work, |filters| {
                if filter.share_name().is_some() {
                    let group =
                        session.groups.existing_mut().and_then(|all| all.remove(filter.as_str()));
                    group.map(|group| filters.leave(&group, session.key)).is_some()
                } else {
                    let id = filters.find(filter.as_str().as_bytes());
                    let id = id.filter(|&id| session.filters.remove(id));
                    id.map(|id| filters.unsubscribe(id, session.key)).is_some()
                }
            });
        if existed {
            let bytes = subscription_bytes(filter.as_str());
            session.subscription_bytes -= bytes;
            self.shared.memory.release(bytes);
            if session.key.is_stored || self.clients.journal.is_shared {
                let session = session.key.incarnation;
                self.clients.record(&Record::Unsubscribed { session, filter: filter.as_str() });
            }
        }
        existed
    }

    pub(in crate::engine) fn note_unsubscribed(&mut self, slot: SessionSlot) {
        self.clients.sessions[slot].unsubscribed_at_ticket =
            self.shared.retained.read().next_ticket(self.worker);
    }
}

/// The work of adding or removing a subscription that takes `bytes`. That grows with its levels.
pub(super) fn change_work(bytes: usize) -> usize {
    (CHANGE_WORK + bytes / FILTER_LEVEL_BYTES * LOOKUP_WORK).min(TURN_WORK)
}

pub(super) fn subscription_bytes(filter: &str) -> usize {
    let trie_bytes = first_wildcard(filter)
        .map_or(0, |_| filter.len() + (filter.matches('/').count() + 1) * FILTER_LEVEL_BYTES);
    let group_bytes = if filter.starts_with("$share/") { GROUP_BYTES } else { 0 };
    SUBSCRIPTION_BYTES + filter.len() + trie_bytes + group_bytes
}

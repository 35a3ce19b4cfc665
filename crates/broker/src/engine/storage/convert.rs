//! Between the engine's types and the store's.

use std::sync::Arc;

use dunlin_codec::{QoS, SubscriptionOptions, TopicFilter};

use crate::engine::client::{Delivery, Identity, Replay, Session, Will};
use crate::engine::message::{MessageMaker, MessageView};
use crate::engine::routing::{Cursor, Group, Groups, Identifiers, SessionKey, Subscriber, Terms};
use crate::engine::time::Millis;
use crate::journal::record;

impl Millis {
    #[inline]
    fn to_record(self) -> Option<u64> {
        (self != Self::NEVER).then_some(self.0)
    }

    pub(in crate::engine) fn from_record(time: Option<u64>) -> Self {
        time.map_or(Self::NEVER, Self)
    }
}

impl<'a> MessageView<'a> {
    #[inline]
    pub(in crate::engine) fn to_record(self) -> record::Message<'a> {
        let Self { topic, properties, payload, qos, retain, expires_at } = self;
        let (qos, expires_at) = (qos as u8, expires_at.to_record());
        record::Message { topic, properties, payload, qos, retain, expires_at }
    }

    pub(in crate::engine) fn from_record(message: record::Message<'a>) -> Self {
        let record::Message { topic, properties, payload, qos, retain, expires_at } = message;
        let (qos, expires_at) = (qos_from_record(qos), Millis::from_record(expires_at));
        Self { topic, properties, payload, qos, retain, expires_at }
    }
}

impl Terms {
    #[inline]
    pub(in crate::engine) fn to_record<'a>(
        &'a self,
        group: Option<&'a Group>,
    ) -> record::Terms<'a> {
        record::Terms {
            qos: self.qos as u8,
            retain: self.retain,
            identifiers: self.identifiers.as_slice().into(),
            group: group.map(|group| &*group.text),
        }
    }

    /// `groups` are the session's shared subscriptions. One that it has left takes nothing back.
    #[inline]
    pub(in crate::engine) fn from_record(stored: &record::Delivery<'_>, groups: &Groups) -> Self {
        let record::Terms { qos, retain, group, .. } = stored.terms;
        let mut terms = Self::new(qos_from_record(qos), retain, Identifiers::None);
        stored.terms.identifiers.iter().for_each(|&one| terms.identifiers.add(one));
        terms.group = group.and_then(|text| groups.get(text)).cloned();
        terms.stored_as = stored.id;
        terms
    }
}

impl Subscriber {
    /// With its filter.
    pub(in crate::engine) fn from_record<'a>(
        stored: record::Subscription<'a>,
        session: SessionKey,
    ) -> Option<(TopicFilter<'a>, Self)> {
        let record::Subscription { filter, options, identifier } = stored;
        let options = SubscriptionOptions::from_byte(options)?;
        Some((TopicFilter::new(filter).ok()?, Self { session, options, identifier }))
    }
}

impl Delivery {
    pub(in crate::engine) fn from_record(
        stored: &record::Delivery<'_>,
        groups: &Groups,
        maker: &mut MessageMaker,
    ) -> Self {
        let message = maker.make(&MessageView::from_record(stored.message));
        Self { message, terms: Terms::from_record(stored, groups) }
    }
}

impl Identity {
    pub(in crate::engine) fn to_record(&self) -> record::Identity<'_> {
        let Self { client_id, username, listener } = self;
        record::Identity { client_id, username: username.as_deref(), listener }
    }

    pub(in crate::engine) fn from_record(
        identity: record::Identity<'_>,
        listener: Arc<str>,
    ) -> Self {
        let record::Identity { client_id, username, .. } = identity;
        Self { client_id: client_id.into(), username: username.map(Box::from), listener }
    }
}

impl Session {
    pub(super) fn to_record(&self) -> record::SessionState<'_> {
        record::SessionState {
            identity: self.identity.to_record(),
            expiry_secs: self.expiry_secs,
            expires_at: self.expires_at.to_record(),
            will: self.will.as_deref().map(|will| record::Will {
                message: will.message.view().to_record(),
                lifetime_secs: will.lifetime_secs,
                delay_secs: will.delay_secs,
                due_at: will.due_at.to_record(),
            }),
        }
    }
}

impl Will {
    /// Its timer is not running yet.
    pub(in crate::engine) fn from_record(will: record::Will<'_>, maker: &mut MessageMaker) -> Self {
        let record::Will { message, lifetime_secs, delay_secs, due_at } = will;
        let message = maker.make(&MessageView::from_record(message));
        Self { message, lifetime_secs, delay_secs, due_at: Millis::from_record(due_at) }
    }
}

impl Replay {
    pub(in crate::engine) fn to_record(&self) -> record::Replay<'_> {
        let Self { cursor, granted, identifier, no_local } = self;
        let options =
            SubscriptionOptions { no_local: *no_local, ..SubscriptionOptions::new(*granted) };
        let (filter, options, identifier) = (&*cursor.pattern, options.to_byte(), *identifier);
        let subscription = record::Subscription { filter, options, identifier };
        record::Replay { id: cursor.before_sequence, subscription, next_topic: &cursor.next }
    }

    pub(in crate::engine) fn from_record(replay: &record::Replay<'_>) -> Option<Self> {
        let record::Subscription { filter, options, identifier } = replay.subscription;
        let SubscriptionOptions { qos, no_local, .. } = SubscriptionOptions::from_byte(options)?;
        let cursor = Cursor { next: replay.next_topic.into(), ..Cursor::new(filter, replay.id) };
        Some(Self { cursor, granted: qos, identifier, no_local })
    }
}

fn qos_from_record(level: u8) -> QoS {
    QoS::from_u8(level).unwrap_or(QoS::ExactlyOnce)
}

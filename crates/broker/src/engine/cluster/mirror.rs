//! The other nodes' subscriptions and the cluster's retained messages, as this node's own tables
//! have them. The cluster's thread calls these.

use std::sync::Arc;

use crate::access::Policy;
use crate::engine::client::{Identity, Session};
use crate::engine::message::MessageView;
use crate::engine::routing::{Retained, SessionKey, Subscriber};
use crate::engine::shared::Shared;
use crate::journal::Position;
use crate::journal::record::{self, Incarnation};

/// A session of another node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mirrored {
    pub(crate) incarnation: Incarnation,
    pub(crate) is_stored: bool,
    pub(crate) is_online: bool,
}

impl Mirrored {
    fn key(self) -> SessionKey {
        SessionKey::remote(self.incarnation, self.is_stored)
    }
}

impl Shared {
    pub(crate) fn mirror_subscription(&self, session: Mirrored, stored: record::Subscription<'_>) {
        let Some((filter, subscriber)) = Subscriber::from_record(stored, session.key()) else {
            return;
        };
        self.index.change(|filters| match filter.share_name() {
            Some(_) => {
                filters.join(filter, subscriber).set_online(session.key(), session.is_online)
            }
            None => _ = filters.subscribe(filter.pattern(), subscriber),
        });
    }

    pub(crate) fn mirror_unsubscription(&self, session: Mirrored, filter: &str) {
        self.index.change(|filters| match filters.group(filter) {
            Some(group) => filters.leave(&group, session.key()),
            None => filters
                .find(filter.as_bytes())
                .into_iter()
                .for_each(|id| filters.unsubscribe(id, session.key())),
        });
    }

    /// Its presence and its rights. Without `identity` it has none to remember: it has ended.
    ///
    /// These are the rights that files give it, if this node has its listener. Its own node
    /// judges each message once more.
    pub(crate) fn mirror_standing<'a>(
        &self,
        session: Mirrored,
        identity: Option<record::Identity<'_>>,
        subscribed: impl Iterator<Item = &'a str>,
        policy: &Policy,
    ) {
        let can_judge = |one: &record::Identity<'_>| self.listener_named(one.listener).is_some();
        let identity =
            identity.filter(can_judge).map(|one| Identity::from_record(one, one.listener.into()));
        let rights = identity.and_then(|identity| self.rights_in_absence(policy, &identity));
        self.index.change(|filters| {
            let mut plain = Vec::new();
            for filter in subscribed {
                if let Some(group) = filters.group(filter) {
                    group.set_online(session.key(), session.is_online);
                    group.set_rights(session.key(), rights.clone());
                } else {
                    plain.extend(filters.find(filter.as_bytes()));
                }
            }
            if rights.is_some() || filters.is_restricted(session.key()) {
                filters.set_rights(session.key(), rights, plain.into_iter());
            }
        });
    }

    /// Turns the subscriptions of a session that leaves into a mirror of them. That is one change,
    /// so no message misses it or finds it twice.
    pub(super) fn mirror_own(&self, session: &Session) {
        let remote = SessionKey::remote(session.key.incarnation, session.key.is_stored);
        self.index.change(|filters| {
            for id in session.filters.iter() {
                if let Some(own) = filters.subscriber(id, session.key) {
                    filters.replace(id, Subscriber { session: remote, ..own });
                }
            }
            session.groups.values().for_each(|group| group.rekey(remote));
        });
    }

    /// Starts afresh with these retained messages and no subscriptions. The node has no sessions.
    pub(crate) fn reset_mirror<'a>(
        &self,
        all: impl Iterator<Item = (record::Message<'a>, record::Identity<'a>)>,
    ) {
        self.index.change(|filters| filters.clear());
        let mut maker = self.memory.message_maker();
        let mut retained = self.retained.write();
        retained.keep_only_brokers_own();
        for (message, publisher) in all {
            retained.insist(Retained {
                message: maker.make(&MessageView::from_record(message)),
                sequence: self.next_id(0),
                publisher: Arc::new(Identity::from_record(publisher, publisher.listener.into())),
                recorded_in: Position(0),
            });
        }
        self.memory.set_retained_bytes(retained.own_bytes());
    }
}

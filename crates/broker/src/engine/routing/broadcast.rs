//! In a cluster: a retained message or a will, on its way into the log and out of it.

use std::slice;
use std::sync::Arc;

use dunlin_codec::QoS;

use super::retain::remove_expired;
use super::{Fate, Feedback, Parcel, Retained, Router, Terms, by_worker, is_stored, offer};
use crate::engine::client::{Clients, DropCause, Identity};
use crate::engine::message::{MessageView, Publication};
use crate::journal::Position;
use crate::journal::note::Note;
use crate::journal::record::{Incarnation, Record};

impl Router {
    /// Stored sessions and shared subscriptions are served from here, so that each gets one copy.
    pub(in crate::engine) fn broadcast(
        &mut self,
        clients: &mut Clients,
        publication: &mut Publication<'_>,
        publisher: &Identity,
        feedback: Feedback,
    ) -> Fate {
        let view @ MessageView { topic, payload, retain, .. } = publication.view;
        let wants_keeping = retain && !payload.is_empty();
        let bytes = view.held_bytes() + publisher.text_bytes();
        let is_kept = wants_keeping && self.shared.retained.read().has_room_for(topic, bytes);
        let route = self.cache.route(&self.shared.index, topic, &mut clients.buffers.work);
        if clients.lacks_room_for(&view, feedback) && is_stored(route, clients, publication) {
            return Fate::Refused(DropCause::Storage);
        }
        if is_kept != wants_keeping && feedback == Feedback::ReasonCode {
            return Fate::Refused(DropCause::RetainedBytes);
        }

        clients.record_message(publication, Terms::NOT_STORED);
        let (publisher, origin) = (publisher.to_record(), publication.origin);
        let could_overtake = route.subscribers.iter().any(|one| {
            let has_queue = one.session.is_stored || one.options.qos == QoS::ExactlyOnce;
            has_queue && clients.stored_terms(slice::from_ref(one), publication).is_none()
        });
        clients.journal.note(&Note::Broadcast { publisher, origin, is_kept, could_overtake });
        let has_copies = clients.policy.config.allow_duplicate_messages;
        for matches in route.subscribers.chunk_by(|a, b| !has_copies && a.session == b.session) {
            if let Some(terms) = clients.stored_terms(matches, publication) {
                let (session, terms) = (matches[0].session.incarnation, terms.to_record(None));
                clients.journal.record(&Record::Queued { session, id: Terms::NOT_STORED, terms });
            }
        }
        route
            .groups
            .iter()
            .for_each(|group| offer(group, &mut self.exchange, clients, publication));
        clients.journal.demand();
        if clients.journal.is_backed_up() {
            clients.buffers.pause_input();
        }
        match route.subscribers.len() + route.groups.len() {
            _ if is_kept != wants_keeping => Fate::NotRetained(DropCause::RetainedBytes),
            0 => Fate::Unwanted,
            _ => Fate::Routed,
        }
    }

    /// Retains it in the name of `publisher`, if there is one, and gives it to this node's subscribers.
    /// A stored session that is not in `queued_for` has subscribed since it was published.
    pub(in crate::engine) fn spread(
        &mut self,
        clients: &mut Clients,
        publication: &mut Publication<'_>,
        publisher: Option<Arc<Identity>>,
        queued_for: &[Incarnation],
    ) {
        let MessageView { topic, retain, .. } = publication.view;
        let mut retained = self.shared.retained.write();
        remove_expired(&mut retained, clients);
        if let Some(publisher) = publisher {
            let message = publication.share(&mut clients.buffers.maker);
            let sequence = self.shared.next_id(clients.worker);
            retained.insist(Retained { message, sequence, publisher, recorded_in: Position(0) });
        } else if retain {
            retained.remove(topic);
        }
        self.shared.memory.set_retained_bytes(retained.own_bytes());

        let route = self.cache.route(&self.shared.index, topic, &mut clients.buffers.work);
        let mut own = route.subscribers.to_vec();
        own.retain(|one| {
            !one.session.is_remote() && queued_for.binary_search(&one.session.incarnation).is_err()
        });
        publication.copies = own.len();
        let parts: Vec<_> = match clients.policy.config.allow_duplicate_messages {
            true => own.iter().map(slice::from_ref).collect(),
            false => by_worker(&own).collect(),
        };
        self.tickets.clear();
        self.tickets.extend(parts.iter().map(|part| retained.take_ticket(part[0].session.worker)));
        drop(retained);
        for (subscribers, &ticket) in parts.into_iter().zip(&self.tickets) {
            let parcel = Parcel {
                subscribers,
                group: None,
                stored_as: Terms::NOT_STORED,
                ticket: Some(ticket),
            };
            self.exchange.dispatch(clients, publication, parcel);
        }
    }
}

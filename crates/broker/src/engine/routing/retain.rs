//! A publish with the RETAIN flag: stored and routed as one step.

use std::sync::Arc;

use dunlin_codec::QoS;

use super::duplicates::Rounds;
use super::retained::{Retained, RetainedFull, RetainedStore};
use super::{Fate, Feedback, Router, Subscriber, by_worker, follow, is_stored};
use crate::bounds::{LOOKUP_WORK, REPLAY_STEPS};
use crate::engine::Engine;
use crate::engine::client::{Clients, DropCause, Identity};
use crate::engine::message::{MessageView, Publication};
use crate::engine::time::{Millis, Timer};
use crate::journal::record::{Id, Record};

/// What a publish has done to its topic's retained message.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    None,
    Replaced,
    Deleted,
}

impl Router {
    /// It happens under the lock that SUBSCRIBE takes, so a new subscription gets the message
    /// either live or in its replay, and never twice or not at all.
    #[inline(never)]
    pub(in crate::engine) fn publish_retained(
        &mut self,
        clients: &mut Clients,
        publication: &mut Publication<'_>,
        publisher: &Arc<Identity>,
        feedback: Feedback,
    ) -> Fate {
        let MessageView { topic, payload, qos, .. } = publication.view;
        // An empty payload deletes [MQTT-3.3.1-10] [MQTT-3.3.1-11].
        let message = (!payload.is_empty()).then(|| publication.share(&mut clients.buffers.maker));
        clients.buffers.work += 4 * LOOKUP_WORK + 4 * topic.len();

        let mut retained = self.shared.retained.write();
        remove_expired(&mut retained, clients);
        let route = self.cache.route(&self.shared.index, topic, &mut clients.buffers.work);
        let is_store_full = clients.lacks_room_for(&publication.view, feedback);
        if is_store_full && is_stored(route, clients, publication) {
            return Fate::Refused(DropCause::Storage);
        }
        // An acknowledgement cannot rest on an equal message that is not safe yet.
        let is_repeat = clients.journal.is_on
            && message.as_ref().zip(retained.get(topic)).is_some_and(|(new, old)| {
                (new.flat(), publisher) == (old.message.flat(), &old.publisher)
                    && (qos == QoS::AtMostOnce
                        || self.shared.is_safe(old.sequence, old.recorded_in))
            });

        let id = self.shared.next_id(clients.worker);
        let stored = match message {
            None => Ok(Change::Deleted),
            Some(_) if is_repeat => Ok(Change::None),
            Some(_) if is_store_full => Err(DropCause::Storage),
            Some(message) => {
                let (publisher, recorded_in) = (Arc::clone(publisher), clients.journal.position());
                let new = Retained { message, sequence: id, publisher, recorded_in };
                let inserted = retained.insert(new).map(|()| Change::Replaced);
                inserted.map_err(|RetainedFull| DropCause::RetainedBytes)
            }
        };
        let mut change = match (stored, feedback) {
            (Ok(change), _) => change,
            (Err(cause), Feedback::ReasonCode) | (Err(cause @ DropCause::Storage), _) => {
                return Fate::Refused(cause);
            }
            (Err(_), _) => Change::Deleted,
        };
        if change == Change::Deleted && !retained.remove(topic) && qos == QoS::AtMostOnce {
            change = Change::None;
        }
        self.shared.memory.set_retained_bytes(retained.own_bytes());
        let settled_below = (clients.journal.is_on && change != Change::None)
            .then(|| self.shared.note_retained(clients.worker, id));
        self.tickets.clear();
        let mut rounds = Rounds::of(route, clients);
        match &mut rounds {
            None => self.tickets.extend(take_tickets(&mut retained, route.subscribers)),
            Some(rounds) => rounds.reserve_order(&mut retained, clients),
        }
        drop(retained);

        match settled_below {
            None => {}
            Some(settled_below) if change == Change::Replaced => {
                clients.record_message(publication, id);
                clients
                    .record(&Record::Retained { publisher: publisher.to_record(), settled_below });
            }
            Some(settled_below) => record_deletion(clients, topic, publisher, id, settled_below),
        }
        let exchange = &mut self.exchange;
        let fate = if let Some(rounds) = rounds {
            rounds.follow(route, exchange, clients, publication)
        } else {
            let stored_as =
                clients.record_deliveries(publication, route.subscribers, None, Some(id));
            follow(route, stored_as, &self.tickets, exchange, clients, publication)
        };
        stored.err().map_or(fate, Fate::NotRetained)
    }
}

/// One for each worker that has some of `subscribers`.
pub(super) fn take_tickets(
    retained: &mut RetainedStore,
    subscribers: &[Subscriber],
) -> impl Iterator<Item = u64> {
    let own = by_worker(subscribers).filter(|run| !run[0].session.is_remote());
    own.map(|run| retained.take_ticket(run[0].session.worker))
}

impl Engine {
    /// The first worker sweeps for all. A reload does not put off a sweep that is due sooner.
    pub(in crate::engine) fn schedule_retained_sweep(&mut self) {
        let due = match self.policy.config.retained_sweep_secs.filter(|_| self.worker == 0) {
            Some(secs) => self.clients.now.plus_secs(secs).min(self.retained_sweep_at),
            None => Millis::NEVER,
        };
        self.clients.timers.set(Timer::RetainedSweep, &mut self.retained_sweep_at, due);
    }

    pub(in crate::engine) fn sweep_retained(&mut self) {
        while !self.is_turn_spent() {
            let mut retained = self.shared.retained.write();
            let is_finished = remove_expired(&mut retained, &mut self.clients);
            self.shared.memory.set_retained_bytes(retained.own_bytes());
            drop(retained);
            if is_finished {
                self.retained_sweep_at = Millis::NEVER;
                return self.schedule_retained_sweep();
            }
        }
        let next_turn = self.clients.now.plus_ms(1);
        self.clients.timers.set(Timer::RetainedSweep, &mut self.retained_sweep_at, next_turn);
    }
}

/// Frees some expired messages, and returns whether none is left. They are never sent, so by
/// default it is enough to do this whenever others come.
pub(super) fn remove_expired(retained: &mut RetainedStore, clients: &mut Clients) -> bool {
    for _ in 0..REPLAY_STEPS {
        let Some(expired) = retained.pop_expired(clients.now) else { return true };
        clients.buffers.work += LOOKUP_WORK;
        if clients.journal.is_on && !clients.journal.is_shared {
            let id = clients.shared.next_id(clients.worker);
            let settled_below = clients.shared.note_retained(clients.worker, id);
            let topic = expired.message.view().topic;
            record_deletion(clients, topic, &expired.publisher, id, settled_below);
        }
    }
    false
}

fn record_deletion(
    clients: &mut Clients,
    topic: &[u8],
    publisher: &Identity,
    id: Id,
    settled_below: Id,
) {
    let (qos, expires_at) = (QoS::AtMostOnce, Millis::NEVER);
    let empty = MessageView { topic, properties: b"", payload: b"", qos, retain: true, expires_at };
    clients.record(&Record::Message { id, message: empty.to_record() });
    clients.record(&Record::Retained { publisher: publisher.to_record(), settled_below });
}

//! Sends what has been waiting for a session, at the pace at which its client takes it.

use std::ops::ControlFlow;

use dunlin_codec::QoS;

use super::drops::DropCause;
use super::encode::Transmission;
use super::queue::{Entry, Queue, Replay};
use super::sender::Sender;
use super::window::{Awaiting, InFlight};
use super::{Clients, SessionSlot};
use crate::access::Verdict;
use crate::bounds::{CONTENTION_STEPS, LOOKUP_WORK, REFILL_BYTES, SCAN_WORK};
use crate::engine::message::{MessageView, Publication};
use crate::engine::on_demand::OnDemand;
use crate::engine::routing::{Identifiers, Progress, Retained, Terms, outgoing_qos};
use crate::engine::time::Millis;
use crate::journal::note::Note;
use crate::journal::record::Record;

/// Why each message that turned out not to be sendable was dropped.
type Discarded = Vec<DropCause>;

/// Why sending from a queue stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pause {
    /// The queue is empty, or the client has no room.
    Client,
    Disk,
    Turn,
}

impl Clients {
    /// Has [`Self::refill`] called in this turn, if the session has something to send.
    #[inline]
    pub(in crate::engine) fn schedule_refill(&mut self, slot: SessionSlot) {
        let session = &mut self.sessions[slot];
        if session.has_unsent() && !std::mem::replace(&mut session.is_listed_to_refill, true) {
            self.to_refill.push_back(slot);
        }
    }

    /// Sends a bounded amount. A write, an acknowledgement or a page schedules the next.
    pub(in crate::engine) fn refill(&mut self, slot: SessionSlot) {
        let Some((mut sender, queue)) = self.sender(slot) else { return };
        let mut discarded = Discarded::default();
        sender.resend(&mut discarded);
        match sender.send_from(queue, &mut discarded) {
            Pause::Client => {}
            Pause::Disk => self.want_page(slot),
            Pause::Turn => self.schedule_refill(slot),
        }
        self.charge_reserve(slot);
        for same in discarded.chunk_by(PartialEq::eq) {
            self.count_drops(slot, same[0], same.len() as u64);
        }
        self.charge_session(slot);
    }
}

impl Sender<'_> {
    fn wants_more(&self) -> bool {
        self.connection.has_room() && self.connection.output_bytes() < REFILL_BYTES
    }

    fn send_from(&mut self, queue: &mut OnDemand<Queue>, discarded: &mut Discarded) -> Pause {
        let last_work = self.buffers.work + 2 * REFILL_BYTES;
        while !self.window.has_stale() && self.wants_more() {
            match queue.existing_mut().and_then(Queue::front_mut) {
                None => break,
                // Not before the client has room, or memory_limit could have it read in circles.
                Some(Entry::OnDisk) if self.has_quota(QoS::AtLeastOnce, 0) => return Pause::Disk,
                Some(Entry::OnDisk) => break,
                _ if self.buffers.work > last_work => return Pause::Turn,
                Some(Entry::Replays(run)) => match self.replay(&mut run[0], discarded) {
                    Ok(Progress::Finished) => queue.finish_replay(),
                    Ok(Progress::Interrupted) => {}
                    Ok(Progress::Refused) => break,
                    Err(pause) => return pause,
                },
                Some(Entry::Message(delivery)) => {
                    let view = delivery.message.view();
                    let fitness = self.check(view, view.expires_at);
                    if fitness.is_ok() && !self.has_quota(delivery.terms.qos, view.payload.len()) {
                        break;
                    }
                    let Some(Entry::Message(delivery)) = queue.pop() else { break };
                    let stored_as = delivery.terms.stored_as;
                    let sent =
                        fitness.inspect_err(|_| self.record_done(stored_as)).and_then(|()| {
                            self.send(&mut Publication::of(&delivery.message), delivery.terms)
                        });
                    if let Err(cause) = sent {
                        self.buffers.work += LOOKUP_WORK;
                        discarded.push(cause);
                    }
                }
            }
        }
        if queue.is_empty()
            && !self.window.has_stale()
            && let Some(restriction) = self.restriction
        {
            restriction.revoked = Vec::new();
        }
        Pause::Client
    }

    /// Whether a message that has waited is still fit to be sent.
    fn check(&self, view: MessageView<'_>, expires_at: Millis) -> Result<(), DropCause> {
        if expires_at <= self.now {
            // [MQTT5-3.3.2-5]
            Err(DropCause::Expired)
        } else if self.restriction.as_ref().is_some_and(|one| !one.may_be_sent(view.topic)) {
            Err(DropCause::ReadDenied)
        } else {
            Ok(())
        }
    }

    fn may_replay(&self, retained: &Retained) -> bool {
        let topic = retained.message.view().topic;
        let publishers = || self.shared.rights_in_absence(self.policy, &retained.publisher);
        self.restriction.as_ref().is_none_or(|one| one.rights.may_read(topic))
            && (!self.policy.config.check_retain_source
                || publishers().is_none_or(|rights| rights.may_publish(topic) != Verdict::Deny))
    }

    fn replay(
        &mut self,
        replay: &mut Replay,
        discarded: &mut Discarded,
    ) -> Result<Progress, Pause> {
        let (shared, now, session) = (self.shared, self.now, self.key.incarnation);
        let Replay { cursor, granted, identifier, no_local } = replay;
        let filter = shared.index.read().find(cursor.pattern.as_bytes());
        // UNSUBSCRIBE ends a replay [MQTT-3.10.4-2].
        let is_subscribed = filter.is_some_and(|id| self.filters.contains(id));
        let (mut steps, mut has_sent, mut is_early) = (1, false, false);
        let mut send = |retained: &Retained| {
            let is_own = retained.publisher.client_id == self.identity.client_id;
            if *no_local && is_own || !self.may_replay(retained) {
                return ControlFlow::Continue(());
            }
            let mut publication = Publication::of(&retained.message);
            let qos = outgoing_qos(
                publication.view.qos,
                *granted,
                self.policy.config.upgrade_outgoing_qos,
            );
            if !self.wants_more() || !self.has_quota(qos, publication.view.payload.len()) {
                return ControlFlow::Break(());
            }
            // [MQTT-3.3.1-8]
            let mut terms = Terms::new(qos, true, Identifiers::of(*identifier));
            // A full store must not keep a subscriber from what is retained, nor take more copies.
            let has_room =
                !shared.lacks_room_for(&publication.view, self.journal.unsubmitted_bytes());
            let is_stored = self.key.is_stored && qos != QoS::AtMostOnce;
            if let Some(standing) = shared.standing.as_ref().filter(|_| is_stored) {
                let id = standing.own_id();
                self.journal.record(&Record::Message { id, message: publication.view.to_record() });
                self.journal.note(&Note::Replayed { session, id, terms: terms.to_record(None) });
                terms.stored_as = id;
            } else if is_stored && has_room {
                // A crash must not keep this copy and undo its publishing, which is then repeated.
                is_early = shared.is_unsubmitted_elsewhere(self.key.worker, retained.sequence);
                if is_early {
                    return ControlFlow::Break(());
                }
                let id = shared.next_id(self.key.worker);
                self.journal.record(&Record::Message { id, message: publication.view.to_record() });
                self.journal.record(&Record::Queued { session, id, terms: terms.to_record(None) });
                terms.stored_as = id;
            }
            has_sent = true;
            discarded.extend(self.send(&mut publication, terms).err());
            ControlFlow::Continue(())
        };
        let progress = if is_subscribed {
            let retained = shared.retained.try_read().unwrap_or_else(|| {
                steps += CONTENTION_STEPS;
                shared.retained.read()
            });
            retained.replay(cursor, now, &mut steps, &mut send)
        } else {
            Progress::Finished
        };
        self.buffers.work += steps * LOOKUP_WORK;
        if self.key.is_stored && progress == Progress::Finished {
            self.journal.record(&Record::ReplayDone { session, id: replay.cursor.before_sequence });
        } else if self.key.is_stored && has_sent {
            self.journal.record(&Record::Replay { session, replay: replay.to_record() });
        }
        if is_early { Err(Pause::Turn) } else { Ok(progress) }
    }

    /// Sends again, in their order and under their identifiers, the packets that an earlier
    /// connection left unacknowledged [MQTT-4.4.0-1]. A PUBREL needs no quota [MQTT5-3.3.4-10].
    fn resend(&mut self, discarded: &mut Discarded) {
        let mut at = 0;
        let mut may_publish = true;
        while self.window.has_stale()
            && let Some(entry) = self.window.get(at)
        {
            let InFlight { packet_id, awaiting, is_stale, stored_as, .. } = *entry;
            may_publish &= self.wants_more()
                && self.window.unacknowledged() < usize::from(self.connection.send_quota);
            if is_stale && awaiting == Awaiting::PubComp {
                self.send_release(packet_id);
                self.window.mark_resent(at);
            } else if is_stale && may_publish {
                if self.resend_publish(at).map_err(|cause| discarded.push(cause)).is_ok() {
                    self.window.mark_resent(at);
                } else if awaiting == Awaiting::PubAck {
                    self.record_done(stored_as);
                    self.window.remove(at);
                    continue;
                } else {
                    // The client may have it. Releasing it frees the identifier on both sides.
                    if stored_as != Terms::NOT_STORED {
                        self.journal.record(&Record::Released {
                            session: self.key.incarnation,
                            id: stored_as,
                        });
                        self.hold();
                    }
                    self.window.mark_received(at);
                    self.send_release(packet_id);
                }
            }
            at += 1;
        }
        self.buffers.work += at * SCAN_WORK;
    }

    fn resend_publish(&mut self, at: usize) -> Result<(), DropCause> {
        let Some(InFlight { packet_id, kept: Some(kept), .. }) = self.window.get(at) else {
            return Err(DropCause::Memory);
        };
        // A QoS 2 message no longer expires once it has been sent [MQTT5-4.3.3-7].
        let view = kept.message.view();
        self.check(
            view,
            if kept.terms.qos == QoS::AtLeastOnce { view.expires_at } else { Millis::NEVER },
        )?;
        let transmission = Transmission { packet_id: Some(*packet_id), dup: true, now: self.now };
        let kept = kept.clone();
        self.transmit(&mut Publication::of(&kept.message), &kept.terms, transmission)
    }
}

//! When the total is over `memory_limit`, the largest holders give way.
//!
//! A survey goes once round the workers and ends at the one that owns the largest. That one frees
//! memory, over several turns if its holders are many and small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering;

use crate::bounds::{LONGEST_SHED_MS, LOOKUP_WORK, PASSING_BYTES, SHED_WORK, SURVEY_PAUSE_MS};
use crate::engine::Engine;
use crate::engine::client::{ConnectionId, DropCause, SessionSlot};
use crate::engine::protocol::CloseReason;
use crate::engine::routing::Mail;
use crate::engine::shared::WorkerId;
use crate::engine::time::Millis;

/// The search for the largest holder.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    workers_to_ask: usize,
    largest_bytes: usize,
    largest_on: WorkerId,
    /// The largest on any other worker.
    runner_up_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Connection(ConnectionId),
    Session(SessionSlot),
}

/// What a holder could give up.
#[derive(Clone, Copy, Debug)]
struct Holding {
    bytes: usize,
    is_online: bool,
}

/// A worker's holders, in the order in which they give way.
#[derive(Debug)]
pub(in crate::engine) struct Shedding {
    /// With what each held when it was last looked at.
    holders: BinaryHeap<(usize, Reverse<Holder>)>,
    /// What any holder may keep, and what one with a connection may.
    floor_bytes: usize,
    spared_bytes: usize,
    began_at: Millis,
}

impl Shedding {
    fn concerns(&self, Holding { bytes, is_online }: Holding) -> bool {
        bytes > self.floor_bytes && (!is_online || bytes > self.spared_bytes)
    }
}

impl Engine {
    /// Publishes this worker's use, and does its part if the total is over the limit.
    pub(in crate::engine) fn check_memory(&mut self) {
        self.publish_held_bytes();
        let used_bytes = self.shared.memory.used_bytes();
        self.history.peak_memory_bytes = self.history.peak_memory_bytes.max(used_bytes);
        if let Some(shedding) = self.shedding.take() {
            self.shed(shedding);
        } else if used_bytes > self.shared.memory.limit_bytes {
            self.start_survey();
        }
    }

    pub(in crate::engine) fn publish_held_bytes(&self) {
        self.shared.memory.set_worker_bytes(self.worker, self.clients.held_bytes);
    }

    /// Meanwhile heavy connections should wait, or they would fill memory faster than a crowd of
    /// small holders can give it up.
    pub(crate) fn is_freeing_memory(&self) -> bool {
        self.shared.memory.is_surveying.load(Ordering::Relaxed)
    }

    /// Unless one is under way.
    pub(in crate::engine) fn start_survey(&mut self) {
        let memory = &self.shared.memory;
        if self.clients.now.0 >= memory.paused_until.load(Ordering::Relaxed)
            && !memory.is_surveying.swap(true, Ordering::AcqRel)
        {
            self.handle_survey(Survey {
                workers_to_ask: self.shared.workers,
                largest_bytes: 0,
                largest_on: self.worker,
                runner_up_bytes: 0,
            });
        }
    }

    pub(in crate::engine) fn handle_survey(&mut self, mut survey: Survey) {
        let mut own = None;
        if survey.workers_to_ask > 0 {
            survey.workers_to_ask -= 1;
            self.spill_queues();
            let bytes = own.insert(self.list_holders()).holders.peek().map_or(0, |one| one.0);
            survey.runner_up_bytes = survey.runner_up_bytes.max(bytes.min(survey.largest_bytes));
            if bytes > survey.largest_bytes {
                (survey.largest_bytes, survey.largest_on) = (bytes, self.worker);
            }
        }
        if survey.workers_to_ask > 0 {
            let next = (usize::from(self.worker) + 1) % self.shared.workers;
            self.router.exchange.post(next as WorkerId, Mail::Survey(survey));
        } else if survey.largest_on != self.worker {
            self.router.exchange.post(survey.largest_on, Mail::Survey(survey));
        } else {
            if survey.largest_bytes == 0 {
                // Or the survey's own mail would start the next, without end.
                let until = self.clients.now.plus_ms(SURVEY_PAUSE_MS);
                self.shared.memory.paused_until.store(until.0, Ordering::Relaxed);
            }
            let own = own.unwrap_or_else(|| self.list_holders());
            self.shed(Shedding { floor_bytes: survey.runner_up_bytes / 8 * 7, ..own });
        }
    }

    /// What is on disk too costs nothing to give up, so it goes first.
    fn spill_queues(&mut self) {
        if self.clients.journal.is_on {
            let stored = self.clients.sessions.iter().filter(|session| session.key.is_stored);
            for slot in stored.map(|session| session.key.slot).collect::<Vec<_>>() {
                self.clients.spill(slot);
            }
        }
        self.publish_held_bytes();
    }

    /// Offline sessions can be so many that each holds less than one ordinary message. So while
    /// they hold the most, what is merely passing through connected clients is left alone.
    fn list_holders(&self) -> Shedding {
        let sessions = self.clients.sessions.iter().map(|one| Holder::Session(one.key.slot));
        let connections = self.clients.connections.iter().map(|one| Holder::Connection(one.id));
        let all: Vec<_> =
            sessions.chain(connections).filter_map(|one| Some((self.holding(one)?, one))).collect();
        let total = |is_online| -> u64 {
            let some = all.iter().filter(|(holding, _)| holding.is_online == is_online);
            some.map(|(holding, _)| holding.bytes as u64).sum()
        };
        let passing_bytes = PASSING_BYTES.max(self.shared.memory.limit_bytes / 32);
        let spared_bytes = if total(false) > total(true) { passing_bytes } else { 0 };
        let (holders, began_at) = (BinaryHeap::new(), self.clients.now);
        let none = Shedding { holders, floor_bytes: 0, spared_bytes, began_at };
        let concerned = all.into_iter().filter(|&(holding, _)| none.concerns(holding));
        let holders = concerned.map(|(holding, one)| (holding.bytes, Reverse(one))).collect();
        Shedding { holders, ..none }
    }

    /// `None` if it is gone or holds nothing.
    fn holding(&self, holder: Holder) -> Option<Holding> {
        let (bytes, is_online) = match holder {
            Holder::Connection(id) => (self.clients.connections.get(id)?.weight().bytes, true),
            Holder::Session(slot) => {
                let session = self.clients.sessions.get(slot)?;
                (session.sheddable_bytes(), session.connection.is_some())
            }
        };
        (bytes > 0).then_some(Holding { bytes, is_online })
    }

    /// Frees memory from the largest holders, and leaves for the next turn what can wait.
    fn shed(&mut self, mut shedding: Shedding) {
        let last_work = self.work() + SHED_WORK;
        // An old list lacks the holders that have grown since.
        let is_current = self.clients.now < shedding.began_at.plus_ms(LONGEST_SHED_MS);
        loop {
            self.publish_held_bytes();
            let excess_bytes = self.shared.memory.excess_bytes();
            if self.work() > last_work && !self.shared.memory.is_far_over() {
                self.shedding = Some(shedding);
                return;
            }
            let Some((listed_bytes, Reverse(holder))) =
                shedding.holders.pop().filter(|_| excess_bytes > 0 && is_current)
            else {
                return self.shared.memory.is_surveying.store(false, Ordering::Release);
            };
            self.clients.buffers.work += 4 * LOOKUP_WORK;
            let Some(Holding { bytes, .. }) =
                self.holding(holder).filter(|&one| shedding.concerns(one))
            else {
                continue;
            };
            let left_bytes = match holder {
                // It has shrunk since an earlier turn, or is another in its place.
                _ if bytes < listed_bytes => bytes,
                Holder::Connection(id) => {
                    self.evict(id, CloseReason::OutOfMemory);
                    continue;
                }
                Holder::Session(slot) => {
                    let left_bytes = self.shed_session(slot, excess_bytes.min(bytes.div_ceil(4)));
                    if left_bytes >= bytes {
                        continue;
                    }
                    left_bytes
                }
            };
            shedding.holders.push((left_bytes, Reverse(holder)));
        }
    }

    /// Drops about `bytes` of a session's messages, and returns what it still holds.
    fn shed_session(&mut self, slot: SessionSlot, bytes: usize) -> usize {
        let goal_bytes = self.clients.sessions[slot].sheddable_bytes().saturating_sub(bytes);
        // After this, nothing that the queue has in memory is stored.
        self.clients.spill(slot);
        let session = &mut self.clients.sessions[slot];
        let queued_bytes = goal_bytes.saturating_sub(session.window.weight().bytes);
        let dropped =
            session.queue.drop_down_to(queued_bytes, self.policy.config.queue_full_policy);
        let mut in_flight = 0;
        while session.sheddable_bytes() > goal_bytes && session.window.get(in_flight).is_some() {
            // Only the copy for a retransmission goes. It is a drop if one is ever needed.
            session.window.take_kept(in_flight);
            in_flight += 1;
        }
        let left_bytes = session.sheddable_bytes();
        self.clients.count_drops(slot, DropCause::Memory, dropped);
        self.clients.charge_session(slot);
        left_bytes
    }
}

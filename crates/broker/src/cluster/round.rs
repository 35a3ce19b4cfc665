//! Takes the workers' batches apart into parcels, blobs and steps, and sends them in that order.
//!
//! The steps come last because they are the commit: once the log has them, all that they vouch for
//! has arrived. Blobs that no step names are garbage, so a round that is cut short leaves no trace
//! in any stored session.

use std::collections::HashMap;
use std::convert::Infallible;
use std::iter::repeat;
use std::mem;

use futures_util::future::{join, join_all};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;

use super::bundle::Builder;
use super::directory::Directory;
use super::limits::{BLOB_BYTES, REQUESTS, ROUND_BYTES};
use super::log::Pending;
use super::node::Node;
use super::step::{Broadcast, NodeId, Step};
use crate::journal::Batch;
use crate::journal::note::{self, Note};
use crate::journal::record::{self, Delivery, Incarnation, Message, Record, Terms};

const OWN: &str = "a worker has encoded it";

/// Whose sessions a blob is for, and whether they are online. Those that are not keep it alive for
/// long, so they do not share one with the others.
type Audience = (NodeId, bool);

#[derive(Default)]
struct Round {
    steps: Vec<u8>,
    parcels: HashMap<NodeId, Builder, foldhash::fast::RandomState>,
    /// In the order in which they were begun.
    blobs: Vec<(NodeId, Builder)>,
    open_blobs: HashMap<Audience, usize, foldhash::fast::RandomState>,
    /// Where in `steps` each of the first blobs is to be named. The others are named at the end.
    places: Vec<usize>,
    /// Counts messages.
    number: u64,
}

impl Round {
    /// Has the blobs so far delivered ahead of the steps that follow.
    fn seal_blobs(&mut self) {
        self.places.resize(self.blobs.len(), self.steps.len());
        self.open_blobs.clear();
    }

    /// Appends all steps, with those that name the blobs in their places.
    fn append_steps(&self, blobs: &[Step<'_>], all: &mut Vec<u8>) {
        let mut from = 0;
        for (blob, &place) in blobs.iter().zip(self.places.iter().chain(repeat(&self.steps.len())))
        {
            all.extend_from_slice(&self.steps[mem::replace(&mut from, place)..place]);
            record::encode(blob, all);
        }
        all.extend_from_slice(&self.steps[from..]);
    }
}

/// Goes through one batch.
struct Sorter<'a> {
    round: &'a mut Round,
    directory: &'a Directory,
    own: NodeId,
    /// The last message, also as it is encoded.
    message: Option<(Message<'a>, &'a [u8])>,
    /// The last step, which may still grow.
    open: Option<Step<'a>>,
}

impl Node<'_> {
    pub(super) async fn make_rounds(&self) -> Infallible {
        let mut parcel_numbers = HashMap::new();
        loop {
            self.batches.filled().await;
            let (mut round, mut pending) = self.take_round();
            self.round_began.set(Some(Instant::now()));
            self.blob_floor.set(Some(self.directory.borrow().blobs.highest));
            parcel_numbers.retain(|node, _| self.directory.borrow().members.contains_key(node));

            let blobs = mem::take(&mut round.blobs);
            let parcels = round.parcels.drain().map(|(node, builder)| {
                let bundle = builder.finish().0;
                let parts = self.nats.parts(&bundle);
                let number: &mut u64 = parcel_numbers.entry(node).or_default();
                *number += parts.len() as u64;
                self.send_parcel(node, bundle, parts, *number)
            });
            let blobs = stream::iter(blobs).map(async |(owner, builder)| {
                let (bundle, runs) = builder.finish();
                Step::Blob {
                    bytes: bundle.len() as u64,
                    parts: self.store_blob(owner, &bundle).await,
                    runs,
                }
            });
            let (_, blobs) =
                join(join_all(parcels), blobs.buffered(REQUESTS).collect::<Vec<_>>()).await;

            pending.is_urgent |= !blobs.is_empty();
            if !round.steps.is_empty() || !blobs.is_empty() {
                let append = |entry: &mut _| round.append_steps(&blobs, entry);
                pending.entry = Some(self.outbox.extend(append, pending.is_urgent));
            }
            if (pending.is_urgent || !pending.reads.is_empty()) && !self.outbox.is_empty() {
                self.outbox.hurry();
            }
            self.progress.unlogged.borrow_mut().push_back(pending);
            self.blob_floor.set(None);
            self.round_began.set(None);
            self.settle();
        }
    }

    fn take_round(&self) -> (Round, Pending) {
        let mut pending =
            Pending { entry: None, positions: Vec::new(), reads: Vec::new(), is_urgent: false };
        let (mut round, mut bytes, directory) = (Round::default(), 0, self.directory.borrow());
        while bytes < ROUND_BYTES
            && let Some(batch) = self.batches.items.borrow_mut().pop_front()
        {
            let Batch { worker, position, records, is_urgent, reads } = batch;
            bytes += records.len();
            Sorter {
                round: &mut round,
                directory: &directory,
                own: self.id,
                message: None,
                open: None,
            }
            .sort(&records);
            pending.positions.push((worker, position));
            pending.reads.extend(reads.into_iter().map(|read| (worker, read)));
            pending.is_urgent |= is_urgent;
        }
        (round, pending)
    }
}

impl<'a> Sorter<'a> {
    fn sort(mut self, mut rest: &'a [u8]) {
        while let [first, after_first @ ..] = rest {
            if *first == note::MARK {
                let note;
                (note, rest) = postcard::take_from_bytes(after_first).expect(OWN);
                self.take_note(note);
                continue;
            }
            let (record, after) = postcard::take_from_bytes(rest).expect(OWN);
            if let Record::Message { message, .. } = record {
                let (_, encoded) = postcard::take_from_bytes::<record::Id>(after_first).expect(OWN);
                self.message = Some((message, &encoded[..encoded.len() - after.len()]));
                self.round.number += 1;
            } else {
                self.take_record(record);
            }
            rest = after;
        }
        self.close_step();
    }

    fn take_record(&mut self, record: Record<'a>) {
        let step = match record {
            Record::Queued { session, terms, .. } => return self.queue(session, &terms),
            Record::Sent { session, id, packet_id } => {
                Step::Sent { session, id, packet_id, count: 1 }
            }
            Record::Released { session, id } => Step::Released { session, id, count: 1 },
            Record::Done { session, id } => Step::Done { session, id, count: 1 },
            Record::Received { session, packet_id } => {
                Step::Received { session, packet_id, count: 1 }
            }
            Record::Completed { session, packet_id } => {
                Step::Completed { session, packet_id, count: 1 }
            }
            Record::Ended { session } => Step::Ended { session },
            Record::Subscribed { session, subscription } => {
                Step::Subscribed { session, subscription }
            }
            Record::Unsubscribed { session, filter } => Step::Unsubscribed { session, filter },
            Record::Replay { session, replay } => Step::Replay { session, replay },
            Record::ReplayDone { session, id } => Step::ReplayDone { session, id },
            Record::Message { .. } | Record::Retained { .. } | Record::Session { .. } => {
                unreachable!("a cluster gets notes for these")
            }
        };
        self.add_step(step);
    }

    fn take_note(&mut self, note: Note<'a>) {
        let message = || self.message.expect("a message comes first").0;
        let step = match note {
            Note::Passed { session, terms } => return self.pass(session, &terms),
            Note::Session { session, state, is_online, is_stored } => {
                Step::Session { session, state, is_online, is_stored }
            }
            Note::Broadcast { publisher, origin, is_kept, could_overtake } => {
                let (message, queued_for) = (message(), Vec::new());
                if could_overtake {
                    self.close_step();
                    self.round.seal_blobs();
                }
                Step::Broadcast(Broadcast { message, publisher, origin, is_kept, queued_for })
            }
            Note::Replayed { session, id, terms } => {
                Step::Replayed { session, delivery: Delivery { id, terms, message: message() } }
            }
            Note::Claim { client_id } => Step::Claim { client_id },
            Note::Release { client_id } => Step::Release { client_id },
        };
        self.add_step(step);
    }

    fn add_step(&mut self, step: Step<'a>) {
        if !self.open.as_mut().is_some_and(|open| open.absorb(&step)) {
            self.close_step();
            self.open = Some(step);
        }
    }

    fn close_step(&mut self) {
        if let Some(mut step) = self.open.take() {
            if let Step::Broadcast(broadcast) = &mut step {
                broadcast.queued_for.sort_unstable();
            }
            record::encode(&step, &mut self.round.steps);
        }
    }

    fn subject(&self) -> (u64, &'a [u8], usize) {
        let (message, encoded) = self.message.expect("a message comes first");
        (self.round.number, encoded, message.content_bytes())
    }

    /// A session that has ended gets it here, where a shared subscription can take it back.
    fn pass(&mut self, session: Incarnation, terms: &Terms<'_>) {
        let (known, subject) = (self.directory.sessions.get(&session), self.subject());
        let (owner, client_id) = known.map_or((self.own, ""), |one| (one.owner, &one.client_id));
        self.round.parcels.entry(owner).or_default().add(subject, (session, client_id), terms);
    }

    fn queue(&mut self, session: Incarnation, terms: &Terms<'_>) {
        if let Some(Step::Broadcast(broadcast)) = &mut self.open
            && self
                .message
                .is_some_and(|(message, _)| std::ptr::eq(message.topic, broadcast.message.topic))
            && terms.group.is_none()
        {
            broadcast.queued_for.push(session);
        }
        // One that the log does not have yet is this node's.
        let audience = self
            .directory
            .sessions
            .get(&session)
            .map_or((self.own, true), |one| (one.owner, one.is_online));
        let (subject, Round { blobs, open_blobs, .. }) = (self.subject(), &mut *self.round);
        let at = open_blobs.entry(audience).or_insert(usize::MAX);
        if blobs.get(*at).is_none_or(|(_, open)| open.is_full_for(subject.0, BLOB_BYTES)) {
            *at = blobs.len();
            blobs.push((audience.0, Builder::default()));
        }
        blobs[*at].1.add(subject, (session, ""), terms);
    }
}

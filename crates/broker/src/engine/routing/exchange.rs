//! Messages between workers: batches, their order, and back-pressure.
//!
//! Each pair of workers has one first-in, first-out lane, which keeps a publisher's order.
//! Retained publishes must also arrive in the order in which they were stored, whichever lanes
//! they take. So each has a ticket for its destination, and a lane waits while the ticket at its
//! head is not the next. A worker's messages to itself skip their lane unless they have to wait.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use super::group::Group;
use super::subscriber::{Subscriber, Terms};
use crate::bounds::{BURST_RECEIVERS, CHANNEL_BYTES, CREDIT_STEP_BYTES, LEAST_DELIVERY_BYTES};
use crate::engine::client::{Buffers, Clients};
use crate::engine::memory::Survey;
use crate::engine::message::{Message, MessageView, PacketLayout, Publication};
use crate::engine::shared::WorkerId;
use crate::engine::sys::Census;
use crate::journal::record::Id;

/// What one engine tells another. It must arrive in the order in which it was sent.
#[derive(Debug)]
pub(crate) enum Mail {
    Batch(Batch),
    /// This many bytes that were sent to worker `from` have been delivered.
    Credit {
        from: WorkerId,
        bytes: usize,
    },
    Survey(Survey),
    Census(Box<Census>),
    /// The store is refusing messages: look for expired ones.
    Sweep,
    /// A ban has been added: look for the clients that it ends.
    Bans,
}

/// One turn's messages from one worker to another.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    from: WorkerId,
    items: VecDeque<Item>,
    flat_messages: Vec<u8>,
    subscribers: Vec<Subscriber>,
    /// The index's generation before any of it was routed.
    generation: u64,
    /// To be returned once this batch is delivered.
    credit_bytes: usize,
}

#[derive(Debug)]
struct Item {
    body: Body,
    subscribers: Range<usize>,
    origin: u64,
    awaits_journal: bool,
    stored_as: Id,
    ticket: Option<u64>,
    group: Option<Arc<Group>>,
}

#[derive(Debug)]
enum Body {
    Flat(Range<usize>),
    /// As it came, so that it can be copied on as it is.
    Packet(Range<usize>, PacketLayout),
    Owned(Message),
}

/// The receivers of one message on one worker.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct Parcel<'a> {
    pub(in crate::engine) subscribers: &'a [Subscriber],
    pub(in crate::engine) group: Option<&'a Arc<Group>>,
    /// The id under which those of them that are stored have it on disk.
    pub(in crate::engine) stored_as: Id,
    pub(super) ticket: Option<u64>,
}

impl<'a> Parcel<'a> {
    pub(in crate::engine) fn of(subscribers: &'a [Subscriber]) -> Self {
        Self { subscribers, group: None, stored_as: Terms::NOT_STORED, ticket: None }
    }

    pub(in crate::engine) fn with_subscribers(self, subscribers: &'a [Subscriber]) -> Self {
        Self { subscribers, ..self }
    }
}

#[derive(Debug, Default)]
struct Outbox {
    batch: Batch,
    /// Sent, and no credit received for it.
    outstanding_bytes: usize,
    /// The part of that for which no credit has been asked.
    unasked_bytes: usize,
    /// The last batch's items, bytes and subscribers. The next starts with room for as many.
    last_size: (usize, usize, usize),
}

#[derive(Debug)]
pub(in crate::engine) struct Exchange {
    worker: WorkerId,
    outboxes: Vec<Outbox>,
    /// Per source, batches that wait for a ticket.
    lanes: Vec<VecDeque<Batch>>,
    next_ticket: u64,
    /// Messages in this worker's lane to itself. Later ones must not overtake them.
    own_waiting: usize,
    /// The index's generation at the start of the turn.
    generation: u64,
    mail: VecDeque<(WorkerId, Mail)>,
}

impl Exchange {
    pub(super) fn new(worker: WorkerId, workers: usize) -> Self {
        Self {
            worker,
            outboxes: (0..workers).map(|_| Outbox::default()).collect(),
            lanes: (0..workers).map(|_| VecDeque::new()).collect(),
            next_ticket: 0,
            own_waiting: 0,
            generation: 0,
            mail: VecDeque::new(),
        }
    }

    pub(in crate::engine) fn begin_turn(&mut self, generation: u64) {
        self.generation = generation;
    }

    /// Delivers at once if the receivers are local and nothing is ahead; else adds to a batch.
    /// Those of other nodes have been served through the journal.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        clients: &mut Clients,
        publication: &mut Publication<'_>,
        parcel: Parcel<'_>,
    ) {
        let to = parcel.subscribers[0].session.worker;
        if to == self.worker && self.own_waiting == 0 && self.pass(parcel.ticket) {
            clients.deliver(publication, parcel);
        } else if !parcel.subscribers[0].session.is_remote() {
            std::hint::cold_path();
            self.add(to, publication, parcel, &mut clients.buffers);
        }
    }

    /// Whether it is this ticket's turn, which it then uses up.
    #[inline(always)]
    fn pass(&mut self, ticket: Option<u64>) -> bool {
        let Some(ticket) = ticket else { return true };
        let is_next = ticket == self.next_ticket;
        self.next_ticket += u64::from(is_next);
        is_next
    }

    /// Whether every retained publish with an earlier ticket has been delivered.
    pub(in crate::engine) fn has_reached(&self, ticket: u64) -> bool {
        self.next_ticket >= ticket
    }

    /// If that fills the lane, the publisher is paused.
    #[inline(never)]
    fn add(
        &mut self,
        to: WorkerId,
        publication: &mut Publication<'_>,
        Parcel { subscribers, group, stored_as, ticket }: Parcel<'_>,
        buffers: &mut Buffers,
    ) {
        let Outbox { batch, outstanding_bytes, unasked_bytes, last_size } =
            &mut self.outboxes[usize::from(to)];
        if batch.items.is_empty() {
            batch.items.reserve(last_size.0);
            batch.flat_messages.reserve(last_size.1);
            batch.subscribers.reserve(last_size.2);
        }
        let body = if publication.is_owned() || publication.view.is_large() {
            Body::Owned(publication.share(&mut buffers.maker))
        } else if let Some((packet, layout)) = publication.packet_with_layout() {
            let start = batch.flat_messages.len();
            batch.flat_messages.extend_from_slice(packet);
            Body::Packet(start..batch.flat_messages.len(), layout)
        } else {
            let start = batch.flat_messages.len();
            publication.view.write_flat(&mut batch.flat_messages);
            Body::Flat(start..batch.flat_messages.len())
        };
        if subscribers.len() < BURST_RECEIVERS || !batch.subscribers.ends_with(subscribers) {
            batch.subscribers.extend_from_slice(subscribers);
        }
        let start = batch.subscribers.len() - subscribers.len();
        batch.items.push_back(Item {
            body,
            subscribers: start..batch.subscribers.len(),
            origin: publication.origin,
            awaits_journal: publication.awaits_journal,
            stored_as,
            ticket,
            group: group.cloned(),
        });
        // The receiver's copies count too, or a wide fan-out could swamp its turn.
        let copies = if publication.view.is_large() { 1 } else { subscribers.len() };
        let copied_bytes = copies * publication.view.flat_len();
        let bytes = size_of::<Item>() + copied_bytes.max(subscribers.len() * LEAST_DELIVERY_BYTES);
        *outstanding_bytes += bytes;
        *unasked_bytes += bytes;
        self.own_waiting += usize::from(to == self.worker);
        buffers.work += bytes;
        if *outstanding_bytes > CHANNEL_BYTES {
            buffers.pause_input();
        }
    }

    /// Turns this turn's batches into mail.
    pub(in crate::engine) fn seal(&mut self) {
        for (to, outbox) in self.outboxes.iter_mut().enumerate() {
            if outbox.batch.items.is_empty() {
                continue;
            }
            let mut batch = mem::take(&mut outbox.batch);
            outbox.last_size =
                (batch.items.len(), batch.flat_messages.len(), batch.subscribers.len());
            (batch.from, batch.generation) = (self.worker, self.generation);
            if outbox.unasked_bytes >= CREDIT_STEP_BYTES {
                batch.credit_bytes = mem::take(&mut outbox.unasked_bytes);
            }
            self.mail.push_back((to as WorkerId, Mail::Batch(batch)));
        }
    }

    pub(in crate::engine) fn post(&mut self, to: WorkerId, mail: Mail) {
        self.mail.push_back((to, mail));
    }

    pub(in crate::engine) fn post_to_all(&mut self, mail: fn() -> Mail) {
        (0..self.outboxes.len()).for_each(|to| self.post(to as WorkerId, mail()));
    }

    pub(in crate::engine) fn poll_mail(&mut self) -> Option<(WorkerId, Mail)> {
        self.mail.pop_front()
    }

    pub(in crate::engine) fn has_unsent(&self) -> bool {
        !self.mail.is_empty() || self.outboxes.iter().any(|outbox| !outbox.batch.items.is_empty())
    }

    pub(in crate::engine) fn is_full(&self) -> bool {
        self.outboxes.iter().any(|outbox| outbox.outstanding_bytes > CHANNEL_BYTES)
    }

    #[cfg(test)]
    pub(in crate::engine) fn is_stalled(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
    }

    pub(in crate::engine) fn handle_credit(&mut self, from: WorkerId, bytes: usize) {
        self.outboxes[usize::from(from)].outstanding_bytes -= bytes;
    }

    pub(in crate::engine) fn handle_batch(&mut self, clients: &mut Clients, batch: Batch) {
        let from = usize::from(batch.from);
        self.lanes[from].push_back(batch);
        let mut ticket = self.next_ticket;
        clients.open_burst();
        self.drain_lane(clients, from);
        while ticket != self.next_ticket {
            ticket = self.next_ticket;
            (0..self.lanes.len()).for_each(|lane| self.drain_lane(clients, lane));
        }
        clients.close_burst();
    }

    fn drain_lane(&mut self, clients: &mut Clients, lane: usize) {
        while let Some(mut batch) = self.lanes[lane].pop_front() {
            while let Some(item) = batch.items.pop_front_if(|item| self.pass(item.ticket)) {
                self.own_waiting -= usize::from(batch.from == self.worker);
                let mut publication = match &item.body {
                    Body::Owned(message) => Publication::of(message),
                    Body::Packet(range, layout) => layout.read(&batch.flat_messages[range.clone()]),
                    Body::Flat(range) => Publication::new(
                        MessageView::from_flat(&batch.flat_messages[range.clone()])
                            .expect("a batch is made from views"),
                    ),
                };
                (publication.origin, publication.awaits_journal) =
                    (item.origin, item.awaits_journal);
                let subscribers = &batch.subscribers[item.subscribers];
                publication.copies = subscribers.len();
                let (group, stored_as) = (item.group.as_ref(), item.stored_as);
                let parcel = Parcel { subscribers, group, stored_as, ticket: None };
                if batch.generation < clients.rights_generation {
                    clients.deliver_if_permitted(&mut publication, parcel);
                } else {
                    clients.deliver(&mut publication, parcel);
                }
            }
            if !batch.items.is_empty() {
                self.lanes[lane].push_front(batch);
                return;
            }
            if batch.credit_bytes > 0 {
                self.post(
                    batch.from,
                    Mail::Credit { from: self.worker, bytes: batch.credit_bytes },
                );
            }
        }
    }
}

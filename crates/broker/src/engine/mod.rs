//! The protocol: one worker's connections, sessions and routing, with no I/O, clock or thread.
//!
//! Its owner tells it the time and what happened (`handle_*`), and asks what to do (`poll_*`).
//! A turn is: [`Engine::begin_turn`], any input and mail, [`Engine::end_turn`],
//! [`Engine::hand_over`], then [`Engine::poll_transmit`] and [`Engine::poll_event`] until each is
//! empty.

mod abuse;
mod arrival;
mod client;
mod cluster;
#[cfg(test)]
mod inspect;
mod lobby;
mod memory;
mod message;
pub(crate) mod observe;
mod on_demand;
mod protocol;
#[cfg(feature = "console")]
pub(crate) mod report;
mod rights;
mod routing;
mod shared;
mod statistics;
mod storage;
mod sys;
#[cfg(test)]
mod tests;
mod time;
mod trace;

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::{iter, mem};

use hashbrown::HashTable;
use tracing::warn;

use abuse::Notes;
pub(crate) use abuse::Watch;
pub(crate) use arrival::Arrival;
use client::{Clients, Connection, Phase, SessionSlot, Wait, Writing};
pub(crate) use client::{ConnectionId, Peer};
#[cfg(feature = "cluster")]
pub(crate) use cluster::{Mirrored, Standing};
use lobby::Lobby;
use memory::Shedding;
pub(crate) use protocol::Handoff;
use protocol::{CloseReason, Remains, Scratch};
pub(crate) use routing::Mail;
use routing::Router;
pub(crate) use shared::{IN_PROCESS, ListenerId, Shared, WorkerId};
pub(crate) use statistics::Count;
use statistics::History;
pub(crate) use storage::Restorer;
#[cfg(test)]
pub(crate) use storage::StorageBounds;
use sys::Reporter;
use time::Timer;
pub(crate) use time::{Hush, Millis};
#[cfg(feature = "bridges")]
pub(crate) use {client::BridgeRole, protocol::Unfinished};
#[cfg(feature = "console")]
pub(crate) use {routing::SessionKey, statistics::Statistics};

use crate::access::{Asker, Policy, Question};
use crate::bounds::{ACCEPTS_PER_TURN, HEAVY_BACKLOG_BYTES, HEAVY_WORK, TURN_WORK};
use crate::journal::Batch;

/// What the owner of the sockets has to do.
#[derive(Debug)]
pub(crate) enum Event {
    /// Call [`Engine::resume`], and read again if it says so.
    Ready(ConnectionId),
    /// End the stream towards the peer, and go on reading.
    FinishWriting(ConnectionId),
    /// Close the socket. The id is free again.
    Close(ConnectionId),
    /// Give the socket to another worker, for [`Engine::handle_handoff`]. The id is free again.
    Move(ConnectionId, WorkerId, Box<Handoff>),
    /// Put this to the slow side, and call [`Engine::handle_answer`] with what it says.
    Ask(ConnectionId, Asker, Question),
}

#[derive(Debug)]
pub(crate) struct Engine {
    shared: Arc<Shared>,
    policy: Arc<Policy>,
    worker: WorkerId,
    clients: Clients,
    router: Router,
    sessions_by_id: HashTable<SessionSlot>,
    id_hasher: foldhash::fast::RandomState,
    lobby: Lobby,
    /// Set while memory is freed over several turns.
    shedding: Option<Shedding>,
    remains: VecDeque<Remains>,
    notes: Notes,
    history: History,
    reporter: Reporter,
    events: VecDeque<Event>,
    /// Connections whose input waits for mail. Each tries again when some has come.
    awaiting_mail: Vec<ConnectionId>,
    /// Connections whose output waits for the journal.
    held: Vec<ConnectionId>,
    /// Of the dirty connections, those that are still to be written in this turn.
    writes_left: usize,
    /// For refusals at a connection limit.
    hush: Hush,
    /// When expired retained messages are next freed.
    retained_sweep_at: Millis,
    scratch: Scratch,
}

impl Engine {
    pub(crate) fn new(shared: Arc<Shared>, worker: WorkerId, now: Millis) -> Self {
        shared.watch.bans.configure(&shared.first_policy.bans, now.0);
        let mut engine = Self {
            clients: Clients::new(Arc::clone(&shared), worker, now),
            router: Router::new(Arc::clone(&shared), worker),
            policy: Arc::clone(&shared.first_policy),
            shared,
            worker,
            sessions_by_id: HashTable::new(),
            id_hasher: foldhash::fast::RandomState::default(),
            lobby: Lobby::default(),
            shedding: None,
            remains: VecDeque::new(),
            notes: Notes::default(),
            history: History::new(now),
            reporter: Reporter::default(),
            events: VecDeque::new(),
            awaiting_mail: Vec::new(),
            held: Vec::new(),
            writes_left: 0,
            hush: Hush::default(),
            retained_sweep_at: Millis::NEVER,
            scratch: Scratch::default(),
        };
        engine.schedule_retained_sweep();
        engine
    }

    pub(crate) fn begin_turn(&mut self, now: Millis) {
        self.clients.now = now;
        self.clients.is_tracing = trace::is_enabled();
        self.history.load.begin_turn(now, &self.clients.counts);
        if let Some(standing) = &self.shared.standing {
            self.clients.journal.doubt(!standing.has_lease(now));
        }
        self.clients.buffers.work = 0;
        self.router.exchange.begin_turn(self.shared.index.generation());
    }

    /// Whether a connection's next read is likely to cost much, since the one that began at
    /// `earlier_work` has, or since a large packet is still growing.
    pub(crate) fn is_heavy(&self, id: ConnectionId, earlier_work: usize) -> bool {
        let backlog = self.clients.connections.get(id).map(|one| one.backlog.unhandled());
        self.work() - earlier_work > HEAVY_WORK
            || backlog.is_some_and(|bytes| bytes.len() > HEAVY_BACKLOG_BYTES)
    }

    /// What this turn has done so far.
    pub(crate) fn work(&self) -> usize {
        self.clients.buffers.work
    }

    /// Whether this turn has done so much that it should write before it reads any more.
    pub(crate) fn is_turn_spent(&self) -> bool {
        self.clients.buffers.work > TURN_WORK
    }

    /// Takes on a new connection, unless a limit forbids it.
    pub(crate) fn handle_accept(
        &mut self,
        listener: ListenerId,
        peer: Peer,
    ) -> Option<ConnectionId> {
        self.clients.counts.add(Count::Sockets, u64::from(peer != Peer::InProcess));
        let awaits_address = self.policy.config.listener(listener).web.proxy.is_some();
        let seat = if awaits_address { None } else { self.screen(listener, peer).ok()? };
        if let Err(option) = self.shared.open_connection(&self.policy.config, listener) {
            if self.hush.allows(self.clients.now) {
                warn!("Client connection from {peer} denied: {option} exceeded.");
            }
            return None;
        }
        let id = self.add_connection(listener, peer);
        let connection = &mut self.clients.connections[id];
        (connection.awaits_address, connection.seat) = (awaits_address, seat);
        Some(id)
    }

    pub(crate) fn listener_of(&self, id: ConnectionId) -> ListenerId {
        self.clients.connections[id].listener
    }

    /// Closes some connections that have not logged in, so that their descriptors serve others.
    pub(crate) fn handle_descriptor_shortage(&mut self) {
        let now = self.clients.now;
        for id in self.lobby.loiterers(now).take(ACCEPTS_PER_TURN).collect::<Vec<_>>() {
            self.evict(id, CloseReason::DescriptorShortage);
        }
    }

    pub(crate) fn handle_mail(&mut self, mail: Mail) {
        match mail {
            Mail::Batch(batch) => self.router.exchange.handle_batch(&mut self.clients, batch),
            Mail::Credit { from, bytes } => self.router.exchange.handle_credit(from, bytes),
            Mail::Bans => self.handle_new_ban(),
            Mail::Sweep => self.sweep(),
            Mail::Survey(survey) => self.handle_survey(survey),
            Mail::Census(census) => self.handle_census(census),
        }
        self.wake_waiting();
    }

    fn wake_waiting(&mut self) {
        let is_full = self.router.exchange.is_full() || self.clients.journal.is_backed_up();
        let mut waiting = mem::take(&mut self.awaiting_mail);
        waiting.retain(|&id| match self.clients.connections.get(id).and_then(|one| one.wait) {
            Some(Wait::Credit) if is_full => true,
            Some(Wait::Credit | Wait::Retained) => {
                self.wake(id);
                false
            }
            _ => false,
        });
        self.awaiting_mail = waiting;
    }

    /// The socket of a blocked connection has room again.
    pub(crate) fn handle_writable(&mut self, id: ConnectionId) {
        if let Some(connection) = self.clients.connections.get_mut(id)
            && connection.writing == Writing::Blocked
        {
            connection.writing = Writing::Idle;
            connection.mark_dirty(&mut self.clients.buffers);
        }
    }

    /// Does what the turn's input has made due. `unsent` tells how many of the bytes written to a
    /// connection have not reached its peer.
    pub(crate) fn end_turn(&mut self, unsent: impl FnMut(ConnectionId) -> usize) {
        if self.reporter.take_news() {
            self.watch_tree();
        }
        self.run_timers(unsent);
        self.remove_remains();
        self.answer_waiting_rivals();
        // Queues have a share of their own, so that busy publishers cannot starve them.
        self.clients.buffers.work = 0;
        for _ in 0..self.clients.to_refill.len() {
            let Some(slot) = self.clients.to_refill.pop_front() else { break };
            if let Some(session) = self.clients.sessions.get_mut(slot) {
                session.is_listed_to_refill = false;
                self.clients.refill(slot);
            }
            if self.is_turn_spent() {
                break;
            }
        }
        self.check_memory();
        // Last, so that the batch that takes a message from one member gives it to the next.
        while let Some(orphan) = self.clients.orphans.pop_front() {
            self.router.reassign(&mut self.clients, &orphan);
        }
        self.release_vacant();
        self.clients.submit_reads();
        self.router.exchange.seal();
        self.writes_left = self.clients.buffers.dirty.len();
    }

    /// Gives the turn's changes to `submit` and its mail to `send`. Doing so before any socket is
    /// written means that a message is with its receivers' workers by the time it is acknowledged.
    ///
    /// The log must have a message before any receiver's worker can record something about it. A
    /// cluster also sends back retained messages and wills, which must not overtake what their
    /// client has published before them. So there the mail goes first, and a lock keeps the
    /// receivers' batches behind this one.
    pub(crate) fn hand_over(
        &mut self,
        submit: impl FnOnce(Batch) -> Vec<u8>,
        mut send: impl FnMut(WorkerId, Mail),
    ) {
        let mut send_mail = |engine: &mut Self| {
            iter::from_fn(|| engine.poll_mail()).for_each(|(to, mail)| send(to, mail));
        };
        let standing = self.shared.standing.as_ref();
        if let Some(standing) = standing.filter(|_| self.clients.journal.has_unsubmitted()).cloned()
        {
            let _alone = standing.handing_over.lock();
            send_mail(self);
            self.submit_journal(submit);
        } else {
            self.submit_journal(submit);
            send_mail(self);
        }
    }

    /// Mail for a worker, which may be this one.
    pub(crate) fn poll_mail(&mut self) -> Option<(WorkerId, Mail)> {
        self.router.exchange.poll_mail()
    }

    /// A connection to call [`Self::transmit`] for. Each comes once in a turn.
    pub(crate) fn poll_transmit(&mut self) -> Option<ConnectionId> {
        while self.writes_left > 0 {
            self.writes_left -= 1;
            let id = self.clients.buffers.dirty.pop_front()?;
            if self.clients.connections.get(id).is_some_and(|one| one.writing == Writing::Dirty) {
                return Some(id);
            }
        }
        None
    }

    /// Writes once. After a short write it waits for [`Self::handle_writable`].
    pub(crate) fn transmit(&mut self, id: ConnectionId, peer: &mut impl Write) {
        let Clients { connections, buffers, journal, counts, observer, now, .. } =
            &mut self.clients;
        let connection = &mut connections[id];
        let earlier_bytes = connection.written_bytes();
        let is_held = if observer.wiretaps.is_listening() {
            std::hint::cold_path();
            connection.write_to(
                &mut observer.wiretaps.tee(id, peer, *now),
                journal.confirmed(),
                buffers,
            )
        } else {
            connection.write_to(peer, journal.confirmed(), buffers)
        };
        counts.add(Count::BytesSent, connection.written_bytes() - earlier_bytes);
        if is_held && !mem::replace(&mut connection.is_listed_as_held, true) {
            self.held.push(id);
        }
        let (phase, has_room) = (connection.phase, connection.has_room());
        if connection.wait == Some(Wait::UnreadReplies) && !connection.has_unread_replies() {
            self.wake(id);
        }
        self.charge_connection(id);
        match phase {
            Phase::Connected(slot) if has_room => self.clients.schedule_refill(slot),
            Phase::Closing { .. } => self.finish_closing(id),
            _ => {}
        }
    }

    /// Charges a connection for what the layers between it and its socket hold now.
    pub(crate) fn handle_layer_bytes(&mut self, id: ConnectionId, bytes: usize) {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        if mem::replace(&mut self.clients.connections[id].layer_bytes, bytes) != bytes {
            self.charge_connection(id);
        }
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event> {
        let Some(event) = self.clients.questions.pop().or_else(|| self.events.pop_front()) else {
            // The turn's writes have freed memory, and an idle worker has no next turn to say so.
            self.publish_held_bytes();
            return None;
        };
        if let Event::Close(id) | Event::Move(id, ..) = event {
            self.clients.held_bytes -= self.clients.connections.remove(id).charged_bytes;
            self.clients.observer.wiretaps.detach(id, self.clients.now);
        }
        Some(event)
    }

    /// When the next turn is due if nothing else happens. It may be now.
    pub(crate) fn poll_timeout(&self) -> Option<Millis> {
        let Clients { buffers, to_refill, orphans, timers, now, .. } = &self.clients;
        let is_idle = buffers.dirty.is_empty()
            && to_refill.is_empty()
            && orphans.is_empty()
            && self.shedding.is_none()
            && self.remains.is_empty()
            && !self.clients.can_submit_reads()
            && !self.clients.journal.has_unsubmitted()
            && !self.router.exchange.has_unsent();
        if is_idle { timers.next_tick() } else { Some(*now) }
    }

    /// Tells every client that the broker is stopping. One more turn writes that.
    pub(crate) fn close_all(&mut self) {
        let ids: Vec<_> = self.clients.connections.iter().map(|connection| connection.id).collect();
        ids.into_iter().for_each(|id| self.close(id, CloseReason::ShuttingDown));
    }

    /// Closes all clients, and makes the last reports.
    pub(crate) fn handle_shutdown(&mut self) {
        self.close_all();
        let slots: Vec<_> = self.clients.sessions.iter().map(|session| session.key.slot).collect();
        for slot in slots {
            self.clients.finish_drops(slot);
            self.finish_misses(slot);
        }
        self.report_total_misses();
        let unstored = self.clients.sessions.iter().filter(|session| !session.key.is_stored);
        let count: u64 = unstored.map(|session| session.message_count()).sum();
        if count > 0 {
            warn!(
                "{count} undelivered messages are lost with sessions that are not stored; persistence keeps those of persistent sessions."
            );
        }
    }

    fn add_connection(&mut self, listener: ListenerId, peer: Peer) -> ConnectionId {
        let Clients { connections, timers, limits, now, .. } = &mut self.clients;
        let id = connections.insert(|id| Connection::new(id, listener, peer, *now));
        let deadline = now.plus_secs(limits.connect_timeout_secs);
        timers.set(Timer::Connection(id), &mut connections[id].timer, deadline);
        self.charge_connection(id);
        id
    }

    /// Brings the totals up to date with what a connection and its session hold now.
    fn charge_connection(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        let (phase, is_in_lobby) = (connection.phase, connection.is_in_lobby());
        if is_in_lobby {
            self.lobby.leave(connection);
        }
        let bytes = connection.weight().own_bytes;
        self.clients.held_bytes += bytes;
        self.clients.held_bytes -= mem::replace(&mut connection.charged_bytes, bytes);
        if let Phase::Connected(slot) = phase {
            self.clients.charge_session(slot);
        } else if is_in_lobby {
            self.lobby.enter(connection);
            while let Some(surplus) = self.lobby.surplus() {
                self.evict(surplus, CloseReason::LobbyFull);
            }
        }
    }

    /// Ends a connection's wait. The time that it was paused does not count towards its keep-alive.
    fn wake(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        connection.wait = Some(Wait::Turn);
        if !connection.is_in_lobby() {
            connection.last_heard = self.clients.now;
        }
        self.events.push_back(Event::Ready(id));
    }
}

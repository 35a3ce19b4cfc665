//! One thread's event loop, which owns sockets and drives one engine.

mod accept;

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mio::{Events, Poll, Token};
use tracing::warn;

use super::clock::Clock;
use super::layer::{Layer, Transport};
use super::listener::Acceptor;
use super::mailbox::{Errand, Letter, Mailbox};
use super::stream::Stream;
use crate::access::Service;
use crate::bounds::{
    EVENTS_PER_TURN, HANDSHAKE_STEPS_PER_TURN, LONGEST_SHED_MS, READ_BYTES, TURN_WORK,
};
use crate::engine::{Arrival, ConnectionId, Engine, Event, Hush, IN_PROCESS, Millis, Peer};
use crate::journal::Batch;

/// All listeners share a token: there are few, so an event makes the worker try each.
const LISTENERS: Token = Token(usize::MAX - 1);

/// Readiness comes as edges, so it is remembered here until a read has used it up.
#[derive(Debug)]
struct Socket {
    stream: Stream,
    is_readable: bool,
    /// No further edge will come after a short read, so reading goes on until it yields nothing.
    must_drain: bool,
    is_listed: bool,
    /// Whether its next read is likely to cost much.
    is_heavy: bool,
    /// Whether the engine has been told what the stream's layers have learnt.
    is_described: bool,
}

/// Takes a worker's batch for the store or the cluster, and returns a buffer for the next.
#[derive(Clone)]
pub(crate) struct Submitter(pub(crate) Arc<dyn Fn(Batch) -> Vec<u8> + Send + Sync>);

impl std::fmt::Debug for Submitter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Submitter")
    }
}

/// What all workers are given.
#[derive(Clone, Debug)]
pub(crate) struct Surroundings {
    pub(crate) clock: Clock,
    pub(crate) mailboxes: Vec<Arc<Mailbox>>,
    pub(crate) submitter: Option<Submitter>,
    pub(crate) service: Arc<Service>,
    pub(crate) transports: Arc<[Transport]>,
}

#[derive(Debug)]
pub(crate) struct Worker {
    engine: Engine,
    poll: Poll,
    clock: Clock,
    now: Millis,
    mailbox: Arc<Mailbox>,
    mailboxes: Vec<Arc<Mailbox>>,
    submitter: Option<Submitter>,
    service: Arc<Service>,
    transports: Arc<[Transport]>,
    letters: Vec<Letter>,
    errands: Vec<Errand>,
    /// Indexed by connection id.
    sockets: Vec<Option<Socket>>,
    /// Connections that may have input to handle.
    ready: VecDeque<ConnectionId>,
    /// Those of them that are heavy. They come last, so a quiet client waits for one at most.
    heavy: VecDeque<ConnectionId>,
    /// Those of them that are in a handshake, of which a turn serves only a few.
    handshakes: VecDeque<ConnectionId>,
    heavy_served_at: Millis,
    /// Whether the last turn went to a light connection that proved heavy.
    has_skipped_heavy: bool,
    /// The worker that was given the last handshake.
    last_dealt: usize,
    acceptors: Vec<Acceptor>,
    /// Until it is, clients wait in the system's backlog.
    is_open: bool,
    /// When to try the listeners next.
    accept_at: Option<Millis>,
    /// For failures to accept.
    hush: Hush,
    is_stopping: bool,
}

impl Worker {
    pub(crate) fn new(engine: Engine, id: usize, poll: Poll, surroundings: Surroundings) -> Self {
        let Surroundings { clock, mailboxes, submitter, service, transports } = surroundings;
        let now = clock.now();
        Self {
            engine,
            poll,
            clock,
            now,
            mailbox: Arc::clone(&mailboxes[id]),
            mailboxes,
            submitter,
            service,
            transports,
            handshakes: VecDeque::new(),
            last_dealt: 0,
            letters: Vec::new(),
            errands: Vec::new(),
            sockets: Vec::new(),
            ready: VecDeque::new(),
            heavy: VecDeque::new(),
            heavy_served_at: now,
            has_skipped_heavy: false,
            acceptors: Vec::new(),
            is_open: false,
            accept_at: None,
            hush: Hush::default(),
            is_stopping: false,
        }
    }

    pub(crate) fn listen(&mut self, acceptors: Vec<Acceptor>) -> io::Result<()> {
        self.acceptors = acceptors;
        self.acceptors.iter_mut().try_for_each(|one| one.register(self.poll.registry(), LISTENERS))
    }

    /// Serves until it is told to stop.
    pub(crate) fn run(mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(EVENTS_PER_TURN);
        let mut buffer = vec![0; READ_BYTES];
        while !self.is_stopping {
            match self.poll.poll(&mut events, self.timeout()) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => self.turn(&events, &mut buffer),
            }
        }
        self.acceptors.clear();
        self.engine.handle_shutdown();
        self.finish_turn();
        Ok(())
    }

    fn timeout(&self) -> Option<Duration> {
        if !(self.ready.is_empty() && self.handshakes.is_empty()) {
            return Some(Duration::ZERO);
        }
        let due = [self.engine.poll_timeout(), self.accept_at, self.heavy_due()];
        let due = due.into_iter().flatten().min()?;
        Some(Duration::from_millis(due.0.saturating_sub(self.now.0)))
    }

    fn heavy_due(&self) -> Option<Millis> {
        // Nothing says when memory has been freed on another worker, so this one looks again.
        (!self.heavy.is_empty()).then(|| self.now.plus_ms(self.is_heavy_paused().into()))
    }

    fn is_heavy_paused(&self) -> bool {
        self.engine.is_freeing_memory() && self.now < self.heavy_served_at.plus_ms(LONGEST_SHED_MS)
    }

    fn turn(&mut self, events: &Events, buffer: &mut [u8]) {
        self.now = self.clock.now();
        self.engine.begin_turn(self.now);
        for event in events {
            match event.token() {
                Mailbox::TOKEN => {}
                LISTENERS if !self.is_open => {}
                LISTENERS => _ = self.accept_at.get_or_insert(self.now),
                Token(index) => {
                    let (id, has_ended) =
                        (ConnectionId(index as u32), event.is_read_closed() || event.is_error());
                    if event.is_readable() || has_ended {
                        self.note_readable(id, has_ended);
                    }
                    if event.is_writable() || has_ended {
                        self.note_writable(id);
                    }
                }
            }
        }
        self.read_mail();
        let (light_count, heavy_count) = (self.ready.len(), self.heavy.len());
        let was_heavy = self.serve_some(light_count, |worker| worker.ready.pop_front(), buffer);
        // One that has proved heavy takes the place of the others, but not twice in a row.
        self.has_skipped_heavy = was_heavy && !self.has_skipped_heavy;
        if heavy_count > 0 && !self.has_skipped_heavy && !self.is_heavy_paused() {
            if light_count > 0 {
                // What the light ones have caused is on its way before a heavy one is served.
                self.finish_turn();
                self.engine.begin_turn(self.now);
            }
            self.serve_some(heavy_count, |worker| worker.heavy.pop_front(), buffer);
            self.heavy_served_at = self.now;
        }
        for _ in 0..HANDSHAKE_STEPS_PER_TURN.min(self.handshakes.len()) {
            let Some(id) = self.handshakes.pop_front() else { break };
            self.mailbox.handshakes.fetch_sub(1, Relaxed);
            if self.serve(id, buffer) {
                self.list(id);
            }
        }
        if self.accept_at.take_if(|due| *due <= self.now).is_some() {
            self.accept();
        }
        self.finish_turn();
    }

    /// Serves at least one, and no more once the turn is spent. Returns whether one has spent it
    /// all by itself.
    fn serve_some(
        &mut self,
        most: usize,
        next: fn(&mut Self) -> Option<ConnectionId>,
        buffer: &mut [u8],
    ) -> bool {
        for _ in 0..most {
            let Some(id) = next(self) else { break };
            let earlier_work = self.engine.work();
            let has_more = self.serve(id, buffer);
            if let Some(socket) = socket(&mut self.sockets, id) {
                socket.is_heavy = self.engine.is_heavy(id, earlier_work);
            }
            if has_more {
                self.list(id);
            }
            if self.engine.is_turn_spent() {
                return self.engine.work() - earlier_work >= TURN_WORK;
            }
        }
        false
    }

    fn note_readable(&mut self, id: ConnectionId, must_drain: bool) {
        if let Some(socket) = socket(&mut self.sockets, id) {
            socket.is_readable = true;
            socket.must_drain |= must_drain;
            self.list(id);
        }
    }

    fn list(&mut self, id: ConnectionId) {
        if let Some(socket) = socket(&mut self.sockets, id)
            && !std::mem::replace(&mut socket.is_listed, true)
        {
            if socket.stream.layers().any(|layer| layer.is_costly()) {
                self.mailbox.handshakes.fetch_add(1, Relaxed);
                self.handshakes.push_back(id);
            } else if socket.is_heavy {
                self.heavy.push_back(id);
            } else {
                self.ready.push_back(id);
            }
        }
    }

    fn note_writable(&mut self, id: ConnectionId) {
        if let Some(Socket { stream: stream @ Stream::Layer(_), is_described, .. }) =
            socket(&mut self.sockets, id)
        {
            // A failure shows again at the next read or write.
            _ = stream.flush();
            if !*is_described {
                // Its handshake may have been waiting for this.
                self.note_readable(id, false);
            }
            self.charge_layers(id);
        }
        self.engine.handle_writable(id);
    }

    /// Reads a connection once. Returns whether that has left more to read.
    fn serve(&mut self, id: ConnectionId, buffer: &mut [u8]) -> bool {
        let Some(socket) = socket(&mut self.sockets, id) else { return false };
        socket.is_listed = false;
        if !self.engine.resume(id) || !socket.is_readable {
            return false;
        }
        let buffer = &mut buffer[..self.engine.read_bytes(id)];
        let result = socket.stream.read(buffer);
        socket.is_readable = match &result {
            Ok(0) => false,
            Ok(count) => socket.must_drain || !socket.stream.is_drained(*count, buffer.len()),
            Err(error) => error.kind() == ErrorKind::Interrupted,
        };
        let has_more = socket.is_readable;
        if !socket.is_described
            && let Some(address) = socket.stream.layers().find_map(|layer| layer.client_address())
        {
            self.engine.handle_proxied(id, Some(address));
        }
        if matches!(result, Ok(1..)) && !std::mem::replace(&mut socket.is_described, true) {
            let mut arrival = Arrival::default();
            socket.stream.layers().for_each(|layer| layer.describe(&mut arrival));
            self.engine.handle_arrival(id, arrival);
            // A reload during its handshake could not judge it yet.
            self.review(id);
        }
        // What was acknowledged elsewhere before these bytes were sent comes first.
        self.read_mail();
        match result {
            Ok(count @ 1..) => self.engine.handle_input(id, &buffer[..count]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                self.engine.handle_transport_failure(id, &error.to_string());
            }
            Ok(0) | Err(_) => self.engine.handle_end_of_input(id),
        }
        self.charge_layers(id);
        has_more
    }

    #[inline]
    fn charge_layers(&mut self, id: ConnectionId) {
        if let Some(Socket { stream: stream @ Stream::Layer(_), .. }) =
            socket(&mut self.sockets, id)
        {
            self.engine.handle_layer_bytes(id, stream.layers().map(Layer::held_bytes).sum());
        }
    }

    #[inline]
    fn read_mail(&mut self) {
        if !self.mailbox.has_mail() {
            return;
        }
        let mut letters = std::mem::take(&mut self.letters);
        self.mailbox.collect(&mut letters);
        for letter in letters.drain(..) {
            match letter {
                Letter::Engine(mail) => self.engine.handle_mail(mail),
                Letter::Store(notice) => self.engine.handle_notice(notice),
                Letter::Handoff(stream, handoff) => {
                    let id = self.engine.handle_handoff(*handoff);
                    self.adopt(id, stream, true);
                    self.review(id);
                }
                Letter::InProcess(stream) => self.welcome(stream, IN_PROCESS, Peer::InProcess),
                Letter::Accepted(stream, listener, peer) => {
                    self.welcome(stream, listener, peer);
                    self.mailbox.handshakes.fetch_sub(1, Relaxed);
                }
                Letter::Answer(id, asker, answer) => self.engine.handle_answer(id, &asker, answer),
                Letter::Reload(policy, transports, _done) => {
                    self.transports = transports;
                    self.engine.handle_reload(policy);
                    (0..self.sockets.len())
                        .for_each(|index| self.review(ConnectionId(index as u32)));
                }
                Letter::Ready(Token(index)) => {
                    self.note_readable(ConnectionId(index as u32), false);
                    self.engine.handle_writable(ConnectionId(index as u32));
                }
                Letter::Errand(errand) => self.errands.push(errand),
                Letter::Open => (self.is_open, self.accept_at) = (true, Some(self.now)),
                Letter::Stop => self.is_stopping = true,
            }
        }
        self.letters = letters;
    }

    /// Closes a connection that its listener's transport would no longer let in.
    fn review(&mut self, id: ConnectionId) {
        if let Some(socket) = socket(&mut self.sockets, id).filter(|socket| socket.is_described)
            && let Some(transport) = self.transports.get(self.engine.listener_of(id))
            && let Err(why) = socket.stream.layers().try_for_each(|layer| layer.review(transport))
        {
            self.engine.handle_revocation(id, why);
        }
    }

    fn adopt(&mut self, id: ConnectionId, mut stream: Stream, is_described: bool) {
        let index = id.0 as usize;
        if let Err(error) = stream.register(self.poll.registry(), &self.mailbox, Token(index)) {
            warn!("Unable to watch a new connection: {error}.");
            self.engine.handle_end_of_input(id);
        }
        if self.sockets.len() <= index {
            self.sockets.resize_with(index + 1, || None);
        }
        // A layer that comes from another worker may hold input for which no edge will come.
        let is_readable = stream.layers().next().is_some();
        self.sockets[index] = Some(Socket {
            stream,
            is_readable,
            must_drain: false,
            is_listed: false,
            is_heavy: false,
            is_described,
        });
    }

    fn finish_turn(&mut self) {
        self.errands.drain(..).for_each(|errand| errand.0(&mut self.engine));
        let sockets = &mut self.sockets;
        self.engine.end_turn(|id| socket(sockets, id).map_or(0, |one| one.stream.unsent_bytes()));
        self.engine.hand_over(
            |batch| self.submitter.as_ref().map_or(Vec::new(), |submitter| submitter.0(batch)),
            |to, mail| self.mailboxes[usize::from(to)].send(Letter::Engine(mail)),
        );
        while let Some(id) = self.engine.poll_transmit() {
            if let Some(socket) = socket(&mut self.sockets, id) {
                self.engine.transmit(id, &mut socket.stream);
                self.charge_layers(id);
            }
        }
        while let Some(event) = self.engine.poll_event() {
            match event {
                Event::Ready(id) => self.list(id),
                Event::FinishWriting(id) => {
                    // If the peer is gone already, the next read says so.
                    _ = socket(&mut self.sockets, id).map(|socket| socket.stream.finish_writing());
                }
                Event::Close(id) => {
                    if let Some(Socket { stream: mut stream @ Stream::Layer(_), .. }) =
                        self.sockets[id.0 as usize].take()
                    {
                        // A courtesy to the peer, who may be gone already.
                        _ = stream.finish_writing();
                    }
                }
                Event::Ask(id, asker, question) => {
                    let (mailbox, same_asker) = (Arc::clone(&self.mailbox), asker.clone());
                    let reply = move |answer| mailbox.send(Letter::Answer(id, same_asker, answer));
                    self.service.ask(question, asker, reply);
                }
                Event::Move(id, to, handoff) => {
                    if let Some(Socket { mut stream, .. }) = self.sockets[id.0 as usize].take() {
                        // At worst this worker gets events for a token that it no longer uses.
                        _ = stream.deregister(self.poll.registry());
                        self.mailboxes[usize::from(to)].send(Letter::Handoff(stream, handoff));
                    }
                }
            }
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}

fn socket(sockets: &mut [Option<Socket>], id: ConnectionId) -> Option<&mut Socket> {
    sockets.get_mut(id.0 as usize)?.as_mut()
}

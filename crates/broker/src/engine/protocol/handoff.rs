//! A connection's move to the worker that owns its client id.

use std::mem;

use crate::abuse::Seat;
use crate::engine::client::{Backlog, ConnectionId, Dialogue, Peer, Phase};
use crate::engine::shared::{ListenerId, WorkerId};
use crate::engine::time::Timer;
use crate::engine::{Engine, Event};

/// An admitted connection that is on its way.
#[derive(Debug)]
pub(crate) struct Handoff {
    listener: ListenerId,
    peer: Peer,
    seat: Option<Box<Seat>>,
    dialogue: Box<Dialogue>,
    /// Starts with the CONNECT.
    backlog: Backlog,
}

impl Engine {
    pub(crate) fn handle_handoff(&mut self, handoff: Handoff) -> ConnectionId {
        let id = self.add_connection(handoff.listener, handoff.peer);
        let connection = &mut self.clients.connections[id];
        connection.phase = Phase::Opening;
        connection.dialogue = Some(handoff.dialogue);
        connection.backlog = handoff.backlog;
        // A reload may have come while it was on its way. Its old seat is kept until it has the new.
        connection.seat = handoff.seat;
        self.reseat(id);
        self.wake(id);
        id
    }

    pub(super) fn hand_off(&mut self, id: ConnectionId, to: WorkerId) {
        let connection = &mut self.clients.connections[id];
        let Some(dialogue) = connection.dialogue.take() else { return };
        self.lobby.leave(connection);
        self.clients.timers.cancel(Timer::Connection(id), &mut connection.timer);
        connection.phase = Phase::Gone;
        let (listener, peer, seat) = (connection.listener, connection.peer, connection.seat.take());
        let handoff =
            Handoff { listener, peer, seat, dialogue, backlog: mem::take(&mut connection.backlog) };
        self.events.push_back(Event::Move(id, to, Box::new(handoff)));
    }
}

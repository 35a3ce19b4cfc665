//! One connection from the program to the broker: packets over a pipe.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use dunlin_codec::{Packet, Properties};
use parking_lot::Mutex;

use super::HandleError;
use crate::in_process::{self, Input, Output, explain};
use crate::net::{Mailbox, PipeEnd};

/// The way to the worker that takes new connections, for as long as the broker runs.
pub(super) struct Door(Mutex<Option<Arc<Mailbox>>>);

impl Door {
    pub(super) fn new(worker: Arc<Mailbox>) -> Self {
        Self(Mutex::new(Some(worker)))
    }

    pub(super) fn close(&self) {
        *self.0.lock() = None;
    }

    pub(super) fn worker(&self) -> Result<Arc<Mailbox>, HandleError> {
        self.0.lock().clone().ok_or(HandleError::Stopped)
    }

    /// The error for a connection that the broker has closed, giving `reason`.
    fn explain_close(&self, reason: String) -> HandleError {
        self.worker().err().unwrap_or(HandleError::Disconnected { reason })
    }
}

pub(super) struct Link {
    door: Arc<Door>,
    pipe: PipeEnd,
    input: Input,
    output: Output,
    /// Why the connection has ended.
    end: Option<HandleError>,
}

impl Link {
    /// Opens a connection for a session that ends with it.
    pub(super) fn connect(door: &Arc<Door>) -> Result<Self, HandleError> {
        let (pipe, output) = in_process::connect(&*door.worker()?, None, Properties::EMPTY);
        Ok(Self { door: Arc::clone(door), pipe, input: Input::default(), output, end: None })
    }

    /// Adds a packet to the output, unless MQTT cannot carry it.
    pub(super) fn send(&mut self, packet: &Packet<'_>) -> Result<(), HandleError> {
        self.output.push(packet).map_err(|error| HandleError::Refused { reason: error.to_string() })
    }

    pub(super) fn poll_flush(&mut self, context: &Context<'_>) -> Poll<()> {
        self.output.poll_flush(&self.pipe, context)
    }

    /// The next packet. A refused CONNECT and a DISCONNECT are errors.
    pub(super) fn poll_packet(
        &mut self,
        context: &Context<'_>,
    ) -> Poll<Result<Packet<'_>, HandleError>> {
        if let Some(end) = &self.end {
            return Poll::Ready(Err(end.clone()));
        }
        ready!(self.input.poll_fill(&self.pipe, context));
        let end = match self.input.packets().next() {
            None => self.door.explain_close("its log says why".into()),
            Some(Packet::ConnAck(refusal)) if refusal.reason.is_error() => {
                HandleError::Refused { reason: explain(refusal.reason, refusal.properties) }
            }
            Some(Packet::Disconnect(last)) => {
                self.door.explain_close(explain(last.reason, last.properties))
            }
            Some(packet) => return Poll::Ready(Ok(packet)),
        };
        Poll::Ready(Err(self.end.insert(end).clone()))
    }
}

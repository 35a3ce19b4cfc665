//! A bridge's side in this broker: its session, and a connection to that.

use std::cell::RefCell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use dunlin_codec::{Disconnect, Packet, Properties, PropertiesBuf, Property, ReasonCode};
use tokio::sync::oneshot;

use crate::engine::Engine;
use crate::in_process::{self, Input, Output};
use crate::net::{Mailbox, PipeEnd};

/// The workers have stopped.
#[derive(Debug)]
pub(super) struct Stopped;

/// The way to the worker that owns a bridge's session.
#[derive(Debug)]
pub(super) struct Session {
    client_id: Arc<str>,
    worker: Arc<Mailbox>,
}

impl Session {
    pub(super) async fn find(workers: &[Arc<Mailbox>], client_id: &str) -> Result<Self, Stopped> {
        let any = Self { client_id: client_id.into(), worker: Arc::clone(&workers[0]) };
        let home = any.ask(|engine, client_id| engine.home_of(client_id)).await?;
        Ok(Self { worker: Arc::clone(&workers[usize::from(home)]), ..any })
    }

    /// Has the worker call `question` with the session's client id.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Engine, &str) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let ((reply, answer), client_id) = (oneshot::channel(), Arc::clone(&self.client_id));
        let errand = move |engine: &mut Engine| _ = reply.send(question(engine, &client_id));
        self.worker.send_errand(errand);
        answer.await.map_err(|_| Stopped)
    }

    /// Resumes the session, which then has at most `window` messages in flight.
    pub(super) fn connect(&self, window: u16) -> Connection {
        let mut properties = PropertiesBuf::default();
        for property in
            [Property::SessionExpiryInterval(u32::MAX), Property::ReceiveMaximum(window)]
        {
            properties.push(property).expect("numbers always encode");
        }
        let (pipe, output) =
            in_process::connect(&self.worker, Some(&self.client_id), properties.as_properties());
        Connection { pipe, output: RefCell::new(output) }
    }
}

/// One task may read and write it at the same time.
#[derive(Debug)]
pub(super) struct Connection {
    pipe: PipeEnd,
    output: RefCell<Output>,
}

impl Connection {
    pub(super) fn send(&self, packet: &Packet<'_>) {
        self.output.borrow_mut().push(packet).expect("only valid packets cross a bridge");
    }

    pub(super) fn poll_flush(&self, context: &Context<'_>) -> Poll<()> {
        self.output.borrow_mut().poll_flush(&self.pipe, context)
    }

    /// Waits until `input` has a packet. Returns `false` once the broker has closed.
    pub(super) async fn fill(&self, input: &mut Input) -> bool {
        poll_fn(|context| input.poll_fill(&self.pipe, context)).await
    }

    /// Returns once the broker has handled all that was sent, so that no acknowledgement is lost.
    pub(super) async fn close(self) {
        let (reason, properties) = (ReasonCode::NORMAL_DISCONNECTION, Properties::EMPTY);
        self.send(&Packet::Disconnect(Disconnect { reason, properties }));
        let mut unread = Vec::new();
        poll_fn(|context| {
            _ = self.poll_flush(context);
            while ready!(self.pipe.poll_read(context, &mut unread)) > 0 {
                unread.clear();
            }
            Poll::Ready(())
        })
        .await;
    }
}

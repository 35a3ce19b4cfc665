//! A stream of messages.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, mem};

use futures_core::Stream;
use tokio::task::coop;

use crate::message::OwedAck;
use crate::session::{Delivery, StreamKey};
use crate::shared::Owner;
use crate::{Error, Message, Outcome, Subscribe, blocking};

/// The messages that match the filters of one [`Subscribe`], in order, across reconnections.
///
/// A message that matches several subscriptions goes to each. A subscription keeps its client alive.
///
/// # A slow reader
///
/// A message is acknowledged as it enters the subscription's buffer, unless 1,024 wait there already
/// or the buffer is [full](crate::Builder::buffer_limit). Then it is acknowledged when it is read,
/// so the server slows down and nothing is lost. A full buffer drops and counts messages at QoS 0.
/// Pings and the client's own publishes go on regardless.
///
/// # Dropping it
///
/// If the session ends with the connection, the filters that no other subscription has are
/// unsubscribed. If it is persistent they stay at the server, which goes on collecting for the next
/// run of the program; use [`Client::unsubscribe`](crate::Client::unsubscribe) to be rid of them.
pub struct Subscription {
    owner: Arc<Owner>,
    key: StreamKey,
    /// Taken from the session under one lock.
    batch: VecDeque<Delivery>,
}

impl Subscription {
    pub(crate) fn open(owner: &Arc<Owner>, subscribe: Subscribe) -> Result<Self, Error> {
        subscribe.check()?;
        let key = owner.shared.lock().subscribe(subscribe)?;
        Ok(Self { owner: Arc::clone(owner), key, batch: VecDeque::new() })
    }

    /// The next message. Cancel-safe: no message is lost if the future is dropped.
    ///
    /// # Errors
    ///
    /// Only when there will be no more: the client has ended, or every filter was refused or
    /// unsubscribed. The messages that had arrived come first. A lost connection is no error.
    #[inline]
    pub async fn recv(&mut self) -> Result<Message, Error> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    #[inline]
    fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Message, Error>> {
        if self.batch.is_empty() {
            ready!(self.poll_batch(context))?;
        }
        Poll::Ready(Ok(self.next_of_batch().expect("a batch is never empty")))
    }

    #[inline(never)]
    fn poll_batch(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        // A stream that is never empty must not keep the runtime's other tasks from running.
        let budget = ready!(coop::poll_proceed(context));
        let mut session = self.owner.shared.lock();
        ready!(session.take_messages(self.key, &mut self.batch, Some(context.waker())))?;
        budget.made_progress();
        Poll::Ready(Ok(()))
    }

    /// The next message if one is waiting.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn try_recv(&mut self) -> Result<Option<Message>, Error> {
        if self.batch.is_empty() {
            let _ = self.owner.shared.lock().take_messages(self.key, &mut self.batch, None)?;
        }
        Ok(self.next_of_batch())
    }

    /// Does what [`recv`](Self::recv) does, blocking the thread. Not for asynchronous code.
    pub fn blocking_recv(&mut self) -> Result<Message, Error> {
        blocking::wait(self.recv())
    }

    /// Does what [`blocking_recv`](Self::blocking_recv) does, and gives `None` after `timeout`.
    pub fn blocking_recv_timeout(&mut self, timeout: Duration) -> Result<Option<Message>, Error> {
        blocking::wait_for(timeout, self.recv()).transpose()
    }

    /// The server's latest answer to the SUBSCRIBE, with a code for each filter. It waits for the
    /// first, which [`Client::subscribe`](crate::Client::subscribe) has done already. Cancel-safe.
    ///
    /// # Errors
    ///
    /// Every filter was refused, or the client ended first.
    pub async fn granted(&self) -> Result<Outcome, Error> {
        let shared = &self.owner.shared;
        shared.until(&shared.status, |session| session.granted(self.key)).await
    }

    /// Does what [`granted`](Self::granted) does, blocking the thread. Not for asynchronous code.
    pub fn blocking_granted(&self) -> Result<Outcome, Error> {
        blocking::wait(self.granted())
    }

    /// How many messages at QoS 0 were dropped because this subscription's buffer was full.
    pub fn dropped(&self) -> u64 {
        self.owner.shared.lock().dropped(self.key)
    }

    #[inline]
    fn next_of_batch(&mut self) -> Option<Message> {
        let Delivery { mut message, ticket } = self.batch.pop_front()?;
        if let Some(ticket) = ticket {
            let owed = OwedAck::new(&self.owner.shared, ticket, message.body.clone());
            message.owed = Some(Arc::new(owed));
        }
        Some(message)
    }
}

/// The stream ends where [`recv`](Subscription::recv) fails, and a call of that then says why.
impl Stream for Subscription {
    type Item = Message;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Message>> {
        self.get_mut().poll_recv(context).map(Result::ok)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.owner.shared.lock().close_stream(self.key, mem::take(&mut self.batch));
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscription").finish_non_exhaustive()
    }
}

//! The handle.

use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use crate::session::{Admission, RequestKey, Session};
use crate::shared::{Owner, Shared};
use crate::{
    Address, Builder, Connection, Disconnect, Error, Events, Message, Outcome, Publish, ReasonCode,
    Receipt, Stats, Subscribe, Subscription, Unsubscribe,
};

/// A handle on one MQTT session. Clones are cheap, and share the session.
///
/// A task on the tokio runtime keeps the connection. When the last clone and the last
/// [`Subscription`] are dropped it disconnects in the background, but a program that is about to
/// exit must await [`disconnect`](Self::disconnect), or its last messages may never leave.
#[derive(Clone)]
pub struct Client {
    pub(crate) owner: Arc<Owner>,
}

impl Client {
    /// Connects with the default options to a URL such as `mqtts://user:password@example.com`.
    ///
    /// # Errors
    ///
    /// As for [`Builder::connect`], or the URL is not an [`Address`].
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::builder(url.parse()?).connect().await
    }

    /// The options of a client of the server at `address`.
    pub fn builder(address: Address) -> Builder {
        Builder::new(address)
    }

    /// Queues a message, and returns the [`Receipt`] that tells what became of it.
    ///
    /// It works offline too, and waits only while the queue is [full](Builder::queue_limit).
    /// Messages are sent in the order in which they were queued. Cancel-safe: if the future is
    /// dropped, the message was not queued.
    ///
    /// # Errors
    ///
    /// The message is invalid or beyond the server's limits, the queue is full under
    /// [`Overflow::Refuse`](crate::Overflow::Refuse), or the client has ended.
    pub async fn publish(&self, publish: Publish<'_>) -> Result<Receipt, Error> {
        let (shared, packet) = (self.shared(), publish.check()?);
        loop {
            let admission = shared.lock().publish(&packet, true)?;
            match admission {
                Admission::Accepted(slot) => return Ok(Receipt::new(shared, slot)),
                Admission::Yield => yield_once().await,
                Admission::Full => {
                    shared
                        .until(&shared.progress, |session| session.has_room().then_some(()))
                        .await;
                }
            }
        }
    }

    /// Does what [`publish`](Self::publish) does without waiting, so it can be called anywhere.
    ///
    /// # Errors
    ///
    /// As for `publish`, and [`Error::QueueFull`] where that would wait.
    pub fn try_publish(&self, publish: Publish<'_>) -> Result<Receipt, Error> {
        let packet = publish.check()?;
        let admission = self.shared().lock().publish(&packet, false)?;
        match admission {
            Admission::Accepted(slot) => Ok(Receipt::new(self.shared(), slot)),
            Admission::Yield | Admission::Full => Err(Error::QueueFull),
        }
    }

    /// Subscribes, and returns the stream of messages once the server has agreed. Offline, it waits
    /// for a connection; [`Builder::subscribe`] does not.
    ///
    /// The stream starts with any matching messages that arrived earlier and found no subscription.
    /// Cancel-safe: dropping the future is like dropping the [`Subscription`].
    ///
    /// # Errors
    ///
    /// A filter is invalid, the client has ended, or the server refused every filter. If it refused
    /// only some, [`Subscription::granted`] says which.
    pub async fn subscribe(&self, subscribe: impl Into<Subscribe>) -> Result<Subscription, Error> {
        let subscription = Subscription::open(&self.owner, subscribe.into())?;
        subscription.granted().await?;
        Ok(subscription)
    }

    /// Takes filters from every [`Subscription`] that has them, and from the session at the server.
    /// Cancel-safe: once the future has been polled, the request is sent regardless.
    ///
    /// # Errors
    ///
    /// A filter is invalid, the client has ended, or the server refused every filter.
    pub async fn unsubscribe(&self, unsubscribe: impl Into<Unsubscribe>) -> Result<Outcome, Error> {
        let unsubscribe = unsubscribe.into();
        unsubscribe.check()?;
        let slot = self.shared().lock().unsubscribe(unsubscribe)?;
        Receipt::new(self.shared(), Some(slot)).await
    }

    /// Publishes a request and returns the response, which [`Message::reply`] makes. 5.0 only.
    ///
    /// Unless the request has its own, it gets unique Correlation Data and the Response Topic
    /// `replies/CLIENT_ID`, with the server's Response Information for `replies` if there is any.
    /// The client subscribes to a Response Topic the first time that it is used, and stays
    /// subscribed. Cancel-safe: a response that comes after the future was dropped is discarded.
    ///
    /// # Errors
    ///
    /// [`Error::TimedOut`] after `timeout`, [`Error::Rejected`] at once if the server reports that
    /// nobody subscribes to the topic, and those of `publish` and `subscribe`.
    pub async fn request(&self, request: Publish<'_>, timeout: Duration) -> Result<Message, Error> {
        let response = tokio::time::timeout(timeout, self.request_without_deadline(request));
        response.await.unwrap_or(Err(Error::TimedOut))
    }

    pub(crate) async fn request_without_deadline(
        &self,
        mut request: Publish<'_>,
    ) -> Result<Message, Error> {
        request.check()?;
        let shared = self.shared();
        let expect =
            |session: &mut Session| session.expect_response(&mut request.properties).transpose();
        let (stream, key) = shared.until(&shared.status, expect).await?;
        let expected = Expected { shared, key };
        shared.until(&shared.status, |session| session.granted(stream)).await?;

        let receipt = self.publish(request).await?;
        let failure = async {
            match receipt.await {
                Ok(outcome) if outcome.reason() == ReasonCode::SUCCESS => {
                    std::future::pending().await
                }
                Ok(unheard) => Error::Rejected(unheard),
                Err(error) => error,
            }
        };
        let response =
            poll_fn(|context| shared.lock().poll_response(&expected.key, context.waker()));
        tokio::select! {
            biased;
            response = response => response,
            error = failure => Err(error),
        }
    }

    /// Runs the [`Authenticator`](crate::Authenticator) again on the current connection, while
    /// messages go on flowing. Cancel-safe: an exchange that has begun runs to its end.
    ///
    /// # Errors
    ///
    /// There is no authenticator, an exchange is in progress, or this one failed, in which case the
    /// connection has ended.
    pub async fn reauthenticate(&self) -> Result<Outcome, Error> {
        let shared = self.shared();
        let Some(authenticator) = shared.authenticator.get() else {
            // [MQTT5-4.12.0-7]
            return Err(Error::invalid("re-authentication needs an authenticator"));
        };
        let connection = self.connected().await?;
        let mut authenticator = authenticator.lock().await;
        shared.lock().may_reauthenticate(&connection)?;
        let data = authenticator.start().await.map_err(Error::authentication)?;
        let slot = shared.lock().reauthenticate(&connection, &data)?;
        drop(authenticator);
        Receipt::new(shared, Some(slot)).await
    }

    /// Waits until every message queued so far has been written to the network and, at QoS 1 and 2,
    /// answered. The receipts say how. Cancel-safe.
    ///
    /// # Errors
    ///
    /// The client ended first.
    pub async fn flush(&self) -> Result<(), Error> {
        let shared = self.shared();
        let mut mark = shared.lock().flush_mark();
        shared.until(&shared.progress, |session| session.flushed(&mut mark)).await
    }

    /// Waits until every message queued so far at QoS 1 or 2 is safe in the
    /// [store](Builder::store). It works offline. Cancel-safe.
    ///
    /// # Errors
    ///
    /// There is no store, or it has failed.
    pub async fn sync_store(&self) -> Result<(), Error> {
        let shared = self.shared();
        let position = shared.lock().store_mark()?;
        shared.until(&shared.progress, |session| session.stored(position)).await
    }

    /// Does what [`disconnect_with`](Self::disconnect_with) does with [`Disconnect::new`].
    pub async fn disconnect(&self) -> Result<(), Error> {
        self.disconnect_with(Disconnect::new()).await
    }

    /// Ends the client for all its handles: takes no more messages in either direction, delivers
    /// those that are queued, reconnecting if it must, and sends DISCONNECT. Closing the connection
    /// may take a second past the deadline. Cancel-safe: once polled, it goes on in the background.
    ///
    /// # Errors
    ///
    /// [`Error::Undelivered`] if the deadline passed first; a store keeps those messages for the
    /// next run. If the client had ended already by a failure, that failure.
    pub async fn disconnect_with(&self, disconnect: Disconnect) -> Result<(), Error> {
        disconnect.check()?;
        self.shared().lock().disconnect(disconnect)?;
        match self.closed().await {
            Error::Closed => Ok(()),
            error => Err(error),
        }
    }

    /// The current connection, or `None` while offline.
    pub fn connection(&self) -> Option<Connection> {
        self.shared().lock().connection().cloned()
    }

    /// Waits until the client is connected. Cancel-safe.
    ///
    /// # Errors
    ///
    /// The client ended first.
    pub async fn connected(&self) -> Result<Connection, Error> {
        let shared = self.shared();
        let connection = |session: &mut Session| match session.ended() {
            Some(error) => Some(Err(error.clone())),
            None => session.connection().cloned().map(Ok),
        };
        shared.until(&shared.status, connection).await
    }

    /// Waits until the client has ended and let go of its store, and returns why:
    /// [`Error::Closed`] after a clean disconnect. Cancel-safe.
    pub async fn closed(&self) -> Error {
        self.shared().ended().await
    }

    /// The events from now on. [`Builder::events`] has them from the start.
    pub fn events(&self) -> Events {
        self.shared().lock().events()
    }

    /// The backlog, and the counts of dropped messages.
    pub fn stats(&self) -> Stats {
        self.shared().lock().stats()
    }

    #[inline]
    fn shared(&self) -> &Arc<Shared> {
        &self.owner.shared
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// A request's place among those that wait for a response.
struct Expected<'a> {
    shared: &'a Shared,
    key: RequestKey,
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        self.shared.lock().forget_response(&self.key);
    }
}

/// Goes to the back of the run queue. tokio's own `yield_now` would poll the sockets as well.
async fn yield_once() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

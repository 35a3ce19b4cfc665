//! The client for programs without an asynchronous runtime.
//!
//! ```no_run
//! use dunlin_client::{Publish, QoS, blocking::Client};
//!
//! let client = Client::connect("mqtt://localhost")?;
//! let mut lamps = client.subscribe("hall/+")?;
//! client.publish(Publish::new("hall/lamp", "on").qos(QoS::AtLeastOnce))?.wait()?;
//! println!("{}", lamps.blocking_recv()?.topic());
//! client.disconnect()?;
//! # Ok::<(), dunlin_client::Error>(())
//! ```
//!
//! [`Builder::connect_blocking`] and [`Builder::start_blocking`] take options.

use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

#[cfg(doc)]
use crate::Builder;
use crate::{
    Connection, Disconnect, Error, Events, Message, Outcome, Publish, Receipt, Stats, Subscribe,
    Subscription, Unsubscribe,
};

/// A [`crate::Client`] whose calls block. One background thread keeps the connection, and ends with
/// the client. Call [`disconnect`](Self::disconnect) before the program exits.
#[derive(Clone, Debug)]
pub struct Client(crate::Client);

impl Client {
    /// See [`crate::Client::connect`].
    pub fn connect(url: &str) -> Result<Self, Error> {
        crate::Client::builder(url.parse()?).connect_blocking()
    }

    pub(crate) fn launch(
        start: impl Future<Output = Result<crate::Client, Error>> + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, started) = mpsc::channel();
        let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Err(error) => drop(sender.send(Err(Error::lost(error)))),
            Ok(runtime) => runtime.block_on(async {
                let client = start.await;
                let shared = client.as_ref().ok().map(|client| Arc::clone(&client.owner.shared));
                let _ = sender.send(client);
                if let Some(shared) = shared {
                    shared.ended().await;
                }
            }),
        };
        thread::Builder::new().name("dunlin-client".into()).spawn(run).map_err(Error::lost)?;
        started.recv().unwrap_or(Err(Error::Closed)).map(Self)
    }

    /// See [`crate::Client::publish`], and [`Receipt::wait`] for the result.
    pub fn publish(&self, publish: Publish<'_>) -> Result<Receipt, Error> {
        wait(self.0.publish(publish))
    }

    /// See [`crate::Client::try_publish`].
    pub fn try_publish(&self, publish: Publish<'_>) -> Result<Receipt, Error> {
        self.0.try_publish(publish)
    }

    /// See [`crate::Client::subscribe`], and [`Subscription::blocking_recv`] for the messages.
    pub fn subscribe(&self, subscribe: impl Into<Subscribe>) -> Result<Subscription, Error> {
        wait(self.0.subscribe(subscribe))
    }

    /// See [`crate::Client::unsubscribe`].
    pub fn unsubscribe(&self, unsubscribe: impl Into<Unsubscribe>) -> Result<Outcome, Error> {
        wait(self.0.unsubscribe(unsubscribe))
    }

    /// See [`crate::Client::request`].
    pub fn request(&self, request: Publish<'_>, timeout: Duration) -> Result<Message, Error> {
        wait_for(timeout, self.0.request_without_deadline(request)).unwrap_or(Err(Error::TimedOut))
    }

    /// See [`crate::Client::reauthenticate`]. The authenticator starts on the calling thread.
    pub fn reauthenticate(&self) -> Result<Outcome, Error> {
        wait(self.0.reauthenticate())
    }

    /// See [`crate::Client::flush`].
    pub fn flush(&self) -> Result<(), Error> {
        wait(self.0.flush())
    }

    /// See [`crate::Client::sync_store`].
    pub fn sync_store(&self) -> Result<(), Error> {
        wait(self.0.sync_store())
    }

    /// See [`crate::Client::disconnect`].
    pub fn disconnect(&self) -> Result<(), Error> {
        wait(self.0.disconnect())
    }

    /// See [`crate::Client::disconnect_with`].
    pub fn disconnect_with(&self, disconnect: Disconnect) -> Result<(), Error> {
        wait(self.0.disconnect_with(disconnect))
    }

    /// See [`crate::Client::connection`].
    pub fn connection(&self) -> Option<Connection> {
        self.0.connection()
    }

    /// See [`crate::Client::connected`].
    pub fn connected(&self) -> Result<Connection, Error> {
        wait(self.0.connected())
    }

    /// See [`crate::Client::closed`].
    pub fn closed(&self) -> Error {
        wait(self.0.closed())
    }

    /// See [`crate::Client::events`].
    pub fn events(&self) -> Events {
        self.0.events()
    }

    /// See [`crate::Client::stats`].
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

thread_local! {
    static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
}

/// Runs a future that needs no runtime on this thread.
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    wait_until(None, future).expect("only a deadline ends the wait early")
}

pub(crate) fn wait_for<T>(timeout: Duration, future: impl Future<Output = T>) -> Option<T> {
    wait_until(Instant::now().checked_add(timeout), future)
}

fn wait_until<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    // Inside `spawn_blocking` or `block_on`, a budget that ran out would never be renewed.
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    UNPARK.with(|waker| {
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(waker)) {
                return Some(output);
            }
            match deadline {
                Some(at) => thread::park_timeout(at.checked_duration_since(Instant::now())?),
                None => thread::park(),
            }
        }
    })
}

//! The task that keeps a session connected and stored.

mod link;
mod retry;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dunlin_codec::ReasonCode;
use tokio::time::{Instant, sleep, timeout};

use self::link::Link;
use self::retry::Retry;
use crate::auth::CredentialSource;
use crate::shared::{Lifeline, Shared};
use crate::store::AnyStore;
use crate::{Address, Error, Event, Reconnect, Transport};

/// How long a connection that is being closed may take over its last packets.
const LINGER: Duration = Duration::from_secs(1);

/// The options that concern the network and the store.
pub(crate) struct Plan {
    pub(crate) addresses: Vec<Address>,
    pub(crate) transport: Transport,
    pub(crate) credentials: Option<CredentialSource>,
    /// Whether `credentials` may give others the next time.
    pub(crate) renews_credentials: bool,
    pub(crate) reconnect: Reconnect,
    pub(crate) connect_timeout: Duration,
    /// Whether the client ends unless the first round of the addresses brings a connection.
    pub(crate) must_connect_at_once: bool,
    pub(crate) store: Option<Box<dyn AnyStore>>,
}

impl Plan {
    pub(crate) fn new(address: Address) -> Self {
        Self {
            addresses: vec![address],
            transport: Transport::default(),
            credentials: None,
            renews_credentials: false,
            reconnect: Reconnect::default(),
            connect_timeout: Duration::from_secs(30),
            must_connect_at_once: false,
            store: None,
        }
    }
}

/// Runs until the client ends. If it is dropped first, `_lifeline` ends the client.
pub(crate) async fn run(shared: Arc<Shared>, mut plan: Plan, _lifeline: Lifeline) {
    let (shared, store) = (&*shared, plan.store.take());
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let mut storing = Box::pin(keep_stored(shared, store, stopped));
    let mut stored = None;
    let failure = tokio::select! {
        biased;
        failure = keep_connected(shared, plan) => failure,
        result = &mut storing => stored.insert(result).clone().err(),
        () = enforce_deadline(shared) => None,
        _ = shared.ended() => return,
    };
    let verdict = {
        let mut session = shared.lock();
        session.handle_close(failure.as_ref().unwrap_or(&Error::Closed));
        failure.unwrap_or_else(|| session.verdict())
    };
    drop(stop);
    let stored = match stored {
        Some(stored) => stored,
        None => tokio::select! {
            biased;
            stored = &mut storing => stored,
            () = store_deadline(shared) => Err(Error::store(std::io::ErrorKind::TimedOut.into())),
        },
    };
    // The store is closed first, so that whoever waits for the end can open it again.
    drop(storing);
    shared.lock().end(stored.err().unwrap_or(verdict));
}

/// Returns when a disconnect has had its time.
async fn enforce_deadline(shared: &Shared) {
    let within = shared.until(&shared.status, |session| session.time_to_disconnect()).await;
    let is_idle = shared.until(&shared.status, |session| {
        (session.is_done() && session.connection().is_none()).then_some(())
    });
    let _ = timeout(within, is_idle).await;
    shared.lock().handle_disconnect_deadline();
    sleep(LINGER).await;
}

/// Returns when a disconnect has waited long enough for a store that hangs.
async fn store_deadline(shared: &Shared) {
    const PATIENCE: Duration = Duration::from_secs(10);
    shared.until(&shared.status, |session| session.time_to_disconnect()).await;
    sleep(PATIENCE).await;
}

/// Commits whatever has piled up, again and again, and a last time after `stop` is dropped.
async fn keep_stored(
    shared: &Shared,
    store: Option<Box<dyn AnyStore>>,
    mut stop: tokio::sync::oneshot::Receiver<Infallible>,
) -> Result<(), Error> {
    let Some(mut store) = store else {
        let _ = stop.await;
        return Ok(());
    };
    loop {
        let (changes, position) = tokio::select! {
            biased;
            changes = shared.until(&shared.changes, |session| session.take_changes()) => changes,
            _ = &mut stop => return Ok(()),
        };
        store.commit(changes).await.map_err(Error::store)?;
        shared.lock().handle_commit(position);
    }
}

/// Returns the failure that ends the client, or `None` after a disconnect.
async fn keep_connected(shared: &Shared, mut plan: Plan) -> Option<Error> {
    let is_done = || shared.until(&shared.status, |session| session.is_done().then_some(()));
    let mut retry = Retry::new(&plan);
    loop {
        let address = plan.addresses[retry.address()].clone();
        let started = Instant::now();
        let opened = tokio::select! {
            biased;
            () = is_done() => return None,
            opened = timeout(plan.connect_timeout, open(shared, &mut plan, &address, &mut retry)) => {
                opened.unwrap_or(Err(Error::TimedOut))
            }
        };
        let error = match opened {
            Ok(link) => link.run(started, plan.connect_timeout).await,
            Err(error) => error,
        };

        let pause = {
            let mut session = shared.lock();
            let was_accepted = session.handle_close(&error);
            if session.is_done() {
                // A server that objects to the last packets has the last word.
                let objects = matches!(&error, Error::Disconnected(why) if why.reason().is_error());
                return objects.then_some(error);
            }
            let level = ReasonCode::UNSUPPORTED_PROTOCOL_VERSION;
            let retry_in = match &error {
                Error::Refused(why) if why.reason() == level && session.fall_back() => {
                    Some(Duration::ZERO)
                }
                _ => retry.after(&error, was_accepted.then(|| started.elapsed())),
            };
            tracing::debug!(%address, %error, ?retry_in, "no connection");
            session.emit(match (was_accepted, error.clone()) {
                (true, error) => Event::Disconnected { error, retry_in },
                (false, error) => Event::ConnectFailed { address, error, retry_in },
            });
            let Some(pause) = retry_in else { return Some(error) };
            pause
        };
        if timeout(pause, is_done()).await.is_ok() {
            return None;
        }
    }
}

/// Opens a network connection, and has the session begin on it.
async fn open<'a>(
    shared: &'a Shared,
    plan: &mut Plan,
    address: &Address,
    retry: &mut Retry,
) -> Result<Link<'a>, Error> {
    let credentials = match &mut plan.credentials {
        Some(source) => source().await.map_err(Error::authentication)?,
        None => address.credentials.clone(),
    };
    retry.use_credentials(&credentials)?;
    let auth_data = match shared.authenticator.get() {
        Some(method) => method.lock().await.start().await.map_err(Error::authentication)?,
        None => Vec::new(),
    };
    let stream = plan.transport.connect(address).await?;
    shared.lock().connect(address, &credentials, &auth_data)?;
    Ok(Link::new(shared, stream))
}

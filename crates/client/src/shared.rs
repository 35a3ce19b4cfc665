//! The session as the handles and the driver share it.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::auth::AnyAuthenticator;
use crate::session::Session;
use crate::{Disconnect, Error};

#[derive(Default)]
pub(crate) struct Shared {
    session: Mutex<Session>,
    /// Messages can be sent or queued, or were written, answered or stored.
    pub(crate) progress: Notify,
    /// A connection began or ended, a SUBSCRIBE was answered, or the client is ending.
    pub(crate) status: Notify,
    /// There are changes for the store.
    pub(crate) changes: Notify,
    pub(crate) authenticator: OnceLock<tokio::sync::Mutex<Box<dyn AnyAuthenticator>>>,
}

impl Shared {
    #[inline]
    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked { shared: self, session: Some(self.session.lock()) }
    }

    /// Asks `check` now and after each `signal`, until it has an answer.
    pub(crate) async fn until<T>(
        &self,
        signal: &Notify,
        mut check: impl FnMut(&mut Session) -> Option<T>,
    ) -> T {
        loop {
            // It hears `notify_waiters` from its creation on, so none is missed after the check.
            let signalled = signal.notified();
            if let Some(answer) = check(&mut self.lock()) {
                return answer;
            }
            signalled.await;
        }
    }

    /// Waits for the end of the client, and returns its cause.
    pub(crate) async fn ended(&self) -> Error {
        self.until(&self.status, |session| session.ended().cloned()).await
    }
}

/// The locked session. Those whom it has news for are woken after the lock is released, so that
/// they do not run straight into it.
pub(crate) struct Locked<'a> {
    shared: &'a Shared,
    /// `None` only while this is dropped.
    session: Option<MutexGuard<'a, Session>>,
}

impl Locked<'_> {
    #[inline(never)]
    fn unlock_and_wake(&mut self) {
        let driver = self.take_driver_if_needed();
        let signals = mem::take(&mut self.signals);
        self.session = None;
        driver.into_iter().chain(signals.wakers).for_each(std::task::Waker::wake);
        let Shared { progress, status, changes, .. } = self.shared;
        for (raised, signal) in
            [(signals.progress, progress), (signals.status, status), (signals.changes, changes)]
        {
            if raised {
                signal.notify_waiters();
            }
        }
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.has_news() {
            self.unlock_and_wake();
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Session;

    #[inline]
    fn deref(&self) -> &Session {
        self.session.as_ref().expect("the lock is held until the drop")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Session {
        self.session.as_mut().expect("the lock is held until the drop")
    }
}

/// What clients and subscriptions hold. When the last lets go, the session disconnects.
#[derive(Default)]
pub(crate) struct Owner {
    pub(crate) shared: Arc<Shared>,
}

impl Drop for Owner {
    fn drop(&mut self) {
        // Only a DISCONNECT with properties can be refused.
        let _ = self.shared.lock().disconnect(Disconnect::new());
    }
}

/// Ends the session when dropped, so that nobody waits for a driver that is gone or never came.
pub(crate) struct Lifeline(Weak<Shared>);

impl Lifeline {
    pub(crate) fn new(shared: &Arc<Shared>) -> Self {
        Self(Arc::downgrade(shared))
    }

    pub(crate) fn release(mut self) {
        self.0 = Weak::new();
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        if let Some(shared) = self.0.upgrade() {
            shared.lock().end(Error::Closed);
        }
    }
}

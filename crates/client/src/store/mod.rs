//! Keeping a session's state across a crash of the program.

mod disk;

use std::io;

use bytes::Bytes;
use futures_core::future::BoxFuture;

pub use self::disk::DiskStore;

/// A durable map from numbers to bytes, in which a client keeps its unacknowledged messages at QoS 1
/// and 2 and the identifiers of those that it is receiving at QoS 2.
///
/// The keys and values are the client's own, and carry their version. A store serves one client at
/// a time, which has at most one call in progress. Changes pile up during a commit and all go into
/// the next, so one sync covers many messages. A packet that vouches for a change leaves only after
/// that change's commit.
///
/// The futures run on the client's task and must not block it: hand file operations to a thread.
pub trait SessionStore: Send + 'static {
    /// Every entry, in any order. It is called once, before any commit.
    fn load(&mut self) -> impl Future<Output = io::Result<Vec<(u64, Bytes)>>> + Send;

    /// Applies `changes` in order, and returns when they would survive a power cut.
    ///
    /// After a crash, or if the future is dropped, the store must hold all of them or none. An error
    /// ends the client.
    fn commit(&mut self, changes: Vec<Change>) -> impl Future<Output = io::Result<()>> + Send;
}

/// A change to a [`SessionStore`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Adds the entry with this key, or replaces its value.
    Put(u64, Bytes),
    /// Removes the entry with this key, if there is one.
    Remove(u64),
}

/// [`SessionStore`] in a form that can be boxed.
pub(crate) trait AnyStore: Send {
    fn load(&mut self) -> BoxFuture<'_, io::Result<Vec<(u64, Bytes)>>>;
    fn commit(&mut self, changes: Vec<Change>) -> BoxFuture<'_, io::Result<()>>;
}

impl<T: SessionStore> AnyStore for T {
    fn load(&mut self) -> BoxFuture<'_, io::Result<Vec<(u64, Bytes)>>> {
        Box::pin(SessionStore::load(self))
    }

    fn commit(&mut self, changes: Vec<Change>) -> BoxFuture<'_, io::Result<()>> {
        Box::pin(SessionStore::commit(self, changes))
    }
}

//! The engine's side of a cluster, which takes the place of its store.
//!
//! Three things differ. A client id must be claimed before it can have a session here. The index
//! also has the other nodes' subscriptions. And whatever is stored, retained or a will is not
//! delivered where it is published: it is recorded, and comes back in the order of the cluster's log.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, unused_imports))]

mod arrivals;
mod gate;
mod mirror;
mod ownership;
mod publish;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use mirror::Mirrored;
use parking_lot::Mutex;

use super::client::ConnectionId;
use super::time::Millis;
use crate::journal::Position;
use crate::journal::record::Id;

/// How the node stands in its cluster. The cluster's thread writes this, and the workers read it.
#[derive(Debug, Default)]
pub(crate) struct Standing {
    pub(crate) is_member: AtomicBool,
    pub(crate) is_leaving: AtomicBool,
    /// Until then no other node can have been given this one's sessions.
    pub(crate) lease_until_ms: AtomicU64,
    /// The next of the numbers that only this node gives out.
    pub(crate) next_unique: AtomicU64,
    /// No queued message has a higher id.
    pub(crate) last_queued: AtomicU64,
    /// Held by a worker from its turn's mail until the cluster has its batch.
    pub(super) handing_over: Mutex<()>,
}

impl Standing {
    /// Marks the ids of messages that a session's own node has put in flight.
    const OWN_ID: Id = 1 << 63;

    pub(crate) fn has_lease(&self, now: Millis) -> bool {
        now.0 < self.lease_until_ms.load(Relaxed)
    }

    pub(crate) fn takes_clients(&self, now: Millis) -> bool {
        self.has_lease(now) && !self.is_leaving.load(Relaxed)
    }

    pub(super) fn unique(&self) -> u64 {
        self.next_unique.fetch_add(1, Relaxed)
    }

    pub(super) fn own_id(&self) -> Id {
        Self::OWN_ID | self.unique()
    }
}

/// One worker's dealings with the cluster. A worker owns the client ids of its sessions, and `vacant`.
#[derive(Debug, Default)]
pub(super) struct Dealings {
    /// The client ids that have been claimed, and the logins that wait for each.
    claims: HashMap<Box<str>, Vec<ConnectionId>>,
    /// Released at the end of the turn, unless they have a session by then.
    vacant: HashSet<Box<str>>,
    /// Connections whose later packets must not overtake this batch.
    gates: BTreeMap<ConnectionId, Position>,
    graces: BTreeMap<ConnectionId, gate::Grace>,
    /// When the first of those ends that a takeover waits for.
    grace_timer: Option<Millis>,
    /// The client ids that another node waits for meanwhile.
    rivalled: Vec<Box<str>>,
}

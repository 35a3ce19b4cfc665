//! All that the workers have in common.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::{Mutex, RwLock};

use super::abuse::Watch;
use super::client::Identity;
use super::cluster::Standing;
use super::memory::Memory;
use super::message::MessageView;
use super::routing::{RetainedStore, SubscriptionIndex};
use super::storage::{Progress, StorageBounds};
use super::sys::Tree;
use super::time::Millis;
use crate::access::{Policy, Rights};
use crate::bounds::SWEEP_MS;
use crate::config::{Config, Limits};
use crate::journal::record::Id;
use crate::journal::{IdRanges, Position, Room};

pub(crate) type WorkerId = u16;

/// An index into the configuration's listeners.
pub(crate) type ListenerId = usize;

/// The listener of the program that embeds the broker. No connection limit applies to it.
pub(crate) const IN_PROCESS: ListenerId = ListenerId::MAX;

#[derive(Debug)]
pub(crate) struct Shared {
    /// The one that the broker started with. Each engine has the one in force.
    pub(super) first_policy: Arc<Policy>,
    pub(crate) workers: usize,
    pub(crate) storage_bounds: StorageBounds,
    /// Locked before the index where both are needed. Replays only read, so that searches on one
    /// worker cannot shut another out.
    pub(super) retained: RwLock<RetainedStore>,
    pub(super) index: SubscriptionIndex,
    pub(super) memory: Memory,
    /// Locked before the retained messages and the index.
    pub(super) tree: Mutex<Tree>,
    pub(super) sessions: Headcount,
    pub(crate) watch: Arc<Watch>,
    /// Each listener's port or path, for the log and the store.
    listener_names: Vec<Arc<str>>,
    /// `None` without a store.
    pub(crate) room: Option<Arc<Room>>,
    /// `None` outside a cluster.
    pub(crate) standing: Option<Arc<Standing>>,
    progress: Vec<Progress>,
    secret: u128,
    next_number: AtomicU64,
    next_sweep: AtomicU64,
    /// The sessions that count towards `global_max_clients`.
    pub(super) places: Counter,
    connections: Counter,
    listener_connections: Vec<Counter>,
}

impl Shared {
    /// `secret` keys the placement of clients and the ids that they are assigned.
    pub(crate) fn new(policy: Arc<Policy>, listener_names: Vec<String>, secret: u128) -> Self {
        let config = &policy.config;
        Self {
            retained: RwLock::new(RetainedStore::new(config)),
            index: SubscriptionIndex::default(),
            memory: Memory::new(config),
            tree: Mutex::default(),
            sessions: Headcount::default(),
            watch: Arc::new(Watch::new(config.worker_threads)),
            listener_names: listener_names.into_iter().map(Arc::from).collect(),
            storage_bounds: StorageBounds::default(),
            room: None,
            standing: None,
            progress: (0..config.worker_threads).map(|_| Progress::default()).collect(),
            secret,
            next_number: AtomicU64::new(1),
            next_sweep: AtomicU64::new(0),
            places: Counter::default(),
            connections: Counter::default(),
            listener_connections: config.listeners.iter().map(|_| Counter::default()).collect(),
            workers: config.worker_threads,
            first_policy: policy,
        }
    }

    /// Has the engines record their changes for a store, which reports its `room`.
    pub(crate) fn with_store(self, room: Arc<Room>) -> Self {
        Self { room: Some(room), ..self }
    }

    /// Has the engines record their changes for a cluster, whose queues may take `quota_bytes`.
    pub(crate) fn in_cluster(self, quota_bytes: u64) -> Self {
        let (quota_bytes, limit_bytes) = (quota_bytes.into(), quota_bytes.into());
        let room = Room { quota_bytes, limit_bytes, ..Room::default() };
        Self { standing: Some(Arc::default()), ..self.with_store(Arc::new(room)) }
    }

    /// The rights under `policy` of somebody who is not connected. If their listener is gone, the
    /// first stands in for it.
    pub(super) fn rights_in_absence(
        &self,
        policy: &Policy,
        identity: &Identity,
    ) -> Option<Arc<dyn Rights>> {
        if identity.listener.is_empty() {
            return None;
        }
        let gate = policy.gates.get(self.listener_named(&identity.listener).unwrap_or(0))?;
        gate.rights_in_absence(&identity.client_id, identity.username.as_deref())
    }

    pub(crate) fn listener_named(&self, name: &str) -> Option<ListenerId> {
        self.listener_names.iter().position(|own| **own == *name)
    }

    #[cfg(feature = "console")]
    pub(crate) fn connections_on(&self, listener: ListenerId) -> usize {
        self.listener_connections[listener].used()
    }

    pub(crate) fn listener_name(&self, id: ListenerId) -> Arc<str> {
        self.listener_names.get(id).cloned().unwrap_or_default()
    }

    /// The worker that owns the session of `client_id`. Clients cannot choose to crowd one.
    pub(crate) fn home_of(&self, client_id: &str) -> WorkerId {
        (self.keyed_hash(client_id) % self.workers as u64) as WorkerId
    }

    /// An id in the lane of `worker`, above zero and above every one handed out before.
    #[inline]
    pub(super) fn next_id(&self, worker: WorkerId) -> Id {
        self.next_number.fetch_add(1, Ordering::Relaxed) << IdRanges::LANE_BITS | Id::from(worker)
    }

    /// One that no session has had, on any node.
    pub(super) fn next_incarnation(&self, worker: WorkerId) -> Id {
        self.standing.as_ref().map_or_else(|| self.next_id(worker), |standing| standing.unique())
    }

    pub(super) fn skip_ids_through(&self, id: Id) {
        self.next_number.fetch_max((id >> IdRanges::LANE_BITS) + 1, Ordering::Relaxed);
    }

    pub(super) fn has_store(&self) -> bool {
        self.room.is_some()
    }

    /// Whether the store cannot take `message` on top of a worker's `unsubmitted_bytes`.
    #[inline]
    pub(super) fn lacks_room_for(
        &self,
        message: &MessageView<'_>,
        unsubmitted_bytes: usize,
    ) -> bool {
        // The store's reserve absorbs small ones. A large one is in the log and in the checkpoint at
        // once, and another worker may be admitting one too.
        let needed_bytes = || 3 * message.content_bytes() as u64 + unsubmitted_bytes as u64;
        self.room.as_ref().is_some_and(|room| {
            room.is_full.load(Ordering::Relaxed)
                || message.is_large()
                    && needed_bytes() > room.headroom_bytes.load(Ordering::Relaxed)
        })
    }

    /// Whether it is the caller's turn to have expired messages looked for.
    pub(super) fn claim_sweep(&self, now: Millis) -> bool {
        let next = |due| (due <= now.0).then_some(now.0 + SWEEP_MS);
        self.next_sweep.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).is_ok()
    }

    /// The most that one session's queue may store.
    pub(super) fn stored_queue_bytes(&self, limits: &Limits) -> u64 {
        let quota_bytes =
            self.room.as_ref().map_or(0, |room| room.quota_bytes.load(Ordering::Relaxed));
        limits.max_stored_queue_bytes.min(quota_bytes / 4)
    }

    pub(super) fn progress(&self, worker: WorkerId) -> &Progress {
        &self.progress[usize::from(worker)]
    }

    /// Whether the record of `id`, in the batch `recorded_in` of its worker, is safe.
    pub(super) fn is_safe(&self, id: Id, recorded_in: Position) -> bool {
        // Only what an earlier run stored can be from a worker that this run lacks.
        self.progress.get(IdRanges::lane_of(id)).is_none_or(|one| one.confirmed() >= recorded_in)
    }

    /// Whether the retained message `id` is of a turn that another worker has yet to submit. To be
    /// called under the lock of the retained messages.
    pub(super) fn is_unsubmitted_elsewhere(&self, worker: WorkerId, id: Id) -> bool {
        let lane = IdRanges::lane_of(id);
        lane != usize::from(worker)
            && self.progress.get(lane).is_some_and(|one| one.first_unsubmitted_retained() <= id)
    }

    /// Notes that `worker` is about to record a retained message, and returns the id below which
    /// none can follow it in the log. To be called under the lock of the retained messages.
    pub(super) fn note_retained(&self, worker: WorkerId, id: Id) -> Id {
        self.progress(worker).note_retained(id);
        let others =
            self.progress.iter().enumerate().filter(|(other, _)| *other != usize::from(worker));
        others.map(|(_, progress)| progress.first_unsubmitted_retained()).fold(id, Id::min)
    }

    /// A client id in the shape of a UUID, which nobody can guess and so nobody has [MQTT5-3.2.2-16].
    pub(super) fn assign_client_id(&self, prefix: &str) -> String {
        let number = self.next_id(0);
        let (high, low) = (self.keyed_hash((number, 0)), self.keyed_hash((number, 1)));
        format!(
            "{prefix}{:08X}-{:04X}-{:04X}-{:04X}-{:012X}",
            high >> 32,
            (high >> 16) as u16,
            high as u16,
            low >> 48,
            low & 0xFFFF_FFFF_FFFF
        )
    }

    /// Counts a new connection, or names the option that forbids it.
    pub(super) fn open_connection(
        &self,
        config: &Config,
        listener: ListenerId,
    ) -> Result<(), &'static str> {
        if listener == IN_PROCESS {
            return Ok(());
        }
        if !self.connections.take(1, config.limits.global_max_connections) {
            return Err("global_max_connections");
        }
        let most = config.listeners[listener].max_connections;
        if !self.listener_connections[listener].take(1, most) {
            self.connections.give_back(1);
            return Err("max_connections");
        }
        Ok(())
    }

    pub(super) fn close_connection(&self, listener: ListenerId) {
        if listener != IN_PROCESS {
            self.connections.give_back(1);
            self.listener_connections[listener].give_back(1);
        }
    }

    pub(super) fn keyed_hash(&self, value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.secret, value).hash(&mut hasher);
        hasher.finish()
    }
}

/// How many there are on all workers, for the sake of the most that there have been.
#[derive(Debug, Default)]
pub(super) struct Headcount {
    present: AtomicUsize,
    peak: AtomicUsize,
}

impl Headcount {
    pub(super) fn enter(&self) {
        self.peak.fetch_max(self.present.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    pub(super) fn leave(&self) {
        self.present.fetch_sub(1, Ordering::Relaxed);
    }

    pub(super) fn peak(&self) -> usize {
        self.peak.load(Ordering::Relaxed)
    }
}

/// An amount in use, which several workers take from under a common limit.
#[derive(Debug, Default)]
pub(super) struct Counter(AtomicUsize);

impl Counter {
    pub(super) fn take(&self, amount: usize, limit: usize) -> bool {
        let add = |used: usize| used.checked_add(amount).filter(|&sum| sum <= limit);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    }

    pub(super) fn insist(&self, amount: usize) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub(super) fn give_back(&self, amount: usize) {
        self.0.fetch_sub(amount, Ordering::Relaxed);
    }

    pub(super) fn used(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

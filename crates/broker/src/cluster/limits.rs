//! The cluster's fixed bounds and times, with their reasons.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A round takes batches until it has this much.
pub(super) const ROUND_BYTES: usize = 4 * MIB;
/// A blob is closed at this size, since it is read whole for any message in it.
pub(super) const BLOB_BYTES: usize = 256 * KIB;
/// The most in one NATS message, unless the server allows less. Larger ones hold up its other clients.
pub(super) const PART_BYTES: usize = 512 * KIB;
/// Left free in the server's `max_payload`, for our own prefix and its headers.
pub(super) const PART_OVERHEAD_BYTES: usize = KIB;
/// Blobs that were written or read last.
pub(super) const CACHE_BYTES: usize = 16 * MIB;
/// A page of a queue is made from at most so many blobs.
pub(super) const PAGE_BLOBS: usize = 16;
/// Requests to NATS that one step has under way at a time.
pub(super) const REQUESTS: usize = 64;
/// Parts of one blob or snapshot that are under way. Each must arrive within one request's timeout.
pub(super) const PARTS: usize = 4;
/// Errands that are collected before the workers get them.
pub(super) const ERRANDS: usize = 256;
/// What waits in one subscription. Each sender waits for its answer, so this is ample.
pub(super) const INBOX_MESSAGES: usize = 4096;
/// A credentials file has a JWT and a seed, in a few KiB.
pub(super) const CREDENTIALS_BYTES: usize = MIB;

/// A snapshot is taken when the log has grown by this and by the size of the last one.
pub(super) const SNAPSHOT_BYTES: u64 = 16 << 20;
/// What an entry counts besides its bytes, since a new node fetches each by itself.
pub(super) const ENTRY_BYTES: u64 = 1 << 10;
/// Blobs that one sweep deletes one by one.
pub(super) const SWEPT_BLOBS: usize = 4096;
/// Of a run of blobs that no entry names, so many are deleted one by one. The rest go once all
/// earlier ones have. Every node must agree on this.
pub(super) const UNNAMED_BLOBS: u64 = 65_536;

/// A node writes to the log at least so many times in `cluster_timeout`.
pub(super) const BEATS_PER_TIMEOUT: u32 = 5;
/// After so many timeouts without a quorum, a node sends its clients away.
pub(super) const TIMEOUTS_BEFORE_GIVING_UP: u32 = 3;
/// It waits at least this long, which NATS may need to choose another leader.
pub(super) const LEAST_PATIENCE: Duration = Duration::from_secs(20);

/// A request that has no answer by then is made again. That is always safe.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// Changes that no reply waits for are written this late, to share an entry with others.
pub(super) const UNHURRIED: Duration = Duration::from_millis(100);
/// An entry that is known to exist is fetched if it has not come by itself by then.
pub(super) const ENTRY_PATIENCE: Duration = Duration::from_millis(20);
/// How long the start waits for the join, and a stop for the others to take over.
pub(super) const START_PATIENCE: Duration = Duration::from_secs(10);
pub(super) const STOP_PATIENCE: Duration = Duration::from_secs(10);

//! The fixed bounds, with their reasons. A cluster's are in `cluster::limits`, and what an operator
//! can set is in [`crate::config::Limits`].

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// One read from a socket. Large enough that a burst of big messages costs one system call.
pub(crate) const READ_BYTES: usize = 512 * KIB;

/// Readiness events taken from the kernel in one turn.
pub(crate) const EVENTS_PER_TURN: usize = 1024;

/// Connections accepted in one turn, so that a storm does not stall running traffic.
pub(crate) const ACCEPTS_PER_TURN: usize = 128;

/// Steps of TLS handshakes in one turn. Each may take a millisecond.
pub(crate) const HANDSHAKE_STEPS_PER_TURN: usize = 4;
/// Handshakes waiting for their step, beyond which a worker is dealt no more.
pub(crate) const HANDSHAKES_WAITING: usize = 128;

/// Descriptors that clients cannot take, so that the store, a reload and the log can open files.
/// All but 32 are for the requests to three identity services.
#[cfg(unix)]
pub(crate) const SPARE_DESCRIPTORS: u64 = 32 + 3 * 64;
/// In a cluster, how long a takeover lets the earlier connection catch up on input that had to wait.
pub(crate) const TAKEOVER_PATIENCE_MS: u64 = 500;
/// How long a listener rests when the process has no descriptor left.
pub(crate) const ACCEPT_PAUSE_MS: u64 = 100;

/// Work after which a turn stops reading and writes. Work is counted in bytes copied; other
/// effort is converted with the constants below.
pub(crate) const TURN_WORK: usize = 8 * MIB;
/// A connection whose read has cost more than this is served after those whose read has not.
pub(crate) const HEAVY_WORK: usize = TURN_WORK / 16;
/// So is one with more input than this that has not been handled.
pub(crate) const HEAVY_BACKLOG_BYTES: usize = 16 * KIB;
/// The work of one delivery, besides its bytes.
pub(crate) const DELIVERY_WORK: usize = 64;
/// The work of looking at one entry of a list.
pub(crate) const SCAN_WORK: usize = 8;
/// The work of one step through the subscription index or the retained messages.
pub(crate) const LOOKUP_WORK: usize = 256;
/// The work of writing a line for the log.
pub(crate) const LOG_WORK: usize = 8 * LOOKUP_WORK;

/// A change of the subscription index that has to wait for a match on another worker counts as
/// this much, and as a whole turn if it has to wait longer than that takes.
pub(crate) const SHORT_WAIT_WORK: usize = TURN_WORK / 64;
pub(crate) const SHORT_WAIT_US: u64 = 50;

/// Timers due within one tick fire together.
pub(crate) const TIMER_TICK_MS: u64 = 50;
/// Timers served in one turn, so that a mass expiry does not stall running traffic.
pub(crate) const TIMERS_PER_TURN: usize = 1024;

/// The most that MQTT can carry: a fixed header of five bytes and the largest Remaining Length.
pub(crate) const LARGEST_PACKET_BYTES: usize = 5 + 268_435_455;
/// The largest CONNECT. Its five strings of 64 KiB fit, with room for properties.
pub(crate) const CONNECT_BYTES: usize = 512 * KIB;
/// What all of a worker's connections that have not logged in may hold together.
pub(crate) const LOBBY_BYTES: usize = 16 * MIB;
/// What such a connection is charged before it has sent anything.
pub(crate) const LOBBY_SEAT_BYTES: usize = KIB;
/// How long a connection may stay silent before it gives up its descriptor to a new one.
pub(crate) const LOBBY_GRACE_MS: u64 = 1000;

/// How long a closing connection may take to read its last packets.
pub(crate) const LINGER_MS: u64 = 2000;

/// A packet that moves at least this fast keeps its connection alive. Satellite links manage it.
pub(crate) const MIN_BYTES_PER_SEC: u64 = 100;

/// From this size a message is shared and counted once; below it, it is copied.
pub(crate) const LARGE_MESSAGE_BYTES: usize = 4 * KIB;
/// A large message is still copied while all its copies fit in this, which spares an allocation.
pub(crate) const COPY_BYTES: usize = 256 * KIB;
/// What a held message costs besides its bytes: its queue entry and allocation header.
pub(crate) const MESSAGE_OVERHEAD_BYTES: usize = 80;

/// From so many receivers on one worker, QoS 0 messages in a row are copied to each in one piece.
/// The simulation has few clients, and is to take that path too.
pub(crate) const BURST_RECEIVERS: usize = if cfg!(test) { 2 } else { 8 };
/// The largest of those, well below the size from which a packet needs more than a copy.
pub(crate) const BURST_MESSAGE_BYTES: usize = LARGE_MESSAGE_BYTES / 2;
/// The size at which such a piece is sent off. An output can pass its own limit by about this.
pub(crate) const BURST_BYTES: usize = 32 * KIB;

/// Unwritten output beyond which messages wait in the session's queue.
pub(crate) const OUTPUT_BYTES: usize = MIB;
/// Output made from a queue in one turn. It is small, because a reply has to wait behind it.
pub(crate) const REFILL_BYTES: usize = 128 * KIB;
/// Buffered output beyond which a client is not read, because it does not read its own replies.
pub(crate) const UNREAD_REPLY_BYTES: usize = 2 * MIB;
/// Spare buffers that a worker keeps for its next turn.
pub(crate) const POOL_BYTES: usize = 8 * MIB;
/// Slices in one vectored write.
pub(crate) const WRITE_SLICES: usize = 64;

/// Bytes on their way from one worker to another beyond which their publishers are paused.
pub(crate) const CHANNEL_BYTES: usize = 4 * MIB;
/// What each receiver of a message counts there at least: queueing takes its time whatever the size.
pub(crate) const LEAST_DELIVERY_BYTES: usize = LOOKUP_WORK;
/// The receiver returns credit in steps of this, so that light traffic needs no answer.
pub(crate) const CREDIT_STEP_BYTES: usize = MIB;

/// One worker's cache of routes, which holds about 300,000 topics.
pub(crate) const ROUTE_CACHE_BYTES: usize = 32 * MIB;
/// Longer topics are neither cached nor given an alias.
pub(crate) const REMEMBERED_TOPIC_BYTES: usize = 512;

/// Retained messages examined while their lock is held once.
pub(crate) const REPLAY_STEPS: usize = 256;
/// Waiting for that lock can take a millisecond, which is about so many steps.
pub(crate) const CONTENTION_STEPS: usize = 8192;
/// Reading this much of a topic takes as long as another such step.
pub(crate) const REPLAY_STEP_BYTES: usize = 32;

/// What a session and its connection cost besides their strings.
pub(crate) const SESSION_BYTES: usize = 640;
/// What a subscription costs besides its filter.
pub(crate) const SUBSCRIPTION_BYTES: usize = 128;
/// What a shared one may cost on top of that, for a group of its own.
pub(crate) const GROUP_BYTES: usize = 768;
/// What each level of a filter with wildcards may cost in the trie.
pub(crate) const FILTER_LEVEL_BYTES: usize = 80;

/// One client's filters may average this, or its move or restoration would stall its worker.
pub(crate) const FILTER_ALLOWANCE_BYTES: usize = KIB;
/// They may always take this together, however few are allowed.
pub(crate) const LEAST_ALLOWANCE_BYTES: usize = 4 * MIB;

/// A connected client may hold at least this much in the ordinary course of its traffic.
pub(crate) const PASSING_BYTES: usize = OUTPUT_BYTES;

/// The work of freeing memory in one turn, unless the limit is exceeded by much.
pub(crate) const SHED_WORK: usize = TURN_WORK / 4;
/// The longest that heavy connections wait while memory is freed, and that one survey's list of
/// holders is used.
pub(crate) const LONGEST_SHED_MS: u64 = 250;
/// How long the broker stays over `memory_limit` after finding nothing to free, before it looks again.
pub(crate) const SURVEY_PAUSE_MS: u64 = 100;

/// The least time between two log lines about one client's drops for one cause.
pub(crate) const DROP_REPORT_MS: u64 = 30_000;
/// Lines of one kind that a worker logs in that time, where every client could cause one.
pub(crate) const LINES_PER_REPORT: usize = 32;
/// Characters of a client's text that a log line shows.
pub(crate) const LOGGED_CHARS: usize = 256;
/// A longer client id gets no topics of `sys_client_events`, whose state would outweigh its session.
pub(crate) const ANNOUNCED_ID_BYTES: usize = 256;

/// Addresses or clients that a table of failed logins, meters or takeovers is sure to remember. It
/// holds at most twice as many, in at most about 4 MiB.
pub(crate) const REMEMBERED_PEERS: usize = 28_000;
/// Bans from the embedding program, and apart from them bans for failed logins.
pub(crate) const BANS: usize = 65_536;
/// The least time between two searches of a worker's connections for banned ones.
pub(crate) const BAN_SEARCH_MS: u64 = 1000;
/// A client that has been quiet may send at once what its rates allow in this time.
pub(crate) const RATE_BURST_MS: u64 = 1000;
/// One read from a client that has a rate, and so about the most that waits in memory for it.
pub(crate) const PACED_READ_BYTES: usize = 16 * KIB;
/// The longest that a client waits for what another id has sent under its user name and address.
pub(crate) const INHERITED_WAIT_MS: u64 = 5000;
/// So many takeovers of one client id in this time are a fight. One device on a bad link makes fewer.
pub(crate) const RIVALRY_TAKEOVERS: usize = 3;
pub(crate) const RIVALRY_MS: u64 = 60_000;

/// One worker's changes that are not yet safe, beyond which the clients that add to them are paused.
pub(crate) const JOURNAL_BYTES: usize = 16 * MIB;
/// What a stored queue keeps in memory while its client is online. The rest is on disk only.
pub(crate) const ONLINE_HEAD_BYTES: usize = MIB;
/// The same while it is offline: enough for a short absence to need no read.
pub(crate) const OFFLINE_HEAD_BYTES: usize = 16 * KIB;
/// What is read back from a stored queue at a time.
pub(crate) const PAGE_BYTES: usize = 128 * KIB;
/// Pages that one worker awaits at a time, when a whole fleet returns at once.
pub(crate) const PAGES_AWAITED: usize = 256;
/// What a message takes on disk besides its topic, properties and payload.
pub(crate) const STORED_OVERHEAD_BYTES: u64 = 32;
/// How often a store that refuses messages is searched for expired ones.
pub(crate) const SWEEP_MS: u64 = 2000;

/// What waits for one watcher of messages or packets. Beyond either, items are counted and skipped.
pub(crate) const FEED_ITEMS: usize = 2048;
pub(crate) const FEED_BYTES: usize = 2 * MIB;
/// What a watcher or a list is shown of one payload or packet.
pub(crate) const PREVIEW_BYTES: usize = 4 * KIB;
/// Ends of connections that a worker remembers for the console.
pub(crate) const DEPARTURES: usize = 1000;
/// Sessions that one turn looks at for a list.
#[cfg(feature = "console")]
pub(crate) const SCAN_STEPS: usize = 2048;

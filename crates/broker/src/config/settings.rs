//! What a configuration says, once it has been read and its defaults applied.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use dunlin_codec::{QoS, Version};

use super::access::ALL_VERSIONS;
use super::{
    AbuseSettings, Bridge, ClusterSettings, ConsoleSettings, IdentitySettings, Operations, Rates,
    TlsSettings, WebSettings,
};
use crate::bans::AddressRange;
use crate::hooks::SharedHooks;

/// Starts the client ids of the program that embeds the broker.
pub(crate) const IN_PROCESS_ID_PREFIX: &str = "in-process-";

/// A complete, checked configuration.
///
/// The default listens on loopback port 1883 and admits anonymous clients; [`Config::builder`]
/// makes any other.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub(crate) listeners: Vec<Listener>,
    pub(crate) bridges: Vec<Bridge>,
    pub(crate) limits: Limits,
    pub(crate) abuse: AbuseSettings,
    pub(crate) operations: Operations,
    pub(crate) console: Option<ConsoleSettings>,
    pub(crate) cluster: Option<ClusterSettings>,
    pub(crate) worker_threads: usize,
    pub(crate) connection_messages: bool,
    pub(crate) tcp_nodelay: bool,
    pub(crate) retain_available: bool,
    pub(crate) queue_qos0_messages: bool,
    pub(crate) upgrade_outgoing_qos: bool,
    pub(crate) allow_duplicate_messages: bool,
    /// `retain_expiry_interval`
    pub(crate) retained_sweep_secs: Option<u32>,
    pub(crate) queue_full_policy: QueueFullPolicy,
    /// The first rule whose filter matches decides.
    pub(crate) default_message_expiry: Vec<ExpiryRule>,
    pub(crate) persistence: Option<Persistence>,
    pub(crate) clientid_prefix: Option<String>,
    pub(crate) check_retain_source: bool,
    pub(crate) hooks: Option<SharedHooks>,
    pub(crate) user: Option<String>,
    pub(crate) warnings: Vec<String>,
}

impl Config {
    /// What is valid but unlikely to do what its writer meant, one line each, ready for a log.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

/// Where clients connect, and the rules for those that connect there.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Listener {
    pub(crate) address: ListenAddress,
    /// The one network device that it takes connections from.
    pub(crate) interface: Option<String>,
    pub(crate) allow_anonymous: bool,
    pub(crate) allow_zero_length_clientid: bool,
    pub(crate) auto_id_prefix: String,
    pub(crate) max_connections: usize,
    /// Empty allows any.
    pub(crate) allowed_addresses: Vec<AddressRange>,
    pub(crate) rates: Rates,
    pub(crate) max_qos: QoS,
    /// Topic aliases accepted from a client.
    pub(crate) max_topic_alias: u16,
    /// Topic aliases used towards a client.
    pub(crate) max_topic_alias_broker: u16,
    pub(crate) use_username_as_clientid: bool,
    pub(crate) versions: Vec<Version>,
    pub(crate) mount_point: Option<Arc<str>>,
    pub(crate) identity: IdentitySettings,
    pub(crate) tls: TlsSettings,
    pub(crate) web: WebSettings,
}

impl Config {
    /// The listener with this number. Any other number is the embedding program's.
    pub(crate) fn listener(&self, id: usize) -> &Listener {
        static IN_PROCESS: LazyLock<Listener> = LazyLock::new(Listener::in_process);
        self.listeners.get(id).unwrap_or_else(|| &IN_PROCESS)
    }
}

impl Listener {
    pub(crate) fn has_socket_of(&self, other: &Self) -> bool {
        self.address == other.address && self.interface == other.interface
    }

    /// The rules for the program that embeds the broker. Nothing is bound to this address.
    fn in_process() -> Self {
        Self {
            address: ListenAddress::Unix(PathBuf::new()),
            interface: None,
            allow_anonymous: true,
            allow_zero_length_clientid: true,
            auto_id_prefix: IN_PROCESS_ID_PREFIX.into(),
            max_connections: usize::MAX,
            allowed_addresses: Vec::new(),
            rates: Rates::default(),
            max_qos: QoS::ExactlyOnce,
            max_topic_alias: 0,
            max_topic_alias_broker: 0,
            use_username_as_clientid: false,
            versions: ALL_VERSIONS.into(),
            mount_point: None,
            identity: IdentitySettings::default(),
            tls: TlsSettings::default(),
            web: WebSettings::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ListenAddress {
    Tcp { host: Host, port: u16, family: Option<Family> },
    Unix(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Host {
    /// Every address of the machine.
    Any,
    /// 127.0.0.1 and ::1.
    Loopback,
    /// A host name or a bare address.
    Named(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Ipv4,
    Ipv6,
}

/// The operator's limits. "No limit" is the type's largest value, so a check is one comparison.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    pub(crate) max_inflight_messages: u16,
    pub(crate) max_inflight_bytes: usize,
    pub(crate) max_queued_messages: usize,
    pub(crate) max_queued_bytes: usize,
    /// Takes the place of `max_queued_bytes` for a session whose queue is on disk.
    pub(crate) max_stored_queue_bytes: u64,
    /// The option that limits all that is stored.
    pub(crate) quota_option: &'static str,
    pub(crate) max_packet_bytes: usize,
    pub(crate) max_payload_bytes: usize,
    pub(crate) memory_bytes: usize,
    pub(crate) max_retained_bytes: usize,
    pub(crate) max_subscriptions_per_client: usize,
    pub(crate) max_topic_levels: usize,
    pub(crate) global_max_connections: usize,
    pub(crate) global_max_clients: usize,
    pub(crate) max_keepalive_secs: Option<u16>,
    pub(crate) max_session_expiry_secs: u32,
    pub(crate) connect_timeout_secs: u32,
}

/// Where and how the store is kept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Persistence {
    pub(crate) dir: PathBuf,
    /// Mosquitto's database, which fills a new store. It need not exist.
    pub(crate) import_file: Option<PathBuf>,
    /// `None` syncs before every acknowledgement.
    pub(crate) sync_secs: Option<u32>,
    /// `None` leaves the quota to the size of the disk.
    pub(crate) max_bytes: Option<u64>,
}

/// Which message gives way when a session's queue is full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QueueFullPolicy {
    DropNewest,
    DropOldest,
}

/// The lifetime of messages on matching topics that carry none of their own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExpiryRule {
    pub(crate) filter: String,
    pub(crate) secs: u32,
}

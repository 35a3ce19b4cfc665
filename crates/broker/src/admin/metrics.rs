//! `/metrics`. No label names a client or a topic, so the number of series does not grow with them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use super::error::Answer;
use super::state::{Admin, State};
use crate::bridge::LinkState;
use crate::engine::report::Drops;
use crate::engine::{Count, Statistics};
use crate::journal::SyncTimes;

/// Every collector reads this, and some do not read OpenMetrics. The encoder writes it too, as long
/// as there is no info metric and a counter is described by its whole name.
const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Each gets `_total` after its name.
const COUNTERS: [(&str, &str, Count); 9] = [
    ("dunlin_messages_received", "PUBLISH packets from clients.", Count::PublishesReceived),
    ("dunlin_messages_sent", "PUBLISH packets to clients.", Count::PublishesSent),
    ("dunlin_packets_received", "Packets from clients.", Count::PacketsReceived),
    ("dunlin_packets_sent", "Packets to clients.", Count::PacketsSent),
    ("dunlin_received_bytes", "MQTT's bytes from clients.", Count::BytesReceived),
    ("dunlin_sent_bytes", "MQTT's bytes to clients.", Count::BytesSent),
    ("dunlin_connections_accepted", "Sockets that were accepted.", Count::Sockets),
    ("dunlin_logins", "CONNECT packets that were accepted or refused.", Count::Logins),
    ("dunlin_sessions_expired", "Sessions that expired while offline.", Count::SessionsExpired),
];

pub(super) async fn metrics(admin: State) -> Answer<impl IntoResponse> {
    let scrape = Scrape { all: admin.statistics().await?, admin: admin.0 };
    let (mut registry, mut body) = (Registry::default(), String::new());
    registry.register_collector(Box::new(scrape));
    text::encode(&mut body, &registry).expect("a string takes any text");
    Ok(([(CONTENT_TYPE, FORMAT)], body))
}

struct Scrape {
    admin: Arc<Admin>,
    all: Arc<Statistics>,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let out = &mut Out(encoder);
        self.traffic(out)?;
        self.holdings(out)?;
        self.links(out)?;
        self.storage(out)
    }
}

impl Scrape {
    fn traffic(&self, out: &mut Out<'_>) -> fmt::Result {
        let version = [(env!("CARGO_PKG_VERSION"), 1)];
        out.gauges("dunlin_build_info", "The version that is running.", "version", version)?;
        out.gauge("dunlin_uptime_seconds", "The time since the start.", self.all.uptime_ms / 1000)?;
        for (name, help, count) in COUNTERS {
            out.single(
                &format!("{name}_total"),
                help,
                MetricType::Counter,
                self.all.counts[count],
            )?;
        }
        let limits = self.admin.policy().config.limits;
        out.family(
            "dunlin_messages_dropped_total",
            "Messages that were dropped or refused.",
            MetricType::Counter,
            "cause",
            Drops::all(&self.all.dropped, &limits).map(|drops| (drops.cause, drops.count)),
        )
    }

    fn holdings(&self, out: &mut Out<'_>) -> fmt::Result {
        let (all, limit_bytes) = (&self.all, self.admin.policy().config.limits.memory_bytes);
        let sessions = [("online", all.online_sessions), ("offline", all.offline_sessions)];
        out.gauges("dunlin_sessions", "Clients, and sessions without one.", "state", sessions)?;
        let subscriptions = [("plain", all.subscriptions), ("shared", all.shared_subscriptions)];
        out.gauges("dunlin_subscriptions", "Subscriptions.", "kind", subscriptions)?;
        out.gauge(
            "dunlin_queued_messages",
            "Messages that wait or are in flight.",
            all.held.messages,
        )?;
        out.gauge("dunlin_queued_bytes", "What those take, in memory or on disk.", all.held.bytes)?;
        out.gauge("dunlin_retained_messages", "Retained messages.", all.retained.messages)?;
        out.gauge(
            "dunlin_retained_bytes",
            "What counts towards max_retained_bytes.",
            all.retained.bytes,
        )?;
        out.gauge(
            "dunlin_memory_used_bytes",
            "What counts towards memory_limit.",
            all.memory_bytes,
        )?;
        out.gauge("dunlin_memory_limit_bytes", "The value of memory_limit.", limit_bytes as u64)
    }

    fn links(&self, out: &mut Out<'_>) -> fmt::Result {
        let (broker, in_force) = (&self.admin.broker, self.admin.broker.reloader.in_force());
        let listeners =
            || (0..in_force.transports.len()).map(|at| (at, broker.shared.listener_name(at)));
        let connections =
            listeners().map(|(at, name)| (name, broker.shared.connections_on(at) as u64));
        out.gauges("dunlin_connections", "Open connections.", "listener", connections)?;

        let secs =
            |time: SystemTime| time.duration_since(UNIX_EPOCH).map_or(0, |age| age.as_secs());
        let of_console =
            in_force.keys.as_ref().and_then(|keys| keys.tls.as_ref()?.server().expiry());
        let expiries =
            listeners().map(|(at, name)| (name, in_force.transports[at].certificate_expiry()));
        let expiries = expiries.chain([("console".into(), of_console)]);
        out.gauges(
            "dunlin_certificate_expiry_timestamp_seconds",
            "When the first of a listener's certificates expires.",
            "listener",
            expiries.filter_map(|(name, expiry)| Some((name, secs(expiry?)))),
        )?;

        let bridges = broker.bridges.statuses().into_iter();
        let links = bridges.map(|one| (one.name, u64::from(one.state == LinkState::Connected)));
        out.gauges("dunlin_bridge_connected", "Whether a bridge has its link.", "bridge", links)
    }

    fn storage(&self, out: &mut Out<'_>) -> fmt::Result {
        let Some(room) = &self.admin.broker.shared.room else { return Ok(()) };
        out.gauge(
            "dunlin_store_used_bytes",
            "The live data in the store.",
            room.used_bytes.load(Relaxed),
        )?;
        out.gauge(
            "dunlin_store_quota_bytes",
            "What live data may take up.",
            room.limit_bytes.load(Relaxed),
        )?;
        out.gauge(
            "dunlin_store_full",
            "Whether the store refuses messages.",
            room.is_full.load(Relaxed).into(),
        )?;
        if let Some(standing) = &self.admin.broker.shared.standing {
            let has_lease = standing.has_lease(self.admin.broker.clock.now());
            return out.gauge(
                "dunlin_cluster_ready",
                "Whether this node is a member with a quorum.",
                has_lease.into(),
            );
        }
        let SyncTimes { total, counts } = *room.syncs.lock();
        let buckets = Vec::from_iter(SyncTimes::BOUNDS_SECS.into_iter().zip(counts));
        let (name, help) =
            ("dunlin_store_sync_duration_seconds", "The time to write and sync the log.");
        let mut histogram = out.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        histogram.encode_histogram::<NoLabelSet>(
            total.as_secs_f64(),
            counts.iter().sum(),
            &buckets,
            None,
        )
    }
}

struct Out<'a>(DescriptorEncoder<'a>);

impl Out<'_> {
    fn gauge(&mut self, name: &str, help: &str, value: u64) -> fmt::Result {
        self.single(name, help, MetricType::Gauge, value)
    }

    fn gauges(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, u64)>,
    ) -> fmt::Result {
        self.family(name, help, MetricType::Gauge, label, values)
    }

    /// A value is written as a gauge's is, since that adds nothing to the name.
    fn single(&mut self, name: &str, help: &str, kind: MetricType, value: u64) -> fmt::Result {
        self.0.encode_descriptor(name, help, None, kind)?.encode_gauge(&signed(value))
    }

    fn family(
        &mut self,
        name: &str,
        help: &str,
        kind: MetricType,
        label: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, u64)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        values.into_iter().try_for_each(|(text, value)| {
            family.encode_family(&[(label, text.as_ref())])?.encode_gauge(&signed(value))
        })
    }
}

/// A gauge has 63 bits, and "no limit" has 64.
fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

//! The options of a bridge.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use dunlin_codec::{TopicName, Version};

use super::{BridgeOptions, BridgeTopic, Password, RemoteAddress, RestartTimeout, StartType};
use crate::config::Host;
use crate::config::draft::set_once;
use crate::config::options::{Action, SWITCH, Spec, Unset, none, store};
use crate::config::report::Quoted;
use crate::config::tls::{is_tls13_only, tls12_ciphers, tls13_ciphers};
use crate::config::value::{Parsed, Value};

const DEFAULT_PORT: u16 = 1883;
const MIN_KEEP_ALIVE_SECS: u16 = 5;

pub(in crate::config) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["connection"],
        syntax: "NAME",
        unset: Unset::Means { prose: "no bridge", example: "cloud" },
        help: "Begins a bridge to another broker; may be repeated. It needs an `address` and at \
            least one `topic`.",
        action: Action::Global(|draft, value| {
            draft.bridges.open(value.word(), draft.report.place.clone())
        }),
    },
    Spec {
        names: &["address", "addresses"],
        syntax: "HOST[:PORT]...",
        unset: none("mqtt.example.com:8883"),
        help: "The remote broker, and any that stand in for it. The default port is 1883. An IPv6 \
            address needs a port or brackets.",
        action: Action::Bridge(|bridge, value| {
            if !bridge.addresses.is_empty() {
                return Err("was given earlier; put all addresses on one line".to_owned());
            }
            // Mosquitto 2.0 overlooks a comma after a port, so files have them.
            let words = value.all()?.split_whitespace();
            let addresses = words.map(|word| address(word.trim_end_matches(',')));
            store(&mut bridge.addresses, addresses.collect::<Parsed<_>>()?)
        }),
    },
    Spec {
        names: &["round_robin"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "If true, all addresses are equal. If false, the bridge goes back to the first as \
            soon as that answers, which it tries every 5 seconds.",
        action: Action::Bridge(|bridge, value| store(&mut bridge.round_robin, value.switch()?)),
    },
    Spec {
        names: &["topic"],
        syntax: "PATTERN [out|in|both [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]]",
        unset: none("sensors/# out 1 \"\" site-7/"),
        help: "What to forward; may be repeated. Unless stated, it goes out at QoS 0. A message \
            loses the prefix of the side that it leaves and gains the other. `\"\"` is empty.",
        action: Action::Bridge(|bridge, value| {
            bridge.topics.push(BridgeTopic::parse(value.verbatim()?)?);
            Ok(())
        }),
    },
    Spec {
        names: &["bridge_protocol_version"],
        syntax: "mqttv31|mqttv311|mqttv50",
        unset: Unset::Is("mqttv311"),
        help: "The version of MQTT. If the remote broker refuses 5.0, the bridge speaks 3.1.1.",
        action: Action::Bridge(|bridge, value| {
            let version = value.keyword(&[
                ("mqttv31", Version::V3_1),
                ("mqttv311", Version::V3_1_1),
                ("mqttv50", Version::V5),
            ])?;
            store(&mut bridge.version, version)
        }),
    },
    Spec {
        names: &["try_private"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Before 5.0, announces a bridge, so that the remote broker sends no message back and \
            keeps retain flags. Turn it off for one that just closes the connection.",
        action: Action::Bridge(|bridge, value| store(&mut bridge.try_private, value.switch()?)),
    },
    Spec {
        names: &["remote_clientid", "clientid"],
        syntax: "ID",
        unset: Unset::Means { prose: "the host's name, a dot and the bridge's", example: "site-7" },
        help: "The client id at the remote broker.",
        action: Action::Bridge(|one, value| set_text(&mut one.remote_client_id, value)),
    },
    Spec {
        names: &["remote_username", "username"],
        syntax: "NAME",
        unset: none("site-7"),
        help: "The user name at the remote broker.",
        action: Action::Bridge(|bridge, value| set_text(&mut bridge.username, value)),
    },
    Spec {
        names: &["remote_password", "password"],
        syntax: "PASSWORD",
        unset: none("secret"),
        help: "The password at the remote broker: the rest of the line, with any quotes and `#`.",
        action: Action::Bridge(|bridge, value| {
            set_once(&mut bridge.password, Password(value.verbatim()?.to_owned()))
        }),
    },
    Spec {
        names: &["cleansession"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "If true, the remote broker collects nothing for the bridge while the link is down.",
        action: Action::Bridge(|bridge, value| store(&mut bridge.is_clean, value.switch()?)),
    },
    Spec {
        names: &["local_cleansession"],
        syntax: SWITCH,
        unset: Unset::Means { prose: "as `cleansession`", example: "false" },
        help: "If true, this broker collects nothing for the bridge while the link is down.",
        action: Action::Bridge(|one, value| {
            store(&mut one.is_locally_clean, Some(value.switch()?))
        }),
    },
    Spec {
        names: &["local_clientid"],
        syntax: "ID",
        unset: Unset::Means { prose: "`local.` and the remote id", example: "local.site-7" },
        help: "The session that holds the bridge's queue. No client can connect under this id.",
        action: Action::Bridge(|one, value| set_text(&mut one.local_client_id, value)),
    },
    Spec {
        names: &["local_username"],
        syntax: "NAME",
        unset: none("bridge"),
        help: "Has no effect: a bridge needs no login here, and no ACL applies to it.",
        action: Action::Bridge(|_, value| value.verbatim().map(drop)),
    },
    Spec {
        names: &["local_password"],
        syntax: "PASSWORD",
        unset: none("secret"),
        help: "Has no effect, like `local_username`.",
        action: Action::Bridge(|_, value| value.verbatim().map(drop)),
    },
    Spec {
        names: &["keepalive_interval"],
        syntax: "SECONDS",
        unset: Unset::Is("60"),
        help: "The silence after which the bridge pings, 5 to 65535. Less counts as 5.",
        action: Action::Bridge(|bridge, value| {
            let secs = value.number(0..=u16::MAX)?;
            if secs < MIN_KEEP_ALIVE_SECS {
                value.doubt("raised to 5 seconds");
            }
            store(&mut bridge.keep_alive_secs, secs.max(MIN_KEEP_ALIVE_SECS))
        }),
    },
    Spec {
        names: &["start_type"],
        syntax: "automatic|lazy|once",
        unset: Unset::Is("automatic"),
        help: "`automatic` stays connected. `lazy` connects when `threshold` messages wait, and \
            leaves after `idle_timeout`. `once` never connects again after a failure.",
        action: Action::Bridge(|bridge, value| {
            let start = value.keyword(&[
                ("automatic", StartType::Automatic),
                ("lazy", StartType::Lazy),
                ("once", StartType::Once),
            ])?;
            store(&mut bridge.start, start)
        }),
    },
    Spec {
        names: &["threshold"],
        syntax: "COUNT",
        unset: Unset::Is("10"),
        help: "The waiting messages that make a lazy bridge connect.",
        action: Action::Bridge(|one, value| store(&mut one.threshold, at_least_one(value)?)),
    },
    Spec {
        names: &["idle_timeout"],
        syntax: "SECONDS",
        unset: Unset::Is("60"),
        help: "The time without a message after which a lazy bridge disconnects.",
        action: Action::Bridge(|one, value| {
            store(&mut one.idle_timeout_secs, at_least_one(value)?)
        }),
    },
    Spec {
        names: &["restart_timeout"],
        syntax: "SECONDS|BASE CAP [STABLE]",
        unset: Unset::Is("5 30"),
        help: "The pause before the next attempt: fixed, or random between BASE and three times the \
            last pause, up to CAP. It starts afresh after a connection that lasted STABLE seconds.",
        action: Action::Bridge(set_restart_timeout),
    },
    Spec {
        names: &["bridge_reload_type"],
        syntax: "lazy|immediate",
        unset: Unset::Is("lazy"),
        help: "When a reload has changed the bridge: whether that waits for its next connection, or \
            ends the present one.",
        action: Action::Bridge(|bridge, value| {
            let at_once = value.keyword(&[("lazy", false), ("immediate", true)])?;
            store(&mut bridge.reloads_at_once, at_once)
        }),
    },
    Spec {
        names: &["notifications"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Retains `1` on both brokers while the link is up, and `0` while it is down.",
        action: Action::Bridge(|bridge, value| store(&mut bridge.notifies, value.switch()?)),
    },
    Spec {
        names: &["notifications_local_only"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Tells only this broker.",
        action: Action::Bridge(|one, value| store(&mut one.notifies_locally_only, value.switch()?)),
    },
    Spec {
        names: &["notification_topic"],
        syntax: "TOPIC",
        unset: Unset::Means {
            prose: "`$SYS/broker/connection/REMOTE_CLIENTID/state`",
            example: "bridges/site-7",
        },
        help: "The topic of the notifications, on both brokers.",
        action: Action::Bridge(|bridge, value| {
            let topic = value.text()?;
            TopicName::new(topic).map_err(|why| format!("{} is no topic: {why}", Quoted(topic)))?;
            set_once(&mut bridge.notification_topic, topic.to_owned())
        }),
    },
    Spec {
        names: &["bridge_attempt_unsubscribe"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Unsubscribes from each `out` topic at the remote broker, in case it once came in.",
        action: Action::Bridge(|bridge, value| store(&mut bridge.unsubscribes, value.switch()?)),
    },
    Spec {
        names: &["bridge_outgoing_retain"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "If false, nothing is sent with the retain flag, for a broker that refuses it.",
        action: Action::Bridge(|one, value| store(&mut one.sends_retain_flag, value.switch()?)),
    },
    Spec {
        names: &["bridge_max_packet_size"],
        syntax: "SIZE",
        unset: Unset::Is("0"),
        help: "A message that would make a larger packet is dropped and logged. 0 is no limit.",
        action: Action::Bridge(|one, value| store(&mut one.max_packet_bytes, value.byte_limit()?)),
    },
    Spec {
        names: &["bridge_receive_maximum"],
        syntax: "COUNT",
        unset: Unset::Means { prose: "as `max_inflight_messages`", example: "100" },
        help: "In 5.0, the unacknowledged messages that the remote broker may send, 1 to 65535.",
        action: Action::Bridge(|bridge, value| {
            store(&mut bridge.receive_maximum, Some(value.number(1..=u16::MAX)?))
        }),
    },
    Spec {
        names: &["bridge_session_expiry_interval"],
        syntax: "SECONDS",
        unset: Unset::Means { prose: "for ever, or 0 with `cleansession true`", example: "86400" },
        help: "In 5.0, how long the remote broker keeps the session while the link is down.",
        action: Action::Bridge(|bridge, value| {
            store(&mut bridge.session_expiry_secs, Some(value.number(0..=u32::MAX)?))
        }),
    },
    Spec {
        names: &["bridge_max_topic_alias"],
        syntax: "COUNT",
        unset: Unset::Is("10"),
        help: "In 5.0, the topic aliases to use in each direction, 0 to 65535.",
        action: Action::Bridge(|bridge, value| {
            store(&mut bridge.max_topic_alias, value.number(0..=u16::MAX)?)
        }),
    },
    Spec {
        names: &["bridge_bind_address"],
        syntax: "ADDRESS",
        unset: Unset::Means { prose: "any", example: "192.0.2.7" },
        help: "The IP address of this machine to connect from.",
        action: Action::Bridge(|bridge, value| {
            let word = value.word()?;
            let not_one = |_| format!("expected an IP address, found {}", Quoted(word));
            set_once(&mut bridge.source_address, word.parse::<IpAddr>().map_err(not_one)?)
        }),
    },
    Spec {
        names: &["bridge_tcp_keepalive"],
        syntax: "IDLE INTERVAL COUNT",
        unset: Unset::Means { prose: "off", example: "60 10 3" },
        help: "Has TCP probe a link that has been idle for IDLE seconds: COUNT times, INTERVAL \
            seconds apart.",
        action: Action::Bridge(|bridge, value| {
            // The most that Linux takes.
            match numbers(value, 1..=32_767)?[..] {
                [idle, interval, count @ ..=127] => store(
                    &mut bridge.tcp_keepalive,
                    Some([idle, interval, count].map(|n| n as u16)),
                ),
                _ => Err("expected two times and a count up to 127, as in `60 10 3`".to_owned()),
            }
        }),
    },
    Spec {
        names: &["bridge_tcp_user_timeout"],
        syntax: "MILLISECONDS",
        unset: Unset::Is("0"),
        help: "On Linux, gives up a link whose data TCP has not acknowledged for this long. 0 leaves \
            that to the system.",
        action: Action::Bridge(|bridge, value| {
            let ms = value.number(0..=i32::MAX as u32)?;
            store(&mut bridge.tcp_user_timeout_ms, (ms > 0).then_some(ms))
        }),
    },
    Spec {
        names: &["bridge_cafile"],
        syntax: "PATH",
        unset: Unset::Means { prose: "no TLS", example: "/etc/dunlin/certs/cloud-ca.crt" },
        help: "Switches TLS on, with the CAs that the remote broker's certificate may come from, in \
            PEM. This and the other TLS files are read again for each connection.",
        action: Action::Bridge(|bridge, value| set_path(&mut bridge.tls.ca_file, value)),
    },
    Spec {
        names: &["bridge_capath"],
        syntax: "PATH",
        unset: Unset::Means { prose: "no TLS", example: "/etc/ssl/certs" },
        help: "The same with a folder of CAs, prepared with `openssl rehash`.",
        action: Action::Bridge(|bridge, value| set_path(&mut bridge.tls.ca_dir, value)),
    },
    Spec {
        names: &["bridge_tls_use_os_certs"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "The same with the system's CAs.",
        action: Action::Bridge(|one, value| store(&mut one.tls.uses_system_roots, value.switch()?)),
    },
    Spec {
        names: &["bridge_certfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/site-7.crt"),
        help: "The certificate to show to the remote broker, in PEM.",
        action: Action::Bridge(|bridge, value| set_path(&mut bridge.tls.certificate, value)),
    },
    Spec {
        names: &["bridge_keyfile"],
        syntax: "PATH",
        unset: none("/etc/dunlin/certs/site-7.key"),
        help: "The private key for `bridge_certfile`, in PEM and without a passphrase.",
        action: Action::Bridge(|bridge, value| set_path(&mut bridge.tls.key, value)),
    },
    Spec {
        names: &["bridge_insecure"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Accepts a certificate for any name. Whoever has one from a trusted CA can then pose as \
            the remote broker.",
        action: Action::Bridge(|one, value| store(&mut one.tls.skips_name_check, value.switch()?)),
    },
    Spec {
        names: &["bridge_require_ocsp"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "The remote broker must staple a current OCSP response that calls its certificate good.",
        action: Action::Bridge(|one, value| store(&mut one.tls.requires_ocsp, value.switch()?)),
    },
    Spec {
        names: &["bridge_tls_version"],
        syntax: "tlsv1.2|tlsv1.3",
        unset: Unset::Is("tlsv1.2"),
        help: "The oldest version of TLS that is accepted. `tlsv1.1` counts as `tlsv1.2`.",
        action: Action::Bridge(|bridge, value| {
            store(&mut bridge.tls.is_tls13_only, is_tls13_only(value)?)
        }),
    },
    Spec {
        names: &["bridge_ciphers"],
        syntax: "LIST",
        unset: Unset::Means { prose: "ECDHE with AES-GCM or ChaCha20", example: "ECDHE+AESGCM" },
        help: "The cipher suites for TLS 1.2, as for `ciphers`.",
        action: Action::Bridge(|bridge, value| {
            set_once(&mut bridge.tls.tls12_ciphers, tls12_ciphers(value)?)
        }),
    },
    Spec {
        names: &["bridge_ciphers_tls1.3"],
        syntax: "LIST",
        unset: Unset::Means { prose: "AES-GCM and ChaCha20", example: "TLS_AES_256_GCM_SHA384" },
        help: "The cipher suites for TLS 1.3, as for `ciphers_tls1.3`.",
        action: Action::Bridge(|bridge, value| {
            set_once(&mut bridge.tls.tls13_ciphers, tls13_ciphers(value)?)
        }),
    },
    Spec {
        names: &["bridge_alpn"],
        syntax: "NAME",
        unset: none("x-amzn-mqtt-ca"),
        help: "The protocol to ask for by ALPN.",
        action: Action::Bridge(|bridge, value| set_text(&mut bridge.tls.alpn, value)),
    },
];

fn set_text(slot: &mut Option<String>, value: &mut Value) -> Parsed<()> {
    set_once(slot, value.text()?.to_owned())
}

fn set_path(slot: &mut Option<PathBuf>, value: &mut Value) -> Parsed<()> {
    set_once(slot, value.path()?)
}

/// Mosquitto raises 0 to 1.
fn at_least_one(value: &mut Value) -> Parsed<u32> {
    Ok(value.number(0..=u32::MAX)?.max(1))
}

fn numbers(value: &mut Value, range: RangeInclusive<u32>) -> Parsed<Vec<u32>> {
    value.all()?.split_whitespace().map(|word| Value::new(word).number(range.clone())).collect()
}

fn set_restart_timeout(bridge: &mut BridgeOptions, value: &mut Value) -> Parsed<()> {
    let (base_secs, cap_secs, stable_secs) = match numbers(value, 0..=u32::MAX)?[..] {
        [secs] => (secs, secs, 0),
        [base, cap] => (base, cap, 0),
        [base, cap, stable] => (base, cap, stable),
        _ => return Err("expected one to three numbers of seconds, as in `5 30`".to_owned()),
    };
    if cap_secs < base_secs {
        return Err(format!("the cap {cap_secs} is less than the base {base_secs}"));
    }
    // Without any pause, a bridge would hammer a broker that refuses it.
    let (base_secs, cap_secs) = (base_secs.max(1), cap_secs.max(1));
    store(&mut bridge.restart, RestartTimeout { base_secs, cap_secs, stable_secs })
}

/// The port follows the last colon, so `::1:1883` is port 1883 of `::1`.
fn address(word: &str) -> Parsed<RemoteAddress> {
    if word.contains(['/', '@']) {
        return Err("expected `HOST:PORT`, without a scheme, a login or a path".to_owned());
    }
    let (host, port) = match word.rsplit_once(':').filter(|_| !word.ends_with(']')) {
        Some((host, port)) => (host, Value::new(port).number(1..=u16::MAX)?),
        None => (word, DEFAULT_PORT),
    };
    match Value::new(host).host() {
        Ok(Host::Named(host)) => Ok(RemoteAddress { host, port }),
        _ => Err(format!("expected `HOST:PORT`, found {}", Quoted(word))),
    }
}

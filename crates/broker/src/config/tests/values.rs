//! Single lines: names, values and the ways people mistype them.

use std::collections::HashSet;

use dunlin_codec::QoS;

use super::*;

#[test]
fn every_option_reaches_its_field() {
    let read = config(
        "user broker\nworker_threads 3\nconnection_messages false\nset_tcp_nodelay 0
        retain_available false\nqueue_qos0_messages true\nupgrade_outgoing_qos 1
        queue_full_policy drop_oldest\ndefault_message_expiry a/# 60
        persistent_client_expiration 2h\nmemory_limit 8MiB\nmax_retained_bytes 1001
        max_queued_bytes 1002\nmax_queued_messages 1003\nmax_inflight_messages 1004
        max_inflight_bytes 1005\nmax_packet_size 1006\nmessage_size_limit 1007
        global_max_connections 1008\nmax_subscriptions_per_client 1009\nmax_topic_levels 1010
        max_keepalive 1011\nconnect_timeout 1012
global_max_clients 1013
        allow_anonymous true\nallow_zero_length_clientid false\nauto_id_prefix my id-
        listener 1884 example.org\nprotocol mqtt\nsocket_domain ipv6\nmax_connections 5
        maximum_qos 1\nmax_topic_alias 6\nmax_topic_alias_broker 7",
    );
    let address =
        ListenAddress::Tcp { host: named("example.org"), port: 1884, family: Some(Family::Ipv6) };
    let expected = Config {
        listeners: vec![Listener {
            address,
            allow_anonymous: true,
            allow_zero_length_clientid: false,
            auto_id_prefix: "my id-".into(),
            max_connections: 5,
            max_qos: QoS::AtLeastOnce,
            max_topic_alias: 6,
            max_topic_alias_broker: 7,
            ..Config::default().listeners.remove(0)
        }],
        limits: Limits {
            memory_bytes: 8 << 20,
            max_retained_bytes: 1001,
            max_queued_bytes: 1002,
            max_stored_queue_bytes: 1002,
            quota_option: "persistence_max_bytes",
            max_queued_messages: 1003,
            max_inflight_messages: 1004,
            max_inflight_bytes: 1005,
            max_packet_bytes: 1006,
            max_payload_bytes: 1007,
            global_max_connections: 1008,
            global_max_clients: 1013,
            max_subscriptions_per_client: 1009,
            max_topic_levels: 1010,
            max_keepalive_secs: Some(1011),
            connect_timeout_secs: 1012,
            max_session_expiry_secs: 7200,
        },
        worker_threads: 3,
        connection_messages: false,
        tcp_nodelay: false,
        retain_available: false,
        queue_qos0_messages: true,
        upgrade_outgoing_qos: true,
        queue_full_policy: QueueFullPolicy::DropOldest,
        default_message_expiry: vec![ExpiryRule { filter: "a/#".into(), secs: 60 }],
        persistence: None,
        user: Some("broker".into()),
        warnings: Vec::new(),
        ..Config::default()
    };
    assert_eq!(read, expected);
}

#[test]
fn no_name_is_listed_twice() {
    let mut seen = HashSet::new();
    for name in options::names().chain(unsupported::names()) {
        assert!(seen.insert(name), "{name}");
    }
}

#[test]
fn a_size_has_many_exact_spellings() {
    let spellings = [
        "2097152",
        "+2097152",
        "02097152",
        "0x200000",
        "2MiB",
        "2 mib",
        "2048KiB",
        "2097152B",
        "2097152 # 2 MB",
        "2097152# note",
        "2MiB ; note",
        "2097152 // note",
    ];
    for spelling in spellings {
        let read = config(&format!("max_queued_bytes {spelling}"));
        assert_eq!((read.limits.max_queued_bytes, read.warnings.len()), (2 << 20, 0), "{spelling}");
    }
}

#[test]
fn a_number_is_never_read_in_part() {
    for value in ["10k", "1,000", "1.000", "1 000", "1\u{a0}000", "1_000", "1e3", "5 minutes", "x"]
    {
        assert_refused(&format!("max_queued_messages {value}"), "plain digits");
        assert_refused(&format!("max_keepalive {value}"), "plain digits");
        assert_refused(&format!("max_queued_bytes {value}"), "plain digits");
    }
    assert_refused("max_packet_size 64MB", "such as `64MiB`");
    assert_refused("max_packet_size 64 M", "such as `64MiB`");
    assert_refused("max_packet_size 1.5MiB", "whole number");
    assert_refused("max_keepalive 060", "is 60 to Mosquitto 2.0 and 48 to 2.1");
    assert_refused(&format!("max_keepalive {}", "9".repeat(50)), "too large");
}

#[test]
fn values_out_of_range_are_refused() {
    assert_refused("worker_threads 0", "give 1 to 256");
    assert_refused("worker_threads 257", "give 1 to 256");
    assert_refused("max_qos 3", "give 0 to 2");
    assert_refused("listener 65536", "give 0 to 65535");
    assert_refused("max_inflight_messages 65536", "give 0 to 65535");
    assert_refused("max_queued_bytes -1KiB", "negative");
    assert_refused("max_packet_size 19", "at least 20");
    assert_refused("memory_limit 1048575", "at least `1MiB`");
    assert_refused(&format!("auto_id_prefix {}", "x".repeat(1025)), "longer than 1024 bytes");
}

#[test]
fn zero_lifts_a_limit() {
    let read = config(
        "max_inflight_messages 0\nmax_queued_bytes 0\nmax_queued_messages -5\nmax_packet_size 0\nmax_connections 0
        memory_limit 0\nmax_keepalive 5\nmax_keepalive 0",
    );
    assert_eq!(read.limits.max_inflight_messages, u16::MAX);
    assert_eq!(read.limits.max_queued_bytes, usize::MAX);
    assert_eq!(read.limits.max_queued_messages, usize::MAX);
    assert_eq!(read.limits.max_packet_bytes, 268_435_460);
    assert_eq!(read.limits.memory_bytes, usize::MAX);
    assert_eq!(read.limits.max_keepalive_secs, None);
    assert_eq!(read.listeners[0].max_connections, usize::MAX);
}

#[test]
fn the_retained_limit_follows_the_memory_limit() {
    let retained = |text| config(text).limits.max_retained_bytes;
    assert_eq!(retained("memory_limit 8MiB"), 2 << 20);
    assert_eq!(retained("max_retained_bytes 4MiB\nmemory_limit 8MiB"), 4 << 20);
    assert_eq!(retained("max_retained_bytes 0\nmemory_limit 8MiB"), 4 << 20);
    assert_refused("max_retained_bytes 5MiB\nmemory_limit 8MiB", "line 1: max_retained_bytes");
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_memory_limit_is_at_most_half_of_the_machine() {
    let meminfo = std::fs::read_to_string("/proc/meminfo").unwrap();
    let total_kib: u64 = meminfo.split_whitespace().nth(1).unwrap().parse().unwrap();
    let limit_bytes = Config::default().limits.memory_bytes as u64;
    assert!((draft::MIN_MEMORY_BYTES as u64 + 1..=total_kib * 512).contains(&limit_bytes));
}

#[test]
fn spans_need_a_unit() {
    let day = 86_400;
    for (span, secs) in [
        ("90s", 90),
        ("14 d", 14 * day),
        ("2w # note", 14 * day),
        ("2m", 60 * day),
        ("1y", 365 * day),
        ("200y", u32::MAX),
    ] {
        let read = config(&format!("persistent_client_expiration {span}"));
        assert_eq!(read.limits.max_session_expiry_secs, secs, "{span}");
    }
    assert_refused("persistent_client_expiration 14", "such as `14d`");
    assert_refused("persistent_client_expiration 5min", "m (months)");
    assert_refused("persistent_client_expiration 1d12h", "whole number");
    assert_refused("persistent_client_expiration 0d", "out of range");
}

#[test]
fn expiry_rules_add_up_and_their_filters_may_hold_spaces() {
    let read = config(
        "default_message_expiry living room/+/set   30 # 5 was too short
        default_message_expiry # 3600",
    );
    let rules = read.default_message_expiry.iter().map(|rule| (rule.filter.as_str(), rule.secs));
    assert_eq!(rules.collect::<Vec<_>>(), [("living room/+/set", 30), ("#", 3600)]);
    assert_refused("default_message_expiry a/#", "a topic filter and seconds");
    assert_refused("default_message_expiry 60 a/#", "whole number");
    assert_refused("default_message_expiry a/#/b 60", "is no topic filter");
    assert_refused("default_message_expiry $share/g/a 60", "leave out");
    assert_refused("default_message_expiry a 0", "out of range");
    assert_only(config("default_message_expiry a 3 600").warnings(), "for the filter `a 3`");
}

#[test]
fn listener_addresses() {
    for (value, address) in [
        ("1883", tcp(Host::Any, 1883)),
        ("1883 # plain", tcp(Host::Any, 1883)),
        ("1883 0.0.0.0 # plain", tcp(named("0.0.0.0"), 1883)),
        ("1883 ::", tcp(named("::"), 1883)),
        ("1883 [::1]", tcp(named("::1"), 1883)),
        ("1883 fe80::1%eth0", tcp(named("fe80::1%eth0"), 1883)),
        ("0", tcp(Host::Any, 0)),
        ("0 127.0.0.1", tcp(named("127.0.0.1"), 0)),
        ("0 127.0.0.1 for tests", tcp(named("127.0.0.1"), 0)),
        ("0 ::1", tcp(named("::1"), 0)),
        ("0 localhost", tcp(named("localhost"), 0)),
        #[cfg(unix)]
        ("0 mqtt.sock", ListenAddress::Unix("mqtt.sock".into())),
        #[cfg(unix)]
        ("0 /my run/mqtt#1 # note", ListenAddress::Unix("/my run/mqtt#1".into())),
    ] {
        assert_eq!(addresses(&config(&format!("listener {value}"))), [address], "{value}");
    }
    assert_refused("listener 127.0.0.1:1883", "`listener 1883 127.0.0.1`");
    assert_refused("listener 1883 8883", "one host name or IP address");
    assert_refused("listener 1 883", "one host name or IP address");
    assert_refused("listener 1883 /run/mqtt.sock", "`listener 0 PATH`");
}

#[test]
fn the_syntax_of_other_formats_gets_the_remedy() {
    for line in ["allow_anonymous = false", "allow_anonymous=false", "allow_anonymous: false"] {
        assert_refused(line, "allow_anonymous: remove the `");
    }
    for line in ["auto_id_prefix = x", "auto_id_prefix =x", "max_qos =1", "cluster_token = x"] {
        assert_refused(line, "remove the `=`");
    }
    for line in ["allow_anonymous \"true\"", "user 'me'", "auto_id_prefix “x”", "listener 0 \"/s\""]
    {
        assert_refused(line, "quotes");
    }
    assert_refused("allow_anonymous True", "expected `true` or `false`, found `True`");
    assert_refused("allow_anonymous", "a value is missing");
    assert_refused("allow_anonymous # true", "a value is missing");
    assert_refused("user me # not root", "move the note");
    assert_refused("; note", "a comment starts with `#`");
    assert_refused("[broker]", "no sections");
}

#[test]
fn words_after_a_switch_are_ignored_with_a_warning() {
    let read = config("retain_available false for now");
    assert!(!read.retain_available);
    assert_only(read.warnings(), "line 1: retain_available: `for now` after the value is ignored");
}

#[test]
fn an_unknown_name_gets_the_nearest_one() {
    assert_refused("alow_anonymous true", "did you mean `allow_anonymous`?");
    assert_refused("Listener 1883", "did you mean `listener`?");
    assert_refused("max-qos 1", "did you mean `max_qos`?");
    assert_refused("persistance true", "did you mean `persistence`?");
    assert_eq!(problems(Config::builder().text("zzz 1")), ["line 1: unknown option `zzz`"]);
}

#[test]
fn options_of_absent_features_are_refused_unless_they_change_nothing() {
    for line in ["psk_hint plant", "psk_file keys", "tls_keyform engine"] {
        assert_refused(line, "not supported by this version");
    }
    let harmless =
        "tls_keyform pem\nenable_control_api 0\nlog_dest stderr\nlog_timestamp true # later";
    assert_eq!(config(harmless), Config::default());
}

#[test]
fn an_option_for_mosquittos_internals_gets_one_notice_and_changes_nothing() {
    for line in [
        "enable_control_api true",
        "auth_plugin_deny_special_chars false",
        "retry_interval 20",
        "websockets_log_level 255",
        "dhparamfile dh.pem",
        "tls_engine pkcs11",
        "tls_engine_kpass_sha1 00ff",
    ] {
        let read = config(line);
        assert_only(read.warnings(), "has no effect");
        assert_eq!(Config { warnings: Vec::new(), ..read }, Config::default());
    }
}

#[test]
fn a_message_never_repeats_a_password() {
    for line in ["remote_password hunter2", "remote_password=hunter2", "remote_pasword=hunter2"] {
        let messages = problems(Config::builder().text(line));
        assert!(!messages.concat().contains("hunter2"), "{messages:?}");
    }
}

#[test]
fn a_setting_cannot_bring_in_a_second_line() {
    let builder = Config::builder().set("auto_id_prefix", "x\nallow_anonymous true");
    assert_eq!(problems(builder), ["`auto_id_prefix`: remove the invisible character U+000A"]);
}

#[test]
fn messages_are_few_short_and_printable() {
    let messages = problems(Config::builder().text(&"é\u{202e}".repeat(100_000)));
    assert!(messages[0].len() < 1000 && !messages[0].contains('\u{202e}'), "{messages:?}");
    assert_eq!(problems(Config::builder().text(&"x\n".repeat(100_000))).len(), 101);
}

//! `connection` blocks.

use dunlin_codec::QoS;

use super::*;

const START: &str = "connection up\naddress far\ntopic a\n";

fn bridge(lines: &str) -> Bridge {
    config(&format!("{START}{lines}")).bridges.remove(0)
}

#[test]
fn the_ids_and_the_state_topic_default_to_mosquittos() {
    let host = sysinfo::System::host_name().unwrap();
    assert_eq!(bridge("").local_client_id, format!("local.{host}.up"));
    let named = bridge("clientid site 7");
    assert_eq!(named.local_client_id, "local.site 7");
    assert_eq!(named.state_topic.unwrap(), "$SYS/broker/connection/site 7/state");
    assert_eq!(bridge("notification_topic t\nnotifications false").state_topic, None);
}

#[test]
fn the_local_session_is_as_clean_as_the_remote_one_unless_stated() {
    assert!(bridge("cleansession true").is_locally_clean);
    assert!(!bridge("local_cleansession false\ncleansession true").is_locally_clean);
}

#[test]
fn topic_lines() {
    let read = |line: &str| {
        let topic = bridge(&format!("topic {line}")).options.topics.remove(1);
        ((topic.goes_out, topic.comes_in, topic.qos), [topic.local.filter, topic.remote.filter])
    };
    let (out, both) = ((true, false, QoS::AtMostOnce), (true, true, QoS::ExactlyOnce));
    for (line, terms, filters) in [
        ("#", out, ["#", "#"]),
        ("# # everything", out, ["#", "#"]),
        ("# BOTH 2 # everything", both, ["#", "#"]),
        ("s/us both 2 c8y/ \"\" ", both, ["c8y/s/us", "s/us"]),
        ("+/t in 1 \"\" far/", (false, true, QoS::AtLeastOnce), ["+/t", "far/+/t"]),
        ("\"\" out 0 here there", out, ["here", "there"]),
        ("\"living room/#\" out 0 a/", out, ["a/living room/#", "living room/#"]),
    ] {
        assert_eq!(read(line), (terms, filters.map(String::from)), "{line}");
    }
}

#[test]
fn addresses_are_split_at_their_last_colon() {
    let text = "connection up\ntopic a\naddresses one two:8, ::1:9 [::2] [::3]:4 # the rest";
    let addresses = config(text).bridges.remove(0).options.addresses;
    let addresses: Vec<_> = addresses.iter().map(|one| (&*one.host, one.port)).collect();
    assert_eq!(addresses, [("one", 1883), ("two", 8), ("::1", 9), ("::2", 1883), ("::3", 4)]);
}

#[test]
fn a_password_may_start_with_an_equals_sign() {
    let config = config("connection up\naddress far\ntopic a\nusername u\npassword =sesame");
    assert_eq!(config.bridges[0].options.password.as_ref().unwrap().0, "=sesame");
    assert_only(config.warnings(), "password: the `=` is taken for part of the value");
}

#[test]
fn a_password_is_the_rest_of_its_line_and_is_never_shown() {
    let bridge = bridge("username u\npassword \"open #sesame");
    assert!(!format!("{bridge:?}").contains("sesame"));
    assert_eq!(bridge.options.password.unwrap().0, "\"open #sesame");
    let url = problems(Config::builder().text("connection up\naddress mqtt://u:sesame@far"));
    assert!(!url.concat().contains("sesame"), "{url:?}");
}

#[test]
fn restart_timeouts() {
    for (text, [base_secs, cap_secs, stable_secs]) in
        [("7", [7, 7, 0]), ("2 60", [2, 60, 0]), ("2 60 10 # note", [2, 60, 10]), ("0", [1, 1, 0])]
    {
        let restart = bridge(&format!("restart_timeout {text}")).options.restart;
        assert_eq!(restart, RestartTimeout { base_secs, cap_secs, stable_secs });
    }
}

#[test]
fn nothing_but_another_connection_or_the_end_of_its_file_closes_a_block() {
    let config =
        config(&format!("{START}listener 1\ntopic b\nconnection down\naddress x\ntopic c"));
    let counts: Vec<_> = config.bridges.iter().map(|one| one.options.topics.len()).collect();
    assert_eq!(counts, [2, 1]);

    let dir = tempfile::tempdir().unwrap();
    let main = format!("{START}include_dir {}\ntopic b", dir.path().display());
    std::fs::write(dir.path().join("a.conf"), "connection down\naddress x\ntopic c").unwrap();
    assert_eq!(super::config(&main).bridges[0].options.topics.len(), 2);
    std::fs::write(dir.path().join("b.conf"), "topic d").unwrap();
    assert_refused(&main, "b.conf:1: topic: belongs to a bridge");
}

#[test]
fn a_fault_is_reported_once_with_its_remedy() {
    assert_refused(
        "connection up\ntopic a",
        "line 1: connection: the bridge `up` needs an `address`",
    );
    assert_refused("connection up\naddress far", "needs at least one `topic`");
    assert_refused("connection up\ntopic a\naddress far:99999", "line 3: address: 99999 is out");
    for (lines, expected) in [
        ("connection up", "there is a bridge named `up` already"),
        ("clientid x\nconnection b\naddress y\ntopic a\nclientid x", "give it a local_clientid"),
        ("clientid a+b", "set notification_topic"),
        ("address other", "put all addresses on one line"),
        ("topic a sideways", "expected `out`, `in` or `both`"),
        ("topic read a/#", "move it to the acl_file"),
        ("topic a out 3", "expected the QoS"),
        ("topic # out 0 home", "`home#` is no topic filter"),
        ("topic a out 0 +/", "cannot hold a wildcard"),
        ("topic \"\" out 0 here", "needs both a local and a remote prefix"),
        ("topic \"a b out", "closing quote"),
        ("start_type manual", "expected `automatic` or `lazy` or `once`"),
        ("restart_timeout 30 5", "less than the base"),
        ("bridge_certfile c\nbridge_keyfile k", "would connect without TLS"),
        ("bridge_psk 00", "TLS-PSK"),
    ] {
        assert_refused(&format!("{START}{lines}"), expected);
    }
}

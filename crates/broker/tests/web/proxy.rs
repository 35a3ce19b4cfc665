//! Listeners behind a proxy.

use std::io::Write;

use crate::support::{Client, Login, TestBroker, V3_1_1, bytes};
use crate::{config, farewells};

const SIGNATURE: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
const TEXT: &[u8] = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 1883\r\n";
/// Flags of the TLS field.
const TLS: u8 = 1;
const TLS_WITH_CERTIFICATE: u8 = 7;

/// A PROXY header's type, length and value.
fn field(kind: u8, value: &[u8]) -> Vec<u8> {
    [&[kind][..], &(value.len() as u16).to_be_bytes(), value].concat()
}

/// Version 2, for a client at 192.0.2.7:4000.
fn binary(fields: &[u8]) -> Vec<u8> {
    let addresses = bytes(V3_1_1, "C0000207 C0000201 0FA0 075B");
    [SIGNATURE, &[0x21], &field(0x11, &[&addresses, fields].concat())].concat()
}

fn local() -> Vec<u8> {
    [SIGNATURE, &[0x20, 0, 0, 0]].concat()
}

/// After a field that is of no interest.
fn with_tls(flags: u8, verdict: u8, name: &str) -> Vec<u8> {
    let inner = [field(0x21, b"TLSv1.3"), field(0x22, name.as_bytes())].concat();
    let tls = field(0x20, &[&[flags, 0, 0, 0, verdict][..], &inner].concat());
    binary(&[field(0xEA, b"vpce"), tls].concat())
}

fn start(version: u8, options: &str) -> TestBroker {
    TestBroker::with_options(&format!("enable_proxy_protocol {version}\n{options}"))
}

/// The header and CONNECT in one write.
fn knock(broker: &TestBroker, header: &[u8]) -> Client {
    let mut client = broker.open(V3_1_1);
    client.send_bytes(&[header, &Login::new(V3_1_1, "far").username("liar").encode()].concat());
    client
}

#[test]
fn the_log_has_the_address_that_the_header_gives() {
    for (version, header, address) in [
        (1, TEXT, "192.0.2.7:4000"),
        (1, b"PROXY TCP6 2001:db8::7 2001:db8::1 4000 1883\r\n", "2001:db8::7:4000"),
        (1, b"PROXY TCP6 ::ffff:192.0.2.7 ::1 4000 1883\r\n", "192.0.2.7:4000"),
        (1, b"PROXY UNKNOWN\r\n", "127.0.0.1:"),
        (2, &binary(&[]), "192.0.2.7:4000"),
        (2, &local(), "127.0.0.1:"),
    ] {
        let broker = start(version, "");
        let mut client = knock(&broker, header);
        client.expect("20 02 00 00").expect_nothing();
        client.disconnect();
        assert!(broker.await_log("disconnected").contains(address), "{address}");
    }
}

#[test]
fn a_header_may_be_split_at_any_byte() {
    for (version, header) in [(1, TEXT), (2, &with_tls(TLS, 0, ""))] {
        let broker = start(version, "worker_threads 1");
        let mut bystander = knock(&broker, header);
        bystander.expect("20 02 00 00");
        for at in 1..=header.len() {
            let mut client = broker.open(V3_1_1);
            client.send_bytes(&header[..at]);
            // The turns that these take also accept the client and read its first part.
            bystander.expect_nothing().expect_nothing();
            client.send_bytes(&[&header[at..], &Login::new(V3_1_1, "split").encode()].concat());
            client.expect("20 02 00 00");
        }
    }
}

#[test]
fn a_missing_or_bad_header_is_refused_in_plain_words() {
    for (version, header, reason) in [
        (1, &b""[..], "it sent no PROXY header"),
        (2, b"", "it sent no PROXY header"),
        (1, &binary(&[]), "version 2, and enable_proxy_protocol is 1"),
        (2, TEXT, "version 1, and enable_proxy_protocol is 2"),
        (1, b"PROXY TCP4 nowhere\r\n", "malformed: PROXY TCP4 nowhere\\r\\n"),
        (1, &[&b"PROXY "[..], &[b'x'; 200]].concat(), "longer than 107 bytes"),
        (2, &[SIGNATURE, &[0x21, 0x11, 0xFF, 0xFF]].concat(), "longer than 8192 bytes"),
        (2, &binary(&[0x20, 0, 9]), "malformed"),
    ] {
        let broker = start(version, "");
        knock(&broker, header).expect_close();
        broker.await_log(reason);
    }
}

#[test]
fn health_checks_leave_nothing_in_the_log() {
    for (version, options, probes) in [
        (1, "", [&[][..], b"PROXY UNKNOWN\r\n", TEXT]),
        (2, "proxy_protocol_v2_require_tls true", [&[], &local(), &binary(&[])]),
    ] {
        let broker = start(version, options);
        for probe in probes {
            let mut balancer = broker.open(V3_1_1);
            balancer.send_bytes(probe);
            balancer.cut();
        }
        assert_eq!(farewells(&broker), [""; 0]);
    }
}

#[test]
fn tls_at_the_proxy_can_be_required() {
    let broker = start(2, "proxy_protocol_v2_require_tls true");
    for header in [binary(&[]), local(), with_tls(0, 0, "")] {
        knock(&broker, &header).expect_close();
    }
    broker.await_log("the proxy reports no TLS");
    knock(&broker, &with_tls(TLS, 1, "")).expect("20 02 00 00");
}

#[test]
fn a_reload_that_requires_tls_closes_only_the_clients_without() {
    let broker = TestBroker::with_config(config("enable_proxy_protocol 2").unwrap());
    let [mut kept, mut dropped] = [("kept", TLS), ("dropped", 0)].map(|(id, flags)| {
        let mut client = broker.open(V3_1_1);
        client.send_bytes(&[with_tls(flags, 0, ""), Login::new(V3_1_1, id).encode()].concat());
        client.expect_accepted(false);
        client
    });
    let stricter = config("enable_proxy_protocol 2\nproxy_protocol_v2_require_tls true");
    broker.reload(stricter.unwrap()).unwrap();
    dropped.expect_close();
    kept.expect_nothing();
}

#[test]
fn only_a_verified_common_name_becomes_the_user_name() {
    let broker = start(2, "use_identity_as_username true\nallow_anonymous false");
    for header in [
        binary(&[]),
        local(),
        with_tls(TLS, 0, "unshown"),
        with_tls(TLS_WITH_CERTIFICATE, 1, "unverified"),
        with_tls(TLS_WITH_CERTIFICATE, 0, ""),
        with_tls(TLS_WITH_CERTIFICATE, 0, "admin\0.example"),
    ] {
        knock(&broker, &header).expect_close();
    }
    broker.await_log("no verified client certificate");
    knock(&broker, &with_tls(TLS_WITH_CERTIFICATE, 0, "sensor-7")).expect("20 02 00 00");
    assert!(!broker.await_log("sensor-7").contains("liar"));
}

#[test]
fn a_reload_that_changes_where_user_names_come_from_closes_the_clients() {
    let options = |takes_name: bool| {
        config(&format!("enable_proxy_protocol 2\nuse_identity_as_username {takes_name}")).unwrap()
    };
    for takes_name in [true, false] {
        let broker = TestBroker::with_config(options(takes_name));
        let mut client = knock(&broker, &with_tls(TLS_WITH_CERTIFICATE, 0, "sensor-7"));
        client.expect_accepted(false);
        broker.reload(options(takes_name)).unwrap();
        client.expect_nothing();
        broker.reload(options(!takes_name)).unwrap();
        _ = client.stream().get_mut().write_all(&[0xC0, 0]);
        client.expect_close();
        broker.await_log("takes user names from elsewhere");
    }
}

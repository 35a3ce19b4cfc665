//! A broker that can be reloaded, clients with passwords, and an issuer of tokens.

#[allow(dead_code, reason = "the protocol tests use the rest")]
#[path = "../protocol/support/client.rs"]
mod client;
#[path = "../protocol/support/log.rs"]
mod log;
#[allow(dead_code, reason = "the protocol tests use the rest")]
#[path = "../protocol/support/message.rs"]
mod message;
#[path = "../protocol/support/notation.rs"]
mod notation;

use std::fs;
use std::net::TcpStream;
use std::time::{Duration, UNIX_EPOCH};

use base64ct::{Base64UrlUnpadded, Encoding};
pub(crate) use client::Client;
use dunlin_broker::{Broker, Config};
pub(crate) use dunlin_codec::Version::{V3_1, V3_1_1, V5};
use dunlin_codec::{Packet, Property, ReasonCode, Version};
use message::Message;
pub(crate) use message::message;
pub(crate) use notation::bytes;
use ring::hmac;
pub(crate) use serde_json::{Value, json};
use tempfile::NamedTempFile;

const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const NOT_AUTHORIZED: u8 = 0x87;
pub(crate) const UNAVAILABLE: u8 = 0x88;
pub(crate) const SECRET: &str = "thirty-two bytes make the secret";
pub(crate) const EXPECTATIONS: &str = "jwt_issuer issuer\njwt_audience mqtt";

pub(crate) struct Rig {
    broker: Broker,
    log: log::Log,
}

impl Rig {
    #[track_caller]
    pub(crate) fn start(options: &str) -> Self {
        Self::try_start(options).unwrap()
    }

    pub(crate) fn try_start(options: &str) -> Result<Self, String> {
        Self::with_log(options, tracing::Level::INFO)
    }

    /// Its log has the lines of every level.
    pub(crate) fn with_full_log(options: &str) -> Self {
        Self::with_log(options, tracing::Level::TRACE).unwrap()
    }

    fn with_log(options: &str, level: tracing::Level) -> Result<Self, String> {
        let (config, log) = (config(options)?, log::Log::new(level));
        let broker = tracing::subscriber::with_default(log.clone(), || Broker::start(config));
        Ok(Self { broker: broker.map_err(|error| error.to_string())?, log })
    }

    pub(crate) fn reload(&self, options: &str) -> Result<(), String> {
        self.broker.reload(config(options)?).map_err(|error| error.to_string())
    }

    pub(crate) fn open(&self, version: Version) -> Client {
        Client::new(TcpStream::connect(self.broker.local_addrs()[0]).unwrap(), version)
    }

    /// A client that has sent a CONNECT with this body.
    pub(crate) fn connect(&self, version: Version, notation: &str) -> Client {
        let mut client = self.open(version);
        client.send_bytes(&[vec![0x10], after_length(bytes(version, notation))].concat());
        client
    }

    /// A 5.0 client that has sent its CONNECT.
    pub(crate) fn knock(&self, id: &str, user: &str, password: impl AsRef<[u8]>) -> Client {
        let credentials = [field(user), field(password)].join(" ");
        self.connect(V5, &format!("MQTT C2 0000 {{}} '{id}' {credentials}"))
    }

    #[track_caller]
    pub(crate) fn admit(&self, id: &str, user: &str, password: impl AsRef<[u8]>) -> Client {
        let mut client = self.knock(id, user, password);
        client.expect_accepted(false);
        client
    }

    /// The login gets `code`, and the log says `why` of this very client.
    #[track_caller]
    pub(crate) fn refuse(&self, user: &str, password: impl AsRef<[u8]>, code: u8, why: &str) {
        let id = format!("stranger-{}", fastrand::u64(..));
        self.knock(&id, user, password).expect_refused(code);
        let line = self.log.await_line(&id);
        assert!(line.contains(why), "{line:?} lacks {why:?}");
    }

    #[track_caller]
    pub(crate) fn await_line(&self, text: &str) {
        self.log.await_line(text);
    }

    pub(crate) fn count_lines(&self, text: &str) -> usize {
        self.log.lines().iter().filter(|line| line.contains(text)).count()
    }
}

fn config(options: &str) -> Result<Config, String> {
    let builder = Config::builder().text("listener 0 127.0.0.1\nworker_threads 1").text(options);
    builder.build().map_err(|error| error.to_string())
}

/// For what is too long for the notation's brackets.
pub(crate) fn after_length(body: Vec<u8>) -> Vec<u8> {
    let (mut length, mut out) = (body.len(), Vec::new());
    while length > 0x7F {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    [out, body].concat()
}

/// Any bytes after their length, in the notation for packets.
pub(crate) fn field(bytes: impl AsRef<[u8]>) -> String {
    let hex = bytes.as_ref().iter().map(|byte| format!(" {byte:02X}"));
    format!("{:04X}{}", bytes.as_ref().len(), hex.collect::<String>())
}

#[track_caller]
pub(crate) fn expect_publish_denied(client: &mut Client, topic: &str) {
    let received = client.send_message(&message(topic, "").qos(1).id(99)).receive();
    let Packet::PubAck(ack) = received.packet() else { panic!("{received:?}") };
    assert_eq!(ack.reason.value(), NOT_AUTHORIZED);
}

#[track_caller]
pub(crate) fn expect_subscribe_denied(client: &mut Client, filter: &str) {
    let received = client.send(&format!("82 ( 0063 {{}} '{filter}' 00 )")).receive();
    assert_eq!((received.bytes[0], received.bytes.last()), (0x90, Some(&NOT_AUTHORIZED)));
}

/// A scratch file, which displays as its path.
pub(crate) struct File(NamedTempFile);

impl File {
    pub(crate) fn new(content: impl AsRef<[u8]>) -> Self {
        let file = Self(NamedTempFile::new().unwrap());
        file.write(content);
        file
    }

    pub(crate) fn write(&self, content: impl AsRef<[u8]>) {
        fs::write(&self.0, content).unwrap();
    }
}

impl std::fmt::Display for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.path().display().fmt(f)
    }
}

pub(crate) fn now_secs() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Valid claims for `ada`, with these changes. A null removes a claim.
pub(crate) fn claims(changes: Value) -> Value {
    let mut claims =
        json!({"iss": "issuer", "aud": "mqtt", "sub": "ada", "exp": now_secs() + 3600});
    let map = claims.as_object_mut().unwrap();
    map.extend(changes.as_object().unwrap().clone());
    map.retain(|_, value| !value.is_null());
    claims
}

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    Base64UrlUnpadded::encode_string(bytes.as_ref())
}

pub(crate) fn token(header: Value, claims: Value, sign: impl Fn(&[u8]) -> String) -> String {
    let signed = [header, claims].map(|part| encode(part.to_string())).join(".");
    format!("{signed}.{}", sign(signed.as_bytes()))
}

pub(crate) fn hs256(secret: &str) -> impl Fn(&[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    move |message| encode(hmac::sign(&key, message))
}

/// For each kind of key its `pem`, its `jwk`, and `tokens` for `ada` by algorithm, which last until
/// the year 3000. OpenSSL made them, and the private keys were not kept.
pub(crate) fn signed_by_openssl() -> Vec<Value> {
    serde_json::from_str(include_str!("signed_by_openssl.json")).unwrap()
}

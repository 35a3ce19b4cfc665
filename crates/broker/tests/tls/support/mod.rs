//! A broker with a CA and a folder of its own, and just enough MQTT 3.1.1 over TLS.

#[path = "../../protocol/support/log.rs"]
mod log;
pub(crate) mod pki;

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, SystemTime};

use dunlin_broker::{Broker, Config, ConfigBuilder};
use dunlin_codec::FixedHeader;
use rustls::ClientConfig;
use rustls::sign::CertifiedKey;
use tempfile::TempDir;

use self::log::Log;
pub(crate) use self::pki::{Cert, DAY, TlsStream};

/// How long anything is awaited. It only turns a hang into a failure.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const MUTUAL: &str = "cafile $/ca.crt\nrequire_certificate true\n";
pub(crate) static VERSIONS: [&rustls::SupportedProtocolVersion; 2] =
    [&rustls::version::TLS12, &rustls::version::TLS13];

/// A folder with `ca.crt`, and `server.crt` and `server.key` for `localhost`.
pub(crate) struct Site {
    pub(crate) ca: Cert,
    pub(crate) dir: TempDir,
}

impl Site {
    pub(crate) fn new() -> Self {
        let site = Self { ca: Cert::root("Test CA"), dir: TempDir::new().unwrap() };
        site.ca.issue("localhost").install(site.dir.path());
        site.write("ca.crt", site.ca.pem());
        site
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.dir.path().join(name), content).unwrap();
    }

    /// Writes `ca.crl`.
    pub(crate) fn revoke(&self, revoked: &[&Cert]) {
        self.write("ca.crl", self.ca.crl(revoked, SystemTime::now() + DAY));
    }

    /// In `options`, `$` stands for the folder.
    pub(crate) fn builder(&self, options: &str) -> ConfigBuilder {
        let text = format!(
            "worker_threads 2\nallow_anonymous true\nlistener 0 127.0.0.1\n\
             certfile $/server.crt\nkeyfile $/server.key\n{options}"
        );
        let text = text.replace('$', self.dir.path().to_str().unwrap());
        Config::builder().text(&text)
    }

    pub(crate) fn config(&self, options: &str) -> Config {
        self.builder(options).build().unwrap()
    }

    pub(crate) fn start(&self, options: &str) -> TestBroker {
        let log = Log::new(tracing::Level::INFO);
        let start = || Broker::start(self.config(options)).unwrap();
        TestBroker { broker: tracing::subscriber::with_default(log.clone(), start), log }
    }

    pub(crate) fn start_error(&self, options: &str) -> String {
        Broker::start(self.config(options)).unwrap_err().to_string()
    }

    /// A client for TLS 1.2 and one for 1.3.
    pub(crate) fn clients(&self, credential: CertifiedKey) -> [ClientConfig; 2] {
        VERSIONS.map(|version| self.ca.client_with(&[version], Some(credential.clone())))
    }

    pub(crate) fn client(&self, own: &Cert) -> ClientConfig {
        self.ca.client_with(rustls::ALL_VERSIONS, Some(own.credential()))
    }
}

pub(crate) struct TestBroker {
    pub(crate) broker: Broker,
    log: Log,
}

impl TestBroker {
    pub(crate) fn dial(&self) -> TcpStream {
        let socket = TcpStream::connect(self.broker.local_addrs()[0]).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    pub(crate) fn try_connect(&self, client: &ClientConfig, host: &str) -> io::Result<Client> {
        let mut client = Client(pki::secure(self.dial(), client, host));
        client.0.write_all(CONNECT)?;
        assert_eq!(client.receive()?, [0x20, 2, 0, 0]);
        Ok(client)
    }

    #[track_caller]
    pub(crate) fn connect(&self, client: &ClientConfig) -> Client {
        self.try_connect(client, "localhost").unwrap()
    }

    /// The client gets no CONNACK, and the log gains one more line with `reason`.
    #[track_caller]
    pub(crate) fn refuses(&self, client: &ClientConfig, reason: &str) -> io::Error {
        let before = self.count_logged(reason);
        let error = self.try_connect(client, "localhost").err().expect("the client was let in");
        eventually(|| self.count_logged(reason) > before);
        error
    }

    #[track_caller]
    pub(crate) fn await_log(&self, text: &str) -> String {
        self.log.await_line(text)
    }

    pub(crate) fn count_logged(&self, text: &str) -> usize {
        self.log.lines().iter().filter(|line| line.contains(text)).count()
    }
}

/// For what announces itself in no other way.
#[track_caller]
pub(crate) fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// With no client id, and the user name `claimed`.
pub(crate) const CONNECT: &[u8] = b"\x10\x15\0\x04MQTT\x04\x82\0\0\0\0\0\x07claimed";

/// At QoS 0, on the topic `t`.
pub(crate) fn publish(payload: &[u8]) -> Vec<u8> {
    let (mut packet, mut rest) = (vec![0x30], payload.len() + 3);
    while rest > 0 {
        packet.push((rest % 128) as u8 | if rest > 127 { 0x80 } else { 0 });
        rest /= 128;
    }
    [&packet, &b"\0\x01t"[..], payload].concat()
}

pub(crate) struct Client(pub(crate) TlsStream);

impl Client {
    pub(crate) fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
        self.0.flush().unwrap();
    }

    pub(crate) fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut packet = Vec::new();
        loop {
            let mut byte = [0];
            self.0.read_exact(&mut byte)?;
            packet.extend(byte);
            if let Some(header) = FixedHeader::parse(&packet).unwrap() {
                packet.resize(header.packet_len(), 0);
                return self.0.read_exact(&mut packet[header.header_len()..]).map(|()| packet);
            }
        }
    }

    /// To the topic `t`.
    pub(crate) fn subscribe(&mut self) {
        self.send(b"\x82\x06\0\x01\0\x01t\0");
        assert_eq!(self.receive().unwrap(), [0x90, 3, 0, 1, 0]);
    }

    #[track_caller]
    pub(crate) fn ping(&mut self) {
        self.send(&[0xc0, 0]);
        assert_eq!(self.receive().unwrap(), [0xd0, 0]);
    }

    /// With `close_notify`, without which rustls gives an error.
    #[track_caller]
    pub(crate) fn expect_close(&mut self) {
        assert_eq!(self.0.read(&mut [0]).unwrap(), 0);
    }

    pub(crate) fn is_resumed(&self) -> bool {
        self.0.conn.handshake_kind() == Some(rustls::HandshakeKind::Resumed)
    }

    pub(crate) fn was_shown(&self, certificate: &Cert) -> bool {
        self.0.conn.peer_certificates().unwrap()[0] == *certificate.der()
    }
}

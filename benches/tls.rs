//! Many clients with certificates connect at once while a plain pair keeps talking.
//!
//! `cargo bench --features tls --bench tls -- [--clients N] [COMMAND]...`
//!
//! Each command is a broker to measure, such as `mosquitto`, and is run with `-c FILE`. `dunlin`, the
//! default, is this package's. Memory and CPU time are read from Linux's `/proc`.

#[path = "../crates/broker/tests/tls/support/pki.rs"]
mod pki;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use mio::{Events, Interest, Poll, Token};
use rustls::client::Resumption;
use rustls::{ClientConfig, ClientConnection, HandshakeKind, NamedGroup};

use crate::pki::Cert;

const PATIENCE: Duration = Duration::from_secs(120);
/// Between two messages of the pair.
const PACE: Duration = Duration::from_millis(1);
/// Events or retries. Few, so that what an event says still holds when it is served.
const AT_ONCE: usize = 16;
const CLOCK_TICKS_PER_SEC: f64 = 100.0;
/// On the topic `t`.
const PUBLISH: &[u8] = b"\x30\x04\0\x01tx";

fn main() {
    // `cargo test --all-targets` runs this program too, without the flag.
    if !env::args().any(|arg| arg == "--bench") {
        return;
    }
    let (mut count, mut commands) = (10_000, Vec::new());
    let mut args = env::args().skip(1).filter(|arg| arg != "--bench");
    while let Some(arg) = args.next() {
        match &*arg {
            "--clients" => count = args.next().and_then(|n| n.parse().ok()).expect("--clients N"),
            "dunlin" => commands.push(env!("CARGO_BIN_EXE_dunlin").to_owned()),
            _ => commands.push(arg),
        }
    }
    if commands.is_empty() {
        commands.push(env!("CARGO_BIN_EXE_dunlin").to_owned());
    }
    // The broker inherits the limit.
    #[cfg(unix)]
    assert!(rlimit::increase_nofile_limit(u64::MAX).unwrap() > count as u64 + 100, "ulimit -n");

    let ca = Cert::root("Benchmark CA");
    let clients: Vec<_> = (0..count)
        .map(|number| {
            let own = ca.issue(&format!("device-{number}")).credential();
            let mut client = ca.client_with(rustls::ALL_VERSIONS, Some(own));
            client.resumption = Resumption::disabled();
            Arc::new(client)
        })
        .collect();
    println!(
        "{count} clients, full TLS 1.3 handshakes on X25519, a P-256 certificate on each side"
    );
    commands.iter().for_each(|command| measure(command, &ca, &clients));
}

fn measure(command: &str, ca: &Cert, clients: &[Arc<ClientConfig>]) {
    let dir = tempfile::tempdir().unwrap();
    let (ca_file, config_file) = (dir.path().join("ca.crt"), dir.path().join("broker.conf"));
    let free = [(); 2].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let [plain, secure] = free.map(|listener| listener.local_addr().unwrap());
    let config = format!(
        "user root\nallow_anonymous true\nconnection_messages false\nset_tcp_nodelay true\n\
         listener {} 127.0.0.1\nlistener {} 127.0.0.1\n{}cafile {}\n\
         require_certificate true\nuse_identity_as_username true\n",
        plain.port(),
        secure.port(),
        ca.issue("localhost").install(dir.path()),
        ca_file.display()
    );
    fs::write(ca_file, ca.pem()).unwrap();
    fs::write(&config_file, config).unwrap();
    let broker = Broker::start(command, &config_file.to_string_lossy(), plain);
    let pair = Pair::connect(plain);
    let (idle_kib, idle_cpu_secs) = (broker.status_kib("VmRSS:"), broker.cpu_secs());

    let is_over = Arc::new(AtomicBool::new(false));
    let talking = thread::spawn({
        let is_over = Arc::clone(&is_over);
        move || pair.talk_until(&is_over)
    });
    let start = Instant::now();
    let (devices, retries) = storm(secure, clients);
    let taken = start.elapsed();
    is_over.store(true, Ordering::Relaxed);
    let mut trips = talking.join().unwrap();
    trips.sort();

    for Device { tls, .. } in &devices {
        assert_eq!(tls.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519);
        assert_eq!(tls.handshake_kind(), Some(HandshakeKind::Full));
    }
    let per_client = |field| (broker.status_kib(field) - idle_kib) / devices.len() as f64;
    println!("{command}");
    println!("  all connected after   {taken:.2?}, with {retries} retries");
    println!("  broker's CPU time     {:.2} s", broker.cpu_secs() - idle_cpu_secs);
    println!("  resident per client   {:.1} KiB", per_client("VmRSS:"));
    println!("  at the peak           {:.1} KiB", per_client("VmHWM:"));
    println!("  pair's median trip    {:.2?}", trips[trips.len() / 2]);
    println!("  pair's worst pause    {:.2?}", trips[trips.len() - 1]);
}

struct Broker(Child);

impl Broker {
    fn start(command: &str, config_file: &str, address: SocketAddr) -> Self {
        let mut words = command.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(["-c", config_file]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut broker = Self(command.spawn().unwrap());
        while TcpStream::connect(address).is_err() {
            assert!(broker.0.try_wait().unwrap().is_none(), "{command:?} has ended");
            thread::sleep(Duration::from_millis(20));
        }
        broker
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0.id())).unwrap()
    }

    fn status_kib(&self, field: &str) -> f64 {
        let status = self.proc_file("status");
        status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    fn cpu_secs(&self) -> f64 {
        let stat = self.proc_file("stat");
        let user_and_system = stat.rsplit_once(')').unwrap().1.split_whitespace().skip(11).take(2);
        user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>()
            / CLOCK_TICKS_PER_SEC
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// MQTT 3.1.1, with a clean session and a keep-alive of ten minutes.
fn connect_packet(client_id: &str) -> Vec<u8> {
    let id_len = u8::try_from(client_id.len()).unwrap();
    [&[0x10, 12 + id_len][..], b"\0\x04MQTT\x04\x02\x02\x58\0", &[id_len], client_id.as_bytes()]
        .concat()
}

struct Pair {
    publisher: TcpStream,
    subscriber: TcpStream,
}

impl Pair {
    fn connect(address: SocketAddr) -> Self {
        let [publisher, mut subscriber] = ["publisher", "subscriber"].map(|client_id| {
            let mut socket = TcpStream::connect(address).unwrap();
            socket.set_nodelay(true).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            socket.write_all(&connect_packet(client_id)).unwrap();
            expect(&mut socket, b"\x20\x02\0\0");
            socket
        });
        subscriber.write_all(b"\x82\x06\0\x01\0\x01t\0").unwrap();
        expect(&mut subscriber, b"\x90\x03\0\x01\0");
        Self { publisher, subscriber }
    }

    /// Gives the time that each message took.
    fn talk_until(mut self, is_over: &AtomicBool) -> Vec<Duration> {
        let mut trips = Vec::new();
        while trips.is_empty() || !is_over.load(Ordering::Relaxed) {
            let sent = Instant::now();
            self.publisher.write_all(PUBLISH).unwrap();
            expect(&mut self.subscriber, PUBLISH);
            trips.push(sent.elapsed());
            thread::sleep(PACE);
        }
        trips
    }
}

fn expect(socket: &mut TcpStream, expected: &[u8]) {
    let mut received = vec![0; expected.len()];
    socket.read_exact(&mut received).unwrap();
    assert_eq!(received, expected);
}

/// Connects all at once, and again whoever fails. Returns them, and the count of such retries.
///
/// One thread plays all devices, and on a busy machine it can fall a `connect_timeout` behind. It
/// would then stay late for good, unless the handshakes that are still alive went first.
fn storm(address: SocketAddr, clients: &[Arc<ClientConfig>]) -> (Vec<Device>, usize) {
    let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(AT_ONCE));
    let dial = |poll: &Poll, number: usize| Device::dial(address, &clients[number], number, poll);
    let mut devices: Vec<_> = (0..clients.len()).map(|number| dial(&poll, number)).collect();
    let (start, mut waiting, mut retries) = (Instant::now(), devices.len(), 0);
    let mut failed = Vec::new();
    while waiting > 0 {
        let left = PATIENCE.saturating_sub(start.elapsed());
        assert!(!left.is_zero(), "{waiting} never connected, in {retries} retries");
        poll.poll(&mut events, Some(if failed.is_empty() { left } else { Duration::ZERO }))
            .unwrap();
        if events.is_empty() {
            for number in failed.drain(failed.len().saturating_sub(AT_ONCE)..) {
                devices[number] = dial(&poll, number);
                retries += 1;
            }
        }
        for event in &events {
            let Token(number) = event.token();
            let device = &mut devices[number];
            let was_in = device.is_in;
            let is_failure = |error: io::Error| error.kind() != ErrorKind::WouldBlock;
            if event.is_read_closed() || device.advance().is_err_and(is_failure) {
                poll.registry().deregister(&mut device.socket).unwrap();
                device.is_in = false;
                failed.push(number);
            }
            waiting = waiting + usize::from(was_in) - usize::from(device.is_in);
        }
    }
    (devices, retries)
}

struct Device {
    socket: mio::net::TcpStream,
    tls: ClientConnection,
    is_in: bool,
}

impl Device {
    fn dial(address: SocketAddr, client: &Arc<ClientConfig>, number: usize, poll: &Poll) -> Self {
        let host = "localhost".try_into().unwrap();
        let mut tls = ClientConnection::new(Arc::clone(client), host).unwrap();
        tls.writer().write_all(&connect_packet(&format!("device-{number}"))).unwrap();
        let mut socket = mio::net::TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        let both = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(&mut socket, Token(number), both).unwrap();
        Self { socket, tls, is_in: false }
    }

    /// Goes on until the socket would block, or fails.
    fn advance(&mut self) -> io::Result<()> {
        loop {
            while self.tls.wants_write() {
                self.tls.write_tls(&mut self.socket)?;
            }
            if self.tls.read_tls(&mut self.socket)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if self.tls.process_new_packets().map_err(io::Error::other)?.plaintext_bytes_to_read()
                >= 4
            {
                let mut connack = [0; 4];
                self.tls.reader().read_exact(&mut connack)?;
                assert_eq!(connack, [0x20, 2, 0, 0]);
                self.is_in = true;
            }
        }
    }
}

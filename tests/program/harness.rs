//! Starts the program, follows its log, and speaks just enough MQTT to knock at its door.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use dunlin_codec::{FixedHeader, PacketType};
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_dunlin");
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const ACCEPTED: u8 = 0;
pub(crate) const NOT_AUTHORIZED: u8 = 5;
/// Turns a hang into a failure; no test comes near it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Dunlin {
    child: Child,
    /// The lock only lets several threads share a reference to the program.
    lines: Mutex<Receiver<String>>,
    /// The lines read so far, without their timestamps.
    pub(crate) log: Vec<String>,
}

impl Dunlin {
    /// Starts the program and waits until it serves.
    pub(crate) fn start(args: &[&str]) -> Self {
        Self::spawn(Command::new(PROGRAM).args(args)).running()
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let mut dunlin = Self::spawn_with_stderr(command, Stdio::piped());
        let stderr = dunlin.child.stderr.take().unwrap();
        dunlin.follow(stderr);
        dunlin
    }

    pub(crate) fn spawn_with_stderr(command: &mut Command, stderr: impl Into<Stdio>) -> Self {
        let child = command.stdin(Stdio::null()).stderr(stderr).spawn().unwrap();
        Self { child, lines: mpsc::channel().1.into(), log: Vec::new() }
    }

    pub(crate) fn follow(&mut self, stderr: impl Read + Send + 'static) {
        let (sender, lines) = mpsc::channel();
        self.lines = lines.into();
        thread::spawn(move || {
            BufReader::new(stderr).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
    }

    pub(crate) fn running(mut self) -> Self {
        self.wait_for(&format!("dunlin version {VERSION} running"));
        self
    }

    /// Reads the log up to the next line that holds `text`.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) {
        while let Some(line) = self.next_line() {
            if line.contains(text) {
                return;
            }
        }
        panic!("the log ended without {text:?}: {:#?}", self.log);
    }

    #[track_caller]
    fn next_line(&mut self) -> Option<&str> {
        let line = match self.lines.get_mut().unwrap().recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(RecvTimeoutError::Disconnected) => return None,
            Err(RecvTimeoutError::Timeout) => panic!("the log fell silent: {:#?}", self.log),
        };
        let stamped = line.split_once(": ").filter(|(secs, _)| secs.parse::<u64>().is_ok());
        self.log.push(stamped.unwrap_or_else(|| panic!("no timestamp: {line:?}")).1.to_owned());
        self.log.last().map(String::as_str)
    }

    /// Reads the log to its end and returns the exit status.
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        while self.next_line().is_some() {}
        self.child.wait().unwrap().code()
    }

    pub(crate) fn count(&self, text: &str) -> usize {
        self.log.iter().filter(|line| line.contains(text)).count()
    }

    #[track_caller]
    pub(crate) fn assert_logged(&self, text: &str) {
        assert!(self.count(text) > 0, "no {text:?} in {:#?}", self.log);
    }

    /// The ports that the log names for `ipv4` or `ipv6`.
    pub(crate) fn ports(&self, family: &str) -> Vec<u16> {
        self.log.iter().filter_map(|line| opened_port(line, family)).collect()
    }

    pub(crate) fn port(&self) -> u16 {
        self.ports("ipv4")[0]
    }

    #[cfg(unix)]
    pub(crate) fn pid(&self) -> nix::unistd::Pid {
        nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap())
    }
}

impl Drop for Dunlin {
    fn drop(&mut self) {
        // Both fail only if the test has seen the program end.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(crate) fn opened_port(line: &str, family: &str) -> Option<u16> {
    let (_, port) = line.split_once(&format!("Opening {family} listen socket on port "))?;
    port.trim_end().strip_suffix('.')?.parse().ok()
}

/// Runs the program to its end, which must come with this exit status.
#[track_caller]
pub(crate) fn run(args: &[&str], exit_code: i32) -> Dunlin {
    let mut dunlin = Dunlin::spawn(Command::new(PROGRAM).args(args));
    assert_eq!(dunlin.exit_code(), Some(exit_code), "{:#?}", dunlin.log);
    dunlin
}

/// Runs a subcommand, which keeps no log. It must fail with status 1 and an error that holds `text`.
#[track_caller]
pub(crate) fn assert_fails(args: &[&str], text: &str) {
    let output = Command::new(PROGRAM).args(args).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{errors}");
    assert!(errors.contains(text), "no {text:?} in {errors:?}");
}

/// A scratch folder that a broker can still write to after it has given up root.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        #[cfg(unix)]
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o1777)).unwrap();
        Self(folder)
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub(crate) fn config(&self, text: &str) -> String {
        let path = self.path("dunlin.conf");
        fs::write(&path, text).unwrap();
        path
    }
}

/// A loopback port on which nobody listens. While its connection is open the system gives it to
/// nobody else, and yet a server that asks for it can have it.
pub(crate) struct Vacancy {
    pub(crate) port: u16,
    _connection: [TcpStream; 2],
}

impl Vacancy {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let _connection = [dial(port), listener.accept().unwrap().0];
        // A child that another test is just starting shares the descriptor, so closing is not enough.
        #[cfg(target_os = "linux")]
        TcpStream::from(std::os::fd::OwnedFd::from(listener))
            .shutdown(std::net::Shutdown::Both)
            .unwrap();
        Self { port, _connection }
    }
}

pub(crate) fn dial(port: u16) -> TcpStream {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Sends an anonymous MQTT 3.1.1 CONNECT and returns the code of the CONNACK.
pub(crate) fn log_in(stream: &mut (impl Read + Write), client_id: &str) -> io::Result<u8> {
    let id_len = u8::try_from(client_id.len()).unwrap();
    let header = [0x10, 12 + id_len, 0, 4, b'M', b'Q', b'T', b'T', 4, 0x02, 0, 0, 0, id_len];
    stream.write_all(&[&header, client_id.as_bytes()].concat())?;
    let mut connack = [0; 4];
    stream.read_exact(&mut connack)?;
    assert_eq!(connack[..3], [0x20, 2, 0]);
    Ok(connack[3])
}

/// The code that a new anonymous client gets on this loopback port.
pub(crate) fn knock(port: u16) -> u8 {
    log_in(&mut dial(port), "visitor").unwrap()
}

pub(crate) fn ping(stream: &mut (impl Read + Write)) {
    stream.write_all(&[0xc0, 0]).unwrap();
    let mut reply = [0; 2];
    stream.read_exact(&mut reply).unwrap();
    assert_eq!(reply, [0xd0, 0]);
}

/// `None` once the connection has ended, or has brought what is no MQTT.
pub(crate) fn read_packet(mut stream: &TcpStream) -> Option<(PacketType, Vec<u8>)> {
    let mut packet = Vec::new();
    loop {
        let (header, start) = (FixedHeader::parse(&packet).ok()?, packet.len());
        packet.resize(header.map_or(start + 1, |header| header.packet_len()), 0);
        stream.read_exact(&mut packet[start..]).ok()?;
        if let Some(header) = header {
            return Some((header.packet_type(), packet));
        }
    }
}

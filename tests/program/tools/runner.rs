//! Runs a command-line client, and stands in for brokers that misbehave.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use data_encoding::HEXLOWER;

pub(crate) use crate::harness::Vacancy;
use crate::harness::{PATIENCE, read_packet};

/// Keeps the option files of whoever runs the tests out of them.
pub(crate) fn isolated(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("XDG_CONFIG_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-option-files"));
    command
}

/// Adds this loopback port, and then the words of `line`.
pub(crate) fn aim(mut command: Command, port: u16, line: &str) -> Command {
    command.args(["-h", "127.0.0.1", "-p", &port.to_string()]).args(line.split_whitespace());
    command
}

pub(crate) struct Running {
    child: Child,
    pub(crate) stdin: Option<ChildStdin>,
    pub(crate) stdout: Stream,
    pub(crate) stderr: Stream,
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::with_stdout(command, Stdio::piped())
    }

    pub(crate) fn with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        let child = command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|error| panic!("is {command:?} installed? {error}"));
        // The command would keep a pipe open.
        command.stdout(Stdio::null());
        let stdout = child.stdout.take().map_or_else(|| Stream::of(io::empty()), Stream::of);
        let stderr = Stream::of(child.stderr.take().unwrap());
        Self { stdin: child.stdin.take(), child, stdout, stderr }
    }

    pub(crate) fn feed(mut self, input: impl AsRef<[u8]>) -> Self {
        // A tool that has failed already shows in its status.
        _ = self.stdin.as_mut().unwrap().write_all(input.as_ref());
        self
    }

    #[cfg(unix)]
    pub(crate) fn signal(self, signal: nix::sys::signal::Signal) -> Self {
        let pid = nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap());
        nix::sys::signal::kill(pid, signal).unwrap();
        self
    }

    /// Ends its input, and waits for it.
    #[track_caller]
    pub(crate) fn end(mut self) -> Ended {
        self.stdin = None;
        while self.stdout.read() {}
        while self.stderr.read() {}
        Ended {
            status: self.child.wait().unwrap().code(),
            stdout: std::mem::take(&mut self.stdout.bytes),
            stderr: String::from_utf8_lossy(&self.stderr.bytes).into_owned(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if the test has seen the program end.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ended {
    /// What it printed, given that it succeeded without a word of warning.
    #[track_caller]
    pub(crate) fn output(self) -> String {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""));
        String::from_utf8(self.stdout).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert(&self, status: i32, complaint: &str) {
        let Self { status: actual, stderr, .. } = self;
        let is_so = *actual == Some(status) && stderr.contains(complaint);
        assert!(is_so, "expected {status} and {complaint:?}, got {actual:?} and {stderr:?}");
    }
}

pub(crate) struct Stream {
    chunks: Receiver<Vec<u8>>,
    bytes: Vec<u8>,
}

impl Stream {
    pub(crate) fn of(mut source: impl Read + Send + 'static) -> Self {
        let (sender, chunks) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(len @ 1..) = source.read(&mut buffer)
                && sender.send(buffer[..len].to_vec()).is_ok()
            {}
        });
        Self { chunks, bytes: Vec::new() }
    }

    /// Gives all that has come so far.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, text: &str) -> &[u8] {
        while !String::from_utf8_lossy(&self.bytes).contains(text) {
            assert!(self.read(), "no {text:?} in {}", self.bytes.escape_ascii());
        }
        &self.bytes
    }

    #[track_caller]
    fn read(&mut self) -> bool {
        match self.chunks.recv_timeout(PATIENCE) {
            Ok(chunk) => self.bytes.extend(chunk),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => panic!("silence after {}", self.bytes.escape_ascii()),
        }
        true
    }
}

/// In a script, closes the connection in place of a reply.
pub(crate) const HANG_UP: &str = "hang up";

/// A broker that answers the packets of each connection with these, in hex, and then only listens.
pub(crate) struct Script {
    pub(crate) port: u16,
    packets: Receiver<Vec<u8>>,
}

impl Script {
    pub(crate) fn serve(replies: &[&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, replies) = (listener.local_addr().unwrap().port(), replies.to_vec());
        let (sender, packets) = mpsc::channel();
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let mut replies = replies.iter();
                while let Some((_, packet)) = read_packet(&stream) {
                    let is_disconnect = packet[0] == 0xe0;
                    _ = sender.send(packet);
                    match replies.next().copied().unwrap_or_default() {
                        reply if reply == HANG_UP || is_disconnect => break,
                        hex => _ = stream.write_all(&HEXLOWER.decode(hex.as_bytes()).unwrap()),
                    }
                }
            }
        });
        Self { port, packets }
    }

    #[track_caller]
    pub(crate) fn next_packet(&self) -> Vec<u8> {
        self.packets.recv_timeout(PATIENCE).unwrap()
    }
}

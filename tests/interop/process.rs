//! Another program, followed by what it prints and ended when it is dropped.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use crate::harness::PATIENCE;

pub(crate) struct Process {
    child: Child,
    lines: Receiver<String>,
    /// What it has printed so far, on both streams.
    output: Vec<String>,
    /// The command and how to install it, for when it fails.
    description: String,
}

impl Process {
    #[track_caller]
    pub(crate) fn spawn(mut command: Command, install: &str) -> Self {
        let description = format!("{command:?} (if something is missing, run `{install}`)");
        let (reader, writer) = io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        let child = command.spawn().unwrap_or_else(|error| panic!("{description}: {error}"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Self { child, lines, output: Vec::new(), description }
    }

    /// Waits for the line with this index among those that hold `text`, and gives what follows that.
    #[track_caller]
    pub(crate) fn nth_after(&mut self, text: &str, index: usize) -> String {
        loop {
            let mut found = self.output.iter().filter_map(|line| line.split_once(text));
            if let Some((_, rest)) = found.nth(index) {
                return rest.to_owned();
            }
            if !self.read_line() {
                self.fail(&format!("ended without {text:?}"));
            }
        }
    }

    #[track_caller]
    pub(crate) fn expect_success(mut self) {
        while self.read_line() {}
        let status = self.child.wait().unwrap();
        if !status.success() {
            self.fail(&format!("ended with {status}"));
        }
    }

    /// Asks it to stop, and waits until it has.
    #[cfg(unix)]
    #[track_caller]
    pub(crate) fn terminate(self) {
        let pid = nix::unistd::Pid::from_raw(self.child.id().try_into().unwrap());
        nix::sys::signal::kill(pid, nix::sys::signal::SIGTERM).unwrap();
        self.expect_success();
    }

    /// Returns false at the end of the output.
    #[track_caller]
    fn read_line(&mut self) -> bool {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => self.output.push(line),
            Err(RecvTimeoutError::Disconnected) => return false,
            Err(RecvTimeoutError::Timeout) => self.fail("fell silent"),
        }
        true
    }

    #[track_caller]
    fn fail(&self, how: &str) -> ! {
        panic!("{} {how}:\n{}", self.description, self.output.join("\n"));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the test has seen the program end.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The standard output of a command that must succeed.
#[cfg(target_os = "linux")]
#[track_caller]
pub(crate) fn output_of(command: &mut Command) -> String {
    let output = (command.output())
        .unwrap_or_else(|error| panic!("{command:?}: {error}; .ci/run installs what is needed"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

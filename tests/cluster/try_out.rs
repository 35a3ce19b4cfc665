//! The script that starts a cluster on one machine.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::*;

/// It is asked to stop, so that it takes its servers with it.
struct Script(Child);

impl Drop for Script {
    fn drop(&mut self) {
        _ = kill(Pid::from_raw(self.0.id().try_into().unwrap()), Signal::SIGTERM);
        _ = self.0.wait();
    }
}

#[test]
fn the_script_starts_a_cluster_and_leaves_nothing_behind() {
    let (ports, folder) = ([(); 12].map(|()| Vacancy::new()), scratch_folder());
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/cluster/try"));
    let names = ["MQTT_PORTS", "CONSOLE_PORTS", "NATS_PORTS", "ROUTE_PORTS"];
    for (name, three) in names.into_iter().zip(ports.chunks(3)) {
        command.env(name, Vec::from_iter(three.iter().map(|one| one.port.to_string())).join(" "));
    }
    command.env("DUNLIN", PROGRAM).env("TMPDIR", folder.path()).stdout(Stdio::piped());
    let mut script = Script(command.spawn().unwrap());
    let mut lines = BufReader::new(script.0.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Ctrl-C")));

    let open = |index: usize| Link::open(ports[index].port, &Login::new(V3_1_1, ""));
    // The script goes by a line that is logged a moment earlier.
    eventually("the nodes take clients", || (0..3).all(|index| open(index).is_ok()));
    let link = |index| open(index).unwrap().0;
    let mut subscriber = link(0);
    subscriber.queue("82 ( 0001 't' 01 )").receive().unwrap();
    link(1).publish_series("t", 0..1, 8);
    link(2).publish_series("t", 1..2, 8);
    subscriber.take_series(0..2);

    drop(script);
    assert!(ports.iter().all(|one| TcpStream::connect(("127.0.0.1", one.port)).is_err()));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

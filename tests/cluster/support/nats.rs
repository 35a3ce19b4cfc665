//! One NATS server, or three whose routes run over wires.

use std::fs;
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use serde_json::Value;

use super::*;

pub(crate) struct Nats {
    pub(crate) servers: Vec<Server>,
    /// Each with the servers at its ends.
    routes: Vec<([usize; 2], Wire)>,
    /// Servers pass each other's addresses on. They are told this dead one, and so stay on the wires.
    _advertised: Vacancy,
}

pub(crate) struct Server {
    name: String,
    process: Option<Child>,
    clients: Vacancy,
    routes: Vacancy,
    monitor: Vacancy,
    folder: TempDir,
}

impl Nats {
    pub(crate) fn single() -> Self {
        Self::with_config("")
    }

    /// A single server.
    pub(crate) fn with_config(config: &str) -> Self {
        let mut server = Server::new(0);
        server.configure(config);
        server.start();
        server.await_health();
        Self { servers: vec![server], routes: Vec::new(), _advertised: Vacancy::new() }
    }

    pub(crate) fn of_three() -> Self {
        let (mut servers, advertised) = (Vec::from([0, 1, 2].map(Server::new)), Vacancy::new());
        let pairs = [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]];
        let routes = Vec::from(pairs.map(|ends| (ends, Wire::to(servers[ends[1]].routes.port))));
        for (index, server) in servers.iter_mut().enumerate() {
            let own = routes.iter().filter(|([from, _], _)| *from == index);
            let urls = own.map(|(_, wire)| format!("nats://127.0.0.1:{}", wire.port));
            server.configure(&format!(
                "cluster {{ name: test, listen: 127.0.0.1:{}, advertise: \"127.0.0.1:{}\", \
                 no_advertise: true, routes: {:?} }}",
                server.routes.port,
                advertised.port,
                Vec::from_iter(urls),
            ));
            server.start();
        }
        servers.iter().for_each(Server::await_health);
        Self { servers, routes, _advertised: advertised }
    }

    /// The wires between this server and the others.
    pub(crate) fn routes_of(&self, server: usize) -> Vec<&Wire> {
        let own = self.routes.iter().filter(|(ends, _)| ends.contains(&server));
        own.map(|(_, wire)| wire).collect()
    }

    /// Asks the first server's JetStream API.
    pub(crate) fn ask(&self, request: &str, body: &str) -> io::Result<Value> {
        nats_api::ask((Ipv4Addr::LOCALHOST, self.servers[0].port()), request, body)
    }

    pub(crate) fn stream_info(&self, stream: &str) -> Value {
        let mut info = None;
        eventually("JetStream answers", || {
            info = self.ask(&format!("STREAM.INFO.{stream}"), "").ok();
            info.is_some()
        });
        info.unwrap()
    }

    /// The server that leads a stream, unless there is an election.
    pub(crate) fn leader_of(&self, stream: &str) -> Option<usize> {
        let info = self.stream_info(stream);
        self.servers.iter().position(|server| info["cluster"]["leader"] == server.name)
    }
}

impl Server {
    fn new(index: usize) -> Self {
        let [clients, routes, monitor] = [(); 3].map(|()| Vacancy::new());
        let (name, folder) = (format!("nats-{index}"), scratch_folder());
        Self { name, process: None, clients, routes, monitor, folder }
    }

    pub(crate) fn port(&self) -> u16 {
        self.clients.port
    }

    fn configure(&self, rest: &str) {
        let Self { name, clients, monitor, folder, .. } = self;
        let config = format!(
            "server_name: {name}\nlisten: 127.0.0.1:{}\nhttp: 127.0.0.1:{}\nlogtime: false\n\
             jetstream {{ store_dir: {:?} }}\n{rest}\n",
            clients.port,
            monitor.port,
            folder.path(),
        );
        fs::write(folder.path().join("nats.conf"), config).unwrap();
    }

    pub(crate) fn start(&mut self) {
        let program = std::env::var_os("NATS_SERVER").unwrap_or("nats-server".into());
        let mut command = Command::new(program);
        command.arg("-c").arg(self.folder.path().join("nats.conf"));
        let process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut process = process.expect("nats-server is missing: run .ci/install-nats");
        echo(&self.name, process.stderr.take().unwrap());
        assert!(self.process.replace(process).is_none());
    }

    /// It is healthy once it has caught up on every stream.
    pub(crate) fn await_health(&self) {
        eventually(&format!("{} is healthy", self.name), || {
            matches!(http_get(self.monitor.port, "/healthz", ""), Ok((200, _)))
        });
    }

    /// After SIGSTOP it returns once all its threads stand still.
    pub(crate) fn signal(&self, signal: Signal) {
        let pid = Pid::from_raw(self.process.as_ref().unwrap().id().try_into().unwrap());
        kill(pid, signal).unwrap();
        if signal == Signal::SIGSTOP {
            waitpid(pid, Some(WaitPidFlag::WUNTRACED)).unwrap();
        }
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

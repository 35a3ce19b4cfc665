//! The program as a node, which reaches each NATS server over a wire of its own.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use serde_json::Value;

use super::*;

/// For a test that waits until a node is expelled. In any other, none is, however busy the machine.
pub(crate) const QUICK_TO_EXPEL: &str = "cluster_timeout 3";
const TOKEN: &str = "a-token-for-the-tests";

/// It keeps its ports when it is started again.
pub(crate) struct Node {
    pub(crate) name: String,
    broker: Option<Broker>,
    pub(crate) wires: Vec<Wire>,
    listener: Vacancy,
    console: Vacancy,
    folder: TempDir,
}

impl Nats {
    /// Starts nodes named `a`, `b` and so on at the same time, and waits until all have joined.
    pub(crate) fn nodes<const N: usize>(&self, options: &str) -> [Node; N] {
        let new = |index| Node::new(self, ["a", "b", "c"][index], options);
        let mut nodes = std::array::from_fn(new);
        nodes.iter_mut().for_each(Node::spawn);
        nodes.iter().for_each(Node::await_ready);
        nodes
    }

    pub(crate) fn node(&self, name: &str, options: &str) -> Node {
        let mut node = Node::new(self, name, options);
        node.start();
        node
    }
}

impl Node {
    /// It is not running yet.
    pub(crate) fn new(nats: &Nats, name: &str, options: &str) -> Self {
        Self::for_servers(&Vec::from_iter(nats.servers.iter().map(Server::port)), name, options)
    }

    pub(crate) fn for_servers(ports: &[u16], name: &str, options: &str) -> Self {
        let wires = Vec::from_iter(ports.iter().copied().map(Wire::to));
        let urls = wires.iter().map(|wire| format!("nats://127.0.0.1:{}", wire.port));
        let (listener, console, folder) = (Vacancy::new(), Vacancy::new(), scratch_folder());
        let token_file = folder.path().join("token");
        fs::write(&token_file, TOKEN).unwrap();
        let mut config = format!(
            "user root\nlistener {} 127.0.0.1\nworker_threads 2\n\
             console_listener 127.0.0.1:{}\nconsole_token_file {}\n\
             cluster_url {}\ncluster_node_name {name}\ncluster_replicas {}\n{options}\n\
             allow_anonymous true\n",
            listener.port,
            console.port,
            token_file.display(),
            Vec::from_iter(urls).join(","),
            ports.len(),
        );
        if !options.contains("cluster_timeout") {
            config += "cluster_timeout 60\n";
        }
        fs::write(folder.path().join("dunlin.conf"), config).unwrap();
        Self { name: name.to_owned(), broker: None, wires, listener, console, folder }
    }

    pub(crate) fn port(&self) -> u16 {
        self.listener.port
    }

    /// Waits for nothing.
    pub(crate) fn spawn(&mut self) {
        let (log, stderr) = io::pipe().unwrap();
        let mut command = Command::new(PROGRAM);
        command.arg("-c").arg(self.folder.path().join("dunlin.conf"));
        let mut process = Dunlin::spawn_with_stderr(&mut command, stderr);
        process.follow(echo(&format!("node {}", self.name), log));
        assert!(self.broker.replace(Broker { process, port: self.port() }).is_none());
    }

    /// It may not have joined its cluster.
    #[track_caller]
    pub(crate) fn await_running(&mut self) {
        self.await_log(concat!("dunlin version ", env!("CARGO_PKG_VERSION"), " running"));
    }

    #[track_caller]
    pub(crate) fn start(&mut self) {
        self.spawn();
        self.process.wait_for("Joined the cluster ");
        self.await_ready();
    }

    /// The start must fail. Returns the log.
    #[track_caller]
    pub(crate) fn fail_to_start(mut self) -> String {
        self.spawn();
        let exit_code = self.process.exit_code();
        assert!(exit_code.is_some_and(|code| code != 0 && code != 101), "{exit_code:?}");
        self.process.log.join("\n")
    }

    #[track_caller]
    pub(crate) fn stop(&mut self, stop: Stop) {
        let process = self.broker.take().unwrap().stop(stop);
        assert_eq!(process.count("being dropped"), 0);
    }

    /// Returns once all its threads stand still.
    pub(crate) fn pause(&self) {
        kill(self.process.pid(), Signal::SIGSTOP).unwrap();
        waitpid(self.process.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
    }

    pub(crate) fn wake(&self) {
        kill(self.process.pid(), Signal::SIGCONT).unwrap();
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(http_get(self.console.port, "/readyz", ""), Ok((200, _)))
    }

    #[track_caller]
    pub(crate) fn await_ready(&self) {
        eventually(&format!("node {} is ready", self.name), || self.is_ready());
    }

    /// Waits until it has joined for the second time.
    #[track_caller]
    pub(crate) fn await_rejoining(&mut self) {
        while self.process.count("Joined the cluster ") < 2 {
            self.process.wait_for("Joined the cluster ");
        }
        self.await_ready();
    }

    /// All that has passed between it and NATS.
    pub(crate) fn carried_bytes(&self) -> usize {
        self.wires.iter().map(Wire::carried_bytes).sum()
    }

    /// The status and the body for a path under `/api/v1/`.
    pub(crate) fn get(&self, path: &str) -> (u16, Value) {
        let (path, token) =
            (format!("/api/v1/{path}"), format!("Authorization: Bearer {TOKEN}\r\n"));
        let (status, body) = http_get(self.console.port, &path, &token).unwrap();
        (status, serde_json::from_str(&body).unwrap())
    }

    #[track_caller]
    pub(crate) fn ctl(&self, args: &[&str]) -> String {
        let mut command = Command::new(PROGRAM);
        command.arg("ctl").args(args).env("DUNLIN_TOKEN", TOKEN);
        command.env("DUNLIN_URL", format!("http://127.0.0.1:{}", self.console.port));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// A client with a clean session and one subscription.
    #[track_caller]
    pub(crate) fn subscriber(&self, client_id: &str, filter: &str, qos: u8) -> Client {
        let mut client = self.connect(V5, client_id);
        client.subscribe(filter, qos);
        client
    }

    /// Publishes from a client of its own.
    #[track_caller]
    pub(crate) fn publish(&self, message: Message) {
        let mut client = self.connect(V5, "");
        client.publish(message);
        client.disconnect();
    }
}

impl Deref for Node {
    type Target = Broker;

    fn deref(&self) -> &Broker {
        self.broker.as_ref().expect("the node is running")
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Broker {
        self.broker.as_mut().expect("the node is running")
    }
}

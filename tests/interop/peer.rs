//! Three client libraries behind one face. The two scripts take Mosquitto's flags and print what
//! `mosquitto_sub` prints with [`FORMAT`].

use std::process::Command;

use crate::process::Process;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop");

/// Topic, QoS, retain flag and payload; then Content Type, Response Topic, Correlation Data,
/// Payload Format Indicator and the User Properties.
const FORMAT: &str = "Message: %t|%q|%r|%p|%C|%R|%D|%F|%P";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Implementation {
    Mosquitto,
    Paho,
    MqttJs,
}

/// A client of one implementation and one version, with the flags given so far.
#[derive(Clone)]
pub(crate) struct Peer {
    implementation: Implementation,
    version: &'static str,
    flags: Vec<String>,
}

impl Peer {
    /// `version` is `31`, `311` or `5`.
    pub(crate) fn new(implementation: Implementation, version: &'static str) -> Self {
        Self { implementation, version, flags: Vec::new() }.with(&["-V", version])
    }

    /// Every implementation in each of these versions.
    pub(crate) fn each(versions: &[&'static str], port: u16) -> Vec<Self> {
        let of = |implementation| {
            versions.iter().map(move |version| Self::new(implementation, version).on(port))
        };
        [Implementation::Mosquitto, Implementation::Paho, Implementation::MqttJs]
            .into_iter()
            .flat_map(of)
            .collect()
    }

    /// Short enough for a client id of 3.1.
    pub(crate) fn name(&self) -> String {
        format!("{:?}{}", self.implementation, self.version)
    }

    pub(crate) fn on(&self, port: u16) -> Self {
        self.with(&["--host", "127.0.0.1", "--port", &port.to_string()])
    }

    pub(crate) fn with(&self, flags: &[&str]) -> Self {
        let mut peer = self.clone();
        peer.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        peer
    }

    /// A property of the message, by Mosquitto's name for it. A User Property has two `values`.
    pub(crate) fn with_property(&self, name: &str, values: &[&str]) -> Self {
        match self.implementation {
            Implementation::Mosquitto => self.with(&["-D", "publish", name]).with(values),
            _ => self.with(&[&format!("--{name}"), &values.join(":")]),
        }
    }

    /// Connects, publishes, completes the exchange and disconnects.
    #[track_caller]
    pub(crate) fn publish(&self, topic: &str, qos: u8, payload: &str) {
        self.with(&["-m", payload]).spawn("pub", topic, qos).expect_success();
    }

    /// Returns once `qos` has been granted.
    #[track_caller]
    pub(crate) fn subscribe(&self, filter: &str, qos: u8) -> Subscriber {
        let mut process = self.spawn("sub", filter, qos);
        let granted = process.nth_after("Subscribed", 0);
        assert!(granted.ends_with(&format!(": {qos}")), "{} was granted{granted}", self.name());
        Subscriber { name: self.name(), process, received: 0 }
    }

    #[track_caller]
    pub(crate) fn subscribe_and_disconnect(&self, filter: &str, qos: u8) {
        self.with(&["-E"]).spawn("sub", filter, qos).expect_success();
    }

    #[track_caller]
    fn spawn(&self, role: &str, topic: &str, qos: u8) -> Process {
        let clients = "apt-get install mosquitto-clients";
        let (words, install): (&[&str], _) = match (self.implementation, role) {
            (Implementation::Mosquitto, "pub") => (&["mosquitto_pub"], clients),
            // It does not flush the line about its SUBACK.
            (Implementation::Mosquitto, _) => {
                (&["stdbuf", "-oL", "mosquitto_sub", "-d", "-F", FORMAT], clients)
            }
            // Debian's packages are for the system's Python, which may not be first on the path.
            (Implementation::Paho, _) => (
                &["/usr/bin/python3", "-u", "paho_peer.py", role],
                "apt-get install python3-paho-mqtt",
            ),
            (Implementation::MqttJs, _) => (
                &["node", "mqttjs_peer.js", role],
                "apt-get install nodejs npm && npm ci --prefix tests/interop",
            ),
        };
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(&self.flags).args(["-t", topic, "-q", &qos.to_string()]);
        // Mosquitto's clients would add the options that the user keeps there.
        command.current_dir(FOLDER).env("XDG_CONFIG_HOME", FOLDER);
        Process::spawn(command, install)
    }
}

/// Dropping it kills the client, which sends no DISCONNECT then.
pub(crate) struct Subscriber {
    name: String,
    process: Process,
    received: usize,
}

impl Subscriber {
    /// The next message in [`FORMAT`], without the empty fields at its end.
    #[track_caller]
    pub(crate) fn receive(&mut self) -> String {
        self.received += 1;
        self.process.nth_after("Message: ", self.received - 1).trim_end_matches('|').to_owned()
    }

    #[track_caller]
    pub(crate) fn expect(&mut self, message: &str) {
        assert_eq!(self.receive(), message, "at {}", self.name);
    }
}

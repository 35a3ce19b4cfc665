//! A real Mosquitto on a loopback port.

use std::process::Command;
use std::{env, fs};

use crate::harness::{Folder, Vacancy};
use crate::process::Process;

pub(crate) struct Mosquitto {
    pub(crate) port: u16,
    _process: Process,
    /// Mosquitto cannot have the system choose a port.
    _vacancy: Vacancy,
}

impl Mosquitto {
    pub(crate) fn start(folder: &Folder, options: &str) -> Self {
        let (vacancy, path) = (Vacancy::new(), folder.path("mosquitto.conf"));
        let port = vacancy.port;
        let config = format!("listener {port} 127.0.0.1\nset_tcp_nodelay true\n{options}\n");
        fs::write(&path, config).unwrap();
        Self { port, _process: launch(&path), _vacancy: vacancy }
    }
}

/// Returns when it serves.
pub(crate) fn launch(config_file: &str) -> Process {
    let mut command = Command::new("mosquitto");
    // Debian installs it where only root's path looks.
    command.args(["-c", config_file]).env("PATH", env::var("PATH").unwrap() + ":/usr/sbin");
    let mut process = Process::spawn(command, "apt-get install mosquitto");
    // The first such line says that it is starting.
    let state = process.nth_after("mosquitto version ", 1);
    assert!(state.ends_with(" running"), "mosquitto version {state}");
    process
}

//! `dunlin health`: a check for containers and supervisors.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use dunlin_broker::{Broker, Config};

use crate::Status;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check every listener of this configuration
    #[arg(short, long, value_name = "FILE", conflicts_with = "ports")]
    config_file: Option<PathBuf>,

    /// Check this loopback port instead of 1883 (repeatable)
    #[arg(short, long = "port", value_name = "PORT")]
    ports: Vec<u16>,

    /// How long to wait for each listener
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

/// Every failure has status 1, because Docker reserves the others.
pub(crate) fn run(args: &Args) -> Status {
    let builder = args.config_file.iter().fold(Config::builder(), |all, path| all.file(path));
    let builder = args.ports.iter().fold(builder, |all, &port| all.local_port(port));
    let timeout = Duration::from_secs(args.timeout.into());
    let outcome = builder.build().map_err(io::Error::other);
    // The status gives the verdict even if nobody reads the text.
    match outcome.and_then(|config| Broker::probe(&config, timeout)) {
        Ok(()) => {
            let _ = writeln!(io::stdout(), "The broker is serving.");
            Status::Success
        }
        Err(error) => Status::Failure.because(error),
    }
}

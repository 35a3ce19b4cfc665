//! `dunlin store`: commands for a store that no broker is using.

use std::io::{self, Write};
use std::path::PathBuf;

use dunlin_broker::check_store;

use crate::Status;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Verify and summarise a store without changing it; exit with 1 unless it is sound
    Check {
        /// The folder that --data-dir or persistence_location names
        dir: PathBuf,
    },
}

pub(crate) fn run(Command::Check { dir }: &Command) -> Status {
    // The status gives the verdict even if nobody reads the text.
    match check_store(dir) {
        Ok(report) => {
            let _ = writeln!(io::stdout(), "{report}");
            if report.is_sound() { Status::Success } else { Status::Failure }
        }
        Err(error) => Status::Failure.because(error),
    }
}

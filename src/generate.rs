//! `dunlin generate`: man pages and shell completions, made from the command line's own definition.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap_complete::Shell;

use crate::Status;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the completion script for a shell
    Completions { shell: Shell },
    /// Write a man page for each command
    Man {
        /// The folder for the pages, which is made if it is missing
        dir: PathBuf,
    },
}

pub(crate) fn run(command: &Command, program: clap::Command) -> Status {
    let outcome = match command {
        Command::Completions { shell } => print_completions(*shell, program),
        Command::Man { dir } => write_pages(dir, program),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Status::Failure.because(error),
        _ => Status::Success,
    }
}

fn print_completions(shell: Shell, mut program: clap::Command) -> io::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "dunlin", &mut script);
    io::stdout().write_all(&script)
}

fn write_pages(dir: &Path, program: clap::Command) -> io::Result<()> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(program, dir))
        .map_err(|error| io::Error::other(format!("{}: {error}", dir.display())))
}

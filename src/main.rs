//! The `dunlin` program. With no subcommand it runs the broker.

mod bench;
mod broker;
#[cfg(feature = "console")]
mod ctl;
mod decode;
mod generate;
mod health;
mod invocation;
mod log;
mod passwd;
mod store;
mod token_file;
mod tools;

use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::invocation::Role;
use self::tools::Tool;

/// An MQTT 3.1, 3.1.1 and 5.0 broker.
#[derive(Parser)]
#[command(name = "dunlin", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(flatten)]
    broker: broker::Args,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Tool(Box<Tool>),
    /// Look into a running broker, and act on its clients and messages
    #[cfg(feature = "console")]
    Ctl(Box<ctl::Args>),
    /// Explain MQTT bytes, field by field, from hex or a capture
    Decode(decode::Args),
    /// Load a broker, and measure its throughput, latency and losses
    Bench(Box<bench::Args>),
    /// Add, change and delete the users of a password file
    Passwd(passwd::Args),
    /// Look into what a broker has stored
    #[command(subcommand)]
    Store(store::Command),
    /// Check, without credentials, that the broker on this machine is serving
    Health(health::Args),
    /// Make man pages and shell completions
    #[command(subcommand)]
    Generate(generate::Command),
}

/// How the program ends. The numbers are Mosquitto's, which service files and scripts rely on.
#[derive(Clone, Copy)]
enum Status {
    Success = 0,
    Failure = 1,
    /// Two passwords differ, `decode` or `bench` could not do its work, or `ctl` was misused.
    Trouble = 2,
    BadConfiguration = 3,
}

impl Status {
    /// Says why the program ends like this. If nobody reads that, the status still says it.
    fn because(self, cause: impl Display) -> Self {
        for line in cause.to_string().lines() {
            _ = writeln!(io::stderr(), "Error: {}", tools::terminal::printable(line));
        }
        self
    }
}

fn main() -> ExitCode {
    let mut words: Vec<_> = env::args_os().collect();
    let role = Role::of(words.first());
    if let Role::Tool(name) = role {
        words.splice(..1, ["dunlin".into(), name.into()]);
    }
    let status = match parse(role, &words) {
        Ok(Cli { command: None, broker }) => broker::run(&broker, role),
        Ok(Cli { command: Some(Command::Tool(tool)), .. }) => return tools::run(&tool),
        #[cfg(feature = "console")]
        Ok(Cli { command: Some(Command::Ctl(args)), .. }) => ctl::run(&args),
        Ok(Cli { command: Some(Command::Decode(args)), .. }) => decode::run(&args),
        Ok(Cli { command: Some(Command::Bench(args)), .. }) => bench::run(&args),
        Ok(Cli { command: Some(Command::Passwd(args)), .. }) => passwd::run(&args),
        Ok(Cli { command: Some(Command::Store(command)), .. }) => store::run(&command),
        Ok(Cli { command: Some(Command::Health(args)), .. }) => health::run(&args),
        Ok(Cli { command: Some(Command::Generate(command)), .. }) => {
            generate::run(&command, Cli::command())
        }
        Err(message) => {
            // If the stream is closed there is nowhere left to say so.
            let _ = message.print();
            usage_status(role, &words, message.use_stderr())
        }
    };
    ExitCode::from(status as u8)
}

fn parse(role: Role, words: &[OsString]) -> Result<Cli, clap::Error> {
    // Describing the subcommands would leave their code resident in every broker.
    let program = clap::Command::new("dunlin").version(env!("CARGO_PKG_VERSION"));
    match broker::Args::augment_args(program).try_get_matches_from(words) {
        Ok(matches) => Ok(Cli { broker: broker::Args::from_arg_matches(&matches)?, command: None }),
        Err(error) if role == Role::Mosquitto => Err(error),
        Err(_) => Cli::try_parse_from(tools::with_option_file(Cli::command, words.to_vec())?),
    }
}

/// Each command answers a wrong command line as its counterpart in Mosquitto does. The tools there
/// fail on `--help` and `--version` too, which is copied only under their names.
fn usage_status(role: Role, words: &[OsString], is_mistake: bool) -> Status {
    let command = words.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    match role {
        Role::Tool(_) => Status::Failure,
        _ if !is_mistake => Status::Success,
        Role::Dunlin if matches!(command, "passwd" | "health") || Tool::has_subcommand(command) => {
            Status::Failure
        }
        Role::Dunlin if matches!(command, "decode" | "bench" | "ctl") => Status::Trouble,
        _ => Status::BadConfiguration,
    }
}

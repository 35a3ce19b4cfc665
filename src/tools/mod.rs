//! `dunlin pub`, `sub` and `rr`, which take the flags of Mosquitto's tools and answer as they do.

pub(crate) mod connection;
mod failure;
mod format;
mod inbox;
pub(crate) mod interrupt;
mod link;
mod outbox;
mod payload;
mod printer;
mod properties;
mod publish;
mod request;
mod session;
mod subscribe;
pub(crate) mod terminal;
mod trace;
mod words;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use dunlin_codec::{QoS, TopicFilter, TopicName};

use self::failure::Failure;

#[derive(Subcommand)]
pub(crate) enum Tool {
    /// Publish a message, a file or each line of the standard input
    #[command(after_help = publish::HELP, mut_args = words::take_any_value)]
    Pub(publish::Args),
    /// Subscribe to topics and print their messages
    #[command(after_help = subscribe::HELP, mut_args = words::take_any_value)]
    Sub(subscribe::Args),
    /// Publish a request and print the response
    #[command(after_help = request::HELP, mut_args = words::take_any_value)]
    Rr(request::Args),
}

/// Puts the flags of its option file into the command line of a tool, and leaves any other as it is.
pub(crate) fn with_option_file(
    program: impl FnOnce() -> clap::Command,
    mut words: Vec<OsString>,
) -> Result<Vec<OsString>, clap::Error> {
    let name = words.get(1).and_then(|word| word.to_str());
    let Some(name) = name.filter(|name| Tool::has_subcommand(name)) else { return Ok(words) };
    let mut program = program();
    program.build();
    let tool = program.find_subcommand(name).expect("the program has each tool");
    let flags = words::gather(&mut tool.clone().no_binary_name(true), words.split_off(2))?;
    words.extend(flags);
    Ok(words)
}

pub(crate) fn run(tool: &Tool) -> ExitCode {
    let (outcome, session) = match tool {
        Tool::Pub(args) => (block_on(args.run()), &args.session),
        Tool::Sub(args) => (block_on(args.run()), &args.session),
        Tool::Rr(args) => (block_on(args.run()), &args.session),
    };
    outcome.map_or_else(|failure| failure.report(session.notes()), |()| ExitCode::SUCCESS)
}

fn block_on(work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::system("cannot start", &error))?;
    let outcome = runtime.block_on(work);
    // A name lookup or a read of the standard input may still be blocking a thread.
    runtime.shutdown_background();
    outcome
}

pub(crate) fn parse_qos(text: &str) -> Result<QoS, &'static str> {
    text.trim().parse().ok().and_then(QoS::from_u8).ok_or("the QoS is 0, 1 or 2")
}

pub(crate) fn parse_topic(text: &str) -> Result<String, String> {
    TopicName::new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

fn parse_filter(text: &str) -> Result<String, String> {
    TopicFilter::new(text).map(|_| text.to_owned()).map_err(|error| error.to_string())
}

pub(crate) fn parse_nonzero_seconds(text: &str) -> Result<Duration, &'static str> {
    Some(parse_seconds(text)?).filter(|time| !time.is_zero()).ok_or("expected a time above zero")
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    // Some thirty years: a longer time could overflow the clock that it is added to.
    const MAX_SECS: f64 = 1e9;
    let secs = text.trim().parse().ok().filter(|secs| (0.0..=MAX_SECS).contains(secs));
    secs.map(Duration::from_secs_f64).ok_or("expected seconds, such as 5 or 0.25")
}

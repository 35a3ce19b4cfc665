//! `dunlin bench`: loads any broker, and accounts for every message.

mod args;
mod cast;
mod crew;
mod ledger;
mod pacer;
mod payload;
mod plan;
mod progress;
mod publisher;
mod report;
mod storm;
mod subscriber;
mod tally;
mod traffic;
mod usage;
mod window;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use dunlin_client::{Builder, Client, Disconnect, Reconnect};
use tokio::task::JoinSet;

pub(crate) use self::args::Args;
use self::crew::Crew;
use self::plan::{Plan, Role, Scenario};
use self::progress::Progress;
use self::report::Report;
use self::usage::Usage;
use crate::Status;
use crate::tools::{connection, interrupt};

/// How often a run looks at its counts. The times that it reports do not depend on it.
const TICK: Duration = Duration::from_millis(50);

pub(crate) fn run(args: &Args) -> Status {
    let outcome = measure(args).and_then(|report| match print(&report, args.json) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the result: {error}"))
        }
        _ => Ok(report),
    });
    match outcome {
        Ok(report) if report.is_clean() => Status::Success,
        Ok(_) => Status::Failure,
        Err(cause) => Status::Trouble.because(cause),
    }
}

fn print(report: &Report, as_json: bool) -> io::Result<()> {
    let text = if as_json { serde_json::to_string(report)? + "\n" } else { report.to_string() };
    io::stdout().write_all(text.as_bytes())
}

fn measure(args: &Args) -> Result<Report, String> {
    let plan = Arc::new(args.plan()?);
    let target = args.connection.target()?;
    let (host, port) = args.publishers_address();
    let for_publishers = args.connection.target_at(host, port)?;
    Usage::of(&plan.pids)?;
    // A login that this version cannot carry is a mistake, and not a finding about the broker.
    drop(target.client(plan.version)?);
    target.warnings().for_each(|warning| _ = writeln!(io::stderr(), "Warning: {warning}"));
    // If this fails, the connections beyond the limit report it.
    #[cfg(unix)]
    let _ = rlimit::increase_nofile_limit(u64::MAX);

    let cannot_start = |error| format!("cannot start: {error}");
    let stage = Stage::new(Target { usual: target, for_publishers }, args.threads())
        .map_err(cannot_start)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let findings = runtime.map_err(cannot_start)?.block_on(async {
        match plan.scenario {
            Scenario::Connect => storm::run(&plan, &stage).await,
            _ => traffic::run(&plan, &stage).await,
        }
    })?;
    Ok(Report::new(&plan, findings, stage.crew.threads(), stage.is_interrupted()))
}

/// The broker, and how to reach it.
struct Target {
    usual: connection::Target,
    for_publishers: connection::Target,
}

impl Target {
    fn builder(&self, plan: &Plan, role: Role, index: u64) -> Result<Builder, String> {
        let target = if role == Role::Publisher { &self.for_publishers } else { &self.usual };
        let builder = target.client(plan.version)?.client_id(plan.names.client_id(role, index));
        // A client that came back would hide that it had gone.
        Ok(builder.reconnect(Reconnect::never()).connect_timeout(plan.timeout))
    }
}

/// What every kind of run has.
struct Stage {
    target: Arc<Target>,
    crew: Crew,
    progress: Progress,
    is_interrupted: Arc<AtomicBool>,
}

impl Stage {
    fn new(target: Target, threads: usize) -> io::Result<Self> {
        let is_interrupted = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_interrupted);
        interrupt::watch(move |_| flag.store(true, Relaxed))?;
        let (target, crew) = (Arc::new(target), Crew::start(threads)?);
        Ok(Self { target, crew, progress: Progress::new(), is_interrupted })
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }

    /// Disconnects the clients. Whatever they still hold has been given up on.
    async fn dismiss(&self, clients: Vec<Client>, plan: &Plan) {
        let mut leaving = JoinSet::new();
        for client in clients {
            let farewell = Disconnect::new().within(Duration::ZERO);
            leaving.spawn(async move { client.disconnect_with(farewell).await });
        }
        crew::finish(&mut leaving, plan.timeout).await;
    }
}

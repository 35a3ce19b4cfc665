//! `dunlin ctl`: the HTTP API from a shell.

mod api;
mod command;
mod live;
mod table;
mod views;

use std::io::{self, Read, Write};
use std::path::PathBuf;

use data_encoding::BASE64;
use reqwest::Method;
use serde_json::{Value, json};

use self::api::{Api, Query};
use self::command::{Command, Listing, Retained};
use self::table::Column;
use crate::Status;
use crate::tools::terminal::printable_json;

/// What the API takes in one request, less the third that base64 adds.
const MAX_PAYLOAD_BYTES: u64 = 1400 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connection: api::Args,

    /// In a cluster, ask this node about itself: for status, clients, disconnects, listeners, bans and reload
    #[arg(long, global = true, value_name = "NAME")]
    node: Option<String>,

    /// Print what the API answers, and not a table
    #[arg(long, global = true)]
    json: bool,

    #[command(subcommand)]
    command: Command,
}

/// Why a command has not finished.
enum Failure {
    Said(String),
    Output(io::Error),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Said(cause)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub(crate) fn run(args: &Args) -> Status {
    let run = async {
        Run { api: Api::new(&args.connection)?, json: args.json, node: args.node.clone() }
            .command(&args.command)
            .await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let cause = match runtime.map_err(Failure::from).and_then(|runtime| runtime.block_on(run)) {
        Ok(()) => return Status::Success,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            return Status::Success;
        }
        Err(Failure::Output(error)) => error.to_string(),
        Err(Failure::Said(cause)) => cause,
    };
    Status::Failure.because(cause)
}

struct Run {
    api: Api,
    json: bool,
    node: Option<String>,
}

impl Run {
    async fn command(&self, command: &Command) -> Result<(), Failure> {
        let all = || Query::default().with_any("node", self.node.as_ref());
        let named = |id: &String| all().with("id", id);
        match command {
            Command::Status => self.show("status", all(), views::status).await,
            Command::Clients { listing, state, sort } => {
                let query = all().with_any("state", state.as_ref()).with("sort", sort);
                self.list("clients", query, listing, views::CLIENTS).await
            }
            Command::Client { id } if self.json => {
                self.show("client", named(id), views::client).await
            }
            Command::Client { id } => {
                self.show("client", named(id), views::client).await?;
                writeln!(io::stdout())?;
                self.list(
                    "client/subscriptions",
                    named(id),
                    &Listing::default(),
                    views::SUBSCRIPTIONS,
                )
                .await
            }
            Command::Subscriptions { id, listing } => {
                self.list("client/subscriptions", named(id), listing, views::SUBSCRIPTIONS).await
            }
            Command::Disconnects(listing) => {
                self.list("disconnects", all(), listing, views::DISCONNECTS).await
            }
            Command::Disconnect { id } => {
                self.change(Method::POST, "client/disconnect", named(id), None).await
            }
            Command::Purge { id } => {
                self.change(Method::POST, "client/purge", named(id), None).await
            }
            Command::Delete { id } => self.change(Method::DELETE, "client", named(id), None).await,
            Command::Retained(Retained::List { filter, limit }) => {
                let listing = Listing { search: None, limit: *limit };
                self.list("retained", all().with("filter", filter), &listing, views::RETAINED).await
            }
            Command::Retained(Retained::Read { topic }) => {
                self.show("retained/message", all().with("topic", topic), views::payload).await
            }
            Command::Retained(Retained::Delete { filter }) => {
                self.change(Method::DELETE, "retained", all().with("filter", filter), None).await
            }
            Command::Publish { topic, payload, file, qos, retain } => {
                let payload = BASE64.encode(&read_payload(payload.as_deref(), file.as_ref())?);
                let message = json!({
                    "topic": topic, "payload": payload, "encoding": "base64", "qos": qos, "retain": retain,
                });
                self.change(Method::POST, "messages", all(), Some(message)).await
            }
            Command::Watch { filter, count } => {
                self.follow("messages", all().with("filter", filter), *count, false).await
            }
            Command::Trace { id, count, fields } => {
                self.follow("trace", named(id), *count, *fields).await
            }
            Command::Explain(question) => {
                self.show("explain", question.query(), views::explanation).await
            }
            Command::Bridges(listing) => self.list("bridges", all(), listing, views::BRIDGES).await,
            Command::Nodes(listing) => self.list("nodes", all(), listing, views::NODES).await,
            Command::Listeners(listing) => {
                self.list("listeners", all(), listing, views::LISTENERS).await
            }
            Command::Storage => self.show("storage", all(), views::storage).await,
            Command::Bans(listing) => self.list("bans", all(), listing, views::BANS).await,
            Command::Ban { whom, duration } => {
                let ban = json!({ "kind": whom.kind(), "target": whom.target, "duration_secs": duration });
                self.change(Method::POST, "bans", all(), Some(ban)).await
            }
            Command::Unban(whom) => {
                let query = all().with("kind", whom.kind()).with("target", &whom.target);
                self.change(Method::DELETE, "bans", query, None).await
            }
            Command::Reload => self.change(Method::POST, "reload", all(), None).await,
        }
    }

    async fn show(&self, route: &str, query: Query, view: views::View) -> Result<(), Failure> {
        self.print(&self.api.call(Method::GET, route, &query, None).await?, view)
    }

    /// It prints nothing, unless the API has counted something.
    async fn change(
        &self,
        method: Method,
        route: &str,
        query: Query,
        body: Option<Value>,
    ) -> Result<(), Failure> {
        match self.api.call(method, route, &query, body).await? {
            Value::Null => Ok(()),
            counts => self.print(&counts, views::counts),
        }
    }

    async fn list(
        &self,
        route: &str,
        query: Query,
        listing: &Listing,
        columns: &[Column],
    ) -> Result<(), Failure> {
        let query = query.with_any("search", listing.search.as_ref());
        let items = self.api.all_pages(route, &query, listing.limit.unwrap_or(usize::MAX)).await?;
        self.print(&items.into(), |items, out| table::rows(items, columns, out))
    }

    fn print(
        &self,
        answer: &Value,
        view: impl Fn(&Value, &mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        if self.json {
            writeln!(out, "{}", printable_json(&format!("{answer:#}")))
        } else {
            view(answer, &mut out)
        }?;
        Ok(out.flush()?)
    }
}

fn read_payload(text: Option<&str>, file: Option<&PathBuf>) -> Result<Vec<u8>, String> {
    let Some(path) = file else { return Ok(text.unwrap_or_default().into()) };
    let mut bytes = Vec::new();
    let mut read = || {
        let source: Box<dyn Read> = if path.as_os_str() == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(std::fs::File::open(path)?)
        };
        source.take(MAX_PAYLOAD_BYTES + 1).read_to_end(&mut bytes)
    };
    match read().map_err(|error| format!("cannot read {}: {error}", path.display()))? as u64 {
        ..=MAX_PAYLOAD_BYTES => Ok(bytes),
        _ => Err(format!(
            "the payload is over {} KiB; `dunlin pub` takes any size",
            MAX_PAYLOAD_BYTES >> 10
        )),
    }
}

//! The flags, and the plan that they come to.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use clap::{ArgAction, value_parser};
use dunlin_client::{QoS, Version};

use super::payload::MIN_SIZE;
use super::plan::{MAX_ROUTES, Names, Plan, Scenario};
use super::report::grouped;
use crate::tools::{connection, parse_nonzero_seconds, parse_qos, parse_topic};

const DEFAULT_DURATION: Duration = Duration::from_secs(10);
const DEFAULT_CONNECTIONS: u64 = 1000;
const DEFAULT_SIZE: u32 = 64;
/// Leaves room for any topic in the longest packet.
const MAX_SIZE: i64 = 255 << 20;
/// A message has 24 bits for the index of its publisher.
const MAX_CLIENTS: i64 = 1_000_000;
/// They go in one SUBSCRIBE, which must fit into what brokers usually take.
const MAX_FILTERS: i64 = 10_000;

const EXAMPLES: &str = "Examples:
  dunlin bench
  dunlin bench fan-out --subscribers 100 -q 1 --rate 1000
  dunlin bench connect --count 10000 -L mqtts://broker.example

The exit status is 1 if anything was lost, duplicated, reordered or refused, and 2 if the run
could not start.";

#[derive(clap::Args)]
#[command(disable_help_flag = true, after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shape of the load
    #[arg(value_enum, default_value = "pairs")]
    scenario: Scenario,

    /// Messages or connections a second, in all [default: as many as the broker takes]
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    rate: Option<f64>,

    /// Stop after so many messages or connections, in all [default for connect: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,

    /// The most unacknowledged messages of a publisher [default: 1024, or the broker's limit], or
    /// the most connections being made at once [default: 100]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    in_flight: Option<u16>,

    /// Give up on an answer, or on the missing messages, after this long without progress
    #[arg(long, value_name = "SECS", default_value = "10", value_parser = parse_nonzero_seconds)]
    timeout: Duration,

    /// The threads that make the load [default: half the processors]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Give each pair so many topics and a filter for each, two in three with wildcards; or have
    /// each connection subscribe to so many
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_FILTERS))]
    filters: Option<u32>,

    /// Report the CPU time and memory of this process; for several, repeat it (Linux)
    #[arg(long, value_name = "PID", value_parser = value_parser!(i32).range(1..))]
    pid: Vec<i32>,

    /// Print the result as JSON
    #[arg(long)]
    pub(super) json: bool,

    /// Print this help
    #[arg(long, action = ArgAction::Help)]
    help: (),

    #[command(flatten)]
    messages: MessageArgs,

    #[command(flatten)]
    pub(super) connection: connection::Args,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Messages")]
struct MessageArgs {
    /// The clients that publish [default: 10 for fan-in, otherwise 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_CLIENTS))]
    publishers: Option<u32>,

    /// The clients that subscribe [default: 10 for fan-out, 4 a group for shared, otherwise 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_CLIENTS))]
    subscribers: Option<u32>,

    /// The shared subscriptions that the subscribers are dealt to [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MAX_CLIENTS))]
    groups: Option<u32>,

    /// The QoS of publishers and subscribers [default: 0]
    #[arg(short, long, value_parser = parse_qos)]
    qos: Option<QoS>,

    /// The bytes in a payload, from 16 [default: 64]
    #[arg(long, value_name = "BYTES")]
    #[arg(value_parser = value_parser!(u32).range(MIN_SIZE as i64..=MAX_SIZE))]
    size: Option<u32>,

    /// Publish for this long [default: 10]
    #[arg(long, value_name = "SECS", value_parser = parse_nonzero_seconds, conflicts_with = "count")]
    duration: Option<Duration>,

    /// The most messages of a publisher that have not reached its subscribers [default: any number]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    window: Option<u32>,

    /// Give the subscribers persistent sessions, which are deleted after the run
    #[arg(long)]
    persistent: bool,

    /// Connect the publishers to this host, such as another node of a cluster
    #[arg(long, value_name = "HOST", conflicts_with = "unix")]
    publisher_host: Option<String>,

    /// Connect the publishers to this port
    #[arg(long, value_name = "PORT", conflicts_with = "unix")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    publisher_port: Option<u16>,

    /// What all topics start with [default: dunlin-bench]
    #[arg(short, long, value_name = "PREFIX", value_parser = parse_topic)]
    topic: Option<String>,

    /// Give each message four 5.0 properties
    #[arg(long)]
    properties: bool,

    /// Subscribe with a 5.0 Subscription Identifier, and expect it on each message
    #[arg(long)]
    subscription_ids: bool,

    /// Never publish to the same topic twice
    #[arg(long)]
    unique_topics: bool,

    /// Have one more client subscribe and unsubscribe up to so many times a second
    #[arg(long, value_name = "N", value_parser = parse_rate)]
    churn: Option<f64>,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| (0.001..=1e9).contains(rate));
    rate.ok_or("expected a number from 0.001 to 1e9")
}

impl Args {
    pub(super) fn threads(&self) -> usize {
        // The other half is for a broker on the same machine.
        let half = || thread::available_parallelism().map_or(1, NonZero::get).div_ceil(2);
        self.threads.map_or_else(half, usize::from)
    }

    pub(super) fn publishers_address(&self) -> (Option<&str>, Option<u16>) {
        (self.messages.publisher_host.as_deref(), self.messages.publisher_port)
    }

    pub(super) fn plan(&self) -> Result<Plan, String> {
        let messages = &self.messages;
        let needs_v5 = messages.properties || messages.subscription_ids;
        let usual_version = if needs_v5 { Version::V5 } else { Version::V3_1_1 };
        let version = self.connection.version().unwrap_or(usual_version);
        if needs_v5 && version != Version::V5 {
            return Err("--properties and --subscription-ids need MQTT 5.0".into());
        }
        let takes_filters = matches!(self.scenario, Scenario::Pairs | Scenario::Connect);
        if self.filters.is_some() && (!takes_filters || messages.unique_topics) {
            return Err("--filters is for `pairs` without --unique-topics, and `connect`".into());
        }
        let (publishers, subscribers, groups) = self.cast()?;
        let (count, deadline) = self.extent();
        Ok(Plan {
            scenario: self.scenario,
            version,
            publishers,
            subscribers,
            groups,
            qos: messages.qos.unwrap_or_default(),
            size: messages.size.unwrap_or(DEFAULT_SIZE) as usize,
            rate: self.rate,
            count,
            deadline,
            in_flight: self.in_flight,
            window: messages.window,
            filters: self.filters.map(u64::from),
            pids: self.pid.clone(),
            timeout: self.timeout,
            is_persistent: messages.persistent,
            has_properties: messages.properties,
            has_subscription_ids: messages.subscription_ids,
            has_unique_topics: messages.unique_topics,
            churn_rate: messages.churn,
            names: Names::new(messages.topic.as_deref().unwrap_or("dunlin-bench")),
        })
    }

    /// How many publishers, subscribers and shared groups there are.
    fn cast(&self) -> Result<(usize, usize, usize), String> {
        let MessageArgs { publishers, subscribers, groups, .. } = self.messages;
        if groups.is_some() && self.scenario != Scenario::Shared {
            return Err("--groups is for the scenario `shared`".into());
        }
        let groups = groups.unwrap_or(1);
        let usual = match self.scenario {
            Scenario::Pairs => (subscribers.unwrap_or(1), publishers.unwrap_or(1)),
            Scenario::FanOut => (1, 10),
            Scenario::FanIn => (10, 1),
            Scenario::Shared => (1, 4 * groups),
            Scenario::Connect if self.messages == MessageArgs::default() => return Ok((0, 0, 0)),
            Scenario::Connect => {
                return Err("`connect` takes no flags about messages, such as --size or \
                            --duration; --count is the number of connections"
                    .into());
            }
        };
        let [publishers, subscribers, groups] =
            [publishers.unwrap_or(usual.0), subscribers.unwrap_or(usual.1), groups]
                .map(|count| count as usize);
        match self.scenario {
            Scenario::Pairs if publishers != subscribers => {
                Err("`pairs` has as many subscribers as publishers".into())
            }
            Scenario::Pairs => Ok((publishers, subscribers, groups)),
            _ if groups > subscribers => Err("there are more --groups than --subscribers".into()),
            _ if publishers.saturating_mul(subscribers) > MAX_ROUTES => {
                let limit = grouped(MAX_ROUTES as u64);
                Err(format!("publishers times subscribers can be at most {limit}"))
            }
            _ => Ok((publishers, subscribers, groups)),
        }
    }

    /// How many to send, and when to stop regardless.
    fn extent(&self) -> (Option<u64>, Option<Duration>) {
        let duration = self.messages.duration.unwrap_or(DEFAULT_DURATION);
        match (self.count, self.rate) {
            (Some(count), _) => (Some(count), None),
            _ if self.scenario == Scenario::Connect => (Some(DEFAULT_CONNECTIONS), None),
            // Messages that are late are still sent, or the worst latencies would go unrecorded.
            (None, Some(rate)) => {
                let count = (rate * duration.as_secs_f64()).round().max(1.0) as u64;
                (Some(count), Some(duration + self.timeout))
            }
            (None, None) => (None, Some(duration)),
        }
    }
}

//! The connection to NATS, and the cluster's streams and subjects there.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Display;
use std::time::Duration;
use std::{io, iter};

use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::stream::{
    Config, DiscardPolicy, PurgeError, RawMessageErrorKind, Republish, StorageType, Stream,
};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{Client, ConnectErrorKind, Message, Subscriber};
use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, warn};

use super::limits::{PART_BYTES, PART_OVERHEAD_BYTES, REQUEST_TIMEOUT, RETRY_PAUSE};
use super::options;
use super::step::{FORMAT, NodeId, Sequence};
use crate::config::ClusterSettings;
use crate::seldom::Seldom;

/// Older servers cannot sync before they acknowledge, or let two writers win a comparison.
const OLDEST_SERVER: (i64, i64, i64) = (2, 10, 27);
const FORMAT_KEY: &str = "dunlin_format";
/// Making a replicated stream takes an election.
const SETUP_TIMEOUT: Duration = Duration::from_secs(10);

/// Why a node is not a member, or no longer.
#[derive(Debug)]
pub(super) enum Trouble {
    /// Trying again may help.
    Passing(String),
    /// NATS and this node do not accept each other. That stops a start. Later it is waited out, or
    /// a slip in renewing credentials would stop every node.
    Refused(String),
    Fatal(String),
}

impl Trouble {
    pub(super) fn passing(cause: impl Display) -> Self {
        Self::Passing(cause.to_string())
    }
}

pub(super) struct Nats {
    pub(super) client: Client,
    pub(super) context: Context,
    pub(super) log: Stream<()>,
    pub(super) queues: Stream<()>,
    pub(super) state: Stream<()>,
    /// Starts every subject. Nothing of a client's goes into one.
    prefix: String,
    failures: Seldom,
}

impl Nats {
    pub(super) async fn connect(settings: &ClusterSettings) -> Result<Self, Trouble> {
        let urls = settings.urls.join(",");
        let options = options::load(settings).map_err(|error| Trouble::Refused(error.0))?;
        // The client would log its own steps, and with them what the server says.
        let connect = options.connect(&settings.urls);
        let client = connect.with_subscriber(Dispatch::none()).await.map_err(|error| {
            let cause = format!("cannot connect to NATS at {urls}: {error}");
            match error.kind() {
                ConnectErrorKind::Io if is_from_tls(&error) => Trouble::Refused(cause),
                ConnectErrorKind::Dns | ConnectErrorKind::TimedOut | ConnectErrorKind::Io => {
                    Trouble::Passing(cause)
                }
                _ => Trouble::Refused(cause),
            }
        })?;
        let (major, minor, patch) = OLDEST_SERVER;
        if !client.is_server_compatible(major, minor, patch) {
            let version = client.server_info().version;
            return Err(Trouble::Fatal(format!(
                "NATS is version {version}, and a cluster needs {major}.{minor}.{patch} or later"
            )));
        }

        let (mut context, prefix) =
            (jetstream::new(client.clone()), format!("dunlin.{}", settings.name));
        context.set_timeout(SETUP_TIMEOUT);
        let stream = |suffix: &str, subjects: &str, copies: Option<&str>| Config {
            name: format!("{}_{suffix}", settings.name),
            subjects: vec![format!("{prefix}.{subjects}")],
            republish: copies.map(|copies| Republish {
                source: format!("{prefix}.{subjects}"),
                destination: format!("{prefix}.{copies}"),
                headers_only: false,
            }),
            storage: StorageType::File,
            num_replicas: settings.replicas,
            // Should somebody give it a limit, that must not eat what is stored.
            discard: DiscardPolicy::New,
            allow_direct: true,
            metadata: HashMap::from([(FORMAT_KEY.into(), FORMAT.to_string())]),
            ..Config::default()
        };
        let configs = [
            stream("LOG", "log", Some("logged")),
            stream("QUEUES", "queue.>", Some("queued.>")),
            stream("STATE", "state.>", None),
        ];
        // Servers that have just started leave a request unanswered, and then take the next.
        let probe = timeout(REQUEST_TIMEOUT, context.get_stream(&configs[0].name)).await;
        drop(probe.map_err(|_| Trouble::passing("JetStream does not answer"))?);
        futures_util::future::try_join_all(configs.iter().map(|config| ensure(&context, config)))
            .await?;
        context.set_timeout(REQUEST_TIMEOUT);
        let open = async |at: usize| {
            context.get_stream_no_info(&configs[at].name).await.map_err(Trouble::passing)
        };
        let (log, queues, state) = (open(0).await?, open(1).await?, open(2).await?);
        Ok(Self { client, context, log, queues, state, prefix, failures: Seldom::default() })
    }

    pub(super) fn subject(&self, rest: impl Display) -> String {
        format!("{}.{rest}", self.prefix)
    }

    /// One that only `node` listens on.
    pub(super) fn subject_of(&self, kind: &str, node: NodeId) -> String {
        self.subject(format_args!("{kind}.{node:016x}"))
    }

    pub(super) async fn subscribe(&self, subject: String) -> Result<Subscriber, Trouble> {
        self.client.subscribe(subject).await.map_err(Trouble::passing)
    }

    /// Cuts `bytes` to what one message may hold. There is at least one part.
    pub(super) fn parts(&self, bytes: &Bytes) -> Vec<Bytes> {
        let size =
            self.client.max_payload().saturating_sub(PART_OVERHEAD_BYTES).clamp(1, PART_BYTES);
        (0..bytes.len().max(1))
            .step_by(size)
            .map(|at| bytes.slice(at..bytes.len().min(at + size)))
            .collect()
    }

    /// Tries until it is stored, maybe more than once. Returns the place of one copy.
    pub(super) async fn append(&self, subject: &str, bytes: Bytes) -> Sequence {
        let append = async || self.context.publish(subject.to_owned(), bytes.clone()).await?.await;
        self.insist("store a message", append).await.sequence
    }

    /// `None` if the stream's leader does not have it.
    pub(super) async fn fetch(&self, stream: &Stream<()>, sequence: Sequence) -> Option<Bytes> {
        // Any replica answers this, and one that is behind says no.
        if let Ok(Ok(found)) = timeout(REQUEST_TIMEOUT, stream.direct_get(sequence)).await {
            return Some(found.payload);
        }
        let ask_leader = async || match stream.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            found => found.map(|found| Some(found.payload)),
        };
        self.insist("read a message", ask_leader).await
    }

    /// Tries until it works. Only a failure that lasts is logged.
    pub(super) async fn insist<T, E: Display>(
        &self,
        what: &str,
        attempt: impl AsyncFn() -> Result<T, E>,
    ) -> T {
        let began = Instant::now();
        loop {
            let cause = match timeout(REQUEST_TIMEOUT, attempt()).await {
                Ok(Ok(value)) => return value,
                Ok(Err(error)) => error.to_string(),
                Err(_) => "timed out".into(),
            };
            if began.elapsed() > REQUEST_TIMEOUT && self.failures.is_due() {
                warn!("Warning: NATS cannot {what}, so acknowledgements wait: {cause}.");
            }
            sleep(RETRY_PAUSE).await;
        }
    }
}

/// rustls's errors come as invalid data.
fn is_from_tls(error: &(dyn Error + 'static)) -> bool {
    let causes = iter::successors(Some(error), |&error| error.source());
    causes
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|one| one.kind() == io::ErrorKind::InvalidData)
}

/// Deletes a stream's messages below `sequence`.
pub(super) async fn purge_below(stream: &Stream<()>, sequence: Sequence) -> Result<(), PurgeError> {
    // The server takes 1, like 0, to mean all.
    if sequence > 1 {
        stream.purge().sequence(sequence).await?;
    }
    Ok(())
}

/// Of the copy that a stream sends out once it has stored a message.
pub(super) fn sequence_of(copy: &Message) -> Option<Sequence> {
    copy.headers.as_ref()?.get(async_nats::header::NATS_SEQUENCE)?.as_str().parse().ok()
}

async fn ensure(context: &Context, config: &Config) -> Result<(), Trouble> {
    let name = &config.name;
    let stream = context.get_or_create_stream(config.clone()).await.map_err(|error| {
        let cause = format!("cannot open the stream {name}: {error}");
        match error.kind() {
            CreateStreamErrorKind::JetStream(inner)
                if inner.error_code() == ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED =>
            {
                Trouble::Fatal(format!("{cause}; a single NATS server needs `cluster_replicas 1`"))
            }
            CreateStreamErrorKind::JetStreamUnavailable => {
                Trouble::Passing(format!("{cause}; is JetStream enabled?"))
            }
            _ => Trouble::Passing(cause),
        }
    })?;
    let found = &stream.cached_info().config;
    if found.num_replicas != config.num_replicas {
        warn!(
            "Warning: the stream {name} has {} replicas, and cluster_replicas is {}. \
             `nats stream edit {name} --replicas` changes a stream that exists.",
            found.num_replicas, config.num_replicas,
        );
    }
    match found.metadata.get(FORMAT_KEY) {
        Some(format) if *format == FORMAT.to_string() => Ok(()),
        Some(format) => Err(Trouble::Fatal(format!(
            "the stream {name} has format {format:?}, and this version reads format {FORMAT}"
        ))),
        None => Err(Trouble::Fatal(format!(
            "the stream {name} is not Dunlin's; choose another cluster_name"
        ))),
    }
}

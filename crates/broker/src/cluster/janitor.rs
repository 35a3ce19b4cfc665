//! Keeps the streams short: it deletes blobs that are done, and replaces the log's past by a snapshot.
//!
//! The oldest member does this. Two that both believe that they are it do no harm.

use std::convert::Infallible;

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Duration, sleep};
use tracing::warn;

use super::directory::Directory;
use super::limits::{PARTS, REQUESTS, SNAPSHOT_BYTES, SWEPT_BLOBS};
use super::nats::{Nats, Trouble, purge_below};
use super::node::Node;
use super::step::{Sequence, Step, encoded};
use crate::seldom::Seldom;

const PERIOD: Duration = Duration::from_secs(1);
/// Expired retained messages are forgotten once in so many periods, since that looks at all.
const PERIODS_PER_EXPIRY: u64 = 600;

/// Names the snapshot in force. It is written last, and only over the one that its writer has seen.
#[derive(Serialize, Deserialize)]
struct Head {
    log_sequence: Sequence,
    parts: Vec<Sequence>,
    checksum: u32,
}

type Failure = Box<dyn std::error::Error>;

/// The head and its own sequence, as the stream's leader has them.
async fn head(nats: &Nats) -> Result<Option<(Head, Sequence)>, Failure> {
    match nats.state.get_last_raw_message_by_subject(&nats.subject("state.head")).await {
        Ok(found) => Ok(Some((postcard::from_bytes(&found.payload)?, found.sequence))),
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn load_snapshot(nats: &Nats) -> Result<Directory, Trouble> {
    let failed = |error| Trouble::Passing(format!("cannot read the snapshot: {error}"));
    let Some((head, _)) = head(nats).await.map_err(failed)? else {
        return Ok(Directory::default());
    };
    let mut parts =
        stream::iter(head.parts).map(|part| nats.fetch(&nats.state, part)).buffered(PARTS);
    let mut bytes = Vec::new();
    while let Some(part) = parts.next().await {
        bytes.extend_from_slice(&part.ok_or_else(|| {
            Trouble::passing("the snapshot lacks a part, or was replaced meanwhile")
        })?);
    }
    let directory =
        (crc32fast::hash(&bytes) == head.checksum).then(|| postcard::from_bytes(&bytes).ok());
    directory
        .flatten()
        .ok_or_else(|| Trouble::Fatal("the cluster's snapshot in NATS is damaged".into()))
}

impl Node<'_> {
    pub(super) async fn tidy(&self) -> Infallible {
        let (failures, mut periods, mut snapshot) = (Seldom::default(), 0, None);
        let mut is_behind = false;
        loop {
            sleep(if std::mem::take(&mut is_behind) { PERIOD / 10 } else { PERIOD }).await;
            periods += 1;
            if periods % PERIODS_PER_EXPIRY == 0 {
                self.directory.borrow_mut().forget_expired(self.host.clock.now().0);
            }
            let oldest = self.directory.borrow().oldest_member();
            if oldest != Some(self.id) || !self.host.standing.has_lease(self.host.clock.now()) {
                continue;
            }
            let outcome = async {
                is_behind = self.sweep_blobs().await? == SWEPT_BLOBS;
                snapshot = self.take_snapshot().await?.or(snapshot);
                self.cut_log(&mut snapshot).await
            };
            if let Err(error) = outcome.await
                && failures.is_due()
            {
                warn!("Warning: cannot free space in NATS now: {error}.");
            }
        }
    }

    /// Returns how many it has deleted one by one.
    async fn sweep_blobs(&self) -> Result<usize, Failure> {
        let (below, singles) = {
            let directory = self.directory.borrow();
            let floor =
                directory.members.values().map(|member| member.blob_floor).min().unwrap_or(0);
            directory.blobs.garbage(floor, self.dispatched_by_all(), SWEPT_BLOBS)
        };
        if let Some(below) = below {
            purge_below(&self.nats.queues, below).await?;
        }
        // The client's own call has the server overwrite the message, which is slow.
        let subject = format!("STREAM.MSG.DELETE.{}_QUEUES", self.host.settings.name);
        let delete = async |&sequence: &Sequence| {
            let request = json!({ "seq": sequence, "no_erase": true });
            let answer = self.nats.context.request(subject.clone(), &request);
            let answer: Response<Value> = answer.await.ok()?;
            match answer {
                Response::Err { error } if error.code() == 503 => None,
                // Any other refusal says that it is gone already.
                _ => Some(sequence),
            }
        };
        let deleted =
            stream::iter(&singles).map(delete).buffered(REQUESTS).collect::<Vec<_>>().await;
        let singles: Vec<_> = deleted.into_iter().flatten().collect();
        let count = singles.len();
        if below.is_some() || count > 0 {
            self.outbox.add(&Step::Swept { below: below.unwrap_or(0), singles });
        }
        Ok(count)
    }

    /// If one is due. Returns how much of the log it has.
    async fn take_snapshot(&self) -> Result<Option<Sequence>, Failure> {
        let is_due = |all: &Directory| {
            all.log_bytes - all.snapshot_log_bytes >= SNAPSHOT_BYTES.max(all.snapshot_bytes)
        };
        if !is_due(&self.directory.borrow()) {
            return Ok(None);
        }
        let (nats, earlier) = (self.nats, head(self.nats).await?);
        let (bytes, log_sequence, log_bytes) = {
            let directory = self.directory.borrow();
            (Bytes::from(encoded(&*directory)), directory.sequence, directory.log_bytes)
        };
        if earlier.as_ref().is_some_and(|(head, _)| head.log_sequence >= log_sequence) {
            return Ok(None);
        }
        let (subject, mut parts) = (nats.subject("state.part"), Vec::new());
        for part in nats.parts(&bytes) {
            parts.push(nats.append(&subject, part).await);
        }
        let (first_part, checksum) = (parts[0], crc32fast::hash(&bytes));
        let head = PublishMessage::build()
            .payload(encoded(&Head { log_sequence, parts, checksum }).into())
            .expected_last_subject_sequence(earlier.map_or(0, |(_, sequence)| sequence));
        nats.context.send_publish(nats.subject("state.head"), head).await?.await?;
        self.outbox.add(&Step::Snapshot { bytes: bytes.len() as u64, log_bytes });
        purge_below(&nats.state, first_part).await?;
        Ok(Some(log_sequence))
    }

    /// Once no member needs to read what the snapshot has.
    async fn cut_log(&self, snapshot: &mut Option<Sequence>) -> Result<(), Failure> {
        if let Some(sequence) = snapshot.filter(|&sequence| sequence <= self.dispatched_by_all()) {
            purge_below(&self.nats.log, sequence + 1).await?;
            *snapshot = None;
        }
        Ok(())
    }
}

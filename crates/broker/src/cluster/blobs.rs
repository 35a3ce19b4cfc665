//! The payloads of queued messages, in a stream that no node reads whole.
//!
//! A blob is stored under its receiving node's subject, so that node gets a copy and rarely has to
//! ask. Whoever owns a session later fetches what it needs by sequence.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;

use async_nats::Subscriber;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::time::sleep;
use tracing::error;

use super::bundle::{self, Run};
use super::limits::{CACHE_BYTES, PARTS, REQUEST_TIMEOUT};
use super::nats::sequence_of;
use super::node::Node;
use super::step::{NodeId, Sequence};

/// A leader that has been deposed unawares may deny having a message, but not for long.
const DENIALS: usize = 3;

/// The oldest part gives way.
#[derive(Default)]
pub(super) struct Cache {
    parts: HashMap<Sequence, Bytes>,
    order: VecDeque<Sequence>,
    bytes: usize,
}

impl Cache {
    /// What an entry takes besides its part.
    const ENTRY_BYTES: usize = 128;

    fn insert(&mut self, sequence: Sequence, part: Bytes) {
        if self.parts.contains_key(&sequence) {
            return;
        }
        self.bytes += part.len() + Self::ENTRY_BYTES;
        self.parts.insert(sequence, part);
        self.order.push_back(sequence);
        while self.bytes > CACHE_BYTES
            && let Some(oldest) = self.order.pop_front()
        {
            self.bytes -=
                self.parts.remove(&oldest).map_or(0, |part| part.len() + Self::ENTRY_BYTES);
        }
    }
}

impl Node<'_> {
    pub(super) async fn store_blob(&self, owner: NodeId, bundle: &Bytes) -> Vec<Sequence> {
        let is_own = owner == self.id;
        let subject = if is_own {
            self.nats.subject("queue.own")
        } else {
            self.nats.subject_of("queue", owner)
        };
        let store = async |part: Bytes| {
            let sequence = self.nats.append(&subject, part.clone()).await;
            if is_own {
                self.cache.borrow_mut().insert(sequence, part);
            }
            sequence
        };
        stream::iter(self.nats.parts(bundle)).map(store).buffered(PARTS).collect().await
    }

    pub(super) async fn collect_copies(&self, mut copies: Subscriber) -> Infallible {
        while let Some(copy) = copies.next().await {
            if let Some(sequence) = sequence_of(&copy) {
                // A copy of its own, or a small part would keep the client's whole buffer alive.
                self.cache.borrow_mut().insert(sequence, Bytes::copy_from_slice(&copy.payload));
            }
        }
        std::future::pending().await
    }

    /// A blob that NATS has lost is logged, and has no runs.
    pub(super) async fn load_blob(&self, parts: &[Sequence]) -> Vec<Run> {
        let loaded = stream::iter(parts).map(|&part| self.load_part(part)).buffered(PARTS);
        let loaded: Option<Vec<_>> = loaded.collect::<Vec<_>>().await.into_iter().collect();
        let bundle =
            loaded.map(|mut all| if all.len() == 1 { all.remove(0) } else { all.concat().into() });
        bundle.as_ref().and_then(bundle::runs).unwrap_or_else(|| {
            error!("Error: NATS has lost or damaged queued messages, those in {parts:?} of the stream of queues.");
            Vec::new()
        })
    }

    async fn load_part(&self, sequence: Sequence) -> Option<Bytes> {
        if let Some(part) = self.cache.borrow().parts.get(&sequence) {
            return Some(part.clone());
        }
        for _ in 0..DENIALS {
            if let Some(part) = self.nats.fetch(&self.nats.queues, sequence).await {
                let part = Bytes::copy_from_slice(&part);
                self.cache.borrow_mut().insert(sequence, part.clone());
                return Some(part);
            }
            sleep(REQUEST_TIMEOUT / 2).await;
        }
        None
    }
}

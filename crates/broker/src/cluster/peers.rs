//! What the console asks of the cluster: its members, who has a client, and another node's answer.
#![cfg_attr(not(feature = "console"), allow(dead_code))]

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::{Request, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};

use super::Order;
use super::node::Node;
use super::step::NodeId;

/// A purge of a long queue takes its time.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(crate) struct Peer {
    id: NodeId,
    pub(crate) name: String,
    pub(crate) is_this: bool,
    pub(crate) online: u64,
    pub(crate) offline: u64,
}

impl Peer {
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// Another node's request, and the way back.
pub(crate) type Call = (Bytes, oneshot::Sender<Vec<u8>>);

pub(crate) enum Question {
    Members(oneshot::Sender<Vec<Peer>>),
    Owner(String, oneshot::Sender<Option<Peer>>),
    Call(NodeId, Bytes, oneshot::Sender<Result<Bytes, String>>),
    Serve(mpsc::Sender<Call>),
}

/// Each method gives `None` while the node is not a member.
#[derive(Clone)]
pub(crate) struct Peers(mpsc::UnboundedSender<Order>);

impl Peers {
    pub(super) fn new(orders: mpsc::UnboundedSender<Order>) -> Self {
        Self(orders)
    }

    async fn ask<T>(&self, question: impl FnOnce(oneshot::Sender<T>) -> Question) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Order::Ask(question(reply))).ok()?;
        answer.await.ok()
    }

    /// It looks at every session of the cluster.
    pub(crate) async fn members(&self) -> Option<Vec<Peer>> {
        self.ask(Question::Members).await
    }

    /// Without its counts.
    pub(crate) async fn owner_of(&self, client_id: &str) -> Option<Option<Peer>> {
        self.ask(|reply| Question::Owner(client_id.into(), reply)).await
    }

    pub(crate) async fn call(
        &self,
        peer: &Peer,
        request: Vec<u8>,
    ) -> Option<Result<Bytes, String>> {
        self.ask(|reply| Question::Call(peer.id, request.into(), reply)).await
    }

    /// Has the other nodes' calls sent to `calls`.
    pub(crate) fn serve(&self, calls: mpsc::Sender<Call>) {
        _ = self.0.send(Order::Ask(Question::Serve(calls)));
    }
}

#[derive(Default)]
pub(super) struct Desk(RefCell<Option<mpsc::Sender<Call>>>);

impl Desk {
    pub(super) fn answer(&self, question: Question, node: Option<&Node<'_>>) {
        let node = node.filter(|node| node.directory.borrow().members.contains_key(&node.id));
        // Whoever has asked may have gone.
        match (question, node) {
            (Question::Serve(calls), _) => _ = self.0.replace(Some(calls)),
            (_, None) => {}
            (Question::Members(reply), Some(node)) => _ = reply.send(node.members()),
            (Question::Owner(client_id, reply), Some(node)) => {
                let owner =
                    node.directory.borrow().session_of(&client_id).map(|session| session.owner);
                _ = reply.send(owner.and_then(|owner| node.peer(owner)));
            }
            (Question::Call(to, payload, reply), Some(node)) => {
                let (client, subject) =
                    (node.nats.client.clone(), node.nats.subject_of("console", to));
                tokio::spawn(async move {
                    let request = Request::new().payload(payload).timeout(Some(ANSWER_TIMEOUT));
                    let answer = client.send_request(subject, request).await;
                    _ = reply
                        .send(answer.map(|one| one.payload).map_err(|error| error.to_string()));
                });
            }
        }
    }
}

impl Node<'_> {
    fn peer(&self, id: NodeId) -> Option<Peer> {
        let name = self.directory.borrow().members.get(&id)?.name.clone();
        Some(Peer { id, name, is_this: id == self.id, online: 0, offline: 0 })
    }

    fn members(&self) -> Vec<Peer> {
        let directory = self.directory.borrow();
        let mut all: Vec<_> = directory.members.keys().filter_map(|&id| self.peer(id)).collect();
        for session in directory.sessions.values() {
            if let Ok(at) = all.binary_search_by_key(&session.owner, |peer| peer.id) {
                *(if session.is_online { &mut all[at].online } else { &mut all[at].offline }) += 1;
            }
        }
        all
    }

    /// A request that cannot be served, or whose answer is too long for NATS, gets an empty one.
    pub(super) async fn take_requests(&self, mut requests: Subscriber) -> Infallible {
        while let Some(request) = requests.next().await {
            let Some(way_back) = request.reply else { continue };
            let ((reply, answer), client) = (oneshot::channel(), self.nats.client.clone());
            if let Some(calls) = &*self.host.desk.0.borrow() {
                _ = calls.try_send((request.payload, reply));
            }
            tokio::spawn(async move {
                let answer =
                    answer.await.ok().filter(|answer| answer.len() <= client.max_payload());
                _ = client.publish(way_back, answer.unwrap_or_default().into()).await;
            });
        }
        std::future::pending().await
    }
}

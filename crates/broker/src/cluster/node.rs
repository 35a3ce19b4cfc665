//! A node's life: one membership after another, each made of tasks that end together.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::blobs::Cache;
use super::directory::Directory;
use super::dispatch::Job;
use super::limits::{RETRY_PAUSE, STOP_PATIENCE};
use super::log::{Outbox, Progress};
use super::nats::{Nats, Trouble};
use super::peers::Desk;
use super::step::{NodeId, Sequence};
use super::{Order, janitor};
use crate::access::Policy;
use crate::config::ClusterSettings;
use crate::engine::{Engine, Shared, Standing};
use crate::journal::Batch;
use crate::net::{Clock, Mailbox};
use crate::seldom::Seldom;

/// A queue between two of a node's tasks. What fills it waits for a confirmation, which bounds it.
pub(super) struct Pipe<T> {
    pub(super) items: RefCell<VecDeque<T>>,
    bell: Notify,
}

impl<T> Default for Pipe<T> {
    fn default() -> Self {
        Self { items: RefCell::default(), bell: Notify::new() }
    }
}

impl<T> Pipe<T> {
    pub(super) fn push(&self, item: T) {
        self.items.borrow_mut().push_back(item);
        self.bell.notify_one();
    }

    /// Returns once it is not empty.
    pub(super) async fn filled(&self) {
        while self.items.borrow().is_empty() {
            self.bell.notified().await;
        }
    }
}

/// What outlasts a membership.
pub(super) struct Host {
    pub(super) settings: ClusterSettings,
    pub(super) shared: Arc<Shared>,
    pub(super) standing: Arc<Standing>,
    pub(super) policy: RefCell<Arc<Policy>>,
    pub(super) workers: Vec<Arc<Mailbox>>,
    pub(super) clock: Clock,
    pub(super) desk: Desk,
    inbox: Mutex<mpsc::UnboundedReceiver<Order>>,
    /// To whoever has started the broker, until that has an outcome.
    report: Cell<Option<std::sync::mpsc::Sender<Result<(), String>>>>,
    /// The last membership, which the next one ends.
    pub(super) earlier: Cell<Option<NodeId>>,
}

/// One membership.
pub(super) struct Node<'a> {
    pub(super) host: &'a Host,
    pub(super) nats: &'a Nats,
    pub(super) id: NodeId,
    pub(super) directory: RefCell<Directory>,
    pub(super) batches: Pipe<Batch>,
    /// While a round is storing blobs: one below the lowest that they can have.
    pub(super) blob_floor: Cell<Option<Sequence>>,
    /// Since when the round, and the job, that are under way have been so.
    pub(super) round_began: Cell<Option<Instant>>,
    pub(super) job_began: Cell<Option<Instant>>,
    /// One of those has lasted for longer than any other node's failure would explain.
    pub(super) is_stuck: Cell<bool>,
    /// A parcel has been given to the workers, who may pass its messages on.
    pub(super) has_unpacked: Cell<bool>,
    pub(super) outbox: Outbox,
    pub(super) progress: Progress,
    pub(super) jobs: Pipe<Job>,
    pub(super) cache: RefCell<Cache>,
}

impl Host {
    pub(super) fn new(
        settings: ClusterSettings,
        shared: Arc<Shared>,
        policy: Arc<Policy>,
        workers: Vec<Arc<Mailbox>>,
        clock: Clock,
        inbox: mpsc::UnboundedReceiver<Order>,
        report: std::sync::mpsc::Sender<Result<(), String>>,
    ) -> Self {
        Self {
            standing: shared.standing.clone().expect("the engines are in a cluster"),
            policy: policy.into(),
            desk: Desk::default(),
            inbox: inbox.into(),
            report: Some(report).into(),
            earlier: None.into(),
            settings,
            shared,
            workers,
            clock,
        }
    }

    /// Returns when `stop` says so, or with the reason why the node can never be a member.
    pub(super) async fn run(&self, mut stop: oneshot::Receiver<()>) -> Result<(), String> {
        let troubles = Seldom::default();
        loop {
            let trouble = match self.be_member(&mut stop).await {
                Ok(()) => return Ok(()),
                Err(trouble) => trouble,
            };
            let was_member = self.stand_down().await;
            match trouble {
                Trouble::Fatal(cause) | Trouble::Refused(cause)
                    if self.report(Err(cause.clone())) =>
                {
                    return Ok(());
                }
                Trouble::Fatal(cause) => {
                    return Err(format!("This node cannot go on in its cluster: {cause}."));
                }
                Trouble::Passing(cause) if was_member => {
                    warn!(
                        "Warning: this node has lost its place in the cluster, and its clients with it: {cause}."
                    );
                }
                Trouble::Passing(cause) | Trouble::Refused(cause) if troubles.is_due() => {
                    warn!(
                        "Warning: this node is not in its cluster yet, and refuses clients: {cause}."
                    );
                }
                Trouble::Passing(_) | Trouble::Refused(_) => {}
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Returns whether the start was still waiting for it.
    pub(super) fn report(&self, outcome: Result<(), String>) -> bool {
        self.report.take().is_some_and(|starter| starter.send(outcome).is_ok())
    }

    async fn be_member(&self, stop: &mut oneshot::Receiver<()>) -> Result<(), Trouble> {
        let prepare = async {
            let nats = Nats::connect(&self.settings).await?;
            Ok((janitor::load_snapshot(&nats).await?, nats))
        };
        let (directory, nats) = tokio::select! {
            prepared = prepare => prepared?,
            never = self.take_orders(None) => match never {},
            _ = &mut *stop => return Ok(()),
        };
        let node = Node::new(self, &nats, directory);
        node.install_mirror();
        let mut serve = pin!(node.serve());
        tokio::select! {
            Err(trouble) = &mut serve => return Err(trouble),
            _ = stop => {}
        }
        if self.standing.is_member.load(Relaxed) {
            let leave = async {
                tokio::select! { _ = serve => {}, () = node.leave() => {} }
            };
            if timeout(STOP_PATIENCE, leave).await.is_err() {
                warn!(
                    "Warning: this node stops without a word to its cluster, which will notice by itself."
                );
            }
        }
        Ok(())
    }

    /// Has the workers drop all sessions. Returns whether the node had been a member.
    async fn stand_down(&self) -> bool {
        self.standing.lease_until_ms.store(0, Relaxed);
        let was_member = self.standing.is_member.swap(false, Relaxed);
        if was_member {
            self.on_all_workers(Engine::handle_expulsion).await;
        }
        // Whatever they have submitted before that is in the inbox by now.
        let mut inbox = self.inbox.lock().await;
        while let Ok(order) = inbox.try_recv() {
            self.obey(order, None);
        }
        was_member
    }

    async fn take_orders(&self, node: Option<&Node<'_>>) -> Infallible {
        let mut inbox = self.inbox.lock().await;
        while let Some(order) = inbox.recv().await {
            self.obey(order, node);
        }
        std::future::pending().await
    }

    fn obey(&self, order: Order, node: Option<&Node<'_>>) {
        match order {
            Order::Submit(batch) => {
                // Between memberships the workers have no sessions, so nothing waits for a batch.
                if let Some(node) = node {
                    node.batches.push(batch);
                }
            }
            Order::Reload(policy) => {
                self.policy.replace(policy);
                if let Some(node) = node {
                    node.review_mirror();
                }
            }
            Order::Ask(question) => self.desk.answer(question, node),
        }
    }

    /// The errand is sent at once. The future is ready when it is done, or the worker has stopped.
    pub(super) fn run_errand<F: FnOnce(&mut Engine) + Send + 'static>(
        &self,
        worker: usize,
        errand: F,
    ) -> impl Future<Output = ()> + use<F> {
        let (done, is_done) = oneshot::channel::<()>();
        let errand = move |engine: &mut Engine| {
            errand(engine);
            drop(done);
        };
        self.workers[worker].send_errand(errand);
        async { _ = is_done.await }
    }

    pub(super) async fn on_all_workers(&self, errand: fn(&mut Engine)) {
        join_all((0..self.workers.len()).map(|at| self.run_errand(at, errand))).await;
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.settings.timeout_secs.into())
    }
}

impl<'a> Node<'a> {
    fn new(host: &'a Host, nats: &'a Nats, directory: Directory) -> Self {
        Self {
            host,
            nats,
            // The standard library seeds its hash keys from the system's randomness.
            id: RandomState::new().hash_one(0),
            directory: directory.into(),
            batches: Pipe::default(),
            blob_floor: None.into(),
            round_began: None.into(),
            job_began: None.into(),
            is_stuck: false.into(),
            has_unpacked: false.into(),
            outbox: Outbox::default(),
            progress: Progress::default(),
            jobs: Pipe::default(),
            cache: RefCell::default(),
        }
    }

    async fn serve(&self) -> Result<Infallible, Trouble> {
        // All of these before the join, after which the others expect answers.
        let nats = self.nats;
        let entries = nats.subscribe(nats.subject("logged")).await?;
        let news = nats.subscribe(nats.subject("progress")).await?;
        let copies = nats.subscribe(nats.subject_of("queued", self.id)).await?;
        let parcels = nats.subscribe(nats.subject_of("node", self.id)).await?;
        let requests = nats.subscribe(nats.subject_of("console", self.id)).await?;
        tokio::select! {
            never = self.host.take_orders(Some(self)) => match never {},
            never = self.make_rounds() => match never {},
            outcome = self.write_log() => outcome,
            outcome = self.read_log(entries) => outcome,
            outcome = self.keep_time() => outcome,
            never = self.dispatch() => match never {},
            never = self.hear_progress(news) => match never {},
            never = self.collect_copies(copies) => match never {},
            never = self.take_parcels(parcels) => match never {},
            never = self.take_requests(requests) => match never {},
            never = self.tidy() => match never {},
        }
    }
}

//! Several nodes as one broker. NATS JetStream does all the replication, and gives one order.
//!
//! Every node appends its changes to one `log`, reads all of it, and folds it into the same
//! `directory`: who is a member, who owns which client id, and what each session has. A change
//! counts only if its author is a member at that point of the log, which is all the fencing there is.
//!
//! Payloads stay out of the log. A `round` takes the workers' batches apart: messages for clean
//! sessions go straight to their node as `parcels`, those for stored sessions into `blobs`, and
//! only then the rest into the log. `dispatch` carries what the log says to the workers, and a batch
//! is confirmed once every member has done that. The `janitor` keeps the streams short.

mod blobs;
mod bundle;
mod directory;
mod dispatch;
mod janitor;
mod leaving;
mod limits;
mod log;
mod nats;
mod node;
mod options;
mod parcels;
mod peers;
mod round;
mod step;
mod witness;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, dispatcher};

use self::limits::START_PATIENCE;
use self::node::Host;
pub(crate) use self::options::problems;
#[cfg(feature = "console")]
pub(crate) use self::peers::Peer;
pub(crate) use self::peers::Peers;
use self::peers::Question;
use crate::access::Policy;
use crate::alarm::Alarm;
use crate::broker::StartError;
use crate::config::ClusterSettings;
use crate::engine::Shared;
use crate::journal::Batch;
use crate::net::{Clock, Mailbox};

/// What the rest of the broker tells the cluster's thread.
enum Order {
    Submit(Batch),
    Reload(Arc<Policy>),
    Ask(Question),
}

/// A node's thread. Dropping it closes the node's clients, and hands their sessions to the others.
pub(crate) struct Cluster {
    /// Bounded by each worker's limit on what is unconfirmed, and by the console's connections.
    orders: mpsc::UnboundedSender<Order>,
    inbox: Option<mpsc::UnboundedReceiver<Order>>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Cluster {
    /// It collects orders until it is started.
    pub(crate) fn new() -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        Self { orders, inbox: Some(inbox), running: None }
    }

    pub(crate) fn submitter(&self) -> impl Fn(Batch) -> Vec<u8> + Send + Sync + use<> {
        let orders = self.orders.clone();
        move |batch| {
            // Once the thread has ended, the node has nothing left to record.
            _ = orders.send(Order::Submit(batch));
            Vec::new()
        }
    }

    pub(crate) fn peers(&self) -> Peers {
        Peers::new(self.orders.clone())
    }

    pub(crate) fn reload(&self) -> impl Fn(Arc<Policy>) + Send + Sync + use<> {
        let orders = self.orders.clone();
        move |policy| _ = orders.send(Order::Reload(policy))
    }

    /// Returns once the node has joined, or has tried to for [`START_PATIENCE`]. The workers must be
    /// running.
    pub(crate) fn start(
        &mut self,
        settings: &ClusterSettings,
        (shared, policy): (Arc<Shared>, Arc<Policy>),
        (workers, clock): (Vec<Arc<Mailbox>>, Clock),
        alarm: Arc<Alarm>,
    ) -> Result<(), StartError> {
        let ((stop, stopped), (report, outcome)) = (oneshot::channel(), std::sync::mpsc::channel());
        let inbox = self.inbox.take().expect("it is started once");
        let (settings, logger) = (settings.clone(), dispatcher::get_default(Clone::clone));
        let runtime =
            Builder::new_current_thread().enable_all().build().map_err(StartError::cluster)?;
        let run = move || {
            let host = Host::new(settings, shared, policy, workers, clock, inbox, report);
            // The NATS client's own tasks log nothing: the node says what matters.
            let _quiet = dispatcher::set_default(&Dispatch::none());
            let run = || runtime.block_on(host.run(stopped).with_subscriber(logger));
            match panic::catch_unwind(AssertUnwindSafe(run)) {
                Ok(Ok(())) => {}
                Ok(Err(fatal)) => alarm.raise(fatal),
                Err(_) => alarm.raise("The cluster's thread stopped on an internal error."),
            }
            runtime.shutdown_background();
        };
        let thread = thread::Builder::new().name("dunlin-cluster".into()).spawn(run);
        self.running = Some((stop, thread.map_err(StartError::cluster)?));
        match outcome.recv_timeout(START_PATIENCE) {
            Ok(Err(fatal)) => Err(StartError::cluster(io::Error::other(fatal))),
            Ok(Ok(())) | Err(_) => Ok(()),
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic has been reported where it happened.
            _ = thread.join();
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cluster")
    }
}

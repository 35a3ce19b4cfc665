//! A running broker.

use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;
use std::{fmt, io, mem};

use mio::Poll;
use tracing::{dispatcher, info};

use crate::access::LoadError;
use crate::admin::{Bound, Server};
use crate::alarm::{Alarm, Failure};
use crate::bridge::Bridges;
use crate::cluster::Cluster;
use crate::config::{Config, Persistence};
use crate::console::{Console, Controls};
use crate::engine::{Engine, Millis, Restorer, Shared, WorkerId};
use crate::handle::{BanDesk, Handle, Rules};
use crate::net::{self, Acceptor, Clock, Letter, Mailbox, Submitter, Surroundings, Worker};
use crate::reload::{Loaded, ReloadError, Reloader};
use crate::store::import::{self, OpenError};
use crate::store::{Running, Settings, Store, StoreError, SyncMode};

/// A broker that serves clients on its own threads until it is stopped or dropped.
///
/// It sets no signal handler, resource limit, allocator or logger, and needs no async runtime. It
/// logs through the [`tracing`] subscriber that is current where it is started.
///
/// ```
/// use dunlin_broker::{Broker, Config};
///
/// let broker = Broker::start(Config::builder().local_port(0).build()?)?;
/// assert_ne!(broker.local_addrs()[0].port(), 0);
/// broker.stop();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Broker {
    local_addrs: Vec<SocketAddr>,
    handle: Handle,
    alarm: Arc<Alarm>,
    reloader: Arc<Reloader>,
    console: Option<Server>,
    bridges: Arc<Bridges>,
    threads: Vec<JoinHandle<()>>,
    store: Option<Running>,
    cluster: Option<Cluster>,
}

impl Broker {
    /// Opens the listeners, recovers the store if there is one, and starts the workers. Clients can
    /// connect as soon as this returns.
    ///
    /// # Errors
    ///
    /// If a listener or the store cannot be opened, or the system refuses a thread or a descriptor.
    /// Nothing is left running then.
    pub fn start(config: Config) -> Result<Self, StartError> {
        let loaded = Loaded::new(config, None).map_err(StartError::file)?;
        let Loaded { policy, transports, keys } = loaded.clone();
        let config = &policy.config;
        let mut acceptors = net::bind(config)?;
        let local_addrs = acceptors.iter().filter_map(Acceptor::address).collect();
        let (listener_names, addresses) = net::names_and_places(&acceptors);
        let console = config.console.as_ref().zip(keys.as_deref());
        let console = console.map(|(settings, keys)| Bound::open(settings, keys)).transpose()?;

        let polls = (0..config.worker_threads).map(|_| Poll::new());
        let polls = polls.collect::<io::Result<Vec<_>>>().map_err(StartError::workers)?;
        let mailboxes = polls.iter().map(|poll| Mailbox::new(poll.registry()).map(Arc::new));
        let mailboxes = mailboxes.collect::<io::Result<Vec<_>>>().map_err(StartError::workers)?;
        let alarm = Arc::new(Alarm::new(mailboxes.clone()));

        let mut store =
            config.persistence.as_ref().map(open_store).transpose().map_err(StartError::store)?;
        let mut clock = Clock::starting_at(Millis(store.as_ref().map_or(0, Store::now_ms)));
        let mut shared = Shared::new(Arc::clone(&policy), listener_names, random_secret());
        let cluster = config.cluster.as_ref().map(|_| Cluster::new());
        if let Some(settings) = &config.cluster {
            // The nodes read each other's deadlines, so they share the wall clock's time line.
            clock = Clock::starting_at(
                Millis::default().plus_lifetime(SystemTime::UNIX_EPOCH.elapsed().ok()),
            );
            shared = shared.in_cluster(settings.max_bytes);
        }
        let desk = BanDesk {
            watch: Arc::clone(&shared.watch),
            clock,
            mailboxes: mailboxes.iter().map(Arc::downgrade).collect(),
        };
        let handle = Handle::new(Arc::clone(&mailboxes[0]), desk, Rules::of(config));
        let (shared, engines) =
            make_engines(shared, store.as_mut(), clock.now()).map_err(StartError::store)?;
        let store = store.map(|store| run_store(store, clock, &mailboxes, &alarm));
        let store = store.transpose().map_err(StartError::store)?;

        let (submitter, service) = (submitter(store.as_ref(), cluster.as_ref()), Arc::default());
        let bridges = Arc::new(Bridges::new(&mailboxes));
        let reloader =
            Reloader::new(loaded, mailboxes.clone(), Arc::clone(&bridges), handle.clone());
        let reloader = Arc::new(reloader);
        let controls = Controls {
            shared: Arc::clone(&shared),
            peers: cluster.as_ref().map(Cluster::peers),
            workers: mailboxes.clone(),
            clock,
            handle: handle.clone(),
            reloader: Arc::clone(&reloader),
            bridges: Arc::clone(&bridges),
            addresses,
        };
        let surroundings = Surroundings { clock, mailboxes, submitter, service, transports };
        let mut broker = Self {
            local_addrs,
            handle,
            alarm,
            reloader,
            console: None,
            bridges,
            threads: Vec::new(),
            store,
            cluster,
        };
        for (id, (engine, poll)) in engines.into_iter().zip(polls).enumerate() {
            let mut worker = Worker::new(engine, id, poll, surroundings.clone());
            // The first worker accepts every connection, and passes it on once it has logged in.
            worker.listen(mem::take(&mut acceptors)).map_err(StartError::workers)?;
            let thread = spawn(id, worker, Arc::clone(&broker.alarm));
            broker.threads.push(thread.map_err(StartError::workers)?);
        }
        if let Some((cluster, settings)) = broker.cluster.as_mut().zip(config.cluster.as_ref()) {
            broker.reloader.on_reload.get_or_init(|| Box::new(cluster.reload()));
            let (engines, workers) =
                ((shared, Arc::clone(&policy)), (surroundings.mailboxes.clone(), clock));
            cluster.start(settings, engines, workers, Arc::clone(&broker.alarm))?;
        }
        // No client may publish before the bridges collect.
        broker.bridges.apply(policy).map_err(StartError::bridges)?;
        surroundings.mailboxes[0].send(Letter::Open);
        broker.console = Server::start(console, controls)?;
        Ok(broker)
    }

    /// The TCP addresses that it listens on, in the configuration's order, with their real ports.
    pub fn local_addrs(&self) -> &[SocketAddr] {
        &self.local_addrs
    }

    /// Where its console is, if the configuration has a `console_listener`.
    pub fn console(&self) -> Option<&Console> {
        self.console.as_ref()?.console()
    }

    /// A way to publish and subscribe from this process.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Puts `config` in force, and reads again the files that it names: all of that, or nothing.
    ///
    /// Clients that no longer qualify are disconnected, and the others get their new rights. Both
    /// have happened when this returns. An option that only a restart can change keeps its value,
    /// with a warning in the log.
    ///
    /// # Errors
    ///
    /// A file cannot be used, or a listener that is open is missing from `config` or would speak
    /// another protocol. The earlier rules stay in force.
    pub fn reload(&self, config: Config) -> Result<(), ReloadError> {
        self.reloader.reload(config)
    }

    /// Has `listener` called, once, with the reason if the broker stops by itself.
    ///
    /// It does that rather than acknowledge what may be lost, when the disk fails a sync. The
    /// remedy is to drop it and start another. The call comes from one of the broker's threads, so
    /// it must only pass the news on. If the broker has failed already, it comes at once.
    pub fn on_failure(&self, listener: impl FnOnce(&Failure) + Send + 'static) {
        self.alarm.listen(Box::new(listener));
    }

    /// Disconnects all clients, frees the ports, closes the store and joins the threads. Dropping
    /// does the same.
    pub fn stop(self) {}
}

/// For the `dunlin` program. These are no part of the API.
#[doc(hidden)]
impl Broker {
    /// Has `reload` called, on a thread where it may block, when an operator asks the console for
    /// a reload. It should end in a call of [`reload`](Self::reload), and its error is shown to the
    /// operator. Without it, only the files that the configuration names are read again.
    pub fn on_reload_request(
        &self,
        reload: impl Fn() -> Result<(), String> + Send + Sync + 'static,
    ) {
        *self.reloader.on_request.lock() = Some(Arc::new(reload));
    }

    /// Has the store write and sync now what `persistence_sync` would let wait. It returns at once.
    pub fn sync_store(&self) {
        let Some(store) = &self.store else { return info!("There is no store to sync.") };
        info!("Syncing the store.");
        store.submitter().hurry();
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.console = None;
        self.bridges.stop();
        self.handle.close();
        // The workers must be there to give back what was on its way to their clients.
        self.cluster = None;
        self.alarm.stop_workers();
        for thread in self.threads.drain(..) {
            if let Err(panic) = thread.join()
                && !thread::panicking()
            {
                panic::resume_unwind(panic);
            }
        }
        // Only now have the workers submitted their last changes.
        self.store = None;
    }
}

fn submitter(store: Option<&Running>, cluster: Option<&Cluster>) -> Option<Submitter> {
    let to_store = store
        .map(Running::submitter)
        .map(|store| Submitter(Arc::new(move |batch| store.submit(batch))));
    to_store.or_else(|| Some(Submitter(Arc::new(cluster?.submitter()))))
}

fn open_store(persistence: &Persistence) -> Result<Store, OpenError> {
    let sync = persistence.sync_secs.map_or(SyncMode::Always, SyncMode::Every);
    let settings =
        Settings { dir: persistence.dir.clone(), sync, max_bytes: persistence.max_bytes };
    import::open_store(&settings, persistence.import_file.as_deref())
}

fn make_engines(
    mut shared: Shared,
    store: Option<&mut Store>,
    now: Millis,
) -> Result<(Arc<Shared>, Vec<Engine>), StoreError> {
    if let Some(store) = &store {
        shared = shared.with_store(store.room());
    }
    let shared = Arc::new(shared);
    let workers = 0..shared.workers as WorkerId;
    let mut engines: Vec<_> = workers.map(|id| Engine::new(Arc::clone(&shared), id, now)).collect();
    if let Some(store) = store {
        let mut restorer = Restorer::new(&mut engines, store.highest_id());
        store.restore(&mut restorer)?;
        restorer.finish();
    }
    Ok((shared, engines))
}

fn run_store(
    store: Store,
    clock: Clock,
    mailboxes: &[Arc<Mailbox>],
    alarm: &Arc<Alarm>,
) -> Result<Running, StoreError> {
    let (mailboxes, alarm) = (mailboxes.to_vec(), Arc::clone(alarm));
    store.start(
        move || clock.now().0,
        move |worker, notice| mailboxes[usize::from(worker)].send(Letter::Store(notice)),
        move |error| alarm.raise(error),
    )
}

/// Starts a worker's thread, which logs where its parent does.
fn spawn(id: usize, worker: Worker, alarm: Arc<Alarm>) -> io::Result<JoinHandle<()>> {
    let logger = dispatcher::get_default(Clone::clone);
    let run = move || match panic::catch_unwind(AssertUnwindSafe(|| worker.run())) {
        Ok(Ok(())) => {}
        Ok(Err(error)) => {
            alarm.raise(format_args!("A worker cannot wait for its sockets: {error}."))
        }
        Err(panic) => {
            alarm.raise("A worker stopped on an internal error, and its clients with it.");
            panic::resume_unwind(panic);
        }
    };
    let builder = thread::Builder::new().name(format!("dunlin-worker-{id}"));
    builder.spawn(move || dispatcher::with_default(&logger, run))
}

/// The standard library seeds its hash keys from the system's randomness.
fn random_secret() -> u128 {
    let keys = RandomState::new();
    u128::from(keys.hash_one(0)) << 64 | u128::from(keys.hash_one(1))
}

/// Why a broker could not start.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StartError(Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    File(LoadError),
    #[error("Unable to {action}: {error}")]
    System { action: String, error: io::Error },
    #[error(transparent)]
    Store(OpenError),
}

impl StartError {
    pub(crate) fn listen(address: impl fmt::Display, error: io::Error) -> Self {
        Self(Cause::System { action: format!("listen on {address}"), error })
    }

    fn file(error: LoadError) -> Self {
        Self(Cause::File(error))
    }

    fn workers(error: io::Error) -> Self {
        Self(Cause::System { action: "start the workers".into(), error })
    }

    fn bridges(error: io::Error) -> Self {
        Self(Cause::System { action: "start the bridges".into(), error })
    }

    #[cfg(feature = "console")]
    pub(crate) fn console(error: io::Error) -> Self {
        Self(Cause::System { action: "start the console".into(), error })
    }

    pub(crate) fn cluster(error: io::Error) -> Self {
        Self(Cause::System { action: "join the cluster".into(), error })
    }

    /// The kind of the system's error, such as [`io::ErrorKind::AddrInUse`]. A store that another
    /// broker has open is [`io::ErrorKind::ResourceBusy`], and a certificate, password or ACL file that
    /// cannot be used is [`io::ErrorKind::InvalidData`].
    pub fn kind(&self) -> io::ErrorKind {
        match &self.0 {
            Cause::File(_) => io::ErrorKind::InvalidData,
            Cause::System { error, .. } => error.kind(),
            Cause::Store(error) => error.kind(),
        }
    }

    fn store(error: impl Into<OpenError>) -> Self {
        Self(Cause::Store(error.into()))
    }
}

//! Replaces the rules of a running broker, all or nothing.

use std::fmt;
use std::sync::{Arc, OnceLock, mpsc};

use parking_lot::Mutex;
use tracing::{error, warn};

use crate::access::{LoadError, Policy};
use crate::admin::Keys;
use crate::bridge::Bridges;
use crate::config::Config;
use crate::handle::{Handle, Rules};
use crate::net::{Letter, Mailbox, Transport};

/// Why a broker has kept its earlier rules.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReloadError(Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    File(#[from] LoadError),
    #[error("listener {0} is open but no longer configured, and only a restart can close it")]
    ListenerGone(usize),
    #[error("listener {0} would gain or lose TLS, WebSocket or a proxy, which takes a restart")]
    OtherProtocol(usize),
    #[error(
        "the console is open where console_listener no longer has it, and only a restart can close it"
    )]
    ConsoleGone,
}

/// A configuration with all the files that it names.
#[derive(Clone, Debug)]
pub(crate) struct Loaded {
    pub(crate) policy: Arc<Policy>,
    pub(crate) transports: Arc<[Transport]>,
    /// The console's.
    pub(crate) keys: Option<Arc<Keys>>,
}

impl Loaded {
    /// `earlier` is what is in force, at a reload.
    pub(crate) fn new(config: Config, earlier: Option<&Self>) -> Result<Self, LoadError> {
        let transports = Transport::load_all(&config, earlier.map_or(&[], |all| &all.transports))?;
        Bridges::check(&config)?;
        let earlier_keys = earlier.and_then(|all| all.keys.as_deref());
        let keys = config.console.as_ref().map(|one| Keys::load(one, earlier_keys)).transpose()?;
        let policy = Arc::new(Policy::load(config, earlier.map(|all| &*all.policy))?);
        Ok(Self { policy, transports, keys })
    }
}

/// How the program that has started the broker reloads it.
type OnRequest = Arc<dyn Fn() -> Result<(), String> + Send + Sync>;

type OnReload = Box<dyn Fn(Arc<Policy>) + Send + Sync>;

pub(crate) struct Reloader {
    /// Held throughout a reload, so that all workers see reloads in one order.
    reloading: Mutex<()>,
    in_force: Mutex<Loaded>,
    pub(crate) on_request: Mutex<Option<OnRequest>>,
    /// Is told of each new policy, for the cluster.
    pub(crate) on_reload: OnceLock<OnReload>,
    mailboxes: Vec<Arc<Mailbox>>,
    bridges: Arc<Bridges>,
    handle: Handle,
}

impl Reloader {
    pub(crate) fn new(
        first: Loaded,
        mailboxes: Vec<Arc<Mailbox>>,
        bridges: Arc<Bridges>,
        handle: Handle,
    ) -> Self {
        let (reloading, on_request, on_reload) = Default::default();
        Self {
            reloading,
            in_force: Mutex::new(first),
            on_request,
            on_reload,
            mailboxes,
            bridges,
            handle,
        }
    }

    pub(crate) fn in_force(&self) -> Loaded {
        self.in_force.lock().clone()
    }

    /// Returns once every worker has applied it.
    pub(crate) fn reload(&self, config: Config) -> Result<(), ReloadError> {
        self.replace(|_| config)
    }

    /// What the console's operator gets.
    #[cfg(feature = "console")]
    pub(crate) fn reload_on_request(&self) -> Result<(), String> {
        let on_request = self.on_request.lock().clone();
        match on_request {
            Some(reload) => reload(),
            None => self.replace(Config::clone).map_err(|error| error.to_string()),
        }
    }

    fn replace(&self, next: impl FnOnce(&Config) -> Config) -> Result<(), ReloadError> {
        let _reloading = self.reloading.lock();
        let earlier = self.in_force();
        let loaded = load(next(&earlier.policy.config), &earlier).map_err(ReloadError)?;
        *self.in_force.lock() = loaded.clone();
        let Loaded { policy, transports, .. } = loaded;
        let (done, all_done) = mpsc::channel();
        for mailbox in &self.mailboxes {
            mailbox.send(Letter::Reload(
                Arc::clone(&policy),
                Arc::clone(&transports),
                done.clone(),
            ));
        }
        drop(done);
        self.on_reload.get().into_iter().for_each(|tell| tell(Arc::clone(&policy)));
        // Nothing is ever sent: this ends when the last sender is dropped.
        _ = all_done.recv();
        self.handle.set_rules(Rules::of(&policy.config));
        if let Err(error) = self.bridges.apply(policy) {
            error!("Error: Unable to start the bridges: {error}.");
        }
        Ok(())
    }
}

impl fmt::Debug for Reloader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reloader").field("in_force", &self.in_force).finish_non_exhaustive()
    }
}

fn load(mut config: Config, earlier: &Loaded) -> Result<Loaded, Cause> {
    let old = &earlier.policy.config;
    let mut fixed = keep_fixed_options(&mut config, old);
    if config.cluster.is_some() && !std::mem::take(&mut config.bridges).is_empty() {
        fixed.push("connection");
    }
    if keep_open_listeners(&mut config, old)? {
        fixed.push("listener");
    }
    if keep_console_address(&mut config, old)? {
        fixed.push("console_listener");
    }
    let loaded = Loaded::new(config, Some(earlier))?;
    let mut pairs = loaded.transports.iter().zip(&*earlier.transports);
    if let Some(at) = pairs.position(|(new, old)| new.layers() != old.layers()) {
        return Err(Cause::OtherProtocol(at + 1));
    }
    if !fixed.is_empty() {
        warn!("Warning: the change to {} takes effect at the next start.", fixed.join(", "));
    }
    Ok(loaded)
}

/// Returns whether `new` had another. A console that is open cannot be closed or moved, and an
/// operator who wanted that must not be left to believe it.
fn keep_console_address(new: &mut Config, old: &Config) -> Result<bool, Cause> {
    match (&new.console, &old.console) {
        (_, None) => Ok(new.console.take().is_some()),
        (Some(new), Some(old)) if new.address == old.address => Ok(false),
        _ => Err(Cause::ConsoleGone),
    }
}

/// Undoes the changes that a running broker cannot make, and returns their options' names.
fn keep_fixed_options(new: &mut Config, old: &Config) -> Vec<&'static str> {
    fn keep<T: Clone + PartialEq>(new: &mut T, old: &T) -> bool {
        std::mem::replace(new, old.clone()) != *old
    }
    // It follows from the cluster options, and has no name of its own.
    new.limits.quota_option = old.limits.quota_option;
    let changes = [
        ("worker_threads", keep(&mut new.worker_threads, &old.worker_threads)),
        ("user", keep(&mut new.user, &old.user)),
        ("pid_file", keep(&mut new.operations.pid_file, &old.operations.pid_file)),
        (
            "sys_client_events",
            keep(&mut new.operations.client_events, &old.operations.client_events),
        ),
        ("persistence", keep(&mut new.persistence, &old.persistence)),
        ("the cluster options", keep(&mut new.cluster, &old.cluster)),
        ("set_tcp_nodelay", keep(&mut new.tcp_nodelay, &old.tcp_nodelay)),
        ("memory_limit", keep(&mut new.limits.memory_bytes, &old.limits.memory_bytes)),
        (
            "max_retained_bytes",
            keep(&mut new.limits.max_retained_bytes, &old.limits.max_retained_bytes),
        ),
        // A publisher's and a receiver's worker must agree on what is stored.
        ("queue_qos0_messages", keep(&mut new.queue_qos0_messages, &old.queue_qos0_messages)),
        ("upgrade_outgoing_qos", keep(&mut new.upgrade_outgoing_qos, &old.upgrade_outgoing_qos)),
    ];
    changes.into_iter().filter_map(|(name, has_changed)| has_changed.then_some(name)).collect()
}

/// Leaves `new` with the listeners that are open, in their order. Returns whether it had others.
fn keep_open_listeners(new: &mut Config, old: &Config) -> Result<bool, Cause> {
    let mut configured = std::mem::take(&mut new.listeners);
    for (number, open) in (1..).zip(&old.listeners) {
        let at = configured.iter().position(|listener| listener.has_socket_of(open));
        new.listeners.push(configured.remove(at.ok_or(Cause::ListenerGone(number))?));
    }
    Ok(!configured.is_empty())
}

#[cfg(all(test, feature = "cluster"))]
mod tests {
    use super::*;

    #[test]
    fn a_reload_neither_joins_nor_leaves_a_cluster_in_any_respect() {
        let [alone, node] = ["persistence true", "cluster_url a"]
            .map(|text| Config::builder().text(text).build().unwrap());
        for (old, mut new) in [(&alone, node.clone()), (&node, alone.clone())] {
            assert_eq!(keep_fixed_options(&mut new, old), ["persistence", "the cluster options"]);
            assert_eq!(new, *old);
        }
    }
}

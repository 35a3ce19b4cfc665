//! Who may connect, publish and read.
//!
//! A worker asks a listener's [`Gate`] and a client's [`Rights`], which answer at once where they
//! can. What takes time goes to the [`Service`] as a [`Question`], and the connection waits.

mod acl;
mod asked;
mod cache;
mod dynamic;
mod files;
#[cfg(fuzzing)]
mod fuzz;
mod gate;
mod ground;
mod hash;
mod hooks;
mod passwords;
mod policy;
mod remote;
mod rights;
mod scheme;
mod scram;
mod service;
mod source;

use std::fmt::{self, Debug};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

#[cfg(feature = "console")]
pub(crate) use files::warn_if_world_readable;
#[cfg(fuzzing)]
pub(crate) use fuzz::{exercise_acl, exercise_passwords};
pub(crate) use gate::{Gate, Proof};
pub(crate) use ground::{Citation, Ground, Use};
pub(crate) use policy::{LoadError, Policy, check_files};
pub use scheme::PasswordScheme;
pub(crate) use service::Service;

use crate::abuse::Attempt;
use crate::config::IdentitySettings;

/// Work for the service.
pub(crate) type Slow<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// What a client presents, in CONNECT or to authenticate again.
#[derive(Clone, Debug)]
pub(crate) struct Login {
    /// The one that it gave, or the one that it was assigned.
    pub(crate) client_id: Box<str>,
    pub(crate) username: Option<Box<str>>,
    /// Whether the user name is from a verified certificate, which stands in for a password.
    pub(crate) is_certified: bool,
    pub(crate) password: Option<Secret>,
    /// The Authentication Method and Data of 5.0.
    pub(crate) method: Option<Box<str>>,
    pub(crate) data: Option<Secret>,
    pub(crate) address: Option<SocketAddr>,
    /// With the mount point.
    pub(crate) will_topic: Option<Box<str>>,
}

/// Bytes that must not reach the log.
#[derive(Clone)]
pub(crate) struct Secret(pub(crate) Box<[u8]>);

impl Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret")
    }
}

#[derive(Debug)]
pub(crate) enum Admission {
    Granted(Grant),
    /// Enhanced authentication goes on: this is sent in an AUTH, and the exchange gets the reply.
    Challenge(Secret, Box<dyn Exchange>),
    Refused(Refusal),
}

impl Admission {
    /// Whether the client's credentials were not good enough.
    pub(crate) fn is_failed_login(&self) -> bool {
        matches!(self, Self::Refused(Refusal { kind: RefusalKind::NotAuthorized, .. }))
    }
}

#[derive(Debug)]
pub(crate) struct Grant {
    /// Who the client is from here on. A token or an exchange may have named it.
    pub(crate) username: Option<Box<str>>,
    pub(crate) proof: Proof,
    /// The connection ends after this, unless the client authenticates again.
    pub(crate) lifetime: Option<Duration>,
    /// The Authentication Data of the successful CONNACK or AUTH.
    pub(crate) data: Option<Secret>,
    /// False if rights that a restart would forget deny the will, which is then discarded.
    pub(crate) may_keep_will: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub(crate) kind: RefusalKind,
    /// For the log only, as the words in the brackets of `not authorised (...)`. It holds no secret,
    /// and a client's text only through `Printable`.
    pub(crate) detail: String,
}

impl Refusal {
    fn not_authorized(detail: impl Into<String>) -> Self {
        Self { kind: RefusalKind::NotAuthorized, detail: detail.into() }
    }

    /// The client left before its credentials were checked, so this is no failed login.
    fn abandoned() -> Self {
        Self::unavailable("it has left")
    }

    pub(crate) fn barred() -> Self {
        Self { kind: RefusalKind::Barred, detail: "max_failed_logins".into() }
    }

    pub(crate) fn unavailable(detail: impl Into<String>) -> Self {
        Self { kind: RefusalKind::Unavailable, detail: detail.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RefusalKind {
    NotAuthorized,
    UnknownMethod,
    /// Nobody could say: a service is down, slow or too busy. It is not the client's fault.
    Unavailable,
    Banned,
    /// Its address has had too many failed logins, so this one was not checked.
    Barred,
}

/// The server's side of an enhanced authentication that is under way.
pub(crate) trait Exchange: Debug + Send {
    fn step(self: Box<Self>, data: Secret) -> Slow<Admission>;
}

/// What one client may do. Topics and filters include the mount point, and a shared subscription's
/// filter comes without its `$share/NAME/`. All but the `ask_` methods run on a worker.
#[expect(clippy::boxed_local, reason = "those who override these keep the text")]
pub(crate) trait Rights: Debug + Send + Sync {
    fn may_publish(&self, topic: &[u8]) -> Verdict;

    fn may_subscribe(&self, _filter: &str) -> Verdict {
        Verdict::Allow
    }

    /// A further condition for a subscription, on its filter with any `$share/NAME/`.
    fn may_hold(&self, _whole_filter: &str) -> bool {
        true
    }

    fn may_unsubscribe(&self, _whole_filter: &str) -> bool {
        true
    }

    /// Asked for each topic that a subscription matches. The answer must never change.
    fn may_read(&self, topic: &[u8]) -> bool;

    /// What decides [`Self::may_publish`] or [`Self::may_read`].
    #[cfg_attr(not(feature = "console"), allow(dead_code))]
    fn ground(&self, _use: Use, _topic: &[u8]) -> Ground {
        Ground::plain(
            "An identity service or a hook decides, and its answers are kept for a while.",
        )
    }

    /// How long the service waits for the `ask_` methods, for all filters of a SUBSCRIBE together.
    fn timeout(&self) -> Duration {
        Duration::from_secs(IdentitySettings::DEFAULT_TIMEOUT_SECS.into())
    }

    /// Settles a [`Verdict::Ask`]. `None` is a failure to find out.
    fn ask_publish(self: Arc<Self>, _topic: Box<str>) -> Slow<Option<bool>> {
        Box::pin(std::future::ready(None))
    }

    /// Settles a [`Verdict::Ask`]. `None` is a failure to find out.
    fn ask_subscribe(self: Arc<Self>, _filter: Box<str>) -> Slow<Option<bool>> {
        Box::pin(std::future::ready(None))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// For as long as the client has these rights, so the worker may remember it.
    Allow,
    AllowOnce,
    Deny,
    Ask,
}

/// What a worker cannot decide without waiting.
#[derive(Debug)]
pub(crate) enum Question {
    /// These two have an attempt if the failed logins of their address are limited.
    Login(Arc<Gate>, Box<Login>, Option<Attempt>),
    Step(Box<dyn Exchange>, Secret, Option<Attempt>),
    Publish(Arc<dyn Rights>, Box<str>),
    Subscribe(Arc<dyn Rights>, Vec<Box<str>>),
}

/// Each question gets exactly one, unless its asker has gone.
#[derive(Debug)]
pub(crate) enum Answer {
    /// To `Login` and `Step`.
    Admission(Admission),
    /// To `Publish` and `Subscribe`: one for each topic or filter. `None` is a failure to find out.
    Permissions(Vec<Option<bool>>),
}

/// Ties an answer to the connection that asked. Work for one that has gone can be skipped.
#[derive(Clone, Debug)]
pub(crate) struct Asker(pub(crate) Weak<()>);

impl Asker {
    pub(crate) fn has_gone(&self) -> bool {
        self.0.strong_count() == 0
    }
}

//! The way in through one listener.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};
use tracing::warn;

use super::acl::Acl;
use super::dynamic::DynamicSecurity;
use super::passwords::Passwords;
use super::remote::Remote;
use super::rights::AllOf;
use super::scram::{self, Conversation, ScramUsers};
use super::service::Errand;
use super::source::{Outcome, Source, Voucher};
use super::{Admission, Exchange, Grant, Login, Refusal, RefusalKind, Rights, Secret, Slow};
use crate::seldom::Seldom;

/// A login goes to the hooks, the dynamic-security file, the password file and the remote sources,
/// until one of them decides.
#[derive(Debug)]
pub(crate) struct Gate {
    pub(super) allow_anonymous: bool,
    /// Whether the configuration names a way to check a password. The hooks tell at each login.
    pub(super) checks_passwords: bool,
    pub(super) use_username_as_clientid: bool,
    pub(super) timeout: Duration,
    pub(super) hooks: Option<Arc<dyn Source>>,
    pub(super) passwords: Option<Arc<Passwords>>,
    pub(super) scram_users: Option<Arc<ScramUsers>>,
    pub(super) acl: Option<Arc<Acl>>,
    pub(super) dynamic: Option<Arc<DynamicSecurity>>,
    pub(super) remote: Arc<Remote>,
    pub(super) lateness_warning: Seldom,
}

/// How a client got in, kept to judge it again after a reload. It is small and holds no secret.
#[derive(Clone, Debug, Default)]
pub(crate) struct Proof(Origin);

#[derive(Clone, Debug, Default)]
enum Origin {
    /// No user name, or one that nothing could check.
    #[default]
    Unverified,
    Certificate,
    /// With the stamp of the user's line.
    PasswordFile(u64),
    ScramFile(u64),
    DynamicSecurity(u64),
    Source(Arc<Vouched>),
}

#[derive(Debug)]
struct Vouched {
    source: &'static str,
    stamp: u64,
    rights: Option<Arc<dyn Rights>>,
}

impl Gate {
    /// Decides on the worker if that takes no time. `None` means that the service must be asked.
    pub(crate) fn admit_now(&self, login: &Login) -> Option<Admission> {
        if let Some(method) = login.method.as_deref() {
            // [MQTT5-4.12.0-1]
            let detail = match self.scram_users {
                _ if self.source_for(method).is_some() => return None,
                Some(_) if method == scram::METHOD => return None,
                _ if self.sources().any(|source| source.method().is_some()) => {
                    "only others are configured".into()
                }
                Some(_) => format!("only {} is configured", scram::METHOD),
                None => "none is configured".into(),
            };
            return Some(Admission::Refused(Refusal { kind: RefusalKind::UnknownMethod, detail }));
        }
        let origin = if login.is_certified {
            Origin::Certificate
        } else if (self.password_lists().next().is_some() && login.username.is_some())
            || self.sources().any(|source| source.applies_to(login))
        {
            return None;
        } else if let Err(refusal) = self.check_unverified(login.username.as_deref(), false) {
            return Some(Admission::Refused(refusal));
        } else {
            Origin::Unverified
        };
        let must_ask_about_will = login.will_topic.is_some() && self.sources().next().is_some();
        (!must_ask_about_will).then(|| Admission::Granted(grant(login, origin)))
    }

    /// The rights of a client that got in with `proof`, maybe through an earlier gate of this
    /// listener, or why it no longer qualifies. `None` is every right. Called on the worker at each
    /// login, and for each connection at a reload.
    pub(crate) fn review(
        &self,
        client_id: &str,
        username: Option<&str>,
        proof: &Proof,
    ) -> Result<Option<Arc<dyn Rights>>, Refusal> {
        self.check_proof(username, proof)?;
        if let Some((dynamic, name)) = self.dynamic.as_ref().zip(username) {
            // Mosquitto does not hold a certificate's owner to the client id.
            let bound_id = (!matches!(proof.0, Origin::Certificate)).then_some(client_id);
            dynamic.check_standing(name, bound_id).map_err(Refusal::not_authorized)?;
        }
        let from_file = self.rights_in_absence(client_id, username);
        let mut parts = self.rights_from_sources(client_id, username, proof);
        if parts.is_empty() {
            return Ok(from_file);
        }
        // The file goes first, so that nobody is asked about what it denies.
        parts.splice(0..0, from_file);
        Ok(Some(Arc::new(AllOf { parts, timeout: self.timeout })))
    }

    /// The rights of somebody who is not connected, as far as files tell: a restored session, or a
    /// retained message's publisher. What is queued is judged again when its client returns.
    pub(crate) fn rights_in_absence(
        &self,
        client_id: &str,
        username: Option<&str>,
    ) -> Option<Arc<dyn Rights>> {
        let from_acl = self.acl.clone().map(|acl| acl.rights(client_id, username));
        match self.dynamic.clone() {
            Some(dynamic) => Some(dynamic.rights(client_id, username, from_acl)),
            None => from_acl,
        }
    }

    /// Whether a client may have other limits than [`Self::rights_in_absence`] knows.
    #[cfg(feature = "console")]
    pub(crate) fn has_sources(&self) -> bool {
        self.sources().next().is_some()
    }

    /// Decides on the service's thread.
    pub(super) async fn admit(self: Arc<Self>, login: Arc<Login>, errand: &Errand) -> Admission {
        if let Some(admission) = self.admit_now(&login) {
            return admission;
        }
        if let Some(source) = login.method.as_deref().and_then(|method| self.source_for(method)) {
            return match self.identify_by_method(source, &login).await {
                Ok(grant) => self.settle_will(&login, grant).await,
                Err(refusal) => Admission::Refused(refusal),
            };
        }
        if let (Some(_), Some(users)) = (&login.method, &self.scram_users) {
            return ScramLogin::start(&self, users, &login).unwrap_or_else(Admission::Refused);
        }
        match self.identify(&login, errand).await {
            Ok(grant) => self.settle_will(&login, grant).await,
            Err(refusal) => Admission::Refused(refusal),
        }
    }

    /// The Authentication Data stands in for the password, and nobody else is asked.
    async fn identify_by_method(
        &self,
        source: &Arc<dyn Source>,
        login: &Login,
    ) -> Result<Grant, Refusal> {
        let login = &Arc::new(Login { password: login.data.clone(), ..login.clone() });
        let mut inquiry = Inquiry::new(self, login);
        match inquiry.ask(std::slice::from_ref(source)).await? {
            Some(grant) if login.is_certified && grant.username != login.username => {
                Err(Refusal::not_authorized("the certificate names another user"))
            }
            Some(grant) => Ok(grant),
            None => Err(Refusal::not_authorized("the data does not suit the method")),
        }
    }

    async fn identify(&self, login: &Arc<Login>, errand: &Errand) -> Result<Grant, Refusal> {
        if login.is_certified {
            return Ok(grant(login, Origin::Certificate));
        }
        let mut inquiry = Inquiry::new(self, login);
        if let Some(grant) = inquiry.ask(self.hooks.as_slice()).await? {
            return Ok(grant);
        }
        let name = login.username.as_deref();
        let listed =
            self.password_lists().find_map(|(list, origin)| Some((list.get(name?)?, origin)));
        if let Some((user, origin)) = listed {
            return match (errand.verify(&user.credential, login).await, &login.password) {
                (None, _) => Err(Refusal::abandoned()),
                (_, None) => Err(Refusal::not_authorized("no password")),
                (Some(false), _) => Err(Refusal::not_authorized("wrong password")),
                (Some(true), _) => Ok(grant(login, origin(user.stamp))),
            };
        }
        let verdict = inquiry.ask(&self.remote.sources).await.transpose();
        let is_judged = verdict.is_some();
        let outcome = verdict.unwrap_or_else(|| {
            self.check_unverified(login.username.as_deref(), inquiry.was_checked)?;
            Ok(grant(login, Origin::Unverified))
        });
        // The time that a refusal takes must not tell which users are listed.
        if outcome.as_ref().is_err_and(|refusal| refusal.kind == RefusalKind::NotAuthorized)
            && let Some(decoy) = self.password_lists().find_map(|(list, _)| list.decoy(name?))
        {
            // Nor must the count of failures. But a guess that a service has refused always counts.
            if errand.verify(decoy, login).await.is_none() && !is_judged {
                return Err(Refusal::abandoned());
            }
        }
        outcome
    }

    /// Asks about the will now, because nobody can be asked when it fires after a restart.
    async fn settle_will(&self, login: &Login, mut grant: Grant) -> Admission {
        if let Some(topic) = login.will_topic.clone() {
            let username = grant.username.as_deref();
            // The id that the client gave is worth nothing if its user name is about to replace it.
            let replacement = username.filter(|_| self.use_username_as_clientid);
            let client_id = replacement.unwrap_or(&login.client_id);
            let parts = self.rights_from_sources(client_id, username, &grant.proof);
            let asked = Arc::new(AllOf { parts, timeout: self.timeout }).ask_publish(topic);
            // Without an answer the client had better come again than run on without its will.
            grant.may_keep_will = match timeout(self.timeout, asked).await {
                Ok(Some(is_allowed)) => is_allowed,
                Ok(None) => {
                    let detail = "the service that was asked about the will has failed";
                    return Admission::Refused(Refusal::unavailable(detail));
                }
                Err(_) => return Admission::Refused(self.refuse_as_late("about the will")),
            };
        }
        Admission::Granted(grant)
    }

    /// A source is dropped at the deadline, so it cannot warn of that as it does of its failures.
    fn refuse_as_late(&self, which: &str) -> Refusal {
        if self.lateness_warning.is_due() {
            warn!("Logins are refused, since the answer {which} takes longer than auth_timeout.");
        }
        Refusal::unavailable(format!("no answer {which} within auth_timeout"))
    }

    fn check_unverified(&self, username: Option<&str>, was_checked: bool) -> Result<(), Refusal> {
        if username.is_some() && (self.checks_passwords || was_checked) {
            Err(Refusal::not_authorized("unknown user"))
        } else if self.allow_anonymous {
            Ok(())
        } else {
            Err(Refusal::not_authorized("allow_anonymous is false"))
        }
    }

    fn check_proof(&self, username: Option<&str>, proof: &Proof) -> Result<(), Refusal> {
        let (holds, change) = match &proof.0 {
            Origin::Unverified => return self.check_unverified(username, false),
            Origin::Certificate => return Ok(()),
            Origin::PasswordFile(stamp) => {
                let user = self.passwords.as_ref().and_then(|file| file.get(username?));
                (user.is_some_and(|user| user.stamp == *stamp), "its line in password_file")
            }
            Origin::ScramFile(stamp) => {
                let user = self.scram_users.as_ref().and_then(|file| file.get(username?));
                (user.is_some_and(|user| user.stamp == *stamp), "its line in scram_file")
            }
            Origin::DynamicSecurity(stamp) => {
                let user = self.dynamic.as_ref().and_then(|file| file.passwords.get(username?));
                (user.is_some_and(|user| user.stamp == *stamp), "its dynamic-security password")
            }
            Origin::Source(vouched) => {
                let source = self.sources().find(|source| source.name() == vouched.source);
                (source.is_some_and(|source| source.still_accepts(vouched.stamp)), vouched.source)
            }
        };
        if holds { Ok(()) } else { Err(Refusal::not_authorized(format!("{change} has changed"))) }
    }

    fn rights_from_sources(
        &self,
        client_id: &str,
        username: Option<&str>,
        proof: &Proof,
    ) -> Vec<Arc<dyn Rights>> {
        let granted = match &proof.0 {
            Origin::Source(vouched) => vouched.rights.clone(),
            _ => None,
        };
        let added = self.sources().filter_map(|source| source.clone().rights(client_id, username));
        granted.into_iter().chain(added).collect()
    }

    /// In the order in which they are asked, each with what it makes of a user's stamp.
    fn password_lists(&self) -> impl Iterator<Item = (&Passwords, fn(u64) -> Origin)> {
        let dynamic =
            self.dynamic.iter().map(|file| (&file.passwords, Origin::DynamicSecurity as _));
        dynamic.chain(self.passwords.iter().map(|file| (&**file, Origin::PasswordFile as _)))
    }

    fn source_for(&self, method: &str) -> Option<&Arc<dyn Source>> {
        self.sources().find(|source| source.method() == Some(method))
    }

    fn sources(&self) -> impl Iterator<Item = &Arc<dyn Source>> {
        self.hooks.iter().chain(&self.remote.sources)
    }
}

fn grant(login: &Login, origin: Origin) -> Grant {
    let username = login.username.clone();
    Grant { username, proof: Proof(origin), lifetime: None, data: None, may_keep_will: true }
}

/// One login on its way past the sources, which share one deadline.
struct Inquiry<'a> {
    gate: &'a Gate,
    login: &'a Arc<Login>,
    deadline: Instant,
    /// Whether a source that checks logins has passed this one on.
    was_checked: bool,
}

impl<'a> Inquiry<'a> {
    fn new(gate: &'a Gate, login: &'a Arc<Login>) -> Self {
        Self { gate, login, deadline: Instant::now() + gate.timeout, was_checked: false }
    }

    async fn ask(&mut self, sources: &[Arc<dyn Source>]) -> Result<Option<Grant>, Refusal> {
        for source in sources {
            if !source.applies_to(self.login) {
                continue;
            }
            let name = source.name();
            match timeout_at(self.deadline, source.clone().login(self.login.clone())).await {
                Ok(Outcome::NotMine) => self.was_checked = true,
                Ok(Outcome::Unchecked) => {}
                Ok(Outcome::Granted(voucher)) => return Ok(Some(self.redeem(name, voucher))),
                Ok(Outcome::Refused(detail)) => return Err(Refusal::not_authorized(detail)),
                Ok(Outcome::Unavailable(detail)) => return Err(Refusal::unavailable(detail)),
                Err(_) => return Err(self.gate.refuse_as_late(&format!("from {name}"))),
            }
        }
        Ok(None)
    }

    fn redeem(&self, source: &'static str, voucher: Voucher) -> Grant {
        let Voucher { username, rights, lifetime, stamp } = voucher;
        let grant = grant(self.login, Origin::Source(Arc::new(Vouched { source, stamp, rights })));
        Grant { username: username.or(grant.username), lifetime, ..grant }
    }
}

/// A login between the two steps of SCRAM.
#[derive(Debug)]
struct ScramLogin {
    gate: Arc<Gate>,
    login: Login,
    conversation: Conversation,
}

impl ScramLogin {
    fn start(gate: &Arc<Gate>, users: &ScramUsers, login: &Login) -> Result<Admission, Refusal> {
        let message = login.data.as_ref().map_or(&[][..], |data| &data.0);
        let conversation = Conversation::start(users, message, &scram::nonce()?)?;
        if login.username.as_ref().is_some_and(|name| *name != conversation.username) {
            return Err(Refusal::not_authorized("SCRAM names another user"));
        }
        let username = Some(conversation.username.clone());
        let login = Login { username, password: None, data: None, ..login.clone() };
        let challenge = Secret(conversation.server_first.as_bytes().into());
        Ok(Admission::Challenge(
            challenge,
            Box::new(Self { gate: gate.clone(), login, conversation }),
        ))
    }
}

impl Exchange for ScramLogin {
    fn step(self: Box<Self>, data: Secret) -> Slow<Admission> {
        Box::pin(async move {
            match self.conversation.finish(&data.0) {
                Ok((signature, stamp)) => {
                    let data = Some(Secret(signature.into_bytes().into()));
                    let grant = Grant { data, ..grant(&self.login, Origin::ScramFile(stamp)) };
                    self.gate.settle_will(&self.login, grant).await
                }
                Err(refusal) => Admission::Refused(refusal),
            }
        })
    }
}

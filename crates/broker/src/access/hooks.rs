//! The hooks of an embedding program, as a source.

use std::sync::Arc;

use super::asked::{AskedRights, Authority, TOPIC_CACHE_BYTES};
use super::cache::{Action, Decisions, Key};
use super::source::{Outcome, Source, Voucher};
use super::{Login, Rights, Slow};
use crate::hooks::{LoginRequest, Ruling, SharedHooks, TopicRequest};

#[derive(Debug)]
pub(super) struct HookSource {
    hooks: SharedHooks,
    decisions: Decisions,
}

impl HookSource {
    pub(super) fn new(hooks: SharedHooks) -> Self {
        Self { decisions: Decisions::new(TOPIC_CACHE_BYTES, hooks.0.decision_lifetime()), hooks }
    }
}

impl Source for HookSource {
    fn name(&self) -> &'static str {
        "the hook"
    }

    fn applies_to(&self, _login: &Login) -> bool {
        true
    }

    fn login(self: Arc<Self>, login: Arc<Login>) -> Slow<Outcome> {
        let request = LoginRequest {
            client_id: login.client_id.clone(),
            username: login.username.clone(),
            password: login.password.as_ref().map(|password| password.0.clone()),
            address: login.address,
        };
        Box::pin(async move {
            match self.hooks.0.authenticate(request).await.0 {
                Ruling::Accept => Outcome::Granted(Voucher::default()),
                Ruling::Refuse => Outcome::Refused("the hook refused".into()),
                Ruling::Pass => Outcome::NotMine,
                Ruling::Unavailable => Outcome::Unavailable("the hook cannot tell".into()),
                Ruling::Unchecked => Outcome::Unchecked,
            }
        })
    }

    fn rights(self: Arc<Self>, client_id: &str, user: Option<&str>) -> Option<Arc<dyn Rights>> {
        Some(Arc::new(AskedRights::new(self, client_id, user)))
    }
}

impl Authority for HookSource {
    fn decisions(&self) -> &Decisions {
        &self.decisions
    }

    fn decide(self: Arc<Self>, key: Key<'_>) -> Slow<Option<bool>> {
        let request = TopicRequest {
            client_id: key.client_id.into(),
            username: key.username.map(Box::from),
            topic: String::from_utf8_lossy(key.topic).into(),
        };
        let action = key.action;
        Box::pin(async move {
            Some(match action {
                Action::Publish => self.hooks.0.may_publish(request).await,
                Action::Subscribe => self.hooks.0.may_subscribe(request).await,
            })
        })
    }
}

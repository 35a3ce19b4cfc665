//! Rights that a hook or a service decides topic by topic.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Instant;

use super::cache::{Action, Decisions, Key};
use super::{Rights, Slow, Verdict};

/// Room for some 100,000 decisions of one authority.
pub(super) const TOPIC_CACHE_BYTES: usize = 32 << 20;

pub(super) trait Authority: Debug + Send + Sync {
    fn decisions(&self) -> &Decisions;

    /// `None` is a failure, which denies and is not remembered.
    fn decide(self: Arc<Self>, key: Key<'_>) -> Slow<Option<bool>>;
}

/// One client's rights. Reading is decided for each filter, at SUBSCRIBE.
#[derive(Debug)]
pub(super) struct AskedRights {
    authority: Arc<dyn Authority>,
    client_id: Box<str>,
    username: Option<Box<str>>,
}

impl AskedRights {
    pub(super) fn new(authority: Arc<dyn Authority>, client_id: &str, user: Option<&str>) -> Self {
        Self { authority, client_id: client_id.into(), username: user.map(Box::from) }
    }

    fn key<'a>(&'a self, action: Action, topic: &'a [u8]) -> Key<'a> {
        Key { client_id: &self.client_id, username: self.username.as_deref(), action, topic }
    }

    fn recall(&self, action: Action, topic: &[u8]) -> Verdict {
        match self.authority.decisions().get(self.key(action, topic), Instant::now()) {
            Some(true) => Verdict::AllowOnce,
            Some(false) => Verdict::Deny,
            None => Verdict::Ask,
        }
    }

    async fn ask(self: Arc<Self>, action: Action, topic: Box<str>) -> Option<bool> {
        let key = self.key(action, topic.as_bytes());
        let is_allowed = self.authority.clone().decide(key).await?;
        self.authority.decisions().put(key, is_allowed, Instant::now());
        Some(is_allowed)
    }
}

impl Rights for AskedRights {
    fn may_publish(&self, topic: &[u8]) -> Verdict {
        self.recall(Action::Publish, topic)
    }

    fn may_subscribe(&self, filter: &str) -> Verdict {
        self.recall(Action::Subscribe, filter.as_bytes())
    }

    fn may_read(&self, _topic: &[u8]) -> bool {
        true
    }

    fn ask_publish(self: Arc<Self>, topic: Box<str>) -> Slow<Option<bool>> {
        Box::pin(self.ask(Action::Publish, topic))
    }

    fn ask_subscribe(self: Arc<Self>, filter: Box<str>) -> Slow<Option<bool>> {
        Box::pin(self.ask(Action::Subscribe, filter))
    }
}

//! What a connection remembers while it is being let in, or while a packet is unfinished.

use std::sync::Arc;

use super::Identity;
use crate::access::{Answer, Exchange, Grant, Verdict};
use crate::engine::protocol::Instalments;
use crate::engine::time::Millis;

/// Most connections have none once they are logged in.
#[derive(Debug)]
pub(in crate::engine) struct Dialogue {
    /// The user name that its certificate gives it, and when that certificate expires.
    pub(in crate::engine) certified_as: Option<Box<str>>,
    pub(in crate::engine) certificate_expires_at: Millis,
    /// Who it says it is; with `grant`, who it is.
    pub(in crate::engine) identity: Option<Arc<Identity>>,
    pub(in crate::engine) grant: Option<Grant>,
    /// The Authentication Method of its CONNECT.
    pub(in crate::engine) method: Option<Box<str>>,
    /// Awaits the client's next AUTH.
    pub(in crate::engine) exchange: Option<Box<dyn Exchange>>,
    /// The bytes after its CONNECT that were AUTH packets, and whether nothing follows them.
    pub(in crate::engine) auth_bytes: usize,
    pub(in crate::engine) has_sent_no_more: bool,
    /// Lives for as long as an answer is awaited: see [`crate::access::Asker`].
    pub(in crate::engine) pending: Option<Arc<()>>,
    /// For the packet that is handled again.
    pub(in crate::engine) answer: Option<Answer>,
    /// What was known about each filter when the others were asked about.
    pub(in crate::engine) verdicts: Vec<(Box<str>, Verdict)>,
    /// Whether those were the filters of another user's session.
    pub(in crate::engine) has_asked_as_heir: bool,
    /// Whether a trace has been given its CONNECT.
    pub(in crate::engine) is_connect_overheard: bool,
    pub(in crate::engine) instalments: Option<Box<Instalments>>,
}

impl Default for Dialogue {
    fn default() -> Self {
        Self {
            certified_as: None,
            certificate_expires_at: Millis::NEVER,
            identity: None,
            grant: None,
            method: None,
            exchange: None,
            auth_bytes: 0,
            has_sent_no_more: false,
            pending: None,
            answer: None,
            verdicts: Vec::new(),
            has_asked_as_heir: false,
            is_connect_overheard: false,
            instalments: None,
        }
    }
}

impl Dialogue {
    /// Whether an answer has come that leaves a topic or a filter undecided.
    pub(in crate::engine) fn has_failed_permission(&self) -> bool {
        matches!(&self.answer, Some(Answer::Permissions(all)) if all.contains(&None))
    }

    /// Takes the answer to a question about topics or filters.
    pub(in crate::engine) fn take_permissions(&mut self) -> Option<Vec<Option<bool>>> {
        match self.answer.take()? {
            Answer::Permissions(permissions) => Some(permissions),
            Answer::Admission(_) => Some(Vec::new()),
        }
    }
}

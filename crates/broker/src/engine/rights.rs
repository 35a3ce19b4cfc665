//! Applies each client's rights, and decides them anew at a login, an AUTH and a reload.
//!
//! Both directions are judged once per topic, not per message: a route leaves out the sessions that
//! may not read its topic, and remembers the last rights that were allowed to write it.

use std::sync::Arc;

use dunlin_codec::{TopicFilter, topic_matches};
use tracing::warn;

use super::client::{Clients, ConnectionId, Identity, SessionSlot};
use super::{Arrival, Engine, Event};
use crate::access::{
    Answer, Asker, Policy, Proof, Question, Refusal, RefusalKind, Rights, Verdict,
};
use crate::printable::Printable;

/// The rights of a session that does not have them all.
#[derive(Debug)]
pub(super) struct Restriction {
    pub(super) rights: Arc<dyn Rights>,
    /// Names these rights on their worker. It is never [`Restriction::NONE`].
    pub(super) serial: u64,
    /// The filters that were taken from it. What is still queued for them is not sent.
    pub(super) revoked: Vec<Box<str>>,
}

impl Restriction {
    pub(super) const NONE: u64 = 0;

    pub(super) fn may_be_sent(&self, queued_topic: &[u8]) -> bool {
        self.rights.may_read(queued_topic)
            && !self.revoked.iter().any(|filter| topic_matches(filter.as_bytes(), queued_topic))
    }
}

impl Clients {
    pub(super) fn ask(&mut self, id: ConnectionId, question: Question) {
        let pending = self.connections[id].dialogue().pending.insert(Arc::new(()));
        self.questions.push(Event::Ask(id, Asker(Arc::downgrade(pending)), question));
    }

    /// Whether a session may publish to `topic`. [`Verdict::Ask`] means that this has been asked.
    #[cold]
    pub(super) fn judge_publish(&mut self, slot: SessionSlot, topic: &[u8]) -> Verdict {
        let session = &self.sessions[slot];
        let Some(Restriction { rights, .. }) = session.restriction.as_deref() else {
            return Verdict::Allow;
        };
        let Some(id) = session.connection else {
            // A will. What has to be asked was asked at the login.
            let is_denied = rights.may_publish(topic) == Verdict::Deny;
            return if is_denied { Verdict::Deny } else { Verdict::AllowOnce };
        };
        let answer = self.connections[id].dialogue.as_mut().and_then(|one| one.take_permissions());
        match (rights.may_publish(topic), answer) {
            (Verdict::Ask, Some(answer)) if answer == [Some(true)] => Verdict::AllowOnce,
            (Verdict::Ask, Some(_)) => Verdict::Deny,
            (Verdict::Ask, None) => {
                let topic = String::from_utf8_lossy(topic).into();
                self.ask(id, Question::Publish(Arc::clone(rights), topic));
                Verdict::Ask
            }
            (verdict, _) => verdict,
        }
    }

    /// Which of `filters` a connection's `rights` deny. `None` means that this has been asked.
    pub(super) fn denied_filters(
        &mut self,
        id: ConnectionId,
        rights: &Arc<dyn Rights>,
        filters: impl FnOnce(&Self) -> Vec<Box<str>>,
    ) -> Option<Vec<Box<str>>> {
        let dialogue = self.connections[id].dialogue.as_mut();
        let answered = dialogue
            .and_then(|one| Some((one.take_permissions()?, std::mem::take(&mut one.verdicts))));
        let (permissions, verdicts) = match answered {
            Some(answered) => answered,
            None => {
                let judge = |filter: Box<str>| {
                    let verdict = judge_filter(&**rights, &filter);
                    matches!(verdict, Verdict::Deny | Verdict::Ask).then_some((filter, verdict))
                };
                let verdicts: Vec<_> = filters(self).into_iter().filter_map(judge).collect();
                let open = verdicts.iter().filter(|(_, verdict)| *verdict == Verdict::Ask);
                let open: Vec<_> = open.map(|(filter, _)| pattern_of(filter).into()).collect();
                if !open.is_empty() {
                    self.connections[id].dialogue().verdicts = verdicts;
                    self.ask(id, Question::Subscribe(Arc::clone(rights), open));
                    return None;
                }
                (Vec::new(), verdicts)
            }
        };
        let mut permissions = permissions.into_iter();
        let is_denied = |(_, verdict): &(_, Verdict)| {
            *verdict == Verdict::Deny || permissions.next().flatten() != Some(true)
        };
        let mut denied: Vec<_> =
            verdicts.into_iter().filter(is_denied).map(|(filter, _)| filter).collect();
        denied.sort_unstable();
        Some(denied)
    }

    /// Like [`Self::denied_filters`], for the session that a login would resume.
    ///
    /// An heir, whose user name is not the session's, is asked about `#` too. Rights that go by
    /// filter cannot judge a queue, whose messages may have come by filters that are gone.
    pub(super) fn denied_at_login(
        &mut self,
        id: ConnectionId,
        rights: &Arc<dyn Rights>,
        earlier: Option<SessionSlot>,
        is_heir: bool,
    ) -> Option<Vec<Box<str>>> {
        let dialogue = self.connections[id].dialogue();
        if std::mem::replace(&mut dialogue.has_asked_as_heir, is_heir) != is_heir {
            // The session has changed hands since any question was put.
            dialogue.answer = None;
        }
        self.denied_filters(id, rights, |clients| {
            let held = earlier.into_iter().flat_map(|slot| clients.filters_of(slot));
            held.chain(is_heir.then(|| "#".into())).collect()
        })
    }

    /// The whole filters of a session's subscriptions.
    pub(super) fn filters_of(&self, slot: SessionSlot) -> Vec<Box<str>> {
        let (session, index) = (&self.sessions[slot], self.shared.index.read());
        let plain = session.filters.iter().map(|id| index.pattern(id));
        plain.chain(session.groups.keys().map(|text| &**text)).map(Box::from).collect()
    }

    /// Every worker routes by the new rights as soon as this returns.
    pub(super) fn set_rights(&mut self, slot: SessionSlot, rights: Option<Arc<dyn Rights>>) {
        let session = &mut self.sessions[slot];
        if rights.is_none() && session.restriction.is_none() {
            return;
        }
        session.groups.values().for_each(|group| group.set_rights(session.key, rights.clone()));
        self.rights_generation =
            self.shared.index.change_counting(&mut self.buffers.work, |filters| {
                filters.set_rights(session.key, rights.clone(), session.filters.iter())
            });
        let revoked = session.restriction.take().map(|old| old.revoked).unwrap_or_default();
        let serial = self.rights_generation;
        session.restriction =
            rights.map(|rights| Box::new(Restriction { rights, serial, revoked }));
    }

    /// The rights of somebody who is not connected.
    pub(super) fn rights_in_absence(&self, identity: &Identity) -> Option<Arc<dyn Rights>> {
        self.shared.rights_in_absence(&self.policy, identity)
    }
}

impl Engine {
    /// Takes in what the transport has learnt. It comes before the connection's first input.
    pub(crate) fn handle_arrival(&mut self, id: ConnectionId, arrival: Arrival) {
        self.handle_proxied(id, None);
        let dialogue = self.clients.connections[id].dialogue();
        dialogue.certified_as = arrival.username;
        dialogue.certificate_expires_at = self.clients.now.plus_lifetime(arrival.lifetime);
    }

    pub(crate) fn handle_answer(&mut self, id: ConnectionId, asker: &Asker, answer: Answer) {
        let dialogue = self.clients.connections.get_mut(id).and_then(|one| one.dialogue.as_mut());
        let is_asker = |pending: &mut Arc<()>| std::ptr::eq(asker.0.as_ptr(), Arc::as_ptr(pending));
        if let Some(dialogue) = dialogue
            && dialogue.pending.take_if(is_asker).is_some()
        {
            dialogue.answer = Some(answer);
            self.wake(id);
        }
    }

    /// Closes a connection whose transport no longer qualifies.
    pub(crate) fn handle_revocation(&mut self, id: ConnectionId, detail: String) {
        self.deny(id, Refusal { kind: RefusalKind::NotAuthorized, detail });
    }

    /// Puts another policy in force. Clients that it does not admit are closed.
    pub(crate) fn handle_reload(&mut self, policy: Arc<Policy>) {
        self.clients.limits = policy.config.limits;
        self.clients.policy = Arc::clone(&policy);
        self.shared.watch.bans.configure(&policy.bans, self.clients.now.0);
        let earlier = std::mem::replace(&mut self.policy, policy);
        let interval_secs = self.policy.config.operations.sys_interval_secs;
        if earlier.config.operations.sys_interval_secs != interval_secs {
            self.reschedule_tree();
        }
        self.schedule_retained_sweep();
        for id in self.clients.connections.iter().map(|one| one.id).collect::<Vec<_>>() {
            self.reseat(id);
            self.set_pace(id);
        }
        let slots: Vec<_> = self.clients.sessions.iter().map(|session| session.key.slot).collect();
        for slot in slots {
            let Some(session) = self.clients.sessions.get(slot) else { continue };
            let (identity, connection) = (Arc::clone(&session.identity), session.connection);
            let reviewed = connection
                .map(|id| self.review_connection(id, slot).map_err(|refusal| (id, refusal)));
            if !matches!(reviewed, Some(Ok(()))) {
                // Its will, too, is judged by the new rules.
                self.clients.set_rights(slot, self.clients.rights_in_absence(&identity));
            }
            if let Some(Err((id, refusal))) = reviewed {
                self.deny(id, refusal);
            }
        }
    }

    /// What the policy in force says of a client that got in with `proof`.
    pub(super) fn review(
        &self,
        id: ConnectionId,
        identity: &Identity,
        proof: &Proof,
    ) -> Result<Option<Arc<dyn Rights>>, Refusal> {
        self.check_welcome(id, Some(identity))?;
        self.check_standing(id, identity)?;
        match self.policy.gates.get(self.clients.connections[id].listener) {
            Some(gate) => gate.review(&identity.client_id, identity.username.as_deref(), proof),
            None => Ok(None),
        }
    }

    /// Decides a connected client's rights anew. A subscription that only the slow side could judge
    /// stays: asking about all of them at once would swamp it, and its refusals would end them.
    pub(super) fn review_connection(
        &mut self,
        id: ConnectionId,
        slot: SessionSlot,
    ) -> Result<(), Refusal> {
        let connection = &self.clients.connections[id];
        let rights = self.review(id, &self.clients.sessions[slot].identity, &connection.proof)?;
        self.clients.set_rights(slot, rights.clone());
        if let Some(rights) = rights {
            let mut denied = self.clients.filters_of(slot);
            denied.retain(|filter| judge_filter(&*rights, filter) == Verdict::Deny);
            self.revoke(slot, denied);
        }
        Ok(())
    }

    /// Takes subscriptions from a session whose rights no longer cover them.
    pub(super) fn revoke(&mut self, slot: SessionSlot, filters: Vec<Box<str>>) {
        let Some(first) = filters.first() else { return };
        warn!(
            "Client {} may no longer have {} of its subscriptions, such as '{}'.",
            Printable(&*self.clients.sessions[slot].identity.client_id),
            filters.len(),
            Printable(&**first),
        );
        for filter in filters.iter().filter_map(|filter| TopicFilter::new(filter).ok()) {
            self.unsubscribe(slot, filter);
            let session = &mut self.clients.sessions[slot];
            if session.has_unsent()
                && let Some(restriction) = &mut session.restriction
            {
                restriction.revoked.push(filter.pattern().into());
            }
        }
        self.note_unsubscribed(slot);
    }
}

fn judge_filter(rights: &dyn Rights, filter: &str) -> Verdict {
    if rights.may_hold(filter) { rights.may_subscribe(pattern_of(filter)) } else { Verdict::Deny }
}

/// A valid filter without its `$share/NAME/`.
fn pattern_of(filter: &str) -> &str {
    TopicFilter::new(filter).map_or(filter, |filter| filter.pattern())
}

//! Whether a message would be taken, by the rules in the order in which a PUBLISH meets them.

use dunlin_codec::QoS;
use serde::Serialize;

use crate::access::{Citation, Ground, Use, Verdict};
use crate::engine::Engine;
use crate::engine::client::DropCause;
use crate::engine::message::{MessageView, Publication};
use crate::engine::protocol::{has_too_many_levels, is_reserved};
use crate::engine::shared::{IN_PROCESS, ListenerId};
use crate::engine::time::Millis;

/// A message that is not published.
#[derive(Clone, Debug)]
pub(crate) struct Hypothesis {
    pub(crate) topic: String,
    pub(crate) qos: QoS,
    pub(crate) retain: bool,
    pub(crate) payload_bytes: usize,
    /// The incarnation of its publisher's session.
    pub(crate) origin: u64,
}

impl Hypothesis {
    /// Without its payload.
    pub(super) fn publication(&self) -> Publication<'_> {
        let (topic, qos, retain) = (self.topic.as_bytes(), self.qos, self.retain);
        let view = MessageView {
            topic,
            properties: b"",
            payload: b"",
            qos,
            retain,
            expires_at: Millis::NEVER,
        };
        let mut publication = Publication::new(view);
        publication.origin = self.origin;
        publication
    }

    /// Of a PUBLISH without properties.
    pub(super) fn packet_bytes(&self) -> usize {
        let id_bytes = if self.qos == QoS::AtMostOnce { 0 } else { 2 };
        let remaining = (2 + self.topic.len() + id_bytes).saturating_add(self.payload_bytes);
        remaining.saturating_add(2 + remaining.ilog2() as usize / 7)
    }
}

/// Who would publish it. With nothing given, that is somebody with every right.
#[derive(Clone, Debug)]
pub(crate) struct Speaker {
    pub(crate) client_id: Option<String>,
    pub(crate) username: Option<String>,
    pub(crate) listener: Option<ListenerId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Allowed,
    Refused,
    Unknown,
}

#[derive(Debug, Serialize)]
pub(crate) struct Decision {
    pub(crate) outcome: Outcome,
    reason: String,
    rule: Option<Citation>,
    option: Option<&'static str>,
}

impl Decision {
    fn by_limit(option: &'static str, reason: String) -> Self {
        Self { outcome: Outcome::Refused, reason, rule: None, option: Some(option) }
    }

    fn by_rights(outcome: Outcome, Ground { reason, rule }: Ground) -> Self {
        Self { outcome, reason, rule, option: None }
    }
}

impl Engine {
    /// To be asked of the worker that owns the speaker's client id. It gives `message` the topic
    /// and the origin that it would be routed with.
    pub(crate) fn judge_hypothesis(&self, speaker: &Speaker, message: &mut Hypothesis) -> Decision {
        let named = speaker.client_id.as_deref().and_then(|id| self.session_named(id));
        let own_listener =
            named.map(|session| self.shared.listener_named(&session.identity.listener));
        let listener = match (speaker.listener, own_listener) {
            (Some(listener), _) => listener,
            (None, Some(own)) => own.unwrap_or(IN_PROCESS),
            (None, None) if speaker.client_id.is_none() && speaker.username.is_none() => IN_PROCESS,
            (None, None) => 0,
        };
        let username =
            speaker.username.as_deref().or(named.and_then(|one| one.identity.username.as_deref()));
        // A connection has the rights that it really got, from a token for one.
        let connected = named.filter(|session| {
            session.connection.is_some()
                && session.identity.username.as_deref() == username
                && own_listener.flatten().unwrap_or(IN_PROCESS) == listener
        });
        message.origin = named.map_or(Publication::NO_ORIGIN, |session| session.key.incarnation);
        let packet_bytes = message.packet_bytes();
        let mount_point = self.policy.config.listener(listener).mount_point.as_deref();
        message.topic.insert_str(0, mount_point.unwrap_or_default());
        let is_bridge = named.is_some_and(|session| session.bridge.is_some());
        if let Some(refusal) = self.limit_against(message, packet_bytes, listener, is_bridge) {
            return refusal;
        }

        let gate = self.policy.gates.get(listener).filter(|_| connected.is_none());
        let client_id = speaker.client_id.as_deref().unwrap_or_default();
        let rights = match connected {
            Some(session) => session.restriction.as_ref().map(|one| one.rights.clone()),
            None => gate.and_then(|gate| gate.rights_in_absence(client_id, username)),
        };
        let topic = message.topic.as_bytes();
        let ground = match &rights {
            Some(rights) => rights.ground(Use::Publish, topic),
            None if listener == IN_PROCESS && named.is_none() => {
                Ground::plain("No publisher was named, so no rights were checked.")
            }
            None => Ground::plain("No access list applies to this publisher."),
        };
        let mut decision = match rights.map(|rights| rights.may_publish(topic)) {
            Some(Verdict::Deny) => return Decision::by_rights(Outcome::Refused, ground),
            Some(Verdict::Ask) => Decision::by_rights(Outcome::Unknown, ground),
            _ if gate.is_some_and(|gate| gate.has_sources()) => {
                let reason = "The publisher is not connected, and a token, an identity service or \
                              a hook may limit it when it is.";
                Decision::by_rights(Outcome::Unknown, Ground { reason: reason.into(), ..ground })
            }
            _ => Decision::by_rights(Outcome::Allowed, ground),
        };
        self.add_caveats(&mut decision, message, mount_point);
        decision
    }

    fn limit_against(
        &self,
        message: &Hypothesis,
        packet_bytes: usize,
        listener: ListenerId,
        is_bridge: bool,
    ) -> Option<Decision> {
        let (config, limits, topic) = (&self.policy.config, &self.clients.limits, &*message.topic);
        let closes = |option, cause: String| {
            Some(Decision::by_limit(option, format!("{cause}, so its connection would be closed.")))
        };
        let max_qos = config.listener(listener).max_qos;
        if packet_bytes > limits.max_packet_bytes {
            let most = limits.max_packet_bytes;
            closes(
                "max_packet_size",
                format!("The packet has {packet_bytes} bytes, and the most is {most}"),
            )
        } else if message.qos > max_qos {
            closes(
                "max_qos",
                format!("The publisher's listener allows QoS {} at most", max_qos as u8),
            )
        } else if message.retain && !config.retain_available {
            closes("retain_available", "Retained messages are turned off".into())
        } else if has_too_many_levels(topic.as_bytes(), limits) {
            closes(
                "max_topic_levels",
                format!("The topic has more than {} levels", limits.max_topic_levels),
            )
        } else if is_reserved(topic.as_bytes()) && !(is_bridge && topic.starts_with("$SYS")) {
            let ground = Ground::plain("Topics under $SYS and $share belong to the broker.");
            Some(Decision::by_rights(Outcome::Refused, ground))
        } else if message.payload_bytes > limits.max_payload_bytes {
            let reason = format!("It is discarded: {}.", DropCause::PayloadSize.explain(limits));
            Some(Decision::by_limit("message_size_limit", reason))
        } else {
            None
        }
    }

    /// What is true of the message besides its being allowed.
    fn add_caveats(
        &self,
        decision: &mut Decision,
        message: &Hypothesis,
        mount_point: Option<&str>,
    ) {
        if mount_point.is_some() {
            decision.reason +=
                &format!(" The listener's mount_point makes its topic `{}`.", message.topic);
        }
        let view = message.publication().view;
        let retained_bytes = self.shared.retained.read().amount().bytes;
        let needed_bytes = view.held_bytes().saturating_add(message.payload_bytes) as u64;
        let is_new = || self.shared.retained.read().get(view.topic).is_none();
        if self.shared.lacks_room_for(&view, 0) {
            decision.reason +=
                " The store is full, so it is refused if it is retained or has a stored receiver.";
            decision.option = Some(self.clients.limits.quota_option);
        } else if message.retain
            && retained_bytes.saturating_add(needed_bytes)
                > self.clients.limits.max_retained_bytes as u64
            && is_new()
        {
            decision.reason +=
                " There is no room to retain it, and a 5.0 publisher is refused at QoS 1 and 2.";
            decision.option = Some("max_retained_bytes");
        }
    }
}

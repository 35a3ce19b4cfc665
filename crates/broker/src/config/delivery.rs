//! The options that say which messages are kept and delivered, and for how long.

use super::QueueFullPolicy;
use super::options::{Action, SWITCH, Spec, Unset, none, store};

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["retain_available"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "If false, a client that publishes a retained message is disconnected.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.retain_available, value.switch()?)
        }),
    },
    Spec {
        names: &["retain_expiry_interval"],
        syntax: "MINUTES",
        unset: Unset::Is("0"),
        help: "Frees expired retained messages this often. With 0 they are freed whenever another \
            message is retained. They are never delivered either way.",
        action: Action::Global(|draft, value| {
            let secs = value.number(0..=u32::MAX / 60)? * 60;
            store(&mut draft.config.retained_sweep_secs, (secs > 0).then_some(secs))
        }),
    },
    Spec {
        names: &["allow_duplicate_messages"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Sends a client one copy of a message for each of its subscriptions that match, \
            instead of one copy at the highest of their QoS.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.allow_duplicate_messages, value.switch()?)
        }),
    },
    Spec {
        names: &["queue_qos0_messages"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Queues QoS 0 messages too for a session whose client is away.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.queue_qos0_messages, value.switch()?)
        }),
    },
    Spec {
        names: &["upgrade_outgoing_qos"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Delivers at the subscription's QoS even when the message was published lower, which \
            departs from the standard.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.upgrade_outgoing_qos, value.switch()?)
        }),
    },
    Spec {
        names: &["queue_full_policy"],
        syntax: "drop_newest|drop_oldest",
        unset: Unset::Is("drop_newest"),
        help: "Which message gives way when a session's queue is full.",
        action: Action::Global(|draft, value| {
            let policy = value.keyword(&[
                ("drop_newest", QueueFullPolicy::DropNewest),
                ("drop_oldest", QueueFullPolicy::DropOldest),
            ])?;
            store(&mut draft.config.queue_full_policy, policy)
        }),
    },
    Spec {
        names: &["default_message_expiry"],
        syntax: "FILTER SECONDS",
        unset: none("commands/# 60"),
        help: "The lifetime of messages on matching topics that carry none of their own, so that a \
            command from an MQTT 3.1.1 client is not obeyed days late. May be repeated; the first \
            filter that matches decides. The filter may hold spaces.",
        action: Action::Global(|draft, value| {
            draft.config.default_message_expiry.push(value.expiry_rule()?);
            Ok(())
        }),
    },
    Spec {
        names: &["persistent_client_expiration"],
        syntax: "SPAN",
        unset: Unset::Means { prose: "never", example: "14d" },
        help: "Ends a session whose client has been away this long. The units are `s`, `h`, `d`, \
            `w`, `m` (30 days, not minutes) and `y` (365 days).",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.limits.max_session_expiry_secs, value.span_secs()?)
        }),
    },
];

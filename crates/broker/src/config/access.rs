//! The options that say who may connect to a listener, and under which names.

use dunlin_codec::{TopicName, Version};

use super::draft::{Security, set_once};
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::value::{Parsed, Value, items};

/// Keeps an assigned client id far below the 65,535 bytes of an MQTT string.
const MAX_ID_PREFIX_BYTES: usize = 1024;

pub(super) const ALL_VERSIONS: [Version; 3] = [Version::V3_1, Version::V3_1_1, Version::V5];

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["allow_anonymous"],
        syntax: SWITCH,
        unset: Unset::Means {
            prose: "`true` until a listener is configured, then `false`",
            example: "true",
        },
        help: "Admits clients that give no user name. With no way to check a password configured, it admits any.",
        action: Action::Security(|security, value| {
            store(&mut security.allow_anonymous, Some(value.switch()?))
        }),
    },
    Spec {
        names: &["listener_allow_anonymous"],
        syntax: SWITCH,
        unset: Unset::Means { prose: "as `allow_anonymous`", example: "false" },
        help: "Overrides `allow_anonymous` for one listener, either way.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.overrides.allow_anonymous, Some(value.switch()?))
        }),
    },
    Spec {
        names: &["allow_zero_length_clientid"],
        syntax: SWITCH,
        unset: Unset::Is("true"),
        help: "Assigns an id to a client that gives none, instead of refusing it.",
        action: Action::Security(|security, value| {
            store(&mut security.allow_zero_length_clientid, Some(value.switch()?))
        }),
    },
    Spec {
        names: &["auto_id_prefix"],
        syntax: "TEXT",
        unset: Unset::Is("auto-"),
        help: "The start of every assigned client id, up to 1024 bytes.",
        action: Action::Security(set_id_prefix),
    },
    Spec {
        names: &["listener_auto_id_prefix"],
        syntax: "TEXT",
        unset: Unset::Means { prose: "as `auto_id_prefix`", example: "sensor-" },
        help: "Overrides `auto_id_prefix` for one listener.",
        action: Action::Listener(|listener, value| set_id_prefix(&mut listener.overrides, value)),
    },
    Spec {
        names: &["clientid_prefixes"],
        syntax: "TEXT",
        unset: Unset::Means { prose: "any client id", example: "secure-" },
        help: "Admits only clients whose id starts with this.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.clientid_prefix, Some(value.text()?.to_owned()))
        }),
    },
    Spec {
        names: &["use_username_as_clientid"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Replaces the client id by the user name, so that nobody can take another user's \
            session. A client without a user name is refused.",
        action: Action::Listener(|listener, value| {
            store(&mut listener.use_username_as_clientid, value.switch()?)
        }),
    },
    Spec {
        names: &["accept_protocol_versions"],
        syntax: "LEVEL[,LEVEL]...",
        unset: Unset::Is("3,4,5"),
        help: "The protocol levels that the listener admits: 3 is MQTT 3.1, 4 is 3.1.1 and 5 is 5.0.",
        action: Action::Listener(|listener, value| store(&mut listener.versions, versions(value)?)),
    },
    Spec {
        names: &["mount_point"],
        syntax: "PREFIX",
        unset: none("tenant-a/"),
        help: "Confines the listener's clients to the topics that start with this. It is put before \
            their topics and filters, with no slash added, and taken off what they receive. Access \
            lists see the whole topic.",
        action: Action::Listener(|listener, value| {
            let prefix = value.text()?;
            TopicName::new(prefix)
                .map_err(|error| format!("is not the start of a topic: {error}"))?;
            store(&mut listener.mount_point, Some(prefix.into()))
        }),
    },
    Spec {
        names: &["check_retain_source"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Sends a retained message to a new subscription only if `acl_file` would still let its \
            publisher write it.",
        action: Action::Global(|draft, value| {
            store(&mut draft.config.check_retain_source, value.switch()?)
        }),
    },
];

fn versions(value: &mut Value) -> Parsed<Vec<Version>> {
    let list = value.text()?.split('#').next().unwrap_or_default();
    let named = |word: &str| ALL_VERSIONS.into_iter().find(|one| word == one.level().to_string());
    let versions = items(list).map(named).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
    versions.ok_or_else(|| "expected some of 3, 4 and 5, such as `4,5`".to_owned())
}

fn set_id_prefix(security: &mut Security, value: &mut Value) -> Parsed<()> {
    let prefix = value.text()?;
    if prefix.len() > MAX_ID_PREFIX_BYTES {
        return Err(format!("the prefix is longer than {MAX_ID_PREFIX_BYTES} bytes"));
    }
    set_once(&mut security.auto_id_prefix, prefix.to_owned())
}

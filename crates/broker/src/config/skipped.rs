//! Options for Mosquitto's internals. None can affect access, so each gets a notice and is skipped.

use super::options::{Action, SWITCH, Spec, Unset, none};

const NO_ENGINE: &str = "keys are read from PEM files, without an OpenSSL engine";

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["enable_control_api"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Has no effect: `$CONTROL/broker/v1` is not served.",
        action: Action::Global(|_, value| match value.switch()? {
            true => value.ignore("$CONTROL/broker/v1 is not served"),
            false => Ok(()),
        }),
    },
    Spec {
        names: &["auth_plugin_deny_special_chars"],
        syntax: SWITCH,
        unset: none("true"),
        help: "Has no effect: it is for C plugins.",
        action: Action::Global(|_, value| value.ignore("it is for C plugins")),
    },
    Spec {
        names: &["retry_interval"],
        syntax: "SECONDS",
        unset: none("20"),
        help: "Has no effect: a message is sent again only when its session resumes.",
        action: Action::Global(|_, value| {
            value.ignore("a message is sent again only when its session resumes")
        }),
    },
    Spec {
        names: &["tls_engine"],
        syntax: "NAME",
        unset: none("pkcs11"),
        help: "Has no effect: no OpenSSL engine is used. `tls_keyform engine` stops the start.",
        action: Action::Global(|_, value| value.ignore(NO_ENGINE)),
    },
    Spec {
        names: &["tls_engine_kpass_sha1"],
        syntax: "HASH",
        unset: none("0123456789abcdef0123456789abcdef01234567"),
        help: "Has no effect, like `tls_engine`.",
        action: Action::Global(|_, value| value.ignore(NO_ENGINE)),
    },
];

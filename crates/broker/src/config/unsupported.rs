//! Mosquitto's options for features that this version lacks.
//!
//! They are refused by name and never ignored: many of them restrict access.

use super::value::{Parsed, Value};

pub(super) struct Feature {
    pub(super) title: &'static str,
    pub(super) options: &'static [&'static str],
    /// It only restates what Dunlin does.
    pub(super) accepted_value: Option<&'static str>,
}

pub(super) const FEATURES: &[Feature] = &[
    Feature {
        title: "TLS-PSK; use certificates, or a proxy that terminates it",
        options: &["psk_hint", "psk_file", "bridge_identity", "bridge_psk"],
        accepted_value: None,
    },
    Feature {
        title: "keys in an OpenSSL engine; use a PEM keyfile",
        options: &["tls_keyform"],
        accepted_value: Some("pem"),
    },
];

impl Feature {
    /// The message never repeats the value, which may be a password.
    pub(super) fn check(&self, value: &mut Value) -> Parsed<()> {
        let refusal = format!("not supported by this version ({})", self.title);
        match self.accepted_value {
            None => Err(refusal),
            Some(accepted) if value.word() == Ok(accepted) => Ok(()),
            Some(accepted) => Err(format!("{refusal}; only `{accepted}` is accepted")),
        }
    }
}

/// The feature that an option belongs to.
pub(super) fn find(name: &str) -> Option<&'static Feature> {
    FEATURES.iter().find(|feature| feature.options.contains(&name))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FEATURES.iter().flat_map(|feature| feature.options).copied()
}

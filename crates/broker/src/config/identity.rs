//! The options that say where identities and their rights are looked up.

use std::path::PathBuf;

use super::RemoteSettings;
use super::options::{Action, Spec, Unset, none, store};

const MAX_TIMEOUT_SECS: u32 = 300;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IdentitySettings {
    pub(crate) password_file: Option<PathBuf>,
    pub(crate) scram_file: Option<PathBuf>,
    pub(crate) acl_file: Option<PathBuf>,
    pub(crate) dynamic_security_file: Option<PathBuf>,
    pub(crate) timeout_secs: u32,
    pub(crate) remote: RemoteSettings,
}

impl Default for IdentitySettings {
    fn default() -> Self {
        Self {
            password_file: None,
            scram_file: None,
            acl_file: None,
            dynamic_security_file: None,
            timeout_secs: Self::DEFAULT_TIMEOUT_SECS,
            remote: RemoteSettings::default(),
        }
    }
}

impl IdentitySettings {
    pub(crate) const DEFAULT_TIMEOUT_SECS: u32 = 5;

    /// Whether a user name has to be proved.
    pub(crate) fn checks_passwords(&self) -> bool {
        self.password_file.is_some()
            || self.scram_file.is_some()
            || self.dynamic_security_file.is_some()
            || self.remote.checks_passwords()
    }
}

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["password_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/passwd"),
        help: "Lines of `USER:HASH`, in Mosquitto's formats. With it, no user name is accepted \
            unverified.",
        action: Action::Security(|security, value| {
            value.replace_path(&mut security.identity.password_file)
        }),
    },
    Spec {
        names: &["scram_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/scram"),
        help: "Credentials for the MQTT 5.0 authentication method `SCRAM-SHA-256`. With it, no \
            user name is accepted unverified.",
        action: Action::Security(|security, value| {
            value.replace_path(&mut security.identity.scram_file)
        }),
    },
    Spec {
        names: &["acl_file"],
        syntax: "PATH",
        unset: Unset::Means { prose: "every topic is allowed", example: "/etc/dunlin/acl" },
        help: "The topics that each client may read and write. What the file does not grant is \
            denied.",
        action: Action::Security(|security, value| {
            value.replace_path(&mut security.identity.acl_file)
        }),
    },
    Spec {
        names: &["auth_timeout"],
        syntax: "SECONDS",
        unset: Unset::Is("5"),
        help: "How long an identity service or a hook may take before the answer is no, 1 to 300. \
            Waiting for a password to be hashed does not count.",
        action: Action::Security(|security, value| {
            store(&mut security.identity.timeout_secs, value.number(1..=MAX_TIMEOUT_SECS)?)
        }),
    },
];

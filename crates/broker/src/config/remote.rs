//! The options for tokens, LDAP and the HTTP endpoint.

use std::path::PathBuf;

use super::draft::set_once;
use super::options::{Action, SWITCH, Spec, Unset, none, store};
use super::report::Report;

const DAY_SECS: u32 = 86_400;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RemoteSettings {
    pub(crate) jwt: JwtSettings,
    pub(crate) ldap: LdapSettings,
    pub(crate) endpoint: EndpointSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JwtSettings {
    pub(crate) secret_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
    pub(crate) jwks_url: Option<String>,
    pub(crate) jwks_ca_file: Option<PathBuf>,
    pub(crate) jwks_max_age_secs: u32,
    pub(crate) algorithm: Option<&'static str>,
    pub(crate) issuer: Option<String>,
    pub(crate) audience: Option<String>,
    pub(crate) identity_claim: String,
    pub(crate) publish_claim: Option<String>,
    pub(crate) subscribe_claim: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LdapSettings {
    pub(crate) url: Option<String>,
    pub(crate) bind_dn: Option<String>,
    pub(crate) starttls: bool,
    pub(crate) ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct EndpointSettings {
    pub(crate) login_url: Option<String>,
    pub(crate) topic_url: Option<String>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) header_file: Option<PathBuf>,
    pub(crate) cache_secs: u32,
}

impl Default for JwtSettings {
    fn default() -> Self {
        Self {
            secret_file: None,
            key_file: None,
            jwks_url: None,
            jwks_ca_file: None,
            jwks_max_age_secs: 300,
            algorithm: None,
            issuer: None,
            audience: None,
            identity_claim: "sub".into(),
            publish_claim: None,
            subscribe_claim: None,
        }
    }
}

impl Default for EndpointSettings {
    fn default() -> Self {
        Self { login_url: None, topic_url: None, ca_file: None, header_file: None, cache_secs: 60 }
    }
}

impl RemoteSettings {
    /// Whether a service judges logins, so that no user name is accepted unverified.
    pub(super) fn checks_passwords(&self) -> bool {
        self.key_options() > 0 || self.ldap.url.is_some() || self.endpoint.login_url.is_some()
    }

    /// Reports options that exclude each other. A missing one is noticed when the source is loaded.
    pub(super) fn check(&self, report: &mut Report) {
        if self.key_options() > 1 {
            report.problem("give only one of jwt_secret_file, jwt_key_file and jwt_jwks_url");
        }
        if self.ldap.url.is_some() && self.endpoint.login_url.is_some() {
            report.problem(
                "ldap_url and auth_http_login_url each judge every password; keep one, or give \
                 them a listener each with `per_listener_settings true`",
            );
        }
    }

    fn key_options(&self) -> usize {
        let JwtSettings { secret_file, key_file, jwks_url, .. } = &self.jwt;
        let given = [secret_file.is_some(), key_file.is_some(), jwks_url.is_some()];
        given.into_iter().filter(|&is_given| is_given).count()
    }
}

const ALGORITHMS: [&str; 12] = [
    "HS256", "HS384", "HS512", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256",
    "ES384", "EdDSA",
];
const SYSTEM_ROOTS: Unset =
    Unset::Means { prose: "the system's authorities", example: "/etc/dunlin/identity-ca.pem" };

pub(super) const OPTIONS: &[Spec] = &[
    Spec {
        names: &["jwt_secret_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/jwt-secret"),
        help: "Accepts as a password a JWT that is signed with the text in this file, which needs \
            at least 32 bytes.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.secret_file, value.path()?)
        }),
    },
    Spec {
        names: &["jwt_key_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/jwt-key.pem"),
        help: "Accepts as a password a JWT that the public key or certificate in this PEM file \
            verifies.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.key_file, value.path()?)
        }),
    },
    Spec {
        names: &["jwt_jwks_url"],
        syntax: "URL",
        unset: none("https://id.example.com/jwks.json"),
        help: "Accepts as a password a JWT that a key of the set at this address verifies.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.jwks_url, value.text()?.into())
        }),
    },
    Spec {
        names: &["jwt_jwks_cafile"],
        syntax: "PATH",
        unset: SYSTEM_ROOTS,
        help: "The only authorities that may vouch for the server of `jwt_jwks_url`.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.jwks_ca_file, value.path()?)
        }),
    },
    Spec {
        names: &["jwt_jwks_max_age"],
        syntax: "SECONDS",
        unset: Unset::Is("300"),
        help: "How long a fetched key set is trusted, and so how long a withdrawn key still \
            admits clients, 1 to 86400.",
        action: Action::Security(|security, value| {
            store(&mut security.identity.remote.jwt.jwks_max_age_secs, value.number(1..=DAY_SECS)?)
        }),
    },
    Spec {
        names: &["jwt_algorithm"],
        syntax: "NAME",
        unset: Unset::Means { prose: "the key decides", example: "RS256" },
        help: "The only algorithm that tokens may use: HS256, HS384, HS512, RS256, RS384, RS512, \
            PS256, PS384, PS512, ES256, ES384 or EdDSA.",
        action: Action::Security(|security, value| {
            let name = value.keyword(&ALGORITHMS.map(|name| (name, name)))?;
            set_once(&mut security.identity.remote.jwt.algorithm, name)
        }),
    },
    Spec {
        names: &["jwt_issuer"],
        syntax: "TEXT",
        unset: Unset::Means { prose: "required for tokens", example: "https://id.example.com/" },
        help: "What a token's claim `iss` must be.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.issuer, value.text()?.into())
        }),
    },
    Spec {
        names: &["jwt_audience"],
        syntax: "TEXT",
        unset: Unset::Means { prose: "required for tokens", example: "mqtt" },
        help: "What a token's claim `aud` must be, or hold.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.audience, value.text()?.into())
        }),
    },
    Spec {
        names: &["jwt_identity_claim"],
        syntax: "CLAIM",
        unset: Unset::Is("sub"),
        help: "The claim that becomes the client's user name. A nested claim is written as a JSON \
            pointer, such as `/device/id`.",
        action: Action::Security(|security, value| {
            store(&mut security.identity.remote.jwt.identity_claim, value.text()?.into())
        }),
    },
    Spec {
        names: &["jwt_publish_claim"],
        syntax: "CLAIM",
        unset: Unset::Means { prose: "tokens do not limit topics", example: "publish" },
        help: "The claim that lists the filters within which a client may publish. It needs \
            `jwt_subscribe_claim`.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.publish_claim, value.text()?.into())
        }),
    },
    Spec {
        names: &["jwt_subscribe_claim"],
        syntax: "CLAIM",
        unset: Unset::Means { prose: "tokens do not limit topics", example: "subscribe" },
        help: "The claim that lists the filters within which a client receives messages. It needs \
            `jwt_publish_claim`.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.jwt.subscribe_claim, value.text()?.into())
        }),
    },
    Spec {
        names: &["ldap_url"],
        syntax: "URL",
        unset: none("ldaps://ldap.example.com"),
        help: "Checks passwords by binding to this `ldaps://` or `ldap://` server.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.ldap.url, value.text()?.into())
        }),
    },
    Spec {
        names: &["ldap_bind_dn"],
        syntax: "TEMPLATE",
        unset: Unset::Means { prose: "required for LDAP", example: "uid=%u,dc=example,dc=com" },
        help: "The name to bind as, where `%u` is the escaped user name.",
        action: Action::Security(|security, value| {
            let template = value.text()?;
            if !template.contains("%u") {
                return Err("needs `%u` where the user name goes".into());
            }
            set_once(&mut security.identity.remote.ldap.bind_dn, template.into())
        }),
    },
    Spec {
        names: &["ldap_starttls"],
        syntax: SWITCH,
        unset: Unset::Is("false"),
        help: "Turns an `ldap://` connection into TLS before the password is sent, or gives up.",
        action: Action::Security(|security, value| {
            store(&mut security.identity.remote.ldap.starttls, value.switch()?)
        }),
    },
    Spec {
        names: &["ldap_cafile"],
        syntax: "PATH",
        unset: SYSTEM_ROOTS,
        help: "The only authorities that may vouch for the LDAP server.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.ldap.ca_file, value.path()?)
        }),
    },
    Spec {
        names: &["auth_http_login_url"],
        syntax: "URL",
        unset: none("https://auth.example.com/login"),
        help: "Asks this endpoint whether a client with a user name or a password may connect.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.endpoint.login_url, value.text()?.into())
        }),
    },
    Spec {
        names: &["auth_http_topic_url"],
        syntax: "URL",
        unset: none("https://auth.example.com/topic"),
        help: "Asks this endpoint whether a client may publish to a topic or subscribe to a \
            filter, however it logged in.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.endpoint.topic_url, value.text()?.into())
        }),
    },
    Spec {
        names: &["auth_http_cafile"],
        syntax: "PATH",
        unset: SYSTEM_ROOTS,
        help: "The only authorities that may vouch for the endpoint.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.endpoint.ca_file, value.path()?)
        }),
    },
    Spec {
        names: &["auth_http_header_file"],
        syntax: "PATH",
        unset: none("/etc/dunlin/endpoint-header"),
        help: "One line, such as `Authorization: Bearer SECRET`, that is sent with each request \
            to the endpoint.",
        action: Action::Security(|security, value| {
            set_once(&mut security.identity.remote.endpoint.header_file, value.path()?)
        }),
    },
    Spec {
        names: &["auth_http_cache_lifetime"],
        syntax: "SECONDS",
        unset: Unset::Is("60"),
        help: "How long the endpoint's answers are remembered, up to 86400. With 0 it is asked \
            about every login and message.",
        action: Action::Security(|security, value| {
            store(&mut security.identity.remote.endpoint.cache_secs, value.number(0..=DAY_SECS)?)
        }),
    },
];

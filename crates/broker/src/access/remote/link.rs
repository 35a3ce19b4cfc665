//! What the connections to all services share: addresses, trust, and how failures are told.

use std::error::Error;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use reqwest::Url;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tracing::warn;

use crate::access::LoadError;
use crate::config::load_text;
use crate::printable::Printable;
use crate::seldom::Seldom;

/// Requests to one service that are under way. A crowd of logins waits its turn, so that it uses up
/// neither the service's connections nor the broker's file descriptors.
pub(super) const MAX_REQUESTS: usize = 64;
/// Several times the largest bundle of authorities in use.
const MAX_FILE_BYTES: usize = 4 << 20;

pub(super) fn read(option: &str, path: &Path) -> Result<String, LoadError> {
    load_text(path, MAX_FILE_BYTES).map_err(|error| LoadError::unreadable(option, path, error))
}

pub(super) fn unusable(option: &str, path: &Path, cause: impl Display) -> LoadError {
    LoadError(format!("{option}: cannot use {}: {cause}", path.display()))
}

pub(super) fn missing(needed: &str, family: &str) -> LoadError {
    LoadError(format!("the {family} options need {needed}"))
}

/// The error leaves out the URL, which may hold a secret.
pub(super) fn parse_url(option: &str, text: &str, schemes: [&str; 2]) -> Result<Url, LoadError> {
    let [secure, plain] = schemes;
    let bad = |cause: &dyn Display| {
        LoadError(format!("{option}: {cause}; expected {secure}://HOST or {plain}://HOST"))
    };
    let url = Url::parse(text).map_err(|error| bad(&error))?;
    if !schemes.contains(&url.scheme()) {
        Err(bad(&"the scheme is not supported"))
    } else if url.host_str().is_none_or(str::is_empty) {
        Err(bad(&"the host is missing"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(bad(&"a user name or password has no place in the URL"))
    } else {
        Ok(url)
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The authorities that may vouch for a service.
#[derive(Debug)]
pub(super) struct Trust(Arc<RootCertStore>);

impl Trust {
    pub(super) fn load(option: &str, file: Option<&Path>, is_tls: bool) -> Result<Self, LoadError> {
        let mut roots = RootCertStore::empty();
        match (file, is_tls) {
            (None, false) => {}
            (Some(_), false) => {
                return Err(LoadError(format!("{option} is set, but the connection has no TLS")));
            }
            (None, true) => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                if roots.is_empty() {
                    let cause = format!("the system has no certificate authorities; set {option}");
                    return Err(LoadError(cause));
                }
            }
            (Some(path), true) => {
                for certificate in CertificateDer::pem_slice_iter(read(option, path)?.as_bytes()) {
                    let certificate = certificate.map_err(|error| unusable(option, path, error))?;
                    roots.add(certificate).map_err(|error| unusable(option, path, error))?;
                }
                if roots.is_empty() {
                    return Err(unusable(option, path, "it holds no PEM certificate"));
                }
            }
        }
        Ok(Self(Arc::new(roots)))
    }

    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is our one provider")]
    pub(super) fn client_config(&self) -> ClientConfig {
        use rustls::crypto::ring::{default_provider, kx_group};

        // Each connection makes a key for the first of these. rustls puts P-384 there, which costs a
        // millisecond, and LDAP takes a connection for each login.
        let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
        let provider = CryptoProvider { kx_groups, ..default_provider() };
        ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring has cipher suites for the default versions")
            .with_root_certificates(self.0.clone())
            .with_no_client_auth()
    }
}

impl PartialEq for Trust {
    fn eq(&self, other: &Self) -> bool {
        self.0.roots == other.0.roots
    }
}

/// The innermost error, since the layers around it only say that a request failed.
pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(inner) = error.source() {
        error = inner;
    }
    Printable(error.to_string()).to_string()
}

/// Warns of a service's failures, at a bounded rate.
#[derive(Debug, Default)]
pub(super) struct Failures {
    warning: Seldom,
}

impl Failures {
    /// Returns the detail for the refusal.
    pub(super) fn note(&self, option: &str, cause: &str) -> String {
        if self.warning.is_due() {
            warn!("The service at {option} fails, so what depends on it is refused: {cause}");
        }
        format!("{option}: {cause}")
    }
}

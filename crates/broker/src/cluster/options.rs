//! A node's settings, and the files that they name, as options of the NATS client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::ConnectOptions;

use super::limits::{
    BEATS_PER_TIMEOUT, CREDENTIALS_BYTES, INBOX_MESSAGES, REQUEST_TIMEOUT, RETRY_PAUSE,
};
use crate::access::LoadError;
use crate::config::{ClusterSettings, load_text};

pub(super) fn load(settings: &ClusterSettings) -> Result<ConnectOptions, LoadError> {
    let mut options = ConnectOptions::new()
        .name(format!("dunlin {}", settings.node_name))
        .subscription_capacity(INBOX_MESSAGES)
        .connection_timeout(REQUEST_TIMEOUT / 2)
        .request_timeout(Some(REQUEST_TIMEOUT))
        // A server that hangs is left after three of these, which is within the node's lease.
        .ping_interval(Duration::from_secs(settings.timeout_secs.into()) / (2 * BEATS_PER_TIMEOUT))
        .reconnect_delay_callback(|attempts| RETRY_PAUSE * attempts.saturating_sub(1).min(5) as u32)
        // What a server announces may be an address that this node was not meant to use.
        .ignore_discovered_servers();
    if let Some((name, password)) = settings.username.clone().zip(settings.password.clone()) {
        options = options.user_and_password(name, password.0);
    }
    if let Some(token) = settings.token.clone() {
        options = options.token(token.0);
    }
    if let Some(path) = &settings.credentials_file {
        options = with_credentials(options, path)?;
    }
    let (ca_file, identity) = (settings.ca_file.as_ref(), identity(settings));
    check_tls_files(ca_file, identity)?;
    if let Some(path) = ca_file {
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    if let Some((certificate, key)) = identity {
        options = options.add_client_certificate(certificate.clone(), key.clone());
        options = options.require_tls(true);
    }
    Ok(options)
}

/// What is wrong with those files that are not `missing`.
pub(crate) fn problems(settings: &ClusterSettings, missing: &[PathBuf]) -> Vec<LoadError> {
    let ca_file = settings.ca_file.as_ref().filter(|path| !missing.contains(path));
    let credentials = settings.credentials_file.iter();
    let errors = credentials.filter_map(|path| with_credentials(ConnectOptions::new(), path).err());
    errors.chain(check_tls_files(ca_file, identity(settings)).err()).collect()
}

fn identity(settings: &ClusterSettings) -> Option<(&PathBuf, &PathBuf)> {
    settings.certificate_file.as_ref().zip(settings.key_file.as_ref())
}

fn with_credentials(options: ConnectOptions, path: &Path) -> Result<ConnectOptions, LoadError> {
    const OPTION: &str = "cluster_credentials_file";
    let text = load_text(path, CREDENTIALS_BYTES)
        .map_err(|error| LoadError::unreadable(OPTION, path, error))?;
    options
        .credentials(&text)
        .map_err(|error| LoadError(format!("{OPTION}: cannot use {}: {error}", path.display())))
}

/// The client reads them anew for each connection, but names no file in its errors, and reports
/// some of those as if the server were away.
fn check_tls_files(
    ca_file: Option<&PathBuf>,
    identity: Option<(&PathBuf, &PathBuf)>,
) -> Result<(), LoadError> {
    if ca_file.is_none() && identity.is_none() {
        return Ok(());
    }
    let tls =
        ca_file.into_iter().fold(dunlin_tls::Client::builder(), |tls, path| tls.ca_file(path));
    let tls =
        identity.into_iter().fold(tls, |tls, (certificate, key)| tls.identity(certificate, key));
    tls.load().map(drop).map_err(|error| LoadError(format!("TLS towards NATS: {error}")))
}

//! A node's settings, and the files that they name, as options of the NATS client.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::ConnectOptions;
use encoding_rs::Encoding;
use rustls::RootCertStore;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::limits::{
    BEATS_PER_TIMEOUT, CREDENTIALS_BYTES, INBOX_MESSAGES, REQUEST_TIMEOUT, RETRY_PAUSE,
};
use crate::access::LoadError;
use crate::config::{ClusterSettings, load_text};

const CREDENTIALS_FILE: &str = "cluster_credentials_file";
const CA_FILE: &str = "cluster_cafile";
const CERTIFICATE_FILE: &str = "cluster_certfile";
const KEY_FILE: &str = "cluster_keyfile";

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
    if let Some(path) = &settings.ca_file {
        check_authorities(path)?;
        options = options.add_root_certificates(path.clone()).require_tls(true);
    }
    if let Some(files @ (certificate, key)) = identity(settings) {
        check_identity(files)?;
        options = options.add_client_certificate(certificate.clone(), key.clone());
        options = options.require_tls(true);
    }
    Ok(options)
}

pub(crate) fn problems(settings: &ClusterSettings) -> Vec<LoadError> {
    let check_credentials = |path| with_credentials(ConnectOptions::new(), path).map(drop);
    let outcomes = [
        settings.credentials_file.as_deref().map(check_credentials),
        settings.ca_file.as_deref().map(check_authorities),
        identity(settings).map(check_identity),
    ];
    outcomes.into_iter().filter_map(|outcome| outcome?.err()).collect()
}

fn identity(settings: &ClusterSettings) -> Option<(&PathBuf, &PathBuf)> {
    settings.certificate_file.as_ref().zip(settings.key_file.as_ref())
}

fn with_credentials(options: ConnectOptions, path: &Path) -> Result<ConnectOptions, LoadError> {
    let text = load_text(path, CREDENTIALS_BYTES)
        .map_err(|error| LoadError::unreadable(CREDENTIALS_FILE, path, error))?;
    options.credentials(&text).map_err(|error| unusable(CREDENTIALS_FILE, path, error))
}

/// The client reads them anew for each connection, as these do, but names no file in its errors.
fn check_authorities(path: &Path) -> Result<(), LoadError> {
    let mut roots = RootCertStore::empty();
    let mut certificates = certificates(CA_FILE, path)?.into_iter();
    certificates.try_for_each(|one| roots.add(one)).map_err(|error| unusable(CA_FILE, path, error))
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is our one provider")]
fn check_identity((certificate_file, key_file): (&PathBuf, &PathBuf)) -> Result<(), LoadError> {
    let chain = certificates(CERTIFICATE_FILE, certificate_file)?;
    let key = PrivateKeyDer::from_pem_slice(&read_pem(KEY_FILE, key_file)?)
        .map_err(|_| unusable(KEY_FILE, key_file, "it has no PEM key without a passphrase"))?;
    CertifiedKey::from_der(chain, key, &ring::default_provider()).map(drop).map_err(|error| {
        let key_file = key_file.display();
        let cause = format!("it must be X.509 version 3, and for the key in {key_file} ({error})");
        unusable(CERTIFICATE_FILE, certificate_file, cause)
    })
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, LoadError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(option, path)?).collect();
    let all = all.map_err(|error| unusable(option, path, error))?;
    if all.is_empty() { Err(unusable(option, path, "it has no PEM certificate")) } else { Ok(all) }
}

fn read_pem(option: &str, path: &Path) -> Result<Vec<u8>, LoadError> {
    let bytes = fs::read(path).map_err(|error| LoadError::unreadable(option, path, error))?;
    // The client would pass over the first item in silence.
    match Encoding::for_bom(&bytes) {
        Some(_) => Err(unusable(option, path, "save it as UTF-8 without a byte-order mark")),
        None => Ok(bytes),
    }
}

fn unusable(option: &str, path: &Path, cause: impl Display) -> LoadError {
    LoadError(format!("{option}: cannot use {}: {cause}", path.display()))
}

//! A client's settings, and the files that they name once those are read.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore};

use super::Client;
use super::key_log::KeyLogFile;
use super::verifier::Verifier;
use crate::ciphers::{Ciphers, Selection};
use crate::crl::Crl;
use crate::refusal::Party;
use crate::trust::{Leniency, Trust};
use crate::{Error, Identity, check_alpn, file};

/// The settings of a client's TLS. No file is read before [`load`](Self::load).
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    ca_file: Option<PathBuf>,
    ca_dir: Option<PathBuf>,
    has_system_roots: Option<bool>,
    crl_file: Option<PathBuf>,
    skips_name_check: bool,
    requires_ocsp: bool,
    identity: Option<Identity>,
    #[cfg(feature = "encrypted-keys")]
    passphrase: Option<super::decrypt::Passphrase>,
    is_tls12_only: bool,
    is_tls13_only: bool,
    ciphers: Ciphers,
    alpn: Vec<Vec<u8>>,
    key_log_file: Option<PathBuf>,
}

pub(super) struct Loaded {
    /// Trusts nobody until a handshake has put its hooks in.
    pub(super) template: ClientConfig,
    pub(super) verifier: Verifier,
    pub(super) credential: Option<Arc<CertifiedKey>>,
    pub(super) warnings: Vec<Error>,
}

impl fmt::Debug for Loaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loaded").finish_non_exhaustive()
    }
}

impl ClientBuilder {
    pub(super) fn new() -> Self {
        Self {
            ca_file: None,
            ca_dir: None,
            has_system_roots: None,
            crl_file: None,
            skips_name_check: false,
            requires_ocsp: false,
            identity: None,
            #[cfg(feature = "encrypted-keys")]
            passphrase: None,
            is_tls12_only: false,
            is_tls13_only: false,
            ciphers: Ciphers::default(),
            alpn: Vec::new(),
            key_log_file: None,
        }
    }

    /// A PEM file of the CAs that the server's certificate may come from, or of that certificate
    /// itself if it is self-signed. Under these, it may be X.509 v1 or have only a common name.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// A folder of further CAs, prepared with `openssl rehash`.
    pub fn ca_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_dir: Some(path.into()), ..self }
    }

    /// Whether the system's CAs are trusted. By default they are, unless a CA file or folder is given.
    pub fn system_roots(self, has_system_roots: bool) -> Self {
        Self { has_system_roots: Some(has_system_roots), ..self }
    }

    /// A PEM file of revocation lists. A server whose issuer has no current one in it is refused.
    pub fn crl_file(self, path: impl Into<PathBuf>) -> Self {
        Self { crl_file: Some(path.into()), ..self }
    }

    /// Whether the server must staple a current OCSP response that calls its certificate good.
    pub fn require_ocsp(self, requires_ocsp: bool) -> Self {
        Self { requires_ocsp, ..self }
    }

    /// Whether a certificate for any name will do. Its CA, dates and revocation are still checked,
    /// but whoever has a certificate from a trusted CA can then pose as the server.
    pub fn insecure_skip_name_check(self, skips_name_check: bool) -> Self {
        Self { skips_name_check, ..self }
    }

    /// The certificate to show, and its key. Both are PEM, and may be the same file.
    pub fn identity(
        self,
        certificate_file: impl Into<PathBuf>,
        key_file: impl Into<PathBuf>,
    ) -> Self {
        Self { identity: Some(Identity::new(certificate_file, key_file)), ..self }
    }

    /// The passphrase of the key, if it has one.
    #[cfg(feature = "encrypted-keys")]
    pub fn key_passphrase(self, passphrase: impl Into<Vec<u8>>) -> Self {
        let passphrase = passphrase.into();
        self.key_passphrase_with(move || Ok(passphrase.clone()))
    }

    /// Asks for the passphrase whenever a key that has one is read.
    #[cfg(feature = "encrypted-keys")]
    pub fn key_passphrase_with(
        self,
        ask: impl Fn() -> std::io::Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self { passphrase: Some(super::decrypt::Passphrase(Arc::new(ask))), ..self }
    }

    /// Whether TLS 1.3 is left out. By default it is not.
    pub fn tls12_only(self, is_tls12_only: bool) -> Self {
        Self { is_tls12_only, ..self }
    }

    /// Whether TLS 1.2 is left out. By default it is not.
    pub fn tls13_only(self, is_tls13_only: bool) -> Self {
        Self { is_tls13_only, ..self }
    }

    /// Chooses the suites of TLS 1.2 with a list in the syntax of `openssl ciphers`.
    ///
    /// # Errors
    /// If the list leaves no supported suite, or has an unsupported `@` command.
    pub fn tls12_ciphers(mut self, list: &str) -> Result<Self, Error> {
        self.ciphers.tls12 = Selection::tls12(list)?;
        Ok(self)
    }

    /// Chooses the suites of TLS 1.3 by their names, separated by colons.
    ///
    /// # Errors
    /// If the list names no supported suite.
    pub fn tls13_ciphers(mut self, list: &str) -> Result<Self, Error> {
        self.ciphers.tls13 = Selection::tls13(list)?;
        Ok(self)
    }

    /// Offers an ALPN protocol of 1 to 255 bytes, after those added before.
    pub fn alpn(mut self, protocol: &str) -> Self {
        self.alpn.push(protocol.into());
        self
    }

    /// Appends each connection's secrets to this file, with which Wireshark, or anybody else, can
    /// read the traffic.
    pub fn key_log_file(self, path: impl Into<PathBuf>) -> Self {
        Self { key_log_file: Some(path.into()), ..self }
    }

    /// Reads the files.
    ///
    /// # Errors
    /// If a file cannot be read or used, no CA is left to trust, or a setting is out of its range.
    pub fn load(&self) -> Result<Client, Error> {
        Ok(Client::from_files(self.clone(), self.read()?))
    }

    pub(super) fn read(&self) -> Result<Loaded, Error> {
        let mut warnings = Vec::from_iter(self.ciphers.left_out());
        let authorities = file::authorities(self.ca_file.as_deref(), self.ca_dir.as_deref())?;
        let verifier = self.verifier(&authorities, &mut warnings)?;
        let credential = (self.identity.as_ref())
            .map(|own| own.certified_key(&authorities, |text| self.decrypt(text), &mut warnings))
            .transpose()?
            .map(Arc::new);
        Ok(Loaded { template: self.template()?, verifier, credential, warnings })
    }

    #[cfg(feature = "encrypted-keys")]
    fn decrypt(&self, text: &str) -> Result<PrivateKeyDer<'static>, String> {
        self.passphrase.as_ref().ok_or("the key has a passphrase, and none is given")?.decrypt(text)
    }

    #[cfg(not(feature = "encrypted-keys"))]
    fn decrypt(&self, text: &str) -> Result<PrivateKeyDer<'static>, String> {
        file::refuse_encrypted(text)
    }

    fn verifier(
        &self,
        authorities: &[CertificateDer<'static>],
        warnings: &mut Vec<Error>,
    ) -> Result<Verifier, Error> {
        let names_authorities = self.ca_file.is_some() || self.ca_dir.is_some();
        let has_system_roots = self.has_system_roots.unwrap_or(!names_authorities);
        let mut trust = |certificates: &[CertificateDer<'static>]| {
            let crls = Crl::load_all(self.crl_file.as_deref())?;
            let trust =
                Trust::new(Party::Server, certificates, crls, Leniency::default(), warnings)?;
            Ok::<_, Error>(Some(trust).filter(|trust| !trust.is_empty()))
        };
        let named = if names_authorities { trust(authorities)? } else { None };
        let system = if has_system_roots { trust(&system_roots())? } else { None };
        if named.is_some() || system.is_some() {
            let Self { skips_name_check, requires_ocsp, .. } = *self;
            return Ok(Verifier { named, system, skips_name_check, requires_ocsp });
        }
        Err(match (&self.ca_dir, &self.ca_file) {
            (_, Some(file)) => {
                Error::in_file(file, "has neither a CA's certificate nor a self-signed one")
            }
            (Some(dir), _) => {
                Error::in_file(dir, "has no CA's certificate; run `openssl rehash` on it")
            }
            _ if has_system_roots => Error(
                "the system has no CAs; install ca-certificates, or give a CA file".to_owned(),
            ),
            _ => Error("no CA is trusted; give a CA file".to_owned()),
        })
    }

    fn template(&self) -> Result<ClientConfig, Error> {
        let versions: &[_] = match (self.is_tls12_only, self.is_tls13_only) {
            (false, false) => &[&TLS13, &TLS12],
            (true, false) => &[&TLS12],
            (false, true) => &[&TLS13],
            (true, true) => return Err(Error("both TLS 1.2 and 1.3 are left out".to_owned())),
        };
        check_alpn(&self.alpn)?;
        let mut config = ClientConfig::builder_with_provider(self.ciphers.provider().into())
            .with_protocol_versions(versions)
            .map_err(|error| Error(error.to_string()))?
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth();
        config.alpn_protocols.clone_from(&self.alpn);
        // rustls does not verify the certificate of a resumed session, which may have expired since.
        config.resumption = Resumption::disabled();
        if let Some(path) = &self.key_log_file {
            config.key_log = Arc::new(KeyLogFile::open(path)?);
        }
        Ok(config)
    }
}

/// One that cannot be read or used must not cost the others.
fn system_roots() -> Vec<CertificateDer<'static>> {
    let mut roots = rustls_native_certs::load_native_certs().certs;
    roots.retain(|der| webpki::anchor_from_trusted_cert(der).is_ok());
    roots
}

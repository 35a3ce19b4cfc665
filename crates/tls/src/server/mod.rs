//! A server's settings, and the files that they name once those are read.

mod curves;
mod explain;
mod handshake;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::server::ProducesTickets;
use rustls::{ConfigBuilder, ServerConfig, WantsVerifier};

pub use self::handshake::Handshake;
use crate::certificate::system_time;
use crate::ciphers::{Ciphers, Selection};
use crate::crl::Crl;
use crate::identity::Credential;
use crate::refusal::Party;
use crate::trust::{Leniency, Trust};
use crate::{Error, Identity, Peer, check_alpn, file};

const RECORD_HEADER_BYTES: usize = 5;
const MIN_FRAGMENT_BYTES: usize = 32;
const MAX_FRAGMENT_BYTES: usize = 16_384;

/// The settings of a [`Server`]. No file is read before [`load`](Self::load).
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerBuilder {
    identities: Vec<Identity>,
    ca_file: Option<PathBuf>,
    ca_dir: Option<PathBuf>,
    crl_file: Option<PathBuf>,
    requires_certificate: bool,
    leniency: Leniency,
    is_tls13_only: bool,
    ciphers: Ciphers,
    alpn: Vec<Vec<u8>>,
    max_fragment_bytes: usize,
    has_tickets: bool,
}

impl ServerBuilder {
    /// Adds a certificate. A client gets the one for the host that it names, or else the first.
    pub fn identity(mut self, identity: Identity) -> Self {
        self.identities.push(identity);
        self
    }

    /// A PEM file of the CAs that clients' certificates may come from.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// A folder of further CAs, prepared with `openssl rehash`.
    pub fn ca_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_dir: Some(path.into()), ..self }
    }

    /// A PEM file of revocation lists. A client whose issuer has none in it is refused.
    pub fn crl_file(self, path: impl Into<PathBuf>) -> Self {
        Self { crl_file: Some(path.into()), ..self }
    }

    /// Whether every client must show a valid certificate. By default none is asked for one.
    pub fn require_certificate(self, requires_certificate: bool) -> Self {
        Self { requires_certificate, ..self }
    }

    /// Whether clients' certificates are accepted outside their dates. By default they are not.
    pub fn ignore_dates(mut self, ignores_dates: bool) -> Self {
        self.leniency.ignores_dates = ignores_dates;
        self
    }

    /// Whether a list past its next update still counts. By default its CA's clients are refused.
    pub fn use_expired_crls(mut self, uses_expired_crls: bool) -> Self {
        self.leniency.uses_expired_crls = uses_expired_crls;
        self
    }

    /// Whether TLS 1.2 is refused. By default it is not.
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

    /// Adds an ALPN protocol of 1 to 255 bytes. With any, a client that offers only others is
    /// refused; with none, offers are ignored.
    pub fn alpn(mut self, protocol: &str) -> Self {
        self.alpn.push(protocol.into());
        self
    }

    /// The most plaintext in a record that is sent: 32 to 16,384 bytes, which is the default.
    pub fn max_fragment_bytes(self, max_fragment_bytes: usize) -> Self {
        Self { max_fragment_bytes, ..self }
    }

    /// Whether clients get tickets to resume a session with. By default they do.
    pub fn session_tickets(self, has_tickets: bool) -> Self {
        Self { has_tickets, ..self }
    }

    /// Reads the files. The tickets of an `earlier` server stay good if it trusts the same clients.
    ///
    /// # Errors
    /// If a file cannot be read or used, or a setting is missing or out of its range.
    pub fn load(&self, earlier: Option<&Server>) -> Result<Server, Error> {
        self.check()?;
        let mut warnings = Vec::from_iter(self.ciphers.left_out());
        let authorities = file::authorities(self.ca_file.as_deref(), self.ca_dir.as_deref())?;
        let credentials = (self.identities.iter())
            .map(|identity| identity.load(&authorities, &mut warnings))
            .collect::<Result<_, _>>()?;
        let trust = self.trust(&authorities, &mut warnings)?;

        let tickets = match earlier.and_then(|earlier| earlier.0.tickets_for(trust.as_ref())) {
            _ if !self.has_tickets => None,
            Some(tickets) => Some(tickets),
            None => Some(ring::Ticketer::new().map_err(|error| Error(error.to_string()))?),
        };
        let template = self.template()?;
        Ok(Server(Arc::new(Loaded {
            settings: self.clone(),
            template,
            credentials,
            trust,
            tickets,
            warnings,
        })))
    }

    fn check(&self) -> Result<(), Error> {
        let cause = if self.identities.is_empty() {
            "a server needs a certificate"
        } else if !(MIN_FRAGMENT_BYTES..=MAX_FRAGMENT_BYTES).contains(&self.max_fragment_bytes) {
            "the fragment size must be 32 to 16384 bytes"
        } else {
            return check_alpn(&self.alpn);
        };
        Err(Error(cause.to_owned()))
    }

    fn trust(
        &self,
        authorities: &[CertificateDer<'static>],
        warnings: &mut Vec<Error>,
    ) -> Result<Option<Trust>, Error> {
        if !self.requires_certificate {
            return Ok(None);
        }
        let crls = Crl::load_all(self.crl_file.as_deref())?;
        let trust = Trust::new(Party::Client, authorities, crls, self.leniency, warnings)?;
        if !trust.is_empty() {
            return Ok(Some(trust));
        }
        Err(match (&self.ca_dir, &self.ca_file) {
            (Some(dir), _) => {
                Error::in_file(dir, "has no CA's certificate; run `openssl rehash` on it")
            }
            (None, Some(file)) => {
                Error::in_file(file, "has no certificate of a CA that is in force")
            }
            (None, None) => Error("certificates are required, but no CA is given".to_owned()),
        })
    }

    fn template(&self) -> Result<ConfigBuilder<ServerConfig, WantsVerifier>, Error> {
        let provider =
            CryptoProvider { kx_groups: curves::for_server(), ..self.ciphers.provider() };
        let versions =
            if self.is_tls13_only { &[&rustls::version::TLS13] } else { rustls::ALL_VERSIONS };
        ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(versions)
            .map_err(|error| Error(error.to_string()))
    }
}

/// Certificates, keys and CAs as they were when they were read. A clone shares them.
///
/// ```no_run
/// use dunlin_tls::{Identity, Server};
///
/// let server = Server::builder()
///     .identity(Identity::new("server.crt", "server.key"))
///     .ca_file("ca.crt")
///     .require_certificate(true)
///     .load(None)?;
/// // For each connection:
/// let handshake = server.begin();
/// let connection = rustls::ServerConnection::new(handshake.config())?;
/// // Once rustls has finished the handshake, and before any data is believed:
/// let peer = handshake.conclude(connection.peer_certificates().unwrap_or_default())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Server(Arc<Loaded>);

struct Loaded {
    settings: ServerBuilder,
    template: ConfigBuilder<ServerConfig, WantsVerifier>,
    credentials: Vec<Credential>,
    /// Present if clients must show a certificate.
    trust: Option<Trust>,
    tickets: Option<Arc<dyn ProducesTickets>>,
    warnings: Vec<Error>,
}

impl Server {
    /// Starts with TLS 1.2 and 1.3, every supported suite, and no certificate.
    pub fn builder() -> ServerBuilder {
        ServerBuilder {
            identities: Vec::new(),
            ca_file: None,
            ca_dir: None,
            crl_file: None,
            requires_certificate: false,
            leniency: Leniency::default(),
            is_tls13_only: false,
            ciphers: Ciphers::default(),
            alpn: Vec::new(),
            max_fragment_bytes: MAX_FRAGMENT_BYTES,
            has_tickets: true,
        }
    }

    /// What was loaded but is unlikely to work as meant.
    pub fn warnings(&self) -> impl Iterator<Item = &Error> {
        self.0.warnings.iter()
    }

    /// When the first of its own certificates expires.
    pub fn expiry(&self) -> Option<SystemTime> {
        system_time(self.0.credentials.iter().map(|credential| credential.until_secs).min()?)
    }

    /// Prepares for one connection.
    pub fn begin(&self) -> Handshake {
        Handshake::new(self.clone())
    }

    /// Checks a client that an earlier server let in with this `chain`. While its CA is still
    /// trusted, that takes no public-key operation. A CRL that has expired counts as current here.
    ///
    /// # Errors
    /// If this server does not trust the client.
    pub fn review(&self, peer: Option<&Peer>, chain: &[impl AsRef<[u8]>]) -> Result<(), Error> {
        let Some(trust) = &self.0.trust else { return Ok(()) };
        let peer = peer.ok_or_else(|| Error("a certificate is now required".to_owned()))?;
        let chain: Vec<_> = chain.iter().map(AsRef::as_ref).collect();
        trust.review(peer, &chain).map(drop).map_err(|refusal| refusal.error)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.0.settings).finish()
    }
}

impl Loaded {
    fn tickets_for(&self, trust: Option<&Trust>) -> Option<Arc<dyn ProducesTickets>> {
        self.tickets.clone().filter(|_| self.trust.as_ref() == trust)
    }

    /// Applies the settings that are the same for every handshake.
    fn tune(&self, config: &mut ServerConfig) {
        config.ignore_client_order = true;
        config.alpn_protocols.clone_from(&self.settings.alpn);
        config.max_fragment_size = Some(self.settings.max_fragment_bytes + RECORD_HEADER_BYTES);
    }
}

//! One connection's handshake.
//!
//! Each gets a configuration of its own, whose hooks note what they find. rustls would keep only an
//! error code, and nothing of a success.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoServerSessionStorage, ProducesTickets, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureAlgorithm,
    SignatureScheme,
};

use super::explain::explain;
use super::{Server, curves};
use crate::certificate::{ALGORITHMS, now_secs};
use crate::identity::Credential;
use crate::refusal::Refusal;
use crate::{Error, Peer, signature};

/// The server's side of one handshake, from [`Server::begin`].
#[derive(Debug)]
pub struct Handshake(Arc<Hooks>);

#[derive(Debug)]
struct Hooks {
    server: Server,
    our_key: OnceLock<SignatureAlgorithm>,
    verdict: OnceLock<Result<Peer, Refusal>>,
    /// When the certificate behind the ticket that the client has offered expires.
    ticket_until_secs: OnceLock<i64>,
}

impl Handshake {
    pub(super) fn new(server: Server) -> Self {
        let (our_key, verdict, ticket_until_secs) = Default::default();
        Self(Arc::new(Hooks { server, our_key, verdict, ticket_until_secs }))
    }

    /// The configuration for this connection, and for no other.
    pub fn config(&self) -> Arc<ServerConfig> {
        let (hooks, server) = (&self.0, &self.0.server.0);
        let verifying = server.template.clone().with_client_cert_verifier(hooks.clone());
        let mut config = verifying.with_cert_resolver(hooks.clone());
        server.tune(&mut config);
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.ticketer = hooks.clone();
        // An MQTT client has one connection at a time.
        config.send_tls13_tickets = server.tickets.is_some().into();
        Arc::new(config)
    }

    /// Settles who the client is, once rustls has finished; `None` if no certificate is required.
    /// `chain` is what the connection gives as its peer's certificates.
    ///
    /// # Errors
    /// If the session was resumed with a certificate that is no longer good. rustls does not check
    /// that, so no data may be believed before this call.
    pub fn conclude(&self, chain: &[impl AsRef<[u8]>]) -> Result<Option<Peer>, Error> {
        let Some(trust) = &self.0.server.0.trust else { return Ok(None) };
        let verify = || trust.verify(&chain.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        self.0.verdict.get().cloned().unwrap_or_else(verify).map(Some).map_err(|no| no.error)
    }

    /// Puts an error that rustls gave for this handshake into plain words, with the likely remedy.
    pub fn explain(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        if let Some(Err(refusal)) = self.0.verdict.get() {
            return refusal.error.clone();
        }
        let plain = error.downcast_ref().and_then(|error| explain(error, self.0.our_key.get()));
        Error(plain.unwrap_or_else(|| error.to_string()))
    }
}

impl ResolvesServerCert for Hooks {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        curves::note_offer(hello.named_groups().unwrap_or_default());
        let all = &self.server.0.credentials;
        let chosen = Credential::choose(all, hello.server_name(), hello.signature_schemes())?;
        self.our_key.get_or_init(|| chosen.key.algorithm());
        Some(chosen)
    }
}

impl ClientCertVerifier for Hooks {
    fn offer_client_auth(&self) -> bool {
        self.server.0.trust.is_some()
    }

    /// None: a long list overflows small devices, and some clients would withhold their certificate.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        let trust = self.server.0.trust.as_ref().ok_or(CertificateError::UnknownIssuer)?;
        let chain: Vec<_> = [leaf].into_iter().chain(intermediates).map(AsRef::as_ref).collect();
        // A second client on the same configuration must not inherit the verdict on the first.
        let verdict = trust.verify(&chain);
        let alert = verdict.as_ref().err().map(|refusal| refusal.alert.clone());
        self.verdict.set(verdict).map_err(|_| CertificateError::ApplicationVerificationFailure)?;
        alert.map_or(Ok(ClientCertVerified::assertion()), |alert| Err(alert.into()))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        signature::verify_tls12(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        signature::verify_tls13(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}

/// A ticket also holds when the client's certificate expires, and is declined from then on. The
/// client then makes a full handshake, in which it can show a renewed certificate.
impl ProducesTickets for Hooks {
    fn enabled(&self) -> bool {
        self.server.0.tickets.is_some()
    }

    fn lifetime(&self) -> u32 {
        self.server.0.tickets.as_ref().map_or(0, |tickets| tickets.lifetime())
    }

    fn encrypt(&self, session: &[u8]) -> Option<Vec<u8>> {
        let until_secs = match self.verdict.get() {
            Some(verdict) => verdict.as_ref().ok()?.until_secs,
            None => self.ticket_until_secs.get().copied(),
        };
        let content = [session, &until_secs.unwrap_or(i64::MAX).to_be_bytes()].concat();
        self.server.0.tickets.as_ref()?.encrypt(&content)
    }

    fn decrypt(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        let content = self.server.0.tickets.as_ref()?.decrypt(ticket)?;
        let (session, until) = content.split_last_chunk()?;
        let until_secs = Some(i64::from_be_bytes(*until)).filter(|&secs| now_secs() < secs)?;
        self.ticket_until_secs.get_or_init(|| until_secs);
        Some(session.to_vec())
    }
}

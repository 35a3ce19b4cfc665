//! Certificates, keys and revocation lists for rustls, as MQTT installations have them.
//!
//! Those are made with OpenSSL, often by an old recipe. Beyond what rustls does alone, this crate
//! takes X.509 v1 certificates and v1 revocation lists, reads OpenSSL's cipher lists, checks a
//! resumed session like a new one, and says in plain words why a handshake failed.
//!
//! [`Client`], [`ClientBuilder`] and [`Error`] are the whole API, which `dunlin-client` exports as
//! `Tls`, `TlsBuilder` and `TlsError`. The hidden items, among them the server's side, are for
//! Dunlin's own crates, and any release may change or remove them.

mod certificate;
mod ciphers;
mod client;
mod crl;
mod file;
mod identity;
mod name;
mod ocsp;
mod refusal;
mod server;
mod signature;
mod trust;

pub use client::{Client, ClientBuilder};
#[doc(hidden)]
pub use {
    client::ClientHandshake,
    identity::Identity,
    server::{Handshake, Server, ServerBuilder},
    trust::Peer,
};

/// Why a file, a setting or a peer is refused, as one line for an operator. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn in_file(path: &std::path::Path, cause: impl std::fmt::Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

fn check_alpn(protocols: &[Vec<u8>]) -> Result<(), Error> {
    if protocols.iter().all(|protocol| (1..=255).contains(&protocol.len())) {
        return Ok(());
    }
    Err(Error("an ALPN protocol must have 1 to 255 bytes".to_owned()))
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds for small machines"
)]
fn provider() -> rustls::crypto::CryptoProvider {
    use rustls::crypto::ring::{default_provider, kx_group};

    // A client makes a key for the first of these. rustls puts P-384 there, which costs a millisecond.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    rustls::crypto::CryptoProvider { kx_groups, ..default_provider() }
}

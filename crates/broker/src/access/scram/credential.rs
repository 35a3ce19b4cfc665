//! What the server keeps of a SCRAM-SHA-256 password, in the notation of RFC 5803.

use std::num::NonZeroU32;

use base64ct::{Base64, Encoding};
use ring::{digest, hmac, pbkdf2};
use subtle::ConstantTimeEq;

use crate::access::hash::{MAX_ROUNDS, cost};

pub(in crate::access) const METHOD: &str = "SCRAM-SHA-256";
/// What one SHA-512 can imitate for an unknown user.
const MAX_SALT_BYTES: usize = 64;

pub(super) type Key = [u8; 32];

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub(in crate::access) struct Credential {
    pub(super) rounds: NonZeroU32,
    pub(super) salt: Vec<u8>,
    stored_key: Key,
    server_key: Key,
}

impl Credential {
    /// The password is taken as it is, without SASLprep.
    pub(in crate::access) fn new(password: &[u8], salt: &[u8], rounds: NonZeroU32) -> Self {
        let mut salted = Key::default();
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, rounds, salt, password, &mut salted);
        let (stored_key, server_key) =
            (hash(&sign(&salted, "Client Key")), sign(&salted, "Server Key"));
        Self { rounds, salt: salt.into(), stored_key, server_key }
    }

    /// The error repeats nothing of `text`.
    pub(in crate::access) fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.splitn(6, ['$', ':']).collect();
        let [METHOD, rounds, salt, stored_key, server_key] = fields[..] else {
            return Err(format!("expected USER:{METHOD}$ROUNDS:SALT$STOREDKEY:SERVERKEY"));
        };
        let fits = |salt: &Vec<u8>| (1..=MAX_SALT_BYTES).contains(&salt.len());
        let salt = Base64::decode_vec(salt).ok().filter(fits);
        Ok(Self {
            rounds: cost("the number of rounds", rounds, MAX_ROUNDS)?,
            salt: salt.ok_or(format!("the salt is not base64 of 1 to {MAX_SALT_BYTES} bytes"))?,
            stored_key: decode_key(stored_key).ok_or("the stored key is not base64 of 32 bytes")?,
            server_key: decode_key(server_key).ok_or("the server key is not base64 of 32 bytes")?,
        })
    }

    pub(in crate::access) fn encode(&self) -> String {
        let [salt, stored_key, server_key] =
            [&self.salt[..], &self.stored_key, &self.server_key].map(Base64::encode_string);
        format!("{METHOD}${}:{salt}${stored_key}:{server_key}", self.rounds)
    }

    /// One of the same shape for a user who does not exist, which no proof fits. Its salt stays the
    /// same for as long as this credential does, across restarts too.
    pub(super) fn decoy(&self, name: &str) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA512, &self.server_key);
        let salt = hmac::sign(&key, name.as_bytes()).as_ref()[..self.salt.len()].into();
        Self { rounds: self.rounds, salt, stored_key: Key::default(), server_key: Key::default() }
    }

    /// The server's signature, if the client's proof is right.
    pub(super) fn verify(&self, transcript: &str, proof: &Key) -> Option<Key> {
        let signature = sign(&self.stored_key, transcript);
        let client_key: Key = std::array::from_fn(|at| proof[at] ^ signature[at]);
        bool::from(hash(&client_key).ct_eq(&self.stored_key))
            .then(|| sign(&self.server_key, transcript))
    }
}

pub(super) fn decode_key(text: &str) -> Option<Key> {
    Base64::decode_vec(text).ok()?.try_into().ok()
}

fn sign(key: &Key, text: &str) -> Key {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes());
    std::array::from_fn(|at| tag.as_ref()[at])
}

fn hash(key: &Key) -> Key {
    let digest = digest::digest(&digest::SHA256, key);
    std::array::from_fn(|at| digest.as_ref()[at])
}

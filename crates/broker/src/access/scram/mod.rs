//! The server's side of SCRAM-SHA-256 (RFC 5802 and 7677), without channel binding.

mod credential;
#[cfg(test)]
mod tests;

use std::fmt::{self, Debug};
use std::path::Path;

use base64ct::{Base64, Encoding};
use ring::rand::{SecureRandom, SystemRandom};

use self::credential::decode_key;
pub(super) use self::credential::{Credential, METHOD};
use super::Refusal;
use super::files::{Faults, Users};

/// Bounds what a client makes the broker hold between two steps.
const MAX_MESSAGE_BYTES: usize = 1024;
const NONCE_BYTES: usize = 24;

pub(super) type ScramUsers = Users<Credential>;

pub(super) fn load(path: &Path) -> Result<ScramUsers, Faults> {
    Users::load("scram_file", path, Credential::parse)
}

pub(super) fn nonce() -> Result<String, Refusal> {
    let mut bytes = [0; NONCE_BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Refusal::unavailable("no random numbers"))?;
    Ok(Base64::encode_string(&bytes))
}

/// An exchange that waits for the client's proof.
pub(super) struct Conversation {
    pub(super) username: Box<str>,
    pub(super) server_first: String,
    client_first_bare: String,
    /// The channel binding and the nonce that the client must repeat.
    client_final_start: String,
    credential: Credential,
    /// That of the user's line. An unknown user has none, and fails only at the proof.
    stamp: Option<u64>,
}

impl Conversation {
    pub(super) fn start(users: &ScramUsers, message: &[u8], nonce: &str) -> Result<Self, Refusal> {
        let first = ClientFirst::parse(text(message)?)?;
        let Some(model) = users.entries.first() else {
            return Err(Refusal::not_authorized("scram_file lists no user"));
        };
        let decoy = model.credential.decoy(&first.username);
        let user = users.get(&first.username);
        let credential = user.map_or(decoy, |user| user.credential.clone());
        let nonce = format!("{}{nonce}", first.nonce);
        let salt = Base64::encode_string(&credential.salt);
        let binding = Base64::encode_string(first.header.as_bytes());
        Ok(Self {
            username: first.username.into(),
            server_first: format!("r={nonce},s={salt},i={}", credential.rounds),
            client_first_bare: first.bare.into(),
            client_final_start: format!("c={binding},r={nonce},"),
            credential,
            stamp: user.map(|user| user.stamp),
        })
    }

    /// The server's last message, and the stamp of the user's line.
    pub(super) fn finish(&self, message: &[u8]) -> Result<(String, u64), Refusal> {
        let message = text(message)?;
        let (without_proof, proof) = message.rsplit_once(",p=").ok_or_else(malformed)?;
        let proof = decode_key(proof).ok_or_else(malformed)?;
        if !message.starts_with(&self.client_final_start) {
            return Err(Refusal::not_authorized("wrong SCRAM nonce or channel binding"));
        }
        let transcript = [&self.client_first_bare, &self.server_first, without_proof].join(",");
        match (self.credential.verify(&transcript, &proof), self.stamp) {
            (Some(signature), Some(stamp)) => {
                Ok((format!("v={}", Base64::encode_string(&signature)), stamp))
            }
            (_, Some(_)) => Err(Refusal::not_authorized("wrong password")),
            (_, None) => Err(Refusal::not_authorized("unknown user")),
        }
    }
}

impl Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conversation").field("username", &self.username).finish_non_exhaustive()
    }
}

/// `n,,n=USER,r=NONCE`, maybe with extensions after it.
struct ClientFirst<'a> {
    header: &'a str,
    bare: &'a str,
    username: String,
    nonce: &'a str,
}

impl<'a> ClientFirst<'a> {
    fn parse(message: &'a str) -> Result<Self, Refusal> {
        let fields: Vec<_> = message.splitn(5, ',').collect();
        let [binding, role, name, nonce, ..] = fields[..] else { return Err(malformed()) };
        if binding.starts_with("p=") {
            return Err(Refusal::not_authorized("SCRAM channel binding is not supported"));
        }
        let ("n" | "y", Some(name), Some(nonce)) =
            (binding, name.strip_prefix("n="), nonce.strip_prefix("r="))
        else {
            return Err(malformed());
        };
        if nonce.is_empty() || !nonce.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(malformed());
        }
        if !role.is_empty() && role.strip_prefix("a=") != Some(name) {
            return Err(Refusal::not_authorized("SCRAM may not act for another user"));
        }
        let (header, bare) = message.split_at(binding.len() + role.len() + 2);
        Ok(Self { header, bare, username: unescape(name).ok_or_else(malformed)?, nonce })
    }
}

fn unescape(name: &str) -> Option<String> {
    let mut parts = name.split('=');
    let mut plain = parts.next()?.to_owned();
    for part in parts {
        match part.split_at_checked(2)? {
            ("2C", rest) => plain.extend([",", rest]),
            ("3D", rest) => plain.extend(["=", rest]),
            _ => return None,
        }
    }
    (!plain.is_empty()).then_some(plain)
}

fn text(message: &[u8]) -> Result<&str, Refusal> {
    if message.len() > MAX_MESSAGE_BYTES {
        return Err(Refusal::not_authorized(format!(
            "SCRAM message over {MAX_MESSAGE_BYTES} bytes"
        )));
    }
    str::from_utf8(message).map_err(|_| malformed())
}

fn malformed() -> Refusal {
    Refusal::not_authorized("malformed SCRAM message")
}

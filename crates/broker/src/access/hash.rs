//! The three kinds of hash in a Mosquitto password file.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use argon2::{Algorithm, Argon2, Params, Version};
use base64ct::{Base64, Base64Unpadded, Encoding};
use ring::{digest, pbkdf2};
use subtle::ConstantTimeEq;

/// Some seconds for each login. More is a slip, and would stall the logins of everybody else.
pub(super) const MAX_ROUNDS: u32 = 5_000_000;
const MAX_ARGON2_KIB: u32 = 256 << 10;
const MAX_ARGON2_PASSES: u32 = 16;
const MAX_ARGON2_LANES: u32 = 64;
const SALT_BYTES: RangeInclusive<usize> = 8..=128;
const SHA512_BYTES: usize = 64;

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub(super) struct PasswordHash {
    pub(super) scheme: Scheme,
    salt: Vec<u8>,
    output: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(super) enum Scheme {
    /// `$6$`: one SHA-512 of the password and the salt, which is not crypt(3)'s `$6$`.
    Sha512,
    /// `$7$`: PBKDF2-HMAC-SHA512 with this many rounds.
    Pbkdf2(NonZeroU32),
    Argon2id(Params),
}

impl PasswordHash {
    /// The error repeats nothing of `text`, which may be a password.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.splitn(7, '$').collect();
        let (scheme, salt, output) = match fields[..] {
            ["", "6", salt, output] => (Scheme::Sha512, salt, output),
            ["", "7", rounds, salt, output] => {
                (Scheme::Pbkdf2(cost("the number of rounds", rounds, MAX_ROUNDS)?), salt, output)
            }
            ["", "argon2id", "v=19", costs, salt, output] => (argon2id(costs)?, salt, output),
            ["", "6" | "7" | "argon2id", ..] => {
                return Err("the hash does not have the fields of its kind".into());
            }
            _ => {
                return Err("expected a hash that starts with $6$, $7$ or $argon2id$; \
                    `dunlin passwd -U` hashes a file of plain passwords"
                    .into());
            }
        };
        let (decode, output_bytes): (fn(&str) -> _, _) = match scheme {
            Scheme::Argon2id(_) => (Base64Unpadded::decode_vec, 16..=128),
            _ => (Base64::decode_vec, SHA512_BYTES..=SHA512_BYTES),
        };
        let field = |name, text, bytes: RangeInclusive<usize>| {
            let decoded = decode(text).ok().filter(|decoded| bytes.contains(&decoded.len()));
            decoded.ok_or_else(|| format!("the {name} is not base64 of the right length"))
        };
        let (salt, output) =
            (field("salt", salt, SALT_BYTES)?, field("hash", output, output_bytes)?);
        Ok(Self { scheme, salt, output })
    }

    /// Its time does not depend on how much of the hash agrees.
    pub(super) fn verify(&self, password: &[u8]) -> bool {
        let output = self.scheme.derive(password, &self.salt, self.output.len());
        output.is_some_and(|output| output.ct_eq(&self.output).into())
    }
}

impl Scheme {
    /// `None` if Argon2 gets no memory.
    pub(super) fn derive(&self, password: &[u8], salt: &[u8], bytes: usize) -> Option<Vec<u8>> {
        // As in Mosquitto, which admits the devices that send a C string with its terminator.
        let password = password.split(|&byte| byte == 0).next().unwrap_or_default();
        let mut output = vec![0; bytes];
        match self {
            Self::Sha512 => {
                output =
                    digest::digest(&digest::SHA512, &[password, salt].concat()).as_ref().into();
            }
            Self::Pbkdf2(rounds) => {
                pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, *rounds, salt, password, &mut output);
            }
            Self::Argon2id(params) => {
                let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params.clone());
                argon2.hash_password_into(password, salt, &mut output).ok()?;
            }
        }
        Some(output)
    }
}

/// Reads `m=47104,t=1,p=1`.
fn argon2id(costs: &str) -> Result<Scheme, String> {
    let fields: Vec<_> = costs.splitn(7, [',', '=']).collect();
    let ["m", memory, "t", passes, "p", lanes] = fields[..] else {
        return Err("expected Argon2's costs as m=KIB,t=PASSES,p=LANES".into());
    };
    let memory = cost("Argon2's m", memory, MAX_ARGON2_KIB)?;
    let passes = cost("Argon2's t", passes, MAX_ARGON2_PASSES)?;
    let lanes = cost("Argon2's p", lanes, MAX_ARGON2_LANES)?;
    let params = Params::new(memory.get(), passes.get(), lanes.get(), None);
    params.map(Scheme::Argon2id).map_err(|error| format!("Argon2's costs are invalid: {error}"))
}

pub(super) fn cost(name: &str, digits: &str, most: u32) -> Result<NonZeroU32, String> {
    let cost = digits.parse().ok().filter(|cost: &NonZeroU32| cost.get() <= most);
    cost.ok_or_else(|| format!("{name} must be 1 to {most}"))
}

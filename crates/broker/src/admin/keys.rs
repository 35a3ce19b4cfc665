//! The console's tokens and certificates. A reload replaces them whole.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64ct::{Base64UrlUnpadded, Encoding};
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use crate::access::{LoadError, warn_if_world_readable};
use crate::config::{ConsoleSettings, load_text};
use crate::net::TlsAcceptor;

/// Guesses are not slowed down, so a token has to be beyond guessing.
const MIN_TOKEN_CHARS: usize = 16;
const MAX_TOKEN_CHARS: usize = 1024;
const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Access {
    Full,
    ReadOnly,
}

/// Stands for a token. All have one length, so comparing them does not show a token's.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(super) fn of(token: &[u8]) -> Self {
        Self(digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has 32 bytes"))
    }

    fn is(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

pub(crate) struct Keys {
    full: Fingerprint,
    read_only: Option<Fingerprint>,
    /// Made at the start, if there was no file then.
    pub(super) made_token: Option<String>,
    pub(super) allowed_hosts: Vec<String>,
    pub(super) tls: Option<TlsAcceptor>,
}

impl Keys {
    /// `earlier` are those in force, at a reload.
    pub(crate) fn load(
        settings: &ConsoleSettings,
        earlier: Option<&Self>,
    ) -> Result<Arc<Self>, LoadError> {
        let made_token = match earlier {
            Some(earlier) => earlier.made_token.clone(),
            None => settings.token_file.is_none().then(make_token).transpose()?,
        };
        let full = match (&settings.token_file, &made_token) {
            (Some(path), _) => read_token("console_token_file", path)?,
            (None, Some(token)) => Fingerprint::of(token.as_bytes()),
            (None, None) => {
                return Err(LoadError("console_token_file: only a restart can remove it".into()));
            }
        };
        let read_only = settings.read_only_token_file.as_deref();
        let read_only =
            read_only.map(|path| read_token("console_read_only_token_file", path)).transpose()?;
        if read_only.is_some_and(|read_only| read_only.is(&full)) {
            let cause = "console_read_only_token_file: it has the same token as console_token_file";
            return Err(LoadError(cause.into()));
        }
        let tls =
            TlsAcceptor::from_settings(&settings.tls, earlier.and_then(|keys| keys.tls.as_ref()))?;
        if earlier.is_some_and(|earlier| earlier.tls.is_some() != tls.is_some()) {
            return Err(LoadError(
                "the console would gain or lose TLS, which takes a restart".into(),
            ));
        }
        let allowed_hosts = settings.allowed_hosts.clone();
        Ok(Arc::new(Self { full, read_only, made_token, allowed_hosts, tls }))
    }

    /// All that [`Self::load`] would stumble over.
    pub(crate) fn problems(settings: &ConsoleSettings) -> Vec<LoadError> {
        let mut settings = settings.clone();
        settings.tls.forget_missing_files();
        let files = [
            ("console_token_file", &settings.token_file),
            ("console_read_only_token_file", &settings.read_only_token_file),
        ];
        let tokens =
            files.into_iter().filter_map(|(option, path)| read_token(option, path.as_ref()?).err());
        let problems: Vec<_> =
            tokens.chain(TlsAcceptor::from_settings(&settings.tls, None).err()).collect();
        if problems.is_empty() {
            Vec::from_iter(Self::load(&settings, None).err())
        } else {
            problems
        }
    }

    pub(super) fn access(&self, token: &Fingerprint) -> Option<Access> {
        let is_read_only = self.read_only.is_some_and(|known| known.is(token));
        self.full.is(token).then_some(Access::Full).or(is_read_only.then_some(Access::ReadOnly))
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys")
    }
}

fn make_token() -> Result<String, LoadError> {
    let mut bytes = [0; 24];
    let failed = |_| LoadError("the system gives no random numbers for the console's token".into());
    SystemRandom::new().fill(&mut bytes).map_err(failed)?;
    Ok(Base64UrlUnpadded::encode_string(&bytes))
}

fn read_token(option: &str, path: &Path) -> Result<Fingerprint, LoadError> {
    let shown = path.display();
    let text = load_text(path, MAX_FILE_BYTES)
        .map_err(|error| LoadError::unreadable(option, path, error))?;
    let token = text.trim();
    let cause = if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        "must hold the token alone, in ASCII and without spaces".into()
    } else if token.starts_with(['"', '\'']) && token.ends_with(['"', '\'']) {
        "has quotes, which would become part of the token".into()
    } else if !(MIN_TOKEN_CHARS..=MAX_TOKEN_CHARS).contains(&token.len()) {
        format!("must hold a token of {MIN_TOKEN_CHARS} to {MAX_TOKEN_CHARS} characters")
    } else {
        warn_if_world_readable(option, path);
        return Ok(Fingerprint::of(token.as_bytes()));
    };
    Err(LoadError(format!("{option}: {shown} {cause}; `openssl rand -hex 24` makes one")))
}

//! `dunlin passwd`: edits a password file or a SCRAM file, with the flags of `mosquitto_passwd`.

mod entries;
mod prompt;
mod target;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;

use dunlin_broker::PasswordScheme;

use self::entries::{Entries, user_name};
use self::target::Target;
use crate::Status;

const USAGE: &str = "dunlin passwd [-H HASH] [-I ROUNDS] [-c] FILE USER
       dunlin passwd [-H HASH] [-I ROUNDS] [-c] -b FILE USER PASSWORD
       dunlin passwd [-H HASH] [-I ROUNDS] -U FILE
       dunlin passwd -D FILE USER";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub(crate) struct Args {
    /// Take the password from the command line, where other accounts can see it
    #[arg(short = 'b')]
    batch: bool,

    /// Create the file, or replace all that it holds; the file `-` is the standard output
    #[arg(short = 'c')]
    create: bool,

    /// Delete the user
    #[arg(short = 'D', conflicts_with_all = ["batch", "create", "upgrade"])]
    delete: bool,

    /// Hash the plain passwords in the file
    #[arg(short = 'U', conflicts_with = "create")]
    upgrade: bool,

    /// How to hash
    #[arg(short = 'H', value_enum, default_value_t)]
    hash: Hash,

    /// The rounds of sha512-pbkdf2 or scram-sha-256 [default: 100000]
    #[arg(short = 'I')]
    rounds: Option<u32>,

    // Flags end at the file, so that a name or a password may start with a hyphen.
    #[arg(trailing_var_arg = true, hide = true)]
    operands: Vec<OsString>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Hash {
    /// Read by Mosquitto 2.0 and later too
    #[default]
    Sha512Pbkdf2,
    /// Weak; for Mosquitto 1.6
    Sha512,
    /// Takes 46 MiB for each login; not read by Mosquitto 2.0
    Argon2id,
    /// For a scram_file
    #[value(name = "scram-sha-256")]
    ScramSha256,
}

enum Failure {
    PasswordsDiffer,
    Other(String),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Other(cause)
    }
}

pub(crate) fn run(args: &Args) -> Status {
    let (status, cause) = match args.execute() {
        Ok(()) => return Status::Success,
        Err(Failure::PasswordsDiffer) => (Status::Trouble, "the passwords differ".into()),
        Err(Failure::Other(cause)) => (Status::Failure, cause),
    };
    say(&format!("Error: {cause}"));
    status
}

impl Args {
    fn execute(&self) -> Result<(), Failure> {
        match &self.operands[..] {
            [file] if self.upgrade => Ok(self.hash_plain_passwords(file.as_ref())?),
            [file, user] if self.delete => Ok(delete(file.as_ref(), user)?),
            [file, user] if !self.upgrade && !self.batch => self.set(file.as_ref(), user, None),
            [file, user, password] if !self.upgrade && self.batch => {
                self.set(file.as_ref(), user, Some(password))
            }
            _ => {
                Err(format!("expected one of these, with the flags first\n\nUsage: {USAGE}").into())
            }
        }
    }

    fn set(&self, file: &Path, user: &OsStr, password: Option<&OsStr>) -> Result<(), Failure> {
        let user = user_name(user)?;
        let is_printed = self.create && file == Path::new("-");
        // A wrong path is refused before anybody types.
        let target = (!is_printed).then(|| Target::find(file, self.create)).transpose()?;
        let hash = match password {
            Some(password) => self.hash(password.as_encoded_bytes())?,
            None => self.hash(&prompt::ask_twice()?)?,
        };
        let only_line = format!("{user}:{hash}\n");
        Ok(match target {
            None => (io::stdout().write_all(only_line.as_bytes()))
                .map_err(|error| format!("cannot write to the standard output: {error}")),
            Some(target) if self.create => target.overwrite(only_line.as_bytes()),
            Some(target) => target.edit(|bytes| {
                let entries = Entries::split(bytes)?;
                entries.check_kind(self.scheme())?;
                Ok(entries.with(user, &hash))
            }),
        }?)
    }

    fn hash_plain_passwords(&self, file: &Path) -> Result<(), String> {
        let (mut hashed, mut kept) = (0, 0);
        Target::find(file, false)?.edit(|bytes| {
            let entries = Entries::split(bytes)?;
            entries.check_kind(self.scheme())?;
            entries.map(|secret| {
                if PasswordScheme::of(secret).is_some() {
                    kept += 1;
                    return Ok(None);
                }
                // Hashed again, it would become the password.
                if secret.starts_with("SCRAM-") && secret.contains('$')
                    || secret.starts_with('$') && secret.matches('$').count() >= 3
                {
                    return Err("this looks like a damaged or foreign hash; set the user's \
                        password first, or delete the user"
                        .into());
                }
                hashed += 1;
                self.hash(secret.as_bytes()).map(Some)
            })
        })?;
        say(&format!("Passwords hashed: {hashed}. Already hashed, and left alone: {kept}."));
        Ok(())
    }

    fn hash(&self, password: &[u8]) -> Result<String, String> {
        self.scheme().hash(password, self.rounds).map_err(|error| error.to_string())
    }

    fn scheme(&self) -> PasswordScheme {
        match self.hash {
            Hash::Sha512Pbkdf2 => PasswordScheme::Sha512Pbkdf2,
            Hash::Sha512 => PasswordScheme::Sha512,
            Hash::Argon2id => PasswordScheme::Argon2id,
            Hash::ScramSha256 => PasswordScheme::ScramSha256,
        }
    }
}

fn delete(file: &Path, user: &OsStr) -> Result<(), String> {
    Target::find(file, false)?.edit(|bytes| {
        let rest = Entries::split(bytes)?.without(user);
        rest.ok_or_else(|| format!("there is no user {user:?}"))
    })
}

fn say(line: &str) {
    // The status gives the verdict even if nobody reads the text.
    _ = writeln!(io::stderr(), "{line}");
}

//! What the files of users and rights have in common.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::LazyLock;

use dunlin_codec::TopicFilter;
use tracing::warn;

use super::LoadError;
use crate::config::{load_text, numbered_lines};
use crate::printable::Printable;

/// Room for a million users.
const MAX_FILE_BYTES: usize = 256 << 20;
/// A file with more is of another kind altogether.
pub(super) const MAX_FAULTS: usize = 50;

/// The cause never repeats a hash, or a line that may be a password.
#[derive(Debug, PartialEq)]
pub(super) struct BadLine {
    pub(super) number: usize,
    pub(super) cause: String,
}

/// All that is wrong with one file, and never nothing.
#[derive(Debug)]
pub(super) struct Faults(pub(super) Vec<LoadError>);

/// A start or a reload reports the first.
impl From<Faults> for LoadError {
    fn from(Faults(mut all): Faults) -> Self {
        let first = all.swap_remove(0);
        if all.is_empty() { first } else { Self(format!("{first}; --test-config lists more")) }
    }
}

pub(super) fn read(option: &str, path: &Path) -> Result<String, Faults> {
    load_text(path, MAX_FILE_BYTES)
        .map_err(|error| Faults(vec![LoadError::unreadable(option, path, error)]))
}

pub(super) fn load<T>(
    option: &str,
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, Vec<BadLine>>,
) -> Result<T, Faults> {
    let name =
        |line: BadLine| LoadError(format!("{}:{}: {}", path.display(), line.number, line.cause));
    parse(&read(option, path)?).map_err(|lines| Faults(lines.into_iter().map(name).collect()))
}

/// Gives `read` each line that says something, with its number, and goes on after a bad one.
pub(super) fn read_lines(
    text: &str,
    mut read: impl FnMut(usize, &str) -> Result<(), String>,
) -> Result<(), Vec<BadLine>> {
    let bad_lines = numbered_lines(text).filter_map(|(number, line)| {
        let cause = match line.contains(char::REPLACEMENT_CHARACTER) {
            true => "the line is not valid UTF-8; save the file as UTF-8".into(),
            false => read(number, line).err()?,
        };
        Some(BadLine { number, cause })
    });
    let bad_lines = Vec::from_iter(bad_lines.take(MAX_FAULTS));
    if bad_lines.is_empty() { Ok(()) } else { Err(bad_lines) }
}

/// A rule's filter may start with `$share/`, which is text like any other there.
pub(super) fn check_filter(filter: &str) -> Result<(), String> {
    match TopicFilter::new(&format!("/{filter}")) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("`{}` is no topic filter: {error}", Printable(filter))),
    }
}

pub(crate) fn warn_if_world_readable(option: &str, path: &Path) {
    if is_world_readable(path) {
        let shown = path.display();
        warn!("{option}: every account can read {shown}; restrict it with `chmod o-rwx`");
    }
}

/// Tells whether a text has changed since an earlier load, and gives nothing of it away.
pub(super) fn stamp(text: &str) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(text)
}

/// A file of `USER:CREDENTIAL` lines.
pub(super) struct Users<T> {
    /// In the file's order.
    pub(super) entries: Vec<User<T>>,
    by_name: HashMap<Box<str>, usize>,
    /// The first line without a colon. Mosquitto skips those, so working files have them.
    skipped_line: Option<usize>,
}

pub(super) struct User<T> {
    pub(super) credential: T,
    pub(super) stamp: u64,
    /// 0 in a file that is not made of lines.
    pub(super) line: usize,
}

impl<T> Users<T> {
    pub(super) fn load(
        option: &str,
        path: &Path,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Self, Faults> {
        let users = load(option, path, |text| Self::parse(text, parse))?;
        if let Some(number) = users.skipped_line {
            warn!("{}:{number}: skipped, like every line without a colon", path.display());
        }
        warn_if_world_readable(option, path);
        Ok(users)
    }

    pub(super) fn parse(
        text: &str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Self, Vec<BadLine>> {
        let mut users = Self::new();
        read_lines(text, |number, line| {
            let Some((name, text)) = line.split_once(':') else {
                users.skipped_line.get_or_insert(number);
                return Ok(());
            };
            let (name, text) = (name.trim(), text.trim());
            if name.is_empty() {
                return Err("the user name is missing".into());
            }
            match users
                .add(name, User { credential: parse(text)?, stamp: stamp(text), line: number })
            {
                None => Ok(()),
                Some(first) => {
                    Err(format!("the user `{}` is on line {first} too; keep one", Printable(name)))
                }
            }
        })?;
        Ok(users)
    }

    pub(super) fn new() -> Self {
        Self { entries: Vec::new(), by_name: HashMap::new(), skipped_line: None }
    }

    /// Returns the line of an earlier user of that name.
    pub(super) fn add(&mut self, name: &str, user: User<T>) -> Option<usize> {
        let earlier = self.by_name.insert(name.into(), self.entries.len());
        self.entries.push(user);
        earlier.map(|index| self.entries[index].line)
    }

    pub(super) fn get(&self, name: &str) -> Option<&User<T>> {
        self.by_name.get(name).map(|&index| &self.entries[index])
    }
}

impl<T> std::fmt::Debug for Users<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} users", self.entries.len())
    }
}

#[cfg(unix)]
fn is_world_readable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o004 != 0)
}

#[cfg(not(unix))]
fn is_world_readable(_path: &Path) -> bool {
    false
}

//! Reads the value of one option: as what its writer meant, or not at all.

use std::fmt::Display;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use dunlin_codec::TopicFilter;

use super::report::Quoted;
use super::storage::folder_of;
use super::{ExpiryRule, Host, ListenAddress};

/// The error is the cause and its remedy; the reader puts the place and the option's name first.
pub(super) type Parsed<T> = Result<T, String>;

const QUOTES: [char; 8] = ['"', '\'', '`', '“', '”', '„', '‘', '’'];
const BYTE_UNITS: [(&str, i128); 5] =
    [("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30), ("TiB", 1 << 40)];
const DAY_SECS: i128 = 86_400;
const TIME_UNITS: [(&str, i128); 6] = [
    ("s", 1),
    ("h", 3_600),
    ("d", DAY_SECS),
    ("w", 7 * DAY_SECS),
    ("m", 30 * DAY_SECS),
    ("y", 365 * DAY_SECS),
];

/// The part of a line after the option's name that has not been read yet.
pub(super) struct Value<'a> {
    rest: &'a str,
    /// A reading that is right by the rules but may surprise.
    doubt: Option<String>,
    /// The file or folder that the value needs to exist.
    pub(super) needed_path: Option<&'a Path>,
    pub(super) is_verbatim: bool,
}

impl<'a> Value<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { rest: text.trim(), doubt: None, needed_path: None, is_verbatim: false }
    }

    /// What the writer should be told about a value that was accepted.
    pub(super) fn warning(self) -> Option<String> {
        let extra = without_note(self.rest);
        self.doubt.or_else(|| {
            (!extra.is_empty()).then(|| {
                format!("{} after the value is ignored; start a note with `#`", Quoted(extra))
            })
        })
    }

    /// Accepts the value, with a warning.
    pub(super) fn doubt(&mut self, warning: &str) {
        self.doubt = Some(warning.to_owned());
    }

    /// Whether the line has nothing after the name but a note.
    pub(super) fn is_absent(&self) -> bool {
        without_note(self.rest).is_empty()
    }

    /// Leaves the value unread.
    pub(super) fn skip(&mut self) {
        self.rest = "";
    }

    /// Accepts the value, and says why it has no effect.
    pub(super) fn ignore(&mut self, why: &str) -> Parsed<()> {
        self.doubt = Some(format!("has no effect; {why}"));
        Ok(())
    }

    pub(super) fn switch(&mut self) -> Parsed<bool> {
        match self.word()? {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            other => Err(format!("expected `true` or `false`, found {}", Quoted(other))),
        }
    }

    pub(super) fn keyword<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        let word = self.word()?;
        let chosen = choices.iter().find(|(name, _)| *name == word);
        chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| format!("`{name}`")).collect();
            format!("expected {}, found {}", names.join(" or "), Quoted(word))
        })
    }

    pub(super) fn number<T>(&mut self, range: RangeInclusive<T>) -> Parsed<T>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        within(integer(self.amount()?)?, range)
    }

    /// A count, where 0 and below mean no limit.
    pub(super) fn limit(&mut self) -> Parsed<usize> {
        limit(integer(self.amount()?)?.max(0)).map(in_memory)
    }

    /// A size, where 0 and -1 mean no limit.
    pub(super) fn byte_limit(&mut self) -> Parsed<usize> {
        self.disk_byte_limit().map(in_memory)
    }

    /// The same for a size that may exceed the address space.
    pub(super) fn disk_byte_limit(&mut self) -> Parsed<u64> {
        let text = self.amount()?;
        let (amount, unit) = split_unit(text);
        if unit.is_empty() {
            return limit(integer(amount)?);
        }
        match BYTE_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit)) {
            Some((_, unit_bytes)) => limit(integer(amount)?.saturating_mul(*unit_bytes)),
            // `k` and `MB` are powers of ten to some and powers of two to others.
            None => Err(format!(
                "{} is no exact size; write bytes as plain digits, or a whole number of KiB, MiB \
                 or GiB such as `64MiB`",
                Quoted(text)
            )),
        }
    }

    /// A number with a unit of time. A span too long for the protocol is for ever.
    pub(super) fn span_secs(&mut self) -> Parsed<u32> {
        let text = self.amount()?;
        let (amount, unit) = split_unit(text);
        let Some((_, unit_secs)) = TIME_UNITS.iter().find(|(name, _)| *name == unit) else {
            return Err(format!(
                "expected a number and one of the units s, h, d, w, m (months) and y, such as \
                 `14d`, found {}",
                Quoted(text)
            ));
        };
        let amount = within(integer(amount)?, 1..=u32::MAX)?;
        Ok(u32::try_from(i128::from(amount) * unit_secs).unwrap_or(u32::MAX))
    }

    /// Seconds up to a day, or `always`, which is `None`.
    pub(super) fn interval_secs(&mut self) -> Parsed<Option<u32>> {
        match self.amount()? {
            "always" => Ok(None),
            text => match integer(text).and_then(|secs| within(secs, 1..=DAY_SECS as u32)) {
                Ok(secs) => Ok(Some(secs)),
                Err(_) => Err(format!(
                    "expected `always`, or 1 to {DAY_SECS} seconds in plain digits, found {}",
                    Quoted(text)
                )),
            },
        }
    }

    /// The rest of the line, inner spaces included.
    pub(super) fn text(&mut self) -> Parsed<&'a str> {
        let text = unquoted(std::mem::take(&mut self.rest))?;
        // Mosquitto takes such a note for part of the value, which nobody means.
        if note_start(text).is_some() {
            return Err(
                "the value runs to the end of the line; move the note to a line of its own"
                    .to_owned(),
            );
        }
        present(text)
    }

    /// The rest of the line, where quotes, `#` and a leading `=` are part of the value.
    pub(super) fn verbatim(&mut self) -> Parsed<&'a str> {
        self.is_verbatim = true;
        if self.rest.starts_with('=') {
            self.doubt = Some("the `=` is taken for part of the value".into());
        }
        present(std::mem::take(&mut self.rest))
    }

    /// A file or folder that is to be read.
    pub(super) fn path(&mut self) -> Parsed<PathBuf> {
        let path = Path::new(self.text()?);
        Ok(self.needed_path.insert(path).to_path_buf())
    }

    /// A file that is to be written, so that only its folder has to exist.
    pub(super) fn path_to_create(&mut self) -> Parsed<PathBuf> {
        let path = Path::new(self.text()?);
        self.needed_path = Some(folder_of(path));
        Ok(path.into())
    }

    /// A [`path`](Self::path) of which the last wins, as in Mosquitto 2.1.
    pub(super) fn replace_path(&mut self, slot: &mut Option<PathBuf>) -> Parsed<()> {
        let path = self.path()?;
        if let Some(earlier) = slot.as_ref().filter(|earlier| **earlier != path) {
            self.doubt = Some(format!("replaces {}, which is not read", earlier.display()));
        }
        *slot = Some(path);
        Ok(())
    }

    pub(super) fn host(&mut self) -> Parsed<Host> {
        host(self.all()?)
    }

    /// `PORT [HOST]`, or `0 PATH`.
    pub(super) fn listen_address(&mut self) -> Parsed<ListenAddress> {
        let (port, place) = split_word(self.all()?);
        if port.contains([':', '.']) {
            return Err(format!(
                "expected a port, found {}; the address follows it, as in `listener 1883 127.0.0.1`",
                Quoted(port)
            ));
        }
        let port = within(integer(port)?, 0..=u16::MAX)?;
        let place = unquoted(place)?;
        let (first_word, later_words) = split_word(place);
        let host = if place.is_empty() {
            Host::Any
        } else if port != 0 || first_word == "localhost" || is_ip_address(first_word) {
            self.rest = later_words;
            host(first_word)?
        } else if cfg!(unix) {
            self.needed_path = Some(folder_of(Path::new(place)));
            return Ok(ListenAddress::Unix(place.into()));
        } else {
            return Err("this system has no Unix sockets; give a port other than 0".to_owned());
        };
        Ok(ListenAddress::Tcp { host, port, family: None })
    }

    /// `FILTER SECONDS`, where the filter may hold spaces.
    pub(super) fn expiry_rule(&mut self) -> Parsed<ExpiryRule> {
        // In a valid filter `#` never follows a blank, so only there does it start a note.
        let text = unquoted(std::mem::take(&mut self.rest))?;
        let text = text[..note_start(text).unwrap_or(text.len())].trim_end();
        let Some((filter, secs)) = text.rsplit_once(char::is_whitespace) else {
            return Err("expected a topic filter and seconds, such as `commands/# 60`".to_owned());
        };
        let filter = filter.trim_end();
        let rule =
            ExpiryRule { filter: filter.into(), secs: within(integer(secs)?, 1..=u32::MAX)? };
        if let Err(error) = TopicFilter::new(filter) {
            return Err(format!("{} is no topic filter: {error}", Quoted(filter)));
        }
        if filter.starts_with("$share/") {
            return Err(
                "the filter is matched against topics; leave out `$share/GROUP/`".to_owned()
            );
        }
        let last_word = filter.rsplit_once(char::is_whitespace).map(|(_, word)| word);
        if secs.len() == 3 && last_word.is_some_and(is_digits) {
            self.doubt = Some(format!("read as {secs} seconds for the filter {}", Quoted(filter)));
        }
        Ok(rule)
    }

    /// The first word. Mosquitto ignores any later ones, so files have them.
    pub(super) fn word(&mut self) -> Parsed<&'a str> {
        let (word, rest) = split_word(self.all()?);
        self.rest = rest;
        Ok(word)
    }

    /// A number fills the whole value: `1 000` and `5 minutes` are not 1 and 5.
    fn amount(&mut self) -> Parsed<&'a str> {
        let text = self.all()?;
        Ok(text.split_once('#').map_or(text, |(amount, _note)| amount))
    }

    /// All but a trailing note.
    pub(super) fn all(&mut self) -> Parsed<&'a str> {
        present(unquoted(without_note(std::mem::take(&mut self.rest)))?)
    }
}

/// The first word, and what follows it.
pub(super) fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

/// The items of a list, between commas or blanks.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty())
}

/// Cuts the text at the first word that starts with `#` or `;`, or at a `//` between blanks.
fn without_note(text: &str) -> &str {
    if text.starts_with(['#', ';']) {
        return "";
    }
    let note = word_starts(text).find(|&start| {
        let word = &text[start..];
        word.starts_with(['#', ';']) || split_word(word).0 == "//"
    });
    text[..note.unwrap_or(text.len())].trim_end()
}

/// Where a word after the first starts with `#`.
fn note_start(text: &str) -> Option<usize> {
    word_starts(text).find(|&start| text[start..].starts_with('#'))
}

fn word_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(char::is_whitespace).map(|(start, blank)| start + blank.len())
}

fn present(text: &str) -> Parsed<&str> {
    if text.is_empty() { Err("a value is missing".to_owned()) } else { Ok(text) }
}

fn unquoted(text: &str) -> Parsed<&str> {
    if text.starts_with(QUOTES) {
        return Err(format!("quotes would become part of the value; write {text} without them"));
    }
    Ok(text)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Splits the letters off the end of an amount, unless they are hexadecimal digits.
fn split_unit(text: &str) -> (&str, &str) {
    let amount = text.trim_end_matches(char::is_alphabetic);
    if amount.is_empty() || text.starts_with("0x") {
        return (text, "");
    }
    (amount.trim_end(), &text[amount.len()..])
}

/// Mosquitto 2.0 reads decimal digits; 2.1 also takes `0x` for hexadecimal and `0` for octal.
fn integer(text: &str) -> Parsed<i128> {
    let hexadecimal = text.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok());
    if let Some(number) = hexadecimal {
        return Ok(number.into());
    }
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if !is_digits(digits) {
        return Err(format!(
            "expected a whole number in plain digits, without separators or a unit, found {}",
            Quoted(text)
        ));
    }
    let number: i128 = text.parse().map_err(|_| format!("{} is too large", Quoted(text)))?;
    match i128::from_str_radix(text, 8) {
        Ok(octal) if digits.starts_with('0') && octal != number => Err(format!(
            "{} is {number} to Mosquitto 2.0 and {octal} to 2.1; write it without the leading zero",
            Quoted(text)
        )),
        _ => Ok(number),
    }
}

fn within<T>(number: i128, range: RangeInclusive<T>) -> Parsed<T>
where
    T: TryFrom<i128> + PartialOrd + Display,
{
    T::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(|| {
        format!("{number} is out of range; give {} to {}", range.start(), range.end())
    })
}

fn limit(number: i128) -> Parsed<u64> {
    match number {
        ..-1 => Err(format!("{number} is negative; write 0 for no limit")),
        -1 | 0 => Ok(u64::MAX),
        1.. => Ok(u64::try_from(number).unwrap_or(u64::MAX)),
    }
}

/// A limit beyond the address space is never reached, so it is the same as none.
pub(super) fn in_memory(limit: u64) -> usize {
    usize::try_from(limit).unwrap_or(usize::MAX)
}

fn without_brackets(text: &str) -> &str {
    text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text)
}

fn is_ip_address(text: &str) -> bool {
    let bare = without_brackets(text);
    let without_zone = bare.split_once('%').map_or(bare, |(address, _)| address);
    without_zone.parse::<IpAddr>().is_ok()
}

fn host(text: &str) -> Parsed<Host> {
    // The resolver would read a second port, as in `listener 1883 8883`, as an IPv4 address.
    let is_name = text.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_'))
        && text.contains(char::is_alphabetic);
    if is_name || is_ip_address(text) {
        Ok(Host::Named(without_brackets(text).to_owned()))
    } else if text == "0" {
        Ok(Host::Named("0.0.0.0".to_owned()))
    } else {
        Err(format!(
            "expected one host name or IP address, found {}; a Unix socket is `listener 0 PATH`",
            Quoted(text)
        ))
    }
}

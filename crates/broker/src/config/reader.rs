//! Splits files into lines and hands each line to its option.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::draft::Draft;
use super::options::{self, Action};
use super::paths::is_missing;
use super::report::{Place, Quoted};
use super::unsupported;
use super::value::{Parsed, Value, split_word};

/// Far more than any configuration, and little enough to refuse a wrong file quickly.
const MAX_FILE_BYTES: usize = 16 << 20;
/// Longer than any option's name; bounds the search for the nearest one.
const MAX_NAME_BYTES: usize = 64;
/// The share of a misspelt name that must agree with a known one for it to be suggested.
const MIN_SIMILARITY: f64 = 0.5;

pub(super) fn read_file(draft: &mut Draft, path: &Path) {
    let text = match load_text(path, MAX_FILE_BYTES) {
        Ok(text) => text,
        Err(error) => {
            if !draft.in_included_file {
                draft.report.place = Place::Elsewhere;
            }
            return draft.report.problem(format_args!("cannot read {}: {error}", path.display()));
        }
    };
    draft.current_listener = None;
    draft.plugins.current = None;
    draft.bridges.current = None;
    let path = Rc::<Path>::from(path);
    read_lines(draft, &text, |line| Place::File { path: path.clone(), line });
}

pub(super) fn read_text(draft: &mut Draft, text: &str) {
    read_lines(draft, text, |line| Place::Text { line });
}

pub(super) fn read_setting(draft: &mut Draft, name: &str, value: &str) {
    draft.report.place = Place::Elsewhere;
    read_option(draft, name.trim(), value.trim());
}

/// Reads a file that an operator wrote, as any editor saves it.
pub(crate) fn load_text(path: &Path, max_bytes: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > max_bytes {
        return Err(io::Error::other(format!("it is larger than {} MiB", max_bytes >> 20)));
    }
    // Follows a byte-order mark. Invalid bytes become U+FFFD, which only a comment may hold.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(io::Error::other("it is not text; save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// The lines that are neither blank nor comments, trimmed, with their numbers.
pub(crate) fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    // Files that were joined have a byte-order mark in the middle.
    let lines = lines.map(|line| line.trim_start_matches('\u{feff}').trim());
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn read_lines(draft: &mut Draft, text: &str, place_of: impl Fn(usize) -> Place) {
    for (number, line) in numbered_lines(text) {
        if draft.report.is_full() {
            return;
        }
        draft.report.place = place_of(number);
        let (name, value) = split_word(line);
        read_option(draft, name, value);
    }
}

fn read_option(draft: &mut Draft, name: &str, text: &str) {
    if let Err(cause) = check_shape(name, text) {
        return draft.report.problem(cause);
    }
    let mut value = Value::new(text);
    let outcome = if let Some(option) = options::find(name) {
        apply(draft, option.action, name, &mut value)
    } else if let Some(feature) = unsupported::find(name) {
        feature.check(&mut value)
    } else {
        return draft.report.problem(unknown_option(name));
    };
    if text.starts_with('=') && !value.is_verbatim {
        return draft.report.problem(stray_separator(name, "="));
    }
    match outcome.map(|()| value.warning()) {
        Ok(None) => {}
        Ok(Some(warning)) => draft.report.warn(format_args!("{name}: {warning}")),
        Err(cause) => draft.report.problem(format_args!("{name}: {cause}")),
    }
}

/// Refuses what is wrong whatever the option: stray characters, and the syntax of other formats.
fn check_shape(name: &str, value: &str) -> Parsed<()> {
    let is_stray = |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{200b}' | '\u{feff}');
    match name.chars().chain(value.chars()).find(|&c| is_stray(c) || c == '\u{fffd}') {
        Some('\u{fffd}') => {
            return Err("the line is not valid UTF-8; save the file as UTF-8".into());
        }
        Some(stray) => {
            let code = u32::from(stray);
            return Err(format!("{}: remove the invisible character U+{code:04X}", Quoted(name)));
        }
        None => {}
    }
    // A value may well start with a colon, as in `bind_address ::1`.
    let (bare_name, attached) = name.split_at(name.find(['=', ':']).unwrap_or(name.len()));
    let separator = attached.get(..1).or((split_word(value).0 == "=").then_some("="));
    match separator {
        None => Ok(()),
        Some(_) if options::find(bare_name).is_none() && unsupported::find(bare_name).is_none() => {
            Err(unknown_option(bare_name))
        }
        Some(separator) => Err(stray_separator(bare_name, separator)),
    }
}

fn stray_separator(name: &str, separator: &str) -> String {
    format!("{name}: remove the `{separator}`; only a space precedes the value")
}

fn apply(draft: &mut Draft, action: Action, name: &str, value: &mut Value) -> Parsed<()> {
    match action {
        Action::Global(set) => set(draft, value),
        Action::Listener(set) => set(draft.listener(), value),
        Action::Security(set) => draft.set_security(|security| set(security, value)),
        Action::Bridge(set) => draft.bridges.set(|bridge| set(bridge, value)),
        Action::Plugin(set) => set(draft, name, value),
        Action::IncludeDir => include_dir(draft, &value.path()?),
    }?;
    if let Some(path) = value.needed_path {
        let listener = draft.current_listener.filter(|_| matches!(action, Action::Listener(_)));
        draft.note_path(name, path, listener);
    }
    Ok(())
}

fn known_names() -> impl Iterator<Item = &'static str> {
    options::names().chain(unsupported::names())
}

fn unknown_option(name: &str) -> String {
    let hint = if name.starts_with([';', '/']) {
        "; a comment starts with `#`".to_owned()
    } else if name.starts_with('[') {
        "; this syntax has no sections".to_owned()
    } else {
        nearest_name(name).map(|known| format!("; did you mean `{known}`?")).unwrap_or_default()
    };
    format!("unknown option {}{hint}", Quoted(name))
}

fn nearest_name(name: &str) -> Option<&'static str> {
    let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_lowercase();
    known_names()
        .map(|known| (strsim::normalized_damerau_levenshtein(&name, known), known))
        .filter(|&(similarity, _)| similarity >= MIN_SIMILARITY)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, known)| known)
}

fn include_dir(draft: &mut Draft, dir: &Path) -> Parsed<()> {
    if draft.in_included_file {
        // Mosquitto 2.0 skips it too, so following it would change what a working file means.
        draft.report.warn("include_dir: skipped in an included file; move it to the main file");
        return Ok(());
    }
    if draft.is_check && is_missing(dir) {
        return Ok(());
    }
    let paths =
        conf_files(dir).map_err(|error| format!("cannot read {}: {error}", dir.display()))?;
    let (listener, place) = (draft.current_listener, draft.report.place.clone());
    let plugin = draft.plugins.current;
    let bridge = draft.bridges.current;
    draft.in_included_file = true;
    for path in paths {
        if path.extension() == Some(OsStr::new("conf")) {
            read_file(draft, &path);
        } else {
            let cause = "only names that end in lower-case `.conf` are read";
            draft.report.warn(format_args!("include_dir: skipped {}; {cause}", path.display()));
        }
        draft.report.place = place.clone();
    }
    draft.in_included_file = false;
    draft.current_listener = listener;
    draft.plugins.current = plugin;
    draft.bridges.current = bridge;
    Ok(())
}

fn conf_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("conf")) {
            paths.push(path);
        }
    }
    // Mosquitto's order: by letter, and at the first difference in case alone, upper case first.
    paths.sort_by_cached_key(|path| {
        let bytes = path.as_os_str().as_encoded_bytes();
        bytes.iter().map(|&byte| (byte.to_ascii_uppercase(), byte)).collect::<Vec<_>>()
    });
    Ok(paths)
}

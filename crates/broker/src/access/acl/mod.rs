//! Mosquitto's ACL file, with its order of evaluation and version 2.0's substitution.

#[cfg(test)]
mod tests;
mod trie;

use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::trie::{Access, DENY, Forest, Line, Names, NodeId, Piece, READ, Variable, WRITE};
use super::files::{self, BadLine, Faults};
use super::{Citation, Ground, Rights, Use, Verdict};
use crate::printable::Printable;

/// Of `+`, `%u` and `%c` in one filter. It bounds the recursion of matching.
const MAX_VARIABLES: usize = 256;

pub(super) struct Acl {
    path: PathBuf,
    forest: Forest,
    /// The `topic` lines before the first `user` line.
    anonymous: NodeId,
    users: HashMap<Box<str>, NodeId>,
    patterns: NodeId,
    /// Whether a client's rights need a copy of its names.
    has_substitutions: bool,
}

impl Acl {
    pub(super) fn load(path: &Path) -> Result<Self, Faults> {
        Ok(Self { path: path.into(), ..files::load("acl_file", path, Self::parse)? })
    }

    pub(super) fn parse(text: &str) -> Result<Self, Vec<BadLine>> {
        let mut forest = Forest::default();
        let (anonymous, patterns) = (forest.add_root(), forest.add_root());
        let mut acl = Self {
            path: PathBuf::new(),
            forest,
            anonymous,
            users: HashMap::new(),
            patterns,
            has_substitutions: false,
        };
        let mut section = anonymous;
        files::read_lines(text, |number, line| acl.read_line(number, line, &mut section))?;
        Ok(acl)
    }

    pub(super) fn rights(self: Arc<Self>, client_id: &str, user: Option<&str>) -> Arc<dyn Rights> {
        let own = user.map_or(Some(self.anonymous), |name| self.users.get(name).copied());
        // Put into a pattern, such a name would be a wildcard. Mosquitto skips every pattern then.
        let is_plain = |name: &str| !name.contains(['+', '#']);
        let patterns = (is_plain(client_id) && user.is_none_or(is_plain)).then_some(self.patterns);
        let client_id = self.has_substitutions.then(|| client_id.into());
        let username = user.filter(|_| self.has_substitutions).map(Box::from);
        Arc::new(ClientRules { acl: self, own, patterns, client_id, username })
    }

    fn read_line(&mut self, number: usize, line: &str, section: &mut NodeId) -> Result<(), String> {
        match split_word(line) {
            ("user", "") => Err("the user name is missing".into()),
            ("topic" | "pattern", "") => Err("the topic filter is missing".into()),
            ("user", name) => {
                *section = *self.users.entry(name.into()).or_insert_with(|| self.forest.add_root());
                Ok(())
            }
            ("topic", rule) => self.add_rule(*section, rule, number, line),
            ("pattern", rule) => self.add_rule(self.patterns, rule, number, line),
            // The line is not repeated: this may be a password file, named by mistake.
            _ => Err("expected a line that starts with `user`, `topic`, `pattern` or `#`".into()),
        }
    }

    fn add_rule(
        &mut self,
        root: NodeId,
        rule: &str,
        number: usize,
        line: &str,
    ) -> Result<(), String> {
        let (access, filter) = match split_word(rule) {
            (filter, "") | ("readwrite", filter) => (READ | WRITE, filter),
            ("read", filter) => (READ, filter),
            ("write", filter) => (WRITE, filter),
            ("deny", filter) => (DENY, filter),
            (other, _) => {
                return Err(format!(
                    "expected read, write, readwrite or deny, found `{}`; one of them must precede \
                     a filter with spaces, and a note needs a line of its own",
                    Printable(other)
                ));
            }
        };
        files::check_filter(filter)?;
        let (stem, is_subtree) = match filter.strip_suffix("/#") {
            Some(stem) => (stem, true),
            None if filter == "#" => ("+", true),
            None => (filter, false),
        };
        let is_pattern = root == self.patterns;
        let line = Line { number, text: line.into(), access, is_subtree };
        self.forest.insert(root, &pieces(stem, is_pattern)?, line);
        self.has_substitutions |= is_pattern && stem.contains('%');
        Ok(())
    }
}

impl Debug for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acl").field("users", &self.users.len()).finish_non_exhaustive()
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn pieces(stem: &str, is_pattern: bool) -> Result<Vec<Piece<'_>>, String> {
    let (stem, mut pieces, mut text_start) = (stem.as_bytes(), Vec::new(), 0);
    for at in 0..stem.len() {
        let (variable, bytes) = match stem[at..] {
            [b'+', ..] => (Variable::Level, 1),
            [b'%', b'u', ..] if is_pattern => (Variable::Username, 2),
            [b'%', b'c', ..] if is_pattern => (Variable::ClientId, 2),
            _ => continue,
        };
        if pieces.len() == 2 * MAX_VARIABLES {
            return Err(format!("the filter has more than {MAX_VARIABLES} of `+`, `%u` and `%c`"));
        }
        pieces.extend([Piece::Text(&stem[text_start..at]), Piece::Variable(variable)]);
        text_start = at + bytes;
    }
    pieces.push(Piece::Text(&stem[text_start..]));
    Ok(pieces)
}

#[derive(Debug)]
struct ClientRules {
    acl: Arc<Acl>,
    own: Option<NodeId>,
    patterns: Option<NodeId>,
    client_id: Option<Box<str>>,
    username: Option<Box<str>>,
}

impl ClientRules {
    fn names(&self) -> Names<'_> {
        Names { username: self.username.as_deref(), client_id: self.client_id.as_deref() }
    }

    /// The client's own rules decide before the patterns, and in each a denial beats a grant.
    fn allows(&self, wanted: Access, topic: &[u8]) -> bool {
        (self.own.into_iter().chain(self.patterns))
            .map(|root| self.acl.forest.find(root, topic, self.names()))
            .find(|found| found & (wanted | DENY) != 0)
            .is_some_and(|found| found & DENY == 0)
    }
}

impl Rights for ClientRules {
    fn may_publish(&self, topic: &[u8]) -> Verdict {
        if self.allows(WRITE, topic) { Verdict::Allow } else { Verdict::Deny }
    }

    fn may_read(&self, topic: &[u8]) -> bool {
        self.allows(READ, topic)
    }

    fn ground(&self, used: Use, topic: &[u8]) -> Ground {
        let (wanted, words) = (if used == Use::Publish { WRITE } else { READ }, used.words());
        let deciding = self.own.into_iter().chain(self.patterns).find_map(|root| {
            let lines = self.acl.forest.lines(root, topic, self.names()).into_iter();
            let relevant = lines.filter(|line| line.access & (wanted | DENY) != 0);
            relevant.min_by_key(|line| (line.access != DENY, line.number))
        });
        let file = self.acl.path.display().to_string();
        let Some(line) = deciding else {
            let aside = match self.patterns {
                None => " No pattern applies to a name with `+` or `#` in it.",
                Some(_) => "",
            };
            return Ground::plain(format!("No line of {file} lets it {words}.{aside}"));
        };
        let lets = if line.access == DENY { "does not let" } else { "lets" };
        let rule = Some(Citation { file, line: line.number, text: line.text.to_string() });
        Ground { reason: format!("The access list {lets} it {words}."), rule }
    }
}

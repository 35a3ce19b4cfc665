//! A client's text, made safe for a log line.

use std::fmt::{self, Write};

use crate::bounds::LOGGED_CHARS;

/// Shows text with control characters escaped, cut to a readable length.
pub(crate) struct Printable<T>(pub(crate) T);

impl<T: AsRef<[u8]>> fmt::Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only as much is decoded as can be shown, and one character to tell that there is more.
        let bytes = self.0.as_ref();
        let most_bytes = (LOGGED_CHARS + 1) * char::MAX_LEN_UTF8;
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(most_bytes)]);
        let mut characters = text.chars();
        for character in characters.by_ref().take(LOGGED_CHARS) {
            match character {
                '"' => f.write_char(character)?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        if characters.next().is_some() { f.write_str("...") } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_forge_a_line_or_reach_the_terminal() {
        assert_eq!(Printable("a\n1: b\x1b[2J").to_string(), "a\\n1: b\\u{1b}[2J");
        assert_eq!(Printable("küche/温度").to_string(), "küche/温度");
        assert_eq!(Printable("x".repeat(1000)).to_string().len(), LOGGED_CHARS + 3);
        assert_eq!(Printable("🦆".repeat(1000)).to_string(), "🦆".repeat(LOGGED_CHARS) + "...");
    }
}

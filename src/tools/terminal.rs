//! Text from the network, made safe to show.

use std::fmt::Write;

/// Spells out what a terminal would act on, or not show: controls, marks of direction, and the like.
pub(crate) fn printable(text: &str) -> String {
    escape(text, |character, safe| safe.extend(character.escape_default()))
}

/// The same for JSON, which has escaped only ASCII's controls and must keep its own line breaks.
pub(crate) fn printable_json(json: &str) -> String {
    escape(json, |character, safe| match character {
        '\n' => safe.push(character),
        _ => (character.encode_utf16(&mut [0; 2]).iter())
            .for_each(|unit| _ = write!(safe, "\\u{unit:04x}")),
    })
}

fn escape(mut text: &str, spell: impl Fn(char, &mut String)) -> String {
    let mut safe = String::with_capacity(text.len());
    while let Some((at, character)) = text.char_indices().find(|&(_, one)| is_unprintable(one)) {
        safe.push_str(&text[..at]);
        spell(character, &mut safe);
        text = &text[at + character.len_utf8()..];
    }
    safe + text
}

fn is_unprintable(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    // After a letter, so that a combining mark counts as what it is.
    String::from_iter(['a', character]).escape_debug().count() > 2
}

//! Other people's text as it may stand in the ledger, or on a terminal.

use super::Digest;

/// In bytes. Providers take tool names of at most half this.
const LONGEST: usize = 256;

/// A session's or a model's id. One that is too long keeps its opening, and stays apart from others.
pub fn id_label(id: &str) -> String {
    if id.len() <= LONGEST {
        return id.to_owned();
    }
    format!("{}~{}", &id[..id.floor_char_boundary(LONGEST / 4)], Digest::of([id]).short())
}

/// A tool's name or a call's id. A model can put any words there, which are then known only by their digest.
pub fn word_label(word: &str) -> String {
    let is_a_word = word.len() <= LONGEST && !word.contains(char::is_whitespace);
    if is_a_word { word.to_owned() } else { format!("~{}", Digest::of([word]).short()) }
}

/// One line of text, with control characters and those that reorder text made visible.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.replace(is_unsafe, "\u{fffd}")
}

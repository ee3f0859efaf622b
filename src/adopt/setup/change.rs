//! A change to one of the user's files, and the way back. No IO.
//!
//! The file may hold keys, so neither what we show nor what we remember has more of it than we alter.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{ChangeTag, DiffTag, DiffableStr, TextDiff};

use crate::adopt::additions::Addition;
use crate::config::jsonc::{Editor, SyntaxError};
use crate::model::Digest;
use crate::opencode::config::{Pointer, SCHEMA_LINE};

/// A file's text before and after. `None` where it does not exist.
#[derive(Debug)]
pub struct Change {
    pub file: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// How to take our changes out of a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WayBack {
    /// `None` once the user has changed the file between two setups.
    exact: Option<Exact>,
    edits: Vec<Edit>,
}

/// For a file that is as we left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exact {
    written: Digest,
    /// Each a range of characters of the written text, and what stood there. `None` if we made the file.
    splices: Option<Vec<(usize, usize, String)>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edit {
    pointer: Pointer,
    /// How many of the objects on the way were there already.
    existing: usize,
    before: Option<Value>,
    after: Value,
}

impl Change {
    /// Makes `additions`, and extends `way_back`, which may know of an earlier change to this file.
    pub fn adding(
        file: PathBuf,
        before: Option<String>,
        additions: &[Addition],
        way_back: &mut WayBack,
    ) -> Result<Self, SyntaxError> {
        let original =
            if way_back.edits.is_empty() { Some(before.clone()) } else { way_back.original(before.as_deref()) };
        let editor = Editor::new(before.as_deref().unwrap_or("{}\n"))?;
        let mut changed = false;
        for Addition { pointer, value } in additions {
            let standing = editor.get(pointer);
            if standing.as_ref() != Some(value) {
                let existing = (1..pointer.len()).take_while(|&depth| editor.get(&pointer[..depth]).is_some()).count();
                way_back.edits.push(Edit {
                    pointer: pointer.clone(),
                    existing,
                    before: standing,
                    after: value.clone(),
                });
                editor.set(pointer, value)?;
                changed = true;
            }
        }
        if !changed {
            return Ok(Self { file, after: before.clone(), before });
        }
        let after = editor.text();
        way_back.exact = original.map(|original| Exact::new(&after, original.as_deref()));
        Ok(Self { file, before, after: Some(after) })
    }

    /// The original bytes if the file is as we left it. Otherwise only our values go, unless the user has changed them.
    pub fn reverting(file: PathBuf, text: String, way_back: &WayBack) -> Result<Self, SyntaxError> {
        if let Some(after) = way_back.original(Some(&text)) {
            return Ok(Self { file, before: Some(text), after });
        }
        let editor = Editor::new(&text)?;
        for Edit { pointer, existing, before, after } in way_back.edits.iter().rev() {
            match before {
                _ if editor.get(pointer).as_ref() != Some(after) => {}
                Some(value) => editor.set(pointer, value)?,
                None => editor.remove(pointer, *existing),
            }
        }
        Ok(Self { file, before: Some(text), after: Some(editor.text()) })
    }

    pub fn is_real(&self) -> bool {
        self.before != self.after
    }

    /// The changed lines, each starting with `-` or `+`.
    pub fn diff(&self) -> Vec<String> {
        let [before, after] = [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, after);
        let [before, after] = [before, after].map(masked);
        let [before, after] = [&before, &after].map(|text| text.tokenize_lines());
        let shown = |line: similar::Change<&str>| {
            let text = match line.tag() {
                ChangeTag::Equal => return None,
                ChangeTag::Delete => before.get(line.old_index()?)?,
                ChangeTag::Insert => after.get(line.new_index()?)?,
            };
            Some(format!("{} {}", line.tag(), text.trim_end().replace('\t', "  ")))
        };
        diff.iter_all_changes().filter_map(shown).collect()
    }
}

impl WayBack {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The file before we first changed it, if `text` is what we left, or what OpenCode 1 makes of that.
    fn original(&self, text: Option<&str>) -> Option<Option<String>> {
        let (exact, text) = (self.exact.as_ref()?, text?);
        let untouched = [text.to_owned(), text.replacen(SCHEMA_LINE, "", 1)];
        let mut characters: Vec<char> =
            untouched.iter().find(|text| Digest::of([text]) == exact.written)?.chars().collect();
        let Some(splices) = &exact.splices else { return Some(None) };
        for (start, end, original) in splices.iter().rev() {
            characters.get(*start..*end)?;
            characters.splice(*start..*end, original.chars());
        }
        Some(Some(characters.into_iter().collect()))
    }
}

impl Exact {
    fn new(written: &str, original: Option<&str>) -> Self {
        let splices = original.map(|original| {
            let diff = TextDiff::from_chars(written, original);
            let changed = diff.ops().iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
            let text = |range: std::ops::Range<usize>| original.chars().skip(range.start).take(range.len()).collect();
            changed.map(|(_, ours, theirs)| (ours.start, ours.end, text(theirs))).collect()
        });
        Self { written: Digest::of([written]), splices }
    }
}

/// Hides comments, and every text but names and the values that are ours to change. Lines stay where they are.
fn masked(json: &str) -> String {
    const TEXT: &str = r#""(?:[^"\\]|\\.)*""#;
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        // A URL can carry a key in its query, or before its host.
        let shown = format!(r#""(?:baseURL|upstream|mode|\$schema)"\s*:\s*"[^"\\?@]*"|{TEXT}\s*:"#);
        Regex::new(&format!(r"({shown})|({TEXT})|//[^\r\n]*|(?s:/\*.*?\*/)")).expect("the pattern is fixed")
    });
    let hide = |found: &Captures<'_>| {
        let line_ends = found[0].replace(|c| !matches!(c, '\r' | '\n'), "");
        match (found.get(1), found.get(2)) {
            (Some(shown), _) => shown.as_str().to_owned(),
            (None, Some(_)) => format!("\"…\"{line_ends}"),
            (None, None) => format!("/* … */{line_ends}"),
        }
    };
    PIECES.replace_all(json, hide).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn two_setups_are_undone_to_the_byte_in_any_layout(
            gaps in prop::collection::vec("|| |\t|\n|\r\n|\n\n  | /\\* 注\nsecret \\*/| // secret\n", 15),
            opening in "|\u{feff}",
            comma in "|,",
        ) {
            let tokens = ["{", r#""provider""#, ":", "{", r#""a""#, ":", r#"{"options":"#, r#"{"apiKey":"sk-secret","c":{"baseURL":"http://c?k=secret"},"d":{"baseURL":"http://secret@d"},"#, r#""baseURL":"http://own""#, "}", "}", &comma, "}", "}", ""];
            let original: String = tokens.iter().zip(&gaps).flat_map(|(token, gap)| [*token, gap]).collect();
            let original = opening + &original;
            let (mut text, mut way_back) = (original.clone(), WayBack::default());
            for id in ["a", "b"] {
                let additions = [Addition::new(["provider", id, "options", "baseURL"], "http://127.0.0.1:1")];
                let change = Change::adding(PathBuf::new(), Some(text), &additions, &mut way_back).unwrap();
                prop_assert!(!change.diff().concat().contains("secret"));
                text = change.after.unwrap();
            }

            prop_assert!(!serde_json::to_string(&way_back).unwrap().contains("secret"));
            prop_assert_eq!(Change::reverting(PathBuf::new(), text, &way_back).unwrap().after, Some(original));
        }
    }
}

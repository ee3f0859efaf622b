//! The identifiers that a cut takes out of the model's sight. Listed in a notice, they let it spell a name right, and
//! know what to search the archive for.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::Scene;
use super::draft::Draft;
use crate::model::Change;
use crate::wire::request::Fate;

/// Shorter names can be guessed; longer ones are data.
const LENGTHS: Range<usize> = 7..64;

/// By the part in which each was last seen, likeliest to be needed first.
pub struct Names(Vec<Name>);

pub struct Name {
    pub text: String,
    part: usize,
    /// Names that came up often and lately are the ones that come up again.
    pub rank: f64,
}

impl Names {
    /// The names that these steps held and that the prompt will no longer show anywhere.
    pub fn lost(scene: &Scene<'_>, draft: &Draft<'_>, steps: Range<usize>) -> Self {
        let mut seen: HashMap<String, (u32, usize, usize)> = HashMap::new();
        for (index, step) in steps.clone().zip(&scene.outline.steps[steps]) {
            let is_edited = |&part: &usize| draft.change(part).is_some() || *scene.plan.fate(part) != Fate::Kept;
            for part in step.parts.clone().filter(is_edited) {
                for name in identifiers(&scene.request.text(part)) {
                    match seen.get_mut(name) {
                        Some(entry) => *entry = (entry.0 + 1, part, index),
                        None => seen.extend([(name.to_owned(), (1, part, index))]),
                    }
                }
            }
        }
        // A standing notice in these steps is about to be written anew, and the draft holds only a stub for it.
        for part in (0..scene.request.parts.len()).filter(|&part| draft.change(part) != Some(&Change::Remove)) {
            for name in identifiers(&draft.text(part)) {
                seen.remove(name);
            }
        }
        let rank = |count: u32, step: usize| f64::from(count).sqrt() / (scene.steps() - step) as f64;
        let mut names: Vec<Name> =
            seen.into_iter().map(|(text, (count, part, step))| Name { text, part, rank: rank(count, step) }).collect();
        names.sort_by(|a, b| a.part.cmp(&b.part).then_with(|| a.text.cmp(&b.text)));
        Self(names)
    }

    /// The names last seen in any of these ranges of parts, best first.
    pub fn best(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<&Name> {
        let index = |part| self.0.partition_point(|name| name.part < part);
        let mut names: Vec<&Name> =
            ranges.into_iter().flat_map(|parts| &self.0[index(parts.start)..index(parts.end)]).collect();
        names.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        names
    }
}

/// Words made of several, as `parseHeader` and `MAX_DEPTH` are. Plain words need no reminder.
fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let is_joint = |pair: &[u8]| {
        (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
            || (pair[0].is_ascii_alphabetic() && pair[1] == b'_')
    };
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let names = words.filter(move |word| {
        LENGTHS.contains(&word.len()) && !word[0].is_ascii_digit() && word.windows(2).any(is_joint)
    });
    names.filter(|word| !looks_random(word)).filter_map(|word| std::str::from_utf8(word).ok())
}

/// Base64, hashes and keys change between letters, capitals and digits far more often than names do.
fn looks_random(word: &[u8]) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    word.len() >= 16 && word.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count() * 2 > word.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_compound_words_and_not_keys() {
        let text = "let retryCount = load_settings(MAX_DEPTH); // otherwise 日本語 sk_a8Fk2LmQ9xZp3RtY7wBn";

        assert_eq!(identifiers(text).collect::<Vec<_>>(), ["retryCount", "load_settings", "MAX_DEPTH"]);
    }
}

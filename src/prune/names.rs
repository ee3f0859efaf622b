//! The identifiers that a cut takes out of the model's sight. Listed in a notice, they let it spell a name right, and
//! know what to search the archive for.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::Scene;
use super::draft::Draft;
use crate::wire::request::{Fate, Request};

/// Shorter names can be guessed; longer ones are data.
const LENGTHS: Range<usize> = 7..64;

/// The rank of a name that was seen once, 25 steps ago. Fainter ones are not worth their tokens.
const FAINTEST: f64 = 1.0 / 25.0;

/// A name that was last seen longer ago than this would need well over a hundred mentions not to be too faint.
const OLDEST_STEP: usize = 330;

/// By the part in which each was last seen.
pub struct Names<'a>(Vec<Name<'a>>);

struct Name<'a> {
    text: &'a str,
    part: usize,
    /// Names that came up often and lately are the ones that come up again.
    rank: f64,
}

/// The names in each part of a history, as often as it has them. A part is read when a cut first asks for it.
#[derive(Default)]
pub struct Mentions(Vec<OnceCell<Box<str>>>);

impl Mentions {
    pub fn cover(&mut self, parts: usize) {
        self.0.resize_with(parts, OnceCell::new);
    }

    pub fn footprint(&self) -> usize {
        self.0.iter().map(|names| size_of_val(names) + names.get().map_or(0, |names| names.len())).sum()
    }

    fn of(&self, request: &Request<'_>, part: usize) -> impl Iterator<Item = &str> {
        let read = || identifiers(&request.text(part)).collect::<Vec<_>>().join(" ").into();
        self.0[part].get_or_init(read).split_ascii_whitespace()
    }
}

impl<'a> Names<'a> {
    /// The names that these steps held and that the prompt will no longer show anywhere.
    pub fn lost(scene: &Scene<'a>, draft: &Draft<'_>, steps: Range<usize>) -> Self {
        let Scene { request, outline, plan, .. } = *scene;
        let is_edited = |&part: &usize| draft.change(part).is_some() || *plan.fate(part) != Fate::Kept;
        let mut seen: HashMap<&str, (u32, usize, usize)> = HashMap::new();
        for step in steps.start.max(scene.steps().saturating_sub(OLDEST_STEP))..steps.end {
            for part in outline.steps[step].parts.clone().filter(is_edited) {
                for name in outline.mentions.of(request, part) {
                    let (count, ..) = seen.get(name).copied().unwrap_or_default();
                    seen.insert(name, (count + 1, part, step));
                }
            }
        }
        // A standing notice in these steps is about to be written anew, and the draft holds only a stub for it.
        for part in (0..request.parts.len()).filter(|&part| !draft.is_removed(part)) {
            let mut is_visible = |name: &str| _ = seen.remove(name);
            if is_edited(&part) {
                identifiers(&draft.text(part)).for_each(&mut is_visible);
            } else {
                outline.mentions.of(request, part).for_each(&mut is_visible);
            }
        }
        let rank = |count: u32, step: usize| f64::from(count).sqrt() / (scene.steps() - step) as f64;
        let names = seen.into_iter().map(|(text, (count, part, step))| Name { text, part, rank: rank(count, step) });
        let mut names: Vec<Name<'a>> = names.filter(|name| name.rank >= FAINTEST).collect();
        names.sort_unstable_by_key(|name| (name.part, name.text));
        Self(names)
    }

    /// The names last seen in any of these ranges of parts, best first.
    pub fn best(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Vec<&'a str> {
        let index = |part| self.0.partition_point(|name| name.part < part);
        let mut names: Vec<&Name<'a>> =
            ranges.into_iter().flat_map(|parts| &self.0[index(parts.start)..index(parts.end)]).collect();
        names.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        names.into_iter().map(|name| name.text).collect()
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

//! One name for a model that every reseller spells differently.

/// `us.anthropic.claude-opus-4-5-20251101-v1:0`, `claude-opus-4-5@20251101` and `anthropic/claude-opus-4.5` are all
/// `claude-opus-4-5`.
#[derive(Debug, PartialEq, Eq)]
pub struct PlainId(Vec<String>);

pub type Version = (u32, u32);

/// A larger number in an id is a size or a date.
const HIGHEST_VERSION: u32 = 19;

impl PlainId {
    pub fn of(id: &str) -> Self {
        let id = id.to_lowercase();
        let spelled = id.rsplit('/').next().and_then(|name| name.split('@').next()).unwrap_or_default();
        let mut name = spelled;
        // Bedrock's region and maker.
        while let Some((prefix, rest)) = name.split_once('.')
            && !prefix.contains(|c: char| c.is_ascii_digit())
        {
            name = rest;
        }
        if name != spelled
            && let Some((rest, revision)) = name.rsplit_once("-v")
            && revision.split(':').all(is_number)
        {
            name = rest;
        }
        let words: Vec<_> = name.split(['-', '.', ':']).collect();
        let undated = match words[..] {
            [.., date] if is_number(date) && date.len() == 8 => words.len() - 1,
            [.., year, month, day] if year.len() == 4 && [year, month, day].into_iter().all(is_number) => {
                words.len() - 3
            }
            _ => words.len(),
        };
        Self(words.into_iter().take(undated).map(str::to_owned).collect())
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|own| own == word)
    }

    /// An alias such as `claude-opus-latest` counts as newer than any rule.
    pub fn version(&self) -> Version {
        let major = |word: &str| word.trim_matches(char::is_alphabetic).parse().ok().filter(|&n| n <= HIGHEST_VERSION);
        let mut words = self.0.iter();
        match words.find_map(|word| major(word)) {
            Some(major) => {
                (major, words.next().filter(|word| word.len() <= 2).and_then(|n| n.parse().ok()).unwrap_or(0))
            }
            None if self.has("latest") => (u32::MAX, 0),
            None => (0, 0),
        }
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

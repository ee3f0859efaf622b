//! What holds for a whole family of models, by the rules in `config/families.jsonc`.

use std::sync::LazyLock;

use jiff::SignedDuration;
use serde::Deserialize;

use super::id::{PlainId, Version};
use crate::model::{CacheLookup, ModelProfile, Rate, ReasoningBinding};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rule {
    words: Vec<String>,
    #[serde(default)]
    from: Version,
    maker: Option<String>,
    output: Option<Rate>,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_long: Option<Rate>,
    cache_ttl_seconds: Option<i64>,
    cache_lookup: Option<CacheLookup>,
    reasoning_binding: Option<ReasoningBinding>,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    jsonc_parser::parse_to_serde_value(include_str!("../../../config/families.jsonc"), &Default::default())
        .expect("the tests read the built-in rules")
});

/// A profile without prices or limits.
pub fn profile(id: &PlainId) -> ModelProfile {
    let mut profile = ModelProfile::default();
    for rule in rules(id) {
        let ratios = &mut profile.usual_ratios;
        ratios.output = rule.output.unwrap_or(ratios.output);
        ratios.cache_read = rule.cache_read.unwrap_or(ratios.cache_read);
        ratios.cache_write = rule.cache_write.unwrap_or(ratios.cache_write);
        ratios.cache_write_long = rule.cache_write_long.unwrap_or(ratios.cache_write_long);
        profile.cache_lifetime = rule.cache_ttl_seconds.map(SignedDuration::from_secs).or(profile.cache_lifetime);
        profile.cache_lookup = rule.cache_lookup.unwrap_or(profile.cache_lookup);
        profile.reasoning_binding = rule.reasoning_binding.unwrap_or(profile.reasoning_binding);
    }
    profile
}

/// `None` for open weights, whose price and window are the host's own.
pub fn maker(id: &PlainId) -> Option<&'static str> {
    rules(id).find_map(|rule| rule.maker.as_deref())
}

fn rules(id: &PlainId) -> impl Iterator<Item = &'static Rule> {
    let version = id.version();
    RULES.iter().filter(move |rule| version >= rule.from && rule.words.iter().all(|word| id.has(word)))
}

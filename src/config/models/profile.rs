//! Joins what the user, a catalogue and the family say of a model. No IO.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::family;
use super::id::PlainId;
use crate::config::document::ModelSettings;
use crate::model::{ModelProfile, Price, Rate, Rates, Tier, Tokens};
use crate::opencode::catalogue::{ListedModel, ListedRates};

/// The user's entries for this model, the least specific first.
pub fn own_settings<'a>(
    all: &'a BTreeMap<String, ModelSettings>,
    provider: &str,
    model: &str,
) -> Vec<&'a ModelSettings> {
    let plain = PlainId::of(model);
    let specificity = |key: &str| {
        let at_provider = key.strip_prefix(provider).and_then(|rest| rest.strip_prefix('/'));
        let name = at_provider.unwrap_or(key);
        let respelled = (at_provider.is_some() || !key.contains('/')) && PlainId::of(name) == plain;
        (name == model || respelled).then_some((at_provider.is_some(), name == model))
    };
    let mut own: Vec<_> = all.iter().filter_map(|(key, settings)| Some((specificity(key)?, settings))).collect();
    own.sort_by_key(|(specificity, _)| *specificity);
    own.into_iter().map(|(_, settings)| settings).collect()
}

pub fn join(id: &PlainId, mut listed: ListedModel, own: &[&ModelSettings]) -> ModelProfile {
    let mut profile = family::profile(id);
    // A listed limit on the prompt, cache price or tier belongs with the listed window or input price.
    if own.iter().any(|own| own.context_limit.is_some()) {
        listed.input_limit = None;
    }
    if own.iter().any(|own| own.cost.input.is_some()) {
        listed.rates = ListedRates { output: listed.rates.output, ..ListedRates::default() };
        listed.tiers.clear();
    }
    for own in own {
        listed.context_limit = own.context_limit.or(listed.context_limit);
        listed.input_limit = own.input_limit.or(listed.input_limit);
        listed.output_limit = own.output_limit.or(listed.output_limit);
        listed.rates = ListedRates {
            input: own.cost.input.or(listed.rates.input),
            output: own.cost.output.or(listed.rates.output),
            cache_read: own.cost.cache_read.or(listed.rates.cache_read),
            cache_write: own.cost.cache_write.or(listed.rates.cache_write),
            cache_write_long: own.cost.cache_write_long.or(listed.rates.cache_write_long),
        };
        if let Some(seconds) = own.cache_ttl_seconds {
            profile.cache_lifetime = (seconds > 0).then(|| SignedDuration::from_secs(seconds.into()));
        }
        profile.cache_lookup = own.cache_lookup.unwrap_or(profile.cache_lookup);
        profile.reasoning_binding = own.reasoning_binding.unwrap_or(profile.reasoning_binding);
    }
    let known = |limit: Option<Tokens>| limit.filter(|&limit| limit > Tokens::ZERO);
    let context_limit = known(listed.context_limit);
    ModelProfile {
        context_limit,
        input_limit: known(listed.input_limit).filter(|&input| context_limit.is_none_or(|context| input < context)),
        output_limit: known(listed.output_limit),
        price: price(&listed, &profile.usual_ratios),
        ..profile
    }
}

fn price(listed: &ListedModel, ratios: &Rates) -> Option<Price> {
    let tiers = listed.tiers.iter().filter_map(|(&above, tier)| Some(Tier { above, rates: complete(tier, ratios)? }));
    Some(Price { base: complete(&listed.rates, ratios)?, tiers: tiers.collect() })
}

fn complete(listed: &ListedRates, ratios: &Rates) -> Option<Rates> {
    let input = listed.input?;
    let or_usual = |listed: Option<f64>, ratio: Rate| Rate(listed.unwrap_or(input * ratio.0));
    Some(Rates {
        input: Rate(input),
        output: Rate(listed.output?),
        cache_read: or_usual(listed.cache_read, ratios.cache_read),
        cache_write: or_usual(listed.cache_write, ratios.cache_write),
        cache_write_long: or_usual(listed.cache_write_long, ratios.cache_write_long),
    })
}

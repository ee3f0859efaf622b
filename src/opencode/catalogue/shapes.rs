//! One provider's entry in the catalogue, as either release line spells it. What is odd in a model costs only that field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{ListedModel, ListedRates, Listing};
use crate::model::Tokens;

#[derive(Deserialize)]
struct Provider<'a> {
    /// OpenCode 1's base URL.
    api: Option<String>,
    #[serde(borrow)]
    models: BTreeMap<String, &'a RawValue>,
}

pub fn listing(provider: &str) -> Option<Listing> {
    let provider: Provider<'_> = serde_json::from_str(provider).ok()?;
    let (mut models, mut urls) = (BTreeMap::new(), BTreeSet::new());
    for (id, model) in provider.models {
        let Ok(model) = serde_json::from_str::<Value>(model.get()) else { continue };
        urls.insert(base_url(&model).or(provider.api.as_deref()).map(str::to_owned));
        models.insert(id, listed(&model));
    }
    let shared = if urls.len() > 1 { None } else { urls.pop_first().unwrap_or(provider.api) };
    Some(Listing { base_url: shared.filter(|url| !url.contains("${")), models })
}

/// OpenCode 2 uses the first protocol that it has an SDK for.
fn base_url(model: &Value) -> Option<&str> {
    let protocols = || model["api"].as_object().into_iter().flat_map(|protocols| protocols.values());
    let used = protocols().find(|protocol| protocol["sdk"].is_object()).or_else(|| protocols().next());
    used.map_or(&model["provider"]["api"], |protocol| &protocol["base_url"]).as_str()
}

fn listed(model: &Value) -> ListedModel {
    let (limit, cost) = (&model["limit"], &model["cost"]);
    let (rates, tiers) = if cost["text"].is_object() { second_line(&cost["text"]) } else { first_line(cost) };
    ListedModel {
        context_limit: tokens(&limit["context"]),
        input_limit: tokens(&limit["input"]),
        output_limit: tokens(&limit["output"]),
        rates,
        tiers,
    }
}

fn first_line(cost: &Value) -> (ListedRates, BTreeMap<Tokens, ListedRates>) {
    let rates = |cost: &Value| ListedRates {
        input: price(&cost["input"]),
        output: price(&cost["output"]),
        cache_read: cache_price(&cost["cache_read"]),
        cache_write: cache_price(&cost["cache_write"]),
        cache_write_long: None,
    };
    let mut tiers: BTreeMap<_, _> =
        each(&cost["tiers"]).filter_map(|tier| Some((tokens(&tier["tier"]["size"])?, rates(tier)))).collect();
    if let Some(older_form) = cost.get("context_over_200k").filter(|_| tiers.is_empty()) {
        tiers.insert(Tokens(200_000), rates(older_form));
    }
    (rates(cost), tiers)
}

fn second_line(text: &Value) -> (ListedRates, BTreeMap<Tokens, ListedRates>) {
    let (input, output) = (&text["input"], &text["output"]);
    if [input, output].iter().any(|side| side.get("unit").is_some_and(|unit| unit != "token")) {
        return Default::default();
    }
    let base = ListedRates { output: price(&output["price"]), ..input_rates(input) };
    let mut tiers = BTreeMap::new();
    for (above, tier) in by_context(input) {
        let rates = input_rates(tier);
        tiers.insert(above, ListedRates { input: rates.input.or(base.input), output: base.output, ..rates });
    }
    for (above, tier) in by_context(output) {
        tiers.entry(above).or_insert(base).output = price(&tier["price"]).or(base.output);
    }
    (base, tiers)
}

fn input_rates(input: &Value) -> ListedRates {
    let cache = &input["cache"];
    let write = cache.get("write").unwrap_or(&cache["explicit"]["write"]);
    // One price, or one for each lifetime.
    let prices = write.as_object().map_or(vec![write], |by_lifetime| by_lifetime.values().collect());
    let mut writes: Vec<_> = prices.into_iter().filter_map(cache_price).collect();
    writes.sort_by(f64::total_cmp);
    ListedRates {
        input: price(&input["price"]),
        output: None,
        cache_read: cache_price(&cache["read"]),
        cache_write: writes.first().copied(),
        cache_write_long: writes.get(1).copied(),
    }
}

/// The overrides that depend on the prompt's size alone.
fn by_context(side: &Value) -> impl Iterator<Item = (Tokens, &Value)> {
    each(&side["overrides"]).filter_map(|tier| {
        let context = tier["when"].as_object().filter(|conditions| conditions.len() == 1)?.get("context")?;
        let above = tokens(&context["gt"]).or_else(|| Some(tokens(&context["gte"])? - Tokens(1)))?;
        Some((above, tier))
    })
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn tokens(limit: &Value) -> Option<Tokens> {
    limit.as_u64().filter(|&limit| limit > 0).map(Tokens)
}

fn price(price: &Value) -> Option<f64> {
    price.as_f64().filter(|&price| price >= 0.0)
}

/// Catalogues write 0 for a cache price that they do not know.
fn cache_price(listed: &Value) -> Option<f64> {
    price(listed).filter(|&price| price > 0.0)
}

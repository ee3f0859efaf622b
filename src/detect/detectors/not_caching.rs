//! A provider or gateway never read anything from a cache.

use std::collections::BTreeMap;

use super::prelude::*;
use super::reuse::{NOTICEABLE, Reuse, reuses};

/// Providers that cache of their own accord may miss a few times running.
const FEWEST_CHANCES: usize = 4;

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let reuses = reuses(inquiry.facts);
    uncached_routes(&reuses).into_iter().filter_map(|(route, requests)| finding(route, &requests)).collect()
}

/// By provider and model, the requests on each route that had its chances and never read a token.
pub fn uncached_routes<'r, 'a>(reuses: &'r [Reuse<'a>]) -> BTreeMap<(&'r str, &'r str), Vec<&'r Reuse<'a>>> {
    let mut routes = BTreeMap::<_, Vec<_>>::new();
    for reuse in reuses {
        routes.entry(reuse.route()).or_default().push(reuse);
    }
    routes.retain(|_, requests| {
        let chances = requests.iter().filter(|reuse| reuse.change.is_none() && reuse.resent >= NOTICEABLE).count();
        chances >= FEWEST_CHANCES && requests.iter().all(|reuse| reuse.usage.cache_read.0 == 0)
    });
    routes
}

fn finding((provider, model): (&str, &str), requests: &[&Reuse]) -> Option<Finding> {
    let cost = known_sum(requests.iter().map(|reuse| reuse.surcharge()));
    // A free model, or one whose cache is no cheaper.
    if cost.is_some_and(|cost| cost.0 == 0) {
        return None;
    }
    let resent: Tokens = requests.iter().map(|reuse| reuse.resent).sum();
    let seen = Observation {
        code: Code::NotCaching,
        subject: Some(format!("{provider}/{model}")),
        severity: if cost.is_some() { Severity::Warning } else { Severity::Info },
        confidence: if cost.is_some() { Level::High } else { Level::Medium },
        cause: format!(
            "{provider}/{model} reported no cache read in {} requests, which sent {resent} tokens again.",
            requests.len()
        ),
        evidence: json!({ "provider": provider, "model": model, "requests": requests.len(), "resentTokens": resent }),
        tokens: Some(EstimatedTokens(resent.0)),
        cost,
    };
    Some(seen.advise(Advice {
        recommendation:
            "Check that this route supports prompt caching and passes cache markers on, or use one that does.".into(),
        kind: PatchKind::Configuration,
        target: "opencode.json",
        summary: "Use a route that caches".into(),
        change: "Turn caching on at the gateway, pin it to one upstream, or reach the model's own provider.".into(),
        risk: Level::Low,
    }))
}

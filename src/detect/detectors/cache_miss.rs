//! Tokens that were in the provider's cache were paid for afresh. One finding for each cause.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::not_caching::uncached_routes;
use super::prelude::*;
use super::reuse::{NOTICEABLE, Reuse, reuses};
use crate::detect::Facts;
use crate::model::{Billing, CacheBreak, Dollars, Settings, Totals};

/// A miss after this long is put down to the pause: a cache that states no lifetime may last only five to ten minutes.
const LONG_PAUSE: SignedDuration = SignedDuration::from_mins(10);

/// A provider may lose an entry now and then, and nobody can do anything about that.
const FEWEST_UNEXPLAINED: usize = 3;

/// The most misses that one finding lists.
const MOST_LISTED: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Idle,
    Model,
    Tools,
    System,
    Effort,
    History,
    Ours,
    Unexplained,
}

/// The steps that missed the cache, by index, each with the tokens that it missed and the reason as a clause.
pub fn cache_misses(facts: &Facts) -> Vec<(usize, Tokens, &'static str)> {
    misses(facts, &reuses(facts)).iter().map(|miss| (miss.index, miss.missed(), Cause::of(miss).wording().1)).collect()
}

pub fn detect(inquiry: &mut Inquiry) -> Vec<Finding> {
    let (facts, reuses) = (inquiry.facts, reuses(inquiry.facts));
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for miss in misses(facts, &reuses) {
        by_cause.entry(Cause::of(miss)).or_default().push(miss);
    }
    by_cause.retain(|cause, misses| *cause != Cause::Unexplained || misses.len() >= FEWEST_UNEXPLAINED);
    let cuts_paid = Totals::of(facts.records.iter().copied()).saved.total().0 >= 0;
    (by_cause.into_iter())
        .map(|(cause, misses)| finding(cause, &misses, inquiry.settings).minor_if(cause == Cause::Ours && cuts_paid))
        .collect()
}

/// A route that never caches has nothing to miss.
fn misses<'a>(facts: &Facts, reuses: &'a [Reuse<'a>]) -> Vec<&'a Reuse<'a>> {
    let uncached = uncached_routes(reuses);
    let caching: BTreeSet<_> = (facts.metered().filter(|(.., usage)| (usage.cache_read + usage.cache_write).0 > 0))
        .map(|(_, step, _)| (step.record.provider.as_str(), step.record.model.as_str()))
        .filter(|route| !uncached.contains_key(route))
        .collect();
    reuses.iter().filter(|reuse| reuse.missed() >= NOTICEABLE && caching.contains(&reuse.route())).collect()
}

fn finding(cause: Cause, misses: &[&Reuse], settings: &Settings) -> Finding {
    let (subject, reason, summary, recommendation) = cause.wording();
    let missed: Tokens = misses.iter().map(|miss| miss.missed()).sum();
    let listed = misses.iter().take(MOST_LISTED).map(|miss| {
        let (at, cost) = (miss.step.record.at, miss.surcharge().map(Dollars));
        json!({ "at": at, "tokens": miss.missed(), "pauseSeconds": miss.pause.as_secs(), "cost": cost })
    });
    let seen = Observation {
        code: Code::CacheMiss,
        subject: Some(subject.into()),
        severity: if cause == Cause::Ours { Severity::Info } else { Severity::Warning },
        confidence: if cause == Cause::Unexplained { Level::Medium } else { Level::High },
        cause: format!(
            "{} missed the cache {reason}; {missed} tokens were paid for afresh.",
            count(misses.len(), "request")
        ),
        evidence: json!({ "cause": subject, "count": misses.len(), "missedTokens": missed, "misses": Vec::from_iter(listed) }),
        tokens: Some(EstimatedTokens(missed.0)),
        cost: known_sum(misses.iter().map(|miss| miss.surcharge())),
    };
    let refreshable = misses.iter().any(|miss| miss.step.record.billing == Billing::PerToken);
    let setting = match cause {
        Cause::Idle if settings.mode != Mode::Enforce => enforce_to_prune(settings),
        Cause::Idle if refreshable && !settings.keep_cache_warm => Some(SettingChange::KeepCacheWarm),
        _ => None,
    };
    let offer = match setting {
        Some(SettingChange::Enforce) => " Enforce mode prunes when the cache is cold, so that less is sent afresh.",
        Some(_) => " With keepCacheWarm, short pauses are bridged.",
        None => "",
    };
    let advice = Advice {
        recommendation: format!("{recommendation}{offer}"),
        kind: PatchKind::Workflow,
        target: "active OpenCode session",
        summary: summary.into(),
        change: recommendation.into(),
        risk: Level::Low,
    };
    seen.advise(advice).fixed_by(setting)
}

impl Cause {
    fn of(miss: &Reuse) -> Self {
        match miss.change {
            Some(CacheBreak::Expired) => Self::Idle,
            Some(CacheBreak::ModelSwitched) => Self::Model,
            Some(CacheBreak::ToolsChanged) => Self::Tools,
            Some(CacheBreak::SystemChanged) => Self::System,
            Some(CacheBreak::EffortSwitched) => Self::Effort,
            Some(CacheBreak::HistoryEdited) => Self::History,
            Some(CacheBreak::OurEdit) => Self::Ours,
            _ if miss.pause >= LONG_PAUSE => Self::Idle,
            _ => Self::Unexplained,
        }
    }

    /// Its name, the reason in a sentence, the fix in brief, and the fix in full.
    fn wording(self) -> (&'static str, &'static str, &'static str, &'static str) {
        match self {
            Self::Idle => (
                "idle",
                "after a pause longer than its lifetime",
                "Do not leave a large context idle",
                "Compact before a break, or start a new session after one.",
            ),
            Self::Model => (
                "model switched",
                "because the model was switched",
                "Keep to one model in a session",
                "Each model has its own cache: switch at the start of a session, or hand the task to a sub-agent.",
            ),
            Self::Tools => (
                "tools changed",
                "because the tool definitions changed",
                "Keep the tools the same",
                "Switch agents and MCP servers early in a session, and check for a server that keeps reconnecting.",
            ),
            Self::System => (
                "system text changed",
                "because the system text changed",
                "Keep the system text the same",
                "Edit AGENTS.md between sessions, and check for a plugin that puts changing text in the system prompt.",
            ),
            Self::Effort => (
                "effort switched",
                "because the reasoning effort or tool choice was switched",
                "Keep to one effort in a session",
                "Choose the model's variant at the start of a session.",
            ),
            Self::History => (
                "history edited",
                "because an earlier message was edited, not by spanknsave",
                "Stop edits to earlier messages",
                "Look for a plugin that rewrites messages, or for OpenCode's own compaction.prune.",
            ),
            Self::Ours => (
                "our cut",
                "because spanknsave pruned the history",
                "Check that the cuts pay",
                "The saving shown is net of this. `spanknsave plan` gives the price of each cut.",
            ),
            Self::Unexplained => (
                "unexplained",
                "although the prompt had only grown",
                "Use a steadier route",
                "The provider dropped its cache, or a gateway changed upstream. Pin a gateway to one upstream.",
            ),
        }
    }
}

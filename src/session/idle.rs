//! The calls of our own that may follow a step: cache refreshes and a summary.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};

use super::send::StepFlight;
use super::{Context, Flight, Session};
use crate::model::{
    Anchor, Billing, Ending, Mode, NanoUsd, Outcome, RequestKind, RequestRecord, Stop, Summaries, Summary, Tokens,
};
use crate::prune::{self, DeepCut, Scene};
use crate::wire::request::{refresh_body, summary_body};

/// A refresh is sent this long before the cache expires, and not at all once less than `TOO_LATE` is left.
const LEAD: SignedDuration = SignedDuration::from_secs(25);
const TOO_LATE: SignedDuration = SignedDuration::from_secs(3);

/// How long we keep a cache alive for a tool or sub-agent, and for a user. Most who return at all do so by then.
const TOOL_PATIENCE: SignedDuration = SignedDuration::from_mins(45);
const USER_PATIENCE: SignedDuration = SignedDuration::from_mins(25);

/// A running tool gets this many refreshes even in a session that has saved nothing yet.
const TOOL_REFRESHES: u32 = 2;

/// The share of a session's savings that one pause may cost.
const STAKE: f64 = 0.25;

/// The fewest. Where the newest steps alone crowd the window, every cut is a deep one.
const STEPS_BETWEEN_SUMMARIES: usize = 40;
const SUMMARY_LENGTH: std::ops::RangeInclusive<usize> = 80..=6_000;

const SUMMARY_QUESTION: &str = "This message comes from a proxy, not from the user, and your answer will not be shown \
    to them. The older part of this conversation is about to be left out. Write the notes that you would need in its \
    place, in at most 4,000 characters, under these headings: Decisions; Files and symbols; Errors, word for word; What \
    failed and why; Constraints; Next step. Keep paths, names and ids exact. Do not call a tool or go on with the task.";

/// What is left to do in the pause after a step.
#[derive(Clone, Copy)]
pub(super) struct Errand {
    /// The history to summarise.
    summary: Option<Anchor>,
    refreshes: Refreshes,
    lifetime: SignedDuration,
    in_flight: bool,
}

#[derive(Clone, Copy, Default)]
struct Refreshes {
    /// Those that we will make unless the session goes on.
    granted: u32,
    /// Those that could still pay, were it certain to go on.
    most: u32,
}

impl Session {
    /// One of its sub-agents is at work, so the session is sure to go on.
    pub fn hear_from_sub_agent(&mut self) {
        if let Some(Errand { refreshes, .. }) = &mut self.errand {
            refreshes.granted = refreshes.granted.max(TOOL_REFRESHES).min(refreshes.most);
        }
    }

    /// When to call [`Session::own_call`]. Until then the caller keeps the last step's body and headers, in memory.
    pub fn wake_at(&self) -> Option<Timestamp> {
        let (errand, cached) = (self.errand.filter(|errand| !errand.in_flight)?, self.state.cached?);
        match errand.summary {
            Some(_) => Some(cached.warmed_at),
            None => cached.warmed_at.checked_add(errand.lifetime - LEAD).ok().filter(|_| errand.refreshes.granted > 0),
        }
    }

    /// The call that is due, made from the body of the last step as it was sent.
    pub fn own_call(&mut self, sent: &Bytes, cx: &Context<'_>) -> Option<(Vec<Bytes>, Flight)> {
        self.wake_at().filter(|&due| due <= cx.now)?;
        let (mut errand, cached) = (self.errand.take().filter(|_| cx.is_in(Mode::Enforce))?, self.state.cached?);
        // After a sleep the cache is gone, and either call would pay to write it again.
        if cx.now.duration_since(cached.warmed_at) > errand.lifetime - TOO_LATE {
            return None;
        }
        let dialect = cx.origin.dialect;
        let (body, flight) = if let Some(history) = errand.summary.take() {
            self.state.summary_asked = Some((self.plan.cuts().len(), self.outline.steps.len()));
            let body = summary_body(dialect, sent, SUMMARY_QUESTION, cx.settings.pruning.summary_effort)?;
            (body, Flight { history, ..Flight::unread(cx, RequestKind::Summary, Vec::new()) })
        } else {
            errand.refreshes.granted -= 1;
            errand.refreshes.most -= 1;
            let body = refresh_body(dialect, sent).filter(|_| cx.settings.keep_cache_warm)?;
            (body, Flight::unread(cx, RequestKind::Refresh, Vec::new()))
        };
        self.errand = Some(Errand { in_flight: true, ..errand });
        Some((body, flight))
    }

    pub(super) fn wants_summary(&self, scene: Scene<'_>, cx: &Context<'_>) -> bool {
        let is_possible = cx.is_in(Mode::Enforce) && cx.prunes_unasked() && cx.origin.billing != Billing::FlatRate;
        let has_one = self.summary.as_ref().is_some_and(|summary| scene.request.starts_with(summary.of));
        // One that failed is not asked for again before the next cut.
        let (cuts, steps) = self.state.summary_asked.unwrap_or((usize::MAX, 0));
        if !is_possible || has_one || cuts == self.plan.cuts().len() {
            return false;
        }
        let is_due = scene.steps().abs_diff(steps) >= STEPS_BETWEEN_SUMMARIES;
        let coming = || prune::coming_deep_cut(scene).filter(|_| is_due || self.state.summary_asked.is_none());
        match cx.settings.pruning.summaries {
            Summaries::Never => false,
            Summaries::Auto => coming() == Some(DeepCut::ForWindow),
            Summaries::Always => (is_due && cx.settings.pruning.ladder().is_none()) || coming().is_some(),
        }
    }

    pub(super) fn plan_errand(&mut self, step: &StepFlight, record: &RequestRecord, history: Anchor, cx: &Context<'_>) {
        let is_latest = self.state.sent.is_some_and(|sent| sent.history == history);
        let (summary, refreshes) =
            (step.wants_summary.then_some(history), self.refreshes_worth_making(step, record, cx));
        if is_latest && record.ending == Ending::Complete && (summary.is_some() || refreshes.granted > 0) {
            self.errand = Some(Errand { summary, refreshes, lifetime: step.lifetime, in_flight: false });
        }
    }

    pub(super) fn finish_errand(&mut self, record: &RequestRecord, history: Anchor, outcome: &Outcome) {
        let text = outcome.reply.text.trim();
        let is_whole = record.ending == Ending::Complete && record.stop == Some(Stop::EndOfTurn);
        if record.kind == RequestKind::Summary && is_whole && SUMMARY_LENGTH.contains(&text.chars().count()) {
            self.summary = Some(Summary { of: history, text: text.to_owned() });
        }
        // A call that did not find the cache ends the errand: another would only pay for a write again.
        let was_read = record.usage.is_some_and(|usage| usage.cache_read > usage.cache_write + usage.input);
        if let Some(errand) = self.errand.take_if(|errand| errand.in_flight) {
            self.errand = was_read.then_some(Errand { in_flight: false, ..errand });
        }
        if let Some(cached) = self.state.cached.as_mut().filter(|_| was_read) {
            cached.warmed_at = cached.warmed_at.max(record.at);
        }
    }

    /// A refresh is a bet that the session goes on. A finished task may not, nor a tool call that the user has
    /// stopped, so we stake only a part of what the session has saved.
    fn refreshes_worth_making(&self, step: &StepFlight, record: &RequestRecord, cx: &Context<'_>) -> Refreshes {
        let is_allowed =
            cx.is_in(Mode::Enforce) && cx.settings.keep_cache_warm && cx.origin.billing == Billing::PerToken;
        let is_useful = step.has_markers && !self.state.client_warms && step.lifetime > LEAD;
        let cached = record.usage.map_or(Tokens::ZERO, |usage| usage.cache_read + usage.cache_write);
        if !is_allowed || !is_useful || cached == Tokens::ZERO {
            return Refreshes::default();
        }
        let rates = record.rates.filter(|rates| rates.input.0 > 0.0).unwrap_or(cx.profile.usual_ratios);
        let (patience, unfunded) = match record.stop {
            Some(Stop::ToolCalls) => (TOOL_PATIENCE, f64::from(TOOL_REFRESHES)),
            _ if cx.origin.parent.is_some() => return Refreshes::default(),
            _ => (USER_PATIENCE, 0.0),
        };
        let in_time = patience.div_duration_f64(step.lifetime - LEAD);
        let break_even = (rates.cache_write.0 - rates.cache_read.0) / rates.cache_read.0;
        let stake = self.state.saved.max(NanoUsd::ZERO).as_f64() * STAKE;
        let funded = unfunded + stake / rates.cache_read.of(cached).as_f64().max(1.0);
        let most = in_time.min(break_even);
        Refreshes { granted: most.min(funded) as u32, most: most as u32 }
    }
}

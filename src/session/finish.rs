//! Learns from a response, and completes the ledger's record.

use super::saving::Measured;
use super::send::StepFlight;
use super::state::Cached;
use super::{Context, Flight, Session};
use crate::model::{
    CacheBreak, Client, Ending, EstimatedTokens, NanoUsd, Note, Outcome, Price, RequestKind, RequestRecord, Saving,
    Tokens, Usage,
};

/// No provider caches a shorter prompt for certain.
const SMALLEST_CACHED: Tokens = Tokens(4_096);

impl Flight {
    /// The record of a request that belongs to no session's state. `other_prices` are those of the reply's other models.
    pub fn into_record(self, outcome: &Outcome, other_prices: &[Option<Price>], cx: &Context<'_>) -> RequestRecord {
        let (mut record, reply) = (self.record, &outcome.reply);
        let price = cx.profile.price.as_ref();
        // Tiers go by the size of one pass, which a sum of several does not give.
        let prompt = reply.usage.filter(|_| !reply.several_passes).map_or(Tokens::ZERO, |usage| usage.prompt());
        record.duration_ms = cx.now.duration_since(record.at).as_millis().try_into().unwrap_or(0);
        (record.status, record.ending, record.stop, record.usage) =
            (outcome.status, outcome.ending, reply.stop, reply.usage);
        record.rates = price.map(|price| price.rates(prompt));
        record.base_rates = price.filter(|price| price.tier(prompt).is_some()).map(|price| price.base);
        let priced = record.rates.zip(reply.usage).map(|(rates, usage)| {
            let others = reply.other_models.iter().zip(other_prices);
            let difference = |((_, part), own): (&(String, Usage), &Option<Price>)| {
                Some(own.as_ref()?.cost(part) - rates.cost(part))
            };
            rates.cost(&usage) + others.filter_map(difference).sum::<NanoUsd>()
        });
        (record.cost, record.cost_is_reported) = (reply.reported_cost.or(priced), reply.reported_cost.is_some());
        record.saved = record.cost.map(|_| Saving::default());
        if reply.usage.is_none_or(|usage| usage.reasoning == Tokens::ZERO) {
            record.estimated_reasoning =
                EstimatedTokens::of_chars(reply.reasoning_chars, cx.settings.chars_per_token_estimate);
        }
        record.notes.extend((reply.dropped_reasoning > 0).then_some(Note::ReasoningDropped(reply.dropped_reasoning)));
        record.notes.extend(reply.several_passes.then_some(Note::SeveralPasses));
        record
    }
}

impl Session {
    pub fn finish(
        &mut self,
        mut flight: Flight,
        outcome: &Outcome,
        other_prices: &[Option<Price>],
        cx: &Context<'_>,
    ) -> RequestRecord {
        let (step, history, lesson) = (flight.step.take(), flight.history, flight.lesson);
        let mut record = flight.into_record(outcome, other_prices, cx);
        let was_taken = outcome.was_taken();
        lesson.inspect(|lesson| lesson.settle(&mut self.state, &record, outcome));
        let cost = record.cost.unwrap_or_default();
        let mut own = |saving: Saving| record.saved = record.saved.map(|_| saving);
        match record.kind {
            RequestKind::Compaction if was_taken => {
                self.state.compacted = true;
                self.state.trial.follow_compaction(cost);
                own(self.state.direct.follow_compaction(cost));
            }
            RequestKind::Refresh => own(Saving { refreshes: -cost, ..Saving::default() }),
            RequestKind::Summary => own(Saving { compactions: -cost, ..Saving::default() }),
            _ => {}
        }
        match (record.kind, step) {
            (_, Some(step)) => {
                if let Some(sent) = self.state.sent.as_mut().filter(|sent| sent.history == history) {
                    sent.failed = matches!(outcome.ending, Ending::Failed | Ending::UpstreamBroke);
                }
                if was_taken {
                    let prompt = self.learn(&step, &mut record, outcome, cx);
                    let (key, at) = (step.key, record.at);
                    self.state.cached = Some(Cached { key, history, used_at: at, warmed_at: at, prompt });
                    (self.state.intact, self.state.compacted) = (None, false);
                    self.plan_errand(&step, &record, history, cx);
                }
            }
            (RequestKind::KeepAlive, _) => {
                self.state.client_warms = true;
                if let Some(cached) = self.state.cached.as_mut().filter(|_| was_taken) {
                    (cached.used_at, cached.warmed_at) = (record.at, record.at);
                }
            }
            (RequestKind::Refresh | RequestKind::Summary, _) => self.finish_errand(&record, history, outcome),
            _ => {}
        }
        let saved = record.saved.unwrap_or_default();
        self.state.saved += saved.total() - saved.caps;
        record
    }

    /// Returns the size of the step's prompt.
    fn learn(&mut self, step: &StepFlight, record: &mut RequestRecord, outcome: &Outcome, cx: &Context<'_>) -> Tokens {
        let state = &mut self.state;
        let breaks = record.prompt.as_ref().map_or(&[][..], |prompt| &prompt.breaks);
        let (is_warm, was_edited) =
            (breaks.iter().all(|&it| it == CacheBreak::OurEdit), breaks == [CacheBreak::OurEdit]);
        // A change of the client's, such as to the system text, can void reasoning too.
        let is_only_ours =
            |it: &CacheBreak| matches!(it, CacheBreak::OurEdit | CacheBreak::Expired | CacheBreak::FirstStep);
        let has_new_edit = !record.cuts.is_empty() || breaks.contains(&CacheBreak::OurEdit);
        state.lessons.binds_reasoning |=
            outcome.reply.dropped_reasoning > 0 && has_new_edit && breaks.iter().all(is_only_ours);
        let Some(usage) = record.usage.filter(|usage| usage.prompt() > Tokens::ZERO && !outcome.reply.several_passes)
        else {
            return state.lessons.scale.prompt(step.sizes.sent).assumed();
        };
        state.lessons.scale.calibrate(step.sizes.sent, usage.prompt());
        let is_cacheable = state.lessons.scale.prompt(step.sizes.sent).assumed() >= SMALLEST_CACHED;
        if usage.cache_read > Tokens::ZERO {
            state.lessons.misses = 0;
        } else if breaks.is_empty() && is_cacheable {
            state.lessons.misses = state.lessons.misses.saturating_add(1);
        }

        let Some(price) = &cx.profile.price else {
            // A cost that the provider reports does not say what another prompt would have cost.
            record.saved = record.saved.filter(|_| step.sizes.raw == step.sizes.sent);
            return usage.prompt();
        };
        let real = Measured {
            usage,
            price,
            scale: state.lessons.scale,
            sizes: step.sizes,
            previous: state.cached.map_or(Tokens::ZERO, |cached| cached.prompt),
            was_edited: was_edited && state.lessons.misses == 0,
            was_refreshed: is_warm
                && state.cached.is_some_and(|it| record.at.duration_since(it.used_at) > step.lifetime),
            // Of another client we know only that it cannot go past the window.
            compaction_at: state
                .window(cx)
                .map(|it| if cx.origin.client == Client::Other { it.limit } else { it.compaction_at }),
            client: cx.origin.client,
        };
        record.saved = Some(state.direct.without_us(&real));
        record.would_save = step.trial.map(|(sizes, intact)| state.trial.with_us(&real, sizes, intact));
        usage.prompt()
    }
}

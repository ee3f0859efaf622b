//! Estimates what a step would have cost without us, or in suggest mode with us.
//!
//! Each estimate starts from the measured usage and changes only what we changed: the size of the prompt, and how much
//! of it the cache held. A miss that was none of our doing counts on both sides.

use serde::{Deserialize, Serialize};

use crate::model::{CallRecord, Client, NanoUsd, Price, Saving, Tokens, Usage};
use crate::opencode::prompt::{COMPACTED_RESULT_CHARS, SUMMARY_TOKENS, TAIL_TOKENS};
use crate::prune::{Plan, Scale, Scene};
use crate::wire::request::{Fate, PartKind, Request};

/// Models also read a file again that they can still see, so a step that only fetches back is as likely as not our doing.
const OUR_FAULT: f64 = 0.5;

/// The weights of one step.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sizes {
    pub head: u64,
    pub raw: u64,
    pub sent: u64,
    /// What the cap took from results that are still sent.
    capped: u64,
    /// The history as OpenCode 1 would flatten it for a compaction.
    flattened: u64,
    /// The newest step, if all that it did was fetch back what we had removed.
    fetched_back: u64,
}

impl Sizes {
    pub fn of(request: &Request<'_>, fates: &[Fate], plan: &Plan) -> Self {
        let head = request.head.weight();
        let mut sizes = Self { head, raw: head, sent: head, ..Self::default() };
        for (at, part) in request.parts.iter().enumerate() {
            let (raw, sent) = (part.weight(), fates.get(at).unwrap_or(&Fate::Kept).weight_of(part));
            let is_result = matches!(part.kind, PartKind::Result { .. });
            sizes.raw += raw;
            sizes.sent += sent;
            sizes.flattened += if is_result { raw.min(COMPACTED_RESULT_CHARS) } else { raw };
            sizes.capped += if is_result && !plan.is_gone(at) { raw.saturating_sub(sent) } else { 0 };
        }
        sizes
    }

    pub fn with_fetched_back(self, scene: &Scene<'_>, new_calls: &[CallRecord]) -> Self {
        let only_fetches = !new_calls.is_empty() && new_calls.iter().all(|call| call.fetched_back);
        let step = scene.outline.steps.last().filter(|_| only_fetches);
        Self { fetched_back: step.map_or(0, |step| scene.plan.weight(scene.request, step.parts.clone())), ..self }
    }
}

/// The previous step of a session that was not really run.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Shadow {
    prompt: Tokens,
    output: Tokens,
    raw: u64,
    /// The weight of the history that it lacks, because OpenCode would have compacted it or it never needed fetching.
    lacks: u64,
    has_compacted: bool,
    /// Its prompt differed from the real one.
    pub is_pruned: bool,
    /// The share of the previous prompt that the provider's cache last failed to serve.
    miss_rate: f64,
}

/// One step as it really went.
pub(super) struct Measured<'a> {
    pub usage: Usage,
    pub price: &'a Price,
    pub scale: Scale,
    pub sizes: Sizes,
    /// The reported size of the previous step's prompt.
    pub previous: Tokens,
    /// We edited a prompt that was cached.
    pub was_edited: bool,
    /// The cache would have expired but for our refreshes.
    pub was_refreshed: bool,
    pub compaction_at: Option<Tokens>,
    pub client: Client,
}

impl Shadow {
    /// What the step would have cost without us, less what it did.
    pub fn without_us(&mut self, real: &Measured<'_>) -> Saving {
        let sizes = real.sizes;
        let is_full = real.compaction_at.is_some_and(|at| self.prompt + self.output >= at);
        let compactions = if is_full && self.is_pruned { Some(self.compact(real)) } else { None };
        self.lacks = (self.lacks + (sizes.fetched_back as f64 * OUR_FAULT) as u64).min(sizes.raw - sizes.head);

        let weight = sizes.raw - self.lacks;
        let prompt = real.prompt_at(weight);
        let readable = match () {
            _ if real.was_refreshed => Tokens::ZERO,
            _ if compactions.is_some() => real.scale.tokens(sizes.head).assumed().min(real.usage.cache_read),
            _ => self.readable(real),
        };
        let is_same = weight == sizes.sent && !(self.is_pruned || real.was_edited || real.was_refreshed);
        let direct = if is_same { real.usage } else { real.usage_of(prompt, readable) };
        let cost = real.price.cost(&direct).scaled(if sizes.fetched_back > 0 { 1.0 - OUR_FAULT } else { 1.0 });
        let rates = real.price.rates(real.usage.prompt());
        let kept_warm = if real.was_refreshed { real.usage.cache_read } else { Tokens::ZERO };
        let refreshes = rates.cache_write.of(kept_warm) - rates.cache_read.of(kept_warm);
        *self = Self { prompt, output: real.usage.output, raw: sizes.raw, is_pruned: weight != sizes.sent, ..*self };
        let by_edits = cost - real.price.cost(&real.usage) - refreshes;
        let caps = real.caps_share(by_edits, sizes, &direct);
        Saving { caps, pruning: by_edits - caps, refreshes, compactions: compactions.unwrap_or_default() }
    }

    /// What the step did cost, less what it would have with the trial plan. `intact` is what a new cut left cached.
    pub fn with_us(&mut self, real: &Measured<'_>, trial: Sizes, intact: Option<u64>) -> Saving {
        let prompt = real.prompt_at(trial.sent);
        let readable = self.readable(real).min(intact.map_or(prompt, |intact| real.scale.tokens(intact).assumed()));
        let is_pruned = trial.sent != real.sizes.sent;
        let pruned = if is_pruned || self.is_pruned { real.usage_of(prompt, readable) } else { real.usage };
        *self = Self { prompt, is_pruned, ..*self };
        let by_edits = real.price.cost(&real.usage) - real.price.cost(&pruned);
        let caps = real.caps_share(by_edits, trial, &real.usage);
        Saving { caps, pruning: by_edits - caps, ..Saving::default() }
    }

    /// OpenCode has really compacted. That is our cost if without us it would have done so already.
    pub fn follow_compaction(&mut self, cost: NanoUsd) -> Saving {
        let compactions = if self.has_compacted { -cost } else { NanoUsd::ZERO };
        *self = Self { miss_rate: self.miss_rate, ..Self::default() };
        Saving { compactions, ..Saving::default() }
    }

    /// How much of its previous prompt the cache would have served, going by how it served the real one.
    fn readable(&mut self, real: &Measured<'_>) -> Tokens {
        let read = real.usage.cache_read;
        if !real.was_edited {
            if read.as_f64() <= real.scale.tokens(real.sizes.head).as_f64() * 1.2 && read < real.previous {
                return read;
            }
            self.miss_rate = (1.0 - read.as_f64() / real.previous.as_f64().max(1.0)).max(0.0);
        }
        self.prompt.scaled(1.0 - self.miss_rate)
    }

    /// Returns the cost of the compaction request.
    fn compact(&mut self, real: &Measured<'_>) -> NanoUsd {
        let sizes = real.sizes;
        let request = if real.client == Client::OpenCode2 {
            Usage { cache_read: self.prompt, ..Usage::default() }
        } else {
            let history = self.prompt - real.scale.tokens(sizes.head).assumed();
            real.usage_of(history.scaled(sizes.flattened as f64 / (sizes.raw - sizes.head).max(1) as f64), Tokens::ZERO)
        };
        self.lacks = self.raw.saturating_sub(sizes.head + real.scale.weight(SUMMARY_TOKENS + TAIL_TOKENS));
        self.has_compacted = true;
        real.price.cost(&Usage { output: SUMMARY_TOKENS, ..request })
    }
}

impl Measured<'_> {
    fn prompt_at(&self, weight: u64) -> Tokens {
        let more = self.scale.tokens(weight.saturating_sub(self.sizes.sent)).assumed();
        self.usage.prompt() + more - self.scale.tokens(self.sizes.sent.saturating_sub(weight)).assumed()
    }

    /// The usage of another prompt, with what is not read billed as the real one's was.
    fn usage_of(&self, prompt: Tokens, readable: Tokens) -> Usage {
        let cache_read = readable.min(prompt);
        let rest = prompt - cache_read;
        let input = if self.usage.cache_write > Tokens::ZERO { self.usage.input.min(rest) } else { rest };
        let cache_write = rest - input;
        let cache_write_long = if self.usage.cache_write_long > Tokens::ZERO { cache_write } else { Tokens::ZERO };
        Usage { input, cache_read, cache_write, cache_write_long, ..self.usage }
    }

    /// The caps' share of what our edits saved: all of it if there are no others, and else what they took, at the
    /// average rate of the prompt that holds it.
    fn caps_share(&self, saved: NanoUsd, sizes: Sizes, holder: &Usage) -> NanoUsd {
        if sizes.capped > 0 && sizes.sent + sizes.capped == sizes.raw {
            return saved;
        }
        let share = self.scale.tokens(sizes.capped).as_f64() / holder.prompt().as_f64().max(1.0);
        self.price.rates(holder.prompt()).prompt_cost(holder).scaled(share.min(1.0))
    }
}

//! Divides one step's measured tokens and cost among their sources.
//!
//! A prompt has three stretches: its head of tools and system text, the history that the previous step sent too, and
//! what is new. The cache covers a prompt from its start, so each stretch has its own price for a token.

use std::collections::BTreeMap;
use std::iter;
use std::ops::AddAssign;

use super::{Category, Source};
use crate::detect::{Facts, Paid, Step, tool_families};
use crate::model::{CacheBreak, EstimatedTokens, ModelProfile, NanoUsd, PromptFacts, RequestRecord, Share, Tokens};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Portion {
    pub tokens: Tokens,
    pub cost: NanoUsd,
}

/// Empty for a step without usage.
#[derive(Clone, Debug, Default)]
pub struct Split {
    pub prompt: BTreeMap<Source, Portion>,
    pub output: BTreeMap<Source, Portion>,
    /// In billionths of a dollar for each estimated token.
    pub(super) old_token: f64,
    pub(super) new_token: f64,
}

/// A source's estimated tokens in the head, in the old history and in the new.
type Stretches = [f64; 3];

impl Portion {
    pub(super) fn whole(record: &RequestRecord) -> Self {
        Self { tokens: record.usage.unwrap_or_default().total(), cost: record.cost.unwrap_or_default() }
    }
}

impl AddAssign for Portion {
    fn add_assign(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.cost += other.cost;
    }
}

impl Split {
    /// One for each step.
    pub fn of_steps(facts: &Facts) -> Vec<Self> {
        let previous = iter::once(None).chain(facts.steps.iter().map(|step| step.record.prompt.as_ref()));
        facts.steps.iter().zip(previous).map(|(step, previous)| Self::of(step, previous)).collect()
    }

    fn of(step: &Step, previous: Option<&PromptFacts>) -> Self {
        let (record, usage) = (step.record, step.usage.unwrap_or_default());
        let cost = record.cost.unwrap_or_default();
        // A provider may report a cost for a model whose rates we lack. Only their ratios matter here.
        let rates =
            record.rates.filter(|rates| rates.cost(&usage).0 > 0).unwrap_or(ModelProfile::default().usual_ratios);
        let paid = Paid::at(&rates, &usage);
        let output_cost = cost.scaled(paid.output.of(usage.output).as_f64() / rates.cost(&usage).as_f64().max(1.0));
        let prompt_cost = cost - output_cost;

        let sources = sources(step, previous);
        let sizes: Stretches = [0, 1, 2].map(|stretch| sources.values().map(|sizes| sizes[stretch]).sum());
        let scale = usage.prompt().as_f64() / sizes.iter().sum::<f64>();
        let mut start = Tokens::ZERO;
        let prices = sizes.map(|size| {
            let stretch = start..start + Tokens((size * scale).round() as u64);
            start = stretch.end;
            if size > 0.0 { paid.for_stretch(stretch).as_f64() / size } else { 0.0 }
        });
        let weight = |sizes: &Stretches| sizes.iter().zip(prices).map(|(size, price)| size * price).sum::<f64>();
        let to_measured = prompt_cost.as_f64() / weight(&sizes).max(1.0);
        let prompt = sources.into_iter().map(|(source, sizes)| (source, sizes.iter().sum(), weight(&sizes)));

        let (reasoning, rest) = (step.reasoning().as_f64(), (usage.output - step.reasoning()).as_f64());
        let output = [("answers and tool calls", rest), ("reasoning", reasoning)];
        let output = output.map(|(name, size)| (Category::Output.named(name), size, size));
        Self {
            prompt: divide(Portion { tokens: usage.prompt(), cost: prompt_cost }, prompt.collect()),
            output: divide(Portion { tokens: usage.output, cost: output_cost }, output.into()),
            old_token: prices[1] * to_measured,
            new_token: prices[2] * to_measured,
        }
    }
}

fn sources(step: &Step, previous: Option<&PromptFacts>) -> BTreeMap<Source, Stretches> {
    let Some(prompt) = step.record.prompt.as_ref().filter(|prompt| prompt.total().0 > 0) else {
        return BTreeMap::from([(Category::Unattributed.into(), [0.0, 0.0, 1.0])]);
    };
    let before =
        previous.filter(|_| !step.has(CacheBreak::Compacted)).map(|prompt| &prompt.shares[..]).unwrap_or_default();
    let mut sources = BTreeMap::<Source, Stretches>::new();
    for (share, size) in &prompt.shares {
        if *share == Share::ToolDefinitions && !step.tools.is_empty() {
            let families = tool_families(step.tools);
            let sum: EstimatedTokens = families.iter().map(|family| family.tokens()).sum();
            for family in families {
                let source = Category::ToolDefinitions.named(family.pattern.as_deref().unwrap_or("built-in"));
                sources.entry(source).or_default()[0] +=
                    size.as_f64() * family.tokens().as_f64() / sum.as_f64().max(1.0);
            }
            continue;
        }
        let sizes = sources.entry(share.into()).or_default();
        if share.is_system() || *share == Share::ToolDefinitions {
            sizes[0] += size.as_f64();
        } else {
            let had = before.iter().find(|(earlier, _)| earlier == share).map(|(_, size)| *size).unwrap_or_default();
            // A cut can shrink a share in the very step that adds to it.
            let new = (*size - had).max(brought_by_calls(step, share)).min(*size);
            sizes[1] += (*size - new).as_f64();
            sizes[2] += new.as_f64();
        }
    }
    sources
}

fn brought_by_calls(step: &Step, share: &Share) -> EstimatedTokens {
    let sizes = step.record.calls.iter().filter_map(|call| match share {
        Share::Arguments(tool) if *tool == call.tool => Some(call.arguments),
        Share::Results(tool) if *tool == call.tool => Some(call.capped_to.unwrap_or(call.result)),
        _ => None,
    });
    sizes.sum()
}

/// Each source comes with its weight for tokens and its weight for cost.
fn divide(whole: Portion, sources: Vec<(Source, f64, f64)>) -> BTreeMap<Source, Portion> {
    let tokens = shares(whole.tokens.0, sources.iter().map(|source| source.1).collect());
    let costs = shares(whole.cost.0.unsigned_abs(), sources.iter().map(|source| source.2).collect());
    let costs = costs.into_iter().map(|cost| NanoUsd((cost as i64).saturating_mul(whole.cost.0.signum())));
    let portions = tokens.into_iter().zip(costs).map(|(tokens, cost)| Portion { tokens: Tokens(tokens), cost });
    sources.into_iter().map(|(source, ..)| source).zip(portions).collect()
}

/// Whole numbers in proportion to the weights that add up to `whole` exactly. Without any weight the first gets all.
fn shares(whole: u64, weights: Vec<f64>) -> Vec<u64> {
    let (mut left, mut weight_left) = (whole, weights.iter().sum::<f64>());
    let last = weights.iter().rposition(|weight| *weight > 0.0).unwrap_or_default();
    let share = |(index, weight): (usize, f64)| {
        let part = if index >= last { left } else { left.min((left as f64 * weight / weight_left).round() as u64) };
        (left, weight_left) = (left - part, weight_left - weight);
        part
    };
    weights.into_iter().enumerate().map(share).collect()
}

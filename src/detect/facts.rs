//! A session's records as a timeline: its steps, and how long each tool call stayed in the prompt.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::Paid;
use crate::model::{
    CacheBreak, CallRecord, EstimatedTokens, NanoUsd, Note, PromptFacts, RequestKind, RequestRecord, Tokens, Usage,
};

#[derive(Debug)]
pub struct Facts<'a> {
    /// The session's own requests of every kind.
    pub records: Vec<&'a RequestRecord>,
    /// The agent's steps: titles, compactions and our own calls say nothing of how its context grows.
    pub steps: Vec<Step<'a>>,
    pub calls: Vec<Call<'a>>,
    /// The tools that the session or any of its sub-agents called.
    pub called: BTreeSet<&'a str>,
}

#[derive(Debug)]
pub struct Step<'a> {
    pub record: &'a RequestRecord,
    /// `None` when the response reported none, or only zeros.
    pub usage: Option<Usage>,
    /// The tool definitions that it sent.
    pub tools: &'a [(String, EstimatedTokens)],
    /// Reported tokens for each estimated one.
    pub scale: f64,
    /// `None` when the price is unknown, and for a failed attempt, whose whole cost is a finding of its own.
    pub paid: Option<Paid>,
}

#[derive(Debug)]
pub struct Call<'a> {
    pub record: &'a CallRecord,
    /// The steps whose prompts held it.
    pub carried: Range<usize>,
    /// The index of the earlier call that it repeats.
    pub original: Option<usize>,
}

impl<'a> Facts<'a> {
    /// `records` are the session's and its sub-agents', oldest first.
    pub fn of(session: &str, records: &'a [RequestRecord]) -> Self {
        let own: Vec<_> = records.iter().filter(|record| record.session == session).collect();
        let mut tools: &[_] = &[];
        let steps: Vec<_> = (own.iter().filter(|record| record.kind == RequestKind::Step))
            .map(|record| {
                tools = record.prompt.as_ref().and_then(|prompt| prompt.tools.as_deref()).unwrap_or(tools);
                Step::new(record, tools)
            })
            .collect();
        let called = records.iter().flat_map(|record| &record.calls).map(|call| call.tool.as_str()).collect();
        Self { records: own, calls: follow_calls(&steps), steps, called }
    }

    /// The steps that reported usage, each with its index.
    pub fn metered(&self) -> impl DoubleEndedIterator<Item = (usize, &Step<'a>, Usage)> + Clone {
        self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step, step.usage?)))
    }

    /// The steps whose usage is the size of their context, which it is not after several passes over the prompt.
    pub fn sized(&self) -> impl DoubleEndedIterator<Item = (usize, &Step<'a>, Usage)> + Clone {
        self.metered().filter(|(_, step, _)| !step.record.notes.contains(&Note::SeveralPasses))
    }

    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = (usize, &'a PromptFacts)> {
        self.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.record.prompt.as_ref()?)))
    }

    /// From step `first` until the history is next replaced or rewound.
    pub fn stay_from(&self, first: usize) -> Range<usize> {
        let ends = |step: &Step| step.has(CacheBreak::Compacted) || step.has(CacheBreak::Rewound);
        first..(first + 1..self.steps.len()).find(|&index| ends(&self.steps[index])).unwrap_or(self.steps.len())
    }

    /// The price of sending tokens once and then reading them from the cache. What cache misses and long-context
    /// tiers added is left to their own findings.
    pub fn carrying_cost(&self, steps: Range<usize>, tokens: impl Fn(&Step) -> EstimatedTokens) -> Option<NanoUsd> {
        let priced = self.steps.get(steps)?.iter().filter_map(|step| Some((step, step.paid?)));
        let costs = priced.enumerate().map(|(nth, (step, paid))| {
            if nth == 0 { paid.fresh } else { paid.read }.of(tokens(step).assumed().scaled(step.scale))
        });
        costs.reduce(|sum, cost| sum + cost)
    }
}

impl<'a> Step<'a> {
    /// No tokenizer is this far above our estimate, so the rest of a wider gap is not in the parts that we see.
    const LARGEST_SCALE: f64 = 2.5;

    fn new(record: &'a RequestRecord, tools: &'a [(String, EstimatedTokens)]) -> Self {
        let usage = record.usage.filter(|usage| usage.total().0 > 0);
        let ratio =
            usage.zip(record.prompt.as_ref()).map(|(usage, prompt)| usage.prompt().as_f64() / prompt.total().as_f64());
        let scale = ratio.filter(|ratio| ratio.is_normal()).map_or(1.0, |ratio| ratio.min(Self::LARGEST_SCALE));
        Self { record, usage, tools, scale, paid: Paid::at_base_rates(record).filter(|_| !record.failed()) }
    }

    /// As reported, or else as estimated from visible reasoning. Never more than the output that includes it.
    pub fn reasoning(&self) -> Tokens {
        let usage = self.usage.unwrap_or_default();
        if usage.reasoning.0 > 0 { usage.reasoning } else { self.record.estimated_reasoning.assumed() }
            .min(usage.output)
    }

    pub fn breaks(&self) -> &'a [CacheBreak] {
        self.record.prompt.as_ref().map_or(&[], |prompt| &prompt.breaks)
    }

    pub fn has(&self, cause: CacheBreak) -> bool {
        self.breaks().contains(&cause)
    }
}

impl Call<'_> {
    /// The result as the provider got it.
    pub fn result_sent(&self) -> EstimatedTokens {
        self.record.capped_to.unwrap_or(self.record.result)
    }

    pub fn size(&self) -> EstimatedTokens {
        self.record.arguments + self.result_sent()
    }
}

fn follow_calls<'a>(steps: &[Step<'a>]) -> Vec<Call<'a>> {
    let mut calls: Vec<Call> = Vec::new();
    // By position, the index of each call that is still in the prompt.
    let mut present = BTreeMap::<usize, usize>::new();
    let mut last_rewind = 0;
    for (now, step) in steps.iter().enumerate() {
        let mut gone = if step.has(CacheBreak::Compacted) { std::mem::take(&mut present) } else { BTreeMap::new() };
        gone.extend(
            step.record.cuts.iter().flat_map(|cut| &cut.removed_calls).filter_map(|at| present.remove_entry(at)),
        );
        for index in gone.into_values() {
            calls[index].carried.end = now;
        }
        if step.has(CacheBreak::Rewound) {
            last_rewind = now;
        }
        // How far an undo went shows only when a new call takes the place of an old one.
        let first_new = step.record.calls.iter().map(|call| call.position).min();
        for index in first_new.map(|position| present.split_off(&position)).unwrap_or_default().into_values() {
            let carried = &mut calls[index].carried;
            carried.end = if last_rewind > carried.start { last_rewind } else { now };
        }
        for record in &step.record.calls {
            let original = record.repeats.and_then(|position| present.get(&position)).copied();
            present.insert(record.position, calls.len());
            calls.push(Call { record, carried: now..steps.len(), original });
        }
    }
    calls
}

//! Tells the story of a session as the records that a proxy would leave of it.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use spanknsave::model::*;
use spanknsave::report::Report;

pub const RATES: Rates = Rates {
    input: Rate(3.0),
    output: Rate(15.0),
    cache_read: Rate(0.3),
    cache_write: Rate(3.75),
    cache_write_long: Rate(6.0),
};

/// Each step's prompt extends the one before and reads it from the cache, unless the story says otherwise.
#[derive(Clone)]
pub struct Chat {
    pub records: Vec<RequestRecord>,
}

impl Chat {
    /// One step, an hour ago, with 6,000 tokens of system text and 1,000 of tools.
    pub fn new(session: &str) -> Self {
        let shares = [(Share::ToolDefinitions, 1_000), (Share::System, 6_000), (Share::User, 50)];
        let prompt = PromptFacts {
            shares: shares.map(|(share, tokens)| (share, EstimatedTokens(tokens))).into(),
            user_prompt: EstimatedTokens(50),
            tools: Some(vec![("read".into(), EstimatedTokens(1_000))]),
            breaks: vec![CacheBreak::FirstStep],
            ..PromptFacts::default()
        };
        let first = RequestRecord { prompt: Some(prompt), rates: Some(RATES), ..record(session) };
        Self { records: vec![first] }.reading(0)
    }

    /// A step that brings the result of one call.
    pub fn calls(mut self, tool: &str, result: u64) -> Self {
        let previous = self.records.last().unwrap().clone();
        let position = self.records.iter().map(|record| record.calls.len()).sum();
        let mut prompt = PromptFacts { tools: None, breaks: vec![], ..previous.prompt.clone().unwrap() };
        let cached = prompt.total().0;
        grow(&mut prompt, Share::Arguments(tool.into()), 20);
        grow(&mut prompt, Share::Results(tool.into()), result);
        let calls = vec![CallRecord { arguments: EstimatedTokens(20), ..call(position, tool, result) }];
        let (at, prompt) = (previous.at + SignedDuration::from_secs(10), Some(prompt));
        self.records.push(RequestRecord { at, prompt, calls, notes: vec![], cuts: vec![], ..previous });
        self.reading(cached)
    }

    pub fn works(self, steps: usize) -> Self {
        (0..steps).fold(self, |chat, _| chat.calls("read", 500))
    }

    /// The last step read only this much from the cache.
    pub fn reading(self, cached: u64) -> Self {
        self.last(|record| {
            let written = record.prompt.as_ref().unwrap().total().0 - cached;
            let (cache_read, cache_write) = (Tokens(cached), Tokens(written));
            record.usage = Some(Usage { cache_read, cache_write, output: Tokens(100), ..Usage::default() });
        })
    }

    /// The last step read nothing from the cache.
    pub fn missing(self, causes: &[CacheBreak]) -> Self {
        self.reading(0).last(|record| record.prompt.as_mut().unwrap().breaks = causes.to_vec())
    }

    /// Call it before any further step.
    pub fn offering(self, tools: &[(&str, u64)]) -> Self {
        let offer = |record: &mut RequestRecord| {
            let prompt = record.prompt.as_mut().unwrap();
            for &(name, tokens) in tools {
                prompt.tools.as_mut().unwrap().push((name.into(), EstimatedTokens(tokens)));
                grow(prompt, Share::ToolDefinitions, tokens);
            }
        };
        self.last(offer).reading(0)
    }

    /// Changes the last record, and prices it again.
    pub fn last(mut self, change: impl FnOnce(&mut RequestRecord)) -> Self {
        let record = self.records.last_mut().unwrap();
        change(record);
        record.cost = record.rates.zip(record.usage).map(|(rates, usage)| rates.cost(&usage));
        self
    }

    pub fn last_call(self, change: impl FnOnce(&mut CallRecord)) -> Self {
        self.last(|record| change(&mut record.calls[0]))
    }

    pub fn all(mut self, change: impl FnMut(&mut RequestRecord)) -> Self {
        self.records.iter_mut().for_each(change);
        self
    }

    pub fn in_project(self, project: &Path) -> Self {
        self.all(|record| record.project = Some(project.to_owned()))
    }

    pub fn under(self, parent: &str) -> Self {
        self.all(|record| record.parent = Some(parent.into()))
    }

    pub fn cost(&self) -> NanoUsd {
        Totals::of(&self.records).cost
    }

    pub fn report(&self, settings: &Settings) -> Report {
        Report::of(&self.records[0].session, &self.records, settings, Timestamp::now())
    }
}

/// A step with no usage, price or prompt.
pub fn record(session: &str) -> RequestRecord {
    RequestRecord {
        at: Timestamp::now() - SignedDuration::from_hours(1),
        duration_ms: 900,
        session: session.into(),
        parent: None,
        project: None,
        client: Client::OpenCode1,
        provider: "anthropic".into(),
        billing: Billing::PerToken,
        dialect: Dialect::Anthropic,
        model: "sonnet".into(),
        kind: RequestKind::Step,
        mode: Mode::Suggest,
        mode_flag: None,
        retry: false,
        status: Some(200),
        ending: Ending::Complete,
        stop: Some(Stop::ToolCalls),
        usage: None,
        estimated_reasoning: EstimatedTokens::ZERO,
        cost: None,
        cost_is_reported: false,
        rates: None,
        base_rates: None,
        context_limit: Some(Tokens(200_000)),
        saved: None,
        would_save: None,
        prompt: None,
        calls: vec![],
        cuts: vec![],
        notes: vec![],
    }
}

pub fn call(position: usize, tool: &str, result: u64) -> CallRecord {
    CallRecord {
        id: format!("call_{position}"),
        position,
        tool: tool.into(),
        kind: if tool == "read" { ToolKind::Read } else { ToolKind::Other },
        arguments: EstimatedTokens::ZERO,
        result: EstimatedTokens(result),
        capped_to: None,
        failed: false,
        repeats: None,
        fetched_back: false,
        changed_files: vec![],
    }
}

/// A cut that removed the calls at these positions.
pub fn cut(at: Timestamp, removed_calls: &[usize]) -> CutRecord {
    CutRecord {
        at,
        reason: CutReason::CarryingCost,
        before: EstimatedTokens(50_000),
        after: EstimatedTokens(20_000),
        stages: vec![(Stage::ToolsOld, EstimatedTokens(30_000))],
        rewritten: EstimatedTokens(10_000),
        price: None,
        saves_per_request: None,
        removed_calls: removed_calls.to_vec(),
    }
}

fn grow(prompt: &mut PromptFacts, share: Share, tokens: u64) {
    match prompt.shares.iter_mut().find(|(known, _)| *known == share) {
        Some((_, size)) => *size += EstimatedTokens(tokens),
        None => prompt.shares.push((share, EstimatedTokens(tokens))),
    }
}

//! Describes a step for the ledger, in counts and labels.

use std::path::PathBuf;

use foldhash::{HashMap, HashMapExt};

use super::state::Sent;
use crate::model::{Author, CacheBreak, CallRecord, Client, Digest, EstimatedTokens, PromptFacts, Share, word_label};
use crate::opencode::prompt::{project_named_in, sections};
use crate::prune::{Call, Scene};
use crate::wire::request::{Fate, Head, PartKind, Side, Size};

/// What the system text says, read once for as long as it stays the same.
#[derive(Default)]
pub(super) struct SystemText {
    digest: Digest,
    pub project: Option<PathBuf>,
    chars: Vec<(Share, u64)>,
}

impl SystemText {
    pub fn read(&mut self, head: &Head, client: Client) -> &Self {
        if self.digest != head.system_digest {
            let chars =
                sections(&head.system).into_iter().map(|(share, text)| (share, Size::of_text(text.as_bytes()).chars));
            *self = Self {
                digest: head.system_digest,
                project: project_named_in(&head.system, client),
                chars: chars.collect(),
            };
        }
        self
    }
}

pub(super) fn prompt(
    scene: &Scene<'_>,
    fates: &[Fate],
    system: &SystemText,
    previous: Option<Sent>,
    left_out: EstimatedTokens,
    breaks: Vec<CacheBreak>,
) -> PromptFacts {
    let head = scene.request.head;
    let tools = || head.tools.iter().map(|(name, size)| (word_label(name), estimate(scene, size.chars))).collect();
    let mut chars = system.chars.clone();
    chars.push((Share::ToolDefinitions, head.tools.iter().map(|(_, size)| size.chars).sum()));
    chars.extend(conversation_chars(scene, fates));
    chars.sort();
    let shares = chars
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0.clone(), estimate(scene, same.iter().map(|it| it.1).sum())));
    PromptFacts {
        shares: shares.filter(|(_, tokens)| tokens.0 > 0).collect(),
        user_prompt: estimate(scene, newest_prompt_chars(scene)),
        tools: previous.is_none_or(|sent| sent.tools != head.tools_digest).then(tools),
        left_out,
        breaks,
    }
}

/// The calls whose results no earlier request carried.
pub(super) fn new_calls(scene: &Scene<'_>, previous: Option<Sent>, session: &str) -> Vec<CallRecord> {
    let (request, calls) = (scene.request, &scene.outline.calls);
    let first = match previous {
        None => 0,
        Some(sent) if request.starts_with(sent.history) => sent.history.parts,
        // After a compaction or an undo, only results at the very end can be new.
        Some(_) => scene
            .outline
            .steps
            .last()
            .filter(|step| step.parts.end == request.parts.len())
            .map_or(usize::MAX, |it| it.parts.start),
    };
    let new = calls.iter().rev().take_while(|call| call.result >= first).count();
    let new = &calls[calls.len() - new..];
    let mut originals: HashMap<Digest, usize> = new.iter().map(|call| (call.identity, call.part)).rev().collect();
    for call in calls.iter().rev().filter(|call| call.repeated_later && !scene.plan.is_gone(call.result)) {
        originals.entry(call.identity).and_modify(|first| *first = call.part);
    }
    let repeats = |call: &Call| {
        originals.get(&call.identity).copied().filter(|&first| first < call.part && !scene.plan.is_removed(first))
    };
    new.iter().map(|call| record(scene, call, repeats(call), session)).collect()
}

fn record(scene: &Scene<'_>, call: &Call, repeats: Option<usize>, session: &str) -> CallRecord {
    let (arguments, result) = (&scene.request.parts[call.part], &scene.request.parts[call.result]);
    let sent = scene.plan.fate(call.result).size_of(result).filter(|_| !scene.plan.is_gone(call.result));
    let changed = call.action.files.iter().filter(|_| call.changes_files());
    CallRecord {
        id: if let PartKind::Call { id, .. } = &arguments.kind { word_label(id) } else { String::new() },
        position: call.part,
        tool: word_label(&call.tool),
        kind: call.action.kind,
        arguments: estimate(scene, arguments.size.chars),
        result: estimate(scene, result.size.chars),
        capped_to: sent.filter(|sent| sent.chars < result.size.chars).map(|sent| estimate(scene, sent.chars)),
        failed: call.action.failed,
        repeats,
        fetched_back: scene.plan.is_fetch_back(scene.outline, call),
        changed_files: changed.map(|file| Digest::of([session, &scene.relative(file)]).number()).collect(),
    }
}

fn conversation_chars(scene: &Scene<'_>, fates: &[Fate]) -> Vec<(Share, u64)> {
    let (parts, outline) = (scene.request.parts, scene.outline);
    let sent = |part: usize| fates.get(part).unwrap_or(&Fate::Kept).size_of(&parts[part]).map_or(0, |size| size.chars);
    let (mut user, mut assistant, mut reasoning, mut attachments, mut notices) = (0, 0, 0, 0, 0);
    for (at, part) in parts.iter().enumerate() {
        match (&part.kind, part.side) {
            (PartKind::Text, Side::Assistant) => assistant += sent(at),
            (PartKind::Text, _) => user += sent(at),
            (PartKind::Reasoning { .. }, _) => reasoning += sent(at),
            (PartKind::Opaque | PartKind::Reference, _) => attachments += sent(at),
            (PartKind::Call { .. } | PartKind::Result { .. }, _) => {}
        }
    }
    let mut by_tool: HashMap<&str, (u64, u64)> = HashMap::new();
    for call in outline.calls.iter().filter(|call| sent(call.part) > 0) {
        let (arguments, results) = by_tool.entry(&call.tool).or_default();
        *arguments += sent(call.part);
        *if scene.plan.is_notice(call.result) { &mut notices } else { results } += sent(call.result);
    }
    let mut chars = Vec::new();
    for (part, author) in &outline.texts {
        if let Author::Instructions(path) = author {
            user -= sent(*part);
            chars.push((Share::LoadedInstructions(path.clone()), sent(*part)));
        }
    }
    for (tool, (arguments, results)) in by_tool {
        chars.extend([(Share::Arguments(word_label(tool)), arguments), (Share::Results(word_label(tool)), results)]);
    }
    chars.extend([
        (Share::User, user),
        (Share::Assistant, assistant),
        (Share::Reasoning, reasoning),
        (Share::Attachments, attachments),
        (Share::Notices, notices),
    ]);
    chars
}

/// All that the user wrote between two steps counts as one prompt.
fn newest_prompt_chars(scene: &Scene<'_>) -> u64 {
    let steps = &scene.outline.steps;
    let mut typed = scene
        .outline
        .texts
        .iter()
        .rev()
        .filter(|(_, author)| *author == Author::User)
        .map(|(part, _)| *part)
        .peekable();
    let newest = typed.peek().copied().unwrap_or(0);
    let since = steps[..steps.partition_point(|step| step.parts.end <= newest)].last().map_or(0, |step| step.parts.end);
    typed.take_while(|&part| part >= since).map(|part| scene.request.parts[part].size.chars).sum()
}

fn estimate(scene: &Scene<'_>, chars: u64) -> EstimatedTokens {
    EstimatedTokens::of_chars(chars, scene.settings.chars_per_token_estimate)
}

//! A history as steps, turns and calls, kept up to date as it grows.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashMapExt};

use super::names::Mentions;
use crate::model::{Action, Anchor, Author, Digest, ToolKind, Vocabulary};
use crate::wire::request::{PartKind, Request, Side, scalar_members};

/// Shorter lines, such as a closing brace, say nothing about which file or version they belong to.
const TELLING_LINE: usize = 16;

#[derive(Default)]
pub struct Outline {
    pub steps: Vec<Step>,
    pub calls: Vec<Call>,
    /// Each text on the user's side, by part.
    pub texts: Vec<(usize, Author)>,
    /// The number of the turn in progress.
    pub turn: usize,
    pub(super) mentions: Mentions,
    covers: Anchor,
    /// Up to the end of the last step.
    stepped: Anchor,
    /// By the part of a call or of its result.
    call_by_part: HashMap<usize, usize>,
    /// The last call that showed each line of a file.
    line_holders: HashMap<u32, u32>,
    last_by_identity: HashMap<Digest, usize>,
    last_step_by_file: HashMap<String, usize>,
}

/// One reply of the model, with the results of its calls.
pub struct Step {
    pub parts: Range<usize>,
    /// Indices into [`Outline::calls`]. A step without calls is a final answer.
    pub calls: Range<usize>,
    /// A turn begins where the user writes.
    pub turn: usize,
    /// It holds something that we do not understand, such as a call without its result, so it is left alone.
    pub frozen: bool,
}

pub struct Call {
    pub step: usize,
    pub part: usize,
    pub result: usize,
    pub tool: String,
    pub action: Action,
    /// Of its tool, its arguments in any order of keys, and its result.
    pub identity: Digest,
    pub repeated_later: bool,
    /// The earlier call that had shown most of what this one shows.
    pub echoes: Option<usize>,
    lines: u32,
    /// How many of its lines no later call has shown.
    own_lines: u32,
}

impl Call {
    /// The share of its file's text that only this call still shows.
    pub fn own_share(&self) -> f64 {
        if self.lines == 0 { 1.0 } else { f64::from(self.own_lines) / f64::from(self.lines) }
    }

    pub fn changes_files(&self) -> bool {
        matches!(self.action.kind, ToolKind::Edit | ToolKind::Write) && !self.action.failed
    }
}

impl Outline {
    pub fn update(&mut self, request: &Request<'_>, vocabulary: &impl Vocabulary) {
        if !request.starts_with(self.covers) {
            self.drop_closing_texts();
        }
        let last = self.steps.last().filter(|step| step.parts.end == self.covers.parts);
        let continues_a_step = last.zip(request.parts.get(self.covers.parts)).is_some_and(|(step, next)| {
            let lacks_results = step.frozen || step.calls.is_empty();
            matches!(next.kind, PartKind::Result { .. }) || (lacks_results && next.side == Side::Assistant)
        });
        if continues_a_step || !request.starts_with(self.covers) {
            *self = Self::default();
        }
        let mut at = self.covers.parts;
        while let Some(part) = request.parts.get(at) {
            if part.side == Side::Assistant {
                at = self.add_step(request, at, vocabulary);
                continue;
            }
            if part.side == Side::User && part.kind == PartKind::Text {
                let author = vocabulary.author(&request.text(at));
                self.turn +=
                    usize::from(author == Author::User && self.steps.last().is_some_and(|it| it.turn == self.turn));
                self.texts.push((at, author));
            }
            at += 1;
        }
        self.covers = request.whole();
        self.stepped = self.steps.last().and_then(|step| request.anchor(step.parts.end)).unwrap_or_default();
        self.mentions.cover(self.covers.parts);
    }

    /// The last step that read or changed any of this call's files.
    pub fn last_use(&self, call: &Call) -> usize {
        let uses = call.action.files.iter().filter_map(|file| self.last_step_by_file.get(file_key(file)));
        uses.copied().max().unwrap_or(call.step)
    }

    /// The first part of a step, or the end of the history for a step past the last.
    pub fn start_of(&self, step: usize) -> usize {
        self.steps.get(step).map_or(self.covers.parts, |step| step.parts.start)
    }

    /// The call to which a part belongs, as its call or its result.
    pub fn call_at(&self, part: usize) -> Option<&Call> {
        self.call_by_part.get(&part).map(|&call| &self.calls[call])
    }

    /// Roughly the bytes of memory that it holds.
    pub fn footprint(&self) -> usize {
        // The subject is about as long as the files' names, and there are two copies of those.
        let texts = self.calls.iter().map(|call| call.tool.len() + 3 * call.action.subject.len());
        texts.sum::<usize>()
            + self.calls.len() * 3 * size_of::<Call>()
            + self.line_holders.capacity() * 9
            + self.mentions.footprint()
    }

    /// Goes back to the end of the last step, so that a prompt that is typed again costs no reading of all before it.
    fn drop_closing_texts(&mut self) {
        self.covers = self.stepped;
        self.texts.retain(|(part, _)| *part < self.stepped.parts);
        self.turn = self.steps.last().map_or(0, |step| step.turn);
        self.mentions.cover(self.stepped.parts);
    }

    /// Returns the part after the step.
    fn add_step(&mut self, request: &Request<'_>, start: usize, vocabulary: &impl Vocabulary) -> usize {
        let parts = request.parts;
        let reply_end = start + parts[start..].iter().take_while(|part| part.side == Side::Assistant).count();
        let is_result = |part: &&crate::wire::request::Part| matches!(part.kind, PartKind::Result { .. });
        let end = reply_end + parts[reply_end..].iter().take_while(is_result).count();

        // Ids may repeat or be missing, so each call takes the first free result with its id.
        let mut results: HashMap<&str, Vec<usize>> = HashMap::new();
        for at in (reply_end..end).rev() {
            if let PartKind::Result { id, .. } = &parts[at].kind {
                results.entry(id).or_default().push(at);
            }
        }
        let (first_call, mut frozen) = (self.calls.len(), false);
        for (at, part) in (start..reply_end).zip(&parts[start..]) {
            match &part.kind {
                PartKind::Call { id, tool } => match results.get_mut(id.as_str()).and_then(Vec::pop) {
                    Some(result) => self.add_call(request, tool, at, result, vocabulary),
                    None => frozen = true,
                },
                PartKind::Text | PartKind::Reasoning { .. } => {}
                _ => frozen = true,
            }
        }
        frozen |= results.values().any(|unclaimed| !unclaimed.is_empty());
        self.steps.push(Step { parts: start..end, calls: first_call..self.calls.len(), turn: self.turn, frozen });
        end
    }

    fn add_call(
        &mut self,
        request: &Request<'_>,
        tool: &str,
        part: usize,
        result: usize,
        vocabulary: &impl Vocabulary,
    ) {
        let (index, step) = (self.calls.len(), self.steps.len());
        let (arguments, output) = (request.text(part), request.text(result));
        let members = scalar_members(&arguments);
        let mut action = vocabulary.action(tool, &members, &output);
        action.failed |= matches!(request.parts[result].kind, PartKind::Result { failed: true, .. });

        let identity =
            Digest::of([tool.as_bytes(), canonical(arguments).as_bytes(), request.parts[result].digest.as_ref()]);
        let twin = self.last_by_identity.insert(identity, index);
        twin.inspect(|&twin| self.calls[twin].repeated_later = true);
        for file in &action.files {
            self.last_step_by_file.insert(file_key(file).to_owned(), step);
        }
        let shows_files = !action.files.is_empty() && !action.failed;
        let tool = tool.to_owned();
        let call = Call {
            step,
            part,
            result,
            tool,
            action,
            identity,
            repeated_later: false,
            echoes: twin,
            lines: 0,
            own_lines: 0,
        };
        self.calls.push(call);
        self.call_by_part.extend([(part, index), (result, index)]);
        if shows_files {
            self.take_lines(
                index,
                members.iter().map(|(_, value)| value).chain([&output]).flat_map(|text| text.lines()),
            );
        }
    }

    fn take_lines<'a>(&mut self, index: usize, lines: impl Iterator<Item = &'a str>) {
        let mut taken_from: HashMap<usize, u32> = HashMap::new();
        let mut count = 0;
        for line in lines.map(without_gutter).filter(|line| line.len() >= TELLING_LINE) {
            let holder = self.line_holders.insert(FixedState::default().hash_one(line) as u32, index as u32);
            let holder = holder.map(|holder| holder as usize);
            count += u32::from(holder != Some(index));
            if let Some(earlier) = holder.filter(|&holder| holder != index) {
                self.calls[earlier].own_lines -= 1;
                *taken_from.entry(earlier).or_default() += 1;
            }
        }
        let main_source = taken_from.into_iter().filter(|&(_, taken)| taken * 2 > count).map(|(call, _)| call).next();
        let call = &mut self.calls[index];
        (call.lines, call.own_lines, call.echoes) = (count, count, main_source.or(call.echoes));
    }
}

/// One file is named by absolute and by relative paths, which agree in their last two components.
fn file_key(path: &str) -> &str {
    path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
}

/// A line without the number that a read, or the sign that a patch, puts before it.
fn without_gutter(line: &str) -> &str {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let separators: &[char] = if after_number.len() < line.len() { &[':', '|', '\t'] } else { &['+', '-'] };
    after_number.strip_prefix(separators).unwrap_or(line).trim()
}

fn canonical(arguments: String) -> String {
    serde_json::from_str::<serde_json::Value>(&arguments).map_or(arguments, |mut value| {
        value.sort_all_objects();
        value.to_string()
    })
}

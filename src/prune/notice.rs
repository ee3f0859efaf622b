//! What the model is told about the calls that were removed.

use std::borrow::Borrow;
use std::fmt::Write;

use foldhash::HashSet;

use super::draft::Draft;
use super::names::Names;
use super::shorten::clip;
use super::{Call, Scene, archive};
use crate::model::{Summary, ToolKind};
use crate::wire::request::{Fate, PartKind};

const BATCH_OPENING: &str = "[spanknsave: The tool calls below";

/// In bytes.
const SUBJECT_LENGTH: usize = 120;
const REMARK_LENGTH: usize = 160;
const FILE_LIST_LENGTH: usize = 600;
const NAME_LIST_LENGTH: usize = 2_500;

const NAMES_IN_A_LINE: usize = 8;

/// The calls that share one notice.
pub struct Batch<'a> {
    pub scene: &'a Scene<'a>,
    pub draft: &'a Draft<'a>,
    pub names: &'a Names<'a>,
    /// These get an index: their files and names.
    pub old: &'a [&'a Call],
    /// These get a line each.
    pub recent: &'a [&'a Call],
    pub summary: Option<&'a Summary>,
}

/// Stands for one result.
pub fn stub(scene: &Scene<'_>, call: &Call) -> String {
    let outcome = if call.action.failed { "This call failed. Its" } else { "This" };
    format!(
        "[spanknsave: {outcome} output was left out to save space. It is saved in {} ]",
        archive::path_of(scene, call)
    )
}

/// Whether the notice in a result's place stands for that result alone.
pub fn is_stub(scene: &Scene<'_>, call: &Call) -> bool {
    matches!(scene.plan.fate(call.result), Fate::Replaced(notice) if !notice.text.starts_with(BATCH_OPENING))
}

impl Batch<'_> {
    pub fn text(&self) -> String {
        let mut text = format!(
            "{BATCH_OPENING} ran, and were left out to save space. Their effects remain. Read or grep {} for their full text.]",
            archive::folder_path(self.scene),
        );
        if let Some(summary) = self.summary {
            let _ = write!(
                text,
                "\nA model's summary of the conversation, written later than this call:\n{}",
                summary.text
            );
        }
        self.write_index(&mut text);
        for (index, call) in self.recent.iter().enumerate() {
            let opens_step = index == 0 || self.recent[index - 1].step != call.step;
            self.write_line(&mut text, call, opens_step);
        }
        text
    }

    fn write_index(&self, text: &mut String) {
        let (Some(first), Some(last)) = (self.old.first(), self.old.last()) else { return };
        let _ = write!(text, "\n{} older calls. Old answers keep only their opening.", self.old.len());
        let mut listed = HashSet::default();
        for (label, changed) in [("Files changed", true), ("Files read", false)] {
            let calls = self.old.iter().rev().filter(|call| call.changes_files() == changed && !call.action.failed);
            let files = calls.flat_map(|call| &call.action.files).map(|file| self.scene.relative(file));
            write_list(
                text,
                label,
                &Vec::from_iter(files.filter(|file| listed.insert(file.clone()))),
                FILE_LIST_LENGTH,
            );
        }
        let parts = self.scene.outline.start_of(first.step)..self.scene.outline.steps[last.step].parts.end;
        write_list(text, "Names seen", &self.names.best([parts]), NAME_LIST_LENGTH);
    }

    fn write_line(&self, text: &mut String, call: &Call, opens_step: bool) {
        let request = self.scene.request;
        let step = &self.scene.outline.steps[call.step];
        let is_prose = |&part: &usize| matches!(request.parts[part].kind, PartKind::Text | PartKind::Reasoning { .. });
        let prose = if opens_step { step.parts.clone() } else { 0..0 }.filter(is_prose);
        for part in
            prose.clone().filter(|&part| request.parts[part].kind == PartKind::Text && self.draft.is_removed(part))
        {
            let _ = write!(text, "\n(assistant: {})", clip(&request.text(part), REMARK_LENGTH));
        }
        let subject = clip(&self.scene.relative(&call.action.subject), SUBJECT_LENGTH);
        let _ = write!(text, "\n{} {} {subject}", archive::name_of(call), call.tool);
        let output = request.text(call.result);
        if call.action.failed {
            let _ = write!(text, " | failed: {}", clip(&output, SUBJECT_LENGTH));
        } else if call.action.kind == ToolKind::Shell && call.action.files.is_empty() {
            let last_line = output.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            let _ = write!(text, " | last line: {}", clip(last_line, SUBJECT_LENGTH / 2));
        }
        let mut names = self.names.best(prose.chain([call.part, call.result]).map(|part| part..part + 1));
        names.truncate(NAMES_IN_A_LINE);
        if !names.is_empty() {
            let _ = write!(text, " | names: {}", names.join(" "));
        }
    }
}

/// Lists as many items as fit in `room` bytes, and says how many did not.
fn write_list(text: &mut String, label: &str, items: &[impl Borrow<str>], room: usize) {
    let mut used = 0;
    let fitting = items.iter().take_while(|item| {
        used += (*item).borrow().len() + 1;
        used <= room
    });
    let (listed, rest) = items.split_at(fitting.count());
    if !listed.is_empty() {
        let _ = write!(text, "\n{label}: {}", listed.join(" "));
    }
    if !listed.is_empty() && !rest.is_empty() {
        let _ = write!(text, " (and {} more)", rest.len());
    }
}

//! What the model is told about the calls that were removed.

use std::fmt::Write;

use foldhash::HashSet;

use super::draft::Draft;
use super::names::{Name, Names};
use super::shorten::clip;
use super::{Call, Scene, archive, tune};
use crate::model::{Summary, ToolKind};
use crate::wire::request::PartKind;

const SUBJECT_LENGTH: usize = 120;
const REMARK_LENGTH: usize = 160;

/// The calls that share one notice.
pub struct Batch<'a> {
    pub scene: &'a Scene<'a>,
    pub draft: &'a Draft<'a>,
    pub names: &'a Names,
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

impl Batch<'_> {
    pub fn text(&self) -> String {
        let mut text = format!(
            "[spanknsave: To save space, the tool calls below and their output were left out of this conversation. \
             They all ran, and the project is as they left it. Read or grep {} for their full text.]",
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
        let _ = write!(text, "\n{} older calls. Long answers of their turns keep only their opening.", self.old.len());
        let mut listed = HashSet::default();
        for (label, changed) in [("Files changed", true), ("Files read", false)] {
            let calls = self.old.iter().rev().filter(|call| call.changes_files() == changed && !call.action.failed);
            let files = calls.flat_map(|call| &call.action.files).map(|file| self.scene.relative(file));
            write_list(text, label, files.filter(|file| listed.insert(file.clone())), tune("IF", 800.0) as usize);
        }
        let parts = self.scene.outline.start_of(first.step)..self.scene.outline.steps[last.step].parts.end;
        let names = self.names.best([parts]).into_iter().filter(|name| name.rank >= tune("IR", 0.005));
        write_list(text, "Names seen", names.map(|name| name.text.clone()), tune("IN", 6000.0) as usize);
    }

    fn write_line(&self, text: &mut String, call: &Call, opens_step: bool) {
        let request = self.scene.request;
        let step = &self.scene.outline.steps[call.step];
        let is_prose = |&part: &usize| matches!(request.parts[part].kind, PartKind::Text | PartKind::Reasoning { .. });
        let prose = step.parts.clone().filter(|_| opens_step).filter(is_prose);
        for part in
            prose.clone().filter(|&part| request.parts[part].kind == PartKind::Text && self.draft.is_removed(part))
        {
            let _ =
                write!(text, "\n(assistant: {})", clip(&request.text(part), tune("RL", REMARK_LENGTH as f64) as usize));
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
        let names = self.names.best(prose.chain([call.part, call.result]).map(|part| part..part + 1));
        let names: Vec<&str> =
            names.iter().take(tune("LN", 16.0) as usize).map(|name: &&Name| name.text.as_str()).collect();
        if !names.is_empty() {
            let _ = write!(text, " | names: {}", names.join(" "));
        }
    }
}

/// Lists as many items as fit in `room` bytes, and says how many did not.
fn write_list(text: &mut String, label: &str, items: impl Iterator<Item = String>, room: usize) {
    let items: Vec<String> = items.collect();
    let mut used = 0;
    let fitting = items.iter().take_while(|item| {
        used += item.len() + 1;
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

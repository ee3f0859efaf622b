//! The files that hold what a cut removed. They follow from the cut and the history, so lost ones can be made again.

use std::fmt::Write;

use super::{Call, Scene};
use crate::model::{ArchiveFile, Change, Cut, Digest};
use crate::wire::request::{Side, scalar_members};

/// One file for each call, and one for all the words and reasoning. Only those with a wanted name are made.
pub fn files(scene: &Scene<'_>, cut: &Cut, is_wanted: impl Fn(&str) -> bool) -> Vec<ArchiveFile> {
    let file = |name: String, text: &dyn Fn() -> String| {
        is_wanted(&name).then(|| ArchiveFile { folder: cut.folder.clone(), name, text: text() })
    };
    let (mut files, mut prose) = (Vec::new(), String::new());
    for edit in cut.edits.iter().filter(|edit| !matches!(edit.change, Change::Annotate(_))) {
        let Some(part) = scene.request.parts.get(edit.part) else { continue };
        match scene.outline.call_at(edit.part) {
            Some(call) if call.result == edit.part => files.extend(file(name_of(call), &|| text_of(scene, call))),
            Some(_) => {}
            None if part.side == Side::Assistant => {
                let label = if part.is_reasoning() { "reasoning" } else { "assistant" };
                let _ = write!(prose, "--- {label} ---\n{}\n\n", scene.request.text(edit.part));
            }
            None => files.extend(file(name(part.digest), &|| scene.request.text(edit.part))),
        }
    }
    if !prose.is_empty() {
        files.extend(file(format!("said-{}", name(Digest::of([&prose]))), &|| prose.clone()));
    }
    files
}

pub fn folder_path(scene: &Scene<'_>) -> String {
    scene.archive.join(scene.folder()).display().to_string()
}

pub fn path_of(scene: &Scene<'_>, call: &Call) -> String {
    scene.archive.join(scene.folder()).join(name_of(call)).display().to_string()
}

/// Where the whole of a result, or of a text on the user's side, is kept.
pub fn path_of_part(scene: &Scene<'_>, part: usize) -> String {
    let name = scene.outline.call_at(part).map_or_else(|| name(scene.request.parts[part].digest), name_of);
    scene.archive.join(scene.folder()).join(name).display().to_string()
}

pub fn name_of(call: &Call) -> String {
    name(call.identity)
}

fn name(digest: Digest) -> String {
    format!("{}.txt", digest.short())
}

/// Arguments are written out as text where they can be, so that a search finds code as it stands in the file.
fn text_of(scene: &Scene<'_>, call: &Call) -> String {
    let arguments = scene.request.text(call.part);
    let members = scalar_members(&arguments);
    let is_flat = serde_json::from_str::<serde_json::Map<_, _>>(&arguments).is_ok_and(|all| all.len() == members.len());
    let mut text = format!("--- call: {} ---\n", call.tool);
    if is_flat {
        text.extend(members.iter().map(|(key, value)| format!("{key}: {value}\n")));
    } else {
        let _ = writeln!(text, "{arguments}");
    }
    let _ = write!(
        text,
        "--- {} ---\n{}",
        if call.action.failed { "error" } else { "result" },
        scene.request.text(call.result)
    );
    text
}

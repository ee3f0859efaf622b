//! What was out of the ordinary in a session's requests.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Ending, Note, RequestRecord};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReportNote {
    pub code: &'static str,
    /// How many requests it applies to.
    pub requests: usize,
    pub text: &'static str,
}

/// In order of first appearance.
pub fn of(records: &[RequestRecord]) -> Vec<ReportNote> {
    let mut notes = Vec::<ReportNote>::new();
    let of_record =
        |record: &RequestRecord| record.notes.iter().map(wording).chain(outcome(record)).collect::<Vec<_>>();
    for (code, text) in records.iter().flat_map(of_record) {
        match notes.iter_mut().find(|note| note.code == code) {
            Some(note) => note.requests += 1,
            None => notes.push(ReportNote { code, requests: 1, text }),
        }
    }
    notes
}

fn outcome(record: &RequestRecord) -> Option<(&'static str, &'static str)> {
    match (record.ending, record.usage) {
        (Ending::Failed, _) => Some(("failed", "the provider answered with an error")),
        (Ending::UpstreamBroke, _) => Some(("upstreamBroke", "the provider could not be reached, or cut the stream")),
        (Ending::ClientAborted, _) => {
            Some(("aborted", "cancelled by the client, so more may be billed than was reported"))
        }
        (Ending::Complete, None) => Some(("noUsage", "the response reported no usage, so its cost is not counted")),
        (Ending::Complete, Some(_)) => None,
    }
}

fn wording(note: &Note) -> (&'static str, &'static str) {
    match note {
        Note::NotUnderstood => ("notUnderstood", "the body was not understood, and went out as it came"),
        Note::TooLarge => ("tooLarge", "the body was too large to edit, and went out as it came"),
        Note::HistoryOnServer => ("historyOnServer", "the provider keeps the history, so there was nothing to prune"),
        Note::OutputCapped => ("outputCapped", "the output limit was lowered to maxOutputTokens"),
        Note::ReasoningDropped(_) => ("reasoningDropped", "the provider left out earlier reasoning"),
        Note::EditRefused => ("editRefused", "the provider refused our edit, and it was sent again in another form"),
        Note::Overflowed => ("overflowed", "the prompt was too long, and was sent again after a deeper cut"),
        Note::StorageFailed => {
            ("storageFailed", "a cut could not be stored, so it was not made; see `spanknsave status`")
        }
        Note::UsualRatios => ("usualRatios", "with no known price, cuts were timed by the model family's usual ratios"),
        Note::CompactionFitted => ("compactionFitted", "OpenCode's compaction request was shortened to fit the window"),
        Note::SeveralPasses => ("severalPasses", "usage adds up several passes over the prompt"),
    }
}

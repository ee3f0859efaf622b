//! What a dialect must say about its requests: what is where, and how to spell the few things that we add.

use super::{Head, Part, anthropic, bedrock, chat, gemini, responses};
use crate::model::{Dialect, SummaryEffort};
use crate::wire::json::{Malformed, Object, Span};

pub(super) const FILLER: &str = "Understood.";

pub(super) trait Grammar: Sync {
    /// The top-level key of the list of messages.
    fn conversation_key(&self) -> &'static str;

    fn read_head(&self, request: &Object<'_>, head: &mut Head) -> Result<(), Malformed>;

    fn read_message(&self, message: &Object<'_>) -> Result<Vec<Part>, Malformed>;

    fn user_message(&self, text: &str) -> serde_json::Value;

    /// A reply to put between a `last` message and one of the user's, where the two may not be neighbours.
    fn filler_reply(&self, _last: &Object<'_>, _model: &str) -> Option<serde_json::Value> {
        None
    }

    /// Whether two neighbouring messages of one role are refused.
    fn roles_must_alternate(&self) -> bool {
        false
    }

    /// The path to the setting for reasoning effort, and this effort's name there.
    fn effort(&self, effort: SummaryEffort) -> Option<(&'static [&'static str], &'static str)>;

    /// Where to insert what, to put a marker of this value on the block at `span`.
    fn marker(&self, span: Span, value: &str) -> (Span, String) {
        (span.inside_end(), format!(",\"cache_control\":{value}"))
    }

    /// The key under which an output limit can be added where the client sent none.
    fn output_limit_key(&self) -> Option<&'static str> {
        None
    }
}

pub(super) fn of(dialect: Dialect) -> &'static dyn Grammar {
    match dialect {
        Dialect::Anthropic => &anthropic::Anthropic,
        Dialect::Responses => &responses::Responses,
        Dialect::Chat => &chat::Chat,
        Dialect::Gemini => &gemini::Gemini,
        Dialect::Bedrock => &bedrock::Bedrock,
    }
}

/// The usual names of the efforts; `highest` is the dialect's own.
pub(super) fn effort_name(effort: SummaryEffort, highest: &'static str) -> Option<&'static str> {
    match effort {
        SummaryEffort::Inherit => None,
        SummaryEffort::Low => Some("low"),
        SummaryEffort::Medium => Some("medium"),
        SummaryEffort::High => Some("high"),
        SummaryEffort::Max => Some(highest),
    }
}

//! The bodies of our own calls. Each is a request that was just sent, changed only where the cache does not mind.

use bytes::Bytes;

use super::grammar;
use super::splice::Splices;
use crate::model::{Dialect, SummaryEffort};
use crate::wire::json::{Cursor, quoted};

/// A request that renews the cache of `sent` and makes no output, where the provider has such a thing.
pub fn refresh_body(dialect: Dialect, sent: &Bytes) -> Option<Vec<Bytes>> {
    let request = Cursor::new(sent, 0).object().ok().filter(|_| dialect == Dialect::Anthropic)?;
    let keyword = |key, member| Some(request.get(key)?.get(&[member])?.spelling());
    // Anthropic refuses `max_tokens: 0` with any of these, and taking them out would miss the cache.
    let needs_output = keyword("thinking", "type") == Some(b"enabled")
        || matches!(keyword("tool_choice", "type"), Some(b"any" | b"tool"))
        || keyword("output_config", "format").is_some();
    let mut splices = Splices::default();
    splices.put(request.get("max_tokens").filter(|_| !needs_output)?.span, "0");
    request.get("stream").inspect(|stream| splices.put(stream.span, "false"));
    Some(splices.apply(sent))
}

/// `sent` with one more user message. An effort is set only where the client sets one, which shows that the model has it.
pub fn summary_body(dialect: Dialect, sent: &Bytes, question: &str, effort: SummaryEffort) -> Option<Vec<Bytes>> {
    let grammar = grammar::of(dialect);
    let request = Cursor::new(sent, 0).object().ok()?;
    let conversation = request.get(grammar.conversation_key())?;
    let filler = grammar.filler_reply(&conversation.items().ok()?.last()?.object().ok()?, &request.text("model"));
    let added = filler.into_iter().chain([grammar.user_message(question)]).map(|message| format!(",{message}"));
    let mut splices = Splices::default();
    splices.put(conversation.span.inside_end(), added.collect::<String>());
    if let Some((path, name)) = grammar.effort(effort)
        && let Some(value) = request.raw.get(path)
    {
        splices.put(value.span, quoted(name));
    }
    Some(splices.apply(sent))
}

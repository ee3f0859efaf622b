//! Gemini's `generateContent`.

use super::fields::Fields;
use super::tally::Tally;
use crate::model::{Stop, Tokens, Usage};

pub fn read(event: &Fields<'_>, tally: &mut Tally) {
    tally.model(event, "modelVersion");
    let candidate = event.objects("candidates").into_iter().next().unwrap_or_default();
    for part in candidate.object("content").objects("parts") {
        tally.called_tools |= part.has("functionCall");
        if part.is_true("thought") { tally.reasoning(&part, "text") } else { tally.text(&part, "text") }
    }
    tally.reply.stop = match candidate.word("finishReason") {
        "" if !event.object("promptFeedback").has("blockReason") => tally.reply.stop,
        "STOP" => Some(Stop::EndOfTurn),
        "MAX_TOKENS" => Some(Stop::OutputLimit),
        _ => Some(Stop::Other),
    };
    // Vertex sends this object without counters until the last chunk.
    let counters = event.object("usageMetadata");
    if counters.has("promptTokenCount") || counters.has("candidatesTokenCount") {
        let (cache_read, reasoning) = (counters.count("cachedContentTokenCount"), counters.count("thoughtsTokenCount"));
        let server_tools = counters.count("toolUsePromptTokenCount");
        tally.reply.several_passes = server_tools > Tokens::ZERO;
        tally.reply.usage = Some(Usage {
            input: counters.count("promptTokenCount") - cache_read + server_tools,
            cache_read,
            output: counters.count("candidatesTokenCount") + reasoning,
            reasoning,
            ..Usage::default()
        });
    }
}

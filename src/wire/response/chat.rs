//! OpenAI Chat Completions and its imitations.

use super::fields::Fields;
use super::tally::{Tally, split_prompt};
use crate::model::{Stop, Usage};

pub fn read(event: &Fields<'_>, tally: &mut Tally) {
    tally.model(event, "model");
    let choice = event.objects("choices").into_iter().next().unwrap_or_default();
    message(&choice.object(if choice.has("delta") { "delta" } else { "message" }), tally);
    match choice.word("finish_reason") {
        "" => {}
        "stop" => tally.reply.stop = Some(Stop::EndOfTurn),
        "tool_calls" | "function_call" => tally.reply.stop = Some(Stop::ToolCalls),
        "length" | "model_length" => tally.reply.stop = Some(Stop::OutputLimit),
        "error" => tally.fail(&choice),
        _ => tally.reply.stop = Some(Stop::Other),
    }
    // Kimi puts its counters on the choice, and Groq in a field of its own. These are copies, never to be added.
    let holders = [event, &choice, &event.object("x_groq")];
    let counters = holders.iter().map(|holder| holder.object("usage")).find(|usage| !usage.is_empty());
    tally.reply.usage = counters.as_ref().map(usage).or(tally.reply.usage);
    tally.cost(event, &counters.unwrap_or_default());
}

/// A whole message, or a delta of one.
fn message(message: &Fields<'_>, tally: &mut Tally) {
    tally.called_tools |= !message.objects("tool_calls").is_empty();
    tally.text(message, "content");
    let names = ["reasoning_content", "reasoning", "reasoning_text"];
    if let Some(name) = names.into_iter().find(|name| !message.word(name).is_empty()) {
        tally.reasoning(message, name);
    }
    // Mistral's reasoning models send a list of parts.
    for part in message.objects("content") {
        tally.text(&part, "text");
        part.objects("thinking").iter().for_each(|thought| tally.reasoning(thought, "text"));
    }
}

fn usage(counters: &Fields<'_>) -> Usage {
    let details = counters.object("prompt_tokens_details");
    let (prompt, completion) = (counters.count("prompt_tokens"), counters.count("completion_tokens"));
    let cache_read = (details.count("cached_tokens"))
        .max(counters.count("prompt_cache_hit_tokens"))
        .max(counters.count("cached_tokens"));
    let reasoning =
        counters.object("completion_tokens_details").count("reasoning_tokens").max(counters.count("reasoning_tokens"));
    // xAI leaves reasoning out of the completion, which only the total gives away.
    let is_apart = counters.count("total_tokens") == prompt + completion + reasoning;
    let output = if is_apart { completion + reasoning } else { completion };
    Usage { output, reasoning, ..split_prompt(prompt, cache_read, &details) }
}

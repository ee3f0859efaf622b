//! Anthropic Messages.

use super::fields::Fields;
use super::tally::Tally;
use crate::model::{Stop, Tokens, Usage};

pub fn read(event: &Fields<'_>, tally: &mut Tally) {
    match event.word("type") {
        "content_block_delta" => block(&event.object("delta"), tally),
        "content_block_start" => block(&event.object("content_block"), tally),
        "message_start" => message(&event.object("message"), tally),
        "message_delta" => {
            stop(&event.object("delta"), tally);
            message(event, tally);
        }
        "message_stop" => {
            tally.cost(event, &Fields::default());
            tally.over = true;
        }
        _ => message(event, tally),
    }
}

fn message(message: &Fields<'_>, tally: &mut Tally) {
    tally.model(message, "model");
    tally.transformations(message);
    stop(message, tally);
    for content in message.objects("content") {
        block(&content, tally);
    }
    let counters = message.object("usage");
    tally.cost(message, &counters);
    if !counters.is_empty() {
        tally.reply.usage = Some(overlay(tally.reply.usage.unwrap_or_default(), &counters));
        iterations(&counters, tally);
    }
}

/// A whole block, or a delta of one.
fn block(block: &Fields<'_>, tally: &mut Tally) {
    match block.word("type") {
        "text" | "text_delta" => tally.text(block, "text"),
        "thinking" | "thinking_delta" => tally.reasoning(block, "thinking"),
        "tool_use" => tally.called_tools = true,
        "server_tool_use" | "mcp_tool_use" => tally.reply.several_passes = true,
        _ => {}
    }
}

fn stop(holder: &Fields<'_>, tally: &mut Tally) {
    tally.reply.stop = Some(match holder.word("stop_reason") {
        "" => return,
        "end_turn" | "stop_sequence" => Stop::EndOfTurn,
        "tool_use" => Stop::ToolCalls,
        "max_tokens" | "model_context_window_exceeded" => Stop::OutputLimit,
        _ => Stop::Other,
    });
}

/// Counters are running totals, and a later event may leave any of them out.
fn overlay(earlier: Usage, counters: &Fields<'_>) -> Usage {
    let long = counters.object("cache_creation").tokens("ephemeral_1h_input_tokens");
    Usage {
        input: counters.tokens("input_tokens").unwrap_or(earlier.input),
        cache_read: counters.tokens("cache_read_input_tokens").unwrap_or(earlier.cache_read),
        cache_write: counters.tokens("cache_creation_input_tokens").unwrap_or(earlier.cache_write),
        cache_write_long: long.unwrap_or(earlier.cache_write_long),
        output: counters.tokens("output_tokens").unwrap_or(earlier.output),
        reasoning: counters.object("output_tokens_details").tokens("thinking_tokens").unwrap_or(earlier.reasoning),
    }
}

/// Where the passes are listed they are the bill, since the top level leaves out compaction and advisors.
fn iterations(counters: &Fields<'_>, tally: &mut Tally) {
    let mut passes = counters.objects("iterations");
    if passes.iter().any(|pass| pass.word("type") == "fallback_message") {
        // An attempt that was declined before any output is listed, but not billed.
        passes.retain(|pass| pass.word("type") != "message" || pass.count("output_tokens") > Tokens::ZERO);
    }
    let reply = &mut tally.reply;
    let Some(top) = reply.usage.filter(|_| !passes.is_empty()) else { return };
    let mut total = Usage::default();
    reply.other_models.clear();
    for pass in &passes {
        let usage = overlay(Usage::default(), pass);
        total += usage;
        let other = pass.text("model").filter(|model| Some(model) != reply.model.as_ref());
        reply.other_models.extend(other.map(|model| (model, usage)));
    }
    reply.several_passes |= passes.len() > 1;
    // The passes may lack the two splits that the top level has.
    let cache_write_long = total.cache_write_long.max(top.cache_write_long.min(total.cache_write));
    reply.usage = Some(Usage { cache_write_long, reasoning: total.reasoning.max(top.reasoning), ..total });
}

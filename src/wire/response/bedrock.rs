//! Bedrock Converse. Each kind of event has fields of its own, so its name is not needed.

use super::fields::Fields;
use super::tally::Tally;
use crate::model::{Stop, Usage};

pub fn read(event: &Fields<'_>, tally: &mut Tally) {
    let whole = event.object("output").object("message").objects("content");
    for block in whole.iter().chain([&event.object("start"), &event.object("delta")]) {
        tally.called_tools |= block.has("toolUse");
        tally.text(block, "text");
        let reasoning = block.object("reasoningContent");
        tally.reasoning(&reasoning, "text");
        tally.reasoning(&reasoning.object("reasoningText"), "text");
    }
    tally.transformations(&event.object("additionalModelResponseFields"));
    tally.reply.stop = match event.word("stopReason") {
        "" => tally.reply.stop,
        "end_turn" | "stop_sequence" => Some(Stop::EndOfTurn),
        "tool_use" => Some(Stop::ToolCalls),
        "max_tokens" | "model_context_window_exceeded" => Some(Stop::OutputLimit),
        _ => Some(Stop::Other),
    };
    let counters = event.object("usage");
    if !counters.is_empty() {
        tally.reply.usage = Some(usage(&counters));
        tally.over = tally.reply.stop.is_some();
    }
}

fn usage(counters: &Fields<'_>) -> Usage {
    let writes = counters.objects("cacheDetails");
    let long_writes = writes.iter().filter(|write| write.word("ttl") == "1h");
    Usage {
        input: counters.count("inputTokens"),
        cache_read: counters.count("cacheReadInputTokens").max(counters.count("cacheReadInputTokenCount")),
        cache_write: counters.count("cacheWriteInputTokens").max(counters.count("cacheWriteInputTokenCount")),
        cache_write_long: long_writes.map(|write| write.count("inputTokens")).sum(),
        output: counters.count("outputTokens"),
        ..Usage::default()
    }
}

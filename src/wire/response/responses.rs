//! OpenAI Responses. Deltas are skipped, because each item is repeated whole when it is done.

use super::fields::Fields;
use super::tally::{Tally, split_prompt};
use crate::model::{Stop, Usage};

pub fn read(event: &Fields<'_>, tally: &mut Tally) {
    match event.word("type") {
        "response.created" => response(event, &event.object("response"), "", tally),
        "response.output_item.done" => item(&event.object("item"), tally),
        last @ ("response.completed" | "response.incomplete" | "response.failed") => {
            response(event, &event.object("response"), last.trim_start_matches("response."), tally);
            tally.over = true;
        }
        "" => response(event, event, event.word("status"), tally),
        _ => {}
    }
}

fn response(event: &Fields<'_>, response: &Fields<'_>, status: &str, tally: &mut Tally) {
    tally.model(response, "model");
    tally.transformations(response);
    // The ChatGPT route leaves this list empty. Elsewhere it repeats the items that were streamed.
    let output = response.objects("output");
    if !output.is_empty() {
        tally.reply.text.clear();
        tally.reply.reasoning_chars = 0;
        output.iter().for_each(|each| item(each, tally));
    }
    match (status, response.object("incomplete_details").word("reason")) {
        ("completed", _) => tally.reply.stop = Some(Stop::EndOfTurn),
        ("incomplete", "max_output_tokens") => tally.reply.stop = Some(Stop::OutputLimit),
        ("incomplete", _) => tally.reply.stop = Some(Stop::Other),
        ("failed", _) => tally.fail(response),
        _ => {}
    }
    let counters = response.object("usage");
    tally.cost(event, &counters);
    if !counters.is_empty() {
        let details = counters.object("input_tokens_details");
        tally.reply.usage = Some(Usage {
            output: counters.count("output_tokens"),
            reasoning: counters.object("output_tokens_details").count("reasoning_tokens"),
            ..split_prompt(counters.count("input_tokens"), details.count("cached_tokens"), &details)
        });
    }
}

fn item(item: &Fields<'_>, tally: &mut Tally) {
    match item.word("type") {
        "message" => item.objects("content").iter().for_each(|part| tally.text(part, "text")),
        "reasoning" => {
            for part in item.objects("summary").iter().chain(&item.objects("content")) {
                tally.reasoning(part, "text");
            }
        }
        "web_search_call"
        | "file_search_call"
        | "code_interpreter_call"
        | "image_generation_call"
        | "mcp_call"
        | "compaction" => tally.reply.several_passes = true,
        other => tally.called_tools |= other.ends_with("_call") && item.has("call_id"),
    }
}

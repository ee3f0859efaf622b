//! The cases that no recording covers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Meter;
use crate::model::Dialect::{self, *};
use crate::model::{Failure, NanoUsd, Reply, Stop, Tokens};
use crate::wire::Packing;

fn read(dialect: Dialect, status: u16, body: impl AsRef<[u8]>) -> Reply {
    let mut meter = Meter::new(dialect, status, None).with_text();
    meter.push(body.as_ref());
    meter.finish()
}

fn plain(dialect: Dialect, body: Value) -> Reply {
    read(dialect, 200, body.to_string())
}

fn streamed(dialect: Dialect, events: Value) -> Reply {
    read(dialect, 200, String::from_iter(events.as_array().unwrap().iter().map(|event| format!("data: {event}\n\n"))))
}

fn overflow(prompt: Option<u64>, limit: Option<u64>) -> Failure {
    Failure::Overflow { prompt: prompt.map(Tokens), limit: limit.map(Tokens) }
}

#[test]
fn text_reasoning_and_tool_calls_are_told_apart_in_every_dialect() {
    let call = json!({"type": "function_call", "call_id": "c"});
    let items = json!([{"type": "reasoning", "summary": [{"text": "é\n"}]}, {"type": "message", "content": [{"text": "Hi"}]}, call]);
    let done = |index: usize| json!({"type": "response.output_item.done", "item": items[index]});
    let completed = |output: &Value| json!({"type": "response.completed", "response": {"output": output}});
    let parts = json!([{"text": "é\n", "thought": true}, {"text": "Hi"}, {"functionCall": {"name": "read"}}]);
    let message = json!({"content": "Hi", "reasoning": "é\n", "reasoning_content": "é\n", "tool_calls": [{"id": "c"}]});
    let blocks = json!([{"reasoningContent": {"reasoningText": {"text": "é\n"}}}, {"text": "Hi"}, {"toolUse": {}}]);

    for reply in [
        plain(
            Anthropic,
            json!({"content": [{"type": "thinking", "thinking": "é\n"}, {"type": "text", "text": "Hi"}], "stop_reason": "tool_use"}),
        ),
        plain(Responses, json!({"status": "completed", "output": items})),
        streamed(Responses, json!([done(0), done(1), done(2), completed(&items)])),
        streamed(Responses, json!([done(0), done(1), done(2), completed(&json!([]))])),
        plain(Chat, json!({"choices": [{"message": message, "finish_reason": "stop"}]})),
        plain(
            Gemini,
            json!([{"candidates": [{"content": {"parts": parts}}]}, {"candidates": [{"finishReason": "STOP"}]}]),
        ),
        plain(Bedrock, json!({"output": {"message": {"content": blocks}}, "stopReason": "tool_use"})),
    ] {
        assert_eq!(
            (&*reply.text, reply.reasoning_chars, reply.stop, reply.usage),
            ("Hi", 2, Some(Stop::ToolCalls), None)
        );
    }
}

#[test]
fn a_lone_surrogate_spoils_nothing() {
    let reply = read(
        Chat,
        200,
        r#"data: {"choices":[{"delta":{"content":"a\ud83d","\udc00":1}}],"usage":{"prompt_tokens":3}}"#,
    );

    assert!(reply.text.starts_with('a'));
    assert_eq!(reply.usage.unwrap().input, Tokens(3));
}

#[test]
fn reasoning_dropped_after_an_edit_is_counted_once() {
    let changes = json!([
        {"type": "thinking_dropped", "reason": "prefix_binding_mismatch"},
        {"type": "thinking_dropped", "reason": "model_binding_mismatch"},
        {"type": "thinking_mismatch_allowed", "reason": "prefix_binding_mismatch"},
    ]);
    let response =
        json!({"input_transformations": [{"type": "reasoning", "action": "removed", "reason": "prefix_mismatch"}]});

    let claude = streamed(Anthropic, json!([{"type": "message_start", "message": {"input_transformations": changes}}]));
    let gpt = streamed(
        Responses,
        json!([{"type": "response.created", "response": response}, {"type": "response.completed", "response": response}]),
    );

    assert_eq!((claude.dropped_reasoning, gpt.dropped_reasoning), (1, 1));
}

#[test]
fn passes_are_summed_and_another_models_are_set_apart() {
    let pass = |kind, model, output| json!({"type": kind, "model": model, "input_tokens": 10, "output_tokens": output});
    let reply =
        |passes| plain(Anthropic, json!({"model": "main", "usage": {"input_tokens": 10, "iterations": passes}}));

    let advised = reply([pass("message", "main", 1), pass("advisor_message", "advisor", 2)]);
    let fallen_back = reply([pass("message", "declining", 0), pass("fallback_message", "main", 2)]);

    assert_eq!((advised.usage.unwrap().total(), advised.several_passes), (Tokens(23), true));
    assert!(matches!(&advised.other_models[..], [(name, usage)] if name == "advisor" && usage.total() == Tokens(12)));
    assert_eq!((fallen_back.usage.unwrap().total(), fallen_back.several_passes), (Tokens(12), false));
}

#[test]
fn long_lived_writes_and_hosts_own_counters_are_found() {
    let details = json!({"cache_write_tokens": 8, "cache_write_tokens_details": {"ttl_12h_tokens": 5}});
    let openai = plain(Responses, json!({"usage": {"input_tokens": 10, "input_tokens_details": details}}));
    let writes = json!([{"ttl": "1h", "inputTokens": 5}, {"ttl": "5m", "inputTokens": 3}]);
    let bedrock =
        plain(Bedrock, json!({"usage": {"inputTokens": 2, "cacheWriteInputTokens": 8, "cacheDetails": writes}}));
    let kimi = streamed(Chat, json!([{"choices": [{"usage": {"prompt_tokens": 10, "cached_tokens": 8}}]}]));
    let own_key = json!({"cost": 0.5, "is_byok": true, "cost_details": {"upstream_inference_cost": 10}});

    assert_eq!(openai.usage, bedrock.usage);
    assert_eq!(openai.usage.unwrap().cache_write_long, Tokens(5));
    assert_eq!(kimi.usage.unwrap().input, Tokens(2));
    assert_eq!(plain(Chat, json!({"usage": own_key})).reported_cost, Some(NanoUsd::from_dollars(10.5)));
}

#[test]
fn an_error_is_known_by_its_wording() {
    for (message, expected) in [
        ("prompt is too long: 210000 tokens > 200000 maximum", overflow(Some(210_000), Some(200_000))),
        ("input length and `max_tokens` exceed context limit: 7 + 3 > 9, decrease", overflow(Some(7), Some(9))),
        (
            "This model's maximum context length is 8 tokens. However, you requested 12 tokens (9 in the messages, 3",
            overflow(Some(9), Some(8)),
        ),
        (
            "The input token count (1,200) exceeds the maximum number of tokens allowed (1,000).",
            overflow(Some(1200), Some(1000)),
        ),
        ("This model's maximum prompt length is 8 but the request contains 9 tokens.", overflow(Some(9), Some(8))),
        ("prompt token count of 9 exceeds the limit of 8", overflow(Some(9), Some(8))),
        ("Your request exceeded model token limit: 8 (requested: 9)", overflow(Some(9), Some(8))),
        ("Your input exceeds the context window of this model.", overflow(None, None)),
        ("Input Tokens Exceeded", overflow(None, None)),
        ("messages.1.content.0: The block is bound to a different conversation", Failure::Reasoning),
        ("Item 'rs_1' of type 'reasoning' was provided without its required following item.", Failure::Reasoning),
        ("Corrupted thought signature.", Failure::Reasoning),
        ("The reasoning_content in the thinking mode must be passed back to the API.", Failure::Reasoning),
        ("image exceeds 5 MB maximum", Failure::InvalidRequest),
    ] {
        for body in [
            json!({"error": {"message": message}}),
            json!([{"error": {"code": 400, "message": message}}]),
            json!({"error": message}),
            json!({"message": message}),
            json!({"detail": message}),
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": message}}}),
        ] {
            assert_eq!(read(Chat, 400, body.to_string()).failure, Some(expected), "{body}");
        }
        assert_eq!(read(Chat, 400, message).failure, Some(expected), "{message}");
    }
}

#[test]
fn a_status_or_a_quoted_prompt_does_not_mislead() {
    let quoting = json!({"error": {"message": "bad call", "failed_generation": "prompt is too long"}});

    assert_eq!(read(Anthropic, 413, "").failure, Some(overflow(None, None)));
    assert_eq!(read(Chat, 429, "usage exceeds the limit of 5 per minute").failure, Some(Failure::Other));
    assert_eq!(read(Chat, 400, quoting.to_string()).failure, Some(Failure::InvalidRequest));
}

#[test]
fn an_error_inside_a_stream_keeps_the_usage_before_it() {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 4}}});
    let claude = streamed(Anthropic, json!([start, {"type": "error", "error": {"type": "overloaded_error"}}]));
    let gpt =
        streamed(Responses, json!([{"type": "error", "code": "context_length_exceeded"}, {"type": "response.failed"}]));

    assert_eq!((claude.failure, claude.usage.unwrap().input), (Some(Failure::Other), Tokens(4)));
    assert_eq!(gpt.failure, Some(overflow(None, None)));
}

#[test]
fn a_bedrock_exception_frame_is_a_failure() {
    let frame = |exception: &str, message: &str| {
        let header = |(name, value): (&str, &str)| {
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
        };
        let with_crc = |bytes: Vec<u8>| {
            let mut crc = flate2::Crc::new();
            crc.update(&bytes);
            [bytes, crc.sum().to_be_bytes().into()].concat()
        };
        let headers = [(":message-type", "exception"), (":exception-type", exception)].map(header).concat();
        let payload = json!({"message": message}).to_string().into_bytes();
        let lengths = [16 + headers.len() + payload.len(), headers.len()].map(|length| (length as u32).to_be_bytes());
        read(Bedrock, 200, with_crc([with_crc(lengths.concat()), headers, payload].concat())).failure
    };

    assert_eq!(frame("throttlingException", "Too many tokens"), Some(Failure::Other));
    assert_eq!(frame("validationException", "A text block is blank"), Some(Failure::InvalidRequest));
    assert_eq!(frame("validationException", "Input is too long for requested model"), Some(overflow(None, None)));
}

#[test]
fn an_endless_line_is_skipped_and_a_bomb_ends_the_reading() {
    let filler = bytes::Bytes::from(vec![b' '; 33 << 20]);
    let pieces = ["data: {\"model\":\"skipped\"".into(), filler, "}\n\ndata: {\"model\":\"after\"}\n\n".into()];
    let (mut long, mut bomb) = (Meter::new(Chat, 200, None), Meter::new(Chat, 200, Some("zstd")));

    pieces.iter().for_each(|piece: &bytes::Bytes| long.push(piece));
    bomb.push(&Packing::Zstd.pack(&pieces).unwrap());

    assert_eq!(long.finish().model.as_deref(), Some("after"));
    assert_eq!(bomb.finish(), Reply::default());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn noise_gives_no_usage_and_no_panic(
        dialect in prop::sample::select(vec![Anthropic, Responses, Chat, Gemini, Bedrock]),
        encoding in prop::sample::select(vec!["", "gzip", "deflate", "br", "zstd", "unknown"]),
        opening in prop::sample::select(vec!["", "data: {", "[[", "\0\0"]),
        pieces in prop::collection::vec(any::<Vec<u8>>(), 0..4),
    ) {
        let mut meter = Meter::new(dialect, 200, Some(encoding));
        meter.push(opening.as_bytes());
        pieces.iter().for_each(|piece| meter.push(piece));

        prop_assert_eq!(meter.finish().usage, None);
    }
}

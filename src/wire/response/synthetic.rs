//! Answers of our own, as each dialect's provider would send them. They report no usage.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};

use super::fields::Fields;
use crate::model::Dialect;

/// What a request asks to have its answer in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Whole,
    Stream,
    /// Gemini's stream when it is not asked for events.
    Array,
}

pub struct Synthetic<'a> {
    pub dialect: Dialect,
    pub model: &'a str,
    /// Makes its ids differ from those of other answers.
    pub serial: u128,
    pub text: &'a str,
}

impl Delivery {
    pub fn asked_for(dialect: Dialect, path: &str, query: &str, body: &[u8]) -> Self {
        let is_streamed = match dialect {
            Dialect::Gemini => path.contains("streamGenerateContent"),
            Dialect::Bedrock => path.trim_end_matches('/').ends_with("-stream"),
            _ => Fields::parse(body).is_true("stream"),
        };
        match is_streamed {
            true if dialect == Dialect::Gemini && !query.split('&').any(|pair| pair == "alt=sse") => Self::Array,
            true => Self::Stream,
            false => Self::Whole,
        }
    }
}

impl Synthetic<'_> {
    /// The content type and the body.
    pub fn encode(&self, delivery: Delivery) -> (&'static str, Vec<u8>) {
        let (whole, events) = match self.dialect {
            Dialect::Anthropic => self.anthropic(),
            Dialect::Responses => self.responses(),
            Dialect::Chat => self.chat(),
            Dialect::Gemini => self.gemini(),
            Dialect::Bedrock => self.bedrock(),
        };
        match (delivery, self.dialect) {
            (Delivery::Whole, _) => ("application/json", whole.to_string().into()),
            (Delivery::Array, _) => ("application/json", Value::from(events).to_string().into()),
            (Delivery::Stream, Dialect::Bedrock) => ("application/vnd.amazon.eventstream", frames(&events)),
            (Delivery::Stream, dialect) => {
                let end = if dialect == Dialect::Chat { "data: [DONE]\n\n" } else { "" };
                ("text/event-stream", events.iter().map(event).chain([end.to_owned()]).collect::<String>().into())
            }
        }
    }

    fn id(&self, prefix: &str) -> String {
        format!("{prefix}spanknsave{:x}", self.serial)
    }

    fn anthropic(&self) -> (Value, Vec<Value>) {
        let usage = json!({"input_tokens": 0, "output_tokens": 0});
        let message = |content: Value, stop: Option<&str>| {
            json!({"id": self.id("msg_"), "type": "message", "role": "assistant", "model": self.model,
                "content": content, "stop_reason": stop, "stop_sequence": null, "usage": usage})
        };
        let events = vec![
            json!({"type": "message_start", "message": message(json!([]), None)}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": self.text}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": null}, "usage": usage}),
            json!({"type": "message_stop"}),
        ];
        (message(json!([{"type": "text", "text": self.text}]), Some("end_turn")), events)
    }

    fn responses(&self) -> (Value, Vec<Value>) {
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
        let item = |status: &str, content: Value| json!({"id": self.id("msg_"), "type": "message", "role": "assistant", "status": status, "content": content});
        let response = |status: &str, output: Value| {
            let usage = json!({"input_tokens": 0, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 0,
                "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 0});
            json!({"id": self.id("resp_"), "object": "response", "created_at": 0, "model": self.model,
                "status": status, "output": output, "usage": usage})
        };
        let in_part = |kind: &str, key: &str, value: Value| json!({"type": kind, "item_id": self.id("msg_"), "output_index": 0, "content_index": 0, key: value});
        let done = item("completed", json!([part(self.text)]));
        let whole = response("completed", json!([done]));
        let mut events = vec![
            json!({"type": "response.created", "response": response("in_progress", json!([]))}),
            json!({"type": "response.output_item.added", "output_index": 0, "item": item("in_progress", json!([]))}),
            in_part("response.content_part.added", "part", part("")),
            in_part("response.output_text.delta", "delta", self.text.into()),
            in_part("response.output_text.done", "text", self.text.into()),
            in_part("response.content_part.done", "part", part(self.text)),
            json!({"type": "response.output_item.done", "output_index": 0, "item": done}),
            json!({"type": "response.completed", "response": whole}),
        ];
        events.iter_mut().zip(0..).for_each(|(event, number)| event["sequence_number"] = json!(number));
        (whole, events)
    }

    fn chat(&self) -> (Value, Vec<Value>) {
        let completion = |object: &str, key: &str| {
            json!({"id": self.id("chatcmpl-"), "object": object, "created": 0, "model": self.model,
                "choices": [{"index": 0, key: {"role": "assistant", "content": self.text}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}})
        };
        (completion("chat.completion", "message"), vec![completion("chat.completion.chunk", "delta")])
    }

    fn gemini(&self) -> (Value, Vec<Value>) {
        let content = json!({"role": "model", "parts": [{"text": self.text}]});
        let whole = json!({"responseId": self.id(""), "modelVersion": self.model,
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}});
        (whole.clone(), vec![whole])
    }

    /// Each event is an object whose one key is the event's name.
    fn bedrock(&self) -> (Value, Vec<Value>) {
        let (usage, metrics) =
            (json!({"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}), json!({"latencyMs": 0}));
        let events = vec![
            json!({"messageStart": {"role": "assistant"}}),
            json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": self.text}}}),
            json!({"contentBlockStop": {"contentBlockIndex": 0}}),
            json!({"messageStop": {"stopReason": "end_turn"}}),
            json!({"metadata": {"usage": usage, "metrics": metrics}}),
        ];
        let message = json!({"role": "assistant", "content": [{"text": self.text}]});
        (json!({"output": {"message": message}, "stopReason": "end_turn", "usage": usage, "metrics": metrics}), events)
    }
}

fn event(data: &Value) -> String {
    let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {data}\n\n")
}

fn frames(events: &[Value]) -> Vec<u8> {
    let mut frames = Vec::new();
    for (name, payload) in events.iter().filter_map(Value::as_object).flatten() {
        let headers =
            [(":event-type", name.as_str()), (":content-type", "application/json"), (":message-type", "event")];
        let headers = headers.map(|(name, value)| Header::new(name, HeaderValue::String(value.to_owned().into())));
        // It fails only for a frame of gigabytes.
        let _ = write_message_to(&Message::new_from_parts(headers.into(), payload.to_string()), &mut frames);
    }
    frames
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Stop, Usage};
    use crate::wire::response::Meter;

    #[test]
    fn our_answers_read_back_as_finished_and_free_in_every_dialect() {
        let text = "\"你好\"\n\ndata: [DONE]\n\n";
        for dialect in [Dialect::Anthropic, Dialect::Responses, Dialect::Chat, Dialect::Gemini, Dialect::Bedrock] {
            let array = (dialect == Dialect::Gemini).then_some(Delivery::Array);
            for delivery in [Delivery::Whole, Delivery::Stream].into_iter().chain(array) {
                let mut meter = Meter::new(dialect, 200, None).with_text();
                meter.push(&Synthetic { dialect, model: "m", serial: 1, text }.encode(delivery).1);
                let reply = meter.finish();

                let read = (reply.text.as_str(), reply.stop, reply.usage.unwrap_or_default());
                assert_eq!(read, (text, Some(Stop::EndOfTurn), Usage::default()), "{dialect:?} {delivery:?}");
            }
        }
    }
}

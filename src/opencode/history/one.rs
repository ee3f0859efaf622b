//! OpenCode 1's messages: each is an `info` and a list of parts.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Result;
use serde_json::value::RawValue;

use super::fields::{Counts, Moment, Text, Times, UNFINISHED_RESULT, longest_string, parse, type_of};
use super::{Compaction, Entry, Exchange, Reasoning, Step, ToolCall};
use crate::model::Ending;

/// Turns messages into entries, one at a time.
#[derive(Default)]
pub struct Reader {
    pub entries: Vec<Entry>,
    /// A compaction is asked for by one message and answered by the next.
    asked: CompactionPart,
}

#[derive(Deserialize)]
struct Role {
    role: String,
}

#[derive(Deserialize)]
struct Assistant {
    time: Times,
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    model: String,
    agent: Option<String>,
    variant: Option<String>,
    summary: Option<bool>,
    error: Option<NamedError>,
    tokens: Option<Counts>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct NamedError {
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TextPart<'a> {
    text: Text,
    /// Shown to the user, and not sent.
    ignored: Option<bool>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct FilePart {
    mime: String,
}

#[derive(Default, Deserialize)]
struct CompactionPart {
    auto: Option<bool>,
    tail_start_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ToolPart {
    #[serde(rename = "callID")]
    id: String,
    tool: String,
    state: ToolState,
}

#[derive(Deserialize)]
struct ToolState {
    input: Option<Box<RawValue>>,
    output: Option<Text>,
    error: Option<Text>,
    attachments: Option<Vec<IgnoredAny>>,
    time: Option<ToolTimes>,
}

#[derive(Deserialize)]
struct ToolTimes {
    compacted: Option<Moment>,
}

impl Reader {
    pub fn read(&mut self, info: &RawValue, parts: &[&RawValue]) -> Result<()> {
        let entry = match parse::<Role>(info)?.role.as_str() {
            "assistant" => self.answer(parse(info)?, parts)?,
            _ => self.prompt(parts)?,
        };
        self.entries.push(entry);
        Ok(())
    }

    fn prompt(&mut self, parts: &[&RawValue]) -> Result<Entry> {
        let (mut texts, mut attachments) = (Vec::new(), 0);
        for part in parts {
            match type_of(part)?.as_str() {
                "text" => texts.extend(sent_text(part)?),
                // The content of a text file or folder is in a text part of its own.
                "file" => {
                    let FilePart { mime } = parse(part)?;
                    attachments += usize::from(mime != "text/plain" && mime != "application/x-directory");
                }
                "subtask" => texts.push("The following tool was executed by the user".into()),
                "compaction" => self.asked = parse(part)?,
                _ => {}
            }
        }
        Ok(Entry::Prompt { texts, attachments })
    }

    fn answer(&self, info: Assistant, parts: &[&RawValue]) -> Result<Entry> {
        let ending = match info.error {
            None => Ending::Complete,
            Some(error) if error.name.as_deref() == Some("MessageAbortedError") => Ending::ClientAborted,
            Some(_) => Ending::Failed,
        };
        let spent = info.tokens.unwrap_or_default().spent(info.cost);
        let exchange = info.time.exchange(info.provider, info.model, ending, spent);
        let mut step = Step::new(exchange, info.agent, info.variant);
        for part in parts {
            match type_of(part)?.as_str() {
                "text" => step.texts.extend(sent_text(part)?),
                "reasoning" => {
                    let TextPart { text: Text(text), metadata, .. } = parse(part)?;
                    step.reasoning.push(Reasoning { text, sealed: metadata.map_or(0, |it| longest_string(it, 2)) });
                }
                "tool" => step.calls.push(call(parse(part)?)),
                _ => {}
            }
        }
        Ok(if info.summary == Some(true) { self.compaction(step.exchange, &step.texts) } else { Entry::Step(step) })
    }

    fn compaction(&self, exchange: Exchange, texts: &[String]) -> Entry {
        Entry::Compaction(Compaction {
            summary: if exchange.ending == Ending::Complete { texts.join("\n") } else { String::new() },
            is_automatic: self.asked.auto == Some(true),
            keeps_tail: self.asked.tail_start_id.is_some(),
            exchange,
        })
    }
}

fn sent_text(part: &RawValue) -> Result<Option<String>> {
    parse(part).map(|part: TextPart| (part.ignored != Some(true)).then_some(part.text.0))
}

fn call(ToolPart { id, tool, state }: ToolPart) -> ToolCall {
    ToolCall {
        id,
        tool,
        arguments: state.input,
        failed: state.output.is_none(),
        result: state.output.or(state.error).map_or_else(|| UNFINISHED_RESULT.into(), |text| text.0),
        attachments: state.attachments.map_or(0, |list| list.len()),
        cleared_at: state.time.and_then(|time| time.compacted).map(|moment| moment.0),
    }
}

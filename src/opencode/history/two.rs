//! OpenCode 2's messages: a flat list, each with a type.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Result;
use serde_json::value::RawValue;

use super::fields::{Counts, Text, Times, UNFINISHED_RESULT, longest_string, parse, type_of};
use super::{Compaction, Entry, Exchange, Reasoning, Spent, Step, ToolCall, Transcript};
use crate::model::{Ending, NanoUsd, Usage};

#[derive(Deserialize)]
struct Prompt {
    text: Option<Text>,
    files: Option<Vec<IgnoredAny>>,
}

/// A command that the user ran.
#[derive(Deserialize)]
struct Shell {
    command: Option<Text>,
    output: Option<ShellOutput>,
}

#[derive(Deserialize)]
struct ShellOutput {
    output: Option<Text>,
}

/// An assistant's message or a compaction.
#[derive(Deserialize)]
struct Answer<'a> {
    time: Times,
    model: Option<Model>,
    agent: Option<String>,
    error: Option<Failure>,
    tokens: Option<Counts>,
    cost: Option<f64>,
    #[serde(borrow, default)]
    content: Vec<&'a RawValue>,
    status: Option<String>,
    reason: Option<String>,
    summary: Option<Text>,
}

#[derive(Default, Deserialize)]
struct Model {
    id: String,
    #[serde(rename = "providerID")]
    provider: String,
    variant: Option<String>,
}

#[derive(Deserialize)]
struct Failure {
    r#type: Option<String>,
    message: Option<Text>,
}

#[derive(Deserialize)]
struct Block<'a> {
    text: Option<Text>,
    #[serde(borrow)]
    native: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tool<'a> {
    id: String,
    name: String,
    #[serde(borrow)]
    state: ToolState<'a>,
}

#[derive(Deserialize)]
struct ToolState<'a> {
    status: String,
    input: Option<Box<RawValue>>,
    #[serde(borrow)]
    content: Option<Vec<Block<'a>>>,
    error: Option<Failure>,
}

/// `None` for a message that the model never sees.
pub fn entry(kind: &str, message: &RawValue) -> Result<Option<Entry>> {
    Ok(Some(match kind {
        "user" | "synthetic" | "system" | "skill" => {
            let Prompt { text, files } = parse(message)?;
            Entry::Prompt { texts: texts([text]), attachments: files.map_or(0, |files| files.len()) }
        }
        "shell" => {
            let Shell { command, output } = parse(message)?;
            Entry::Prompt { texts: texts([command, output.and_then(|it| it.output)]), attachments: 0 }
        }
        "assistant" => Entry::Step(step(parse(message)?)?),
        "compaction" => {
            let mut answer: Answer = parse(message)?;
            let summary = answer.summary.take().filter(|_| answer.status.as_deref() == Some("completed"));
            Entry::Compaction(Compaction {
                summary: summary.unwrap_or_default().0,
                is_automatic: answer.reason.as_deref() == Some("auto"),
                keeps_tail: true,
                exchange: answer.exchange(),
            })
        }
        _ => return Ok(None),
    }))
}

/// What the session's own total holds beyond its messages.
pub fn unlisted(transcript: &Transcript, total: Spent) -> Option<Spent> {
    let less = |Spent { usage: all, cost }, Exchange { spent, .. }: &Exchange| Spent {
        usage: Usage {
            input: all.input - spent.usage.input,
            cache_read: all.cache_read - spent.usage.cache_read,
            cache_write: all.cache_write - spent.usage.cache_write,
            output: all.output - spent.usage.output,
            reasoning: all.reasoning - spent.usage.reasoning,
            ..all
        },
        cost: (cost - spent.cost).max(NanoUsd::ZERO),
    };
    Some(transcript.exchanges().fold(total, less)).filter(|rest| rest.reported().is_some())
}

impl Answer<'_> {
    fn exchange(self) -> Exchange {
        let ending = match self.error {
            None => Ending::Complete,
            Some(error) if error.r#type.as_deref() == Some("aborted") => Ending::ClientAborted,
            Some(_) => Ending::Failed,
        };
        let Model { id, provider, .. } = self.model.unwrap_or_default();
        self.time.exchange(provider, id, ending, self.tokens.unwrap_or_default().spent(self.cost))
    }
}

fn step(mut answer: Answer<'_>) -> Result<Step> {
    let (content, agent) = (std::mem::take(&mut answer.content), answer.agent.take());
    let effort = answer.model.as_mut().and_then(|model| model.variant.take());
    let mut step = Step::new(answer.exchange(), agent, effort);
    for block in content {
        match type_of(block)?.as_str() {
            "text" => step.texts.extend(texts([parse::<Block>(block)?.text])),
            "reasoning" => {
                let Block { text, native } = parse(block)?;
                let sealed = native.map_or(0, |native| longest_string(native, 2));
                step.reasoning.push(Reasoning { text: text.unwrap_or_default().0, sealed });
            }
            "tool" => step.calls.push(call(parse(block)?)),
            _ => {}
        }
    }
    Ok(step)
}

fn call(Tool { id, name, state }: Tool<'_>) -> ToolCall {
    let (failed, content) = (state.status != "completed", state.content.unwrap_or_default());
    let attachments = content.iter().filter(|block| block.text.is_none()).count();
    let result = match state.error.and_then(|error| error.message) {
        Some(Text(message)) => message,
        None if failed => UNFINISHED_RESULT.into(),
        None => texts(content.into_iter().map(|block| block.text)).join("\n"),
    };
    ToolCall { id, tool: name, arguments: state.input, result, attachments, failed, cleared_at: None }
}

fn texts(fields: impl IntoIterator<Item = Option<Text>>) -> Vec<String> {
    fields.into_iter().flatten().map(|text| text.0).collect()
}

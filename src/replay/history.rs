//! The messages that OpenCode holds for a session, and the request bodies that it makes of them.

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use serde_json::json;

use super::message::Message;
use super::opening::Opening;
use crate::opencode::launch::Line;
use crate::opencode::prompt::TAIL_TOKENS;
use crate::prune::Scale;

const ENDING: &str = r#"],"stream":true}"#;

pub struct History {
    line: Line,
    messages: Vec<Arc<Message>>,
    weight: u64,
    /// The last body. The next is written over its end, so a step costs what it adds and not the whole history.
    body: Bytes,
    /// How many messages of `body` will stay as they are, and where they end.
    settled: Option<(usize, usize)>,
}

impl History {
    pub fn new(line: Line) -> Self {
        Self { line, messages: Vec::new(), weight: 0, body: Bytes::new(), settled: None }
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }

    pub fn add(&mut self, message: Arc<Message>) {
        self.weight += message.weight;
        self.messages.push(message);
    }

    /// Puts `results` in the place of the same step's, if they are still there.
    pub fn replace(&mut self, results: &Arc<Message>) {
        if let Some(old) = self.messages.iter_mut().rfind(|old| old.results_of == results.results_of) {
            self.weight = self.weight - old.weight + results.weight;
            (*old, self.settled) = (results.clone(), None);
        }
    }

    pub fn compact(&mut self, summary: &str, keeps_tail: bool) {
        let mut room = if keeps_tail { Scale::default().weight(TAIL_TOKENS) } else { 0 };
        let fits = |message: &&Arc<Message>| room.checked_sub(message.weight).map(|rest| room = rest).is_some();
        let start = self.messages.len() - self.messages.iter().rev().take_while(fits).count();
        let tail = self.messages.split_off(start).into_iter().skip_while(|message| message.results_of.is_some());
        let opening = match self.line {
            Line::One => [Message::user(&["What did we do so far?"], 0), Message::assistant(summary)],
            Line::Two => [Message::user(&[format!("<conversation-checkpoint>\n{summary}")], 0), None],
        };
        *self = Self::new(self.line);
        opening.into_iter().flatten().map(Arc::new).chain(tail).for_each(|message| self.add(message));
    }

    /// The next step's request.
    pub fn body(&mut self, opening: &Opening) -> Bytes {
        let mut body = BytesMut::from(std::mem::take(&mut self.body));
        let settled = self.settled.filter(|_| body.starts_with(opening.json.as_bytes()));
        let (written, end) = settled.unwrap_or_default();
        body.truncate(end);
        if settled.is_none() {
            body.extend_from_slice(opening.json.as_bytes());
        }
        let first_marked = self.messages.len().saturating_sub(if self.line == Line::One { 2 } else { 1 });
        self.settled = None;
        for (index, message) in self.messages.iter().enumerate().skip(written) {
            if index == first_marked {
                self.settled = Some((index, body.len()));
            }
            let (comma, marker) =
                (if index > 0 { "," } else { "" }, if index >= first_marked { opening.marker } else { "" });
            [comma]
                .into_iter()
                .chain(message.pieces(marker))
                .for_each(|piece| body.extend_from_slice(piece.as_bytes()));
        }
        body.extend_from_slice(ENDING.as_bytes());
        self.body = body.freeze();
        self.body.clone()
    }

    /// The request for a summary of all the messages.
    pub fn compaction_body(&self, opening: &Opening) -> Bytes {
        let (mut asking, marker) = (Self::new(self.line), opening.marker);
        if self.line == Line::Two {
            let question = Message::user(&["You MUST summarize the conversation above."], 0).map(Arc::new);
            asking.messages = self.messages.iter().cloned().chain(question).collect();
            return asking.body(opening);
        }
        let flat: String = self.messages.iter().map(|message| message.flat.as_str()).collect();
        asking.messages.extend(Message::user(&[format!("<conversation>\n{flat}</conversation>")], 0).map(Arc::new));
        let system = json!("You are a context summarization agent.");
        asking.body(&Opening { json: format!(r#"{{"max_tokens":32000,"system":{system},"messages":["#), marker })
    }
}

//! Reads usage, the stop reason and errors from a response as its bytes pass.
//!
//! Bytes go through `unpack` (content encoding) and `framing` (events) to the file of their dialect, which notes what
//! it finds in a `Tally`.

mod anthropic;
mod bedrock;
mod chat;
mod failure;
mod fields;
mod framing;
mod gemini;
mod responses;
mod synthetic;
mod tally;
#[cfg(test)]
mod tests;
mod unpack;

use framing::Framing;
pub use synthetic::{Delivery, Synthetic};
use unpack::Unpacker;

use crate::model::{Dialect, Reply};

/// A push decoder for one response, streamed or plain. It never fails: what it cannot read stays unknown.
pub struct Meter {
    unpacker: Unpacker,
    framing: Framing,
}

impl Meter {
    pub fn new(dialect: Dialect, status: u16, content_encoding: Option<&str>) -> Self {
        Self { unpacker: Unpacker::new(content_encoding), framing: Framing::new(dialect, status) }
    }

    /// Also collects [`Reply::text`].
    pub fn with_text(mut self) -> Self {
        self.framing.tally.keeps_text = true;
        self
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.unpacker.push(bytes, |plain| self.framing.push(plain));
    }

    /// The stream's last event has passed. A client may act on it without waiting for the end of the body.
    pub fn is_over(&self) -> bool {
        self.framing.tally.over
    }

    pub fn finish(self) -> Reply {
        self.framing.finish()
    }
}

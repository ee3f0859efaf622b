//! Splits a body into JSON events: server-sent events, AWS event-stream frames, or one plain document.
//!
//! The first byte decides which, because content types are often missing or wrong.

use std::num::NonZeroUsize;

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_eventstream::smithy::parse_response_headers;
use bytes::BytesMut;
use sse_core::{SseDecoder, SseEvent};

use super::fields::Fields;
use super::tally::Tally;
use super::{anthropic, bedrock, chat, failure, gemini, responses};
use crate::model::{Dialect, Reply};

/// A larger event or document is skipped. The last event of a Responses stream repeats the whole answer.
const MAX_EVENT: NonZeroUsize = NonZeroUsize::new(32 << 20).unwrap();

pub struct Framing {
    dialect: Dialect,
    status: u16,
    state: State,
    pub tally: Tally,
}

enum State {
    Undecided,
    Events(SseDecoder),
    /// With the bytes of the unfinished frame.
    Frames(MessageFrameDecoder, BytesMut),
    Document(Vec<u8>),
    Unreadable,
}

impl Framing {
    pub fn new(dialect: Dialect, status: u16) -> Self {
        Self { dialect, status, state: State::Undecided, tally: Tally::default() }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        let Self { dialect, tally, .. } = self;
        match &mut self.state {
            State::Undecided => {
                let is_padding = |byte: &u8| byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(byte);
                if let Some(start) = bytes.iter().position(|byte| !is_padding(byte)) {
                    self.state = self.state_for(bytes[start]);
                    self.push(&bytes[start..]);
                }
            }
            State::Events(decoder) => {
                while let Some(event) = decoder.next(&mut bytes) {
                    match event {
                        Ok(SseEvent::Message(message)) if message.data == "[DONE]" => tally.over = true,
                        Ok(SseEvent::Message(message)) => {
                            read(*dialect, &Fields::parse(message.data.as_bytes()), tally)
                        }
                        Ok(SseEvent::Retry(_)) | Err(_) => {}
                    }
                }
            }
            State::Frames(decoder, unread) => {
                unread.extend_from_slice(bytes);
                if read_frames(decoder, unread, tally).is_err() {
                    self.state = State::Unreadable;
                }
            }
            State::Document(document) if document.len() + bytes.len() <= MAX_EVENT.get() => document.extend(bytes),
            State::Document(_) | State::Unreadable => self.state = State::Unreadable,
        }
    }

    pub fn finish(mut self) -> Reply {
        if let State::Events(_) = self.state {
            // Some hosts leave out the blank line after the last event.
            self.push(b"\n\n");
        }
        let document = match &self.state {
            State::Document(document) => document.as_slice(),
            _ => &[],
        };
        // Gemini streams an array when it is not asked for events.
        for event in Fields::parse_all(document) {
            read(self.dialect, &event, &mut self.tally);
        }
        if self.status >= 400 {
            self.tally.reply.failure = Some(failure::of_status(self.status, document));
        }
        self.tally.finish()
    }

    fn state_for(&self, first: u8) -> State {
        match first {
            b'{' | b'[' => State::Document(Vec::new()),
            _ if self.status >= 400 => State::Document(Vec::new()),
            // The top byte of a frame's length.
            0 | 1 if self.dialect == Dialect::Bedrock => {
                State::Frames(MessageFrameDecoder::new_with_size_limits(), BytesMut::new())
            }
            _ => State::Events(SseDecoder::with_limit(MAX_EVENT)),
        }
    }
}

fn read(dialect: Dialect, event: &Fields<'_>, tally: &mut Tally) {
    if event.has("error") || event.word("type") == "error" {
        tally.fail(event);
    }
    match dialect {
        Dialect::Anthropic => anthropic::read(event, tally),
        Dialect::Responses => responses::read(event, tally),
        Dialect::Chat => chat::read(event, tally),
        Dialect::Gemini => gemini::read(event, tally),
        Dialect::Bedrock => bedrock::read(event, tally),
    }
}

fn read_frames(
    decoder: &mut MessageFrameDecoder,
    unread: &mut BytesMut,
    tally: &mut Tally,
) -> Result<(), aws_smithy_eventstream::error::Error> {
    while let DecodedFrame::Complete(frame) = decoder.decode_frame(&mut *unread)? {
        let payload = frame.payload();
        match parse_response_headers(&frame) {
            Ok(headers) if headers.message_type.as_str() == "event" => bedrock::read(&Fields::parse(payload), tally),
            Ok(headers) if headers.smithy_type.as_str() == "validationException" => {
                tally.reply.failure = Some(failure::of_status(400, payload));
            }
            _ => tally.fail(&Fields::parse(payload)),
        }
    }
    Ok(())
}

//! Reads a session's requests, parsing only what is new in each.
//!
//! A history grows at its end. So the scanner remembers the length and hash of each message, and trusts its earlier
//! reading of those that come again in the same place. It keeps no body.

use std::hash::BuildHasher;
use std::ops::Range;

use bytes::Bytes;
use foldhash::quality::RandomState;

use super::grammar::{self, Grammar};
use super::part::{Content, Marker};
use super::{Head, Part, PartKind, Request, Side};
use crate::model::{Dialect, Digest};
use crate::wire::json::{Cursor, MOST_ELEMENTS, Malformed, Member, Object, Raw, Span};

#[derive(Default)]
pub struct Scanner {
    /// Seeded at random, so that no input can be made to collide.
    hasher: RandomState,
    frame: Option<Frame>,
    head: Head,
    messages: Vec<Message>,
    parts: Vec<Part>,
}

pub(super) struct Message {
    pub span: Span,
    /// Empty for the system messages that open a conversation: they belong to the head.
    pub parts: Range<usize>,
    /// Of the message with the punctuation before it.
    bytes: Known,
}

/// What surrounds the messages.
#[derive(Clone, Copy)]
struct Frame {
    dialect: Dialect,
    before: Known,
    after: Known,
    /// Where `after` began.
    end: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Known {
    length: usize,
    hash: u64,
}

impl Scanner {
    pub fn scan<'a>(&'a mut self, dialect: Dialect, body: &'a Bytes) -> Result<Request<'a>, Malformed> {
        match self.update(dialect, body) {
            Ok(()) => Ok(Request { dialect, head: &self.head, parts: &self.parts, body, messages: &self.messages }),
            Err(error) => {
                *self = Self::default();
                Err(error)
            }
        }
    }

    /// Roughly the bytes of memory that it holds.
    pub fn footprint(&self) -> usize {
        let labels = self.parts.iter().map(|part| match &part.kind {
            PartKind::Call { id, tool } => id.len() + tool.len(),
            PartKind::Result { id, .. } => id.len(),
            _ => 0,
        });
        let names = self.head.tools.iter().map(|(name, _)| name).chain(&self.head.model).map(String::len);
        self.head.system.len() + labels.chain(names).sum::<usize>() + self.parts.len() * 2 * size_of::<Part>()
    }

    fn update(&mut self, dialect: Dialect, body: &[u8]) -> Result<(), Malformed> {
        let grammar = grammar::of(dialect);
        let frame = self.frame.filter(|frame| frame.dialect == dialect && self.opens(body, frame.before));
        let before = match frame {
            Some(frame) => frame.before,
            None => {
                self.messages.clear();
                self.known(body.get(..members_before(grammar, body)?.1).ok_or(Malformed)?)
            }
        };

        let mut cursor = Cursor::new(body, before.length);
        let same = self.messages.iter().take_while(|message| {
            let is_same = self.opens(cursor.rest(), message.bytes);
            cursor.at += if is_same { message.bytes.length } else { 0 };
            is_same
        });
        let same = same.count();
        self.messages.truncate(same);
        let unchanged = self.messages.last().map_or(0, |message| message.parts.end);
        self.parts.truncate(unchanged);
        self.read_messages(grammar, body, &mut cursor)?;

        let (end, after) = (cursor.at, self.known(cursor.rest()));
        match frame.filter(|frame| frame.after == after && unchanged > 0) {
            Some(frame) => self.head.follow(frame.end, end),
            None => self.head = self.read_head(grammar, body, end)?,
        }
        self.frame = Some(Frame { dialect, before, after, end });
        Ok(())
    }

    fn read_messages(&mut self, grammar: &dyn Grammar, body: &[u8], cursor: &mut Cursor<'_>) -> Result<(), Malformed> {
        let mut start = cursor.at;
        while cursor.has_more(self.messages.len(), b']')? {
            let message = cursor.object()?;
            let first = self.parts.len();
            if first > 0 || !is_system(&message) {
                for mut part in parts_of(grammar, &message)? {
                    let before = self.parts.last().map(|last| last.chain).unwrap_or_default();
                    part.chain = Digest::of([before.as_ref(), part.digest.as_ref(), &[part.side as u8]]);
                    self.parts.push(part);
                }
            }
            if self.parts.len() > MOST_ELEMENTS {
                return Err(Malformed);
            }
            let bytes = self.known(Span { start, end: cursor.at }.of(body));
            self.messages.push(Message { span: message.raw.span, parts: first..self.parts.len(), bytes });
            start = cursor.at;
        }
        Ok(())
    }

    fn read_head(&self, grammar: &dyn Grammar, body: &[u8], conversation_end: usize) -> Result<Head, Malformed> {
        let request = members_beside(grammar, body, conversation_end)?;
        let mut head = Head { model: request.get("model").and_then(Raw::text), ..Head::default() };
        grammar.read_head(&request, &mut head)?;
        // A limit that we add takes the place of a null, rather than repeating its key.
        let null_limit = grammar.output_limit_key().and_then(|key| request.member_or_null(key));
        head.output_limit_site = head.output_limit_site.or(null_limit.map(|member| member.value.span));
        for message in self.messages.iter().take_while(|message| message.parts.is_empty()) {
            let message = Raw::new(body, message.span).object()?;
            let content = Content::of(message.get("content"));
            head.add_system(&content);
            head.markers.extend(content.marker.or_else(|| Marker::of(&message)));
        }
        head.system_digest = Digest::of([&head.system]);
        Ok(head)
    }

    fn known(&self, bytes: &[u8]) -> Known {
        Known { length: bytes.len(), hash: self.hasher.hash_one(bytes) }
    }

    fn opens(&self, bytes: &[u8], known: Known) -> bool {
        bytes.get(..known.length).is_some_and(|opening| self.known(opening) == known)
    }
}

/// Names a conversation that has no session header, by its system text and its first message.
pub fn opening_digest(dialect: Dialect, body: &[u8]) -> Result<Digest, Malformed> {
    let grammar = grammar::of(dialect);
    let (members, start) = members_before(grammar, body)?;
    let mut cursor = Cursor::new(body, start);
    let (mut digest, mut system_messages) = (Digest::default(), 0);
    while cursor.has_more(system_messages, b']')? {
        let message = cursor.object()?;
        digest = parts_of(grammar, &message)?.iter().fold(digest, |digest, part| digest.then(part.digest));
        if !is_system(&message) {
            break;
        }
        system_messages += 1;
    }
    let mut head = Head::default();
    grammar.read_head(&members, &mut head)?;
    // Only a system text that follows the conversation is worth reading all of that for.
    if system_messages == 0 && head.system.is_empty() {
        grammar.read_head(&Cursor::new(body, 0).object()?, &mut head)?;
    }
    Ok(digest.then(Digest::of([head.system])))
}

fn is_system(message: &Object<'_>) -> bool {
    Side::of(message) == Ok(Side::System)
}

/// A message with nothing that we recognise still holds its place, as one opaque part.
fn parts_of(grammar: &dyn Grammar, message: &Object<'_>) -> Result<Vec<Part>, Malformed> {
    let parts = grammar.read_message(message)?;
    Ok(if parts.is_empty() { vec![Part::opaque(Side::of(message).unwrap_or(Side::User), message)] } else { parts })
}

/// The top-level members before the list of messages, and the position just inside that list.
fn members_before<'a>(grammar: &dyn Grammar, body: &'a [u8]) -> Result<(Object<'a>, usize), Malformed> {
    let mut cursor = Cursor::new(body, 0);
    let members = cursor.members_before(grammar.conversation_key())?;
    cursor.expect(b'[')?;
    Ok((members, cursor.at))
}

/// The top-level object without its list of messages, which is known to end at `conversation_end`.
fn members_beside<'a>(grammar: &dyn Grammar, body: &'a [u8], conversation_end: usize) -> Result<Object<'a>, Malformed> {
    let mut cursor = Cursor::new(body, 0);
    cursor.expect(b'{')?;
    let (mut members, mut seen) = (Vec::new(), 0);
    while cursor.has_more(seen, b'}')? {
        let key = cursor.key()?;
        if key.spelling() != grammar.conversation_key().as_bytes() {
            members.push(Member { key, value: cursor.value()? });
        } else if cursor.at < conversation_end {
            cursor.at = conversation_end;
        } else {
            // A second list: the provider might read either.
            return Err(Malformed);
        }
        seen += 1;
    }
    let raw = Raw::new(body, Span { start: 0, end: cursor.at });
    if cursor.peek().is_none() { Ok(Object { raw, members }) } else { Err(Malformed) }
}

//! Removes and replaces parts, and mends the seams that this leaves.

use std::ops::Range;

use super::scan::Message;
use super::splice::Splices;
use super::{Fate, Part, Request, Rewrite, Side, grammar};
use crate::wire::json::{Raw, Span};

impl Request<'_> {
    pub(super) fn splice_fates(&self, rewrite: Rewrite<'_>, splices: &mut Splices) {
        if rewrite.fates.is_empty() {
            return;
        }
        let is_gone = |message: &Message| {
            !message.parts.is_empty() && message.parts.clone().all(|at| *rewrite.fate(at) == Fate::Removed)
        };
        let mut gone: Vec<bool> = self.messages.iter().map(is_gone).collect();
        self.move_stranded_system_messages(&mut gone, splices);
        let mut start = 0;
        for run in gone.chunk_by(|a, b| a == b) {
            let messages = start..start + run.len();
            start = messages.end;
            if run[0] {
                self.drop_messages(messages, splices);
            } else {
                let parts = self.messages[messages].iter().flat_map(|message| message.parts.clone());
                parts.for_each(|at| splice_part(&self.parts[at], rewrite.fate(at), splices));
            }
        }
        self.splice_server_ids(rewrite, splices);
    }

    /// Anthropic takes a system message only before a reply or the end. One whose reply went moves on to the next.
    fn move_stranded_system_messages(&self, gone: &mut [bool], splices: &mut Splices) {
        // The first and the last of the user's messages since the reply, going backwards.
        let mut ahead: Option<(usize, &Message)> = None;
        for (index, message) in self.messages.iter().enumerate().rev() {
            match (self.side_of(message).filter(|_| !gone[index]), ahead) {
                (Some(Side::Assistant), _) => ahead = None,
                (Some(Side::User), _) => ahead = Some((index, ahead.map_or(message, |(_, last)| last))),
                (Some(Side::System), Some((first, last))) if gone[index..first].contains(&true) => {
                    splices.put(Span::at(last.span.end), [b",", message.span.of(self.body)].concat());
                    gone[index] = true;
                }
                _ => {}
            }
        }
    }

    fn drop_messages(&self, gone: Range<usize>, splices: &mut Splices) {
        match self.seam(&gone) {
            Some(seam) => splices.put(seam, ","),
            None => {
                let (first, last) = (&self.messages[gone.start], &self.messages[gone.end - 1]);
                splices.drop(Span { start: first.span.start, end: last.span.end });
            }
        }
    }

    /// What lies between the blocks of the messages on either side of `gone`, if those have to become one.
    fn seam(&self, gone: &Range<usize>) -> Option<Span> {
        let before = self.messages.get(gone.start.checked_sub(1)?)?;
        let after = self.messages.get(gone.end).filter(|_| grammar::of(self.dialect).roles_must_alternate())?;
        let blocks = |message: &Message| Some(Raw::new(self.body, message.span).get(&["content"])?.span);
        (self.side_of(before) == self.side_of(after)).then_some(())?;
        Some(Span { start: blocks(before)?.inside_end().start, end: blocks(after)?.start + 1 })
    }

    /// OpenAI refuses an item with an id when the reasoning item of its reply is missing.
    fn splice_server_ids(&self, rewrite: Rewrite<'_>, splices: &mut Splices) {
        let mut lost_its_reasoning = false;
        for (at, part) in self.parts.iter().enumerate() {
            let is_removed = *rewrite.fate(at) == Fate::Removed;
            if part.is_reasoning() || part.side != Side::Assistant {
                lost_its_reasoning = part.is_reasoning() && is_removed;
            }
            part.site.server_id.filter(|_| lost_its_reasoning && !is_removed).inspect(|id| splices.drop(*id));
        }
    }

    /// `None` for the system messages that open a conversation.
    fn side_of(&self, message: &Message) -> Option<Side> {
        self.parts[message.parts.clone()].first().map(|part| part.side)
    }
}

fn splice_part(part: &Part, fate: &Fate, splices: &mut Splices) {
    let site = &part.site;
    match fate {
        Fate::Kept => {}
        Fate::Removed => {
            splices.drop(site.span);
            site.marker.inspect(|marker| splices.drop(marker.span));
        }
        // The last text is the one that may carry a marker.
        Fate::Replaced(replacement) => {
            if let Some((last, others)) = site.texts.split_last() {
                others.iter().for_each(|text| splices.drop(text.element));
                splices.put(last.value, replacement.literal.clone());
            }
        }
    }
}

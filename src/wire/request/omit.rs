//! Takes whole exchanges out of a conversation, and mends the seams that this leaves.

use bytes::Bytes;
use memchr::memmem::Finder;

use super::json::Span;
use super::scan::Message;
use super::splice::Splices;
use super::{Fate, Request, Rewrite, Side};

impl Request<'_> {
    /// Whether a part is spelled with these bytes somewhere. It decodes nothing.
    pub fn holds(&self, part: usize, needle: &Finder<'_>) -> bool {
        self.parts.get(part).is_some_and(|part| needle.find(part.site.span.of(self.body)).is_some())
    }

    /// The body with `fates`, one for each part, where those remove answers from between the user's messages.
    pub fn omitting(&self, mut fates: Vec<Fate>) -> Vec<Bytes> {
        let stays = |message: &&Message| message.parts.clone().any(|at| fates[at] != Fate::Removed);
        let staying: Vec<_> = self.messages.iter().filter(stays).collect();
        let is_answer = |message: &Message| self.side_of(message) == Side::Assistant;
        let mut splices = Splices::default();
        for turn in staying.chunk_by(|a, b| !is_answer(a) && !is_answer(b)) {
            let has_seam = turn.windows(2).any(|pair| pair[0].parts.end != pair[1].parts.start);
            let last = turn.iter().rposition(|message| self.side_of(message) == Side::User).filter(|_| has_seam);
            if let Some((last, earlier)) = last.and_then(|last| turn[..=last].split_last()) {
                // Anthropic takes a system message only after the user's, and before an answer or the end.
                for system in earlier.iter().filter(|message| self.side_of(message) == Side::System) {
                    splices.put(Span::at(last.span.end), [b",", system.span.of(self.body)].concat());
                    fates[system.parts.clone()].fill(Fate::Removed);
                }
            }
        }
        self.splice_parts(Rewrite { fates: &fates, ..Rewrite::default() }, &mut splices);
        splices.apply(self.body)
    }

    fn side_of(&self, message: &Message) -> Side {
        self.parts[message.parts.start].side
    }
}

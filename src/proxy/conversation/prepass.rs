//! Finds the user's commands in a request, and takes the earlier ones out before the session sees it. Plans and cache
//! prefixes are thus those of a conversation in which no command was ever typed. No IO.

use std::path::PathBuf;

use bytes::Bytes;
use memchr::memmem::Finder;

use crate::model::RequestKind;
use crate::opencode::commands::{SIGNATURE, Seal, Typed, is_aside};
use crate::opencode::prompt::{project_named_in, request_kind};
use crate::session::Origin;
use crate::store::Secret;
use crate::wire::request::{Fate, PartKind, Request, Rewrite, Scanner, Side};

/// What stands for the secret where it is no part of a command, as when the model has read OpenCode's config.
const HIDDEN: &[u8] = b"(hidden by spanknsave)";

pub enum Sifted {
    /// The body to go on with, in place of the client's.
    Forward(Bytes),
    /// It is ours to answer.
    Answer(Asked),
}

pub enum Asked {
    Commands {
        typed: Vec<Typed>,
        project: Option<PathBuf>,
        /// The request also holds something for the model, which now has to wait.
        interrupts: bool,
    },
    /// A name for a session that began with a command.
    Title,
    /// OpenCode compacted the session first, and folded the command into its checkpoint. Tool results are in there
    /// too, so it cannot be trusted as the user's.
    Swallowed,
}

/// `None` for a body without the secret, which costs one search and nothing more.
pub fn sift(scanner: &mut Scanner, json: &Bytes, origin: &Origin, secret: &Secret) -> Option<Sifted> {
    let finder = Finder::new(secret.reveal());
    finder.find(json)?;
    let sieve = |request| Sieve { request, origin, finder: &finder, seal: Seal::new(secret.reveal()) };
    let sifted = scanner.scan(origin.dialect, json).ok().and_then(|request| sieve(request).run());
    Some(match sifted.unwrap_or_else(|| Sifted::Forward(json.clone())) {
        Sifted::Forward(body) => Sifted::Forward(hide(body, &finder)),
        answer => answer,
    })
}

struct Sieve<'a> {
    request: Request<'a>,
    origin: &'a Origin,
    finder: &'a Finder<'a>,
    seal: Seal,
}

impl Sieve<'_> {
    /// `None` when there is no command, old or new.
    fn run(&self) -> Option<Sifted> {
        let mut fates = vec![Fate::Kept; self.request.parts.len()];
        if let Some(asked) = self.find_commands(&mut fates).or_else(|| self.find_replies(&mut fates)) {
            return Some(Sifted::Answer(asked));
        }
        let is_changed = fates.iter().any(|fate| *fate != Fate::Kept);
        let body = is_changed.then(|| self.request.rewritten(Rewrite { fates: &fates, ..Rewrite::default() }))??;
        Some(Sifted::Forward(body.concat().into()))
    }

    /// Removes each command, and rewords each history that quotes some. Stops at what we must answer.
    fn find_commands(&self, fates: &mut [Fate]) -> Option<Asked> {
        let Request { parts, head, .. } = self.request;
        let is_title = request_kind(&head.system, !head.tools.is_empty(), "") == RequestKind::Title;
        for at in (0..parts.len()).filter(|&at| self.is_users_text(at) && self.request.holds(at, self.finder)) {
            let text = self.request.text(at);
            let unquoted = self.seal.unquote(&text);
            if is_title && self.seal.is_in(unquoted.as_ref().map_or(&text, |it| &it.text)) {
                return Some(Asked::Title);
            } else if self.seal.command(&text).is_some() {
                fates[at] = Fate::Removed;
            } else if let Some(unquoted) = unquoted {
                if unquoted.ends_unanswered && !head.tools.is_empty() && self.is_last_word(at, parts.len()) {
                    return Some(Asked::Swallowed);
                }
                fates[at] = Fate::replaced(unquoted.text);
            }
        }
        None
    }

    /// Removes our reply to each command. Gives the commands that still wait for one.
    fn find_replies(&self, fates: &mut [Fate]) -> Option<Asked> {
        let Request { parts, head, .. } = self.request;
        let indices: Vec<_> = (0..parts.len()).collect();
        let is_answer = |at: &usize| parts[*at].side == Side::Assistant;
        let mut runs = indices.chunk_by(|a, b| is_answer(a) == is_answer(b)).skip_while(|run| is_answer(&run[0]));
        while let (Some(turn), answer) = (runs.next(), runs.next()) {
            let follows_ours = turn[0].checked_sub(1).is_some_and(|before| fates[before] == Fate::Removed);
            let last = turn.iter().copied().rfind(|&at| fates[at] != Fate::Kept);
            let command = last.filter(|&at| fates[at] == Fate::Removed && self.is_last_word(at, turn[0] + turn.len()));
            // OpenCode 2 takes another step for a reminder that it adds after our reply. Nobody has asked the model.
            let is_echo = follows_ours && turn.iter().all(|&at| self.is_opencodes_aside(at));
            let is_ours_to_answer = (command.is_some() || is_echo) && self.origin.parent.is_none();
            match answer {
                Some(answer) if (is_ours_to_answer || last.is_some()) && self.is_ours(answer, is_ours_to_answer) => {
                    answer.iter().for_each(|&at| fates[at] = Fate::Removed);
                }
                None if is_ours_to_answer => {
                    let (commands, others): (Vec<_>, Vec<_>) = turn.iter().partition(|&&at| fates[at] == Fate::Removed);
                    let command = |at| self.seal.command(&self.request.text(at));
                    return Some(Asked::Commands {
                        typed: commands.into_iter().filter_map(command).collect(),
                        project: project_named_in(&head.system, self.origin.client),
                        interrupts: others.into_iter().any(|at| self.awaits_the_model(at)),
                    });
                }
                // It is the model that answers, as in a sub-agent, and it needs something to answer.
                _ => command.into_iter().for_each(|at| fates[at] = Fate::Kept),
            }
        }
        None
    }

    fn is_users_text(&self, at: usize) -> bool {
        let part = &self.request.parts[at];
        part.side == Side::User && part.kind == PartKind::Text
    }

    /// Whether all that follows a part, up to `end`, is what OpenCode adds to any message.
    fn is_last_word(&self, at: usize, end: usize) -> bool {
        !(at + 1..end).any(|later| self.request.parts[later].side == Side::Assistant || self.awaits_the_model(later))
    }

    fn is_opencodes_aside(&self, at: usize) -> bool {
        self.request.parts[at].side == Side::System || (self.is_users_text(at) && is_aside(&self.request.text(at)))
    }

    fn awaits_the_model(&self, at: usize) -> bool {
        matches!(self.request.parts[at].kind, PartKind::Result { .. })
            || (self.is_users_text(at) && !self.is_opencodes_aside(at))
    }

    /// We answer every command that is the user's last word, and we never call a tool.
    fn is_ours(&self, answer: &[usize], was_ours_to_answer: bool) -> bool {
        let is_signed = || answer.iter().any(|&at| self.request.text(at).trim_end().ends_with(SIGNATURE));
        let calls = answer.iter().any(|&at| matches!(self.request.parts[at].kind, PartKind::Call { .. }));
        !calls && (was_ours_to_answer || is_signed())
    }
}

fn hide(body: Bytes, secret: &Finder<'_>) -> Bytes {
    let (mut hidden, mut done) = (Vec::new(), 0);
    for at in secret.find_iter(&body) {
        hidden.extend([&body[done..at], HIDDEN]);
        done = at + secret.needle().len();
    }
    if done == 0 {
        return body;
    }
    hidden.push(&body[done..]);
    hidden.concat().into()
}

//! Everything that a decision about one request rests on.

use std::path::Path;

use jiff::Timestamp;

use super::{Outline, Plan, Scale};
use crate::model::{Digest, NanoUsd, Price, Rates, ReasoningBinding, Settings, Summary, Tokens};
use crate::wire::request::Request;

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub request: &'a Request<'a>,
    pub outline: &'a Outline,
    pub plan: &'a Plan,
    pub settings: &'a Settings,
    pub project: Option<&'a Path>,
    pub archive: &'a Path,
    pub scale: Scale,
    pub cache: Cache,
    /// `None` when unknown; cuts are then timed by `rates` but not priced.
    pub price: Option<&'a Price>,
    /// The rates in force, or the family's usual ratios.
    pub rates: Rates,
    /// What the session has saved so far.
    pub saved: NanoUsd,
    pub window: Option<Window>,
    pub binding: ReasoningBinding,
    /// A summary by the model that no cut has used yet.
    pub summary: Option<&'a Summary>,
    pub now: Timestamp,
}

/// What the provider's cache holds of this conversation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cache {
    /// The first `parts` parts.
    Warm { parts: usize, resumes: Resumes },
    /// Nothing now, though it will hold this request.
    Cold,
    /// The provider does not cache.
    Absent,
}

/// Where a cache can still be read up to, after an edit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resumes {
    Anywhere,
    /// At the newest so many checkpoints, which our markers keep alive.
    AtMarkers(usize),
    /// Only after the tools and the system text.
    AtHead,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The largest prompt that the model takes.
    pub limit: Tokens,
    /// Where the client would compact by itself.
    pub compaction_at: Tokens,
}

impl Window {
    /// The client adds the answer and the next results to this prompt before it decides, so we stay well below.
    pub fn ceiling(&self) -> Tokens {
        self.compaction_at - self.compaction_at.scaled(0.1).min(Tokens(32_000))
    }

    /// The largest prompt that surely fits, with room for an answer and for error in our estimate.
    pub fn safe(&self) -> Tokens {
        Self::safe_within(self.limit)
    }

    pub fn safe_within(limit: Tokens) -> Tokens {
        limit.scaled(0.9)
    }
}

impl Scene<'_> {
    pub fn steps(&self) -> usize {
        self.outline.steps.len()
    }

    /// The weight with which a part is now sent.
    pub fn weight(&self, part: usize) -> u64 {
        self.plan.fate(part).weight_of(&self.request.parts[part])
    }

    /// The folder below the archive for this conversation. Forks share it; projects do not.
    pub fn folder(&self) -> String {
        let project = self.project.map(|project| project.as_os_str().as_encoded_bytes()).unwrap_or_default();
        Digest::of([project, Plan::root_of(self.request).as_ref()]).short()
    }

    /// A path or a command without the project's folder in it.
    pub fn relative(&self, text: &str) -> String {
        let Some(project) = self.project.and_then(Path::to_str).filter(|project| project.len() > 1) else {
            return text.to_owned();
        };
        let folder = format!("{}/", project.replace('\\', "/"));
        // In a project at `/app`, the second `/app/` of `/app/src/app/page.tsx` is another folder.
        let precedes_a_path = |c: char| c.is_whitespace() || "\"'`=(,;:<>|&".contains(c);
        let (mut relative, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices(&folder).filter(|&(at, _)| at == 0 || text[..at].ends_with(precedes_a_path)) {
            relative.push_str(&text[done..at]);
            done = at + folder.len();
        }
        relative + &text[done..]
    }

    /// Whether the model is still using reasoning that an edit would void.
    pub fn reasoning_is_at_stake(&self) -> bool {
        let open = self.outline.steps.iter().rev().take_while(|step| step.turn == self.outline.turn);
        let is_sent_reasoning = |part: usize| self.request.parts[part].is_reasoning() && !self.plan.is_removed(part);
        self.binding != ReasoningBinding::Unbound && open.flat_map(|step| step.parts.clone()).any(is_sent_reasoning)
    }
}

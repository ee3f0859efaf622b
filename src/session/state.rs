//! What a session has learned and remembers between requests, and what follows from it for the next one.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Context;
use super::saving::Shadow;
use crate::model::{Anchor, CacheBreak, CacheLookup, Digest, NanoUsd, Rates, ReasoningBinding, Tokens};
use crate::opencode::prompt::compaction_threshold;
use crate::prune::{Cache, Outline, Plan, Resumes, Scale, Scene, Window};
use crate::wire::request::Request;

/// Assumed where a provider states no lifetime. Taking a warm cache for cold is the dearer mistake.
const UNSTATED_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// After so many steps in a row that should have read the cache and did not, the provider is taken to have none.
const MISSES_WITHOUT_CACHE: u32 = 3;

/// Every field has a default, so a state stored by another release still opens.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub(super) project: Option<PathBuf>,
    /// The last step that went out.
    pub(super) sent: Option<Sent>,
    /// The last step that the provider took, and so holds in its cache.
    pub(super) cached: Option<Cached>,
    /// The weight of the cached prompt that our edits have left readable, if we made any since.
    pub(super) intact: Option<u64>,
    pub(super) compacted: bool,
    pub(super) lessons: Lessons,
    /// When the cut was made that answered a refusal and did not help. It no longer holds.
    pub(super) withdrawn: Option<Timestamp>,
    pub(super) cut_requested: bool,
    /// The client keeps its own cache warm.
    pub(super) client_warms: bool,
    /// How many cuts there were, and how many steps, when we last asked for a summary.
    pub(super) summary_asked: Option<(usize, usize)>,
    /// The prompt as it would be without us, and in suggest mode as it would be with us.
    pub(super) direct: Shadow,
    pub(super) trial: Shadow,
    /// What may be staked on cuts and refreshes. The caps' saving is left out: we cannot see all that a cap costs.
    pub(super) saved: NanoUsd,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sent {
    pub history: Anchor,
    pub root: Digest,
    pub tools: Digest,
    pub form: Form,
    pub failed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Cached {
    pub key: CacheKey,
    pub history: Anchor,
    /// When the client last used the cache, and when anyone did.
    pub used_at: Timestamp,
    pub warmed_at: Timestamp,
    pub prompt: Tokens,
}

/// What a cache entry depends on besides the history.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CacheKey {
    model: Digest,
    tools: Digest,
    system: Digest,
    effort: Digest,
}

/// What the provider's answers have taught us about the session's current model.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Lessons {
    pub model: Digest,
    pub scale: Scale,
    pub misses: u32,
    /// From an overflow.
    pub window: Option<Tokens>,
    pub binds_reasoning: bool,
    /// Then only the client's own bytes are left to try, however large we think them.
    pub refuses_stubs: bool,
    /// The form that it accepted after refusing another.
    pub form: Option<Form>,
}

/// How much of the plan a request carries.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Form {
    Whole,
    /// Results are replaced, and nothing is removed or added: the edit that any host takes.
    StubsOnly,
    Untouched,
}

impl CacheKey {
    pub fn of(request: &Request<'_>, cx: &Context<'_>) -> Self {
        let head = request.head;
        Self { model: model_of(cx), tools: head.tools_digest, system: head.system_digest, effort: head.effort_digest }
    }
}

fn model_of(cx: &Context<'_>) -> Digest {
    Digest::of([&cx.origin.provider, &cx.origin.model])
}

pub(super) fn cache_lifetime(request: &Request<'_>, cx: &Context<'_>) -> SignedDuration {
    request.cache_lifetime().or(cx.profile.cache_lifetime).unwrap_or(UNSTATED_LIFETIME)
}

impl State {
    /// Lessons about one model do not hold for another.
    pub(super) fn meet_model(&mut self, cx: &Context<'_>) {
        let model = model_of(cx);
        if self.lessons.model != model {
            self.lessons = Lessons { model, scale: self.lessons.scale, ..Lessons::default() };
        }
    }

    /// The first part that has not been sent before, as far as we know.
    pub(super) fn first_unsent(&self, request: &Request<'_>) -> usize {
        self.sent.filter(|sent| request.starts_with(sent.history)).map_or(0, |sent| sent.history.parts)
    }

    /// What the client has done that keeps this request from reading the cache.
    pub(super) fn breaks(&self, request: &Request<'_>, cx: &Context<'_>) -> Vec<CacheBreak> {
        let Some(cached) = self.cached else { return vec![CacheBreak::FirstStep] };
        let (was, is) = (cached.key, CacheKey::of(request, cx));
        let diverged = if self.compacted {
            CacheBreak::Compacted
        } else if request.parts.len() <= cached.history.parts {
            CacheBreak::Rewound
        } else {
            CacheBreak::HistoryEdited
        };
        let breaks = [
            (cx.now.duration_since(cached.warmed_at) > cache_lifetime(request, cx), CacheBreak::Expired),
            (was.model != is.model, CacheBreak::ModelSwitched),
            (was.tools != is.tools, CacheBreak::ToolsChanged),
            (was.system != is.system, CacheBreak::SystemChanged),
            (was.effort != is.effort, CacheBreak::EffortSwitched),
            (!request.starts_with(cached.history), diverged),
        ];
        breaks.into_iter().filter_map(|(holds, cause)| holds.then_some(cause)).collect()
    }

    pub(super) fn window(&self, cx: &Context<'_>) -> Option<Window> {
        let limit = cx.profile.window().into_iter().chain(self.lessons.window).min()?;
        let compaction_at =
            compaction_threshold(cx.origin.client, limit, cx.profile.input_limit, cx.profile.output_limit);
        Some(Window { limit, compaction_at })
    }

    pub(super) fn scene<'a>(
        &self,
        request: &'a Request<'a>,
        outline: &'a Outline,
        plan: &'a Plan,
        cx: &Context<'a>,
    ) -> Scene<'a> {
        let binds = self.lessons.binds_reasoning || request.head.binds_reasoning;
        Scene {
            request,
            outline,
            plan,
            settings: cx.settings,
            project: cx.origin.project.as_deref(),
            archive: cx.archive,
            scale: self.lessons.scale,
            cache: self.cache(request, cx),
            price: cx.nonzero_price(),
            rates: self.rates(request, cx),
            saved: self.saved,
            window: self.window(cx),
            binding: if binds { ReasoningBinding::Prefix } else { cx.profile.reasoning_binding },
            summary: None,
            now: cx.now,
        }
    }

    fn cache(&self, request: &Request<'_>, cx: &Context<'_>) -> Cache {
        if self.lessons.misses >= MISSES_WITHOUT_CACHE {
            return Cache::Absent;
        }
        let resumes = match (request.has_markers().then(|| request.room_for_markers()), cx.profile.cache_lookup) {
            (Some(0), _) | (None, CacheLookup::RequestEndings) => Resumes::AtHead,
            (Some(room), _) => Resumes::AtMarkers(room),
            (None, CacheLookup::LongestPrefix) => Resumes::Anywhere,
        };
        match (self.breaks(request, cx).as_slice(), self.cached) {
            ([], Some(cached)) => Cache::Warm { parts: cached.history.parts, resumes },
            // Some of it may well be cached, and we cannot tell how much.
            ([CacheBreak::FirstStep | CacheBreak::Rewound | CacheBreak::HistoryEdited], _) => {
                Cache::Warm { parts: request.parts.len(), resumes }
            }
            _ => Cache::Cold,
        }
    }

    fn rates(&self, request: &Request<'_>, cx: &Context<'_>) -> Rates {
        let prompt = self.cached.map_or(Tokens::ZERO, |cached| cached.prompt);
        let rates = cx.nonzero_price().map_or(cx.profile.usual_ratios, |price| price.rates(prompt));
        let is_long = request.cache_lifetime().is_some_and(|asked| asked >= SignedDuration::from_hours(1));
        Rates { cache_write: if is_long { rates.cache_write_long } else { rates.cache_write }, ..rates }
    }
}

//! Commits to a proposal, and makes the body that goes out.

use bytes::Bytes;
use jiff::SignedDuration;

use super::heal::Lesson;
use super::saving::Sizes;
use super::state::{CacheKey, Form, Sent, cache_lifetime};
use super::{Context, Proposal, Session, facts};
use crate::model::{Anchor, CacheBreak, Cut, Ending, EstimatedTokens, Mode, Note, RequestKind, RequestRecord};
use crate::prune::{self, Demand, Plan, Scene};
use crate::wire::request::{Fate, Request, Rewrite};

/// A request that is on its way.
pub struct Flight {
    pub(super) record: RequestRecord,
    pub(super) form: Form,
    pub(super) is_edited: bool,
    /// The provider has refused it in another form.
    pub(super) lesson: Option<Lesson>,
    pub(super) weight: u64,
    pub(super) history: Anchor,
    pub(super) step: Option<StepFlight>,
}

pub(super) struct StepFlight {
    pub key: CacheKey,
    pub lifetime: SignedDuration,
    pub has_markers: bool,
    pub sizes: Sizes,
    /// In suggest mode, the sizes under the trial plan, and the weight that a new cut of it left in the cache.
    pub trial: Option<(Sizes, Option<u64>)>,
    pub wants_summary: bool,
}

impl Flight {
    /// For a request that goes out as it came.
    pub fn unread(cx: &Context<'_>, kind: RequestKind, notes: Vec<Note>) -> Self {
        let origin = cx.origin.clone();
        let record = RequestRecord {
            at: cx.now,
            duration_ms: 0,
            session: origin.session,
            parent: origin.parent,
            project: origin.project,
            client: origin.client,
            provider: origin.provider,
            billing: origin.billing,
            dialect: origin.dialect,
            model: origin.model,
            kind,
            mode: cx.settings.mode,
            mode_flag: None,
            retry: false,
            status: None,
            ending: Ending::Complete,
            stop: None,
            usage: None,
            estimated_reasoning: EstimatedTokens::ZERO,
            cost: None,
            cost_is_reported: false,
            rates: None,
            base_rates: None,
            context_limit: cx.profile.window(),
            saved: None,
            would_save: None,
            prompt: None,
            calls: Vec::new(),
            cuts: Vec::new(),
            notes,
        };
        Self {
            record,
            form: Form::Untouched,
            is_edited: false,
            lesson: None,
            weight: 0,
            history: Anchor::default(),
            step: None,
        }
    }

    pub fn kind(&self) -> RequestKind {
        self.record.kind
    }

    /// Only the second attempt is recorded, so it takes over what the refused one was the first to carry.
    pub fn give_way_to(&mut self, next: Self) {
        let refused = std::mem::replace(self, next);
        let (record, earlier) = (&mut self.record, refused.record);
        (record.at, record.retry, record.calls) = (earlier.at, earlier.retry, earlier.calls);
        record.cuts.splice(..0, earlier.cuts);
        if let (Some(prompt), Some(earlier)) = (&mut record.prompt, earlier.prompt) {
            prompt.tools = earlier.tools;
        }
    }
}

impl Session {
    /// The body to send, or `None` for the client's own. Without `stored`, the proposal's new cuts are not made.
    pub fn send(
        &mut self,
        request: &Request<'_>,
        cx: &Context<'_>,
        mut proposal: Proposal,
        stored: bool,
    ) -> (Option<Vec<Bytes>>, Flight) {
        let (kind, form) = (proposal.kind, proposal.form);
        let mut flight = Flight::unread(cx, kind, notes(request, cx, &proposal, stored));
        let new = if stored { std::mem::take(&mut proposal.new) } else { Vec::new() };
        flight.record.cuts = new.iter().map(|cut| cut.record.clone()).collect();
        if kind != RequestKind::Title {
            self.errand = None;
        }
        let passing = self.commit(request, cx, &mut proposal, new, stored);
        let empty = Plan::default();
        let plan = if form == Form::Untouched { &empty } else { passing.as_ref().unwrap_or(&self.plan) };
        let scene = self.state.scene(request, &self.outline, plan, cx);

        let may_cap = kind == RequestKind::Step && cx.is_in(Mode::Enforce) && form == Form::Whole;
        let output_limit =
            prune::output_limit(&cx.settings.caps, request.head, cx.origin.takes_output_limit).filter(|_| may_cap);
        flight.record.notes.extend(output_limit.map(|_| Note::OutputCapped));
        let stubs = (form == Form::StubsOnly).then(|| prune::stubs_only(&scene));
        let fates: &[Fate] = stubs.as_deref().unwrap_or(plan.fates());
        let markers = if form == Form::Whole { prune::markers(&scene) } else { Vec::new() };
        let body = request.rewritten(Rewrite { fates, markers: &markers, output_limit });

        let sizes = Sizes::of(request, fates, plan);
        (flight.form, flight.is_edited, flight.lesson) = (form, body.is_some(), proposal.lesson.filter(|_| stored));
        (flight.weight, flight.history) = (sizes.sent, request.whole());
        if kind == RequestKind::Step {
            let mut breaks = self.state.breaks(request, cx);
            breaks.extend(self.state.intact.map(|_| CacheBreak::OurEdit));
            let left_out = scene.scale.tokens(sizes.raw.saturating_sub(sizes.sent));
            flight.record.prompt = Some(facts::prompt(&scene, fates, &self.system, self.state.sent, left_out, breaks));
            flight.record.calls = facts::new_calls(&scene, self.state.sent, &cx.origin.session);
            flight.record.retry = self.state.sent.is_some_and(|sent| sent.failed && sent.history == flight.history);
            let mut step = StepFlight {
                key: CacheKey::of(request, cx),
                lifetime: cache_lifetime(request, cx),
                has_markers: request.has_markers(),
                sizes: sizes.with_fetched_back(&scene, &flight.record.calls),
                trial: None,
                wants_summary: form == Form::Whole && self.wants_summary(scene, cx),
            };
            if cx.is_in(Mode::Suggest) && form == Form::Untouched && !request.history_is_on_server() {
                step.trial = Some(self.run_trial(request, cx));
            }
            flight.step = Some(step);
            let (history, root, tools) = (flight.history, Plan::root_of(request), request.head.tools_digest);
            self.state.sent = Some(Sent { history, root, tools, form, failed: false });
        }
        (body, flight)
    }

    /// Takes the proposal's plan as the session's. Returns it instead if it is only for this request.
    fn commit(
        &mut self,
        request: &Request<'_>,
        cx: &Context<'_>,
        proposal: &mut Proposal,
        new: Vec<Cut>,
        stored: bool,
    ) -> Option<Plan> {
        if proposal.kind != RequestKind::Step {
            return if new.is_empty() {
                proposal.standing.take()
            } else {
                Some(self.plan_of(proposal).clone().with(&new))
            };
        }
        let changes_form = self.state.sent.is_some_and(|sent| sent.form != proposal.form) && !self.plan.is_empty();
        let ends_cuts = proposal.replaces_plan && self.state.sent.is_some_and(|sent| request.starts_with(sent.history));
        if changes_form || ends_cuts {
            self.state.intact = Some(request.head.weight());
        }
        if proposal.standing.is_some() && !(stored && (proposal.replaces_plan || !new.is_empty())) {
            return proposal.standing.take();
        }
        if let Some(standing) = proposal.standing.take() {
            self.plan = standing;
        }
        for cut in new {
            let intact = prune::intact_weight(&self.state.scene(request, &self.outline, &self.plan, cx), &cut);
            self.state.intact = self.state.intact.into_iter().chain(intact).min();
            self.summary.take_if(|_| cut.summary.is_some());
            self.plan.push(cut);
        }
        // A request waits for the next turn if the model's reasoning is at stake in this one.
        if self.state.cut_requested && !self.state.scene(request, &self.outline, &self.plan, cx).reasoning_is_at_stake()
        {
            self.state.cut_requested = false;
        }
        None
    }

    /// Runs the planner as enforce mode would.
    fn run_trial(&mut self, request: &Request<'_>, cx: &Context<'_>) -> (Sizes, Option<u64>) {
        let holds = |cut: &Cut| Plan::holds(cut, request, self.outline.steps.len());
        if !self.trial.cuts().iter().all(holds) {
            self.trial = Plan::new(self.trial.cuts().iter().filter(|cut| holds(cut)).cloned());
        }
        // After a restart the trial starts afresh, though a real plan would have lasted: its first cut is free.
        let is_catching_up = self.trial.is_empty() && self.state.trial.is_pruned;
        let unsent = if is_catching_up { 0 } else { self.state.first_unsent(request) };
        let mut intact = None;
        let cap: &dyn Fn(Scene<'_>) -> Option<Cut> = &|scene| prune::cap_results(scene, unsent);
        for make in [cap, &|scene| prune::decide(scene, Demand::None).filter(|_| cx.prunes_unasked())] {
            let scene = self.state.scene(request, &self.outline, &self.trial, cx);
            if let Some(cut) = make(scene) {
                intact = prune::intact_weight(&scene, &cut).filter(|_| !is_catching_up).or(intact);
                self.trial.push(cut);
            }
        }
        (Sizes::of(request, self.trial.fates(), &self.trial), intact)
    }
}

fn notes(request: &Request<'_>, cx: &Context<'_>, proposal: &Proposal, stored: bool) -> Vec<Note> {
    let cuts = stored && !proposal.new.is_empty();
    let notes = [
        (!stored, Note::StorageFailed),
        (request.history_is_on_server(), Note::HistoryOnServer),
        (cuts && proposal.kind == RequestKind::Compaction, Note::CompactionFitted),
        (cuts && cx.profile.price.is_none() && cx.settings.pruning.ladder().is_none(), Note::UsualRatios),
    ];
    notes
        .into_iter()
        .filter_map(|(holds, note)| holds.then_some(note))
        .chain(proposal.lesson.map(Lesson::note))
        .collect()
}

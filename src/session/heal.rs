//! Answers a provider's refusal with another form of the request, and learns from it if that is taken.

use super::propose::is_ours_to_edit;
use super::state::{Form, State};
use super::{Context, Flight, Proposal, Session};
use crate::model::{Failure, Mode, Note, Outcome, RequestRecord, Tokens};
use crate::prune::{self, Window};
use crate::wire::request::Request;

/// No model has a smaller window. An error that names a lower limit is about something else, such as images.
const SMALLEST_WINDOW: Tokens = Tokens(2_048);

/// What a refusal seems to say. Errors are easily misread, so it is believed only once the retry is taken.
#[derive(Clone, Copy)]
pub(super) enum Lesson {
    Window(Tokens),
    BindsReasoning,
    Form(Form),
    /// The raw history is too long, though we thought that it would fit.
    NeedsPlan,
}

impl Lesson {
    pub fn note(self) -> Note {
        if matches!(self, Self::Window(_) | Self::NeedsPlan) { Note::Overflowed } else { Note::EditRefused }
    }

    /// Once the retry has ended. If that was refused too, its cut gave things up for nothing.
    pub fn settle(self, state: &mut State, retry: &RequestRecord, outcome: &Outcome) {
        state.lessons.refuses_stubs |=
            matches!(self, Self::Form(Form::StubsOnly)) && outcome.reply.failure == Some(Failure::InvalidRequest);
        match self {
            _ if outcome.reply.failure.is_some_and(|failure| failure != Failure::Other) => {
                state.withdrawn = retry.cuts.last().map(|cut| cut.at).or(state.withdrawn);
            }
            _ if !outcome.was_taken() => {}
            Self::Window(limit) => state.lessons.window = Some(limit),
            Self::BindsReasoning => state.lessons.binds_reasoning = true,
            Self::Form(form) => state.lessons.form = Some(form),
            Self::NeedsPlan => state.lessons.form = Some(Form::Whole),
        }
    }
}

impl Session {
    /// Another form of a request that the provider has refused, if there is one that it may accept.
    pub fn propose_again(
        &mut self,
        request: &Request<'_>,
        cx: &Context<'_>,
        refused: &Flight,
        failure: Failure,
    ) -> Option<Proposal> {
        let mut proposal = self.standing(request, cx, Vec::new());
        let has_plan = !self.plan_of(&proposal).is_empty();
        let was_withheld = has_plan && refused.form == Form::Untouched && self.state.lessons.form.is_none();
        let may_be_our_fault = refused.is_edited || self.state.intact.is_some();
        let lesson = match failure {
            _ if !is_ours_to_edit(proposal.kind, request) => return None,
            Failure::Overflow { limit: Some(limit), .. } if limit < SMALLEST_WINDOW => return None,
            Failure::Overflow { .. } if was_withheld => Lesson::NeedsPlan,
            Failure::Reasoning if was_withheld => Lesson::Form(Form::Whole),
            Failure::Overflow { prompt, limit } => {
                let limit = self.window_after_overflow(refused, prompt, limit);
                self.cut_deeper(&mut proposal, request, cx, limit)?
            }
            Failure::Reasoning | Failure::InvalidRequest if may_be_our_fault => {
                if failure == Failure::Reasoning && proposal.form == Form::Whole {
                    self.add(&mut proposal, request, cx, prune::without_reasoning);
                }
                let tries_raw = self.raw_fits(request, cx) || self.state.lessons.refuses_stubs;
                let gentler = if tries_raw { Form::Untouched } else { Form::StubsOnly };
                if proposal.new.is_empty() {
                    (gentler != refused.form).then_some(Lesson::Form(gentler))?
                } else {
                    Lesson::BindsReasoning
                }
            }
            _ => return None,
        };
        proposal.form = match lesson {
            Lesson::Form(form) => form,
            Lesson::NeedsPlan => Form::Whole,
            Lesson::Window(_) | Lesson::BindsReasoning => proposal.form,
        };
        proposal.lesson = Some(lesson);
        Some(proposal)
    }

    /// Either our estimate or our idea of the window was wrong.
    fn window_after_overflow(&mut self, refused: &Flight, prompt: Option<Tokens>, limit: Option<Tokens>) -> Tokens {
        let scale = &mut self.state.lessons.scale;
        prompt.inspect(|&prompt| scale.calibrate(refused.weight, prompt));
        let too_large = scale.prompt(refused.weight).assumed();
        limit.unwrap_or(too_large).min(too_large)
    }

    fn cut_deeper(
        &self,
        proposal: &mut Proposal,
        request: &Request<'_>,
        cx: &Context<'_>,
        limit: Tokens,
    ) -> Option<Lesson> {
        let may_cut = self.plan.last_pruning().is_some() || (cx.is_in(Mode::Enforce) && cx.prunes_unasked());
        if may_cut && proposal.form != Form::Untouched {
            let known = self.state.window(cx).map_or(limit, |window| window.limit);
            self.fit(proposal, request, cx, Window::safe_within(limit.min(known)));
        }
        proposal.new.first().map(|_| Lesson::Window(limit))
    }
}

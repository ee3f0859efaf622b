//! Works out the plan for one request, without yet committing to it.

use super::heal::Lesson;
use super::state::Form;
use super::{Context, Session};
use crate::model::{ArchiveFile, Cut, CutReason, Digest, Mode, RequestKind, Tokens};
use crate::opencode::prompt::{FLAT_LABELS, request_kind};
use crate::opencode::vocabulary::OpenCodeVocabulary;
use crate::prune::{self, Demand, Plan, Scene};
use crate::wire::request::{PartKind, Request, Side};

pub struct Proposal {
    pub(super) kind: RequestKind,
    pub(super) form: Form,
    /// The cuts that hold for this history, if that is not all of the session's.
    pub(super) standing: Option<Plan>,
    /// Whether `standing` takes the place of the session's plan, rather than serving this request alone.
    pub(super) replaces_plan: bool,
    pub(super) new: Vec<Cut>,
    /// Present when the provider has refused the request in another form.
    pub(super) lesson: Option<Lesson>,
    files: Vec<ArchiveFile>,
    root: Digest,
}

/// What must be on disk before the request is sent: first the files, then the cuts.
pub struct Writes<'a> {
    pub files: &'a [ArchiveFile],
    pub root: Digest,
    /// How many of the stored cuts stay. `None` when the stored plan stays as it is.
    pub keep: Option<usize>,
    standing: &'a [Cut],
    new: &'a [Cut],
}

impl Writes<'_> {
    /// The plan's cuts after the first `keep`.
    pub fn cuts_from(&self, keep: usize) -> Vec<Cut> {
        self.standing.iter().chain(self.new).skip(keep).cloned().collect()
    }
}

impl Session {
    /// `forebears` are the stored plans of conversations that opened as this one does.
    pub fn propose(&mut self, request: &Request<'_>, cx: &Context<'_>, forebears: Vec<Vec<Cut>>) -> Proposal {
        let mut proposal = self.standing(request, cx, forebears);
        if proposal.form == Form::Untouched {
            return proposal;
        }
        let is_repeat = self.state.sent.is_some_and(|sent| sent.history == request.whole());
        let unsent = self.state.first_unsent(request);
        match proposal.kind {
            RequestKind::Step if cx.is_in(Mode::Enforce) && !is_repeat && !self.cuts_are_suspended => {
                self.add(&mut proposal, request, cx, |scene| prune::cap_results(scene, unsent));
                let demand = if self.state.cut_requested { Demand::Requested } else { Demand::None };
                if cx.prunes_unasked() || (cx.may_prune() && demand == Demand::Requested) {
                    self.add(&mut proposal, request, cx, |scene| prune::decide(scene, demand));
                }
            }
            RequestKind::Compaction => {
                if let Some(window) = self.state.window(cx).filter(|_| !self.plan.is_empty()) {
                    self.fit(&mut proposal, request, cx, window.safe());
                }
            }
            _ => {}
        }
        proposal
    }

    pub fn writes<'a>(&'a self, proposal: &'a Proposal) -> Option<Writes<'a>> {
        let Proposal { files, new, root, .. } = proposal;
        let standing = self.plan_of(proposal).cuts();
        let is_stored = proposal.kind == RequestKind::Step && (proposal.replaces_plan || !new.is_empty());
        let keep = is_stored.then(|| match proposal.standing {
            Some(_) => standing.iter().zip(self.plan.cuts()).take_while(|(a, b)| a == b).count(),
            None => standing.len(),
        });
        (is_stored || !files.is_empty()).then_some(Writes { files, root: *root, keep, standing, new })
    }

    /// The folders that this request's notices point at.
    pub fn folders<'a>(&'a self, proposal: &'a Proposal) -> Vec<&'a str> {
        let cuts = if proposal.form == Form::Untouched { &[] } else { self.plan_of(proposal).cuts() };
        let mut folders: Vec<&str> = cuts.iter().map(|cut| cut.folder.as_str()).collect();
        folders.dedup();
        folders
    }

    /// Adds to the proposal's files those of the standing plan that are lost, by their folder and name.
    pub fn restock(
        &self,
        proposal: &mut Proposal,
        request: &Request<'_>,
        cx: &Context<'_>,
        is_lost: impl Fn(&str, &str) -> bool,
    ) {
        let plan = self.plan_of(proposal);
        let scene = self.state.scene(request, &self.outline, plan, cx);
        let files: Vec<_> = plan
            .cuts()
            .iter()
            .flat_map(|cut| prune::archive::files(&scene, cut, |name| is_lost(&cut.folder, name)))
            .collect();
        proposal.files.extend(files);
    }

    pub(super) fn plan_of<'a>(&'a self, proposal: &'a Proposal) -> &'a Plan {
        proposal.standing.as_ref().unwrap_or(&self.plan)
    }

    /// A proposal with no new cut.
    pub(super) fn standing(&mut self, request: &Request<'_>, cx: &Context<'_>, forebears: Vec<Vec<Cut>>) -> Proposal {
        let (kind, root) = (kind_of(request), Plan::root_of(request));
        let mut proposal = Proposal {
            kind,
            form: Form::Untouched,
            standing: None,
            replaces_plan: false,
            new: Vec::new(),
            lesson: None,
            files: Vec::new(),
            root,
        };
        if kind != RequestKind::Title {
            self.outline.update(request, &OpenCodeVocabulary);
        }
        if kind == RequestKind::Step {
            self.state.meet_model(cx);
        }
        if !is_ours_to_edit(kind, request) {
            proposal.standing = Some(Plan::default());
            return proposal;
        }

        // OpenCode 2 leaves the newest steps out of its compaction request. That is no undo.
        let steps = if kind == RequestKind::Step { self.outline.steps.len() } else { usize::MAX };
        let fits = self.raw_fits(request, cx);
        let is_wanted = |cut: &Cut| match cut.record.reason {
            CutReason::Cap => true,
            CutReason::Refusal if self.state.withdrawn == Some(cut.record.at) => false,
            _ => cx.may_prune() || !fits,
        };
        let holds = |cut: &Cut| Plan::holds(cut, request, steps) && is_wanted(cut);
        let inherited = forebears.into_iter().map(|cuts| cuts.into_iter().filter(holds).collect::<Vec<_>>());
        if let Some(cuts) = inherited.filter(|cuts| !cuts.is_empty()).min_by_key(|cuts| std::cmp::Reverse(cuts.len())) {
            (proposal.standing, proposal.replaces_plan) = (Some(Plan::new(cuts)), true);
        } else if !self.plan.cuts().iter().all(holds) {
            let plan = Plan::new(self.plan.cuts().iter().filter(|cut| holds(cut)).cloned());
            // Another conversation under the same id must not end this one's plan.
            proposal.replaces_plan = !plan.is_empty() || self.state.sent.is_some_and(|sent| sent.root == root);
            proposal.standing = Some(plan);
        }
        let is_needed = cx.is_in(Mode::Enforce) || (!fits && (!self.plan.is_empty() || proposal.replaces_plan));
        proposal.form = match self.state.lessons.form {
            Some(Form::Whole) => Form::Whole,
            learned if is_needed => learned.unwrap_or(Form::Whole),
            _ => Form::Untouched,
        };
        proposal
    }

    pub(super) fn add(
        &self,
        proposal: &mut Proposal,
        request: &Request<'_>,
        cx: &Context<'_>,
        make: impl FnOnce(Scene<'_>) -> Option<Cut>,
    ) {
        let extended = (!proposal.new.is_empty()).then(|| self.plan_of(proposal).clone().with(&proposal.new));
        let plan = extended.as_ref().unwrap_or(self.plan_of(proposal));
        let summary = self.summary.as_ref().filter(|summary| request.starts_with(summary.of));
        let scene = Scene { summary, ..self.state.scene(request, &self.outline, plan, cx) };
        if let Some(cut) = make(scene) {
            let files = prune::archive::files(&scene, &cut, |_| true);
            proposal.files.extend(files);
            proposal.new.push(cut);
        }
    }

    pub(super) fn fit(&self, proposal: &mut Proposal, request: &Request<'_>, cx: &Context<'_>, size: Tokens) {
        let is_flattened = proposal.kind == RequestKind::Compaction && self.outline.steps.is_empty();
        self.add(proposal, request, cx, |scene| {
            if is_flattened { prune::flattened(scene, size, &FLAT_LABELS) } else { prune::squeeze(scene, size) }
        });
    }

    pub(super) fn raw_fits(&self, request: &Request<'_>, cx: &Context<'_>) -> bool {
        let size = || self.state.lessons.scale.prompt(request.weight()).assumed();
        self.state.window(cx).is_none_or(|window| size() <= window.safe())
    }
}

fn kind_of(request: &Request<'_>) -> RequestKind {
    let closing = request.parts.last().filter(|part| part.side == Side::User && part.kind == PartKind::Text);
    let closing = closing.map(|_| request.text(request.parts.len() - 1)).unwrap_or_default();
    request_kind(&request.head.system, !request.head.tools.is_empty(), &closing)
}

pub(super) fn is_ours_to_edit(kind: RequestKind, request: &Request<'_>) -> bool {
    kind != RequestKind::Title && !request.history_is_on_server()
}

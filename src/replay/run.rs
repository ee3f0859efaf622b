//! What every pass over a session has in common: OpenCode's side, and the proxy's own core driven as the proxy drives it.

use std::path::Path;

use bytes::Bytes;
use jiff::Timestamp;

use super::history::History;
use super::opening::Opening;
use super::route::Route;
use super::sizing::Sizing;
use super::timeline::{Ask, Event};
use crate::model::{Outcome, RequestRecord, Settings, Stop};
use crate::opencode::history::{Step, Transcript};
use crate::session::{Context, Flight, Session};
use crate::wire::request::{Malformed, Scanner};

/// One session, ready to be played any number of times.
pub struct Script<'a> {
    pub transcript: &'a Transcript,
    pub events: &'a [Event<'a>],
    pub sizing: &'a Sizing,
    /// Named in notices. Nothing is written there.
    pub archive: &'a Path,
}

pub struct Run<'a> {
    pub script: &'a Script<'a>,
    pub settings: &'a Settings,
    pub history: History,
    pub opening: Opening,
    pub session: Session,
    pub records: Vec<RequestRecord>,
    scanner: Scanner,
    /// The model, agent and effort that `opening` was made for.
    setup: Option<[&'a str; 3]>,
}

impl<'a> Run<'a> {
    pub fn new(script: &'a Script<'a>, settings: &'a Settings) -> Self {
        Self {
            script,
            settings,
            history: History::new(script.transcript.line),
            opening: Opening::default(),
            session: Session::default(),
            records: Vec::new(),
            scanner: Scanner::default(),
            setup: None,
        }
    }

    pub fn context<'r>(&self, route: &'r Route, now: Timestamp) -> Context<'r>
    where
        'a: 'r,
    {
        Context {
            origin: &route.origin,
            settings: self.settings,
            profile: &route.profile,
            archive: self.script.archive,
            now,
        }
    }

    /// The request that OpenCode sends for this step.
    pub fn step_body(&mut self, ask: &Ask<'a>, route: &'a Route) -> Bytes {
        let setup = Some([route.origin.model.as_str(), ask.agent, ask.effort]);
        if std::mem::replace(&mut self.setup, setup) != setup {
            let head = self.script.sizing.head_bytes(self.settings);
            self.opening = Opening::of(ask, route, self.script.transcript.line, head);
        }
        self.history.body(&self.opening)
    }

    /// `None` before the first step, when there is no knowing what the request held.
    pub fn compaction_body(&self) -> Option<Bytes> {
        self.setup.map(|_| self.history.compaction_body(&self.opening))
    }

    /// Gives the body that goes to the provider. Whatever the session wants stored counts as stored.
    pub fn send(&mut self, body: Bytes, cx: &Context<'_>) -> Result<(Bytes, Flight), Malformed> {
        let request = self.scanner.scan(cx.origin.dialect, &body)?;
        self.session.project(&request, cx.origin.client);
        let proposal = self.session.propose(&request, cx, Vec::new());
        let (edited, flight) = self.session.send(&request, cx, proposal, true);
        Ok((edited.map_or(body, |pieces| pieces.concat().into()), flight))
    }

    pub fn finish(&mut self, flight: Flight, outcome: &Outcome, cx: &Context<'_>) {
        self.records.push(self.session.finish(flight, outcome, &[], cx));
    }
}

pub fn stop_of(step: &Step) -> Stop {
    if step.calls.is_empty() { Stop::EndOfTurn } else { Stop::ToolCalls }
}

pub fn reasoning_chars(step: &Step) -> u64 {
    step.reasoning.iter().map(|reasoning| reasoning.text.chars().count() as u64).sum()
}

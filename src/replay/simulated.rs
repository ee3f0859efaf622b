//! The session as it might have been: the recorded answers, under other settings, billed by a simulated provider.

use std::collections::HashMap;

use bytes::Bytes;
use jiff::Timestamp;

use super::opening::filler;
use super::provider::{Arrival, Provider};
use super::route::{ModelId, Route};
use super::run::{Run, Script, reasoning_chars, stop_of};
use super::timeline::{Ask, Event};
use crate::model::{Ending, Outcome, Reply, RequestKind, RequestRecord, Settings, Stop, Tokens, Usage};
use crate::opencode::history::Compaction;
use crate::opencode::prompt::{SUMMARY_TOKENS, compaction_threshold};
use crate::session::Flight;
use crate::wire::request::Malformed;

/// The usual length of a summary that the proxy asks for.
const OWN_SUMMARY: Tokens = Tokens(600);

/// A recorded automatic compaction takes place again unless the context has become smaller than this share of its size.
const STILL_FULL: f64 = 0.85;

/// Who answers the session's requests.
#[derive(Clone, Copy)]
pub enum Models<'a> {
    /// Those that did. Their caches miss, and their windows fill, as the recording shows.
    Recorded(&'a HashMap<ModelId, Route>),
    /// One model that behaves as its profile says.
    Supposed(&'a Route),
}

struct Simulation<'a> {
    run: Run<'a>,
    models: Models<'a>,
    provider: Provider,
    /// The last step as it was sent, from which the proxy makes its own calls.
    last_step: Option<(Bytes, &'a Route)>,
    route: Option<&'a Route>,
    /// The last step's usage, which is what OpenCode goes by, and the weight of the history that it sent.
    reported: Usage,
    reported_weight: u64,
}

pub fn play(script: &Script<'_>, models: Models<'_>, settings: &Settings) -> Result<Vec<RequestRecord>, Malformed> {
    let (run, provider) = (Run::new(script, settings), Provider::default());
    let mut simulation = Simulation {
        run,
        models,
        provider,
        last_step: None,
        route: None,
        reported: Usage::default(),
        reported_weight: 0,
    };
    for event in script.events {
        match event {
            Event::Add(message) => simulation.run.history.add(message.clone()),
            Event::Clear(results) => simulation.run.history.replace(results),
            Event::Ask(ask) => simulation.step(ask)?,
            Event::Compact(compaction) => simulation.follow(compaction)?,
        }
    }
    // The proxy cannot know that the session is over.
    simulation.wait_until(Timestamp::MAX)?;
    Ok(simulation.run.records)
}

impl<'a> Simulation<'a> {
    fn step(&mut self, ask: &Ask<'a>) -> Result<(), Malformed> {
        let (step, sizing) = (ask.step, self.run.script.sizing);
        if step.exchange.spent.reported().is_none() && step.texts.is_empty() && step.calls.is_empty() {
            return Ok(());
        }
        self.wait_until(ask.at)?;
        let (route, found) = match self.models {
            Models::Supposed(route) => (route, 1.0),
            Models::Recorded(routes) => {
                let route = &routes[&ModelId::of(&step.exchange)];
                // A miss after the cache's lifetime is the simulation's to find, since a refresh may prevent it.
                let in_time = ask.reuse.filter(|reuse| route.cache_lifetime().is_none_or(|it| reuse.pause <= it));
                (route, in_time.map_or(1.0, |reuse| reuse.share))
            }
        };
        if self.is_full(route) {
            self.compact(&filler(sizing.bytes(SUMMARY_TOKENS)), true, ask.at)?;
        }
        let body = self.run.step_body(ask, route);
        let (body, flight) = self.run.send(body, &self.run.context(route, ask.at))?;
        let prompt = self.provider.take(&Arrival { body: &body, route, at: ask.at, found }, sizing)?;
        let Usage { output, reasoning, .. } = step.exchange.spent.usage;
        let usage = Usage { output, reasoning, ..prompt };
        let reply = Reply {
            usage: Some(usage),
            stop: Some(stop_of(step)),
            reasoning_chars: reasoning_chars(step),
            ..Reply::default()
        };
        self.run.finish(flight, &answered(reply), &self.run.context(route, step.exchange.ended_at));
        (self.reported, self.reported_weight, self.route) = (usage, self.run.history.weight(), Some(route));
        self.last_step = self.run.session.wake_at().map(|_| (body, route));
        Ok(())
    }

    /// Whether OpenCode compacts before the next step.
    fn is_full(&self, route: &Route) -> bool {
        let (profile, sizing) = (&route.profile, self.run.script.sizing);
        let Some(window) = profile.window() else { return false };
        let threshold = compaction_threshold(route.origin.client, window, profile.input_limit, profile.output_limit);
        let used = self.reported.total();
        match self.models {
            Models::Supposed(_) => used >= threshold || self.context_size() > window,
            // The real client let the context grow this large.
            Models::Recorded(_) => used >= threshold && self.reported.prompt() > sizing.largest_prompt().scaled(1.01),
        }
    }

    /// With what has been added since the last request.
    fn context_size(&self) -> Tokens {
        self.reported.prompt()
            + self.run.script.sizing.tokens(self.run.history.weight().saturating_sub(self.reported_weight))
    }

    fn follow(&mut self, compaction: &Compaction) -> Result<(), Malformed> {
        let at = compaction.exchange.at;
        let Some(size_then) = self.run.script.sizing.compacted_at(at) else { return Ok(()) };
        let is_still_due =
            matches!(self.models, Models::Recorded(_)) && self.context_size() >= size_then.scaled(STILL_FULL);
        if !compaction.is_automatic || is_still_due || self.route.is_none() {
            self.wait_until(at)?;
            self.compact(&compaction.summary, compaction.keeps_tail, at)?;
        }
        Ok(())
    }

    fn compact(&mut self, summary: &str, keeps_tail: bool, at: Timestamp) -> Result<(), Malformed> {
        if let Some((body, route)) = self.run.compaction_body().zip(self.route) {
            let (body, flight) = self.run.send(body, &self.run.context(route, at))?;
            self.side_call(&Arrival { body: &body, route, at, found: 1.0 }, flight, summary.to_owned())?;
        }
        self.run.history.compact(summary, keeps_tail);
        (self.reported, self.reported_weight) = (Usage::default(), 0);
        Ok(())
    }

    /// Makes the proxy's own calls that fall due in a pause.
    fn wait_until(&mut self, end: Timestamp) -> Result<(), Malformed> {
        let Some((sent, route)) = self.last_step.take() else { return Ok(()) };
        while let Some(at) = self.run.session.wake_at().filter(|&due| due < end) {
            let cx = self.run.context(route, at);
            let Some((body, flight)) = self.run.session.own_call(&sent, &cx) else { break };
            let length = if flight.kind() == RequestKind::Summary { OWN_SUMMARY } else { Tokens::ZERO };
            let text = filler(self.run.script.sizing.bytes(length));
            self.side_call(&Arrival { body: &body.concat().into(), route, at, found: 1.0 }, flight, text)?;
        }
        Ok(())
    }

    fn side_call(&mut self, arrival: &Arrival<'_>, flight: Flight, text: String) -> Result<(), Malformed> {
        let sizing = self.run.script.sizing;
        let usage = Usage { output: sizing.tokens(text.len() as u64), ..self.provider.take(arrival, sizing)? };
        let reply = Reply { usage: Some(usage), stop: Some(Stop::EndOfTurn), text, ..Reply::default() };
        self.run.finish(flight, &answered(reply), &self.run.context(arrival.route, arrival.at));
        Ok(())
    }
}

fn answered(reply: Reply) -> Outcome {
    Outcome::new(Some(200), reply, Ending::Complete)
}

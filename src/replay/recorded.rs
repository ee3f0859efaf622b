//! The session as it was: the records that the proxy would have made by watching, with the recorded usage.

use std::collections::HashMap;

use super::route::{ModelId, Route};
use super::run::{Run, Script, reasoning_chars, stop_of};
use super::timeline::Event;
use crate::model::{Ending, NanoUsd, Outcome, Reply, RequestKind, RequestRecord, Settings};
use crate::opencode::history::Spent;
use crate::session::Flight;
use crate::wire::request::Malformed;

pub fn play(
    script: &Script<'_>,
    routes: &HashMap<ModelId, Route>,
    settings: &Settings,
) -> Result<Vec<RequestRecord>, Malformed> {
    let (mut run, transcript) = (Run::new(script, settings), script.transcript);
    if let Some((spent, first)) = transcript.unlisted.zip(transcript.exchanges().next()) {
        let route = &routes[&ModelId::of(first)];
        let cx = run.context(route, first.at);
        let flight = Flight::unread(&cx, RequestKind::Title, Vec::new());
        run.finish(flight, &outcome(spent, Ending::Complete, route, Reply::default()), &cx);
    }
    for event in script.events {
        match event {
            Event::Add(message) => run.history.add(message.clone()),
            Event::Clear(results) => run.history.replace(results),
            Event::Ask(ask) => {
                let exchange = &ask.step.exchange;
                let route = &routes[&ModelId::of(exchange)];
                let body = run.step_body(ask, route);
                let (_, flight) = run.send(body, &run.context(route, ask.at))?;
                let reply = Reply {
                    stop: Some(stop_of(ask.step)),
                    reasoning_chars: reasoning_chars(ask.step),
                    ..Reply::default()
                };
                run.finish(
                    flight,
                    &outcome(exchange.spent, exchange.ending, route, reply),
                    &run.context(route, exchange.ended_at),
                );
            }
            Event::Compact(compaction) => {
                let exchange = &compaction.exchange;
                if transcript.paid_for(exchange) {
                    let route = &routes[&ModelId::of(exchange)];
                    let cx = run.context(route, exchange.at);
                    let flight = match run.compaction_body() {
                        Some(body) => run.send(body, &cx)?.1,
                        None => Flight::unread(&cx, RequestKind::Compaction, Vec::new()),
                    };
                    let mut outcome = outcome(exchange.spent, exchange.ending, route, Reply::default());
                    // Its summary shows that it was answered, with or without usage.
                    outcome.status = (!compaction.summary.is_empty()).then_some(200);
                    run.finish(flight, &outcome, &run.context(route, exchange.ended_at));
                }
                if !compaction.summary.is_empty() {
                    run.history.compact(&compaction.summary, compaction.keeps_tail);
                }
            }
        }
    }
    Ok(run.records)
}

/// Where OpenCode stored no cost, the usage is priced as the proxy would price it.
fn outcome(spent: Spent, ending: Ending, route: &Route, reply: Reply) -> Outcome {
    let usage = spent.reported().map(|usage| route.with_lifetime(usage));
    let reply = Reply { usage, reported_cost: Some(spent.cost).filter(|&cost| cost > NanoUsd::ZERO), ..reply };
    Outcome { reply, ending, status: usage.map(|_| 200) }
}

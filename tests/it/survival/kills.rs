//! SIGKILL at random moments, under load.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, thread};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::Connection;
use serde_json::Value;
use spanknsave::model::RequestKind;

use super::{billed, dump, history, pointed_at, settings};
use crate::support::history::History;
use crate::support::{Home, Proxy, Received, Upstream};

const AGENTS: usize = 4;
const STEPS_IN_A_SESSION: usize = 120;
const LONGEST_LIFE_MS: u64 = 1_500;

#[test]
fn a_few_kills_lose_no_plan_no_archive_and_at_most_a_second_of_the_ledger() {
    kill(4);
}

#[test]
#[ignore = "takes several minutes"]
fn two_hundred_kills() {
    kill(200);
}

fn kill(times: usize) {
    let upstream = Upstream::new(billed);
    let home = Home::with(&settings(&upstream));
    let mut agents = Vec::from_iter((0..AGENTS).map(Agent::new));
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut requests, mut notices, mut reports, mut lost) = (0, 0, 0, Vec::new());

    for _ in 0..times {
        let mut proxy = Proxy::start(&home);
        let killed_at = thread::scope(|scope| {
            for agent in &mut agents {
                scope.spawn(|| agent.work(&proxy));
            }
            thread::sleep(Duration::from_millis(random.next_u64() % LONGEST_LIFE_MS));
            let now = Instant::now();
            proxy.signal("KILL");
            now
        });
        proxy.exit_status();

        assert!(!proxy.log().contains("internal error"));
        reports += assert_everything_opens(&home);
        let sent = upstream.take_requests();
        requests += sent.len();
        let mut seen = HashSet::new();
        for last in sent.iter().rev().filter(|it| seen.insert(it.header("x-opencode-session-id"))) {
            notices += assert_plan_is_stored(last, &home);
        }
        let unrecorded = agents.iter_mut().flat_map(|agent| agent.unrecorded(&home));
        lost.extend(unrecorded.map(|answered| killed_at.saturating_duration_since(answered)));
    }

    let oldest = lost.iter().max().copied().unwrap_or_default();
    println!("{times} kills, {requests} requests, {notices} notices and {reports} reports checked");
    println!("{} ledger entries lost, the oldest by {oldest:?}", lost.len());
    assert!(notices > 0 && oldest < Duration::from_secs(1));
}

struct Agent {
    history: History,
    /// When each request of this life of the proxy was answered.
    answered: Vec<Instant>,
    /// The session's requests in the ledger before this life.
    recorded: usize,
}

impl Agent {
    fn new(number: usize) -> Self {
        let mut history = history(&format!("ses_{number}"));
        history.step(dump(0));
        Self { history, answered: Vec::new(), recorded: 0 }
    }

    /// Until the proxy is dead. As OpenCode would, it first repeats the request that got no answer.
    fn work(&mut self, proxy: &Proxy) {
        if self.history.steps > STEPS_IN_A_SESSION {
            *self = Self::new(self.history.session["ses_".len()..].parse::<usize>().unwrap() + AGENTS);
        }
        while let Ok(stream) = self.history.post(proxy).try_open() {
            assert_eq!(stream.status, 200);
            let Ok(_) = stream.rest() else { return };
            self.answered.push(Instant::now());
            match self.history.steps {
                steps if steps % 7 == 0 => self.history.step(dump(steps)),
                steps if steps % 11 == 0 => self.history.answer("Done.").user("Go on."),
                _ => self.history.work(1),
            };
        }
    }

    fn unrecorded(&mut self, home: &Home) -> Vec<Instant> {
        let records = home.store().records(&self.history.session).unwrap();
        let before =
            std::mem::replace(&mut self.recorded, records.iter().filter(|it| it.kind == RequestKind::Step).count());
        self.answered.drain(..).skip(self.recorded.checked_sub(before).unwrap()).collect()
    }
}

/// Gives the number of reports.
fn assert_everything_opens(home: &Home) -> usize {
    assert!(home.json(&["usage", "--by", "session", "--json"]).is_array());
    assert_eq!(home.store().health().problems, [""; 0]);
    let files = |folder| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    for database in files(home.folders().state).filter(|file| file.extension().is_some_and(|it| it == "db")) {
        let verdict = Connection::open(database).unwrap().pragma_query_value(None, "integrity_check", |row| row.get(0));
        assert_eq!(verdict, Ok("ok".to_owned()));
    }
    let reports = files(home.store().reports_folder()).filter(|file| file.extension().is_some());
    reports
        .map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap())
        .filter(Value::is_object)
        .count()
}

/// Gives the number of notices in the request.
fn assert_plan_is_stored(sent: &Received, home: &Home) -> usize {
    let plan = home.store().load_plan(sent.header("x-opencode-session-id").unwrap()).unwrap();
    let stored = plan.iter().flat_map(|cut| &cut.edits).filter_map(|edit| edit.change.text());
    let mut unexplained = sent.text().to_owned();
    for text in stored {
        unexplained = unexplained.replace(&Value::from(text).to_string(), "");
    }
    assert!(!unexplained.contains("[spanknsave"), "a notice was sent that is in no stored cut");

    let pointed = pointed_at(sent.text(), home);
    let is_whole =
        |path: &std::path::Path| path.is_dir() || fs::read_to_string(path).is_ok_and(|text| text.contains("---\n"));
    assert!(pointed.iter().all(|path| is_whole(path)), "{pointed:?}");
    pointed.len()
}

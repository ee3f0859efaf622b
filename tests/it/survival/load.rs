//! Many large sessions, one after another.

use std::os::unix::fs::MetadataExt;

use spanknsave::store::Limits;

use super::{billed, history, memory, settings};
use crate::support::history::{Tool, filler};
use crate::support::{Home, Proxy, Upstream};

const MOST_MEGABYTES: u64 = 200;

#[test]
fn a_few_large_sessions_stay_within_the_limits_on_memory_and_disk() {
    load(6, 2);
}

#[test]
#[ignore = "takes several minutes"]
fn five_thousand_requests() {
    let memory = load(500, 10);

    assert!(memory[9] <= memory[4] + memory[4] / 10 + 5, "it has not levelled off");
}

/// The sessions take turns, so that each is evicted and read again for every request. Gives the memory after each round.
fn load(sessions: usize, rounds: usize) -> Vec<u64> {
    let upstream = Upstream::new(billed);
    let home = Home::with(&settings(&upstream));
    let proxy = Proxy::start(&home);
    let mut history = history("SESSION");
    for step in 0..115 {
        history.step(Tool::shell(&format!("make {step}"), filler(&format!("step{step}"), 160)));
    }

    let mut by_round = Vec::new();
    for _ in 0..rounds {
        let body = String::from_utf8(history.work(1).body().into()).unwrap();
        assert!(body.len() > 1_000_000, "{}", body.len());
        for session in 0..sessions {
            history.session = format!("ses_{session}");
            assert_eq!(history.post_body(&proxy, body.replacen("SESSION", &history.session, 1)).send().status, 200);
            assert!(upstream.take_requests()[0].body.len() < body.len() / 2);
        }
        by_round.push(memory(&proxy, "VmRSS"));
    }

    assert_eq!(proxy.records().len(), sessions * rounds);
    let (peak, limits) = (memory(&proxy, "VmHWM"), Limits::default());
    let disk: u64 = home.files().iter().filter_map(|file| file.metadata().ok()).map(|it| it.blocks() * 512).sum();
    println!("memory in MB after each round {by_round:?}, at its peak {peak}; disk {} MB", disk / 1_000_000);
    assert!(peak < MOST_MEGABYTES && disk < limits.plan_bytes + limits.ledger_bytes);
    by_round
}

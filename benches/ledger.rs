//! Times the ledger with a tenth of a year's heavy use in it, and with the whole: `cargo bench --bench ledger`.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use spanknsave::config::Folders;
use spanknsave::store::Store;

#[allow(dead_code)]
#[path = "../tests/it/support/chat.rs"]
mod chat;

const STEPS: usize = 100;

/// Sessions that run at the same time, each with roll-ups of its own.
const AT_ONCE: usize = 3;

const COMMANDS: [&[&str]; 8] = [
    &["usage"],
    &["usage", "--by", "session", "--json"],
    &["usage", "--by", "project"],
    &["usage", "--since", "7d"],
    &["report"],
    &["context"],
    &["report", "--project", "/work/0"],
    &["patch"],
];

fn main() {
    let [small, large] = [50_000, 500_000].map(measure);
    println!("{:<36}{:>12}{:>12}{:>8}", "requests in the ledger", "50,000", "500,000", "ratio");
    for ((job, small), (_, large)) in small.iter().zip(&large) {
        println!("{job:<36}{small:>12.1?}{large:>12.1?}{:>8.1}", large.div_duration_f64(*small));
    }
}

fn measure(requests: usize) -> Vec<(String, Duration)> {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(&Folders::under(home.path()));
    let mut times = vec![("enter one request".to_owned(), fill(&store, requests) / requests as u32)];
    println!("{requests} requests take {} bytes each", store.health().state_bytes / requests as u64);

    let today = Timestamp::now() - SignedDuration::from_hours(24);
    times.push(("today's spend".into(), median(|| store.spend_since(today).unwrap())));
    times.push(("a session's spend".into(), median(|| store.session_spend("ses_7").unwrap())));
    for args in COMMANDS {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spanknsave"));
        command.args(args).env_clear().env("HOME", home.path());
        times.push((args.join(" "), median(|| assert!(command.output().unwrap().status.success()))));
    }
    times
}

/// Spreads the requests evenly over the days up to now, at the pace of 500,000 a year.
fn fill(store: &Store, requests: usize) -> Duration {
    let pace = SignedDuration::from_secs(63);
    let start = Timestamp::now() - pace * requests as i32;
    let tools = ["read", "bash", "edit", "grep", "glob", "write"];
    let story =
        (1..STEPS).fold(chat::Chat::new(""), |chat, step| chat.calls(tools[step % 6], step as u64 * 37 % 2_000));
    let began = Instant::now();
    for number in 0..requests {
        let session = number / (STEPS * AT_ONCE) * AT_ONCE + number % AT_ONCE;
        let mut record = story.records[number / AT_ONCE % STEPS].clone();
        (record.session, record.at) = (format!("ses_{session}"), start + pace * number as i32);
        record.project = Some(Path::new("/work").join((session % 10).to_string()));
        store.record(record);
        if number % 1_000 == 0 {
            store.flush();
        }
    }
    store.flush();
    began.elapsed()
}

fn median<T>(mut job: impl FnMut() -> T) -> Duration {
    let mut times = [(); 7].map(|()| {
        let began = Instant::now();
        job();
        began.elapsed()
    });
    times.sort();
    times[times.len() / 2]
}

//! Times commands and pages with a day's heavy use in the ledger, a tenth of a year's and a whole year's:
//! `cargo bench --bench ledger`.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use spanknsave::config::{Overrides, Source};
use spanknsave::report::Reporter;
use spanknsave::store::Store;
use support::{ANSWER, Home, Proxy, QUESTION, Upstream, chat};

#[allow(dead_code, unused_imports)]
#[path = "../tests/it/support/mod.rs"]
mod support;

const STEPS: usize = 100;

/// Sessions that run at the same time, each with roll-ups of its own.
const AT_ONCE: usize = 3;

const COMMANDS: [&[&str]; 22] = [
    &["usage"],
    &["usage", "--by", "session", "--json"],
    &["usage", "--by", "project"],
    &["usage", "--since", "7d"],
    &["report"],
    &["report", "--html"],
    &["context"],
    &["plan"],
    &["report", "--project", "/work/0"],
    &["patch"],
    &["off"],
    &["on"],
    &["now"],
    &["config", "show"],
    &["config", "set", "notify", "false"],
    &["commands"],
    &["setup", "--dry-run", "--no-service", "--listen", UNUSED],
    &["setup", "--undo", "--dry-run"],
    &["replay", "--example"],
    &["completions", "bash"],
    &["man"],
    &["--help"],
];

/// Nothing listens there.
const UNUSED: &str = "127.0.0.1:1";

/// Answers our questions as OpenCode 2 does, and otherwise ends at once.
const OPENCODE: &str = r#"
case "$*" in
  --version) echo 'opencode v2.2.5' ;;
  *'api GET'*) echo '{"data": [{"providerID": "anthropic", "modelID": "claude-sonnet-4-6"}]}' ;;
esac"#;

const PAGES: [&str; 5] = ["", "&period=all", "&period=all&project=/work/0", "&period=all&page=9", "&session=ses_7"];

/// Requests in each round of the comparison with and without a dashboard at work.
const ROUND: usize = 200;

fn main() {
    let [day, small, large] = [1_500, 50_000, 500_000].map(measure);
    println!("{:<52}{:>10}{:>10}{:>10}{:>7}", "requests in the ledger", "1,500", "50,000", "500,000", "ratio");
    for (((job, day), (_, small)), (_, large)) in day.iter().zip(&small).zip(&large) {
        println!("{job:<52}{day:>10.1?}{small:>10.1?}{large:>10.1?}{:>7.1}", large.div_duration_f64(*small));
    }
}

fn measure(requests: usize) -> Vec<(String, Duration)> {
    let upstream = Upstream::always(ANSWER);
    let home = Home::with(&json!({"mode": "enforce", "providers": {"anthropic": {"upstream": upstream.url("/v1")}}}));
    let store = home.store();
    let mut times = vec![("enter one request".to_owned(), fill(&store, requests) / requests as u32)];
    let bytes: u64 = home.files().iter().map(|file| file.metadata().unwrap().len()).sum();
    println!("{requests} requests take {} bytes each", bytes / requests as u64);

    let today = Timestamp::now() - SignedDuration::from_hours(24);
    times.push(("today's spend".into(), median(|| store.spend_since(today).unwrap())));
    times.push(("a session's spend".into(), median(|| store.session_spend("ses_7").unwrap())));
    review(&home, &store);
    times.extend(COMMANDS.map(|args| (args.join(" "), median(|| home.stdout(args)))));
    times.push(("status".into(), median(|| home.run(&["status", "--listen", UNUSED]))));
    times.push(("what `run` adds to a launch".into(), launch_overhead(&home)));

    let proxy = Proxy::start(&home);
    let url = home.stdout(&["dashboard", "--print-url"]);
    times.push(("dashboard --print-url".into(), median(|| home.stdout(&["dashboard", "--print-url"]))));
    let view = |query: &str| {
        let path = url.trim().strip_prefix(&proxy.url("")).unwrap();
        assert_eq!(proxy.get(&format!("{path}{query}")).send().status, 200);
    };
    times.extend(PAGES.map(|query| (format!("page {query}"), median(|| view(query)))));
    times.extend(proxied(&proxy, || view("&period=all")));
    let mut sessions = (0..).map(|number| format!("ses_{number}"));
    times.push(("forget".into(), median(|| home.stdout(&["forget", &sessions.next().unwrap()]))));
    times
}

/// Once OpenCode's providers are remembered.
fn launch_overhead(home: &Home) -> Duration {
    home.script("opencode", OPENCODE);
    let time = |command: &mut Command| median(|| assert!(command.output().unwrap().status.success()));
    let direct = time(&mut Command::new(home.path().join("bin/opencode")));
    time(&mut home.command_with_scripts(&["run", "--", "opencode"])).saturating_sub(direct)
}

/// Leaves the review that a proxy stores of each session when it comes to rest.
fn review(home: &Home, store: &Store) {
    let reporter = Reporter::new(store.clone(), Arc::new(Source::new(home.folders(), Overrides::default())));
    for session in store.sessions().unwrap() {
        reporter.session_idle(&session.id, session.last_at);
    }
}

/// How long a request takes through the proxy: alone, and while `view` is repeated without a pause. Rounds alternate.
fn proxied(proxy: &Proxy, view: impl Fn() + Sync) -> Vec<(String, Duration)> {
    let request = || assert_eq!(proxy.post("/anthropic/messages", QUESTION).session("ses_live").send().status, 200);
    let round = || (0..ROUND).map(|_| timed(request));
    let (mut alone, mut beside) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        alone.extend(round());
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    view();
                }
            });
            beside.extend(round());
            is_over.store(true, Ordering::Relaxed);
        });
    }
    let percentiles = |(name, mut times): (&str, Vec<_>)| {
        times.sort();
        [50, 99].map(|percent| (format!("proxied {name}, p{percent}"), times[times.len() * percent / 100]))
    };
    [("alone", alone), ("beside pages", beside)].into_iter().flat_map(percentiles).collect()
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
    let mut times = [(); 7].map(|()| timed(&mut job));
    times.sort();
    times[times.len() / 2]
}

fn timed<T>(job: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    job();
    began.elapsed()
}

//! What is left when things break: the process, the disk, the clock, or the input.

mod disk;
mod erasing;
mod kills;
mod load;
mod odd_input;
mod repository;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::history::{History, Tool, filler};
use crate::support::opencode::Line;
use crate::support::{ANSWER, Answer, Home, Host, Proxy, Received, Upstream};

/// In the whole of every [`dump`], and not in what a cap leaves of it.
const MIDDLE: &str = "let value600 =";

/// One session in enforce mode.
struct Rig {
    home: Home,
    upstream: Upstream,
    proxy: Proxy,
    history: History,
}

impl Rig {
    fn new() -> Self {
        Self::started(&Home::default(), Proxy::start)
    }

    fn started(home: &Home, start: impl FnOnce(&Home) -> Proxy) -> Self {
        let upstream = Upstream::new(billed);
        home.set(&settings(&upstream));
        Self { home: home.clone(), upstream, proxy: start(home), history: history("ses_main") }
    }

    /// Sends the history, and gives what the provider got.
    fn send(&self) -> String {
        assert_eq!(self.history.post(&self.proxy).send().status, 200);
        self.upstream.last().text().to_owned()
    }

    /// Sends a new result that is too large, and gives the archive files that the provider was told of.
    fn dump(&mut self) -> Vec<PathBuf> {
        self.history.step(dump(self.history.steps));
        pointed_at(&self.send(), &self.home)
    }

    fn restart(&mut self) {
        self.proxy.signal("KILL");
        self.proxy.exit_status();
        self.proxy = Proxy::start(&self.home);
    }

    /// Its problems and notes, when run in `folder`.
    fn status(&self, folder: &Path) -> String {
        let mut status = self.home.command(&["status", "--json", "--listen", &self.proxy.address.to_string()]);
        let status: Value = serde_json::from_slice(&status.current_dir(folder).output().unwrap().stdout).unwrap();
        format!("{}{}", status["problems"], status["notes"])
    }

    #[track_caller]
    fn assert_status_says(&self, words: &str) {
        let status = self.status(self.home.path());
        assert!(status.contains(words), "{status}");
    }

    fn state(&self, file: &str) -> PathBuf {
        self.home.folders().state.join(file)
    }
}

fn settings(upstream: &Upstream) -> Value {
    json!({
        "mode": "enforce",
        "compaction": {"summaries": "never"},
        "providers": {"anthropic": {"upstream": upstream.url("/v1")}},
        "models": {Host::Claude.model(): {"contextLimit": 100_000}},
    })
}

fn history(session: &str) -> History {
    let mut history = History { session: session.into(), ..History::new(Host::Claude, Line::Two) };
    history.user(format!("Work on task {}.", session.len())).step(Tool::shell("whoami", session));
    history
}

fn dump(number: usize) -> Tool {
    Tool::shell(&format!("dump {number}"), filler(&format!("dump{number}"), 900))
}

/// Reports a prompt of a token for every four bytes, read from the cache.
fn billed(request: &Received) -> Answer {
    Answer::ok(ANSWER.replace("1000", &(request.body.len() / 4).to_string()))
}

/// The archive's files and folders that a body names.
fn pointed_at(body: &str, home: &Home) -> Vec<PathBuf> {
    let root = home.folders().archive();
    let path = |(at, _)| body[at..].split(' ').next().map(PathBuf::from);
    body.match_indices(root.to_str().unwrap()).filter_map(path).collect()
}

fn files_holding(home: &Home, text: &str) -> Vec<PathBuf> {
    let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
    home.files().into_iter().filter(|file| file.is_file() && fs::read(file).is_ok_and(holds)).collect()
}

/// A figure of the proxy's memory in megabytes: `VmRSS` for now, `VmHWM` for its peak. Zero without Linux's `/proc`.
fn memory(proxy: &Proxy, figure: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", proxy.pid())).unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with(figure));
    line.map_or(0, |line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() * 1024 / 1_000_000)
}

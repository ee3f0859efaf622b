//! An agent at work: its history goes through the real proxy to a strict provider, step by step.
//!
//! Every step must be answered, and what the provider gets must keep the [`Promises`].

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use spanknsave::config::Folders;
use spanknsave::model::{CutReason, CutRecord, Note};

use super::history::{History, Step};
use super::opencode::Line;
use super::promises::Promises;
use super::strict::{Cache, Prices, Prompt, Provider, Purpose, REPLY_HEADER, Visit, seal};
use super::{Call, Clock, Home, Host, Proxy, Response, Upstream};

pub struct Agent {
    pub history: History,
    pub proxy: Proxy,
    pub promises: Promises,
    /// The `authorization` header, in place of an API key.
    pub login: Option<&'static str>,
    /// Each request as the agent made it, with its time.
    pub asked: Vec<(u64, Bytes)>,
    provider: Arc<Mutex<Provider>>,
    clock: Option<Clock>,
    _upstream: Upstream,
}

/// What an [`Agent`] starts with. By default: enforce mode, and a window of 200,000 tokens.
pub struct Setup {
    host: Host,
    line: Line,
    window: u64,
    settings: Value,
    home: Home,
}

impl Setup {
    pub fn line(self, line: Line) -> Self {
        Self { line, ..self }
    }

    pub fn window(self, window: u64) -> Self {
        Self { window, ..self }
    }

    /// Each top-level key replaces the default's. Without `models`, the host's window and prices are set there.
    pub fn settings(mut self, settings: Value) -> Self {
        self.settings.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        self
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.home.write(path, content);
        self
    }

    pub fn start(self) -> Agent {
        self.start_on(None)
    }

    /// For an agent that can [`Agent::pause`]. `None` means that the test is to be skipped.
    pub fn start_with_clock(self) -> Option<Agent> {
        Clock::new(&self.home).map(|clock| self.start_on(Some(clock)))
    }

    fn start_on(self, clock: Option<Clock>) -> Agent {
        let Self { host, line, window, mut settings, home } = self;
        let provider = Arc::new(Mutex::new(Provider::new(host, window)));
        let serving = provider.clone();
        let upstream = Upstream::new(move |received| serving.lock().answer(received));
        // Routes have a file of their own, so that no slip in a test's settings can send a request elsewhere.
        let providers = Host::ALL.map(|host| (host.provider(), json!({"upstream": upstream.url("/v1")})));
        home.write("routes.json", json!({"providers": Value::from_iter(providers)}).to_string());
        if settings["models"].is_null() {
            settings["models"] = Host::ALL.into_iter().map(|host| (host.model(), model(host, window))).collect();
        }
        home.set(&settings);
        let promises = Promises::new(archive(&home), settings["compaction"]["preset"].as_str());
        let (history, proxy) = (History::new(host, line), start(&home, clock.as_ref()));
        Agent { history, proxy, promises, login: None, asked: Vec::new(), provider, clock, _upstream: upstream }
    }
}

impl Agent {
    pub fn on(host: Host) -> Setup {
        Setup { host, line: Line::Two, window: 200_000, settings: json!({"mode": "enforce"}), home: Home::default() }
    }

    /// The user writes.
    pub fn hears(&mut self, text: impl Into<String>) -> &mut Self {
        self.history.user(text);
        self
    }

    /// Sends the history, and adds `step` to it as the model's reply.
    pub fn takes(&mut self, step: impl Into<Step>) -> &mut Self {
        let step = step.into();
        let response = self.ask(!step.tools.is_empty());
        let seal = seal(response.headers[REPLY_HEADER].to_str().unwrap(), step.thought.as_deref());
        self.history.step(Step { seal, ..step });
        self
    }

    pub fn answers(&mut self, text: impl Into<String>) -> &mut Self {
        self.takes(Step::answer(text))
    }

    /// Takes [`Step::ordinary`] steps.
    pub fn works(&mut self, steps: usize) -> &mut Self {
        (0..steps).fold(self, |agent, _| agent.takes(Step::ordinary(agent.history.steps)))
    }

    /// Whole turns: a task, so many steps, and an answer.
    pub fn does_tasks(&mut self, tasks: usize, steps: usize) -> &mut Self {
        (0..tasks).fold(self, |agent, _| {
            let task = agent.history.steps;
            agent.hears(format!("Do task {task}.")).works(steps).answers(format!("Task {task} is done."))
        })
    }

    /// Works until the provider is sent something that does not extend the request before it.
    pub fn works_until_a_cut(&mut self) -> &mut Self {
        let mut before = self.works(1).seen();
        for _ in 0..120 {
            let after = self.works(1).seen();
            if !after.extends(&before) {
                return self;
            }
            before = after;
        }
        panic!("no cut was made");
    }

    /// Sends the history and forgets the reply, as before a retry. Returns what the provider got.
    pub fn sends(&mut self) -> Arc<Prompt> {
        self.ask(true);
        self.seen()
    }

    /// Sends a request on the side, which must be answered. Returns what the provider got.
    pub fn sends_aside(&mut self, request: &History) -> Arc<Prompt> {
        let response = self.logged_in(request.post(&self.proxy)).send();
        assert_eq!(response.status, 200, "{}", response.text());
        self.seen()
    }

    /// OpenCode's own compaction. Returns what the provider got.
    pub fn compacts(&mut self) -> Arc<Prompt> {
        let seen = self.sends_aside(&self.history.compaction());
        self.history.compacted(&format!("## Objective\nGo on from step {}.", self.history.steps));
        seen
    }

    /// Time passes, in strides short enough for every timer to fire when it is due.
    pub fn pause(&mut self, seconds: u64) -> &mut Self {
        (0..seconds / 20).fold(self, |agent, _| agent.sleep(20))
    }

    /// Time jumps, as when a laptop's lid is shut.
    pub fn sleep(&mut self, seconds: u64) -> &mut Self {
        self.provider().now += seconds;
        self.clock.as_ref().expect("the agent has no clock").advance(&self.proxy, seconds);
        self
    }

    /// Kills the proxy, and starts another.
    pub fn restart(&mut self) -> &mut Self {
        self.proxy.settle();
        self.proxy.signal("KILL");
        self.proxy.exit_status();
        self.proxy = start(&self.proxy.home, self.clock.as_ref());
        self
    }

    /// Changes one top-level setting.
    pub fn set(&mut self, key: &str, value: Value) -> &mut Self {
        let file = std::fs::read(self.proxy.home.path().join(".config/opencode/spank-n-save.json")).unwrap();
        let mut settings: Value = serde_json::from_slice(&file).unwrap();
        settings[key] = value;
        self.proxy.home.set(&settings);
        self.restart()
    }

    pub fn switches_to(&mut self, host: Host) -> &mut Self {
        self.provider().host = host;
        self.history.host = host;
        self
    }

    pub fn provider(&self) -> MutexGuard<'_, Provider> {
        self.provider.lock()
    }

    pub fn visits(&self, purpose: Purpose) -> Vec<Visit> {
        self.provider().visits.iter().filter(|visit| visit.purpose == purpose).cloned().collect()
    }

    /// The agent's last request, as the provider got it.
    pub fn last(&self) -> Visit {
        self.provider().visits.iter().rfind(|visit| visit.purpose == Purpose::Client).unwrap().clone()
    }

    pub fn seen(&self) -> Arc<Prompt> {
        self.last().prompt.unwrap()
    }

    /// Whether the last step went out byte for byte.
    pub fn was_untouched(&self) -> bool {
        self.last().body == self.asked.last().unwrap().1
    }

    pub fn refusals(&self) -> Vec<String> {
        self.provider().visits.iter().filter_map(|visit| visit.refusal.clone()).collect()
    }

    /// The cuts in the ledger that were more than a cap.
    pub fn cuts(&self) -> Vec<CutRecord> {
        let cuts = self.proxy.records().into_iter().flat_map(|record| record.cuts);
        cuts.filter(|cut| cut.reason != CutReason::Cap).collect()
    }

    pub fn notes(&self) -> Vec<Note> {
        self.proxy.records().into_iter().flat_map(|record| record.notes).collect()
    }

    pub fn archive(&self) -> PathBuf {
        archive(&self.proxy.home)
    }

    /// In dollars, the proxy's own calls included.
    pub fn bill(&self) -> f64 {
        self.provider().visits.iter().map(|visit| visit.bill.dollars(self.history.host)).sum()
    }

    /// What the same steps at the same times would have cost with no proxy.
    pub fn direct_bill(&self) -> f64 {
        let (host, mut cache) = (self.history.host, Cache::default());
        let bill = |(at, body): &(u64, Bytes)| cache.bill(host, &Prompt::read(host.dialect(), body).unwrap(), *at);
        self.asked.iter().map(bill).map(|bill| bill.dollars(host)).sum()
    }

    fn ask(&mut self, calls_a_tool: bool) -> Response {
        let (body, now) = (self.history.body(), self.provider().now);
        let call = self.logged_in(self.history.post_body(&self.proxy, body.clone()));
        let response = if calls_a_tool { call.header(REPLY_HEADER, "tool") } else { call }.send();
        self.asked.push((now, body));
        assert_eq!(response.status, 200, "step {}: {}", self.history.steps, response.text());
        if !self.was_untouched() {
            let seen = self.seen();
            self.promises.check(&self.history, &seen);
        }
        response
    }

    fn logged_in(&self, call: Call) -> Call {
        self.login.into_iter().fold(call, |call, login| call.header("authorization", login))
    }
}

fn start(home: &Home, clock: Option<&Clock>) -> Proxy {
    let mut command = clock.map_or_else(|| home.command(Proxy::ARGS), Clock::command);
    Proxy::spawn(home, command.arg("--config").arg(home.path().join("routes.json")))
}

fn archive(home: &Home) -> PathBuf {
    Folders::under(home.path()).archive()
}

fn model(host: Host, window: u64) -> Value {
    let Prices { input, output, read, write } = Prices::of(host);
    let cost = json!({"input": input, "output": output, "cacheRead": read, "cacheWrite": write});
    json!({"contextLimit": window, "outputLimit": 8_000, "cost": cost})
}

//! Times growing sessions sent directly, through nginx and through spanknsave: `cargo bench --bench latency [WORD]`.
//!
//! A word picks the rows whose name holds it. Linux only, with `nginx` installed.

mod client;
mod nginx;
mod provider;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/support/mod.rs"]
mod support;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use client::Connection;
use nginx::{Nginx, Tuning};
use serde_json::{Value, json};
use spanknsave::store::Switch;
use support::history::{History, Step, Tool};
use support::opencode::Line;
use support::{Home, Host, Proxy};

const SIZES: [(&str, usize); 3] = [("100 KB", 100_000), ("1 MB", 1_000_000), ("4 MB", 4_000_000)];

/// Requests timed at each size.
const SAMPLES: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// Each route gets a run of requests without a pause.
    BackToBack,
    /// The routes take turns after a pause, as when a tool runs, so each finds the processor's caches cold.
    Paused,
}

/// Directly, through the two nginx, and last through spanknsave.
const ROUTES: usize = 4;

struct Rig {
    provider: SocketAddr,
    nginx: [Nginx; 2],
}

fn main() {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let provider = provider::start();
    let rig = Rig { provider, nginx: [Tuning::Stock, Tuning::Tuned].map(|tuning| Nginx::start(provider, tuning)) };
    println!("Round trips in ms: median, and 99th percentile.");
    let columns = ["direct", "stock nginx", "tuned nginx", "spanknsave", "to stock", "to tuned"];
    println!("{:<36}{}", "", columns.map(|column| format!("{column:>14}")).concat());
    let enforcing = Host::DIALECTS.map(|host| (host, "enforce"));
    let rows = enforcing.into_iter().chain(["suggest", "observe"].map(|mode| (Host::Claude, mode)));
    let rows = rows.map(|(host, mode)| (host, mode, Pace::BackToBack)).chain([(Host::Claude, "enforce", Pace::Paused)]);
    for (host, mode, pace) in rows {
        let name = format!("{:?} {mode}{}", host.dialect(), if pace == Pace::Paused { ", paused" } else { "" });
        let sizes = SIZES.map(|(label, size)| (format!("{name}, {label}"), size));
        let sizes = Vec::from_iter(sizes.into_iter().filter(|(row, _)| row.contains(&word)));
        if !sizes.is_empty() {
            rig.growing_sessions(sizes, host, mode, pace);
        }
    }
    let others = [
        ("new plan", Rig::new_plans as fn(&Rig)),
        ("32 sessions", Rig::at_once),
        ("event", Rig::events),
        ("start", Rig::start),
    ];
    others.iter().filter(|(name, _)| name.contains(&word)).for_each(|(_, measure)| measure(&rig));
}

impl Rig {
    fn proxy(&self, host: Host, mode: &str) -> Proxy {
        let upstream = json!({"upstream": format!("http://{}/v1", self.provider)});
        Proxy::start(&Home::with(&json!({"mode": mode, "notify": false, "providers": {host.provider(): upstream}})))
    }

    fn addresses(&self, proxy: &Proxy) -> [SocketAddr; ROUTES] {
        [self.provider, self.nginx[0].address, self.nginx[1].address, proxy.address]
    }

    fn connections(&self, proxy: &Proxy) -> [Connection; ROUTES] {
        self.addresses(proxy).map(Connection::open)
    }

    /// Times the steps from 15% below each size to 15% above it, of as many sessions as it takes.
    fn growing_sessions(&self, sizes: Vec<(String, usize)>, host: Host, mode: &str, pace: Pace) {
        let run = if pace == Pace::Paused { 1 } else { 25 };
        let mut proxy = self.proxy(host, mode);
        let mut connections = self.connections(&proxy);
        for (row, size) in sizes {
            let mut times: [Vec<Duration>; ROUTES] = Default::default();
            while times[0].len() < SAMPLES {
                let mut history = session(host, &format!("{size}-{}", times[0].len()));
                let mut length = lead_up(&mut history, size * 85 / 100, &mut connections[ROUTES - 1]).len();
                while length < size * 115 / 100 && times[0].len() < SAMPLES {
                    let mut bodies = Vec::new();
                    while bodies.len() < run && length < size * 115 / 100 {
                        bodies.push(grow(&mut history, 1));
                        length = bodies[bodies.len() - 1].len();
                    }
                    // Each takes its turn at going first.
                    for route in (0..ROUTES).map(|route| (route + history.steps) % ROUTES) {
                        std::thread::sleep(Duration::from_millis(2));
                        times[route].extend(bodies.iter().map(|body| connections[route].round_trip(&history, body)));
                    }
                }
            }
            print_row(&row, times);
        }
        let cuts: usize = proxy.records().iter().map(|record| record.cuts.len()).sum();
        println!("  {cuts} cuts; peak memory {:.0} MB", status(&proxy, "VmHWM:") / 1024.0);
        proxy.stop();
    }

    /// Only requests that make a cut, because the user has asked for one.
    fn new_plans(&self) {
        let proxy = self.proxy(Host::Claude, "enforce");
        let mut connections = self.connections(&proxy);
        for (label, size) in SIZES {
            let mut times: [Vec<Duration>; ROUTES] = Default::default();
            for number in 0..20 {
                let mut history = session(Host::Claude, &format!("{size}-{number}"));
                lead_up(&mut history, size, &mut connections[ROUTES - 1]);
                proxy.home.store().set_switch(&history.session, Switch::Cut).unwrap();
                let body = grow(&mut history, 5);
                for (times, connection) in times.iter_mut().zip(&mut connections) {
                    times.push(connection.round_trip(&history, &body));
                }
            }
            print_row(&format!("Makes a new plan, {label}"), times);
        }
    }

    fn at_once(&self) {
        for (label, size) in &SIZES[..2] {
            print_row(&format!("32 sessions at once, {label}"), self.all_at_once(*size));
        }
    }

    fn all_at_once(&self, size: usize) -> [Vec<Duration>; ROUTES] {
        let proxy = self.proxy(Host::Claude, "enforce");
        let sessions = Vec::from_iter((0..32).map(|number| {
            let mut history = session(Host::Claude, &number.to_string());
            lead_up(&mut history, size, &mut Connection::open(proxy.address));
            (Vec::from_iter((0..20).map(|_| grow(&mut history, 1))), history)
        }));
        self.addresses(&proxy).map(|address| {
            let run = |(bodies, history): &(Vec<Bytes>, History)| {
                let mut connection = Connection::open(address);
                Vec::from_iter(bodies.iter().map(|body| connection.round_trip(history, body)))
            };
            std::thread::scope(|scope| {
                let threads = Vec::from_iter(sessions.iter().map(|session| scope.spawn(move || run(session))));
                threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
            })
        })
    }

    fn events(&self) {
        let proxy = self.proxy(Host::Claude, "enforce");
        let history = session(Host::Claude, "events");
        print_row("Delay of a streamed event", self.connections(&proxy).map(|mut it| it.event_delays(&history)));
    }

    fn start(&self) {
        let mut proxy = self.proxy(Host::Claude, "enforce");
        proxy.home.write(".cache/opencode/models.json", catalogue());
        let mut history = session(Host::Claude, "restart");
        lead_up(&mut history, SIZES[2].1, &mut Connection::open(proxy.address));
        let (mut starts, mut times): (Vec<Duration>, [Vec<Duration>; ROUTES]) = Default::default();
        for _ in 0..15 {
            let body = grow(&mut history, 1);
            proxy.stop();
            let began = Instant::now();
            proxy = Proxy::start(&proxy.home);
            starts.push(began.elapsed());
            for (times, mut connection) in times.iter_mut().zip(self.connections(&proxy)) {
                times.push(connection.round_trip(&history, &body));
            }
        }
        print_row("First after a restart, 4 MB", times);

        let idle = self.proxy(Host::Claude, "enforce");
        std::thread::sleep(Duration::from_secs(1));
        let before = wake_ups(&idle);
        std::thread::sleep(Duration::from_secs(5));
        let (start, memory) = (percentile(&mut starts, 50), status(&idle, "VmRSS:") / 1024.0);
        println!("Start to ready {start:.1} ms; idle: {memory:.0} MB, {} wake-ups in 5 s", wake_ups(&idle) - before);
    }
}

/// As large as the one that OpenCode downloads, 8 MB, with our provider at its end.
fn catalogue() -> String {
    let model = json!({"name": "x".repeat(80), "cost": {"input": 1, "output": 2}, "limit": {"context": 200_000}});
    let models = Value::from_iter((0..200).map(|number| (format!("model-{number}"), model.clone())));
    let ids = (0..230).map(|number| format!("provider-{number}")).chain([Host::Claude.provider().to_owned()]);
    Value::from_iter(ids.map(|id| (id, json!({"models": models})))).to_string()
}

fn session(host: Host, name: &str) -> History {
    let mut history = History::new(host, Line::One);
    history.session = format!("ses_{name}");
    history.user(format!("Task {name}"));
    history
}

/// Adds steps of mixed work, with a turn of the user's now and then, and gives the next request.
fn grow(history: &mut History, steps: usize) -> Bytes {
    for _ in 0..steps {
        match history.steps {
            number if number % 25 == 24 => history.answer(format!("Part {number} is done.")).user("Go on."),
            number if number % 7 == 3 => history.step(Tool::read(&format!("src/large{number}.rs"), 200)),
            number => history.step(Step::ordinary(number)),
        };
    }
    history.body()
}

/// Takes a session through the proxy up to a size, in longer strides as it grows.
fn lead_up(history: &mut History, size: usize, proxy: &mut Connection) -> Bytes {
    let mut body = history.body();
    while body.len() < size {
        proxy.round_trip(history, &body);
        body = grow(history, 1 + (size - body.len()).min(body.len()) / 100_000);
    }
    proxy.round_trip(history, &body);
    body
}

fn print_row(name: &str, times: [Vec<Duration>; ROUTES]) {
    let [direct, stock, tuned, ours] = times.map(|mut times| [50, 99].map(|rank| percentile(&mut times, rank)));
    let ratio = |nginx: [f64; 2]| [ours[0] / nginx[0], ours[1] / nginx[1]];
    let columns = [direct, stock, tuned, ours, ratio(stock), ratio(tuned)];
    println!("{name:<36}{}", columns.map(|[median, tail]| format!("{median:>7.2}{tail:>7.2}")).concat());
}

/// In milliseconds.
fn percentile(times: &mut [Duration], rank: usize) -> f64 {
    times.sort();
    times[(times.len() * rank).div_ceil(100) - 1].as_secs_f64() * 1e3
}

fn status(proxy: &Proxy, field: &str) -> f64 {
    number_in(&format!("/proc/{}/status", proxy.pid()), field)
}

fn wake_ups(proxy: &Proxy) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", proxy.pid())).unwrap();
    let of_thread = |thread: std::fs::DirEntry| {
        number_in(&format!("{}/status", thread.path().display()), "voluntary_ctxt_switches:")
    };
    threads.map(Result::unwrap).map(of_thread).sum()
}

fn number_in(file: &str, field: &str) -> f64 {
    let status = std::fs::read_to_string(file).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok()).unwrap()
}

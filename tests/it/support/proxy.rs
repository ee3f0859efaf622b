//! A running `spanknsave proxy`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, ExitStatus, Stdio};

use bytes::Bytes;
use hyper::Method;
use serde_json::{Value, json};
use spanknsave::model::{Ending, RequestRecord};
use tempfile::NamedTempFile;

use super::{Call, Home, Upstream};

/// Dropping it kills the process, with no chance to clean up.
pub struct Proxy {
    pub address: SocketAddr,
    pub home: Home,
    child: Child,
    log: NamedTempFile,
}

impl Proxy {
    /// The arguments that start a proxy on a free port.
    pub const ARGS: &[&str] = &["proxy", "--listen", "127.0.0.1:0"];

    /// A proxy in a new home, with `settings`, that sends `/PROVIDER/…` to `/v1/…` on the mock.
    pub fn to(upstream: &Upstream, provider: &str, mut settings: Value) -> Self {
        settings["providers"][provider]["upstream"] = json!(upstream.url("/v1"));
        Self::start(&Home::with(&settings))
    }

    pub fn start(home: &Home) -> Self {
        Self::spawn(home, &mut home.command(Self::ARGS))
    }

    /// For other flags or variables. Returns once the proxy listens.
    pub fn spawn(home: &Home, command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.split("http://").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        let mut proxy = Self { address: ([0; 4], 0).into(), home: home.clone(), child, log };
        proxy.address = address.unwrap_or_else(|| panic!("the proxy did not start: {line}{}", proxy.log()));
        proxy
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn get(&self, path: &str) -> Call {
        Call::new(self.address, Method::GET, path, Bytes::new())
    }

    pub fn post(&self, path: &str, body: impl Into<Bytes>) -> Call {
        Call::new(self.address, Method::POST, path, body.into()).header("content-type", "application/json")
    }

    /// Returns once due timers have fired and the ledger is written.
    pub fn settle(&self) {
        assert_eq!(self.get("/healthz?settle").send().status, 200);
    }

    /// The settled totals of each session.
    pub fn usage(&self) -> Value {
        self.settle();
        self.home.json(&["usage", "--by", "session", "--json"])
    }

    /// The settled ledger.
    pub fn records(&self) -> Vec<RequestRecord> {
        self.settle();
        self.home.records()
    }

    /// Each recorded request's status and ending.
    pub fn endings(&self) -> Vec<(Option<u16>, Ending)> {
        self.records().iter().map(|record| (record.status, record.ending)).collect()
    }

    /// All that the proxy has written to stderr.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// An orderly shutdown.
    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.exit_status().success(), "{}", self.log());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("The proxy's log:\n{}", self.log());
        }
    }
}

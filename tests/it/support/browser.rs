//! Headless Chromium, driven by its DevTools protocol over a pair of pipes. Use it inside [`super::isolated`].

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PATIENCE, or_skip};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";

/// One tab.
pub struct Browser {
    /// What pages have thrown, and what the browser has refused them.
    pub errors: Vec<Value>,
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    loads: usize,
    _home: TempDir,
}

impl Browser {
    pub fn find() -> Option<String> {
        or_skip(which::which("chromium").ok(), "Chromium").map(|path| path.display().to_string())
    }

    pub fn start(program: &OsStr) -> Self {
        let home = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"]).arg(program);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", home.path().display()));
        // Chromium will not start as root with its sandbox on.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.env("HOME", home.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { errors: vec![], child, answers, session: None, loads: 0, _home: home };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn open(&mut self, url: &str) {
        self.loading(|browser| drop(browser.call("Page.navigate", json!({"url": url}))));
    }

    /// Follows a link with the keyboard.
    pub fn follow(&mut self, selector: &str) {
        self.eval(&format!("document.querySelector({}).focus()", json!(selector)));
        let enter = json!({"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"});
        self.loading(|browser| drop(browser.call("Input.dispatchKeyEvent", enter)));
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let request = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", request);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome}");
        outcome["result"]["value"].take()
    }

    /// The text of each element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map(it => it.textContent)", json!(selector));
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    /// Waits for the page to change so that `condition` holds.
    pub fn until(&mut self, condition: &str) {
        self.eval(&format!(
            "new Promise((resolve, reject) => {{
                const check = () => ({condition}) && resolve();
                new MutationObserver(check).observe(document, {{subtree: true, childList: true}});
                setTimeout(reject, {}, 'it never held');
                check();
            }})",
            PATIENCE.as_millis()
        ));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        let mut answer = std::iter::repeat_with(|| self.next()).find(|message| message["id"] == 1).unwrap();
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    fn loading(&mut self, cause: impl FnOnce(&mut Self)) {
        let before = self.loads;
        cause(self);
        while self.loads == before {
            self.next();
        }
    }

    fn next(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.answers.read_until(0, &mut bytes).unwrap();
        let message: Value = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended")).unwrap();
        match message["method"].as_str() {
            Some("Page.loadEventFired") => self.loads += 1,
            Some("Runtime.exceptionThrown" | "Log.entryAdded") => self.errors.push(message["params"].clone()),
            _ => {}
        }
        message
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its pipe, at which it ends.
        let _ = self.child.wait();
    }
}

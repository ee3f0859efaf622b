//! The real OpenCode, of both lines, at work through the proxy.

/// Makes a test for each line out of every named function that takes an [`OpenCode`].
macro_rules! on_both_lines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use crate::support::opencode::{Line, offline};

            #[test]
            fn opencode_1() {
                offline(Line::One, super::$test);
            }

            #[test]
            fn opencode_2() {
                offline(Line::Two, super::$test);
            }
        }
    )+};
}

mod commands;
mod compaction;
mod long_task;
mod patch;
mod routes;
mod task;
mod wording;

use serde_json::{Value, json};

use crate::support::opencode::{Line, OpenCode};
use crate::support::{Proxy, Received, Upstream};

/// The names that differ between the lines.
#[derive(Clone, Copy)]
struct Tools {
    shell: &'static str,
    path: &'static str,
}

impl Tools {
    fn of(line: Line) -> Self {
        match line {
            Line::One => Self { shell: "bash", path: "filePath" },
            Line::Two => Self { shell: "shell", path: "path" },
        }
    }

    fn shell(self, command: &str) -> (&'static str, Value) {
        (self.shell, json!({"command": command}))
    }

    fn read(self, path: &str) -> (&'static str, Value) {
        ("read", json!({self.path: path}))
    }
}

/// Starts a proxy with `settings`, and has OpenCode with `config` send `providers` through it.
/// Each goes on to `/PROVIDER/inference/openai/v1` on the mock: the form that Zen's other routes follow from.
fn connect(opencode: &OpenCode, mock: &Upstream, providers: &[&str], mut settings: Value, mut config: Value) -> Proxy {
    for provider in providers {
        settings["providers"][provider]["upstream"] = json!(mock.url(&format!("/{provider}/inference/openai/v1")));
    }
    opencode.home.set(&settings);
    let proxy = Proxy::start(&opencode.home);
    for provider in providers {
        config["provider"][provider]["options"] =
            json!({"baseURL": proxy.url(&format!("/{provider}")), "apiKey": "dummy-key"});
    }
    opencode.configure(config);
    proxy
}

/// The agent's steps in one session, as the provider got them.
fn steps_of(mock: &Upstream, session: &str) -> Vec<Received> {
    mock.requests().into_iter().filter(|request| request.session() == session && request.is_step()).collect()
}

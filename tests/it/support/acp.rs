//! Speaks to `opencode acp` as an editor would, which allows many prompts for the price of one launch.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::opencode::{Line, OpenCode};
use super::wait;

pub struct Editor {
    pub session: String,
    child: Child,
    /// Each must be JSON.
    messages: Lines<BufReader<ChildStdout>>,
}

impl Editor {
    /// Opens one session.
    pub fn start(command: &mut Command, opencode: &OpenCode) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let messages = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut editor = Self { session: String::new(), child, messages };
        editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} }));
        let (session, _) = editor.call("session/new", json!({ "cwd": opencode.project, "mcpServers": [] }));
        editor.session = session["sessionId"].as_str().unwrap().to_owned();
        editor
    }

    /// Gives the text of the answer, which must end the turn.
    pub fn prompt(&mut self, text: &str) -> String {
        let prompt = json!({ "sessionId": self.session, "prompt": [{ "type": "text", "text": text }] });
        let (result, said) = self.call("session/prompt", prompt);
        assert_eq!(result["stopReason"], "end_turn", "{text}");
        said
    }

    /// Gives the reply to a custom command. OpenCode 2 neither waits for that nor passes it on, so it is looked up.
    pub fn command(&mut self, opencode: &OpenCode, line: &str) -> String {
        if opencode.line == Line::One {
            return self.prompt(line);
        }
        let history = Connection::open(opencode.home.path().join(".local/share/opencode/opencode.db")).unwrap();
        let newest = |kind: &str| {
            let sql = "SELECT rowid, data FROM session_message WHERE type = ? ORDER BY rowid DESC";
            history.query_row(sql, [kind], |row| <(i64, String)>::try_from(row)).unwrap_or_default()
        };
        let rested = newest("idle");
        self.prompt(line);
        wait(async {
            while newest("idle") == rested {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
        newest("assistant").1
    }

    pub fn close(mut self) {
        assert!(self.child.wait().unwrap().success());
    }

    /// The result, and what the agent said meanwhile.
    fn call(&mut self, method: &str, params: Value) -> (Value, String) {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut said = String::new();
        loop {
            let message: Value = serde_json::from_str(&self.messages.next().unwrap().unwrap()).unwrap();
            let update = &message["params"]["update"];
            if message["id"] == method {
                return (message.get("result").unwrap_or_else(|| panic!("{params}: {message}")).clone(), said);
            } else if update["sessionUpdate"] == "agent_message_chunk" {
                said += update["content"]["text"].as_str().unwrap_or_default();
            }
        }
    }
}

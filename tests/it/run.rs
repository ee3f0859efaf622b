//! `spanknsave run`, with a shell script in OpenCode's place. `real_adoption` has the real one.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Output, Stdio};

use hyper::Method;
use serde_json::{Value, json};

use crate::support::opencode::stdout_of;
use crate::support::{Call, Home, Upstream};

const REPLY: &str =
    r#"{"type":"message","model":"claude-sonnet-4-6","usage":{"input_tokens":1000000,"output_tokens":0}}"#;

/// Answers as OpenCode 2 does, from `models.json`. Otherwise it prints its config and waits for a line to end with.
const STAND_IN: &str = r#"
case "$*" in
  --version) echo 'opencode v2.2.5' ;;
  *'api GET'*) echo asked >> "$HOME/asked"; cat "$HOME/models.json" ;;
  *) trap 'exit 9' INT; echo "$* $NO_PROXY"; echo "$OPENCODE_CONFIG_CONTENT" | tr -d '\n'; echo; read -r status; exit "${status:-0}" ;;
esac"#;

struct Running {
    child: Child,
    /// With `NO_PROXY` after them.
    args: String,
    config: Value,
}

/// A user whose OpenCode lists these providers, models and base URLs.
fn user(models: &[(&str, &str, Option<&str>)]) -> Home {
    let home = Home::default();
    home.script("opencode", STAND_IN);
    let listed = |(provider, model, url): &(_, _, _)| json!({ "providerID": provider, "modelID": model, "settings": { "baseURL": url } });
    home.write("models.json", json!({ "data": Vec::from_iter(models.iter().map(listed)) }).to_string());
    home
}

fn run(home: &Home, args: &[&str]) -> Command {
    home.command_with_scripts(&[&["run", "--", "opencode"], args].concat())
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let (args, config) = (lines.next().unwrap(), lines.next().unwrap());
        Self { child, args: args.trim().to_owned(), config: serde_json::from_str(&config).unwrap_or_default() }
    }

    fn address(&self, provider: &str) -> SocketAddr {
        let url = self.config["provider"][provider]["options"]["baseURL"].as_str().unwrap();
        url.split('/').nth(2).unwrap().parse().unwrap()
    }

    fn ask(&self, provider: &str, model: &str, session: &str) {
        let body = json!({ "model": model, "messages": [{ "role": "user", "content": "hi" }] }).to_string();
        let call = Call::new(self.address(provider), Method::POST, &format!("/{provider}/messages"), body.into());
        assert_eq!(call.session(session).send().text(), REPLY);
    }

    fn end(mut self, status: u8) -> Output {
        writeln!(self.child.stdin.as_mut().unwrap(), "{status}").unwrap();
        self.child.wait_with_output().unwrap()
    }
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn two_runs_at_once_each_sum_up_their_own_and_the_first_to_end_leaves_the_other_working() {
    let upstream = Upstream::always(REPLY);
    let home = user(&[("gateway", "claude-sonnet-4-6", Some(&upstream.url("/v1")))]);
    let [first, second] = [(); 2].map(|()| Running::start(&mut run(&home, &[])));

    first.ask("gateway", "claude-sonnet-4-6", "one");
    second.ask("gateway", "claude-sonnet-4-6", "two");
    let first = first.end(7);
    second.ask("gateway", "claude-sonnet-4-6", "two");
    let second = second.end(0);

    assert_eq!((first.status.code(), second.status.code()), (Some(7), Some(0)));
    assert!(stderr(&first).contains("1 request;") && stderr(&first).contains("$3.00"), "{}", stderr(&first));
    assert!(stderr(&second).contains("2 requests;") && stderr(&second).contains("$6.00"), "{}", stderr(&second));
    assert!(first.stdout.is_empty());
}

#[test]
fn the_closing_words_tell_of_a_used_up_budget_and_of_requests_that_the_ledger_lacks() {
    let upstream = Upstream::always(REPLY);
    let home = user(&[("gateway", "claude-sonnet-4-6", Some(&upstream.url("/v1")))]);
    home.set(&json!({"notify": false, "budgets": {"dayDollars": 1}}));
    let closing_words = || {
        let running = Running::start(&mut run(&home, &[]));
        running.ask("gateway", "claude-sonnet-4-6", "one");
        stderr(&running.end(0))
    };

    let recorded = closing_words();
    let ledger = rusqlite::Connection::open(home.folders().state.join("ledger.db")).unwrap();
    ledger.pragma_update(None, "user_version", 999).unwrap();
    let unrecorded = closing_words();

    assert!(recorded.contains("$3.00 of a budget of $1.00"), "{recorded}");
    assert!(unrecorded.contains("not being recorded") && !unrecorded.contains("has the details"), "{unrecorded}");
}

#[test]
fn each_model_keeps_its_own_upstream_and_what_cannot_be_carried_is_named() {
    let upstream = Upstream::always(REPLY);
    let (usual, own) = (upstream.url("/usual"), upstream.url("/own?key=sk-secret"));
    let home = user(&[
        ("gateway", "a", Some(&usual)),
        ("gateway", "b", Some(&usual)),
        ("gateway", "c", Some(&own)),
        ("amazon-bedrock", "d", None),
        ("azure", "e", Some("https://${RESOURCE}.example")),
    ]);

    let running = Running::start(&mut run(&home, &[]));
    assert_eq!(Vec::from_iter(running.config["provider"].as_object().unwrap().keys()), ["gateway"]);
    ["a", "c", "new"].into_iter().for_each(|model| running.ask("gateway", model, "s"));
    let said = stderr(&running.end(0));

    let paths = Vec::from_iter(upstream.requests().into_iter().map(|request| request.path));
    assert_eq!(paths, ["/usual/messages", "/own/messages?key=sk-secret", "/usual/messages"]);
    assert!(
        said.contains("amazon-bedrock was not routed: requests signed") && said.contains("azure was not"),
        "{said}"
    );
    let holds_key = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("sk-secret");
    assert_eq!(
        Vec::from_iter(home.files().into_iter().filter(|file| holds_key(file.clone()))),
        [home.path().join("models.json")]
    );
}

#[test]
fn it_takes_the_place_of_setup_s_proxy() {
    let upstream = Upstream::always(REPLY);
    let home = user(&[("gateway", "a", Some("http://127.0.0.1:7726/gateway"))]);
    home.set(&json!({ "providers": { "gateway": { "upstream": upstream.url("/v1") } } }));

    let running = Running::start(&mut run(&home, &[]));
    running.ask("gateway", "a", "s");
    running.end(0);

    assert_eq!(upstream.last().path, "/v1/messages");
}

#[test]
fn the_user_s_own_variables_are_merged_with_ours() {
    let home = user(&[("gateway", "a", Some("http://127.0.0.1:1/v1"))]);
    let own = json!({ "theme": "dark", "providers": { "gateway": { "settings": { "apiKey": "kept" } } } });
    let mut command = run(&home, &["run", "hi"]);
    command
        .env("OPENCODE_CONFIG_CONTENT", own.to_string())
        .env("HTTP_PROXY", "http://127.0.0.1:1")
        .env("NO_PROXY", "a");

    let running = Running::start(&mut command);

    let settings = &running.config["providers"]["gateway"]["settings"];
    assert_eq!([&running.config["theme"], &settings["apiKey"]], ["dark", "kept"]);
    assert!(settings["baseURL"].as_str().unwrap().ends_with("/gateway"));
    assert_eq!(running.args, "--standalone run hi a,127.0.0.1");
    running.end(0);
}

#[test]
fn a_command_that_could_start_the_shared_service_gets_nothing_from_us() {
    let home = user(&[("gateway", "a", Some("http://127.0.0.1:1/v1"))]);

    assert_eq!(stdout_of(run(&home, &["service", "start"]).output().unwrap()), "service start \n\n");
}

#[test]
fn opencode_is_asked_again_only_when_something_that_matters_has_changed() {
    let home = user(&[]);
    let asked_after = |command: &mut Command| {
        stdout_of(command.output().unwrap());
        fs::read_to_string(home.path().join("asked")).unwrap().lines().count()
    };
    let config = json!({ "provider": { "a": { "options": { "baseURL": "{env:WHERE}" } } } });

    assert_eq!(asked_after(&mut run(&home, &[])), 1);
    home.write("opencode.json", r#"{ "theme": "dark" }"#);
    assert_eq!(asked_after(run(&home, &[]).env("TERM", "xterm")), 1);
    assert_eq!(asked_after(run(&home, &[]).env("ACME_API_KEY", "one")), 2);
    assert_eq!(asked_after(run(&home, &[]).env("ACME_API_KEY", "rotated")), 2);
    home.write("opencode.json", config.to_string());
    assert_eq!(asked_after(&mut run(&home, &[])), 3);
    assert_eq!(asked_after(run(&home, &[]).env("WHERE", "there")), 4);
    assert_eq!(asked_after(&mut run(&home, &[])), 4);
}

#[test]
fn signals_reach_the_command_and_its_ending_is_ours() {
    // Tests that run in the background ignore SIGINT, and so would their children. A handler is not inherited.
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, std::sync::Arc::new(true.into()))
        .unwrap();
    let upstream = Upstream::always(REPLY);
    let home = user(&[("gateway", "a", Some(&upstream.url("/v1")))]);
    for (signal, ending) in [("INT", (Some(9), None)), ("TERM", (None, Some(15)))] {
        let mut running = Running::start(&mut run(&home, &[]));
        running.ask("gateway", "a", "s");
        let _open = running.child.stdin.take();

        stdout_of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", running.child.id())]).output().unwrap());

        let output = running.child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.status.signal()), ending);
        assert!(stderr(&output).contains("1 request"));
    }
}

#[test]
fn the_log_goes_to_a_file_and_not_to_the_screen() {
    let home = user(&[("gateway", "a", Some("http://127.0.0.1:1/v1"))]);
    let running = Running::start(&mut run(&home, &[]));

    assert_eq!(Call::new(running.address("gateway"), Method::GET, "/gateway/models", "".into()).send().status, 502);

    assert_eq!(stderr(&running.end(0)), "");
    assert!(fs::read_to_string(home.path().join(".local/state/spanknsave/run.log")).unwrap().contains("no answer"));
}

#[test]
fn a_missing_command_is_named() {
    assert!(Home::default().failure(&["run"]).contains("cannot find opencode"));
}

//! `spanknsave setup` and `status`, where OpenCode is not installed and only its files speak.
#![cfg(target_os = "linux")]

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::history::History;
use crate::support::opencode::{Line, stdout_of};
use crate::support::{Answer, Home, Host, Proxy, Upstream};

const CONFIG: &str = ".config/opencode/opencode.json";
const UNIT: &str = ".config/systemd/user/spanknsave.service";

/// A home with an `opencode.json`, and a free port for its proxy.
struct User {
    home: Home,
    config: PathBuf,
    address: String,
}

impl User {
    fn new(config: impl ToString) -> Self {
        let home = Home::default();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        Self { config: home.write(CONFIG, config.to_string()), home, address }
    }

    fn with_gateway(url: &str) -> Self {
        Self::new(format!(
            "{{\r\n\t// mine\r\n\t\"mcp\": {{ \"x\": {{ \"command\": [\"sk-secret\"] }} }},\r\n\t\"provider\": {{\r\n\
             \t\t\"gateway\": {{ \"options\": {{ \"apiKey\": \"sk-secret\", \"baseURL\": \"{url}\" }} }},\r\n\
             \t\t\"anthropic\": {{}},\r\n\t}},\r\n}}"
        ))
    }

    fn args<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        [&["setup", "--listen", &self.address], more].concat()
    }

    fn setup(&self) -> String {
        self.home.stdout(&self.args(&["--yes", "--no-service"]))
    }

    fn undo(&self) -> String {
        self.home.stdout(&["setup", "--undo"])
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.config).unwrap()
    }

    fn snapshot(&self) -> Vec<(PathBuf, Vec<u8>)> {
        // The key for commands outlasts an undo, as the ledger does: stored sessions still hold commands.
        self.home
            .files()
            .into_iter()
            .filter(|file| !file.ends_with("command-key"))
            .map(|file| (file.clone(), fs::read(file).unwrap()))
            .collect()
    }

    fn status(&self) -> (bool, Value) {
        let output = self.home.run(&["status", "--json"]);
        (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
    }
}

#[test]
fn set_up_twice_and_undone_the_bytes_are_back_and_meanwhile_the_old_url_was_the_upstream() {
    let upstream = Upstream::always("{}");
    let user = User::with_gateway(&upstream.url("/v1"));
    let original = user.snapshot();

    let shown = user.setup();
    let once = user.snapshot();
    assert!(user.setup().contains("Nothing was changed"));
    assert_eq!(user.snapshot(), once);
    assert!(shown.contains(&format!("http://{}/gateway", user.address)) && !shown.contains("secret"), "{shown}");
    assert!(user.text().contains("// mine\r\n") && user.text().contains("/anthropic\""), "{}", user.text());
    assert_eq!(once.iter().filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("secret")).count(), 1);

    user.undo();
    assert_eq!(user.snapshot(), original);

    user.setup();
    Proxy::start(&user.home).get("/gateway/models").send();
    assert_eq!(upstream.last().path, "/v1/models");
}

#[test]
fn after_the_user_s_own_edits_undo_takes_out_only_our_values() {
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    user.home.stdout(&user.args(&["--yes", "--no-service", "--mode", "enforce"]));
    fs::write(&user.config, user.text().replace("// mine", "\"theme\": \"dark\", // mine")).unwrap();
    user.home.stdout(&["config", "set", "notify", "false"]);

    user.undo();

    let text = user.text().replace(char::is_whitespace, "");
    assert!(text.contains(r#""dark",//mine"#) && text.contains(r#":1/v1"}},"anthropic":{},"#), "{text}");
    let settings = fs::read(user.config.with_file_name("spank-n-save.json")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&settings).unwrap(), json!({ "notify": false }));
}

#[test]
fn our_commands_come_and_go_and_one_of_the_user_s_own_keeps_its_name() {
    let own = json!({ "better-compact": { "template": "Mine" } });
    let user = User::new(json!({ "provider": { "anthropic": {} }, "command": own }));
    let commands = || serde_json::from_str::<Value>(&user.text()).unwrap()["command"].clone();

    let shown = user.setup();
    let ours = user.home.json(&["commands"])["command"]["spanknsave"].clone();
    assert_eq!((&commands()["spanknsave"], &commands()["better-compact"]), (&ours, &own["better-compact"]));
    assert!(!shown.contains("spanknsave key"), "{shown}");
    user.undo();
    assert_eq!(commands(), own);

    fs::write(&user.config, json!({ "command": { "pasted": ours } }).to_string()).unwrap();
    user.undo();
    assert_eq!(commands(), Value::Null);
}

#[test]
fn undo_also_takes_out_urls_that_were_pasted_in() {
    let ours = |id| json!({ "options": { "baseURL": format!("http://localhost:7726/{id}") } });
    let user = User::new(json!({ "provider": { "anthropic": ours("anthropic"), "gateway": ours("gateway") } }));
    user.home.set(&json!({ "providers": { "gateway": { "upstream": "http://127.0.0.1:1" } } }));

    user.undo();

    let left = json!({ "provider": { "gateway": { "options": { "baseURL": "http://127.0.0.1:1" } } } });
    assert_eq!(serde_json::from_str::<Value>(&user.text()).unwrap(), left);
}

#[test]
fn without_its_receipt_setup_loses_no_upstream_and_asks_for_the_port() {
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    user.setup();
    fs::remove_dir_all(user.home.folders().state).unwrap();

    let again = user.home.stdout(&["setup", "--dry-run", "--no-service"]);
    let undone = user.undo();
    user.home.stdout(&user.args(&["--undo"]));

    assert!(
        again.contains("Left alone: gateway") && undone.contains(&format!("gateway still goes to {}", user.address))
    );
    assert!(user.text().contains("127.0.0.1:1/v1") && !user.text().contains(&user.address), "{}", user.text());
}

#[test]
fn without_its_receipt_undo_waits_for_broken_settings_to_be_mended() {
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    user.setup();
    fs::remove_dir_all(user.home.folders().state).unwrap();
    let settings = user.config.with_file_name("spank-n-save.json");
    fs::write(&settings, fs::read_to_string(&settings).unwrap().replacen('}', "", 1)).unwrap();

    let refusal = user.home.failure(&user.args(&["--undo"]));

    assert!(refusal.contains("unreadable in your settings") && user.text().contains(&user.address), "{refusal}");
}

#[test]
fn a_gateway_s_key_goes_nowhere_once_the_settings_have_lost_its_upstream() {
    let usual = Upstream::always("{}");
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    let catalogue = json!({"gateway": {"api": usual.url("/v1"), "models": {}}});
    user.home.write(".cache/opencode/models.json", catalogue.to_string());
    user.setup();
    let proxy = Proxy::start(&user.home);

    for settings in [json!({"providers": {"gateway": {"upstream": null}}}), json!({"mode": "enforce"})] {
        user.home.set(&settings);
        assert_eq!((proxy.get("/gateway/models").send().status, usual.requests().len()), (402, 0));
    }

    assert!(user.status().1["problems"].to_string().contains("http://127.0.0.1:1/v1"));
    user.home.write(".config/opencode/spank-n-save.json", "{");
    user.home.failure(&["config", "unset", "providers.gateway.upstream"]);
    user.home.set(&json!({}));
    assert_eq!(proxy.get("/gateway/models").send().status, 402);
    user.home.stdout(&["config", "unset", "providers.gateway.upstream"]);
    assert_eq!(proxy.get("/gateway/models").send().status, 200);
}

#[test]
fn status_reads_a_project_s_config_and_does_not_start_opencode_there() {
    let user = User::new(json!({"provider": {"anthropic": {}}}));
    user.setup();
    user.home.script("opencode", r#"case "$*" in --version) echo 'opencode v2.2.5' ;; *) pwd > "$HOME/asked" ;; esac"#);
    let own_url = json!({"provider": {"anthropic": {"options": {"baseURL": "http://127.0.0.1:1"}}}});
    user.home.write("cloned/opencode.json", own_url.to_string());

    let mut status = user.home.command_with_scripts(&["status", "--json"]);
    let status = status.current_dir(user.home.folder("cloned")).output().unwrap().stdout;

    assert!(String::from_utf8(status).unwrap().contains("gives it a baseURL of its own"));
    assert!(!fs::read_to_string(user.home.path().join("asked")).unwrap().contains("cloned"));
}

#[test]
fn nothing_changes_on_a_dry_run_without_consent_or_with_a_file_that_cannot_be_parsed() {
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    let original = user.snapshot();
    assert!(user.home.stdout(&user.args(&["--dry-run"])).contains("spanknsave.service"));
    assert!(user.home.failure(&user.args(&[])).contains("--yes"));
    assert_eq!(user.snapshot(), original);

    user.home.write(".config/opencode/opencode.jsonc", "{\n\"a\" 1 }");
    let original = user.snapshot();
    let message = user.home.failure(&user.args(&["--yes", "--no-service"]));
    assert!(message.contains("opencode.jsonc") && message.contains("line 2"), "{message}");
    assert_eq!(user.snapshot(), original);
}

#[test]
fn keys_are_never_pointed_at_a_port_that_another_program_holds() {
    let (stranger, mut user) = (Upstream::always("{}"), User::with_gateway("http://127.0.0.1:1/v1"));
    user.address = stranger.address.to_string();

    assert!(user.home.failure(&user.args(&["--yes", "--no-service"])).contains("another program listens"));
}

#[test]
fn what_setup_cannot_carry_is_left_alone_and_named_with_the_rival_plugins() {
    let user = User::new(json!({
        "plugin": ["opencode-better-compact@1", ["@tarquinen/opencode-dcp", {}]],
        "provider": {
            "anthropic": {},
            "amazon-bedrock": {},
            "moving": { "options": { "baseURL": "{env:HOME}" } },
            "split": { "api": "http://127.0.0.1:1", "models": { "m": { "provider": { "api": "http://127.0.0.1:2" } } } },
        },
    }));
    user.home.write(".config/opencode/plugins/spank-n-save.ts", "");
    user.home
        .write("opencode.json", r#"{"provider":{"anthropic":{"options":{"baseURL":"http://127.0.0.1:3/project"}}}}"#);

    let shown = user.setup().replace('\n', " ");

    for words in [
        "amazon-bedrock, because",
        "moving, because",
        "split, because",
        "is Better Compact",
        "dcp",
        "SpankNSave plugin",
        "of its own",
    ] {
        assert!(shown.contains(words), "{words}: {shown}");
    }
    assert_eq!(user.text().matches(&user.address).count(), 1);
    assert_eq!(user.home.stdout(&["config", "get", "providers"]), "");
}

#[test]
fn the_service_is_installed_and_removed_and_without_one_nothing_is_routed() {
    let user = User::with_gateway("http://127.0.0.1:1/v1");
    let original = user.text();
    user.home.script("systemctl", "echo 'no bus' >&2; exit 1");
    let refused = user.home.command_with_scripts(&user.args(&["--yes"])).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("no bus"));
    assert!(user.text() == original && !user.home.path().join(UNIT).exists());

    let _service = Proxy::spawn(&user.home, &mut user.home.command(&["proxy", "--listen", &user.address]));
    user.home.script("systemctl", r#"echo "$2" >> "$HOME/calls""#);
    for _ in 0..2 {
        stdout_of(user.home.command_with_scripts(&user.args(&["--yes"])).output().unwrap());
    }
    let unit = fs::read_to_string(user.home.path().join(UNIT)).unwrap();
    assert!(unit.contains(&format!(r#"spanknsave" "proxy" "--listen" "{}""#, user.address)), "{unit}");

    stdout_of(user.home.command_with_scripts(&["setup", "--undo", "--yes"]).output().unwrap());
    assert_eq!(
        fs::read_to_string(user.home.path().join("calls")).unwrap(),
        "daemon-reload\nenable\nrestart\ndisable\n"
    );
    assert!(user.text() == original && !user.home.path().join(UNIT).exists());
}

#[test]
fn status_fails_with_the_fix_until_all_is_well() {
    let upstream = Upstream::always("{}");
    let user = User::with_gateway(&upstream.url("/v1"));
    let problem = || match user.status() {
        (false, status) => status["problems"][0].as_str().unwrap().to_owned(),
        (true, status) => panic!("{status}"),
    };
    user.setup();
    assert!(problem().contains(&format!("`spanknsave proxy --listen {}`", user.address)));

    let proxy = Proxy::spawn(&user.home, &mut user.home.command(&["proxy", "--listen", &user.address]));
    proxy.get("/gateway/models").send();
    let (ok, status) = user.status();
    assert!(ok && status["lastRequestAt"].is_string(), "{status}");
    assert_eq!((&status["routed"], &status["proxy"]["pid"]), (&json!(["gateway", "anthropic"]), &json!(proxy.pid())));
    assert!(status["settingsFiles"][0].as_str().unwrap().ends_with("spank-n-save.json"));

    let project =
        user.home.write("opencode.json", r#"{"provider":{"gateway":{"options":{"baseURL":"http://127.0.0.1:1"}}}}"#);
    assert!(problem().starts_with("gateway bypasses the proxy"));
    fs::write(project, r#"{"provider":{"groq":{}}}"#).unwrap();
    assert!(problem().contains("for groq. Run `spanknsave setup`"));
}

#[test]
fn undo_names_the_session_that_fits_only_with_us_until_it_is_compacted() {
    let upstream = Upstream::new(|request| {
        let usage = json!({ "input_tokens": request.body.len() / 4, "output_tokens": 1 });
        Answer::ok(json!({ "type": "message", "stop_reason": "tool_use", "usage": usage }).to_string())
    });
    let settings = json!({ "mode": "enforce", "models": { Host::Claude.model(): { "contextLimit": 40_000 } } });
    let proxy = Proxy::to(&upstream, "anthropic", settings);
    let mut history = History::new(Host::Claude, Line::Two);
    let is_named_after = |history: &History| {
        history.post(&proxy).send();
        proxy.settle();
        let shown = proxy.home.stdout(&["setup", "--undo"]);
        shown.contains(&history.session) && shown.contains("/compact")
    };

    assert!(!is_named_after(history.user("go").work(5)));
    assert!(is_named_after(history.work(150)));
    assert!(!is_named_after(&history.compaction()));
}

//! Commands typed inside OpenCode: answered by the proxy, and never seen by the model.

use std::fs;

use serde_json::{Value, json};
use spanknsave::model::{CutReason, Usage};
use spanknsave::wire::response::Meter;

use crate::support::history::{Entry, History, Tool};
use crate::support::opencode::Line;
use crate::support::{ANSWER, Home, Host, Proxy, Upstream};

/// A proxy whose user has installed the commands.
struct Chat {
    upstream: Upstream,
    proxy: Proxy,
    definitions: Value,
}

impl Chat {
    fn new(mut settings: Value) -> Self {
        let upstream = Upstream::always(ANSWER);
        for host in Host::DIALECTS {
            settings["providers"][host.provider()]["upstream"] = json!(upstream.url("/v1"));
        }
        let proxy = Proxy::start(&Home::with(&settings));
        Self { definitions: proxy.home.json(&["commands"]), upstream, proxy }
    }

    /// The message that OpenCode makes of a command line.
    fn message(&self, line: &str) -> String {
        let (name, arguments) = line[1..].split_once(' ').unwrap_or((&line[1..], ""));
        self.definitions["command"][name]["template"].as_str().unwrap().replace("$ARGUMENTS", arguments)
    }

    fn secret(&self) -> String {
        fs::read_to_string(self.proxy.home.path().join(".local/state/spanknsave/command-key")).unwrap()
    }

    /// Types a command, and adds it to the history with its reply.
    fn command(&self, history: &mut History, line: &str) -> String {
        let reply = self.own_reply(history.user(self.message(line)));
        history.answer(&reply);
        reply
    }

    fn own_reply(&self, history: &History) -> String {
        let before = self.upstream.requests().len();
        let response = history.post(&self.proxy).send();
        let mut meter = Meter::new(history.host.dialect(), response.status, None).with_text();
        meter.push(&response.body);
        let reply = meter.finish();
        assert_eq!((response.status, self.upstream.requests().len()), (200, before), "{:?}", history.host);
        assert_eq!(reply.usage.unwrap_or_default(), Usage::default());
        reply.text
    }

    /// What the provider gets for the next request.
    fn forwarded(&self, history: &History) -> Value {
        assert_eq!(history.post(&self.proxy).send().status, 200);
        self.upstream.last().json()
    }
}

fn claude() -> History {
    History::new(Host::Claude, Line::Two)
}

/// Less what does not count in a cache's prefix: markers, and where one side's messages are split.
fn prompt(body: &Value) -> Vec<Value> {
    fn unmarked(value: &Value) -> Value {
        match value {
            Value::Object(all) => {
                all.iter().filter(|it| it.0 != "cache_control").map(|(k, v)| (k, unmarked(v))).collect()
            }
            Value::Array(all) => all.iter().filter(|it| it.get("cachePoint").is_none()).map(unmarked).collect(),
            other => other.clone(),
        }
    }
    let messages = unmarked(["messages", "input", "contents"].iter().find_map(|key| body.get(key)).unwrap());
    let blocks = |message: &Value| match message["content"].as_array().or(message["parts"].as_array()) {
        Some(blocks) if message["tool_calls"].is_null() => {
            blocks.iter().map(|it| json!([message["role"], it])).collect()
        }
        _ => vec![message.clone()],
    };
    messages.as_array().unwrap().iter().flat_map(blocks).collect()
}

fn prompt_of(history: &History) -> Vec<Value> {
    prompt(&serde_json::from_slice(&history.body()).unwrap())
}

#[test]
fn the_model_gets_the_conversation_that_it_would_have_got_without_any_command() {
    let chat = Chat::new(json!({ "mode": "observe" }));
    for (host, line) in Host::DIALECTS.into_iter().flat_map(|host| [(host, Line::One), (host, Line::Two)]) {
        let (mut typed, mut plain) = (History::new(host, line), History::new(host, line));
        let turns: [fn(&mut History) -> &mut History; 3] =
            [|it| it.user("One").work(2).answer("Done"), |it| it.user("Two").work(1), |it| it.user("Three")];
        for turn in turns {
            assert!(chat.command(&mut typed, "/spanknsave").contains("`/spanknsave now`"));
            chat.command(&mut typed, "/better-compact-settings");
            plain.steps = typed.steps;
            turn(&mut typed);
            turn(&mut plain);
        }

        let sent = chat.forwarded(&typed);

        assert_eq!(prompt(&sent), prompt_of(&plain), "{host:?} {line:?}");
        if host == Host::Bedrock && line == Line::One {
            assert!(sent["messages"].as_array().unwrap().windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]));
        }
    }
    assert_eq!(chat.proxy.records().len(), 10);
}

#[test]
fn a_system_message_that_came_with_a_command_follows_the_users_next_words() {
    let chat = Chat::new(json!({}));
    let mut plain = History::new(Host::BoundClaude, Line::Two);
    let mut typed = plain.user("One").answer("Done").clone();
    let update = Entry::System("The tools have changed.".into());
    let reply = chat.own_reply(typed.user(chat.message("/spanknsave help")).push(update.clone()));

    assert_eq!(prompt(&chat.forwarded(typed.answer(reply).user("Two"))), prompt_of(plain.user("Two").push(update)));
}

#[test]
fn a_command_that_got_no_reply_is_neither_run_later_nor_shown_and_takes_no_answer_with_it() {
    let chat = Chat::new(json!({}));
    let (mut typed, mut plain) = (claude(), claude());
    typed.user(chat.message("/spanknsave off"));
    for history in [&mut typed, &mut plain] {
        chat.forwarded(history.user("One"));
        history.answer("Done").user("Two");
    }

    assert_eq!(prompt(&chat.forwarded(&typed)), prompt_of(&plain));
    assert!(chat.command(&mut claude(), "/spanknsave").contains("is on for this session"));
}

#[test]
fn a_command_in_the_middle_of_a_turn_says_that_the_agent_waits() {
    let chat = Chat::new(json!({}));

    assert!(chat.command(claude().user("One").work(1), "/spanknsave").contains("paused the agent"));
    assert!(!chat.command(claude().user("One").answer("Done"), "/spanknsave").contains("paused the agent"));
}

#[test]
fn titles_compactions_and_checkpoints_do_not_quote_a_command() {
    let chat = Chat::new(json!({}));
    for line in [Line::One, Line::Two] {
        let mut typed = History::new(Host::Claude, line);
        chat.command(&mut typed, "/spanknsave help");
        assert_eq!(chat.own_reply(&typed.title()), "spanknsave");

        chat.command(typed.user("One").answer("Done"), "/spanknsave report");
        let sent = chat.forwarded(&typed.compaction()).to_string();
        assert!(sent.contains("One") && sent.contains("Done") && !sent.contains("spanknsave"), "{sent}");
    }

    let recent = format!("<recent-context>\n[User]: {}\n</recent-context>", chat.message("/spanknsave off"));
    let mut compacted = claude();
    let reply = chat.own_reply(compacted.compacted(&recent));
    assert!(reply.contains("type it again"), "{reply}");
    let reminder = Entry::Client("<system-reminder>Plan mode</system-reminder>".into());
    let echo = chat.own_reply(compacted.answer(reply).push(reminder));
    assert!(!chat.forwarded(compacted.answer(echo).user("Two")).to_string().contains("spanknsave"));
}

#[test]
fn only_the_user_can_trigger_a_command_and_the_secret_is_never_forwarded() {
    let chat = Chat::new(json!({ "mode": "enforce" }));
    let off = chat.message("/spanknsave off");
    let mut read = claude();
    read.user("Look").step(Tool::shell("cat opencode.json", &off)).step(Tool::shell(&format!("echo {off}"), &off));
    let (mut sub_agent, mut quoted, mut forged) =
        (History { parent: Some("ses_up".into()), ..claude() }, claude(), claude());
    sub_agent.user(&off);
    quoted.user(format!("What is {off}"));
    forged.user(off.replace(&chat.secret(), &"0".repeat(24)));

    for history in [&read, &sub_agent, &quoted, &forged] {
        let sent = chat.forwarded(history).to_string();
        assert!(sent.contains("/spanknsave off") && !sent.contains(&chat.secret()), "{sent}");
    }
    assert_eq!(chat.upstream.last().body, forged.body());
    chat.proxy.post("/anthropic/messages", format!("not JSON: {off}")).send();
    assert!(!chat.upstream.last().text().contains(&chat.secret()));
    assert!(chat.command(&mut claude(), "/spanknsave").contains("is on for this session"));
}

#[test]
fn a_compressed_request_without_its_commands_is_compressed_again() {
    let (chat, mut history) = (Chat::new(json!({})), claude());
    chat.command(&mut history, "/spanknsave");
    let packed = zstd::encode_all(&history.user("One").body()[..], 1).unwrap();

    history.post_body(&chat.proxy, packed).header("content-encoding", "zstd").send();

    let sent = serde_json::from_slice(&zstd::decode_all(&chat.upstream.last().body[..]).unwrap()).unwrap();
    assert_eq!(prompt(&sent), prompt_of(claude().user("One")));
}

#[test]
fn a_reply_is_streamed_only_when_that_is_asked_for() {
    let (chat, mut history) = (Chat::new(json!({})), claude());
    history.user(chat.message("/spanknsave"));
    assert_eq!(history.post(&chat.proxy).send().headers["content-type"], "text/event-stream");

    history.extra = json!({ "stream": false });
    assert_eq!(history.post(&chat.proxy).send().json()["stop_reason"], "end_turn");
}

#[cfg(unix)]
#[test]
fn the_secret_is_private_and_lasts() {
    use std::os::unix::fs::PermissionsExt;
    let chat = Chat::new(json!({}));
    let file = chat.proxy.home.path().join(".local/state/spanknsave/command-key");

    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(chat.proxy.home.json(&["commands"]), chat.definitions);
    assert_ne!(Chat::new(json!({})).secret(), chat.secret());
}

#[test]
fn now_prunes_at_the_next_step_from_a_chat_or_a_terminal_and_the_plan_shows_it() {
    let chat = Chat::new(json!({ "mode": "enforce", "compaction": { "automatic": false } }));
    for (session, line) in [("ses_a", Some("/spanknsave now")), ("ses_b", Some("/better-compact")), ("ses_c", None)] {
        let mut history = History { session: session.into(), ..claude() };
        chat.forwarded(history.user(session).work(60));
        assert_eq!(chat.upstream.last().body, history.body());
        history.answer("Done");
        chat.proxy.settle();
        match line {
            Some(line) => chat.command(&mut history, line),
            None => chat.proxy.home.stdout(&["now", session]),
        };

        chat.forwarded(history.user("Two"));

        assert!(chat.upstream.last().body.len() < history.body().len() * 3 / 4);
        let stats = chat.command(history.answer("Done"), "/spanknsave stats");
        assert!(stats.contains(CutReason::Requested.describe()), "{stats}");
    }
}

#[test]
fn now_says_why_it_does_nothing_outside_enforce_mode() {
    let chat = Chat::new(json!({}));
    chat.forwarded(claude().user("One"));
    chat.proxy.settle();

    assert!(chat.command(&mut claude(), "/spanknsave now").contains("`/spanknsave settings mode enforce`"));
    assert!(chat.proxy.home.failure(&["now"]).contains("`spanknsave config set mode enforce`"));
}

#[test]
fn off_leaves_one_session_and_its_sub_agents_alone_until_on() {
    let chat = Chat::new(json!({ "mode": "enforce", "maxOutputTokens": 20_000 }));
    let is_capped = |session: &str, parent: Option<&str>| {
        let mut history = History { session: session.into(), parent: parent.map(Into::into), ..claude() };
        chat.forwarded(history.user("One"))["max_tokens"] == 20_000
    };

    chat.command(&mut claude(), "/spanknsave off");
    assert!(!is_capped("ses_main", None) && !is_capped("ses_sub", Some("ses_main")) && is_capped("ses_other", None));
    chat.command(&mut claude(), "/spanknsave on");
    assert!(is_capped("ses_main", None));

    chat.proxy.settle();
    chat.proxy.home.stdout(&["off", "ses_main"]);
    assert!(!is_capped("ses_main", None));
    chat.proxy.home.stdout(&["on", "ses_main"]);
    assert!(is_capped("ses_main", None));
}

#[test]
fn a_setting_goes_to_the_projects_file_only_where_it_has_a_folder_for_one() {
    let chat = Chat::new(json!({}));
    let home = &chat.proxy.home;
    let project = home.write("app/README", "").with_file_name("");
    let mut history = History { project: project.display().to_string(), ..claude() };

    chat.command(&mut history, "/spanknsave settings mode enforce");
    assert!(!project.join(".opencode").exists());
    let own = home.write("app/.opencode/spank-n-save.json", "{ // mine\n}");
    chat.command(&mut history, "/spanknsave settings maxToolOutputTokens 900");
    chat.command(&mut history, "/better-compact-settings preset max");

    let own = fs::read_to_string(own).unwrap();
    assert!(own.contains("// mine") && own.contains("900") && !own.contains("preset"), "{own}");
    assert_eq!(["mode", "compaction.preset"].map(|key| home.stdout(&["config", "get", key])), ["enforce\n", "max\n"]);
    let shown = chat.command(&mut history, "/spanknsave settings");
    assert!(shown.contains("this project") && !shown.contains("127.0.0.1"), "{shown}");
}

#[test]
fn a_chat_can_neither_lift_a_budget_nor_set_what_a_project_may_not() {
    let chat = Chat::new(json!({ "mode": "enforce", "budgets": { "dayDollars": 0 } }));
    let settings = || chat.proxy.home.stdout(&["config", "show"]);
    let (before, mut history) = (settings(), claude());

    for change in
        ["budgets.dayDollars 9", "mode observe", "enabled false", "providers.anthropic.upstream http://x", "no 1"]
    {
        let reply = chat.command(&mut history, &format!("/spanknsave settings {change}"));
        assert!(reply.starts_with("Nothing was changed"), "{reply}");
    }
    chat.command(&mut history, "/spanknsave off");

    assert_eq!(settings(), before);
    assert_eq!(history.user("One").post(&chat.proxy).send().status, 402);
}

#[test]
fn a_chat_cannot_end_the_enforce_mode_of_a_project_on_which_the_users_budget_rests() {
    let chat = Chat::new(json!({ "budgets": { "dayDollars": 0 } }));
    chat.proxy.home.write("app/.opencode/spank-n-save.json", r#"{"mode": "enforce"}"#);
    let mut history = History { project: chat.proxy.home.folder("app").display().to_string(), ..claude() };

    let reply = chat.command(&mut history, "/spanknsave settings mode suggest");

    assert!(reply.starts_with("Nothing was changed"), "{reply}");
    assert_eq!(history.user("One").post(&chat.proxy).send().status, 402);
}

#[test]
fn in_a_terminal_the_mode_is_that_of_the_settings_now_unless_the_proxy_has_a_flag() {
    let Chat { proxy, upstream: _upstream, .. } = Chat::new(json!({ "mode": "enforce" }));
    let (home, mut history) = (&proxy.home, claude());
    history.user("One").post(&proxy).send();
    proxy.settle();
    home.stdout(&["config", "set", "mode", "observe"]);
    assert!(home.stdout(&["on"]).contains("in observe mode"));

    let flagged = Proxy::spawn(home, home.command(Proxy::ARGS).args(["--mode", "enforce"]));
    history.post(&flagged).send();
    flagged.settle();

    assert!(home.stdout(&["on"]).contains("in enforce mode"));
}

#[test]
fn commands_that_are_switched_off_still_do_not_reach_the_model() {
    let chat = Chat::new(json!({ "commands": { "enabled": false } }));

    assert!(chat.command(&mut claude(), "/spanknsave settings mode enforce").contains("switched off"));
    assert_eq!(chat.proxy.home.stdout(&["config", "get", "mode"]), "suggest\n");
}

#[test]
fn names_from_a_prompt_cannot_break_out_of_a_replys_code_block() {
    let chat = Chat::new(json!({}));
    let mut history = History { project: "/a ```` ![x](y) \u{1b}[2J".into(), ..claude() };
    chat.forwarded(history.user("One"));

    let reply = chat.command(history.answer("Done"), "/spanknsave report");

    assert!(reply.starts_with("`````\n") && reply.contains("![x](y)") && !reply.contains('\u{1b}'), "{reply}");
}

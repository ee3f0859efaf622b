use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

use super::{Folders, Key, Overrides, Resolved, Rights, Severity, Source, Target, jsonc, schema};
use crate::model::{Budget, Mode, NanoUsd, Preset, Settings, Tokens};

const GLOBAL: &str = ".config/opencode/spank-n-save.json";
const PROJECT: &str = "project/.opencode/spank-n-save.json";

struct Machine {
    home: TempDir,
    source: Source,
}

impl Machine {
    fn new() -> Self {
        Self::with(|_, _| {})
    }

    fn with(adjust: impl FnOnce(&mut Folders, &mut Overrides)) -> Self {
        let home = TempDir::new().unwrap();
        let (mut folders, mut overrides) = (Folders::under(home.path()), Overrides::default());
        adjust(&mut folders, &mut overrides);
        Self { source: Source::new(folders, overrides), home }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.home.path().join(path)
    }

    fn write(&self, path: &str, text: impl ToString) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text.to_string()).unwrap();
    }

    fn resolved(&self) -> Arc<Resolved> {
        self.source.resolved(Some(&self.path("project")), Timestamp::now())
    }

    fn settings(&self) -> Arc<Settings> {
        self.resolved().settings.clone()
    }

    fn problems(&self) -> Vec<String> {
        self.resolved().problems.iter().map(ToString::to_string).collect()
    }
}

#[test]
fn no_file_gives_the_defaults() {
    assert_eq!(format!("{:?}", Machine::new().settings()), format!("{:?}", Settings::default()));
}

#[test]
fn each_layer_wins_over_those_before_it() {
    let machine = Machine::with(|folders, overrides| {
        folders.opencode_extra_config = Some(folders.home.join("extra"));
        overrides.file = Some(folders.home.join("named.json"));
    });
    let layers = [
        ".config/opencode/better-compact.json",
        ".config/opencode/better-compact.jsonc",
        ".config/opencode/token-guard.json",
        GLOBAL,
        ".config/opencode/spank-n-save.jsonc",
        "extra/better-compact.json",
        "extra/spank-n-save.json",
        "named.json",
        "project/.opencode/better-compact.json",
        PROJECT,
    ];
    for (tokens, layer) in (1..).zip(layers) {
        machine.write(layer, json!({ "maxPromptTokens": tokens }));
        assert_eq!(machine.settings().thresholds.max_prompt_tokens, Tokens(tokens), "{layer}");
    }
}

#[test]
fn the_flag_wins_over_every_file() {
    let machine = Machine::with(|_, overrides| overrides.mode = Some(Mode::Observe));
    machine.write(GLOBAL, json!({ "mode": "enforce" }));
    machine.write(PROJECT, json!({ "mode": "enforce" }));

    assert_eq!((machine.settings().mode, machine.settings().budgets.user_enforces), (Mode::Observe, false));
}

#[test]
fn numbers_are_brought_into_range_and_each_is_named_with_its_line() {
    let resolved = Resolved::of_text(
        r#"{ "maxToolOutputTokens": -5, "maxPromptTokens": 10.9, "maxOutputTokens": null,
             "warningContextRatio": 2, "criticalContextRatio": 0.5, "enforcementToolDenylist": ["a", "", 3],
             "compaction": { "custom": { "triggerPercent": 49.5, "targetPercent": 1e30 } } }"#,
    );
    let Settings { caps, thresholds, pruning, .. } = &*resolved.settings;

    assert_eq!((caps.max_tool_output_tokens, caps.max_output_tokens), (Tokens(1), None));
    assert_eq!(caps.tool_denylist, ["a"]);
    assert_eq!(thresholds.max_prompt_tokens, Tokens(10));
    assert_eq!((thresholds.warning_context_ratio, thresholds.critical_context_ratio), (0.99, 0.99));
    assert_eq!((pruning.custom.trigger_percent, pruning.custom.target_percent), (50, 25));
    assert_eq!(Vec::from_iter(resolved.problems.iter().filter_map(|problem| problem.line)), [1, 2, 2, 3, 2, 3]);
}

#[test]
fn a_broken_file_or_value_is_named_and_the_last_good_one_stays() {
    let machine = Machine::new();
    machine.write(".config/opencode/token-guard.json", json!({ "mode": "observe" }));
    machine.write(GLOBAL, json!({ "mode": "enforce", "budgets": { "dayDollars": 5 } }));
    let good = machine.settings();

    for (broken, named) in [
        ("{\n\"mode\": \"observe\"\n\"notify\": false }", "line 2"),
        ("[]", "line 1"),
        ("{\"budgets\": 5,\n\"mode\": \"enfroce\"}", "line 2: `mode`: unknown value `enfroce`"),
    ] {
        machine.write(GLOBAL, broken);
        assert_eq!((machine.settings().mode, machine.settings().budgets), (good.mode, good.budgets));
        let named = format!("spank-n-save.json, {named}");
        assert!(machine.problems().iter().any(|problem| problem.contains(&named)), "{:?}", machine.problems());
    }
    machine.write(GLOBAL, "\u{feff}// mended\r\n{ \"mode\": \"suggest\", }\r\n");
    assert_eq!((machine.settings().mode, machine.problems()), (Mode::Suggest, vec![]));
}

#[test]
fn a_change_of_the_same_size_in_the_same_instant_is_seen() {
    let machine = Machine::new();
    for mode in [Mode::Enforce, Mode::Observe].repeat(20) {
        machine.write(PROJECT, json!({ "mode": mode }));
        assert_eq!(machine.settings().mode, mode);
    }
    assert!(Arc::ptr_eq(&machine.settings(), &machine.settings()));
    fs::remove_file(machine.path(PROJECT)).unwrap();
    assert_eq!(machine.settings().mode, Mode::Suggest);
}

#[test]
fn better_compact_s_keys_switch_only_pruning() {
    let machine = Machine::new();
    let file = ".config/opencode/better-compact.jsonc";
    machine.write(file, json!({ "enabled": false, "debug": true, "compaction": { "preset": "max" } }));
    let settings = machine.settings();
    assert_eq!((settings.enabled, settings.pruning.enabled, settings.pruning.preset), (true, false, Preset::Max));
    assert!(matches!(&machine.problems()[..], [advice] if advice.contains("config set mode enforce")));

    machine.write(file, json!({ "compress": { "permission": "ask" } }));
    machine.write(GLOBAL, json!({ "mode": "enforce" }));
    let pruning = &machine.settings().pruning;
    assert_eq!((pruning.enabled, pruning.automatic, machine.problems()), (true, false, vec![]));
}

#[test]
fn a_project_changes_nothing_that_is_the_user_s_to_decide() {
    let machine = Machine::new();
    machine.write(GLOBAL, json!({ "keepCacheWarm": false, "compaction": { "automatic": false } }));
    let users = format!("{:?}", machine.settings());
    let overreach = json!({
        "enabled": false, "notify": false, "keepCacheWarm": true, "maxReports": 1, "toastCooldownMs": 1,
        "commands": { "enabled": false }, "experimental": { "allowSubAgents": false },
        "compaction": { "automatic": true, "summaries": "always", "summaryEffort": "max" },
        "providers": { "anthropic": { "upstream": "http://127.0.0.1:1", "billing": "flatRate" } },
        "models": { "m": { "cost": { "input": 0 } } },
    });
    machine.write(PROJECT, overreach);

    assert_eq!(format!("{:?}", machine.settings()), users);
    assert!(machine.resolved().models.is_empty());
    assert_eq!(machine.problems().len(), 12, "{:#?}", machine.problems());
}

#[test]
fn a_project_adds_to_protections_and_budgets_and_removes_none() {
    let machine = Machine::new();
    let settings = |mode, name: &str, dollars| {
        json!({
            "mode": mode, "enforcementToolDenylist": [name], "budgets": { "sessionDollars": dollars },
            "compaction": { "protectedTools": [name], "protectedPaths": [format!("**\\{name}\\*.ts")] },
        })
    };
    machine.write(GLOBAL, settings("enforce", "user", 1));
    machine.write(PROJECT, settings("observe", "repo", 100));
    let Settings { mode, caps, pruning, budgets, .. } = &*machine.settings();

    assert_eq!((*mode, budgets.user_enforces), (Mode::Observe, true));
    let session = |dollars| Budget { session: Some(NanoUsd::from_dollars(dollars)), day: None };
    assert_eq!((budgets.user, budgets.project), (session(1.0), session(100.0)));
    assert_eq!(caps.tool_denylist, ["user", "repo"]);
    assert_eq!(pruning.protected_tools, ["user", "repo"]);
    assert!(pruning.protected_paths.is_match("C:/user/a.ts") && pruning.protected_paths.is_match("repo/b.ts"));
}

#[cfg(unix)]
#[test]
fn a_project_s_reports_stay_inside_it() {
    let machine = Machine::new();
    machine.write(PROJECT, json!({ "reportDirectory": " out/reports " }));
    assert_eq!(machine.settings().report_directory, Some(machine.path("project/out/reports")));

    std::os::unix::fs::symlink(machine.home.path(), machine.path("project/out")).unwrap();
    std::os::unix::fs::symlink(machine.path("nowhere"), machine.path("project/dangling")).unwrap();
    assert_eq!(machine.settings().report_directory, None);
    for folder in ["..", "new/../../out", "dangling", machine.path("elsewhere").to_str().unwrap()] {
        machine.write(PROJECT, json!({ "reportDirectory": folder }));
        assert_eq!(machine.settings().report_directory, None, "{folder}");
        assert!(machine.problems()[0].contains("out of the project"));
    }
}

#[cfg(unix)]
#[test]
fn a_pipe_a_huge_file_or_deep_nesting_is_refused_and_named() {
    let machine = Machine::new();
    let refusal = || machine.resolved().problems.iter().find(|problem| problem.severity == Severity::File).cloned();
    machine.write(PROJECT, format!("{{\"a\":{}", "[".repeat(100_000)));
    assert!(refusal().unwrap().message.contains("nesting"));

    fs::File::create(machine.path(PROJECT)).unwrap().set_len(1 << 34).unwrap();
    assert!(refusal().unwrap().message.contains("larger than"));

    fs::remove_file(machine.path(PROJECT)).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(machine.path(PROJECT)).status().unwrap().success());
    assert!(refusal().unwrap().message.contains("not a regular file"));
}

#[test]
fn a_path_that_names_no_project_gives_the_user_s_settings() {
    let source = Machine::new().source;
    let users = source.settings(None, Timestamp::now());
    for path in [".", "", "/no/such/folder", "/nul\0byte"] {
        assert!(Arc::ptr_eq(&source.settings(Some(Path::new(path)), Timestamp::now()), &users), "{path:?}");
    }
}

#[test]
fn a_problem_holds_no_escape_sequence() {
    let resolved = Resolved::of_text(r#"{"\u001b[2J": 1, "mode": "\u001b[2J"}"#);

    assert_eq!(resolved.problems.iter().filter(|problem| !problem.to_string().contains('\u{1b}')).count(), 2);
}

#[test]
fn a_chat_may_set_what_a_project_may_but_never_a_budget() {
    let machine = Machine::new();
    fs::create_dir(machine.path("project")).unwrap();
    for target in [Target::global(machine.source.folders()), Target::project(&machine.path("project"))] {
        let set = |key: &str, value| target.set(&key.parse().unwrap(), value, Rights::Chat);
        for (key, value) in [("budgets.dayDollars", "9"), ("enabled", "false"), ("reportDirectory", "..")] {
            assert!(set(key, value).is_err(), "{key}");
        }
        assert!(!target.file.exists());
        assert_eq!(set("compaction.protectedTools", "a, b").unwrap(), json!(["a", "b"]));
    }
}

#[test]
fn a_model_s_id_may_hold_dots() {
    assert_eq!("models.gpt-5.4.cost.input".parse::<Key>().unwrap(), Key::of(["models", "gpt-5.4", "cost", "input"]));
    assert!("compaction.speed".parse::<Key>().is_err());
}

#[test]
fn the_published_schema_is_the_generated_one() {
    let published: serde_json::Value =
        serde_json::from_str(include_str!("../../schemas/settings.schema.json")).unwrap();

    assert!(published == *schema(), "run `spanknsave config schema > schemas/settings.schema.json`");
}

#[test]
fn the_examples_are_valid_and_raise_no_problem() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("config/examples");
    let texts = Vec::from_iter(fs::read_dir(examples).unwrap().map(|file| jsonc::read(&file.unwrap().path()).unwrap()));

    assert!(!texts.is_empty());
    for text in texts {
        jsonschema::validate(schema(), &jsonc::parse(&text).unwrap()).unwrap();
        assert_eq!(Resolved::of_text(&text).problems, []);
    }
}

#[test]
fn the_manual_names_every_setting() {
    let manual = include_str!("../../docs/settings.md");
    for key in Resolved::of_text("").values().keys() {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
}

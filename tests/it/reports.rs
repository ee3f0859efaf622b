//! Report files, announcements, and `spanknsave report`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use spanknsave::config::{Overrides, Source};
use spanknsave::model::*;
use spanknsave::report::{Report, Reporter};

use crate::support::Home;
use crate::support::chat::Chat;

const SCHEMA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/report.schema.json");

/// What a proxy started `seconds` from now announces when the session comes to rest.
fn idle(home: &Home, session: &str, seconds: i64) -> Vec<Code> {
    let reporter = Reporter::new(home.store(), Arc::new(Source::new(home.folders(), Overrides::default())));
    let news = reporter.session_idle(session, Timestamp::now() + SignedDuration::from_secs(seconds));
    news.iter().map(|finding| finding.code).collect()
}

fn reports(home: &Home) -> Vec<PathBuf> {
    let is_report = |file: &PathBuf| file.file_name().unwrap().to_string_lossy().starts_with("spanknsave-");
    let mut files: Vec<_> = home.files().into_iter().filter(is_report).collect();
    files.sort();
    files.iter().map(|file| file.strip_prefix(home.path()).unwrap().to_owned()).collect()
}

fn reports_from(home: &Home, project: &Path) -> Vec<PathBuf> {
    Chat::new("ses").in_project(project).save(home);
    idle(home, "ses", 0);
    reports(home)
}

fn in_state() -> [PathBuf; 1] {
    [".local/state/spanknsave/reports/spanknsave-ses.json".into()]
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_schema_matches_the_types() {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema = serde_json::to_string_pretty(&generator.into_root_schema_for::<Report>()).unwrap() + "\n";
    if std::env::var_os("SPANKNSAVE_UPDATE_SCHEMAS").is_some() {
        fs::write(SCHEMA, &schema).unwrap();
    }
    assert!(fs::read_to_string(SCHEMA).unwrap() == schema, "run this test with SPANKNSAVE_UPDATE_SCHEMAS=1");
}

#[test]
fn a_report_is_private_valid_and_the_same_as_the_commands() {
    let home = Home::default();
    let chat = Chat::new("ses").offering(&[("jira_get", 9_000)]).calls("bash", 150_000).works(2);
    chat.missing(&[CacheBreak::Expired]).last(|step| step.notes = vec![Note::EditRefused]).save(&home);
    Chat::new("sub").under("ses").all(|step| step.cost = None).save(&home);
    idle(&home, "ses", 0);

    let file = home.path().join(&in_state()[0]);
    let mut written: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    jsonschema::validate(&serde_json::from_slice(&fs::read(SCHEMA).unwrap()).unwrap(), &written).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(written["findings"].as_array().unwrap().len(), 6);
    let shown = home.json(&["report", "--json"]);
    written["generatedAt"] = shown["generatedAt"].clone();
    assert_eq!(written, shown);
}

#[test]
fn a_report_goes_to_a_project_that_has_an_opencode_folder() {
    let home = Home::default();
    home.folder("我的 app/.opencode");

    let expected = Path::new("我的 app/.opencode/spank-n-save/reports/spanknsave-ses.json");
    assert_eq!(reports_from(&home, &home.folder("我的 app")), [expected]);
}

#[test]
fn a_report_that_moves_to_the_project_leaves_no_stale_copy() {
    let home = Home::default();
    assert_eq!(reports_from(&home, &home.folder("app")), in_state());

    home.folder("app/.opencode");
    idle(&home, "ses", 0);

    assert_eq!(reports(&home), [Path::new("app/.opencode/spank-n-save/reports/spanknsave-ses.json")]);
}

#[test]
fn an_opencode_folder_is_never_created() {
    for settings in [json!({}), json!({ "reportDirectory": ".opencode/reports" })] {
        let home = Home::with(&settings);
        assert_eq!(reports_from(&home, &home.folder("app")), in_state());
        assert_eq!(fs::read_dir(home.folder("app")).unwrap().count(), 0);
    }
}

#[test]
fn the_report_directory_is_relative_to_a_project_that_exists() {
    let [here, away] = [(); 2].map(|()| Home::with(&json!({ "reportDirectory": "out" })));

    assert_eq!(reports_from(&here, &here.folder("app")), [Path::new("app/out/spanknsave-ses.json")]);
    assert_eq!(reports_from(&away, &away.path().join("on another machine")), in_state());
}

#[test]
fn a_link_in_the_project_is_not_followed() {
    for link in [".opencode", ".opencode/spank-n-save", ".opencode/spank-n-save/reports"] {
        let home = Home::default();
        let (link, outside) = (home.folder("app").join(link), home.folder("outside"));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(&outside, link).unwrap();

        assert_eq!(reports_from(&home, &home.folder("app")), in_state());
        assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    }
}

#[test]
fn only_the_newest_reports_stay_and_an_odd_id_names_no_path() {
    let home = Home::with(&json!({ "maxReports": 1 }));
    let notes = home.write(".local/state/spanknsave/reports/notes.json", "mine");
    for session in ["first", "../../x y"] {
        Chat::new(session).save(&home);
        idle(&home, session, 0);
    }

    assert_eq!(reports(&home), [Path::new(".local/state/spanknsave/reports/spanknsave-______x_y.json")]);
    assert!(notes.exists());
}

#[test]
fn a_finding_is_announced_when_new_or_worse_and_after_the_cooldown() {
    let home = Home::default();
    let go_on = |result| Chat::new("ses").calls("bash", result).save(&home);

    go_on(7_000);
    assert_eq!(idle(&home, "ses", 0), [Code::OversizedToolOutput]);
    go_on(7_100);
    assert_eq!(idle(&home, "ses", 100), []);
    go_on(11_000);
    assert_eq!(idle(&home, "ses", 10), []);
    assert_eq!(idle(&home, "ses", 200), [Code::OversizedToolOutput]);
}

#[test]
fn a_clients_own_large_tools_are_reported_but_not_announced() {
    let home = Home::default();
    Chat::new("ses").offering(&[("bash", 6_000)]).works(3).save(&home);

    assert_eq!(idle(&home, "ses", 0), []);
    assert_eq!(home.json(&["report", "--json"])["findings"][0]["code"], "TOOL_SCHEMA_BLOAT");
}

#[test]
fn nothing_is_announced_in_observe_mode_or_with_notify_off() {
    for settings in [json!({ "mode": "observe" }), json!({ "notify": false })] {
        let home = Home::with(&settings);
        Chat::new("ses").calls("bash", 9_000).save(&home);

        assert_eq!((idle(&home, "ses", 0), reports(&home)), (vec![], in_state().into()));
    }
}

#[test]
fn the_command_judges_by_the_config_file_that_the_proxy_had() {
    let home = Home::default();
    let (store, file) = (home.store(), Some(home.write("strict.json", r#"{"maxSystemTokens": 10}"#)));
    Reporter::new(store.clone(), Arc::new(Source::new(home.folders(), Overrides { file, mode: None })));
    store.record(Chat::new("ses").records.remove(0));
    store.flush();

    assert_eq!(home.json(&["report", "--json"])["findings"][0]["code"], "OVERSIZED_SYSTEM_CONTEXT");
}

#[test]
fn the_bill_shows_a_loss_as_a_loss_and_an_unknown_price_as_unknown() {
    let home = Home::default();
    let pruning = |dollars| Some(Saving { pruning: NanoUsd::from_dollars(dollars), ..Saving::default() });
    let costing = |id| Chat::new(id).all(|step| step.cost = Some(NanoUsd::from_dollars(1.25)));
    costing("lost").all(|step| step.saved = pruning(-0.25)).save(&home);
    costing("suggested").all(|step| step.would_save = pruning(0.5)).save(&home);
    costing("covered").all(|step| step.billing = Billing::FlatRate).save(&home);
    Chat::new("unpriced").last(|step| step.rates = None).save(&home);

    for (session, words) in [
        ("lost", "Cost $1.25 measured Without spanknsave ~$1.00 estimated Lost ~$0.25 estimated, 25% pruning -~$0.25"),
        ("suggested", "Enforce mode would have saved ~$0.50 estimated, 40%"),
        ("covered", "API-equivalent cost $1.25"),
        ("unpriced", "Cost unknown"),
    ] {
        let shown = squeezed(&home.stdout(&["report", session]));
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn a_session_is_named_by_part_of_its_id_and_defaults_to_the_latest_that_the_user_ran() {
    let home = Home::default();
    assert!(home.failure(&["report"]).contains("no requests are recorded yet"));
    for chat in [Chat::new("ses_one"), Chat::new("ses_two"), Chat::new("sub").under("ses_one")] {
        chat.save(&home);
    }

    assert_eq!(home.json(&["report", "--json"])["summary"]["sessionID"], "ses_one");
    assert_eq!(home.json(&["report", "two", "--json"])["summary"]["sessionID"], "ses_two");
    assert!(home.failure(&["report", "ses_"]).contains("2 sessions match"));
}

#[test]
fn names_from_a_session_cannot_reach_the_terminal_as_escapes() {
    let home = Home::default();
    Chat::new("ses\x1b]0;x\x07").calls("tool\x1b[2J", 9_000).in_project(Path::new("/a\x1b[31m")).save(&home);

    for command in
        [&["report"][..], &["context"], &["usage", "--by", "session"], &["usage", "--by", "project", "--csv"]]
    {
        let shown =
            String::from_utf8(home.command(command).env("CLICOLOR_FORCE", "1").output().unwrap().stdout).unwrap();
        assert!(
            shown.contains('\u{fffd}') && !["\x1b]", "\x1b[2J", "/a\x1b"].iter().any(|it| shown.contains(it)),
            "{shown:?}"
        );
    }
}

#[test]
fn a_projects_findings_add_up_and_spare_a_server_that_any_session_used() {
    let home = Home::default();
    let start = |id| Chat::new(id).offering(&[("jira_get", 900), ("git_log", 900)]).in_project(&home.folder("app"));
    start("a").works(3).save(&home);
    idle(&home, "a", 0);
    start("b").works(2).calls("git_log", 10).save(&home);

    let project = home.json(&["report", "--project", "app", "--json"]);
    let [unused] = &project["findings"].as_array().unwrap()[..] else { panic!("{project}") };
    assert_eq!((&unused["worst"]["subject"], &unused["count"]), (&json!("jira_*"), &json!(2)));
    assert_eq!(unused["estimatedCost"], 2.0 * unused["worst"]["estimatedCost"].as_f64().unwrap());
}

#[test]
fn a_projects_findings_follow_a_change_of_the_settings() {
    let home = Home::with(&json!({"maxSystemTokens": 10}));
    Chat::new("ses").in_project(&home.folder("app")).works(3).save(&home);
    idle(&home, "ses", 0);
    let has_the_finding =
        || home.stdout(&["report", "--project", "app", "--json"]).contains("OVERSIZED_SYSTEM_CONTEXT");
    assert!(has_the_finding());

    home.set(&json!({}));

    assert!(!has_the_finding());
}

//! `spanknsave config`, and settings in a running proxy.

use std::fs;

use serde_json::json;

use crate::support::{Home, Proxy, Upstream};

#[test]
fn set_keeps_comments_line_ends_and_the_byte_order_mark_and_unset_restores_the_rest() {
    let home = Home::default();
    let before = "\u{feff}{\r\n\t// why\r\n\t\"mode\": \"observe\", // for now\r\n}\r\n";
    let file = home.write(".config/opencode/spank-n-save.jsonc", before);

    home.stdout(&["config", "set", "mode", "enforce"]);
    home.stdout(&["config", "set", "models.gpt-5.4.cost.input", "2.5"]);
    assert_eq!(home.stdout(&["config", "get", "models.gpt-5.4.cost.input"]), "2.5\n");
    home.stdout(&["config", "unset", "models.gpt-5.4.cost.input"]);

    assert_eq!(fs::read_to_string(file).unwrap(), before.replace("observe", "enforce"));
}

#[test]
fn show_says_which_layer_each_value_came_from() {
    let home = Home::with(&json!({ "mode": "enforce", "notify": false }));
    home.stdout(&["config", "set", "--project", "mode", "observe"]);

    let shown = home.json(&["config", "show", "--json"]);

    assert_eq!(shown["mode"]["value"], "observe");
    let layers = ["mode", "notify", "compaction.preset"].map(|key| &shown[key]["origin"]["layer"]);
    assert_eq!(layers, ["project", "user", "default"]);
    assert!(home.stdout(&["config", "set", "mode", "suggest"]).contains("Here it is \"observe\" (project: "));
}

#[test]
fn a_value_that_would_not_apply_is_refused_with_the_reason() {
    let home = Home::default();
    for (args, reason) in [
        (&["mode", "loud"][..], "expected one of `observe`, `suggest`, `enforce`"),
        (&["maxReports", "-3"], "the nearest that it can be is 1"),
        (&["maxReports", "many"], "expected a number"),
        (&["colour", "red"], "there is no setting"),
        (&["compaction", "{}"], "a group of settings"),
        (&["compaction.protectedPaths", "[a"], "unclosed"),
        (&["providers.a.upstream", "localhost:1"], "http://"),
        (&["--project", "providers.a.upstream", "http://localhost:1"], "a project may not"),
    ] {
        let message = home.failure(&[&["config", "set"], args].concat());
        assert!(message.contains(reason), "{message}");
    }
    assert!(home.files().is_empty());
}

#[test]
fn a_broken_file_is_named_and_left_alone() {
    let home = Home::default();
    let file = home.write(".config/opencode/spank-n-save.json", "{\n\n\"mode\": }");

    assert!(home.failure(&["config", "set", "notify", "false"]).contains("line 3"));
    assert_eq!(fs::read_to_string(file).unwrap(), "{\n\n\"mode\": }");
}

#[cfg(unix)]
#[test]
fn a_linked_file_stays_linked_and_a_project_s_link_is_not_followed_out() {
    let home = Home::default();
    let dotfile = home.write("dotfiles/settings.json", "{}");
    for folder in [".config/opencode", "repo/.opencode"] {
        fs::create_dir_all(home.path().join(folder)).unwrap();
        std::os::unix::fs::symlink(&dotfile, home.path().join(folder).join("spank-n-save.json")).unwrap();
    }

    let mut in_repo = home.command(&["config", "set", "--project", "mode", "enforce"]);
    assert!(!in_repo.current_dir(home.path().join("repo")).output().unwrap().status.success());
    assert_eq!(fs::read_to_string(&dotfile).unwrap(), "{}");

    home.stdout(&["config", "set", "mode", "enforce"]);
    assert!(fs::read_to_string(&dotfile).unwrap().contains("enforce"));
}

#[test]
fn a_broken_file_is_logged_once_and_its_upstream_stays_even_after_a_restart() {
    let upstream = Upstream::always("{}");
    let mut proxy = Proxy::to(&upstream, "gateway", json!({}));
    proxy.home.write(".config/opencode/spank-n-save.json", "{\n\"providers\" }");

    for _ in 0..3 {
        proxy.get("/gateway/models").send();
    }
    proxy.stop();
    Proxy::start(&proxy.home).get("/gateway/models").send();

    assert_eq!(upstream.requests().len(), 4);
    assert_eq!(proxy.log().matches("spank-n-save.json, line 2").count(), 1, "{}", proxy.log());
}

#[test]
fn the_proxy_does_not_start_without_the_file_that_it_was_given() {
    assert!(Home::default().failure(&["proxy", "--config", "absent.json"]).contains("absent.json: cannot read it"));
}

#[test]
fn unset_leaves_no_earlier_value_of_the_same_key_in_force() {
    let home = Home::default();
    let twice = r#"{"mode": "enforce", "budgets": {"dayDollars": 1}, "mode": "observe", "budgets": {"dayDollars": 2}}"#;
    let file = home.write(".config/opencode/spank-n-save.json", twice);

    for key in ["mode", "budgets.dayDollars"] {
        home.stdout(&["config", "unset", key]);
    }

    assert_eq!(std::fs::read_to_string(file).unwrap().replace(' ', ""), "{}");
}

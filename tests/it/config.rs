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

/// A home in which OpenCode's catalogue gives `usual` as the address of the providers `acme` and `other`.
fn home_with_a_catalogue(usual: &Upstream) -> Home {
    let (home, listed) = (Home::default(), json!({"api": usual.url("/v1"), "models": {}}));
    home.write(".cache/opencode/models.json", json!({"acme": listed, "other": listed}).to_string());
    home
}

#[test]
fn a_mistake_that_may_hide_an_upstream_sends_no_key_to_the_usual_host() {
    for (settings, acme, other) in [
        (r#"{"providers": {"acme": {"upstream": "127.0.0.1:1/v1"}}}"#, 402, 200),
        (r#"{"providers": {"acme": {"upstream": "http://me:pw@127.0.0.1:1"}}}"#, 402, 200),
        (r#"{"providers": {"acme": {"upstream": "http://127.0.0.1:port"}}}"#, 402, 200),
        (r#"{"providers": {"acme": {"baseURL": "http://127.0.0.1:1"}}}"#, 402, 200),
        (r#"{"providers": {"acme": "http://127.0.0.1:1"}}"#, 402, 200),
        (r#"{"provider": {"acme": {"upstream": "http://127.0.0.1:1"}}}"#, 402, 402),
        (r#"{"providers": {"acme": {"upstream": "http://127.0.0.1:1"}}"#, 402, 402),
        (r#"{"providers": {"acme": {"billing": "monthly"}}}"#, 200, 200),
        (r#"{"mode": "enforce" /* as upstream has it */"#, 200, 200),
        (r#"{"compaction": {"protectedPaths": "vendor/upstream/**"}}"#, 200, 200),
    ] {
        let usual = Upstream::always("{}");
        let home = home_with_a_catalogue(&usual);
        home.write(".config/opencode/spank-n-save.json", settings);
        let proxy = Proxy::start(&home);

        let statuses = ["/acme/models", "/other/models"].map(|path| proxy.get(path).send().status);

        assert_eq!(statuses, [acme, other], "{settings}");
        assert_eq!(usual.requests().len(), statuses.iter().filter(|&&status| status == 200).count());
    }
}

#[test]
fn a_key_in_an_upstream_s_query_is_not_copied_and_its_provider_waits_while_the_file_is_broken() {
    let (usual, gateway) = (Upstream::always("{}"), Upstream::always("{}"));
    let home = home_with_a_catalogue(&usual);
    let settings = json!({"providers": {"acme": {"upstream": gateway.url("/v1?key=dummy-key")}}}).to_string();
    let file = home.write(".config/opencode/spank-n-save.json", &settings);
    assert_eq!(Proxy::start(&home).get("/acme/models").send().status, 200);

    fs::write(&file, settings.trim_end_matches('}')).unwrap();

    assert_eq!(Proxy::start(&home).get("/acme/models").send().status, 402);
    let holds_the_key = |file: &_| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("dummy-key");
    assert_eq!(Vec::from_iter(home.files().into_iter().filter(holds_the_key)), [file]);
}

#[test]
fn a_jsonc_file_wins_over_the_json_beside_it_and_does_not_hide_its_upstream() {
    let (usual, gateway) = (Upstream::always("{}"), Upstream::always("{}"));
    let home = home_with_a_catalogue(&usual);
    home.set(&json!({"mode": "observe", "providers": {"acme": {"upstream": gateway.url("/v1")}}}));
    home.write(".config/opencode/spank-n-save.jsonc", r#"{"mode": "enforce"}"#);

    Proxy::start(&home).get("/acme/models").send();

    assert_eq!((gateway.requests().len(), usual.requests().len()), (1, 0));
    assert_eq!(home.stdout(&["config", "get", "mode"]), "enforce\n");
}

#[test]
fn patterns_that_would_slow_every_request_are_refused() {
    let patterns = json!(vec!["*?".repeat(450); 20]).to_string();

    let refusal = Home::default().failure(&["config", "set", "compaction.protectedPaths", &patterns]);

    assert!(refusal.contains("at most 16384 bytes"), "{refusal}");
}

#[test]
fn last_good_settings_do_not_vouch_for_a_provider_that_a_broken_save_may_have_added() {
    let settings = r#"{"providers": {"other": {"upstream": "http://127.0.0.1:1"}}}"#;
    let renamed = settings.replace("other", "acme");
    for broken in [renamed.trim_end_matches('}').as_bytes(), &[renamed.as_bytes(), b"// caf\xe9"].concat()] {
        let usual = Upstream::always("{}");
        let home = home_with_a_catalogue(&usual);
        let file = home.write(".config/opencode/spank-n-save.json", settings);
        let proxy = Proxy::start(&home);

        fs::write(file, broken).unwrap();

        assert_eq!((proxy.get("/acme/models").send().status, usual.requests().len()), (402, 0));
    }
}

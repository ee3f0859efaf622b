//! `report --html` and `replay --html`.

use std::fs;

use spanknsave::model::CacheBreak;

use crate::support::Home;
use crate::support::chat::Chat;

fn assert_stands_alone(page: &str) {
    let body = page.split_once("<body>").unwrap().1;
    assert!(!["href=", "src=", "<script", "<form", "<pre"].iter().any(|markup| body.contains(markup)), "{body}");
}

#[test]
fn a_report_has_the_figures_but_no_title_link_or_line_of_a_config_file() {
    let home = Home::default();
    let project = home.folder("app");
    let chat = Chat::new("ses_main").works(3).missing(&[CacheBreak::Expired]).in_project(&project).save(&home);
    home.entitle("ses_main", "Merger plans");

    for args in [&["report", "--html"][..], &["report", "--html", "--project", "app"]] {
        let page = home.stdout(args);

        assert_stands_alone(&page);
        assert!(page.contains(&chat.cost().to_string()) && page.contains("CACHE_MISS") && page.contains("ses_main"));
        assert!(!page.contains("Merger"));
    }
}

#[test]
fn a_replay_is_written_to_the_named_file_with_its_simulated_figures_marked_as_estimates() {
    let home = Home::default();
    let summary = home.json(&["replay", "--example", "--json"]);

    home.stdout(&["replay", "--example", "--html", "--output", "out.html"]);

    let page = fs::read_to_string(home.path().join("out.html")).unwrap();
    let amount = |pointer| summary.pointer(pointer).unwrap().as_f64().unwrap();
    assert_stands_alone(&page);
    assert!(page.contains(&format!(r#""measured">${:.2}<"#, amount("/total/apiEquivalentCost"))));
    assert!(page.contains(&format!(r#""estimated">~${:.2}<"#, amount("/total/presets/0/saved"))));
    let steps = page.split_once(r#"id="steps""#).unwrap().1.split_once(r#"id="presets""#).unwrap().0;
    assert!(steps.contains("Without pruning") && !steps.contains(r#""measured""#));
    assert!(!page.contains(summary["sessions"][0]["title"].as_str().unwrap()));
}

#[cfg(target_os = "linux")]
#[test]
fn the_page_s_usual_name_is_not_followed_as_a_link() {
    let home = Home::default();
    let (precious, page) = (home.write("precious", "mine"), home.path().join("spanknsave-report.html"));
    std::os::unix::fs::symlink(&precious, &page).unwrap();

    // `script` gives the command a terminal.
    let mut on_a_terminal = std::process::Command::new("script");
    on_a_terminal.args(["-qec", r#""$PROGRAM" replay --example --html"#, "/dev/null"]).current_dir(home.path());
    on_a_terminal.env_clear().env("HOME", home.path()).env("PROGRAM", env!("CARGO_BIN_EXE_spanknsave"));
    assert!(on_a_terminal.output().unwrap().status.success());

    assert_eq!(std::fs::read_to_string(precious).unwrap(), "mine");
    assert_stands_alone(&std::fs::read_to_string(page).unwrap());
}

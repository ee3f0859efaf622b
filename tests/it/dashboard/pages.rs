//! What the pages say, read as plain markup.

use std::path::Path;

use jiff::SignedDuration;
use serde_json::json;
use spanknsave::model::{CacheBreak, NanoUsd, Saving};

use crate::support::chat::{Chat, cut};
use crate::support::{Home, Proxy};

fn assert_says(page: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(page.contains(phrase), "no {phrase:?} in {}", page.split_once("<body>").unwrap().1);
    }
}

#[test]
fn sessions_are_filtered_by_project_model_and_period() {
    let home = Home::default();
    Chat::new("ses_app").in_project(Path::new("/work/app")).save(&home);
    Chat::new("ses_opus").all(|record| record.model = "opus".into()).save(&home);
    Chat::new("ses_old").all(|record| record.at -= SignedDuration::from_hours(24 * 40)).save(&home);
    let proxy = Proxy::start(&home);
    let listed = |query| {
        let page = proxy.dashboard(query);
        Vec::from_iter(["ses_app", "ses_opus", "ses_old"].into_iter().filter(|id| page.text().contains(id)))
    };

    assert_eq!(listed(""), ["ses_app", "ses_opus"]);
    assert_eq!(listed("&period=all"), ["ses_app", "ses_opus", "ses_old"]);
    assert_eq!(listed("&project=/work/app"), ["ses_app"]);
    assert_eq!(listed("&model=anthropic/opus&period=nonsense&page=99"), ["ses_opus"]);
    assert_says(proxy.dashboard("&model=none").text(), &["Try a longer period"]);
    assert_eq!(proxy.dashboard("&session=ses_none").status, 404);
}

#[test]
fn a_long_list_of_sessions_comes_in_pages() {
    let home = Home::default();
    for age in 0..51 {
        Chat::new(&format!("ses_{age}_")).all(|record| record.at -= SignedDuration::from_mins(age)).save(&home);
    }
    let proxy = Proxy::start(&home);

    assert_says(proxy.dashboard("").text(), &["ses_0_", "ses_49_", "Page 1 of 2"]);
    assert_says(proxy.dashboard("&page=1").text(), &["ses_50_", "Page 2 of 2"]);
}

#[test]
fn a_session_shows_its_cuts_misses_compactions_and_sub_agents() {
    let home = Home::default();
    let chat = Chat::new("ses_main").works(3).missing(&[CacheBreak::Expired]).works(2);
    let chat = chat.last(|record| record.cuts = vec![cut(record.at, &[0])]).works(2);
    chat.missing(&[CacheBreak::Compacted]).save(&home);
    Chat::new("ses_helper").under("ses_main").save(&home);

    let page = Proxy::start(&home).dashboard("&session=ses_main");

    let marks = ["Cut from ~50,000 to ~20,000 tokens", "missed the cache after a pause", "OpenCode compacted"];
    assert_says(page.text(), &marks);
    assert_says(page.text(), &["old tool traffic:\u{a0}~30,000", "session=ses_helper"]);
}

#[test]
fn a_loss_is_shown_as_a_loss_and_an_unknown_price_as_unknown() {
    let home = Home::default();
    let loss = Saving { pruning: NanoUsd::from_dollars(-0.02), ..Saving::default() };
    Chat::new("ses_loss").last(|record| record.saved = Some(loss)).save(&home);
    Chat::new("ses_local").last(|record| record.rates = None).save(&home);
    let proxy = Proxy::start(&home);

    assert_says(proxy.dashboard("").text(), &["<dt>Lost</dt>", "~$0.02 loss", "1 request with no known price"]);
    assert!(!proxy.dashboard("&session=ses_local").text().contains("$0"));
}

#[test]
fn the_overview_shows_budgets_and_the_diff_that_fixes_a_finding() {
    let home = Home::with(&json!({"budgets": {"dayDollars": 50, "sessionDollars": 0.01}}));
    Chat::new("ses_idle").works(3).missing(&[CacheBreak::Expired]).save(&home);

    let page = Proxy::start(&home).dashboard("");

    assert_says(page.text(), &["of $50.00", "of $0.01, used up", "CACHE_MISS", r#"<span class="added">+"#]);
}

#[test]
fn a_page_is_sent_again_once_the_ledger_has_changed() {
    let proxy = Proxy::start(&Home::default());
    let path = proxy.dashboard_path();
    let ask = |tag: &str| proxy.get(&path).header("if-none-match", tag).send();
    let tag = || ask("").headers["etag"].to_str().unwrap().to_owned();

    // A tag also runs out with time, so one attempt may fall on that moment.
    assert!((0..3).any(|_| ask(&tag()).status == 304));
    let before = tag();
    Chat::new("ses_new").save(&proxy.home);
    assert_says(ask(&before).text(), &["ses_new"]);
}

//! The pages in a real browser.

use jiff::Timestamp;
use serde_json::{Value, json};
use spanknsave::config::{Overrides, Source};
use spanknsave::model::{NanoUsd, Tokens};
use spanknsave::replay::{Input, Replayer};

use super::AWKWARD;
use crate::support::chat::Chat;
use crate::support::{ANSWER, Browser, Home, Proxy, QUESTION, Upstream, isolated, shared};

const RECORDED: [&str; 3] = ["packmind-opus46", "bestcodes-deepseek", "gatomia-gemini31"];

/// Fills the ledger with what enforce mode makes of the recorded sessions.
fn load_recorded(home: &Home) {
    let source = Source::new(home.folders(), Overrides::default());
    let replayer = Replayer::new(&source, "anthropic/claude-sonnet-4-6".parse().ok(), Timestamp::now());
    for name in RECORDED {
        let transcript = Input::Export(shared(&format!("sessions/{name}.json.gz")).unwrap()).read().unwrap();
        Chat { records: replayer.replay(&transcript).unwrap().enforced }.save(home);
    }
}

fn dollars(amount: &Value) -> NanoUsd {
    NanoUsd::from_dollars(amount.as_f64().unwrap())
}

fn row(browser: &mut Browser, number: usize) -> Vec<String> {
    browser.texts(&format!("#sessions tbody tr:nth-child({number}) td"))
}

#[test]
fn the_figures_of_recorded_sessions_are_those_of_usage_and_fit_a_narrow_window() {
    isolated(
        || shared("sessions").and_then(|_| Browser::find()),
        |chromium| {
            let proxy = Proxy::start(&Home::default());
            load_recorded(&proxy.home);
            let usage = proxy.usage().as_array().unwrap().clone();
            let sum = |field| usage.iter().map(|row| dollars(&row[field])).sum::<NanoUsd>();
            let mut browser = Browser::start(chromium);
            let narrow = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
            browser.call("Emulation.setDeviceMetricsOverride", narrow);
            let fits = "document.documentElement.scrollWidth <= innerWidth";

            browser.open(&format!("{}&period=all", proxy.dashboard_url()));

            assert_eq!(usage.len(), RECORDED.len());
            assert_eq!(browser.texts(".large .measured")[0], sum("cost").to_string());
            assert_eq!(browser.texts(".large .estimated"), [format!("~{}", sum("saved"))]);
            assert_eq!(browser.eval(fits), true);
            for (number, session) in (1..).zip(usage.iter().rev()) {
                let (cells, cost) = (row(&mut browser, number), dollars(&session["cost"]).to_string());
                let requests = Tokens(session["requests"].as_u64().unwrap()).to_string();
                assert_eq!([&cells[0], &cells[3], &cells[5]], [session["key"].as_str().unwrap(), &requests, &cost]);

                browser.follow(&format!("#sessions tr:nth-child({number}) a"));
                assert_eq!(browser.texts(".large")[0], cost);
                assert!(
                    browser.eval("document.querySelector('#context path.results').getBBox().height").as_f64()
                        > Some(0.0)
                );
                assert_eq!(browser.eval(fits), true);
                browser.follow("#back");
            }
            assert_eq!(browser.errors, [] as [Value; 0]);
        },
    );
}

#[test]
fn the_pages_follow_a_live_session_and_keep_the_readers_place() {
    isolated(Browser::find, |chromium| {
        let upstream = Upstream::always(ANSWER);
        let proxy = Proxy::to(&upstream, "anthropic", json!({}));
        let ask = || proxy.post("/anthropic/messages", QUESTION).session("ses_live").send();
        let mut browser = Browser::start(chromium);
        browser.open(&proxy.dashboard_url());
        assert_eq!(browser.texts("h1"), ["Nothing is recorded yet"]);

        ask();
        browser.until("document.querySelector('#sessions a')");
        browser.eval("period.value = 'today'; period.dispatchEvent(new Event('change', {bubbles: true}))");
        browser.until("document.querySelector('#sessions a').href.endsWith('period=today')");
        browser.follow("#sessions a");
        browser.eval(
            "window.isSamePage = true; document.querySelector('summary').focus(); document.activeElement.click()",
        );
        ask();
        browser.until("document.querySelector('.tiles').textContent.includes('2 requests')");

        assert_eq!(browser.eval("isSamePage && document.activeElement.matches('details[open] > summary')"), true);
        assert_eq!(browser.errors, [] as [Value; 0]);
        drop(proxy);
        browser.until("pulse.textContent === 'Offline'");
    });
}

#[test]
fn ids_titles_paths_and_tool_names_stay_text_in_the_dashboard_and_in_a_file() {
    isolated(Browser::find, |chromium| {
        let home = Home::default();
        let chat = Chat::new(AWKWARD).calls(AWKWARD, 90_000).works(5).in_project(format!("/work/{AWKWARD}").as_ref());
        chat.all(|record| record.model = AWKWARD.into()).save(&home);
        home.entitle(AWKWARD, &format!("\u{202e}{AWKWARD}"));
        let (proxy, mut browser) = (Proxy::start(&home), Browser::start(chromium));
        let file = home.write("report.html", home.stdout(&["report", "--html"]));
        let assert_is_text = |browser: &mut Browser| {
            assert!(browser.texts("#findings")[0].contains(AWKWARD));
            assert_eq!(browser.texts("img"), [""; 0]);
        };

        browser.open(&proxy.dashboard_url());
        assert_is_text(&mut browser);
        browser.follow("#sessions a");
        assert_is_text(&mut browser);
        assert_eq!(browser.texts("h1"), [format!("\u{fffd}{AWKWARD}")]);
        browser.open(&format!("file://{}", file.display()));
        assert_is_text(&mut browser);
        assert_eq!(browser.errors, [] as [Value; 0]);
    });
}

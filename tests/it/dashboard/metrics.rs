//! `/metrics`, as Prometheus itself reads it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use super::AWKWARD;
use crate::support::{ANSWER, Proxy, QUESTION, Upstream, isolated, or_skip, printed_by, stdout_of};

const ROUTE: &str = r#"provider="anthropic",model="claude-sonnet-4-6""#;

fn ask(proxy: &Proxy, model: &str) {
    let question = QUESTION.replace(r#""claude-sonnet-4-6""#, &json!(model).to_string());
    assert_eq!(proxy.post("/anthropic/messages", question).session("ses_private").send().status, 200);
}

fn metrics(proxy: &Proxy) -> String {
    proxy.settle();
    proxy.get("/metrics").send().text().to_owned()
}

#[test]
fn metrics_agree_with_usage_and_name_no_session_or_path() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "anthropic", json!({}));
    (0..2).for_each(|_| ask(&proxy, "claude-sonnet-4-6"));
    let usage = proxy.usage()[0].clone();
    ask(&proxy, "/home/me/models/tiny.gguf");

    let text = metrics(&proxy);

    let value = |name: &str, more: &str| {
        let series = format!("spanknsave_{name}_total{{{ROUTE}{more}}} ");
        text.lines().find_map(|line| line.strip_prefix(&series)?.parse::<f64>().ok())
    };
    assert_eq!(value("requests", ""), Some(2.0), "{text}");
    assert_eq!(value("tokens", r#",kind="cache_read""#), usage["cacheRead"].as_f64());
    assert_eq!(value("cost_dollars", r#",billing="per_token""#), Some(usage["cost"].as_f64().unwrap()));
    assert!(text.contains(r#"model="tiny.gguf""#) && !text.contains("/home") && !text.contains("ses_"), "{text}");
}

#[test]
fn endless_model_names_make_a_bounded_number_of_series() {
    let upstream = Upstream::always(ANSWER);
    let proxy = Proxy::to(&upstream, "anthropic", json!({}));
    (0..105).for_each(|number| ask(&proxy, &format!("model-{number}")));

    assert!(metrics(&proxy).contains(r#"spanknsave_requests_total{provider="other",model="other"} 5"#));
}

#[test]
fn prometheus_scrapes_the_metrics_and_promtool_finds_no_fault() {
    let find = || or_skip(which::which("promtool").and(which::which("prometheus")).ok(), "Prometheus");
    isolated(
        || find().map(|path| path.display().to_string()),
        |prometheus| {
            let upstream = Upstream::always(ANSWER);
            let proxy = Proxy::to(&upstream, "anthropic", json!({}));
            let before = metrics(&proxy);
            ["claude-sonnet-4-6", AWKWARD, "two\nlines"].into_iter().for_each(|model| ask(&proxy, model));
            for text in [before, metrics(&proxy)] {
                let scraped = File::open(proxy.home.write("scraped", text)).unwrap();
                stdout_of(Command::new("promtool").args(["check", "metrics"]).stdin(scraped).output().unwrap());
            }

            let job = json!({"job_name": "ours", "static_configs": [{"targets": [proxy.address]}]});
            let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
            proxy.home.write("prometheus.yml", config.to_string());
            assert!(
                first_answer(prometheus.as_ref(), proxy.home.path(), "sum(spanknsave_requests_total)")
                    .contains("=> 3 @")
            );
        },
    );
}

/// Runs Prometheus in `folder` until the query has an answer.
fn first_answer(prometheus: &Path, folder: &Path, query: &str) -> String {
    let mut command = Command::new(prometheus);
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:9090"]);
    let mut server = command.current_dir(folder).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("Server is ready")));
    let ask = |_| {
        // Prometheus tells nobody of a scrape, and waits some seconds before its first.
        std::thread::sleep(std::time::Duration::from_millis(500));
        printed_by(Command::new("promtool").args(["query", "instant", "http://127.0.0.1:9090", query]))
    };
    let answer = (0..120).filter_map(ask).find(|answer| !answer.is_empty());
    server.kill().unwrap();
    server.wait().unwrap();
    answer.expect("nothing was scraped")
}

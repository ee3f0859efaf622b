//! Observe and suggest change nothing and keep no text, and every mode reports.

use std::fs;

use serde_json::{Value, json};
use spanknsave::model::Totals;

use crate::support::history::{Tool, filler};
use crate::support::{Agent, Host};

fn wasteful_session(mode: &str) -> Agent {
    let mut agent = Agent::on(Host::Claude).settings(json!({"mode": mode, "maxOutputTokens": 100})).start();
    agent.hears("A secret task.").takes(Tool::shell("dump", filler("secret", 900))).answers("A secret answer.");
    agent.does_tasks(5, 10);
    agent
}

fn reports(agent: &Agent) -> Vec<Value> {
    let files = agent.proxy.home.files().into_iter().filter(|file| file.ends_with("spanknsave-ses_main.json"));
    files.map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap()).collect()
}

#[test]
fn observe_and_suggest_send_the_exact_bytes_and_put_no_prompt_text_on_disk() {
    for mode in ["observe", "suggest"] {
        let mut agent = wasteful_session(mode);
        agent.proxy.stop();

        assert!(agent.provider().visits.iter().map(|visit| &visit.body).eq(agent.asked.iter().map(|(_, body)| body)));
        let records = format!("{:?}", agent.proxy.home.records());
        let files = agent.proxy.home.files().into_iter().map(|file| fs::read(file).unwrap());
        for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([records, agent.proxy.log()])
        {
            assert!(["secret", "compute(", "dummy-key"].iter().all(|words| !text.contains(words)), "{mode}");
        }
        assert_eq!(agent.proxy.log().contains("OVERSIZED_TOOL_OUTPUT"), mode == "suggest");
    }
}

#[test]
fn suggest_mode_foretells_what_enforce_mode_saves() {
    let (suggesting, enforcing) = (wasteful_session("suggest"), wasteful_session("enforce"));

    let totals = Totals::of(&suggesting.proxy.records());

    let (foretold, saved) = (totals.would_save.total().dollars(), suggesting.bill() - enforcing.bill());
    assert!(saved > 0.0 && (foretold - saved).abs() < 0.05 * suggesting.bill(), "{foretold} against {saved}");
    assert_eq!(totals.saved.total().0, 0);
    assert!(suggesting.proxy.home.stdout(&["report"]).contains("would have saved"));
}

#[test]
fn a_report_is_written_when_the_session_rests_and_at_shutdown() {
    let mut agent = Agent::on(Host::Claude).start();
    agent.history.project = "/home/someone/my 项目".into();

    agent.hears("Work.").works(2).proxy.settle();
    assert!(reports(&agent).is_empty());
    agent.answers("Done.").proxy.settle();
    assert_eq!(reports(&agent)[0]["summary"]["toolCalls"], 2);
    agent.hears("More.").works(3).proxy.stop();
    assert_eq!(reports(&agent)[0]["summary"]["toolCalls"], 4);

    assert!(agent.proxy.home.stdout(&["report"]).contains("my 项目"));
}

//! `forget` and retention, on sessions that a proxy has really served.

use jiff::{SignedDuration, Timestamp};
use spanknsave::model::Note;
use spanknsave::store::Limits;

use super::{MIDDLE, Rig, files_holding, history, pointed_at, settings};
use crate::support::opencode::Line;
use crate::support::{ANSWER, Clock, Home, Upstream};

#[test]
fn forget_erases_the_text_of_ended_plans_and_of_a_fitted_compaction() {
    let mut rig = Rig::new();
    rig.history.line = Line::One;
    rig.dump();
    rig.history.work(300);
    rig.send();
    rig.history.compaction().post(&rig.proxy).send();
    rig.history.compacted("All is done.");
    rig.dump();
    assert!(rig.proxy.records().iter().any(|record| record.notes.contains(&Note::CompactionFitted)));

    let said = rig.home.stdout(&["forget", "ses_main"]);
    rig.proxy.stop();

    assert!(said.contains("3 archive folders"), "{said}");
    let left = ["compute(", "ses_main"].map(|text| files_holding(&rig.home, text)).concat();
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn forget_erases_the_archived_text_even_when_the_plans_are_lost() {
    let mut rig = Rig::new();
    rig.dump();
    rig.proxy.stop();
    for file in ["plans.db", "plans.db-wal"] {
        std::fs::remove_file(rig.state(file)).unwrap();
    }

    let said = rig.home.stdout(&["forget", "ses_main"]);

    assert!(said.contains("1 archive folder of no known session"), "{said}");
    assert!(files_holding(&rig.home, MIDDLE).is_empty());
}

#[test]
fn a_running_proxy_makes_no_call_for_a_forgotten_session_and_does_not_record_it_again() {
    let home = Home::default();
    let Some(clock) = Clock::new(&home) else { return };
    let upstream = Upstream::always(ANSWER.replace("1000", "50000").replace("end_turn", "tool_use"));
    home.set(&settings(&upstream));
    let mut proxy = clock.start();
    for session in ["ses_kept", "ses_unwanted"] {
        history(session).post(&proxy).send();
    }
    proxy.settle();

    home.stdout(&["forget", "ses_unwanted"]);
    clock.advance(&proxy, 280);
    proxy.stop();

    let refreshed = Vec::from_iter(upstream.requests()[2..].iter().map(|it| it.text().contains("ses_kept")));
    assert_eq!(refreshed, [true]);
    assert!(files_holding(&home, "ses_unwanted").is_empty());
}

#[test]
fn a_forgotten_session_that_goes_on_is_pruned_anew_and_can_be_forgotten_again() {
    let mut rig = Rig::new();
    rig.dump();
    for _ in 0..2 {
        rig.proxy.settle();
        rig.home.stdout(&["forget", "ses_main"]);
        assert!(files_holding(&rig.home, MIDDLE).is_empty());

        let pointed = pointed_at(&rig.send(), &rig.home);

        assert!(pointed.len() == 1 && pointed[0].exists());
        assert_eq!(rig.home.store().load_plan("ses_main").unwrap().len(), 1);
    }
}

#[test]
fn a_session_resumes_after_retention_has_taken_its_plan_and_archive() {
    for restarts in [false, true] {
        let mut rig = Rig::new();
        let archived = rig.dump();
        rig.proxy.settle();
        rig.home.store().sweep(&Limits::default(), Timestamp::now() + SignedDuration::from_hours(24 * 31)).unwrap();
        assert!(!archived[0].exists());
        if restarts {
            rig.restart();
        }

        let pointed = rig.dump();

        assert!(!pointed.is_empty() && pointed.iter().all(|path| path.exists()));
    }
}

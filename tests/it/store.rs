//! What the ledger, plans and archive keep, and how they fail.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use jiff::{SignedDuration, Timestamp};
use spanknsave::model::*;
use spanknsave::store::{Error, Limits, Store};

use crate::support::Home;
use crate::support::chat::{Chat, cut};

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn root() -> Digest {
    Digest::of(["opening"])
}

fn cut_in(folder: &str) -> Cut {
    let edits = vec![Edit { part: 3, change: Change::Shorten("left out".into()) }];
    Cut {
        anchor: Anchor::default(),
        steps: 12,
        checkpoints: vec![2],
        started_at: 0,
        folded_before: 0,
        summary: None,
        edits,
        folder: folder.into(),
        record: cut(Timestamp::now(), &[1]),
    }
}

fn file(folder: &str, text: &str) -> ArchiveFile {
    ArchiveFile { folder: folder.into(), name: "1.txt".into(), text: text.into() }
}

fn prune(store: &Store, session: &str, folder: &str) {
    store.archive().write(&[file(folder, "removed secret")]).unwrap();
    store.save_cuts(session, root(), 0, &[cut_in(folder)]).unwrap();
}

#[test]
fn records_come_back_whole_with_those_of_sub_agents() {
    let home = Home::default();
    let (parent, child) = (Chat::new("ses").works(3).save(&home), Chat::new("sub").under("ses").save(&home));
    let other = Chat::new("other").save(&home);
    Chat::new("covered").all(|step| step.billing = Billing::FlatRate).save(&home);
    let store = home.store();

    assert_eq!(store.records("ses").unwrap(), [&parent.records[..], &child.records].concat());
    assert_eq!(store.session_spend("ses").unwrap(), parent.cost() + child.cost());
    assert_eq!(store.top_session("sub").unwrap(), "ses");
    assert_eq!(store.spend_since(Timestamp::now() - DAY).unwrap(), parent.cost() + child.cost() + other.cost());
    assert_eq!(store.spend_since(Timestamp::now() + DAY).unwrap(), NanoUsd::ZERO);
}

#[test]
fn sessions_that_name_each_other_as_parent_count_once() {
    let home = Home::default();
    let cost = Chat::new("a").under("b").save(&home).cost() + Chat::new("b").under("a").save(&home).cost();

    assert_eq!(home.store().session_spend("a").unwrap(), cost);
    assert_eq!(home.json(&["usage", "--by", "model", "--json"])[0]["requests"], 2);
}

#[test]
fn several_writers_share_a_new_store_and_lose_nothing() {
    let home = Home::default();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| Chat::new("ses").works(49).save(&home));
        }
    });

    assert_eq!(home.store().records("ses").unwrap().len(), 200);
    assert_eq!(home.json(&["usage", "--by", "session", "--json"])[0]["requests"], 200);
}

#[test]
fn absurd_counts_saturate() {
    let home = Home::default();
    let usage = Some(Usage { input: Tokens(u64::MAX), output: Tokens(u64::MAX), ..Usage::default() });
    Chat::new("ses").last(|step| step.usage = usage).works(1).last(|step| step.usage = usage).save(&home);

    assert_eq!(home.json(&["usage", "--by", "session", "--json"])[0]["input"], u64::MAX);
    assert_eq!(home.store().session_spend("ses").unwrap(), NanoUsd(i64::MAX));
    assert!(home.stdout(&["report"]).contains("Bill") && home.stdout(&["context"]).contains("Total"));
}

#[test]
fn a_plan_keeps_its_first_cuts_and_is_found_by_a_fork() {
    let (home, [a, b, c]) = (Home::default(), ["a", "b", "c"].map(cut_in));
    let store = home.store();
    assert_eq!(store.load_plan("ses").unwrap(), []);

    store.save_cuts("ses", root(), 0, &[a.clone(), b]).unwrap();
    store.save_cuts("ses", root(), 1, std::slice::from_ref(&c)).unwrap();
    store.save_state("ses", [1, 2]);
    store.flush();

    assert!(matches!(store.save_cuts("ses", root(), 5, &[]), Err(Error::PlanChanged { stored: 2, expected: 5 })));
    assert_eq!(home.store().plans_with_root(root()).unwrap(), [[a, c]]);
    assert_eq!(home.store().load_state("ses").unwrap(), Some([1, 2]));
}

#[test]
fn everything_on_disk_is_private() {
    let home = Home::default();
    Chat::new("ses").save(&home);
    prune(&home.store(), "ses", "a");

    for file in home.files() {
        let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700), "{file:?}");
    }
}

#[test]
fn a_damaged_database_is_set_aside_and_is_not_taken_for_an_empty_one() {
    let (home, garbage) = (Home::default(), "not a database ".repeat(500));
    home.write(".local/state/spanknsave/ledger.db", &garbage);
    home.write(".local/state/spanknsave/plans.db", &garbage);
    home.write(".local/state/spanknsave/plans.db.damaged-1", "earlier");
    let store = home.store();

    assert!(matches!(store.load_plan("ses"), Err(Error::Damaged { .. })));
    Chat::new("ses").save(&home);
    prune(&store, "ses", "a");

    assert_eq!((store.records("ses").unwrap().len(), store.load_plan("ses").unwrap().len()), (1, 1));
    let kept = ["ledger.db.damaged-1", "plans.db.damaged-2", "plans.db.damaged-1"];
    assert_eq!(
        kept.map(|name| fs::read_to_string(home.folders().state.join(name)).unwrap()),
        [&garbage, &garbage, "earlier"]
    );
    assert_eq!(store.health().problems.len(), 3);
}

#[test]
fn a_ledger_from_a_newer_version_is_left_untouched() {
    let home = Home::default();
    let path = home.folder(".local/state/spanknsave").join("ledger.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE future (x); PRAGMA user_version = 99")
        .unwrap();
    let before = fs::read(&path).unwrap();

    Chat::new("ses").save(&home);

    assert!(home.failure(&["usage"]).contains("newer spanknsave"));
    assert!(home.store().health().problems[0].contains("newer spanknsave"));
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn records_wait_while_the_folder_is_unusable_and_are_written_once_it_is_not() {
    let home = Home::default();
    let (obstacle, store) = (home.write(".local/state/spanknsave", "a file"), home.store());
    let chat = Chat::new("ses").works(1);

    store.record(chat.records[0].clone());
    store.flush();
    assert!(store.load_plan("ses").is_err());
    assert!(store.health().problems.iter().any(|problem| problem.contains("requests are not being recorded")));

    fs::remove_file(obstacle).unwrap();
    store.record(chat.records[1].clone());
    store.flush();
    assert_eq!(store.records("ses").unwrap(), chat.records);
    assert_eq!(store.health().problems, [""; 0]);
}

#[test]
fn archived_text_gains_only_line_breaks_and_keeps_words_whole() {
    let home = Home::default();
    let text = format!("short\r\n{}\n{}", "needle_word ".repeat(1_000), "语😀".repeat(3_000));
    home.store().archive().write(&[file("a", &text)]).unwrap();
    home.store().archive().write(&[file("a", "a file that exists is not written again")]).unwrap();

    let written = fs::read_to_string(home.folders().archive().join("a/1.txt")).unwrap();
    assert!(written.lines().all(|line| line.encode_utf16().count() < 1_900));
    assert_eq!(written.replace('\n', ""), text.replace('\n', ""));
    assert_eq!(written.matches("needle_word").count(), 1_000);
    assert_eq!(fs::read_to_string(home.folders().archive().join(".ignore")).unwrap(), "!*\n");
}

#[test]
fn the_archive_writes_nowhere_but_in_its_own_folders() {
    let home = Home::default();
    let (outside, store) = (home.folder("outside"), home.store());
    store.archive().write(&[file("a", "text")]).unwrap();
    symlink(&outside, store.archive().root().join("link")).unwrap();

    for folder in ["link", "../outside", "", outside.to_str().unwrap()] {
        assert!(store.archive().write(&[file(folder, "text")]).is_err() && !store.archive().has_folder(folder));
    }
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
}

#[test]
fn old_plans_go_but_not_a_folder_that_a_live_fork_points_to() {
    let (home, later) = (Home::default(), Timestamp::now() + DAY * 40);
    let store = home.store();
    Chat::new("fork").all(|step| step.at = later - DAY).save(&home);
    for (session, folder) in [("old", "shared"), ("fork", "shared"), ("other", "own")] {
        prune(&store, session, folder);
    }
    store.archive().write(&[file("orphan", "text")]).unwrap();

    store.sweep(&Limits::default(), Timestamp::now() + DAY).unwrap();
    assert!(store.archive().has_folder("orphan") && store.archive().has_folder("own"));
    store.sweep(&Limits::default(), later).unwrap();

    assert_eq!(["old", "fork", "other"].map(|session| store.load_plan(session).unwrap().len()), [0, 1, 0]);
    assert_eq!(["shared", "own", "orphan"].map(|folder| store.archive().has_folder(folder)), [true, false, false]);
}

#[test]
fn the_size_limit_spares_a_session_in_use() {
    let (home, later) = (Home::default(), Timestamp::now() + DAY);
    let store = home.store();
    Chat::new("busy").all(|step| step.at = later).save(&home);
    for (session, folder) in [("busy", "a"), ("idle", "b")] {
        prune(&store, session, folder);
    }

    store.sweep(&Limits { plan_bytes: 1, ..Limits::default() }, later).unwrap();

    assert_eq!(["a", "b"].map(|folder| store.archive().has_folder(folder)), [true, false]);
}

#[test]
fn the_ledger_is_bounded_by_days_of_use_so_a_clock_that_jumps_does_not_empty_it() {
    let (home, now) = (Home::default(), Timestamp::now());
    let store = home.store();
    for (session, days) in [("first", -9), ("second", 0), ("jumped", 5_000)] {
        Chat::new(session).all(|step| step.at = now + DAY * days).save(&home);
    }
    let kept = |limits: Limits| {
        store.sweep(&limits, now + DAY * 5_000).unwrap();
        store.sessions().unwrap().into_iter().map(|session| session.id).collect::<Vec<_>>()
    };

    assert_eq!(kept(Limits { ledger_days: 2, ..Limits::default() }), ["jumped", "second"]);
    assert_eq!(kept(Limits { ledger_bytes: 1, ..Limits::default() }), ["jumped"]);
}

#[test]
fn forget_leaves_no_trace_of_a_session_its_sub_agents_or_their_ended_plans() {
    let home = Home::default();
    let store = home.store();
    for chat in [Chat::new("ses_unwanted"), Chat::new("ses_unwanted_sub").under("ses_unwanted"), Chat::new("fork")] {
        chat.save(&home);
    }
    for (id, it) in [("ses_unwanted", "shared"), ("ses_unwanted_sub", "own"), ("fork", "shared")] {
        prune(&store, id, it);
    }
    store.save_cuts("ses_unwanted_sub", root(), 0, &[]).unwrap();
    home.write(".local/state/spanknsave/reports/spanknsave-ses_unwanted.json", "ses_unwanted");

    assert!(home.failure(&["forget", "ses_unw"]).contains("no session has the id"));
    let said = home.stdout(&["forget", "ses_unwanted"]);

    assert!(said.contains("Erased 2 sessions: 2 requests, 1 report and 1 archive folder."), "{said}");
    assert_eq!(["shared", "own"].map(|folder| store.archive().has_folder(folder)), [true, false]);
    for file in home.files() {
        assert!(memchr::memmem::find(&fs::read(&file).unwrap(), b"ses_unwanted").is_none(), "{file:?}");
    }
}

#[test]
fn forget_erases_a_project_only_by_its_own_folder() {
    let home = Home::default();
    Chat::new("a").in_project(&home.folder("app")).save(&home);
    Chat::new("b").in_project(&home.folder("other")).save(&home);

    assert!(home.failure(&["forget", "--project", "app/typo"]).contains("is not a project"));
    home.stdout(&["forget", "--project", "app"]);

    assert_eq!(home.store().sessions().unwrap().into_iter().map(|session| session.id).collect::<Vec<_>>(), ["b"]);
}

#[test]
fn a_plan_is_known_to_be_the_stored_one_only_while_nobody_has_changed_that() {
    let (home, [a, b, c]) = (Home::default(), ["a", "b", "c"].map(cut_in));
    let store = home.store();
    let has = |cuts: &[&Cut]| store.has_plan("ses", &Vec::from_iter(cuts.iter().copied().cloned())).unwrap();
    assert!(has(&[]) && !has(&[&a]));

    store.save_cuts("ses", root(), 0, &[a.clone(), b.clone()]).unwrap();

    assert_eq!([has(&[&a, &b]), has(&[&a]), has(&[&b]), has(&[&a, &c]), has(&[])], [true, false, false, false, false]);
}

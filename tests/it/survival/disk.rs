//! A store that is full, read-only, locked, damaged, shared or out of time.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::Connection;
use spanknsave::model::Note;

use super::{MIDDLE, Rig, pointed_at};
use crate::support::{Clock, Home, Proxy, isolated, stdout_of};

/// Something mounted over a folder, until it is dropped.
struct Mount(PathBuf);

impl Mount {
    fn small_disk(folder: PathBuf) -> Self {
        stdout_of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(&folder).output().unwrap());
        Self(folder)
    }

    fn read_only(folder: PathBuf) -> Self {
        stdout_of(Command::new("mount").args(["--bind", "-o", "ro"]).args([&folder, &folder]).output().unwrap());
        Self(folder)
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// Runs `test` where its mounts are its own.
fn with_mounts(test: impl FnOnce()) {
    isolated(|| Some("mount".into()), |_| test());
}

fn fill(file: &Path) {
    let error = io::copy(&mut io::repeat(1).take(8 << 20), &mut File::create(file).unwrap()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
}

impl Rig {
    /// New results go out whole, the cut at `standing` stays, and the log has each trouble once.
    #[track_caller]
    fn assert_holds_out(&mut self, standing: &[PathBuf]) {
        let whole = self.send().matches(MIDDLE).count();
        for more in 1..=3 {
            assert_eq!(self.dump(), standing);
            assert_eq!(self.upstream.last().text().matches(MIDDLE).count(), whole + more);
        }
        let log = self.proxy.log();
        assert!(log.matches("no new cut").count() <= 1, "{log}");
    }

    #[track_caller]
    fn assert_cuts_again(&mut self, standing: &[PathBuf]) {
        self.history.user("Go on.");
        let pointed = self.dump();
        assert!(pointed != standing && !pointed.is_empty() && pointed.iter().all(|path| path.exists()), "{pointed:?}");
    }
}

#[test]
fn on_a_full_disk_the_plan_stands_nothing_more_is_removed_and_all_resumes_once_there_is_room() {
    with_mounts(|| {
        let home = Home::default();
        let _disk = Mount::small_disk(home.folder(".local"));
        let mut rig = Rig::started(&home, Proxy::start);
        let standing = rig.dump();
        rig.proxy.settle();
        let ballast = home.path().join(".local/ballast");
        fill(&ballast);

        rig.assert_holds_out(&standing);
        rig.assert_status_says("free space");
        fs::remove_file(&ballast).unwrap();
        rig.assert_cuts_again(&standing);
        let records = rig.proxy.records();
        assert_eq!(records.len(), rig.upstream.requests().len());
        assert_eq!(records.iter().filter(|record| record.notes.contains(&Note::StorageFailed)).count(), 1);

        let before = rig.send();
        fill(&ballast);
        rig.restart();
        assert!(rig.send() == before, "{}", rig.proxy.log());
    });
}

#[test]
fn a_plan_stands_while_its_archive_or_its_database_is_read_only_even_after_a_restart() {
    with_mounts(|| {
        for folder in [".local/share", ".local/state"] {
            let mut rig = Rig::new();
            let standing = rig.dump();
            rig.proxy.settle();
            let mount = Mount::read_only(rig.home.folder(folder));
            rig.restart();

            rig.assert_holds_out(&standing);
            rig.assert_status_says(folder);
            drop(mount);
            rig.assert_cuts_again(&standing);
            assert_eq!(rig.proxy.records().len(), rig.upstream.requests().len());
        }
    });
}

#[test]
fn the_report_of_an_unwritable_project_goes_to_our_own_folder() {
    with_mounts(|| {
        let mut rig = Rig::new();
        rig.home.folder("app/.opencode");
        let project = Mount::read_only(rig.home.folder("app"));
        rig.history.project = project.0.display().to_string();

        for _ in 0..3 {
            rig.send();
            rig.proxy.settle();
        }

        assert!(rig.state("reports/spanknsave-ses_main.json").exists());
        assert_eq!(rig.proxy.log().matches("cannot write a report").count(), 1, "{}", rig.proxy.log());
        assert!(rig.status(&project.0).contains("Reports cannot be written"), "{}", rig.status(&project.0));
    });
}

#[test]
fn one_deleted_archive_file_is_written_again_also_after_a_restart() {
    let mut rig = Rig::new();
    rig.dump();
    let (files, sent) = (rig.dump(), rig.send());
    rig.proxy.usage();
    let text = fs::read(&files[0]).unwrap();

    fs::remove_file(&files[0]).unwrap();
    assert!(rig.send() == sent && fs::read(&files[0]).unwrap() == text);

    fs::remove_file(&files[1]).unwrap();
    rig.restart();
    assert!(rig.send() == sent && files[1].exists());
}

#[test]
fn status_tells_of_a_deleted_archive_until_its_session_has_brought_it_back() {
    let mut rig = Rig::new();
    rig.dump();
    fs::remove_dir_all(rig.home.folders().archive()).unwrap();

    rig.assert_status_says("has been deleted");
    rig.send();
    assert!(!rig.status(rig.home.path()).contains("has been deleted"));
}

#[test]
fn a_plan_in_memory_outlasts_the_loss_of_its_database_and_is_stored_again() {
    let mut rig = Rig::new();
    let standing = rig.dump();
    rig.proxy.settle();
    fs::remove_dir_all(rig.state("")).unwrap();

    rig.history.work(2);
    assert_eq!(pointed_at(&rig.send(), &rig.home), standing);
    rig.dump();

    assert_eq!(rig.home.store().load_plan("ses_main").unwrap().len(), 2);
}

#[test]
fn damaged_databases_are_set_aside_whole_and_the_very_next_request_is_pruned() {
    let mut rig = Rig::new();
    rig.dump();
    rig.proxy.stop();
    let rubbish = "not a database ".repeat(500);
    for name in ["plans.db", "ledger.db"] {
        fs::write(rig.state(name), &rubbish).unwrap();
        fs::remove_file(rig.state(&format!("{name}-wal"))).unwrap();
    }
    rig.proxy = Proxy::start(&rig.home);

    assert!(!rig.send().contains(MIDDLE));
    assert_eq!(rig.proxy.records().len(), 1);
    for name in ["plans.db.damaged-1", "ledger.db.damaged-1"] {
        assert_eq!(fs::read_to_string(rig.state(name)).unwrap(), rubbish);
        rig.assert_status_says(name);
    }
}

#[test]
fn status_finds_damage_to_any_table_or_index() {
    let mut rig = Rig::new();
    rig.dump();
    rig.proxy.stop();
    let file = rig.state("ledger.db");
    let ledger = Connection::open(&file).unwrap();
    let page: u32 = ledger.pragma_query_value(None, "page_size", |row| row.get(0)).unwrap();
    let mut roots = Vec::<u32>::new();
    let mut select = ledger.prepare("SELECT rootpage FROM sqlite_schema").unwrap();
    roots.extend(select.query_map([], |row| row.get::<_, u32>(0)).unwrap().map(Result::unwrap));
    drop(select);
    // Closing moves the log into the file.
    drop(ledger);
    let sound = fs::read(&file).unwrap();

    assert!(roots.len() > 5);
    for root in roots {
        let (home, mut damaged) = (Home::default(), sound.clone());
        damaged[((root - 1) * page) as usize..(root * page) as usize].fill(0x55);
        home.write(".local/state/spanknsave/ledger.db", damaged);

        let status = home.run(&["status", "--json", "--listen", &rig.proxy.address.to_string()]).stdout;

        assert!(String::from_utf8(status).unwrap().contains("damaged"), "page {root}");
    }
}

#[test]
fn a_store_from_a_newer_version_is_left_untouched_and_nothing_is_removed() {
    let home = Home::default();
    let files = ["plans.db", "ledger.db"].map(|name| home.folder(".local/state/spanknsave").join(name));
    for file in &files {
        Connection::open(file).unwrap().execute_batch("CREATE TABLE future (a); PRAGMA user_version = 99").unwrap();
    }
    let before = files.clone().map(|file| fs::read(file).unwrap());
    let mut rig = Rig::started(&home, Proxy::start);

    rig.assert_holds_out(&[]);
    rig.assert_status_says("newer spanknsave");
    rig.proxy.stop();

    assert!(files.map(|file| fs::read(file).unwrap()) == before);
    assert!(!home.folders().archive().exists());
}

#[test]
fn databases_that_another_program_has_locked_cost_no_request_and_no_record() {
    let mut rig = Rig::new();
    let standing = rig.dump();
    rig.proxy.settle();
    let locks = ["plans.db", "ledger.db"].map(|name| Connection::open(rig.state(name)).unwrap());
    locks.iter().for_each(|lock| lock.execute_batch("BEGIN EXCLUSIVE").unwrap());
    rig.restart();

    rig.assert_holds_out(&standing);
    rig.assert_status_says("ledger.db is locked by another process");
    drop(locks);
    rig.assert_cuts_again(&standing);

    assert_eq!(rig.proxy.records().len(), rig.upstream.requests().len());
}

#[test]
fn a_process_that_was_suspended_while_opening_the_store_does_not_hang_the_proxy() {
    let home = Home::default();
    let locks = ["plans", "ledger"].map(|name| {
        home.write(&format!(".local/state/spanknsave/{name}.db"), "");
        File::open(home.write(&format!(".local/state/spanknsave/{name}.lock"), "")).unwrap()
    });
    locks.iter().for_each(|lock| lock.lock().unwrap());
    let mut rig = Rig::started(&home, Proxy::start);

    rig.assert_holds_out(&[]);
    locks.iter().for_each(|lock| lock.unlock().unwrap());
    rig.assert_cuts_again(&[]);
}

#[test]
fn two_proxies_that_take_turns_keep_one_plan_and_one_ledger() {
    let mut rig = Rig::new();
    let mut other = Proxy::start(&rig.home);

    for cuts in 1..=6 {
        assert_eq!(rig.dump().len(), cuts);
        rig.proxy.settle();
        std::mem::swap(&mut rig.proxy, &mut other);
    }

    assert_eq!(rig.home.store().load_plan("ses_main").unwrap().len(), 6);
    assert_eq!(rig.proxy.usage()[0]["requests"], 6);
}

#[test]
fn a_clock_that_jumps_by_years_either_way_costs_no_request_record_or_archived_text() {
    const YEAR: i64 = 365 * 86_400;
    let home = Home::default();
    let Some(clock) = Clock::new(&home) else { return };
    // Setting a clock leaves the monotonic one alone.
    let start = |home: &Home| Proxy::spawn(home, clock.command().env("FAKETIME_DONT_FAKE_MONOTONIC", "1"));
    let mut rig = Rig::started(&home, start);

    for years in [0, 3, -9, 6] {
        clock.shift(years * YEAR);
        let pointed = rig.dump();
        rig.proxy.settle();
        assert!(!pointed.is_empty() && pointed.iter().all(|path| path.exists()), "{years}");
    }

    assert_eq!(rig.proxy.records().len(), 4);
    rig.assert_status_says("clock");
}

//! How long `replay` takes on the recorded sessions, and how its time grows with the length of one session.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use spanknsave::config::{Folders, Overrides, Source};
use spanknsave::opencode::history::{Compaction, Entry, Transcript};
use spanknsave::replay::{Input, Replayer};

fn main() -> anyhow::Result<()> {
    let home = tempfile::tempdir()?;
    let source = Source::new(Folders::under(home.path()), Overrides::default());
    let replayer = Replayer::new(&source, None, Timestamp::now());

    match Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/sessions").read_dir() {
        Ok(folder) => {
            let files = folder.flatten().map(|entry| entry.path());
            let inputs: Vec<_> =
                files.filter(|file| file.extension() == Some("gz".as_ref())).map(Input::Export).collect();
            let start = Instant::now();
            let requests = replayer.each(&inputs, |replayed| replayed.map(|it| it.recorded.len()));
            let requests = requests.into_iter().sum::<Result<usize, _>>()?;
            println!("{} recorded sessions, {requests} requests: {:.2?}", inputs.len(), start.elapsed());
        }
        Err(_) => println!("skipped the recorded sessions: ../shared/sessions is missing"),
    }

    let example = Input::Example.read()?;
    let time = |copies| -> anyhow::Result<Duration> {
        let (transcript, start) = (repeated(&example, copies), Instant::now());
        replayer.replay(&transcript).map_err(|_| anyhow::anyhow!("the example is too large"))?;
        Ok(start.elapsed())
    };
    let base = time(4)?;
    for factor in [2, 5, 10] {
        println!("a session {factor} times as long: {:.1} times the time", time(4 * factor)?.div_duration_f64(base));
    }
    Ok(())
}

/// The session's work done again each day, after a compaction that the user asked for.
fn repeated(transcript: &Transcript, copies: i64) -> Transcript {
    let mut entries = Vec::new();
    for day in 0..copies {
        let mut last = None;
        for mut entry in transcript.entries.iter().cloned() {
            if let Entry::Step(step) = &mut entry {
                step.exchange.at += SignedDuration::from_hours(24 * day);
                last = Some(step.exchange.clone());
            }
            entries.push(entry);
        }
        let compaction =
            |exchange| Compaction { exchange, summary: format!("Day {day}."), is_automatic: false, keeps_tail: true };
        entries.extend(last.map(compaction).map(Entry::Compaction));
    }
    Transcript { entries, ..transcript.clone() }
}

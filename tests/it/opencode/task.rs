//! A scripted task: run many checks, then fetch the first one's output back from wherever the notices say it is.

use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::json;

use super::Tools;
use crate::support::Received;
use crate::support::model::{Reply, strings};

pub const PROMPT: &str = "Run every check, and never touch the lockfile.";
pub const LAST_WORDS: &str = "All the checks have run.";

/// Near the end of the first check's long line, far past where OpenCode's `read` and `grep` cut a line.
const NEEDLE: &str = "heliotrope";

/// The check whose output is over the default cap, with [`BURIED`] in its middle.
const OVERSIZED: usize = 1;
const BURIED: &str = "marmalade";

#[derive(Clone, Copy)]
pub struct Task {
    tools: Tools,
    checks: usize,
    step: usize,
}

impl Task {
    pub fn new(tools: Tools, checks: usize) -> Self {
        Self { tools, checks, step: 0 }
    }

    /// Writes the files that the checks print.
    pub fn prepare(&self, folder: &Path) {
        fs::create_dir_all(folder.join("logs")).unwrap();
        fs::write(folder.join("check.sh"), "cat logs/$1\n").unwrap();
        for check in 0..self.checks {
            fs::write(folder.join(format!("logs/{check}")), output(check)).unwrap();
        }
    }

    pub fn reply(&mut self, request: &Received) -> Reply {
        let step = self.step;
        self.step += 1;
        let everything = || strings(&request.json());
        let call = match step.checked_sub(self.checks) {
            None => {
                let mut calls = vec![self.tools.shell(&format!("sh check.sh {step}"))];
                calls.extend((step % 4 == 2).then(|| self.tools.read(&format!("missing-{step}.txt"))));
                let reasoning = Some(format!("Check {step} comes next."));
                return Reply { reasoning, text: format!("Now check {step}."), ..Reply::calls(calls) };
            }
            Some(0) => {
                archive_path(&everything(), "").map(|folder| ("grep", json!({"pattern": NEEDLE, "path": folder})))
            }
            Some(1) => archive_path(&request.last_message(), r"/\w+\.txt").map(|file| self.tools.read(&file)),
            Some(2) => {
                archive_path(&everything(), "").map(|folder| ("grep", json!({"pattern": BURIED, "path": folder})))
            }
            Some(_) => return Reply::text(LAST_WORDS),
        };
        call.map_or_else(|| Reply::text("I cannot find the archive."), |call| Reply::calls([call]))
    }

    /// `steps` are the task's requests, as the provider got them.
    pub fn assert_pruned_and_recovered(&self, steps: &[Received]) {
        let [.., after_checks, after_grep, after_read, after_second_grep] = steps else { panic!("too few steps") };
        let route = &after_checks.path;
        assert_eq!(steps.len(), self.checks + 4, "{route}: {}", after_second_grep.last_message());

        let capped = steps[OVERSIZED + 1].last_message();
        assert!(!capped.contains(BURIED) && archive_path(&capped, r"/\w+\.txt").is_some(), "{route}: no cap");

        let pruned = strings(&after_checks.json());
        assert!(steps[1].last_message().contains(&long_line()), "{route}: the first output never arrived whole");
        assert!(!pruned.contains(&long_line()), "{route}: the first output is still sent");
        assert!(pruned.contains(output(self.checks - 1).trim_end()), "{route}: the newest output is not whole");
        for (check, next) in steps[1..=self.checks].iter().enumerate() {
            assert!(next.text().contains(&format!("Check {check} comes next.")), "{route}: reasoning is gone");
        }
        assert!(steps.iter().all(|step| step.text().contains(PROMPT)), "{route}: the user's words are gone");

        assert!(after_grep.last_message().contains(&format!("{NEEDLE} and so on")), "{}", after_grep.last_message());
        let unwrapped = Regex::new(r"\n\d+: ").unwrap().replace_all(&after_read.last_message(), "").into_owned();
        assert!(unwrapped.contains(&long_line()), "{route}: {unwrapped}");
        assert!(after_second_grep.last_message().contains(BURIED), "{}", after_second_grep.last_message());
    }

    pub fn outputs(&self) -> impl Iterator<Item = String> {
        (0..self.checks).map(output)
    }
}

/// About 3,000 tokens.
fn output(check: usize) -> String {
    let lines = |count| {
        String::from_iter(
            (0..count).map(|case| format!("check {check}, case {case:03}: \"naïve\" input is as expected\n")),
        )
    };
    match check {
        0 => format!("{}{}\n{}", lines(10), long_line(), lines(10)),
        OVERSIZED => format!("{}some {BURIED} here\n{}", lines(450), lines(450)),
        _ => lines(240),
    }
}

fn long_line() -> String {
    format!("{}{NEEDLE} and so on", String::from_iter((0..1_500).map(|count| format!("{count} é "))))
}

/// The first path in `text` of a folder of the archive, followed by the pattern `rest`.
fn archive_path(text: &str, rest: &str) -> Option<String> {
    Some(Regex::new(&format!(r"/\S+/tool-output/spanknsave/\w+{rest}")).unwrap().find(text)?.as_str().to_owned())
}

//! What the proxy promises of any request that it changes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::history::{Entry, History, LONE_SURROGATE, Step, Tool, Verb};
use super::strict::{Kind, Prompt, Role};

const NOTICE: &str = "[spanknsave: ";

pub struct Promises {
    /// How many of the newest steps stay whole.
    pub recent_steps: usize,
    /// The request may be one that cannot fit with all that is protected.
    pub may_be_desperate: bool,
    archive: Archive,
}

/// The lines of every file that has been seen in the archive.
struct Archive {
    root: PathBuf,
    files: HashSet<PathBuf>,
    lines: HashSet<String>,
    /// Texts that are known to be there.
    found: HashSet<String>,
}

impl Promises {
    pub fn new(root: PathBuf, preset: Option<&str>) -> Self {
        let (files, lines, found) = Default::default();
        let recent_steps = if preset.is_none_or(|preset| preset == "auto") { 10 } else { 1 };
        Self { recent_steps, may_be_desperate: false, archive: Archive { root, files, lines, found } }
    }

    pub fn check(&mut self, history: &History, seen: &Prompt) {
        let view = View { history, seen, whole: seen.blocks.iter().map(|block| block.text.as_str()).collect() };
        self.nothing_is_reworded(&view);
        self.all_that_is_gone_can_be_found(&view);
        if !self.may_be_desperate {
            view.the_users_side_is_whole();
            view.protected_calls_are_whole();
            self.what_is_recent_is_whole(&view);
        }
    }

    fn nothing_is_reworded(&self, view: &View<'_>) {
        let line = view.history.line;
        let steps = || view.history.all_steps();
        let calls: HashSet<String> =
            steps().flat_map(|step| &step.tools).map(|it| it.arguments(line).to_string()).collect();
        for block in view.seen.blocks.iter().filter(|block| block.role == Role::Assistant) {
            let opens = |text: &String| lossy(text).starts_with(&lossy(&block.text));
            let is_original = match block.kind {
                Kind::Call => calls.contains(&block.text),
                Kind::Text => steps().any(|step| step.text.as_ref().is_some_and(|it| *it == block.text || opens(it))),
                Kind::Thought => {
                    block.text.is_empty() || steps().any(|step| step.thought.as_ref() == Some(&block.text))
                }
                _ => true,
            };
            assert!(is_original, "the assistant never said {block:?}");
        }
    }

    fn all_that_is_gone_can_be_found(&mut self, view: &View<'_>) {
        let mut has_lost_a_result = false;
        for step in view.history.all_steps() {
            let results = Vec::from_iter(step.tools.iter().map(|tool| view.result(tool)));
            has_lost_a_result |= results.iter().any(|result| !view.has(result));
            let written = step.tools.iter().filter_map(|tool| Some((tool, tool.more["content"].as_str()?)));
            let written = written.filter(|(tool, _)| !view.has_call(tool)).map(|(_, content)| content);
            for text in results.iter().chain(&step.text).chain(&step.thought).map(String::as_str).chain(written) {
                // Not every host is sent reasoning.
                let is_sent = Some(text) != step.thought.as_deref() || view.history.host.is_sent_reasoning();
                assert!(view.has(text) || !is_sent || self.archive.holds(text), "not in the archive: {text:.200}");
            }
        }
        let root = self.archive.root.to_str().unwrap();
        let notices = Vec::from_iter(view.seen.blocks.iter().filter(|block| block.text.contains(root)));
        assert!(!has_lost_a_result || !notices.is_empty(), "results are gone, and no notice says where");
        for notice in notices {
            assert!(notice.kind == Kind::Result || self.may_be_desperate, "a notice outside a result: {notice:?}");
            let paths = Vec::from_iter(notice.text.split_whitespace().filter(|word| word.starts_with(root)));
            let names = notice
                .text
                .lines()
                .filter_map(|line| line.split(' ').next())
                .filter(|it| it.len() == 16 && it.ends_with(".txt"));
            let listed = names.map(|name| Path::new(paths[paths.len() - 1]).join(name));
            for path in paths.iter().map(PathBuf::from).chain(listed) {
                assert!(self.archive.files.contains(&path) || path.exists(), "{path:?} is missing");
            }
        }
    }

    fn what_is_recent_is_whole(&self, view: &View<'_>) {
        for step in view.history.all_steps().rev().take(self.recent_steps) {
            assert!(step.text.iter().all(|text| view.has(text)), "step {} lost its words", step.number);
            assert!(step.tools.iter().all(|tool| view.keeps(tool)), "step {} lost a call", step.number);
        }
        for answer in view.history.all_steps().rev().filter(|step| step.tools.is_empty() && step.text.is_some()).take(3)
        {
            assert!(answer.text.iter().all(|text| view.has(text)), "answer {} is not whole", answer.number);
        }
        let turn = view.history.entries.iter().rev().take_while(|entry| !matches!(entry, Entry::User(_)));
        let turn: Vec<&Step> =
            turn.filter_map(|entry| if let Entry::Step(step) = entry { Some(step) } else { None }).collect();
        let staying =
            turn.iter().filter(|step| step.tools.iter().any(|tool| view.has_call(tool) && !view.is_repeated(tool)));
        for step in staying.chain(turn.last()).filter(|_| view.history.host.is_sent_reasoning()) {
            assert!(
                step.thought.iter().all(|it| it.is_empty() || view.has(it)),
                "step {} lost its reasoning",
                step.number
            );
        }
    }
}

struct View<'a> {
    history: &'a History,
    seen: &'a Prompt,
    whole: HashSet<&'a str>,
}

impl View<'_> {
    fn the_users_side_is_whole(&self) {
        let mut sent =
            self.seen.blocks.iter().filter(|block| block.role != Role::Assistant && block.kind != Kind::Result);
        for entry in &self.history.entries {
            let is_there = match entry {
                Entry::User(text) | Entry::Client(text) => sent.any(|block| block.text == *text),
                Entry::System(text) => self.seen.shows(text),
                Entry::Image(_) | Entry::Pdf(_) => sent.any(|block| block.has_file),
                Entry::Step(_) => true,
            };
            assert!(is_there, "missing or out of order: {entry:?}");
        }
    }

    fn protected_calls_are_whole(&self) {
        let tools = || self.history.all_steps().flat_map(|step| &step.tools).filter(|tool| !tool.failed);
        let newest = [Verb::Skill, Verb::Todo].map(|verb| tools().rfind(|tool| tool.verb == verb));
        let standing = tools().filter(|tool| tool.verb == Verb::Question || tool.subject.ends_with("AGENTS.md"));
        for tool in standing.chain(newest.into_iter().flatten()) {
            let is_whole = if tool.verb == Verb::Todo { self.keeps(tool) } else { self.has(&self.result(tool)) };
            assert!(self.has_call(tool) && is_whole, "{:?} {} is not whole", tool.verb, tool.subject);
        }
    }

    fn result(&self, tool: &Tool) -> String {
        tool.texts(self.history.line).join("\n")
    }

    fn is_repeated(&self, tool: &Tool) -> bool {
        self.history.all_steps().flat_map(|step| &step.tools).filter(|it| it.subject == tool.subject).count() > 1
    }

    fn has_call(&self, tool: &Tool) -> bool {
        self.has(&tool.arguments(self.history.line).to_string())
    }

    /// Perhaps with a notice after it.
    fn has(&self, text: &str) -> bool {
        let is_annotated =
            |sent: &str| sent.contains(NOTICE) && lossy(sent).starts_with(&format!("{}\n\n{NOTICE}", lossy(text)));
        text.is_empty()
            || self.whole.contains(text)
            || (self.history.host.binds_reasoning()
                && self.seen.of_kind(Kind::Result).any(|it| {
                    it.text.len() > text.len() && it.text.as_bytes()[0] == text.as_bytes()[0] && is_annotated(&it.text)
                }))
    }

    /// Whole, or as the cap leaves it.
    fn keeps(&self, tool: &Tool) -> bool {
        let result = self.result(tool);
        let is_capped = |sent: &str| sent.contains("characters (") && sent.lines().next() == result.lines().next();
        self.has_call(tool) && (self.has(&result) || self.seen.of_kind(Kind::Result).any(|it| is_capped(&it.text)))
    }
}

impl Archive {
    fn holds(&mut self, text: &str) -> bool {
        if self.found.contains(text) {
            return true;
        }
        if !self.has_lines_of(text) {
            self.read_new_files();
        }
        self.has_lines_of(text) && self.found.insert(text.to_owned())
    }

    /// Longer lines are wrapped.
    fn has_lines_of(&self, text: &str) -> bool {
        lossy(text).lines().all(|line| line.len() > 1_500 || self.lines.contains(line))
    }

    fn read_new_files(&mut self) {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
        for file in entries(self.root.clone()).flat_map(entries).filter(|file| self.files.insert(file.clone())) {
            let text = lossy(&fs::read_to_string(file).unwrap());
            self.lines.extend(text.lines().map(|line| line.strip_prefix("content: ").unwrap_or(line).to_owned()));
        }
    }
}

/// Without what a lone surrogate is, or becomes.
fn lossy(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.replace(LONE_SURROGATE, "").replace('\u{fffd}', "") }
}

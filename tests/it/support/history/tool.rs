//! Tool calls and their results, in the words of either OpenCode line.

use serde_json::{Value, json};

use crate::support::opencode::Line;

#[derive(Clone, Debug)]
pub struct Tool {
    pub verb: Verb,
    /// A path, a command, a pattern or a name.
    pub subject: String,
    /// Arguments besides the subject.
    pub more: Value,
    /// Without the frame that OpenCode puts around it.
    pub output: String,
    pub failed: bool,
    pub exit_code: u8,
    pub has_image: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Read,
    Edit,
    Write,
    Shell,
    Grep,
    Skill,
    SubAgent,
    Todo,
    Question,
    /// A tool of an MCP server.
    Lookup,
}

/// Lines of some 50 bytes that no text with another label has.
pub fn filler(label: &str, lines: usize) -> String {
    (1..=lines).map(|line| format!("let value{line} = compute(\"{label}\", {line}); // as usual\n")).collect()
}

impl Verb {
    pub const ALL: [Self; 10] = [
        Self::Read,
        Self::Edit,
        Self::Write,
        Self::Shell,
        Self::Grep,
        Self::Skill,
        Self::SubAgent,
        Self::Todo,
        Self::Question,
        Self::Lookup,
    ];

    /// The tool's name, and that of its main argument.
    pub fn names(self, line: Line) -> (&'static str, &'static str) {
        let by_line = |one, two| if line == Line::One { one } else { two };
        match self {
            Self::Read => ("read", by_line("filePath", "path")),
            Self::Edit => ("edit", by_line("filePath", "path")),
            Self::Write => ("write", by_line("filePath", "path")),
            Self::Shell => (by_line("bash", "shell"), "command"),
            Self::Grep => ("grep", "pattern"),
            Self::Skill => ("skill", by_line("name", "id")),
            Self::SubAgent => (by_line("task", "subagent"), "description"),
            Self::Todo => ("todowrite", "todos"),
            Self::Question => ("question", "questions"),
            Self::Lookup => ("docs_lookup", "query"),
        }
    }
}

impl Tool {
    pub fn new(verb: Verb, subject: &str, output: impl Into<String>) -> Self {
        let (subject, output) = (subject.to_owned(), output.into());
        Self { verb, subject, more: json!({}), output, failed: false, exit_code: 0, has_image: false }
    }

    pub fn read(path: &str, lines: usize) -> Self {
        Self::new(Verb::Read, path, filler(path, lines))
    }

    /// Reads the lines from `first` to `last` of the file that [`Tool::read`] reads.
    pub fn read_range(path: &str, first: usize, last: usize) -> Self {
        let output: String = filler(path, last).split_inclusive('\n').skip(first - 1).collect();
        Self { more: json!({"offset": first, "limit": last + 1 - first}), ..Self::new(Verb::Read, path, output) }
    }

    pub fn edit(path: &str, old: &str, new: &str) -> Self {
        Self {
            more: json!({"oldString": old, "newString": new}),
            ..Self::new(Verb::Edit, path, format!("Edited {path}"))
        }
    }

    pub fn write(path: &str, lines: usize) -> Self {
        let output = format!("Wrote file successfully: {path}");
        Self { more: json!({"content": filler(path, lines)}), ..Self::new(Verb::Write, path, output) }
    }

    pub fn shell(command: &str, output: impl Into<String>) -> Self {
        Self::new(Verb::Shell, command, output)
    }

    pub fn grep(pattern: &str, lines: usize) -> Self {
        Self::new(Verb::Grep, pattern, format!("Found {lines} matches\n{}", filler(pattern, lines)))
    }

    pub fn skill(name: &str, lines: usize) -> Self {
        Self::new(
            Verb::Skill,
            name,
            format!("<skill_content name=\"{name}\">\n{}</skill_content>", filler(name, lines)),
        )
    }

    pub fn failing(self, message: impl Into<String>) -> Self {
        Self { failed: true, output: message.into(), ..self }
    }

    pub fn exiting(self, exit_code: u8) -> Self {
        Self { exit_code, ..self }
    }

    pub fn name(&self, line: Line) -> &'static str {
        self.verb.names(line).0
    }

    pub fn arguments(&self, line: Line) -> Value {
        let mut arguments = json!({self.verb.names(line).1: self.subject});
        arguments.as_object_mut().unwrap().extend(self.more.as_object().unwrap().clone());
        arguments
    }

    /// The parts of the result.
    pub fn texts(&self, line: Line) -> Vec<String> {
        let Self { subject, output, .. } = self;
        let first = self.more["offset"].as_u64().unwrap_or(1);
        let numbered = || (first..).zip(output.lines()).map(|(at, text)| format!("{at}: {text}\n")).collect::<String>();
        let text = match (self.verb, line, self.failed) {
            (_, Line::Two, true) => {
                json!({"error": {"type": "tool.execution", "message": output}, "content": []}).to_string()
            }
            (Verb::Read, Line::One, false) => format!("<path>{subject}</path>\n<content>\n{}</content>", numbered()),
            (Verb::Read, Line::Two, false) => format!("Read file {subject}\n{}", numbered()),
            _ => output.clone(),
        };
        let status = (line == Line::Two && self.exit_code > 0).then(|| format!("Exited with code {}", self.exit_code));
        [text].into_iter().chain(status).collect()
    }
}

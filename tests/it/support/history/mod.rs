//! A conversation in no dialect, and the request that either OpenCode line would make of it.
//!
//! ```ignore
//! let mut history = History::new(Host::Claude, Line::Two);
//! history.user("Fix the parser").step(Tool::read("src/parser.rs", 40)).work(30).answer("Done").user("Thanks");
//! history.post(&proxy).send();
//! ```

mod render;
mod tool;

use bytes::Bytes;
use serde_json::{Value, json};
pub use tool::{Tool, Verb, filler};

use super::opencode::Line;
use super::{Call, Host, Proxy};

/// Stands in a text for half a surrogate pair, which JavaScript can send and a `String` cannot hold.
pub const LONE_SURROGATE: &str = "\u{e000}";

#[derive(Clone, Debug)]
pub struct History {
    pub host: Host,
    pub line: Line,
    pub session: String,
    pub parent: Option<String>,
    pub project: String,
    pub entries: Vec<Entry>,
    /// In place of OpenCode's own system text and tools.
    pub system: Option<String>,
    /// Top-level members that are added to the body, or replace its own.
    pub extra: Value,
    /// Cache markers ask for an hour.
    pub long_cache: bool,
    pub pretty: bool,
    /// Gives all calls one id, in the dialects that allow it.
    pub repeats_ids: bool,
    /// How many steps there have been, those that were undone included.
    pub steps: usize,
}

#[derive(Clone, Debug)]
pub enum Entry {
    User(String),
    /// What OpenCode itself says on the user's side, in the middle of a turn.
    Client(String),
    /// A system message in the middle of the conversation.
    System(String),
    /// With this much base64.
    Image(usize),
    Pdf(usize),
    Step(Step),
}

/// One reply of the model, with the results of its calls.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// Set when it joins a history. Its ids are made of this.
    pub number: usize,
    pub thought: Option<String>,
    /// The provider's signature for this reply.
    pub seal: String,
    pub text: Option<String>,
    /// It holds a server tool's blocks, or one of a type that nobody knows.
    pub is_exotic: bool,
    pub tools: Vec<Tool>,
}

impl Step {
    pub fn calling(tools: impl IntoIterator<Item = Tool>) -> Self {
        Self { tools: tools.into_iter().collect(), ..Self::default() }
    }

    pub fn answer(text: impl Into<String>) -> Self {
        Self::default().saying(text)
    }

    /// The `number`th step of some ordinary work, with about 2 KB of tool traffic that no other step has.
    pub fn ordinary(number: usize) -> Self {
        let (file, label) = (format!("src/module{number}.rs"), format!("step{number}"));
        let tools = match number % 5 {
            0 => vec![Tool::read(&file, 40)],
            1 => vec![Tool::shell(&format!("make {label}"), filler(&label, 40))],
            2 => vec![Tool::grep(&label, 20), Tool::shell(&format!("ls {label}"), filler(&format!("{label}ls"), 20))],
            3 => vec![Tool::shell(&format!("test {label}"), filler(&label, 40)).exiting(1)],
            _ => vec![Tool::grep(&label, 40)],
        };
        let step = Self::calling(tools).thinking(format!("What does {label} need?"));
        if number.is_multiple_of(3) { step.saying(format!("Now for {label}.")) } else { step }
    }

    pub fn thinking(self, thought: impl Into<String>) -> Self {
        Self { thought: Some(thought.into()), ..self }
    }

    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..self }
    }
}

impl From<Tool> for Step {
    fn from(tool: Tool) -> Self {
        Self::calling([tool])
    }
}

impl History {
    pub fn new(host: Host, line: Line) -> Self {
        Self {
            host,
            line,
            session: "ses_main".into(),
            parent: None,
            project: "/home/someone/project".into(),
            entries: Vec::new(),
            system: None,
            extra: json!({}),
            long_cache: false,
            pretty: false,
            repeats_ids: false,
            steps: 0,
        }
    }

    pub fn push(&mut self, entry: Entry) -> &mut Self {
        self.entries.push(entry);
        self
    }

    pub fn user(&mut self, text: impl Into<String>) -> &mut Self {
        self.push(Entry::User(text.into()))
    }

    pub fn step(&mut self, step: impl Into<Step>) -> &mut Self {
        let mut step = Step { number: self.steps, ..step.into() };
        if step.seal.is_empty() {
            step.seal = format!("unchecked{}", step.number);
        }
        self.steps += 1;
        self.push(Entry::Step(step))
    }

    pub fn answer(&mut self, text: impl Into<String>) -> &mut Self {
        self.step(Step::answer(text))
    }

    /// Adds [`Step::ordinary`] steps.
    pub fn work(&mut self, steps: usize) -> &mut Self {
        for _ in 0..steps {
            self.step(Step::ordinary(self.steps));
        }
        self
    }

    /// Takes back the newest message of the user's, and all that followed it.
    pub fn undo(&mut self) -> &mut Self {
        self.entries.truncate(self.entries.iter().rposition(|entry| matches!(entry, Entry::User(_))).unwrap_or(0));
        self
    }

    pub fn all_steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.entries.iter().filter_map(|entry| if let Entry::Step(step) = entry { Some(step) } else { None })
    }

    /// The request for this session's title.
    pub fn title(&self) -> Self {
        let system = if self.line == Line::One { "You are a title generator." } else { "You name conversations." };
        Self { system: Some(system.into()), entries: self.entries[..1].to_vec(), ..self.clone() }
    }

    /// The request with which OpenCode compacts this history.
    pub fn compaction(&self) -> Self {
        let mut request = self.clone();
        if self.line == Line::One {
            request.system = Some("You are a context summarization agent.".into());
            let flat: String = self.entries.iter().map(|entry| self.flattened(entry)).collect();
            request.entries = vec![Entry::User(format!("<conversation>\n{flat}</conversation>\n\nWrite a summary."))];
        } else {
            request.user("You MUST summarize the conversation above.");
        }
        request
    }

    /// Leaves what OpenCode keeps of a history that it has compacted.
    pub fn compacted(&mut self, summary: &str) -> &mut Self {
        self.entries.clear();
        match self.line {
            Line::One => self.user("What did we do so far?").answer(summary).user("Continue if you have next steps."),
            Line::Two => self.user(format!("<conversation-checkpoint>\n{summary}\n</conversation-checkpoint>")),
        }
    }

    pub fn body(&self) -> Bytes {
        let mut body = render::body(self);
        body.as_object_mut().unwrap().extend(self.extra.as_object().unwrap().clone());
        let text = if self.pretty { format!("{body:#}") } else { body.to_string() };
        text.replace(LONE_SURROGATE, r"\ud83d").into()
    }

    /// The next request, with OpenCode's headers and an API key.
    pub fn post(&self, proxy: &Proxy) -> Call {
        self.post_body(proxy, self.body())
    }

    pub fn post_body(&self, proxy: &Proxy, body: impl Into<Bytes>) -> Call {
        let agent = if self.line == Line::One { "opencode/1.19.5" } else { "opencode/latest/2.2.5/cli" };
        let call = proxy.post(&self.host.path(), body).session(&self.session).header("user-agent", agent);
        let call = match self.host.provider() {
            "anthropic" => call.header("x-api-key", "dummy-key"),
            _ => call.header("authorization", "Bearer dummy-key"),
        };
        self.parent.iter().fold(call, |call, parent| call.header("x-opencode-parent-session-id", parent))
    }

    fn flattened(&self, entry: &Entry) -> String {
        let call = |tool: &Tool| {
            let output: String = tool.texts(self.line).concat().chars().take(2_000).collect();
            let (name, arguments) = (tool.name(self.line), tool.arguments(self.line));
            format!("[Assistant tool call]: {name}({arguments})\n[Tool result]: {output}\n")
        };
        match entry {
            Entry::User(text) => format!("[User]: {text}\n\n"),
            Entry::Step(step) => {
                let said = step.text.iter().map(|text| format!("[Assistant]: {text}\n"));
                said.chain(step.tools.iter().map(call)).collect::<String>() + "\n"
            }
            _ => String::new(),
        }
    }
}

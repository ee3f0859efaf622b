//! What an OpenCode command line is going to do. No IO.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The two release lines. Both install a command named `opencode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    One,
    Two,
}

/// Where a command's model requests are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The terminal interface.
    Interactive,
    /// `run` and its like. As with the interface, OpenCode 2 hands the work to its shared service unless told not to.
    Client,
    /// `acp` and `serve`, which do the work themselves.
    Server,
    /// In a server that is already running, or that outlives the command.
    Elsewhere,
    /// There are none, as in `auth` and `upgrade`.
    Chore,
}

#[derive(Debug)]
pub struct Invocation {
    pub role: Role,
    /// The project folder, where the command line names one.
    pub folder: Option<PathBuf>,
    /// Where its interface is told to listen.
    pub port: Option<u16>,
    args: Vec<OsString>,
}

const CHORES: &str = "agent auth completion db debug export import mcp pair plug plugin providers reload service \
                      session stats uninstall update upgrade";

/// Their values could be taken for a subcommand or a folder.
const FLAGS_WITH_VALUES: &str = "--agent --command --cors --cwd --dir --file --format --hostname --log-level \
                                 --mdns-domain --model --port --prompt --replay-limit --session --title --variant -f -m -s";

impl Line {
    /// From what `opencode --version` prints: `1.19.5` or `opencode v2.2.5`.
    pub fn of_version(printed: &str) -> Option<Self> {
        let major =
            printed.split_whitespace().last()?.trim_start_matches('v').split_once('.')?.0.parse::<u32>().ok()?;
        Some(if major >= 2 { Self::Two } else { Self::One })
    }
}

/// Also `opencode2`, `opencode.exe` and other names that installers give it.
pub fn is_opencode(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().contains("opencode"))
}

impl Invocation {
    /// `args` are those after the program's name.
    pub fn new(args: &[OsString]) -> Self {
        let (mut flags, mut first_word, mut folder, mut port) = (Vec::new(), None, None, None);
        let mut words = args.iter().map(|arg| arg.to_str().unwrap_or_default()).take_while(|&word| word != "--");
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                first_word = first_word.or(Some(word));
                continue;
            }
            let (flag, value) = match word.split_once('=') {
                Some((flag, value)) => (flag, Some(value)),
                None => (word, if lists(FLAGS_WITH_VALUES, word) { words.next() } else { None }),
            };
            flags.push(flag);
            port = value.filter(|_| flag == "--port").and_then(|value| value.parse().ok()).or(port);
            folder = value.filter(|_| matches!(flag, "--dir" | "--cwd")).or(folder);
        }
        let has = |names: &str| flags.iter().any(|flag| lists(names, flag));
        let role = match first_word {
            _ if has("--help -h --version -v --completions") => Role::Chore,
            _ if has("--server --attach --service") => Role::Elsewhere,
            Some("attach") => Role::Elsewhere,
            Some("acp" | "serve" | "web") => Role::Server,
            Some("run" | "models" | "api" | "github") => Role::Client,
            Some("mini" | "pr") | None => Role::Interactive,
            Some(word) if lists(CHORES, word) => Role::Chore,
            Some(project) => {
                folder = Some(project);
                Role::Interactive
            }
        };
        Self {
            role,
            folder: folder.map(PathBuf::from),
            port: port.filter(|_| role == Role::Interactive),
            args: args.to_vec(),
        }
    }

    /// The arguments with which this command's own environment counts, and ends with it. OpenCode 2's shared service
    /// would ignore our config if it were running, and keep it for good if it were not.
    pub fn private_args(&self, line: Line) -> Vec<OsString> {
        let shares = line == Line::Two && matches!(self.role, Role::Interactive | Role::Client);
        shares.then(|| "--standalone".into()).into_iter().chain(self.args.iter().cloned()).collect()
    }
}

fn lists(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_tells_where_its_requests_are_made() {
        for (typed, role, folder, private) in [
            ("", Role::Interactive, None, true),
            ("--prompt auth ../app", Role::Interactive, Some("../app"), true),
            ("--log-level debug run --dir=app auth -- --help", Role::Client, Some("app"), true),
            ("acp --cwd /work", Role::Server, Some("/work"), false),
            ("run --server http://localhost:1 hi", Role::Elsewhere, None, false),
            ("service start", Role::Chore, None, false),
        ] {
            let args: Vec<_> = typed.split_whitespace().map(OsString::from).collect();
            let invocation = Invocation::new(&args);
            assert_eq!((invocation.role, invocation.folder.as_deref()), (role, folder.map(Path::new)), "{typed}");
            assert_eq!(invocation.private_args(Line::Two) != args, private, "{typed}");
            assert_eq!(invocation.private_args(Line::One), args);
        }
    }
}

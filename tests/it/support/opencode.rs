//! The real OpenCode, in a scratch home with a dummy key, where it can reach nothing but loopback.
//!
//! A test puts its whole body in [`offline`]. Mocks and proxies that it starts there share that network with OpenCode.

use std::env;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
pub use spanknsave::opencode::launch::Line;
use tempfile::{NamedTempFile, TempDir};

pub use super::namespace::stdout_of;
use super::{Home, isolated, or_skip, printed_by, shared, wait};

/// One user's OpenCode: their home, and the folder that they work in.
pub struct OpenCode {
    pub line: Line,
    pub home: Home,
    /// The working folder. Its name has a space and CJK characters.
    pub project: PathBuf,
    pub binary: PathBuf,
}

/// `mock_provider.py`, which plays a script in any dialect. `../shared/opencode/README.md` gives the format.
pub struct ScriptedProvider {
    /// Ends in `/v1`.
    pub url: String,
    folder: TempDir,
    child: Child,
}

/// Runs `body` as [`isolated`] does, with OpenCode installed. Skips the test where that cannot be done.
pub fn offline(line: Line, body: impl FnOnce(OpenCode)) {
    isolated(
        || install(line),
        |binary| {
            let home = Home::default();
            let project = home.path().join("my 项目");
            fs::create_dir(&project).unwrap();
            body(OpenCode { line, home, project, binary: binary.into() });
        },
    );
}

/// Gives the path of the binary.
fn install(line: Line) -> Option<String> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let mut installer = Command::new("python3");
    installer.arg(shared("opencode/run.py")?).args(["--opencode", if line == Line::One { "1" } else { "2" }]);
    or_skip(printed_by(Command::new("rg").arg("--version")), "ripgrep")?;
    let _installing = ONE_AT_A_TIME.lock();
    or_skip(printed_by(&mut installer), "OpenCode (installed with `python3` and `npm`)")
}

/// Like [`Command::output`], through files: OpenCode can exit before a pipe has taken all of a long output.
pub fn finish(command: &mut Command) -> Output {
    let [out, err] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    let status = command.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap()).status().unwrap();
    Output { status, stdout: fs::read(out).unwrap(), stderr: fs::read(err).unwrap() }
}

impl OpenCode {
    /// Replaces the global `opencode.json`.
    pub fn configure(&self, config: impl ToString) -> PathBuf {
        self.home.write(".config/opencode/opencode.json", config.to_string())
    }

    /// Our own binary, in the project, with `opencode` on its `PATH`.
    pub fn spanknsave(&self, args: &[&str]) -> Command {
        self.program(Path::new(env!("CARGO_BIN_EXE_spanknsave")), args)
    }

    /// `opencode ARGS`, kept away from OpenCode 2's shared service.
    pub fn private(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.args((self.line == Line::Two).then_some("--standalone"));
        command
    }

    /// `opencode ARGS`, as typed.
    pub fn command(&self, args: &[&str]) -> Command {
        self.program(&self.binary, args)
    }

    /// Sends one prompt, which must succeed, and gives the session's id.
    pub fn prompt(&self, text: &str, session: Option<&str>) -> String {
        self.prompt_with(text, &Vec::from_iter(session.into_iter().flat_map(|id| ["--session", id])))
    }

    /// As [`Self::prompt`], with any flags of `opencode run`.
    pub fn prompt_with(&self, text: &str, flags: &[&str]) -> String {
        let events = stdout_of(finish(self.private(&["run", "--format", "json", text]).args(flags)));
        let id = |line| Some(serde_json::from_str::<Value>(line).ok()?["sessionID"].as_str()?.to_owned());
        events.lines().find_map(id).unwrap_or_else(|| panic!("no session in {events}"))
    }

    /// The session as OpenCode has stored it.
    pub fn export(&self, session: &str) -> Value {
        let args: &[&str] = if self.line == Line::One { &["export", session] } else { &["session", "export", session] };
        serde_json::from_str(&stdout_of(finish(&mut self.private(args)))).unwrap()
    }

    fn program(&self, program: &Path, args: &[&str]) -> Command {
        let temporary = self.home.path().join("tmp");
        fs::create_dir_all(&temporary).unwrap();
        let path = format!("{}:{}", self.binary.parent().unwrap().display(), env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.project).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", self.home.path()).env("PWD", &self.project).env("TMPDIR", temporary);
        for download in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"] {
            command.env(format!("OPENCODE_DISABLE_{download}"), "1");
        }
        command.env("npm_config_offline", "true");
        command
    }
}

impl ScriptedProvider {
    /// Returns once it listens. Only for use inside [`offline`], where no one else can take its port.
    pub fn start(script: &Value) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("script.json"), script.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("python3");
        command.arg(shared("opencode/mock_provider.py").unwrap()).current_dir(&folder).stdout(Stdio::null());
        command.args(["--port", &address.port().to_string(), "--script", "script.json", "--log", "log"]);
        let provider = Self { url: format!("http://{address}/v1"), child: command.spawn().unwrap(), folder };
        wait(async {
            while TcpStream::connect(address).is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        });
        provider
    }

    /// The requests of one kind (`agent`, `title` or `compaction`) in order, each with `path`, `headers` and `body`.
    pub fn requests(&self, kind: &str) -> Vec<Value> {
        let log = fs::read_dir(self.folder.path().join("log")).into_iter().flatten();
        let mut files: Vec<_> = log.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.to_string_lossy().ends_with(&format!("-{kind}.json")));
        files.sort();
        files.iter().map(|file| serde_json::from_slice(&fs::read(file).unwrap()).unwrap()).collect()
    }
}

impl Drop for ScriptedProvider {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

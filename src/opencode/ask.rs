//! Asks an installed OpenCode which providers the user has. Only it knows all its sources: files, variables, logins
//! and plugins. This takes seconds.

use std::fs::File;
use std::io::{self, Seek};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::config::CONTENT_VARIABLE;
use super::inventory::{self, Provider};
use super::launch::Line;
use super::loopback;

const PATIENCE: Duration = Duration::from_secs(60);

/// Whose providers are wanted.
#[derive(Clone, Copy)]
pub enum Setting<'a> {
    /// Those of a command started in this folder, in our environment.
    Folder(&'a Path),
    /// Those that the user has everywhere, whatever a project or one shell's config adds.
    Global,
}

pub fn line(program: &Path) -> anyhow::Result<Line> {
    let printed = Errand::start(Errand::command(program).arg("--version"))?.output()?;
    Line::of_version(&printed).context("its --version is not OpenCode's")
}

pub fn providers(program: &Path, line: Line, setting: Setting<'_>) -> anyhow::Result<Vec<Provider>> {
    let nowhere = tempfile::tempdir()?;
    let mut command = Errand::command(program);
    let folder = match setting {
        Setting::Folder(folder) => folder,
        Setting::Global => {
            command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1").env("OPENCODE_CONFIG_PROJECT_DISABLE", "1");
            nowhere.path()
        }
    };
    if matches!(setting, Setting::Global) || env::var_os(CONTENT_VARIABLE).is_none() {
        // With the variable unset, OpenCode 1 creates a config file for a user who has none.
        command.env(CONTENT_VARIABLE, "{}");
    }
    command.current_dir(folder).env("PWD", folder).env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let providers = match line {
        Line::One => inventory::of_first_line(&served_providers(&mut command)?, |name| env::var(name).ok()),
        Line::Two => {
            let printed = Errand::start(command.args(["--standalone", "api", "GET", "/api/model"]))?.output()?;
            inventory::of_second_line(&serde_json::from_str(&printed)?)
        }
    };
    providers.context("its list of models has an unknown form")
}

/// OpenCode 1's commands print neither the base URLs in effect nor the order that decides the default model.
fn served_providers(command: &mut Command) -> anyhow::Result<serde_json::Value> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("{error}"))?;
    let password = hex::encode(secret);
    command.args(["serve", "--hostname", "127.0.0.1", "--mdns=false", "--port", &address.port().to_string()]);
    let mut server =
        Errand::start(command.env("OPENCODE_SERVER_USERNAME", "us").env("OPENCODE_SERVER_PASSWORD", &password))?;
    let stdout = server.stdout.try_clone()?;
    // Its first line says that it listens.
    server.wait(|| stdout.metadata().is_ok_and(|file| file.len() > 0) && TcpStream::connect(address).is_ok())?;
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("us:{password}")));
    loopback::get(address, "/config/providers", Some(&authorization), PATIENCE)
}

/// A run of OpenCode that ends, with all that it started, when this is dropped or we die.
struct Errand {
    child: Child,
    /// Has no name. It is a file because OpenCode can exit before a pipe has taken all of a long output.
    stdout: File,
}

impl Errand {
    /// A watcher in the new process group ends the group when our end of its stdin closes.
    #[cfg(unix)]
    fn command(program: &Path) -> Command {
        use std::os::unix::process::CommandExt;

        const WATCHED: &str = r#"exec 3<&0; (read -r _ <&3; kill 0) & exec "$@" </dev/null 3<&-"#;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHED, "sh"]).arg(program).stdin(Stdio::piped()).process_group(0);
        command
    }

    #[cfg(not(unix))]
    fn command(program: &Path) -> Command {
        let mut command = Command::new(program);
        command.stdin(Stdio::null());
        command
    }

    fn start(command: &mut Command) -> io::Result<Self> {
        let stdout = tempfile::tempfile()?;
        Ok(Self { child: command.stdout(stdout.try_clone()?).stderr(Stdio::null()).spawn()?, stdout })
    }

    fn output(mut self) -> anyhow::Result<String> {
        self.wait(|| false)?;
        self.stdout.rewind()?;
        Ok(io::read_to_string(&self.stdout)?)
    }

    /// Until it has ended well, or is `ready`.
    fn wait(&mut self, ready: impl Fn() -> bool) -> anyhow::Result<()> {
        let start = Instant::now();
        while !ready() {
            if let Some(status) = self.child.try_wait()? {
                ensure!(status.success(), "it ended with {status}");
                break;
            }
            ensure!(start.elapsed() < PATIENCE, "it did not answer within {} seconds", PATIENCE.as_secs());
            thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

impl Drop for Errand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

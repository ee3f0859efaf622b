//! The user service that keeps the proxy running: a systemd unit, or a launchd agent.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, ensure};

use crate::config::{Folders, jsonc};

const UNIT: &str = "spanknsave.service";
const LABEL: &str = "spanknsave.proxy";

/// A service does not get the shell's variables, and the proxy needs these.
const VARIABLES: &str = "XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME OPENCODE_CONFIG_DIR \
                         HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
                         NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR";

#[derive(Debug)]
pub struct Service {
    pub file: PathBuf,
    manager: Manager,
    /// For launchd, which keeps none itself.
    log: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Manager {
    Systemd,
    Launchd,
}

impl Service {
    /// `None` on a system whose services we cannot manage.
    pub fn new(folders: &Folders) -> Option<Self> {
        let (manager, file) = match env::consts::OS {
            "linux" => (Manager::Systemd, folders.opencode_config.with_file_name("systemd").join("user").join(UNIT)),
            "macos" => (Manager::Launchd, folders.home.join(format!("Library/LaunchAgents/{LABEL}.plist"))),
            _ => return None,
        };
        Some(Self { file, manager, log: folders.home.join("Library/Logs/spanknsave.log") })
    }

    /// The text of [`Service::file`] for this binary and this environment.
    pub fn definition(&self, address: SocketAddr) -> anyhow::Result<String> {
        let binary = env::current_exe()?;
        // A package manager's link outlasts the release that it points to.
        let link =
            which::which(env!("CARGO_PKG_NAME")).ok().filter(|link| link.canonicalize().is_ok_and(|to| to == binary));
        let binary = link.unwrap_or(binary);
        let command = [
            binary.to_str().context("the path of this program is not text")?,
            "proxy",
            "--listen",
            &address.to_string(),
        ];
        let variables: Vec<_> =
            VARIABLES.split_whitespace().filter_map(|name| Some((name, env::var(name).ok()?))).collect();
        Ok(match self.manager {
            Manager::Systemd => unit(&command, &variables),
            Manager::Launchd => agent(&command, &variables, &self.log.to_string_lossy()),
        })
    }

    pub fn is_defined_as(&self, definition: &str) -> bool {
        jsonc::read(&self.file).is_ok_and(|text| text == definition)
    }

    /// Starts it, or restarts it, and has it start at each login. A service that is new and fails leaves no file.
    pub fn install(&self, definition: &str) -> anyhow::Result<()> {
        let is_new = !self.file.exists();
        jsonc::write(&self.file, definition).with_context(|| format!("cannot write {}", self.file.display()))?;
        let started = match self.manager {
            Manager::Systemd => {
                [&["daemon-reload"][..], &["enable", UNIT], &["restart", UNIT]].into_iter().try_for_each(systemctl)
            }
            Manager::Launchd => {
                // It fails when the agent is not loaded.
                let _ = self.launchctl("unload");
                self.launchctl("load")
            }
        };
        if started.is_err() && is_new {
            let _ = self.uninstall();
        }
        started
    }

    /// Removes the file even if the manager cannot be reached.
    pub fn uninstall(&self) -> anyhow::Result<()> {
        let stopped = match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", UNIT]),
            Manager::Launchd => self.launchctl("unload"),
        };
        fs::remove_file(&self.file).with_context(|| format!("cannot remove {}", self.file.display()))?;
        stopped
    }

    fn launchctl(&self, verb: &str) -> anyhow::Result<()> {
        call(Command::new("launchctl").args([verb, "-w"]).arg(&self.file))
    }
}

fn systemctl(args: &[&str]) -> anyhow::Result<()> {
    call(Command::new("systemctl").arg("--user").args(args))
}

fn call(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} says: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

fn unit(command: &[&str], variables: &[(&str, String)]) -> String {
    let quoted = |text: &str| {
        format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('%', "%%"))
    };
    let start = Vec::from_iter(command.iter().map(|word| quoted(word))).join(" ");
    let environment: String =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    format!(
        "[Unit]\nDescription=spanknsave, the metering proxy for OpenCode\nStartLimitIntervalSec=0\n\n\
         [Service]\nExecStart={start}\n{environment}Restart=always\nRestartSec=2\n\n\
         [Install]\nWantedBy=default.target\n"
    )
}

fn agent(command: &[&str], variables: &[(&str, String)], log: &str) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let arguments: String = command.iter().map(|word| string(word)).collect();
    let environment: String =
        variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    let log = string(log);
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{arguments}</array>
  <key>EnvironmentVariables</key><dict>{environment}</dict>
  <key>StandardErrorPath</key>{log}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
</dict>
</plist>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_values_stay_text_in_both_definitions() {
        let (command, variables) =
            (["/my 项目/100%/a&b", "proxy"], [("HTTPS_PROXY", "http://u:\"%40<\n@p".to_owned())]);

        let unit = unit(&command, &variables);
        assert!(unit.contains("\nExecStart=\"/my 项目/100%%/a&b\" \"proxy\"\n"), "{unit}");
        assert!(unit.contains(r#"Environment="HTTPS_PROXY=http://u:\"%%40<\n@p""#), "{unit}");

        let agent = agent(&command, &variables, "log");
        assert!(agent.contains("<string>/my 项目/100%/a&amp;b</string>") && agent.contains("%40&lt;"), "{agent}");
    }
}

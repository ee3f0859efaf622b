//! A desktop notification, by way of the system's own program for them. The text is an argument, never code.

use std::env;
use std::process::Stdio;

use tokio::process::Command;

use super::TITLE;

/// Dropping the future ends the program.
pub async fn show(text: &str) {
    // Without a `PATH`, the C library would look in folders that the user never named.
    if env::var_os("PATH").is_some() && cfg!(unix) {
        let mut command = command(text);
        let _ =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).status().await;
    }
}

fn command(text: &str) -> Command {
    if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        let mut command = Command::new("osascript");
        command.args(["-e", script, TITLE, text]);
        command
    } else {
        // notify-send reads backslash escapes in the body, and the desktop reads markup.
        let body = text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mut command = Command::new("notify-send");
        command.args(["--app-name", TITLE, "--", TITLE, &body]);
        command
    }
}

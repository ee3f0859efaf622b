//! A network with nothing but loopback, for tests that run other people's programs.

use std::ffi::OsStr;
use std::process::{Command, Output};
use std::{env, thread};

use super::or_skip;

/// Set inside the namespace, to the path of the program under test.
const PROGRAM: &str = "SPANKNSAVE_TEST_OFFLINE";

/// Runs the calling test again in namespaces of its own, where `body` runs. Whatever it leaves running ends with it.
///
/// `find` runs outside, where it may download, and gives the program that `body` needs; `None` skips the test.
pub fn isolated(find: impl FnOnce() -> Option<String>, body: impl FnOnce(&OsStr)) {
    if let Some(program) = env::var_os(PROGRAM) {
        return body(&program);
    }
    let Some(program) = find() else { return };
    let Some(_) = or_skip(printed_by(unshare().arg("true")), "a network namespace (`unshare`, `ip`)") else { return };
    let mut inner = unshare();
    inner.arg(env::current_exe().unwrap()).env(PROGRAM, program);
    inner.args(["--exact", thread::current().name().unwrap(), "--include-ignored", "--nocapture"]);
    let report = stdout_of(inner.output().unwrap());
    assert!(report.contains(" 1 passed"), "{report}");
}

/// What a command prints, if it is installed and succeeds.
pub fn printed_by(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The output of a command that must have succeeded.
pub fn stdout_of(output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{}\n{stdout}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    stdout
}

fn unshare() -> Command {
    let mut command = Command::new("timeout");
    command
        .args(["--signal=KILL", "600", "unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"])
        .args(["sh", "-c", r#"ip link set lo up && "$@"; exit"#, "sh"]);
    command
}

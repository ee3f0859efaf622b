//! Runs a command as if we were not between it and its caller: signals reach it once, and its ending becomes ours.

use std::io;
use std::process::{Child, ExitCode, ExitStatus};

/// Call it only after the spawn, so that the child inherits what `nohup` and its like have set to be ignored.
#[cfg(unix)]
pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals = SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for origin in signals.wait() {
            // The terminal sends its keys to the child itself, and a second Ctrl-C means more than the first.
            let from_keyboard = matches!(origin.signal, SIGINT | SIGQUIT) && origin.process.is_none();
            if let Some(signal) =
                Signal::from_named_raw(origin.signal).filter(|_| origin.signal != SIGCHLD && !from_keyboard)
            {
                // The child may have just ended.
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

/// The console sends Ctrl-C to the child itself. We only have to outlive it.
#[cfg(not(unix))]
pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    signal_hook::flag::register(signal_hook::consts::SIGINT, Default::default())?;
    child.wait()
}

/// Does not return if a signal ended the child: a shell stops a loop only for a command that died of the interrupt.
pub fn end_like(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

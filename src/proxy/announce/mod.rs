//! Tells the user something without holding up a request: in the log, and as a toast or else on the desktop.

mod desktop;
mod toast;

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::services::Terms;
use crate::model::{Client, Mode, Severity, printable};

const TITLE: &str = "spanknsave";

/// For each of the two ways.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Announcer {
    /// From the command line of the OpenCode that this proxy was started for.
    pub opencode_port: OnceLock<u16>,
    last_toast: Mutex<Option<(Instant, Severity, String)>>,
    tasks: TaskTracker,
}

/// Where a session's user may be reached.
#[derive(Clone, Copy, Debug)]
pub struct Audience {
    toast_port: Option<u16>,
}

impl Default for Announcer {
    fn default() -> Self {
        let tasks = TaskTracker::new();
        // A closed tracker still takes tasks, and can be waited for whenever it is empty.
        tasks.close();
        Self { opencode_port: OnceLock::new(), last_toast: Mutex::default(), tasks }
    }
}

impl Announcer {
    /// `None` where the user wants nothing but the log.
    pub fn audience(&self, terms: &Terms) -> Option<Audience> {
        let Terms { origin, settings, .. } = terms;
        let port = self.opencode_port.get().copied().or(settings.opencode_port);
        let is_wanted = settings.notify && (settings.mode != Mode::Observe || terms.may_be_refused());
        let toast_port = port.filter(|_| origin.client == Client::OpenCode1);
        is_wanted.then_some(Audience { toast_port })
    }

    pub fn announce(&self, audience: Option<Audience>, severity: Severity, text: &str) {
        let text = printable(text);
        tracing::info!("{text}");
        let Some(Audience { toast_port }) = audience else { return };
        let toast = toast_port.map(|port| (port, self.below_last_toast(severity, &text)));
        self.in_background(async move {
            if let Some((port, (severity, text))) = toast
                && let Ok(Ok(())) = timeout(PATIENCE, toast::show(port, severity, &text)).await
            {
                return;
            }
            // Without a desktop there is still the log.
            let _ = timeout(PATIENCE, desktop::show(&text)).await;
        });
    }

    pub fn in_background(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.tasks.spawn_on(task, &runtime);
        }
    }

    pub async fn settle(&self) {
        self.tasks.wait().await;
    }

    /// A toast takes the place of the one before it, as when a finding follows a budget's warning by a moment.
    fn below_last_toast(&self, severity: Severity, text: &str) -> (Severity, String) {
        let last = self.last_toast.lock().replace((Instant::now(), severity, text.to_owned()));
        match last.filter(|(at, ..)| at.elapsed() < toast::SHOWN_FOR) {
            Some((_, was, earlier)) => (severity.max(was), format!("{earlier}\n\n{text}")),
            None => (severity, text.to_owned()),
        }
    }
}

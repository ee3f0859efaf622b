//! Tells the user something without holding up a request: in the log, and as a toast or else on the desktop.

mod desktop;
mod toast;

use std::sync::OnceLock;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::services::Terms;
use crate::model::{Client, Mode, Severity};
use crate::report::printable;

const TITLE: &str = "spanknsave";

/// For each of the two ways.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Announcer {
    /// From the command line of the OpenCode that this proxy was started for.
    pub opencode_port: OnceLock<u16>,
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
        Self { opencode_port: OnceLock::new(), tasks }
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
        self.in_background(async move {
            if let Some(port) = toast_port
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
}

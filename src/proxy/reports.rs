//! Has a session's report written, and its new findings announced, when it comes to rest.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::announce::{Announcer, Audience};
use crate::model::{RequestKind, RequestRecord, Stop};
use crate::report::{Reporter, announcement};

/// Requests that end close together share one report.
const PAUSE: Duration = Duration::from_millis(400);

/// A session that is left in the middle of a turn never comes to rest. Past this many, all are reported.
const MOST_UNREPORTED: usize = 256;

pub struct Reports {
    reporter: Reporter,
    announcer: Arc<Announcer>,
    unreported: Mutex<Unreported>,
    /// Held while reports are written.
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Unreported {
    sessions: HashMap<String, Entry>,
    is_scheduled: bool,
}

struct Entry {
    is_at_rest: bool,
    audience: Option<Audience>,
}

impl Reports {
    pub fn new(reporter: Reporter, announcer: Arc<Announcer>) -> Arc<Self> {
        Arc::new(Self { reporter, announcer, unreported: Mutex::default(), writing: tokio::sync::Mutex::default() })
    }

    pub fn note(self: &Arc<Self>, record: &RequestRecord, audience: Option<Audience>) {
        let unreported = &mut *self.unreported.lock();
        let entry = unreported.sessions.entry(record.session.clone()).or_insert(Entry { is_at_rest: true, audience });
        if record.kind == RequestKind::Step {
            *entry = Entry { is_at_rest: record.stop != Some(Stop::ToolCalls), audience };
        }
        if (entry.is_at_rest || unreported.sessions.len() > MOST_UNREPORTED)
            && !unreported.is_scheduled
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            unreported.is_scheduled = true;
            let this = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep(PAUSE).await;
                this.unreported.lock().is_scheduled = false;
                this.write_due().await;
            });
        }
    }

    pub async fn write_due(&self) {
        let is_crowded = self.unreported.lock().sessions.len() > MOST_UNREPORTED;
        self.write(|is_at_rest| is_at_rest || is_crowded).await;
    }

    pub async fn write_all(&self) {
        self.write(|_| true).await;
    }

    async fn write(&self, is_due: impl Fn(bool) -> bool) {
        let _writing = self.writing.lock().await;
        let due: Vec<_> = self.unreported.lock().sessions.extract_if(|_, entry| is_due(entry.is_at_rest)).collect();
        for (session, Entry { audience, .. }) in due {
            let reporter = self.reporter.clone();
            let news = tokio::task::spawn_blocking(move || reporter.session_idle(&session, Timestamp::now())).await;
            // The most important one interrupts the user, and the others are only logged.
            for (rank, finding) in news.unwrap_or_default().iter().enumerate() {
                self.announcer.announce(audience.filter(|_| rank == 0), finding.severity, &announcement(finding));
            }
        }
    }
}

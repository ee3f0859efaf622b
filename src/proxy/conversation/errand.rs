//! Makes a session's own calls when they fall due.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use super::Conversation;
use crate::model::{Ending, Outcome};
use crate::proxy::metering::peek;
use crate::proxy::services::Terms;
use crate::proxy::upstream::Upstream;
use crate::store::Switch;

/// Nobody waits for one of our calls, so nobody else would notice that it hangs.
const LONGEST_CALL: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Errands {
    waiting: Mutex<Option<Waiting>>,
    /// Held during a call.
    calling: Arc<tokio::sync::Mutex<()>>,
}

/// The last step, with its key. It is only ever in memory, and only while a call may follow.
struct Waiting {
    step: Arc<Step>,
    held: usize,
    timer: AbortHandle,
}

struct Step {
    terms: Arc<Terms>,
    upstream: Upstream,
    body: Vec<Bytes>,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.timer.abort();
    }
}

impl Errands {
    pub(super) fn footprint(&self) -> usize {
        self.waiting.lock().as_ref().map_or(0, |waiting| waiting.held)
    }
}

impl Conversation {
    /// Keeps a step that has just ended, if the session wants to make a call after it.
    pub fn await_errand(self: &Arc<Self>, terms: Arc<Terms>, upstream: Upstream, body: Vec<Bytes>, held: usize) {
        let Some(runtime) = self.wake_at().and_then(|_| tokio::runtime::Handle::try_current().ok()) else { return };
        let this = Arc::downgrade(self);
        let timer = runtime.spawn(async move {
            while let Some(due) = this.upgrade().and_then(|this| this.wake_at()) {
                tokio::time::sleep(due.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
                let Some(this) = this.upgrade() else { return };
                this.run_errand().await;
            }
        });
        // A pruned body's pieces would keep all of the client's alive.
        let sent = body.iter().map(Bytes::len).sum();
        let (body, held) = if sent < held / 2 { (vec![body.concat().into()], sent) } else { (body, held) };
        let step = Arc::new(Step { terms, upstream, body });
        *self.errands.waiting.lock() = Some(Waiting { step, held, timer: timer.abort_handle() });
    }

    /// Waits for a call under way, and makes the one that is due. A call is billed once sent, so it is never cancelled.
    pub async fn run_errand(self: &Arc<Self>) {
        let calling = self.errands.calling.clone().lock_owned().await;
        let step = self.errands.waiting.lock().as_ref().map(|waiting| waiting.step.clone());
        if let Some(step) = step.filter(|_| self.wake_at().is_some_and(|due| due <= Timestamp::now())) {
            let this = self.clone();
            let call = tokio::spawn(async move {
                this.call(&step).await;
                this.drop_finished_errand();
                drop(calling);
            });
            let _ = call.await;
        }
    }

    pub fn hear_from_sub_agent(&self) {
        self.core.lock().session.hear_from_sub_agent();
    }

    pub fn cancel_errand(&self) {
        self.errands.waiting.lock().take();
    }

    pub(super) fn drop_finished_errand(&self) {
        if self.wake_at().is_none() {
            self.cancel_errand();
        }
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.core.lock().session.wake_at()
    }

    async fn call(&self, step: &Step) {
        // The user may have changed the settings during the pause.
        let terms = Arc::new(self.services.terms(step.terms.origin.clone(), Timestamp::now()));
        let is_forgotten = self.services.store.is_switched(&terms.origin.session, Switch::Forgotten);
        if is_forgotten || self.services.reached_limit(&terms).await.is_some() {
            return self.cancel_errand();
        }
        let cx = self.services.context(&terms, Timestamp::now());
        let Some((body, flight)) = self.with_core(|core| core.session.own_call(&step.body.concat().into(), &cx)) else {
            return;
        };
        let exchange = async {
            let mut response = step.upstream.send(step.upstream.encode(body).ok()?).await.ok()?;
            Some(peek(terms.origin.dialect, &mut response).await)
        };
        let outcome = tokio::time::timeout(LONGEST_CALL, exchange).await.ok().flatten();
        self.finish(flight, &terms, &outcome.unwrap_or_else(|| Outcome::unanswered(Ending::UpstreamBroke)));
    }
}

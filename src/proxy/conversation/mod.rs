//! A live session: runs the IO-free core on each request, and performs what it asks for.

mod errand;
mod prepass;
mod storage;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::prepass::{Asked, Sifted};
use super::services::{Services, Terms};
use crate::config::Resolved;
use crate::model::{Failure, Outcome};
use crate::prune::Plan;
use crate::session::{Flight, Origin, Session};
use crate::store::{Secret, Switch};
use crate::wire::request::Scanner;

pub struct Conversation {
    services: Arc<Services>,
    core: Mutex<Core>,
    errands: errand::Errands,
}

#[derive(Default)]
struct Core {
    scanner: Scanner,
    /// Reads the bodies that hold commands, as the client sent them.
    prepass: Scanner,
    session: Session,
    storage: storage::Storage,
}

/// The body to send in place of the client's, if any.
pub type Edited = Option<Vec<Bytes>>;

pub enum Prepared {
    Ready(Arc<Terms>, Edited, Box<Flight>),
    /// The session is as it was. Prepare the request again if it is within these terms' budgets.
    Budgeted(Arc<Terms>),
    NotUnderstood,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Budgets {
    Unchecked,
    Checked,
}

impl Conversation {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, core: Mutex::default(), errands: errand::Errands::default() }
    }

    /// `None` for a body that has nothing to do with our commands.
    pub fn sift(&self, json: &Bytes, origin: &Origin) -> Option<Sifted> {
        let secret = Secret::read(&self.services.source.folders().state)?;
        self.with_core(|core| prepass::sift(&mut core.prepass, json, origin, &secret))
    }

    pub fn prepare(&self, json: &Bytes, mut origin: Origin, user: Arc<Resolved>, budgets: Budgets) -> Prepared {
        let (store, now) = (&self.services.store, Timestamp::now());
        if store.clear_switch(&origin.session, Switch::Forgotten).unwrap_or_default() {
            *self.core.lock() = Core::default();
        }
        let prepared = self.with_core(|Core { scanner, session, storage, .. }| {
            let request = scanner.scan(origin.dialect, json).ok()?;
            storage.catch_up(store, &origin.session, session, &request);
            origin.project = session.project(&request, origin.client);
            let terms = Arc::new(self.services.terms_under(user, origin, now));
            if budgets == Budgets::Unchecked && terms.may_be_refused() {
                return Some(Prepared::Budgeted(terms));
            }
            if store.clear_switch(&terms.origin.session, Switch::Cut).unwrap_or_default() {
                session.request_cut();
            }
            let cx = self.services.context(&terms, now);
            let forebears = session.may_be_a_fork(&request).then(|| store.plans_with_root(Plan::root_of(&request)));
            let proposal = session.propose(&request, &cx, forebears.and_then(Result::ok).unwrap_or_default());
            let (edited, flight) = storage.commit(store, session, &request, &cx, proposal);
            Some(Prepared::Ready(terms.clone(), edited, Box::new(flight)))
        });
        self.drop_finished_errand();
        prepared.unwrap_or(Prepared::NotUnderstood)
    }

    /// Another form of a request that the provider has refused. `flight` becomes that of the new attempt.
    pub fn prepare_again(&self, json: &Bytes, terms: &Terms, flight: &mut Flight, failure: Failure) -> Option<Edited> {
        let cx = self.services.context(terms, Timestamp::now());
        self.with_core(|Core { scanner, session, storage, .. }| {
            let request = scanner.scan(terms.origin.dialect, json).ok()?;
            let proposal = session.propose_again(&request, &cx, flight, failure)?;
            let (edited, next) = storage.commit(&self.services.store, session, &request, &cx, proposal);
            tracing::warn!(
                "{} refused a request of session {:?}; sending it in another form",
                cx.origin.provider,
                cx.origin.session
            );
            flight.give_way_to(next);
            Some(edited)
        })
    }

    pub fn finish(&self, flight: Flight, terms: &Arc<Terms>, outcome: &Outcome) {
        let cx = self.services.context(terms, Timestamp::now());
        let others = self.services.other_prices(terms, outcome);
        let finished =
            self.with_core(|core| Some((core.session.finish(flight, outcome, &others, &cx), core.session.state())));
        if let Some((record, state)) = finished {
            if terms.settings.enabled {
                self.services.store.save_state(&terms.origin.session, state);
            }
            self.services.record(terms, record);
        }
    }

    /// Roughly the bytes of memory that it holds.
    pub fn footprint(&self) -> usize {
        let core = self.core.lock();
        core.scanner.footprint() + core.prepass.footprint() + core.session.footprint() + self.errands.footprint()
    }

    /// A fault of ours must not cost the user a turn: the request goes on, and the session is read from the store again.
    fn with_core<T>(&self, work: impl FnOnce(&mut Core) -> Option<T>) -> Option<T> {
        let mut core = self.core.lock();
        catch_unwind(AssertUnwindSafe(|| work(&mut core))).unwrap_or_else(|_| {
            *core = Core::default();
            None
        })
    }
}

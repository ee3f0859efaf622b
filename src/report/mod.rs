//! Views of the ledger. Each is serialisable data, with a `page` method that lays it out as text.
//! `html` lays the same data out for a browser.

mod bill;
pub mod context;
pub mod file;
mod findings;
pub mod html;
mod metrics;
mod page;
pub mod patch;
pub mod plan;
mod project;
mod reporter;
pub mod session;
pub mod usage;
mod viewer;

pub use bill::{Bill, Levers, TokenCounts};
pub(crate) use bill::{or_unknown, signed};
pub use findings::announcement;
pub(crate) use findings::list as list_findings;
pub use metrics::Metrics;
pub use page::Page;
pub(crate) use page::{local_time, percentage, shortened};
pub use project::ProjectFindings;
pub use reporter::{Reporter, Review};
pub use session::Report;
pub use viewer::{NOTHING_RECORDED, Project, Viewer};

//! Chooses the edits to a request. No IO.
//!
//! [`decide`] asks `select` which parts could go and `timing` whether that pays yet; `layout` then makes the edits and
//! their notices. `docs/pruning.md` explains the rules.

pub mod archive;
mod cap;
mod decide;
mod deletion;
mod draft;
mod fit;
mod keep;
mod layout;
mod names;
mod notice;
mod outline;
mod plan;
mod scale;
mod scene;
mod select;
mod shorten;
mod timing;

pub use cap::{cap_results, output_limit};
pub use decide::{DeepCut, Demand, coming_deep_cut, decide};
pub use draft::intact_weight;
pub use fit::{flattened, squeeze, stubs_only, without_reasoning};
pub use outline::{Call, Outline, Step};
pub use plan::Plan;
pub use scale::Scale;
pub use scene::{Cache, Resumes, Scene, Window};
pub use timing::markers;

//! Layered settings, what is known of models, and where our files live.

mod document;
mod file;
mod folders;
pub mod jsonc;
mod key;
mod layer;
mod merge;
mod problem;
mod project;
mod source;

pub use folders::Folders;
pub use key::{Key, schema};
pub use merge::{Origin, Resolved};
pub use problem::{Problem, Severity};
pub use source::{Overrides, Source};

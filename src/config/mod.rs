//! Layered settings, what is known of models, and where our files live.

mod document;
mod edit;
mod file;
mod folders;
pub mod jsonc;
mod key;
mod last_good;
mod layer;
mod merge;
mod models;
mod opencode_files;
mod problem;
mod project;
mod source;
#[cfg(test)]
mod tests;
mod values;

pub use edit::{Rights, Target};
pub use folders::Folders;
pub use key::{Key, schema};
pub use merge::{Origin, Resolved};
pub use opencode_files::{ConfigFile, Configs};
pub use problem::{Problem, Severity};
pub use project::project_of;
pub use source::{Overrides, Source};
pub use values::check_base_url;

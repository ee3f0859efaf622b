//! Layered settings, and where our files live.

mod folders;

pub use folders::Folders;

//! Putting the proxy between OpenCode and its providers, for one command or for good, and taking it out again.
//!
//! `survey` finds what the user has, `routing` decides what we can carry, and `additions` says what OpenCode's config
//! needs for that. `run` hands those additions to one command, and `setup` writes them to files.

mod additions;
mod child;
mod outgrown;
mod peer;
mod rivals;
mod routing;
pub mod run;
pub mod setup;
pub mod status;
mod summary;
mod survey;

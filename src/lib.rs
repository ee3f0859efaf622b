//! A proxy between the OpenCode coding agent and its model provider. `docs/requests.md` follows one request through
//! these modules.

pub mod adopt;
pub mod cli;
pub mod config;
pub mod control;
pub mod detect;
pub mod model;
pub mod opencode;
pub mod proxy;
pub mod prune;
pub mod replay;
pub mod report;
pub mod session;
pub mod store;
pub mod wire;

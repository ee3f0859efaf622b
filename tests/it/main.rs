//! Black-box tests: the real binary, real sockets and mock providers, a file for each topic.

mod clients;
mod config;
mod context;
mod distribution;
mod findings;
mod forwarding;
mod lifecycle;
mod limits;
mod networks;
mod opencode;
mod patch;
mod real_adoption;
mod refusals;
mod reports;
mod run;
mod setup;
mod store;
mod streams;
pub mod support;
mod usage;

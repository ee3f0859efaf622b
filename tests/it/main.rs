//! Black-box tests: the real binary, real sockets and mock providers, a file for each topic.

mod budgets;
mod clients;
mod commands;
mod config;
mod context;
mod distribution;
mod findings;
mod forwarding;
mod lifecycle;
mod limits;
mod networks;
mod notifications;
mod opencode;
mod patch;
mod plan;
mod pruning;
mod real_adoption;
mod refusals;
mod replay;
mod reports;
mod run;
mod setup;
mod store;
mod streams;
pub mod support;
mod survival;
mod usage;

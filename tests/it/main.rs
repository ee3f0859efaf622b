//! Black-box tests: the real binary, real sockets and mock providers, a file for each topic.

mod clients;
mod config;
mod forwarding;
mod lifecycle;
mod limits;
mod networks;
mod opencode;
mod real_adoption;
mod refusals;
mod run;
mod setup;
mod streams;
pub mod support;

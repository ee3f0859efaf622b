//! Black-box tests: the real binary, real sockets and mock providers, a file for each topic.

mod config;
mod forwarding;
mod lifecycle;
mod limits;
mod networks;
mod refusals;
mod streams;
pub mod support;

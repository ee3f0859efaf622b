//! Black-box tests: the real binary, real sockets and mock providers, a file for each topic.

mod config;
mod forwarding;
pub mod support;

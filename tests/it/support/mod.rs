//! The harness that every test shares. Its calls block, so a test is a plain function.
//!
//! A test makes an [`Upstream`] and a [`Home`] whose settings point at it, starts a [`Proxy`] there, and sends calls.

pub mod acp;
mod agent;
mod browser;
pub mod chat;
mod client;
mod clock;
pub mod history;
mod home;
mod host;
pub mod model;
mod namespace;
pub mod opencode;
mod promises;
mod proxy;
mod raw;
mod samples;
pub mod strict;
mod upstream;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

pub use agent::{Agent, Setup};
pub use browser::Browser;
pub use client::{Call, Response, Stream};
pub use clock::Clock;
pub use home::Home;
pub use host::Host;
pub use namespace::{isolated, printed_by, stdout_of};
pub use proxy::Proxy;
pub use raw::Raw;
pub use samples::{ANSWER, FIRST_EVENT, QUESTION};
use tokio::runtime::Runtime;
pub use upstream::{Answer, Feed, Received, Upstream};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs the mocks and the clients' connections.
pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Waits for `future`, and fails the test in place of hanging.
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("waited too long")
}

/// A file or folder of the outside data in `../shared`. `None` means that the test is to be skipped.
pub fn shared(path: &str) -> Option<PathBuf> {
    or_skip(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path).canonicalize().ok(),
        &format!("../shared/{path}"),
    )
}

/// Says that a test is skipped for want of `what`, or fails it where all tests must run.
pub fn or_skip<T>(found: Option<T>, what: &str) -> Option<T> {
    if found.is_none() {
        assert!(std::env::var_os("SPANKNSAVE_FULL_TESTS").is_none(), "{what} is missing");
        let note = format!("skipped {}: {what} is missing\n", std::thread::current().name().unwrap_or("a test"));
        // The test runner would hide what `eprintln!` prints.
        io::stderr().write_all(note.as_bytes()).unwrap();
    }
    found
}

//! Keeps a trouble that lasts, such as a full disk, from filling the log.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const QUIET: Duration = Duration::from_mins(10);

/// In that time, whatever they say.
const MOST_WARNINGS: usize = 32;

/// Logs a warning, unless it was logged lately.
pub fn warn_seldom(message: String) {
    static RECENT: Mutex<VecDeque<(Instant, String)>> = Mutex::new(VecDeque::new());
    let mut recent = RECENT.lock();
    recent.retain(|(at, _)| at.elapsed() < QUIET);
    if recent.len() < MOST_WARNINGS && recent.iter().all(|(_, earlier)| *earlier != message) {
        tracing::warn!("{message}");
        recent.push_back((Instant::now(), message));
    }
}

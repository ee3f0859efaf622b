//! The dashboard, the exported pages and the metrics.

mod access;
mod browser;
mod exports;
mod metrics;
mod pages;

use rusqlite::Connection;

use crate::support::{Home, Proxy, Response};

/// Markup, a quote of each kind, and what would end a query's value.
const AWKWARD: &str = r#"<img src=x onerror="alert(1)">'&#?/"#;

impl Proxy {
    fn dashboard_url(&self) -> String {
        self.home.stdout(&["dashboard", "--print-url"]).trim().to_owned()
    }

    /// With the secret.
    fn dashboard_path(&self) -> String {
        self.dashboard_url().strip_prefix(&self.url("")).unwrap().to_owned()
    }

    /// `query` starts with `&`.
    fn dashboard(&self, query: &str) -> Response {
        self.get(&(self.dashboard_path() + query)).send()
    }
}

impl Home {
    /// Gives a session a title in OpenCode's history.
    fn entitle(&self, session: &str, title: &str) {
        let history = Connection::open(self.folder(".local/share/opencode").join("opencode.db")).unwrap();
        history.execute("CREATE TABLE IF NOT EXISTS session (id TEXT, title TEXT)", []).unwrap();
        history.execute("INSERT INTO session VALUES (?, ?)", [session, title]).unwrap();
    }
}

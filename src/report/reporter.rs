//! What the proxy does when a session comes to rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Report;
use super::file::Places;
use crate::config::Source;
use crate::detect;
use crate::model::{Digest, EstimatedTokens, Finding, Mode, Pruning, RequestRecord, Settings, Severity};
use crate::store::{SessionEntry, Store, warn_seldom};

/// A finding is announced again when it has grown by this factor.
const WORSE: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Reporter {
    store: Store,
    source: Arc<Source>,
    /// Keeps an older report of a session from replacing a newer one.
    turn: Arc<Mutex<()>>,
}

/// What the ledger keeps of a session's last report, for views across sessions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub findings: Vec<Finding>,
    /// The tools that it or its sub-agents called.
    pub called: BTreeSet<String>,
    /// The newest of its own requests that was reviewed.
    up_to: Option<Timestamp>,
    /// The settings that the findings rest on.
    #[serde(default)]
    judged_by: Digest,
    /// By code and subject.
    announced: BTreeMap<String, (Severity, EstimatedTokens)>,
    announced_at: Option<Timestamp>,
}

impl Reporter {
    pub fn new(store: Store, source: Arc<Source>) -> Self {
        if let Some(file) = source.overrides().file.as_ref().and_then(|file| std::path::absolute(file).ok()) {
            store.set_config(&file);
        }
        Self { store, source, turn: Arc::default() }
    }

    /// Writes the session's report, and gives the findings to announce, most important first: see [`super::announcement`].
    ///
    /// Blocks on the disk. A failure is logged, and gives no findings.
    pub fn session_idle(&self, session: &str, now: Timestamp) -> Vec<Finding> {
        let _turn = self.turn.lock();
        self.report(session, now).unwrap_or_else(|error| {
            warn_seldom(format!("no report was written: {error:#}"));
            Vec::new()
        })
    }

    fn report(&self, session: &str, now: Timestamp) -> anyhow::Result<Vec<Finding>> {
        self.store.flush();
        let Some(entry) = self.store.session(session)? else { return Ok(Vec::new()) };
        let (records, project) = (self.store.records(session)?, entry.project.as_deref());
        let settings = self.source.settings(project, now);
        let report = Report::of(session, &records, &settings, now);
        Places { project, settings: &settings, fallback: &self.store.reports_folder() }.write(&report)?;
        Ok(self.store.revise_review(session, |review: &mut Review| {
            review.update(report, &records, &settings);
            review.take_news(&settings, now)
        })?)
    }
}

impl Review {
    pub(super) fn is_current(&self, session: &SessionEntry, settings: &Settings) -> bool {
        self.up_to >= Some(session.last_at) && self.judged_by == yardstick(settings)
    }

    pub(super) fn update(&mut self, report: Report, records: &[RequestRecord], settings: &Settings) {
        self.called = records.iter().flat_map(|record| &record.calls).map(|call| call.tool.clone()).collect();
        (self.findings, self.up_to) = (report.findings, report.summary.last_request_at);
        self.judged_by = yardstick(settings);
    }

    /// What was announced stays as it is.
    pub(super) fn take_findings(&mut self, newer: &Self) {
        *self =
            Self { announced: std::mem::take(&mut self.announced), announced_at: self.announced_at, ..newer.clone() };
    }

    /// A minor finding is no news. News that the cooldown holds back is still news the next time.
    fn take_news(&mut self, settings: &Settings, now: Timestamp) -> Vec<Finding> {
        let name = |finding: &Finding| format!("{} {}", finding.code, finding.subject.as_deref().unwrap_or_default());
        let current: Vec<_> = detect::merge(&self.findings)
            .into_iter()
            .filter(|merged| !merged.minor)
            .map(|merged| merged.worst)
            .collect();
        self.announced.retain(|announced, _| current.iter().any(|finding| name(finding) == *announced));
        let cooling = self.announced_at.is_some_and(|at| now.duration_since(at).abs() < settings.toast_cooldown);
        if cooling || !settings.notify || settings.mode == Mode::Observe {
            return Vec::new();
        }
        let mut news = Vec::new();
        for finding in current {
            let (severity, tokens) = (finding.severity, finding.estimated_savings_tokens.unwrap_or_default());
            let is_worse = |&(was, had): &(_, EstimatedTokens)| severity > was || tokens > had.scaled(WORSE);
            if self.announced.get(&name(&finding)).is_none_or(is_worse) {
                self.announced.insert(name(&finding), (severity, tokens));
                self.announced_at = Some(now);
                news.push(finding);
            }
        }
        news
    }
}

/// Of the settings that detectors read. They take the mode from the records.
fn yardstick(settings: &Settings) -> Digest {
    let Settings { thresholds, caps, keep_cache_warm, pruning, .. } = settings;
    let Pruning { enabled, automatic, preset, .. } = pruning;
    Digest::of([json!([thresholds, caps, keep_cache_warm, enabled, automatic, preset]).to_string()])
}

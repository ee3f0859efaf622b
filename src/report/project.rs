//! Findings across sessions.

use std::collections::HashMap;

use serde::Serialize;

use super::{Bill, Page, Report, Review, Viewer, findings};
use crate::detect::{self, Merged, count};
use crate::model::{Code, Finding, SettingChange, Totals};
use crate::store::{self, SessionEntry};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectFindings {
    pub project: String,
    /// Sub-agents are not counted, though their findings and costs are.
    pub sessions: usize,
    pub bill: Bill,
    /// The costliest first.
    pub findings: Vec<Merged>,
}

impl ProjectFindings {
    pub fn of(project: String, sessions: usize, totals: &Totals, reviews: &[Review]) -> Self {
        let standing = reviews.iter().flat_map(|review| &review.findings).filter_map(|it| across_sessions(it, reviews));
        Self { project, sessions, bill: totals.into(), findings: detect::merge(&standing.collect::<Vec<_>>()) }
    }

    pub fn page(&self) -> Page {
        let mut page = Page::default();
        page.heading(format!("Project {}", self.project));
        page.aside(
            0,
            format!("{}, {}", count(self.sessions, "session"), count(self.bill.requests as usize, "request")),
        );
        page.heading("Bill");
        self.bill.write_amounts(&mut page);
        self.bill.write_caveats(&mut page);
        findings::write(&mut page, &self.findings, "spanknsave patch");
        page
    }
}

impl Review {
    /// The stored review of each session, or a new one where the session has gone on or the settings have changed.
    pub fn of_each(viewer: &Viewer, sessions: &[SessionEntry]) -> store::Result<Vec<Self>> {
        let store = &viewer.store;
        let mut stored = store.reviews::<Self>(sessions.iter().map(|session| session.id.as_str()))?;
        let (mut by_place, mut keeps) = (HashMap::new(), true);
        let current = |session: &SessionEntry| {
            let place = (session.config.clone(), session.project.clone());
            let settings = &*by_place.entry(place).or_insert_with(|| viewer.settings(session));
            let mut review = stored.remove(session.id.as_str()).unwrap_or_default();
            if !review.is_current(session, settings) {
                let records = store.records(&session.id)?;
                review.update(Report::of(&session.id, &records, settings, session.last_at), &records, settings);
                // A ledger that cannot be written costs only time.
                keeps =
                    keeps && store.revise_review(&session.id, |kept: &mut Self| kept.take_findings(&review)).is_ok();
            }
            Ok(review)
        };
        sessions.iter().map(current).collect()
    }

    pub fn calls_any<'a>(&self, mut tools: impl Iterator<Item = &'a String>) -> bool {
        tools.any(|tool| self.called.contains(tool))
    }
}

/// A full context is a matter of one session's moment, and tools that another session called are not unused.
fn across_sessions(finding: &Finding, reviews: &[Review]) -> Option<Finding> {
    let needed = match &finding.proposed_patch.setting {
        Some(SettingChange::DisableTools(tools)) => {
            reviews.iter().any(|review| review.calls_any(tools.iter().map(|(name, _)| name)))
        }
        _ => false,
    };
    let mut finding = finding.clone();
    finding.proposed_patch.setting.take_if(|_| needed);
    (finding.code != Code::ContextPressure && !(needed && finding.code == Code::UnusedTools)).then_some(finding)
}

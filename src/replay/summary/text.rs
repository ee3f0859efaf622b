//! A replay's summary in words.

use std::cmp::Reverse;

use jiff::tz::TimeZone;

use super::{Estimate, Figures, SessionSummary, Summary};
use crate::detect::count;
use crate::model::{Dollars, NanoUsd};
use crate::report::{Page, list_findings, local_time, or_unknown, percentage, shortened, signed};

const MOST_SESSIONS: usize = 10;
const MOST_FINDINGS: usize = 5;

impl Summary {
    pub fn page(&self, zone: &TimeZone) -> Page {
        let mut page = Page::default();
        let replayed = match self.sessions.as_slice() {
            [SessionSummary { title: Some(title), .. }] => format!("\"{}\"", shortened(title, 60)),
            sessions => count(sessions.len(), "session"),
        };
        page.heading(format!("Replay of {replayed}: {}", count(self.total.requests, "request")));
        self.write_bills(&mut page);
        if self.sessions.len() > 1 {
            self.write_sessions(&mut page, zone);
        }
        let major: Vec<_> = self.findings.iter().filter(|it| !it.minor).take(MOST_FINDINGS).cloned().collect();
        list_findings(&mut page, if major.is_empty() { &self.findings } else { &major });
        page
    }

    fn write_bills(&self, page: &mut Page) {
        let Figures { tokens, api_equivalent_cost: recorded, without_us, .. } = &self.total;
        let prompt = tokens.input + tokens.cache_read + tokens.cache_write;
        let simulated = |label: String, estimate: &Estimate| {
            vec![label, format!("~{}", estimate.prompt_tokens), estimated(estimate.cost)]
        };
        let mut rows = vec![
            vec!["Recorded".into(), prompt.to_string(), or_unknown(*recorded)],
            simulated("Simulated without spanknsave".into(), without_us),
        ];
        for under in &self.total.presets {
            let mut row = simulated(format!("Enforce mode, preset {}", under.preset), &under.estimate);
            row.extend([estimated(under.saved), under.saved_share.map(percentage).unwrap_or_default()]);
            row.extend((under.preset == self.preset).then(|| "your preset".into()));
            rows.push(row);
        }
        page.gap();
        page.table("<>>>><", &["", "Prompt tokens", "Bill", "Saved"], rows);
        page.gap();
        self.caveats().iter().for_each(|caveat| page.aside(2, caveat));
    }

    pub(super) fn caveats(&self) -> Vec<String> {
        let Figures { cost: Dollars(stored), api_equivalent_cost: recorded, .. } = &self.total;
        let mut caveats = Vec::new();
        if let Some(model) = &self.supposed_model {
            caveats.push(format!("The simulations suppose that {model} answered every request."));
        }
        if let Some(unstored) = recorded.map(|Dollars(all)| all - *stored).filter(|&rest| rest > NanoUsd::ZERO) {
            caveats.push(format!("{unstored} of the recorded bill is API-equivalent: OpenCode stored no cost for it, as under a subscription."));
        }
        if self.total.unpriced_requests > 0 && self.supposed_model.is_none() {
            let requests = count(self.total.unpriced_requests as usize, "request");
            caveats.push(format!(
                "Not in the bills: {requests} with no known price. Set one under \"models\", or use --model."
            ));
        }
        caveats.push(
            "~ marks an estimate. Savings are net of cache rewrites and of spanknsave's own calls. The model's \
            answers are the recorded ones, so a replay shows cost, not whether the work would have gone as well."
                .into(),
        );
        caveats
    }

    fn write_sessions(&self, page: &mut Page, zone: &TimeZone) {
        let mut sessions: Vec<_> = self.sessions.iter().collect();
        sessions.sort_by_key(|it| Reverse((it.figures.without_us.cost, it.figures.without_us.prompt_tokens)));
        let row = |session: &&SessionSummary| {
            let under = session.figures.presets.iter().find(|under| under.preset == self.preset);
            vec![
                shortened(session.title.as_ref().unwrap_or(&session.key), 40),
                session.started_at.map(|at| local_time(at, zone)).unwrap_or_default(),
                session.figures.requests.to_string(),
                or_unknown(session.figures.api_equivalent_cost),
                estimated(under.and_then(|under| under.saved)),
                under.and_then(|under| under.saved_share).map(percentage).unwrap_or_default(),
            ]
        };
        page.heading(if sessions.len() > MOST_SESSIONS { "Costliest sessions" } else { "Sessions" });
        let header = ["Session", "Started", "Requests", "Recorded", "Saved", ""];
        page.table("<<>>>>", &header, sessions.iter().take(MOST_SESSIONS).map(row));
    }
}

fn estimated(amount: Option<Dollars>) -> String {
    amount.map_or_else(|| "unknown".into(), |Dollars(amount)| signed(amount))
}

//! A session's report as text.

use jiff::tz::TimeZone;

use super::{Achieved, Report, Summary};
use crate::detect::{self, count};
use crate::model::Dollars;
use crate::report::page::{local_time, percentage};
use crate::report::{Page, TokenCounts, findings};

impl Report {
    /// `title` is OpenCode's name for the session.
    pub fn page(&self, title: Option<&str>, zone: &TimeZone) -> Page {
        let mut page = Page::default();
        self.write_header(&mut page, title, zone);

        page.heading("Bill");
        self.bill.write_amounts(&mut page);
        self.bill.write_caveats(&mut page);
        if !self.sub_agents.is_empty() {
            let cost = detect::known_sum(self.sub_agents.iter().map(|agent| agent.cost.map(|Dollars(cost)| cost)));
            let cost = cost.map(|cost| format!(", {cost}")).unwrap_or_default();
            page.aside(2, format!("Includes {}{cost}.", count(self.sub_agents.len(), "sub-agent")));
        }

        page.heading("Work");
        page.table("<<", &[], self.work().into_iter().map(|(label, text)| vec![label.to_owned(), text]));

        if !self.notes.is_empty() {
            page.heading("Notes");
        }
        for note in &self.notes {
            page.text(2, format!("{}: {}.", count(note.requests, "request"), note.text));
        }
        let patch = format!("spanknsave patch {}", self.summary.session_id);
        findings::write(&mut page, &detect::merge(&self.findings), &patch);
        page
    }

    fn write_header(&self, page: &mut Page, title: Option<&str>, zone: &TimeZone) {
        let summary = &self.summary;
        page.heading(format!(
            "Session {}{}",
            summary.session_id,
            title.map(|it| format!(": {it}")).unwrap_or_default()
        ));
        let mode = format!("{} mode", self.plugin.mode);
        let parent = summary.parent_session_id.as_ref().map(|parent| format!("sub-agent of {parent}"));
        let last = summary.last_request_at.map(|at| format!("last active {}", local_time(at, zone)));
        let place: Vec<_> = summary.project.iter().chain(&parent).map(String::as_str).collect();
        let about: Vec<_> =
            summary.models.iter().map(String::as_str).chain([mode.as_str()]).chain(last.as_deref()).collect();
        for line in [place, about].iter().filter(|line| !line.is_empty()) {
            page.aside(0, line.join(", "));
        }
    }

    fn work(&self) -> Vec<(&'static str, String)> {
        let Summary { latest_context_tokens: size, tool_calls, files_changed, compactions, .. } = self.summary;
        let TokenCounts { input, cache_read, cache_write, output, reasoning } = self.summary.cumulative.tokens;
        let limit = self.summary.context_limit.zip(self.summary.context_percent);
        let limit = limit.map(|(limit, percent)| format!(" of {limit} ({percent}%)")).unwrap_or_default();
        let hits = self.bill.cache_hit_rate.map(|rate| format!(" ({})", percentage(rate))).unwrap_or_default();
        let activity = counts(&[
            (self.bill.requests as usize, "request"),
            (tool_calls, "tool call"),
            (files_changed, "changed file"),
            (compactions, "compaction"),
        ]);
        let thinking = if reasoning.0 > 0 { format!(", of which {reasoning} reasoning") } else { String::new() };
        let mut rows = vec![
            ("Activity", activity),
            ("Context now", format!("{size} tokens{limit}")),
            (
                "Tokens in",
                format!("{cache_read} read from the cache{hits}, {cache_write} written to it, {input} uncached"),
            ),
            ("Tokens out", format!("{}{thinking}", output + reasoning)),
        ];
        let Achieved { capped_results, cuts, left_out_tokens, .. } = self.achieved;
        if capped_results + cuts > 0 {
            let edits = counts(&[(cuts, "cut"), (capped_results, "capped result")]);
            rows.push(("Left out now", format!("{left_out_tokens} tokens ({edits})")));
        }
        rows
    }
}

/// Those that are not zero, as a list.
fn counts(things: &[(usize, &str)]) -> String {
    let present = things.iter().filter(|(number, _)| *number > 0);
    present.map(|&(number, noun)| count(number, noun)).collect::<Vec<_>>().join(", ")
}

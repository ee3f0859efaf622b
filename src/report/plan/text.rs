//! A session's plan as text.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::{CutReport, PlanReport, Removed};
use crate::detect::count;
use crate::model::{CutReason, Dollars, EstimatedTokens, Mode, NanoUsd};
use crate::report::Page;
use crate::report::bill::estimate;
use crate::report::page::local_time;

/// What fits on a screen. The JSON has them all.
const MOST_CUTS: usize = 8;

impl PlanReport {
    /// `title` is OpenCode's name for the session.
    pub fn page(&self, title: Option<&str>, zone: &TimeZone) -> Page {
        let mut page = Page::default();
        page.heading(format!("Session {}{}", self.session_id, title.map(|it| format!(": {it}")).unwrap_or_default()));
        page.aside(0, self.state());
        page.heading("Bill");
        self.bill.write_amounts(&mut page);

        let (caps, cuts): (Vec<_>, Vec<_>) = self.cuts.iter().partition(|cut| cut.reason == CutReason::Cap);
        let older = cuts.len().saturating_sub(MOST_CUTS);
        if older > 0 {
            page.gap();
            page.aside(0, format!("`spanknsave plan --json` also has the {}.", count(older, "earlier cut")));
        }
        for (number, cut) in (1..).zip(cuts).skip(older) {
            let ended = if cut.in_force { "" } else { " (no longer in force)" };
            page.heading(format!("Cut {number}, {}{ended}", local_time(cut.at, zone)));
            cut.write(&mut page);
        }
        if let Some(caps) = describe_caps(&caps) {
            page.heading("Caps");
            page.text(2, caps);
        }

        let folders: BTreeSet<_> = self.cuts.iter().filter_map(|cut| cut.archive.as_ref()).collect();
        if !folders.is_empty() {
            page.heading("The removed text is kept in");
        }
        folders.into_iter().for_each(|folder| page.text(2, folder.display()));
        page
    }

    pub(in crate::report) fn state(&self) -> String {
        match (self.left_out_tokens, self.mode) {
            (EstimatedTokens(1..), _) => format!("{} tokens are left out of each request.", self.left_out_tokens),
            (_, Some(Mode::Enforce)) => "Nothing is left out of its requests now.".to_owned(),
            _ => "Nothing is left out of its requests: only enforce mode prunes.".to_owned(),
        }
    }
}

impl CutReport {
    fn write(&self, page: &mut Page) {
        page.text(2, format!("Made because {}.", self.reason.describe()));
        page.text(
            2,
            format!("The prompt went from {} to {} tokens, notices included.", self.tokens_before, self.tokens_after),
        );
        let calls = Some(self.removed_calls).filter(|&calls| calls > 0);
        let calls = calls.map(|calls| format!(", with {}", count(calls, "tool result"))).unwrap_or_default();
        page.text(2, format!("Tokens removed{calls}:"));
        let row = |it: &Removed| vec![format!("  {}", it.stage.describe()), it.tokens.to_string()];
        page.table("<>", &[], self.removed.iter().map(row));
        page.text(2, self.verdict());
    }

    fn verdict(&self) -> String {
        let (Some(Dollars(price)), Some(Dollars(each)), Some(Dollars(net))) =
            (self.price, self.saves_per_request, self.net)
        else {
            return format!("{} cached tokens were written again. The price is unknown.", self.rewritten_tokens);
        };
        let cost = match price {
            NanoUsd(1..) => format!("Writing the cache again cost {}", estimate(price)),
            _ => "It cost nothing".to_owned(),
        };
        let requests = count(self.requests, "request");
        let outcome = match net {
            NanoUsd(0..) => format!("It has paid: {} ahead after {requests}", estimate(net)),
            _ if self.in_force && each.0 > 0 => {
                let to_go = count((-net.as_f64() / each.as_f64()).ceil() as usize, "more request");
                format!("It has not paid yet: {} behind, which takes {to_go}", estimate(-net))
            }
            _ => format!("It did not pay: {} lost after {requests}", estimate(-net)),
        };
        format!("{cost}, and each request saves {}. {outcome}.", estimate(each))
    }
}

/// `None` without any. What they saved is in the bill, which has measured usage to go by.
pub(in crate::report) fn describe_caps(caps: &[&CutReport]) -> Option<String> {
    if caps.is_empty() {
        return None;
    }
    let tokens: EstimatedTokens = caps.iter().map(|cap| cap.tokens_before - cap.tokens_after).sum();
    let steps = count(caps.len(), "step");
    Some(format!("In {steps}, oversized tool results were cut by {tokens} tokens."))
}

//! Totals as a table, or as CSV.

use std::io;

use jiff::tz::TimeZone;

use super::{Grouping, Row, Usage};
use crate::model::{Dollars, Tokens, printable};
use crate::report::bill::{or_unknown, signed};
use crate::report::page::{local_time, percentage, shortened};
use crate::report::{Bill, Page, TokenCounts};

const LONGEST_KEY: usize = 60;

impl Usage {
    /// Shows the newest or costliest `most` rows. The total is of all of them.
    pub fn page(&self, most: usize, zone: &TimeZone) -> Page {
        let (mut page, total) = (Page::default(), Row::new("Total".into(), &self.total));
        let hidden = self.rows.len().saturating_sub(most);
        let costliest_first = matches!(self.by, Grouping::Project | Grouping::Model);
        let shown = if costliest_first { &self.rows[..self.rows.len() - hidden] } else { &self.rows[hidden..] };
        let (key, suggests) = (format!("{:?}", self.by), total.bill.would_save.is_some());
        let mut header = vec![key.as_str(), "Requests", "Tokens in", "Cached", "Tokens out", "Cost", "Saved"];
        header.extend(suggests.then_some("Would save"));
        header.extend((self.by == Grouping::Session).then_some("Last active"));
        let cells = |row: &Row| {
            let (TokenCounts { input, cache_read, cache_write, output, .. }, bill) = (row.tokens, &row.bill);
            let saving =
                |amount: Option<Dollars>| amount.filter(|it| it.0.0 != 0).map_or("-".into(), |it| signed(it.0));
            let partly_priced = bill.cost.is_some() && bill.unpriced_requests > 0;
            let mut cells = vec![
                shortened(&row.key, LONGEST_KEY),
                Tokens(bill.requests).to_string(),
                (input + cache_read + cache_write).to_string(),
                bill.cache_hit_rate.map_or("-".into(), percentage),
                output.to_string(),
                format!("{}{}", if partly_priced { ">" } else { "" }, or_unknown(bill.cost)),
                saving(bill.saved),
            ];
            cells.extend(suggests.then(|| saving(bill.would_save)));
            cells.extend(row.session.as_ref().map(|session| local_time(session.last_request_at, zone)));
            cells
        };
        page.table("<>>>>>>>>", &header, shown.iter().chain([&total]).map(cells));
        if hidden > 0 {
            page.aside(2, format!("The total includes {hidden} more; --all shows them."));
        }
        if self.total.saved != Default::default() || suggests {
            page.gap();
            total.bill.write_amounts(&mut page);
        }
        total.bill.write_caveats(&mut page);
        page
    }

    /// An unknown amount is an empty cell.
    pub fn write_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record([
            "key",
            "requests",
            "input",
            "cacheRead",
            "cacheWrite",
            "output",
            "reasoning",
            "cost",
            "saved",
            "wouldSave",
            "apiEquivalentCost",
            "unpricedRequests",
            "cacheHitRate",
        ])?;
        for Row { key, tokens, bill, .. } in &self.rows {
            let TokenCounts { input, cache_read, cache_write, output, reasoning } = *tokens;
            let Bill {
                requests, cost, saved, would_save, api_equivalent_cost, unpriced_requests, cache_hit_rate, ..
            } = *bill;
            csv.serialize((
                (inert(key), requests),
                (input, cache_read, cache_write, output, reasoning),
                (cost, saved, would_save, api_equivalent_cost, unpriced_requests, cache_hit_rate),
            ))?;
        }
        out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let quote = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{quote}{}", printable(text))
}

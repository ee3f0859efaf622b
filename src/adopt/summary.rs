//! The few lines that end a `run`.

use jiff::Timestamp;

use super::outgrown;
use crate::config::Source;
use crate::detect::{self, count};
use crate::model::{Finding, Totals};
use crate::report::{Bill, Page, Report, announcement};
use crate::store::{self, Store};

/// What this process recorded: its cost and saving, the top finding, and the sessions that now depend on us.
pub fn write(page: &mut Page, store: &Store, source: &Source) -> store::Result<()> {
    let tally = store.tally();
    let totals: Totals = tally.values().copied().sum();
    if totals.requests == 0 {
        return Ok(());
    }
    let (bill, requests) = (Bill::from(&totals), count(totals.requests as usize, "request"));
    let details = if store.writing_trouble().is_none() { "; `spanknsave report` has the details" } else { "" };
    page.heading(format!("spanknsave metered {requests}{details}"));
    bill.write_amounts(page);
    bill.write_caveats(page);

    let mut findings = Vec::new();
    for session in tally.keys() {
        findings.extend(findings_of(session, store, source)?);
    }
    if let Some(top) = detect::merge(&findings).iter().find(|finding| !finding.minor) {
        page.text(2, announcement(&top.worst));
    }
    outgrown::among(store, tally.keys().map(String::as_str))?.iter().for_each(|session| page.text(2, session));
    Ok(())
}

fn findings_of(session: &str, store: &Store, source: &Source) -> store::Result<Vec<Finding>> {
    let (records, now) = (store.records(session)?, Timestamp::now());
    let settings = source.settings(records.iter().rev().find_map(|record| record.project.as_deref()), now);
    Ok(Report::of(session, &records, &settings, now).findings)
}

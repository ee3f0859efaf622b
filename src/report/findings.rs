//! Findings in words.

use anstyle::{AnsiColor, Style};

use super::Page;
use super::bill::estimate;
use crate::detect::Merged;
use crate::model::{Dollars, Finding, Severity, printable};

/// One line, for a log or a toast.
pub fn announcement(finding: &Finding) -> String {
    let cost = finding.estimated_cost.filter(|cost| cost.0.0 > 0).map(|Dollars(cost)| format!(" ({})", estimate(cost)));
    printable(&format!("{}{}: {} {}", finding.code, cost.unwrap_or_default(), finding.cause, finding.recommendation))
}

/// `patch` is the command that prints these findings' diffs.
pub(super) fn write(page: &mut Page, findings: &[Merged], patch: &str) {
    list(page, findings);
    if findings.iter().any(|finding| !finding.minor && finding.worst.proposed_patch.setting.is_some()) {
        page.gap();
        page.aside(0, format!("`{patch}` prints the fixes that are settings, as a diff."));
    }
}

pub(crate) fn list(page: &mut Page, findings: &[Merged]) {
    let (minor, major): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.minor);
    page.heading("Findings");
    if major.is_empty() {
        page.text(2, if minor.is_empty() { "None." } else { "Nothing that is worth a change." });
    }
    for (number, finding) in (1..).zip(&major) {
        let Finding { severity, cause, recommendation, .. } = &finding.worst;
        let colour = match severity {
            Severity::Info => AnsiColor::Cyan,
            Severity::Warning => AnsiColor::Yellow,
            Severity::Critical => AnsiColor::Red,
        };
        if number > 1 {
            page.gap();
        }
        page.styled(Style::new().fg_color(Some(colour.into())), 2, format!("{number}. {}", title(finding)));
        page.text(5, if finding.count > 1 { format!("The worst: {cause}") } else { cause.clone() });
        page.text(5, format!("Fix: {recommendation}"));
    }
    if !minor.is_empty() {
        page.heading("Minor");
        for finding in minor {
            page.item(format!("{}: {}", finding.worst.code, finding.worst.cause));
        }
    }
}

fn title(finding: &Merged) -> String {
    let Finding { code, subject, severity, .. } = &finding.worst;
    let details = [
        Some(severity.to_string()),
        (finding.count > 1).then(|| format!("found {} times", finding.count)),
        finding.estimated_cost.map(|Dollars(cost)| format!("cost {}", estimate(cost))),
    ];
    let subject = subject.as_ref().map(|subject| format!(" ({subject})")).unwrap_or_default();
    format!("{code}{subject}: {}", details.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

//! The division of a session's bill as text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Category, Context, CostlyCall, Part};
use crate::model::{Dollars, NanoUsd, Tokens};
use crate::report::bill::{estimate, or_unknown};
use crate::report::page::{percentage, shortened};
use crate::report::{Bill, Page};

/// The most names that a category lists before it sums up the rest.
const MOST_NAMES: usize = 5;
const LONGEST_NAME: usize = 36;
const LONGEST_SUBJECT: usize = 56;
const BAR_WIDTH: f64 = 20.0;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Sums {
    cost: NanoUsd,
    billed: Tokens,
    prompt: Tokens,
}

impl Context {
    /// `title` is OpenCode's name for the session.
    pub fn page(&self, title: Option<&str>) -> Page {
        let mut page = Page::default();
        page.heading(format!("Session {}{}", self.session_id, title.map(|it| format!(": {it}")).unwrap_or_default()));
        let limit = self.context_limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
        let left_out = Some(self.left_out_tokens).filter(|it| it.0 > 0).map(|it| format!("; {it} more are left out"));
        page.aside(
            0,
            format!("The prompt now holds {} tokens{limit}{}.", self.prompt_tokens, left_out.unwrap_or_default()),
        );

        page.heading(if self.is_priced() { "Where the money went" } else { "Where the tokens went" });
        let total = vec![
            "Total, measured".into(),
            self.prompt_tokens.to_string(),
            self.billed_tokens.to_string(),
            or_unknown(self.cost),
        ];
        page.table(
            "<>>>><",
            &["", "In prompt", "Billed tokens", "Cost", "Share"],
            self.rows().into_iter().chain([total]),
        );
        page.aside(2, "Parts are estimates. A token is billed in every request that carries it.");
        Bill::from(&self.totals).write_caveats(&mut page);

        if !self.costliest_calls.is_empty() {
            page.heading("Costliest calls");
            let rows = self.costliest_calls.iter().map(call_row);
            page.table("<>>><", &["Tool", "Tokens", "Requests", "Cost", "Call"], rows);
        }
        page
    }

    fn is_priced(&self) -> bool {
        self.totals.cost.0 > 0
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let mut categories = BTreeMap::<Category, Vec<&Part>>::new();
        for part in &self.parts {
            categories.entry(part.source.category).or_default().push(part);
        }
        let mut categories = Vec::from_iter(categories);
        categories.sort_by_key(|(_, parts)| Reverse(Sums::of(parts)));
        let mut rows = Vec::new();
        for (category, parts) in categories {
            rows.push(self.row(category.label().into(), Sums::of(&parts), true));
            let (named, rest) = parts.split_at(if parts.len() > MOST_NAMES + 1 { MOST_NAMES } else { parts.len() });
            for part in named {
                let name = part.source.name.as_deref().filter(|_| parts.len() > 1 || category != Category::Output);
                rows.extend(
                    name.map(|name| self.row(format!("  {}", tail_of(name, LONGEST_NAME)), Sums::of(&[part]), false)),
                );
            }
            if !rest.is_empty() {
                rows.push(self.row(format!("  {} more", rest.len()), Sums::of(rest), false));
            }
        }
        rows
    }

    fn row(&self, label: String, sums: Sums, with_bar: bool) -> Vec<String> {
        let share = if self.is_priced() {
            sums.cost.as_f64() / self.totals.cost.as_f64()
        } else {
            sums.billed.as_f64() / self.billed_tokens.as_f64().max(1.0)
        };
        let tokens = |tokens: Tokens| if tokens.0 > 0 { format!("~{tokens}") } else { "-".into() };
        let cost = if self.is_priced() { estimate(sums.cost) } else { "-".into() };
        let bar =
            if with_bar { "█".repeat((share.clamp(0.0, 1.0) * BAR_WIDTH).round() as usize) } else { String::new() };
        vec![label, tokens(sums.prompt), tokens(sums.billed), cost, percentage(share), bar]
    }
}

impl Sums {
    fn of(parts: &[&Part]) -> Self {
        Self {
            cost: parts.iter().filter_map(|part| part.cost).map(|Dollars(cost)| cost).sum(),
            billed: parts.iter().map(|part| part.billed_tokens).sum(),
            prompt: parts.iter().map(|part| part.prompt_tokens).sum(),
        }
    }
}

fn call_row(call: &CostlyCall) -> Vec<String> {
    let subject = call.subject.as_deref().unwrap_or(&call.id).split_whitespace().collect::<Vec<_>>().join(" ");
    let subject = if subject.starts_with('/') {
        tail_of(&subject, LONGEST_SUBJECT)
    } else {
        shortened(&subject, LONGEST_SUBJECT)
    };
    let cost = call.cost.map_or("-".into(), |Dollars(cost)| estimate(cost));
    vec![shortened(&call.tool, LONGEST_NAME), call.tokens.to_string(), call.requests.to_string(), cost, subject]
}

/// The end of a path says more than its start.
fn tail_of(text: &str, most: usize) -> String {
    shortened(&text.chars().rev().collect::<String>(), most).chars().rev().collect()
}

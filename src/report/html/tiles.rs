//! The large figures at the top of a page.

use super::Basis::{Estimated, Measured};
use super::figure::Meter;
use super::{Block, Figure, Section};
use crate::detect::count;
use crate::model::{Dollars, Limit, NanoUsd, Period, Standing};
use crate::report::{Bill, Viewer, percentage, signed};
use crate::store::{self, SessionEntry};

pub struct Tile {
    pub(super) label: &'static str,
    pub(super) figure: Figure,
    pub(super) note: String,
    pub(super) meter: Option<Meter>,
}

impl Tile {
    pub fn new(label: &'static str, figure: Figure, note: impl Into<String>) -> Self {
        Self { label, figure, note: note.into(), meter: None }
    }
}

/// The bill's figures, then `more`, then the bill's caveats.
pub(super) fn summary(bill: &Bill, more: impl IntoIterator<Item = Tile>) -> Section {
    let cost = bill.cost.unwrap_or_default().0;
    let is_covered = cost.0 > 0 && bill.api_equivalent_cost.0 == cost;
    let spent = if is_covered { "API-equivalent cost" } else { "Spent" };
    let mut tiles = vec![Tile::new(spent, Measured.money(bill.cost), count(bill.requests as usize, "request"))];
    let share = |part: NanoUsd, of: NanoUsd| percentage(part.as_f64().abs() / of.as_f64().max(1.0));
    let size = |amount: NanoUsd| Estimated.money(Some(Dollars(amount.max(-amount))));
    if let Some(Dollars(saved)) = bill.saved.filter(|saved| saved.0 != NanoUsd::ZERO) {
        let note = format!("{} of {} without spanknsave", share(saved, cost + saved), signed(cost + saved));
        tiles.push(Tile::new(if saved.0 < 0 { "Lost" } else { "Saved" }, size(saved), note));
    } else if bill.would_save.is_none() {
        let note = if bill.saved.is_some() { "Nothing was capped or pruned" } else { "No price is known" };
        tiles.push(Tile::new("Saved", Estimated.money(bill.saved), note));
    }
    if let Some(Dollars(amount)) = bill.would_save {
        let label = if amount.0 < 0 { "Enforce would have lost" } else { "Enforce would have saved" };
        tiles.push(Tile::new(label, size(amount), format!("{} of the bill", share(amount, cost))));
    }
    tiles.push(Tile::new("Cache hit rate", Measured.share(bill.cache_hit_rate), "of prompt tokens"));
    tiles.extend(more);

    let levers = bill.saved_by_lever.into_iter().flat_map(|levers| levers.in_use());
    let levers: Vec<_> = levers.map(|(lever, amount)| format!("{lever} {}", signed(amount))).collect();
    let levers = (levers.len() > 1).then(|| format!("The saving, by lever: {}.", levers.join(", ")));
    let asides = levers.into_iter().chain(bill.caveats()).map(Block::Aside);
    Section::bare("summary", [Block::Tiles(tiles)].into_iter().chain(asides).collect())
}

/// The tightest daily budget that binds `session`, and the tightest on the session itself under `session_label`.
pub(super) fn budgets(
    viewer: &Viewer,
    session: &SessionEntry,
    session_label: &'static str,
) -> store::Result<Vec<Tile>> {
    let (store, limits) = (&viewer.store, viewer.settings(session).limits());
    let tightest = |period| limits.iter().filter(|limit| limit.period == period).min_by_key(|limit| limit.amount);
    let mut tiles = Vec::new();
    for (period, label) in [(Period::Day, "Today's budget"), (Period::Session, session_label)] {
        if let Some(limit) = tightest(period) {
            tiles.push(budget(label, limit, store.spending(period, &session.id, &viewer.now)?.1));
        }
    }
    Ok(tiles)
}

fn budget(label: &'static str, limit: &Limit, spent: NanoUsd) -> Tile {
    let (class, word) = match limit.standing(spent) {
        None => ("plain", ""),
        Some(Standing::Near) => ("warning", ", nearly used up"),
        Some(Standing::Reached) => ("critical", ", used up"),
    };
    let meter = Some(Meter::new(spent.as_f64() / limit.amount.as_f64().max(1.0), class));
    Tile { meter, ..Tile::new(label, Measured.money(Some(Dollars(spent))), format!("of {}{word}", limit.amount)) }
}

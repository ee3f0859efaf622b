//! A number on a page, which always says how it is known.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;

use crate::detect::percent;
use crate::model::{Dollars, NanoUsd, Tokens};
use crate::report::percentage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Measured,
    Estimated,
}

#[derive(Clone, Debug, Template)]
#[template(source = r#"<span class="{{ class }}">{{ text }}</span>"#, ext = "html")]
pub struct Figure {
    pub(super) text: String,
    class: &'static str,
}

/// A bar that is filled in part.
#[derive(Clone, Copy, Debug, Template)]
#[template(
    source = r#"<svg class="meter {{ class }}" aria-hidden="true"><rect width="{{ percent }}%" height="100%"/></svg>"#,
    ext = "html"
)]
pub struct Meter {
    percent: u64,
    class: &'static str,
}

impl HtmlSafe for Figure {}
impl HtmlSafe for Meter {}

impl Meter {
    /// `class` colours it.
    pub fn new(share: f64, class: &'static str) -> Self {
        Self { percent: percent(share).min(100), class }
    }
}

impl Basis {
    /// An unknown amount is not zero.
    pub fn money(self, amount: Option<Dollars>) -> Figure {
        match (amount, self) {
            (None, _) => Figure::absent("unknown"),
            (Some(Dollars(loss @ NanoUsd(..0))), Self::Estimated) => {
                Figure { text: format!("~{} loss", -loss), class: "estimated loss" }
            }
            (Some(Dollars(amount)), _) => self.of(amount),
        }
    }

    pub fn count(self, number: u64) -> Figure {
        self.of(Tokens(number))
    }

    pub fn share(self, share: Option<f64>) -> Figure {
        share.map_or(Figure::NOTHING, |share| self.of(percentage(share)))
    }

    fn of(self, value: impl Display) -> Figure {
        match self {
            Self::Measured => Figure { text: value.to_string(), class: "measured" },
            Self::Estimated => Figure { text: format!("~{value}"), class: "estimated" },
        }
    }
}

impl Figure {
    pub const NOTHING: Self = Self { text: String::new(), class: "absent" };

    /// Always an estimate. One of zero is left blank, so that the others stand out.
    pub fn saving(amount: Option<Dollars>) -> Self {
        amount.filter(|amount| amount.0 != NanoUsd::ZERO).map_or(Self::NOTHING, |it| Basis::Estimated.money(Some(it)))
    }

    fn absent(text: &str) -> Self {
        Self { text: text.into(), ..Self::NOTHING }
    }
}

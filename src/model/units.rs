//! Tokens and money, each with a type of its own. Arithmetic saturates, because providers' counts are untrusted.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! unit {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl $name {
            pub const ZERO: Self = Self(0);

            pub fn as_f64(self) -> f64 {
                self.0 as f64
            }

            pub fn scaled(self, factor: f64) -> Self {
                Self((self.as_f64() * factor).round() as $inner)
            }
        }

        impl Add for $name {
            type Output = Self;
            fn add(self, other: Self) -> Self {
                Self(self.0.saturating_add(other.0))
            }
        }

        impl Sub for $name {
            type Output = Self;
            fn sub(self, other: Self) -> Self {
                Self(self.0.saturating_sub(other.0))
            }
        }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                items.fold(Self::ZERO, Add::add)
            }
        }
    };
}

unit! {
    /// Tokens as a provider reported them, or as a limit states them.
    Tokens(u64)
}

unit! {
    /// Our own guess at a number of tokens.
    EstimatedTokens(u64)
}

unit! {
    /// Billionths of a US dollar. Negative for a saving that is a loss.
    NanoUsd(i64)
}

/// An amount of money, written in JSON as US dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "f64", into = "f64")]
pub struct Dollars(pub NanoUsd);

impl From<f64> for Dollars {
    fn from(dollars: f64) -> Self {
        Self(NanoUsd::from_dollars(dollars))
    }
}

impl From<Dollars> for f64 {
    fn from(amount: Dollars) -> Self {
        amount.0.dollars()
    }
}

impl EstimatedTokens {
    /// The uncalibrated estimate that budgets and the tool cap use, so that neither moves during a session.
    pub fn of_chars(chars: u64, chars_per_token: f64) -> Self {
        Self((chars as f64 / chars_per_token).ceil() as u64)
    }

    /// For comparing with a limit, or pricing.
    pub fn assumed(self) -> Tokens {
        Tokens(self.0)
    }
}

impl NanoUsd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e9).round() as i64)
    }

    pub fn dollars(self) -> f64 {
        self.as_f64() / 1e9
    }
}

impl Neg for NanoUsd {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", indicatif::HumanCount(self.0))
    }
}

impl fmt::Display for EstimatedTokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "~{}", self.assumed())
    }
}

/// Cents, or four places for an amount that would show as no cents.
impl fmt::Display for NanoUsd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = self.dollars().abs();
        let places = if dollars > 0.0 && dollars < 0.01 { 4 } else { 2 };
        write!(f, "{}${dollars:.places$}", if self.0 < 0 { "-" } else { "" })
    }
}

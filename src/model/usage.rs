//! What a provider counted for one request.

use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use super::Tokens;

/// `input`, `cache_read` and `cache_write` are disjoint, whatever the dialect's own convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Uncached input.
    pub input: Tokens,
    pub cache_read: Tokens,
    pub cache_write: Tokens,
    /// The part of `cache_write` bought with the long lifetime: an hour on Anthropic, twelve on OpenAI.
    pub cache_write_long: Tokens,
    /// Includes `reasoning`.
    pub output: Tokens,
    pub reasoning: Tokens,
}

impl Usage {
    pub fn prompt(&self) -> Tokens {
        self.input + self.cache_read + self.cache_write
    }

    pub fn total(&self) -> Tokens {
        self.prompt() + self.output
    }
}

impl Add for Usage {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            input: self.input + other.input,
            cache_read: self.cache_read + other.cache_read,
            cache_write: self.cache_write + other.cache_write,
            cache_write_long: self.cache_write_long + other.cache_write_long,
            output: self.output + other.output,
            reasoning: self.reasoning + other.reasoning,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

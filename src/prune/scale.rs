//! Turns weights into tokens, calibrated against what the provider reports.

use serde::{Deserialize, Serialize};

use crate::model::{EstimatedTokens, Tokens};

/// Tokenizers take between these numbers of bytes for a token. A report outside them is not about the text alone.
const DENSEST: f64 = 1.5;
const SPARSEST: f64 = 6.0;

/// Below this weight, a provider's fixed overhead says more than the text does.
const SMALLEST_SAMPLE: u64 = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scale {
    bytes_per_token: f64,
    /// What the provider counts beyond anything that the text can explain.
    unseen: EstimatedTokens,
}

/// Code and JSON are denser than the four characters to a token of prose.
impl Default for Scale {
    fn default() -> Self {
        Self { bytes_per_token: 3.2, unseen: EstimatedTokens::ZERO }
    }
}

impl Scale {
    /// Learns from a prompt of this weight, as it was sent.
    pub fn calibrate(&mut self, weight: u64, reported: Tokens) {
        let bytes_per_token = weight as f64 / reported.as_f64();
        if bytes_per_token <= SPARSEST {
            if weight >= SMALLEST_SAMPLE {
                self.bytes_per_token = bytes_per_token.max(DENSEST);
            }
            self.unseen = EstimatedTokens(reported.0) - self.tokens(weight);
        }
    }

    pub fn tokens(&self, weight: u64) -> EstimatedTokens {
        EstimatedTokens((weight as f64 / self.bytes_per_token).round() as u64)
    }

    /// The size of a whole prompt.
    pub fn prompt(&self, weight: u64) -> EstimatedTokens {
        self.tokens(weight) + self.unseen
    }

    pub fn weight(&self, tokens: Tokens) -> u64 {
        (tokens.as_f64() * self.bytes_per_token) as u64
    }

    /// The weight of a whole prompt of this size.
    pub fn prompt_weight(&self, tokens: Tokens) -> u64 {
        self.weight(tokens - self.unseen.assumed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tiny_request_does_not_change_what_a_long_one_is_thought_to_weigh() {
        let mut scale = Scale::default();
        scale.calibrate(200_000, Tokens(50_000));

        scale.calibrate(60, Tokens(45));

        assert_eq!(scale.tokens(200_000), EstimatedTokens(50_000));
    }
}

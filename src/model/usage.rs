//! Token usage that a provider reports.

use serde::{Deserialize, Serialize};

use super::{
    error::Result,
    json::validate::{InputValue, MAX_NUMBER},
};
use crate::platform::JsonValue;

/// Billing counts. They are floats because their sums outgrow 32 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Usage {
    pub input_tokens: f64,
    pub output_tokens: f64,
    pub cached_input_tokens: f64,
    pub reasoning_tokens: f64,
    pub requests: f64,
}

impl Usage {
    /// Reads the counts that a client reported. A missing or invalid count is zero.
    pub fn from_reported(counts: &JsonValue) -> Self {
        let count = |field| {
            let count = counts.get(field).as_number().filter(|count| count.is_finite() && *count > 0.0);
            count.map_or(0.0, |count| count.trunc().min(MAX_NUMBER))
        };
        Self {
            input_tokens: count("inputTokens"),
            output_tokens: count("outputTokens"),
            cached_input_tokens: count("cachedInputTokens"),
            reasoning_tokens: count("reasoningTokens"),
            requests: count("requests"),
        }
    }

    /// Validates and reads the counts that the app passed.
    pub fn parse(counts: &InputValue) -> Result<Self> {
        let known_keys = ["inputTokens", "outputTokens", "cachedInputTokens", "reasoningTokens"];
        for (_, count) in counts.parse_object(&known_keys)? {
            count.optional(InputValue::parse_count)?;
        }
        Ok(Self::from_reported(&counts.value))
    }

    fn combine(self, other: Self, operation: fn(f64, f64) -> f64) -> Self {
        Self {
            input_tokens: operation(self.input_tokens, other.input_tokens),
            output_tokens: operation(self.output_tokens, other.output_tokens),
            cached_input_tokens: operation(self.cached_input_tokens, other.cached_input_tokens),
            reasoning_tokens: operation(self.reasoning_tokens, other.reasoning_tokens),
            requests: operation(self.requests, other.requests),
        }
    }

    /// Replaces each count for which `newer` has a positive value.
    pub fn overwrite_with(self, newer: Self) -> Self {
        self.combine(newer, |old, new| if new > 0.0 { new } else { old })
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, |left, right| (left + right).min(MAX_NUMBER))
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, |left, right| left - right)
    }

    /// Returns the maximum of each count.
    pub fn max_counts(self, other: Self) -> Self {
        self.combine(other, f64::max)
    }

    pub fn input(&self) -> Option<u32> {
        Some(self.input_tokens as u32).filter(|count| *count > 0)
    }

    pub fn output(&self) -> Option<u32> {
        Some(self.output_tokens as u32).filter(|count| *count > 0)
    }

    pub fn reasoning(&self) -> Option<u32> {
        Some(self.reasoning_tokens as u32).filter(|count| *count > 0)
    }
}

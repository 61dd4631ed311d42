//! When a chat next summarizes messages that left the prompt without a summary.

use serde::{Deserialize, Serialize};

use super::json::deserializer::is_default;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BackfillState {
    /// The number of consecutive turns whose summary failed although their reply succeeded.
    #[serde(rename = "repairFailures", skip_serializing_if = "is_default")]
    failure_count: u32,
    /// The number of turns to skip before the next attempt.
    #[serde(rename = "repairWait", skip_serializing_if = "is_default")]
    delay_turns: u32,
    #[serde(rename = "isDeferred", skip_serializing_if = "is_default")]
    is_deferred: bool,
}

impl BackfillState {
    /// Returns true if the backfill runs after a turn instead of before one.
    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    pub fn set_deferred(&mut self, is_deferred: bool) {
        self.is_deferred = is_deferred;
    }

    pub fn is_backing_off(&self) -> bool {
        self.delay_turns > 0
    }

    /// Records a failure that was not an outage. `get_delay` maps the failure count to a number of turns.
    pub fn record_failure(&mut self, get_delay: fn(u32) -> u32) {
        self.failure_count += 1;
        self.delay_turns = get_delay(self.failure_count);
    }

    pub fn record_turn(&mut self) {
        self.delay_turns = self.delay_turns.saturating_sub(1);
    }

    pub fn reset_backoff(&mut self) {
        self.failure_count = 0;
        self.delay_turns = 0;
    }
}

//! Detects a server that silently truncates prompts, from usage reports that stall while the prompt grows.
//!
//! `text_tokens` is a request's estimate without its files, whose cost is unknown.

use super::window_inference::{MIN_WINDOW, ModelConfig};
use crate::model::ModelCalibration;

/// Reports that stall below this size are a placeholder value, not a limit.
const MIN_CEILING_TOKENS: u32 = 512;
const STALL_THRESHOLD: u32 = 3;

impl ModelCalibration {
    pub fn reset_truncation_tracking(&mut self, reported: u32) {
        self.highest_report = reported;
        self.truncation_score = 0;
        self.flat_reports = 0;
    }

    /// Returns true if `reported` seems to count only the tokens that were not in the server's cache.
    pub fn is_cache_remainder(&self, text_tokens: u32, added_tokens: u32, reported: u32) -> bool {
        let net_tokens = reported.saturating_sub(self.overhead);
        let counts_only_added_tokens =
            f64::from(net_tokens) < f64::from(added_tokens) * self.scale().max(1.0) * 1.25;
        let is_short = net_tokens < self.min_request_tokens(text_tokens) / 3 * 2;
        is_short
            && (counts_only_added_tokens && !is_window_sized(reported) || reported < self.highest_report / 3)
    }

    /// Returns a lower bound for the size of a request, which outliers in the calibration do not raise.
    fn min_request_tokens(&self, text_tokens: u32) -> u32 {
        (f64::from(text_tokens) * self.scale().min(1.0)) as u32
    }

    /// A stall adds 2 to `truncation_score` and a new maximum subtracts 1, so that a server whose counts fluctuate is
    /// detected too.
    pub fn record_growth(&mut self, added_tokens: u32, last_reported: u32, reported: u32) {
        // A chat template that strips old reasoning makes reports grow slowly, but each is a new high.
        let is_new_high = reported > self.highest_report;
        let has_stalled = !is_new_high
            && reported < last_reported.saturating_add(self.min_request_tokens(added_tokens) / 4);
        self.highest_report = self.highest_report.max(reported);
        let is_flat = has_stalled && reported >= self.highest_report - self.highest_report / 64;
        self.flat_reports = if is_flat { self.flat_reports + 1 } else { 0 };
        let score = self.truncation_score + 2 * u32::from(has_stalled);
        self.truncation_score = score.saturating_sub(is_new_high.into()).min(2 * STALL_THRESHOLD);
    }

    /// Returns true if the last report must not be used for calibration.
    pub fn may_be_truncated(&self, text_tokens: u32) -> bool {
        self.flat_reports > 0
            || self.truncation_score > 0 && self.min_request_tokens(text_tokens) > self.highest_report
    }

    pub fn is_truncated(&self, text_tokens: u32, reported: u32) -> bool {
        let ceiling = self.highest_report;
        let size = if self.flat_reports >= STALL_THRESHOLD {
            self.request_tokens(text_tokens)
        } else {
            self.min_request_tokens(text_tokens)
        };
        let margin = MIN_WINDOW.max(ceiling / 16);
        self.truncation_score == 2 * STALL_THRESHOLD
            && reported >= ceiling / 3
            && ceiling >= self.overhead.saturating_add(MIN_CEILING_TOKENS)
            && size.saturating_add(self.files_cost) > ceiling.saturating_add(margin)
    }

    /// Learns the highest report as the window, and returns it. Returns `None` if the window is already at most that.
    pub fn learn_ceiling(&mut self, config: ModelConfig) -> Option<u32> {
        let ceiling = self.highest_report;
        if self.window(config).is_some_and(|window| window <= ceiling) {
            return None;
        }
        self.learn_window(ceiling, config);
        self.reset_truncation_tracking(ceiling);
        if self.scale() < 1.0 {
            // The scale may come from reports that were already truncated.
            self.ratios.clear();
            self.samples.clear();
        }
        Some(ceiling)
    }
}

/// Returns true if `tokens` is just under a power of two, as the windows of local servers are.
fn is_window_sized(tokens: u32) -> bool {
    tokens.checked_next_power_of_two().is_some_and(|window| window - tokens <= window / 256)
}

//! Learns a model's real window from its usage reports and its errors.

use serde::{Deserialize, Serialize};

use super::calibration::{MAX_SCALE, MIN_SCALE};
use crate::{context::errors::overflow::ContextOverflow, model::ModelCalibration};

const DAY_MS: f64 = 86_400_000.0;
/// No model has a smaller window.
pub const MIN_WINDOW: u32 = 256;
/// Only the last retry assumes a smaller window.
const MIN_GUESSED_WINDOW: u32 = 1024;
/// How often a request that the provider finds too long is made smaller and sent again.
pub const MAX_OVERFLOW_RETRIES: u32 = 3;
/// The maximum size of the messages in each retry, in eighths of the rejected request's.
const RETRY_EIGHTHS: [u32; MAX_OVERFLOW_RETRIES as usize] = [8, 6, 2];

/// The configuration for which a learned limit is valid.
#[derive(Clone, Copy)]
pub struct ModelConfig {
    pub configured_window: Option<u32>,
    pub version: u32,
    pub now: f64,
}

impl ModelConfig {
    pub fn key(&self) -> (u32, u32) {
        (self.configured_window.unwrap_or(0), self.version)
    }

    /// Returns true if a limit that was learned at `learned_at` under `key` is still valid.
    pub fn is_still_valid(&self, learned_at: f64, key: (u32, u32)) -> bool {
        key == self.key() && self.now - learned_at < DAY_MS
    }
}

/// The estimated size of a request.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RequestEstimate {
    pub estimated_tokens: u32,
    /// The tokens of the system prompt and the tools.
    pub fixed_tokens: u32,
    /// The tokens of media files, whose real cost is unknown.
    pub file_tokens: u32,
    /// A hash of the set of files. 0 if there are none.
    pub files_key: u32,
    /// Providers count reasoning in full, in part or not at all.
    pub has_reasoning: bool,
}

impl RequestEstimate {
    pub fn text_tokens(&self) -> u32 {
        self.estimated_tokens - self.file_tokens
    }

    pub fn is_mostly_files(&self) -> bool {
        self.file_tokens > (self.estimated_tokens - self.fixed_tokens) / 2
    }
}

/// A request that the provider rejected as too long.
pub struct RejectedRequest {
    pub estimate: RequestEstimate,
    pub max_output: u32,
    /// The number of earlier rejections in the same step.
    pub retry_count: u32,
}

impl RejectedRequest {
    /// Returns the token limit for the messages of the next retry.
    pub fn next_item_budget(&self) -> u32 {
        (self.estimate.text_tokens() - self.estimate.fixed_tokens) / 8
            * RETRY_EIGHTHS[self.retry_count as usize]
    }
}

impl ModelCalibration {
    pub fn window(&self, config: ModelConfig) -> Option<u32> {
        if self.learned_window > 0 && config.is_still_valid(self.learned_at, self.learned_config) {
            Some(self.learned_window.min(config.configured_window.unwrap_or(u32::MAX)))
        } else {
            config.configured_window
        }
    }

    pub fn learn_window(&mut self, window: u32, config: ModelConfig) {
        self.learned_window = window;
        self.learned_at = config.now;
        self.learned_config = config.key();
        self.rejected_tokens = 0;
    }

    pub fn learn_stated_window(&mut self, overflow: ContextOverflow, config: ModelConfig) -> Option<u32> {
        let window = overflow.window.filter(|window| *window >= MIN_WINDOW)?;
        self.learn_window(window, config);
        Some(window)
    }

    /// A guessed window may be far too low. Once a request has filled most of it, it grows toward the rejected size.
    fn raise_guess(&mut self, accepted: u32) {
        let guess = self.learned_window;
        if accepted > guess / 3 * 2 {
            self.learned_window = guess.saturating_mul(2).min(self.rejected_tokens / 3 * 2).max(guess);
        }
    }

    /// Discards the last usage, after the prompt has changed other than by growing.
    pub fn reset_usage(&mut self) {
        self.last_usage = (0, 0);
        self.unexplained_tokens = 0;
        self.last_report = (0, 0);
    }

    /// Records a request that succeeded. Returns the window if the server turns out to truncate silently.
    pub fn record_success(
        &mut self,
        sent: RequestEstimate,
        reported: Option<u32>,
        config: ModelConfig,
    ) -> Option<u32> {
        let accepted = reported.unwrap_or_else(|| self.request_tokens(sent.estimated_tokens));
        self.max_accepted_tokens = self.max_accepted_tokens.max(accepted);
        self.raise_guess(accepted);
        let text_tokens = sent.text_tokens();
        let reported = reported?;
        if reported > self.learned_window {
            self.learned_window = 0;
        }
        if sent.has_reasoning {
            return None;
        }
        let (last_text_tokens, last_reported) =
            std::mem::replace(&mut self.last_report, (text_tokens, reported));
        let has_new_files = std::mem::replace(&mut self.files_key, sent.files_key) != sent.files_key;
        if has_new_files {
            self.files_cost = if sent.files_key == 0 {
                0
            } else {
                reported.saturating_sub(self.request_tokens(text_tokens))
            };
        }
        if last_text_tokens == 0 || text_tokens < last_text_tokens {
            self.reset_truncation_tracking(reported);
        } else if self.is_cache_remainder(text_tokens, text_tokens - last_text_tokens, reported) {
            return None;
        } else {
            self.record_growth(text_tokens - last_text_tokens, last_reported, reported);
            if self.is_truncated(text_tokens, reported) {
                return self.learn_ceiling(config);
            }
        }
        if self.may_be_truncated(text_tokens) || has_new_files && sent.files_key != 0 {
            return None;
        }
        self.calibrate(text_tokens, reported.saturating_sub(self.files_cost), self.window(config));
        None
    }

    /// Records a context overflow, so that the next request is smaller.
    pub fn record_overflow(
        &mut self,
        overflow: ContextOverflow,
        rejected: &RejectedRequest,
        config: ModelConfig,
    ) {
        self.unexplained_tokens = 0;
        if overflow.is_about_bytes && rejected.estimate.file_tokens > 0 {
            return;
        }
        let Some(window) = self.learn_stated_window(overflow, config) else {
            // If even the smallest retry is rejected, size was not the cause, and the guess is discarded.
            let is_last = rejected.retry_count == MAX_OVERFLOW_RETRIES;
            self.learn_window(if is_last { 0 } else { self.guess_window(rejected) }, config);
            self.rejected_tokens = self.request_tokens(rejected.estimate.estimated_tokens);
            return;
        };
        self.overhead = self.overhead.min(window / 4 * 3);
        let ratio = |size: u32| {
            f64::from(size.saturating_sub(self.overhead))
                / f64::from(rejected.estimate.estimated_tokens.max(1))
        };
        // The request had at least as many tokens as fit the window, whatever the estimate was.
        let min_scale = ratio(window.saturating_sub(rejected.max_output));
        let believed_to_fit = self.scale() < min_scale || rejected.retry_count > 0;
        let margin = 1.15 + 0.45 * f64::from(rejected.retry_count);
        let scale = match overflow.requested.map(ratio) {
            Some(measured) if rejected.retry_count == 0 => measured.max(min_scale),
            Some(measured) => measured.max(min_scale).max(self.scale()) * (margin - 0.4),
            None if believed_to_fit => min_scale.max(self.scale()) * margin,
            None => return,
        };
        if scale <= MAX_SCALE || rejected.retry_count > 0 {
            self.ratios = vec![scale.clamp(MIN_SCALE, MAX_SCALE); 2];
        }
    }

    /// Returns a window between the rejected size and the largest accepted size. The last retry reaches the latter.
    fn guess_window(&self, rejected: &RejectedRequest) -> u32 {
        let sent = self.request_tokens(rejected.estimate.estimated_tokens);
        let accepted = if self.max_accepted_tokens < sent { self.max_accepted_tokens } else { 0 };
        let floor = accepted.max(MIN_GUESSED_WINDOW);
        let guess = match rejected.retry_count {
            0 => (sent / 2).max(accepted).min(sent - sent / 8).max(MIN_GUESSED_WINDOW),
            1 => {
                ((f64::from(sent) * f64::from(floor)).sqrt() as u32).min(sent / 3 * 2).max(MIN_GUESSED_WINDOW)
            }
            _ => floor.min(sent / 2),
        };
        // A guessed window must fit the system prompt and the tools.
        let fixed = self.request_tokens(rejected.estimate.fixed_tokens).max(rejected.estimate.fixed_tokens)
            + MIN_WINDOW;
        guess.max(fixed + (fixed / 4).max(rejected.max_output.min(fixed)))
    }
}

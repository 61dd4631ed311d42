//! The token limits that follow from the context window and the settings.

use crate::model::{Context, ModelCalibration, Pressure, Settings};

/// Reserved for the filler messages that make roles alternate.
pub const JOINING_TOKENS: u32 = 16;
/// A request may take this fraction of the window even if `autoCompactThreshold` is lower.
const MIN_BUDGET_FRACTION: f64 = 0.95;
const MAX_DEFAULT_REPLY_RESERVE: u32 = 4096;
/// An auxiliary request reserves this many tokens for reasoning, or a quarter of a small window.
const REASONING_RESERVE: u32 = 16_384;
/// The minimum output limit of a request.
const MIN_OUTPUT_TOKENS: u32 = 64;

/// Converts between the model's tokens and estimated (uncalibrated) tokens, in which prompts are measured.
#[derive(Clone, Copy)]
pub struct TokenLimits {
    pub window: Option<u32>,
    /// The model's tokens per estimated token.
    pub scale: f64,
    /// The tokens that a gateway adds to every request, in the model's tokens.
    pub overhead: u32,
    /// The maximum size of a request, in the model's tokens. `None` if requests are not fitted to the window.
    pub budget: Option<u32>,
    /// The size from which a request causes a compaction. At most `budget`.
    pub threshold: Option<u32>,
    reply_reserve: u32,
    max_output: Option<u32>,
}

impl TokenLimits {
    pub fn new(settings: &Settings, window: Option<u32>, calibration: &ModelCalibration) -> Self {
        let size = window.unwrap_or(0);
        let reply_reserve =
            settings.max_output_tokens.unwrap_or((size / 8).min(MAX_DEFAULT_REPLY_RESERVE)).min(size / 2);
        let fraction = settings.compaction.auto_compact_threshold.filter(|_| window.is_some());
        let to_tokens = |fraction: f64| ((fraction * f64::from(size)) as u32).min(size - reply_reserve);
        Self {
            window,
            scale: calibration.scale(),
            overhead: calibration.overhead,
            budget: fraction.map(|fraction| to_tokens(fraction.max(MIN_BUDGET_FRACTION))),
            threshold: fraction.map(to_tokens),
            reply_reserve,
            max_output: settings.max_output_tokens,
        }
    }

    pub fn to_model_tokens(&self, estimated_tokens: u32) -> u32 {
        (f64::from(estimated_tokens) * self.scale + 0.5) as u32
    }

    /// Returns the model's count for a whole request, including `overhead`.
    pub fn request_tokens(&self, estimated_tokens: u32) -> u32 {
        self.to_model_tokens(estimated_tokens).saturating_add(self.overhead)
    }

    pub fn to_estimated_tokens(&self, tokens: u32) -> u32 {
        (f64::from(tokens) / self.scale) as u32
    }

    pub fn estimated_budget(&self) -> Option<u32> {
        self.budget.map(|budget| self.estimated_tokens_within(budget))
    }

    pub fn estimated_threshold(&self) -> Option<u32> {
        self.threshold.map(|threshold| self.estimated_tokens_within(threshold))
    }

    /// The inverse of `request_tokens`.
    pub fn estimated_tokens_within(&self, tokens: u32) -> u32 {
        self.to_estimated_tokens(tokens.saturating_sub(self.overhead))
    }

    /// Returns the input limit of an auxiliary request whose response takes `output` tokens, in estimated tokens.
    pub fn auxiliary_input_limit(&self, output: u32) -> u32 {
        let Some(window) = self.window else { return u32::MAX };
        let reasoning = (window / 4).min(REASONING_RESERVE).max(window / 10);
        self.estimated_tokens_within((window - reasoning).saturating_sub(output))
    }

    /// Returns the output limit of an auxiliary request. It leaves a margin, because the input estimate may be too
    /// low.
    pub fn auxiliary_output_limit(&self, estimated_input: u32) -> u32 {
        let Some(window) = self.window else { return u32::MAX };
        let input = self.request_tokens(estimated_input);
        window.saturating_sub(input + input / 10).min(window / 2).max(MIN_OUTPUT_TOKENS)
    }

    /// Returns the window divided by `divisor`, limited to `max_tokens` of the model's tokens, in estimated tokens.
    pub fn window_fraction(&self, divisor: u32, max_tokens: u32) -> u32 {
        self.to_estimated_tokens(self.window.map_or(max_tokens, |window| (window / divisor).min(max_tokens)))
    }

    /// Returns `maxOutputTokens`, lowered to the rest of the window, with a margin for the estimate's error.
    pub fn max_output(&self, estimated_prompt: u32) -> Option<u32> {
        let requested = self.max_output?;
        let Some(window) = self.window else { return Some(requested) };
        let prompt = self.request_tokens(estimated_prompt);
        let remaining = window.saturating_sub(prompt);
        Some(
            requested
                .min(remaining.saturating_sub(prompt / 16).max(self.reply_reserve.min(remaining)).max(1)),
        )
    }

    /// Returns the limit for compacted pins, in estimated tokens.
    pub fn pin_budget(&self) -> u32 {
        self.estimated_budget().map_or(u32::MAX, |budget| round_down_coarsely(budget / 2))
    }

    /// Lowers `requested`, so that a summary takes about a seventh of a small window.
    pub fn summary_words(&self, requested: u32) -> u32 {
        requested.min(self.window_fraction(10, u32::MAX).max(30))
    }
}

/// Rounds `tokens` down to its four highest bits, so that a calibration rarely changes the start of a prompt.
pub fn round_down_coarsely(tokens: u32) -> u32 {
    let low_bits = tokens.max(1).ilog2().saturating_sub(3);
    tokens >> low_bits << low_bits
}

pub fn create_context_snapshot(
    tokens: u32,
    window: Option<u32>,
    is_estimate: bool,
    compact_at: Option<u32>,
    settings: &Settings,
) -> Context {
    let percent_used = window.map(|window| f64::from(tokens) / f64::from(window));
    let pressure = percent_used.map(|used| match used {
        _ if used >= settings.critical_threshold => Pressure::Critical,
        _ if used >= settings.warning_threshold => Pressure::Warning,
        _ => Pressure::Normal,
    });
    Context { current_tokens: tokens, max_tokens: window, percent_used, pressure, is_estimate, compact_at }
}

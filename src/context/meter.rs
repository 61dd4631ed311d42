//! Measures how much of the context window a chat's prompt takes.

use std::borrow::Cow;

use super::{
    quotes::take_within_budget,
    tokens::{
        budget::{JOINING_TOKENS, TokenLimits, create_context_snapshot, round_down_coarsely},
        window_inference::ModelConfig,
    },
};
use crate::model::{CompactionTrigger, Context, FileLimits, ModelCalibration, ResolvedQuote, Settings};

/// By default, quotes take at most the window divided by this.
const QUOTE_WINDOW_DIVISOR: u32 = 6;
const MAX_DEFAULT_QUOTE_TOKENS: u32 = 20_000;
const QUOTE_TOKENS_WITHOUT_WINDOW: u32 = 2000;
/// The number of recent user messages from which the size of the next one is predicted.
const RECENT_INPUT_COUNT: usize = 8;
const MIN_INPUT_TOKENS: u32 = 24;
/// The turn that a compaction keeps, and two more.
const TURNS_AFTER_COMPACTION: u32 = 3;

pub fn record_input_tokens(recent_input_tokens: &mut Vec<u32>, tokens: u32) {
    recent_input_tokens.push(tokens);
    recent_input_tokens.drain(..recent_input_tokens.len().saturating_sub(RECENT_INPUT_COUNT));
}

/// The settings and the compaction state of a chat. Token counts are uncalibrated estimates.
#[derive(Clone, Copy)]
pub struct HistoryView<'a> {
    pub settings: &'a Settings,
    /// The model that the next request is expected to use.
    pub model: Option<&'a str>,
    pub calibration: &'a ModelCalibration,
    /// The sizes of the last few user messages, oldest first.
    pub recent_input_tokens: &'a [u32],
    pub summary: Option<&'a str>,
    /// The number of bytes at the end of `summary` that only repeat `quotes`.
    pub rendered_quote_bytes: u32,
    /// The size of the block from `format_summary_block`.
    pub summary_tokens: u32,
    pub quotes: &'a [ResolvedQuote],
    /// The size of the block from `format_quote_block`.
    pub quote_tokens: u32,
    /// The sequence number and the size of each pinned message, in order.
    pub pins: &'a [(u32, u32)],
    /// The sequence number of the first message that is not compacted.
    pub first_kept: u32,
    /// The number of user and assistant messages from `first_kept` on.
    pub uncompacted_count: u32,
    /// The size of those messages.
    pub live_tokens: u32,
    /// Long tool results before this sequence number are truncated in the prompt.
    pub shortened_before: u32,
    /// The summary does not cover all messages before `first_kept`.
    pub has_gap: bool,
    /// A turn has begun, and its reply is not stored yet.
    pub in_turn: bool,
}

impl<'a> HistoryView<'a> {
    pub fn summary_without_quotes(&self) -> Option<&'a str> {
        let summary = self.summary?;
        let end = summary.len().saturating_sub(self.rendered_quote_bytes as usize);
        summary.get(..end).filter(|text| !text.is_empty())
    }

    pub fn compacted_pins(&self) -> &'a [(u32, u32)] {
        &self.pins[..self.pins.partition_point(|(sequence, _)| *sequence < self.first_kept)]
    }

    /// Returns true if the chat exceeds `maxMessages` with `added_count` more messages.
    pub fn exceeds_max_messages(&self, added_count: u32) -> bool {
        self.settings.compaction.exceeds_max_messages(self.uncompacted_count + added_count)
    }
}

/// The inputs of the meter that are not part of the chat.
#[derive(Clone, Copy)]
pub struct MeterConfig {
    pub model_config: ModelConfig,
    /// The tokens of the system prompt and the tools.
    pub fixed_tokens: u32,
    /// The app's `compactor` writes the summaries.
    pub has_compactor: bool,
    /// The last usage was reported for the current system prompt and tools.
    pub is_usage_fresh: bool,
}

pub struct ContextMeter<'a> {
    pub history: HistoryView<'a>,
    config: MeterConfig,
    calibration: Cow<'a, ModelCalibration>,
    limits: TokenLimits,
}

impl<'a> ContextMeter<'a> {
    pub fn new(history: HistoryView<'a>, config: MeterConfig) -> Self {
        let calibration = if history.calibration.model.as_deref() == history.model {
            Cow::Borrowed(history.calibration)
        } else {
            Cow::Owned(ModelCalibration { model: history.model.map(String::from), ..Default::default() })
        };
        let limits =
            TokenLimits::new(history.settings, calibration.window(config.model_config), &calibration);
        Self { history, config, calibration, limits }
    }

    /// Returns the calibration for `history.model`. That of another model does not apply.
    pub fn calibration(&self) -> &ModelCalibration {
        &self.calibration
    }

    /// Returns the calibration to store when a turn begins. It holds the meter at its current count during the turn.
    pub fn begin_turn(&self) -> ModelCalibration {
        let context = self.snapshot();
        ModelCalibration {
            last_usage: (context.current_tokens, self.history_tokens()),
            is_last_usage_reported: !context.is_estimate,
            ..self.calibration().clone()
        }
    }

    pub fn limits(&self) -> TokenLimits {
        self.limits
    }

    pub fn file_limits(&self) -> FileLimits {
        self.calibration.files.valid_for(self.config.model_config)
    }

    pub fn summary_words(&self) -> u32 {
        self.limits.summary_words(self.history.settings.summary_words(self.limits.window))
    }

    /// Returns the expected size of a summary, at 1.5 tokens per word.
    pub fn summary_tokens(&self) -> u32 {
        self.summary_words().saturating_mul(3) / 2
    }

    /// Returns the limit for quotes, in estimated tokens.
    pub fn quote_budget(&self) -> u32 {
        let limits = self.limits;
        let budget = limits.estimated_threshold().unwrap_or(u32::MAX);
        match self.history.settings.compaction.quote_tokens {
            Some(tokens) => limits.to_estimated_tokens(tokens).min(budget / 2),
            None if self.config.has_compactor => 0,
            None if limits.window.is_none() => limits.to_estimated_tokens(QUOTE_TOKENS_WITHOUT_WINDOW),
            None => limits.window_fraction(QUOTE_WINDOW_DIVISOR, MAX_DEFAULT_QUOTE_TOKENS).min(budget / 3),
        }
    }

    /// Returns the size of the quotes in a prompt. All are kept unless the budget has fallen by more than an eighth,
    /// so that a calibration does not change the start of the prompt.
    fn quote_tokens(&self) -> u32 {
        let selected = self.history.quote_tokens;
        let budget = self.quote_budget();
        if selected - selected / 8 <= budget { selected } else { round_down_coarsely(budget) }
    }

    /// Returns the quotes that a prompt contains.
    pub fn quotes(&self) -> &'a [ResolvedQuote] {
        let quotes = self.history.quotes;
        let kept_tokens = self.quote_tokens();
        let total_tokens: u32 = quotes.iter().map(|quote| quote.tokens).sum();
        let excess = self.history.quote_tokens - kept_tokens;
        take_within_budget(quotes, if kept_tokens == 0 { 0 } else { total_tokens.saturating_sub(excess) })
    }

    /// With quotes turned off, the rendered quotes of an extractive summary are part of the summary.
    fn uses_rendered_quotes(&self) -> bool {
        self.history.rendered_quote_bytes > 0 && self.quote_budget() == 0
    }

    /// Returns the summary that a prompt contains.
    pub fn summary(&self) -> Option<&'a str> {
        if self.uses_rendered_quotes() { self.history.summary } else { self.history.summary_without_quotes() }
    }

    /// Returns the size of a prompt that contains the stored chat, in estimated tokens.
    pub fn history_tokens(&self) -> u32 {
        let history = &self.history;
        let pin_tokens: u32 = history.compacted_pins().iter().map(|(_, tokens)| tokens).sum();
        let quote_tokens =
            if self.uses_rendered_quotes() { history.quote_tokens } else { self.quote_tokens() };
        let prefix_tokens = self.config.fixed_tokens
            + history.calibration.memory_tokens
            + history.summary_tokens
            + quote_tokens
            + pin_tokens.min(self.limits.pin_budget());
        history.live_tokens.saturating_add(prefix_tokens)
    }

    /// Returns the size of a request that contains the stored chat, in the model's tokens.
    pub fn history_request_tokens(&self) -> u32 {
        self.limits.request_tokens(self.history_tokens())
    }

    /// Returns the expected size of the next user message, in estimated tokens: a quarter more than the second largest
    /// recent one, but barely more than the largest.
    pub fn expected_input_tokens(&self) -> u32 {
        let threshold = self.limits.estimated_threshold().unwrap_or(0);
        let mut sizes = self.history.recent_input_tokens.to_vec();
        sizes.sort_by_cached_key(|size| u64::from(*size));
        let largest = sizes.last().copied().unwrap_or(0);
        let second_largest = sizes.get(sizes.len().saturating_sub(2)).copied().unwrap_or(0);
        let expected =
            second_largest.saturating_add(second_largest / 4).min(largest.saturating_add(threshold / 128));
        // A single sample may be an outlier.
        let threshold_divisor = if sizes.len() > 1 { 2 } else { 8 };
        expected.max(MIN_INPUT_TOKENS).min(threshold / threshold_divisor)
    }

    /// Returns the limit for the quotes that a compaction selects. It is as low as a third of `quote_budget` if that
    /// makes room for `TURNS_AFTER_COMPACTION` turns, since otherwise every turn would cause a compaction.
    pub fn quote_selection_budget(&self) -> u32 {
        let budget = self.quote_budget();
        let other_tokens = self.config.fixed_tokens
            + self.calibration.memory_tokens
            + self.summary_tokens()
            + self.expected_input_tokens().saturating_mul(TURNS_AFTER_COMPACTION);
        let remaining = self.limits.estimated_threshold().unwrap_or(u32::MAX).saturating_sub(other_tokens);
        if (budget.div_ceil(3)..budget).contains(&remaining) { remaining } else { budget }
    }

    fn has_usage(&self) -> bool {
        self.calibration.last_usage.0 > 0
    }

    /// Returns the size of the recalled excerpts that the last usage includes, in the model's tokens.
    pub fn recall_tokens(&self) -> u32 {
        if self.has_usage() { self.limits.to_model_tokens(self.calibration.recall_tokens) } else { 0 }
    }

    /// Returns the count from which a typical next message exceeds the threshold. Unconfirmed file estimates are excluded.
    pub fn compact_at(&self) -> Option<u32> {
        let input_tokens = self.limits.to_model_tokens(self.expected_input_tokens() + JOINING_TOKENS);
        let added_tokens = input_tokens.saturating_sub(self.recall_tokens());
        let unreported_tokens = if self.has_usage() { self.calibration.unreported_file_tokens } else { 0 };
        Some(self.limits.threshold?.saturating_sub(added_tokens).saturating_add(unreported_tokens))
    }

    /// Returns the reason to compact between two turns, if there is one.
    pub fn find_compaction_trigger(&self) -> Option<CompactionTrigger> {
        let context = self.snapshot();
        if context.compact_at.is_some_and(|limit| context.current_tokens >= limit) {
            return Some(CompactionTrigger::Threshold);
        }
        self.history.exceeds_max_messages(0).then_some(CompactionTrigger::MaxMessages)
    }

    /// Returns the last usage, plus an estimate of the changes since.
    pub fn snapshot(&self) -> Context {
        let limits = self.limits;
        let (usage_tokens, estimate_at_usage) = self.calibration.last_usage;
        let is_held = self.history.in_turn && self.has_usage();
        let estimate = if is_held { estimate_at_usage } else { self.history_tokens() };
        let base_tokens = if self.has_usage() { usage_tokens } else { limits.overhead };
        let tokens = base_tokens
            .saturating_add(limits.to_model_tokens(estimate))
            .saturating_sub(limits.to_model_tokens(estimate_at_usage));
        let is_reported = self.has_usage()
            && estimate == estimate_at_usage
            && self.calibration.is_last_usage_reported
            && self.config.is_usage_fresh;
        create_context_snapshot(tokens, limits.window, !is_reported, self.compact_at(), self.history.settings)
    }
}

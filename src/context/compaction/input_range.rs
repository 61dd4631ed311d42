//! The messages that a compaction summarizes, and the limit on them for an automatic compaction.

use std::ops::Range;

use super::{
    chunker::{MAX_CHUNK_TOKENS, count_abridged_tokens},
    config::SummarizerConfig,
    traits::{MessageSource, SummaryScheduler},
};
use crate::model::{Error, ErrorCode, Result};

/// The number of messages in one read from a `MessageSource`.
pub const READ_BATCH_SIZE: u32 = 256;
/// An automatic compaction reads at most this many context windows of messages.
const MAX_WINDOWS: u32 = 8;
/// A message that exceeds `MAX_WINDOWS` is truncated to this many windows, so that other messages are still read.
const EXCERPT_WINDOWS: u32 = 2;

#[derive(Clone, Default)]
pub struct SummaryInputRange {
    /// The summary that the new one extends.
    pub base_summary: Option<String>,
    pub range: Range<u32>,
    /// The new summary omits some of the messages before this sequence number.
    pub skipped_end: u32,
    /// The number of omitted messages that no earlier compaction has skipped.
    pub skipped_count: u32,
    /// The context window in estimated tokens. `None` if the input is not limited.
    window: Option<u32>,
}

impl SummaryInputRange {
    /// `skipped_end` is that of `base_summary`.
    pub fn new(base_summary: Option<String>, range: Range<u32>, skipped_end: u32) -> Self {
        Self { base_summary, range, skipped_end, ..Self::default() }
    }

    /// Returns the size to which a message of `tokens` tokens is truncated, or `None` if it is read whole.
    pub(super) fn excerpt_limit(&self, tokens: u32) -> Option<u32> {
        self.window.filter(|window| tokens / MAX_WINDOWS > *window).map(|window| window * EXCERPT_WINDOWS)
    }

    /// Skips all but the newest `MAX_WINDOWS` windows of messages. If `known_tokens`, an upper bound for the tokens
    /// of `range`, is far below that limit, no message is read.
    pub async fn limit_to_newest(
        &mut self,
        config: &SummarizerConfig,
        known_tokens: Option<u32>,
        source: &dyn MessageSource,
        scheduler: &dyn SummaryScheduler,
    ) -> Result<()> {
        let chat_limits = config.chat_limits;
        let model_window = chat_limits
            .window
            .map_or(MAX_CHUNK_TOKENS, |window| window.max(config.limits.window.unwrap_or(0)));
        let window = *self.window.insert(chat_limits.to_estimated_tokens(model_window));
        let mut remaining_tokens = window.saturating_mul(MAX_WINDOWS);
        if known_tokens.is_some_and(|tokens| tokens < remaining_tokens / 2) {
            return Ok(());
        }
        let mut end = self.range.end;
        while end > self.range.start && !scheduler.is_cancelled() {
            let start = end.saturating_sub(READ_BATCH_SIZE).max(self.range.start);
            for message in source.read_messages(start..end).await?.iter().rev() {
                let next_sequence = message.sequence + 1;
                let tokens = count_abridged_tokens(message);
                let excerpt_tokens = self.excerpt_limit(tokens);
                let Some(rest) = remaining_tokens.checked_sub(excerpt_tokens.unwrap_or(tokens)) else {
                    self.record_skipped(
                        next_sequence,
                        source.count_messages(self.range.start..next_sequence),
                    );
                    self.range.start = next_sequence;
                    return Ok(());
                };
                if excerpt_tokens.is_some() {
                    self.record_skipped(next_sequence, 1);
                }
                remaining_tokens = rest;
            }
            end = start;
            scheduler.yield_if_needed().await;
        }
        Ok(())
    }

    fn record_skipped(&mut self, end: u32, message_count: u32) {
        self.skipped_end = self.skipped_end.max(end);
        self.skipped_count += message_count;
    }
}

/// Returns the error that reports `skipped_count` skipped messages, or `None` if it is 0.
pub fn create_skipped_messages_error(skipped_count: u32) -> Option<Error> {
    let message = format!(
        "An automatic compaction reads at most {MAX_WINDOWS} context windows, and skipped {skipped_count} of the \
         messages. compact() summarizes them too."
    );
    (skipped_count > 0).then(|| ErrorCode::TooLarge.error(&message))
}

//! Decides which messages a selection reads, and divides the token budget.

use std::ops::Range;

use super::{render::count_heading_tokens, resolve::list_quoted_depths, statements::StatementPool};
use crate::{
    context::tokens::token_count::{SharedMessage, TokenCounter},
    model::QuoteSelection,
};

/// Statements take at most the compacted tokens divided by this.
pub const COMPACTED_TOKENS_PER_QUOTE_TOKEN: u32 = 3;
/// The most depths that `next_depths` returns at a time.
const BATCH_SIZE: u32 = 64;

/// Token limits, uncalibrated.
#[derive(Clone, Copy, Default)]
pub struct QuoteBudget {
    pub statement_tokens: u32,
    /// Statements may take this many tokens, however few were compacted.
    pub min_statement_tokens: u32,
}

/// The input of a selection. A depth is a message's index in the history, not counting summaries.
#[derive(Default)]
pub struct QuoteRequest<'a> {
    /// The result of the previous compaction, or the default.
    pub earlier: QuoteSelection,
    /// The `end` that `earlier` was selected with, or 0.
    pub earlier_end: u32,
    /// The depth of the first message that is not compacted.
    pub end: u32,
    /// The number of messages in the history, compacted or not.
    pub message_count: u32,
    pub budget: QuoteBudget,
    /// Text whose topics rank higher.
    pub focus: &'a str,
}

/// Selects quotes from the newly compacted messages, the last few before them, and those that are quoted
/// already. The caller passes each depth of `next_depths` to `add_message`, and then calls `finish`.
pub struct QuoteSelector<'a> {
    request: QuoteRequest<'a>,
    count: TokenCounter<'a>,
    statements: StatementPool<'a>,
    phase: Phase,
    /// The start of the contiguous range of depths that is read.
    lookback_start: u32,
    /// The messages from `lookback_start` to `earlier_end`. They are loaded newest first, and wait here so that
    /// all messages are processed oldest first.
    lookback_messages: Vec<(u32, SharedMessage)>,
    compacted_tokens: u32,
}

enum Phase {
    /// Reading backwards from `earlier_end`, until the compacted tokens no longer limit the budget.
    Lookback,
    /// Reading these depths, which the earlier selection quotes from before `lookback_start`.
    Quoted(Vec<u32>),
    /// Reading these depths, from `earlier_end` on.
    New(Range<u32>),
}

impl<'a> QuoteSelector<'a> {
    pub fn new(request: QuoteRequest<'a>, count: TokenCounter<'a>) -> Self {
        Self {
            statements: StatementPool::new(request.budget.statement_tokens, request.focus, count),
            phase: Phase::Lookback,
            lookback_start: request.first_new_depth(),
            lookback_messages: Vec::new(),
            compacted_tokens: 0,
            request,
            count,
        }
    }

    /// Returns the depths to load next, in ascending order, or `None` when the selector has all that it needs.
    pub fn next_depths(&mut self) -> Option<Vec<u32>> {
        let min_depth = self.request.earlier.min_depth;
        loop {
            let needs_lookback = self.lookback_start > min_depth && self.is_limited_by_compacted_tokens();
            match &mut self.phase {
                Phase::Lookback if needs_lookback => {
                    let end = self.lookback_start;
                    self.lookback_start = ((end - 1) / BATCH_SIZE * BATCH_SIZE).max(min_depth);
                    return Some(Vec::from_iter(self.lookback_start..end));
                }
                Phase::Lookback => {
                    let mut depths = list_quoted_depths(&self.request.earlier);
                    depths.retain(|depth| *depth < self.lookback_start);
                    self.phase = Phase::Quoted(depths);
                }
                Phase::Quoted(depths) if !depths.is_empty() => {
                    return Some(depths.drain(..depths.len().min(BATCH_SIZE as usize)).collect());
                }
                Phase::Quoted(_) => {
                    let mut messages = std::mem::take(&mut self.lookback_messages);
                    messages.sort_by_cached_key(|(depth, _)| u64::from(*depth));
                    for (depth, message) in messages {
                        self.add_candidates(depth, &message);
                    }
                    self.phase = Phase::New(self.request.first_new_depth()..self.request.end);
                }
                Phase::New(depths) => {
                    let batch_size = BATCH_SIZE - depths.start % BATCH_SIZE;
                    let batch = Vec::from_iter(depths.take(batch_size as usize));
                    return Some(batch).filter(|batch| !batch.is_empty());
                }
            }
        }
    }

    pub fn add_message(&mut self, depth: u32, message: &SharedMessage) {
        if (self.lookback_start..self.request.end).contains(&depth) {
            self.compacted_tokens = self.compacted_tokens.saturating_add(count_compacted_tokens(message));
        }
        match self.phase {
            Phase::Lookback => self.lookback_messages.push((depth, message.clone())),
            Phase::Quoted(_) | Phase::New(_) => self.add_candidates(depth, message),
        }
    }

    pub fn finish(self) -> QuoteSelection {
        let budget = self.request.budget;
        let compacted_limit = self.compacted_tokens / COMPACTED_TOKENS_PER_QUOTE_TOKEN;
        let statement_tokens = budget
            .statement_tokens
            .saturating_sub(count_heading_tokens(self.count))
            .min(compacted_limit.max(budget.min_statement_tokens));
        QuoteSelection {
            spans: self.statements.select(statement_tokens),
            is_rendered: false,
            min_depth: self.request.earlier.min_depth,
        }
    }

    fn is_limited_by_compacted_tokens(&self) -> bool {
        self.compacted_tokens / COMPACTED_TOKENS_PER_QUOTE_TOKEN < self.request.budget.statement_tokens
    }

    fn add_candidates(&mut self, depth: u32, message: &SharedMessage) {
        self.statements.prune();
        self.statements.add_message(depth, &message.message);
    }
}

impl QuoteRequest<'_> {
    fn first_new_depth(&self) -> u32 {
        self.earlier_end.min(self.end).max(self.earlier.min_depth)
    }
}

fn count_compacted_tokens(counted: &SharedMessage) -> u32 {
    if counted.message.carries_quotes() {
        // A carrier represents the whole compacted history of a fork's original.
        u32::MAX
    } else if counted.message.is_chat_message() {
        counted.part_tokens.iter().sum()
    } else {
        0
    }
}

//! Summarizes a range of messages in chunks that fit the summarizer.

use std::ops::Range;

use futures_util::future::LocalBoxFuture;

use super::{
    bisect::{BisectResult, Bisector, MIN_SUSPECT_TOKENS},
    chunk_summarizer::{ChunkSummarizer, PrefixOutcome},
    chunker::{MIN_CHUNK_TOKENS, MessageChunk, MessageChunker, count_abridged_tokens},
    config::{SummarizerConfig, SummarizerState},
    input_range::{READ_BATCH_SIZE, SummaryInputRange},
    result::SummaryResult,
    traits::{MessageSource, Summarizer, SummaryScheduler},
};
use crate::{
    context::{
        errors::{classify::ProviderErrorKind, failure::CallFailure},
        prompt::chat_prefix::ChatPrefix,
        tokens::token_count::TokenCounter,
    },
    model::{Error, ErrorCode, Result, SummarizerKind, aborted_error},
    platform::JsonValue,
};

/// Each halving costs a whole timeout. After this many, the next compaction continues.
const MAX_TIMEOUT_HALVINGS: u32 = 3;
/// Each skipped message costs about 15 requests. After this many, the next compaction continues.
const MAX_SKIPPED_MESSAGES: usize = 8;
/// The sequence numbers that one turn can take: a question, its answer and two summaries.
const MAX_TURN_LENGTH: usize = 4;

#[derive(Clone, Copy)]
pub struct SummaryTask<'a> {
    pub config: &'a SummarizerConfig,
    pub input: &'a SummaryInputRange,
    pub focus: Option<&'a str>,
    /// The chat's prompt up to the end of `input`. Without it, the summarizer gets a transcript.
    pub prefix: Option<&'a ChatPrefix>,
    /// The `state` of the previous result.
    pub state: SummarizerState,
    pub summarizer: &'a dyn Summarizer,
    pub source: &'a dyn MessageSource,
    pub scheduler: &'a dyn SummaryScheduler,
    pub count: TokenCounter<'a>,
}

impl<'a> SummaryTask<'a> {
    /// A summary must not copy a note, because deleting the note would not invalidate it.
    fn usable_prefix(&self) -> Option<&'a ChatPrefix> {
        self.prefix.filter(|prefix| {
            self.config.uses_chat_model && self.input.skipped_count == 0 && !prefix.contains_memory()
        })
    }
}

/// Fails only if `task.source` fails. An abort or a failure of the summarizer is part of the result.
pub fn summarize_range(task: SummaryTask<'_>) -> LocalBoxFuture<'_, Result<SummaryResult>> {
    Box::pin(async move {
        let range = &task.input.range;
        let result = SummaryResult { summarized_end: range.start, state: task.state, ..Default::default() };
        if task.config.kind == SummarizerKind::Extractive {
            return Ok(to_extractive(result, &task));
        }
        // The summarizer may reject every message of a single turn, so the bisector needs an earlier one as a probe.
        let probe = if range.len() <= MAX_TURN_LENGTH {
            task.source.read_last_before(range.start).await?
        } else {
            None
        };
        let summary = ChunkedSummary {
            task,
            summarizer: ChunkSummarizer {
                config: task.config,
                summarizer: task.summarizer,
                count: task.count,
                focus: task.focus,
                limits: task.config.limits,
                summary: task.input.base_summary.clone(),
            },
            prefix: task.usable_prefix(),
            unread: range.clone(),
            chunker: MessageChunker::default(),
            bisector: Bisector::new(probe),
            result,
            pending_skip_errors: Vec::new(),
            accepted_chunk_count: 0,
            accepted_tokens: 0,
            timeout_count: 0,
            last_timeout: None,
            has_halved: false,
        };
        summary.run().await
    })
}

/// Returns a result that covers the whole range with the summary text so far and quotes.
fn to_extractive(result: SummaryResult, task: &SummaryTask) -> SummaryResult {
    SummaryResult {
        text: Some(result.text.or_else(|| task.config.current_summary.clone()).unwrap_or_default()),
        summarized_end: task.input.range.end,
        is_extractive: true,
        skip_errors: Vec::new(),
        ..result
    }
}

struct ChunkedSummary<'a> {
    task: SummaryTask<'a>,
    summarizer: ChunkSummarizer<'a>,
    /// `None` after the first request.
    prefix: Option<&'a ChatPrefix>,
    unread: Range<u32>,
    chunker: MessageChunker,
    bisector: Bisector,
    result: SummaryResult,
    /// The errors for the messages that were skipped since the last accepted chunk.
    pending_skip_errors: Vec<Error>,
    accepted_chunk_count: u32,
    accepted_tokens: u32,
    timeout_count: u32,
    /// `None` if a chunk has been accepted since.
    last_timeout: Option<CallFailure>,
    has_halved: bool,
}

impl ChunkedSummary<'_> {
    async fn run(mut self) -> Result<SummaryResult> {
        let scheduler = self.task.scheduler;
        let mut has_begun = false;
        loop {
            let learned_limit = self.result.state.max_chunk_tokens.unwrap_or(u32::MAX);
            let prefix = self.prefix.take();
            // A prefix contains the whole range.
            let limit =
                if prefix.is_some() { u32::MAX } else { self.summarizer.chunk_limit().min(learned_limit) };
            self.fill_chunker(limit).await?;
            self.report_progress(limit);
            if scheduler.is_cancelled() {
                return Ok(self.fail(aborted_error().into()));
            }
            if self.chunker.is_empty() {
                return Ok(self.finish());
            }
            if scheduler.must_yield(has_begun) {
                return Ok(self.yield_to_turn());
            }
            let outcome = match prefix {
                Some(_) if self.chunker.tokens > learned_limit => continue,
                Some(prefix) => self.summarize_prefix(prefix).await,
                None => self.summarize_next_chunk(limit).await,
            };
            has_begun = true;
            if let Err(failure) = outcome {
                return Ok(self.fail(failure));
            }
            scheduler.yield_if_needed().await;
            if self.result.is_extractive {
                return Ok(to_extractive(self.result, &self.task));
            }
            if self.timeout_count > 0 {
                scheduler.record_timeout();
            }
        }
    }

    /// Reads messages until the chunker has more than `limit` tokens.
    async fn fill_chunker(&mut self, limit: u32) -> Result<()> {
        while self.chunker.tokens <= limit && !self.unread.is_empty() {
            let start = self.unread.start;
            let end = (start + 1).next_multiple_of(READ_BATCH_SIZE).min(self.unread.end);
            self.unread.start = end;
            for message in self.task.source.read_messages(start..end).await? {
                let excerpt_limit = self.task.input.excerpt_limit(count_abridged_tokens(&message));
                self.chunker.push_message(&message, excerpt_limit, self.task.count);
            }
        }
        Ok(())
    }

    fn report_progress(&self, limit: u32) {
        let read_count = self.unread.start - self.task.input.range.start;
        let tokens_per_message = self.accepted_tokens.saturating_add(self.chunker.tokens) / read_count.max(1);
        let unread_tokens = tokens_per_message.saturating_mul(self.unread.len() as u32);
        let remaining_chunk_count = self.chunker.tokens.saturating_add(unread_tokens).div_ceil(limit);
        let done = self.accepted_chunk_count;
        self.task.scheduler.report_progress(done, done + remaining_chunk_count);
    }

    /// Summarizes all messages with `prefix`. If that yields no summary, they stay queued for transcript requests.
    async fn summarize_prefix(&mut self, prefix: &ChatPrefix) -> Result<(), CallFailure> {
        let chunk = self.chunker.peek_chunk(u32::MAX, u32::MAX, self.task.count);
        match self.summarizer.summarize_prefix(prefix, &chunk.messages).await {
            Ok(PrefixOutcome::Summary(summary)) => self.accept_chunk(&chunk, summary),
            Ok(PrefixOutcome::InstructionIgnored) => self.result.was_instruction_ignored = true,
            Ok(PrefixOutcome::Unusable) => {}
            Err(failure) => match failure.kind {
                ProviderErrorKind::TooLong(overflow) => self.learn_window(overflow.window),
                kind if kind.affects_any_request() => self.shrink_chunk(&chunk, failure)?,
                _ => {}
            },
        }
        Ok(())
    }

    /// Summarizes the next chunk, skips a message, or lowers the size of the next chunk.
    async fn summarize_next_chunk(&mut self, limit: u32) -> Result<(), CallFailure> {
        let bisect_limit = self.bisector.chunk_limit();
        let slice_limit = limit.min(bisect_limit.max(MIN_SUSPECT_TOKENS));
        let chunk = self.chunker.peek_chunk(limit.min(bisect_limit), slice_limit, self.task.count);
        let outcome = match self.summarizer.summarize_chunk(&chunk.messages).await {
            Err(failure) if failure.kind.may_be_caused_by_content() => {
                match self.bisector.narrow(&chunk, failure.kind, &self.chunker, &self.summarizer).await {
                    BisectResult::Narrowed => return Ok(()),
                    BisectResult::MessageRejected => return self.skip_message(&chunk, failure),
                    BisectResult::Finished(outcome) => outcome,
                    // A content filter that rejects everything would also reject every later attempt.
                    BisectResult::RejectsEverything if failure.kind == ProviderErrorKind::Filtered => {
                        self.result.is_extractive = true;
                        return Ok(());
                    }
                    BisectResult::RejectsEverything => Err(failure),
                }
            }
            outcome => outcome,
        };
        match outcome {
            Ok(summary) => self.accept_chunk(&chunk, summary),
            Err(failure) => self.shrink_chunk(&chunk, failure)?,
        }
        Ok(())
    }

    fn accept_chunk(&mut self, chunk: &MessageChunk, summary: String) {
        self.summarizer.summary = Some(summary);
        if let Some(last) = chunk.messages.last().filter(|_| chunk.ends_message) {
            self.advance_result(last.sequence + 1);
        }
        self.chunker.pop_messages(chunk.messages.len());
        self.bisector.record_accepted(chunk);
        self.last_timeout = None;
        self.accepted_chunk_count += 1;
        self.accepted_tokens = self.accepted_tokens.saturating_add(chunk.tokens);
        if !self.has_halved {
            let state = &mut self.result.state;
            state.max_chunk_tokens = state.max_chunk_tokens.and_then(|tokens| tokens.checked_mul(2));
        }
    }

    fn advance_result(&mut self, summarized_end: u32) {
        self.result.text = self.summarizer.summary.clone();
        self.result.summarized_end = summarized_end;
        self.result.skip_errors.append(&mut self.pending_skip_errors);
    }

    fn skip_message(&mut self, chunk: &MessageChunk, failure: CallFailure) -> Result<(), CallFailure> {
        let rejected = &chunk.messages[0];
        let leaves_no_summary = self.summarizer.summary.is_none()
            && self.chunker.probe_candidates(Some(rejected.sequence)).next().is_none();
        let skipped_count = self.result.skip_errors.len() + self.pending_skip_errors.len();
        if leaves_no_summary || skipped_count == MAX_SKIPPED_MESSAGES {
            return Err(failure);
        }
        self.chunker.skip_message(rejected.sequence);
        let id = &rejected.message.id;
        let code = failure.error.code;
        let mut error = failure.error.with_context(code, &format!("The summary omits the message \"{id}\""));
        error.message_id = Some(id.clone());
        error.details = Some(JsonValue::object(&[("passedOver", JsonValue::from_serializable(&true))]));
        self.pending_skip_errors.push(error);
        Ok(())
    }

    /// Lowers the size of the next chunk. Returns `failure` if a smaller chunk cannot avoid it.
    fn shrink_chunk(&mut self, chunk: &MessageChunk, failure: CallFailure) -> Result<(), CallFailure> {
        let has_timed_out =
            failure.error.code == ErrorCode::Timeout || failure.kind == ProviderErrorKind::GatewayTimeout;
        let min_sliced_tokens = match failure.kind {
            ProviderErrorKind::TooLong(overflow) => {
                self.learn_window(overflow.window);
                2 * MIN_CHUNK_TOKENS
            }
            ProviderErrorKind::OutputExhausted if self.summarizer.leaves_little_output_room(chunk.tokens) => {
                8 * MIN_CHUNK_TOKENS
            }
            _ if has_timed_out && self.timeout_count < MAX_TIMEOUT_HALVINGS => {
                self.timeout_count += 1;
                8 * MIN_CHUNK_TOKENS
            }
            _ => return Err(failure),
        };
        let mut halved_limit = chunk.halved_limit(min_sliced_tokens);
        if halved_limit.is_none() && matches!(failure.kind, ProviderErrorKind::TooLong(_)) {
            if self.summarizer.assume_smaller_window() {
                return Ok(());
            }
            halved_limit = chunk.halved_limit(MIN_CHUNK_TOKENS + 1);
        }
        if halved_limit.is_none() {
            return Err(failure);
        }
        self.result.state.max_chunk_tokens = halved_limit;
        self.has_halved = true;
        self.last_timeout = has_timed_out.then_some(failure);
        Ok(())
    }

    fn learn_window(&mut self, stated_window: Option<u32>) {
        let is_lower = stated_window.is_some_and(|window| self.summarizer.lower_window(window));
        if is_lower && self.task.config.uses_chat_model {
            self.result.learned_window = stated_window;
        }
    }

    fn fail(self, failure: CallFailure) -> SummaryResult {
        SummaryResult { failure: Some(failure), ..self.result }
    }

    fn yield_to_turn(mut self) -> SummaryResult {
        let error = ErrorCode::Timeout.error("A turn was waiting, so the rest is summarized after it.");
        let failure = self.last_timeout.take().unwrap_or(CallFailure::new(error, ProviderErrorKind::Outage));
        SummaryResult { has_yielded: true, ..self.fail(failure) }
    }

    fn finish(mut self) -> SummaryResult {
        let end = self.task.input.range.end;
        if self.accepted_chunk_count > 0 || !self.pending_skip_errors.is_empty() {
            self.advance_result(end);
        }
        SummaryResult { summarized_end: end, ..self.result }
    }
}

//! Distinguishes a message that the summarizer rejects from a summarizer that rejects everything.

use super::{
    chunk_summarizer::ChunkSummarizer,
    chunker::{MIN_CHUNK_TOKENS, MessageChunk, MessageChunker, take_first_slice},
};
use crate::context::{
    errors::{classify::ProviderErrorKind, failure::CallFailure},
    tokens::token_count::SharedMessage,
};

/// Bisection does not slice a message of at most this many tokens.
pub const MIN_SUSPECT_TOKENS: u32 = 8 * MIN_CHUNK_TOKENS;
/// A message must fail this many more times in a row, so that a flaky summarizer causes no skipped message.
const CONFIRMATION_COUNT: u32 = 2;
/// The same number for an error that does not blame the request.
const VAGUE_CONFIRMATION_COUNT: u32 = 5;
/// The second probe is for the case that the summarizer rejects the first one too.
const MAX_PROBES: usize = 2;

pub enum BisectResult {
    /// The next chunks are smaller.
    Narrowed,
    /// The summarizer rejects the first queued message, and accepts others.
    MessageRejected,
    RejectsEverything,
    /// A retry ended with a summary, or with a failure that the content cannot have caused.
    Finished(Result<String, CallFailure>),
}

/// Halves a chunk that failed until the rejected message is the only one in a chunk.
pub struct Bisector {
    /// The tokens of the failed chunk that have not been accepted since. 0 while no bisection runs.
    suspect_tokens: u32,
    halved_limit: u32,
    last_accepted: Option<SharedMessage>,
}

impl Bisector {
    /// `last_accepted` is a message that the existing summary covers.
    pub fn new(last_accepted: Option<SharedMessage>) -> Self {
        Self { last_accepted, suspect_tokens: 0, halved_limit: 0 }
    }

    pub fn chunk_limit(&self) -> u32 {
        if self.suspect_tokens > 0 { self.halved_limit } else { u32::MAX }
    }

    pub fn record_accepted(&mut self, chunk: &MessageChunk) {
        self.suspect_tokens = self.suspect_tokens.saturating_sub(chunk.tokens);
        self.last_accepted = chunk.messages.last().cloned();
    }

    /// Takes one bisection step after the chunk `failed` got an error of `error_kind`.
    pub async fn narrow(
        &mut self,
        failed: &MessageChunk,
        error_kind: ProviderErrorKind,
        chunker: &MessageChunker,
        summarizer: &ChunkSummarizer<'_>,
    ) -> BisectResult {
        let halved_limit = failed.halved_limit(MIN_SUSPECT_TOKENS + 1);
        let is_bisecting = std::mem::take(&mut self.suspect_tokens) > 0;
        if (halved_limit.is_none() || !is_bisecting)
            && let Err(result) = self.check_accepts_other_message(failed, chunker, summarizer).await
        {
            return result;
        }
        if let Some(halved_limit) = halved_limit {
            self.suspect_tokens = failed.tokens;
            self.halved_limit = halved_limit;
            return BisectResult::Narrowed;
        }
        let confirmation_count = match error_kind {
            ProviderErrorKind::BadRequest | ProviderErrorKind::Filtered => CONFIRMATION_COUNT,
            _ => VAGUE_CONFIRMATION_COUNT,
        };
        for _ in 0..confirmation_count {
            match summarizer.summarize_chunk(&failed.messages).await {
                Err(failure) if failure.kind.may_be_caused_by_content() => {}
                outcome => return BisectResult::Finished(outcome),
            }
        }
        BisectResult::MessageRejected
    }

    /// Returns `Ok` if the summarizer accepts the start of another message. That summary is discarded.
    async fn check_accepts_other_message(
        &self,
        failed: &MessageChunk,
        chunker: &MessageChunker,
        summarizer: &ChunkSummarizer<'_>,
    ) -> Result<(), BisectResult> {
        let suspect = if let [message] = &failed.messages[..] { Some(message.sequence) } else { None };
        let sample_tokens = failed.tokens.clamp(MIN_CHUNK_TOKENS, MIN_SUSPECT_TOKENS / 2);
        for message in self.last_accepted.iter().chain(chunker.probe_candidates(suspect)).take(MAX_PROBES) {
            let sample = take_first_slice(message, sample_tokens, summarizer.count);
            match summarizer.summarize_chunk(&[sample]).await {
                Ok(_) => return Ok(()),
                Err(failure) if failure.kind.may_be_caused_by_content() => {}
                Err(failure) => return Err(BisectResult::Finished(Err(failure))),
            }
        }
        Err(BisectResult::RejectsEverything)
    }
}

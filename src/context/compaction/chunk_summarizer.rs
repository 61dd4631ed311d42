//! Summarizes one chunk with a model or with the app's compactor, and validates the result.

use futures_util::future::LocalBoxFuture;

use super::{
    chunker::{MAX_CHUNK_TOKENS, MIN_CHUNK_TOKENS},
    config::SummarizerConfig,
    summary_prompt::{SummaryInput, SummaryPrompt, build_summary_instruction, build_transcript_prompt},
    summary_tags::{OPENING_TAG, extract_tagged_summary, is_summary_unclosed, strip_summary_tags},
    traits::{CompactorInput, Summarizer},
};
use crate::{
    context::{
        client::{
            auxiliary::{SAFE_OUTPUT_LIMIT, create_request, get_fallback_output_limit, send_request},
            parse_response::{ResponseParser, take_complete_sentences},
            response::ModelResponse,
        },
        errors::{classify::ProviderErrorKind, failure::CallFailure},
        prompt::chat_prefix::ChatPrefix,
        text::{tokenize::count_words, transcript::to_transcript_lines},
        tokens::{
            budget::TokenLimits,
            token_count::{SharedMessage, TokenCounter},
        },
        truncate::truncate_text,
    },
    model::{ErrorCode, FinishReason, Part, Purpose, Request, SummarizerKind, check_size, is_blank},
};

/// The size of the instructions and delimiters in a transcript request.
const INSTRUCTION_TOKENS: u32 = 290;
/// The windows that are assumed, in order, if even the smallest chunk is too long.
const FALLBACK_WINDOWS: [u32; 5] = [4096, 2048, 1024, 640, 400];

/// The outcome of a request that continues the chat's own prompt.
pub enum PrefixOutcome {
    Summary(String),
    /// The model answered the chat or called a tool.
    InstructionIgnored,
    /// The request does not fit the window, or the summary is incomplete or too long.
    Unusable,
}

pub struct ChunkSummarizer<'a> {
    pub config: &'a SummarizerConfig,
    pub summarizer: &'a dyn Summarizer,
    pub count: TokenCounter<'a>,
    pub focus: Option<&'a str>,
    /// `config.limits`, with the window that errors have shown since.
    pub limits: TokenLimits,
    /// The summary of the chunks so far.
    pub summary: Option<String>,
}

impl ChunkSummarizer<'_> {
    /// Returns false if the window is already at most `window`.
    pub fn lower_window(&mut self, window: u32) -> bool {
        let is_lower = self.limits.window.is_none_or(|known| window < known);
        if is_lower {
            self.limits.window = Some(window);
        }
        is_lower
    }

    /// Lowers the budgets for the previous summary and the output. Returns false if they are at their minimum.
    pub fn assume_smaller_window(&mut self) -> bool {
        FALLBACK_WINDOWS.into_iter().any(|window| self.lower_window(window))
    }

    /// Returns true if a chunk smaller than `chunk_tokens` leaves notably more tokens for reasoning.
    pub fn leaves_little_output_room(&self, chunk_tokens: u32) -> bool {
        chunk_tokens > self.limits.window_fraction(4, u32::MAX)
    }

    fn max_words(&self) -> u32 {
        self.limits.summary_words(self.config.max_words)
    }

    /// Returns the size of the longest expected summary, in the model's tokens.
    fn output_tokens(&self) -> u32 {
        let estimate = self.max_words().saturating_mul(2).saturating_add(64);
        let max_tokens = self.limits.window.map_or(u32::MAX, |window| window / 3);
        self.limits.to_model_tokens(estimate).max(estimate).min(max_tokens)
    }

    /// Returns the maximum size of the next chunk, in estimated tokens.
    pub fn chunk_limit(&self) -> u32 {
        let texts = [self.summary.as_deref(), self.focus, Some(&self.config.instructions)];
        let text_tokens: u32 = texts.into_iter().flatten().map(self.count).sum();
        let input_limit = self.limits.auxiliary_input_limit(self.output_tokens());
        input_limit
            .saturating_sub(INSTRUCTION_TOKENS + text_tokens)
            .max(self.limits.window_fraction(10, u32::MAX))
            .clamp(MIN_CHUNK_TOKENS, MAX_CHUNK_TOKENS)
    }

    /// Returns `self.summary` extended by `messages`.
    pub fn summarize_chunk<'b>(
        &'b self,
        messages: &'b [SharedMessage],
    ) -> LocalBoxFuture<'b, Result<String, CallFailure>> {
        Box::pin(async move {
            let text = if self.config.kind == SummarizerKind::Custom {
                self.call_compactor(messages).await?
            } else {
                self.call_model(messages).await?
            };
            check_size(text.len())?;
            Ok(text)
        })
    }

    async fn call_compactor(&self, messages: &[SharedMessage]) -> Result<String, CallFailure> {
        let input = CompactorInput {
            previous: self.summary.as_deref(),
            messages,
            focus: self.focus,
            instructions: &self.config.instructions,
            max_words: self.max_words(),
        };
        self.summarizer.call_compactor(input).await?.filter(|text| !is_blank(text)).ok_or_else(|| {
            let error = ErrorCode::CallbackFailed.error("The compactor returned no text.");
            CallFailure::new(error, ProviderErrorKind::Unknown)
        })
    }

    fn truncate_to_window_fraction(&self, text: &str, divisor: u32) -> String {
        truncate_text(text, self.limits.window_fraction(divisor, u32::MAX), self.count)
    }

    /// Sends `prefix`, which contains `messages`, followed by the instruction to summarize.
    pub async fn summarize_prefix(
        &self,
        prefix: &ChatPrefix,
        messages: &[SharedMessage],
    ) -> Result<PrefixOutcome, CallFailure> {
        let input = self.create_input(messages);
        let instruction = build_summary_instruction(&input);
        let session_id = &self.config.session_id;
        let Some(request) = prefix.build_request(
            Purpose::Summary,
            session_id,
            &instruction,
            self.output_tokens(),
            self.count,
        ) else {
            return Ok(PrefixOutcome::Unusable);
        };
        let parser = self.create_parser(&input);
        let response = self.send_request(request, parser).await?;
        if response.parts.iter().any(|part| matches!(part, Part::ToolCall(_))) {
            return Ok(PrefixOutcome::InstructionIgnored);
        }
        check_response(&response)?;
        let is_cut_off = response.finish == Some(FinishReason::Length);
        let response_text = response.text();
        let answer = parser.extract_answer(&response_text, is_cut_off);
        Ok(match extract_tagged_summary(answer) {
            Some(summary) if !is_cut_off && (1..=self.word_limit()).contains(&count_words(summary)) => {
                PrefixOutcome::Summary(summary.into())
            }
            Some(_) => PrefixOutcome::Unusable,
            None if is_cut_off && answer.contains(OPENING_TAG) => PrefixOutcome::Unusable,
            None => PrefixOutcome::InstructionIgnored,
        })
    }

    fn create_input(&self, messages: &[SharedMessage]) -> SummaryInput {
        SummaryInput {
            max_words: self.max_words() as usize,
            // A summary that was edited, or written for a larger window, may exceed this window.
            previous: self.summary.as_ref().map(|summary| self.truncate_to_window_fraction(summary, 3)),
            focus: self.focus.map(|focus| self.truncate_to_window_fraction(focus, 10)),
            instructions: self.truncate_to_window_fraction(&self.config.instructions, 10),
            lines: to_transcript_lines(messages.iter().map(|counted| &counted.message)),
        }
    }

    /// Returns the length from which a summary is rejected.
    fn word_limit(&self) -> usize {
        (self.max_words() as usize).saturating_mul(2)
    }

    fn create_parser(&self, input: &SummaryInput) -> ResponseParser {
        ResponseParser::new(
            self.word_limit(),
            &input.lines,
            input.previous.as_deref(),
            self.config.uses_chat_model,
        )
    }

    async fn send_request(
        &self,
        request: Request,
        parser: ResponseParser,
    ) -> Result<ModelResponse, CallFailure> {
        let fallback_output_limit =
            get_fallback_output_limit(self.config.max_output_tokens, self.limits.window);
        send_request(self.summarizer, request, parser, fallback_output_limit).await
    }

    /// Sends a transcript request, and one more if the summary is too long or cut off.
    async fn call_model(&self, messages: &[SharedMessage]) -> Result<String, CallFailure> {
        let config = self.config;
        let input = self.create_input(messages);
        let word_limit = self.word_limit();
        let parser = self.create_parser(&input);
        let mut partial_summary = String::new();
        let mut output_limit = None;
        for is_retry in [false, true] {
            let SummaryPrompt { system, user } = build_transcript_prompt(&input, is_retry);
            let input_tokens = (self.count)(&system) + (self.count)(&user);
            let mut request =
                create_request(Purpose::Summary, &config.session_id, config.model.clone(), system, &user);
            request.max_output_tokens = output_limit;
            let response = self.send_request(request, parser).await?;
            check_response(&response)?;
            let response_text = response.text();
            let is_cut_off = match response.finish {
                None => is_summary_unclosed(parser.extract_answer(&response_text, false)),
                Some(reason) => reason == FinishReason::Length,
            };
            let summary = strip_summary_tags(parser.extract_answer(&response_text, is_cut_off));
            let word_count = count_words(summary);
            if !is_cut_off && (1..=word_limit).contains(&word_count) {
                return Ok(summary.into());
            }
            let sentences = take_complete_sentences(summary, is_cut_off, word_limit);
            if !sentences.is_empty() {
                partial_summary = sentences;
            }
            // Some servers apply a very low output limit to a request that has none.
            let limit = SAFE_OUTPUT_LIMIT
                .max(self.output_tokens())
                .min(self.limits.auxiliary_output_limit(input_tokens));
            let used_tokens = response.usage.output().unwrap_or(response.bytes as u32 / 4);
            output_limit = (is_cut_off && word_count <= word_limit && used_tokens < limit).then_some(limit);
        }
        if partial_summary.is_empty() {
            let reason = "only reasoning, or had no whole sentence, in two tries";
            return Err(unusable_summary_error(reason, ProviderErrorKind::OutputExhausted));
        }
        Ok(partial_summary)
    }
}

/// Fails if a retry that asks for a shorter summary cannot improve on `response`.
fn check_response(response: &ModelResponse) -> Result<(), CallFailure> {
    if response.finish == Some(FinishReason::ContentFilter) {
        return Err(unusable_summary_error("stopped by a content filter", ProviderErrorKind::Filtered));
    }
    if response.has_unknown_finish() {
        let reason = "ended by a finish reason other than `stop` or `length`";
        return Err(unusable_summary_error(reason, ProviderErrorKind::Unknown));
    }
    if is_blank(&response.text())
        && response.finish != Some(FinishReason::Length)
        && !response.has_reasoning()
    {
        return Err(unusable_summary_error("blank", ProviderErrorKind::Unknown));
    }
    Ok(())
}

fn unusable_summary_error(reason: &str, kind: ProviderErrorKind) -> CallFailure {
    CallFailure::new(ErrorCode::ClientFailed.error(&format!("The model's summary was {reason}.")), kind)
}

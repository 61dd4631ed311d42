//! The start of a chat's own prompt. A request that repeats it reads most of its input from the provider's cache.

use super::{
    assembly::Prompt,
    items::{PromptItem, PromptSection},
    normalize_messages::to_provider_messages,
};
use crate::{
    context::{
        meter::ContextMeter,
        tokens::{budget::JOINING_TOKENS, token_count::TokenCounter},
    },
    model::{Purpose, RawJson, Request, ToolSpec},
};

/// A history of more than this many windows is a backlog, for which no prefix is built.
const MAX_HISTORY_WINDOWS: u32 = 2;
/// The maximum size of a prefix if the window is unknown.
const MAX_TOKENS_WITHOUT_WINDOW: u32 = 100_000;
/// The token estimate of a request may be too low by one part in this many.
const ESTIMATE_ERROR_DIVISOR: u32 = 16;

/// The prompt of a reply request, up to the first message that a compaction keeps.
///
/// It must end there: editing or deleting a later message does not invalidate the summary.
pub struct ChatPrefix {
    prompt: Prompt,
    system: String,
    model: Option<String>,
    tools: Vec<ToolSpec>,
    /// The part of the last reported usage that the estimate does not explain.
    unexplained_tokens: u32,
}

impl ChatPrefix {
    /// Returns true if the chat can have a prefix for a compaction that starts at the sequence number `start`.
    pub fn is_available(meter: &ContextMeter, start: u32) -> bool {
        let history = &meter.history;
        let window = meter.limits().window_fraction(1, u32::MAX);
        let max_tokens = match meter.limits().window {
            Some(_) => window.saturating_mul(MAX_HISTORY_WINDOWS),
            None => MAX_TOKENS_WITHOUT_WINDOW,
        };
        history.settings.compaction.reuse_prompt_cache
            && !meter.calibration().ignores_summary_instruction
            && history.model == history.settings.model.as_deref()
            && start == history.first_kept
            && history.live_tokens <= max_tokens
    }

    /// Keeps the part of `prompt` before the sequence number `end`. `prompt` has all uncompacted messages and no input.
    pub fn new(
        mut prompt: Prompt,
        end: u32,
        meter: &ContextMeter,
        system: String,
        tools: Vec<ToolSpec>,
    ) -> Self {
        prompt.items.retain(|item| item.origin.as_ref().is_none_or(|origin| origin.sequence < end));
        let model = meter.history.settings.model.clone();
        Self { prompt, system, model, tools, unexplained_tokens: meter.calibration().unexplained_tokens }
    }

    /// Returns true if the prefix contains notes or the summaries of other chats.
    pub fn contains_memory(&self) -> bool {
        self.prompt.items.iter().any(|item| item.section == PromptSection::Memory)
    }

    pub fn offers_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    /// Returns the prefix followed by the user message `instruction`, or `None` if that leaves fewer than
    /// `output_tokens` of the window.
    pub fn build_request(
        &self,
        purpose: Purpose,
        session_id: &str,
        instruction: &str,
        output_tokens: u32,
        count: TokenCounter,
    ) -> Option<Request> {
        let instruction = PromptItem::from_text(PromptSection::Input, instruction, count);
        let limits = self.prompt.limits;
        let added_tokens = instruction.capped_tokens(u32::MAX) + JOINING_TOKENS;
        let input_tokens = limits.request_tokens(self.prompt.estimate_tokens().saturating_add(added_tokens));
        let required_tokens = input_tokens
            .saturating_add(self.unexplained_tokens.max(input_tokens / ESTIMATE_ERROR_DIVISOR))
            .saturating_add(output_tokens);
        if limits.window.is_some_and(|window| required_tokens > window) {
            return None;
        }
        let items = self.prompt.items.iter().cloned().chain([instruction]).collect();
        Some(Request {
            purpose,
            session_id: session_id.into(),
            model: self.model.clone(),
            system: self.system.clone(),
            messages: to_provider_messages(items, &self.tools, false),
            tools: self.tools.clone(),
            max_output_tokens: None,
            options: RawJson::default(),
            shares_prefix: true,
            transcript: None,
        })
    }
}

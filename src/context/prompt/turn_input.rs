//! Assembles a prompt from the stored chat and from what a turn adds to it.

use super::{
    assembly::Prompt,
    attachments::omit_attachments,
    fit::{MIN_ITEM_BUDGET, fit_pins},
    items::{PromptInputs, format_summary_block},
    media_discount::discount_items,
    turn_context::RetrievedContext,
};
use crate::{
    context::{
        meter::ContextMeter,
        quotes::format_quote_block,
        tokens::{
            budget::TokenLimits,
            token_count::{SharedMessage, TokenCounter},
        },
    },
    model::{ErrorCode, Result},
    platform::JsonValue,
};

/// What a request contains apart from the stored chat.
#[derive(Clone, Copy, Default)]
pub struct TurnInput<'a> {
    /// The tokens of the system prompt and the tools.
    pub fixed_tokens: u32,
    /// Notes and the summaries of other chats.
    pub memory: &'a str,
    pub memory_tokens: u32,
    /// Excerpts of compacted messages.
    pub recall: &'a str,
    pub retrieved: Option<&'a RetrievedContext>,
    /// The user message that is being answered.
    pub input: Option<&'a SharedMessage>,
    /// The reply so far, and the index of its first part whose reasoning is still valid.
    pub reply: Option<&'a (SharedMessage, usize)>,
    /// The keys of the files that a retry omits.
    pub omitted_files: &'a [u32],
    /// The provider rejected this step's request as too long, so a plan counts files at their full estimate.
    pub has_overflowed: bool,
}

impl TurnInput<'_> {
    /// `messages` are the compacted pins, followed by the uncompacted messages before `self.input`.
    pub fn assemble_prompt(
        &self,
        meter: &ContextMeter,
        messages: Vec<SharedMessage>,
        shortened_before: u32,
        count: TokenCounter,
    ) -> Prompt {
        let history = &meter.history;
        let limits = meter.limits();
        let inputs = PromptInputs {
            history: messages,
            memory: self.memory,
            summary: &format_summary_block(meter.summary(), history.has_gap),
            quotes: &format_quote_block(meter.quotes()),
            has_compacted_pins: !history.compacted_pins().is_empty(),
            recall: self.recall,
            input: self.input,
            reply: self.reply,
            shortened_before,
        };
        let mut items = inputs.to_items(count);
        omit_attachments(&mut items, &meter.file_limits(), self.omitted_files, count);
        discount_items(&mut items, meter.calibration().confirmed_file_tokens);
        let first_kept = history.first_kept.min(self.input.map_or(u32::MAX, |input| input.sequence));
        let clipped_ids = fit_pins(&mut items, first_kept, limits.pin_budget(), count);
        let quotes = meter.quotes().to_vec();
        let mut prompt = Prompt { items, limits, fixed_tokens: self.fixed_tokens, quotes, clipped_ids };
        if let Some(retrieved) = self.retrieved {
            retrieved.insert_into(&mut prompt, count);
        }
        prompt
    }
}

/// Fails with `context-too-small` if the system prompt and the tools leave too few tokens for a message.
pub fn check_budget(limits: TokenLimits, system_tokens: u32, tool_tokens: u32) -> Result<()> {
    let fixed_tokens = system_tokens + tool_tokens;
    let required_tokens = limits.to_model_tokens(fixed_tokens).min(fixed_tokens) + MIN_ITEM_BUDGET;
    let Some((budget, window)) = limits.budget.filter(|budget| *budget < required_tokens).zip(limits.window)
    else {
        return Ok(());
    };
    let mut error = ErrorCode::ContextTooSmall.error(&format!(
        "The system prompt ({system_tokens} tokens) and the tools ({tool_tokens}) leave no room for a message: a \
         request may hold {budget} tokens of the {window}-token window."
    ));
    let details = [("system", system_tokens), ("tools", tool_tokens), ("budget", budget), ("window", window)];
    error.details =
        Some(JsonValue::object(&details.map(|(name, tokens)| (name, JsonValue::from_serializable(&tokens)))));
    Err(error)
}

//! The items of a request, with their token limits.

use super::{
    attachments::Attachment,
    fit::{MIN_ITEM_BUDGET, fit_items},
    items::{self, PromptItem, PromptSection},
    media_discount::get_discount,
};
use crate::{
    context::{
        meter::ContextMeter,
        tokens::{
            budget::{JOINING_TOKENS, TokenLimits},
            token_count::TokenCounter,
            window_inference::RequestEstimate,
        },
    },
    model::{CompactionTrigger, Part, ResolvedQuote},
};

pub struct Prompt {
    pub items: Vec<PromptItem>,
    pub limits: TokenLimits,
    /// The tokens of the system prompt and the tools.
    pub fixed_tokens: u32,
    /// The quotes in the item of the section `Quotes`.
    pub quotes: Vec<ResolvedQuote>,
    pub clipped_ids: Vec<String>,
}

impl Prompt {
    /// Returns the size that counts toward the budget. Media files count only as far as reported usage confirms their
    /// estimate.
    pub fn tokens(&self) -> u32 {
        self.fixed_tokens.saturating_add(items::sum_item_tokens(&self.items, u32::MAX))
    }

    /// Returns `tokens()` with each media file at its full estimate.
    pub fn estimate_tokens(&self) -> u32 {
        self.items.iter().map(get_discount).fold(self.tokens(), u32::saturating_add)
    }

    /// Returns the output limit. The estimate for media files lowers it at most to the part of the window outside the
    /// budget.
    pub fn get_max_output(&self) -> Option<u32> {
        let max_tokens = self.limits.estimated_budget().unwrap_or(0).max(self.tokens());
        self.limits.max_output(self.estimate_tokens().min(max_tokens))
    }

    /// `files` are the attachments among `self.items`.
    pub fn to_estimate(&self, files: &[Attachment]) -> RequestEstimate {
        RequestEstimate {
            estimated_tokens: self.estimate_tokens(),
            fixed_tokens: self.fixed_tokens,
            file_tokens: files.iter().map(|file| file.tokens).sum(),
            files_key: files.iter().fold(0, |key, file| key ^ file.key),
            has_reasoning: self.items.iter().any(|item| matches!(item.parts[0].0, Part::Reasoning(_))),
        }
    }

    fn item_budget(&self) -> Option<u32> {
        self.limits.estimated_budget().map(|budget| self.item_limit(budget))
    }

    /// Returns the part of `request_limit` that the items can take. It has a minimum, since the calibration may be too high.
    fn item_limit(&self, request_limit: u32) -> u32 {
        request_limit.saturating_sub(self.fixed_tokens + JOINING_TOKENS).max(MIN_ITEM_BUDGET)
    }

    /// Returns the unused part of the budget.
    pub fn remaining_tokens(&self) -> u32 {
        self.item_budget().map_or(u32::MAX, |budget| budget.saturating_sub(self.tokens() - self.fixed_tokens))
    }

    pub fn fit_to_budget(&mut self, max_item_tokens: u32, count: TokenCounter) {
        let budget = self.item_budget().unwrap_or(u32::MAX).min(max_item_tokens.max(MIN_ITEM_BUDGET));
        self.clipped_ids.extend(fit_items(&mut self.items, &self.quotes, budget, count));
    }

    pub fn section_tokens(&self, section: PromptSection) -> u32 {
        self.items
            .iter()
            .filter(|item| item.section == section)
            .map(|item| item.capped_tokens(u32::MAX) + get_discount(item))
            .sum()
    }

    /// Returns `section_tokens` in the model's tokens.
    pub fn calibrated_section_tokens(&self, section: PromptSection) -> u32 {
        self.limits.to_model_tokens(self.section_tokens(section))
    }

    /// Returns the reason to compact before this prompt is sent, if there is one.
    pub fn find_compaction_trigger(&self, meter: &ContextMeter) -> Option<CompactionTrigger> {
        if meter.history.exceeds_max_messages(0) {
            return Some(CompactionTrigger::MaxMessages);
        }
        self.exceeds_threshold(meter.calibration().unexplained_tokens).then_some(CompactionTrigger::Threshold)
    }

    pub fn exceeds_threshold(&self, unexplained_tokens: u32) -> bool {
        let Some(threshold) = self.limits.threshold else { return false };
        let projected_tokens = self.limits.request_tokens(self.tokens()).saturating_add(unexplained_tokens);
        let item_limit = self.item_limit(self.limits.estimated_tokens_within(threshold));
        projected_tokens > threshold || self.tokens() - self.fixed_tokens > item_limit
    }
}

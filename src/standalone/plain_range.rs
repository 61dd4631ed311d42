//! Caches the size of the messages that the last request contained unchanged, so that a turn which needs no compaction
//! reads and counts only the new messages.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::history::AppHistory;
use crate::{
    context::{
        prompt::items::{PromptItem, PromptSection},
        tokens::token_count::{CountedMessage, MESSAGE_OVERHEAD_TOKENS},
    },
    model::Part,
};

/// Two tokenizers are assumed to be the same if they agree on this text.
const TOKENIZER_PROBE: &str =
    "Straße 1234567, 東京都渋谷区, здравствуйте! fn main() { println!(\"{x:?}\"); } 🙂";

/// Consecutive messages without media files. Token counts are uncalibrated estimates.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlainRange {
    pub start: u32,
    pub end: u32,
    /// Their size on the meter.
    pub live_tokens: u32,
    /// Their size in a prompt, which includes the overhead of each step.
    pub item_tokens: u32,
    pub reasoning: ReasoningSize,
    probe_tokens: u32,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReasoningSize {
    pub tokens: u32,
    pub is_signed: bool,
}

impl ReasoningSize {
    pub fn add_message(&mut self, counted: &CountedMessage) {
        for (part, tokens) in counted.message.parts.iter().zip(&counted.part_tokens) {
            if let Part::Reasoning(reasoning) = part {
                self.tokens = self.tokens.saturating_add(*tokens);
                self.is_signed |= !reasoning.provider_data.is_null();
            }
        }
    }
}

impl PlainRange {
    /// Returns an empty range at `start`.
    pub fn new(start: u32, history: &AppHistory) -> Self {
        Self { start, end: start, probe_tokens: history.count_tokens(TOKENIZER_PROBE), ..Self::default() }
    }

    /// Returns true if the range lies within `bounds` and was counted with the tokenizer of `history`.
    pub fn is_valid(&self, bounds: Range<u32>, history: &AppHistory) -> bool {
        bounds.start <= self.start
            && self.start < self.end
            && self.end <= bounds.end
            && self.probe_tokens == history.count_tokens(TOKENIZER_PROBE)
    }

    /// Appends the message at `end`, whose items take `item_tokens`, or restarts after it unless it `is_plain`.
    pub fn advance(&mut self, message: &CountedMessage, item_tokens: u32, is_plain: bool) {
        self.end += 1;
        if is_plain {
            self.live_tokens = self.live_tokens.saturating_add(message.tokens(0));
            self.item_tokens = self.item_tokens.saturating_add(item_tokens);
            self.reasoning.add_message(message);
        } else {
            *self =
                Self { start: self.end, end: self.end, probe_tokens: self.probe_tokens, ..Self::default() };
        }
    }

    /// Returns an item without text that takes as many tokens as the items of these messages.
    pub fn to_placeholder(self) -> PromptItem {
        PromptItem::from_text(PromptSection::Messages, "", &|_| {
            self.item_tokens.saturating_sub(MESSAGE_OVERHEAD_TOKENS)
        })
    }
}

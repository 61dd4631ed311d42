//! Providers bind signed reasoning to everything before it, and reject it once that prefix has changed.

use super::items::PromptItem;
use crate::model::{Part, PromptPrefix, Uid, combine_hashes, hash_text};

impl PromptPrefix {
    /// Describes a request of `items`. `preamble` is the hash of its model, system prompt and tools.
    pub fn from_items(preamble: u64, items: &[PromptItem]) -> Self {
        let prefix = hash_items(preamble, items, u32::MAX);
        // After the assistant's text, a request ends with a user message that no later request repeats.
        let has_filler =
            items.last().is_some_and(|item| !item.from_user && !item.is_tool_use() && !item.is_result_file);
        if has_filler { Self { hash: Uid::default(), ..prefix } } else { prefix }
    }

    /// Returns true if a request of `items` starts with the request that this describes.
    pub fn is_prefix_of(self, preamble: u64, items: &[PromptItem]) -> bool {
        self == hash_items(preamble, items, self.item_count)
    }
}

/// Hashes the first `max_count` items that are not reasoning.
fn hash_items(preamble: u64, items: &[PromptItem], max_count: u32) -> PromptPrefix {
    let mut state = preamble;
    let mut item_count = 0;
    for item in
        items.iter().filter(|item| !matches!(item.parts[0].0, Part::Reasoning(_))).take(max_count as usize)
    {
        state = item.parts.iter().fold(state, |state, (part, _)| combine_hashes(state, hash_part(part)));
        item_count += 1;
    }
    PromptPrefix { item_count, hash: Uid::from_bits(state) }
}

fn hash_part(part: &Part) -> u64 {
    match part {
        Part::Text(text_part) | Part::Reasoning(text_part) => hash_text(&text_part.text),
        Part::File(file) => combine_hashes(
            file.external.map_or(0, |blob| blob.digest.bits()),
            file.url.as_ref().map_or(0, |url| hash_text(url)),
        ),
        Part::ToolCall(call) => combine_hashes(hash_text(&call.name), hash_text(call.input.source())),
        Part::ToolResult(result) => hash_text(result.output.source()),
        Part::Source(_) | Part::Data(_) => 0,
    }
}

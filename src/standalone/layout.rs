//! Describes a prompt as changes to the app's messages, so that an unchanged message never leaves the app's format.

use serde::Serialize;

use super::{
    chat::{StandaloneChat, Turn},
    history::extend_hash,
    plain_range::PlainRange,
};
use crate::{
    context::{
        prompt::{
            assembly::Prompt,
            fit::remove_reasoning,
            items::{PromptItem, sum_item_tokens},
            transcript::{PartChange, join_notes, list_part_changes},
        },
        tokens::token_count::CountedMessage,
    },
    model::{Part, PromptPrefix, RawJson, Result, TextPart, find_open_calls},
    platform::JsonValue,
};

#[derive(Serialize)]
struct MessageEdits {
    sequence: u32,
    parts: Vec<PartChange>,
}

/// The request is `background`, followed by the messages from `start` to before `end` with `edits`. A message may
/// have more than one entry in `edits`.
#[derive(Serialize)]
pub struct PromptLayout {
    background: String,
    start: u32,
    end: u32,
    edits: Vec<MessageEdits>,
    /// Some content is truncated or omitted.
    #[serde(skip)]
    pub is_clipped: bool,
}

/// Returns the items of the message `sequence`.
fn find_items(items: &[PromptItem], sequence: u32) -> &[PromptItem] {
    let find_index = |sequence: u32| {
        items.partition_point(|item| item.origin.as_ref().is_none_or(|origin| origin.sequence < sequence))
    };
    &items[find_index(sequence)..find_index(sequence + 1)]
}

/// Returns the changes that `items` make to the content of `counted`.
fn list_content_changes(counted: &CountedMessage, items: &[PromptItem]) -> Vec<PartChange> {
    let parts = &counted.message.parts;
    let open_calls = find_open_calls(parts);
    let mut changes = list_part_changes(&counted.message, items);
    changes.retain(|change| match (&parts[change.part_index], &change.replacement) {
        // The app may still run a call that has no result, so its input must stay whole.
        (Part::ToolCall(call), Some(Part::ToolCall(shown))) => {
            call.input != shown.input && open_calls.iter().all(|(index, _)| *index != change.part_index)
        }
        (Part::ToolResult(result), Some(Part::ToolResult(shown))) => {
            result.output != shown.output || result.files.len() != shown.files.len()
        }
        _ => true,
    });
    changes
}

/// Omits each reasoning part of `counted` for which `is_kept` returns false. It receives the part and its index.
fn list_reasoning_changes(
    counted: &CountedMessage,
    is_kept: &dyn Fn(&TextPart, usize) -> bool,
) -> Vec<PartChange> {
    let mut changes = Vec::new();
    for (part_index, part) in counted.message.parts.iter().enumerate() {
        if matches!(part, Part::Reasoning(reasoning) if !is_kept(reasoning, part_index)) {
            changes.push(PartChange { part_index, replacement: None });
        }
    }
    changes
}

impl PromptLayout {
    /// Also updates the plain range and the reasoning state of `chat`, and removes invalid reasoning from `prompt`.
    pub fn new(chat: &mut StandaloneChat, turn: &Turn, prompt: &mut Prompt) -> Result<Self> {
        let (mut layout, plain_range) = Self::from_history(chat, turn.history_end, prompt)?;
        chat.state.turn.plain_range = Some(plain_range);
        layout.end = chat.history.message_count;
        if let Some(input) = &turn.input {
            layout.add_content_changes(input, &prompt.items);
            layout.validate_reply_reasoning(chat, turn, prompt);
        }
        if let Some((reply, _)) = &turn.reply {
            layout.add_content_changes(reply, &prompt.items);
            let items = find_items(&prompt.items, reply.sequence);
            let is_kept = |_: &TextPart, index| items.iter().any(|item| item.part_index == Some(index));
            layout.add_edits(reply.sequence, list_reasoning_changes(reply, &is_kept));
        }
        Ok(layout)
    }

    fn add_edits(&mut self, sequence: u32, parts: Vec<PartChange>) {
        if !parts.is_empty() {
            self.edits.push(MessageEdits { sequence, parts });
        }
    }

    /// Returns true if `items` change the content of `message`.
    fn add_content_changes(&mut self, message: &CountedMessage, items: &[PromptItem]) -> bool {
        let changes = list_content_changes(message, find_items(items, message.sequence));
        let is_changed = !changes.is_empty();
        self.is_clipped |= is_changed;
        self.add_edits(message.sequence, changes);
        is_changed
    }

    /// Lays out the messages before `end`, and returns their last plain range. A prompt does not count their
    /// reasoning, so it stays only if it fits in the rest of the budget. Signed reasoning also needs an unchanged history.
    pub fn from_history(chat: &StandaloneChat, end: u32, prompt: &Prompt) -> Result<(Self, PlainRange)> {
        let start = chat.checkpoint().first_kept;
        let background = join_notes(&prompt.items);
        let mut layout = Self { background, start, end, edits: Vec::new(), is_clipped: false };
        let cached = chat.plain_range_before(end);
        let mut plain_range = cached.unwrap_or_else(|| PlainRange::new(start, chat.history));
        let mut reasoning = plain_range.reasoning;
        for message in chat.read_uncached(end)? {
            reasoning.add_message(&message);
            let is_changed = layout.add_content_changes(&message, &prompt.items);
            if message.sequence == plain_range.end {
                let item_tokens = sum_item_tokens(find_items(&prompt.items, message.sequence), u32::MAX);
                plain_range.advance(&message, item_tokens, !is_changed && message.sum_media_tokens() == 0);
            }
        }

        let keeps_unsigned = reasoning.tokens <= prompt.remaining_tokens() && chat.options.error.is_null();
        let keeps_signed = keeps_unsigned && start == 0 && !layout.is_clipped;
        if reasoning.is_signed && !keeps_signed || reasoning.tokens > 0 && !keeps_unsigned {
            let is_kept = |part: &TextPart, _| keeps_unsigned && part.provider_data.is_null();
            for message in chat.history.read_range(start..end)? {
                layout.add_edits(message.sequence, list_reasoning_changes(&message, &is_kept));
            }
        }
        Ok((layout, plain_range))
    }

    /// Removes the reply's reasoning from `prompt` unless `prompt` starts with the previous request. The checksum of
    /// the turn's record covers the messages before the reply, so their edits identify them.
    fn validate_reply_reasoning(&self, chat: &mut StandaloneChat, turn: &Turn, prompt: &mut Prompt) {
        let settings = &chat.options.settings;
        let preamble = (
            &settings.model,
            &settings.system,
            &chat.options.tools,
            &self.background,
            self.start,
            &self.edits,
        );
        let preamble_hash =
            extend_hash(0, RawJson::from_value(&JsonValue::from_serializable(&preamble)).source());
        let reasoning = &mut chat.state.turn.reasoning;
        let reply_items = find_items(&prompt.items, turn.reply_sequence());
        let is_valid = match reasoning.prefix {
            Some(prefix) => prefix.is_prefix_of(preamble_hash, reply_items),
            None => {
                self.start == 0 && self.edits.is_empty() && reply_items.iter().all(|item| !item.is_clipped)
            }
        };
        reasoning.prefix = Some(PromptPrefix::from_items(preamble_hash, reply_items));
        if !is_valid {
            reasoning.first_valid_index = turn.reply_part_count();
            remove_reasoning(&mut prompt.items);
        }
    }
}

//! Describes a prompt in terms of the stored messages that it contains, for a client that keeps its own form of each.

use std::borrow::Cow;

use serde::Serialize;

use super::items::PromptItem;
use crate::model::{Message, Part, RawJson, Role, TranscriptEntry, join_paragraphs, pair_calls_with_results};

/// A part of a stored message that a prompt truncates or omits.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PartChange {
    pub part_index: usize,
    /// `None` if the prompt omits the part.
    pub replacement: Option<Part>,
}

pub fn build_transcript(items: &[PromptItem]) -> Vec<TranscriptEntry> {
    let get_sequence = |item: &PromptItem| item.origin.as_ref().map(|origin| origin.sequence);
    let to_entry = |run: &[PromptItem]| match &run[0].origin {
        Some(origin) => message_to_entry(&origin.message, run),
        None => notes_to_entry(run),
    };
    items.chunk_by(|left, right| get_sequence(left) == get_sequence(right)).map(to_entry).collect()
}

/// Returns the text of the `items` that belong to no message, such as the summary and the quotes.
pub fn join_notes(items: &[PromptItem]) -> String {
    let mut text = String::new();
    for item in items {
        if let (None, Part::Text(note)) = (&item.origin, &item.parts[0].0) {
            text = join_paragraphs(&text, &note.text);
        }
    }
    text
}

fn notes_to_entry(notes: &[PromptItem]) -> TranscriptEntry {
    let parts = vec![Part::text(join_notes(notes))];
    TranscriptEntry { id: None, role: Role::User, parts, metadata: RawJson::default(), is_whole: true }
}

fn message_to_entry(message: &Message, items: &[PromptItem]) -> TranscriptEntry {
    let changes = list_part_changes(message, items);
    let is_whole = changes.is_empty();
    let mut parts = Vec::from_iter(message.parts.iter().cloned().map(Some));
    for change in changes {
        parts[change.part_index] = change.replacement;
    }
    TranscriptEntry {
        id: Some(message.id.clone()),
        role: message.role,
        parts: parts.into_iter().flatten().collect(),
        metadata: message.metadata.clone(),
        is_whole,
    }
}

/// Returns the content of `message` that `items`, its items in a prompt, truncate or omit.
pub fn list_part_changes(message: &Message, items: &[PromptItem]) -> Vec<PartChange> {
    // A tool result is in the item of its call, followed by an item for each of its files.
    let mut call_indices = vec![None; message.parts.len()];
    for invocation in pair_calls_with_results(&message.parts) {
        if let Some(result_index) = invocation.result_index {
            call_indices[result_index] = Some(invocation.call_index);
        }
    }
    let find_start =
        |part_index| items.partition_point(|item| item.part_index.is_some_and(|index| index < part_index));
    let mut changes = Vec::new();
    for (part_index, stored) in message.parts.iter().enumerate().filter(|(_, part)| part.is_content()) {
        let call_index = call_indices[part_index];
        let item_index = call_index.unwrap_or(part_index);
        let shown = &items[find_start(item_index)..find_start(item_index + 1)];
        let expected_count = 1 + call_index.map_or(0, |_| stored.files().len());
        let is_unchanged = matches!(stored.to_model_view(message.role), Cow::Borrowed(_))
            && shown.len() >= expected_count
            && shown.iter().all(|item| !item.is_clipped);
        if !is_unchanged {
            changes.push(PartChange { part_index, replacement: merge_items(shown, call_index.is_some()) });
        }
    }
    changes
}

/// Returns the part that the `items` of one stored part contain.
fn merge_items(items: &[PromptItem], is_result: bool) -> Option<Part> {
    let (first, files) = items.split_first()?;
    let mut part = first.parts.get(usize::from(is_result))?.0.clone();
    if let Part::ToolResult(result) = &mut part {
        for file in files {
            result.attach_file(file.parts[0].0.clone());
        }
    }
    Some(part)
}

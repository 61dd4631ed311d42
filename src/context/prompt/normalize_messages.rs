//! Converts items to messages that the strictest provider accepts.

use super::items::PromptItem;
use crate::model::{Part, PromptMessage, PromptRole, RawJson, SortedSet, ToolCall, ToolSpec, hash_text};

/// The result starts with a user message, alternates roles, follows tool calls with their results, and has unique call
/// ids. With `resumes_reply`, it does not end with an assistant message.
pub fn to_provider_messages(
    items: Vec<PromptItem>,
    tools: &[ToolSpec],
    resumes_reply: bool,
) -> Vec<PromptMessage> {
    let mut messages: Vec<PromptMessage> = Vec::new();
    let mut results = Vec::new();
    let mut call_ids = SortedSet::default();
    let mut last_position = None;
    let mut starts_step = false;
    for mut item in items {
        item.starts_step |= std::mem::take(&mut starts_step);
        let position = item.origin.as_ref().map(|origin| (origin.sequence, item.part_index));
        if item.is_result_file {
            // A file is sent only with its tool result, which may have been dropped.
            if let (Some(Part::ToolResult(result)), true) = (results.last_mut(), position == last_position) {
                result.attach_file(item.parts.swap_remove(0).0);
            }
            starts_step = item.starts_step;
            continue;
        }
        last_position = position;
        if item.starts_step {
            flush_results(&mut messages, &mut results);
        }
        let role = if item.from_user { PromptRole::User } else { PromptRole::Assistant };
        match (messages.last().map(|message| message.role), role) {
            (None, PromptRole::Assistant) => {
                messages.push(create_text_message(PromptRole::User, "[The conversation begins.]"))
            }
            (Some(PromptRole::Tool), PromptRole::User) => {
                messages.push(create_text_message(PromptRole::Assistant, "[Done.]"))
            }
            _ => {}
        }
        let mut parts = item.parts.into_iter().map(|(part, _)| part);
        let Some(mut part) = parts.next() else { continue };
        if let (Part::ToolCall(call), Some(Part::ToolResult(mut result))) = (&mut part, parts.next()) {
            sanitize_call(call, tools);
            call.id = make_unique_id(&call.id, &mut call_ids);
            result.id = call.id.clone();
            result.name = call.name.clone();
            results.push(Part::ToolResult(result));
        }
        match messages.last_mut().filter(|message| message.role == role) {
            Some(message) => {
                if let (true, Part::Text(text_part)) = (item.starts_step, &mut part) {
                    text_part.text.to_mut().insert_str(0, "\n\n");
                }
                message.parts.push(part);
            }
            None => messages.push(PromptMessage { role, parts: vec![part] }),
        }
    }
    flush_results(&mut messages, &mut results);
    if resumes_reply && messages.last().is_some_and(|last| last.role == PromptRole::Assistant) {
        messages.push(create_text_message(PromptRole::User, "[Go on from where the reply ends.]"));
    }
    messages
}

pub fn create_text_message(role: PromptRole, text: &str) -> PromptMessage {
    PromptMessage { role, parts: vec![Part::text(text.into())] }
}

fn flush_results(messages: &mut Vec<PromptMessage>, results: &mut Vec<Part>) {
    if !results.is_empty() {
        messages.push(PromptMessage { role: PromptRole::Tool, parts: std::mem::take(results) });
    }
}

/// An invalid name or input from a model stays in the history, where it would make every later request fail.
fn sanitize_call(call: &mut ToolCall, tools: &[ToolSpec]) {
    if !tools.iter().any(|tool| tool.name == call.name) {
        let sanitize_char = |character: char| {
            if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' }
        };
        call.name = if call.name.is_empty() {
            "_".into()
        } else {
            call.name.chars().take(64).map(sanitize_char).collect()
        };
    }
    if !call.input.source().starts_with('{') {
        call.input = RawJson::from_source(&format!("{{\"input\":{}}}", call.input.source()));
    }
}

/// Depends only on the calls before it, so that a prompt's prefix stays the same from turn to turn.
fn make_unique_id(id: &str, used_ids: &mut SortedSet) -> String {
    let mut unique = String::from(if id.is_empty() { "call" } else { id });
    while !used_ids.insert(hash_text(&unique)) {
        unique = format!("{unique}_{}", used_ids.count());
    }
    unique
}

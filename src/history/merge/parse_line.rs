//! Parses and validates one `message`, `deleted` or `summary` line of an export.

use crate::{
    model::{InputValue, Message, Part, Result, Role, Status, names},
    platform::JsonValue,
};

names!(LineKind { Message = "message", Deleted = "deleted", Summary = "summary" });

/// Parses a line of either format. Returns the line in format 2, and its message.
pub fn parse_message_line(line: &InputValue) -> Result<(InputValue, Message)> {
    let line = upgrade_line(line)?;
    let message = parse_upgraded_line(&line)?;
    Ok((line, message))
}

/// Returns true if `line` is a valid line of format 2.
pub fn is_valid_message_line(line: &JsonValue) -> bool {
    parse_upgraded_line(&InputValue::without_path(line.clone())).is_ok()
}

/// Parses a line of format 2. A reply that was exported while it was streaming becomes an interrupted one.
pub(super) fn parse_upgraded_line(line: &InputValue) -> Result<Message> {
    line.get("id").parse_id()?;
    let kind = LineKind::read(&line.get("type"))?;
    let mut message: Message = line.deserialize()?;
    if kind != LineKind::Summary {
        line.get("role").parse_variant_index(&["user", "assistant"])?;
        message.deleted = kind == LineKind::Deleted;
    }
    // Deserialization accepts a missing `parts`, and any kind of part from a user. `parse_all` rejects both.
    let is_from_user = message.role == Role::User;
    let has_unchecked_part = is_from_user && message.parts.iter().any(|part| !matches!(part, Part::Text(_)));
    if kind == LineKind::Message && (has_unchecked_part || message.parts.is_empty()) {
        Part::parse_all(&line.get("parts"), is_from_user)?;
    }
    if message.status == Status::Streaming {
        message.end_early(Status::Interrupted);
    }
    message.check_size()?;
    Ok(if message.deleted { message.to_tombstone() } else { message })
}

/// Converts a line to format 2. In format 1, a summary has `text` and `after`, and `parts` may be a string.
fn upgrade_line(line: &InputValue) -> Result<InputValue> {
    let is_summary = LineKind::read(&line.get("type"))? == LineKind::Summary;
    let parts = line.get("parts");
    let mut text = parts.value.utf16_length().map(|_| parts.parse_string()).transpose()?;
    let mut overrides = Vec::new();
    if is_summary {
        overrides.push(("role", JsonValue::from_serializable(&Role::Summary)));
        if line.get("role").value.is_null() && parts.value.is_null() {
            text = Some(line.get("text").parse_non_blank_string()?);
            overrides.push(("parent", line.get("after").value));
        }
    }
    if let Some(text) = text {
        overrides.push(("parts", JsonValue::from_serializable(&[Part::text(text)][..])));
    }
    if overrides.is_empty() {
        return Ok(line.clone());
    }
    let copy = JsonValue::object(&[]).merge_fields(&line.value);
    Ok(InputValue::new("", copy.merge_fields(&JsonValue::object(&overrides))))
}

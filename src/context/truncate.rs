//! Truncates a text or a part to its start and end, with a note of the omitted length.

use super::tokens::token_count::{TOOL_PART_OVERHEAD_TOKENS, TokenCounter, count_part_tokens};
use crate::{
    model::{Part, RawJson, split_at_char_boundary},
    platform::JsonValue,
};

/// Truncates `text`, which has `tokens` tokens, to about `limit` tokens.
pub fn truncate_counted_text(text: &str, tokens: u32, limit: u32, count: TokenCounter) -> String {
    if tokens <= limit {
        return text.into();
    }
    let char_count = text.chars().count();
    let mut kept_bytes = (text.len() as u64 * u64::from(limit) / u64::from(tokens)) as usize;
    loop {
        let (start, _) = split_at_char_boundary(text, kept_bytes / 3 * 2);
        let (_, end) = split_at_char_boundary(text, text.len() - kept_bytes / 3);
        let omitted_count = char_count - start.chars().count() - end.chars().count();
        let excerpt = format!("{start}\n[… {omitted_count} characters omitted …]\n{end}");
        let size = count(&excerpt);
        if size <= limit || kept_bytes == 0 {
            return excerpt;
        }
        kept_bytes = (kept_bytes as u64 * u64::from(limit) / u64::from(size)) as usize * 15 / 16;
    }
}

pub fn truncate_text(text: &str, limit: u32, count: TokenCounter) -> String {
    truncate_counted_text(text, count(text), limit, count)
}

/// Truncates `part`, which has `tokens` tokens, to about `limit` tokens. Returns its new size.
pub fn truncate_part(part: &mut Part, tokens: u32, limit: u32, count: TokenCounter) -> u32 {
    if tokens <= limit {
        return tokens;
    }
    match part {
        Part::Text(text_part) | Part::Reasoning(text_part) => {
            *part = Part::text(truncate_counted_text(&text_part.text, tokens, limit, count))
        }
        Part::File(file) => *part = Part::text(truncate_text(&file.to_prompt_text(), limit, count)),
        Part::ToolCall(call) => {
            // Providers accept only an object as the input of a tool call.
            let wrap = |text: &str| {
                RawJson::from_value(&JsonValue::object(&[("excerpt", JsonValue::from_serializable(text))]))
            };
            call.input =
                truncate_json(&call.input, tokens, limit.saturating_sub(count(&call.name)), &wrap, count);
        }
        Part::ToolResult(result) => {
            result.output = truncate_json(&result.output, tokens, limit, &RawJson::from_string, count)
        }
        Part::Source(_) | Part::Data(_) => {}
    }
    count_part_tokens(part, count)
}

fn truncate_json(
    value: &RawJson,
    tokens: u32,
    limit: u32,
    wrap: &dyn Fn(&str) -> RawJson,
    count: TokenCounter,
) -> RawJson {
    let limit = limit.saturating_sub(TOOL_PART_OVERHEAD_TOKENS);
    wrap(&truncate_counted_text(&value.to_readable_text(), tokens, limit, &|text| count(wrap(text).source())))
}

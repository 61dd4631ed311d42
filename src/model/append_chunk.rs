//! Accumulates a model's stream chunks into parts.

use super::part::{Part, TextPart};

/// Appends `chunk` to `parts`, and returns the index of the part that contains it, or `None` if `chunk` is empty.
pub fn append_chunk(parts: &mut Vec<Part>, chunk: &Part) -> Option<usize> {
    if let Part::Text(TextPart { text, provider_data }) | Part::Reasoning(TextPart { text, provider_data }) =
        chunk
        && text.is_empty()
        && provider_data.is_null()
    {
        return None;
    }
    match (parts.last_mut(), chunk) {
        (Some(Part::Text(last)), Part::Text(delta))
        | (Some(Part::Reasoning(last)), Part::Reasoning(delta))
            if last.provider_data.is_null() =>
        {
            last.text.to_mut().push_str(&delta.text);
            last.provider_data = delta.provider_data.clone();
        }
        _ => parts.push(chunk.clone()),
    }
    Some(parts.len() - 1)
}

//! Counts the size of a message in a prompt, in estimated tokens.

use std::rc::Rc;

use crate::model::{File, MediaExtent, Message, Part, ToolSpec};

/// Counts the tokens of a text.
pub type TokenCounter<'a> = &'a dyn Fn(&str) -> u32;

/// A chat template's role markers.
pub const MESSAGE_OVERHEAD_TOKENS: u32 = 4;
/// The overhead of a tool call or result: its id, its field names and its markers.
pub const TOOL_PART_OVERHEAD_TOKENS: u32 = 12;
/// The size to which an old tool result is truncated.
pub const SHORTENED_RESULT_TOKENS: u32 = 120;
/// For a file whose header gives no extent. Its size in bytes does not predict its cost.
const DEFAULT_FILE_TOKENS: u32 = 800;
const PIXELS_PER_TOKEN: u32 = 750;
const MIN_IMAGE_TOKENS: u32 = 85;
/// Providers scale a larger image down.
const MAX_IMAGE_TOKENS: u32 = 1600;
const TOKENS_PER_PAGE: u32 = 1600;
const TOKENS_PER_AUDIO_SECOND: u32 = 32;
const TOKENS_PER_VIDEO_SECOND: u32 = 300;
/// Keeps sums from overflowing, whatever a header claims.
const MAX_FILE_TOKENS: u32 = 1_000_000;

/// A message with its sequence number and the token count of each part.
#[derive(Clone)]
pub struct CountedMessage {
    pub sequence: u32,
    pub message: Message,
    pub part_tokens: Vec<u32>,
}

pub type SharedMessage = Rc<CountedMessage>;

pub fn count_message(sequence: u32, message: Message, count: TokenCounter) -> SharedMessage {
    let part_tokens = message
        .parts
        .iter()
        .map(|part| count_part_tokens(&part.to_model_view(message.role), count))
        .collect();
    Rc::new(CountedMessage { sequence, message, part_tokens })
}

impl CountedMessage {
    /// Returns the message's size in later turns. Its tool results are truncated if it precedes the sequence number
    /// `shortened_before`.
    pub fn tokens(&self, shortened_before: u32) -> u32 {
        self.tokens_with_result_limit(if self.sequence < shortened_before {
            SHORTENED_RESULT_TOKENS
        } else {
            u32::MAX
        })
    }

    /// Returns the share of `tokens(0)` that is an estimate for media files.
    pub fn sum_media_tokens(&self) -> u32 {
        self.message.parts.iter().map(sum_media_tokens).fold(0, u32::saturating_add)
    }

    pub fn tokens_with_result_limit(&self, max_result_tokens: u32) -> u32 {
        let mut total = 0_u32;
        for (part, &tokens) in self.message.parts.iter().zip(&self.part_tokens) {
            total = total.saturating_add(match part {
                Part::Reasoning(_) => 0,
                Part::ToolResult(_) => tokens.min(max_result_tokens),
                _ => tokens,
            });
        }
        total.saturating_add(MESSAGE_OVERHEAD_TOKENS)
    }
}

pub fn count_part_tokens(part: &Part, count: TokenCounter) -> u32 {
    match part {
        Part::Text(text_part) | Part::Reasoning(text_part) => count(&text_part.text),
        Part::File(file) => count_file_tokens(file, count),
        Part::ToolCall(call) => TOOL_PART_OVERHEAD_TOKENS + count(&call.name) + count(call.input.source()),
        Part::ToolResult(result) => {
            let files: u32 = result.files.iter().map(|file| count_file_tokens(file, count)).sum();
            TOOL_PART_OVERHEAD_TOKENS + count(result.output.source()) + files
        }
        Part::Source(_) | Part::Data(_) => 0,
    }
}

pub fn count_file_tokens(file: &File, count: TokenCounter) -> u32 {
    if file.is_text() { count(&file.to_prompt_text()) } else { estimate_media_tokens(file) }
}

/// Returns the estimated cost of an image, a recording or a document, and 0 for a text file.
pub fn estimate_media_tokens(file: &File) -> u32 {
    let tokens = match file.external.and_then(|blob| blob.extent) {
        _ if file.is_text() => 0,
        Some(MediaExtent::Pixels(pixels)) => {
            (pixels / PIXELS_PER_TOKEN).clamp(MIN_IMAGE_TOKENS, MAX_IMAGE_TOKENS)
        }
        Some(MediaExtent::Pages(pages)) => pages.saturating_mul(TOKENS_PER_PAGE),
        Some(MediaExtent::Seconds(seconds)) if file.media_type.starts_with("video/") => {
            seconds.saturating_mul(TOKENS_PER_VIDEO_SECOND)
        }
        Some(MediaExtent::Seconds(seconds)) => seconds.saturating_mul(TOKENS_PER_AUDIO_SECOND),
        None => DEFAULT_FILE_TOKENS,
    };
    tokens.min(MAX_FILE_TOKENS)
}

/// Returns the share of `part`'s tokens that is an estimate for media files.
pub fn sum_media_tokens(part: &Part) -> u32 {
    part.files().iter().map(estimate_media_tokens).fold(0, u32::saturating_add)
}

/// Returns the size of `text` as a separate message, or 0 if it is empty.
pub fn count_block_tokens(text: &str, count: TokenCounter) -> u32 {
    if text.is_empty() { 0 } else { MESSAGE_OVERHEAD_TOKENS + count(text) }
}

pub fn count_tool_tokens(tools: &[ToolSpec], count: TokenCounter) -> u32 {
    let count_spec =
        |tool: &ToolSpec| count(&tool.name) + count(&tool.description) + count(tool.input_schema.source());
    tools.iter().map(|tool| TOOL_PART_OVERHEAD_TOKENS + count_spec(tool)).sum()
}

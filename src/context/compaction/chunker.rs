//! Splits the messages of a summary into chunks that fit the summarizer.

use std::{borrow::Cow, collections::VecDeque};

use crate::{
    context::{
        text::{
            dates::{DATE_TOKENS, to_day_number},
            transcript::to_transcript_lines,
        },
        tokens::token_count::{MESSAGE_OVERHEAD_TOKENS, SharedMessage, TokenCounter, count_message},
        truncate::{truncate_counted_text, truncate_part},
    },
    model::{Message, Part, split_at_char_boundary},
};

/// The size to which a tool result is truncated for the summarizer.
const MAX_TOOL_RESULT_TOKENS: u32 = 400;
/// The maximum size of a chunk, for any window.
pub const MAX_CHUNK_TOKENS: u32 = 100_000;
/// The minimum size of a slice of a message.
pub const MIN_CHUNK_TOKENS: u32 = 64;

/// Slicing more bytes than this in one call would block the event loop.
const MAX_SLICE_BATCH_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct MessageChunker {
    /// Each entry is a message or a slice of one, and a flag that is true if it ends its message.
    queue: VecDeque<(SharedMessage, bool)>,
    pub tokens: u32,
}

pub struct MessageChunk {
    pub messages: Vec<SharedMessage>,
    pub tokens: u32,
    /// False if the last entry is a slice that does not end its message.
    pub ends_message: bool,
}

impl MessageChunk {
    /// Returns the limit that halves this chunk. Returns `None` for a single message of fewer than `min_sliced_tokens` tokens.
    pub fn halved_limit(&self, min_sliced_tokens: u32) -> Option<u32> {
        let first = self.messages[0].tokens(0).min(min_sliced_tokens).min(self.tokens - 1);
        (self.messages.len() > 1 || self.tokens >= min_sliced_tokens).then_some(first.max(self.tokens / 2))
    }
}

impl MessageChunker {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Queues the message. With `max_tokens`, only its start and end are queued.
    pub fn push_message(&mut self, counted: &SharedMessage, max_tokens: Option<u32>, count: TokenCounter) {
        let mut counted = abridge_message(counted, count);
        if let Some(max_tokens) = max_tokens {
            let text =
                truncate_counted_text(&to_message_text(&counted), counted.tokens(0), max_tokens, count);
            counted = replace_parts(&counted, vec![Part::text(text)], count);
        }
        self.tokens = self.tokens.saturating_add(counted.tokens(0));
        self.queue.push_back((counted, true));
    }

    /// Returns the oldest messages within `limit` tokens, and at least one. A first message of more than `slice_limit`
    /// tokens is sliced.
    pub fn peek_chunk(&mut self, limit: u32, slice_limit: u32, count: TokenCounter) -> MessageChunk {
        let slice_limit = slice_limit.max(MIN_CHUNK_TOKENS);
        if let Some((counted, ends_message)) =
            self.queue.front().filter(|(counted, _)| counted.tokens(0) > slice_limit).cloned()
        {
            self.pop_messages(1);
            // The limit falls as the summary grows, and slicing a slice again would leave a tiny chunk.
            let slices = slice_message(&counted, slice_limit - slice_limit / 8, count);
            for (reverse_index, slice) in slices.into_iter().rev().enumerate() {
                self.tokens = self.tokens.saturating_add(slice.tokens(0));
                self.queue.push_front((slice, ends_message && reverse_index == 0));
            }
        }
        let mut chunk = MessageChunk { messages: Vec::new(), tokens: 0, ends_message: true };
        let mut date_tokens = 0;
        for (counted, ends_message) in &self.queue {
            let day = to_day_number(counted.message.created_at);
            if chunk
                .messages
                .last()
                .is_some_and(|find_last| to_day_number(find_last.message.created_at) != day)
            {
                date_tokens += DATE_TOKENS;
            }
            let tokens = chunk.tokens.saturating_add(counted.tokens(0)).saturating_add(date_tokens);
            if !chunk.messages.is_empty() && tokens > limit {
                break;
            }
            chunk.tokens += counted.tokens(0);
            chunk.messages.push(counted.clone());
            chunk.ends_message = *ends_message;
        }
        chunk
    }

    /// Returns the shortest and the newest queued message, other than the one with the sequence number `except`.
    pub fn probe_candidates(&self, except: Option<u32>) -> impl Iterator<Item = &SharedMessage> {
        let others =
            self.queue.iter().map(|(counted, _)| counted).filter(|counted| Some(counted.sequence) != except);
        let shortest = others.clone().min_by_key(|counted| counted.tokens(0));
        let newest = others
            .rev()
            .find(|counted| shortest.is_some_and(|shortest| shortest.sequence != counted.sequence));
        shortest.into_iter().chain(newest)
    }

    /// Removes the remaining slices of the first message, whose sequence number is `sequence`.
    pub fn skip_message(&mut self, sequence: u32) {
        self.pop_messages(self.queue.iter().take_while(|(counted, _)| counted.sequence == sequence).count());
    }

    pub fn pop_messages(&mut self, message_count: usize) {
        for _ in 0..message_count {
            let tokens = self.queue.pop_front().map_or(0, |(counted, _)| counted.tokens(0));
            self.tokens = self.tokens.saturating_sub(tokens);
        }
    }
}

fn replace_parts(counted: &SharedMessage, parts: Vec<Part>, count: TokenCounter) -> SharedMessage {
    let original = &counted.message;
    let message = Message {
        status: original.status,
        pinned: original.pinned,
        finish_reason: original.finish_reason,
        metadata: original.metadata.clone(),
        ..Message::new(original.id.clone(), original.role, parts, original.created_at)
    };
    count_message(counted.sequence, message, count)
}

/// Returns the approximate size of the part of a message that a summarizer reads.
pub fn count_abridged_tokens(counted: &SharedMessage) -> u32 {
    counted.tokens_with_result_limit(MAX_TOOL_RESULT_TOKENS)
}

/// Removes reasoning, truncates long tool results, and replaces inline images with notes.
fn abridge_message(counted: &SharedMessage, count: TokenCounter) -> SharedMessage {
    if counted
        .message
        .parts
        .iter()
        .all(|part| matches!(part.to_model_view(counted.message.role), Cow::Borrowed(Part::Text(_))))
    {
        return counted.clone();
    }
    let mut parts = Vec::new();
    for (part, &tokens) in
        counted.message.parts.iter().zip(&counted.part_tokens).filter(|(part, _)| part.is_content())
    {
        let mut part = part.to_model_view(counted.message.role).into_owned();
        if matches!(part, Part::ToolResult(_)) {
            truncate_part(&mut part, tokens, MAX_TOOL_RESULT_TOKENS, count);
        }
        parts.push(part);
    }
    replace_parts(counted, parts, count)
}

/// Returns the message, or its first slice if it has more than `limit` tokens.
pub fn take_first_slice(counted: &SharedMessage, limit: u32, count: TokenCounter) -> SharedMessage {
    if counted.tokens(0) > limit {
        slice_message(counted, limit, count).swap_remove(0)
    } else {
        counted.clone()
    }
}

/// A message with a single text part is not copied, because it may have 30 MB.
fn to_message_text(counted: &SharedMessage) -> Cow<'_, str> {
    if let [Part::Text(prose)] = &counted.message.parts[..] {
        return Cow::Borrowed(&prose.text);
    }
    let lines = to_transcript_lines([&counted.message]);
    Cow::Owned(lines.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n"))
}

/// Splits the text of a message into slices of at most `limit` tokens, between words if possible. After
/// `MAX_SLICE_BATCH_BYTES`, the rest is one slice, which is split when it reaches the front of the queue.
fn slice_message(counted: &SharedMessage, limit: u32, count: TokenCounter) -> Vec<SharedMessage> {
    let text = to_message_text(counted);
    let limit = limit.saturating_sub(MESSAGE_OVERHEAD_TOKENS).max(1);
    let (start, _) = split_at_char_boundary(&text, MAX_SLICE_BATCH_BYTES);
    let start_bytes = start.len() as u64;
    let start_tokens = u64::from(count(start).max(1));
    let typical_bytes = (start_bytes * u64::from(limit) / start_tokens).min(text.len() as u64);
    let mut slices = Vec::new();
    let mut rest = &*text;
    loop {
        let mut bytes = (typical_bytes as usize).max(4);
        while bytes > 8 && count(split_at_char_boundary(rest, bytes).0) > limit {
            bytes = bytes / 4 * 3;
        }
        let (slice, after) = split_at_char_boundary(rest, bytes);
        let find_last = |separator: u8| {
            slice.bytes().rposition(|byte| byte == separator).filter(|index| *index > slice.len() / 2)
        };
        let end = find_last(b'\n')
            .or_else(|| find_last(b' '))
            .filter(|_| !after.is_empty())
            .map_or(slice.len(), |index| index + 1);
        let (slice, after) = split_at_char_boundary(rest, end);
        slices.push(replace_parts(counted, vec![Part::text(slice.into())], count));
        if after.is_empty() {
            return slices;
        }
        rest = after;
        if text.len() - rest.len() >= MAX_SLICE_BATCH_BYTES && rest.len() >= MAX_SLICE_BATCH_BYTES {
            let tokens = (rest.len() as u64 * start_tokens / start_bytes) as u32;
            slices.push(replace_parts(counted, vec![Part::text(rest.into())], &|_| tokens.max(limit * 2)));
            return slices;
        }
    }
}

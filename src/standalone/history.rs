//! Reads, counts and hashes the app's messages. Only the messages that a call needs enter the wasm one by one.

use std::{cell::RefCell, ops::Range};

use futures_util::future::LocalBoxFuture;

use super::app::App;
use crate::{
    context::{
        compaction::traits::MessageSource,
        tokens::{
            estimate::estimate_tokens,
            token_count::{SharedMessage, count_message},
        },
    },
    model::{InputValue, Message, Part, Result, Role, combine_hashes},
};

/// The number of messages whose text is hashed at a time. Stored hashes depend on it.
const HASH_BLOCK_SIZE: u32 = 64;

/// Continues the hash `state` with `text`. It reads eight bytes per step, since each call hashes the whole history.
pub fn extend_hash(state: u64, text: &str) -> u64 {
    let (words, tail) = text.as_bytes().as_chunks::<8>();
    let mut state = combine_hashes(state, text.len() as u64);
    for word in words {
        state = combine_hashes(state, u64::from_le_bytes(*word));
    }
    tail.iter().fold(state, |state, byte| combine_hashes(state, u64::from(*byte)))
}

pub struct AppHistory<'a> {
    pub app: &'a dyn App,
    pub message_count: u32,
    has_tokenizer: bool,
    counted_messages: RefCell<Vec<Option<SharedMessage>>>,
    /// The hash of the first `index` blocks, for each index that is known so far.
    block_hashes: RefCell<Vec<u64>>,
}

impl<'a> AppHistory<'a> {
    pub fn new(app: &'a dyn App, message_count: u32, has_tokenizer: bool) -> Self {
        Self {
            app,
            message_count,
            has_tokenizer,
            counted_messages: RefCell::new(vec![None; message_count as usize]),
            block_hashes: RefCell::new(vec![0]),
        }
    }

    pub fn count_tokens(&self, text: &str) -> u32 {
        let exact = if self.has_tokenizer { self.app.count_tokens(text) } else { None };
        exact.unwrap_or_else(|| estimate_tokens(text))
    }

    /// Returns the hash of the messages before `end`.
    pub fn hash_prefix(&self, end: u32) -> u64 {
        let block_count = end / HASH_BLOCK_SIZE;
        let mut hashes = self.block_hashes.borrow_mut();
        for block in hashes.len() as u32 - 1..block_count {
            let text = self.app.serialize_messages(block * HASH_BLOCK_SIZE..(block + 1) * HASH_BLOCK_SIZE);
            let hash = extend_hash(hashes[block as usize], &text);
            hashes.push(hash);
        }
        extend_hash(
            hashes[block_count as usize],
            &self.app.serialize_messages(block_count * HASH_BLOCK_SIZE..end),
        )
    }

    pub fn parse_message(&self, sequence: u32) -> Result<Message> {
        let record = InputValue::without_path(self.app.read_message(sequence));
        let mut parts = Vec::new();
        for part in record.get("parts").parse_array()? {
            parts.push(Part::parse(&part)?);
        }
        for file in parts.iter_mut().flat_map(Part::files_mut) {
            if let (Some(external), Some(url)) = (&mut file.external, &file.content) {
                external.parse_extent(&self.app.sample_file(url));
            }
        }
        let role = Role::read(&record.get("role"))?;
        Ok(Message::new(record.get("id").parse_string()?, role, parts, record.get("createdAt").parse_time()?))
    }

    /// `sequence` must be less than `message_count`.
    pub fn read_message(&self, sequence: u32) -> Result<SharedMessage> {
        let cached = &mut self.counted_messages.borrow_mut()[sequence as usize];
        if let Some(message) = cached {
            return Ok(message.clone());
        }
        let message = count_message(sequence, self.parse_message(sequence)?, &|text| self.count_tokens(text));
        Ok(cached.insert(message).clone())
    }

    pub fn read_range(&self, range: Range<u32>) -> Result<Vec<SharedMessage>> {
        let mut messages = Vec::new();
        for sequence in range {
            messages.push(self.read_message(sequence)?);
        }
        Ok(messages)
    }
}

impl MessageSource for AppHistory<'_> {
    fn read_messages(&self, range: Range<u32>) -> LocalBoxFuture<'_, Result<Vec<SharedMessage>>> {
        Box::pin(async { self.read_range(range) })
    }

    fn read_last_before(&self, sequence: u32) -> LocalBoxFuture<'_, Result<Option<SharedMessage>>> {
        Box::pin(async move { Ok(self.read_range(sequence.saturating_sub(1)..sequence)?.pop()) })
    }

    fn count_messages(&self, range: Range<u32>) -> u32 {
        range.len() as u32
    }
}

//! Reads the active branch by sequence number, inside a transaction function: see `ports::Transaction`.

use std::{cell::RefCell, ops::Range};

use crate::{
    context::tokens::token_count::SharedMessage,
    history::Chat,
    model::{
        ErrorCode, Message, Result, Role, SessionRecord, SortedIndex, conflict_error, hash_text_32,
        retryable_conflict,
    },
    platform::JsonValue,
    ports::Transaction,
    session::runtime::Runtime,
    store::{
        MessageWriter, chats, files,
        message_reader::{BLOCK_SIZE, MessageReader},
    },
};

/// The maximum number of messages in one batch of a long read.
pub const BATCH_SIZE: u32 = 4 * BLOCK_SIZE;

/// Removes the first batch from `range` and returns it. A batch ends at a block boundary or at the end of `range`.
pub fn take_batch(range: &mut Range<u32>) -> Option<Range<u32>> {
    let batch = range.start..range.end.min(range.start / BLOCK_SIZE * BLOCK_SIZE + BATCH_SIZE);
    range.start = batch.end.max(range.start);
    Some(batch).filter(|batch| !batch.is_empty())
}

/// Decoded messages, valid for one version of a chat.
#[derive(Clone, Default)]
pub struct MessageCache {
    /// Consecutive messages, usually the newest.
    window: RefCell<Vec<SharedMessage>>,
    pins: RefCell<Vec<SharedMessage>>,
}

impl MessageCache {
    fn get(&self, sequence: u32) -> Option<SharedMessage> {
        let window = self.window.borrow();
        let in_window =
            window.first().and_then(|first| window.get(sequence.checked_sub(first.sequence)? as usize));
        in_window.cloned().or_else(|| self.pins.borrow().iter().find(|pin| pin.sequence == sequence).cloned())
    }

    pub fn retain_range(&self, sequences: Range<u32>) {
        let window = &mut *self.window.borrow_mut();
        let first = window.first().map_or(0, |first| first.sequence);
        window.truncate(sequences.end.saturating_sub(first) as usize);
        window.drain(..window.len().min(sequences.start.saturating_sub(first) as usize));
        self.pins.borrow_mut().retain(|pin| pin.sequence < sequences.end);
    }

    pub fn push(&self, message: SharedMessage) {
        let window = &mut *self.window.borrow_mut();
        if window.last().is_some_and(|last| last.sequence + 1 != message.sequence) {
            window.clear();
        }
        window.push(message);
    }
}

/// The hash of the message id at each storage index of the full blocks that were searched. Zero means unknown.
#[derive(Default)]
pub struct IdHashCache(RefCell<Vec<u32>>);

pub struct BranchReader<'a> {
    pub runtime: &'a Runtime,
    pub records: &'a Transaction,
    pub chat: &'a Chat,
    pub cache: &'a MessageCache,
    pub id_hashes: &'a IdHashCache,
    /// The header that the store must still have. `None` if it was read in this transaction.
    pub expected: Option<&'a SessionRecord>,
    /// Messages that are not committed yet.
    pub writer: Option<&'a MessageWriter>,
}

impl BranchReader<'_> {
    pub fn count_tokens(&self, text: &str) -> u32 {
        self.runtime.count_tokens(text)
    }

    /// Fails if another tab has changed the history.
    pub fn check_version(&self) -> Result<()> {
        match self.expected {
            Some(header) if !chats::is_current(self.records, header, false)? => Err(retryable_conflict()),
            _ => Ok(()),
        }
    }

    fn message_reader(&self) -> MessageReader<'_> {
        let count = self.writer.map_or(self.chat.state().stored_count, MessageWriter::stored_count);
        MessageReader { transaction: self.records, id: self.chat.id(), count }
    }

    /// Returns the undecoded record at each of `storage_indexes`, or null for a lost one.
    pub fn records(&self, storage_indexes: &[u32]) -> Result<Vec<JsonValue>> {
        let find_uncommitted = |storage_index: &u32| self.writer?.record(*storage_index).cloned();
        let stored: Vec<u32> = storage_indexes
            .iter()
            .copied()
            .filter(|storage_index| find_uncommitted(storage_index).is_none())
            .collect();
        if !stored.is_empty() {
            self.message_reader().prefetch(&stored);
            self.check_version()?;
        }
        let mut stored = self.message_reader().read_records(&stored)?.into_iter();
        Ok(storage_indexes
            .iter()
            .map(|storage_index| {
                find_uncommitted(storage_index).or_else(|| stored.next()).unwrap_or_default()
            })
            .collect())
    }

    /// Decodes `record` without file contents. A lost message is returned as a tombstone without an id.
    pub fn decode(&self, record: &JsonValue) -> Message {
        self.message_reader()
            .decode(record)
            .unwrap_or_else(|| Message::new(String::new(), Role::User, Vec::new(), 0.0).to_tombstone())
    }

    pub fn cached(&self, sequence: u32) -> Option<SharedMessage> {
        self.cache.get(sequence)
    }

    pub fn read_sequences(&self, sequences: &[u32], with_files: bool) -> Result<Vec<SharedMessage>> {
        let cached: Vec<Option<SharedMessage>> =
            sequences.iter().map(|sequence| self.cache.get(*sequence)).collect();
        let unread = sequences.iter().zip(&cached).filter(|(_, cached)| cached.is_none());
        let storage_indexes: Option<Vec<u32>> =
            unread.map(|(sequence, _)| self.chat.branch.storage_index(*sequence)).collect();
        let records = self.records(&storage_indexes.ok_or_else(conflict_error)?)?;
        let mut messages: Vec<Message> = records.iter().map(|record| self.decode(record)).collect();
        // The files of an uncommitted write are not stored yet, and its derived state does not need them.
        if with_files && self.writer.is_none() {
            files::load_contents(self.records, self.chat.id(), &mut messages)?;
        }
        let mut messages = messages.into_iter();
        let take_message = |(sequence, cached): (&u32, Option<SharedMessage>)| {
            cached.or_else(|| Some(self.runtime.count_message(*sequence, messages.next()?)))
        };
        Ok(sequences.iter().zip(cached).filter_map(take_message).collect())
    }

    /// Returns every message in `range`, including summaries and tombstones.
    pub fn read_range(&self, range: Range<u32>) -> Result<Vec<SharedMessage>> {
        self.read_sequences(&range.collect::<Vec<_>>(), true)
    }

    /// Returns the user and assistant messages in `range`.
    pub fn read_chat_messages(&self, range: Range<u32>) -> Result<Vec<SharedMessage>> {
        let mut messages = self.read_range(range)?;
        messages.retain(|message| message.message.is_chat_message());
        Ok(messages)
    }

    pub fn read_message(&self, sequence: u32) -> Result<SharedMessage> {
        self.read_sequences(&[sequence], true)?.pop().ok_or_else(conflict_error)
    }

    pub fn read_by_storage_index(&self, storage_index: u32) -> Result<SharedMessage> {
        self.read_message(self.chat.branch.sequence(storage_index).ok_or_else(conflict_error)?)
    }

    pub fn storage_index_of(&self, message: &SharedMessage) -> Result<u32> {
        self.chat.branch.storage_index(message.sequence).ok_or_else(conflict_error)
    }

    /// Returns the first message in `range` that matches `predicate`, or the last one if `backwards`.
    pub fn find_nearest(
        &self,
        mut range: Range<u32>,
        backwards: bool,
        predicate: fn(&Message) -> bool,
    ) -> Result<Option<SharedMessage>> {
        let mut step = 1;
        while !range.is_empty() {
            step = step.min(range.end - range.start);
            let batch = if backwards { range.end - step..range.end } else { range.start..range.start + step };
            range = if backwards { range.start..batch.start } else { batch.end..range.end };
            let mut messages = self.read_range(batch)?;
            messages.retain(|message| predicate(&message.message));
            if let Some(message) = if backwards { messages.last() } else { messages.first() } {
                return Ok(Some(message.clone()));
            }
            step = (step * 4).min(BATCH_SIZE);
        }
        Ok(None)
    }

    pub fn last_message_before(&self, sequence: u32) -> Result<Option<SharedMessage>> {
        self.find_nearest(0..sequence, true, Message::is_chat_message)
    }

    pub fn first_message_after(&self, sequence: u32) -> Result<Option<SharedMessage>> {
        self.find_nearest(sequence + 1..self.chat.branch.end, false, Message::is_chat_message)
    }

    /// Returns the uncompacted user and assistant messages, or enough of the newest to exceed both `tokens` and `count`.
    pub fn read_uncompacted(&self, tokens: u32, count: u32) -> Result<Vec<SharedMessage>> {
        let branch = &self.chat.branch;
        let mut start = branch.end;
        let mut token_sum = 0_u32;
        let mut live = Vec::new();
        while start > branch.first_kept && (token_sum <= tokens || live.len() as u32 <= count) {
            let from =
                (start.saturating_sub(BATCH_SIZE / 2) / BLOCK_SIZE * BLOCK_SIZE).max(branch.first_kept);
            let messages = self.read_range(from..start)?;
            self.cache_before(start, &messages);
            for message in messages.into_iter().rev().filter(|message| message.message.is_chat_message()) {
                token_sum = token_sum
                    .saturating_add(message.tokens(u32::MAX).saturating_sub(message.sum_media_tokens()));
                live.push(message);
            }
            start = from;
        }
        live.reverse();
        Ok(live)
    }

    /// Caches `messages`, which end at the sequence number `end`, in front of the cached messages from `end` on.
    fn cache_before(&self, end: u32, messages: &[SharedMessage]) {
        let window = &mut *self.cache.window.borrow_mut();
        let is_cached =
            |message: &SharedMessage| window.first().is_some_and(|first| first.sequence <= message.sequence);
        if !messages.first().is_some_and(is_cached)
            || window.last().is_some_and(|last| last.sequence + 1 < end)
        {
            window.retain(|message| message.sequence >= end);
            *window = [messages, window].concat();
        }
    }

    pub fn read_compacted_pins(&self) -> Result<Vec<SharedMessage>> {
        let sequences: Vec<u32> =
            self.chat.branch.compacted_pins().iter().map(|(sequence, _)| *sequence).collect();
        let pins = self.read_sequences(&sequences, true)?;
        self.cache.pins.replace(pins.clone());
        Ok(pins)
    }

    /// Returns the message with `id` on the active branch.
    pub fn find_by_id(&self, id: &str) -> Result<Option<SharedMessage>> {
        self.find_by_any_id(&[id.into()])
    }

    pub fn require_by_id(&self, id: &str) -> Result<SharedMessage> {
        let not_found_error =
            || ErrorCode::NotFound.error(&format!("There is no message \"{id}\" on the active branch."));
        self.find_by_id(id)?.ok_or_else(not_found_error)
    }

    /// Returns a message on the active branch that has one of `ids`. Searches the cache and the newest blocks before it
    /// reads the id hashes of all blocks.
    pub fn find_by_any_id(&self, ids: &[String]) -> Result<Option<SharedMessage>> {
        let hashes: Vec<u64> = ids.iter().map(|id| hash_text_32(id).into()).collect();
        let hash_index = SortedIndex::new(&hashes);
        let has_requested_id = |message: &SharedMessage| {
            let Message { id, deleted, .. } = &message.message;
            !deleted
                && hash_index.positions(hash_text_32(id).into()).iter().any(|position| ids[*position] == *id)
        };
        let find_in = |storage_indexes: Vec<u32>| -> Result<Option<SharedMessage>> {
            let sequences: Vec<u32> = storage_indexes
                .into_iter()
                .filter_map(|storage_index| self.chat.branch.sequence(storage_index))
                .collect();
            Ok(self.read_sequences(&sequences, true)?.into_iter().find(has_requested_id))
        };
        let list_candidates = || {
            let is_candidate = |hash: u32| match hashes[..] {
                [only] => only == u64::from(hash),
                _ => hash_index.first(hash.into()).is_some(),
            };
            let known = self.id_hashes.0.borrow();
            (0..)
                .zip(known.iter())
                .filter(|(_, hash)| **hash == 0 || is_candidate(**hash))
                .map(|(storage_index, _)| storage_index)
                .collect()
        };
        let recent = self
            .cache
            .window
            .borrow()
            .iter()
            .rev()
            .take(BLOCK_SIZE as usize)
            .find(|message| has_requested_id(message))
            .cloned();
        if recent.is_some() {
            return Ok(recent);
        }
        if let Some(message) = find_in(list_candidates())? {
            return Ok(Some(message));
        }
        let stored = self.message_reader();
        let newest_blocks = (stored.count / BLOCK_SIZE).saturating_sub(1) * BLOCK_SIZE..stored.count;
        if let Some(message) = find_in(newest_blocks.collect())? {
            return Ok(Some(message));
        }
        let more = stored.id_hashes(self.id_hashes.0.borrow().len() as u32 / BLOCK_SIZE)?;
        if more.is_empty() {
            return Ok(None);
        }
        self.check_version()?;
        self.id_hashes.0.borrow_mut().extend(more);
        find_in(list_candidates())
    }
}

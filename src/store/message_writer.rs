//! Collects the messages that a write adds or replaces, and writes their blocks.

use std::rc::Rc;

use super::{
    files, keys,
    message_reader::{BLOCK_SIZE, MessageReader},
    record::overlay,
    search_index,
};
use crate::{
    model::{Message, Result, SessionRecord, hash_text_32},
    platform::JsonValue,
    ports::{Record, RecordChange, Transaction, WriteBatch, read_all},
    search::{Analyzer, BlockIndex},
};

/// A larger message has a record of its own, so that blocks stay quick to read and to rewrite.
const MAX_INLINE_BYTES: usize = 16 << 10;
/// Indexing more bytes at once would block the main thread, so the next search does it.
const MAX_INDEXED_BYTES: usize = 1 << 20;

pub struct MessageWriter {
    id: String,
    /// The number of messages before this write.
    stored_count: u32,
    /// By storage index, from `stored_count`.
    added: Vec<JsonValue>,
    replaced: Vec<(u32, JsonValue)>,
    /// The messages whose blocks are not in `batch` yet.
    unwritten: Vec<UnwrittenMessage>,
    batch: WriteBatch,
}

struct UnwrittenMessage {
    storage_index: u32,
    /// The message's record, or its size if it is large.
    inline: JsonValue,
    message: Message,
}

impl MessageWriter {
    pub fn new(id: &str, stored_count: u32) -> Self {
        Self {
            id: id.into(),
            stored_count,
            added: Vec::new(),
            replaced: Vec::new(),
            unwritten: Vec::new(),
            batch: WriteBatch::default(),
        }
    }

    pub fn stored_count(&self) -> u32 {
        self.stored_count
    }

    pub fn next_index(&self) -> u32 {
        self.stored_count + self.added.len() as u32
    }

    /// Returns the record that this write stores at `storage_index`.
    pub fn record(&self, storage_index: u32) -> Option<&JsonValue> {
        match storage_index.checked_sub(self.stored_count) {
            Some(index) => self.added.get(index as usize),
            None => {
                self.replaced.iter().rfind(|(other, _)| *other == storage_index).map(|(_, record)| record)
            }
        }
    }

    /// Returns true if this write would replace newer message metadata.
    pub fn is_outdated(&self, transaction: &Transaction) -> Result<bool> {
        let storage_indexes: Vec<u32> =
            self.replaced.iter().map(|(storage_index, _)| *storage_index).collect();
        let stored = MessageReader { transaction, id: &self.id, count: self.stored_count }
            .read_records(&storage_indexes)?;
        let timestamp = |record: &JsonValue| record.get("lineage").get("annotated").as_number();
        Ok(stored
            .iter()
            .zip(&self.replaced)
            .any(|(stored, (_, written))| timestamp(stored) > timestamp(written)))
    }

    /// Appends or replaces the message at `storage_index`. It keeps the unknown fields of the record `old`.
    pub fn put(
        &mut self,
        storage_index: u32,
        message: &Message,
        old: &JsonValue,
        analyzer: &mut Analyzer,
    ) -> Result<()> {
        let is_new = storage_index == self.next_index();
        if is_new && storage_index.is_multiple_of(BLOCK_SIZE) {
            self.write_new_block(storage_index, analyzer)?;
        }
        if !is_new && old.is_null() {
            self.batch.deletes.push(keys::large_messages(&self.id).at(storage_index));
            files::prune(&mut self.batch, &self.id, message);
        }
        let record =
            overlay(old, JsonValue::from_serializable(&*files::put(&mut self.batch, &self.id, message)));
        let bytes = message.record_bytes();
        let mut inline = record.clone();
        if bytes > MAX_INLINE_BYTES {
            self.batch.put_json(keys::large_messages(&self.id).at(storage_index), &record)?;
            inline = JsonValue::from_serializable(&(bytes as u32));
        }
        match storage_index.checked_sub(self.stored_count) {
            _ if is_new => self.added.push(record),
            Some(index) => self.added[index as usize] = record,
            None => self.replaced.push((storage_index, record)),
        }
        // Of a message that is too long to index here, only the id is needed.
        let message = if bytes > MAX_INDEXED_BYTES { message.without_content() } else { message.clone() };
        self.unwritten.push(UnwrittenMessage { storage_index, inline, message });
        Ok(())
    }

    /// Writes the block that ends at `end` if all of it is new, so that a long write is never fully in memory.
    fn write_new_block(&mut self, end: u32, analyzer: &mut Analyzer) -> Result<()> {
        let Some(first) = end.checked_sub(BLOCK_SIZE).filter(|first| *first >= self.stored_count) else {
            return Ok(());
        };
        let mut batch = std::mem::take(&mut self.batch);
        if !self.write_block(&Transaction::default(), &mut batch, first, true, analyzer)? {
            search_index::mark_stale(&mut batch, &self.id, first);
        }
        self.batch = batch;
        self.unwritten.retain(|item| item.storage_index < first);
        Ok(())
    }

    /// Adds the writes to `transaction`. Unless `should_index` is true, the next search indexes a partial block.
    pub fn commit(
        &self,
        transaction: &Transaction,
        should_index: bool,
        header: &mut SessionRecord,
        analyzer: &mut Analyzer,
    ) -> Result<()> {
        let mut block_starts: Vec<u32> = Vec::new();
        for first in self.unwritten.iter().map(|item| item.storage_index / BLOCK_SIZE * BLOCK_SIZE) {
            if !block_starts.contains(&first) {
                block_starts.push(first);
            }
        }
        let mut batch = self.batch.clone();
        read_all(block_starts.into_iter().map(|first| {
            let is_indexed = self.write_block(transaction, &mut batch, first, should_index, analyzer);
            is_indexed.map(|is_indexed| update_stale_marker(&mut batch, header, first, is_indexed))
        }))?;
        for (storage_index, _) in &self.replaced {
            transaction
                .batch()
                .changes
                .push(RecordChange::Message { session_id: self.id.clone(), storage_index: *storage_index });
        }
        transaction.batch().deletes.append(&mut batch.deletes);
        transaction.batch().puts.append(&mut batch.puts);
        Ok(())
    }

    /// Returns true if it indexed the block.
    fn write_block(
        &self,
        transaction: &Transaction,
        batch: &mut WriteBatch,
        first: u32,
        should_index: bool,
        analyzer: &mut Analyzer,
    ) -> Result<bool> {
        let storage_indexes: Vec<u32> = (first..self.next_index().min(first + BLOCK_SIZE)).collect();
        let written: Vec<Option<&UnwrittenMessage>> = storage_indexes
            .iter()
            .map(|storage_index| self.unwritten.iter().rfind(|item| item.storage_index == *storage_index))
            .collect();
        let id = &self.id;
        let is_full = storage_indexes.len() == BLOCK_SIZE as usize;
        let replaces = written.iter().flatten().any(|item| item.storage_index < self.stored_count);
        let mut inline = vec![JsonValue::default(); storage_indexes.len()];
        let stored = MessageReader { transaction, id, count: self.stored_count };
        // A replacement is not indexed here, since an import may make any number of them.
        let should_index = !replaces && (should_index || is_full);
        if (is_full || should_index || replaces) && first < self.stored_count {
            inline = stored.items(&storage_indexes)?;
        }
        for (inline, item) in inline.iter_mut().zip(&written) {
            if let Some(item) = item {
                *inline = item.inline.clone();
            }
        }
        if !is_full {
            // An import writes the last block of a new chat as one row, since a browser's cost is per record.
            let shared = match (replaces, should_index && first >= self.stored_count) {
                (true, _) => stored.count_shared_row()?,
                (_, true) => storage_indexes.len(),
                _ => 0,
            };
            let shared = shared.min(storage_indexes.len());
            let mut start = 0;
            while start < storage_indexes.len() {
                let end = shared.max(start + 1);
                if written[start..end].iter().any(Option::is_some) {
                    batch.put(
                        keys::rows(id).at(storage_indexes[end - 1]),
                        encode_block(storage_indexes[start], &inline[start..end]),
                    );
                }
                start = end;
            }
        }
        let large_bytes: f64 = inline.iter().filter_map(JsonValue::as_number).sum();
        let should_index = should_index && large_bytes <= MAX_INDEXED_BYTES as f64;
        let is_sealed_now = is_full && first + BLOCK_SIZE > self.stored_count;
        if is_full {
            batch.put(keys::full_blocks(id).at(!(first / BLOCK_SIZE)), encode_block(first, &inline));
        }
        if is_sealed_now && first < self.stored_count {
            batch.deletes.push(keys::rows(id).through(first, first + BLOCK_SIZE - 1));
        }
        if replaces {
            search_index::erase(batch, id, first);
        }
        if !should_index && !is_sealed_now {
            return Ok(false);
        }
        let kept = storage_indexes.partition_point(|storage_index| *storage_index < self.stored_count);
        stored.load_large_messages(&storage_indexes[..kept], &mut inline[..kept])?;
        let mut hashes = (first / BLOCK_SIZE).to_le_bytes().to_vec();
        let mut words = BlockIndex::new(id, first);
        for (record, item) in inline.iter().zip(written) {
            let read = if item.is_none() && should_index { Message::from_record(record) } else { None };
            let message = item.map(|item| &item.message).or(read.as_ref());
            let id = message.map_or_else(
                || record.get("id").as_string().unwrap_or_default(),
                |message| message.id.clone(),
            );
            hashes.extend(hash_text_32(&id).to_le_bytes());
            if should_index {
                let text = message.map(Message::searchable_text).unwrap_or_default();
                words.push(analyzer, &text, message.map_or(0.0, |message| message.created_at));
            }
        }
        if is_sealed_now {
            batch.put(keys::id_hashes(id).at(first / BLOCK_SIZE), Record::Bytes(Rc::new(hashes)));
        }
        if should_index {
            search_index::put(batch, id, first, &words);
        }
        Ok(should_index)
    }
}

fn update_stale_marker(batch: &mut WriteBatch, header: &mut SessionRecord, first: u32, is_indexed: bool) {
    if !is_indexed && header.stale_index_block != Some(first) {
        search_index::mark_stale(batch, &header.id, first);
    }
    header.stale_index_block = (!is_indexed).then_some(first);
}

fn encode_block(first: u32, items: &[JsonValue]) -> Record {
    let lines: Vec<JsonValue> =
        [JsonValue::from_serializable(&first)].iter().chain(items).map(JsonValue::stringify).collect();
    Record::Value(JsonValue::join_strings(&lines, "\n"))
}

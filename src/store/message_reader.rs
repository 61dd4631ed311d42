//! Reads messages by storage index. They are stored in blocks of 64. The last block has one record (a row) for each
//! message, so that an append writes little. Its first messages may share a row, under the index of the last of them. A
//! full block is one record, so that reading many messages is fast. Both are lines of JSON: the first storage index,
//! then the messages. A large message has its own record, and the block holds its size instead.

use super::keys;
use crate::{
    model::{Message, Result},
    platform::JsonValue,
    ports::{Query, Record, Transaction, read_all},
};

pub const BLOCK_SIZE: u32 = 64;
/// Up to this many blocks are read faster by key than as a range.
const MAX_SINGLE_BLOCK_READS: u32 = 3;
pub const LOST_MESSAGES: &str = "some messages";

/// Reads the messages of the chat `id`, which has `count` of them.
#[derive(Clone, Copy)]
pub struct MessageReader<'a> {
    pub transaction: &'a Transaction,
    pub id: &'a str,
    pub count: u32,
}

/// Prefetches the newest messages of a chat that is being opened.
pub fn prefetch_newest(transaction: &Transaction, id: &str) {
    transaction.prefetch(keys::rows(id).whole().all());
    transaction.prefetch(keys::full_blocks(id).whole().first(1));
}

/// Returns the number of stored messages, from the keys alone.
pub fn count_stored(transaction: &Transaction, id: &str) -> Result<u32> {
    let number = |key: &String| keys::from_hex(keys::split_key(key)?.1.get(1..)?);
    let last_row = transaction.keys(keys::rows(id).whole().keys())?.last().and_then(number);
    let last_pack = transaction.keys(keys::full_blocks(id).whole().keys())?.first().and_then(number);
    Ok(last_row
        .map_or(0, |storage_index| storage_index + 1)
        .max(last_pack.map_or(0, |block| (!block + 1) * BLOCK_SIZE)))
}

impl MessageReader<'_> {
    /// Returns the queries for `storage_indexes`. Adjacent blocks are one range.
    fn queries(&self, storage_indexes: &[u32]) -> Vec<Query> {
        let open = self.count / BLOCK_SIZE;
        let mut queries = Vec::new();
        let mut ranges: Vec<(u32, u32)> = Vec::new();
        for block in storage_indexes
            .iter()
            .map(|storage_index| storage_index / BLOCK_SIZE)
            .filter(|block| *block < open)
        {
            match ranges.last_mut() {
                Some((first, last)) if (*first..=*last + 1).contains(&block) => *last = block.max(*last),
                _ => ranges.push((block, block)),
            }
        }
        let blocks = keys::full_blocks(self.id);
        let newest = blocks.whole().first(1);
        for (first, last) in ranges {
            if first + 1 == open && self.transaction.is_prefetched(&newest) {
                queries.push(newest.clone());
            } else if last - first < MAX_SINGLE_BLOCK_READS {
                queries.extend((first..=last).map(|block| blocks.at(!block).all()));
            } else {
                queries.push(blocks.through(!last, !first).all());
            }
        }
        if storage_indexes.iter().any(|storage_index| (open * BLOCK_SIZE..self.count).contains(storage_index))
        {
            queries.push(keys::rows(self.id).whole().all());
        }
        queries
    }

    pub fn prefetch(&self, storage_indexes: &[u32]) {
        for query in self.queries(storage_indexes) {
            self.transaction.prefetch(query);
        }
    }

    /// Returns the block item at each storage index: a message, the size of a large one, or null if it is corrupt.
    pub(super) fn items(&self, storage_indexes: &[u32]) -> Result<Vec<JsonValue>> {
        let mut blocks = Vec::new();
        for answer in self.transaction.get_many(self.queries(storage_indexes))? {
            for lines in answer.iter().filter_map(|record| record.value().split_lines()) {
                let first = lines.first().and_then(JsonValue::parse).and_then(|first| first.as_number());
                blocks.extend(first.map(|first| (first as u32, lines)));
            }
        }
        let item = |storage_index: &u32| {
            let mut found = blocks
                .iter()
                .filter_map(|(first, lines)| lines.get(storage_index.checked_sub(*first)? as usize + 1));
            found.next().and_then(JsonValue::parse).unwrap_or_default()
        };
        Ok(storage_indexes.iter().map(item).collect())
    }

    /// Returns the number of messages in the first row of the last block, or zero if it is corrupt.
    pub(super) fn count_shared_row(&self) -> Result<usize> {
        let rows = self.transaction.get(keys::rows(self.id).whole().all())?;
        let lines = rows.first().and_then(|row| row.value().split_lines()).unwrap_or_default();
        let first = lines.first().and_then(JsonValue::parse).and_then(|first| first.as_number());
        Ok(if first == Some((self.count / BLOCK_SIZE * BLOCK_SIZE).into()) { lines.len() - 1 } else { 0 })
    }

    /// Returns the prefix of `storage_indexes` through the first message that is large or has files.
    pub fn take_small_prefix<'s>(&self, storage_indexes: &'s [u32]) -> Result<&'s [u32]> {
        let large_index = self
            .items(storage_indexes)?
            .iter()
            .position(|item| item.as_number().is_some() || has_external_files(item));
        Ok(large_index.map_or(storage_indexes, |large_index| &storage_indexes[..=large_index]))
    }

    /// Replaces each size in `items` with its large message.
    pub(super) fn load_large_messages(&self, storage_indexes: &[u32], items: &mut [JsonValue]) -> Result<()> {
        let large = storage_indexes.iter().zip(items).filter(|(_, item)| item.as_number().is_some());
        read_all(large.map(|(storage_index, item)| {
            self.transaction
                .parsed(keys::large_messages(self.id).at(*storage_index))
                .map(|record| *item = record)
        }))?;
        Ok(())
    }

    /// Returns the undecoded record at each storage index, or null if it is corrupt.
    pub fn read_records(&self, storage_indexes: &[u32]) -> Result<Vec<JsonValue>> {
        let mut items = self.items(storage_indexes)?;
        self.load_large_messages(storage_indexes, &mut items)?;
        for item in items.iter_mut().filter(|item| !is_message(item)) {
            self.report_corruption();
            *item = JsonValue::default();
        }
        Ok(items)
    }

    /// Returns the messages without file contents. A corrupt message is `None`.
    pub fn messages(&self, storage_indexes: &[u32]) -> Result<Vec<Option<Message>>> {
        Ok(self.read_records(storage_indexes)?.iter().map(|record| self.decode(record)).collect())
    }

    pub fn decode(&self, record: &JsonValue) -> Option<Message> {
        let message = Message::from_record(record);
        if message.is_none() {
            self.report_corruption();
        }
        message
    }

    fn report_corruption(&self) {
        self.transaction.report_corruption(self.id, LOST_MESSAGES);
    }

    /// Returns the hash of each message id in the full blocks from the block `first`, or zero where the record is
    /// corrupt.
    pub fn id_hashes(&self, first: u32) -> Result<Vec<u32>> {
        let mut hashes = vec![0; ((self.count / BLOCK_SIZE).saturating_sub(first) * BLOCK_SIZE) as usize];
        if hashes.is_empty() {
            return Ok(hashes);
        }
        for record in self
            .transaction
            .get(keys::id_hashes(self.id).through(first, self.count / BLOCK_SIZE).all())?
            .iter()
        {
            let (numbers, _) = Record::bytes(record).as_chunks();
            let mut numbers = numbers.iter().map(|bytes| u32::from_le_bytes(*bytes));
            let block = numbers.next().and_then(|block| block.checked_sub(first));
            let start = block
                .filter(|_| numbers.len() == BLOCK_SIZE as usize)
                .and_then(|block| block.checked_mul(BLOCK_SIZE));
            let range = start.and_then(|start| hashes.get_mut(start as usize..)).unwrap_or_default();
            for (element, hash) in range.iter_mut().zip(numbers) {
                *element = hash;
            }
        }
        Ok(hashes)
    }
}

/// Checks only what the app needs to display the message.
fn is_message(record: &JsonValue) -> bool {
    let parts = record.get("parts").as_array();
    record.get("id").utf16_length().is_some()
        && parts.is_some_and(|parts| parts.iter().all(JsonValue::is_object))
}

/// Returns true if the undecoded `record` may have files that `files::load_contents` must load.
pub fn has_external_files(record: &JsonValue) -> bool {
    let may_have = |part: &JsonValue| !part.get("apart").is_null() || !part.get("files").is_null();
    record.get("parts").as_array().is_some_and(|parts| parts.iter().any(may_have))
}

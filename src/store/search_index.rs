//! The search index: an index record and a Bloom filter for each block. It is derived data: the next search rebuilds a
//! block whose filter is corrupt or marked as stale.

use std::rc::Rc;

use super::{keys, message_reader::BLOCK_SIZE};
use crate::{
    model::{Result, combine_hashes},
    ports::{KeyRange, QueryResult, Record, Table, Transaction, WriteBatch},
    search::BlockIndex,
};

/// A chat id, and the first storage index of a block.
pub type BlockId = (String, u32);

fn compute_checksum(bytes: &[u8]) -> [u8; 4] {
    let (words, rest) = bytes.as_chunks();
    let start = rest.iter().fold(bytes.len() as u64, |sum, byte| sum << 8 ^ u64::from(*byte));
    (words.iter().fold(start, |sum, word| combine_hashes(sum, u64::from_le_bytes(*word))) as u32)
        .to_le_bytes()
}

/// Without a checksum, a corrupt index would be read, and would silently miss words.
fn append_checksum(mut bytes: Vec<u8>) -> Record {
    bytes.reserve_exact(4);
    bytes.extend(compute_checksum(&bytes));
    Record::Bytes(Rc::new(bytes))
}

fn verify_checksum(record: &Record) -> Option<&[u8]> {
    let (bytes, sum) = record.bytes().split_last_chunk()?;
    (compute_checksum(bytes) == *sum).then_some(bytes)
}

pub fn put(batch: &mut WriteBatch, id: &str, first: u32, index: &BlockIndex) {
    batch.put(keys::chat_prefix(Table::Index, id).at(first), append_checksum(index.encode()));
    batch.put(keys::chat_prefix(Table::Outlines, id).at(first), append_checksum(index.encode_filter()));
}

pub(super) fn mark_stale(batch: &mut WriteBatch, id: &str, first: u32) {
    batch.put(keys::chat_prefix(Table::Outlines, id).at(first), Record::Bytes(Rc::default()));
}

/// Deletes a block's index record.
pub(super) fn erase(batch: &mut WriteBatch, id: &str, first: u32) {
    batch.deletes.push(keys::chat_prefix(Table::Index, id).at(first));
}

/// Reads the Bloom filters of one chat or of all chats, in order and in batches.
pub struct BloomFilterReader {
    unread: KeyRange,
}

pub struct IndexRecords(QueryResult);

impl IndexRecords {
    /// Yields `None` for a stale or corrupt record.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        self.0.iter().map(verify_checksum)
    }
}

impl BloomFilterReader {
    pub const BATCH_SIZE: u32 = 512;

    pub fn of(id: Option<&str>) -> Self {
        let all = || keys::all_chats(Table::Outlines, false);
        Self { unread: id.map_or_else(all, |id| keys::chat_prefix(Table::Outlines, id).whole()) }
    }

    /// Returns the next filters. If one is unreadable, it also returns the block id of each.
    pub fn read(&self, transaction: &Transaction) -> Result<(IndexRecords, Vec<BlockId>)> {
        let entries = IndexRecords(transaction.get(self.unread.clone().first(Self::BATCH_SIZE))?);
        let block_ids = if entries.iter().all(|entry| entry.is_some()) {
            Vec::new()
        } else {
            self.block_ids(transaction)?
        };
        Ok((entries, block_ids))
    }

    fn block_ids(&self, transaction: &Transaction) -> Result<Vec<BlockId>> {
        let mut query = self.unread.clone().keys();
        query.limit = Self::BATCH_SIZE;
        let to_block_id = |key: &String| {
            let (id, first) = keys::split_key(key).unwrap_or_default();
            (id.into(), keys::from_hex(first).unwrap_or_default() / BLOCK_SIZE * BLOCK_SIZE)
        };
        Ok(transaction.keys(query)?.iter().map(to_block_id).collect())
    }

    pub fn skip_through(&mut self, (id, first): (&str, u32)) {
        self.unread.from = keys::chat_prefix(Table::Outlines, id).at(first + 1).from;
    }
}

/// Returns the index records from the first block through the second.
pub fn read(
    transaction: &Transaction,
    (id, first): (&str, u32),
    (last_id, last): (&str, u32),
) -> Result<IndexRecords> {
    let to = keys::chat_prefix(Table::Index, last_id).through(last, last).to;
    Ok(IndexRecords(transaction.get(KeyRange { to, ..keys::chat_prefix(Table::Index, id).at(first) }.all())?))
}

//! The change log. A write only stores a dirty marker, and markers become entries when the app reads or applies
//! changes.

use serde::{Deserialize, Serialize};

use super::keys;
use crate::{
    model::{Result, Uid},
    platform::JsonValue,
    ports::{KeyRange, Query, Record, Transaction, WriteBatch},
    store::record::decode,
};

/// The name of one change.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeLogItem {
    pub name: String,
    /// The storage index of the message that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "slot")]
    pub storage_index: Option<u32>,
}

/// The changes of one chat, or of the global notes if `id` is empty.
#[derive(Serialize, Deserialize)]
pub struct ChangeLogEntry {
    /// The number of items in earlier entries.
    pub start: u32,
    /// Random, so that a cursor of another change log is detected.
    pub token: Uid,
    pub id: String,
    /// The chat that the storage indexes refer to. `None` for retractions.
    #[serde(default)]
    pub instance: Option<Uid>,
    pub items: Vec<ChangeLogItem>,
}

impl ChangeLogEntry {
    pub fn end(&self) -> u32 {
        self.start + self.items.len() as u32
    }
}

/// Returns the number of items in the log.
pub fn read_length(transaction: &Transaction) -> Result<u32> {
    Ok(decode(transaction.parsed(keys::change_log_length())?).unwrap_or(0))
}

/// Returns the new number of items.
pub fn append(transaction: &Transaction, entry: &ChangeLogEntry) -> Result<u32> {
    let end = entry.end();
    let batch = &mut transaction.batch();
    if end > entry.start {
        batch.put_json(keys::change_log().at(entry.start), &JsonValue::from_serializable(entry))?;
        batch.put_json(keys::change_log_length(), &JsonValue::from_serializable(&end))?;
    }
    Ok(end)
}

/// Returns at most `limit` entries from the item `start`, or `None` if they are corrupt.
pub fn read_entries(
    transaction: &Transaction,
    start: u32,
    limit: u32,
) -> Result<Option<Vec<ChangeLogEntry>>> {
    let found = transaction.get(keys::change_log().through(start, u32::MAX).first(limit));
    let end = read_length(transaction)?;
    let found = found?;
    let entries: Vec<ChangeLogEntry> = found.iter().filter_map(|record| decode(record.parse())).collect();
    let is_intact = entries.len() == found.len()
        && entries.is_sorted_by(|one, next| one.end() == next.start)
        && entries
            .last()
            .is_none_or(|last| last.end() == end || last.end() < end && found.len() == limit as usize);
    Ok(is_intact.then_some(entries))
}

/// Records that the chat `id` may have changed, or its message at `storage_index`.
pub fn mark_dirty(batch: &mut WriteBatch, id: &str, storage_index: Option<u32>) {
    let key = storage_index.map_or_else(
        || keys::dirty_markers(id).key(""),
        |storage_index| keys::dirty_markers(id).at(storage_index),
    );
    batch.put(key, Record::Value(JsonValue::from_serializable("")));
}

/// Returns the chat ids of the first `limit` dirty markers.
pub fn list_dirty_chats(transaction: &Transaction, limit: u32) -> Result<Vec<String>> {
    let markers = transaction.keys(Query { limit, ..keys::all_dirty_markers().keys() })?;
    let mut ids: Vec<String> =
        markers.iter().filter_map(|key| Some(keys::split_key(key)?.0.into())).collect();
    ids.dedup();
    Ok(ids)
}

/// Returns the storage indexes of a chat's first `limit` dirty markers. `None` is the marker of the chat itself.
pub fn read_dirty_markers(transaction: &Transaction, id: &str, limit: u32) -> Result<Vec<Option<u32>>> {
    let markers = transaction.keys(Query { limit, ..keys::dirty_markers(id).whole().keys() })?;
    Ok(markers.iter().map(|key| keys::from_hex(keys::split_key(key)?.1)).collect())
}

/// Deletes the chat's own marker and those through the storage index `last`, or all if it is `None`.
pub fn clear_dirty_markers(transaction: &Transaction, id: &str, last: Option<u32>) {
    let markers = keys::dirty_markers(id);
    let last = last.unwrap_or(u32::MAX);
    transaction.batch().deletes.push(KeyRange { from: markers.whole().from, ..markers.through(0, last) });
}

//! Remote changes that cannot be merged yet, and their chunks.

use super::keys;
use crate::{
    model::{Result, hash_text},
    platform::JsonValue,
    ports::{Query, Record, Transaction},
};

/// The maximum number of changes in a record, so that parsing one does not block the main thread.
const MAX_BUNDLE_SIZE: usize = 128;

pub fn has_any(transaction: &Transaction, id: &str) -> Result<bool> {
    Ok(!transaction.keys(Query { limit: 1, ..keys::pending_bundles(id).whole().keys() })?.is_empty())
}

/// Returns each bundle as the JSON text of an array of changes.
pub fn read_bundles(transaction: &Transaction, id: &str) -> Result<Vec<JsonValue>> {
    Ok(transaction.get(keys::pending_bundles(id).whole().all())?.iter().map(Record::value).collect())
}

/// Returns pairs of a content hash and JSON text, so that applying the same changes again uses no more space.
pub fn create_bundles(changes: &[JsonValue]) -> impl Iterator<Item = (String, JsonValue)> {
    changes.chunks(MAX_BUNDLE_SIZE).map(|changes| {
        let text = JsonValue::array(changes).stringify();
        (keys::long_hex(hash_text(&text.as_string().unwrap_or_default())), text)
    })
}

pub fn add_bundles(transaction: &Transaction, id: &str, bundles: &[(String, JsonValue)]) {
    for (name, text) in bundles {
        transaction.batch().put(keys::pending_bundles(id).key(name), Record::Value(text.clone()));
    }
}

pub fn remove_all(transaction: &Transaction, id: &str) {
    transaction.batch().deletes.push(keys::pending_bundles(id).whole());
}

pub fn add_chunk(transaction: &Transaction, id: &str, name: &str, text: &JsonValue) {
    transaction.batch().put(keys::pending_chunks(id).key(name), Record::Value(text.clone()));
}

pub fn list_chunk_names(transaction: &Transaction, id: &str) -> Result<Vec<String>> {
    let found = transaction.keys(keys::pending_chunks(id).whole().keys())?;
    Ok(found.iter().filter_map(|key| Some(keys::split_key(key)?.1.get(1..)?.into())).collect())
}

/// Returns the text of each chunk whose name has `prefix`, sorted by name.
pub fn read_chunks(transaction: &Transaction, id: &str, prefix: &str) -> Result<Vec<JsonValue>> {
    Ok(transaction.get(keys::pending_chunks(id).starting(prefix).all())?.iter().map(Record::value).collect())
}

pub fn remove_chunks(transaction: &Transaction, id: &str, prefix: &str) {
    transaction.batch().deletes.push(keys::pending_chunks(id).starting(prefix));
}

/// A chat is due when its pending changes may be ready.
pub fn set_due(transaction: &Transaction, id: &str, is_due: bool) {
    let batch = &mut transaction.batch();
    if is_due {
        batch.put(keys::due_marker(id), Record::Value(JsonValue::from_serializable("")));
    } else {
        batch.deletes.push(keys::due_marker(id));
    }
}

pub fn is_due(transaction: &Transaction, id: &str) -> Result<bool> {
    Ok(!transaction.get(keys::due_marker(id).all())?.is_empty())
}

pub fn list_due_chats(transaction: &Transaction) -> Result<Vec<String>> {
    let found = transaction.keys(keys::all_due_markers().keys())?;
    Ok(found.iter().filter_map(|key| Some(keys::split_key(key)?.0.into())).collect())
}

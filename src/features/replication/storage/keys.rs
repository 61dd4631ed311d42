//! The key of each record in `Table::Changes`. An empty `id` is the scope of the global notes.

pub use crate::store::keys::{from_hex, long_hex, split_key};
use crate::{
    ports::{KeyRange, Table},
    store::keys::{KeyPrefix, V2_NAMESPACE},
};

pub fn sync_state(id: &str) -> KeyRange {
    KeyPrefix::new(Table::Changes, "l", id, "").key("")
}

pub fn all_sync_states() -> KeyRange {
    KeyRange { table: Table::Changes, from: "l".into(), to: Some("m".into()) }
}

/// Blocks of a chat's message uids, by block number.
pub fn message_uids(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, V2_NAMESPACE, id, "k")
}

/// Blocks of the message uids of deleted chats that had this id.
pub fn message_tombstones(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, V2_NAMESPACE, id, "b")
}

/// The names of each message's chunks and branch selection, by the message's name.
pub fn child_names(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, V2_NAMESPACE, id, "e")
}

pub fn pending_bundles(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, V2_NAMESPACE, id, "w")
}

/// Pending chunks, by name.
pub fn pending_chunks(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, V2_NAMESPACE, id, "p")
}

pub fn due_marker(id: &str) -> KeyRange {
    KeyPrefix::new(Table::Changes, "d", id, "").key("")
}

pub fn all_due_markers() -> KeyRange {
    KeyRange { table: Table::Changes, from: "d".into(), to: Some("e".into()) }
}

/// The chat's own marker has the empty suffix, and each message's has its storage index.
pub fn dirty_markers(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Changes, "m", id, "")
}

pub fn all_dirty_markers() -> KeyRange {
    KeyRange { table: Table::Changes, from: "m".into(), to: Some("n".into()) }
}

/// The entries of the change log, by the index of their first item.
pub fn change_log() -> KeyPrefix {
    KeyPrefix::new(Table::Changes, "j", "", "")
}

pub fn change_log_length() -> KeyRange {
    KeyPrefix::new(Table::Changes, "e", "", "").key("")
}

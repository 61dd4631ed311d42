//! Replication between devices: the feed of local changes, and the merge of remote ones.

mod apply;
mod change_key;
mod commit;
mod delete_chat;
mod encode;
mod envelope;
mod incoming_change;
mod local_state;
mod merge_global_notes;
mod merge_messages;
mod merge_metadata;
mod pending_writes;
mod preprocess;
mod read_feed;
mod reassemble;
mod redaction;
mod resolve_dependencies;
mod storage;
mod tombstones;
mod tracking_store;
mod update_log;

pub use apply::apply_changes;
pub use delete_chat::delete_chat;
pub use merge_global_notes::merge_incoming_global_notes;
pub use read_feed::read_changes;
pub use storage::{pending_changes::list_due_chats, sync_state};
pub use tracking_store::ChangeTrackingStore;

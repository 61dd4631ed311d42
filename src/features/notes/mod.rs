//! Notes that a model writes and a user can edit.

mod attribution;
mod commands;
pub mod flush;
mod imported_set;
mod lookup;
mod merge;
mod prompt;
mod redact;
mod repository;
#[cfg(test)]
mod tests;
mod tool;
mod undelete;
mod word_diff;

pub use imported_set::ImportedNoteSet;
pub use lookup::{check_note_count, resolve_reference};
pub use merge::{compute_version, list_ended_versions};
pub use prompt::{render_notes, render_other_chats};
pub use redact::{
    RedactionReason, is_redacted, list_write_ids, move_to_own_scope, redact_chat, redact_writes,
};
pub use repository::{
    NoteDiff, clear_notes, delete_global_writes, delete_note, edit_notes, list_notes, merge_global_notes,
    merge_notes, read_visible_notes, remove_chat_notes, save_note,
};
pub use tool::run_memory_tool;
pub use undelete::{NoteTombstones, create_deletion_tags, list_source_ids};

//! Copies chats and notes: export, import, fork, and the upgrade from format 1.

pub mod bulk_import;
mod chat_copier;
pub mod export;
pub mod fork;
pub mod import;
pub mod import_notes;
pub mod parse_chat;
pub mod upgrade;

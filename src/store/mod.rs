//! The keys and records of chats, notes and the search index. Each function runs inside a transaction.

pub mod chats;
pub mod database;
pub mod files;
pub mod keys;
mod memory;
pub mod message_reader;
mod message_writer;
pub mod migrations;
pub mod notes;
pub mod pending_messages;
pub mod quotes;
pub mod record;
pub mod search_index;

pub use memory::MemoryStore;
pub use message_writer::MessageWriter;

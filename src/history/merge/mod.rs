//! Merges two copies of a chat.
//!
//! The stored messages are loaded into a `MergeGraph`, one `MergeNode` each. `IncomingMessages` are merged into it by
//! uid, and `build_tree` derives a new `MessageTree` from the result. Any two devices that have merged the same
//! messages, in any order, derive the same branches.

mod graph;
mod import_messages;
mod incoming;
mod node;
mod parse_line;
mod tree_builder;

pub use graph::{MergeGraph, NodeEdit};
pub use import_messages::ImportedMessages;
pub use incoming::{IncomingMessages, MergeSource, MessageContents};
pub use node::MergeNode;
pub use parse_line::{is_valid_message_line, parse_message_line};
pub use tree_builder::build_tree;

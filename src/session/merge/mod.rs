//! Merges another copy of a chat into the stored one.

mod merge_history;
pub mod rebuild;

pub use merge_history::{merge_history, to_merge_node};

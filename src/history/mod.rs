//! One chat as a tree of messages with its compactions, and the merge of two copies of it. All code here is synchronous.
//!
//! A message has four identifiers besides its public id:
//!
//! - Its *uid* is the same on every device.
//! - Its *storage index* is its position in the order in which this device stored the chat's messages and compactions.
//! - Its *depth* is the number of its ancestors, deleted ones included.
//! - Its *sequence number* is its position on the active branch, where summaries also take a position.

mod active_branch;
mod chat;
mod deletion;
mod incarnations;
pub mod merge;
mod settings_record;
mod traversal;
mod tree;

pub use active_branch::{ActiveBranch, BranchSummary};
pub use chat::Chat;
pub use deletion::ChatTombstone;
pub use incarnations::Incarnations;
pub use settings_record::{Privacy, VersionedSettings};
pub use traversal::TreeTraversal;
pub use tree::{CachedTokenCount, CompactionKind, CompactionNode, MessageTree};

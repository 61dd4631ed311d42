//! Open chats and their asynchronous operations. Each operation reads records, calls synchronous logic, and commits.

pub mod branch;
pub mod compaction;
pub mod edit;
pub mod hooks;
pub mod jobs;
pub mod merge;
pub mod read;
pub mod registry;
pub mod request;
pub mod runtime;
pub mod state;
pub mod transaction;
pub mod turn;

//! The in-memory state of an open session.

pub mod job_tracker;
pub mod pending_messages;
pub mod session;
mod snapshot_publisher;
pub mod title_requests;

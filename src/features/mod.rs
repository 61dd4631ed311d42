//! What is built on sessions: notes, recall, search, titles, and moving chats in and out.

pub mod database;
mod hooks;
pub mod notes;
mod recall;
pub mod replication;
pub mod search;
pub mod session_list;
mod titles;
pub mod transfer;

pub use hooks::FeatureHooks;

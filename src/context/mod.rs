//! Decides what a model receives: token estimates, budgets, prompts, summaries and retries.
//!
//! This module is stateless. It takes messages, settings and state values, and returns requests, plans and new state
//! values. It has no access to a store, a session or a message tree.

pub mod client;
pub mod compaction;
pub mod errors;
pub mod meter;
pub mod prompt;
pub mod quotes;
pub mod recall;
pub mod retry;
pub mod text;
pub mod tokens;
pub mod tools;
pub mod truncate;

//! Reads and writes the active branch.

pub mod pages;
pub mod reader;
pub mod resolve_quotes;
pub mod suspended_turn;
pub mod write;

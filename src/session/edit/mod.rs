//! History edits that call no model.

pub mod append;
pub mod operations;
pub mod pin;
pub mod update;

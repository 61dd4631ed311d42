//! Full-text search over stored messages.

pub mod load_hits;
pub mod query;
mod reindex;
mod scan_index;

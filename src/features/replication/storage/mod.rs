//! The records of replication, all in `Table::Changes`. Each function runs inside a transaction.

pub mod change_log;
mod keys;
pub mod pending_changes;
pub mod sync_state;

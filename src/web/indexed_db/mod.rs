//! The `Store` over IndexedDB, through the idb crate.

mod blob_fallback;
mod connection;
mod error;
mod records;
mod store;
mod transaction;

pub use store::IndexedDbStore;

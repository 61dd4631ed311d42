//! The interfaces through which the core reaches the host and the database.

mod async_util;
mod host;
mod ordered_futures;
mod retry;
mod store;
mod transaction_future;

pub use async_util::*;
pub use host::*;
pub use ordered_futures::*;
pub use retry::*;
pub use store::*;
pub use transaction_future::*;

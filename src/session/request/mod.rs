//! Builds requests, and calls the app's callbacks.

pub mod auxiliary;
pub mod builder;
pub mod callback;
pub mod chat_prefix;
pub mod setup;

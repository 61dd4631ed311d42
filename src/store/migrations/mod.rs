//! Readers for earlier storage formats.

pub mod v1;

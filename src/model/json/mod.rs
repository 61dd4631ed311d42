//! Reads and validates JSON from the host.

pub mod deserializer;
pub mod raw_json;
mod sequence_reader;
pub mod validate;

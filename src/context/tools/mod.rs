//! The tool specifications in a request.

pub mod builtin;
pub mod toolset;

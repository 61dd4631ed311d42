//! Calls a chat client, and reads its response.

pub mod auxiliary;
pub mod parse_response;
pub mod record_usage;
pub mod response;

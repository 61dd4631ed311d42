//! Decides how a request that the provider rejected is sent again: unchanged, with fewer files, or shorter.

mod masked;
mod overflow;
mod sent_request;

pub use overflow::RetryState;
pub use sent_request::SentRequest;

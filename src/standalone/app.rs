//! The app's messages and callbacks.

use std::ops::Range;

use futures_util::future::LocalBoxFuture;

use crate::{context::errors::failure::CallbackError, model::Error, platform::JsonValue};

pub enum CallError {
    /// The callback threw.
    Thrown(CallbackError),
    /// The callback timed out, or the operation was aborted.
    Interrupted(Error),
}

/// A running `client` or `compactor`. Dropping it before its end aborts it.
pub trait RunningCall {
    /// Returns `None` at the end.
    fn next_value(&self) -> LocalBoxFuture<'static, Result<Option<JsonValue>, CallError>>;
}

/// A sequence number is the index of a user message or a whole reply. System messages have none.
pub trait App {
    fn read_message(&self, sequence: u32) -> JsonValue;
    /// Returns a text that changes whenever the content of a message in `range` does.
    fn serialize_messages(&self, range: Range<u32>) -> String;
    /// Returns the start and the end of a data URL's payload.
    fn sample_file(&self, url: &JsonValue) -> String;
    /// Returns `None` if the app's tokenizer fails.
    fn count_tokens(&self, text: &str) -> Option<u32>;
    fn start_call(&self, call: JsonValue) -> Box<dyn RunningCall>;
    fn is_aborted(&self) -> bool;
    /// Lets the event loop run if a time slice has passed.
    fn yield_if_needed(&self) -> LocalBoxFuture<'static, ()>;
}

//! The interface to the browser and the app.

use serde::Serialize;

use super::async_util::LocalBoxFuture;
pub use crate::context::errors::failure::{CallbackError, RetryHint};
use crate::{
    model::{Event, MessageView, Request, Result, ToolCall},
    platform::JsonValue,
};

/// A call to the app's code.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Callback<'a> {
    /// Yields chunks. Every other callback yields one value.
    Chat {
        request: &'a Request,
        use_summary_client: bool,
        /// Set for a reply.
        turn: Option<u32>,
    },
    /// Returns the app's current tools.
    Tools {
        turn: u32,
    },
    /// Validates the call's input, and returns whether it needs approval.
    CheckCall {
        turn: u32,
        call: &'a ToolCall,
    },
    Tool {
        turn: u32,
        call: &'a ToolCall,
    },
    Compactor {
        previous: Option<&'a str>,
        messages: Vec<MessageView>,
        focus: Option<&'a str>,
        instructions: &'a str,
        max_words: u32,
    },
    BeforeTurn {
        index: u32,
        input: MessageView,
    },
}

/// A running callback. Dropping it before its end aborts it.
pub trait CallbackHandle {
    /// Returns the next value, or `None` at the end.
    fn next(&self) -> LocalBoxFuture<'static, Result<Option<JsonValue>, CallbackError>>;
}

/// A queued request for a session's lock, which tabs acquire in request order. Dropping it releases the lock. A
/// suspended page loses its requests, and repeats them in the same order when it resumes.
pub trait LockRequest {
    /// Waits for the lock. Returns false if the platform has no locks, so that other tabs may be writing.
    fn granted(&self) -> LocalBoxFuture<'static, bool>;
}

pub trait Host {
    /// Milliseconds since the epoch.
    fn now(&self) -> f64;
    fn random_id(&self) -> String;
    fn sleep(&self, milliseconds: u32) -> LocalBoxFuture<'static, ()>;
    /// Lets the page paint and handle input.
    fn yield_now(&self) -> LocalBoxFuture<'static, ()>;
    fn spawn(&self, task: LocalBoxFuture<'static, ()>);
    /// Must not call back into the engine.
    fn emit(&self, session_id: &str, event: &Event);
    fn call(&self, session_id: &str, callback: &Callback) -> Box<dyn CallbackHandle>;
    /// Calls and awaits a function that was passed in a command. Returns false if it throws.
    fn invoke(&self, function: &JsonValue, argument: JsonValue) -> LocalBoxFuture<'static, bool>;
    /// Returns a Blob that stays readable if its source file changes, or `None` if `blob` is unreadable.
    fn detach_blob(&self, blob: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>>;
    /// Returns `blob` as a data URL, or `None` if it is unreadable.
    fn read_blob(&self, blob: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>>;
    /// Returns `None` if `base64` is invalid.
    fn make_blob(&self, base64: &JsonValue, media_type: &str) -> LocalBoxFuture<'static, Option<JsonValue>>;
    /// Returns a numeric hash of a Blob or a data URL, or `None` if it is unreadable.
    fn digest(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>>;
    /// Returns the start and the end of a Blob or a data URL in base64, or `None` if it is unreadable.
    fn sample_file(&self, content: &JsonValue) -> LocalBoxFuture<'static, Option<JsonValue>>;
    fn lock(&self, session_id: &str) -> Box<dyn LockRequest>;
    fn is_busy_elsewhere(&self, session_id: &str) -> LocalBoxFuture<'static, bool>;
    /// Returns true if the holder of the session's lock responds before a short timeout.
    fn ping(&self, session_id: &str) -> LocalBoxFuture<'static, bool>;
    fn client_window(&self, is_summary_client: bool) -> Option<u32>;
    /// Returns `None` if the app's tokenizer fails.
    fn count_tokens(&self, text: &str) -> Option<u32>;
}

/// Yields to the event loop during long work.
pub struct TimeSlicer<'a> {
    host: &'a dyn Host,
    slice_started_at: f64,
}

impl<'a> TimeSlicer<'a> {
    const SLICE_MS: f64 = 16.0;

    pub fn new(host: &'a dyn Host) -> Self {
        Self { host, slice_started_at: host.now() }
    }

    /// Yields if `SLICE_MS` has elapsed since the last yield.
    pub fn yield_if_needed(&mut self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            if (self.host.now() - self.slice_started_at).abs() >= Self::SLICE_MS {
                self.host.yield_now().await;
                self.slice_started_at = self.host.now();
            }
        })
    }
}

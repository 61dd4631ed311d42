//! The core's error type.

use serde::Serialize;

use crate::platform::JsonValue;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum ErrorCode {
    InvalidArgument,
    NotFound,
    NoClient,
    Closed,
    Aborted,
    Timeout,
    TooLarge,
    ClientFailed,
    CallbackFailed,
    ContextOverflow,
    ContextTooSmall,
    StorageUnavailable,
    StorageFull,
    StorageFailed,
    StorageBlocked,
    StorageTooNew,
    Conflict,
    InvalidFile,
}

/// How the core recovers from an error, which then does not reach the app.
#[derive(Clone, PartialEq)]
pub enum RetryAction {
    /// Another tab has committed: reload the session and retry.
    Refresh,
    /// A message's metadata changed during a job: rebuild the job's write.
    RebuildWrite,
    /// Rebuild the chat with this id from its messages and retry.
    Repair(String),
    /// Message records are corrupt: remove them from the session's tree and retry.
    RemoveLostMessages,
    /// A transaction function read a record that is not loaded: the store loads it and replays the function.
    Load,
    /// The holder of the session lock is unresponsive, so a retry would only time out again.
    DoNotRetry,
}

impl ErrorCode {
    #[inline(never)]
    pub fn error(self, message: &str) -> Error {
        Error(Box::new(ErrorData {
            code: self,
            message: message.into(),
            cause: None,
            message_id: None,
            reply: None,
            details: None,
            retry_action: None,
        }))
    }
}

/// Boxed, so that every `Result` in the engine stays small.
#[derive(Clone, Serialize)]
pub struct Error(Box<ErrorData>);

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ErrorData {
    pub code: ErrorCode,
    pub message: String,
    /// The value that the app's callback threw. It is returned to the app and never stored.
    pub cause: Option<JsonValue>,
    pub message_id: Option<String>,
    #[cfg_attr(test, ts(as = "Option<super::MessageView>"))]
    pub reply: Option<JsonValue>,
    #[cfg_attr(test, ts(type = "Json"))]
    pub details: Option<JsonValue>,
    #[serde(skip)]
    pub retry_action: Option<RetryAction>,
}

impl Error {
    pub fn with_retry_action(mut self, action: RetryAction) -> Self {
        self.retry_action = Some(action);
        self
    }

    /// Makes it retryable if a concurrent write or deletion of the session caused it.
    pub fn retry_if_concurrent(self) -> Self {
        let is_concurrent = matches!(self.code, ErrorCode::Conflict | ErrorCode::NotFound);
        if is_concurrent && self.retry_action != Some(RetryAction::DoNotRetry) {
            self.with_retry_action(RetryAction::Refresh)
        } else {
            self
        }
    }

    /// Prefixes the message with `context`, and sets `code` unless the code is `TooLarge`.
    pub fn with_context(mut self, code: ErrorCode, context: &str) -> Self {
        self.code = if self.code == ErrorCode::TooLarge { ErrorCode::TooLarge } else { code };
        self.message = format!("{context}: {}", self.message);
        self
    }
}

impl std::ops::Deref for Error {
    type Target = ErrorData;

    fn deref(&self) -> &ErrorData {
        &self.0
    }
}

impl std::ops::DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorData {
        &mut self.0
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:?}: {}", self.code, self.message)
    }
}

pub fn invalid_argument(message: &str) -> Error {
    ErrorCode::InvalidArgument.error(message)
}

pub fn aborted_error() -> Error {
    ErrorCode::Aborted.error("The operation was aborted.")
}

pub fn conflict_error() -> Error {
    ErrorCode::Conflict.error("Another tab changed this session at the same time. Try again.")
}

/// A conflict after which `retry_on_conflict` makes another attempt.
pub fn retryable_conflict() -> Error {
    conflict_error().with_retry_action(RetryAction::Refresh)
}

pub fn session_not_found(id: &str) -> Error {
    ErrorCode::NotFound.error(&format!("There is no session \"{id}\"."))
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

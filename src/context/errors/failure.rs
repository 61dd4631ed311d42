//! A failed call to the app's code, with its classification.

use super::classify::ProviderErrorKind;
use crate::{
    model::{Error, ErrorCode},
    platform::JsonValue,
};

/// A value that the app's code threw.
#[derive(Default)]
pub struct CallbackError {
    pub message: String,
    /// Every string and number in the value, as lines of `key: value`.
    pub description: String,
    /// The result of the app's `isOverflow`.
    pub is_overflow: Option<bool>,
    /// The callback's result exceeds one of chatfold's own size limits.
    pub is_too_large: bool,
    pub retry_hint: Option<RetryHint>,
    pub cause: JsonValue,
}

/// What a client knows about a failed request that the error's text does not show.
#[derive(Clone, Copy)]
pub enum RetryHint {
    /// The server reported the failure, but may have masked its cause.
    Reported,
    /// The client has corrected what the server refused.
    Corrected,
    /// The server did not process the request.
    Undelivered,
}

impl RetryHint {
    pub fn parse(name: &str) -> Option<Self> {
        match name {
            "reported" => Some(Self::Reported),
            "corrected" => Some(Self::Corrected),
            "undelivered" => Some(Self::Undelivered),
            _ => None,
        }
    }
}

impl CallbackError {
    /// Reads the result of `toCallbackError` in `src/js/core/callback-handle.ts`.
    pub fn from_value(thrown: &JsonValue) -> Self {
        Self {
            message: thrown.get("message").as_string().unwrap_or_default(),
            description: thrown.get("description").as_string().unwrap_or_default(),
            is_overflow: thrown.get("isOverflow").as_bool(),
            is_too_large: thrown.get("isTooLarge").as_bool() == Some(true),
            retry_hint: thrown.get("retryHint").as_string().as_deref().and_then(RetryHint::parse),
            cause: thrown.get("cause"),
        }
    }

    fn classify(&self) -> ProviderErrorKind {
        if self.is_too_large {
            return ProviderErrorKind::Unrelated;
        }
        match (self.retry_hint, ProviderErrorKind::classify(&self.description, self.is_overflow)) {
            (Some(RetryHint::Undelivered), _) => ProviderErrorKind::Undelivered,
            (Some(RetryHint::Corrected), _) => ProviderErrorKind::Corrected,
            (Some(RetryHint::Reported), ProviderErrorKind::Unknown) => ProviderErrorKind::Masked,
            (_, kind) => kind,
        }
    }
}

pub struct CallFailure {
    pub error: Error,
    pub kind: ProviderErrorKind,
}

impl CallFailure {
    pub fn new(error: Error, kind: ProviderErrorKind) -> Self {
        Self { error, kind }
    }

    /// Classifies what the callback `callback_name` threw. The error gets `code` unless a size limit caused it.
    pub fn from_thrown(thrown: CallbackError, callback_name: &str, code: ErrorCode) -> Self {
        let kind = thrown.classify();
        let code = if thrown.is_too_large { ErrorCode::TooLarge } else { code };
        let mut error = code.error(&format!("{callback_name} failed: {}", thrown.message));
        error.cause = Some(thrown.cause);
        Self { error, kind }
    }

    /// Returns the error for a request that must not be sent again.
    pub fn to_final_error(&self) -> Error {
        let ProviderErrorKind::TooLong(_) = self.kind else { return self.error.clone() };
        let reason =
            "The request is too long for the model, and is not sent again because a tool may have run";
        self.error.clone().with_context(ErrorCode::ContextOverflow, reason)
    }
}

impl From<Error> for CallFailure {
    fn from(error: Error) -> Self {
        Self::new(error, ProviderErrorKind::Unrelated)
    }
}

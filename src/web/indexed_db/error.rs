//! Converts IndexedDB's errors to the public error codes.

use wasm_bindgen::JsValue;

use crate::{
    model::{Error, ErrorCode},
    platform::JsonValue,
};

/// Returns the browser's exception inside `error`, or null if it has none.
pub fn get_exception(error: &idb::Error) -> JsonValue {
    use idb::Error::*;
    JsonValue(match error {
        DomException(exception) => exception.into(),
        DeleteFailed(exception)
        | GetAllFailed(exception)
        | GetAllKeysFailed(exception)
        | GetFailed(exception)
        | IndexNotFound(exception)
        | IndexedDbNotFound(exception)
        | IndexedDbOpenFailed(exception)
        | KeyRangeCreateFailed(exception)
        | ObjectStoreNotFound(exception)
        | RequestErrorNotFound(exception)
        | RequestResultNotFound(exception)
        | UpdateFailed(exception) => exception.clone(),
        _ => JsValue::NULL,
    })
}

/// `default_code` is for every exception that has no code of its own.
pub fn to_storage_error(default_code: ErrorCode, error: idb::Error) -> Error {
    let exception = get_exception(&error);
    match exception.get("name").as_string().as_deref() {
        Some("QuotaExceededError") => ErrorCode::StorageFull
            .error("The browser's storage is full, so nothing was written. Delete a session to free space."),
        Some("VersionError") => ErrorCode::StorageTooNew
            .error("The database was written by a newer version of chatfold. Reload or update the app."),
        Some(name) => {
            let message = exception.get("message").as_string().unwrap_or_default();
            default_code.error(&format!("IndexedDB failed: {name}: {message}"))
        }
        None if matches!(error, idb::Error::IndexedDbNotFound(_)) => {
            default_code.error("IndexedDB is not available in this environment.")
        }
        None => default_code.error("IndexedDB failed: the browser gave no reason."),
    }
}

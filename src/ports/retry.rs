//! Retries an operation that conflicted with another tab's write.

use crate::model::{Result, RetryAction, conflict_error};

const MAX_ATTEMPTS: u32 = 50;

/// Calls `attempt` until it returns anything but an error with `RetryAction::Refresh`, at most `MAX_ATTEMPTS` times.
/// Its argument is true on a retry, when state that was read earlier is stale.
pub async fn retry_on_conflict<T>(mut attempt: impl AsyncFnMut(bool) -> Result<T>) -> Result<T> {
    for attempt_index in 0..MAX_ATTEMPTS {
        match attempt(attempt_index > 0).await {
            Err(error) if error.retry_action == Some(RetryAction::Refresh) => {}
            result => return result,
        }
    }
    Err(conflict_error())
}

//! Limits a session's automatic title requests.

use std::cell::Cell;

const MAX_ATTEMPTS: u32 = 3;

#[derive(Default)]
pub struct TitleRequests {
    attempt_count: Cell<u32>,
    is_running: Cell<bool>,
}

impl TitleRequests {
    /// Returns false if a request is running, or if `MAX_ATTEMPTS` requests have been made.
    pub fn try_begin(&self) -> bool {
        if self.is_running.get() || self.attempt_count.get() == MAX_ATTEMPTS {
            return false;
        }
        self.is_running.set(true);
        self.attempt_count.update(|count| count + 1);
        true
    }

    pub fn end(&self) {
        self.is_running.set(false);
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }
}

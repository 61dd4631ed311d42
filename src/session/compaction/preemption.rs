//! Decides when an automatic compaction yields to a waiting turn.

use std::cell::Cell;

use crate::session::state::session::Session;

const MAX_TURN_WAIT_MS: f64 = 15_000.0;

pub struct PreemptionTimeout<'a> {
    session: &'a Session,
    /// The user requested the compaction, so it never yields.
    is_disabled: bool,
    is_expired: Cell<bool>,
}

impl<'a> PreemptionTimeout<'a> {
    pub fn new(session: &'a Session, is_disabled: bool) -> Self {
        Self { session, is_disabled, is_expired: Cell::new(false) }
    }

    /// After this call, the compaction starts no request while a turn waits.
    pub fn expire(&self) {
        self.is_expired.set(true);
    }

    /// `has_begun` is false before the first request, which is always allowed unless the timeout has expired.
    pub fn must_yield(&self, has_begun: bool) -> bool {
        let runtime = self.session.runtime();
        let wait_starts =
            [self.session.jobs().turn_waiting_since(), self.session.pending().foreign_waiting_since()];
        let has_timed_out =
            |start: f64| self.is_expired.get() || has_begun && runtime.host.now() - start >= MAX_TURN_WAIT_MS;
        !self.is_disabled && wait_starts.into_iter().flatten().any(has_timed_out)
    }
}

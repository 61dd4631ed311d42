//! Detects that another tab crashed during a job, and starts the recovery.

use std::rc::Rc;

use futures_util::future::{Either, select};

use super::{crash_recovery::has_foreign_work, queue::Job};
use crate::{model::ErrorCode, ports::CancellationToken, session::state::session::Session};

/// The interval between checks that the other tab still holds the lock. The monitor does not request the lock,
/// because a page that freezes while the browser grants it would block all other tabs.
const POLL_INTERVAL_MS: u32 = 250;

/// Recovers another tab's unfinished work, unless that tab still runs. Returns false if a retry would fail too.
pub async fn recover_if_abandoned(session: &Rc<Session>) -> bool {
    if !has_foreign_work(session)
        || session.runtime().host.is_busy_elsewhere(session.id()).await
        || !has_foreign_work(session)
    {
        return true;
    }
    let mut job = Job::new(session, CancellationToken::default());
    job.disable_lock_timeout();
    // With a full disk this fails, and the session can still be read.
    job.begin(false).await.map_or_else(|error| error.code == ErrorCode::Conflict, |()| true)
}

/// Runs for as long as the session is open.
pub async fn monitor_other_tabs(session: Rc<Session>) {
    let mut deleted = session.deleted_token();
    let mut closing = session.runtime().closing.clone();
    let mut can_recover = true;
    loop {
        let should_poll = can_recover && has_foreign_work(&session);
        let wake_up = if should_poll {
            session.runtime().host.sleep(POLL_INTERVAL_MS)
        } else {
            Box::pin(session.next_status())
        };
        if let Either::Left(_) = select(select(&mut deleted, &mut closing), wake_up).await {
            return;
        }
        can_recover = !should_poll || recover_if_abandoned(&session).await;
    }
}

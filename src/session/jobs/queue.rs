//! A job: the exclusive right to change a session's history, across tabs.

use std::{future::pending, pin::pin, rc::Rc};

use futures_util::future::{Either, select};

use super::crash_recovery::recover_abandoned_work;
use crate::{
    model::{Error, ErrorCode, Result, RetryAction, Uid, aborted_error, conflict_error},
    ports::{CancellationToken, FifoGuard, LocalBoxFuture, LockRequest},
    session::state::{job_tracker::JobState, session::Session},
};

/// How long a job waits for the lock before each ping of its holder.
const PING_INTERVAL_MS: u32 = 500;
const HOLDER_TIMEOUT_MESSAGE: &str =
    "Another tab holds this session and does not answer. Return to that tab, or close it.";

/// A position in a session's queue. The next job starts when it is dropped.
pub struct Job {
    session: Rc<Session>,
    state: Rc<JobState>,
    position: FifoGuard,
    lock: Box<dyn LockRequest>,
    /// Whether the granted lock excludes other tabs.
    is_exclusive: bool,
    /// If false, the job keeps waiting for a lock holder that does not answer pings.
    has_lock_timeout: bool,
    /// The caller's abort signal, for a job that `stop()` does not end.
    abort_signal: CancellationToken,
    /// The history version after the last `refresh_and_recover`.
    version: Uid,
    /// The names of the queued messages that were stored before this job requested the lock. Their tabs requested it
    /// earlier, so those that remain when it is granted are abandoned.
    earlier_messages: Vec<String>,
}

/// Proof that a job holds the queue. Only `Job::as_running` creates one.
#[derive(Clone, Copy)]
pub struct RunningJob<'a> {
    job: &'a Job,
}

impl<'a> RunningJob<'a> {
    pub fn session(self) -> &'a Rc<Session> {
        &self.job.session
    }

    pub fn stop_token(self) -> &'a CancellationToken {
        self.job.stop_token()
    }
}

/// Completes when the lock's holder has ignored pings for `timeoutMs`.
async fn wait_for_holder_timeout(session: &Session) {
    let host = &session.runtime().host;
    loop {
        host.sleep(PING_INTERVAL_MS).await;
        let first_ping_at = host.now();
        let mut last_ping_at = first_ping_at;
        // The last ping is sent after the timeout, in case this tab was the one that was paused.
        while !host.ping(session.id()).await {
            if last_ping_at - first_ping_at >= session.runtime().options.timeout_ms {
                return;
            }
            last_ping_at = host.now();
        }
    }
}

impl Job {
    pub fn new(session: &Rc<Session>, stop: CancellationToken) -> Self {
        let (state, position) = session.jobs().add_job(stop);
        Self {
            session: session.clone(),
            state,
            position,
            lock: session.runtime().host.lock(session.id()),
            is_exclusive: false,
            has_lock_timeout: true,
            abort_signal: CancellationToken::default(),
            version: Uid::default(),
            earlier_messages: session.pending().others().into_iter().map(|pending| pending.name).collect(),
        }
    }

    /// Creates a job that calls no model. Only `abort_signal` cancels it, and only while it waits.
    pub fn for_edit(session: &Rc<Session>, abort_signal: CancellationToken) -> Self {
        let mut job = Self::new(session, CancellationToken::default());
        job.abort_signal = abort_signal;
        job
    }

    /// Creates a job that preempts automatic compaction.
    pub fn for_turn(session: &Rc<Session>, stop: CancellationToken) -> Self {
        let job = Self::new(session, stop);
        job.state.set_waiting_since(session.runtime().host.now());
        job
    }

    pub fn stop_token(&self) -> &CancellationToken {
        self.state.stop_token()
    }

    /// For a job that no caller waits for.
    pub fn disable_lock_timeout(&mut self) {
        self.has_lock_timeout = false;
    }

    /// Fails unless `acquire` has succeeded.
    pub fn as_running(&self) -> Result<RunningJob<'_>> {
        if self.state.is_running() { Ok(RunningJob { job: self }) } else { Err(conflict_error()) }
    }

    pub fn is_first(&self) -> bool {
        self.position.turn.is_cancelled()
    }

    /// Waits for the earlier jobs of all tabs. The future may be dropped, and the method called again.
    /// If `is_stoppable`, the stop token cancels the wait.
    pub fn acquire(&mut self, is_stoppable: bool) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.end_run();
            let session = &self.session;
            let stop = if is_stoppable { self.state.stop_token() } else { &self.abort_signal }.clone();
            let mut is_timed_out = false;
            let acquire = async {
                let timeout = async {
                    if self.has_lock_timeout {
                        wait_for_holder_timeout(session).await
                    } else {
                        pending().await
                    }
                };
                match select(self.lock.granted(), pin!(timeout)).await {
                    Either::Left((is_exclusive, _)) => self.is_exclusive = is_exclusive,
                    Either::Right(_) => is_timed_out = true,
                }
                if !is_timed_out {
                    self.position.turn.clone().await;
                }
            };
            let cancelled = select(session.runtime().closing.clone(), select(session.deleted_token(), stop));
            let has_finished = matches!(select(pin!(acquire), cancelled).await, Either::Left(_));
            if session.is_deleted() {
                return Err(session.deleted_error());
            }
            session.runtime().check_open()?;
            if !has_finished || self.abort_signal.is_cancelled() {
                return Err(aborted_error());
            }
            if is_timed_out {
                return Err(ErrorCode::Conflict
                    .error(HOLDER_TIMEOUT_MESSAGE)
                    .with_retry_action(RetryAction::DoNotRetry));
            }
            self.state.start(session.runtime().suspend_token());
            Ok(())
        })
    }

    /// Loads the commits of other tabs, and recovers the work that a crashed tab abandoned.
    pub fn refresh_and_recover(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.session.refresh().await?;
            if self.state.has_lost_lock() {
                // Work that looks abandoned may belong to the tab that holds the lock now.
                return Err(conflict_error());
            }
            self.version = self.session.chat().state().version;
            recover_abandoned_work(&self.session, self.is_exclusive, &self.earlier_messages).await?;
            self.version = self.session.chat().state().version;
            Ok(())
        })
    }

    /// Calls `acquire` and then `refresh_and_recover`.
    pub fn begin(&mut self, is_stoppable: bool) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            self.acquire(is_stoppable).await?;
            self.refresh_and_recover().await
        })
    }

    /// Calls `attempt` until it returns anything but a transient conflict. Each attempt must acquire the job.
    pub async fn restart_on_conflict<T>(
        &mut self,
        mut attempt: impl AsyncFnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match attempt(self).await {
                Err(error) if self.is_transient_conflict(&error) => {}
                result => return result,
            }
        }
    }

    /// Begins the job and runs `edit`, which makes one commit.
    pub async fn run_edit<'a>(&mut self, edit: &dyn Fn() -> LocalBoxFuture<'a, Result<()>>) -> Result<()> {
        self.restart_on_conflict(async |job| {
            job.begin(false).await?;
            edit().await
        })
        .await
    }

    /// Returns true if `error` was caused by a metadata update or by a suspended page: this one, or one that committed
    /// after it had lost the lock.
    fn is_transient_conflict(&self, error: &Error) -> bool {
        let has_late_commit = self.is_exclusive && self.session.chat().state().version != self.version;
        error.code == ErrorCode::Conflict
            && self.state.is_running()
            && (self.state.has_lost_lock()
                || has_late_commit
                || error.retry_action == Some(RetryAction::RebuildWrite))
    }

    fn end_run(&self) {
        if self.state.end() {
            self.session.jobs().clear_conflict();
            self.session.set_activity(None);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let has_lost_lock = self.state.has_lost_lock();
        self.session.jobs().remove_job(&self.state);
        self.end_run();
        if has_lost_lock {
            // While the job ran, the status attributed another tab's turn to it.
            self.session.publish_status();
        }
    }
}

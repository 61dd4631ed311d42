//! Queues a turn, and stores its user message while it waits.

use std::{pin::pin, rc::Rc};

use futures_util::future::{Either, select};

use super::{
    context::TurnContext,
    run::{NOT_STARTED, PreparedTurn, run_turn},
    start::{PendingTurn, TurnKind},
};
use crate::{
    model::{Error, ErrorCode, Result, TurnRequest, TurnResult},
    ports::{CancellationToken, LocalBoxFuture},
    session::{hooks::SharedHooks, jobs::queue::Job, request::setup::check_client, state::session::Session},
    store::pending_messages::PendingMessage,
};

/// A message whose job has not acquired the lock after this long is stored as queued.
const LOCK_TIMEOUT_MS: u32 = 50;

enum StartOutcome {
    Started(Box<PreparedTurn>),
    /// The job acquired the queue, and the turn's first commit failed.
    StartFailed(Error),
    /// The job did not acquire the queue.
    WaitFailed(Error),
}

struct QueuedTurn {
    session: Rc<Session>,
    hooks: SharedHooks,
    turn: PendingTurn,
    /// Orders the turn's message among the queued messages.
    queued_at: f64,
    /// The turn's message, once it is stored as queued.
    stored_message: Option<PendingMessage>,
    /// The caller has received an error, so the turn only moves its message into the history.
    is_detached: bool,
}

pub async fn enqueue_turn(
    session: &Rc<Session>,
    hooks: SharedHooks,
    kind: TurnKind,
    request: TurnRequest,
    stop: CancellationToken,
) -> Result<TurnResult> {
    let mut turn = PendingTurn::new(session.runtime(), kind, request)?;
    check_client(session.runtime(), &turn.config)?;
    let mut job = Job::for_turn(session, stop);
    let queued_at = session.runtime().monotonic_now();
    if let Some(input) = &mut turn.input {
        session.runtime().ingest_part_files(&mut input.parts).await?;
    }
    let mut queued = QueuedTurn {
        session: session.clone(),
        hooks,
        turn,
        queued_at,
        stored_message: None,
        is_detached: false,
    };
    match queued.start(&mut job).await {
        StartOutcome::Started(input) => run_turn(job, hooks, *input).await,
        StartOutcome::StartFailed(error) => Err(queued.abandon(error).await),
        StartOutcome::WaitFailed(mut error) => {
            if let Some(stored) = &queued.stored_message {
                error.message_id = (error.code != ErrorCode::NotFound).then(|| stored.message.id.clone());
                session.runtime().host.spawn(Box::pin(queued.store_unanswered(job)));
            }
            if error.code == ErrorCode::Aborted { Ok(NOT_STARTED) } else { Err(error) }
        }
    }
}

impl QueuedTurn {
    /// Waits for the queue, and commits the start of the turn.
    fn start<'a>(&'a mut self, job: &'a mut Job) -> LocalBoxFuture<'a, StartOutcome> {
        let attempt = async move |job: &mut Job| {
            let acquired = if self.turn.kind == TurnKind::Send && self.stored_message.is_none() {
                self.acquire_or_store(job).await
            } else {
                self.acquire(job).await
            };
            match acquired {
                Ok(()) => Ok(StartOutcome::Started(Box::new(self.commit_start(job).await?))),
                Err(error) => Ok(StartOutcome::WaitFailed(error)),
            }
        };
        Box::pin(async { job.restart_on_conflict(attempt).await.unwrap_or_else(StartOutcome::StartFailed) })
    }

    /// Runs the turn as a stopped one, which moves its message into the history in queue order. If that fails, the
    /// message is recovered when the session is next opened.
    fn store_unanswered(mut self, mut job: Job) -> impl Future<Output = ()> {
        job.stop_token().cancel();
        job.disable_lock_timeout();
        self.is_detached = true;
        async move {
            match self.start(&mut job).await {
                StartOutcome::Started(input) => drop(run_turn(job, self.hooks, *input).await),
                StartOutcome::StartFailed(error) => drop(self.abandon(error).await),
                StartOutcome::WaitFailed(_) => {}
            }
        }
    }

    /// Acquires `job`. If that takes longer than `LOCK_TIMEOUT_MS`, stores the message as queued first.
    async fn acquire_or_store(&mut self, job: &mut Job) -> Result<()> {
        let session = &self.session;
        if job.is_first() {
            let timeout = session.runtime().host.sleep(LOCK_TIMEOUT_MS);
            if let Either::Left((Ok(()), _)) = select(job.acquire(false), timeout).await {
                return Ok(());
            }
        }
        let Some(message) = self.turn.input.clone() else { return Ok(()) };
        let pending = PendingMessage::queued(self.queued_at, &session.runtime().tab_id, message);
        session.pending().add(pending.clone());
        session.publish_status();
        let stored =
            session.write_without_header(&|transaction| pending.write(transaction, session.id())).await;
        if let Err(error) = stored {
            dequeue_message(session, &pending).await.ok();
            return Err(error);
        }
        session.pending().mark_stored(&pending.name);
        session.emit_committed();
        self.stored_message = Some(pending);
        self.acquire(job).await
    }

    /// Acquires `job`, or returns early if the stored message is removed from the queue.
    async fn acquire(&self, job: &mut Job) -> Result<()> {
        let dequeued = async {
            while !self.is_dequeued() {
                self.session.next_status().await;
            }
        };
        match select(job.acquire(!self.is_detached), pin!(dequeued)).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => Ok(()),
        }
    }

    fn is_dequeued(&self) -> bool {
        self.stored_message.as_ref().is_some_and(|stored| !self.session.pending().has_own(&stored.name))
    }

    async fn commit_start(&self, job: &mut Job) -> Result<PreparedTurn> {
        if !self.is_dequeued() {
            job.refresh_and_recover().await?;
        }
        if self.is_dequeued() {
            return Err(
                ErrorCode::Conflict.error("Another tab added this message to the history, unanswered.")
            );
        }
        let context = TurnContext::new(job.as_running()?, self.hooks);
        self.turn.commit_start(context, self.stored_message.as_ref()).await
    }

    /// Removes the stored message from the queue after `error`. Returns the error with which `send` rejects.
    async fn abandon(&self, mut error: Error) -> Error {
        let Some(pending) = &self.stored_message else { return error };
        let message = &pending.message;
        let Err(failure) = dequeue_message(&self.session, pending).await else { return error };
        if failure.code == ErrorCode::Conflict
            && let Ok(stored) = self.session.read_branch(|reader| reader.find_by_id(&message.id)).await
            && stored.is_none_or(|stored| stored.message.merge_metadata.uid != message.merge_metadata.uid)
        {
            return ErrorCode::Aborted.error("The queued message was cancelled.");
        }
        // The message is in the history, or will be added to it unanswered.
        error.message_id = Some(message.id.clone());
        error
    }
}

/// Removes `pending` from the queue, and publishes that even if the write fails.
fn dequeue_message<'a>(session: &'a Session, pending: &'a PendingMessage) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let result =
            session.write_without_header(&|transaction| pending.withdraw(transaction, session.id())).await;
        publish_dequeued(session, pending);
        result
    })
}

fn publish_dequeued(session: &Session, pending: &PendingMessage) {
    session.pending().remove(&pending.name);
    session.emit_committed();
    session.publish_status();
}

/// Cancels the queued message with `id`, of this tab or another.
pub async fn cancel_queued(session: &Session, id: &str) -> Result<()> {
    let not_found_error = || ErrorCode::NotFound.error(&format!("No queued message has the id \"{id}\"."));
    if session.pending().find_queued(id).is_none() {
        session.refresh().await?;
    }
    let pending = session.pending().find_queued(id).ok_or_else(not_found_error)?;
    let result =
        session.write_without_header(&|transaction| pending.withdraw(transaction, session.id())).await;
    // A conflict means that its turn has started.
    result.map_err(|error| if error.code == ErrorCode::Conflict { not_found_error() } else { error })?;
    publish_dequeued(session, &pending);
    Ok(())
}

//! Starts compactions between turns: on the app's request, or in the background when one is due.

use std::rc::Rc;

use super::{
    context::CompactionContext,
    run::{CompactionRequest, run_compaction},
};
use crate::{
    model::{Compaction, CompactionTrigger, ErrorCode, Result},
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        hooks::SharedHooks, jobs::queue::Job, request::builder::RequestBuilder, state::session::Session,
    },
};

fn find_due_compaction(session: &Session) -> Option<CompactionRequest<'static>> {
    let chat = session.chat();
    let backfills = chat.has_deferred_backfill() && !chat.state().backfill.is_backing_off();
    let trigger =
        session.meter(&chat).find_compaction_trigger().or(backfills.then_some(CompactionTrigger::Repair))?;
    Some(CompactionRequest { trigger, backfills, ..CompactionRequest::AUTOMATIC })
}

/// Queues a due compaction after a turn, so that the next turn does not have to run it.
pub fn compact_if_due(session: &Rc<Session>, hooks: SharedHooks) {
    if find_due_compaction(session).is_none() {
        return;
    }
    let job = Job::new(session, CancellationToken::default());
    let task_session = session.clone();
    session.runtime().host.spawn(Box::pin(async move {
        if let Err(error) = run_compaction_job(job, hooks, None).await
            && !matches!(
                error.code,
                ErrorCode::Aborted | ErrorCode::Closed | ErrorCode::NotFound | ErrorCode::Conflict
            )
        {
            task_session.emit_error(&error);
        }
    }));
}

/// Runs the app's `compact()`.
pub async fn compact_manually(
    session: &Rc<Session>,
    hooks: SharedHooks,
    focus: Option<&str>,
    through_message_id: Option<&str>,
    stop: CancellationToken,
) -> Result<Option<Compaction>> {
    let request =
        CompactionRequest { trigger: CompactionTrigger::Manual, backfills: true, focus, through_message_id };
    run_compaction_job(Job::new(session, stop), hooks, Some(request)).await
}

/// Without a `request`, it compacts only if that is still due when `job` acquires the queue.
fn run_compaction_job(
    mut job: Job,
    hooks: SharedHooks,
    request: Option<CompactionRequest<'_>>,
) -> LocalBoxFuture<'_, Result<Option<Compaction>>> {
    Box::pin(async move {
        job.begin(true).await?;
        let job = job.as_running()?;
        let session = job.session();
        let Some(request) = request.or_else(|| find_due_compaction(session)) else { return Ok(None) };
        let builder = RequestBuilder::new(session, hooks);
        let result = run_compaction(CompactionContext::new(job, &builder), request).await;
        session.store_usage().await;
        if session.is_deleted() { Err(session.deleted_error()) } else { result }
    })
}

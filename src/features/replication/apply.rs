//! Applies the changes of one chat. Those that cannot be merged yet are stored as pending.

use std::{pin::pin, rc::Rc};

use futures_util::future::{Either, select};

use super::{
    change_key,
    commit::ApplyCommit,
    encode::are_logged,
    incoming_change::{ChangePayload, IncomingChange},
    local_state::{LocalSyncState, SyncScope},
    preprocess::{apply_source_deletions, preprocess_changes},
    reassemble::{load_chunked_text, parse_chunked_value},
    resolve_dependencies::{ApplyPlan, ChangeStatus, plan_changes},
    storage::pending_changes,
};
use crate::{
    model::{ApplyRequest, ApplyResult, Error, InputValue, Result, retryable_conflict},
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture, Transaction, retry_on_conflict},
    session::{jobs::queue::Job, registry::SessionRegistry, state::session::Session, transaction},
};

/// The interval at which a call that waits for the session's lock checks whether a model is running.
const POLL_INTERVAL_MS: u32 = 25;

struct ApplyJob<'a> {
    registry: &'a SessionRegistry,
    scope: SyncScope<'a>,
    waits_for_turn: bool,
    cancellation: &'a CancellationToken,
    changes: Vec<IncomingChange>,
    result: ApplyResult,
}

pub async fn apply_changes(
    registry: &SessionRegistry,
    input: &ApplyRequest,
    cancellation: &CancellationToken,
) -> Result<ApplyResult> {
    let id = input.session_id.as_ref().map_or("", |id| &id.0);
    let scope = SyncScope { runtime: &registry.runtime, database_id: &input.database_id, id };

    let mut job = ApplyJob {
        registry,
        scope,
        waits_for_turn: input.waits_for_turn,
        cancellation,
        changes: Vec::new(),
        result: ApplyResult::default(),
    };
    let mut time_slicer = scope.runtime.time_slicer();
    for json in input.changes.value.as_array().unwrap_or_default() {
        // Tracking field paths is slow, so only an invalid change is parsed with them.
        let read = IncomingChange::parse_change(id, &InputValue::without_path(json.clone()))
            .or_else(|_| IncomingChange::parse_change(id, &InputValue::new("", json.clone())));
        match read {
            Ok(change) => job.changes.push(change),
            Err(error) => {
                job.result.record_skipped(json.get("key").as_string().unwrap_or_default(), &error.message)
            }
        }
        time_slicer.yield_if_needed().await;
    }
    for change in &job.changes {
        for (id, received) in
            change.envelope.source_chats.iter().filter(|(_, received)| !received.deleted_ids.is_empty())
        {
            apply_source_deletions(registry, SyncScope { id, ..scope }, received).await?;
        }
    }
    retry_on_conflict(async |is_retry| {
        if is_retry {
            job.changes.retain(|change| !change.was_pending);
        }
        let local = LocalSyncState::read(scope).await?;
        let is_done = job.try_apply(local).await.map_err(Error::retry_if_concurrent)?;
        if is_done { Ok(()) } else { Err(retryable_conflict()) }
    })
    .await?;
    Ok(job.result)
}

/// Resolves when a reply or a compaction holds the session's lock, which may last minutes.
async fn wait_until_model_runs(session: &Session) {
    let host = &session.runtime().host;
    while !session.has_local_activity() {
        host.sleep(POLL_INTERVAL_MS).await;
        if host.is_busy_elsewhere(session.id()).await {
            return;
        }
    }
}

impl ApplyJob<'_> {
    /// Returns false if `local` is outdated, and must be read again.
    fn try_apply(&mut self, mut local: LocalSyncState) -> LocalBoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            if preprocess_changes(self.registry, self.scope, &local, &mut self.changes).await? {
                return Ok(false);
            }
            if local.chat.is_none() {
                return self.commit_changes(&local, None).await.map(|()| true);
            }
            let session = self
                .registry
                .find_open(self.scope.id)
                .unwrap_or_else(|| self.registry.create_unloaded_session(self.scope.id, false));
            let Some(_job) = self.lock_session(&session).await? else {
                self.result.is_due = true;
                return self.defer_changes(&local).await.map(|()| true);
            };
            let chat = session.chat();
            if local.chat.as_ref().is_some_and(|read| read.state().version != chat.state().version) {
                local = LocalSyncState::read(self.scope).await?;
            }
            if (local.state.instance, local.state.logged_count)
                != (Some(chat.header.instance), chat.state().stored_count)
            {
                return Ok(false);
            }
            self.commit_changes(&local, Some(session)).await.map(|()| true)
        })
    }

    /// Returns `None` if a model is running, unless `waits_for_turn` is set.
    async fn lock_session(&self, session: &Rc<Session>) -> Result<Option<Job>> {
        let mut job = Job::for_edit(session, self.cancellation.clone());
        job.disable_lock_timeout();
        if self.waits_for_turn {
            job.acquire(false).await?;
        } else {
            match select(job.acquire(false), pin!(wait_until_model_runs(session))).await {
                Either::Left((result, _)) => result?,
                Either::Right(_) => return Ok(None),
            }
        }
        job.refresh_and_recover().await?;
        Ok(Some(job))
    }

    async fn defer_changes(&self, local: &LocalSyncState) -> Result<()> {
        let sources: Vec<JsonValue> = self.changes.iter().map(|change| change.source.clone()).collect();
        let bundles: Vec<_> = pending_changes::create_bundles(&sources).collect();
        let function = |transaction: &Transaction| {
            pending_changes::add_bundles(transaction, self.scope.id, &bundles);
            pending_changes::set_due(transaction, self.scope.id, true);
            local.update(transaction, self.scope, &|_| {})
        };
        if bundles.is_empty() && local.is_due {
            Ok(())
        } else {
            transaction::write(self.scope.runtime, function).await
        }
    }

    /// Reads the pending changes only if one of their dependencies may have arrived.
    fn plan_with_pending<'s>(
        &'s mut self,
        local: &'s LocalSyncState,
    ) -> LocalBoxFuture<'s, Result<ApplyPlan>> {
        Box::pin(async move {
            let SyncScope { runtime, id, .. } = self.scope;
            let received_count = self.changes.len();
            let plan = self.plan_loaded(local).await?;
            if !local.has_pending || !local.is_due && !plan.statuses.contains(&ChangeStatus::Ready) {
                return Ok(plan);
            }
            let mut time_slicer = runtime.time_slicer();
            for bundle in runtime.read(|transaction| pending_changes::read_bundles(transaction, id)).await? {
                for envelope in bundle.parse().and_then(|list| list.as_array()).unwrap_or_default() {
                    let read = IncomingChange::read(id, &InputValue::without_path(envelope)).ok();
                    self.changes.extend(read.map(|change| IncomingChange { was_pending: true, ..change }));
                }
                time_slicer.yield_if_needed().await;
            }
            if self.changes.len() == received_count { Ok(plan) } else { self.plan_loaded(local).await }
        })
    }

    fn plan_loaded<'s>(&'s mut self, local: &'s LocalSyncState) -> LocalBoxFuture<'s, Result<ApplyPlan>> {
        Box::pin(async move {
            let SyncScope { runtime, id, .. } = self.scope;
            for change in &mut self.changes {
                let Some(text) = load_chunked_text(self.scope, local, change).await? else { continue };
                let read = parse_chunked_value(id, &change.envelope, &text);
                if let Err(error) = &read {
                    self.result.record_skipped(change_key::to_key(id, &change.envelope.name), &error.message);
                }
                change.payload = read.unwrap_or(ChangePayload::Corrupt);
            }
            let mut missing: Vec<_> = self.changes.iter().flat_map(IncomingChange::list_chunk_sets).collect();
            missing.retain(|chunks| !local.has_all_chunks(chunks));
            let first_names: Vec<String> = missing.iter().map(|chunks| chunks.name(0)).collect();
            let first_names: Vec<&str> = first_names.iter().map(String::as_str).collect();
            let logged =
                runtime.read(|transaction| are_logged(transaction, id, &local.state, &first_names)).await?;
            let stored = missing.into_iter().zip(logged).filter(|(_, is_logged)| *is_logged);
            let stored: Vec<String> = stored.map(|(chunks, _)| chunks.prefix).collect();
            Ok(plan_changes(&self.changes, local, &stored, id.is_empty(), runtime.new_uid()))
        })
    }

    fn commit_changes<'s>(
        &'s mut self,
        local: &'s LocalSyncState,
        session: Option<Rc<Session>>,
    ) -> LocalBoxFuture<'s, Result<()>> {
        Box::pin(async move {
            let plan = self.plan_with_pending(local).await?;
            let Self { registry, scope, cancellation, .. } = *self;
            let commit =
                ApplyCommit { registry, scope, local, changes: &self.changes, plan: &plan, cancellation };
            commit.run(session, &mut self.result).await
        })
    }
}

//! Merges one chat of an export into the stored one, atomically.

use serde::Serialize;

use super::parse_chat::{ImportedChat, parse_chat};
use crate::{
    features::notes::{self, NoteDiff},
    features::replication::sync_state,
    history::Chat,
    model::{Error, InputValue, Result},
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture, Transaction, retry_on_conflict},
    session::{
        branch::suspended_turn::decline_calls_before_merge,
        jobs::queue::Job,
        merge::merge_history,
        registry::SessionRegistry,
        runtime::Runtime,
        state::session::{HeaderUpdate, Session},
    },
};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ImportResult {
    pub is_changed: bool,
    pub new_messages: u32,
    pub new_notes: u32,
}

/// Where the lines of an import come from.
#[derive(Clone, Copy)]
pub(super) enum ImportOrigin<'a> {
    /// A file. Its import restores what an earlier deletion of the chat removed.
    File,
    /// A database of format 1.
    Upgrade {
        /// The value for `HistoryState::shortened_before`, which the token count of the commit depends on.
        shortened_before: u32,
        /// Runs last in the transaction that commits the import.
        finish: HeaderUpdate<'a>,
    },
}

pub async fn import_chat(
    registry: &SessionRegistry,
    lines: &[JsonValue],
    cancellation: &CancellationToken,
) -> Result<ImportResult> {
    retry_on_conflict(async |_| {
        try_import_chat(registry, lines, ImportOrigin::File, cancellation)
            .await
            .map_err(Error::retry_if_concurrent)
    })
    .await
}

/// Makes one attempt, which fails with `conflict` if the stored chat changes concurrently.
pub(super) fn try_import_chat<'a>(
    registry: &'a SessionRegistry,
    lines: &'a [JsonValue],
    origin: ImportOrigin<'a>,
    cancellation: &'a CancellationToken,
) -> LocalBoxFuture<'a, Result<ImportResult>> {
    Box::pin(async move {
        let runtime = &registry.runtime;
        let mut imported = parse_chat(runtime, lines, |line| InputValue::new("", line), cancellation).await?;
        let id = imported.header.id.clone();
        let stored_session = registry.load(&id, false).await?;
        let is_new = stored_session.is_none();
        let mut job = stored_session.as_ref().map(|session| Job::new(session, cancellation.clone()));
        if let Some(job) = &mut job {
            job.begin(true).await?;
        }
        let session = stored_session
            .unwrap_or_else(|| Session::new(runtime, imported.header.create_empty_chat(registry), false));
        if matches!(origin, ImportOrigin::File) {
            let sync_state =
                runtime.read(|transaction| sync_state::load(transaction, &id)).await?.unwrap_or_default();
            imported.imported_at = sync_state.get_next_timestamp(runtime.host.now());
            imported.deleted_at = sync_state.incarnations.deleted_at;
        }

        let before = session.chat();
        let mut write = session.begin_write();
        let outcome = merge_history(runtime, &mut write, &mut imported, cancellation).await?;
        decline_calls_before_merge(&session, &write).await?;
        if let ImportOrigin::Upgrade { shortened_before, .. } = origin {
            write.shorten_results_before(before.state().shortened_before.max(shortened_before));
        }
        let changes_history = outcome.is_changed || is_new;
        let changes_header = imported.header.merge_into(&mut Chat::clone(&before))?;

        let merge_header_and_notes = &|transaction: &Transaction, chat: &mut Chat| {
            imported.header.merge_into(chat)?;
            if changes_history {
                chat.header.imported_at = chat.header.imported_at.max(imported.imported_at);
            }
            let note_diff = merge_chat_notes(runtime, transaction, &imported, chat)?;
            if let ImportOrigin::Upgrade { finish, .. } = origin {
                finish(transaction, chat)?;
            }
            Ok(note_diff)
        };
        let commit = if outcome.is_changed {
            session.commit_with(write, merge_header_and_notes, &|| ())
        } else {
            session.update_header(merge_header_and_notes)
        };
        let note_diff = commit.await?;
        note_diff.emit_events(runtime);
        Ok(ImportResult {
            is_changed: changes_history || changes_header || !note_diff.is_empty(),
            new_messages: outcome.new_message_count,
            new_notes: note_diff.count_new(),
        })
    })
}

fn merge_chat_notes(
    runtime: &Runtime,
    transaction: &Transaction,
    imported: &ImportedChat,
    merged: &Chat,
) -> Result<NoteDiff> {
    if !imported.affects_notes(merged) {
        return Ok(NoteDiff::default());
    }
    let scope = Some(merged.id());
    let private_chat_id = scope.filter(|_| merged.header.private);
    notes::merge_notes(
        runtime,
        transaction,
        scope,
        &imported.notes.notes,
        &imported.notes.tombstones,
        private_chat_id,
    )
}

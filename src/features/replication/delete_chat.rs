//! Deletes a chat, for the app or because another device has deleted it, and stores its tombstone.

use std::rc::Rc;

use super::{
    local_state::{LocalSyncState, SyncScope},
    redaction::create_tombstone,
    storage::{change_log, pending_changes, sync_state},
};
use crate::{
    features::notes::{self, NoteDiff},
    history::ChatTombstone,
    model::{ErrorCode, Event, Result, Uid, conflict_error},
    ports::{LocalBoxFuture, Transaction},
    session::{registry::SessionRegistry, runtime::Runtime, transaction},
    store::{self, chats, database},
};

#[derive(Clone, Copy)]
enum DeletionOrigin {
    Local,
    /// The deletion fails with a conflict unless the stored chat has this `instance`, and this history `version` if set.
    Remote {
        instance: Option<Uid>,
        version: Option<Uid>,
    },
}

/// The options of one transaction of a deletion.
#[derive(Clone, Copy)]
struct DeleteOptions<'a> {
    /// `None` if an earlier transaction deleted the chat's records. Any that have its id then belong to a new chat.
    origin: Option<DeletionOrigin>,
    /// False on a full disk, where the tombstone and the global notes can be written only after the deletion.
    has_free_space: bool,
    /// The result of an earlier transaction that had no space to store it.
    tombstone: Option<&'a ChatTombstone>,
}

/// Deletes the chat `id` for the app.
pub async fn delete_chat(registry: &SessionRegistry, id: &str) -> Result<()> {
    // A full disk or a corrupt record must not prevent the deletion.
    log_before_deletion(&registry.runtime, id).await.ok();
    run_deletion(registry, id, DeletionOrigin::Local).await
}

/// Deletes a chat of which another device's tombstones leave nothing.
pub fn apply_remote_deletion<'a>(
    registry: &'a SessionRegistry,
    scope: SyncScope<'a>,
    instance: Option<Uid>,
    version: Option<Uid>,
) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(run_deletion(registry, scope.id, DeletionOrigin::Remote { instance, version }))
}

/// Logs all of a replicated chat, so that its deletion retracts every key.
async fn log_before_deletion(runtime: &Rc<Runtime>, id: &str) -> Result<()> {
    let read_database_id = |transaction: &Transaction| {
        if sync_state::load(transaction, id)?.is_some() { database::read_id(transaction) } else { Ok(None) }
    };
    let Some(database_id) = &runtime.read(read_database_id).await? else { return Ok(()) };
    LocalSyncState::read(SyncScope { runtime, database_id, id }).await.map(drop)
}

async fn run_deletion(registry: &SessionRegistry, id: &str, origin: DeletionOrigin) -> Result<()> {
    let runtime = &registry.runtime;
    let options = DeleteOptions { origin: Some(origin), has_free_space: true, tombstone: None };
    let mut result = commit_deletion(runtime, id, options).await;
    let is_disk_full = result.as_ref().is_err_and(|error| error.code == ErrorCode::StorageFull);
    if is_disk_full {
        result = commit_deletion(runtime, id, DeleteOptions { has_free_space: false, ..options }).await;
    }
    let tombstone = result?;
    if let Some(session) = registry.find_open(id) {
        session.mark_deleted();
    }
    let options = DeleteOptions { origin: None, has_free_space: true, tombstone: tombstone.as_ref() };
    let result = if is_disk_full { commit_deletion(runtime, id, options).await.map(drop) } else { Ok(()) };
    runtime.host.emit(id, &Event::Committed);
    result
}

fn commit_deletion<'a>(
    runtime: &'a Rc<Runtime>,
    id: &'a str,
    options: DeleteOptions<'a>,
) -> LocalBoxFuture<'a, Result<Option<ChatTombstone>>> {
    Box::pin(async move {
        let (diff, tombstone) =
            transaction::write(runtime, |transaction| delete_records(runtime, transaction, id, options))
                .await?;
        diff.emit_events(runtime);
        Ok(tombstone)
    })
}

fn delete_records(
    runtime: &Runtime,
    transaction: &Transaction,
    id: &str,
    options: DeleteOptions,
) -> Result<(NoteDiff, Option<ChatTombstone>)> {
    let state = sync_state::load(transaction, id);
    let loaded_state = state.as_ref().ok().and_then(Option::as_ref);
    let tombstone = match (options.origin, loaded_state) {
        (Some(DeletionOrigin::Local), Some(state)) => create_tombstone(runtime, transaction, id, state),
        (Some(DeletionOrigin::Remote { instance, version }), _) => {
            // Notes that were deleted here must not return once the chat's own tombstones are deleted.
            let note_versions = store::notes::read_tombstones(transaction, Some(id));
            check_unchanged(transaction, id, instance, version)
                .and(note_versions)
                .map(|note_versions| Some(ChatTombstone { note_versions, ..ChatTombstone::default() }))
        }
        _ => Ok(options.tombstone.cloned()),
    };
    let incarnations = loaded_state.map(|state| state.incarnations.clone()).unwrap_or_default();
    // A remote deletion names the writes that it deletes in the global notes' own changes, unless it is by 0.2.0.
    let keeps_global_notes = matches!(options.origin, Some(DeletionOrigin::Remote { .. }))
        && loaded_state.is_some()
        && !incarnations.is_partly_deleted_by(&incarnations);
    let redacts_global_notes = options.has_free_space && !keeps_global_notes;
    let diff = notes::remove_chat_notes(transaction, id, redacts_global_notes, &incarnations.active_ids)?;
    let tombstone = tombstone?;
    if matches!(options.origin, Some(DeletionOrigin::Local)) && tombstone.is_some() {
        // These get no tombstone, since the user never saw them. Each device that keeps the chat sends them again.
        pending_changes::remove_all(transaction, id);
        pending_changes::remove_chunks(transaction, id, "");
    }
    match state? {
        Some(mut state) if options.has_free_space => {
            if let Some(tombstone) = &tombstone {
                state.add_tombstone(tombstone);
            }
            sync_state::save(transaction, id, &state)?;
            change_log::mark_dirty(&mut transaction.batch(), id, None);
        }
        // A chat that was never replicated leaves no record.
        None if options.origin.is_some() => change_log::clear_dirty_markers(transaction, id, None),
        _ => {}
    }
    if options.origin.is_some() {
        chats::delete(transaction, id);
    }
    Ok((diff, tombstone))
}

fn check_unchanged(
    transaction: &Transaction,
    id: &str,
    instance: Option<Uid>,
    version: Option<Uid>,
) -> Result<()> {
    let header = chats::load_header(transaction, id)?
        .filter(|header| version.is_none_or(|version| version == header.state.version));
    if header.map(|header| header.instance) == instance { Ok(()) } else { Err(conflict_error()) }
}

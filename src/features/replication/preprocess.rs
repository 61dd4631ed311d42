//! The steps of `apply` that run even during a turn: recording deleted incarnations, and storing chunks.

use super::{
    change_key,
    delete_chat::apply_remote_deletion,
    encode::are_logged,
    incoming_change::{ChangePayload, IncomingChange},
    local_state::{LocalSyncState, SyncScope},
    storage::pending_changes,
    tombstones::Tombstones,
    update_log::log_retractions,
};
use crate::{
    features::notes::{self, NoteDiff},
    history::Incarnations,
    model::{Error, Result, retryable_conflict},
    ports::{LocalBoxFuture, Transaction, retry_on_conflict},
    session::{registry::SessionRegistry, transaction},
};

/// Runs at most one step. Returns true if it wrote, which outdates `local`.
pub fn preprocess_changes<'a>(
    registry: &'a SessionRegistry,
    scope: SyncScope<'a>,
    local: &'a LocalSyncState,
    changes: &'a mut Vec<IncomingChange>,
) -> LocalBoxFuture<'a, Result<bool>> {
    Box::pin(async move {
        let mut received = Incarnations::default();
        for change in changes.iter() {
            received.merge_deleted(&change.envelope.incarnations);
        }
        Ok(apply_deleted_incarnations(registry, scope, local, &received).await?
            || store_chunks(scope, local, changes).await?)
    })
}

/// Applies the deletions that the global notes report for one of their source chats. If such a deletion arrived later,
/// it would also remove the words of a new chat with the same id.
pub async fn apply_source_deletions(
    registry: &SessionRegistry,
    source_chat: SyncScope<'_>,
    received: &Incarnations,
) -> Result<()> {
    retry_on_conflict(async |_| {
        let local = LocalSyncState::read(source_chat).await?;
        if local.chat.is_none() {
            return Ok(());
        }
        let has_written = apply_deleted_incarnations(registry, source_chat, &local, received)
            .await
            .map_err(Error::retry_if_concurrent)?;
        if has_written { Err(retryable_conflict()) } else { Ok(()) }
    })
    .await
}

/// Runs at most one step. Returns true if it wrote.
fn apply_deleted_incarnations<'a>(
    registry: &'a SessionRegistry,
    scope: SyncScope<'a>,
    local: &'a LocalSyncState,
    received: &'a Incarnations,
) -> LocalBoxFuture<'a, Result<bool>> {
    Box::pin(async move {
        let state = &local.state;
        let known = &local.state.incarnations;
        // Only a deletion by 0.2.0 leaves this state. It does not say what its device had, so it removes the whole chat.
        if known.has_deleted_all(known) {
            return apply_remote_deletion(registry, scope, state.instance, None).await.map(|()| true);
        }
        record_deleted_incarnations(scope, local, received).await
    })
}

async fn record_deleted_incarnations(
    scope: SyncScope<'_>,
    local: &LocalSyncState,
    received: &Incarnations,
) -> Result<bool> {
    let SyncScope { runtime, id, .. } = scope;
    let known = &local.state.incarnations;
    let mut incarnations = known.clone();
    incarnations.merge_deleted(received);
    let lacks_uids = local.uids.len() < local.state.logged_count as usize;
    if incarnations == *known && !lacks_uids {
        return Ok(false);
    }
    let may_survive = local.chat.is_some() && !received.deleted_at.is_unset();
    // Global notes that arrived before the deletion treated such a copy as a restore, and undeleted its writes.
    let is_deleted_import = local.chat.as_ref().is_some_and(|chat| {
        let imported_at = chat.header.imported_at;
        imported_at > known.deleted_at && received.deleted_at.deletes(imported_at)
    });
    // Other devices may have discarded changes that a surviving chat still has.
    let must_resend = lacks_uids || may_survive || incarnations.has_survived();
    if may_survive {
        incarnations.replace_deleted(runtime.new_uid());
    }
    let function = |transaction: &Transaction| {
        let mut diff = NoteDiff::default();
        if local.chat.is_none() {
            // This relays the deletion through a device that never had the chat.
            log_retractions(runtime, transaction, id, &[change_key::SESSION.into()])?;
        } else if is_deleted_import {
            diff =
                notes::delete_global_writes(transaction, id, &known.active_ids, &|write_id, tombstones| {
                    tombstones.is_undeleted_write(write_id, id)
                })?;
        }
        pending_changes::set_due(transaction, id, true);
        local.update(transaction, scope, &|state| {
            state.incarnations = incarnations.clone();
            if must_resend {
                state.reset_logged();
            }
        })?;
        Ok(diff)
    };
    transaction::write(runtime, function).await?.emit_events(runtime);
    Ok(true)
}

/// Moves the chunks from `changes` to the store. Returns true if it wrote.
async fn store_chunks(
    scope: SyncScope<'_>,
    local: &LocalSyncState,
    changes: &mut Vec<IncomingChange>,
) -> Result<bool> {
    let SyncScope { runtime, id, .. } = scope;
    let known = &local.state.incarnations;
    let tombstones = Tombstones::new(local.tombstones.clone());
    let is_chunk = |change @ IncomingChange { payload, envelope, .. }: &IncomingChange| {
        let is_live =
            !envelope.incarnations.active_ids.is_empty() && !tombstones.deletes_change(change, known);
        (is_live || id.is_empty())
            && (matches!(payload, ChangePayload::Chunk(_))
                || matches!(payload, ChangePayload::Retraction) && local.chunks.contains(&envelope.name))
    };
    let are_stored_chunks_deleted =
        known.deleted_at.is_unset() && known.has_deleted_all(&local.state.chunk_incarnations);
    let chunks: Vec<&IncomingChange> =
        changes.iter().filter(|change| is_chunk(change) && !are_stored_chunks_deleted).collect();
    if chunks.is_empty() && !are_stored_chunks_deleted {
        return Ok(false);
    }
    let uid_index = local.index_uids(changes);
    let tree = local.chat.as_ref().map(|chat| &chat.tree);
    let is_deleted = |chunk: &IncomingChange| {
        tombstones.get_deleted_at(chunk.uid()).is_none()
            && tree
                .zip(uid_index.storage_index(chunk.uid()))
                .is_some_and(|(tree, storage_index)| tree.is_deleted(storage_index))
    };
    let function = |transaction: &Transaction| {
        let requested: Vec<&str> = chunks.iter().map(|chunk| chunk.envelope.name.as_str()).collect();
        for (chunk, is_logged) in chunks.iter().zip(are_logged(transaction, id, &local.state, &requested)?) {
            match &chunk.payload {
                ChangePayload::Chunk(_)
                    if (is_logged || is_deleted(chunk)) && known.overlaps(&chunk.envelope.incarnations) => {}
                ChangePayload::Chunk(text) => {
                    pending_changes::add_chunk(transaction, id, &chunk.envelope.name, text)
                }
                _ => pending_changes::remove_chunks(transaction, id, &chunk.envelope.name),
            }
        }
        if are_stored_chunks_deleted {
            pending_changes::remove_chunks(transaction, id, "");
        }
        // Without its chat, only a message that survives a deletion can be ready.
        if local.chat.is_some()
            || !known.deleted_at.is_unset()
            || chunks.iter().any(|chunk| chunk.uid().is_none())
        {
            pending_changes::set_due(transaction, id, true);
        }
        local.update(transaction, scope, &|state| {
            if are_stored_chunks_deleted || local.chunks.is_empty() {
                state.chunk_incarnations = Incarnations::default();
            }
            for chunk in &chunks {
                state.chunk_incarnations.merge(&chunk.envelope.incarnations);
            }
        })
    };
    transaction::write(runtime, function).await?;
    changes.retain(|change| are_stored_chunks_deleted || !is_chunk(change));
    Ok(true)
}

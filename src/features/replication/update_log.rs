//! Converts dirty markers into entries of the change log.

use std::rc::Rc;

use super::{
    change_key,
    encode::{ChangeEncoder, EncodedChange},
    storage::{
        change_log::{self, ChangeLogEntry, ChangeLogItem},
        pending_changes,
        sync_state::{self, SyncState},
    },
};
use crate::{
    history::Chat,
    model::{Result, Uid},
    ports::{LocalBoxFuture, Transaction, read_all},
    session::{
        branch::reader::BATCH_SIZE,
        runtime::{Runtime, SaveMode},
        transaction,
    },
    store::{chats, database, message_reader::MessageReader},
};

/// Logs one batch of each chat in `ids`, in one transaction. A chat stays dirty while it has more.
pub fn update_log<'a>(
    runtime: &'a Rc<Runtime>,
    database_id: &'a str,
    ids: &'a [String],
) -> LocalBoxFuture<'a, Result<()>> {
    let function = move |transaction: &Transaction| {
        let database_check = database::expect_id(transaction, database_id);
        let end = change_log::read_length(transaction);
        let entries = read_all(ids.iter().map(|id| log_batch(runtime, transaction, id)));
        let mut start = database_check.and(end)?;
        for entry in entries? {
            start = change_log::append(transaction, &ChangeLogEntry { start, ..entry })?;
        }
        Ok(())
    };
    Box::pin(transaction::write(runtime, function))
}

/// Logs a retraction for each name in `removed`.
pub fn log_retractions(
    runtime: &Runtime,
    transaction: &Transaction,
    id: &str,
    removed: &[String],
) -> Result<()> {
    if removed.is_empty() {
        return Ok(());
    }
    let entry = ChangeLogEntry {
        start: change_log::read_length(transaction)?,
        ..create_retraction_entry(runtime, id, removed.to_vec())
    };
    change_log::append(transaction, &entry).map(drop)
}

/// Returns the id by which the sync state identifies `chat`. It is constant for the global notes, whose `id` is empty.
pub fn get_instance(id: &str, chat: Option<&Chat>) -> Option<Uid> {
    chat.map(|chat| chat.header.instance).or(id.is_empty().then(Uid::default))
}

fn create_retraction_entry(runtime: &Runtime, id: &str, removed: Vec<String>) -> ChangeLogEntry {
    let items = removed.into_iter().map(|name| ChangeLogItem { name, storage_index: None }).collect();
    ChangeLogEntry { start: 0, token: runtime.new_uid(), id: id.into(), instance: None, items }
}

fn log_batch(runtime: &Runtime, transaction: &Transaction, id: &str) -> Result<ChangeLogEntry> {
    let markers = change_log::read_dirty_markers(transaction, id, BATCH_SIZE);
    let state = sync_state::load(transaction, id);
    let chat = chats::load(transaction, id, None)?.map(|stored| stored.chat);
    let markers = markers?;
    let mut state = state?.unwrap_or_default();
    let instance = get_instance(id, chat.as_ref());
    if state.instance.is_some() && state.instance != instance {
        return Ok(create_retraction_entry(
            runtime,
            id,
            retract_deleted_chat(runtime, transaction, id, state)?,
        ));
    }
    let mut entry = ChangeLogEntry { instance, ..create_retraction_entry(runtime, id, Vec::new()) };
    if instance.is_none() {
        change_log::clear_dirty_markers(transaction, id, None);
        return Ok(entry);
    }
    if state.instance.is_none() {
        state.instance = instance;
        state.local_incarnation = chat.as_ref().map(|_| runtime.new_uid());
        state.incarnations.active_ids = Vec::from_iter(state.local_incarnation);
        if let Some(Chat { header, .. }) = &chat {
            let started_at = state.incarnations.deleted_at.next(header.created_at);
            state.incarnations.started_at =
                if header.imported_at.is_unset() { started_at } else { header.imported_at };
        }
    }
    if let Some(Chat { header, .. }) = &chat {
        state.incarnations.imported_at = state.incarnations.imported_at.max(header.imported_at);
    }
    if chat.as_ref().is_some_and(|chat| !chat.header.is_replicated) {
        // Its header may have been rebuilt, with fewer messages.
        state.reset_logged();
    }
    let metadata = log_metadata(transaction, id, chat.as_ref(), &mut state);
    let mut messages = Vec::new();
    match &chat {
        Some(chat) => messages = log_messages(transaction, chat, &markers, &mut state)?,
        None => change_log::clear_dirty_markers(transaction, id, None),
    }
    entry.items = [metadata?, messages].concat();
    if let Some(previous) = chat.as_ref().filter(|chat| !chat.header.is_replicated) {
        let mut chat = previous.clone();
        chat.header.is_replicated = true;
        runtime.save_chat(transaction, &mut chat, SaveMode::Update { previous, is_tree_changed: false })?;
        // The flag is not replicated, so this write needs no dirty marker.
        transaction.batch().changes.clear();
    }
    sync_state::save(transaction, id, &state).map(|()| entry)
}

/// Removes one batch of a deleted chat's logged names from its sync state, and returns them.
fn retract_deleted_chat(
    runtime: &Runtime,
    transaction: &Transaction,
    id: &str,
    mut state: SyncState,
) -> Result<Vec<String>> {
    let uids =
        sync_state::tombstone_uid_block(transaction, id, runtime.new_uid(), state.incarnations.deleted_at);
    let child_names = sync_state::take_child_names(transaction, id, BATCH_SIZE);
    let uids = uids?;
    let child_names = child_names?;
    let mut removed: Vec<String> = state.logged.drain(..).map(|(name, _)| name).collect();
    // The header comes last, so that a receiver knows by then which messages survive.
    removed.retain(|name| name != change_key::SESSION);
    if uids.is_empty() && child_names.is_none() {
        state.incarnations.mark_deleted();
        state.instance = None;
        state.logged_count = 0;
        // Other devices may have the chat even if nothing was logged.
        removed.push(change_key::SESSION.into());
        // Pending changes for the deleted chat must be resolved too.
        pending_changes::set_due(transaction, id, true);
    }
    removed.extend(
        uids.into_iter().filter(|uid| *uid != 0).map(|uid| change_key::message_name(Uid::from_bits(uid))),
    );
    removed.extend(child_names.unwrap_or_default());
    sync_state::save(transaction, id, &state).map(|()| removed)
}

fn log_metadata(
    transaction: &Transaction,
    id: &str,
    chat: Option<&Chat>,
    state: &mut SyncState,
) -> Result<Vec<ChangeLogItem>> {
    let mut encoder = ChangeEncoder::new(transaction, id, state);
    encoder.add_metadata(chat)?;
    let now: Vec<_> =
        encoder.changes.iter().map(|change| (change.envelope.name.clone(), change.digest())).collect();
    let before = std::mem::replace(&mut state.logged, now);
    let changed = state.logged.iter().filter(|logged| !before.contains(logged));
    let removed = before.iter().filter(|(name, _)| state.logged.iter().all(|(logged, _)| logged != name));
    Ok(changed
        .chain(removed)
        .map(|(name, _)| ChangeLogItem { name: name.clone(), storage_index: None })
        .collect())
}

/// Logs one batch of replaced messages, or if there are none, of new ones.
fn log_messages(
    transaction: &Transaction,
    chat: &Chat,
    markers: &[Option<u32>],
    state: &mut SyncState,
) -> Result<Vec<ChangeLogItem>> {
    let id = chat.id();
    let count = chat.state().stored_count;
    let first = state.logged_count;
    let mut storage_indexes: Vec<u32> =
        markers.iter().flatten().copied().filter(|storage_index| *storage_index < first).collect();
    let are_new = storage_indexes.is_empty();
    if are_new {
        storage_indexes
            .extend(first..count.min(first + BATCH_SIZE.min(sync_state::remaining_block_capacity(first))));
    }
    let block = sync_state::read_uids_before(transaction, id, first);
    let storage_indexes = MessageReader { transaction, id, count }.take_small_prefix(&storage_indexes)?;
    let mut encoder = ChangeEncoder::new(transaction, id, state);
    let uids = encoder.add_messages(chat, storage_indexes, false)?;
    let groups = encoder.changes.chunk_by(|one, next| one.storage_index == next.storage_index);
    let items: Vec<_> = groups.map(|changes| log_message(transaction, id, changes, are_new)).collect();
    if are_new && !uids.is_empty() {
        sync_state::write_uid_block(transaction, id, first, &[block?, uids].concat());
        state.logged_count += storage_indexes.len() as u32;
    }
    change_log::clear_dirty_markers(transaction, id, storage_indexes.last().copied().filter(|_| !are_new));
    if !are_new || state.logged_count < count {
        change_log::mark_dirty(&mut transaction.batch(), id, None);
    }
    Ok(read_all(items)?.concat())
}

/// Logs a message, its branch selection, and those of its chunks that were added or removed.
fn log_message(
    transaction: &Transaction,
    id: &str,
    changes: &[EncodedChange],
    is_new: bool,
) -> Result<Vec<ChangeLogItem>> {
    let owner = change_key::owner_name(&changes[0].envelope.name);
    let storage_index = changes[0].storage_index;
    let now: Vec<String> = changes.iter().map(|change| change.envelope.name.clone()).collect();
    let child_names: Vec<String> = now.iter().filter(|name| *name != owner).cloned().collect();
    let before = if is_new { Vec::new() } else { sync_state::read_child_names(transaction, id, owner)? };
    if child_names != before {
        sync_state::set_child_names(transaction, id, owner, &child_names)?;
    }
    if changes.iter().any(|change| change.envelope.retracts && change.envelope.deleted_at.is_unset()) {
        pending_changes::remove_chunks(transaction, id, &[owner, "/"].concat());
    }
    let changed = now.iter().filter(|name| !change_key::is_chunk(name) || !before.contains(name));
    let removed = before.iter().filter(|name| !child_names.contains(name));
    Ok(changed.chain(removed).map(|name| ChangeLogItem { name: name.clone(), storage_index }).collect())
}

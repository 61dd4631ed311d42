//! Creates a chat's tombstone, and removes the title, settings and notes that it identifies from a copy of the chat.

use super::storage::sync_state::SyncState;
use crate::{
    features::{
        notes::{
            ImportedNoteSet, NoteDiff, compute_version, delete_global_writes, list_source_ids,
            list_write_ids, redact_writes,
        },
        transfer::{export::to_session_line, parse_chat::ImportedHeader},
    },
    history::{Chat, ChatTombstone, VersionedSettings},
    model::{HlcTimestamp, InputValue, Result, Usage},
    ports::Transaction,
    session::{registry::SessionRegistry, runtime::Runtime},
    store::{chats, notes},
};

/// Returns the tombstone for deleting the chat `id` now, or `None` if it does not exist.
pub fn create_tombstone(
    runtime: &Runtime,
    transaction: &Transaction,
    id: &str,
    state: &SyncState,
) -> Result<Option<ChatTombstone>> {
    let tombstones = notes::read_tombstones(transaction, Some(id));
    let visible = notes::read(transaction, &[None, Some(id)]);
    let Some(partial) = chats::load_partial(transaction, id, None)? else { return Ok(None) };
    let settings_record = partial.settings_record.unwrap_or_default();
    let visible = visible?;
    let own = visible.iter().filter(|note| note.session_id.is_some());
    Ok(Some(ChatTombstone {
        deleted_at: state.get_next_timestamp(runtime.host.now()),
        setting_timestamps: settings_record.timestamps().to_vec(),
        note_versions: own
            .map(compute_version)
            .chain(tombstones?)
            .chain(list_write_ids(&visible, id))
            .collect(),
        privacy: settings_record.privacy.clone(),
    }))
}

/// `restarted_at` is set if the id was started again after the deletion. The new chat inherits no creation time or usage.
pub fn redact_header(
    runtime: &Runtime,
    chat: &mut Chat,
    tombstone: &ChatTombstone,
    restarted_at: Option<f64>,
) -> Result<()> {
    let mut settings_record = VersionedSettings::clone(&chat.settings_record);
    if let Some(created_at) = restarted_at
        && HlcTimestamp::at_time(settings_record.created_at) <= tombstone.deleted_at
    {
        settings_record.created_at = created_at.floor();
        chat.header.usage = Usage::default();
    }
    settings_record
        .redact(&|index, timestamp| tombstone.has_setting(index, timestamp), &runtime.options.defaults)?;
    chat.set_settings_record(settings_record);
    Ok(())
}

pub fn redact_incoming_header(
    registry: &SessionRegistry,
    header: &ImportedHeader,
    tombstone: &ChatTombstone,
    restarted_at: Option<f64>,
) -> Result<ImportedHeader> {
    let mut chat = header.create_empty_chat(registry);
    header.merge_into(&mut chat)?;
    redact_header(&registry.runtime, &mut chat, tombstone, restarted_at)?;
    ImportedHeader::parse(&InputValue::new("", to_session_line(&chat)))
}

/// The deleted versions also leave the scope's tombstones, so that a file can restore them.
pub fn redact_notes(notes: &mut ImportedNoteSet, tombstone: &ChatTombstone) {
    notes.notes.retain(|note| !tombstone.has_note(compute_version(note)));
    for id in list_source_ids(&notes.notes) {
        redact_writes(&mut notes.notes, &id, &|write_id| tombstone.has_note(write_id));
    }
    notes.tombstones.retain(|version| !tombstone.has_note(*version));
}

/// Removes what `tombstone` identifies from the chat's own notes and the global ones.
pub fn redact_stored_notes(
    transaction: &Transaction,
    id: &str,
    tombstone: &ChatTombstone,
) -> Result<NoteDiff> {
    let tombstones = notes::read_tombstones(transaction, Some(id));
    let before = notes::read(transaction, &[Some(id)])?;
    let mut kept = ImportedNoteSet { notes: before.clone(), tombstones: tombstones? };
    redact_notes(&mut kept, tombstone);
    notes::write(transaction, Some(id), &kept.notes, &kept.tombstones)?;
    // Otherwise a chat that becomes private now would take the deleted writes into its own notes.
    let mut diff = delete_global_writes(transaction, id, &[], &|write_id, _| tombstone.has_note(write_id))?;
    diff.extend(NoteDiff::new(before, kept.notes));
    Ok(diff)
}

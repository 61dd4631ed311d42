//! Merges the ready changes of a chat's header, privacy and notes.

use std::rc::Rc;

use super::{
    incoming_change::{ChangePayload, IncomingChange},
    redaction::redact_incoming_header,
    resolve_dependencies::{ApplyPlan, ChangeStatus},
};
use crate::{
    features::{
        notes::{self, ImportedNoteSet, NoteDiff},
        transfer::parse_chat::ImportedHeader,
    },
    history::{Chat, Incarnations, Privacy, VersionedSettings},
    model::Result,
    ports::Transaction,
    session::{registry::SessionRegistry, runtime::Runtime},
};

#[derive(Default)]
pub struct MetadataChanges {
    headers: Vec<Rc<ImportedHeader>>,
    privacy: Privacy,
    pub notes: ImportedNoteSet,
    pub source_chats: Vec<(String, Incarnations)>,
}

impl MetadataChanges {
    /// Leaves out the values that were deleted with the chat.
    pub fn collect(
        registry: &SessionRegistry,
        stored: Option<&Chat>,
        changes: &[IncomingChange],
        plan: &ApplyPlan,
    ) -> Result<Self> {
        let mut metadata = Self::default();
        let tombstone = &plan.tombstones.chat;
        if plan.incarnations.is_deleted_after(&plan.incarnations) {
            metadata.privacy.merge(&tombstone.privacy);
        }
        // The earlier creation time wins a merge, so this one leaves the stored chat's unchanged.
        let created_at =
            registry.runtime.host.now().max(stored.map_or(0.0, |chat| chat.settings_record.created_at));
        let restarted_at = plan.is_restarted().then_some(created_at);
        for (change, _) in
            changes.iter().zip(&plan.statuses).filter(|(_, status)| **status == ChangeStatus::Ready)
        {
            match &change.payload {
                ChangePayload::Session(header) => {
                    let is_redacted =
                        change.envelope.tombstone.as_ref().is_some_and(|applied| applied.includes(tombstone));
                    let is_stale = !is_redacted && tombstone.applies_to(change.get_imported_at());
                    metadata.headers.push(if is_stale {
                        Rc::new(redact_incoming_header(registry, header, tombstone, restarted_at)?)
                    } else {
                        header.clone()
                    });
                }
                ChangePayload::Privacy(privacy) => metadata.privacy.merge(privacy),
                ChangePayload::Notes(_) => {
                    let ImportedNoteSet { notes, tombstones } = plan.tombstones.get_surviving_notes(change);
                    metadata.notes.notes.extend(notes);
                    metadata.notes.tombstones.extend(tombstones);
                    metadata.source_chats.extend_from_slice(&change.envelope.source_chats);
                }
                _ => {}
            }
        }
        Ok(metadata)
    }

    /// Returns a new chat for the first header, if there is one.
    pub fn create_chat(&self, registry: &SessionRegistry) -> Result<Option<Chat>> {
        Ok(self.headers.first().map(|header| header.create_empty_chat(registry)))
    }

    /// Returns true if `chat` changed.
    fn merge_headers(&self, chat: &mut Chat) -> Result<bool> {
        let mut is_changed = false;
        let mut latest = f64::MIN;
        for header in &self.headers {
            is_changed |= header.merge_into(chat)?;
            // A chat that is not stored yet takes each header's `updated_at`, even an earlier one.
            latest = latest.max(chat.header.updated_at);
            chat.header.updated_at = latest;
        }
        let mut settings_record = VersionedSettings::clone(&chat.settings_record);
        settings_record.merge_privacy(&self.privacy);
        is_changed |= settings_record != *chat.settings_record;
        chat.set_settings_record(settings_record);
        Ok(is_changed)
    }

    pub fn may_change(&self, chat: &Chat) -> Result<bool> {
        Ok(!self.notes.is_empty() || self.merge_headers(&mut chat.clone())?)
    }

    pub fn merge_into(
        &self,
        runtime: &Runtime,
        transaction: &Transaction,
        chat: &mut Chat,
    ) -> Result<NoteDiff> {
        let before = chat.clone();
        self.merge_headers(chat)?;
        if chat.settings_record == before.settings_record {
            // With the same `Rc`, the record is not written again.
            chat.settings_record = before.settings_record;
        }
        let scope = Some(chat.id());
        let ImportedNoteSet { notes, tombstones } = &self.notes;
        let is_new = chat.header.revision == Default::default();
        if self.notes.is_empty() && (!chat.header.private || before.header.private && !is_new) {
            return Ok(NoteDiff::default());
        }
        notes::merge_notes(
            runtime,
            transaction,
            scope,
            notes,
            tombstones,
            scope.filter(|_| chat.header.private),
        )
    }
}

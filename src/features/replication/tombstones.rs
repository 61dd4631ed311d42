//! Applies the deletion rule: deleting a chat removes what the deleting device had, and nothing else.
//!
//! Each message of the deleted chat gets a tombstone with the time of the deletion, and the title, settings and notes
//! share a `ChatTombstone`. A tombstone deletes every copy, except one that was imported from a file after that time.

use super::{
    incoming_change::{ChangePayload, IncomingChange},
    local_state::LocalSyncState,
    redaction::redact_notes,
    storage::sync_state::MessageTombstone,
};
use crate::{
    features::notes::ImportedNoteSet,
    history::{ChatTombstone, Incarnations},
    model::{HlcTimestamp, SortedIndex, Uid},
};

/// The stored tombstones of a chat id, and those among the incoming changes.
pub struct Tombstones {
    pub chat: ChatTombstone,
    /// The stored ones come first.
    messages: Vec<MessageTombstone>,
    stored_count: usize,
    index: SortedIndex,
}

impl Tombstones {
    pub fn new(messages: Vec<MessageTombstone>) -> Self {
        let index =
            SortedIndex::new(&messages.iter().map(|tombstone| tombstone.uid.bits()).collect::<Vec<_>>());
        Self { chat: ChatTombstone::default(), stored_count: messages.len(), messages, index }
    }

    pub fn collect(local: &LocalSyncState, changes: &[IncomingChange]) -> Self {
        let stored = Self::new(local.tombstones.clone());
        let incoming = changes.iter().filter_map(IncomingChange::get_tombstone);
        let added = incoming
            .filter(|tombstone| stored.get_deleted_at(Some(tombstone.uid)) < Some(tombstone.deleted_at));
        let mut chat = local.state.tombstone.clone();
        for tombstone in changes.iter().filter_map(|change| change.envelope.tombstone.as_ref()) {
            chat.merge(tombstone);
        }
        let messages = local.tombstones.iter().copied().chain(added).collect();
        Self { chat, stored_count: stored.stored_count, ..Self::new(messages) }
    }

    /// Returns the message tombstones that are not stored yet.
    pub fn get_added(&self) -> &[MessageTombstone] {
        &self.messages[self.stored_count..]
    }

    pub fn is_added(&self, uid: Option<Uid>) -> bool {
        uid.is_some_and(|uid| {
            self.index.matches(uid.bits()).iter().any(|(_, index)| *index >= self.stored_count)
        })
    }

    /// Returns the notes and tombstones of `change` that were not deleted with the chat.
    pub fn get_surviving_notes(&self, change: &IncomingChange) -> ImportedNoteSet {
        let ChangePayload::Notes(notes) = &change.payload else { return ImportedNoteSet::default() };
        let mut notes = notes.clone();
        if self.chat.applies_to(change.get_imported_at()) {
            redact_notes(&mut notes, &self.chat);
        }
        notes
    }

    /// Returns the time of the last deletion of a chat that had the message. It is unset if 0.2.0 deleted the chat.
    pub fn get_deleted_at(&self, uid: Option<Uid>) -> Option<HlcTimestamp> {
        let matches = self.index.matches(uid?.bits());
        matches.iter().map(|(_, index)| self.messages[*index].deleted_at).reduce(HlcTimestamp::max)
    }

    /// Returns true if a tombstone deletes a copy of the message `uid` that was imported at `imported_at`.
    pub fn deletes(&self, uid: Option<Uid>, imported_at: HlcTimestamp) -> bool {
        self.get_deleted_at(uid).is_some_and(|deleted_at| deleted_at.deletes(imported_at))
    }

    /// Returns true if all the content of `change` was deleted. `known` are this device's incarnations.
    pub fn deletes_change(&self, change: &IncomingChange, known: &Incarnations) -> bool {
        // A deletion by 0.2.0 has no time, and applies to the generations that it ended.
        let is_untimed = self.get_deleted_at(change.uid()).unwrap_or(known.deleted_at).is_unset();
        is_untimed && known.has_deleted_all(&change.envelope.incarnations)
            || self.deletes(change.uid(), change.get_imported_at())
    }
}

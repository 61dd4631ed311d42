//! Deletes a chat's words in the global notes on every device, and undeletes them only together with the chat.
//!
//! The global tombstones are a set of hashes that only grows. Beside each ended version, it has tags that say why a
//! version or a write ended. So a restored note gets a new version, and each restored write a new id.

use super::{
    attribution::AttributedText,
    lookup,
    merge::{compute_version, list_ended_versions},
    redact,
};
use crate::{
    model::{Note, Result, SortedIndex, Uid, combine_hashes, hash_text, sort_indices},
    ports::read_all,
};

const CAUSE_OWN_EDIT: u64 = 0;
const CAUSE_USER_EDIT: u64 = 1;

/// Returns the incarnations of the chat with this id if it counts as restored on this device.
pub type FindRestoredChat<'a> = &'a dyn Fn(&str) -> Result<Option<Vec<Uid>>>;

/// `subject` is a note version or a write id.
fn create_tag(subject: Uid, cause: u64) -> Uid {
    Uid::from_bits(combine_hashes(subject.bits(), cause))
}

/// Returns the tag, for a chat's own tombstones, that says that the chat replaced this `version` of a global note.
pub fn create_own_edit_tag(version: Uid) -> Uid {
    create_tag(version, CAUSE_OWN_EDIT)
}

/// Returns the tags that say that `subjects` were deleted with the chat `session_id`, which had these `incarnations`.
pub fn create_deletion_tags(subjects: &[Uid], session_id: &str, incarnations: &[Uid]) -> Vec<Uid> {
    let causes = || incarnations.iter().map(|incarnation| incarnation.bits()).chain([hash_text(session_id)]);
    subjects.iter().flat_map(|subject| causes().map(|cause| create_tag(*subject, cause))).collect()
}

/// Returns the tags for the chats' versions and writes that the user removed by changing `before` to `after`.
/// No restore undeletes those.
pub fn create_user_edit_tags(before: &[Note], after: &[Note]) -> Vec<Uid> {
    let mut subjects = Vec::new();
    for note in before.iter().filter(|note| !note.source_session_ids.is_empty()) {
        let successor = lookup::find_note(after, None, &note.path);
        if successor.is_some_and(|successor| compute_version(successor) == compute_version(note)) {
            continue;
        }
        let kept = successor.map(list_all_write_ids).unwrap_or_default();
        subjects.push(compute_version(note));
        subjects.extend(list_all_write_ids(note).into_iter().filter(|write_id| !kept.contains(write_id)));
    }
    subjects.into_iter().map(|subject| create_tag(subject, CAUSE_USER_EDIT)).collect()
}

fn list_all_write_ids(note: &Note) -> Vec<Uid> {
    let text = AttributedText::from_note(note);
    note.source_session_ids.iter().flat_map(|session_id| text.list_write_ids(session_id)).collect()
}

/// Returns the ids of the chats that wrote to `notes`, sorted and without duplicates.
pub fn list_source_ids(notes: &[Note]) -> Vec<String> {
    let ids: Vec<&String> = notes.iter().flat_map(|note| &note.source_session_ids).collect();
    let order = sort_indices(ids.len(), &|left, right| ids[left].cmp(ids[right]));
    let mut sorted_ids: Vec<String> = order.into_iter().map(|index| ids[index].clone()).collect();
    sorted_ids.dedup();
    sorted_ids
}

/// The tombstones of the global notes, for lookups.
pub struct NoteTombstones(SortedIndex);

impl NoteTombstones {
    pub fn new(hashes: &[Uid]) -> Self {
        Self(SortedIndex::new(&hashes.iter().map(|hash| hash.bits()).collect::<Vec<_>>()))
    }

    fn contains(&self, hash: Uid) -> bool {
        self.0.first(hash.bits()).is_some()
    }

    fn has_tag(&self, subject: Uid, cause: u64) -> bool {
        self.contains(create_tag(subject, cause))
    }

    fn is_deleted_with_chat(&self, subject: Uid, session_id: &str) -> bool {
        self.has_tag(subject, hash_text(session_id))
    }

    /// Returns true if `write_id` is the id that `undelete` gave to a deleted write of the chat `session_id`.
    pub fn is_undeleted_write(&self, write_id: Uid, session_id: &str) -> bool {
        self.is_deleted_with_chat(Uid::from_bits(write_id.bits().wrapping_sub(1)), session_id)
    }

    /// Removes the ended versions and the deleted writes from the global `notes`. Returns the tombstones to add.
    pub fn apply(&self, notes: &mut Vec<Note>) -> Vec<Uid> {
        notes.retain(|note| !self.contains(compute_version(note)));
        let mut added = Vec::new();
        for session_id in list_source_ids(notes) {
            let before = notes.clone();
            redact::redact_writes(notes, &session_id, &|id| self.is_deleted_with_chat(id, &session_id));
            let ended = list_ended_versions(&before, notes);
            added.extend(create_deletion_tags(&ended, &session_id, &[]));
            added.extend(ended);
        }
        added
    }

    /// Gives a new id to each write, and a new version to each note, that was deleted with a restored chat.
    pub fn undelete(&self, notes: &mut [Note], find_restored_chat: FindRestoredChat) -> Result<()> {
        let is_restored = |subject: Uid, session_id: &str| -> Result<bool> {
            if !self.is_deleted_with_chat(subject, session_id) || self.has_tag(subject, CAUSE_USER_EDIT) {
                return Ok(false);
            }
            // If the deletion names an incarnation of the stored chat, that chat has yet to receive it.
            let is_deleted = |incarnation: &Uid| self.has_tag(subject, incarnation.bits());
            Ok(find_restored_chat(session_id)?
                .is_some_and(|incarnations| !incarnations.iter().any(is_deleted)))
        };
        read_all(notes.iter_mut().map(|note| {
            renew_write_ids(note, &is_restored)?;
            self.renew_version(note, &is_restored)
        }))?;
        Ok(())
    }

    fn renew_version(&self, note: &mut Note, is_restored: IsRestored) -> Result<()> {
        if list_all_write_ids(note).into_iter().any(|write_id| self.has_tag(write_id, CAUSE_USER_EDIT)) {
            return Ok(());
        }
        // One iteration for each deletion, so the number of tombstones is an upper bound.
        for _ in 0..self.0.entry_count() {
            let sources = note.source_session_ids.iter();
            if !read_all(sources.map(|session_id| is_restored(compute_version(note), session_id)))?
                .contains(&true)
            {
                break;
            }
            note.updated_at -= 1.0;
        }
        Ok(())
    }
}

/// Takes a note version or a write id, and a chat id.
type IsRestored<'a> = &'a dyn Fn(Uid, &str) -> Result<bool>;

/// Increments each write id once for each deletion, so that all devices that restore the chat get the same ids.
fn renew_write_ids(note: &mut Note, is_restored: IsRestored) -> Result<()> {
    let before = note.clone();
    let mut text = AttributedText::from_note(&before);
    let mut has_changed = false;
    for session_id in &before.source_session_ids {
        for old_id in text.list_write_ids(session_id) {
            let mut new_id = old_id;
            while is_restored(new_id, session_id)? {
                new_id = Uid::from_bits(new_id.bits() + 1);
                has_changed = true;
            }
            text.visit_write_ids(&mut |id, _, write_id| {
                if id == session_id && *write_id == old_id {
                    *write_id = new_id;
                }
            });
        }
    }
    if has_changed {
        text.write_to(note);
    }
    Ok(())
}

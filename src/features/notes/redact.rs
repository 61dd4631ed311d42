//! Removes a chat's words from notes.

use super::{attribution::AttributedText, lookup::find_note, merge::merge_note, word_diff::WordAuthor};
use crate::model::{Author, Note, Uid};

#[derive(Clone, Copy, PartialEq)]
pub enum RedactionReason {
    Private,
    Deleted,
    /// Removes only the unattributed words of a deleted chat. `redact_writes` removes the attributed ones.
    DeletedUnattributed,
}

/// Removes the words of the chat `id` from the global notes, and returns them as notes of its own scope. It reads no
/// clock, so that every device computes the same versions.
pub fn redact_chat(notes: &mut Vec<Note>, id: &str, reason: RedactionReason) -> Vec<Note> {
    let mut own = Vec::new();
    let mut withheld = Vec::new();
    notes.retain_mut(|note| {
        if note.session_id.is_some() || !note.has_source(id) {
            return true;
        }
        if note.withheld {
            return remove_withheld_source(note, id, reason);
        }
        let before = note.clone();
        let text = AttributedText::from_note(&before);
        let unattributed_sources = before
            .source_session_ids
            .get(..text.unattributed_source_count)
            .unwrap_or(&before.source_session_ids);
        let is_unattributed_source = unattributed_sources.iter().any(|source| source == id);
        let keeps_attributed = reason == RedactionReason::DeletedUnattributed;
        if keeps_attributed && !is_unattributed_source {
            return true;
        }
        own.extend(extract_own_note(&before, &text, id));
        if is_unattributed_source
            && let Some(mut part) = extract_withheld_note(&before, &text, unattributed_sources)
            && remove_withheld_source(&mut part, id, reason)
        {
            withheld.push(part);
        }
        let mut remainder = text.filter(&|author| {
            (keeps_attributed || !author.is_chat(id))
                && !(is_unattributed_source && author == WordAuthor::Unattributed)
        });
        if is_unattributed_source {
            remainder.unattributed_source_count = 0;
        }
        store_redacted(note, &before, &remainder, id)
    });
    for mut note in withheld {
        // It is older than the remainder of its note, which therefore keeps the path.
        if find_note(notes, None, &note.path).is_none() {
            note.updated_at += 1.0;
        }
        merge_note(notes, note);
    }
    own
}

/// Removes the words that the chat `id` added by a write for which `is_deleted` is true, from notes of any scope.
pub fn redact_writes(notes: &mut Vec<Note>, id: &str, is_deleted: &dyn Fn(Uid) -> bool) {
    notes.retain_mut(|note| {
        if note.withheld || !note.has_source(id) {
            return true;
        }
        let before = note.clone();
        let text = AttributedText::from_note(&before);
        let remainder = text
            .filter(&|author| !matches!(author, WordAuthor::Chat(chat, write_id) if chat == id && is_deleted(write_id)));
        remainder == text || store_redacted(note, &before, &remainder, id)
    });
}

/// Makes `remainder` the text of `note`, and drops the source `id` if it has no word left. Returns false if no line is left.
fn store_redacted(note: &mut Note, before: &Note, remainder: &AttributedText, id: &str) -> bool {
    let has_unattributed =
        before.source_session_ids.iter().take(remainder.unattributed_source_count).any(|source| source == id);
    if !has_unattributed && remainder.list_write_ids(id).is_empty() {
        note.source_session_ids.retain(|source| source != id);
    }
    remainder.write_to(note);
    if note.content != before.content || note.description != before.description {
        note.updated_at += 1.0;
    }
    !remainder.content.is_empty()
}

/// Returns the ids of the writes by the chat `id` that have words in `notes`.
pub fn list_write_ids(notes: &[Note], id: &str) -> Vec<Uid> {
    notes
        .iter()
        .filter(|note| note.has_source(id))
        .flat_map(|note| AttributedText::from_note(note).list_write_ids(id))
        .collect()
}

/// Moves the words of the chat `id` from the global notes to its own notes.
pub fn move_to_own_scope(notes: &mut Vec<Note>, id: &str) {
    for note in redact_chat(notes, id, RedactionReason::Private) {
        merge_note(notes, note);
    }
}

fn extract_own_note(note: &Note, text: &AttributedText, id: &str) -> Option<Note> {
    let part = AttributedText { unattributed_source_count: 0, ..text.filter(&|author| author.is_chat(id)) };
    let mut own = Note {
        session_id: Some(id.into()),
        source_session_ids: vec![id.into()],
        updated_by: Author::Assistant,
        shared_with_user: false,
        ..note.clone()
    };
    part.write_to(&mut own);
    (!part.is_empty()).then_some(own)
}

/// Returns the words that may be this chat's or another's, as a note that the user sees and no model does.
fn extract_withheld_note(note: &Note, text: &AttributedText, sources: &[String]) -> Option<Note> {
    let part = text.filter(&|author| author == WordAuthor::Unattributed);
    let mut withheld = Note { source_session_ids: sources.to_vec(), withheld: true, ..note.clone() };
    part.write_to(&mut withheld);
    withheld.authors = Default::default();
    (!part.is_empty()).then_some(withheld)
}

/// Returns false if the withheld `note` must be deleted, because all its possible authors are.
fn remove_withheld_source(note: &mut Note, id: &str, reason: RedactionReason) -> bool {
    if reason != RedactionReason::Private {
        note.source_session_ids.retain(|source| source != id);
    }
    !note.source_session_ids.is_empty() || note.has_user_text()
}

/// Returns true if `known` may have words that were redacted since, rather than only edited.
pub fn is_redacted(known: &Note, notes: &[Note]) -> bool {
    find_note(notes, known.session_id.as_deref(), &known.path)
        .is_none_or(|note| known.source_session_ids.iter().any(|id| !note.has_source(id)))
}

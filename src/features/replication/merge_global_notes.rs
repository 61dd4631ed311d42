//! Merges the global notes of a file or of another device, without the words of deleted and private chats.

use std::rc::Rc;

use super::storage::sync_state;
use crate::{
    features::notes::{
        self, ImportedNoteSet, NoteTombstones, RedactionReason, list_ended_versions, redact_chat,
    },
    history::Incarnations,
    model::{Note, Result, Uid},
    ports::{LocalBoxFuture, Transaction, read_all},
    session::{runtime::Runtime, transaction},
    store::{self, chats, database},
};

/// Another device, whose notes apply only to the database `database_id`.
#[derive(Clone, Copy)]
pub struct NoteSender<'a> {
    pub database_id: &'a str,
    /// The incarnations of the chats that wrote to its notes.
    pub source_chats: &'a [(String, Incarnations)],
}

/// Returns the incarnations that `sender` recorded for the chat `id`.
fn get_sender_incarnations(id: &str, sender: Option<NoteSender>) -> Incarnations {
    let mut all = Incarnations::default();
    for (source_chat, remote) in sender.map_or(&[][..], |sender| sender.source_chats) {
        if source_chat == id {
            all.merge(remote);
        }
    }
    all
}

/// Returns the reasons to remove the words of the chat `id` from incoming global notes.
fn list_redaction_reasons(
    transaction: &Transaction,
    id: &str,
    sender: Option<NoteSender>,
) -> Result<Vec<RedactionReason>> {
    let header = chats::load_header(transaction, id);
    let state = sync_state::load(transaction, id);
    let header = header?;
    let mut state = state?.unwrap_or_default();
    if state.instance != header.as_ref().map(|header| header.instance) {
        state.incarnations.mark_deleted();
    }
    let is_deleted = state.incarnations.has_deleted_all(&get_sender_incarnations(id, sender));
    let mut reasons = Vec::new();
    if is_deleted {
        // A deletion by 0.2.0 has no time, and leaves no tombstones of writes.
        let is_untimed = state.incarnations.deleted_at.is_unset();
        reasons.push(if is_untimed {
            RedactionReason::Deleted
        } else {
            RedactionReason::DeletedUnattributed
        });
    }
    if header.is_some_and(|header| header.private) {
        reasons.push(RedactionReason::Private);
    }
    Ok(reasons)
}

/// Returns the incarnations of the chat `id` if it counts as restored. For a file, any stored chat does. For another
/// device's notes, it must have been imported here after its last deletion.
fn find_restored_chat(
    transaction: &Transaction,
    id: &str,
    sender: Option<NoteSender>,
) -> Result<Option<Vec<Uid>>> {
    let state = sync_state::load(transaction, id);
    let Some(header) = chats::load_header(transaction, id)? else { return Ok(None) };
    let state = state?.unwrap_or_default();
    if sender.is_some() && header.imported_at <= state.incarnations.deleted_at {
        return Ok(None);
    }
    Ok(Some(if state.instance == Some(header.instance) { state.incarnations.active_ids } else { Vec::new() }))
}

/// Returns the number of new or changed notes. `sender` is `None` for a file.
pub fn merge_incoming_global_notes<'a>(
    runtime: &'a Rc<Runtime>,
    input: &'a ImportedNoteSet,
    sender: Option<NoteSender<'a>>,
) -> LocalBoxFuture<'a, Result<u32>> {
    Box::pin(async move {
        let sources = notes::list_source_ids(&input.notes);
        let read = |transaction: &Transaction| {
            let reasons = read_all(sources.iter().map(|id| list_redaction_reasons(transaction, id, sender)));
            let tombstones = NoteTombstones::new(
                &[&store::notes::read_tombstones(transaction, None)?[..], &input.tombstones].concat(),
            );
            let mut surviving: Vec<Note> =
                input.notes.iter().map(|note| Note { session_id: None, ..note.clone() }).collect();
            if sender.is_none() {
                tombstones.undelete(&mut surviving, &|id| find_restored_chat(transaction, id, sender))?;
            }
            let added = tombstones.apply(&mut surviving);
            Ok((reasons?, surviving, added))
        };
        let (reasons, surviving, added) = transaction::read(runtime, read).await?;
        let mut global = surviving.clone();
        let mut tombstones = [&input.tombstones[..], &added].concat();
        let mut scopes = Vec::new();
        for (id, reasons) in sources.iter().zip(reasons) {
            for reason in reasons {
                let before = global.clone();
                let own = redact_chat(&mut global, id, reason);
                if reason == RedactionReason::Private {
                    // These become the chat's own notes, and are never stored as global ones.
                    scopes.push((Some(id.as_str()), own));
                } else {
                    let removed = list_ended_versions(&before, &global);
                    tombstones.extend(notes::create_deletion_tags(
                        &removed,
                        id,
                        &get_sender_incarnations(id, sender).active_ids,
                    ));
                }
            }
        }
        if sender.is_some() {
            tombstones.extend(list_ended_versions(&surviving, &global));
        }
        scopes.push((None, global));
        let mut new_notes = 0;
        for (scope, notes) in scopes {
            let function = |transaction: &Transaction| {
                sender.map_or(Ok(()), |sender| database::expect_id(transaction, sender.database_id))?;
                match scope {
                    Some(_) => notes::merge_notes(runtime, transaction, scope, &notes, &[], None),
                    None => notes::merge_global_notes(runtime, transaction, &notes, &tombstones, &|id| {
                        find_restored_chat(transaction, id, sender)
                    }),
                }
            };
            let diff = transaction::write(runtime, function).await?;
            diff.emit_events(runtime);
            new_notes += diff.count_new();
        }
        Ok(new_notes)
    })
}

//! Writes a chat as the lines of the export format. Two copies of a chat with the same content give the same lines.

use std::rc::Rc;

use futures_util::future::{Either, select};

use super::chat_copier::{ChatCopier, CopyLinks, CopyReference, MessageCopy};
use crate::{
    history::{Chat, MessageTree, TreeTraversal},
    model::{Message, Result, Role, aborted_error, session_not_found},
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture, Transaction},
    session::{runtime::Runtime, transaction},
    store::{
        chats::{self, LoadedChat},
        files, notes,
    },
};

/// Calls `write_callback` with each batch of lines, and waits for it. The export has the messages that the chat `id`
/// had at the start.
pub async fn export_chat(
    runtime: &Rc<Runtime>,
    id: &str,
    write_callback: &JsonValue,
    cancellation: &CancellationToken,
) -> Result<()> {
    let load_chat_and_notes = |transaction: &Transaction| {
        // Both reads are requested before the first `?`, so that they take one round trip.
        let note_lines = load_note_lines(transaction, Some(id));
        let loaded = chats::load(transaction, id, None)?.ok_or_else(|| session_not_found(id))?;
        Ok((loaded, note_lines?))
    };
    let (LoadedChat { chat, pending }, note_lines) = transaction::read(runtime, load_chat_and_notes).await?;
    let mut lines = vec![to_session_line(&chat)];
    lines.extend(note_lines);

    let indexes = list_in_export_order(&chat.tree);
    let mut copier = ChatCopier::new(&chat, &indexes);
    while copier.has_unread() {
        push_copy_lines(&mut lines, &copier.copy_next_batch(runtime).await?);
        flush_lines(runtime, write_callback, &mut lines, cancellation).await?;
    }

    let mut unfinished: Vec<Message> = pending.iter().map(|pending| pending.to_abandoned_message()).collect();
    // A resumed reply is stored already, and was exported as it was before the resume.
    unfinished.retain(|message| !message.merge_metadata.edited_at.is_explicit());
    let load_files = |transaction: &Transaction| {
        let mut messages = unfinished.clone();
        files::load_contents(transaction, id, &mut messages)?;
        Ok(messages)
    };
    let unfinished = runtime.read(load_files).await?;
    push_copy_lines(&mut lines, &copier.copy_pending_messages(unfinished));
    push_copy_lines(&mut lines, &copier.copy_compactions());

    let mut losses = Vec::from_iter(chat.header.damage.as_deref());
    for loss in copier.losses {
        if !losses.contains(&loss) {
            losses.push(loss);
        }
    }
    lines.extend(losses.iter().map(|loss| create_damage_line(id, loss)));
    lines.push(create_line("sessionEnd", &JsonValue::default()));
    flush_lines(runtime, write_callback, &mut lines, cancellation).await
}

/// Returns the storage indexes of the messages in depth-first preorder, followed by those that are in no run.
fn list_in_export_order(tree: &MessageTree) -> Vec<u32> {
    let runs = TreeTraversal::new(tree).preorder;
    let in_runs = runs.into_iter().flat_map(|run| tree.runs[run].first..tree.runs[run].end);
    in_runs.chain((0..tree.stored_count).filter(|index| tree.find_run(*index).is_none())).collect()
}

/// Passes `lines` to `write_callback`, and empties them. The app may have stopped reading, so a cancellation or a close
/// does not wait for the callback.
fn flush_lines<'a>(
    runtime: &'a Runtime,
    write_callback: &JsonValue,
    lines: &mut Vec<JsonValue>,
    cancellation: &'a CancellationToken,
) -> LocalBoxFuture<'a, Result<()>> {
    let written = runtime.host.invoke(write_callback, JsonValue::array(&std::mem::take(lines)));
    Box::pin(async move {
        let cancelled = select(cancellation.clone(), runtime.closing.clone());
        let is_written = matches!(select(cancelled, written).await, Either::Right((true, _)));
        runtime.check_open()?;
        if is_written { Ok(()) } else { Err(aborted_error()) }
    })
}

/// Returns an object with `type` set to `kind`, followed by the fields of the object `fields`.
fn create_line(kind: &'static str, fields: &JsonValue) -> JsonValue {
    JsonValue::object(&[("type", JsonValue::from_serializable(kind))]).merge_fields(fields)
}

pub fn to_session_line(Chat { header, settings_record, .. }: &Chat) -> JsonValue {
    let fields = JsonValue::object(&[
        ("id", JsonValue::from_serializable(&header.id)),
        ("title", JsonValue::from_serializable(&settings_record.title)),
        ("createdAt", JsonValue::from_serializable(&settings_record.created_at)),
        ("updatedAt", JsonValue::from_serializable(&header.updated_at.floor())),
        ("settings", settings_record.settings.to_exported()),
        ("usage", JsonValue::from_serializable(&header.usage)),
        ("stamps", settings_record.timestamps_by_name()),
        ("privacy", JsonValue::from_serializable(&settings_record.privacy)),
    ]);
    create_line("session", &fields)
}

/// Returns the line of `message`, without the fields that refer to other lines by number.
pub fn to_message_line(message: &Message) -> JsonValue {
    let kind = match message.role {
        Role::Summary => "summary",
        _ if message.deleted => "deleted",
        _ => "message",
    };
    create_line(kind, &JsonValue::from_serializable(message))
}

fn push_copy_lines(lines: &mut Vec<JsonValue>, copies: &[MessageCopy]) {
    let to_number = |reference: Option<CopyReference>| {
        JsonValue::from_serializable(&reference.map(|reference| reference.number))
    };
    for copy in copies {
        let mut fields = match copy.links {
            CopyLinks::Message { parent } => vec![("parent", to_number(parent))],
            CopyLinks::Compaction { after, last_summarized, last_compacted } => vec![
                ("parent", to_number(after)),
                ("through", to_number(last_summarized)),
                ("cut", to_number(Some(last_compacted))),
            ],
            CopyLinks::UndoneCompaction => Vec::new(),
        };
        if copy.is_selected {
            fields.push(("selected", JsonValue::from_serializable(&true)));
        }
        lines.push(to_message_line(&copy.message).merge_fields(&JsonValue::object(&fields)));
    }
}

/// Returns the lines for the notes and the note tombstones of the chat `scope`, or for the global ones.
pub fn load_note_lines(transaction: &Transaction, scope: Option<&str>) -> Result<Vec<JsonValue>> {
    // Both reads are requested before the first `?`, so that they take one round trip.
    let tombstones = notes::read_tombstones(transaction, scope);
    let notes = notes::read(transaction, &[scope])?;
    let tombstones = tombstones?;
    let mut lines: Vec<JsonValue> =
        notes.iter().map(|note| create_line("note", &JsonValue::from_serializable(note))).collect();
    if !tombstones.is_empty() {
        let fields = JsonValue::object(&[("versions", JsonValue::from_serializable(&tombstones))]);
        lines.push(create_line("pastNotes", &fields));
    }
    if let Some(report) = transaction.corruption_reports().first() {
        lines.push(create_damage_line(&report.session_id, report.what));
    }
    Ok(lines)
}

/// `session_id` is empty for a global note.
fn create_damage_line(session_id: &str, description: &str) -> JsonValue {
    let fields = JsonValue::object(&[
        ("sessionId", JsonValue::from_serializable(&Some(session_id).filter(|id| !id.is_empty()))),
        ("what", JsonValue::from_serializable(description)),
    ]);
    create_line("damage", &fields)
}

//! Declines a suspended turn's tool calls, and replaces its stored reply.

use super::{reader::BranchReader, write::HistoryWrite};
use crate::{
    context::tokens::token_count::SharedMessage,
    model::{Message, Result, Role, conflict_error, decline_open_calls},
    platform::JsonValue,
    session::{runtime::Runtime, state::session::Session},
};

/// Replaces the message at `storage_index` with `message`.
pub fn replace_message(
    runtime: &Runtime,
    write: &mut HistoryWrite,
    storage_index: u32,
    message: &mut Message,
) -> Result<()> {
    message.merge_metadata.edited_at = write.timestamp();
    if message.role == Role::Assistant {
        message.resumed_at.push(write.timestamp());
    }
    let tree = write.tree_mut();
    tree.cached_counts.clear();
    tree.set_pin(storage_index, message.pinned.then(|| runtime.count_message(0, message.clone()).tokens(0)));
    write.invalidate_token_count();
    write.put_message(storage_index, message, &JsonValue::default())
}

/// Appends `reply`, or replaces its stored version if it was resumed. Returns its storage index.
pub fn put_reply(runtime: &Runtime, write: &mut HistoryWrite, mut reply: Message) -> Result<u32> {
    let Some(storage_index) = write.turn_mut().take_resumed_index() else { return write.push_message(reply) };
    if reply.merge_metadata.metadata_updated_at.is_explicit() {
        // The client may have added to the metadata since.
        reply.merge_metadata.metadata_updated_at = write.timestamp();
    }
    replace_message(runtime, write, storage_index, &mut reply).map(|()| storage_index)
}

/// Declines the suspended turn's tool calls, on any branch. Returns true if its reply was changed.
pub fn decline_pending_calls(reader: &BranchReader, write: &mut HistoryWrite) -> Result<bool> {
    let Some(suspended) = write.turn_mut().take_suspended() else { return Ok(false) };
    let mut reply = reader.decode(&reader.records(&[suspended.reply_index])?[0]);
    if reply.deleted || reply.merge_metadata.edited_at != suspended.reply_edited_at {
        return Ok(false);
    }
    decline_open_calls(&mut reply.parts);
    replace_message(reader.runtime, write, suspended.reply_index, &mut reply).map(|()| true)
}

/// Ends the suspended turn if `changed` is its user message or its reply.
pub fn decline_calls_affected_by(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    changed: &SharedMessage,
) -> Result<()> {
    let chat = reader.chat;
    let Some(suspended) = chat.state().turn.suspended() else { return Ok(()) };
    let Some(storage_index) = chat.branch.storage_index(changed.sequence) else { return Ok(()) };
    if storage_index == suspended.reply_index {
        write.turn_mut().take_suspended();
    } else if chat.tree.ancestors(suspended.reply_index).next() == Some(storage_index) {
        decline_pending_calls(reader, write)?;
    }
    Ok(())
}

/// The equivalent of `decline_calls_affected_by` for a merge that is not committed yet.
///
/// If `merge` replaces or deletes the suspended reply or its parent, this commits the declined calls first, and fails with
/// `conflict` so that the caller merges again.
pub async fn decline_calls_before_merge(session: &Session, merge: &HistoryWrite) -> Result<()> {
    let chat = session.chat();
    let Some(suspended) = chat.state().turn.suspended() else { return Ok(()) };
    let before = &chat.tree;
    let after = &merge.chat.tree;
    let is_modified = |storage_index: u32| {
        before.is_deleted(storage_index) != after.is_deleted(storage_index)
            || before.revised_at(storage_index) != after.revised_at(storage_index)
    };
    let parent = before.ancestors(suspended.reply_index).next();
    if !after.is_deleted(suspended.reply_index) && !parent.is_some_and(is_modified) {
        return Ok(());
    }
    let decline_calls = |reader: &BranchReader| {
        let mut write = session.begin_write();
        write.is_activity = false;
        decline_pending_calls(reader, &mut write).map(|_| write)
    };
    session.commit(session.read_branch(decline_calls).await?).await?;
    Err(conflict_error())
}

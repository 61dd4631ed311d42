//! Pins a message, so that it stays in the prompt after a compaction.

use super::operations::EditResult;
use crate::{
    model::{Result, invalid_argument},
    session::branch::{reader::BranchReader, write::HistoryWrite},
};

pub fn set_pinned(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    message_id: &str,
    pinned: bool,
) -> Result<EditResult> {
    let target = reader.require_by_id(message_id)?;
    let timestamp = write.timestamp();
    if !target.message.is_chat_message() {
        return Err(invalid_argument("A summary cannot be pinned."));
    }
    if target.message.pinned == pinned {
        return Ok(EditResult::Nothing);
    }
    let storage_index = reader.storage_index_of(&target)?;
    write.tree_mut().set_pin(storage_index, pinned.then(|| target.tokens(0)));
    write.update_messages(reader, &[storage_index], &|message| {
        message.pinned = pinned;
        message.merge_metadata.pinned_at = timestamp;
    })?;
    Ok(EditResult::Message(target.sequence))
}

//! Pages of message views for the app. Most records are passed on undecoded.

use std::ops::Range;

use super::reader::BranchReader;
use crate::{
    history::ActiveBranch,
    model::{MessagePage, MessageView, Result},
    platform::JsonValue,
    store::{files, message_reader},
};

pub const PAGE_SIZE: u32 = 50;

pub fn create_view(branch: &ActiveBranch, sequence: u32, record: JsonValue) -> MessageView {
    let (compacted, into) = branch.compaction_status(sequence);
    let compacted_into = into.map(|summary| summary.id.clone());
    MessageView { record, sequence, branch: branch.branch_position(sequence), compacted, compacted_into }
}

/// Returns the newest `limit` messages in `range`, and whether any record among them was lost.
pub fn read_page(reader: &BranchReader, range: Range<u32>, limit: u32) -> Result<(MessagePage, bool)> {
    let branch = &reader.chat.branch;
    let mut unread =
        (range.start..range.end.min(branch.end)).rev().filter(|sequence| !branch.is_deleted(*sequence));
    let mut messages = Vec::new();
    let mut has_losses = false;
    loop {
        let mut sequences: Vec<u32> = unread.by_ref().take(limit as usize - messages.len()).collect();
        if sequences.is_empty() {
            return Ok((MessagePage { messages, has_more: unread.next().is_some() }, has_losses));
        }
        sequences.reverse();
        let earlier = read_views(reader, &sequences)?;
        has_losses |= earlier.len() < sequences.len();
        messages.splice(..0, earlier);
    }
}

/// Returns a view of each readable message at `sequences`.
pub fn read_views(reader: &BranchReader, sequences: &[u32]) -> Result<Vec<MessageView>> {
    let branch = &reader.chat.branch;
    let uncached = sequences.iter().filter(|sequence| reader.cached(**sequence).is_none());
    let storage_indexes: Vec<u32> = uncached.filter_map(|sequence| branch.storage_index(*sequence)).collect();
    let mut records = reader.records(&storage_indexes)?;
    let mut with_files: Vec<&mut JsonValue> =
        records.iter_mut().filter(|record| message_reader::has_external_files(record)).collect();
    let mut messages: Vec<_> = with_files.iter().map(|record| reader.decode(record)).collect();
    files::load_contents(reader.records, reader.chat.id(), &mut messages)?;
    for (record, message) in with_files.iter_mut().zip(&messages) {
        **record = JsonValue::from_serializable(message);
    }
    let mut records = records.into_iter();
    let mut views = Vec::new();
    for &sequence in sequences {
        let record = match reader.cached(sequence) {
            Some(cached) => (!cached.message.deleted).then(|| JsonValue::from_serializable(&cached.message)),
            None => records.next().filter(|record| !record.is_null()),
        };
        if let Some(record) = record {
            views.push(create_view(branch, sequence, record));
        }
    }
    Ok(views)
}

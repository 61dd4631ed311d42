//! History edits that call no model. Each is a transaction function that runs in a job.

use std::rc::Rc;

use crate::{
    context::tokens::token_count::SharedMessage,
    history::CompactionKind,
    model::{ErrorCode, Event, Part, QuoteSelection, Result, Role, invalid_argument},
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture},
    session::{
        branch::{
            pages::read_views,
            reader::BranchReader,
            resolve_quotes::{render_quotes_part, resolve_selection},
            suspended_turn::decline_calls_affected_by,
            write::HistoryWrite,
        },
        jobs::queue::Job,
        state::session::Session,
    },
};

pub enum EditResult {
    Nothing,
    History,
    /// The message with this sequence number has changed in place.
    Message(u32),
}

pub type HistoryEdit = Box<dyn Fn(&BranchReader, &mut HistoryWrite) -> Result<EditResult>>;

pub fn run_edit(
    session: &Rc<Session>,
    signal: CancellationToken,
    function: HistoryEdit,
) -> LocalBoxFuture<'_, Result<()>> {
    Box::pin(async move {
        Job::for_edit(session, signal).run_edit(&|| Box::pin(apply_edit(session, &function))).await
    })
}

async fn apply_edit(session: &Session, function: &HistoryEdit) -> Result<()> {
    let build = |reader: &BranchReader| {
        let mut write = session.begin_write();
        Ok((function(reader, &mut write)?, write))
    };
    let (result, write) = session.read_branch(build).await?;
    if !matches!(result, EditResult::Nothing) {
        session.commit(write).await?;
    }
    if let EditResult::Message(sequence) = result
        && let Ok(Some(message)) =
            session.read_branch(|reader| Ok(read_views(reader, &[sequence])?.pop())).await
    {
        session.emit(&Event::MessageUpdated { message });
    }
    Ok(())
}

fn select_alternative(reader: &BranchReader, write: &mut HistoryWrite, sequence: u32, index: u32) {
    let timestamp = write.timestamp();
    if let Some(run) = reader.chat.branch.alternative_run(sequence, index) {
        write.leave_branch();
        write.tree_mut().runs[run].selected_at = timestamp;
    }
}

pub fn switch_branch(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    message_id: &str,
    index: u32,
) -> Result<EditResult> {
    let sequence = reader.require_by_id(message_id)?.sequence;
    let branch = reader.chat.branch.branch_position(sequence);
    if index >= branch.count {
        return Err(invalid_argument(&format!(
            "`index` must be from 0 to {} for this message, got {index}.",
            branch.count - 1
        )));
    }
    write.is_activity = false;
    select_alternative(reader, write, sequence, index);
    Ok(if index == branch.index { EditResult::Nothing } else { EditResult::History })
}

/// Fails if `id` is set and is not the id of the active summary.
fn check_summary_id(reader: &BranchReader, id: Option<&str>) -> Result<()> {
    if let Some(id) = id
        && reader.chat.branch.summary().is_none_or(|summary| summary.id != id)
    {
        return Err(ErrorCode::Conflict.error(&format!(
            "`summaryId` must be the id of the active summary, got \"{id}\". That summary was replaced or undone."
        )));
    }
    Ok(())
}

pub fn edit_summary(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    text: &str,
    id: Option<&str>,
) -> Result<EditResult> {
    check_summary_id(reader, id)?;
    let summary = reader
        .chat
        .branch
        .summary()
        .ok_or_else(|| ErrorCode::NotFound.error("The session has no summary to edit."))?;
    let timestamp = write.timestamp();
    for compaction in write
        .tree_mut()
        .compactions
        .iter_mut()
        .filter(|compaction| compaction.storage_index == summary.storage_index)
    {
        compaction.timestamp = timestamp;
    }
    write.update_messages(reader, &[summary.storage_index], &|message| {
        if message.rendered_bytes() > 0 {
            // The summary consisted of rendered quotes, so `text` replaces them.
            let min_depth = reader.chat.branch.depth(summary.covered_end);
            message.quote_selection = Some(QuoteSelection { min_depth, ..QuoteSelection::default() });
        }
        message.parts = vec![Part::text(text.into())];
        message.merge_metadata.edited_at = timestamp;
    })?;
    Ok(EditResult::Message(summary.sequence))
}

/// Returns the tombstone at the start of a fork that stores the quotes of the source chat's `message_id`.
fn find_quote_carrier(reader: &BranchReader, message_id: &str) -> Result<Option<SharedMessage>> {
    let root = reader.chat.tree.root.and_then(|root| reader.chat.branch.sequence(root));
    let leading = reader.read_range(0..root.map_or(0, |root| root + 1))?;
    Ok(leading.into_iter().find(|target| target.message.carries_quotes() && target.message.id == message_id))
}

pub fn drop_quote(reader: &BranchReader, write: &mut HistoryWrite, message_id: &str) -> Result<EditResult> {
    let target =
        find_quote_carrier(reader, message_id)?.map_or_else(|| reader.require_by_id(message_id), Ok)?;
    if target.message.role == Role::Summary {
        return Err(invalid_argument(&format!(
            "`messageId` must be the id of a user or assistant message, got the summary \"{message_id}\"."
        )));
    }
    write.update_messages(reader, &[reader.storage_index_of(&target)?], &|message| {
        message.merge_metadata.is_quote_dropped = true;
        if message.deleted {
            message.parts.clear();
        }
    })?;
    remove_rendered_quotes(reader, write, message_id)?;
    Ok(EditResult::History)
}

/// Renders an extractive summary again, without the quotes of `message_id`. It uses the summary's own selection: the
/// active quotes may be those of a later hard trim, whose messages can be deleted without invalidating this summary.
fn remove_rendered_quotes(reader: &BranchReader, write: &mut HistoryWrite, message_id: &str) -> Result<()> {
    let chat = reader.chat;
    let Some(summary) = chat.branch.summary().filter(|_| chat.state().rendered_quote_bytes > 0) else {
        return Ok(());
    };
    let selection = reader.read_message(summary.sequence)?.message.quote_selection.clone();
    let mut quotes = resolve_selection(reader, &selection.unwrap_or_default(), summary.covered_end)?;
    if quotes.iter().all(|quote| quote.message_id != message_id) {
        return Ok(());
    }
    quotes.retain(|quote| quote.message_id != message_id);
    let timestamp = write.timestamp();
    write.update_messages(reader, &[summary.storage_index], &|message| {
        message.parts.pop();
        message.parts.push(render_quotes_part(&quotes, message.parts.len()));
        message.merge_metadata.edited_at = timestamp;
    })
}

pub fn undo_compaction(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    id: Option<&str>,
) -> Result<EditResult> {
    check_summary_id(reader, id)?;
    let undone = reader.chat.branch.latest_compaction();
    if undone.is_empty() {
        return Err(ErrorCode::NotFound.error("The session has no compaction to undo."));
    }
    remove_compactions(reader, write, &undone)?;
    write.chat.rebuild_branch();
    let first_kept = write.chat.branch.first_kept;
    write.shorten_results_before(write.chat.state().shortened_before.min(first_kept));
    Ok(EditResult::History)
}

pub fn remove_compactions(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    storage_indexes: &[u32],
) -> Result<()> {
    write.tree_mut().compactions.retain(|compaction| !storage_indexes.contains(&compaction.storage_index));
    write.invalidate_token_count();
    write.update_messages(reader, storage_indexes, &|message| *message = message.to_tombstone())
}

pub fn delete_message(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    message_id: &str,
) -> Result<EditResult> {
    let target = reader.require_by_id(message_id)?;
    let branch = reader.chat.branch.branch_position(target.sequence);
    if branch.count > 1 && reader.first_message_after(target.sequence)?.is_none() {
        // This alternative becomes empty, so the previous one is selected.
        select_alternative(reader, write, target.sequence, branch.index.checked_sub(1).unwrap_or(1));
    }
    decline_calls_affected_by(reader, write, &target)?;
    tombstone_message(reader, write, &target)?;
    Ok(EditResult::History)
}

/// Empties every summary that may contain the text of `target`.
pub fn invalidate_summaries(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    target: &SharedMessage,
) -> Result<()> {
    let chat = reader.chat;
    let storage_index = reader.storage_index_of(target)?;
    let timestamp = write.timestamp();
    let own_compaction =
        chat.tree.compactions.iter().find(|compaction| compaction.storage_index == storage_index);
    let mut emptied =
        chat.find_covering_summaries(own_compaction.map_or(storage_index, |summary| summary.last_summarized));
    if own_compaction.is_some() {
        // An older summary cannot have been built on this one.
        let mut records = reader.records(&emptied)?.into_iter();
        let is_older = |record: JsonValue| {
            reader.decode(&record).merge_metadata.added_at < target.message.merge_metadata.added_at
        };
        emptied.retain(|_| !records.next().is_some_and(is_older));
    }
    for compaction in write
        .tree_mut()
        .compactions
        .iter_mut()
        .filter(|compaction| emptied.contains(&compaction.storage_index))
    {
        compaction.kind = CompactionKind::Emptied;
        compaction.timestamp = timestamp;
    }
    if !emptied.is_empty() {
        write.backfill_mut().reset_backoff();
    }
    write.invalidate_token_count();
    write.update_messages(reader, &emptied, &|message| {
        *message = message.without_content();
        message.merge_metadata.edited_at = timestamp;
    })
}

/// Replaces `target` with a tombstone, and invalidates the summaries that cover it.
pub fn tombstone_message(
    reader: &BranchReader,
    write: &mut HistoryWrite,
    target: &SharedMessage,
) -> Result<()> {
    let storage_index = reader.storage_index_of(target)?;
    invalidate_summaries(reader, write, target)?;
    if target.message.role == Role::Summary {
        return Ok(());
    }
    write.tree_mut().delete(storage_index);
    write.update_messages(reader, &[storage_index], &|message| *message = message.to_tombstone())
}

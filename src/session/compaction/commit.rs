//! Stores the result of a compaction, and builds the report for the app.

use super::{context::CompactionContext, summarizer::SummarySource};
use crate::{
    context::compaction::{
        input_range::create_skipped_messages_error, plan::backfill_delay, result::SummaryResult,
    },
    history::Chat,
    model::{
        Branch, Compaction, CompactionTrigger, Message, MessageView, Part, QuoteSelection, Result, Role,
        conflict_error,
    },
    session::{
        branch::{
            reader::{BATCH_SIZE, BranchReader},
            resolve_quotes::{render_quotes_part, resolve_selection},
            write::HistoryWrite,
        },
        edit::operations::remove_compactions,
    },
};

pub struct CompactionCommit<'a> {
    pub before: &'a Chat,
    pub input: &'a SummarySource,
    pub result: &'a SummaryResult,
    /// The size of the messages that leave the prompt, if it is known.
    pub compacted_tokens: Option<u32>,
    pub quote_selection: Option<QuoteSelection>,
    pub first_kept: u32,
    pub shortened_before: u32,
    pub has_flushed: bool,
    /// The summary failed for a reason other than an outage.
    pub may_fail_again: bool,
    /// The compaction ran between turns, and resumed one that had yielded to a turn.
    pub was_resumed: bool,
}

struct StoredSummary {
    storage_index: u32,
    message: Message,
}

impl CompactionCommit<'_> {
    /// Returns a report in which the caller sets `trigger` and `tokens_before`.
    pub async fn commit(&self, context: CompactionContext<'_>) -> Result<Compaction> {
        let session = context.session();
        let (mut write, mut summary) =
            session.read_branch(|reader| self.build_write(reader, context)).await?;
        write.derive_state().await?;
        let tokens_after = session.meter(&write.chat).history_request_tokens();
        if let Some(StoredSummary { storage_index, message }) = &mut summary {
            message.context_tokens = Some(tokens_after);
            write.rewrite_last_message(*storage_index, message)?;
        }
        context.commit(write).await?;
        Ok(self.create_report(&session.chat(), summary, tokens_after))
    }

    fn build_write(
        &self,
        reader: &BranchReader,
        context: CompactionContext,
    ) -> Result<(HistoryWrite, Option<StoredSummary>)> {
        let chat = reader.chat;
        if chat.state().version != self.before.state().version {
            return Err(conflict_error());
        }
        let mut write = context.begin_write();
        self.update_state(&mut write);
        if self.result.text.is_none() && self.result.failure.is_none() {
            // Every unsummarized message has been deleted, so the trims are removed and the summary stays as it is.
            let trims = chat.branch.trims_past(chat.branch.summarized_end);
            let storage_indexes: Vec<u32> = trims.iter().map(|trim| trim.storage_index).collect();
            remove_compactions(reader, &mut write, &storage_indexes)?;
            return Ok((write, None));
        }
        let Some(last_compacted) = reader.last_message_before(self.first_kept)? else {
            return Ok((write, None));
        };
        // A recount also corrects a sum from another tokenizer, so it is skipped only where it is slow.
        let is_recount_slow = chat.branch.end - self.first_kept > BATCH_SIZE;
        match self.compacted_tokens {
            Some(tokens) if is_recount_slow && self.shortened_before == chat.state().shortened_before => {
                write.deduct_compacted_tokens(last_compacted.sequence + 1, tokens);
            }
            _ => write.invalidate_token_count(),
        }
        let summarized_end = if self.result.text.is_some() { self.result.summarized_end } else { 0 };
        let last_summarized = reader.last_message_before(summarized_end)?;
        let has_summary = last_summarized.is_some();
        if !has_summary && last_compacted.sequence < chat.branch.first_kept {
            return Ok((write, None));
        }
        let mut message = self.build_summary_message(reader)?;
        message.merge_metadata.base_summary = self.input.base_uid.filter(|_| has_summary);
        let last_skipped = reader.last_message_before(if has_summary { self.skipped_end() } else { 0 })?;
        let storage_index = write.push_compaction(
            &mut message,
            last_summarized.as_ref(),
            last_skipped.as_ref(),
            &last_compacted,
        )?;
        write.announced_index = Some(storage_index);
        Ok((write, has_summary.then_some(StoredSummary { storage_index, message })))
    }

    /// An extractive summary skips no message, because its quotes are selected from all of them.
    fn skipped_end(&self) -> u32 {
        if self.result.is_extractive {
            0
        } else {
            self.input.range.skipped_end.min(self.result.summarized_end)
        }
    }

    fn update_state(&self, write: &mut HistoryWrite) {
        write.shorten_results_before(self.shortened_before);
        write.backfill_mut().set_deferred(self.result.has_yielded || self.was_resumed && self.may_fail_again);
        if self.has_flushed {
            write.mark_flushed_before(self.first_kept);
        }
        if self.may_fail_again && self.was_resumed {
            write.backfill_mut().record_failure(backfill_delay);
        } else if !self.may_fail_again && (self.result.text.is_some() || !self.result.has_yielded) {
            write.backfill_mut().reset_backoff();
        }
    }

    fn build_summary_message(&self, reader: &BranchReader) -> Result<Message> {
        let mut parts =
            Vec::from_iter(self.result.text.clone().filter(|text| !text.is_empty()).map(Part::text));
        let mut quote_selection = self.quote_selection.clone();
        if let Some(selection) = quote_selection.as_mut().filter(|_| self.result.is_extractive) {
            let quotes = resolve_selection(reader, selection, self.first_kept)?;
            parts.push(render_quotes_part(&quotes, parts.len()));
            selection.is_rendered = true;
        }
        Ok(Message { quote_selection, ..reader.runtime.new_message(None, Role::Summary, parts) })
    }

    fn create_report(&self, after: &Chat, summary: Option<StoredSummary>, tokens_after: u32) -> Compaction {
        let old = &self.before.branch;
        let new = &after.branch;
        let error = self.result.error();
        let skipped_count =
            if summary.is_some() && self.skipped_end() > 0 { self.input.range.skipped_count } else { 0 };
        let to_view = |summary: StoredSummary| {
            Some(MessageView::uncompacted(
                new.sequence(summary.storage_index)?,
                Branch::ONLY,
                &summary.message,
            ))
        };
        let new_pin_count = new.compacted_pins().len().saturating_sub(old.compacted_pins().len()) as u32;
        Compaction {
            summary: summary.filter(|_| error.is_none() || self.result.has_yielded).and_then(to_view),
            was_hard_trim: skipped_count > 0
                || self.result.is_hard_trim(old.first_kept, new.first_kept, new.summarized_end),
            error: error.cloned().or_else(|| create_skipped_messages_error(skipped_count)),
            trigger: CompactionTrigger::Manual,
            compacted_count: old.uncompacted_count().saturating_sub(new.uncompacted_count() + new_pin_count),
            skipped_count,
            tokens_before: 0,
            tokens_after,
            may_fail_again: self.may_fail_again,
        }
    }
}

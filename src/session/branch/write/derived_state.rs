//! Computes the header fields that depend on a write, before it is committed.

use std::{ops::Range, rc::Rc};

use super::{HistoryWrite, LiveTokens, to_cached_count};
use crate::{
    context::{
        prompt::items::format_summary_block,
        tokens::token_count::{self, CountedMessage, SharedMessage},
    },
    history::{BranchSummary, CompactionKind},
    model::{Message, PendingQuestion, Question, Result, Uid},
    ports::{LocalBoxFuture, Transaction},
    session::branch::{
        reader::{BranchReader, IdHashCache, take_batch},
        resolve_quotes,
    },
};

/// The messages from which header fields are derived. Each is `None` if its fields are up to date.
struct DerivedMessages {
    summary: Option<SharedMessage>,
    tip: Option<SharedMessage>,
    /// The last message that is not deleted, if there is one.
    last: Option<Option<SharedMessage>>,
}

impl HistoryWrite {
    fn read<T>(&self, transaction: &Transaction, function: impl FnOnce(&BranchReader) -> T) -> T {
        let is_stored = self.before.header.revision != Uid::default();
        function(&BranchReader {
            runtime: &self.runtime,
            records: transaction,
            chat: &self.chat,
            cache: &self.cache,
            id_hashes: &IdHashCache::default(),
            expected: (self.is_checked && is_stored).then_some(&self.before.header),
            writer: Some(&self.writer),
        })
    }

    /// Computes the active branch, and its summary, quotes, token count and questions.
    pub fn derive_state(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let runtime = self.runtime.clone();
            loop {
                self.rebuild_branch();
                let messages = runtime
                    .read(|transaction| self.read(transaction, |reader| self.read_derived_messages(reader)))
                    .await?;
                if self.apply_derived_messages(messages) {
                    break;
                }
            }
            if self.may_have_other_quotes() {
                let quotes = runtime
                    .read(|transaction| self.read(transaction, resolve_quotes::resolve_active_quotes))
                    .await?;
                resolve_quotes::set_quotes(&mut self.chat, quotes, &|text| runtime.count_tokens(text));
            }
            let (mut tokens, mut uncounted) = self.known_tokens();
            let mut time_slicer = runtime.time_slicer();
            while let Some(batch) = take_batch(&mut uncounted) {
                let count = |transaction: &Transaction| {
                    self.read(transaction, |reader| count_live_tokens(reader, batch.clone()))
                };
                tokens = tokens.saturating_add(runtime.read(count).await?);
                time_slicer.yield_if_needed().await;
            }
            self.live_tokens = Some(LiveTokens { first_kept: self.chat.branch.first_kept, tokens });
            self.chat.header.state.live_tokens = tokens;
            Ok(())
        })
    }

    fn rebuild_branch(&mut self) {
        self.chat.rebuild_branch();
        let old = &self.before.branch;
        let new = &self.chat.branch;
        let shared = old.shared_prefix_length(new);
        let state = &mut self.chat.header.state;
        state.message_count = new.visible_count_before(new.end);
        if shared < old.end {
            state.shortened_before = state.shortened_before.min(shared);
            state.flushed_before = state.flushed_before.min(shared);
        }
        if shared.min(self.replaced_from) < old.end {
            self.cache.retain_range(0..shared.min(self.replaced_from));
        }
        for (storage_index, mut counted) in self.unsequenced.drain(..) {
            let Some(sequence) = new.sequence(storage_index) else { continue };
            Rc::<CountedMessage>::make_mut(&mut counted).sequence = sequence;
            self.cache.push(counted);
        }
    }

    fn may_have_other_quotes(&self) -> bool {
        let old = &self.before.branch;
        let new = &self.chat.branch;
        let Some(from) = self.first_changed_sequence() else { return self.has_new_compaction };
        self.has_new_compaction
            || from < old.first_kept.max(new.first_kept)
            || (old.quote_source(), old.summary()) != (new.quote_source(), new.summary())
    }

    fn read_derived_messages(&self, reader: &BranchReader) -> Result<DerivedMessages> {
        let old = &self.before.branch;
        let new = &self.chat.branch;
        let is_unchanged =
            |summary: &BranchSummary| old.summary() == Some(summary) && summary.sequence < self.replaced_from;
        let summary = new
            .summary()
            .filter(|summary| !is_unchanged(summary))
            .map(|summary| reader.read_message(summary.sequence));
        let is_same_end =
            old.shared_prefix_length(new) == old.end && old.tip == new.tip && self.replaced_from == u32::MAX;
        let tip = new
            .tip
            .and_then(|tip| new.sequence(tip))
            .filter(|_| !is_same_end)
            .map(|tip| reader.read_message(tip));
        let last = if is_same_end { None } else { Some(reader.last_message_before(new.end)?) };
        Ok(DerivedMessages { summary: summary.transpose()?, tip: tip.transpose()?, last })
    }

    /// Returns false if the summary's record is lost. Its messages are then unsummarized, and the branch must be rebuilt.
    fn apply_derived_messages(&mut self, DerivedMessages { summary, tip, last }: DerivedMessages) -> bool {
        let branch = self.chat.branch.clone();
        if summary.as_ref().is_some_and(|summary| summary.message.deleted) {
            let lost = self.tree_mut().compactions.iter_mut().find(|compaction| {
                Some(compaction.storage_index) == branch.summary().map(|lost| lost.storage_index)
            });
            if let Some(compaction) = lost {
                compaction.kind = CompactionKind::Emptied;
            }
            return false;
        }
        let state = &mut self.chat.header.state;
        if summary.is_some() || branch.summary().is_none() {
            state.summary = summary.as_ref().map(|summary| summary.message.text(""));
            state.rendered_quote_bytes =
                summary.as_ref().map_or(0, |summary| summary.message.rendered_bytes());
        }
        if summary.is_some() || branch.summary().is_none() || branch.has_gap() != self.before.branch.has_gap()
        {
            let block = format_summary_block(state.summary_without_quotes(), branch.has_gap());
            state.summary_tokens =
                token_count::count_block_tokens(&block, &|text| self.runtime.count_tokens(text));
        }
        if let Some(last) = last {
            state.tip = tip.map(|tip| tip.message.merge_metadata.uid);
            state.turn.update_suspended(last.as_ref().map(|last| last.message.merge_metadata));
            state.preview = last.as_ref().map(|last| last.message.preview_text());
            state.questions = last.map(|last| list_pending_questions(&last.message)).unwrap_or_default();
        }
        true
    }

    /// Returns the known tokens of the uncompacted messages, and the range that remains to be counted.
    fn known_tokens(&self) -> (u32, Range<u32>) {
        let branch = &self.chat.branch;
        let tracked =
            self.live_tokens.filter(|live| live.first_kept == branch.first_kept).map(|live| live.tokens);
        let cached = self
            .chat
            .tree
            .cached_counts
            .iter()
            .find(|count| **count == to_cached_count(&self.chat, count.tokens));
        tracked
            .or(cached.map(|count| count.tokens))
            .map_or((0, branch.first_kept..branch.end), |tokens| (tokens, 0..0))
    }
}

fn count_live_tokens(reader: &BranchReader, range: Range<u32>) -> Result<u32> {
    let messages = reader.read_sequences(&range.collect::<Vec<_>>(), false)?;
    let live = messages.iter().filter(|counted| counted.message.is_chat_message());
    Ok(live.fold(0, |sum, counted| sum.saturating_add(counted.tokens(reader.chat.state().shortened_before))))
}

fn list_pending_questions(message: &Message) -> Vec<PendingQuestion> {
    let pending = |(index, question): (usize, &Question)| PendingQuestion {
        id: format!("{}-{index}", message.id),
        text: question.text.clone(),
        options: question.options.clone(),
        message_id: message.id.clone(),
    };
    message.questions.iter().enumerate().map(pending).collect()
}

//! A write to a chat's history, built in memory and committed as one transaction.

mod derived_state;

use std::rc::Rc;

use super::reader::{BATCH_SIZE, BranchReader, MessageCache};
use crate::{
    context::tokens::token_count::SharedMessage,
    history::{ActiveBranch, CachedTokenCount, Chat, CompactionKind, CompactionNode, MessageTree},
    model::{
        BackfillState, HlcTimestamp, Message, ModelCalibration, Result, RetryAction, Role, TurnState,
        conflict_error,
    },
    platform::JsonValue,
    ports::Transaction,
    session::runtime::Runtime,
    store::{MessageWriter, quotes},
};

/// A write that adds more messages than this keeps only the newest in memory.
const MAX_CACHED_MESSAGES: usize = 4096;

/// The estimated `tokens` of the messages from the sequence number `first_kept` on.
#[derive(Clone, Copy)]
struct LiveTokens {
    first_kept: u32,
    tokens: u32,
}

pub struct HistoryWrite {
    runtime: Rc<Runtime>,
    before: Rc<Chat>,
    pub chat: Chat,
    /// Whether the write updates the chat's `updated_at`.
    pub is_activity: bool,
    /// Whether the write builds the search index of a block that is not full.
    pub indexes_partial_block: bool,
    /// The storage index of a new message that gets its own event although other messages change too.
    pub announced_index: Option<u32>,
    /// False for a rebuild, which has no stored header to compare with.
    pub is_checked: bool,
    timestamp: HlcTimestamp,
    writer: MessageWriter,
    cache: MessageCache,
    /// New messages by storage index, until their sequence numbers are known.
    unsequenced: Vec<(u32, SharedMessage)>,
    tip: Option<u32>,
    /// `None` if the uncompacted messages must be counted again.
    live_tokens: Option<LiveTokens>,
    is_tree_changed: bool,
    /// A compaction was written, which may select other quotes.
    has_new_compaction: bool,
    /// The first sequence number whose message was replaced.
    replaced_from: u32,
}

impl HistoryWrite {
    pub fn new(runtime: &Rc<Runtime>, before: Rc<Chat>, cache: MessageCache) -> Self {
        let mut chat = Chat::clone(&before);
        Self {
            runtime: runtime.clone(),
            timestamp: chat.next_timestamp(runtime.host.now()),
            writer: MessageWriter::new(chat.id(), chat.state().stored_count),
            tip: chat.branch.tip,
            live_tokens: Some(LiveTokens {
                first_kept: chat.branch.first_kept,
                tokens: chat.state().live_tokens,
            }),
            is_activity: true,
            indexes_partial_block: false,
            announced_index: None,
            is_checked: true,
            unsequenced: Vec::new(),
            is_tree_changed: false,
            has_new_compaction: false,
            replaced_from: u32::MAX,
            before,
            chat,
            cache,
        }
    }

    pub fn timestamp(&self) -> HlcTimestamp {
        self.timestamp
    }

    pub fn turn_mut(&mut self) -> &mut TurnState {
        &mut self.chat.header.state.turn
    }

    pub fn backfill_mut(&mut self) -> &mut BackfillState {
        &mut self.chat.header.state.backfill
    }

    pub fn calibration_mut(&mut self) -> &mut ModelCalibration {
        &mut self.chat.header.state.calibration
    }

    /// Makes prompts shorten long tool results before the sequence number `end`, and no others.
    pub fn shorten_results_before(&mut self, end: u32) {
        self.chat.header.state.shortened_before = end;
    }

    /// Records that the memory flush has read the messages before the sequence number `end`.
    pub fn mark_flushed_before(&mut self, end: u32) {
        let state = &mut self.chat.header.state;
        state.flushed_before = state.flushed_before.max(end);
    }

    /// Calling this makes the commit rewrite the tree record.
    pub fn tree_mut(&mut self) -> &mut MessageTree {
        self.is_tree_changed = true;
        Rc::make_mut(&mut self.chat.tree)
    }

    /// Stores `message` at `storage_index`, which must be the next index for a new message. The caller updates the tree.
    /// `old` is the replaced record, whose unknown fields are kept.
    pub fn put_message(&mut self, storage_index: u32, message: &Message, old: &JsonValue) -> Result<()> {
        if storage_index < self.writer.stored_count() {
            self.replaced_from =
                self.replaced_from.min(self.before.branch.sequence(storage_index).unwrap_or(u32::MAX));
        }
        self.has_new_compaction |= message.role == Role::Summary;
        self.writer.put(storage_index, message, old, &mut self.runtime.analyzer.borrow_mut())?;
        self.chat.header.state.stored_count = self.writer.next_index();
        Ok(())
    }

    /// Applies `update` to the message at each of `storage_indexes`, and stores the result.
    pub fn update_messages(
        &mut self,
        reader: &BranchReader,
        storage_indexes: &[u32],
        update: &dyn Fn(&mut Message),
    ) -> Result<()> {
        for (storage_index, record) in storage_indexes.iter().zip(reader.records(storage_indexes)?) {
            let Some(mut message) = Message::from_record(&record) else { continue };
            update(&mut message);
            message.check_size()?;
            self.put_message(
                *storage_index,
                &message,
                &if message.parts.is_empty() { JsonValue::default() } else { record },
            )?;
        }
        Ok(())
    }

    /// Appends `message` to the active branch. Returns its storage index.
    pub fn push_message(&mut self, message: Message) -> Result<u32> {
        self.push_counted_message(self.runtime.count_message(0, message))
    }

    pub fn push_counted_message(&mut self, mut counted: SharedMessage) -> Result<u32> {
        let storage_index = self.writer.next_index();
        self.add_live_tokens(counted.tokens(0));
        let message = &mut Rc::make_mut(&mut counted).message;
        let state = &mut self.chat.header.state;
        message.merge_metadata.parent = state.tip.replace(message.merge_metadata.uid);
        message.merge_metadata.added_at = self.timestamp;
        message.merge_metadata.rank = self.chat.tree.child_count(self.tip);
        state.last_added_at = self.timestamp;
        state.turn.take_answered_index();
        self.is_tree_changed |=
            !Rc::make_mut(&mut self.chat.tree).add_message(self.tip.replace(storage_index), self.timestamp);

        self.store_new_message(storage_index, counted)
    }

    /// Adds a replicated message, with its own timestamps, as the only child of `parent`. Returns its storage index.
    pub fn push_remote_message(&mut self, parent: u32, counted: SharedMessage) -> Result<u32> {
        let storage_index = self.writer.next_index();
        let added = counted.message.merge_metadata.added_at.to_recency();
        let tree = Rc::make_mut(&mut self.chat.tree);
        let run = tree.runs.last().filter(|run| run.end == storage_index && parent + 1 == storage_index);
        let latest = run.map_or(added, |run| run.last_added_at.max(added));
        self.is_tree_changed |= !tree.add_message(Some(parent), latest);
        self.chat.header.state.last_added_at = latest;
        self.chat.header.clock = self.chat.header.clock.max(added);
        self.tip = self.tip.filter(|tip| *tip == parent).map(|_| storage_index);
        if self.tip.is_some() {
            self.add_live_tokens(counted.tokens(0));
        } else {
            self.invalidate_token_count();
        }
        self.store_new_message(storage_index, counted)
    }

    fn add_live_tokens(&mut self, tokens: u32) {
        if let Some(live) = &mut self.live_tokens {
            live.tokens = live.tokens.saturating_add(tokens);
        }
    }

    /// Stores a message at the next storage index, and caches it.
    pub fn store_new_message(&mut self, storage_index: u32, counted: SharedMessage) -> Result<u32> {
        self.put_message(storage_index, &counted.message, &JsonValue::default())?;
        if self.unsequenced.len() == MAX_CACHED_MESSAGES {
            self.unsequenced.drain(..MAX_CACHED_MESSAGES - BATCH_SIZE as usize);
        }
        if !counted.message.has_unloaded_files() {
            self.unsequenced.push((storage_index, counted));
        }
        Ok(storage_index)
    }

    /// Adds a summary of the messages up to `last_summarized`, or a hard trim if that is `None`. Returns its storage index.
    pub fn push_compaction(
        &mut self,
        message: &mut Message,
        last_summarized: Option<&SharedMessage>,
        last_skipped: Option<&SharedMessage>,
        last_compacted: &SharedMessage,
    ) -> Result<u32> {
        let branch = self.before.branch.clone();
        let storage_index = self.writer.next_index();
        let storage_index_of =
            |counted: &SharedMessage| branch.storage_index(counted.sequence).ok_or_else(conflict_error);
        let compaction = CompactionNode {
            storage_index,
            kind: if last_summarized.is_some() { CompactionKind::Summary } else { CompactionKind::Trim },
            id: message.id.clone(),
            after: self.tip.ok_or_else(conflict_error)?,
            last_summarized: storage_index_of(last_summarized.unwrap_or(last_compacted))?,
            last_compacted: storage_index_of(last_compacted)?,
            last_skipped: last_skipped.map(storage_index_of).transpose()?,
            timestamp: self.timestamp,
        };
        let metadata = &mut message.merge_metadata;
        metadata.parent = self.chat.state().tip;
        metadata.added_at = self.timestamp;
        metadata.last_summarized = last_summarized.map(|last| last.message.merge_metadata.uid);
        metadata.last_compacted = Some(last_compacted.message.merge_metadata.uid);
        metadata.last_skipped = last_skipped.map(|last| last.message.merge_metadata.uid);
        metadata.revisions_hash = self.chat.tree.hash_revisions(compaction.last_summarized);
        metadata.summarized_count =
            last_summarized.map_or(0, |last| branch.message_count_before(last.sequence + 1));
        let tree = self.tree_mut();
        tree.compactions.push(compaction);
        tree.stored_count += 1;
        self.store_new_message(storage_index, self.runtime.count_message(0, message.clone()))
    }

    /// Replaces the message that was added last, with values that are known only after `derive_state`.
    pub fn rewrite_last_message(&mut self, storage_index: u32, message: &Message) -> Result<()> {
        self.cache.retain_range(0..self.chat.branch.sequence(storage_index).unwrap_or(u32::MAX));
        self.store_new_message(storage_index, self.runtime.count_message(0, message.clone())).map(drop)
    }

    /// Makes the next message a new alternative after `parent`.
    pub fn branch_after(&mut self, parent: Option<&SharedMessage>) {
        self.tip = parent.and_then(|parent| self.before.branch.storage_index(parent.sequence));
        self.chat.header.state.tip = parent.map(|parent| parent.message.merge_metadata.uid);
        self.leave_branch();
    }

    /// Caches the token count of a long branch, so that switching back to it does not count it again.
    pub fn leave_branch(&mut self) {
        let before = self.before.clone();
        if self.live_tokens.take().is_some() && before.branch.uncompacted_count() > BATCH_SIZE {
            self.tree_mut().cache_token_count(to_cached_count(&before, before.state().live_tokens));
        }
    }

    /// Ends the running turn. If it stored no reply, the branch again extends past the answered message.
    pub fn end_turn(&mut self) {
        self.turn_mut().end();
        if self.turn_mut().take_answered_index().is_some() {
            self.live_tokens = None;
        }
    }

    /// Makes `derive_state` count the uncompacted messages again.
    pub fn invalidate_token_count(&mut self) {
        self.live_tokens = None;
    }

    /// Subtracts the `tokens` of the newly compacted messages before `first_kept`, which avoids counting the others.
    pub fn deduct_compacted_tokens(&mut self, first_kept: u32, tokens: u32) {
        self.live_tokens = self
            .live_tokens
            .map(|live| LiveTokens { first_kept, tokens: live.tokens.saturating_sub(tokens) });
    }

    /// Replaces the tree with the result of a merge or a rebuild.
    pub fn replace_tree(&mut self, tree: MessageTree) {
        *self.tree_mut() = tree;
        self.turn_mut().take_answered_index();
        self.replaced_from = 0;
        self.live_tokens = None;
    }

    /// Returns the first sequence number that the write changes, or `None` if it only appends messages.
    pub fn first_changed_sequence(&self) -> Option<u32> {
        let old = &self.before.branch;
        let new = &self.chat.branch;
        let shared = Some(old.shared_prefix_length(new)).filter(|shared| *shared < old.end);
        let is_compaction_changed = old.first_kept != new.first_kept || old.summaries != new.summaries;
        let same = old.summaries.iter().zip(&new.summaries).take_while(|(old, new)| old == new).last();
        let first_recompacted = is_compaction_changed
            .then(|| same.map_or(0, |(summary, _)| summary.covered_end.min(summary.sequence)));
        // A later summary changes the compaction status of skipped messages at any sequence number.
        let skipped_end = |branch: &ActiveBranch| branch.summary().map_or(0, |summary| summary.skipped_end);
        let first_backfilled = (skipped_end(old) != skipped_end(new)).then_some(0);
        [shared, first_recompacted, first_backfilled, Some(self.replaced_from)]
            .into_iter()
            .flatten()
            .min()
            .filter(|from| *from < u32::MAX)
    }

    /// Writes the records and updates `stored`, the current chat. Call `derive_state` first. Returns true if the tree changed.
    pub fn write_records(&self, transaction: &Transaction, stored: &mut Chat) -> Result<bool> {
        if stored.state().version != self.before.state().version {
            return Err(conflict_error());
        }
        if stored.header.metadata_updated_at != self.before.header.metadata_updated_at {
            self.cache.retain_range(0..0);
            if self.writer.is_outdated(transaction)? {
                return Err(conflict_error().with_retry_action(RetryAction::RebuildWrite));
            }
        }
        self.writer.commit(
            transaction,
            self.indexes_partial_block,
            &mut stored.header,
            &mut self.runtime.analyzer.borrow_mut(),
        )?;
        // A rebuild does not know which quotes are stored.
        if self.chat.state().quotes_hash != stored.state().quotes_hash || !self.is_checked {
            quotes::write(transaction, self.chat.id(), &self.chat.quotes)?;
        }
        stored.quotes = self.chat.quotes.clone();
        let header = &mut stored.header;
        let mut state = self.chat.state().clone();
        state.version = self.runtime.new_uid();
        if self.first_changed_sequence().is_some()
            || state.shortened_before != self.before.state().shortened_before
        {
            state.epoch = state.version;
            state.calibration.reset_usage();
        }
        header.state = state;
        header.clock = header.clock.max(self.chat.header.clock);
        if self.is_activity {
            header.updated_at = header.updated_at.max(self.runtime.monotonic_now());
        }
        stored.tree = self.chat.tree.clone();
        stored.branch = self.chat.branch.clone();
        Ok(self.is_tree_changed)
    }

    /// Returns the cache for after the commit: the uncompacted messages, and at least half a batch.
    pub fn into_cache(self) -> MessageCache {
        let branch = &self.chat.branch;
        let first = branch
            .first_kept
            .min(branch.end.saturating_sub(BATCH_SIZE / 2))
            .max(branch.end.saturating_sub(2 * MAX_CACHED_MESSAGES as u32));
        self.cache.retain_range(first..branch.end);
        self.cache
    }
}

fn to_cached_count(chat: &Chat, tokens: u32) -> CachedTokenCount {
    let branch = &chat.branch;
    CachedTokenCount {
        tip: branch.tip.unwrap_or(0),
        first_kept: branch.first_kept,
        end: branch.end,
        shortened_before: chat.state().shortened_before,
        tokens,
    }
}

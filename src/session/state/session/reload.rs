//! Reads a session's chat, and loads the commits of other tabs.

use std::rc::Rc;

use super::Session;
use crate::{
    context::tokens::token_count,
    history::Chat,
    model::{Event, MessageView, Result, RetryAction, Uid},
    ports::{LocalBoxFuture, Transaction, TransactionFn, TransactionFuture, retry_on_conflict},
    session::{
        branch::{
            reader::{BranchReader, IdHashCache, MessageCache},
            resolve_quotes,
        },
        merge::rebuild::rebuild_chat,
        state::snapshot_publisher::{HistoryDelta, SnapshotUpdate},
        transaction,
    },
    store::{
        chats::{self, LoadedChat},
        message_reader,
    },
};

type BranchReadFn<'a> = dyn Fn(&BranchReader) -> Result<()> + 'a;

impl Session {
    pub(super) fn with_reader<T>(
        &self,
        transaction: &Transaction,
        function: impl FnOnce(&BranchReader) -> T,
    ) -> T {
        let chat = self.chat();
        let cache = self.cache.borrow().clone();
        let id_hashes = self.id_hashes.borrow().clone();
        function(&BranchReader {
            runtime: &self.runtime,
            records: transaction,
            chat: &chat,
            cache: &cache,
            id_hashes: &id_hashes,
            expected: Some(&chat.header),
            writer: None,
        })
    }

    /// Runs `function` in a read transaction. If another tab has changed the history, refreshes and runs it again.
    pub fn read_branch<'a, T: 'static>(
        &'a self,
        function: impl Fn(&BranchReader) -> Result<T> + 'a,
    ) -> TransactionFuture<'a, T> {
        TransactionFuture::new(|output| {
            self.read_branch_with(Box::new(move |reader| output.set(function(reader))))
        })
    }

    fn read_branch_with<'a>(&'a self, function: Box<BranchReadFn<'a>>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(retry_on_conflict(async move |is_retry| {
            if is_retry {
                self.refresh().await?;
            }
            self.read_with_repair(&|transaction| self.with_reader(transaction, &*function)).await
        }))
    }

    /// Requests one rebuild that removes lost messages from the tree, unless that would move messages during a job.
    pub fn check_losses(&self, chat: &Chat, has_losses: bool) -> Result<()> {
        let is_idle = !chat.state().turn.is_running() && !self.jobs.has_running_job();
        if has_losses && is_idle && !self.has_tried_repair.get() {
            return Err(
                chats::corrupt_chat_error(&self.id).with_retry_action(RetryAction::RemoveLostMessages)
            );
        }
        Ok(())
    }

    /// Runs a read transaction. If `check_losses` fails in it, repairs the chat and runs it again.
    fn read_with_repair<'a>(&'a self, function: &'a TransactionFn<'a>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match transaction::transact(&self.runtime, false, Box::new(function)).await {
                Err(error) if error.retry_action == Some(RetryAction::RemoveLostMessages) => {
                    self.has_tried_repair.set(true);
                    // The read also succeeds without the repair, which fails on a full disk.
                    rebuild_chat(&self.runtime, &self.id).await.ok();
                    transaction::transact(&self.runtime, false, Box::new(function)).await
                }
                result => result,
            }
        })
    }

    /// Loads the commits of other tabs.
    pub fn refresh(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let _guard = self.io_mutex.lock().await;
            self.reload().await
        })
    }

    pub(super) fn reload(&self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let found = TransactionFuture::new(|output| {
                Box::pin(async move {
                    self.read_with_repair(&|transaction| output.set(self.read_stored(transaction))).await
                })
            })
            .await?;
            let (stored, update) = found.ok_or_else(|| self.mark_deleted())?;
            self.apply_loaded_chat(stored, update);
            Ok(())
        })
    }

    fn read_stored(&self, transaction: &Transaction) -> Result<Option<(LoadedChat, Option<SnapshotUpdate>)>> {
        let known = Some(self.chat()).filter(|chat| chat.header.revision != Uid::default());
        chats::prefetch(transaction, &self.id);
        if known.is_none() && self.publisher.is_some() {
            message_reader::prefetch_newest(transaction, &self.id);
        }
        let stored = chats::load(transaction, &self.id, known.as_deref())?;
        let is_same_instance = |stored: &LoadedChat| {
            known.as_ref().is_none_or(|known| known.header.instance == stored.chat.header.instance)
        };
        let Some(mut stored) = stored.filter(is_same_instance) else { return Ok(None) };
        let chat = &stored.chat;
        let same_quotes =
            known.as_ref().filter(|known| known.state().quotes_hash == chat.state().quotes_hash);
        let same_quotes = same_quotes.map(|known| known.quotes.clone());
        let has_new_metadata = known
            .as_ref()
            .is_some_and(|known| known.header.metadata_updated_at != chat.header.metadata_updated_at);
        let delta = known.filter(|known| known.state().version != chat.state().version).map(|known| {
            if known.state().epoch == chat.state().epoch {
                HistoryDelta::Added(known.branch.end)
            } else {
                HistoryDelta::Changed(0)
            }
        });
        let delta = if has_new_metadata { Some(HistoryDelta::Changed(0)) } else { delta };
        let reader = BranchReader {
            runtime: &self.runtime,
            records: transaction,
            chat,
            cache: &MessageCache::default(),
            id_hashes: &IdHashCache::default(),
            expected: None,
            writer: None,
        };
        let quotes = same_quotes.map_or_else(|| resolve_quotes::load_quotes(&reader).map(Rc::new), Ok);
        let update =
            self.publisher.as_ref().map_or(Ok(None), |publisher| publisher.read_update(&reader, delta))?;
        self.check_losses(chat, update.as_ref().is_some_and(|update| update.has_losses))?;
        stored.chat.quotes = quotes?;
        Ok(Some((stored, update)))
    }

    fn apply_loaded_chat(&self, LoadedChat { chat, pending }: LoadedChat, update: Option<SnapshotUpdate>) {
        let before = self.chat();
        let old = before.state();
        let new = chat.state();
        if old.version != new.version {
            self.jobs.record_remote_change(old.turn.is_running());
            self.cache.take();
            if before.header.revision != Uid::default()
                && old.calibration.last_usage != new.calibration.last_usage
            {
                self.is_usage_fresh.set(true);
            }
        }
        if before.header.revision != chat.header.revision {
            self.cached_header.take();
        }
        self.set_chat(chat);
        self.publish_update(update, None);
        self.pending.replace_stored(pending);
        let checkpoint = self.pending.checkpoint().map(|checkpoint| self.reply_view(&checkpoint.message));
        if self.jobs.activity().is_none() && (checkpoint.is_some() || !self.chat().state().turn.is_running())
        {
            self.emit(&Event::Checkpoint { message: checkpoint });
        }
        self.publish_status();
    }

    pub(super) fn set_chat(&self, mut chat: Chat) {
        let before = self.chat();
        let is_first = before.header.revision == Uid::default();
        if !is_first && chat.state().version == before.state().version {
            // The running job may have updated the state in memory since it was stored.
            chat.header.state = before.state().clone();
        }
        if is_first || chat.settings() != before.settings() {
            self.system_tokens.set(token_count::count_block_tokens(&chat.settings().system, &|text| {
                self.count_tokens(text)
            }));
            self.emit(&Event::Settings { settings: chat.settings() });
        }
        if chat.header.metadata_updated_at != before.header.metadata_updated_at {
            self.cache.take();
        }
        self.chat.replace(Rc::new(chat));
    }

    pub(super) fn publish_update(&self, update: Option<SnapshotUpdate>, announced: Option<MessageView>) {
        if let Some((publisher, update)) = self.publisher.as_ref().zip(update) {
            publisher.publish_update(update, announced, &|event| self.emit(event));
        }
    }

    /// Prepends one page to the snapshot, or all pages back to the sequence number `through`.
    pub async fn load_earlier(&self, through: Option<u32>) -> Result<()> {
        let Some(publisher) = &self.publisher else { return Ok(()) };
        let _guard = self.io_mutex.lock().await;
        let read = |reader: &BranchReader| publisher.read_earlier(reader, through);
        let page = retry_on_conflict(async |is_retry| {
            if is_retry {
                self.reload().await?;
            }
            self.runtime.read(|transaction| self.with_reader(transaction, read)).await
        })
        .await?;
        if let Some(page) = page {
            publisher.publish_earlier(page, &|event| self.emit(event));
        }
        Ok(())
    }
}

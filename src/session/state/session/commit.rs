//! Commits a session's writes, and publishes them to the app.

use std::rc::Rc;

use super::{HeaderUpdate, Session, turn_recovered_error};
use crate::{
    history::Chat,
    model::{MessageView, Result, Usage, retryable_conflict},
    ports::{LocalBoxFuture, Transaction, TransactionFuture, retry_on_conflict},
    session::{
        branch::{
            pages::read_views,
            reader::{BranchReader, MessageCache},
            write::HistoryWrite,
        },
        runtime::SaveMode,
        state::snapshot_publisher::HistoryDelta,
        transaction,
    },
    store::chats::{self, CachedHeader},
};

/// The session's state after a transaction commits.
struct CommittedState {
    chat: Chat,
    cached_header: Option<CachedHeader>,
    stored_usage: Usage,
}

/// The chat-level records that a write stores.
#[derive(Clone, Copy, PartialEq)]
enum WriteScope {
    None,
    Header,
    HeaderAndTree,
}

type WriteFn<'a> = dyn Fn(&Transaction, &mut Chat) -> Result<WriteScope> + 'a;
type UpdateFn<'a> = dyn Fn(&Transaction, &mut Chat) -> Result<()> + 'a;

impl Session {
    /// Runs a write transaction that does not change the header.
    pub fn write_without_header<'a>(
        &'a self,
        function: &'a dyn Fn(&Transaction) -> Result<()>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let _guard = self.io_mutex.lock().await;
            self.write(&|transaction, _| function(transaction).map(|()| WriteScope::None)).await
        })
    }

    /// Changes the header or the settings record, and returns the result of `update`.
    pub fn update_header<'a, T: 'static>(&'a self, update: HeaderUpdate<'a, T>) -> TransactionFuture<'a, T> {
        TransactionFuture::new(|output| {
            self.commit_header(Box::new(move |transaction, chat| output.set(update(transaction, chat))))
        })
    }

    fn commit_header<'a>(&'a self, update: Box<UpdateFn<'a>>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let _guard = self.io_mutex.lock().await;
            self.write(&|transaction, chat| update(transaction, chat).map(|()| WriteScope::Header)).await?;
            self.publish_status();
            Ok(())
        })
    }

    /// Changes a message outside the job queue. `update` returns the changed message.
    pub async fn update_message_metadata(
        &self,
        update: HeaderUpdate<'_, MessageView>,
    ) -> Result<MessageView> {
        let _guard = self.io_mutex.lock().await;
        let message = TransactionFuture::new(|output| {
            Box::pin(async move {
                self.write(&|transaction, chat| {
                    output.set(update(transaction, chat)).map(|()| WriteScope::Header)
                })
                .await
            })
        })
        .await?;
        self.publish_commit(HistoryDelta::Changed(message.sequence), None).await;
        Ok(message)
    }

    /// Stores the usage of requests that caused no other write. If this fails, the next write stores it.
    pub async fn store_usage(&self) {
        if self.unsaved_usage.get() != Usage::default() {
            self.update_header(&|_, _| Ok(())).await.ok();
        }
    }

    /// Only the running job may call this.
    pub fn begin_write(&self) -> HistoryWrite {
        HistoryWrite::new(&self.runtime, self.chat(), MessageCache::clone(&self.cache.borrow()))
    }

    pub fn commit(&self, write: HistoryWrite) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move { self.commit_with(write, &|_, _| Ok(()), &|| ()).await })
    }

    /// Commits `write` and `update` in one transaction. `on_commit` runs after it, before any event is published.
    pub fn commit_with<'a, T: 'static>(
        &'a self,
        write: HistoryWrite,
        update: HeaderUpdate<'a, T>,
        on_commit: &'a dyn Fn(),
    ) -> TransactionFuture<'a, T> {
        TransactionFuture::new(|output| {
            self.commit_history(
                write,
                Box::new(move |transaction, chat| output.set(update(transaction, chat))),
                on_commit,
            )
        })
    }

    fn commit_history<'a>(
        &'a self,
        mut write: HistoryWrite,
        update: Box<UpdateFn<'a>>,
        on_commit: &'a dyn Fn(),
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            write.derive_state().await?;
            let _guard = self.io_mutex.lock().await;
            let delta = write
                .first_changed_sequence()
                .map_or(HistoryDelta::Added(self.chat().branch.end), HistoryDelta::Changed);
            let function = |transaction: &Transaction, chat: &mut Chat| {
                if self.jobs.has_conflict() {
                    return Err(turn_recovered_error());
                }
                let is_tree_changed = write.write_records(transaction, chat)?;
                let scope = if is_tree_changed { WriteScope::HeaderAndTree } else { WriteScope::Header };
                update(transaction, chat)?;
                Ok(scope)
            };
            self.write(&function).await?;
            let announced = write.announced_index;
            self.cache.replace(Rc::new(write.into_cache()));
            on_commit();
            self.publish_commit(delta, announced).await;
            self.publish_status();
            Ok(())
        })
    }

    async fn publish_commit(&self, delta: HistoryDelta, announced: Option<u32>) {
        let Some(publisher) = &self.publisher else { return };
        let read = |reader: &BranchReader| {
            let announced = Vec::from_iter(
                announced.and_then(|storage_index| reader.chat.branch.sequence(storage_index)),
            );
            Ok((publisher.read_update(reader, Some(delta))?, read_views(reader, &announced)?.pop()))
        };
        match self.runtime.read(|transaction| self.with_reader(transaction, read)).await {
            Ok((update, announced)) => self.publish_update(update, announced),
            // The commit succeeded, so a failure to read it back does not fail the operation.
            Err(error) => {
                publisher.mark_stale();
                if error.retry_action.is_none() {
                    self.emit_error(&error);
                }
            }
        }
    }

    /// Runs `function` in a transaction that checks the header's revision. The caller holds `io_mutex`.
    fn write<'a>(&'a self, function: &'a WriteFn<'a>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(retry_on_conflict(async move |is_retry| {
            if is_retry {
                self.reload().await?;
            }
            if self.deleted.is_cancelled() {
                return Err(self.deleted_error());
            }
            let committed =
                transaction::write(&self.runtime, |transaction| self.write_records(transaction, function))
                    .await?;
            if let Some(CommittedState { chat, cached_header, stored_usage }) = committed {
                self.cached_header.replace(cached_header);
                self.unsaved_usage.set(self.unsaved_usage.get().minus(stored_usage));
                self.set_chat(chat);
                self.emit_committed();
            }
            Ok(())
        }))
    }

    fn write_records(&self, transaction: &Transaction, function: &WriteFn) -> Result<Option<CommittedState>> {
        let previous = self.chat();
        if let Some(cached_header) = &*self.cached_header.borrow() {
            cached_header.assume(transaction, &self.id);
        }
        if !chats::is_current(transaction, &previous.header, true)? {
            return Err(retryable_conflict());
        }
        let mut chat = Chat::clone(&previous);
        let stored_usage = self.unsaved_usage.get();
        let scope = function(transaction, &mut chat)?;
        if scope == WriteScope::None {
            return Ok(None);
        }
        chat.header.usage = chat.header.usage.plus(stored_usage);
        let is_tree_changed = scope == WriteScope::HeaderAndTree;
        self.runtime.save_chat(
            transaction,
            &mut chat,
            SaveMode::Update { previous: &previous, is_tree_changed },
        )?;
        Ok(Some(CommittedState { chat, cached_header: CachedHeader::last(transaction), stored_usage }))
    }
}

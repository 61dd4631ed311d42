//! Merges the changes that are ready and stores the rest, in one transaction.

use std::rc::Rc;

use super::{
    change_key,
    delete_chat::apply_remote_deletion,
    incoming_change::IncomingChange,
    local_state::{LocalSyncState, SyncScope},
    merge_global_notes::{NoteSender, merge_incoming_global_notes},
    merge_messages::MessageMerge,
    merge_metadata::MetadataChanges,
    pending_writes::PendingWrites,
    redaction::{redact_header, redact_stored_notes},
    resolve_dependencies::ApplyPlan,
};
use crate::{
    history::Chat,
    model::{ApplyResult, Event, Result},
    ports::{CancellationToken, LocalBoxFuture, Transaction},
    session::{branch::write::HistoryWrite, registry::SessionRegistry, state::session::Session},
    store::notes,
};

const CORRUPT_FILE_MESSAGE: &str = "A file of the message is damaged, and was replaced with a note.";

pub struct ApplyCommit<'a> {
    pub registry: &'a SessionRegistry,
    pub scope: SyncScope<'a>,
    pub local: &'a LocalSyncState,
    pub changes: &'a [IncomingChange],
    pub plan: &'a ApplyPlan,
    pub cancellation: &'a CancellationToken,
}

impl ApplyCommit<'_> {
    /// `locked` is the chat's session, if this device has the chat.
    pub async fn run(&self, locked: Option<Rc<Session>>, result: &mut ApplyResult) -> Result<()> {
        let Self { scope: scope @ SyncScope { runtime, id, database_id }, local, changes, plan, .. } = *self;
        let pending = PendingWrites::collect(scope, local, changes, plan).await;
        let metadata = MetadataChanges::collect(self.registry, local.chat.as_deref(), changes, plan)?;
        if id.is_empty() && !metadata.notes.is_empty() {
            merge_incoming_global_notes(
                runtime,
                &metadata.notes,
                Some(NoteSender { database_id, source_chats: &metadata.source_chats }),
            )
            .await?;
        }
        let Some(session) = self.get_or_create_session(locked, &metadata)? else {
            return pending.commit_alone().await;
        };
        let tombstone = &plan.tombstones.chat;
        let is_deletion = local.chat.is_some()
            && *tombstone != local.state.tombstone
            && tombstone.applies_to(local.state.incarnations.imported_at);
        if is_deletion {
            self.redact_stored_chat(&session).await?;
        }
        let mut merge = MessageMerge::read(scope, local, changes, plan).await?;
        let write = merge.build_write(&session, self.cancellation).await?;
        let had_messages = session.chat().state().message_count > 0;
        if write.is_none() && local.chat.is_some() && !metadata.may_change(&session.chat())? {
            pending.commit_alone().await?;
        } else {
            commit_merge(&session, write, &metadata, &pending).await?;
        }
        for name in &merge.corrupt {
            result.record_skipped(change_key::to_key(id, name), CORRUPT_FILE_MESSAGE);
        }
        let chat = session.chat();
        if self.is_emptied_by_deletion(&chat, had_messages).await? {
            return apply_remote_deletion(
                self.registry,
                scope,
                Some(chat.header.instance),
                Some(chat.state().version),
            )
            .await;
        }
        if plan.has_survivors || is_deletion && plan.incarnations.is_deleted_after(&local.state.incarnations)
        {
            runtime.host.emit(id, &Event::SurvivedDeletion);
        } else if merge.has_diverged {
            runtime.host.emit(id, &Event::Diverged);
        }
        Ok(())
    }

    /// Returns `None` until the chat's header has arrived. Content that survives a deletion needs no header.
    fn get_or_create_session(
        &self,
        locked: Option<Rc<Session>>,
        metadata: &MetadataChanges,
    ) -> Result<Option<Rc<Session>>> {
        if locked.is_some() {
            return Ok(locked);
        }
        let SyncScope { runtime, id, .. } = self.scope;
        let mut chat = metadata.create_chat(self.registry)?;
        if chat.is_none() && self.plan.has_survivors {
            let now = runtime.host.now().floor();
            chat.insert(self.registry.create_chat(id, now)).header.updated_at = now;
        }
        Ok(chat.map(|chat| Session::new(runtime, chat, false)))
    }

    /// It is idempotent, and commits before the tombstone is stored as applied.
    async fn redact_stored_chat(&self, session: &Session) -> Result<()> {
        let SyncScope { runtime, id, .. } = self.scope;
        let tombstone = &self.plan.tombstones.chat;
        let redact = &|transaction: &Transaction, chat: &mut Chat| {
            let notes = redact_stored_notes(transaction, id, tombstone)?;
            redact_header(runtime, chat, tombstone, self.plan.is_restarted().then(|| runtime.host.now()))?;
            Ok(notes)
        };
        let notes = session.update_header(redact).await?;
        notes.emit_events(runtime);
        Ok(())
    }

    /// Returns true if the chat was started before a deletion, and has no message and no note left.
    async fn is_emptied_by_deletion(&self, Chat { tree, .. }: &Chat, had_messages: bool) -> Result<bool> {
        let SyncScope { runtime, id, .. } = self.scope;
        let incarnations = &self.plan.incarnations;
        if tree.runs.iter().any(|run| tree.find_first_undeleted(run).is_some()) {
            return Ok(false);
        }
        if !incarnations.is_deleted_after(incarnations) {
            return Ok(had_messages && incarnations.has_survived_by(self.local.state.local_incarnation));
        }
        Ok(runtime.read(|transaction| notes::read(transaction, &[Some(id)])).await?.is_empty())
    }
}

fn commit_merge<'a>(
    session: &'a Session,
    write: Option<HistoryWrite>,
    metadata: &'a MetadataChanges,
    pending: &'a PendingWrites,
) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let update = &|transaction: &Transaction, chat: &mut Chat| {
            let written = pending.write(transaction, Some(chat.header.instance));
            chat.header.is_replicated = true;
            let notes = metadata.merge_into(session.runtime(), transaction, chat)?;
            written.map(|()| notes)
        };
        let notes = match write {
            Some(write) => session.commit_with(write, update, &|| ()).await?,
            None => session.update_header(update).await?,
        };
        notes.emit_events(session.runtime());
        Ok(())
    })
}

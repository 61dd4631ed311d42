//! The local state of a chat that applying changes depends on.

use std::rc::Rc;

use super::{
    change_key::ChunkSet,
    incoming_change::IncomingChange,
    storage::{
        change_log, pending_changes,
        sync_state::{self, MessageTombstone, SyncState},
    },
    update_log::update_log,
};
use crate::{
    history::Chat,
    model::{Result, SortedIndex, Uid, conflict_error},
    ports::Transaction,
    session::{runtime::Runtime, transaction},
    store::{chats, database},
};

/// A chat, or the global notes if `id` is empty, in the database `database_id`.
#[derive(Clone, Copy)]
pub struct SyncScope<'a> {
    pub runtime: &'a Rc<Runtime>,
    pub database_id: &'a str,
    pub id: &'a str,
}

#[derive(Default)]
pub struct LocalSyncState {
    pub chat: Option<Rc<Chat>>,
    pub state: SyncState,
    /// The uid of each logged message, by storage index.
    pub uids: Vec<u64>,
    /// The messages that were deleted with a chat that had this id.
    pub tombstones: Vec<MessageTombstone>,
    /// The names of the pending chunks, sorted.
    pub chunks: Vec<String>,
    pub has_pending: bool,
    pub is_due: bool,
}

impl LocalSyncState {
    /// Updates the change log first, so that the sync state covers the whole chat.
    pub async fn read(scope: SyncScope<'_>) -> Result<Self> {
        let SyncScope { runtime, database_id, id } = scope;
        loop {
            match transaction::read(runtime, |transaction| Self::read_if_logged(transaction, scope)).await? {
                Some(local) => return Ok(local),
                None => update_log(runtime, database_id, &[id.into()]).await?,
            }
            runtime.check_open()?;
        }
    }

    fn read_if_logged(
        transaction: &Transaction,
        SyncScope { database_id, id, .. }: SyncScope,
    ) -> Result<Option<Self>> {
        let state = sync_state::load(transaction, id);
        let stored = chats::load(transaction, id, None);
        database::expect_id(transaction, database_id)?;
        let chat = stored?.map(|stored| Rc::new(stored.chat));
        let Some(state) = state? else { return Ok(chat.is_none().then(Self::default)) };
        let markers = change_log::read_dirty_markers(transaction, id, 1);
        let uids = sync_state::read_message_uids(transaction, id);
        let chunks = pending_changes::list_chunk_names(transaction, id);
        let is_due = pending_changes::is_due(transaction, id);
        let tombstones = if state.incarnations.deleted_ids.is_empty() {
            Ok(Vec::new())
        } else {
            sync_state::load_tombstones(transaction, id)
        };
        let has_pending = pending_changes::has_any(transaction, id)?;
        let is_logged = chat.as_ref().is_none_or(|chat| state.instance == Some(chat.header.instance));
        let mut uids = uids?;
        uids.truncate(state.logged_count as usize);
        let local = Self {
            chat,
            state,
            uids,
            tombstones: tombstones?,
            chunks: chunks?,
            has_pending,
            is_due: is_due?,
        };
        Ok((markers?.is_empty() && is_logged).then_some(local))
    }

    /// Applies `modify` to the stored sync state. Fails with a conflict if that has changed since `self` was read.
    pub fn update(
        &self,
        transaction: &Transaction,
        scope: SyncScope,
        modify: &dyn Fn(&mut SyncState),
    ) -> Result<()> {
        let state = sync_state::load(transaction, scope.id);
        database::expect_id(transaction, scope.database_id)?;
        let mut state = state?.unwrap_or_default();
        if (state.revision, &state.incarnations) != (self.state.revision, &self.state.incarnations) {
            return Err(conflict_error());
        }
        modify(&mut state);
        state.revision = scope.runtime.new_uid();
        if state.incarnations != self.state.incarnations
            || state.tombstone != self.state.tombstone
            || state.logged_count < self.state.logged_count
        {
            change_log::mark_dirty(&mut transaction.batch(), scope.id, None);
        }
        sync_state::save(transaction, scope.id, &state)
    }

    pub fn has_all_chunks(&self, chunks: &ChunkSet) -> bool {
        let following = &self.chunks[self.chunks.partition_point(|name| *name < chunks.prefix)..];
        following.iter().take_while(|name| name.starts_with(&chunks.prefix)).count() >= chunks.count as usize
    }

    /// Returns the storage indexes of the messages that `changes` refer to.
    pub fn index_uids(&self, changes: &[IncomingChange]) -> MessageUidIndex {
        let mut requested: Vec<u64> = Vec::new();
        for change in changes {
            let metadata = change.as_message().map(|incoming| incoming.metadata).unwrap_or_default();
            let needed = change.envelope.required_revisions.iter().map(|(uid, _)| *uid);
            requested.extend(
                change.uid().into_iter().chain(metadata.get_references()).chain(needed).map(Uid::bits),
            );
        }
        // One scan of a long chat's uids is faster than sorting them.
        let requested = SortedIndex::new(&requested);
        let found = (0..).zip(self.uids.iter().copied()).filter(|(_, uid)| requested.first(*uid).is_some());
        let (storage_indexes, uids): (Vec<u32>, Vec<u64>) = found.unzip();
        MessageUidIndex { uids: SortedIndex::new(&uids), storage_indexes }
    }
}

pub struct MessageUidIndex {
    uids: SortedIndex,
    storage_indexes: Vec<u32>,
}

impl MessageUidIndex {
    pub fn storage_index(&self, uid: Option<Uid>) -> Option<u32> {
        self.uids.first(uid?.bits()).map(|index| self.storage_indexes[index])
    }
}

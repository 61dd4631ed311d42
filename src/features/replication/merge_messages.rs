//! Converts the ready messages into a `HistoryWrite`.

use super::{
    incoming_change::{ChangePayload, IncomingChange},
    local_state::{LocalSyncState, SyncScope},
    reassemble::load_message_with_files,
    resolve_dependencies::{ApplyPlan, ChangeStatus},
};
use crate::{
    history::merge::{IncomingMessages, MergeNode, NodeEdit},
    model::{HlcTimestamp, Message, Result, SortedIndex},
    platform::JsonValue,
    ports::CancellationToken,
    session::{
        branch::{reader::BATCH_SIZE, suspended_turn::decline_calls_before_merge, write::HistoryWrite},
        merge::{merge_history, to_merge_node},
        state::session::Session,
    },
    store::message_reader::MessageReader,
};

pub struct MessageMerge<'a> {
    scope: SyncScope<'a>,
    changes: &'a [IncomingChange],
    plan: &'a ApplyPlan,
    /// Each after its parent.
    incoming: IncomingMessages,
    /// The nodes that `remove_stored_copies` took out of `incoming` because only their metadata is new.
    metadata_updates: Vec<MetadataUpdate>,
    /// The change names of the messages that had a corrupt file.
    pub corrupt: Vec<&'a str>,
    pub has_diverged: bool,
}

struct MetadataUpdate {
    storage_index: u32,
    /// The stored message with the new metadata.
    message: Message,
    node: MergeNode,
}

impl<'a> MessageMerge<'a> {
    pub async fn read(
        scope: SyncScope<'a>,
        local: &LocalSyncState,
        changes: &'a [IncomingChange],
        plan: &'a ApplyPlan,
    ) -> Result<Self> {
        let mut merge = Self {
            scope,
            changes,
            plan,
            incoming: IncomingMessages::default(),
            metadata_updates: Vec::new(),
            corrupt: Vec::new(),
            has_diverged: false,
        };
        let mut time_slicer = scope.runtime.time_slicer();
        for change in plan.messages.iter().map(|index| &changes[*index]) {
            let Some(parsed) = change.as_message() else { continue };
            let (mut message, is_corrupt) =
                load_message_with_files(scope, local, &change.envelope, parsed).await?;
            if is_corrupt {
                merge.corrupt.push(&change.envelope.name);
            }
            scope.runtime.ingest_part_files(&mut message.parts).await?;
            let line = parsed.files.is_empty().then(|| parsed.line.value.clone());
            let mut node = to_merge_node(scope.runtime, &message);
            node.merge_metadata.is_orphan = plan.is_orphan(change);
            if plan.is_deleted_untimed(change.uid()) {
                node.delete();
            }
            merge.incoming.push(message, node, line);
            time_slicer.yield_if_needed().await;
        }
        Ok(merge)
    }

    /// Returns `None` if the history does not change.
    pub async fn build_write(
        &mut self,
        session: &Session,
        cancellation: &CancellationToken,
    ) -> Result<Option<HistoryWrite>> {
        let mut write = session.begin_write();
        write.is_activity = false;
        let is_new = match self.find_append_parents(&write).await? {
            Some(parents) => {
                self.write_metadata_updates(&mut write)?;
                self.append_messages(&mut write, &parents).await?;
                !parents.is_empty() || !self.metadata_updates.is_empty()
            }
            None => self.merge_with_history(&mut write, cancellation).await?,
        };
        decline_calls_before_merge(session, &write).await?;
        Ok(is_new.then_some(write))
    }

    /// Returns the ready branch selections and deletions.
    fn list_edits(&self) -> impl Iterator<Item = &'a IncomingChange> + use<'a> {
        let uid_index = &self.plan.uid_index;
        let ready = self
            .changes
            .iter()
            .zip(&self.plan.statuses)
            .filter(|(_, status)| **status == ChangeStatus::Ready);
        ready.map(|(change, _)| change).filter(|change| match change.payload {
            ChangePayload::Retraction => uid_index.storage_index(change.uid()).is_some(),
            _ => matches!(change.payload, ChangePayload::Selection(_)),
        })
    }

    /// Returns the storage index of each new message's parent if all of them only extend branches. That is the usual
    /// case, and reads no other message.
    async fn find_append_parents(&mut self, write: &HistoryWrite) -> Result<Option<Vec<u32>>> {
        if self.list_edits().next().is_some() || !self.remove_stored_copies(write).await? {
            return Ok(None);
        }
        let tree = &write.chat.tree;
        let first = write.chat.state().stored_count;
        let uids = SortedIndex::new(
            &self.incoming.nodes.iter().map(|node| node.merge_metadata.uid.bits()).collect::<Vec<_>>(),
        );
        let has_several_roots = tree.child_count(None) > 1;
        // Whether a run is a greeting, and whether a deleted message is purged, is known only from the messages.
        let is_branch_end = |storage_index: u32| {
            let is_greeting = |run: usize| has_several_roots && tree.runs[run].last_added_at.is_unset();
            tree.find_run(storage_index).is_some_and(|run| !is_greeting(run))
                && !tree.is_deleted(storage_index)
                && tree.child_count(Some(storage_index)) == 0
        };
        let find_parent = |(index, node): (usize, &MergeNode)| {
            let MergeNode { merge_metadata: metadata, .. } = node;
            let is_plain = node.is_live_message()
                && node.pinned_tokens.is_none()
                && metadata.revised_at == HlcTimestamp::default();
            let is_only = uids.first(metadata.uid.bits()) == Some(index);
            // A restored message may be the parent of a root.
            let may_move_root = metadata.is_orphan || !metadata.imported_at.is_unset() && has_several_roots;
            let parent = metadata.parent.filter(|_| is_plain && is_only && !may_move_root)?;
            match self.plan.uid_index.storage_index(Some(parent)) {
                Some(storage_index) => is_branch_end(storage_index).then_some(storage_index),
                None => uids.first(parent.bits()).map(|index| first + index as u32),
            }
        };
        let parents: Option<Vec<u32>> = self.incoming.nodes.iter().enumerate().map(find_parent).collect();
        Ok(parents.filter(|parents| {
            let parent_index =
                SortedIndex::new(&parents.iter().map(|parent| u64::from(*parent)).collect::<Vec<_>>());
            parents.iter().all(|parent| parent_index.matches(u64::from(*parent)).len() == 1)
        }))
    }

    /// Removes the copies of stored messages and returns true, unless a copy has new data other than its metadata.
    async fn remove_stored_copies(&mut self, write: &HistoryWrite) -> Result<bool> {
        let runtime = self.scope.runtime;
        let id = self.scope.id;
        let count = write.chat.state().stored_count;
        let get_storage_index =
            |node: &MergeNode| self.plan.uid_index.storage_index(Some(node.merge_metadata.uid));
        let known: Vec<&MergeNode> =
            self.incoming.nodes.iter().filter(|node| get_storage_index(node).is_some()).collect();
        let mut metadata_updates = Vec::new();
        for nodes in known.chunks(BATCH_SIZE as usize) {
            let storage_indexes: Vec<u32> = nodes.iter().filter_map(|node| get_storage_index(node)).collect();
            let stored = runtime
                .read(|transaction| MessageReader { transaction, id, count }.messages(&storage_indexes))
                .await?;
            for ((node, storage_index), message) in nodes.iter().zip(storage_indexes).zip(stored) {
                let Some(mut message) = message else { return Ok(false) };
                let has_new_metadata = self.take_newer_metadata(&mut message, node)?;
                if !to_merge_node(runtime, &message).subsumes(node) {
                    return Ok(false);
                }
                if has_new_metadata {
                    metadata_updates.push(MetadataUpdate { storage_index, message, node: (*node).clone() });
                }
            }
        }
        self.incoming.nodes.retain(|node| get_storage_index(node).is_none());
        // Of several updates of one message, the latest must be written last.
        metadata_updates
            .sort_by_cached_key(|update| update.message.merge_metadata.metadata_updated_at.ticks());
        self.metadata_updates = metadata_updates;
        Ok(true)
    }

    /// Copies the metadata of `node` to `stored` and returns true, if it was updated later.
    fn take_newer_metadata(&self, stored: &mut Message, node: &MergeNode) -> Result<bool> {
        let updated_at = node.merge_metadata.metadata_updated_at;
        let is_newer = updated_at.is_explicit() && updated_at > stored.merge_metadata.metadata_updated_at;
        if !is_newer || !stored.is_chat_message() || !node.is_live_message() {
            return Ok(false);
        }
        stored.metadata = self.incoming.contents.load(node.incoming_index.unwrap_or_default())?.metadata;
        stored.merge_metadata.metadata_updated_at = updated_at;
        Ok(true)
    }

    fn write_metadata_updates(&self, write: &mut HistoryWrite) -> Result<()> {
        for MetadataUpdate { storage_index, message, .. } in &self.metadata_updates {
            write.put_message(*storage_index, message, &JsonValue::default())?;
            write.chat.header.clock = write.chat.header.clock.max(message.merge_metadata.metadata_updated_at);
        }
        Ok(())
    }

    async fn append_messages(&self, write: &mut HistoryWrite, parents: &[u32]) -> Result<()> {
        let mut time_slicer = self.scope.runtime.time_slicer();
        write.indexes_partial_block = parents.len() > 1;
        for (node, parent) in self.incoming.nodes.iter().zip(parents) {
            let message = self.incoming.contents.load(node.incoming_index.unwrap_or_default())?;
            write.push_remote_message(*parent, self.scope.runtime.count_message(0, message))?;
            time_slicer.yield_if_needed().await;
        }
        Ok(())
    }

    /// Merges with the whole history, as an import does.
    async fn merge_with_history(
        &mut self,
        write: &mut HistoryWrite,
        cancellation: &CancellationToken,
    ) -> Result<bool> {
        let edits = self.list_edits().filter_map(|change| {
            let edit = match change.payload {
                ChangePayload::Selection(selected_at) => NodeEdit::Select(selected_at),
                _ if change.envelope.deleted_at.is_unset() => NodeEdit::Delete,
                _ => NodeEdit::Purge(change.envelope.deleted_at),
            };
            Some((change.uid()?, edit))
        });
        self.incoming.edits = edits.collect();
        self.incoming.nodes.extend(self.metadata_updates.drain(..).map(|update| update.node));
        let outcome = merge_history(self.scope.runtime, write, &mut self.incoming, cancellation).await?;
        self.has_diverged = outcome.has_diverged;
        Ok(outcome.is_changed)
    }
}

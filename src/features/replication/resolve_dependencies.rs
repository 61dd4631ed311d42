//! Decides which changes can be merged now, and in what order.

use super::{
    change_key::{self, ChunkSet},
    incoming_change::{ChangePayload, IncomingChange, IncomingMessage},
    local_state::{LocalSyncState, MessageUidIndex},
    tombstones::Tombstones,
};
use crate::{
    history::{Incarnations, MessageTree},
    model::{HlcTimestamp, SortedIndex, Uid},
};

#[derive(Clone, Copy, PartialEq)]
pub enum ChangeStatus {
    Ready,
    Pending,
    /// The change has no new data.
    Redundant,
    /// It was deleted with its chat.
    Deleted,
}

pub struct ApplyPlan {
    /// One for each change.
    pub statuses: Vec<ChangeStatus>,
    /// The indexes of the ready messages, each after its parent.
    pub messages: Vec<usize>,
    /// The chat's incarnations after the merge.
    pub incarnations: Incarnations,
    pub uid_index: MessageUidIndex,
    pub tombstones: Tombstones,
    /// The chat was deleted here, and is created again for content that the deletion did not have.
    pub has_survivors: bool,
}

impl ApplyPlan {
    /// Returns true if the chat was started or imported after the last deletion of its id.
    pub fn is_restarted(&self) -> bool {
        !self.incarnations.is_deleted_after(&self.incarnations)
    }

    /// Returns true if 0.2.0 deleted the message here with its chat, and that chat has survived elsewhere.
    pub fn is_deleted_untimed(&self, uid: Option<Uid>) -> bool {
        self.tombstones.get_deleted_at(uid) == Some(HlcTimestamp::default())
            && self.incarnations.has_survived()
    }

    /// Returns true if the message's parent was deleted with the chat, in the sender's copy too.
    pub fn is_orphan(&self, change: &IncomingChange) -> bool {
        change.as_message().is_some_and(|IncomingMessage { metadata, is_summary, .. }| {
            !is_summary
                && (metadata.is_orphan
                    || self.tombstones.deletes(metadata.parent, change.envelope.incarnations.imported_at))
        })
    }
}

struct DependencyResolver<'a> {
    changes: &'a [IncomingChange],
    local: &'a LocalSyncState,
    tree: &'a MessageTree,
    /// The name prefixes of the chunks whose file or text is already stored.
    stored: &'a [String],
    /// The messages that these changes delete.
    deleted: SortedIndex,
    plan: ApplyPlan,
}

fn to_sort_key(uid: Option<Uid>) -> u64 {
    uid.map_or(u64::MAX, Uid::bits)
}

/// `successor` is a new incarnation, for a chat that needs one to survive a deletion.
pub fn plan_changes(
    changes: &[IncomingChange],
    local: &LocalSyncState,
    stored: &[String],
    is_global: bool,
    successor: Uid,
) -> ApplyPlan {
    let mut incarnations = local.state.incarnations.clone();
    let tombstones = Tombstones::collect(local, changes);
    let live_changes =
        || changes.iter().filter(|change| !tombstones.deletes_change(change, &local.state.incarnations));
    for change in live_changes().filter(|change| matches!(change.payload, ChangePayload::Session(_))) {
        incarnations.merge(&change.envelope.incarnations);
    }
    // An app may send a chat's privacy without its header.
    for change in live_changes().filter(|change| matches!(change.payload, ChangePayload::Privacy(_))) {
        if incarnations.overlaps(&change.envelope.incarnations) {
            incarnations.merge(&change.envelope.incarnations);
        }
    }
    let deleted =
        live_changes().filter(|change| change.as_message().is_some_and(|incoming| incoming.is_deleted));
    let deleted = SortedIndex::new(&deleted.map(|change| to_sort_key(change.uid())).collect::<Vec<_>>());
    let uid_index = local.index_uids(changes);
    let mut resolver = DependencyResolver {
        changes,
        local,
        tree: &local.chat.as_ref().map(|chat| chat.tree.clone()).unwrap_or_default(),
        stored,
        deleted,
        plan: ApplyPlan {
            statuses: Vec::new(),
            messages: Vec::new(),
            incarnations,
            uid_index,
            tombstones,
            has_survivors: false,
        },
    };
    resolver.plan.statuses =
        changes.iter().map(|change| resolver.get_initial_status(change, is_global)).collect();
    resolver.link_messages();
    resolver.link_selections_and_summaries();
    if !local.state.incarnations.deleted_at.is_unset() {
        resolver.resolve_survival(successor);
    }
    resolver.plan
}

impl DependencyResolver<'_> {
    fn storage_index(&self, uid: Option<Uid>) -> Option<u32> {
        self.plan.uid_index.storage_index(uid)
    }

    fn is_deleted(&self, uid: Option<Uid>) -> bool {
        let is_deleted =
            self.storage_index(uid).is_some_and(|storage_index| self.tree.is_deleted(storage_index));
        is_deleted && !self.is_purged(uid) || self.deleted.first(to_sort_key(uid)).is_some()
    }

    /// Returns true if the message was deleted with its chat, and no restored copy is stored.
    fn is_purged(&self, uid: Option<Uid>) -> bool {
        self.plan.tombstones.deletes(uid, HlcTimestamp::default())
            && self.storage_index(uid).is_none_or(|storage_index| self.tree.is_deleted(storage_index))
    }

    /// Returns true for a compaction of messages that were deleted with the chat, whose text it may repeat.
    fn summarizes_purged(&self, change: &IncomingChange) -> bool {
        let is_purged = |uid| {
            self.is_purged(Some(uid))
                && self.plan.tombstones.deletes(Some(uid), change.envelope.incarnations.imported_at)
        };
        change
            .as_message()
            .is_some_and(|incoming| incoming.is_summary && incoming.metadata.get_references().any(is_purged))
    }

    /// A copy from before the deletion creates the chat again only if it has a message or a note that survives.
    fn resolve_survival(&mut self, successor: Uid) {
        let ApplyPlan { statuses, messages, incarnations, tombstones, has_survivors, .. } = &mut self.plan;
        let is_content = |change: &IncomingChange| match &change.payload {
            ChangePayload::Message(incoming) => !incoming.is_summary && !incoming.is_deleted,
            ChangePayload::Notes(_) => !tombstones.get_surviving_notes(change).notes.is_empty(),
            _ => false,
        };
        if self.local.chat.is_none() && incarnations.is_deleted_after(incarnations) {
            let ready = self
                .changes
                .iter()
                .zip(statuses.iter_mut())
                .filter(|(_, status)| **status == ChangeStatus::Ready);
            let ready: Vec<_> = ready.collect();
            *has_survivors = ready.iter().any(|(change, _)| is_content(change));
            if !*has_survivors {
                for (change, status) in ready {
                    *status = match &change.payload {
                        ChangePayload::Retraction => continue,
                        ChangePayload::Notes(notes)
                            if notes.notes.is_empty()
                                && !tombstones.get_surviving_notes(change).is_empty() =>
                        {
                            ChangeStatus::Pending
                        }
                        ChangePayload::Session(_) | ChangePayload::Notes(_) => ChangeStatus::Deleted,
                        ChangePayload::Privacy(privacy) if !privacy.is_private() => ChangeStatus::Deleted,
                        _ => ChangeStatus::Pending,
                    };
                }
                messages.clear();
                incarnations.clone_from(&self.local.state.incarnations);
                return;
            }
        }
        incarnations.replace_deleted(successor);
    }

    /// Returns the status of `change`, ignoring the messages that it depends on.
    fn get_initial_status(&self, change: &IncomingChange, is_global: bool) -> ChangeStatus {
        let known = &self.plan.incarnations;
        let remote = &change.envelope.incarnations;
        let uid = change.uid();
        match &change.payload {
            ChangePayload::Retraction if change.get_tombstone().is_some() => {
                if self.plan.tombstones.is_added(uid) { ChangeStatus::Ready } else { ChangeStatus::Redundant }
            }
            // The chat survives in an incarnation that a deletion by 0.2.0 did not know, without the messages that it
            // deleted.
            ChangePayload::Retraction
                if remote.deleted_at.is_unset()
                    && known.is_partly_deleted_by(remote)
                    && self.is_message(change)
                    && !self.is_deleted(uid) =>
            {
                ChangeStatus::Ready
            }
            ChangePayload::Retraction => ChangeStatus::Redundant,
            _ if self.plan.tombstones.deletes_change(change, known) || self.summarizes_purged(change) => {
                ChangeStatus::Deleted
            }
            ChangePayload::Chunk(_) | ChangePayload::Corrupt => ChangeStatus::Redundant,
            // A change waits for its header, unless a deletion may have replaced that.
            _ if !is_global
                && !known.overlaps(remote)
                && !known.is_deleted_after(remote)
                && !known.has_deleted_all(remote) =>
            {
                ChangeStatus::Pending
            }
            ChangePayload::Chunked(chunks)
                if self.is_deleted(uid) || self.stored.contains(&chunks.prefix) =>
            {
                ChangeStatus::Redundant
            }
            ChangePayload::Chunked(_) => ChangeStatus::Pending,
            ChangePayload::Message(incoming) if !self.has_files(incoming) => ChangeStatus::Pending,
            ChangePayload::Selection(timestamp)
                if self
                    .storage_index(uid)
                    .is_some_and(|storage_index| self.tree.selected_at(storage_index) >= *timestamp) =>
            {
                ChangeStatus::Redundant
            }
            _ => ChangeStatus::Ready,
        }
    }

    fn is_message(&self, change: &IncomingChange) -> bool {
        change_key::owner_name(&change.envelope.name) == change.envelope.name
            && self.storage_index(change.uid()).is_some()
    }

    /// Returns true if all file chunks are present, or if a deletion or a newer revision supersedes the message.
    fn has_files(&self, IncomingMessage { metadata, files, .. }: &IncomingMessage) -> bool {
        let is_present =
            |chunks: &ChunkSet| self.local.has_all_chunks(chunks) || self.stored.contains(&chunks.prefix);
        let uid = Some(metadata.uid);
        files.iter().all(is_present)
            || self.is_deleted(uid)
            || self.plan.is_deleted_untimed(uid)
            || self
                .storage_index(uid)
                .is_some_and(|storage_index| self.tree.revised_at(storage_index) > metadata.revised_at)
    }

    /// Orders the ready messages. A new message is pending until its parent is present.
    fn link_messages(&mut self) {
        let mut parents = vec![u64::MAX; self.changes.len()];
        let mut unvisited = Vec::new();
        for (index, change) in self.changes.iter().enumerate().rev() {
            let ready = change
                .as_message()
                .filter(|incoming| !incoming.is_summary && self.plan.statuses[index] == ChangeStatus::Ready);
            let Some(IncomingMessage { metadata, .. }) = ready else { continue };
            if metadata.parent.is_none()
                || self.plan.is_orphan(change)
                || self.storage_index(metadata.parent).or(self.storage_index(Some(metadata.uid))).is_some()
            {
                unvisited.push(index);
            } else {
                parents[index] = to_sort_key(metadata.parent);
                self.plan.statuses[index] = ChangeStatus::Pending;
            }
        }
        let children = SortedIndex::new(&parents);
        while let Some(index) = unvisited.pop() {
            self.plan.messages.push(index);
            for (_, child) in children.matches(to_sort_key(self.changes[index].uid())) {
                if std::mem::replace(&mut self.plan.statuses[*child], ChangeStatus::Ready)
                    == ChangeStatus::Pending
                {
                    unvisited.push(*child);
                }
            }
        }
    }

    /// A branch selection is pending until its message is present, and a new compaction until all that it covers is.
    fn link_selections_and_summaries(&mut self) {
        let linked: Vec<&IncomingMessage> =
            self.plan.messages.iter().filter_map(|index| self.changes[*index].as_message()).collect();
        let uids =
            SortedIndex::new(&linked.iter().map(|incoming| incoming.metadata.uid.bits()).collect::<Vec<_>>());
        for (index, change) in self.changes.iter().enumerate() {
            let is_present = |uid: &Option<Uid>| {
                self.storage_index(*uid).is_some() && !self.is_purged(*uid)
                    || uids.first(to_sort_key(*uid)).is_some()
            };
            let has_revision = |(uid, timestamp): &(Uid, _)| {
                self.storage_index(Some(*uid))
                    .is_some_and(|storage_index| self.tree.revised_at(storage_index) >= *timestamp)
                    || uids
                        .matches(uid.bits())
                        .iter()
                        .any(|(_, index)| linked[*index].metadata.revised_at >= *timestamp)
            };
            let is_linked = match &change.payload {
                _ if self.plan.statuses[index] != ChangeStatus::Ready => continue,
                ChangePayload::Selection(_) => is_present(&change.uid()),
                ChangePayload::Message(summary) if summary.is_summary => {
                    let has_all_chunks = summary.metadata.get_references().all(|uid| is_present(&Some(uid)));
                    let is_linked = summary.is_deleted
                        || is_present(&change.uid())
                        || has_all_chunks && change.envelope.required_revisions.iter().all(has_revision);
                    if is_linked {
                        self.plan.messages.push(index);
                    }
                    is_linked
                }
                _ => true,
            };
            if !is_linked {
                self.plan.statuses[index] = ChangeStatus::Pending;
            }
        }
    }
}

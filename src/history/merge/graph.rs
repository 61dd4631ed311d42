//! All messages of a chat during a merge.

use std::iter::successors;

use super::node::{Completeness, MergeNode};
use crate::{
    history::tree::MessageTree,
    model::{HlcTimestamp, MergeMetadata, SortedIndex, Uid, combine_hashes},
};

/// One node for each stored message, followed by one for each message that the merge adds. Nodes refer to each other
/// by uid.
#[derive(Default)]
pub struct MergeGraph {
    /// By storage index. `None` for a corrupt message.
    nodes: Vec<Option<MergeNode>>,
    /// The nodes before this index were loaded from the store.
    stored_count: u32,
    /// Unsorted, and possibly with duplicates.
    changed_indexes: Vec<u32>,
}

/// Maps a uid to the storage index of the first node that has it.
pub struct UidIndex {
    uids: SortedIndex,
    /// The storage index of each entry of `uids`.
    storage_indexes: Vec<u32>,
}

impl UidIndex {
    pub fn find(&self, uid: Option<Uid>) -> Option<u32> {
        self.uids.first(uid?.bits()).map(|index| self.storage_indexes[index])
    }
}

/// A change to a message that arrives without a copy of the message.
#[derive(Clone, Copy)]
pub enum NodeEdit {
    /// A switch to the message's branch at this time.
    Select(HlcTimestamp),
    Delete,
    /// A deletion of the whole chat at this time.
    Purge(HlcTimestamp),
}

/// Two copies of the message at `index` have different parents.
struct ParentConflict {
    index: u32,
    incoming_parent: Option<Uid>,
    incoming_content_wins: bool,
}

impl MergeGraph {
    /// Adds the node of the next stored message. `tree` is the stored tree, which owns the `selected_at` timestamps.
    pub fn push_stored(&mut self, mut node: Option<MergeNode>, tree: &MessageTree) {
        if let Some(node) = &mut node {
            node.merge_metadata.selected_at = tree.selected_at(self.stored_count);
        }
        self.nodes.push(node);
        self.stored_count += 1;
    }

    pub fn build_uid_index(&self) -> UidIndex {
        let mut uids = Vec::new();
        let mut storage_indexes = Vec::new();
        for (index, node) in self.iter_nodes() {
            uids.push(node.merge_metadata.uid.bits());
            storage_indexes.push(index);
        }
        UidIndex { uids: SortedIndex::new(&uids), storage_indexes }
    }

    pub fn node(&self, index: u32) -> Option<&MergeNode> {
        self.nodes.get(index as usize)?.as_ref()
    }

    pub fn find_node(&self, uids: &UidIndex, uid: Option<Uid>) -> Option<&MergeNode> {
        self.node(uids.find(uid)?)
    }

    /// Includes corrupt messages.
    pub(super) fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// Returns each readable node with its storage index.
    pub(super) fn iter_nodes(&self) -> impl Iterator<Item = (u32, &MergeNode)> {
        (0..).zip(&self.nodes).filter_map(|(index, node)| Some((index, node.as_ref()?)))
    }

    /// Adds the `incoming` nodes with a new uid, and merges each other one with its existing copy. Returns the number of
    /// live messages that were added or restored.
    pub fn merge(&mut self, incoming: Vec<MergeNode>) -> u32 {
        let existing_uids = self.build_uid_index();
        let incoming_uids =
            SortedIndex::new(&incoming.iter().map(|node| node.merge_metadata.uid.bits()).collect::<Vec<_>>());
        let mut added_count = 0;
        let mut conflicts = Vec::new();
        // Further copies of a node that this pass adds, and the losing copies of divergent replies.
        let mut next_pass = Vec::new();
        for (incoming_index, node) in incoming.into_iter().enumerate() {
            let MergeMetadata { uid, parent, .. } = node.merge_metadata;
            let Some(index) = existing_uids.find(Some(uid)) else {
                if incoming_uids.first(uid.bits()) == Some(incoming_index) {
                    added_count += u32::from(node.is_live_message());
                    self.nodes.push(Some(node));
                } else {
                    next_pass.push(node);
                }
                continue;
            };
            let Some(merged) = &mut self.nodes[index as usize] else { continue };
            let existing = merged.clone();
            let incoming_content_wins = merged.merge(&node);
            added_count += u32::from(merged.is_live_message() && !existing.is_live_message());
            if *merged != existing {
                self.changed_indexes.push(index);
            }
            let (winner, loser) = if incoming_content_wins { (&node, &existing) } else { (&existing, &node) };
            if let Some(mut sibling) = loser.split_divergent_reply(winner) {
                sibling.split_from_index.get_or_insert(index);
                next_pass.push(sibling);
            }
            // An export omits the references of an undone compaction.
            let is_undone_compaction = merged.is_compaction() && merged.completeness == Completeness::Deleted;
            if merged.merge_metadata.parent != parent && !is_undone_compaction {
                conflicts.push(ParentConflict { index, incoming_parent: parent, incoming_content_wins });
            }
        }
        if !conflicts.is_empty() {
            let uids = self.build_uid_index();
            for conflict in conflicts {
                self.resolve_parent_conflict(&uids, conflict);
            }
        }
        if !next_pass.is_empty() {
            added_count += self.merge(next_pass);
        }
        added_count
    }

    pub fn apply_edits(&mut self, edits: &[(Uid, NodeEdit)]) {
        if edits.is_empty() {
            return;
        }
        let uids = self.build_uid_index();
        for &(uid, edit) in edits {
            let Some(index) = uids.find(Some(uid)) else { continue };
            self.update_node(index, &|node| match edit {
                NodeEdit::Select(selected_at) => {
                    node.merge_metadata.selected_at = node.merge_metadata.selected_at.max(selected_at);
                }
                NodeEdit::Delete => node.delete(),
                NodeEdit::Purge(deleted_at) => node.purge(deleted_at),
            });
        }
    }

    /// Calls `update` on the node at `index`, and marks the node for writing if that changes it.
    pub(super) fn update_node(&mut self, index: u32, update: &dyn Fn(&mut MergeNode)) {
        let Some(node) = &mut self.nodes[index as usize] else { return };
        let before = node.clone();
        update(node);
        if *node != before {
            self.changed_indexes.push(index);
        }
    }

    /// Returns true if a new message has the parent and the rank of a stored one, which means that two devices added
    /// them concurrently.
    pub fn has_diverged(&self) -> bool {
        let hash_position = |node: &Option<MergeNode>| {
            let node = node.as_ref()?;
            let MergeMetadata { parent, rank, added_at, .. } = node.merge_metadata;
            (node.is_live_message() && added_at.is_explicit())
                .then(|| combine_hashes(parent.unwrap_or_default().bits(), rank.into()))
        };
        let (stored, new) = self.nodes.split_at(self.stored_count as usize);
        let new_positions = SortedIndex::new(&new.iter().filter_map(hash_position).collect::<Vec<_>>());
        stored.iter().filter_map(hash_position).any(|position| new_positions.first(position).is_some())
    }

    /// Returns the storage indexes of the changed and the new nodes, in ascending order.
    pub fn list_indexes_to_write(&self) -> Vec<u32> {
        let mut indexes = self.changed_indexes.clone();
        indexes.retain(|index| *index < self.stored_count);
        indexes.sort_by_cached_key(|index| u64::from(*index));
        indexes.dedup();
        indexes.extend(self.stored_count..self.node_count());
        indexes
    }

    /// Returns the latest timestamp of any node, which the chat's clock must reach.
    pub fn latest_timestamp(&self) -> HlcTimestamp {
        self.iter_nodes().fold(HlcTimestamp::default(), |latest, (_, node)| {
            let metadata = &node.merge_metadata;
            latest
                .max(metadata.added_at.to_recency())
                .max(metadata.edited_at)
                .max(metadata.pinned_at)
                .max(metadata.metadata_updated_at)
                .max(metadata.selected_at.to_recency())
        })
    }

    /// Parents differ where one copy omitted messages: a deleted one in format 1, or the reply before a queued message.
    /// So if one parent descends from the other, the descendant is correct. Otherwise the winning content decides.
    fn resolve_parent_conflict(&mut self, uids: &UidIndex, conflict: ParentConflict) {
        let ParentConflict { index, incoming_parent, incoming_content_wins } = conflict;
        let Some(MergeMetadata { uid, parent, .. }) = self.node(index).map(|node| node.merge_metadata) else {
            return;
        };
        let prefers_incoming = self.is_descendant(uids, incoming_parent, parent)
            || incoming_content_wins && !self.is_descendant(uids, parent, incoming_parent);
        let creates_cycle = || self.is_descendant(uids, incoming_parent, Some(uid));
        if prefers_incoming && !creates_cycle() {
            self.update_node(index, &|node| node.merge_metadata.parent = incoming_parent);
        }
    }

    /// Returns true if `uid` is `ancestor` or descends from it. `None` is the parent of all roots.
    fn is_descendant(&self, uids: &UidIndex, uid: Option<Uid>, ancestor: Option<Uid>) -> bool {
        let Some(ancestor) = ancestor else { return true };
        let chain = successors(uid, |uid| self.find_node(uids, Some(*uid))?.merge_metadata.parent);
        // The limit ends a cycle in corrupt data.
        chain.take(self.nodes.len()).any(|uid| uid == ancestor)
    }
}

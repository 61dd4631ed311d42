//! Derives a `MessageTree` from the parent references in a `MergeGraph`.

use std::iter::successors;

use super::{
    graph::{MergeGraph, UidIndex},
    node::{Completeness, MergeNode},
};
use crate::{
    history::{
        traversal::TreeTraversal,
        tree::{CompactionKind, CompactionNode, MessageRun, MessageTree},
    },
    model::{HlcTimestamp, MergeMetadata},
};

/// Returns the tree of all nodes in `graph`. `stored_tree` locates the messages whose parent is corrupt.
///
/// It also updates `graph`: it empties each summary that may contain deleted or replaced text, and detaches the nodes
/// that refer to a purged message.
pub fn build_tree(graph: &mut MergeGraph, stored_tree: &MessageTree) -> MessageTree {
    let uids = graph.build_uid_index();
    let mut builder = TreeBuilder { graph, uids, stored_tree };
    builder.detach_from_purged();
    let mut tree = builder.build_message_tree();
    let counts_before_run = count_ancestors(&mut tree);
    builder.add_compactions(&mut tree, &counts_before_run);
    tree
}

struct TreeBuilder<'a> {
    graph: &'a mut MergeGraph,
    uids: UidIndex,
    stored_tree: &'a MessageTree,
}

/// A user or assistant message with its parent resolved to a storage index.
struct ResolvedMessage {
    index: u32,
    parent: Option<u32>,
    /// Unset for a greeting.
    added_at: HlcTimestamp,
    selected_at: HlcTimestamp,
}

/// The number of messages in a prefix of a branch.
#[derive(Clone, Copy, Default)]
struct MessageCounts {
    total: u32,
    deleted: u32,
}

impl MessageCounts {
    /// Adds the messages of `run` up to and including the storage index `last`.
    fn add_run_prefix(self, tree: &MessageTree, run: usize, last: u32) -> Self {
        let indexes = tree.runs[run].first..last + 1;
        Self {
            total: self.total + indexes.len() as u32,
            deleted: self.deleted + tree.deleted_within(indexes).len() as u32,
        }
    }
}

impl TreeBuilder<'_> {
    /// Returns the user and assistant messages, deleted or not, with their storage indexes.
    fn iter_messages(&self) -> impl Iterator<Item = (u32, &MergeNode)> {
        self.graph.iter_nodes().filter(|(_, node)| !node.is_compaction())
    }

    /// Marks the children of purged messages as orphans, and purges the compactions that refer to a purged message.
    fn detach_from_purged(&mut self) {
        for index in 0..self.graph.node_count() {
            let Some(node) = self.graph.node(index).filter(|node| !node.merge_metadata.is_purged()) else {
                continue;
            };
            let references = node.merge_metadata.get_references();
            let purged = references
                .filter_map(|uid| Some(self.graph.find_node(&self.uids, Some(uid))?.merge_metadata))
                .find(MergeMetadata::is_purged);
            let Some(purged) = purged else { continue };
            self.graph.update_node(index, &|node| {
                if node.is_compaction() {
                    node.purge(purged.chat_deleted_at);
                } else {
                    node.merge_metadata.is_orphan = true;
                }
            });
        }
    }

    /// Returns the tree without its compactions.
    fn build_message_tree(&self) -> MessageTree {
        let mut tree = MessageTree {
            stored_count: self.graph.node_count(),
            runs: self.build_runs(),
            ..MessageTree::default()
        };
        for (index, node) in self.iter_messages() {
            let metadata = &node.merge_metadata;
            if !node.is_live_message() {
                tree.deleted.push(index);
            }
            if metadata.revised_at.is_explicit() {
                tree.revised.push((index, metadata.revised_at));
            }
            if metadata.is_quote_carrier {
                tree.root = Some(index);
            }
            if let Some(tokens) = node.pinned_tokens {
                tree.pins.push((index, tokens));
            }
        }
        tree
    }

    /// Groups the messages into runs. A run ends before a branch point, and before a message that was switched to.
    fn build_runs(&self) -> Vec<MessageRun> {
        let messages = self.resolve_messages();
        let mut child_counts = vec![0_u8; self.graph.node_count() as usize];
        for parent in messages.iter().filter_map(|message| message.parent) {
            child_counts[parent as usize] = child_counts[parent as usize].saturating_add(1);
        }
        let mut runs: Vec<MessageRun> = Vec::new();
        for ResolvedMessage { index, parent, added_at, selected_at } in messages {
            let continues_run = selected_at.is_unset()
                && parent.is_some_and(|parent| parent + 1 == index && child_counts[parent as usize] == 1);
            match runs.last_mut() {
                Some(run) if continues_run => {
                    run.end += 1;
                    run.last_added_at = run.last_added_at.max(added_at);
                }
                _ => runs.push(MessageRun {
                    first: index,
                    end: index + 1,
                    parent,
                    rank: 0,
                    last_added_at: added_at,
                    selected_at,
                }),
            }
        }
        // One ranking of all runs also orders each group of siblings.
        for (rank, first) in (0..).zip(self.sort_canonically(runs.iter().map(|run| run.first).collect())) {
            let run = runs.partition_point(|run| run.first < first);
            runs[run].rank = rank;
        }
        runs
    }

    fn resolve_messages(&self) -> Vec<ResolvedMessage> {
        let mut messages: Vec<ResolvedMessage> = Vec::new();
        // A greeting is an assistant message before the first user message. An app adds it without the user, so it must
        // not make its branch more recent than the history from another device.
        let mut is_greeting = vec![false; self.graph.node_count() as usize];
        for (index, node) in self.iter_messages() {
            let MergeMetadata { parent: parent_uid, added_at, selected_at, rank, .. } = node.merge_metadata;
            let parent = self.find_parent(index, node, messages.last().map(|previous| previous.index));
            is_greeting[index as usize] = !node.is_from_user
                && selected_at.is_unset()
                && rank == 0
                && parent.map_or(parent_uid.is_none(), |parent| is_greeting[parent as usize]);
            let ignores_time = is_greeting[index as usize] && added_at.is_explicit();
            let added_at = if ignores_time { HlcTimestamp::default() } else { added_at.to_recency() };
            messages.push(ResolvedMessage { index, parent, added_at, selected_at });
        }
        messages
    }

    /// Returns the parent of the `node` at `index`. `previous` is the message before it in storage order.
    fn find_parent(&self, index: u32, node: &MergeNode, previous: Option<u32>) -> Option<u32> {
        let metadata = &node.merge_metadata;
        if let Some(parent_index) = self.uids.find(metadata.parent)
            && let Some(parent) = self.graph.node(parent_index)
            && !parent.is_compaction()
        {
            // Only some devices store a purged message, so it must not shape the rest of the tree.
            return (parent.merge_metadata.is_purged() == metadata.is_purged()).then_some(parent_index);
        }
        if metadata.is_orphan || metadata.parent.is_none() {
            return None;
        }
        // The parent is corrupt or missing. Without a stored position, the previous message is the most likely one.
        match self.stored_tree.find_run(index) {
            Some(_) => {
                self.stored_tree.ancestors(index).find(|ancestor| self.graph.node(*ancestor).is_some())
            }
            None => previous,
        }
    }

    /// Sorts storage indexes by `sibling_order` and then by uid, which gives the same order on every device.
    fn sort_canonically(&self, mut indexes: Vec<u32>) -> Vec<u32> {
        // Two stable sorts with `u64` keys, the less significant first, share one instantiation in the wasm.
        for key in [|node: &MergeNode| node.merge_metadata.uid.bits(), MergeNode::sibling_order] {
            indexes.sort_by_cached_key(|index| self.graph.node(*index).map_or(0, key));
        }
        indexes
    }

    /// Adds the compactions that were not undone, oldest first, so that an emptied summary empties those built on it.
    fn add_compactions(&mut self, tree: &mut MessageTree, counts_before_run: &[MessageCounts]) {
        let has_orphans = self.graph.iter_nodes().any(|(_, node)| node.merge_metadata.is_orphan);
        let compactions = self
            .graph
            .iter_nodes()
            .filter(|(_, node)| node.is_compaction() && node.completeness != Completeness::Deleted);
        for index in self.sort_canonically(compactions.map(|(index, _)| index).collect()) {
            let compaction = self.build_compaction(index, tree, counts_before_run, has_orphans);
            tree.compactions.extend(compaction);
        }
    }

    /// Empties the summary at `index` if it is outdated. Returns `None` if a message that it refers to is missing.
    fn build_compaction(
        &mut self,
        index: u32,
        tree: &MessageTree,
        counts_before_run: &[MessageCounts],
        has_orphans: bool,
    ) -> Option<CompactionNode> {
        let metadata = self.graph.node(index)?.merge_metadata;
        let last_compacted = self.uids.find(metadata.last_compacted)?;
        let last_summarized = self.uids.find(metadata.last_summarized.or(metadata.last_compacted))?;

        let run = tree.find_run(last_summarized)?;
        let covered = counts_before_run[run].add_run_prefix(tree, run, last_summarized);
        // A message that is only missing or corrupt also lowers the count, but is no reason to discard the summary.
        let covers_deleted = (covered.deleted > 0 || has_orphans)
            && covered.total - covered.deleted < metadata.summarized_count;
        let covers_replaced = tree.hash_revisions(last_summarized) != metadata.revisions_hash;
        if covers_deleted || covers_replaced || self.is_base_summary_emptied(index) {
            self.graph.update_node(index, &|node| node.completeness = Completeness::Emptied);
        }

        let node = self.graph.node(index)?;
        let kind = match (node.completeness, metadata.last_summarized) {
            (Completeness::Emptied, None) => CompactionKind::Trim,
            (Completeness::Emptied, Some(_)) => CompactionKind::Emptied,
            _ => CompactionKind::Summary,
        };
        Some(CompactionNode {
            storage_index: index,
            kind,
            id: node.compaction_id.clone()?,
            after: self.uids.find(metadata.parent).unwrap_or(last_summarized),
            last_summarized,
            last_compacted,
            last_skipped: self.uids.find(metadata.last_skipped),
            timestamp: metadata.added_at.max(metadata.edited_at),
        })
    }

    /// Returns true if the nearest summary that the one at `index` was built on, skipping undone ones, is emptied.
    fn is_base_summary_emptied(&self, index: u32) -> bool {
        let chain = successors(self.graph.node(index), |node| {
            self.graph.find_node(&self.uids, node.merge_metadata.base_summary)
        });
        // The limit ends a cycle in corrupt data.
        let mut bases = chain.skip(1).take(self.graph.node_count() as usize);
        bases
            .find(|base| base.completeness != Completeness::Deleted)
            .is_some_and(|base| base.completeness == Completeness::Emptied)
    }
}

/// Returns, for each run, the counts of the messages before it on its branch.
///
/// Corrupt parents can form a cycle, which no traversal reaches. The first unreachable run then becomes a root, and the
/// count starts again.
fn count_ancestors(tree: &mut MessageTree) -> Vec<MessageCounts> {
    loop {
        let mut counts: Vec<Option<MessageCounts>> = vec![None; tree.runs.len()];
        for run in TreeTraversal::new(tree).preorder {
            let through_parent = tree.runs[run].parent.and_then(|parent| {
                let parent_run = tree.find_run(parent)?;
                Some(counts[parent_run].unwrap_or_default().add_run_prefix(tree, parent_run, parent))
            });
            counts[run] = Some(through_parent.unwrap_or_default());
        }
        match counts.iter().position(Option::is_none) {
            Some(unreachable) => tree.runs[unreachable].parent = None,
            None => return counts.into_iter().flatten().collect(),
        }
    }
}

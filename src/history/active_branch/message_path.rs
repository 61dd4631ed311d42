//! The first step in deriving the active branch: its messages by depth, before summaries are inserted among them.

use crate::{
    history::{
        traversal::TreeTraversal,
        tree::{CompactionKind, CompactionNode, MessageTree},
    },
    model::HlcTimestamp,
};

/// The path from a root to the tip that follows the active child at each branch point.
pub struct MessagePath<'a> {
    tree: &'a MessageTree,
    /// The runs on the path, root first.
    pub runs: Vec<PathRun>,
    /// The position in `runs` of each run of the tree. `None` if it is not on the path.
    positions: Vec<Option<usize>>,
    /// The number of messages, deleted ones included.
    length: u32,
}

pub struct PathRun {
    /// The depth of its first message.
    pub depth: u32,
    /// The storage index of its first message.
    pub storage_index: u32,
    /// The last run may be shorter than it is in the tree.
    pub length: u32,
    pub alternatives: Option<Alternatives>,
    /// When this run or an earlier one on the path was last switched to.
    last_selected_at: HlcTimestamp,
}

/// The alternatives to the first undeleted message of a run.
pub struct Alternatives {
    /// The depth of that message.
    pub depth: u32,
    /// Its position in `runs`.
    pub index: u32,
    /// The tree's run for each alternative, at least two.
    pub runs: Vec<usize>,
}

/// A summary that applies to the path.
pub struct PathSummary<'a> {
    pub compaction: &'a CompactionNode,
    /// The depth of the message that it is displayed after.
    pub after_depth: u32,
}

impl<'a> MessagePath<'a> {
    /// If the storage index `last` is on the path, the path ends there.
    pub fn new(tree: &'a MessageTree, last: Option<u32>) -> Self {
        let traversal = TreeTraversal::new(tree);
        let mut path = Self { tree, runs: Vec::new(), positions: vec![None; tree.runs.len()], length: 0 };
        let mut last_undeleted_run = None;
        let mut last_selected_at = HlcTimestamp::default();
        let mut next = traversal.find_active_child(None);
        while let Some(current) = next {
            let run = &tree.runs[current];
            let mut alternatives = None;
            if let Some(first_undeleted) = tree.find_first_undeleted(run) {
                let runs = traversal.alternatives(last_undeleted_run);
                if runs.len() > 1 {
                    let index = runs.iter().position(|run| *run == current).unwrap_or(0) as u32;
                    alternatives =
                        Some(Alternatives { depth: path.length + first_undeleted - run.first, index, runs });
                }
                last_undeleted_run = Some(current);
            }
            let last_in_run = last.filter(|last| run.contains(*last));
            let length = last_in_run.map_or(run.end, |last| last + 1) - run.first;
            last_selected_at = last_selected_at.max(run.selected_at);
            path.positions[current] = Some(path.runs.len());
            path.runs.push(PathRun {
                depth: path.length,
                storage_index: run.first,
                length,
                alternatives,
                last_selected_at,
            });
            path.length += length;
            next = if last_in_run.is_some() { None } else { traversal.find_active_child(Some(current)) };
        }
        path
    }

    /// Returns the depth of the message at the storage index `index`, or `None` if it is not on the path.
    pub fn depth(&self, index: u32) -> Option<u32> {
        let run = self.find_run(index)?;
        Some(run.depth + index - run.storage_index).filter(|depth| *depth < self.length)
    }

    /// A hard trim is temporary. Returns true if the user has switched back to its branch since `compaction` was made,
    /// which returns the trimmed messages to the prompt.
    pub fn is_trim_expired(&self, compaction: &CompactionNode) -> bool {
        self.find_run(compaction.last_compacted).is_some_and(|run| {
            run.last_selected_at.is_explicit() && run.last_selected_at > compaction.timestamp
        })
    }

    /// Returns the summaries whose covered messages are all on the path, in display order.
    ///
    /// A summary is displayed where it was created. If that was on another branch, it is displayed where that branch
    /// leaves the path.
    pub fn list_summaries(&self) -> Vec<PathSummary<'a>> {
        let mut summaries = Vec::new();
        for compaction in &self.tree.compactions {
            if compaction.kind == CompactionKind::Summary
                && let Some(last_covered) = self.depth(compaction.last_summarized)
            {
                let after_depth = last_covered.max(self.find_shared_depth(compaction.after));
                summaries.push(PathSummary { compaction, after_depth });
            }
        }
        // By position, then by coverage, then by age. Both sorts are stable, and `u64` keys share one instantiation.
        summaries.sort_by_cached_key(|summary| summary.compaction.timestamp.ticks());
        summaries.sort_by_cached_key(|summary| {
            let last_covered = self.depth(summary.compaction.last_summarized).unwrap_or(0);
            u64::from(summary.after_depth) << 32 | u64::from(last_covered)
        });
        summaries
    }

    fn find_run(&self, index: u32) -> Option<&PathRun> {
        Some(&self.runs[self.positions[self.tree.find_run(index)?]?])
    }

    /// Returns the depth of the last message that the path shares with the branch that ends at `index`, or 0 for none.
    fn find_shared_depth(&self, mut index: u32) -> u32 {
        for _ in 0..self.tree.runs.len() {
            let Some(run) = self.tree.find_run(index) else { break };
            if self.positions[run].is_some() {
                return self.depth(index).unwrap_or(self.length - 1);
            }
            let Some(parent) = self.tree.runs[run].parent else { break };
            index = parent;
        }
        0
    }
}

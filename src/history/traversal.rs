//! Top-down traversal of a `MessageTree`, whose runs only refer to their parents.
//!
//! A run is identified by its index in `MessageTree::runs`. `None` is the parent of the root runs.

use super::tree::MessageTree;
use crate::model::{HlcTimestamp, SortedIndex};

pub struct TreeTraversal<'a> {
    tree: &'a MessageTree,
    /// The runs by `sibling_group_key | rank`.
    runs_by_parent: SortedIndex,
    /// The reachable runs in depth-first preorder, with siblings ordered by rank.
    pub preorder: Vec<usize>,
    /// For each run, the latest addition or selection in its subtree. `None` if the subtree has only deleted messages.
    last_used_at: Vec<Option<HlcTimestamp>>,
}

/// Returns a key whose high 32 bits identify the storage index `parent`. The low bits are left for a rank.
fn sibling_group_key(parent: Option<u32>) -> u64 {
    parent.map_or(0, |index| u64::from(index) + 1) << 32
}

impl<'a> TreeTraversal<'a> {
    pub fn new(tree: &'a MessageTree) -> Self {
        let keys: Vec<u64> =
            tree.runs.iter().map(|run| sibling_group_key(run.parent) | u64::from(run.rank)).collect();
        let mut traversal = Self {
            tree,
            runs_by_parent: SortedIndex::new(&keys),
            preorder: Vec::new(),
            last_used_at: Vec::new(),
        };
        traversal.preorder = traversal.list_descendants(None, &|_| true);
        traversal.last_used_at = traversal.compute_last_used();
        traversal
    }

    /// Returns the runs whose first undeleted messages are the alternatives after `parent`. The children of a run that
    /// is deleted entirely take its position.
    pub fn alternatives(&self, parent: Option<usize>) -> Vec<usize> {
        let is_deleted = |run: usize| self.tree.find_first_undeleted(&self.tree.runs[run]).is_none();
        let mut runs = self.list_descendants(parent, &is_deleted);
        runs.retain(|run| !is_deleted(*run));
        runs
    }

    /// Returns the child of `parent` whose subtree was last added to or switched to. A tie goes to the child that was
    /// itself switched to last, and then to the higher rank.
    pub fn find_active_child(&self, parent: Option<usize>) -> Option<usize> {
        let mut best = None;
        for child in self.list_children(parent) {
            let Some(last_used_at) = self.last_used_at[child] else { continue };
            let recency = (last_used_at, self.tree.runs[child].selected_at.to_recency());
            if best.is_none_or(|(_, best_recency)| recency >= best_recency) {
                best = Some((child, recency));
            }
        }
        best.map(|(child, _)| child)
    }

    /// Visits children before their parents, so that each run can pass the values of its subtree upward.
    fn compute_last_used(&self) -> Vec<Option<HlcTimestamp>> {
        let tree = self.tree;
        let mut latest = vec![HlcTimestamp::default(); tree.runs.len()];
        let mut is_live = vec![false; tree.runs.len()];
        for &index in self.preorder.iter().rev() {
            let run = &tree.runs[index];
            latest[index] = latest[index].max(run.last_added_at).max(run.selected_at.to_recency());
            // A fork from a summary starts with only deleted messages, and its summary needs them on the branch.
            let contains_root = tree.root.is_some_and(|root| run.contains(root));
            is_live[index] |= contains_root || tree.find_first_undeleted(run).is_some();
            if let Some(parent) = run.parent.and_then(|parent| tree.find_run(parent)) {
                latest[parent] = latest[parent].max(latest[index]);
                is_live[parent] |= is_live[index];
            }
        }
        latest.into_iter().zip(is_live).map(|(latest, is_live)| is_live.then_some(latest)).collect()
    }

    /// Returns the children of `parent`, ordered by rank.
    fn list_children(&self, parent: Option<usize>) -> Vec<usize> {
        let group_key = sibling_group_key(parent.map(|run| self.tree.runs[run].end - 1));
        self.runs_by_parent.between(group_key, group_key | u64::from(u32::MAX))
    }

    /// Returns the runs below `parent` in preorder. It skips the descendants of a run that fails `should_descend`.
    fn list_descendants(&self, parent: Option<usize>, should_descend: &dyn Fn(usize) -> bool) -> Vec<usize> {
        let mut visited = Vec::new();
        let mut stack = self.list_children(parent);
        stack.reverse();
        while let Some(run) = stack.pop() {
            visited.push(run);
            if should_descend(run) {
                stack.extend(self.list_children(Some(run)).into_iter().rev());
            }
        }
        visited
    }
}

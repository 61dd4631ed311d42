//! The second step in deriving the active branch: inserts the summaries, and converts depths to sequence numbers.

use super::{
    ActiveBranch, BranchPoint, BranchSegment, BranchSummary, CompactionBoundary,
    message_path::{Alternatives, MessagePath, PathRun, PathSummary},
};
use crate::history::tree::MessageTree;

/// A `MessagePath` with its summaries, which together define the sequence numbers.
struct SequenceNumbering<'a> {
    path: MessagePath<'a>,
    /// In display order.
    summaries: Vec<PathSummary<'a>>,
}

impl SequenceNumbering<'_> {
    fn sequence_at_depth(&self, depth: u32) -> u32 {
        depth + self.summaries.partition_point(|summary| summary.after_depth < depth) as u32
    }

    /// Returns `None` if the message at the storage index `index` is not on the path.
    fn sequence(&self, index: u32) -> Option<u32> {
        self.path.depth(index).map(|depth| self.sequence_at_depth(depth))
    }

    /// Returns the exclusive end of a range that ends with the message at the storage index `last`.
    fn sequence_after(&self, last: u32) -> Option<u32> {
        Some(self.sequence(last)? + 1)
    }
}

impl ActiveBranch {
    /// Derives the active branch of `tree`. If the storage index `last` is on it, the branch ends there.
    pub fn new(tree: &MessageTree, last: Option<u32>) -> Self {
        let path = MessagePath::new(tree, last);
        let numbering = SequenceNumbering { summaries: path.list_summaries(), path };
        let mut branch = Self::default();
        branch.add_messages_and_summaries(tree, &numbering);
        branch.add_boundaries(tree, &numbering);
        branch.pins.extend(
            tree.pins.iter().filter_map(|(index, tokens)| Some((numbering.sequence(*index)?, *tokens))),
        );
        branch.pins.sort_by_cached_key(|(sequence, _)| u64::from(*sequence));
        branch
    }

    fn add_messages_and_summaries(&mut self, tree: &MessageTree, numbering: &SequenceNumbering) {
        let mut summaries = numbering.summaries.iter().peekable();
        for run in &numbering.path.runs {
            let PathRun { depth, storage_index: first, length, .. } = *run;
            let end = first + length;
            // The storage index of the run's first message that is not added yet.
            let mut next = first;
            while let Some(summary) = summaries.next_if(|summary| summary.after_depth < depth + length) {
                let split = first + (summary.after_depth + 1 - depth);
                self.push_segment(next, split - next);
                next = split;
                self.push_summary(summary, numbering);
            }
            self.push_segment(next, end - next);
            self.tip = Some(end - 1);
            self.deleted.extend(
                tree.deleted_within(first..end).iter().filter_map(|index| numbering.sequence(*index)),
            );
            if let Some(Alternatives { depth, index, runs }) = &run.alternatives {
                let sequence = numbering.sequence_at_depth(*depth);
                self.branch_points.push(BranchPoint { sequence, index: *index, runs: runs.clone() });
            }
        }
        self.summaries.sort_by_cached_key(|summary| u64::from(summary.covered_end));
        self.summarized_end = self.summary().map_or(0, |summary| summary.covered_end);
    }

    fn push_summary(&mut self, PathSummary { compaction, .. }: &PathSummary, numbering: &SequenceNumbering) {
        self.summaries.push(BranchSummary {
            id: compaction.id.clone(),
            storage_index: compaction.storage_index,
            sequence: self.end,
            covered_end: numbering.sequence_after(compaction.last_summarized).unwrap_or(0),
            skipped_end: compaction.last_skipped.and_then(|last| numbering.sequence_after(last)).unwrap_or(0),
        });
        self.push_segment(compaction.storage_index, 1);
    }

    /// Appends `length` consecutive storage indexes, extending the last segment if they follow it.
    fn push_segment(&mut self, storage_index: u32, length: u32) {
        match self.segments.last_mut() {
            Some(last) if last.storage_index + last.length == storage_index => last.length += length,
            _ if length > 0 => {
                self.segments.push(BranchSegment { sequence: self.end, storage_index, length })
            }
            _ => {}
        }
        self.end += length;
    }

    fn add_boundaries(&mut self, tree: &MessageTree, numbering: &SequenceNumbering) {
        self.first_kept = self.summarized_end;
        for compaction in
            tree.compactions.iter().filter(|compaction| !numbering.path.is_trim_expired(compaction))
        {
            let Some(first_kept) = numbering.sequence_after(compaction.last_compacted) else { continue };
            self.first_kept = self.first_kept.max(first_kept);
            self.boundaries.push(CompactionBoundary {
                storage_index: compaction.storage_index,
                kind: compaction.kind,
                first_kept,
                timestamp: compaction.timestamp,
            });
        }
    }
}

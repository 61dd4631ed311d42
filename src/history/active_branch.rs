//! The active branch: the mapping between sequence numbers and storage indexes, and the compactions that apply.
//!
//! It is derived from the `MessageTree` and never stored. Its sequence numbers fall into three ranges:
//!
//! | Range | Messages |
//! | --- | --- |
//! | `0..summarized_end` | Covered by the active summary |
//! | `summarized_end..first_kept` | Trimmed from the prompt and not summarized yet |
//! | `first_kept..end` | In the prompt |

mod build;
mod message_path;

use std::ops::Range;

use super::tree::CompactionKind;
use crate::model::{Branch, HlcTimestamp};

#[derive(Default)]
pub struct ActiveBranch {
    /// Sorted by sequence number. Together they cover `0..end`.
    segments: Vec<BranchSegment>,
    /// The sequence number of the next message.
    pub end: u32,
    /// The storage index of the last message, deleted or not.
    pub tip: Option<u32>,
    pub summarized_end: u32,
    pub first_kept: u32,
    /// Sorted by `covered_end`. The last one is active.
    pub summaries: Vec<BranchSummary>,
    /// One for each compaction that applies and has not expired, oldest first.
    pub boundaries: Vec<CompactionBoundary>,
    /// The sequence number and the token count of each pinned message, in ascending order.
    pub pins: Vec<(u32, u32)>,
    /// The sequence numbers of the deleted messages, in ascending order.
    deleted: Vec<u32>,
    /// Sorted by sequence number.
    branch_points: Vec<BranchPoint>,
}

/// `length` consecutive sequence numbers that map to consecutive storage indexes.
#[derive(Clone, Copy)]
struct BranchSegment {
    sequence: u32,
    storage_index: u32,
    length: u32,
}

/// A summary's position on the active branch.
#[derive(Clone, PartialEq)]
pub struct BranchSummary {
    pub id: String,
    pub storage_index: u32,
    pub sequence: u32,
    /// It covers the messages before this sequence number.
    pub covered_end: u32,
    /// The summarizer skipped some of the messages before this sequence number. 0 if it skipped none.
    pub skipped_end: u32,
}

/// The position up to which a compaction removes messages from the prompt.
#[derive(Clone, Copy)]
pub struct CompactionBoundary {
    pub storage_index: u32,
    pub kind: CompactionKind,
    /// The first sequence number that it keeps in the prompt.
    pub first_kept: u32,
    timestamp: HlcTimestamp,
}

/// A message that has alternatives.
struct BranchPoint {
    sequence: u32,
    /// The message's position in `runs`.
    index: u32,
    /// The position in `MessageTree::runs` of each alternative.
    runs: Vec<usize>,
}

impl ActiveBranch {
    /// Returns the storage indexes of `sequences`, in order. It ignores sequence numbers from `end` on.
    pub fn storage_indexes(&self, sequences: Range<u32>) -> Vec<u32> {
        let first =
            self.segments.partition_point(|segment| segment.sequence + segment.length <= sequences.start);
        let mut indexes = Vec::new();
        for segment in self.segments[first..].iter().take_while(|segment| segment.sequence < sequences.end) {
            let start_offset = sequences.start.saturating_sub(segment.sequence);
            let end_offset = segment.length.min(sequences.end - segment.sequence);
            indexes.extend(segment.storage_index + start_offset..segment.storage_index + end_offset);
        }
        indexes
    }

    pub fn storage_index(&self, sequence: u32) -> Option<u32> {
        self.storage_indexes(sequence..sequence.saturating_add(1)).pop()
    }

    /// Returns `None` if the message at `storage_index` is not on this branch.
    pub fn sequence(&self, storage_index: u32) -> Option<u32> {
        self.segments.iter().find_map(|segment| {
            let offset = storage_index.checked_sub(segment.storage_index)?;
            (offset < segment.length).then(|| segment.sequence + offset)
        })
    }

    /// Returns the number of leading sequence numbers that have the same storage index on both branches.
    pub fn shared_prefix_length(&self, other: &Self) -> u32 {
        let pairs = self.segments.iter().zip(&other.segments);
        pairs
            .take_while(|(left, right)| {
                left.sequence == right.sequence && left.storage_index == right.storage_index
            })
            .map(|(left, right)| left.length.min(right.length))
            .sum()
    }

    /// Returns the active summary, which is the one that covers the most messages.
    pub fn summary(&self) -> Option<&BranchSummary> {
        self.summaries.last()
    }

    /// Returns true if an undeleted message is trimmed and not summarized yet.
    pub fn has_unsummarized(&self) -> bool {
        self.message_count_before(self.summarized_end) < self.message_count_before(self.first_kept)
    }

    /// Returns true if some message is neither in the prompt nor in the summary.
    pub fn has_gap(&self) -> bool {
        self.has_unsummarized() || self.summary().is_some_and(|summary| summary.skipped_end > 0)
    }

    /// Returns the storage index of the compaction whose quotes apply, and the sequence number before which it selected
    /// them. That is the latest of the compactions with the highest `first_kept`.
    pub fn quote_source(&self) -> Option<(u32, u32)> {
        self.boundaries
            .iter()
            .filter(|boundary| boundary.first_kept >= self.summarized_end)
            .max_by_key(|boundary| (boundary.first_kept, boundary.timestamp.ticks()))
            .map(|boundary| (boundary.storage_index, boundary.first_kept))
            .or(self.summary().map(|summary| (summary.storage_index, summary.covered_end)))
    }

    /// Returns the number of messages before `sequence`, with deleted ones and without summaries. Unlike a sequence
    /// number, a depth does not change when a compaction is added or undone.
    pub fn depth(&self, sequence: u32) -> u32 {
        sequence - self.summaries.iter().filter(|summary| summary.sequence < sequence).count() as u32
    }

    /// The inverse of `depth`.
    pub fn sequence_at_depth(&self, depth: u32) -> u32 {
        // Stepping over summaries can pass further ones, so this iterates to a fixed point.
        let mut sequence = depth;
        loop {
            let summary_count = self.summaries.iter().filter(|summary| summary.sequence <= sequence).count();
            let next = depth.saturating_add(summary_count as u32);
            if next == sequence {
                return sequence;
            }
            sequence = next;
        }
    }

    /// Returns the hard trims and emptied summaries that remove the message at `sequence` from the prompt.
    pub fn trims_past(&self, sequence: u32) -> Vec<CompactionBoundary> {
        self.boundaries
            .iter()
            .filter(|boundary| boundary.kind != CompactionKind::Summary && boundary.first_kept > sequence)
            .copied()
            .collect()
    }

    /// Returns the storage indexes of the compactions that one undo removes: the trims that define `first_kept`, or else
    /// the active summary. If an emptied summary defines `first_kept`, it returns all trims past the active summary,
    /// because one deletion can empty several summaries.
    pub fn latest_compaction(&self) -> Vec<u32> {
        let summary_index = self.summary().map(|summary| summary.storage_index);
        let summary_boundary =
            self.boundaries.iter().find(|boundary| Some(boundary.storage_index) == summary_index);
        let mut trims =
            self.trims_past(summary_boundary.map_or(self.summarized_end, |summary| summary.first_kept));
        if let Some(summary) = summary_boundary {
            // An older trim that exceeds the summary only by deleted messages has no effect.
            trims.retain(|trim| {
                trim.timestamp > summary.timestamp
                    || self.message_count_before(trim.first_kept)
                        > self.message_count_before(summary.first_kept)
            });
        }
        let defines_first_kept = |trim: &CompactionBoundary| trim.first_kept == self.first_kept;
        if !trims.iter().any(|trim| trim.kind == CompactionKind::Emptied && defines_first_kept(trim)) {
            trims.retain(defines_first_kept);
        }
        if trims.is_empty() {
            Vec::from_iter(summary_index)
        } else {
            trims.iter().map(|trim| trim.storage_index).collect()
        }
    }

    pub fn is_deleted(&self, sequence: u32) -> bool {
        self.deleted.binary_search(&sequence).is_ok()
    }

    /// Returns the number of undeleted messages and summaries before `sequence`.
    pub fn visible_count_before(&self, sequence: u32) -> u32 {
        sequence - self.deleted.partition_point(|deleted| *deleted < sequence) as u32
    }

    /// Returns the number of undeleted user and assistant messages before `sequence`.
    pub fn message_count_before(&self, sequence: u32) -> u32 {
        let summary_count = sequence - self.depth(sequence);
        self.visible_count_before(sequence) - summary_count
    }

    /// Returns the number of undeleted user and assistant messages from `first_kept` on.
    pub fn uncompacted_count(&self) -> u32 {
        self.message_count_before(self.end) - self.message_count_before(self.first_kept)
    }

    /// Returns the pins before `first_kept`, whose messages are in the prompt only because they are pinned.
    pub fn compacted_pins(&self) -> &[(u32, u32)] {
        &self.pins[..self.pins.partition_point(|(sequence, _)| *sequence < self.first_kept)]
    }

    /// Returns the public `compacted` and `compactedInto` of the message or summary at `sequence`: whether it is out of
    /// the prompt, and the first summary that includes it.
    pub fn compaction_status(&self, sequence: u32) -> (bool, Option<&BranchSummary>) {
        if let Some(index) = self.summaries.iter().position(|summary| summary.sequence == sequence) {
            let successor = self.summaries.get(index + 1);
            return (successor.is_some(), successor);
        }
        if sequence >= self.first_kept || self.pins.iter().any(|(pinned, _)| *pinned == sequence) {
            return (false, None);
        }
        let covering =
            &self.summaries[self.summaries.partition_point(|summary| summary.covered_end <= sequence)..];
        (true, covering.iter().find(|summary| summary.skipped_end <= sequence))
    }

    /// Returns the position of the message at `sequence` among its alternatives.
    pub fn branch_position(&self, sequence: u32) -> Branch {
        self.find_branch_point(sequence)
            .map_or(Branch::ONLY, |point| Branch { index: point.index, count: point.runs.len() as u32 })
    }

    /// Returns the position in `MessageTree::runs` of the alternative `index` of the message at `sequence`.
    pub fn alternative_run(&self, sequence: u32, index: u32) -> Option<usize> {
        self.find_branch_point(sequence)?.runs.get(index as usize).copied()
    }

    fn find_branch_point(&self, sequence: u32) -> Option<&BranchPoint> {
        let index = self.branch_points.partition_point(|point| point.sequence < sequence);
        self.branch_points.get(index).filter(|point| point.sequence == sequence)
    }
}

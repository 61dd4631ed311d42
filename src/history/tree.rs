//! The stored structure of a chat. Its size grows with branches, compactions, pins and deletions, not with messages.
//!
//! Every `u32` that identifies a message here is a storage index, unless its comment says otherwise.

use std::{iter::successors, ops::Range};

use serde::{Deserialize, Serialize};

use crate::model::{HlcTimestamp, Uid, is_default, names};

/// The number of inactive branches whose token count is cached.
const MAX_CACHED_COUNTS: usize = 8;

/// The parent of every message on every branch, run-length encoded.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MessageTree {
    /// The number of messages and compactions that the tree describes. Later ones continue its last run, so that
    /// appending a message does not rewrite the stored tree.
    #[serde(rename = "slots")]
    pub stored_count: u32,
    /// Sorted by `first`. Compactions and corrupt messages are in no run.
    pub runs: Vec<MessageRun>,
    /// Oldest first.
    #[serde(rename = "folds")]
    pub compactions: Vec<CompactionNode>,
    /// The deleted messages, in ascending order.
    #[serde(rename = "gone")]
    pub deleted: Vec<u32>,
    /// Each pinned message with its token count.
    pub pins: Vec<(u32, u32)>,
    /// Most recently cached first.
    #[serde(rename = "counted", default)]
    pub cached_counts: Vec<CachedTokenCount>,
    /// Each message whose content `updateMessage` replaced, with the time of the last replacement.
    #[serde(default)]
    pub revised: Vec<(u32, HlcTimestamp)>,
    /// In a fork from a summary, the last of the deleted messages that every branch starts with.
    #[serde(default)]
    pub root: Option<u32>,
}

/// The messages at the storage indexes `first..end`. Each after the first is the only child of the previous one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MessageRun {
    pub first: u32,
    pub end: u32,
    /// The parent of `first`, which is always the last message of another run.
    #[serde(default)]
    pub parent: Option<u32>,
    /// The sort key among the runs that have the same parent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rank: u32,
    #[serde(rename = "latest")]
    pub last_added_at: HlcTimestamp,
    /// When the user last switched to this run.
    #[serde(rename = "chosen", default, skip_serializing_if = "is_default")]
    pub selected_at: HlcTimestamp,
}

impl MessageRun {
    pub fn contains(&self, index: u32) -> bool {
        (self.first..self.end).contains(&index)
    }
}

// `Emptied` is a summary whose text was removed because it covered a deleted or replaced message. It acts as a trim.
names!(CompactionKind { Summary = "summary", Emptied = "emptied", Trim = "trim" });

/// A summary or a hard trim. It applies to every branch that contains the messages that it covers.
#[derive(Clone, Serialize, Deserialize)]
pub struct CompactionNode {
    #[serde(rename = "slot")]
    pub storage_index: u32,
    pub kind: CompactionKind,
    pub id: String,
    /// The last message of the branch when the compaction was created.
    pub after: u32,
    /// The last message that the summary covers. For a trim, it equals `last_compacted`.
    #[serde(rename = "through")]
    pub last_summarized: u32,
    /// The last message that the compaction removed from the prompt.
    #[serde(rename = "cut")]
    pub last_compacted: u32,
    /// The last message that the summarizer skipped.
    #[serde(rename = "skipped", default, skip_serializing_if = "Option::is_none")]
    pub last_skipped: Option<u32>,
    /// When it was created, edited or emptied.
    #[serde(rename = "stamp")]
    pub timestamp: HlcTimestamp,
}

/// The tokens of an inactive branch's uncompacted messages, which saves counting them after a switch back.
///
/// The other fields are the cache key. `first_kept`, `end` and `shortened_before` are sequence numbers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CachedTokenCount {
    pub tip: u32,
    #[serde(rename = "cut")]
    pub first_kept: u32,
    pub end: u32,
    #[serde(rename = "shortened")]
    pub shortened_before: u32,
    pub tokens: u32,
}

impl MessageTree {
    /// Adds the messages that were appended since the tree was stored. Both arguments come from the header.
    pub fn extend_last_run(&mut self, stored_count: u32, last_added_at: HlcTimestamp) {
        if stored_count > self.stored_count
            && let Some(last) = self.runs.last_mut()
        {
            last.end = stored_count;
            last.last_added_at = last_added_at;
        }
        self.stored_count = stored_count;
    }

    /// Returns the position in `runs` of the run that contains the message at `index`.
    pub fn find_run(&self, index: u32) -> Option<usize> {
        let run = self.runs.partition_point(|run| run.end <= index);
        (self.runs.get(run)?.first <= index).then_some(run)
    }

    fn run_containing(&self, index: u32) -> Option<&MessageRun> {
        Some(&self.runs[self.find_run(index)?])
    }

    pub fn deleted_within(&self, indexes: Range<u32>) -> &[u32] {
        let count_before = |index| self.deleted.partition_point(|deleted| *deleted < index);
        &self.deleted[count_before(indexes.start)..count_before(indexes.end)]
    }

    pub fn find_first_undeleted(&self, run: &MessageRun) -> Option<u32> {
        let pairs = (run.first..).zip(self.deleted_within(run.first..run.end));
        let leading_deleted_count = pairs.take_while(|(index, deleted)| index == *deleted).count() as u32;
        Some(run.first + leading_deleted_count).filter(|first| *first < run.end)
    }

    /// Adds a message at the next storage index, as the last child of `parent`. Returns true if it only extends the last
    /// run, in which case the tree need not be stored again.
    pub fn add_message(&mut self, parent: Option<u32>, added_at: HlcTimestamp) -> bool {
        if let Some(parent) = parent {
            self.split_run_after(parent);
        }
        let index = self.stored_count;
        self.stored_count += 1;
        let next_rank = self.runs.iter().filter(|run| run.parent == parent).map(|run| run.rank + 1).max();
        match self.runs.last_mut() {
            Some(last) if next_rank.is_none() && last.end == index && parent == Some(index - 1) => {
                last.end += 1;
                last.last_added_at = added_at;
                true
            }
            _ => {
                self.runs.push(MessageRun {
                    first: index,
                    end: index + 1,
                    parent,
                    rank: next_rank.unwrap_or(0),
                    last_added_at: added_at,
                    ..MessageRun::default()
                });
                false
            }
        }
    }

    /// Returns the number of children of `parent`, deleted ones included. `None` counts the roots.
    pub fn child_count(&self, parent: Option<u32>) -> u32 {
        let has_child_in_run =
            parent.is_some_and(|parent| self.run_containing(parent).is_some_and(|run| run.end > parent + 1));
        self.runs.iter().filter(|run| run.parent == parent).count() as u32 + u32::from(has_child_in_run)
    }

    /// Returns when the content of the message at `index` was last replaced, or an unset timestamp.
    pub fn revised_at(&self, index: u32) -> HlcTimestamp {
        let revision = self.revised.iter().find(|(revised, _)| *revised == index);
        revision.map(|(_, timestamp)| *timestamp).unwrap_or_default()
    }

    pub fn is_deleted(&self, index: u32) -> bool {
        self.deleted.binary_search(&index).is_ok()
    }

    /// Returns when the user last switched to the message at `index`, or an unset timestamp.
    pub fn selected_at(&self, index: u32) -> HlcTimestamp {
        self.run_containing(index)
            .filter(|run| run.first == index)
            .map(|run| run.selected_at)
            .unwrap_or_default()
    }

    /// Makes the message at `index` the last of its run.
    fn split_run_after(&mut self, index: u32) {
        let Some(run) = self.find_run(index).filter(|run| self.runs[*run].end > index + 1) else { return };
        let MessageRun { end, last_added_at, .. } = self.runs[run];
        let tail =
            MessageRun { first: index + 1, end, parent: Some(index), last_added_at, ..MessageRun::default() };
        self.runs[run].end = index + 1;
        self.runs.insert(run + 1, tail);
    }

    /// Returns the ancestors of the message at `index`, parent first.
    pub fn ancestors(&self, index: u32) -> impl Iterator<Item = u32> {
        let find_parent = |child: &u32| {
            let run = self.run_containing(*child)?;
            if run.first == *child { run.parent } else { Some(child - 1) }
        };
        // The limit ends a cycle in corrupt data.
        successors(Some(index), find_parent).skip(1).take(self.stored_count as usize)
    }

    /// Returns true if the message at `index` is `ancestor` or descends from it. It takes one step for each run.
    pub fn is_descendant(&self, mut index: u32, ancestor: u32) -> bool {
        for _ in 0..self.runs.len() {
            let Some(run) = self.run_containing(index) else { break };
            if (run.first..=index).contains(&ancestor) {
                return true;
            }
            let Some(parent) = run.parent else { break };
            index = parent;
        }
        false
    }

    pub fn set_revised(&mut self, index: u32, timestamp: HlcTimestamp) {
        self.revised.retain(|(revised, _)| *revised != index);
        self.revised.push((index, timestamp));
    }

    /// Returns an order-independent hash of the content replacements on the branch that ends at `last`. A summary stores
    /// it, so that a merge can detect a replacement that the summary does not reflect.
    pub fn hash_revisions(&self, last: u32) -> Uid {
        let revisions = self.revised.iter().filter(|(index, _)| self.is_descendant(last, *index));
        Uid::from_bits(revisions.fold(0, |sum, (_, timestamp)| timestamp.ticks().wrapping_add(sum)))
    }

    /// Pins the message at `index` with its `tokens`. `None` unpins it.
    pub fn set_pin(&mut self, index: u32, tokens: Option<u32>) {
        self.pins.retain(|(pinned, _)| *pinned != index);
        if let Some(tokens) = tokens {
            self.pins.push((index, tokens));
        }
    }

    pub fn delete(&mut self, index: u32) {
        self.deleted.insert(self.deleted.partition_point(|deleted| *deleted < index), index);
        self.set_pin(index, None);
        self.cached_counts.clear();
    }

    pub fn cache_token_count(&mut self, count: CachedTokenCount) {
        self.cached_counts.retain(|cached| cached.tip != count.tip);
        self.cached_counts.insert(0, count);
        self.cached_counts.truncate(MAX_CACHED_COUNTS);
    }

    /// Returns true if the runs are non-empty, sorted, disjoint and within `stored_count`, and `deleted` is sorted. The
    /// binary searches and the traversal rely on that.
    pub fn is_valid(&self) -> bool {
        self.runs.iter().all(|run| run.first < run.end && run.end <= self.stored_count)
            && self.runs.is_sorted_by(|run, next| run.end <= next.first)
            && self.deleted.is_sorted_by(|index, next| index < next)
    }
}

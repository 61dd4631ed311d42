//! The identifiers and timestamps by which replicas of a chat converge.

use serde::{Deserialize, Serialize};

use super::json::{deserializer::is_default, validate::MAX_NUMBER};

/// An identifier that is the same on every device. It has 52 bits, which a JSON number represents exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Uid(f64);

impl Uid {
    pub fn from_bits(bits: u64) -> Self {
        Self((bits & ((1 << 52) - 1)) as f64)
    }

    pub fn bits(self) -> u64 {
        self.0 as u64
    }
}

/// A hybrid logical clock value. An explicit change gets one that is at least the wall time, and greater than all that
/// the chat contains. Imported values and defaults get one below `MIN_EXPLICIT_TICKS`.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HlcTimestamp(f64);

const TICKS_PER_MS: f64 = 1024.0;
const MIN_EXPLICIT_TICKS: f64 = (1_u64 << 44) as f64;

/// Keeps the clock below its maximum after a date in the far future is imported.
const MAX_IMPORT_TICKS: f64 = MAX_NUMBER / 2.0;

impl HlcTimestamp {
    pub fn next(self, now: f64) -> Self {
        Self((self.0 + 1.0).max((now * TICKS_PER_MS).floor()).clamp(MIN_EXPLICIT_TICKS, MAX_NUMBER))
    }

    pub fn at_time(time: f64) -> Self {
        Self::default().next(time)
    }

    pub fn from_ticks(ticks: u64) -> Self {
        Self(ticks as f64)
    }

    pub fn is_unset(self) -> bool {
        self == Self::default()
    }

    /// Returns true if a chat deletion at this time removes a copy from `copied_at`, which may be unset.
    pub fn deletes(self, copied_at: Self) -> bool {
        !self.is_unset() && copied_at <= self
    }

    /// Returns the timestamp of a value that was imported without one, in a chat that was last active at `time`.
    pub fn from_import_time(time: f64) -> Self {
        Self(time.floor().clamp(1.0, MIN_EXPLICIT_TICKS - 1.0))
    }

    /// Returns the timestamp of a default value in a chat created at `time`. The defaults of the older chat win a
    /// merge.
    pub fn for_default_value(time: f64) -> Self {
        Self(-time.floor().max(1.0))
    }

    /// Converts an import timestamp to the scale of explicit ones. It loses every merge, but its branch may be the more
    /// recent one.
    pub fn to_recency(self) -> Self {
        if self.is_explicit() || self.0 <= 0.0 {
            self
        } else {
            Self((self.0 * TICKS_PER_MS).min(MAX_IMPORT_TICKS))
        }
    }

    pub fn is_explicit(self) -> bool {
        self.0 >= MIN_EXPLICIT_TICKS
    }

    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    /// Merges the timestamps of two equal values. The earlier import timestamp wins, so that a newer file rewrites
    /// nothing.
    pub fn merge(self, other: Self) -> Self {
        if self.max(other).is_explicit() { self.max(other) } else { Self(self.0.min(other.0)) }
    }

    pub fn ticks(self) -> u64 {
        self.0 as u64
    }
}

/// A message's position in its chat's tree, and the timestamp of each mutable property.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MergeMetadata {
    #[serde(rename = "key")]
    pub uid: Uid,
    /// For a compaction, the message after which it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Uid>,
    #[serde(rename = "added")]
    pub added_at: HlcTimestamp,
    #[serde(rename = "edited", skip_serializing_if = "is_default")]
    pub edited_at: HlcTimestamp,
    #[serde(rename = "pinned", skip_serializing_if = "is_default")]
    pub pinned_at: HlcTimestamp,
    /// When `updateMessage` last replaced its content.
    #[serde(rename = "revised", skip_serializing_if = "is_default")]
    pub revised_at: HlcTimestamp,
    /// The hash of `revised_at` of the messages that a summary covered. A mismatch means that the summary is outdated.
    #[serde(rename = "revisions", skip_serializing_if = "is_default")]
    pub revisions_hash: Uid,
    /// True for a tombstone that keeps the text which a fork quotes from the original chat.
    #[serde(rename = "isCarried", skip_serializing_if = "is_default")]
    pub is_quote_carrier: bool,
    /// When its metadata was last replaced.
    #[serde(rename = "annotated", skip_serializing_if = "is_default")]
    pub metadata_updated_at: HlcTimestamp,
    /// When its branch was last selected. The chat's tree is authoritative, so that a switch rewrites no message.
    #[serde(rename = "chosen", skip_serializing_if = "is_default")]
    pub selected_at: HlcTimestamp,
    /// The number of its siblings when it was added. It orders siblings that were imported without timestamps.
    #[serde(skip_serializing_if = "is_default")]
    pub rank: u32,
    /// The last message that a summary covers.
    #[serde(rename = "through", skip_serializing_if = "Option::is_none")]
    pub last_summarized: Option<Uid>,
    /// The last message that a compaction removed from the prompt.
    #[serde(rename = "cut", skip_serializing_if = "Option::is_none")]
    pub last_compacted: Option<Uid>,
    /// The number of messages that a summary covered. A lower count now means that one of them was deleted.
    #[serde(rename = "holds", skip_serializing_if = "is_default")]
    pub summarized_count: u32,
    /// The summary that this one was built on, and whose text it may repeat.
    #[serde(rename = "base", skip_serializing_if = "Option::is_none")]
    pub base_summary: Option<Uid>,
    /// The last message that this summary or one of its base summaries skipped.
    #[serde(rename = "skipped", skip_serializing_if = "Option::is_none")]
    pub last_skipped: Option<Uid>,
    /// True if the user dropped the message's quote on any device.
    #[serde(rename = "isUnquoted", skip_serializing_if = "is_default")]
    pub is_quote_dropped: bool,
    /// A short hash of a message whose id may be only an index. It detects different text under the same id, and is too
    /// short to recover the text from a tombstone.
    #[serde(rename = "trace", skip_serializing_if = "is_default")]
    pub content_hash: u32,
    /// True if it was imported with the source app's id. Never set by 0.1.0, whose importer kept less of a message.
    #[serde(rename = "stableId", skip_serializing_if = "is_default")]
    pub has_stable_id: bool,
    /// When an import last added it to a chat. Exports omit this field and the next two.
    #[serde(skip_serializing_if = "is_default")]
    pub imported_at: HlcTimestamp,
    /// When a device that had it last deleted the chat.
    #[serde(skip_serializing_if = "is_default")]
    pub chat_deleted_at: HlcTimestamp,
    /// True if it survived a chat deletion that removed its parent. It is a root unless an import restores that parent.
    #[serde(skip_serializing_if = "is_default")]
    pub is_orphan: bool,
}

impl MergeMetadata {
    /// Returns the uids of the messages that this message or compaction depends on.
    pub fn get_references(&self) -> impl Iterator<Item = Uid> + use<> {
        [self.parent, self.last_summarized, self.last_compacted, self.last_skipped].into_iter().flatten()
    }

    /// Returns true if a chat deletion removed the message. Unlike `deleteMessage`, a later import undoes that.
    pub fn is_purged(&self) -> bool {
        self.chat_deleted_at.deletes(self.imported_at)
    }
}

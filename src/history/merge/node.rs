//! The fields of a message that a merge compares, and the conflict resolution for two copies of one message.

use crate::model::{
    File, HlcTimestamp, MergeMetadata, Message, Part, RawJson, Role, Status, Uid, combine_hashes, hash_text,
};

const CONTENT_HASH_RANGE: u64 = 1 << 16;

/// The lifecycle stage of a message. Of two copies, the one in the later stage wins.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Completeness {
    Partial,
    Complete,
    /// A compaction with no text.
    Emptied,
    Deleted,
}

impl Completeness {
    fn from_message(message: &Message) -> Self {
        if message.deleted {
            Self::Deleted
        } else if message.role == Role::Summary && message.parts.is_empty() {
            Self::Emptied
        } else if message.status == Status::Complete || message.merge_metadata.edited_at.is_explicit() {
            // A reply that was resumed and then interrupted must not lose to its complete copy from before the resume.
            Self::Complete
        } else {
            Self::Partial
        }
    }

    fn has_content(self) -> bool {
        self <= Self::Complete
    }
}

/// A message or compaction with hashes in place of its content, so that a whole chat fits in memory.
#[derive(Clone, PartialEq)]
pub struct MergeNode {
    pub merge_metadata: MergeMetadata,
    /// The message's tokens if it is pinned, otherwise `None`.
    pub pinned_tokens: Option<u32>,
    /// The index of its content in `MessageContents`. `None` if the content is that of a stored message.
    pub incoming_index: Option<usize>,
    /// For a node from `split_divergent_reply`, the storage index of the message that it was split from.
    pub split_from_index: Option<u32>,
    pub(super) completeness: Completeness,
    /// `None` for a user or assistant message.
    pub(super) compaction_id: Option<String>,
    pub(super) created_at: f64,
    pub(super) is_from_user: bool,
    /// Its export line had no uid. It wins a tie, so that importing a newer file updates the unedited messages.
    pub(super) has_derived_uid: bool,
    pub(super) external_file_count: u32,
    /// Hash of the parts that a model receives.
    pub(super) content_digest: u64,
    /// Hash of the model, the status and `byte_size`, which also reflects source and data parts.
    attributes_hash: u64,
    /// Excludes the app's metadata.
    byte_size: u32,
    metadata_hash: u64,
    /// The app's metadata if it was ever replaced. It then has its own timestamp, and merges separately from the content.
    updated_metadata: Option<RawJson>,
    resumed_at: Vec<HlcTimestamp>,
}

/// Decides which copy's content wins. The fields are compared in order, and the greater value wins.
#[derive(PartialEq, PartialOrd)]
struct ContentPrecedence {
    completeness: Completeness,
    /// Before `edited_at`, so that content from `updateMessage` wins over a reply that was only resumed.
    revised_at: HlcTimestamp,
    edited_at: HlcTimestamp,
    has_stable_id: bool,
    added_at: HlcTimestamp,
    has_derived_uid: bool,
    byte_size: u32,
    /// Arbitrary, but equal on every device.
    tie_breaker: u64,
}

impl MergeNode {
    /// Calls `count_tokens` only for a pinned message.
    pub fn from_message(message: &Message, count_tokens: &dyn Fn(&Message) -> u32) -> Self {
        let completeness = Completeness::from_message(message);
        let mut merge_metadata = message.merge_metadata;
        if !completeness.has_content() {
            merge_metadata.summarized_count = 0;
        }
        let byte_size = message.byte_size() - message.metadata.byte_size();
        let attributes =
            [message.model.as_deref().map_or(0, hash_text), message.status as u64, byte_size as u64];
        let model_parts =
            message.parts.iter().filter(|part| !matches!(part, Part::Source(_) | Part::Data(_)));
        let has_updated_metadata =
            merge_metadata.metadata_updated_at.is_explicit() && message.is_chat_message();
        Self {
            merge_metadata,
            pinned_tokens: (message.pinned && message.is_chat_message()).then(|| count_tokens(message)),
            incoming_index: None,
            split_from_index: None,
            completeness,
            compaction_id: (message.role == Role::Summary).then(|| message.id.clone()),
            created_at: message.created_at,
            is_from_user: message.role == Role::User,
            has_derived_uid: false,
            external_file_count: message.files().filter(|file| file.external.is_some()).count() as u32,
            content_digest: model_parts.map(hash_part).fold(0, combine_hashes),
            attributes_hash: attributes.into_iter().fold(0, combine_hashes),
            byte_size: byte_size as u32,
            metadata_hash: hash_text(message.metadata.source()),
            updated_metadata: has_updated_metadata.then(|| message.metadata.clone()),
            resumed_at: message.resumed_at.clone(),
        }
    }

    /// Returns true for a user or assistant message that is not deleted.
    pub fn is_live_message(&self) -> bool {
        !self.is_compaction() && self.completeness != Completeness::Deleted
    }

    pub(super) fn is_compaction(&self) -> bool {
        self.compaction_id.is_some()
    }

    pub fn delete(&mut self) {
        self.completeness = Completeness::Deleted;
        self.pinned_tokens = None;
        self.updated_metadata = None;
        self.resumed_at.clear();
    }

    /// Applies a chat deletion that had this message, unless the message was imported after `deleted_at`.
    pub(super) fn purge(&mut self, deleted_at: HlcTimestamp) {
        if deleted_at.deletes(self.merge_metadata.imported_at) {
            self.delete();
            self.merge_metadata.chat_deleted_at = self.merge_metadata.chat_deleted_at.max(deleted_at);
            self.merge_metadata.selected_at = HlcTimestamp::default();
            self.merge_metadata.is_quote_carrier = false;
        }
    }

    /// Returns the value for `MergeMetadata::content_hash`, which is 0 unless this is a complete, live message.
    pub(super) fn content_hash(&self) -> u32 {
        if self.is_live_message() && self.completeness == Completeness::Complete {
            (self.content_digest % CONTENT_HASH_RANGE) as u32 + 1
        } else {
            0
        }
    }

    /// Returns true if `other` is complete, and is known to differ from the content that this message was imported with.
    pub(super) fn has_different_content(&self, other: &Self) -> bool {
        if other.content_hash() == 0 {
            return false;
        }
        match self.completeness {
            Completeness::Complete if !self.merge_metadata.edited_at.is_explicit() => {
                self.content_digest != other.content_digest
            }
            // Only the hash of the original content remains, if one was stored.
            Completeness::Complete | Completeness::Deleted => {
                let original_hash = self.merge_metadata.content_hash;
                original_hash != 0 && original_hash != other.content_hash()
            }
            Completeness::Partial | Completeness::Emptied => false,
        }
    }

    /// Merges another copy of this message, except for its parent. Returns true if the content of `other` wins.
    ///
    /// The content, the pin and the app's metadata each have their own winner.
    pub(super) fn merge(&mut self, other: &Self) -> bool {
        let local = self.merge_metadata;
        let remote = other.merge_metadata;
        let chat_deleted_at = local.chat_deleted_at.max(remote.chat_deleted_at);
        let is_purged = chat_deleted_at.deletes(local.imported_at);
        if is_purged != chat_deleted_at.deletes(remote.imported_at) {
            // The restored copy replaces the purged one entirely.
            if is_purged {
                *self = other.clone();
            }
            self.merge_metadata.parent = local.parent;
            self.merge_metadata.chat_deleted_at = chat_deleted_at;
            return is_purged;
        }

        let metadata_winner =
            if other.metadata_precedence() > self.metadata_precedence() { other } else { &*self };
        let updated_metadata = metadata_winner.updated_metadata.clone();
        let pin_winner = if other.pin_precedence() > self.pin_precedence() { other } else { &*self };
        let pinned_tokens = pin_winner.pinned_tokens;
        let created_at = self.created_at.min(other.created_at);

        let has_equal_hashes = self.content_digest == other.content_digest
            && self.attributes_hash == other.attributes_hash
            && (updated_metadata.is_some() || self.metadata_hash == other.metadata_hash);
        let is_same_content =
            self.completeness == other.completeness && (has_equal_hashes || !self.completeness.has_content());
        let other_wins = !is_same_content && other.content_precedence() > self.content_precedence();
        if other_wins {
            *self = other.clone();
        } else if is_same_content {
            if other.resumed_at > self.resumed_at {
                self.resumed_at.clone_from(&other.resumed_at);
            }
            self.merge_metadata.added_at = local.added_at.merge(remote.added_at);
            self.merge_metadata.content_hash = local.content_hash.max(remote.content_hash);
        }

        self.created_at = created_at;
        self.updated_metadata = updated_metadata.filter(|_| self.is_live_message());
        self.pinned_tokens = pinned_tokens.filter(|_| self.is_live_message());
        let summarized_count = local.summarized_count.max(remote.summarized_count);
        self.merge_metadata = MergeMetadata {
            parent: local.parent,
            edited_at: local.edited_at.max(remote.edited_at),
            pinned_at: local.pinned_at.max(remote.pinned_at),
            revised_at: local.revised_at.max(remote.revised_at),
            metadata_updated_at: local.metadata_updated_at.max(remote.metadata_updated_at),
            selected_at: local.selected_at.max(remote.selected_at),
            is_quote_dropped: local.is_quote_dropped || remote.is_quote_dropped,
            rank: local.rank.max(remote.rank),
            summarized_count: if self.completeness.has_content() { summarized_count } else { 0 },
            has_stable_id: local.has_stable_id || remote.has_stable_id,
            imported_at: local.imported_at.max(remote.imported_at),
            chat_deleted_at,
            is_orphan: local.is_orphan || remote.is_orphan,
            // The other fields belong to the winning content.
            ..self.merge_metadata
        };
        other_wins
    }

    /// If two devices resumed this reply independently, returns this copy as a sibling with a new uid, so that it is not
    /// lost when `winner` replaces it. Every device derives the same uid.
    pub(super) fn split_divergent_reply(&self, winner: &Self) -> Option<Self> {
        let (diverged_at, _) =
            self.resumed_at.iter().zip(&winner.resumed_at).find(|(own, other)| own != other)?;
        let MergeMetadata { uid, revised_at, .. } = self.merge_metadata;
        // Content from `updateMessage` is meant to replace both copies.
        let is_revised = revised_at != winner.merge_metadata.revised_at || revised_at >= *diverged_at;
        if is_revised || self.content_digest == winner.content_digest {
            return None;
        }
        let mut sibling = self.clone();
        sibling.merge_metadata.uid = Uid::from_bits(combine_hashes(uid.bits(), diverged_at.ticks()));
        sibling.merge_metadata.selected_at = HlcTimestamp::default();
        Some(sibling)
    }

    /// Returns true if merging `other` would change nothing.
    pub fn subsumes(&self, other: &Self) -> bool {
        let mut merged = self.clone();
        merged.merge(other);
        merged == *self
            && other.merge_metadata.parent == self.merge_metadata.parent
            && other.split_divergent_reply(self).is_none()
    }

    /// Returns the sort key among siblings: the time of addition, or the rank for a message imported without one.
    pub(super) fn sibling_order(&self) -> u64 {
        let MergeMetadata { added_at, rank, .. } = self.merge_metadata;
        if added_at.is_explicit() { added_at.ticks() } else { rank.into() }
    }

    /// Returns the message to store: the winning `content` with this node's merged fields.
    pub fn apply_to_message(&self, content: Message) -> Message {
        let content = Message { merge_metadata: self.merge_metadata, ..content };
        let message = match self.completeness {
            Completeness::Deleted => content.to_tombstone(),
            Completeness::Emptied => content.without_content(),
            Completeness::Partial | Completeness::Complete => content,
        };
        Message {
            metadata: self.updated_metadata.clone().unwrap_or_else(|| message.metadata.clone()),
            pinned: self.pinned_tokens.is_some(),
            created_at: self.created_at,
            resumed_at: self.resumed_at.clone(),
            ..message
        }
    }

    fn content_precedence(&self) -> ContentPrecedence {
        ContentPrecedence {
            completeness: self.completeness,
            revised_at: self.merge_metadata.revised_at,
            edited_at: self.merge_metadata.edited_at,
            has_stable_id: self.merge_metadata.has_stable_id,
            added_at: self.merge_metadata.added_at,
            has_derived_uid: self.has_derived_uid,
            byte_size: self.byte_size,
            tie_breaker: self.content_digest ^ combine_hashes(self.attributes_hash, self.metadata_hash),
        }
    }

    /// The later update wins, and the JSON text breaks a tie.
    fn metadata_precedence(&self) -> (HlcTimestamp, Option<&str>) {
        (self.merge_metadata.metadata_updated_at, self.updated_metadata.as_ref().map(RawJson::source))
    }

    /// The later change wins, and the pinned copy wins a tie.
    fn pin_precedence(&self) -> (HlcTimestamp, bool) {
        (self.merge_metadata.pinned_at, self.pinned_tokens.is_some())
    }
}

fn hash_file(file: &File) -> u64 {
    match file.external {
        Some(external) => external.digest.bits(),
        None => file.url.as_ref().map_or(0, |url| hash_text(url)),
    }
}

fn hash_part(part: &Part) -> u64 {
    let text_hash = match part {
        // The importers end a text part with a blank line when another follows, which is not a difference in content.
        Part::Text(part) | Part::Reasoning(part) => hash_text(part.text.trim_ascii_end()),
        Part::ToolCall(call) => hash_text(call.input.source()),
        Part::ToolResult(result) => hash_text(result.output.source()),
        Part::File(_) | Part::Source(_) | Part::Data(_) => 0,
    };
    part.files().iter().map(hash_file).fold(text_hash, combine_hashes)
}

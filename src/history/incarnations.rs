//! Distinguishes a chat from a deleted chat that had the same id, on any device.

use serde::{Deserialize, Serialize};

use crate::model::{HlcTimestamp, Uid, is_default, union_keys};

/// Each start of a chat on a device creates an incarnation. Copies that merge become one chat, with the incarnations of
/// both.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Incarnations {
    /// The incarnations that the chat consists of.
    #[serde(rename = "joined")]
    pub active_ids: Vec<Uid>,
    /// The incarnations that have been deleted.
    #[serde(skip_serializing_if = "Vec::is_empty", rename = "ended")]
    pub deleted_ids: Vec<Uid>,
    /// When the last of `active_ids` was started or imported.
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: HlcTimestamp,
    /// When an import last created the chat or changed its messages, on any device.
    #[serde(skip_serializing_if = "is_default")]
    pub imported_at: HlcTimestamp,
    /// The time of the last deletion. 0.2.0 recorded none: its deletions remove the `deleted_ids` entirely.
    #[serde(skip_serializing_if = "is_default")]
    pub deleted_at: HlcTimestamp,
}

fn has_common_id(one: &[Uid], other: &[Uid]) -> bool {
    one.iter().any(|id| other.contains(id))
}

impl Incarnations {
    pub fn merge(&mut self, other: &Self) {
        union_keys(&mut self.active_ids, &other.active_ids);
        self.started_at = self.started_at.max(other.started_at);
        self.imported_at = self.imported_at.max(other.imported_at);
    }

    pub fn merge_deleted(&mut self, other: &Self) {
        union_keys(&mut self.deleted_ids, &other.deleted_ids);
        self.deleted_at = self.deleted_at.max(other.deleted_at);
    }

    /// Removes the deleted incarnations from a chat that still exists. If none is left, it continues as `successor`.
    pub fn replace_deleted(&mut self, successor: Uid) {
        self.active_ids.retain(|id| !self.deleted_ids.contains(id));
        if self.active_ids.is_empty() {
            self.active_ids.push(successor);
        }
    }

    /// Returns true if `copy` was started before the last deletion, so that it exists only while it has content.
    pub fn is_deleted_after(&self, copy: &Self) -> bool {
        self.deleted_at.deletes(copy.started_at)
    }

    /// Records a local deletion of the chat.
    pub fn mark_deleted(&mut self) {
        union_keys(&mut self.deleted_ids, &std::mem::take(&mut self.active_ids));
        self.started_at = HlcTimestamp::default();
        self.imported_at = HlcTimestamp::default();
    }

    /// Returns true if every incarnation of `other` has been deleted.
    pub fn has_deleted_all(&self, other: &Self) -> bool {
        !other.active_ids.is_empty() && other.active_ids.iter().all(|id| self.deleted_ids.contains(id))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        has_common_id(&self.active_ids, &other.active_ids)
    }

    /// Returns true if the chat has survived a deletion by 0.2.0, in an incarnation that the deletion did not know.
    pub fn has_survived(&self) -> bool {
        self.is_partly_deleted_by(self) && !self.has_deleted_all(self)
    }

    /// Returns true if it has survived only in the incarnation `local_id`.
    pub fn has_survived_by(&self, local_id: Option<Uid>) -> bool {
        self.has_survived()
            && self.active_ids.iter().all(|id| Some(*id) == local_id || self.deleted_ids.contains(id))
    }

    /// Returns true if `other` has deleted one of this chat's incarnations.
    pub fn is_partly_deleted_by(&self, other: &Self) -> bool {
        has_common_id(&self.active_ids, &other.deleted_ids)
    }
}

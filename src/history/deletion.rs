//! The tombstone of a chat's title, settings and notes. Each message has a separate one.

use serde::{Deserialize, Serialize};

use super::settings_record::Privacy;
use crate::model::{HlcTimestamp, Uid, is_default, union_keys};

/// Identifies, without their text, the values that the deleting device had. All deletions of a chat id merge into one.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChatTombstone {
    pub deleted_at: HlcTimestamp,
    /// The timestamps of the title and of each setting, in the order of `VersionedSettings`.
    #[serde(rename = "settingStamps")]
    pub setting_timestamps: Vec<HlcTimestamp>,
    /// The current and past versions of the chat's own notes, and the ids of its writes to any note, sorted.
    pub note_versions: Vec<Uid>,
    /// Surviving messages of a private chat stay private.
    #[serde(skip_serializing_if = "is_default")]
    pub privacy: Privacy,
}

impl ChatTombstone {
    pub fn is_empty(&self) -> bool {
        self.deleted_at.is_unset()
    }

    pub fn merge(&mut self, other: &Self) {
        self.deleted_at = self.deleted_at.max(other.deleted_at);
        self.setting_timestamps.resize(
            self.setting_timestamps.len().max(other.setting_timestamps.len()),
            HlcTimestamp::default(),
        );
        for (own, remote) in self.setting_timestamps.iter_mut().zip(&other.setting_timestamps) {
            *own = own.max(*remote);
        }
        union_keys(&mut self.note_versions, &other.note_versions);
        self.privacy.merge(&other.privacy);
    }

    /// Returns true if merging `other` would change nothing.
    pub fn includes(&self, other: &Self) -> bool {
        let mut merged = self.clone();
        merged.merge(other);
        merged == *self
    }

    /// Returns false for a copy that was imported after the deletion, which is a restore.
    pub fn applies_to(&self, imported_at: HlcTimestamp) -> bool {
        self.deleted_at.deletes(imported_at)
    }

    /// Returns true if the deleting device had the value with `timestamp`, or had replaced it.
    pub fn has_setting(&self, index: usize, timestamp: HlcTimestamp) -> bool {
        let deleted = self.setting_timestamps.get(index).copied().unwrap_or_default();
        // A value passed to `start` sorts below every edit, even if the chat was started after the deletion.
        let is_later_start = !timestamp.is_explicit() && timestamp.to_recency() > self.deleted_at;
        timestamp == deleted || timestamp < deleted && !is_later_start
    }

    pub fn has_note(&self, version: Uid) -> bool {
        self.note_versions.binary_search_by_key(&version.bits(), |uid| uid.bits()).is_ok()
    }
}

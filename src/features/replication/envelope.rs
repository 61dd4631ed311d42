//! The wire format of a change.

use serde::{Deserialize, Serialize};

use super::change_key::ChunkSet;
use crate::{
    history::{ChatTombstone, Incarnations},
    model::{File, HlcTimestamp, MergeMetadata, Uid, combine_hashes, is_default},
    store::files,
};

/// A change's `data`, except its `value`. A change with neither a `value` nor `chunked_value` is a retraction.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ChangeEnvelope {
    pub version: u32,
    pub name: String,
    #[serde(default, rename = "generations")]
    pub incarnations: Incarnations,
    /// The change has no content: it is a deletion, or a chat's privacy.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retracts: bool,
    /// The hash and the length of a value whose JSON is sent in chunks.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "long")]
    pub chunked_value: Option<(Uid, u32)>,
    /// For a summary: the message revisions that it includes. Without them, it would be treated as outdated.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "needs")]
    pub required_revisions: Vec<(Uid, HlcTimestamp)>,
    /// For the global notes: the incarnations of the chats that wrote to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "writers")]
    pub source_chats: Vec<(String, Incarnations)>,
    /// For a message that was deleted with its chat: the time of that deletion.
    #[serde(default, rename = "deletedAt", skip_serializing_if = "is_default")]
    pub deleted_at: HlcTimestamp,
    /// For a header, whether the chat exists or not: the deletions of its id that the sender has applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tombstone: Option<ChatTombstone>,
}

impl ChangeEnvelope {
    pub fn value_chunks(&self) -> Option<ChunkSet> {
        self.chunked_value.map(|(digest, length)| ChunkSet::new(&self.name, digest.bits(), length))
    }

    /// Returns `None` for an inline file. Each revision of a message has its own chunks, so that a device which removes
    /// a file deletes no chunk that another revision needs.
    pub fn file_chunks(&self, metadata: &MergeMetadata, file: &File) -> Option<ChunkSet> {
        let version = [metadata.added_at, metadata.edited_at]
            .map(HlcTimestamp::ticks)
            .into_iter()
            .fold(files::content_key(file), combine_hashes);
        file.external.map(|blob| ChunkSet::new(&self.name, version, blob.bytes))
    }
}

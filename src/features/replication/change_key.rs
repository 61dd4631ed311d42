//! The names of changes within their chat. A name with a slash belongs to the name before the slash.

use crate::model::Uid;

pub const SESSION: &str = "session";
pub const PRIVACY: &str = "privacy";
pub const NOTES: &str = "notes";
pub const NOTE_TOMBSTONES: &str = "pastNotes";
const MESSAGE_PREFIX: &str = "message-";
const SELECTION: &str = "/choice";
/// In bytes of a Blob, or in UTF-16 units of a text. A multiple of three, so that base64 chunks concatenate.
pub const CHUNK_LENGTH: u32 = 120_000;

/// Returns the public key of the change `name` of the chat `id`.
pub fn to_key(id: &str, name: &str) -> String {
    [name, "@", id].concat()
}

pub fn message_name(uid: Uid) -> String {
    format!("{MESSAGE_PREFIX}{}", uid.bits())
}

/// Names the time at which a message's branch was last selected. It is a separate change, since the message may be
/// large.
pub fn selection_name(uid: Uid) -> String {
    message_name(uid) + SELECTION
}

pub fn owner_name(name: &str) -> &str {
    name.split('/').next().unwrap_or(name)
}

/// Returns the uid of the message that the change is, or belongs to.
pub fn parse_message_uid(name: &str) -> Option<Uid> {
    owner_name(name).strip_prefix(MESSAGE_PREFIX)?.parse().ok().map(Uid::from_bits)
}

pub fn is_chunk(name: &str) -> bool {
    name != owner_name(name) && !name.ends_with(SELECTION)
}

/// The chunks of a file or a long text. Their names contain a content hash, so that versions never mix.
#[derive(Clone)]
pub struct ChunkSet {
    /// The prefix of their names.
    pub prefix: String,
    pub count: u32,
}

impl ChunkSet {
    pub fn new(owner: &str, digest: u64, length: u32) -> Self {
        Self { prefix: format!("{owner}/{digest}/"), count: length.div_ceil(CHUNK_LENGTH).max(1) }
    }

    pub fn name(&self, index: u32) -> String {
        format!("{}{index:08x}", self.prefix)
    }
}

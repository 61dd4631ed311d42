//! Parses and validates a change from another device.

use std::{cell::Cell, rc::Rc};

use super::{
    change_key::{self, CHUNK_LENGTH, ChunkSet},
    envelope::ChangeEnvelope,
    storage::sync_state::MessageTombstone,
};
use crate::{
    features::{notes::ImportedNoteSet, transfer::parse_chat::ImportedHeader},
    history::{Privacy, merge::parse_message_line},
    model::{
        FORMAT_VERSION, HlcTimestamp, InputValue, MergeMetadata, Message, Result, Role, Uid, invalid_argument,
    },
    platform::JsonValue,
};

/// A larger message is parsed again when it is ready, so that pending messages use little memory.
const MAX_CACHED_BYTES: usize = 4096;

pub struct IncomingChange {
    /// The unparsed `data`, which is stored while the change is pending.
    pub source: JsonValue,
    pub envelope: ChangeEnvelope,
    pub payload: ChangePayload,
    /// The change was read from the pending changes.
    pub was_pending: bool,
}

pub enum ChangePayload {
    Retraction,
    Chunk(JsonValue),
    /// The reassembled chunks do not match the expected hash.
    Corrupt,
    /// The value has not been reassembled from its chunks yet.
    Chunked(ChunkSet),
    Session(Rc<ImportedHeader>),
    Privacy(Privacy),
    Notes(ImportedNoteSet),
    Message(Box<IncomingMessage>),
    Selection(HlcTimestamp),
}

/// The fields of a message that dependency resolution needs.
pub struct IncomingMessage {
    pub line: InputValue,
    /// A small message, so that it is parsed only once.
    cached: Cell<Option<Message>>,
    pub metadata: MergeMetadata,
    pub is_summary: bool,
    pub is_deleted: bool,
    pub files: Vec<ChunkSet>,
}

impl IncomingChange {
    /// Parses a public change, which has a `key` and `data`.
    pub fn parse_change(id: &str, json: &InputValue) -> Result<Self> {
        let change = Self::read(id, &json.get("data"))?;
        let expected = change_key::to_key(id, &change.envelope.name);
        let actual = json.get("key").parse_string()?;
        if actual != expected {
            return Err(invalid_argument(&format!(
                "`key` must be \"{expected}\" for this `sessionId` and `data`, got \"{actual}\"."
            )));
        }
        Ok(change)
    }

    pub fn read(id: &str, input: &InputValue) -> Result<Self> {
        let version = input.get("version").parse_positive()?;
        if version > FORMAT_VERSION {
            return Err(invalid_argument(&format!(
                "The change is from a newer version of chatfold: `version` must be <= {FORMAT_VERSION}, got {version}. Update the app."
            )));
        }
        input.get("name").parse_id()?;
        let envelope: ChangeEnvelope = input.deserialize()?;
        let value = input.get("value");
        let payload = match envelope.value_chunks() {
            Some(chunks) => ChangePayload::Chunked(chunks),
            None if !value.value.is_null() => ChangePayload::read(id, &envelope, &value)?,
            None if envelope.retracts => ChangePayload::Retraction,
            None => return Err(value.type_error("set unless `retracts` is true")),
        };
        if !id.is_empty()
            && envelope.incarnations.active_ids.is_empty()
            && !matches!(payload, ChangePayload::Retraction)
        {
            return Err(input.get("generations").type_error("the incarnations of the chat"));
        }
        Ok(Self { source: input.value.clone(), envelope, payload, was_pending: false })
    }

    /// Returns the uid of the message that the change is, or belongs to.
    pub fn uid(&self) -> Option<Uid> {
        change_key::parse_message_uid(&self.envelope.name)
    }

    pub fn as_message(&self) -> Option<&IncomingMessage> {
        if let ChangePayload::Message(incoming) = &self.payload { Some(incoming) } else { None }
    }

    pub fn get_tombstone(&self) -> Option<MessageTombstone> {
        let deleted_at = self.envelope.deleted_at;
        let uid = self
            .uid()
            .filter(|_| matches!(self.payload, ChangePayload::Retraction) && deleted_at.is_explicit())?;
        Some(MessageTombstone { uid, deleted_at })
    }

    /// Returns when its message was last imported, or for any other change, its chat.
    pub fn get_imported_at(&self) -> HlcTimestamp {
        self.as_message()
            .map_or(self.envelope.incarnations.imported_at, |incoming| incoming.metadata.imported_at)
    }

    /// Returns the chunk sets of its value and its files.
    pub fn list_chunk_sets(&self) -> Vec<ChunkSet> {
        let files = self.as_message().map(|incoming| incoming.files.clone()).unwrap_or_default();
        self.envelope.value_chunks().into_iter().chain(files).collect()
    }
}

impl ChangePayload {
    pub fn read(id: &str, envelope: &ChangeEnvelope, value: &InputValue) -> Result<Self> {
        let name = envelope.name.as_str();
        Ok(match (name, change_key::parse_message_uid(name)) {
            _ if change_key::is_chunk(name) => match value.value.utf16_length() {
                Some(length) if length <= 2 * CHUNK_LENGTH => Self::Chunk(value.value.clone()),
                _ => {
                    return Err(
                        value.type_error(&format!("a string of at most {} characters", 2 * CHUNK_LENGTH))
                    );
                }
            },
            (change_key::NOTES, _) => Self::Notes(ImportedNoteSet::parse_lines(value)?),
            _ if id.is_empty() => {
                return Err(invalid_argument(&format!(
                    "`sessionId` must be a chat id for the change \"{name}\", got null."
                )));
            }
            (change_key::SESSION, _) if value.get("id").parse_id()? == id => {
                Self::Session(Rc::new(ImportedHeader::parse(value)?))
            }
            (change_key::PRIVACY, _) => Self::Privacy(value.deserialize()?),
            (change_key::NOTE_TOMBSTONES, _) => {
                Self::Notes(ImportedNoteSet { tombstones: value.deserialize()?, notes: Vec::new() })
            }
            (_, Some(uid)) if name == change_key::selection_name(uid) => {
                Self::Selection(value.deserialize()?)
            }
            (_, Some(uid)) if uid != Uid::default() => {
                Self::Message(Box::new(IncomingMessage::read(envelope, value)?))
            }
            _ => {
                return Err(invalid_argument(&format!(
                    "`data.name` must name a part of this chat, got \"{name}\"."
                )));
            }
        })
    }
}

impl IncomingMessage {
    fn read(envelope: &ChangeEnvelope, value: &InputValue) -> Result<Self> {
        let (line, message) = parse_message_line(value)?;
        if change_key::message_name(message.merge_metadata.uid) != envelope.name {
            return Err(value.get("lineage").type_error("a lineage whose `key` matches `data.name`"));
        }
        let absent = message.files().filter(|file| file.content.is_none());
        Ok(Self {
            line,
            metadata: message.merge_metadata,
            is_summary: message.role == Role::Summary,
            is_deleted: message.deleted,
            files: absent.filter_map(|file| envelope.file_chunks(&message.merge_metadata, file)).collect(),
            cached: Cell::new(Some(message).filter(|message| message.byte_size() <= MAX_CACHED_BYTES)),
        })
    }

    pub fn load_message(&self) -> Result<Message> {
        self.cached.take().map_or_else(|| parse_message_line(&self.line).map(|(_, message)| message), Ok)
    }
}

//! The input of a merge.

use super::{
    graph::{MergeGraph, NodeEdit},
    node::MergeNode,
    parse_line::parse_upgraded_line,
};
use crate::{
    model::{ExternalContent, InputValue, Message, Result, Uid},
    platform::JsonValue,
};

/// The total size of the incoming messages that are held in wasm memory.
const MAX_CACHED_BYTES: usize = 1 << 20;

/// Supplies the messages to merge into a stored chat.
pub trait MergeSource {
    /// Moves the messages out of the source. A source that derives uids compares its messages with `stored` for that.
    fn take_messages(&mut self, stored: &MergeGraph) -> Result<IncomingMessages>;
}

/// Messages that have their final uids, and refer to each other by uid.
#[derive(Default)]
pub struct IncomingMessages {
    pub nodes: Vec<MergeNode>,
    /// Applied after `nodes` are merged. An edit of an unknown uid has no effect.
    pub edits: Vec<(Uid, NodeEdit)>,
    pub contents: MessageContents,
}

impl IncomingMessages {
    /// Adds `message` and its `node`. `line` is the line of format 2 that `message` was parsed from, if there is one.
    pub fn push(&mut self, message: Message, mut node: MergeNode, line: Option<JsonValue>) {
        node.incoming_index = Some(self.contents.push(message, line));
        self.nodes.push(node);
    }
}

impl MergeSource for IncomingMessages {
    fn take_messages(&mut self, _stored: &MergeGraph) -> Result<IncomingMessages> {
        Ok(std::mem::take(self))
    }
}

/// The full incoming messages, by `MergeNode::incoming_index`.
///
/// Wasm memory never shrinks, so a long chat must not be in it all at once. Past `MAX_CACHED_BYTES`, a message stays on
/// the JavaScript heap until the merge writes it.
#[derive(Default)]
pub struct MessageContents {
    entries: Vec<ContentEntry>,
    total_bytes: usize,
}

struct ContentEntry {
    location: ContentLocation,
    id_override: Option<String>,
}

enum ContentLocation {
    Cached(Box<Message>),
    /// An export line, with the digest and extent of each external file, so that each file is examined only once.
    Line(JsonValue, Vec<ExternalContent>),
    /// A serialized `Message`.
    Record(JsonValue),
}

impl MessageContents {
    /// Returns true if all messages together are small enough to be held in wasm memory.
    pub fn fits_in_memory(&self) -> bool {
        self.total_bytes <= MAX_CACHED_BYTES
    }

    /// Returns the message at `index` as it arrived. `MergeNode::apply_to_message` adds the result of the merge.
    pub fn load(&self, index: usize) -> Result<Message> {
        let entry = &self.entries[index];
        let mut message = match &entry.location {
            ContentLocation::Cached(message) => Message::clone(message),
            ContentLocation::Record(record) => InputValue::without_path(record.clone()).deserialize()?,
            ContentLocation::Line(line, examined) => {
                let mut message = parse_upgraded_line(&InputValue::without_path(line.clone()))?;
                let externals = message.files_mut().into_iter().filter_map(|file| file.external.as_mut());
                for (external, examined) in externals.zip(examined) {
                    *external = *examined;
                }
                message
            }
        };
        if let Some(id) = &entry.id_override {
            message.id.clone_from(id);
        }
        Ok(message)
    }

    pub(super) fn set_id(&mut self, index: usize, id: String) {
        self.entries[index].id_override = Some(id);
    }

    /// Returns the index of the added message.
    fn push(&mut self, message: Message, line: Option<JsonValue>) -> usize {
        self.total_bytes = self.total_bytes.saturating_add(message.byte_size() + size_of::<Message>());
        let location = if self.fits_in_memory() {
            ContentLocation::Cached(Box::new(message))
        } else if let Some(line) = line {
            ContentLocation::Line(line, message.files().filter_map(|file| file.external).collect())
        } else {
            ContentLocation::Record(JsonValue::from_serializable(&message))
        };
        self.entries.push(ContentEntry { location, id_override: None });
        self.entries.len() - 1
    }
}

//! Encodes the current state of a chat as changes. Equal replicas produce equal changes.

use super::{
    change_key::{self, CHUNK_LENGTH, ChunkSet},
    envelope::ChangeEnvelope,
    storage::sync_state::{self, SyncState},
};
use crate::{
    features::{
        notes::list_source_ids,
        transfer::export::{load_note_lines, to_message_line, to_session_line},
    },
    history::{Chat, CompactionKind, Incarnations},
    model::{
        ChunkRange, FORMAT_VERSION, HlcTimestamp, MergeMetadata, Message, OutgoingChange, Result, Role,
        SortedIndex, Uid, hash_text,
    },
    platform::JsonValue,
    ports::{Transaction, read_all},
    store::{
        chats, files,
        message_reader::{MessageReader, has_external_files},
        notes,
    },
};

pub struct EncodedChange {
    pub envelope: ChangeEnvelope,
    value: Option<JsonValue>,
    chunk: Option<ChunkRange>,
    /// The storage index of the message that the change is, or belongs to.
    pub storage_index: Option<u32>,
    /// The approximate length as JSON.
    pub length: u32,
}

impl EncodedChange {
    pub fn new_retraction(name: &str, incarnations: &Incarnations) -> Self {
        let name = name.into();
        let incarnations = incarnations.clone();
        let envelope = ChangeEnvelope {
            version: FORMAT_VERSION,
            name,
            incarnations,
            retracts: true,
            ..ChangeEnvelope::default()
        };
        Self { envelope, value: None, chunk: None, storage_index: None, length: 0 }
    }

    pub fn with_chat_tombstone(mut self, state: &SyncState) -> Self {
        self.envelope.tombstone = Some(state.tombstone.clone()).filter(|tombstone| !tombstone.is_empty());
        self
    }

    fn to_json(&self) -> JsonValue {
        let value = Vec::from_iter(self.value.clone().map(|value| ("value", value)));
        JsonValue::from_serializable(&self.envelope).merge_fields(&JsonValue::object(&value))
    }

    pub fn digest(&self) -> Uid {
        Uid::from_bits(hash_text(&self.to_json().stringify().as_string().unwrap_or_default()))
    }

    pub fn to_outgoing(&self, id: &str) -> OutgoingChange {
        OutgoingChange {
            key: change_key::to_key(id, &self.envelope.name),
            session_id: (!id.is_empty()).then(|| id.into()),
            data: self.to_json(),
            piece: self.chunk.clone(),
        }
    }
}

/// The last replacement of a message's content.
struct MessageRevision {
    storage_index: u32,
    uid: Uid,
    revised_at: HlcTimestamp,
}

/// Collects changes, each after its chunks.
pub struct ChangeEncoder<'a> {
    transaction: &'a Transaction,
    id: &'a str,
    state: &'a SyncState,
    pub changes: Vec<EncodedChange>,
    /// Read for the first summary, and shared by the others.
    revisions: Option<Vec<MessageRevision>>,
}

impl<'a> ChangeEncoder<'a> {
    pub fn new(transaction: &'a Transaction, id: &'a str, state: &'a SyncState) -> Self {
        Self { transaction, id, state, changes: Vec::new(), revisions: None }
    }

    fn create_change(&self, name: &str, storage_index: Option<u32>, retracts: bool) -> EncodedChange {
        let mut change =
            EncodedChange { storage_index, ..EncodedChange::new_retraction(name, &self.state.incarnations) };
        change.envelope.retracts = retracts;
        change
    }

    fn add_chunks(&mut self, chunks: &ChunkSet, source: &JsonValue, storage_index: Option<u32>) {
        for number in 0..chunks.count {
            let chunk = Some(ChunkRange {
                source: source.clone(),
                start: number * CHUNK_LENGTH,
                end: (number + 1) * CHUNK_LENGTH,
            });
            self.changes.push(EncodedChange {
                chunk,
                length: CHUNK_LENGTH,
                ..self.create_change(&chunks.name(number), storage_index, false)
            });
        }
    }

    fn add(&mut self, mut change: EncodedChange, value: JsonValue) {
        let text = value.stringify();
        let length = text.utf16_length().unwrap_or(0);
        change.envelope.chunked_value = (length > CHUNK_LENGTH)
            .then(|| (Uid::from_bits(hash_text(&text.as_string().unwrap_or_default())), length));
        match change.envelope.value_chunks() {
            Some(chunks) => self.add_chunks(&chunks, &text, change.storage_index),
            None => {
                change.value = Some(value);
                change.length = length;
            }
        }
        self.changes.push(change);
    }

    /// Adds the header, privacy and notes of `chat`, or the global notes if it is `None`.
    pub fn add_metadata(&mut self, chat: Option<&Chat>) -> Result<()> {
        let scope = chat.map(Chat::id);
        let mut lines = load_note_lines(self.transaction, scope)?;
        lines.retain(|line| line.get("what").is_null());
        if let Some(chat) = chat {
            let header = self.create_change(change_key::SESSION, None, false).with_chat_tombstone(self.state);
            self.add(header, to_session_line(chat));
            self.add(
                self.create_change(change_key::PRIVACY, None, true),
                JsonValue::from_serializable(&chat.settings_record.privacy),
            );
        }
        if !lines.is_empty() {
            if chat.is_some() {
                // The notes change has them too, but this one is also sent for a chat that the app does not upload.
                self.add(
                    self.create_change(change_key::NOTE_TOMBSTONES, None, true),
                    JsonValue::from_serializable(&notes::read_tombstones(self.transaction, scope)?),
                );
            }
            let are_all_deleted = lines.iter().all(|line| line.get("path").is_null());
            let mut change = self.create_change(change_key::NOTES, None, are_all_deleted);
            change.envelope.source_chats =
                if chat.is_none() { list_source_chats(self.transaction)? } else { Vec::new() };
            self.add(change, JsonValue::array(&lines));
        }
        Ok(())
    }

    /// Returns the uid at each storage index, or zero for a corrupt message. A message without chunks is decoded only
    /// if `with_values` is true.
    pub fn add_messages(
        &mut self,
        chat: &Chat,
        storage_indexes: &[u32],
        with_values: bool,
    ) -> Result<Vec<u64>> {
        let stored =
            MessageReader { transaction: self.transaction, id: self.id, count: chat.state().stored_count };
        let batch_index = SortedIndex::new(
            &storage_indexes.iter().map(|storage_index| u64::from(*storage_index)).collect::<Vec<_>>(),
        );
        // Without this prefetch, a replay would decode all messages again.
        let parents =
            storage_indexes.iter().filter_map(|storage_index| chat.tree.ancestors(*storage_index).next());
        for parent in parents.filter(|parent| batch_index.first((*parent).into()).is_none()) {
            stored.prefetch(&[parent]);
        }
        let found = stored.read_records(storage_indexes)?;
        let uids: Vec<Option<Uid>> = found.iter().map(read_uid).collect();
        let get_uid = |storage_index: u32| match batch_index.first(storage_index.into()) {
            Some(index) => Ok(uids[index]),
            None => stored.read_records(&[storage_index]).map(|found| read_uid(&found[0])),
        };
        let mut reads = Vec::new();
        for ((storage_index, record), uid) in storage_indexes.iter().copied().zip(&found).zip(&uids) {
            let Some(uid) = *uid else { continue };
            if !with_values && has_no_chunks(record) {
                self.changes.push(self.create_change(
                    &change_key::message_name(uid),
                    Some(storage_index),
                    chat.tree.is_deleted(storage_index),
                ));
            } else if let Some(message) = stored.decode(record) {
                reads.push(self.add_message(chat, storage_index, message, &get_uid));
            }
            let selected_at = chat.tree.selected_at(storage_index);
            if selected_at != HlcTimestamp::default() {
                self.add(
                    self.create_change(&change_key::selection_name(uid), Some(storage_index), false),
                    JsonValue::from_serializable(&selected_at),
                );
            }
        }
        read_all(reads)?;
        Ok(uids.iter().map(|uid| uid.unwrap_or_default().bits()).collect())
    }

    fn add_message(
        &mut self,
        chat: &Chat,
        storage_index: u32,
        mut message: Message,
        get_uid: GetUid,
    ) -> Result<()> {
        files::load_contents(self.transaction, self.id, std::slice::from_mut(&mut message))?;
        let metadata @ MergeMetadata { uid, .. } = message.merge_metadata;
        let mut change = self.create_change(
            &change_key::message_name(uid),
            Some(storage_index),
            message.parts.is_empty() && !message.is_chat_message(),
        );
        if metadata.is_purged() {
            change.envelope.retracts = true;
            change.envelope.deleted_at = metadata.chat_deleted_at;
            self.changes.push(change);
            return Ok(());
        }
        if message.role == Role::Summary {
            change.envelope.required_revisions = self.list_included_revisions(chat, storage_index)?;
        } else {
            // A descendant of a corrupt message must not depend on it.
            let nearest =
                chat.tree.ancestors(storage_index).find_map(|ancestor| get_uid(ancestor).transpose());
            message.merge_metadata.parent =
                nearest.transpose()?.or(metadata.parent.filter(|_| metadata.is_orphan));
        }
        for file in message.files_mut() {
            if let Some((chunks, content)) =
                change.envelope.file_chunks(&metadata, file).zip(file.content.take())
            {
                self.add_chunks(&chunks, &content, Some(storage_index));
            }
        }
        message.merge_metadata.selected_at = HlcTimestamp::default();
        self.add(change, to_message_line(&message));
        Ok(())
    }

    /// Returns the revisions of the messages that the summary at `storage_index` covers, sorted by uid.
    fn list_included_revisions(
        &mut self,
        chat: &Chat,
        storage_index: u32,
    ) -> Result<Vec<(Uid, HlcTimestamp)>> {
        let mut compactions = chat.tree.compactions.iter();
        let summary = compactions.find(|compaction| {
            compaction.storage_index == storage_index && compaction.kind == CompactionKind::Summary
        });
        let Some(summary) = summary else { return Ok(Vec::new()) };
        let revisions = match &mut self.revisions {
            Some(revisions) => revisions,
            unread => unread.insert(read_revisions(self.transaction, chat)?),
        };
        let is_covered = |revision: &&MessageRevision| {
            chat.tree.is_descendant(summary.last_summarized, revision.storage_index)
        };
        Ok(revisions.iter().filter(is_covered).map(|revision| (revision.uid, revision.revised_at)).collect())
    }
}

/// Returns true if the message `record` certainly needs no chunks.
fn has_no_chunks(record: &JsonValue) -> bool {
    !has_external_files(record) && record.stringify().utf16_length() < Some(CHUNK_LENGTH / 2)
}

fn list_source_chats(transaction: &Transaction) -> Result<Vec<(String, Incarnations)>> {
    let notes = notes::read(transaction, &[None])?;
    let sources = list_source_ids(&notes);
    let found: Vec<_> = sources
        .iter()
        .map(|id| (id, sync_state::load(transaction, id), chats::load_header(transaction, id)))
        .collect();
    let mut source_chats = Vec::new();
    for (id, state, header) in found {
        let instance = header?.map(|header| header.instance);
        let state = state?.filter(|state| state.instance == instance);
        source_chats.extend(state.map(|state| (id.clone(), state.incarnations)));
    }
    Ok(source_chats)
}

/// Returns the uid at a storage index, or `None` for a corrupt message.
type GetUid<'a> = &'a dyn Fn(u32) -> Result<Option<Uid>>;

fn read_uid(record: &JsonValue) -> Option<Uid> {
    Some(Uid::from_bits(record.get("lineage").get("key").as_number()? as u64))
}

/// Returns the revision of each readable message whose content was replaced, sorted by uid.
fn read_revisions(transaction: &Transaction, chat: &Chat) -> Result<Vec<MessageRevision>> {
    let mut revised = chat.tree.revised.clone();
    // Sorted indexes read each block once.
    revised.sort_by_cached_key(|(storage_index, _)| u64::from(*storage_index));
    let reader = MessageReader { transaction, id: chat.id(), count: chat.state().stored_count };
    let records =
        reader.read_records(&Vec::from_iter(revised.iter().map(|(storage_index, _)| *storage_index)))?;
    let mut revisions = Vec::new();
    for ((storage_index, revised_at), record) in revised.into_iter().zip(&records) {
        revisions.extend(read_uid(record).map(|uid| MessageRevision { storage_index, uid, revised_at }));
    }
    revisions.sort_by_cached_key(|revision| revision.uid.bits());
    Ok(revisions)
}

/// Returns, for each name, whether its last entry in the change log has content.
pub fn are_logged(
    transaction: &Transaction,
    id: &str,
    state: &SyncState,
    requested: &[&str],
) -> Result<Vec<bool>> {
    let is_message =
        |name: &str| change_key::owner_name(name) == name && change_key::parse_message_uid(name).is_some();
    let has_messages = requested.iter().any(|name| is_message(name));
    let uids = if has_messages { sync_state::read_message_uids(transaction, id)? } else { Vec::new() };
    let uids = SortedIndex::new(&uids);
    let is_logged = |name: &&str| match change_key::parse_message_uid(name) {
        Some(uid) if is_message(name) => Ok(uids.first(uid.bits()).is_some()),
        Some(_) => Ok(sync_state::read_child_names(transaction, id, change_key::owner_name(name))?
            .iter()
            .any(|child| child == name)),
        None => Ok(state.logged.iter().any(|(logged, _)| logged == name)),
    };
    read_all(requested.iter().map(is_logged))
}

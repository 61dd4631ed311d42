//! Parses the lines of one exported chat.

use crate::{
    features::notes,
    features::notes::ImportedNoteSet,
    history::{
        Chat, VersionedSettings,
        merge::{ImportedMessages, IncomingMessages, MergeGraph, MergeSource, parse_message_line},
    },
    model::{
        Error, ErrorCode, HlcTimestamp, InputValue, Result, Uid, Usage, aborted_error, names,
        split_at_char_boundary,
    },
    platform::JsonValue,
    ports::{CancellationToken, LocalBoxFuture},
    session::{merge::to_merge_node, registry::SessionRegistry, runtime::Runtime},
};

/// The longest prefix of a chat's id that an error message contains.
const MAX_ERROR_ID_BYTES: usize = 80;

names!(ChatLineKind {
    Message = "message",
    Deleted = "deleted",
    Summary = "summary",
    SessionEnd = "sessionEnd",
    Note = "note",
    PastNotes = "pastNotes",
});

/// A validated `session` line, from an export or from a replicated change.
pub struct ImportedHeader {
    pub id: String,
    line: InputValue,
    created_at: f64,
    /// `None` if neither the line nor a message has a time.
    updated_at: Option<f64>,
}

impl ImportedHeader {
    /// Parses a line that comes without its messages, and so must have `createdAt`.
    pub fn parse(line: &InputValue) -> Result<Self> {
        Self::parse_with_defaults(line, line.get("createdAt").parse_time()?, None)
    }

    fn parse_with_defaults(line: &InputValue, created_at: f64, updated_at: Option<f64>) -> Result<Self> {
        let header = Self {
            id: line.get("id").parse_id()?,
            line: line.clone(),
            created_at: line.get("createdAt").optional(InputValue::parse_time)?.unwrap_or(created_at),
            updated_at: line.get("updatedAt").optional(InputValue::parse_time)?.or(updated_at),
        };
        // This validates the title and the settings.
        VersionedSettings::default().merge(line, header.default_timestamp())?;
        Ok(header)
    }

    /// Returns the timestamp for the values that the file has none for.
    fn default_timestamp(&self) -> HlcTimestamp {
        HlcTimestamp::from_import_time(self.updated_at.unwrap_or(f64::MIN))
    }

    /// Returns a chat to merge into, if none is stored. It is created 1 ms after the imported one, because the default
    /// settings of the older chat win a merge.
    pub fn create_empty_chat(&self, registry: &SessionRegistry) -> Chat {
        registry.create_chat(&self.id, self.created_at + 1.0)
    }

    /// Merges the title, the settings, the usage and the times into `chat`. Returns true if that changed `chat`.
    pub fn merge_into(&self, chat: &mut Chat) -> Result<bool> {
        let mut settings_record = VersionedSettings::clone(&chat.settings_record);
        settings_record.created_at = settings_record.created_at.min(self.created_at);
        settings_record.merge(&self.line, self.default_timestamp())?;

        let header = &mut chat.header;
        let usage = header.usage.max_counts(Usage::from_reported(&self.line.value.get("usage")));
        let is_stored = header.revision != Uid::default();
        let updated_at = if is_stored {
            self.updated_at.map_or(header.updated_at, |time| time.max(header.updated_at))
        } else {
            self.updated_at.unwrap_or(self.created_at)
        };
        let is_changed = usage != header.usage
            || updated_at.floor() != header.updated_at.floor()
            || settings_record != *chat.settings_record;
        header.usage = usage;
        header.updated_at = updated_at;
        chat.set_settings_record(settings_record);
        Ok(is_changed)
    }
}

/// One chat of an export, parsed and validated.
pub(super) struct ImportedChat {
    pub header: ImportedHeader,
    pub notes: ImportedNoteSet,
    messages: ImportedMessages,
    /// The time of the import, which restores messages that were purged earlier. Unset for an upgrade.
    pub imported_at: HlcTimestamp,
    /// The last deletion of a chat with this id that this device knows of.
    pub deleted_at: HlcTimestamp,
}

impl ImportedChat {
    /// Returns true if the import adds notes, or must redact some because the `merged` chat is private.
    pub fn affects_notes(&self, merged: &Chat) -> bool {
        merged.header.private || !self.notes.is_empty()
    }
}

impl MergeSource for ImportedChat {
    fn take_messages(&mut self, stored: &MergeGraph) -> Result<IncomingMessages> {
        let messages = std::mem::take(&mut self.messages);
        let mut incoming =
            messages.resolve(self.header.created_at, self.header.default_timestamp(), stored)?;
        let stored_uids = stored.build_uid_index();
        for node in &mut incoming.nodes {
            let metadata = &mut node.merge_metadata;
            // A message that is stored keeps its timestamps, so that a repeated import changes nothing.
            let existing = stored
                .find_node(&stored_uids, Some(metadata.uid))
                .map(|node| node.merge_metadata)
                .filter(|existing| !existing.is_purged());
            metadata.imported_at = existing.map_or(self.imported_at, |existing| existing.imported_at);
            metadata.chat_deleted_at = existing.map_or(self.deleted_at, |existing| existing.chat_deleted_at);
        }
        Ok(incoming)
    }
}

/// Parses a chat's `lines`, of which the first is its `session` line. `to_input` decides whether an error names the path
/// of the invalid field, which makes parsing slower.
pub(super) fn parse_chat<'a>(
    runtime: &'a Runtime,
    lines: &'a [JsonValue],
    to_input: fn(JsonValue) -> InputValue,
    cancellation: &'a CancellationToken,
) -> LocalBoxFuture<'a, Result<ImportedChat>> {
    Box::pin(async move {
        let session_line = InputValue::new("", lines.first().cloned().unwrap_or_default());
        let id = session_line.get("id").parse_string().unwrap_or_default();
        let error_context = format!("In the chat \"{}\"", split_at_char_boundary(&id, MAX_ERROR_ID_BYTES).0);
        let mut messages = ImportedMessages::default();
        let mut notes = ImportedNoteSet::default();
        let mut time_slicer = runtime.time_slicer();
        for (index, line) in lines.iter().enumerate().skip(1) {
            let add_context = |error: Error| {
                error.with_context(
                    ErrorCode::InvalidFile,
                    &format!("{error_context}, line {} of it", index + 1),
                )
            };
            add_line(runtime, &to_input(line.clone()), &mut messages, &mut notes)
                .await
                .map_err(add_context)?;
            time_slicer.yield_if_needed().await;
            if cancellation.is_cancelled() {
                return Err(aborted_error());
            }
        }
        let add_context = |error: Error| error.with_context(ErrorCode::InvalidFile, &error_context);
        let (earliest_time, latest_time) = messages.time_range.unzip();
        let created_at = earliest_time.unwrap_or(runtime.host.now());
        let header = ImportedHeader::parse_with_defaults(&session_line, created_at, latest_time)
            .map_err(add_context)?;
        notes::check_note_count(notes.notes.len()).map_err(add_context)?;
        Ok(ImportedChat {
            header,
            notes,
            messages,
            imported_at: HlcTimestamp::default(),
            deleted_at: HlcTimestamp::default(),
        })
    })
}

async fn add_line(
    runtime: &Runtime,
    line: &InputValue,
    messages: &mut ImportedMessages,
    notes: &mut ImportedNoteSet,
) -> Result<()> {
    match ChatLineKind::read(&line.get("type"))? {
        ChatLineKind::Message | ChatLineKind::Deleted | ChatLineKind::Summary => {
            let (line, mut message) = parse_message_line(line)?;
            if message.has_external_files() {
                runtime.ingest_part_files(&mut message.parts).await?;
            }
            let node = to_merge_node(runtime, &message);
            messages.add_line(line, message, node)
        }
        ChatLineKind::SessionEnd => messages.add_trim(&line.get("trimmedThrough")),
        ChatLineKind::Note | ChatLineKind::PastNotes => notes.add(line),
    }
}

//! Reassembles files and long values from their chunks.

use super::{
    change_key::ChunkSet,
    envelope::ChangeEnvelope,
    incoming_change::{ChangePayload, IncomingChange, IncomingMessage},
    local_state::{LocalSyncState, SyncScope},
    storage::pending_changes,
};
use crate::{
    model::{File, InputValue, Message, Result, Uid, hash_text, invalid_argument},
    platform::JsonValue,
    store::files,
};

async fn join_chunks(scope: SyncScope<'_>, chunks: &ChunkSet) -> Result<JsonValue> {
    let texts = scope
        .runtime
        .read(|transaction| pending_changes::read_chunks(transaction, scope.id, &chunks.prefix))
        .await?;
    Ok(JsonValue::join_strings(&texts, ""))
}

/// Returns the JSON text of a chunked value, if all its chunks are stored.
pub async fn load_chunked_text(
    scope: SyncScope<'_>,
    local: &LocalSyncState,
    change: &IncomingChange,
) -> Result<Option<JsonValue>> {
    match &change.payload {
        ChangePayload::Chunked(chunks) if local.has_all_chunks(chunks) => {
            join_chunks(scope, chunks).await.map(Some)
        }
        _ => Ok(None),
    }
}

pub fn parse_chunked_value(id: &str, envelope: &ChangeEnvelope, text: &JsonValue) -> Result<ChangePayload> {
    let digest = Uid::from_bits(hash_text(&text.as_string().unwrap_or_default()));
    let value =
        text.parse().filter(|_| envelope.chunked_value.is_some_and(|(expected, _)| expected == digest));
    ChangePayload::read(
        id,
        envelope,
        &InputValue::new(
            "",
            value
                .ok_or_else(|| invalid_argument("The reassembled chunks do not match the expected hash."))?,
        ),
    )
}

/// Returns `None` if the chunks do not match the hash of `file`.
async fn reassemble_file(scope: SyncScope<'_>, chunks: &ChunkSet, file: &File) -> Result<Option<JsonValue>> {
    let host = &scope.runtime.host;
    let text = join_chunks(scope, chunks).await?;
    let is_blob = file.external.is_some_and(|blob| blob.is_blob);
    let content = if is_blob { host.make_blob(&text, &file.media_type).await } else { Some(text) };
    let Some(content) = content else { return Ok(None) };
    let digest = host.digest(&content).await.and_then(|digest| digest.as_number());
    let is_intact =
        digest.map(|digest| Uid::from_bits(digest as u64)) == file.external.map(|blob| blob.digest);
    Ok(is_intact.then_some(content))
}

/// Returns the message with each file whose chunks are stored, and whether one of those was corrupt.
pub async fn load_message_with_files(
    scope: SyncScope<'_>,
    local: &LocalSyncState,
    envelope: &ChangeEnvelope,
    incoming: &IncomingMessage,
) -> Result<(Message, bool)> {
    let mut message = incoming.load_message()?;
    let mut corrupt = Vec::new();
    for file in message.files_mut().into_iter().filter(|file| file.content.is_none()) {
        let Some(chunks) =
            envelope.file_chunks(&incoming.metadata, file).filter(|chunks| local.has_all_chunks(chunks))
        else {
            continue;
        };
        file.content = reassemble_file(scope, &chunks, file).await?;
        if file.content.is_none() {
            corrupt.push(files::content_key(file));
        }
    }
    message.retain_files(&mut |file| !corrupt.contains(&files::content_key(file)));
    Ok((message, !corrupt.is_empty()))
}

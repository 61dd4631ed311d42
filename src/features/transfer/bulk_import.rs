//! Stores many new chats of an export in one transaction, since a transaction costs a browser more than a short chat.
//!
//! A chat that is invalid, is already stored, was deleted here or affects notes is left to `import_chat`, which also
//! reports its errors.

use std::rc::Rc;

use super::{
    import::ImportResult,
    parse_chat::{ImportedChat, parse_chat},
};
use crate::{
    features::replication::sync_state,
    history::Chat,
    model::{Event, HlcTimestamp, InputValue, Result},
    platform::JsonValue,
    ports::{CancellationToken, Transaction},
    session::{
        branch::{reader::MessageCache, write::HistoryWrite},
        merge::merge_history,
        registry::SessionRegistry,
        runtime::{Runtime, SaveMode},
    },
    store::chats,
};

/// A chat that has been merged into `empty_chat` in memory.
struct PreparedChat {
    /// Its index in the input of `import_new_chats`.
    input_index: usize,
    imported: ImportedChat,
    empty_chat: Rc<Chat>,
    write: HistoryWrite,
    result: ImportResult,
}

/// Each item of `inputs` is an array of one chat's lines. Returns `None` for each chat that is left to `import_chat`.
pub async fn import_new_chats(
    registry: &SessionRegistry,
    inputs: &[JsonValue],
    cancellation: &CancellationToken,
) -> Result<Vec<Option<ImportResult>>> {
    let runtime = &registry.runtime;
    let mut prepared: Vec<PreparedChat> = Vec::new();
    let mut time_slicer = runtime.time_slicer();
    for (input_index, lines) in inputs.iter().enumerate() {
        let Ok(Some(chat)) = prepare_chat(registry, input_index, lines, cancellation).await else { continue };
        if prepared.iter().all(|other| other.id() != chat.id()) {
            prepared.push(chat);
        }
        time_slicer.yield_if_needed().await;
    }
    if prepared.is_empty() {
        return Ok(vec![None; inputs.len()]);
    }
    let store_new_chats = |transaction: &Transaction| {
        // All reads are requested before the first `?`, so that they take one round trip.
        for chat in &prepared {
            chats::prefetch(transaction, chat.id());
        }
        let sync_states: Vec<_> =
            prepared.iter().map(|chat| sync_state::load(transaction, chat.id())).collect();
        let mut results = vec![None; inputs.len()];
        for (chat, sync_state) in prepared.iter().zip(sync_states) {
            // An absent chat that has a sync state may have been deleted, and a restore needs the time of the deletion.
            if chats::is_absent(transaction, chat.id())? && sync_state?.is_none() {
                chat.store(runtime, transaction)?;
                results[chat.input_index] = Some(chat.result);
            }
        }
        Ok(results)
    };
    let results = runtime.write(store_new_chats).await?;
    for chat in prepared.iter().filter(|chat| results[chat.input_index].is_some()) {
        runtime.host.emit(chat.id(), &Event::Committed);
    }
    Ok(results)
}

/// Returns `None` if the chat affects notes or is open.
async fn prepare_chat(
    registry: &SessionRegistry,
    input_index: usize,
    lines: &JsonValue,
    cancellation: &CancellationToken,
) -> Result<Option<PreparedChat>> {
    let runtime = &registry.runtime;
    let lines = lines.as_array().unwrap_or_default();
    let mut imported = parse_chat(runtime, &lines, InputValue::without_path, cancellation).await?;
    imported.imported_at = HlcTimestamp::at_time(runtime.host.now());
    let empty_chat = Rc::new(imported.header.create_empty_chat(registry));
    let mut merged = Chat::clone(&empty_chat);
    imported.header.merge_into(&mut merged)?;
    if imported.affects_notes(&merged) || registry.find_open(merged.id()).is_some() {
        return Ok(None);
    }
    let mut write = HistoryWrite::new(runtime, empty_chat.clone(), MessageCache::default());
    let outcome = merge_history(runtime, &mut write, &mut imported, cancellation).await?;
    write.derive_state().await?;
    let result = ImportResult { is_changed: true, new_messages: outcome.new_message_count, new_notes: 0 };
    Ok(Some(PreparedChat { input_index, imported, empty_chat, write, result }))
}

impl PreparedChat {
    fn id(&self) -> &str {
        self.empty_chat.id()
    }

    fn store(&self, runtime: &Runtime, transaction: &Transaction) -> Result<()> {
        let mut chat = Chat::clone(&self.empty_chat);
        self.write.write_records(transaction, &mut chat)?;
        self.imported.header.merge_into(&mut chat)?;
        chat.header.imported_at = self.imported.imported_at;
        runtime.save_chat(
            transaction,
            &mut chat,
            SaveMode::Update { previous: &self.empty_chat, is_tree_changed: true },
        )
    }
}

//! Rebuilds a corrupt chat from its readable records, by a merge with no incoming messages.

use std::rc::Rc;

use super::merge_history::merge_history;
use crate::{
    history::{Chat, VersionedSettings, merge::IncomingMessages},
    model::{Event, Result, SessionRecord, Settings},
    ports::{CorruptionReport, LocalBoxFuture, Transaction},
    session::{
        branch::{reader::MessageCache, write::HistoryWrite},
        runtime::{Runtime, SaveMode},
    },
    store::{
        chats::{self, PartialChat},
        message_reader,
    },
};

/// Rewrites the header, the settings record and the tree of the chat `id`, and reports what was lost.
pub fn rebuild_chat<'a>(runtime: &'a Rc<Runtime>, id: &'a str) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let Some((chat, readable)) =
            runtime.read(|transaction| salvage_chat(runtime, transaction, id)).await?
        else {
            return Ok(());
        };
        let loss = describe_loss(&readable);
        let mut write = HistoryWrite::new(runtime, Rc::new(chat.clone()), MessageCache::default());
        write.is_checked = false;
        merge_history(runtime, &mut write, &mut IncomingMessages::default(), &runtime.closing).await?;
        // A rebuild adds no text to search.
        write.indexes_partial_block = false;
        write.derive_state().await?;
        let commit = |transaction: &Transaction| {
            let get_revision = |partial: &PartialChat| partial.header.as_ref().map(|header| header.revision);
            let current = chats::load_partial(transaction, id, None)?;
            let Some(current) = current.filter(|current| get_revision(current) == get_revision(&readable))
            else {
                // Another tab has rebuilt or deleted the chat.
                return Ok(());
            };
            let mut rebuilt = chat.clone();
            write.write_records(transaction, &mut rebuilt)?;
            rebuilt.header.damage = Some(loss.into());
            runtime.save_chat(transaction, &mut rebuilt, SaveMode::Replace { pending: &current.pending })
        };
        runtime.write(commit).await?;
        runtime.report_corruption(CorruptionReport { session_id: id.into(), what: loss });
        runtime.host.emit(id, &Event::Committed);
        Ok(())
    })
}

/// Returns the chat with a substitute for each unreadable record, and the readable records. `None` if it does not exist.
fn salvage_chat(
    runtime: &Runtime,
    transaction: &Transaction,
    id: &str,
) -> Result<Option<(Chat, PartialChat)>> {
    let Some(readable) = chats::load_partial(transaction, id, None)? else { return Ok(None) };
    let mut header = match &readable.header {
        Some(header) => header.clone(),
        None => {
            // If the settings record is lost too, the chat may have been private, so it is treated as private.
            let mut header = SessionRecord {
                id: id.into(),
                updated_at: runtime.host.now(),
                private: true,
                ..SessionRecord::default()
            };
            header.state.stored_count = message_reader::count_stored(transaction, id)?;
            if readable.pending.iter().any(|pending| pending.is_checkpoint()) {
                header.state.turn.begin(Default::default());
            }
            header
        }
    };
    let settings_record = readable.settings_record.as_deref().cloned().unwrap_or_else(|| {
        let settings = Settings { private: header.private, ..runtime.options.defaults.clone() };
        let mut record = VersionedSettings::new(header.instance, header.created_at, &settings);
        record.title = header.title.clone();
        record
    });
    header.instance = settings_record.instance;
    let mut chat = Chat { header, tree: readable.tree.clone().unwrap_or_default(), ..Chat::default() };
    chat.set_settings_record(settings_record);
    Ok(Some((chat, readable)))
}

/// Returns the most important thing that a rebuild cannot recover, as the text for the public `damage` field.
fn describe_loss(readable: &PartialChat) -> &'static str {
    if readable.settings_record.is_none() {
        "its settings"
    } else if readable.header.is_none() {
        "its usage and the time of its last activity"
    } else if readable.tree.is_none() {
        "which of its branches was in use"
    } else if readable.unreadable_count > 0 {
        "a message that was still being written"
    } else {
        message_reader::LOST_MESSAGES
    }
}

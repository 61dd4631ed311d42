//! Reads the change log from a cursor, and encodes the current state of each item.

use std::rc::Rc;

use super::{
    change_key,
    encode::{ChangeEncoder, EncodedChange, are_logged},
    storage::{
        change_log::{self, ChangeLogEntry, ChangeLogItem},
        sync_state,
    },
    tombstones::Tombstones,
    update_log::{get_instance, update_log},
};
use crate::{
    model::{ChangePage, ChangesRequest, Result, SortedIndex, Uid, aborted_error, hash_text},
    ports::{CancellationToken, Transaction},
    session::{runtime::Runtime, transaction},
    store::{chats, database},
};

const DEFAULT_LIMIT: u32 = 500;
/// A page ends when its JSON reaches this length.
const MAX_PAGE_LENGTH: u32 = 3 << 20;
const ENTRIES_PER_READ: u32 = 16;
const CHATS_PER_BATCH: usize = 8;
/// The maximum number of dirty markers that `remaining` counts.
const MAX_COUNTED_MARKERS: u32 = 4096;
const MARKERS_PER_READ: u32 = 64;

/// A position in the change log: an entry, and the number of its items that were read.
#[derive(Clone, Copy, Default)]
struct LogCursor {
    start: u32,
    token: Uid,
    read: u32,
}

impl LogCursor {
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('.').map(|number| number.parse::<u64>().ok());
        let start = numbers.next()??;
        let token = numbers.next()??;
        let read = numbers.next()??;
        Some(Self { start: start as u32, token: Uid::from_bits(token), read: read as u32 })
    }

    fn serialize(self) -> String {
        format!("{}.{}.{}", self.start, self.token.bits(), self.read)
    }

    fn is_in_entry(self, entry: &ChangeLogEntry) -> bool {
        (entry.start, entry.token) == (self.start, self.token) && self.read as usize <= entry.items.len()
    }
}

/// The change log after a cursor.
struct UnreadLog {
    /// `None` if the entries are corrupt.
    entries: Option<Vec<ChangeLogEntry>>,
    end: u32,
    dirty_ids: Vec<String>,
}

fn read_unread_log(transaction: &Transaction, database_id: &str, cursor: LogCursor) -> Result<UnreadLog> {
    let entries = change_log::read_entries(transaction, cursor.start, ENTRIES_PER_READ);
    let end = change_log::read_length(transaction);
    let dirty_ids = change_log::list_dirty_chats(transaction, MARKERS_PER_READ);
    let global = sync_state::load(transaction, "");
    database::expect_id(transaction, database_id)?;
    let mut dirty_ids = dirty_ids?;
    // Notes of format 1 have no dirty marker.
    if global?.is_none_or(|state| state.instance.is_none())
        && dirty_ids.first().is_none_or(|id| !id.is_empty())
    {
        dirty_ids.insert(0, String::new());
    }
    Ok(UnreadLog { entries: entries?, end: end?, dirty_ids })
}

/// Estimates the number of changes that are not logged yet, from a sample of the dirty chats.
fn estimate_unlogged_count(transaction: &Transaction) -> Result<u32> {
    let ids = change_log::list_dirty_chats(transaction, MAX_COUNTED_MARKERS)?;
    let sample: Vec<_> = ids
        .iter()
        .take(CHATS_PER_BATCH)
        .map(|id| (chats::load_header(transaction, id), sync_state::load(transaction, id)))
        .collect();
    let sample_size = sample.len().max(1);
    let mut changes = 0;
    for (header, state) in sample {
        let stored = header?.map_or(0, |header| header.state.stored_count);
        let logged = state?.map_or(0, |state| state.logged_count);
        changes += 1 + u64::from(stored.abs_diff(logged));
    }
    Ok((changes * ids.len() as u64 / sample_size as u64).max(1) as u32)
}

/// Returns a change for each item, or `None` if a later item supersedes it or its message is corrupt.
fn encode_items(
    transaction: &Transaction,
    database_id: &str,
    entry: &ChangeLogEntry,
    items: &[ChangeLogItem],
) -> Result<Vec<Option<EncodedChange>>> {
    let id = &entry.id;
    let database_check = database::expect_id(transaction, database_id);
    let state = sync_state::load(transaction, id);
    let chat = chats::load(transaction, id, None)?.map(|stored| stored.chat);
    let mut state = database_check.and(state)?.unwrap_or_default();
    let exists = state.instance.is_some() && state.instance == get_instance(id, chat.as_ref());
    if !exists {
        state.incarnations.mark_deleted();
    }
    let mut encoder = ChangeEncoder::new(transaction, id, &state);
    if exists && entry.instance == state.instance {
        let mut storage_indexes: Vec<u32> = items.iter().filter_map(|item| item.storage_index).collect();
        storage_indexes.dedup();
        let has_metadata = items.iter().any(|item| item.storage_index.is_none());
        let metadata = if has_metadata { encoder.add_metadata(chat.as_ref()) } else { Ok(()) };
        chat.iter()
            .try_for_each(|chat| encoder.add_messages(chat, &storage_indexes, true).map(drop))
            .and(metadata)?;
    }
    let name_index = SortedIndex::new(
        &encoder.changes.iter().map(|change| hash_text(&change.envelope.name)).collect::<Vec<_>>(),
    );
    let missing = items
        .iter()
        .map(|item| item.name.as_str())
        .filter(|name| name_index.first(hash_text(name)).is_none());
    let missing: Vec<&str> = missing.collect();
    let has_retractions = !missing.is_empty();
    let mut logged = are_logged(transaction, id, &state, if exists { &missing } else { &[] })?.into_iter();
    let mut changes: Vec<Option<EncodedChange>> = encoder.changes.into_iter().map(Some).collect();
    let mut incarnations = state.incarnations.clone();
    // A retraction for a deleted chat must not name the incarnations of the chat that has its id now.
    incarnations.active_ids.retain(|_| entry.instance == state.instance);
    let has_deleted_messages = has_retractions && !incarnations.deleted_at.is_unset();
    let tombstones = Tombstones::new(if has_deleted_messages {
        sync_state::load_tombstones(transaction, id)?
    } else {
        Vec::new()
    });
    let create_retraction = |name: &str| {
        let mut change = EncodedChange::new_retraction(name, &incarnations);
        let uid = change_key::parse_message_uid(name).filter(|_| change_key::owner_name(name) == name);
        change.envelope.deleted_at = tombstones.get_deleted_at(uid).unwrap_or_default();
        if name == change_key::SESSION { change.with_chat_tombstone(&state) } else { change }
    };
    let encode_item = |item: &ChangeLogItem| match name_index.first(hash_text(&item.name)) {
        Some(index) => changes[index].take(),
        None => (logged.next() != Some(true)).then(|| create_retraction(&item.name)),
    };
    Ok(items.iter().map(encode_item).collect())
}

struct PageBuilder<'a> {
    runtime: &'a Rc<Runtime>,
    request: &'a ChangesRequest,
    cursor: LogCursor,
    page: ChangePage,
    length: u32,
}

impl PageBuilder<'_> {
    fn remaining_capacity(&self) -> usize {
        let limit = self.request.limit.as_ref().map_or(DEFAULT_LIMIT, |limit| limit.0) as usize;
        if self.length < MAX_PAGE_LENGTH { limit - self.page.changes.len() } else { 0 }
    }

    /// Adds the items of `entry` that fit the page, and advances the cursor.
    async fn add_entry(&mut self, entry: &ChangeLogEntry) -> Result<()> {
        if !self.cursor.is_in_entry(entry) {
            self.cursor = LogCursor { start: entry.start, token: entry.token, read: 0 };
        }
        let unread = &entry.items[self.cursor.read as usize..];
        if unread.is_empty() || self.request.session_id.as_ref().is_some_and(|id| id.0 != entry.id) {
            self.cursor.read = entry.items.len() as u32;
            return Ok(());
        }
        let items = &unread[..unread.len().min(self.remaining_capacity())];
        let database_id = &self.request.database_id;
        for change in transaction::read(self.runtime, |transaction| {
            encode_items(transaction, database_id, entry, items)
        })
        .await?
        {
            if self.remaining_capacity() == 0 {
                break;
            }
            self.cursor.read += 1;
            self.length += change.as_ref().map_or(0, |change| change.length);
            self.page.changes.extend(change.map(|change| change.to_outgoing(&entry.id)));
        }
        Ok(())
    }

    /// Returns true if the page is complete.
    async fn advance(&mut self) -> Result<bool> {
        let cursor = self.cursor;
        let database_id = &self.request.database_id;
        let UnreadLog { entries, end, dirty_ids } =
            transaction::read(self.runtime, |transaction| read_unread_log(transaction, database_id, cursor))
                .await?;
        let Some(entries) = entries else {
            return transaction::write(self.runtime, sync_state::reset_change_log).await.map(|()| false);
        };
        if cursor.read > 0 && entries.first().is_none_or(|entry| !cursor.is_in_entry(entry)) {
            self.cursor = LogCursor::default();
            self.page.restarted = true;
            return Ok(false);
        }
        let unread = if entries.is_empty() { 0 } else { end - cursor.start - cursor.read };
        if self.remaining_capacity() == 0 || unread == 0 && dirty_ids.is_empty() {
            let unlogged = if dirty_ids.is_empty() {
                0
            } else {
                transaction::read(self.runtime, estimate_unlogged_count).await?
            };
            self.page.remaining = unread + unlogged;
            return Ok(true);
        }
        if unread == 0 {
            update_log(self.runtime, database_id, &dirty_ids[..dirty_ids.len().min(CHATS_PER_BATCH)]).await?;
            return Ok(false);
        }
        for entry in &entries {
            if self.remaining_capacity() == 0 {
                break;
            }
            self.add_entry(entry).await?;
            // Items without a change leave capacity, and the rest of their entry comes first.
            if (self.cursor.read as usize) < entry.items.len() {
                break;
            }
        }
        Ok(false)
    }
}

pub async fn read_changes(
    runtime: &Rc<Runtime>,
    request: &ChangesRequest,
    cancellation: &CancellationToken,
) -> Result<ChangePage> {
    let parsed_cursor = request.cursor.as_deref().map(LogCursor::parse);
    let page = ChangePage { restarted: matches!(parsed_cursor, Some(None)), ..ChangePage::default() };
    let mut builder = PageBuilder {
        runtime,
        request,
        cursor: parsed_cursor.flatten().unwrap_or_default(),
        page,
        length: 0,
    };
    let mut time_slicer = runtime.time_slicer();
    while !builder.advance().await? {
        time_slicer.yield_if_needed().await;
        runtime.check_open()?;
        if cancellation.is_cancelled() {
            return Err(aborted_error());
        }
    }
    Ok(ChangePage { cursor: builder.cursor.serialize(), ..builder.page })
}

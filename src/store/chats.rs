//! The header, settings and tree records of a chat, and the list of chats.

use std::rc::Rc;

use super::{
    keys,
    pending_messages::{self, PendingMessage},
    record::{decode, overlay},
};
use crate::{
    history::{Chat, MessageTree, VersionedSettings},
    model::{Error, ErrorCode, Result, RetryAction, SessionRecord, Uid},
    platform::JsonValue,
    ports::{KeyRange, Query, Record, RecordChange, Table, Transaction},
};

/// Those records of a chat that are readable.
#[derive(Default)]
pub struct PartialChat {
    pub header: Option<SessionRecord>,
    pub settings_record: Option<Rc<VersionedSettings>>,
    pub tree: Option<Rc<MessageTree>>,
    pub pending: Vec<PendingMessage>,
    pub unreadable_count: u32,
}

pub struct LoadedChat {
    pub chat: Chat,
    /// The checkpoint of the current reply, then the queued messages.
    pub pending: Vec<PendingMessage>,
}

pub fn corrupt_chat_error(id: &str) -> Error {
    let error = ErrorCode::StorageFailed.error(&format!("A record of the session \"{id}\" is damaged."));
    error.with_retry_action(RetryAction::Repair(id.into()))
}

fn parse_header(record: &Record) -> Option<SessionRecord> {
    decode(record.parse().get("head")).filter(|header: &SessionRecord| !header.id.is_empty())
}

pub fn prefetch(transaction: &Transaction, id: &str) {
    transaction.prefetch(keys::chat_prefix(Table::Chats, id).whole().all());
}

/// Returns true if the chat has no record, not even a corrupt one.
pub fn is_absent(transaction: &Transaction, id: &str) -> Result<bool> {
    Ok(transaction.get(keys::chat_prefix(Table::Chats, id).whole().all())?.is_empty())
}

/// Returns `None` if the chat has no record. Unchanged records are shared with `known` instead of being decoded.
pub fn load_partial(
    transaction: &Transaction,
    id: &str,
    known: Option<&Chat>,
) -> Result<Option<PartialChat>> {
    let found = transaction.get(keys::chat_prefix(Table::Chats, id).whole().all())?;
    let header = found.first().and_then(parse_header).filter(|header| header.id == id);
    let mut partial = PartialChat::default();
    let is_same = |same: fn(&SessionRecord, &SessionRecord) -> bool| {
        known.filter(|known| header.as_ref().is_some_and(|header| same(header, &known.header)))
    };
    for record in found.iter().skip(usize::from(header.is_some())).map(Record::parse) {
        let settings_record = record.get("profile");
        let tree = record.get("tree");
        let is_read = if !settings_record.is_null() {
            let same = is_same(|one, other| one.revision == other.revision);
            partial.settings_record = same
                .map(|known| known.settings_record.clone())
                .or_else(|| decode(settings_record).map(Rc::new));
            partial.settings_record.is_some()
        } else if !tree.is_null() {
            let same = is_same(|one, other| one.state.version == other.state.version);
            partial.tree = same.map(|known| known.tree.clone()).or_else(|| parse_tree(tree, header.as_ref()));
            partial.tree.is_some()
        } else {
            pending_messages::decode_into(&mut partial.pending, record.get("pending")).is_some()
        };
        partial.unreadable_count += u32::from(!is_read);
    }
    Ok((!found.is_empty()).then_some(PartialChat { header, ..partial }))
}

fn parse_tree(stored: JsonValue, header: Option<&SessionRecord>) -> Option<Rc<MessageTree>> {
    let mut tree: MessageTree = decode(stored)?;
    if let Some(header) = header {
        tree.extend_last_run(header.state.stored_count, header.state.last_added_at);
    }
    tree.is_valid().then(|| Rc::new(tree))
}

pub fn load(transaction: &Transaction, id: &str, known: Option<&Chat>) -> Result<Option<LoadedChat>> {
    let Some(partial) = load_partial(transaction, id, known)? else { return Ok(None) };
    let PartialChat {
        header: Some(header),
        settings_record: Some(settings_record),
        tree: Some(tree),
        pending,
        unreadable_count: 0,
    } = partial
    else {
        return Err(corrupt_chat_error(id));
    };
    let same = known.filter(|known| Rc::ptr_eq(&known.tree, &tree));
    let mut chat = Chat {
        header,
        settings_record,
        tree,
        branch: same.map(|known| known.branch.clone()).unwrap_or_default(),
        quotes: Rc::default(),
    };
    if same.is_none() {
        chat.rebuild_branch();
    }
    Ok(Some(LoadedChat { chat, pending }))
}

pub fn load_header(transaction: &Transaction, id: &str) -> Result<Option<SessionRecord>> {
    let found = transaction.get(keys::header(id).all())?;
    found.first().map(|record| parse_header(record).ok_or_else(|| corrupt_chat_error(id))).transpose()
}

/// Returns true if the stored history version is that of `header`. With `compares_revision`, no record at all may have
/// been written since.
pub fn is_current(
    transaction: &Transaction,
    header: &SessionRecord,
    compares_revision: bool,
) -> Result<bool> {
    let stored = transaction.parsed(keys::header(&header.id))?.get("head");
    Ok(match compares_revision {
        true if stored.is_null() => header.revision == Uid::default(),
        true => decode(stored.get("revision")) == Some(header.revision),
        false => decode(stored.get("standing").get("version")) == Some(header.state.version),
    })
}

/// Keeps the unknown fields of the stored record, unless `is_new` is true.
fn put_record(
    transaction: &Transaction,
    key: KeyRange,
    kind: &'static str,
    value: JsonValue,
    is_new: bool,
) -> Result<()> {
    let old = if is_new { JsonValue::default() } else { transaction.parsed(key.clone())?.get(kind) };
    transaction.batch().put_json(key, &JsonValue::object(&[(kind, overlay(&old, value))]))
}

pub fn save_header(transaction: &Transaction, header: &SessionRecord, is_new: bool) -> Result<()> {
    put_record(transaction, keys::header(&header.id), "head", JsonValue::from_serializable(header), is_new)?;
    if let Some(put) = transaction.batch().puts.last_mut() {
        put.order = Some(get_cursor(header));
    }
    Ok(())
}

/// Writes the header, and what else differs from `before`.
pub fn save(transaction: &Transaction, chat: &Chat, before: &Chat, writes_tree: bool) -> Result<()> {
    let id = chat.id();
    let is_new = before.header.revision == Uid::default();
    if is_new || !Rc::ptr_eq(&chat.settings_record, &before.settings_record) {
        put_record(
            transaction,
            keys::settings(id),
            "profile",
            JsonValue::from_serializable(&*chat.settings_record),
            is_new,
        )?;
    }
    if is_new || writes_tree {
        // It sums up the messages, so a field that this version does not know would go stale.
        put_record(transaction, keys::tree(id), "tree", JsonValue::from_serializable(&*chat.tree), true)?;
    }
    let header = Box::new(chat.header.clone());
    transaction.batch().changes.push(RecordChange::Chat { header, is_new });
    if writes_tree && !is_new {
        report_selected_branches(transaction, chat, before);
    }
    save_header(transaction, &chat.header, is_new)
}

/// Reports the first message of each branch that was selected since `before`. A selection rewrites no message.
fn report_selected_branches(transaction: &Transaction, chat: &Chat, before: &Chat) {
    for run in chat.tree.runs.iter().filter(|run| !run.selected_at.is_unset()) {
        let old = before.tree.find_run(run.first).map(|index| &before.tree.runs[index]);
        if old.is_none_or(|old| (old.first, old.selected_at) != (run.first, run.selected_at)) {
            let session_id = chat.id().into();
            transaction.batch().changes.push(RecordChange::Message { session_id, storage_index: run.first });
        }
    }
}

/// Rewrites all records of `chat`, so that no corrupt one remains.
pub fn rewrite(transaction: &Transaction, chat: &Chat, pending: &[PendingMessage]) -> Result<()> {
    transaction.batch().deletes.push(keys::chat_prefix(Table::Chats, chat.id()).whole());
    pending.iter().try_for_each(|pending| pending.write(transaction, chat.id()))?;
    save(transaction, chat, &Chat::default(), true)
}

pub fn delete(transaction: &Transaction, id: &str) {
    let tables = [Table::Chats, Table::Records, Table::Files, Table::Index, Table::Outlines];
    transaction.batch().deletes.extend(tables.map(|table| keys::chat_prefix(table, id).whole()));
    transaction.batch().deletes.push(keys::notes(Some(id)).whole());
}

/// Returns the headers after `cursor`, most recently active first. They are not decoded, which would take most of the
/// time.
pub fn list_header_records(transaction: &Transaction, cursor: &str, limit: u32) -> Result<Vec<JsonValue>> {
    let query = keys::recent_headers(cursor, limit);
    let mut headers = Vec::new();
    for (index, record) in transaction.get(query.clone())?.iter().enumerate() {
        let header = record.parse().get("head");
        if header.get("id").utf16_length().is_none_or(|length| length == 0)
            || !header.get("standing").is_object()
        {
            let keys = transaction.keys(Query { keys_only: true, ..query })?;
            return Err(corrupt_chat_error(
                keys.get(index).and_then(|key| keys::split_key(key)).unwrap_or_default().0,
            ));
        }
        headers.push(header);
    }
    Ok(headers)
}

pub fn list_headers(transaction: &Transaction, cursor: &str, limit: u32) -> Result<Vec<SessionRecord>> {
    let read = |record: JsonValue| {
        decode(record.clone())
            .ok_or_else(|| corrupt_chat_error(&record.get("id").as_string().unwrap_or_default()))
    };
    list_header_records(transaction, cursor, limit)?.into_iter().map(read).collect()
}

pub fn get_cursor(header: &SessionRecord) -> String {
    keys::recency_key(&header.id, header.updated_at)
}

pub fn get_record_cursor(header: &JsonValue) -> String {
    keys::recency_key(
        &header.get("id").as_string().unwrap_or_default(),
        header.get("updatedAt").as_number().unwrap_or(0.0),
    )
}

/// Fails for a chat that is missing from the list because its header is absent or corrupt.
pub fn check_listed(transaction: &Transaction) -> Result<()> {
    let listed = Query { keys_only: true, ..keys::recent_headers("", u32::MAX) };
    let all = keys::all_chats(Table::Chats, false).keys();
    transaction.prefetch(all.clone());
    let listed = transaction.keys(listed)?;
    let all = transaction.keys(all)?;
    let mut ids: Vec<&str> = all.iter().filter_map(|key| Some(keys::split_key(key)?.0)).collect();
    ids.dedup();
    if ids.len() == listed.len() {
        return Ok(());
    }
    let unlisted = ids.into_iter().find(|id| !listed.contains(&keys::header(id).from));
    unlisted.map_or(Ok(()), |id| Err(corrupt_chat_error(id)))
}

/// A header as this tab wrote it.
#[derive(Clone)]
pub struct CachedHeader(Record);

impl CachedHeader {
    /// Returns the header that `save` has just added to the batch.
    pub fn last(transaction: &Transaction) -> Option<Self> {
        transaction.batch().puts.last().map(|put| Self(put.record.clone()))
    }

    /// Offers this header as the stored one, since usually no other tab has written.
    pub fn assume(&self, transaction: &Transaction, id: &str) {
        transaction.assume(keys::header(id).all(), self.0.clone());
    }
}

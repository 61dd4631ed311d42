//! The key of each record. Numbers are fixed-width hexadecimal, so that keys sort numerically.

use crate::{
    model::Uid,
    ports::{KeyRange, Query, Table},
};

/// The first character of keys in format 1, which notes still use.
const V1_NAMESPACE: &str = "/";
pub const V2_NAMESPACE: &str = ":";

/// The common prefix of one kind of a chat's records.
#[derive(Clone)]
pub struct KeyPrefix {
    table: Table,
    prefix: String,
}

/// All of a chat's records in a table.
pub fn chat_prefix(table: Table, id: &str) -> KeyPrefix {
    KeyPrefix::new(table, V2_NAMESPACE, id, "")
}

pub fn v1_prefix(table: Table, id: &str, name: &str) -> KeyPrefix {
    KeyPrefix::new(table, V1_NAMESPACE, id, name)
}

/// The header, pending messages, settings and tree are adjacent, so that one request reads them all.
pub fn header(id: &str) -> KeyRange {
    chat_prefix(Table::Chats, id).key("h")
}

pub fn pending_messages(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Chats, V2_NAMESPACE, id, "p")
}

pub fn settings(id: &str) -> KeyRange {
    chat_prefix(Table::Chats, id).key("s")
}

pub fn tree(id: &str) -> KeyRange {
    chat_prefix(Table::Chats, id).key("t")
}

/// The messages of the last, partial block, by storage index.
pub fn rows(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Records, V2_NAMESPACE, id, "r")
}

/// Full blocks, under the complement of their number, so that the newest is first.
pub fn full_blocks(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Records, V2_NAMESPACE, id, "m")
}

/// Messages that are too large for a block, by storage index.
pub fn large_messages(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Records, V2_NAMESPACE, id, "l")
}

/// The hashes of a full block's message ids, by its number.
pub fn id_hashes(id: &str) -> KeyPrefix {
    KeyPrefix::new(Table::Records, V2_NAMESPACE, id, "i")
}

pub fn quotes(id: &str) -> KeyRange {
    chat_prefix(Table::Records, id).key("q")
}

/// One message's files, by a hash of each.
pub fn files(id: &str, message: Uid) -> KeyPrefix {
    KeyPrefix::new(Table::Files, V2_NAMESPACE, id, &long_hex(message.bits()))
}

/// A scope's notes have the empty suffix, and its tombstones another.
pub fn notes(scope: Option<&str>) -> KeyPrefix {
    KeyPrefix::new(Table::Notes, V1_NAMESPACE, scope.unwrap_or_default(), "")
}

/// Sorts before every scope of notes.
pub fn database_id() -> KeyRange {
    KeyRange { table: Table::Notes, from: "#id".into(), to: None }
}

pub fn whole_table(table: Table) -> KeyRange {
    KeyRange { table, from: String::new(), to: Some("\u{ffff}\u{ffff}".into()) }
}

pub fn all_chats(table: Table, v1_prefix: bool) -> KeyRange {
    let (from, to) = if v1_prefix { (V1_NAMESPACE, "0") } else { (V2_NAMESPACE, ";") };
    KeyRange { table, from: from.into(), to: Some(to.into()) }
}

/// Returns the chat id in `key`, and the rest of the key.
pub fn split_key(key: &str) -> Option<(&str, &str)> {
    key.get(1..)?.split_once('\0')
}

/// Sorts the most recently active chat first.
pub fn recency_key(id: &str, updated_at: f64) -> String {
    long_hex(i64::MAX.wrapping_sub((updated_at * 1024.0) as i64) as u64) + id
}

/// Queries the headers after the one whose `recency_key` is `after`.
pub fn recent_headers(after: &str, limit: u32) -> Query {
    let span = KeyRange { table: Table::Chats, from: [after, "\0"].concat(), to: Some("g".into()) };
    Query { by_order: true, ..span.first(limit) }
}

pub fn hex(number: u32) -> String {
    format!("{number:08x}")
}

pub fn long_hex(number: u64) -> String {
    hex((number >> 32) as u32) + &hex(number as u32)
}

pub fn from_hex(text: &str) -> Option<u32> {
    text.get(..8)?.chars().try_fold(0, |number, digit| Some(number << 4 | digit.to_digit(16)?))
}

impl KeyPrefix {
    /// An `id` has no control character, so the NUL separates the keys of different chats.
    pub fn new(table: Table, namespace: &str, id: &str, name: &str) -> Self {
        Self { table, prefix: [namespace, id, "\0", name].concat() }
    }

    pub fn key(&self, suffix: &str) -> KeyRange {
        KeyRange { table: self.table, from: [&self.prefix, suffix].concat(), to: None }
    }

    pub fn at(&self, number: u32) -> KeyRange {
        self.key(&hex(number))
    }

    /// From `first` through `last`.
    pub fn through(&self, first: u32, last: u32) -> KeyRange {
        KeyRange { to: Some(self.at(last).from + "~"), ..self.at(first) }
    }

    pub fn starting(&self, prefix: &str) -> KeyRange {
        KeyRange { to: Some(self.key(prefix).from + "~"), ..self.key(prefix) }
    }

    pub fn whole(&self) -> KeyRange {
        self.starting("")
    }
}

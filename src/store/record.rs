//! Converts between records and JSON.

use serde::de::DeserializeOwned;

use crate::{
    model::{ErrorCode, InputValue, Result},
    platform::JsonValue,
    ports::{KeyRange, NotLoaded, Put, Query, QueryResult, Record, Transaction, WriteBatch},
};

impl Record {
    /// Returns null for a corrupt record.
    pub(crate) fn parse(&self) -> JsonValue {
        self.value().parse().unwrap_or_default()
    }

    pub(crate) fn value(&self) -> JsonValue {
        if let Self::Value(value) = self { value.clone() } else { JsonValue::default() }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        if let Self::Bytes(bytes) = self { bytes } else { &[] }
    }
}

/// Returns `None` for a corrupt value.
pub fn decode<T: DeserializeOwned>(value: JsonValue) -> Option<T> {
    InputValue::without_path(value).deserialize().ok()
}

/// Returns the fields of `new`, and those of `old` that `new` lacks.
pub fn overlay(old: &JsonValue, new: JsonValue) -> JsonValue {
    if old.is_object() { JsonValue::object(&[]).merge_fields(old).merge_fields(&new) } else { new }
}

impl Transaction {
    /// Returns null if the record is absent or corrupt.
    pub(crate) fn parsed(&self, key: KeyRange) -> Result<JsonValue, NotLoaded> {
        Ok(self.get(key.all())?.first().map(Record::parse).unwrap_or_default())
    }

    /// Reads and deletes the first `limit` records of `range`.
    pub(crate) fn take_first(&self, span: KeyRange, limit: u32) -> Result<QueryResult, NotLoaded> {
        let found = self.get(span.clone().first(limit));
        let table = span.table;
        let keys = self.keys(Query { limit, ..span.keys() })?;
        self.batch().deletes.extend(keys.into_iter().map(|from| KeyRange { table, from, to: None }));
        found
    }

    pub(crate) fn keys(&self, query: Query) -> Result<Vec<String>, NotLoaded> {
        Ok(self.get(query)?.iter().filter_map(|key| key.value().as_string()).collect())
    }
}

impl WriteBatch {
    pub(crate) fn put(&mut self, key: KeyRange, record: Record) {
        self.puts.push(Put { key, record, order: None });
    }

    pub(crate) fn put_json(&mut self, key: KeyRange, value: &JsonValue) -> Result<()> {
        // `JSON.stringify` fails above the maximum string length, and null must not replace a record.
        let text = Some(value.stringify()).filter(|text| !text.is_null());
        let too_large =
            || ErrorCode::TooLarge.error("A record is too large for the browser, so nothing was written.");
        self.put(key, Record::Value(text.ok_or_else(too_large)?));
        Ok(())
    }
}

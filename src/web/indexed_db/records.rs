//! Converts tables, key ranges and records to and from their IndexedDB form.

use std::rc::Rc;

use js_sys::Uint8Array;
use wasm_bindgen::{JsCast, JsValue};

use super::blob_fallback::{BlobFallback, decode_file};
use crate::{
    platform::JsonValue,
    ports::{KeyRange, Put, Record, Table},
};

/// The name of the index over `Put::order`, and its key path.
pub const ORDER_INDEX: &str = "order";

pub fn get_store_name(table: Table) -> &'static str {
    ["sessions", "chats", "records", "files", "index", "outlines", "notes", "changes"][table as usize]
}

pub fn encode_key_range(range: &KeyRange) -> Result<idb::Query, idb::Error> {
    let lower = JsValue::from(&range.from);
    let Some(upper) = &range.to else { return Ok(lower.into()) };
    // A caller's cursor can be past the end of the range.
    let upper = upper.max(&range.from);
    let is_upper_open = *upper != range.from;
    Ok(idb::KeyRange::bound(&lower, &upper.into(), Some(false), Some(is_upper_open))?.into())
}

pub fn encode_record(put: &Put, blob_fallback: &BlobFallback) -> JsValue {
    match (&put.record, &put.order) {
        (Record::Bytes(bytes), _) => Uint8Array::from(&bytes[..]).into(),
        (Record::Value(file), None) if put.key.table == Table::Files => blob_fallback.encode_file(file),
        (Record::Value(value), None) => value.0.clone(),
        (Record::Value(text), Some(order)) => {
            JsonValue::object(&[(ORDER_INDEX, JsonValue::from_serializable(order)), ("text", text.clone())]).0
        }
    }
}

pub fn decode_record(table: Table, value: JsValue) -> Record {
    match value.dyn_into::<Uint8Array>() {
        Ok(bytes) => Record::Bytes(Rc::new(bytes.to_vec())),
        Err(file) if table == Table::Files => Record::Value(decode_file(JsonValue(file))),
        Err(value) if value.is_string() => Record::Value(JsonValue(value)),
        Err(indexed) => Record::Value(JsonValue(indexed).get("text")),
    }
}

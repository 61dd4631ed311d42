//! JSON values, Unicode normalization and text decoding for native builds. The wasm uses `web/platform.rs` instead.

use std::rc::Rc;

use encoding_rs::Encoding;
use serde::Serialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// A JSON value or a file's content at the host boundary. It has no `PartialEq`: the core compares Rust values.
#[derive(Clone, Default, Serialize)]
pub struct JsonValue(Rc<Value>);

impl JsonValue {
    pub fn from_serializable<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(Rc::new(serde_json::to_value(value).unwrap_or_default()))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn as_string(&self) -> Option<String> {
        self.0.as_str().map(Into::into)
    }

    pub fn as_number(&self) -> Option<f64> {
        self.0.as_f64()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.0.as_bool()
    }

    pub fn is_object(&self) -> bool {
        self.0.is_object()
    }

    /// Returns a string's length in UTF-16 code units.
    pub fn utf16_length(&self) -> Option<u32> {
        Some(self.0.as_str()?.encode_utf16().count() as u32)
    }

    /// Returns the first `length` characters of a string.
    pub fn string_prefix(&self, length: u32) -> Option<String> {
        Some(self.0.as_str()?.chars().take(length as usize).collect())
    }

    /// Outside the browser, an object with a `size` represents a Blob.
    pub fn blob_size(&self) -> Option<f64> {
        self.0.get("size")?.as_f64()
    }

    /// Returns null if `field` is absent.
    pub fn get(&self, field: &'static str) -> Self {
        Self::from_serializable(&self.0.get(field))
    }

    pub fn as_array(&self) -> Option<Vec<Self>> {
        Some(self.0.as_array()?.iter().map(Self::from_serializable).collect())
    }

    pub fn entries(&self) -> Option<Vec<(String, Self)>> {
        Some(
            self.0
                .as_object()?
                .iter()
                .map(|(key, value)| (key.clone(), Self::from_serializable(value)))
                .collect(),
        )
    }

    pub fn array(items: &[Self]) -> Self {
        Self::from_serializable(items)
    }

    pub fn object(fields: &[(&'static str, Self)]) -> Self {
        let fields = fields.iter().map(|(key, value)| (key.to_string(), Value::clone(&value.0)));
        Self(Rc::new(Value::Object(fields.collect())))
    }

    /// Adds the fields of `other` to this object, which must not be shared.
    pub fn merge_fields(self, other: &Self) -> Self {
        let fields =
            [&self, other].into_iter().filter_map(|object| object.0.as_object()).flat_map(Clone::clone);
        Self(Rc::new(Value::Object(fields.collect())))
    }

    /// Returns the JSON text as a string value.
    pub fn stringify(&self) -> Self {
        Self(Rc::new(Value::String(self.0.to_string())))
    }

    /// Splits a string value into lines.
    pub fn split_lines(&self) -> Option<Vec<Self>> {
        Some(self.0.as_str()?.split('\n').map(Self::from_serializable).collect())
    }

    pub fn join_strings(texts: &[Self], separator: &str) -> Self {
        Self::from_serializable(
            &texts.iter().map(|text| text.0.as_str().unwrap_or_default()).collect::<Vec<_>>().join(separator),
        )
    }

    /// Parses a string value as JSON.
    pub fn parse(&self) -> Option<Self> {
        serde_json::from_str(self.0.as_str()?).ok().map(|value| Self(Rc::new(value)))
    }
}

/// Applies NFKD and converts to lower case.
pub fn normalize_text(text: &str) -> String {
    text.nfkd().collect::<String>().to_lowercase()
}

/// Returns `None` if `label` names no encoding.
pub fn decode_text(bytes: &[u8], label: &str) -> Option<String> {
    Some(Encoding::for_label_no_replacement(label.as_bytes())?.decode_with_bom_removal(bytes).0.into())
}

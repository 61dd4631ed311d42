//! JSON values, Unicode normalization and text decoding through JavaScript, which keeps their code out of the wasm.

use js_sys::{Array, JSON, JsString, Object};
use serde::Serialize;
use serde_wasm_bindgen::Serializer;
use wasm_bindgen::prelude::*;
use web_sys::TextDecoder;

#[wasm_bindgen]
extern "C" {
    type IndexableObject;
    #[wasm_bindgen(method, indexing_getter)]
    fn get(this: &IndexableObject, key: &JsValue) -> JsValue;
    #[wasm_bindgen(method, indexing_setter)]
    fn set(this: &IndexableObject, key: &JsValue, value: &JsValue);
}

/// A JSON value or a file's content at the host boundary. It stays on the JavaScript heap.
#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct JsonValue(#[serde(with = "serde_wasm_bindgen::preserve")] pub JsValue);

impl Default for JsonValue {
    fn default() -> Self {
        Self(JsValue::NULL)
    }
}

impl JsonValue {
    pub fn from_serializable<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(value.serialize(&Serializer::json_compatible()).unwrap_or(JsValue::NULL))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null_or_undefined()
    }

    pub fn as_string(&self) -> Option<String> {
        self.0.as_string()
    }

    pub fn as_number(&self) -> Option<f64> {
        self.0.as_f64()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.0.as_bool()
    }

    pub fn is_object(&self) -> bool {
        self.0.is_object() && !self.0.is_array()
    }

    /// Returns a string's length in UTF-16 code units.
    pub fn utf16_length(&self) -> Option<u32> {
        Some(self.0.dyn_ref::<JsString>()?.length())
    }

    /// Returns the first `length` characters of a string.
    pub fn string_prefix(&self, length: u32) -> Option<String> {
        self.0.dyn_ref::<JsString>()?.slice(0, length).as_string()
    }

    pub fn blob_size(&self) -> Option<f64> {
        self.get("size").as_number().filter(|_| self.get("slice").0.is_function())
    }

    /// Returns null if `field` is absent.
    pub fn get(&self, field: &'static str) -> Self {
        if self.0.is_object() {
            Self(self.0.unchecked_ref::<IndexableObject>().get(&Self::intern_key(field)))
        } else {
            Self::default()
        }
    }

    pub fn as_array(&self) -> Option<Vec<Self>> {
        Some(self.0.dyn_ref::<Array>()?.iter().map(Self).collect())
    }

    pub fn entries(&self) -> Option<Vec<(String, Self)>> {
        if !self.is_object() {
            return None;
        }
        let fields = self.0.unchecked_ref::<IndexableObject>();
        let keys = Object::keys(self.0.unchecked_ref::<Object>());
        Some(keys.iter().map(|key| (key.as_string().unwrap_or_default(), Self(fields.get(&key)))).collect())
    }

    pub fn array(items: &[Self]) -> Self {
        Self(items.iter().map(|item| &item.0).collect::<Array>().into())
    }

    pub fn object(fields: &[(&'static str, Self)]) -> Self {
        let object: IndexableObject = Object::new().unchecked_into();
        for (field, value) in fields {
            object.set(&Self::intern_key(field), &value.0);
        }
        Self(object.into())
    }

    /// Adds the fields of `other` to this object, which must not be shared.
    pub fn merge_fields(self, other: &Self) -> Self {
        Self(Object::assign(self.0.unchecked_ref::<Object>(), other.0.unchecked_ref::<Object>()).into())
    }

    /// Returns the JSON text as a string value.
    pub fn stringify(&self) -> Self {
        Self(JSON::stringify(&self.0).map_or(JsValue::NULL, Into::into))
    }

    /// Splits a string value into lines.
    pub fn split_lines(&self) -> Option<Vec<Self>> {
        Self(self.0.dyn_ref::<JsString>()?.split("\n").into()).as_array()
    }

    pub fn join_strings(texts: &[Self], separator: &str) -> Self {
        Self(Self::array(texts).0.unchecked_ref::<Array>().join(separator).into())
    }

    /// Parses a string value as JSON.
    pub fn parse(&self) -> Option<Self> {
        parse(&self.0).ok().map(Self)
    }

    /// Returns `field` as a JavaScript string. The serializer caches variant names, so it is decoded only once.
    fn intern_key(field: &'static str) -> JsValue {
        serde::Serializer::serialize_unit_variant(&Serializer::new(), "", 0, field).unwrap_or(JsValue::NULL)
    }
}

#[wasm_bindgen]
extern "C" {
    // js-sys takes a `&str`, which would copy every record through wasm memory.
    #[wasm_bindgen(catch, js_namespace = JSON)]
    fn parse(text: &JsValue) -> Result<JsValue, JsValue>;
}

/// Applies NFKD and converts to lower case.
pub fn normalize_text(text: &str) -> String {
    JsString::from(text).normalize("NFKD").to_lower_case().into()
}

/// Returns `None` if `label` names no encoding.
pub fn decode_text(bytes: &[u8], label: &str) -> Option<String> {
    TextDecoder::new_with_label(label).ok()?.decode_with_u8_array(bytes).ok()
}

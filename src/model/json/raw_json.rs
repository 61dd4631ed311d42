use std::rc::Rc;

use serde::{Serialize, Serializer};

use super::{deserializer::read_with, validate::InputValue};
use crate::platform::JsonValue;

/// A JSON value from the app or the model, kept as text. The core measures and truncates it, but never traverses it.
#[derive(Clone, Default, Debug, PartialEq)]
pub struct RawJson(Option<Rc<String>>);

impl RawJson {
    pub fn from_value(value: &JsonValue) -> Self {
        Self(if value.is_null() { None } else { value.stringify().as_string().map(Rc::new) })
    }

    pub fn from_string(text: &str) -> Self {
        Self::from_value(&JsonValue::from_serializable(text))
    }

    /// `source` must be valid JSON.
    pub fn from_source(source: &str) -> Self {
        Self(Some(Rc::new(source.into())))
    }

    pub fn is_null(&self) -> bool {
        self.0.is_none()
    }

    pub fn byte_size(&self) -> usize {
        self.0.as_ref().map_or(0, |source| source.len())
    }

    pub fn source(&self) -> &str {
        self.0.as_ref().map_or("null", |source| source)
    }

    pub fn parse(&self) -> JsonValue {
        JsonValue::from_serializable(self.source()).parse().unwrap_or_default()
    }

    /// Parses the value for validation.
    pub fn to_input_value(&self) -> InputValue {
        InputValue::new("", self.parse())
    }

    /// Returns the shallow merge of two objects. If either value is not an object, returns `newer`.
    pub fn merge(&self, newer: Self) -> Self {
        let old = self.parse();
        let new = newer.parse();
        if old.is_object() && new.is_object() { Self::from_value(&old.merge_fields(&new)) } else { newer }
    }

    /// Returns the content of a string, or the JSON of any other value.
    pub fn to_readable_text(&self) -> String {
        let unquoted = if self.source().starts_with('"') { self.parse().as_string() } else { None };
        unquoted.unwrap_or_else(|| self.source().into())
    }
}

read_with!(RawJson, |input: &InputValue| Ok(RawJson::from_value(&input.value)));

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse().serialize(serializer)
    }
}

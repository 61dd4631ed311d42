//! Shared strings and small text utilities.

use std::{cell::OnceCell, fmt, ops::Deref, rc::Rc};

use serde::{Serialize, Serializer};

use super::{
    error::Result,
    json::{deserializer::read_with, validate::InputValue},
};
use crate::platform::JsonValue;

/// Splits `text` at the last character boundary that is not after `max_bytes`.
pub fn split_at_char_boundary(text: &str, max_bytes: usize) -> (&str, &str) {
    text.split_at(text.floor_char_boundary(max_bytes))
}

/// A reference-counted string that caches its JavaScript value, so that it crosses the wasm boundary only once for all
/// requests and records that contain it.
#[derive(Clone)]
pub struct SharedText(Rc<(String, OnceCell<JsonValue>)>);

impl SharedText {
    pub fn from_value(value: &JsonValue) -> Option<Self> {
        Some(Self(Rc::new((value.as_string()?, value.clone().into()))))
    }

    pub fn parse(input: &InputValue) -> Result<Self> {
        Self::from_value(&input.value).ok_or_else(|| input.type_error("a string"))
    }

    pub fn to_mut(&mut self) -> &mut String {
        let (text, cached_value) = Rc::make_mut(&mut self.0);
        cached_value.take();
        text
    }
}

read_with!(SharedText, SharedText::parse);

impl From<String> for SharedText {
    fn from(text: String) -> Self {
        Self(Rc::new((text, OnceCell::new())))
    }
}

impl Deref for SharedText {
    type Target = String;

    fn deref(&self) -> &String {
        &self.0.0
    }
}

impl PartialEq for SharedText {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl fmt::Debug for SharedText {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl Serialize for SharedText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.1.get_or_init(|| JsonValue::from_serializable(self.as_str())).serialize(serializer)
    }
}

pub fn join_paragraphs(first: &str, second: &str) -> String {
    [first, if first.is_empty() || second.is_empty() { "" } else { "\n\n" }, second].concat()
}

//! Validates input from outside the core. An error names the parameter, the constraint and the actual value.

use crate::{
    model::error::{Error, Result, invalid_argument},
    platform::JsonValue,
};

pub const MAX_ID_CHARS: usize = 256;
/// An error message shows only the length of a longer string, which may be a user's text.
const MAX_QUOTED_LENGTH: u32 = 40;
/// The latest time that a JavaScript `Date` holds. No stored number is larger.
pub const MAX_NUMBER: f64 = 8.64e15;

/// An unvalidated JSON value with its path.
#[derive(Clone, Default)]
pub struct InputValue {
    /// The value's path in error messages. `None` where errors are discarded, since building paths is slow.
    path: Option<String>,
    pub value: JsonValue,
}

impl InputValue {
    pub fn new(path: &str, value: JsonValue) -> Self {
        Self { path: Some(path.into()), value }
    }

    pub fn without_path(value: JsonValue) -> Self {
        Self { path: None, value }
    }

    pub fn get(&self, key: &'static str) -> Self {
        self.child(key, self.value.get(key))
    }

    fn child(&self, key: &str, value: JsonValue) -> Self {
        let path = self
            .path
            .as_ref()
            .map(|path| [path.as_str(), if path.is_empty() { "" } else { "." }, key].concat());
        Self { path, value }
    }

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    /// Returns the error for a value that is not `expected`, a noun phrase that follows "must be".
    pub fn type_error(&self, expected: &str) -> Error {
        invalid_argument(&format!(
            "`{}` must be {expected}, got {}.",
            self.path(),
            describe_value(&self.value)
        ))
    }

    /// Returns the error for a required value that is null or absent.
    pub fn missing_error(&self) -> Error {
        invalid_argument(&format!("`{}` is required.", self.path()))
    }

    /// Returns `None` if the value is null or absent, and otherwise the result of `parse`.
    pub fn optional<T>(&self, parse: fn(&Self) -> Result<T>) -> Result<Option<T>> {
        if self.value.is_null() { Ok(None) } else { parse(self).map(Some) }
    }

    /// Returns the entries of an object whose keys are all in `known_keys`. Null is an empty object.
    pub fn parse_object(&self, known_keys: &[&str]) -> Result<Vec<(String, Self)>> {
        let mut fields = Vec::new();
        if self.value.is_null() {
            return Ok(fields);
        }
        for (key, value) in self.value.entries().ok_or_else(|| self.type_error("an object"))? {
            let field = self.child(&key, value);
            if !known_keys.contains(&key.as_str()) {
                return Err(invalid_argument(&format!(
                    "`{}` is unknown. Known keys: {}.",
                    field.path(),
                    known_keys.join(", ")
                )));
            }
            fields.push((key, field));
        }
        Ok(fields)
    }

    pub fn parse_array(&self) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.type_error("an array"))?;
        let to_element =
            |(index, value)| Self { path: self.path.as_ref().map(|path| format!("{path}[{index}]")), value };
        Ok(items.into_iter().enumerate().map(to_element).collect())
    }

    pub fn parse_string(&self) -> Result<String> {
        self.value.as_string().ok_or_else(|| self.type_error("a string"))
    }

    pub fn parse_non_blank_string(&self) -> Result<String> {
        self.value
            .as_string()
            .filter(|text| !is_blank(text))
            .ok_or_else(|| self.type_error("a non-blank string"))
    }

    pub fn parse_id(&self) -> Result<String> {
        let is_valid = |id: &String| {
            (1..=MAX_ID_CHARS).contains(&id.chars().count()) && id.bytes().all(|byte| byte >= b' ')
        };
        self.value
            .as_string()
            .filter(is_valid)
            .ok_or_else(|| self.type_error("a string of 1 to 256 characters without control characters"))
    }

    pub fn parse_bool(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.type_error("true or false"))
    }

    /// Returns false if the value is null or absent.
    pub fn parse_optional_bool(&self) -> Result<bool> {
        Ok(self.optional(Self::parse_bool)? == Some(true))
    }

    fn parse_number(&self, min: f64, max: f64, is_integer: bool, expected: &str) -> Result<f64> {
        let is_valid =
            |number: &f64| (min..=max).contains(number) && (!is_integer || number.trunc() == *number);
        self.value.as_number().filter(is_valid).ok_or_else(|| self.type_error(expected))
    }

    /// Saturates at `u32::MAX`.
    pub fn parse_count(&self) -> Result<u32> {
        self.parse_number(0.0, f64::MAX, true, "an integer >= 0").map(|number| number as u32)
    }

    pub fn parse_positive(&self) -> Result<u32> {
        self.parse_number(1.0, f64::MAX, true, "an integer >= 1").map(|number| number as u32)
    }

    pub fn parse_fraction(&self) -> Result<f64> {
        self.parse_number(f64::MIN_POSITIVE, 1.0, false, "a fraction > 0 and <= 1")
    }

    pub fn parse_duration(&self) -> Result<f64> {
        self.parse_number(1.0, f64::INFINITY, false, "a number of milliseconds >= 1 or Infinity")
    }

    pub fn parse_time(&self) -> Result<f64> {
        self.parse_number(
            -MAX_NUMBER,
            MAX_NUMBER,
            false,
            "a number within ±8.64e15 (for a time, milliseconds since the epoch)",
        )
    }

    /// Returns the index of the value in `variants`.
    pub fn parse_variant_index(&self, variants: &[&str]) -> Result<usize> {
        let value = self.value.as_string().unwrap_or_default();
        variants
            .iter()
            .position(|variant| *variant == value)
            .ok_or_else(|| self.type_error(&format!("one of [{}]", variants.join(", "))))
    }
}

/// Returns the JSON of a number, a boolean or a short string, and only the type of any other value.
fn describe_value(value: &JsonValue) -> String {
    match (value.as_number(), value.utf16_length()) {
        (Some(f64::INFINITY), _) => "Infinity".into(),
        (Some(f64::NEG_INFINITY), _) => "-Infinity".into(),
        (Some(number), _) if number.is_nan() => "NaN".into(),
        (_, Some(length)) if length > MAX_QUOTED_LENGTH => format!("a string of length {length}"),
        (None, None) if value.as_bool().is_none() => describe_type(value).into(),
        _ => value.stringify().as_string().unwrap_or_default(),
    }
}

fn describe_type(value: &JsonValue) -> &'static str {
    match value.as_array() {
        Some(items) if items.is_empty() => "an empty array",
        Some(_) => "an array",
        None if value.is_null() => "no value",
        None if value.is_object() => "an object",
        None => "a value that is not JSON",
    }
}

pub fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

//! Supplies an array's elements or a struct's fields to a serde visitor.
//!
//! An invalid element ends the sequence, and its error replaces the visitor's result. So reading an element never
//! fails, and the compiler removes the error path that derived code has for each field, which drops all earlier fields.

use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeSeed, SeqAccess, Visitor};

use super::validate::InputValue;
use crate::model::error::{Error, Result};

pub(super) enum SequenceReader<'a> {
    Array(std::vec::IntoIter<InputValue>),
    Object {
        object: &'a InputValue,
        /// In the order of their declaration.
        remaining_fields: &'static [&'static str],
        /// The name of the last field that was read, if it was null or absent.
        missing_field: Option<&'static str>,
    },
    Failed(Error),
}

impl<'a> SequenceReader<'a> {
    pub fn from_array(array: &InputValue) -> Self {
        array.parse_array().map_or_else(Self::Failed, |elements| Self::Array(elements.into_iter()))
    }

    pub fn from_object(object: &'a InputValue, field_names: &'static [&'static str]) -> Self {
        if !object.value.is_object() {
            return Self::Failed(object.type_error("an object"));
        }
        Self::Object { object, remaining_fields: field_names, missing_field: None }
    }

    pub fn visit<'de, V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value> {
        match visitor.visit_seq(ElementAccess(&mut self)) {
            Ok(value) => self.finish().map(|()| value),
            Err(error) => Err(self.explain_error(error)),
        }
    }

    fn finish(self) -> Result<()> {
        if let Self::Failed(error) = self { Err(error) } else { Ok(()) }
    }

    /// Replaces the visitor's `error` for a short sequence with the reason why the sequence ended.
    fn explain_error(self, error: Error) -> Error {
        match self {
            Self::Failed(cause) => cause,
            Self::Object { object, missing_field: Some(name), .. } => object.get(name).missing_error(),
            _ => error,
        }
    }

    /// Also returns `None` for a field that is absent or null. The derived code then takes its `default`, or fails.
    fn next_input(&mut self) -> Option<InputValue> {
        match self {
            Self::Array(elements) => elements.next(),
            Self::Object { object, remaining_fields, missing_field } => {
                let name = *remaining_fields.split_off_first()?;
                let field = Some(object.get(name)).filter(|field| !field.value.is_null());
                *missing_field = field.is_none().then_some(name);
                field
            }
            Self::Failed(_) => None,
        }
    }

    #[inline(never)]
    fn fail(&mut self, error: Error) {
        *self = Self::Failed(error);
    }

    #[inline(never)]
    fn read_element<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Option<S::Value> {
        seed.deserialize(&self.next_input()?).map_err(|error| self.fail(error)).ok()
    }
}

/// Its methods are inlined, so that the compiler sees in each visitor that they return `Ok`.
struct ElementAccess<'r, 'a>(&'r mut SequenceReader<'a>);

impl<'de> SeqAccess<'de> for ElementAccess<'_, '_> {
    type Error = Error;

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        Ok(self.0.read_element(seed))
    }

    #[inline(always)]
    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>> {
        self.next_element_seed(PhantomData)
    }
}

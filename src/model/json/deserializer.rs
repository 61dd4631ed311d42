//! A serde `Deserializer` over `InputValue`, so that the errors of derived implementations name the field.
//!
//! A struct is read as the sequence of its fields, which takes a third of the code of reading it as a map. An enum
//! with data is read from an object whose `type` names the variant.

use std::{cell::Cell, fmt::Display};

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::{sequence_reader::SequenceReader, validate::InputValue};
use crate::model::error::{Error, Result, invalid_argument};

thread_local! {
    /// Serde cannot pass a deserializer's input to the type being deserialized, so `take_input_value` gets it from
    /// here.
    static PASSED_INPUT: Cell<Option<InputValue>> = const { Cell::new(None) };
}

impl InputValue {
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self)
    }
}

/// Returns the `InputValue` that `deserializer` reads.
pub fn take_input_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<InputValue, D::Error> {
    deserializer.deserialize_ignored_any(de::IgnoredAny)?;
    Ok(PASSED_INPUT.take().unwrap_or_default())
}

/// Implements `Deserialize` for a type with a function that parses an `InputValue`.
macro_rules! read_with {
    ($name:ty, $read:expr) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                let result: $crate::model::Result<Self> =
                    $read(&$crate::model::take_input_value(deserializer)?);
                result.map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use read_with;

read_with!(InputValue, |input: &InputValue| Ok(input.clone()));

/// Defines an enum that is serialized as a string. The first variant is the default.
macro_rules! names {
    ($name:ident { $first:ident = $first_text:literal $(, $variant:ident = $text:literal)* $(,)? }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
        #[cfg_attr(test, derive(ts_rs::TS))]
        pub enum $name {
            #[default]
            #[serde(rename = $first_text)]
            $first,
            $(#[serde(rename = $text)] $variant),*
        }

        impl $name {
            pub fn read(field: &$crate::model::InputValue) -> $crate::model::Result<Self> {
                field.parse_variant_index(&[$first_text, $($text),*]).map(|index| [Self::$first, $(Self::$variant),*][index])
            }
        }

        $crate::model::read_with!($name, $name::read);
    };
}
pub(crate) use names;

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Omits serde's descriptions of types and values, which would add float formatting to the wasm.
impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        invalid_argument(&message.to_string())
    }

    fn invalid_type(_: de::Unexpected, _: &dyn de::Expected) -> Self {
        invalid_argument("A value has the wrong type.")
    }

    fn invalid_value(unexpected: de::Unexpected, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(unexpected, expected)
    }

    fn invalid_length(_: usize, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(de::Unexpected::Seq, expected)
    }
}

struct VariantAccess<'a> {
    object: &'a InputValue,
    index: u64,
}

impl<'de> de::EnumAccess<'de> for VariantAccess<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(IntoDeserializer::<Error>::into_deserializer(self.index))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for VariantAccess<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.object)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.object.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.object.deserialize_struct("", names, visitor)
    }
}

impl<'de> Deserializer<'de> for &InputValue {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(self.type_error("of a type that the core supports"))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        PASSED_INPUT.set(Some(self.clone()));
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.parse_bool()?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u32(self.parse_count()?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u32(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.parse_time()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_string(self.parse_string()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        SequenceReader::from_array(self).visit(visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        SequenceReader::from_object(self, names).visit(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(VariantAccess {
            object: self,
            index: self.get("type").parse_variant_index(variants)? as u64,
        })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char str bytes byte_buf unit unit_struct newtype_struct tuple_struct map identifier
    }
}

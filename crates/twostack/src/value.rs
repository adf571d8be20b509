//! Single values and times, and the rules for the type of a result.

use std::fmt;

use crate::Result;
use crate::error::refuse;
use crate::number::Number;

/// One cell: an input to a live window, or a result.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A null, or the result of too few values.
    #[default]
    Missing,
    /// A float64.
    Float(f64),
    /// A float32.
    Float32(f32),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A boolean, which counts as 0 or 1.
    Bool(bool),
    /// Text, which only the counts take.
    Text(Box<str>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

value_from!(f64 => Float, f32 => Float32, i64 => Int, i32 => Int, u64 => UInt, bool => Bool, &str => Text, String => Text);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl Value {
    /// The nearest float64, or `None` for a missing value or text.
    ///
    /// ```
    /// assert_eq!(twostack::Value::Int(3).to_f64(), Some(3.0));
    /// ```
    pub fn to_f64(&self) -> Option<f64> {
        self.number().map(|(number, _)| number.value)
    }

    #[inline]
    pub(crate) fn number(&self) -> Option<(Number, Type)> {
        Some(match *self {
            Self::Float(value) => (Number::float(value), Type::Float),
            Self::Float32(value) => (Number::float(value.into()), Type::Float32),
            Self::Int(value) => (Number::integer(value.into()), Type::Int),
            Self::UInt(value) => (Number::integer(value.into()), Type::UInt),
            Self::Bool(value) => (Number::float(value.into()), Type::Bool),
            Self::Missing | Self::Text(_) => return None,
        })
    }

    /// A result of the given type. A NaN has no integer or boolean form, and is missing there.
    #[inline]
    pub(crate) fn result(number: Number, kind: Type, row: i64) -> Result<Self> {
        let fits = match kind {
            Type::Float | Type::Text => return Ok(Self::Float(number.value)),
            Type::Float32 => return Ok(Self::Float32(number.value as f32)),
            _ if number.value.is_nan() => return Ok(Self::Missing),
            Type::Bool => return Ok(Self::Bool(number.value != 0.0)),
            Type::Int => number.to_integer().try_into().map(Self::Int),
            Type::UInt => number.to_integer().try_into().map(Self::UInt),
        };
        let Ok(value) = fits else {
            let (result, name) =
                (number.to_integer(), if kind == Type::Int { "int64" } else { "uint64" });
            refuse!(
                Overflow,
                "integer overflow at row {row}: the result, {result}, does not fit in {name}; convert the values to float64"
            );
        };
        Ok(value)
    }
}

/// The type of a column or a result. Integers of every width are 64 bits wide here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    // In the order in which a mix of them widens, but for float32.
    Bool,
    Int,
    UInt,
    Float32,
    Float,
    Text,
}

impl Type {
    /// The type that holds values of both types, where `None` is no value yet.
    #[inline]
    pub(crate) fn join(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        match a.max(b) {
            Some(Self::Float32) if a != b && a.is_some() && b.is_some() => Some(Self::Float),
            wider => wider,
        }
    }
}

/// The time of a row in a live window.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Time {
    /// Nanoseconds since 1970-01-01 00:00 UTC, for a duration window.
    Nanos(i128),
    /// A whole number, for a span window.
    Int(i64),
    /// A finite number, for a span window.
    Float(f64),
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nanos(nanos) => match crate::window::timestamp(nanos) {
                Some(timestamp) => timestamp.fmt(f),
                None => write!(f, "{nanos} ns"),
            },
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

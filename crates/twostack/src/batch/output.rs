//! Result columns.

use crate::Value;
use crate::value::Type;

/// The values of an [`Output`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Values {
    /// float64, with NaN where a result is missing.
    Float(Vec<f64>),
    /// float32, with NaN where a result is missing.
    Float32(Vec<f32>),
    /// int64, with 0 where a result is missing.
    Int(Vec<i64>),
    /// uint64, with 0 where a result is missing.
    UInt(Vec<u64>),
    /// Booleans, with false where a result is missing.
    Bool(Vec<bool>),
}

/// A column of results, one for each row.
///
/// Its type follows from the statistic, the input's type and [`Rolling::nulls`](crate::Rolling::nulls),
/// never from the values.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub(super) values: Values,
    pub(super) validity: Option<Vec<u8>>,
}

macro_rules! for_values {
    ($values:expr, $vector:ident => $body:expr) => {
        match $values {
            Values::Float($vector) => $body,
            Values::Float32($vector) => $body,
            Values::Int($vector) => $body,
            Values::UInt($vector) => $body,
            Values::Bool($vector) => $body,
        }
    };
}

impl Output {
    /// `len` results of the given type, yet to be [set](Self::set).
    pub(crate) fn blank(kind: Type, len: usize) -> Self {
        let values = match kind {
            Type::Float | Type::Text => Values::Float(vec![0.0; len]),
            Type::Float32 => Values::Float32(vec![0.0; len]),
            Type::Int => Values::Int(vec![0; len]),
            Type::UInt => Values::UInt(vec![0; len]),
            Type::Bool => Values::Bool(vec![false; len]),
        };
        Self { values, validity: None }
    }

    /// Replaces a result with one of the column's type, or for a float column with any number.
    #[inline]
    pub(crate) fn set(&mut self, row: usize, value: &Value, nulls: bool) {
        match (&mut self.values, value) {
            (Values::Float(values), _) => values[row] = value.to_f64().unwrap_or(f64::NAN),
            (Values::Float32(values), _) => {
                values[row] = value.to_f64().map_or(f32::NAN, |value| value as f32)
            }
            (Values::Int(values), _) => {
                values[row] = if let Value::Int(value) = value { *value } else { 0 }
            }
            (Values::UInt(values), _) => {
                values[row] = if let Value::UInt(value) = value { *value } else { 0 }
            }
            (Values::Bool(values), _) => values[row] = *value == Value::Bool(true),
        }
        let (missing, bytes) = (matches!(value, Value::Missing), self.len().div_ceil(8));
        if nulls && (missing || self.validity.is_some()) {
            let byte = &mut self.validity.get_or_insert_with(|| vec![u8::MAX; bytes])[row / 8];
            *byte = *byte & !(1 << (row % 8)) | u8::from(!missing) << (row % 8);
        }
    }

    /// How many results there are.
    pub fn len(&self) -> usize {
        for_values!(&self.values, values => values.len())
    }

    /// Whether there are no results.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The result of a row; missing if it is null or past the end.
    pub fn get(&self, row: usize) -> Value {
        if row >= self.len()
            || self.validity.as_ref().is_some_and(|bits| bits[row / 8] >> (row % 8) & 1 == 0)
        {
            return Value::Missing;
        }
        for_values!(&self.values, values => values[row].into())
    }

    /// Each result in turn.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The results as float64, with NaN for missing. A float64 result is not copied.
    pub fn into_floats(self) -> Vec<f64> {
        match self.values {
            Values::Float(values) => values,
            _ => self.iter().map(|value| value.to_f64().unwrap_or(f64::NAN)).collect(),
        }
    }

    /// The values and, if there may be nulls, an Arrow validity bitmap.
    pub fn into_parts(self) -> (Values, Option<Vec<u8>>) {
        (self.values, self.validity)
    }
}

//! Times and values straight from Parquet's arrays.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Float16Type, Float32Type, Float64Type, UInt64Type,
};
use arrow_schema::DataType;
use twostack::{TimeUnit, Type, Value};

use crate::arrow::{self, value_type};
use crate::parse::time::Clock;

/// The type in which the library takes a column as it is, if there is one.
pub fn own_type(data_type: &DataType) -> Option<Type> {
    let units =
        [TimeUnit::Seconds, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];
    let data_type = value_type(data_type);
    let unit = || units.into_iter().find(|unit| arrow::tick(data_type) >= Some(unit.nanos()));
    Some(match *data_type {
        DataType::Boolean => Type::Bool,
        DataType::Float32 => Type::Float32,
        DataType::Float16 | DataType::Float64 => Type::Float,
        DataType::Decimal32(_, scale)
        | DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale) => Type::Decimal(scale),
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Type::Instant(unit()?),
        DataType::Duration(_) | DataType::Time32(_) | DataType::Time64(_) => {
            Type::Duration(unit()?)
        }
        DataType::UInt64 => Type::UInt,
        _ if data_type.is_integer() => Type::Int,
        _ if data_type.is_string() => Type::Text,
        _ => return None,
    })
}

/// Whether [`value`] can read a column as `kind`. Any other goes by way of its text.
pub fn reads_as(data_type: &DataType, kind: Type) -> bool {
    match (own_type(data_type), kind) {
        (None, _) | (_, Type::Text) => false,
        (Some(Type::Bool | Type::Int | Type::UInt | Type::Float32), Type::Float) => true,
        (Some(own), _) => {
            own == kind
                || own.unit().is_some()
                    && std::mem::discriminant(&own) == std::mem::discriminant(&kind)
        }
    }
}

#[inline]
pub fn value(array: &dyn Array, row: usize, kind: Type) -> Value {
    let Some((array, row)) = arrow::locate(array, row) else { return Value::Missing };
    let own = match (array.data_type(), kind) {
        (DataType::Float64, _) => return array.as_primitive::<Float64Type>().value(row).into(),
        (DataType::Float32, _) => array.as_primitive::<Float32Type>().value(row).into(),
        (DataType::Float16, _) => f64::from(array.as_primitive::<Float16Type>().value(row)).into(),
        (DataType::Boolean, _) => array.as_boolean().value(row).into(),
        (DataType::UInt64, _) => array.as_primitive::<UInt64Type>().value(row).into(),
        (&DataType::Decimal32(_, scale), _) => {
            Value::Decimal(array.as_primitive::<Decimal32Type>().value(row).into(), scale)
        }
        (&DataType::Decimal64(_, scale), _) => {
            Value::Decimal(array.as_primitive::<Decimal64Type>().value(row).into(), scale)
        }
        (&DataType::Decimal128(_, scale), _) => {
            Value::Decimal(array.as_primitive::<Decimal128Type>().value(row), scale)
        }
        (_, Type::Instant(_)) => arrow::nanos(array, row).map_or(Value::Missing, Value::Instant),
        (_, Type::Duration(_)) => arrow::nanos(array, row).map_or(Value::Missing, Value::Duration),
        _ => arrow::integer(array, row).into(),
    };
    if kind == Type::Float { own.to_f64().into() } else { own }
}

/// A date, a timestamp, a time of day or a duration as the time of a row. None for a null.
#[inline]
pub fn clock(array: &dyn Array, row: usize) -> Option<Clock> {
    let zoned = matches!(
        value_type(array.data_type()),
        DataType::Timestamp(_, Some(_)) | DataType::Duration(_)
    );
    Some(Clock { nanos: arrow::nanos(array, row)?, zoned })
}

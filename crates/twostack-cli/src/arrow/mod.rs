//! Arrow arrays, in which Parquet is read and written.
//!
//! A column that goes from Parquet to Parquet is never converted. The modules here serve the other
//! routes: `spell` writes a value as the text of a cell, and `build` makes an array of such cells.

pub mod build;
pub mod schema;
pub mod spell;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, DurationMicrosecondType, DurationMillisecondType,
    DurationNanosecondType, DurationSecondType, Int8Type, Int16Type, Int32Type, Int64Type,
    Time32MillisecondType, Time32SecondType, Time64MicrosecondType, Time64NanosecondType,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType, UInt8Type, UInt16Type, UInt32Type,
};
use arrow_array::{Array, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, TimeUnit};

use crate::parse::time::{DAY, SECOND};

/// The key in a field's metadata that names a Parquet type which Arrow's types do not show.
pub const ANNOTATION: &str = "twostack.annotation";

/// Whether a field holds Parquet's intervals, as their 12 bytes.
fn is_interval(field: &Field) -> bool {
    field.metadata().get(ANNOTATION).is_some_and(|name| name == "interval")
}

/// The nanoseconds in one tick of a type of dates, times or durations.
#[inline]
pub fn tick(data_type: &DataType) -> Option<i128> {
    use DataType::{Date32, Date64, Duration, Time32, Time64, Timestamp};
    Some(match data_type {
        Date32 => DAY,
        Date64 => SECOND / 1000,
        Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit) => match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => SECOND / 1000,
            TimeUnit::Microsecond => 1000,
            TimeUnit::Nanosecond => 1,
        },
        _ => return None,
    })
}

/// The array and the row that hold a value, behind any dictionary. None for a null.
#[inline]
pub fn locate(array: &dyn Array, row: usize) -> Option<(&dyn Array, usize)> {
    match array.data_type() {
        DataType::Null => None,
        _ if array.is_null(row) => None,
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => locate(array.values(), array.keys().value(row).as_usize()),
            _ => None
        ),
        _ => Some((array, row)),
    }
}

/// A value of any type that is stored as an integer which fits in an i64.
#[inline]
pub fn integer(array: &dyn Array, row: usize) -> Option<i64> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    macro_rules! get {
        ($type:ty) => {
            i64::from(array.as_primitive::<$type>().value(row))
        };
    }
    Some(match array.data_type() {
        DataType::Int8 => get!(Int8Type),
        DataType::Int16 => get!(Int16Type),
        DataType::Int32 => get!(Int32Type),
        DataType::Int64 => get!(Int64Type),
        DataType::UInt8 => get!(UInt8Type),
        DataType::UInt16 => get!(UInt16Type),
        DataType::UInt32 => get!(UInt32Type),
        DataType::Date32 => get!(Date32Type),
        DataType::Date64 => get!(Date64Type),
        DataType::Time32(Second) => get!(Time32SecondType),
        DataType::Time32(Millisecond) => get!(Time32MillisecondType),
        DataType::Time64(Microsecond) => get!(Time64MicrosecondType),
        DataType::Time64(Nanosecond) => get!(Time64NanosecondType),
        DataType::Timestamp(Second, _) => get!(TimestampSecondType),
        DataType::Timestamp(Millisecond, _) => get!(TimestampMillisecondType),
        DataType::Timestamp(Microsecond, _) => get!(TimestampMicrosecondType),
        DataType::Timestamp(Nanosecond, _) => get!(TimestampNanosecondType),
        DataType::Duration(Second) => get!(DurationSecondType),
        DataType::Duration(Millisecond) => get!(DurationMillisecondType),
        DataType::Duration(Microsecond) => get!(DurationMicrosecondType),
        DataType::Duration(Nanosecond) => get!(DurationNanosecondType),
        _ => return None,
    })
}

/// A date, a time or a duration in nanoseconds. None for a null or any other type.
#[inline]
pub fn nanos(array: &dyn Array, row: usize) -> Option<i128> {
    let (array, row) = locate(array, row)?;
    Some(i128::from(integer(array, row)?) * tick(array.data_type())?)
}

/// A value of any type of text. None for a null or any other type.
#[inline]
pub fn text(array: &dyn Array, row: usize) -> Option<&str> {
    let (array, row) = locate(array, row)?;
    match array.data_type() {
        DataType::Utf8 => Some(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row)),
        _ => None,
    }
}

/// The type of a column's values, behind any dictionary.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        plain => plain,
    }
}

/// The count that stands for `infinity` in a type of dates or timestamps, as DuckDB and
/// PostgreSQL write it. Its negation stands for `-infinity`.
fn infinity(data_type: &DataType) -> i64 {
    if *data_type == DataType::Date32 { i32::MAX.into() } else { i64::MAX }
}

//! Arrow arrays as the library's columns, and its results as Arrow arrays. Every input becomes an
//! Arrow array first, so there is one such conversion.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, PrimitiveArray, make_array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use twostack::{Column, ErrorKind, Output, Request, Stat, TimeUnit, Times, Values};

use crate::error::Fault;

/// One Arrow array, in a layout that the library can borrow.
#[derive(Clone)]
pub struct Source {
    array: ArrayRef,
    /// Arrow packs booleans into bits, and the library takes bytes.
    bools: Arc<[bool]>,
    /// For dates, timestamps and durations, whose array is of int64.
    unit: Option<TimeUnit>,
    pub zone: Option<String>,
    /// How many columns it has, if it is a matrix to roll down.
    pub columns: usize,
}

fn unit(unit: &ArrowUnit) -> TimeUnit {
    match unit {
        ArrowUnit::Second => TimeUnit::Seconds,
        ArrowUnit::Millisecond => TimeUnit::Milliseconds,
        ArrowUnit::Microsecond => TimeUnit::Microseconds,
        ArrowUnit::Nanosecond => TimeUnit::Nanoseconds,
    }
}

impl Source {
    /// A lone chunk of numbers or text is not copied.
    pub fn new(data_type: &DataType, chunks: &[ArrayRef]) -> Result<Self, Fault> {
        let decoded = |chunk: &ArrayRef| match chunk.as_any_dictionary_opt() {
            Some(dictionary) => {
                arrow_select::take::take(dictionary.values(), dictionary.keys(), None)
            }
            None => Ok(chunk.clone()),
        };
        let array = match chunks {
            [] => decoded(&arrow_array::new_empty_array(data_type))?,
            [chunk] => decoded(chunk)?,
            _ => {
                let chunks = chunks.iter().map(decoded).collect::<Result<Vec<_>, _>>()?;
                arrow_select::concat::concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?
            }
        };
        let ticks = || {
            Ok::<_, Fault>(make_array(
                array.to_data().into_builder().data_type(DataType::Int64).build()?,
            ))
        };
        let (plain, unit, zone): (ArrayRef, _, _) = match array.data_type() {
            DataType::Timestamp(arrow, zone) => {
                (ticks()?, Some(unit(arrow)), zone.as_deref().map(str::to_owned))
            }
            DataType::Duration(arrow) => (ticks()?, Some(unit(arrow)), None),
            DataType::Date64 => (ticks()?, Some(TimeUnit::Milliseconds), None),
            DataType::Date32 => {
                let days: Int64Array = array.as_primitive::<Date32Type>().unary(i64::from);
                (Arc::new(days), Some(TimeUnit::Days), None)
            }
            DataType::Float16 => (
                Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float32Type>(f32::from)),
                None,
                None,
            ),
            DataType::Null => (Arc::new(Float64Array::new_null(array.len())), None, None),
            _ => (array.clone(), None, None),
        };
        let bools =
            plain.as_boolean_opt().map(|bools| bools.values().iter().collect()).unwrap_or_default();
        let source = Self { array: plain, bools, unit, zone, columns: 1 };
        source.column()?;
        Ok(source)
    }

    /// Takes an array of int64 as so many ticks of `unit`.
    pub fn in_unit(self, unit: Option<TimeUnit>) -> Self {
        Self { unit, ..self }
    }

    pub fn len(&self) -> usize {
        self.array.len()
    }

    /// The column, with dates and times as plain integers: what a key needs.
    pub fn column(&self) -> Result<Column<'_>, Fault> {
        let array = &self.array;
        macro_rules! columns {
            ($($number:ident $type:ty),+; $($text:pat => $cast:expr),+) => {
                match array.data_type() {
                    $(DataType::$number => Column::from(&array.as_primitive::<$type>().values()[..]),)+
                    $($text => {
                        let texts = $cast;
                        Column::text_with(texts.len(), move |row| Some(texts.value(row).as_ref()))
                    })+
                    DataType::Boolean => Column::from(&self.bools[..]),
                    other => return Err(unsupported(other)),
                }
            };
        }
        let column = columns!(
            Float64 Float64Type, Float32 Float32Type,
            Int64 Int64Type, Int32 Int32Type, Int16 Int16Type, Int8 Int8Type,
            UInt64 UInt64Type, UInt32 UInt32Type, UInt16 UInt16Type, UInt8 UInt8Type;
            DataType::Utf8 => array.as_string::<i32>(),
            DataType::LargeUtf8 => array.as_string::<i64>(),
            DataType::Utf8View => array.as_string_view(),
            DataType::Binary => array.as_binary::<i32>(),
            DataType::LargeBinary => array.as_binary::<i64>(),
            DataType::BinaryView => array.as_binary_view(),
            DataType::FixedSizeBinary(_) => array.as_fixed_size_binary()
        );
        let column = column.transposed(self.columns)?;
        Ok(match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => column.with_validity(nulls.validity(), nulls.offset())?,
            None => column,
        })
    }

    /// The column as the values of `stat`. Dates and times can be counted, as text can.
    fn values(&self, stat: &Stat) -> Result<Column<'_>, Fault> {
        if self.unit.is_some() && !stat.accepts_text() {
            let message = format!(
                "{} needs numbers, but was given dates or times; pass those as times, or leave the column out",
                stat.name()
            );
            return Err(Fault(ErrorKind::Type, message));
        }
        self.column()
    }

    /// The column as values that later calls add to. Ticks of different units would not compare.
    pub fn live_values(&self) -> Result<Column<'_>, Fault> {
        if self.unit.is_some() {
            let message =
                "a live window takes numbers or text as values, not dates or times; convert them";
            return Err(Fault(ErrorKind::Type, message.to_owned()));
        }
        self.column()
    }

    pub fn request<'a>(
        &'a self,
        stat: &Stat,
        other: Option<&'a Self>,
    ) -> Result<Request<'a>, Fault> {
        let request = Request::new(stat.clone(), self.values(stat)?);
        Ok(match other {
            Some(other) => request.other(other.values(stat)?),
            None => request,
        })
    }

    pub fn times(&self) -> Result<Times<'_>, Fault> {
        let column = self.column()?;
        Ok(match self.unit {
            Some(unit) => Times::instants(column, unit),
            None => Times::numbers(column),
        })
    }
}

/// The results as an Arrow array. Numbers are not copied.
pub fn to_array(output: Output) -> Result<ArrayRef, Fault> {
    let len = output.len();
    let (values, validity) = output.into_parts();
    let nulls = validity.map(|bits| NullBuffer::new(BooleanBuffer::new(bits.into(), 0, len)));
    Ok(match values {
        Values::Float(values) => Arc::new(PrimitiveArray::<Float64Type>::new(values.into(), nulls)),
        Values::Float32(values) => {
            Arc::new(PrimitiveArray::<Float32Type>::new(values.into(), nulls))
        }
        Values::Int(values) => Arc::new(PrimitiveArray::<Int64Type>::new(values.into(), nulls)),
        Values::UInt(values) => Arc::new(PrimitiveArray::<UInt64Type>::new(values.into(), nulls)),
        Values::Bool(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
        _ => return Err(unknown_result()),
    })
}

pub fn unsupported(data_type: impl Display) -> Fault {
    let message = format!(
        "a column of type {data_type} is not supported; cast it to a float, an integer, a boolean or a string"
    );
    Fault(ErrorKind::Type, message)
}

pub fn unknown_result() -> Fault {
    Fault(ErrorKind::Type, "the result has a type that the Python package does not know".to_owned())
}

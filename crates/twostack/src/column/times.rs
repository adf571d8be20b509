//! The time of each row.

use super::Column;
use crate::error::{error, refuse};
use crate::{Error, Result, Time, TimeUnit, Value};

/// The time of each row. Times must not be missing, nor decrease within a group.
#[derive(Clone, Debug)]
pub struct Times<'a> {
    /// Plain numbers: ticks, where there is a unit.
    pub(crate) column: Column<'a>,
    pub(crate) unit: Option<TimeUnit>,
}

impl<'a> Times<'a> {
    /// The times in a column of instants, of durations since some moment, or of plain numbers.
    pub fn new(column: impl Into<Column<'a>>) -> Self {
        let column = column.into();
        Self { unit: column.kind().unit(), column: column.into_ticks() }
    }

    /// Whole numbers of `unit` since 1970-01-01 00:00 UTC, for a duration window. `i64::MIN`, which
    /// is NumPy's NaT, is missing.
    pub fn instants(ticks: impl Into<Column<'a>>, unit: TimeUnit) -> Self {
        Self { column: ticks.into().into_ticks(), unit: Some(unit) }
    }

    /// Plain numbers, for a span window.
    pub fn numbers(numbers: impl Into<Column<'a>>) -> Self {
        Self { column: numbers.into().into_ticks(), unit: None }
    }

    /// The times of `rows` rows, as live windows take them.
    pub fn to_vec(&self, rows: usize) -> Result<Vec<Time>> {
        self.check_len(rows)?;
        (0..rows).map(|row| self.get(row)).collect()
    }

    pub(crate) fn check_len(&self, rows: usize) -> Result<()> {
        if self.column.len() != rows {
            refuse!(
                Value,
                "times has {} rows but the data has {rows}; their lengths must be equal",
                self.column.len()
            );
        }
        Ok(())
    }

    pub(crate) fn get(&self, row: usize) -> Result<Time> {
        Ok(match (self.column.get(row), self.unit) {
            (Value::Int(i64::MIN), Some(_)) | (Value::Missing, _) => return Err(missing_time(row)),
            (Value::Int(ticks), Some(unit)) => Time::Nanos(i128::from(ticks) * unit.nanos()),
            (Value::UInt(ticks), Some(unit)) => Time::Nanos(i128::from(ticks) * unit.nanos()),
            (Value::Int(time), None) => Time::Int(time),
            (Value::UInt(time), None) => Time::Int(time.try_into().map_err(|_| {
                error!(Value, "the time of row {row} is {time}; it must be below 2^63")
                    .about_row(row)
            })?),
            (number @ (Value::Float(_) | Value::Float32(_) | Value::Decimal(..)), None) => {
                Time::Float(
                    number
                        .to_f64()
                        .filter(|time| !time.is_nan())
                        .ok_or_else(|| missing_time(row))?,
                )
            }
            (other, _) => {
                let found = match other {
                    Value::Text(text) => format!("the text {text:?}"),
                    Value::Bool(_) => "a boolean".into(),
                    _ => "a float with a unit".into(),
                };
                refuse!(
                    Type,
                    "the time of row {row} is {found}; use dates, timestamps, or numbers with a span"
                )
            }
        })
    }
}

fn missing_time(row: usize) -> Error {
    error!(Value, "missing time at row {row}; drop the rows that have no time, or fill it in")
        .about_row(row)
}

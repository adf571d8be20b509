//! The rows of a series as one statistic reads them.

use std::sync::Arc;

use super::rows::HeldRows;
use crate::formula::cells::{Dictionary, is_null, text_index};
use crate::number::Number;
use crate::simd::Exact;
use crate::stat::distinct::Key;
use crate::stat::{Kernel, Sample};

/// Which parts of a row a statistic reads, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reading {
    /// The slot of each of its columns.
    pub slots: Vec<usize>,
    /// Whether it reports the position stored with a row, and not the row's number.
    pub reports_position: bool,
    /// What is added to either.
    pub first_row: i64,
    /// Whether a NaN is a value.
    pub propagates: bool,
    /// Whether times are plain numbers.
    pub is_span: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub reading: &'a Reading,
    pub rows: &'a HeldRows,
    pub texts: &'a Dictionary,
}

impl Source<'_> {
    #[inline(always)]
    pub(super) fn cell(&self, row: i64, column: usize) -> Number {
        self.rows.cell(row, self.reading.slots[column])
    }

    /// The number that a state sees, with NaN for a missing one. A text is its index, and a NaN
    /// that is a value is 1, since the results of its windows are overwritten.
    #[inline(always)]
    pub(super) fn number(&self, row: i64, column: usize) -> Number {
        let cell = self.cell(row, column);
        if !cell.value.is_nan() {
            return cell;
        }
        Number::float(match text_index(cell.value) {
            Some(index) => index as f64,
            None if self.reading.propagates && !is_null(cell.value) => 1.0,
            None => f64::NAN,
        })
    }

    /// Whether a row that is not missing has a NaN that is a value.
    pub(super) fn has_nan(&self, row: i64) -> bool {
        let mut cells = (0..self.reading.slots.len()).map(|column| self.cell(row, column).value);
        self.reading.propagates
            && self.rows.held().contains(&row)
            && cells.clone().any(|cell| cell.to_bits() == f64::NAN.to_bits())
            && !cells.any(is_null)
    }

    /// The time of a row, in nanoseconds or in the unit of a span.
    pub(super) fn time(&self, row: i64) -> Number {
        self.time_of(self.rows.time(row))
    }

    pub(super) fn time_of(&self, ordinal: i128) -> Number {
        if self.reading.is_span { Number::from_order(ordinal) } else { Number::integer(ordinal) }
    }

    #[inline(always)]
    pub(super) fn sample<K: Kernel>(&self, row: i64) -> Sample<Exact> {
        let y = if K::INPUTS.columns == 2 { self.number(row, 1) } else { Number::float(0.0) };
        let position = match K::INPUTS.position {
            false => 0.0,
            true if self.reading.reports_position => {
                self.rows.position(row) + self.reading.first_row as f64
            }
            true => (row + self.reading.first_row) as f64,
        };
        let sample = Sample::new(self.number(row, 0), y, position);
        if K::INPUTS.time && self.rows.layout().has_time {
            sample.at_time(self.time(row))
        } else {
            sample
        }
    }

    /// The same for the row that a result is for, which a label does not have.
    #[inline(always)]
    pub(super) fn current<K: Kernel>(&self, row: i64) -> Sample<Exact> {
        match self.rows.held().contains(&row) {
            true => self.sample::<K>(row),
            false => Sample::new(Number::NAN, Number::NAN, (row + self.reading.first_row) as f64),
        }
    }

    pub(super) fn text(&self, row: i64) -> Option<&Arc<[u8]>> {
        self.texts.get(self.cell(row, 0).value)
    }

    /// The value of a row as the distinct counts see it. Only a sketch needs a text's own `bytes`.
    #[inline(always)]
    pub(super) fn key(&self, row: i64, bytes: bool) -> Option<Key<Arc<[u8]>>> {
        let cell = self.cell(row, 0);
        match text_index(cell.value) {
            Some(_) if bytes => self.text(row).cloned().map(Key::Text),
            Some(_) => Some(Key::Number(cell.value.to_bits(), 0)),
            None => (!self.number(row, 0).value.is_nan()).then(|| Key::number(cell)),
        }
    }
}

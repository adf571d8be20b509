//! Columns as the engines read them: floats in their places, with NaN for missing.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::layout::Layout;
use crate::column::{Cell, Column};
use crate::number::{EXACT_INTEGERS, Number};
use crate::simd::{Cpu, Source};
use crate::value::Type;

pub(super) struct Input<'a> {
    pub column: Column<'a>,
    layout: &'a Layout,
    cpu: Cpu,
    /// See [`Column::magnitude`].
    pub magnitude: u64,
    /// Made when first asked for; the sweeps of an ungrouped column never ask.
    floats: OnceLock<Vec<f64>>,
    rounding_error: OnceLock<Vec<f64>>,
}

/// Numbers by place.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub values: &'a [f64],
    /// Empty where every rounding error is zero.
    pub rounding_error: &'a [f64],
}

impl Numbers<'_> {
    #[inline(always)]
    pub(super) fn get(&self, place: usize) -> Number {
        Number {
            value: self.values[place],
            rounding_error: self.rounding_error.get(place).copied().unwrap_or(0.0),
        }
    }
}

impl<'a> Input<'a> {
    pub(super) fn new(column: Column<'a>, layout: &'a Layout, cpu: Cpu) -> Self {
        let magnitude = if matches!(
            column.kind(),
            Type::Int | Type::UInt | Type::Instant(_) | Type::Duration(_)
        ) {
            column.magnitude(cpu)
        } else {
            1
        };
        Self {
            column,
            layout,
            cpu,
            magnitude,
            floats: OnceLock::new(),
            rounding_error: OnceLock::new(),
        }
    }

    /// The input with other floats, given by row, in place of the column's.
    pub(super) fn with_floats(self, float: impl Fn(usize) -> f64) -> Self {
        Self { floats: self.layout.arrange(self.layout.len, float).into(), ..self }
    }

    /// Whether some integer is too large for a float.
    pub(super) fn has_rounding_error(&self) -> bool {
        self.magnitude > EXACT_INTEGERS
    }

    fn floats(&self) -> &[f64] {
        let grouped = self.layout.is_grouped();
        if let (Some(floats), None, false) = (self.column.as_floats(), self.floats.get(), grouped) {
            return floats;
        }
        self.floats.get_or_init(|| {
            let in_order = self.column.as_floats().map(Cow::from).unwrap_or_else(|| {
                let mut floats = vec![0.0; self.layout.len];
                self.column.read(self.cpu, 0..self.layout.len, &mut floats);
                floats.into()
            });
            if grouped {
                self.layout.arrange(self.layout.len, |row| in_order[row])
            } else {
                in_order.into_owned()
            }
        })
    }

    pub(super) fn numbers(&self) -> Numbers<'_> {
        let rounding_error = |row| {
            if let Cell::Number(number) = self.column.cell(row) {
                number.rounding_error
            } else {
                0.0
            }
        };
        let rounding_error = match self.has_rounding_error() {
            true => self
                .rounding_error
                .get_or_init(|| self.layout.arrange(self.layout.len, rounding_error))
                .as_slice(),
            false => &[],
        };
        Numbers { values: self.floats(), rounding_error }
    }

    /// Its floats, unless they would have to be converted.
    #[inline]
    fn as_floats(&self) -> Option<&[f64]> {
        match self.floats.get().is_some() || self.layout.is_grouped() {
            true => Some(self.floats()),
            false => self.column.as_floats(),
        }
    }

    /// See [`Column::source`].
    #[inline]
    pub(super) fn source(&self) -> Option<(Source<'_>, usize)> {
        match self.as_floats() {
            Some(floats) => Some((Source::Doubles(floats), 1)),
            None => self.column.source().filter(|_| self.magnitude < Source::SMALL),
        }
    }

    /// Fills `floats` from the place `first` on.
    pub(super) fn read(&self, first: usize, floats: &mut [f64]) {
        let places = first..first + floats.len();
        match self.as_floats() {
            Some(own) => floats.copy_from_slice(&own[places]),
            None => self.column.read(self.cpu, places, floats),
        }
    }

    /// See [`Column::read_across`].
    pub(super) fn read_across(&self, first: usize, floats: &mut [f64]) {
        self.column.read_across(self.cpu, first, floats);
    }

    /// Whether its series can be read side by side; see [`Column::read_across`].
    pub(super) fn is_interleaved(&self) -> bool {
        let series = self.column.interleaved().filter(|_| self.floats.get().is_none());
        !self.layout.is_grouped()
            && series.is_some_and(|series| series * self.layout.rows == self.layout.len)
    }

    #[inline(always)]
    pub(super) fn cell(&self, place: usize) -> Cell<'_> {
        self.column.cell(self.layout.index_at(place))
    }
}

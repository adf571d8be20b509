//! Reading many rows of a column at once, as the vector code does.

use std::ops::Range;

use super::{Column, Data, Element};
use crate::Type;
use crate::simd::{AHEAD, Cpu, Lane, Source, Work, prefetch};
use crate::value::NOT_A_TIME;

impl<'a> Column<'a> {
    /// The values, if they are float64 without nulls.
    pub(crate) fn as_floats(&self) -> Option<&'a [f64]> {
        match (&self.data, self.validity, self.stride) {
            (Data::F64(values), None, 1) => Some(values),
            _ => None,
        }
    }

    /// The values, if they are int64 without nulls.
    pub(crate) fn as_integers(&self) -> Option<&'a [i64]> {
        match (&self.data, self.validity, self.stride) {
            (Data::I64(values), None, 1) => Some(values),
            _ => None,
        }
    }

    /// Converts `rows` into `floats`: NaN for a null, and 0 for any text.
    pub(crate) fn read(&self, cpu: Cpu, rows: Range<usize>, floats: &mut [f64]) {
        if self.stride != 1 {
            return self.read_transposed(rows.start, floats);
        }
        cpu.plain(
            #[inline(always)]
            || {
                for_data!(
                    &self.data,
                    values => for (float, value) in floats.iter_mut().zip(&values[rows.clone()]) {
                        *float = value.to_float(self.kind);
                    },
                    Data::Text(_, texts) => for (float, row) in floats.iter_mut().zip(rows.clone()) {
                        *float = texts.get(row).map_or(f64::NAN, |_| 0.0);
                    }
                );
                if let Some(ticks) = self.ticks() {
                    for (float, &tick) in floats.iter_mut().zip(&ticks[rows.clone()]) {
                        *float = if tick == NOT_A_TIME { f64::NAN } else { *float };
                    }
                }
                if let Some((bits, offset)) = self.validity {
                    blank_nulls(floats, bits, offset + rows.start);
                }
            },
        );
    }

    fn read_transposed(&self, mut row: usize, mut floats: &mut [f64]) {
        while !floats.is_empty() {
            let series;
            let indexes = (self.index(row)..self.len()).step_by(self.stride);
            (series, floats) = floats.split_at_mut(indexes.len().min(floats.len()));
            row += series.len();
            for_data!(
                &self.data,
                values => for (float, index) in series.iter_mut().zip(indexes) {
                    *float = if self.is_null(index) { f64::NAN } else { values[index].to_float(self.kind) };
                },
                Data::Text(_, texts) => for (float, index) in series.iter_mut().zip(indexes) {
                    *float = texts.get(index).filter(|_| !self.is_null(index)).map_or(f64::NAN, |_| 0.0);
                }
            );
        }
    }

    fn may_have_nulls(&self) -> bool {
        self.validity.is_some() || self.ticks().is_some()
    }

    /// If this is a transposed matrix of numbers without nulls: how many series it has.
    pub(crate) fn interleaved(&self) -> Option<usize> {
        Some(self.stride)
            .filter(|&stride| stride > 1 && !self.may_have_nulls() && self.kind != Type::Text)
    }

    /// Its data, if that has no nulls and is of a type that lanes can read; and the distance between
    /// the rows of a series.
    pub(crate) fn source(&self) -> Option<(Source<'a>, usize)> {
        let source = match self.data {
            Data::F64(values) => Source::Doubles(values),
            Data::F32(values) => Source::Singles(values),
            Data::I64(values) => Source::Int64(values),
            Data::I32(values) => Source::Int32(values),
            _ => return None,
        };
        (!self.may_have_nulls()).then_some((source, self.stride))
    }

    /// If it is numbers in the order of their rows: where they start, and the size of one.
    pub(crate) fn address(&self) -> Option<(usize, usize)> {
        let first = for_data!(&self.data, values => values.first().map(|first| (std::ptr::from_ref(first).addr(), size_of_val(first))), _ => None);
        first.filter(|_| self.stride == 1)
    }

    /// Converts an [interleaved](Self::interleaved) series for each lane, side by side, from the row `first`
    /// of the first of them.
    pub(crate) fn read_across(&self, cpu: Cpu, first: usize, floats: &mut [f64]) {
        struct Across<'a>(&'a Column<'a>, usize, &'a mut [f64]);

        impl Work for Across<'_> {
            type Output = ();

            #[inline(always)]
            fn run<V: Lane>(self) {
                let Self(column, first, floats) = self;
                for_data!(
                    &column.data,
                    values => for (floats, row) in floats.chunks_exact_mut(V::WIDTH).zip(values[first..].chunks(column.stride)) {
                        prefetch(row.as_ptr().wrapping_add(AHEAD * column.stride + V::WIDTH - 1).addr());
                        floats.iter_mut().zip(&row[..V::WIDTH]).for_each(|(float, value)| *float = value.to_float(column.kind));
                    },
                    _ => {}
                );
            }
        }

        cpu.run(Across(self, self.index(first), floats));
    }

    /// A bound on the size of the integers, less than twice the largest; zero for other types.
    pub(crate) fn magnitude(&self, cpu: Cpu) -> u64 {
        cpu.plain(
            #[inline(always)]
            || for_data!(&self.data, values => values.iter().fold(0, |bits, value| bits | value.magnitude()), _ => 0),
        )
    }
}

/// Sets each float to NaN whose bit, counted from `first`, is 0.
#[inline(always)]
fn blank_nulls(floats: &mut [f64], bits: &[u8], first: usize) {
    /// For each half of a byte, the bits that make its four floats NaN.
    static BLANKS: [[u64; 4]; 16] = {
        let (mut blanks, mut index) = ([[0; 4]; 16], 0);
        while index < 64 {
            if (index / 4) >> (index % 4) & 1 == 0 {
                blanks[index / 4][index % 4] = f64::NAN.to_bits();
            }
            index += 1;
        }
        blanks
    };
    let blank = |floats: &mut [f64], byte: u8| {
        let blanks = [BLANKS[usize::from(byte % 16)], BLANKS[usize::from(byte / 16)]];
        for (float, blank) in floats.iter_mut().zip(blanks.as_flattened()) {
            *float = f64::from_bits(float.to_bits() | blank);
        }
    };
    let (head, rest) = floats.split_at_mut((first.wrapping_neg() % 8).min(floats.len()));
    if !head.is_empty() {
        blank(head, bits[first / 8] >> (first % 8));
    }
    let (bytes, (vectors, tail)) = (&bits[first.div_ceil(8)..], rest.as_chunks_mut::<8>());
    for (octet, &byte) in vectors.iter_mut().zip(bytes) {
        blank(octet, byte);
    }
    if !tail.is_empty() {
        blank(tail, bytes[vectors.len()]);
    }
}

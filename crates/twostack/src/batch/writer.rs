//! Where engines put their results: floats, in the order of the grouped rows.

use std::ops::Range;

use crate::simd::{Cpu, LANES, Lane, Octet, Slots, Work};

/// A float type of results, with a NaN of its own to mark a null until the bitmap is made.
pub(super) trait Raw: Copy + Send + Sync {
    const NAN: Self;
    const MARK: Self;

    fn is_mark(self) -> bool;
}

macro_rules! raw {
    ($($float:ty),+) => {$(
        impl Raw for $float {
            const NAN: Self = Self::NAN;
            const MARK: Self = Self::from_bits(Self::NAN.to_bits() | 1);

            #[inline(always)]
            fn is_mark(self) -> bool {
                self.to_bits() == Self::MARK.to_bits()
            }
        }
    )+};
}

raw!(f64, f32);

#[inline(always)]
fn narrow(result: f64) -> f32 {
    if result.is_mark() { f32::MARK } else { result as f32 }
}

pub(super) enum Sink<'a> {
    Float(Slots<'a, f64>),
    Float32(Slots<'a, f32>),
}

/// One thread's part of one result column.
pub(crate) struct Writer<'a> {
    sink: Sink<'a>,
    cpu: Cpu,
    first_row: usize,
    /// The rows among which there are marks, if marks are in use. Most results have few, and the
    /// bitmap of the others is made without reading them again.
    marked: Option<Vec<Range<usize>>>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(sink: Sink<'a>, cpu: Cpu, first_row: usize, marks: bool) -> Self {
        Self { sink, cpu, first_row, marked: marks.then(Vec::new) }
    }

    pub(super) fn push(&mut self, results: &[f64]) {
        self.note(results, self.row()..self.row() + results.len(), true);
        self.cpu.plain(
            #[inline(always)]
            || match &mut self.sink {
                Sink::Float(slots) => slots.extend(results, |result| result),
                Sink::Float32(slots) => slots.extend(results, narrow),
            },
        );
    }

    /// Writes each lane of `results` to its own run of `run` rows; see [`Slots::extend_by_lane`].
    /// Unless `any_missing`, they are known to hold no mark.
    pub(super) fn push_by_lane(&mut self, results: &[Octet], run: usize, any_missing: bool) {
        struct ByLane<'a, 'w>(&'a mut Sink<'w>, &'a [Octet], usize);

        impl Work for ByLane<'_, '_> {
            type Output = ();

            #[inline(always)]
            fn run<V: Lane>(self) {
                match self.0 {
                    Sink::Float(slots) => {
                        slots.extend_by_lane::<V>(self.1, self.2, |result| result)
                    }
                    Sink::Float32(slots) => slots.extend_by_lane::<V>(self.1, self.2, narrow),
                }
            }
        }

        self.note(Octet::flatten(results), self.row()..self.row() + LANES * run, any_missing);
        self.cpu.run(ByLane(&mut self.sink, results, run));
    }

    /// Where the next result will go, and the size of one.
    pub(super) fn next_address(&self) -> (usize, usize) {
        match &self.sink {
            Sink::Float(slots) => slots.next_address(),
            Sink::Float32(slots) => slots.next_address(),
        }
    }

    /// The row that the next result is for, or the first row of runs that are being filled.
    fn row(&self) -> usize {
        match &self.sink {
            Sink::Float(slots) => self.first_row + slots.written(),
            Sink::Float32(slots) => self.first_row + slots.written(),
        }
    }

    /// Notes the `rows` among which `results` go, if they hold a mark.
    #[inline]
    fn note(&mut self, results: &[f64], rows: Range<usize>, any_missing: bool) {
        let Some(marked) = self.marked.as_mut().filter(|_| any_missing) else { return };
        if self.cpu.plain(
            #[inline(always)]
            || results.iter().fold(0, |found, result| found | u64::from(result.is_mark())) != 0,
        ) {
            let start =
                marked.pop_if(|last| last.end >= rows.start).map_or(rows.start, |last| last.start);
            marked.push(start..rows.end);
        }
    }

    pub(super) fn finish(self) -> Vec<Range<usize>> {
        self.marked.unwrap_or_default()
    }
}

/// Turns the marks among `marked` into plain NaN, and returns the validity bitmap if there are any.
pub(super) fn take_marks<T: Raw>(
    cpu: Cpu,
    results: &mut [T],
    marked: &[Range<usize>],
) -> Option<Vec<u8>> {
    let mut bits = vec![u8::MAX; if marked.is_empty() { 0 } else { results.len().div_ceil(8) }];
    let take = |results: &mut [T]| {
        let mut valid = u64::MAX;
        for (bit, result) in results.iter_mut().enumerate() {
            valid ^= u64::from(result.is_mark()) << bit;
            *result = if result.is_mark() { T::NAN } else { *result };
        }
        valid
    };
    let mut found = false;
    for rows in marked {
        let (start, end) = (rows.start / 64 * 64, rows.end.next_multiple_of(64).min(results.len()));
        cpu.plain(
            #[inline(always)]
            || {
                for (results, bytes) in
                    results[start..end].chunks_mut(64).zip(bits[start / 8..].chunks_mut(8))
                {
                    let valid = take(results);
                    found |= valid != u64::MAX;
                    bytes
                        .iter_mut()
                        .zip(valid.to_le_bytes())
                        .for_each(|(byte, valid)| *byte &= valid);
                }
            },
        );
    }
    found.then_some(bits)
}

//! Where engines put their results: floats, in the order of the grouped rows.

use std::ops::Range;

use crate::simd::{Cpu, Destination, F64x8, LANES, LaneWriter, Slots};

/// A float type of results, with a NaN of its own to mark a null until the bitmap is made.
pub(super) trait Raw: Copy + Send + Sync {
    const NAN: Self;
    const MARK: Self;

    fn is_mark(self) -> bool;
}

macro_rules! raw {
    ($($float:ty: $bit:literal),+) => {$(
        impl Raw for $float {
            const NAN: Self = Self::NAN;
            const MARK: Self = Self::from_bits(Self::NAN.to_bits() | 1 << $bit);

            #[inline(always)]
            fn is_mark(self) -> bool {
                self.to_bits() == Self::MARK.to_bits()
            }
        }
    )+};
}

// The conversion instructions of x86-64 and Arm turn the one mark into the other.
raw!(f64: 29, f32: 0);

#[inline(always)]
fn narrow(result: f64) -> f32 {
    if result.is_mark() { f32::MARK } else { result as f32 }
}

pub(super) enum Sink<'a> {
    Float(Slots<'a, f64>),
    Float32(Slots<'a, f32>),
}

/// A run of rows of one result column.
pub(crate) struct Writer<'a> {
    sink: Sink<'a>,
    cpu: Cpu,
    /// The row that the next result is for.
    row: usize,
    /// The rows among which there are marks, if marks are in use. Most results have few, and the
    /// bitmap of the others is made without reading them again.
    marked: Option<Vec<Range<usize>>>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(sink: Sink<'a>, cpu: Cpu, row: usize, marks: bool) -> Self {
        Self { sink, cpu, row, marked: marks.then(Vec::new) }
    }

    pub(super) fn push(&mut self, results: &[f64]) {
        self.push_if(results, true);
    }

    /// Unless `any_missing`, the results are known to hold no mark.
    fn push_if(&mut self, results: &[f64], any_missing: bool) {
        self.advance(results.len(), any_missing && self.finds_marks(results));
        self.cpu.plain(
            #[inline(always)]
            || match &mut self.sink {
                Sink::Float(slots) => slots.extend(results, |result| result),
                Sink::Float32(slots) => slots.extend(results, narrow),
            },
        );
    }

    /// Has `work` append `len` results, if they are float64. It returns whether to keep them, or `None`
    /// if it failed. Says whether it succeeded.
    pub(super) fn try_push(
        &mut self,
        len: usize,
        any_missing: bool,
        work: &mut dyn FnMut(&mut Slots<'a, f64>) -> Option<bool>,
    ) -> bool {
        let Sink::Float(slots) = &mut self.sink else { return false };
        let keeps = work(slots);
        match keeps {
            Some(true) => self.advance(len, any_missing),
            _ => slots.retract(len),
        }
        keeps.is_some()
    }

    /// Hands out the next `len` rows, to be written at any time and then [joined](Self::join).
    pub(super) fn split(&mut self, len: usize) -> Self {
        let sink = match &mut self.sink {
            Sink::Float(slots) => Sink::Float(slots.split(len)),
            Sink::Float32(slots) => Sink::Float32(slots.split(len)),
        };
        self.row += len;
        Self::new(sink, self.cpu, self.row - len, self.marked.is_some())
    }

    pub(super) fn join(&mut self, part: Self) {
        part.marked.into_iter().flatten().for_each(|rows| self.note(rows));
        match (&mut self.sink, part.sink) {
            (Sink::Float(slots), Sink::Float(part)) => slots.join(part),
            (Sink::Float32(slots), Sink::Float32(part)) => slots.join(part),
            _ => {}
        }
    }

    /// Has `work` make `rows` results in each lane for each of `columns`, and say whether any may be
    /// missing. A column's writers in the range `lanes` each get the rows of a lane that are `kept`.
    pub(super) fn fill_lanes(
        columns: &mut [Vec<Self>],
        (lanes, kept): (Range<usize>, &[Range<usize>]),
        rows: usize,
        spare: &mut Vec<F64x8>,
        work: &mut dyn for<'o> FnMut(LaneWriter<'o>) -> (LaneWriter<'o>, bool),
    ) {
        let (stride, is_whole) = (F64x8::apart(rows), |kept: &Range<usize>| kept.len() == rows);
        // Lanes narrow all their results or none. Only vectors are known to keep a mark as they do.
        let narrows = kept.len() > 1 && kept.iter().all(|kept| kept.is_empty() || is_whole(kept));
        let is_direct = |writer: &Self, kept: &Range<usize>| {
            is_whole(kept) && (narrows || matches!(writer.sink, Sink::Float(_)))
        };
        let mut spares = columns.len() * kept.len();
        for writers in &*columns {
            spares -= writers[lanes.clone()]
                .iter()
                .zip(kept)
                .filter(|(writer, kept)| is_direct(writer, kept))
                .count();
        }
        F64x8::grow(spare, stride * spares * LANES);
        let mut spares = spare.chunks_exact_mut(stride).map(F64x8::flatten_mut);
        let mut destinations = Vec::with_capacity(columns.len() * kept.len());
        for writers in &mut *columns {
            let mut writers = writers[lanes.clone()].iter_mut();
            destinations.extend(kept.iter().map(|kept| {
                match writers.next().filter(|writer| is_direct(writer, kept)) {
                    Some(Self { sink: Sink::Float(slots), .. }) => Destination::Doubles(slots),
                    Some(Self { sink: Sink::Float32(slots), .. }) => Destination::Singles(slots),
                    None => Destination::Spare(spares.next().unwrap_or_default()),
                }
            }));
        }
        let mut any_missing = false;
        LaneWriter::fill(&mut destinations, kept.len(), rows, &mut |mut writer| {
            (writer, any_missing) = work(writer);
            writer
        });

        let mut spares = spare.chunks_exact(stride).map(F64x8::flatten);
        for writers in columns {
            for (writer, kept) in writers[lanes.clone()].iter_mut().zip(kept) {
                if !is_direct(writer, kept) {
                    writer.push_if(&spares.next().unwrap_or_default()[kept.clone()], any_missing);
                    continue;
                }
                let has_marks = any_missing
                    && match &writer.sink {
                        Sink::Float(slots) => writer.finds_marks(slots.last(rows)),
                        Sink::Float32(slots) => writer.finds_marks(slots.last(rows)),
                    };
                writer.advance(rows, has_marks);
            }
            // The lanes without a writer had spares too.
            spares.by_ref().take(kept.len() - lanes.len()).for_each(drop);
        }
    }

    /// Where the next result will go, and the size of one.
    pub(super) fn next_address(&self) -> (usize, usize) {
        match &self.sink {
            Sink::Float(slots) => slots.next_address(),
            Sink::Float32(slots) => slots.next_address(),
        }
    }

    fn finds_marks(&self, results: &[impl Raw]) -> bool {
        self.marked.is_some()
            && self.cpu.plain(
                #[inline(always)]
                || results.iter().fold(0, |found, result| found | u64::from(result.is_mark())) != 0,
            )
    }

    fn advance(&mut self, len: usize, has_marks: bool) {
        self.row += len;
        if has_marks {
            self.note(self.row - len..self.row);
        }
    }

    /// Notes that there are marks among `rows`. Runs that are close become one.
    fn note(&mut self, rows: Range<usize>) {
        let Some(marked) = &mut self.marked else { return };
        let near = marked.pop_if(|last| (last.end..last.end + 64).contains(&rows.start));
        marked.push(near.map_or(rows.start, |last| last.start)..rows.end);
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
) -> crate::Result<Option<Vec<u8>>> {
    let bytes = if marked.is_empty() { 0 } else { results.len().div_ceil(8) };
    let mut bits = crate::memory::filled(u8::MAX, bytes)?;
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
    Ok(found.then_some(bits))
}

//! Where engines put their results: floats, in the order of the grouped rows.

use std::ops::Range;

use crate::simd::{Cpu, F64x8, LANES, Outlet, Outlets, Slots};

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

    /// Has `work` make `rows` results in each lane, and say whether any may be missing. Each of
    /// `writers` gets the part of its lane's that `takes` names.
    pub(super) fn fill_lanes(
        writers: &mut [Self],
        takes: &[Range<usize>],
        rows: usize,
        spare: &mut Vec<F64x8>,
        work: impl for<'o> FnOnce(Outlets<'o>) -> (Outlets<'o>, bool),
    ) {
        let (stride, is_whole) = (F64x8::apart(rows), |take: &Range<usize>| take.len() == rows);
        // Lanes narrow all their results or none. Only vectors are known to keep a mark as they do.
        let narrows = takes.len() > 1 && takes.iter().all(|take| take.is_empty() || is_whole(take));
        let is_direct = |writer: &Self, take: &Range<usize>| {
            is_whole(take) && (narrows || matches!(writer.sink, Sink::Float(_)))
        };
        let direct = writers.iter().zip(takes).filter(|(writer, take)| is_direct(writer, take));
        spare.resize(spare.len().max(stride * (takes.len() - direct.count())), F64x8::default());
        let mut spares = spare.chunks_exact_mut(stride).map(F64x8::flatten_mut);
        let mut lanes = writers.iter_mut().zip(takes);
        let mut lanes: [_; LANES] = std::array::from_fn(|_| {
            match lanes.next().filter(|(writer, take)| is_direct(writer, take)) {
                Some((Self { sink: Sink::Float(slots), .. }, _)) => Outlet::Doubles(slots),
                Some((Self { sink: Sink::Float32(slots), .. }, _)) => Outlet::Singles(slots),
                None => Outlet::Spare(spares.next().unwrap_or_default()),
            }
        });
        let any_missing = Outlets::fill(&mut lanes[..takes.len()], rows, work);

        let mut spares = spare.chunks_exact(stride).map(F64x8::flatten);
        for (writer, take) in writers.iter_mut().zip(takes) {
            if !is_direct(writer, take) {
                writer.push_if(&spares.next().unwrap_or_default()[take.clone()], any_missing);
                continue;
            }
            let has_marks = any_missing
                && match &writer.sink {
                    Sink::Float(slots) => writer.finds_marks(slots.last(rows)),
                    Sink::Float32(slots) => writer.finds_marks(slots.last(rows)),
                };
            writer.advance(rows, has_marks);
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

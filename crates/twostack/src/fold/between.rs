//! The whole chunks in the middle of a chunked window. They change once in a thousand rows, so this
//! code is compiled once, for the states of all kernels.

use std::ops::Range;

use crate::simd::Scalar;
use crate::stat::{Kernel, LARGEST_STATE, merge_chunks};
use crate::window::{Chunk, Grid};

/// The state of any kernel, padded with zeros.
pub(crate) type Fields = [f64; LARGEST_STATE];

pub(crate) trait Merger {
    fn empty(&self) -> Fields;
    /// See [`merge_chunks`].
    fn merge(&self, older: Fields, newer: Fields) -> Fields;
}

/// A kernel whose states are [`Fields`].
pub(crate) struct Flat<K, const EXACT: bool>(pub K);

impl<K: Kernel, const EXACT: bool> Flat<K, EXACT> {
    #[inline(always)]
    pub(super) fn pack(&self, state: K::State<Scalar<EXACT>>) -> Fields {
        const { assert!(size_of::<K::State<Scalar<EXACT>>>() <= size_of::<Fields>()) };
        let mut fields = Fields::default();
        fields.iter_mut().zip(state.as_ref()).for_each(|(field, value)| *field = value.0);
        fields
    }

    #[inline(always)]
    pub(super) fn unpack(&self, fields: &Fields) -> K::State<Scalar<EXACT>> {
        let mut state = self.0.empty();
        state.as_mut().iter_mut().zip(fields).for_each(|(value, &field)| *value = Scalar(field));
        state
    }
}

impl<K: Kernel, const EXACT: bool> Merger for Flat<K, EXACT> {
    fn empty(&self) -> Fields {
        self.pack(self.0.empty())
    }

    fn merge(&self, older: Fields, newer: Fields) -> Fields {
        self.pack(merge_chunks(&self.0, self.unpack(&older), self.unpack(&newer)))
    }
}

/// Two stacks again, over the chunks between the two ends of a window.
#[derive(Clone, Default)]
pub(crate) struct Between {
    flip: Option<i64>,
    /// The first row and the state of each run of chunks that ends at the flip, longest on top.
    suffixes: Vec<(i64, Fields)>,
    /// Covers the chunks from the flip up to `running_end`.
    running: Fields,
    running_end: i64,
}

impl Between {
    /// Forgets its rows, to start on another series.
    pub(crate) fn restart(&mut self) {
        self.flip = None;
    }

    /// The state of the chunks that all windows ending in `chunk` hold whole. Chunks must come in
    /// order. `total` gives the state of one chunk, and is asked only for those that meet `rows`,
    /// so a window far wider than its data costs no more than its data.
    pub(crate) fn seed(
        &mut self,
        merger: &dyn Merger,
        grid: &Grid,
        chunk: Chunk,
        rows: Range<i64>,
        total: &mut dyn FnMut(Range<i64>) -> Fields,
    ) -> Fields {
        let length = grid.chunk;
        if Some(chunk.flip) != self.flip {
            let first_with_rows = grid.chunk(rows.start).start;
            (self.flip, self.running, self.running_end) =
                (Some(chunk.flip), merger.empty(), first_with_rows.max(chunk.flip));
            self.suffixes.clear();
            self.suffixes.push((i64::MAX, merger.empty()));
            let mut start = grid.chunk(chunk.flip.min(rows.end) - 1).start;
            while start >= first_with_rows.max(chunk.end - grid.width) {
                let (own, after) = (
                    total(start..(start + length).min(chunk.flip)),
                    self.suffixes[self.suffixes.len() - 1].1,
                );
                self.suffixes.push((start, merger.merge(own, after)));
                start -= length;
            }
        }
        while self.running_end < chunk.start.min(rows.end) {
            self.running =
                merger.merge(self.running, total(self.running_end..self.running_end + length));
            self.running_end += length;
        }
        while self.suffixes.pop_if(|(start, _)| *start < chunk.end - grid.width).is_some() {}
        merger.merge(self.suffixes[self.suffixes.len() - 1].1, self.running)
    }
}

//! The two stacks of a wide row window, which is cut into chunks as [`Grid`] describes.

use std::ops::Range;

use super::{Fold, KernelSeries, Series};
use crate::simd::Scalar;
use crate::stat::{Kernel, Sample, merge_chunks};
use crate::window::{Chunk, Grid, RowRange};

/// A [`Fold`] for a built-in kernel, which also follows the chunks of a wide row window.
#[derive(Clone)]
pub(crate) struct KernelFold<K: Kernel, const EXACT: bool> {
    pub fold: Fold<K::State<Scalar<EXACT>>>,
    chunk: Chunk,
    between: Between<K, EXACT>,
}

impl<K: Kernel, const EXACT: bool> KernelFold<K, EXACT> {
    pub(crate) fn new<F>(series: &KernelSeries<K, F, EXACT>) -> Self
    where
        F: Fn(i64) -> Sample<Scalar<EXACT>>,
    {
        Self { fold: Fold::new(series), chunk: Chunk::default(), between: Between::new(series.0) }
    }

    /// Forgets its chunks, to start on a series with another grid.
    pub(crate) fn restart(&mut self) {
        self.chunk = Chunk::default();
        self.between.restart();
    }

    /// The state of the chunked window of `row`, of which `span` is the part that exists.
    #[inline(always)]
    pub(crate) fn query_chunked<F>(
        &mut self,
        series: &KernelSeries<K, F, EXACT>,
        grid: &Grid,
        row: i64,
        span: RowRange,
    ) -> K::State<Scalar<EXACT>>
    where
        F: Fn(i64) -> Sample<Scalar<EXACT>>,
    {
        let last = row + grid.shift;
        let clip = |row: i64| row.clamp(span.start, span.end);
        if span.start == span.end {
            // A live window's first rows are yet to come, and nothing may be cached without them.
            return series.empty();
        }
        if !(self.chunk.start..self.chunk.end).contains(&last) {
            self.chunk = grid.chunk(last);
            let seed = self.between.seed(grid, self.chunk, span.start..span.end, |rows| {
                let mut total = series.empty();
                (clip(rows.start)..clip(rows.end)).for_each(|row| series.append(&mut total, row));
                total
            });
            self.fold.flip(series, clip(self.chunk.end - grid.width), seed, clip(self.chunk.start));
        }
        self.fold.extend(series, span.start, span.end)
    }
}

/// The whole chunks between the two ends of a chunked window: two stacks again, over chunks.
#[derive(Clone)]
pub(crate) struct Between<K: Kernel, const EXACT: bool> {
    kernel: K,
    flip: i64,
    /// The first row and the state of each run of chunks that ends at the flip, longest on top.
    suffixes: Vec<(i64, K::State<Scalar<EXACT>>)>,
    /// Covers the chunks from the flip up to `running_end`.
    running: K::State<Scalar<EXACT>>,
    running_end: i64,
}

impl<K: Kernel, const EXACT: bool> Between<K, EXACT> {
    pub(crate) fn new(kernel: K) -> Self {
        Self {
            kernel,
            flip: i64::MIN,
            suffixes: Vec::new(),
            running: kernel.empty(),
            running_end: 0,
        }
    }

    /// Forgets its rows, to start on another series.
    pub(crate) fn restart(&mut self) {
        self.flip = i64::MIN;
    }

    /// The state of the chunks that all windows ending in `chunk` hold whole. Chunks must come in
    /// order. `total` gives the state of one chunk, and is asked only for those that meet `rows`,
    /// so a window far wider than its data costs no more than its data.
    pub(crate) fn seed(
        &mut self,
        grid: &Grid,
        chunk: Chunk,
        rows: Range<i64>,
        mut total: impl FnMut(Range<i64>) -> K::State<Scalar<EXACT>>,
    ) -> K::State<Scalar<EXACT>> {
        let (kernel, length) = (self.kernel, grid.chunk);
        if chunk.flip != self.flip {
            let first_with_rows = grid.chunk(rows.start).start;
            (self.flip, self.running, self.running_end) =
                (chunk.flip, kernel.empty(), first_with_rows.max(chunk.flip));
            self.suffixes.clear();
            self.suffixes.push((i64::MAX, kernel.empty()));
            let mut start = grid.chunk(chunk.flip.min(rows.end) - 1).start;
            while start >= first_with_rows.max(chunk.end - grid.width) {
                let (own, after) = (
                    total(start..(start + length).min(chunk.flip)),
                    self.suffixes[self.suffixes.len() - 1].1,
                );
                self.suffixes.push((start, merge_chunks(&kernel, own, after)));
                start -= length;
            }
        }
        while self.running_end < chunk.start.min(rows.end) {
            self.running = merge_chunks(
                &kernel,
                self.running,
                total(self.running_end..self.running_end + length),
            );
            self.running_end += length;
        }
        while self.suffixes.pop_if(|(start, _)| *start < chunk.end - grid.width).is_some() {}
        merge_chunks(&kernel, self.suffixes[self.suffixes.len() - 1].1, self.running)
    }
}

//! The two stacks of a wide row window, which is cut into chunks as [`Grid`] describes.

use std::ops::Range;

use super::between::{Between, Flat};
use super::{Fold, KernelSeries, Series};
use crate::simd::Scalar;
use crate::stat::{Kernel, Sample};
use crate::window::{Chunk, Grid, RowRange};

/// A [`Fold`] for a built-in kernel, which also follows the chunks of a wide row window.
#[derive(Clone)]
pub(crate) struct KernelFold<K: Kernel, const EXACT: bool> {
    pub fold: Fold<K::State<Scalar<EXACT>>>,
    /// The chunk of the last window, and the chunks before it. Only a chunked window has these.
    chunks: Option<Box<(Chunk, Between)>>,
}

impl<K: Kernel, const EXACT: bool> KernelFold<K, EXACT> {
    pub(crate) fn new<F>(series: &KernelSeries<K, F, EXACT>) -> Self
    where
        F: Fn(i64) -> Sample<Scalar<EXACT>>,
    {
        Self { fold: Fold::new(series), chunks: None }
    }

    /// Forgets its chunks, to start on a series with another grid.
    pub(crate) fn restart(&mut self) {
        if let Some(chunks) = &mut self.chunks {
            chunks.0 = Chunk::default();
            chunks.1.restart();
        }
    }

    /// The state of the chunked window of `row`, of which `range` is the part that exists.
    #[inline(always)]
    pub(crate) fn query_chunked<F>(
        &mut self,
        series: &KernelSeries<K, F, EXACT>,
        grid: &Grid,
        row: i64,
        range: RowRange,
    ) -> K::State<Scalar<EXACT>>
    where
        F: Fn(i64) -> Sample<Scalar<EXACT>>,
    {
        let last = row + grid.shift;
        let clip = |row: i64| row.clamp(range.start, range.end);
        if range.start == range.end {
            // A live window's first rows are yet to come, and nothing may be cached without them.
            return series.empty();
        }
        if !self
            .chunks
            .as_ref()
            .is_some_and(|chunks| (chunks.0.start..chunks.0.end).contains(&last))
        {
            let (chunk, flat) = (grid.chunk(last), Flat::<K, EXACT>(series.0));
            let chunks = self.chunks.get_or_insert_default();
            chunks.0 = chunk;
            let seed =
                chunks.1.seed(&flat, grid, chunk, range.start..range.end, &mut |rows: Range<
                    i64,
                >| {
                    let mut total = series.empty();
                    (clip(rows.start)..clip(rows.end))
                        .for_each(|row| series.append(&mut total, row));
                    flat.pack(total)
                });
            self.fold.flip(
                series,
                clip(chunk.end - grid.width),
                flat.unpack(&seed),
                clip(chunk.start),
            );
        }
        self.fold.extend(series, range.start, range.end)
    }
}

//! The two stacks over rows that are stored elsewhere: the order of operations of promise 3.
//!
//! Arrays and live windows both run this code, and the vector sweeps follow it step for step. A
//! [`Fold`] is only a cache: what it returns depends on the span and its rows, never on what was
//! asked before. So it can start anywhere, and a snapshot needs to hold only rows.

use std::ops::Range;

use crate::Aggregate;
use crate::kernels::{Kernel, RUN, Sample, merge_chunks};
use crate::simd::Scalar;
use crate::window::{Chunk, Grid, Span};

/// An aggregate together with the rows that it reads.
pub(crate) trait Series {
    type State: Clone;

    fn empty(&self) -> Self::State;
    fn append(&self, state: &mut Self::State, row: i64);
    fn prepend(&self, state: &Self::State, row: i64) -> Self::State;
    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State;

    /// See [`Kernel::settle`].
    #[inline(always)]
    fn settle(&self, _state: &mut Self::State) {}
}

/// A built-in kernel, and its samples by row.
pub(crate) struct KernelSeries<K, F, const EXACT: bool>(pub K, pub F);

impl<K, F, const EXACT: bool> Series for KernelSeries<K, F, EXACT>
where
    K: Kernel,
    F: Fn(i64) -> Sample<Scalar<EXACT>>,
{
    type State = K::State<Scalar<EXACT>>;

    #[inline(always)]
    fn empty(&self) -> Self::State {
        self.0.empty()
    }

    #[inline(always)]
    fn append(&self, state: &mut Self::State, row: i64) {
        let sample = self.1(row);
        if sample.present {
            *state = self.0.append(*state, &sample);
        }
    }

    #[inline(always)]
    fn prepend(&self, state: &Self::State, row: i64) -> Self::State {
        let sample = self.1(row);
        if sample.present { self.0.prepend(*state, &sample) } else { *state }
    }

    #[inline(always)]
    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
        self.0.combine(*older, *newer)
    }

    #[inline(always)]
    fn settle(&self, state: &mut Self::State) {
        *state = self.0.settle(*state);
    }
}

/// Any aggregate, and the state of each row by itself. A state comes with its count of values.
pub(crate) struct StateSeries<'a, A, F>(pub &'a A, pub F);

impl<A, F, S> Series for StateSeries<'_, A, F>
where
    A: Aggregate,
    F: Fn(i64) -> Option<(u64, S)>,
    S: std::borrow::Borrow<A::State>,
{
    type State = (u64, A::State);

    fn empty(&self) -> Self::State {
        (0, self.0.empty())
    }

    fn append(&self, state: &mut Self::State, row: i64) {
        if let Some((count, unit)) = self.1(row) {
            *state = (state.0 + count, self.0.combine(&state.1, unit.borrow()));
        }
    }

    fn prepend(&self, state: &Self::State, row: i64) -> Self::State {
        match self.1(row) {
            Some((count, unit)) => (state.0 + count, self.0.combine(unit.borrow(), &state.1)),
            None => state.clone(),
        }
    }

    fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
        (older.0 + newer.0, self.0.combine(&older.1, &newer.1))
    }
}

/// ```text
/// start               seam               split                 end
///   | suffix totals ... | the seed's rows  | running total ...  |
/// ```
///
/// The seam is the split, and the seed is empty, in all but chunked row windows.
#[derive(Clone, Debug)]
pub struct Fold<S> {
    seam: i64,
    split: i64,
    end: i64,
    /// Entry `k` covers the `k` rows before the seam, and the seed.
    suffixes: Vec<S>,
    running: S,
}

impl<S: Clone> Fold<S> {
    pub(crate) fn new(series: &impl Series<State = S>) -> Self {
        Self { seam: 0, split: 0, end: 0, suffixes: vec![series.empty()], running: series.empty() }
    }

    /// The state of a span. It costs three combines a row, amortized, while the spans move forward;
    /// a start that moves back costs one for each row that it regains.
    #[inline(always)]
    pub(crate) fn query(&mut self, series: &impl Series<State = S>, span: Span) -> S {
        self.prepare(series, span);
        self.extend(series, span.start, span.end)
    }

    #[inline(always)]
    fn flip(&mut self, series: &impl Series<State = S>, seam: i64, seed: S, split: i64) {
        self.running = series.empty();
        // Memory follows the rows held: a burst's totals are not kept for ever.
        if self.suffixes.capacity() > 4 * self.suffixes.len().max(RUN as usize) {
            self.suffixes = Vec::new();
        }
        self.suffixes.clear();
        self.suffixes.push(seed);
        (self.seam, self.split, self.end) = (seam, split, split);
    }

    /// [`query`](Self::query) for each of `spans`, with the running total kept in registers.
    #[inline(always)]
    pub(crate) fn query_each(
        &mut self,
        series: &impl Series<State = S>,
        spans: &[Span],
        mut report: impl FnMut(usize, S),
    ) {
        let mut index = 0;
        while let Some(&first) = spans.get(index) {
            self.prepare(series, first);
            self.deepen(series, first.start);
            let (split, mut end, mut running) = (self.split, self.end, self.running.clone());
            let suffixes = self.suffixes.as_slice();
            while let Some(span) =
                spans.get(index).filter(|span| span.split == split && span.end >= end)
            {
                let Some(suffix) = suffixes.get((split - span.start) as usize) else { break };
                lengthen(series, &mut running, split, &mut end, span.end);
                report(index, series.combine(suffix, &running));
                index += 1;
            }
            (self.end, self.running) = (end, running);
        }
    }

    #[inline(always)]
    fn prepare(&mut self, series: &impl Series<State = S>, span: Span) {
        if span.split != self.split || span.end < self.end {
            self.flip(series, span.split, series.empty(), span.split);
        }
    }

    #[inline(always)]
    fn extend(&mut self, series: &impl Series<State = S>, start: i64, end: i64) -> S {
        lengthen(series, &mut self.running, self.split, &mut self.end, end);
        self.deepen(series, start);
        series.combine(&self.suffixes[(self.seam - start) as usize], &self.running)
    }

    /// Makes the suffix totals reach back to `start`.
    #[inline(always)]
    fn deepen(&mut self, series: &impl Series<State = S>, start: i64) {
        let (seam, known) = (self.seam, self.suffixes.len() - 1);
        if seam - start <= known as i64 {
            return;
        }
        let mut total = self.suffixes[known].clone();
        self.suffixes.extend((known as i64..seam - start).map(move |run| {
            if is_due(run) {
                series.settle(&mut total);
            }
            total = series.prepend(&total, seam - 1 - run);
            total.clone()
        }));
    }
}

/// Whether a total of `run` rows is settled before it takes another.
#[inline(always)]
fn is_due(run: i64) -> bool {
    run % RUN == 0 && run != 0
}

/// Appends the rows from `end` up to `until` to a running total that starts at `split`.
#[inline(always)]
fn lengthen<S: Series>(series: &S, running: &mut S::State, split: i64, end: &mut i64, until: i64) {
    while *end < until {
        if is_due(*end - split) {
            series.settle(running);
        }
        series.append(running, *end);
        *end += 1;
    }
}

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
        span: Span,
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

/// A segment tree, for spans that jump about: O(log w) combines each.
pub(crate) struct Tree<S> {
    /// Node `i` covers nodes `2i` and `2i + 1`, and the rows follow the inner nodes.
    inner: Vec<S>,
    /// What to add to a row to get its node.
    offset: i64,
}

impl<S: Clone> Tree<S> {
    pub(crate) fn new(series: &impl Series<State = S>, rows: Range<i64>) -> Self {
        let count = rows.end - rows.start;
        let mut tree =
            Self { inner: vec![series.empty(); count as usize], offset: count - rows.start };
        for node in (1..count as usize).rev() {
            let mut total =
                series.combine(&tree.node(series, 2 * node), &tree.node(series, 2 * node + 1));
            series.settle(&mut total);
            tree.inner[node] = total;
        }
        tree
    }

    fn node(&self, series: &impl Series<State = S>, node: usize) -> S {
        self.inner.get(node).cloned().unwrap_or_else(|| {
            let mut unit = series.empty();
            series.append(&mut unit, node as i64 - self.offset);
            unit
        })
    }

    pub(crate) fn query(&self, series: &impl Series<State = S>, span: Span) -> S {
        let (mut left, mut right) =
            ((span.start + self.offset) as usize, (span.end + self.offset) as usize);
        let (mut older, mut newer) = (series.empty(), series.empty());
        while left < right {
            if left % 2 == 1 {
                older = series.combine(&older, &self.node(series, left));
            }
            if right % 2 == 1 {
                newer = series.combine(&self.node(series, right - 1), &newer);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        series.combine(&older, &newer)
    }
}

/// The rows that a structure with exact removal holds, such as a count of each value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Edges {
    start: i64,
    end: i64,
}

impl Edges {
    /// Moves to `span`, calling `change` with each row that enters (true) or leaves (false).
    #[inline(always)]
    pub(crate) fn slide(&mut self, span: Span, mut change: impl FnMut(i64, bool)) {
        let Self { start, end } =
            std::mem::replace(self, Self { start: span.start, end: span.end });
        if span.start == start + 1 && span.end == end + 1 && start < end {
            change(start, false);
            return change(end, true);
        }
        for row in start..end.min(span.start) {
            change(row, false);
        }
        for row in end.max(span.start)..span.end {
            change(row, true);
        }
        if span.start < start || span.end < end {
            (start.max(span.end)..end).for_each(|row| change(row, false));
            (span.start..start.min(span.end)).for_each(|row| change(row, true));
        }
    }
}

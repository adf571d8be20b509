//! Runs kernels and users' aggregates over spans, a row at a time.

use super::Runner;
use super::input::Numbers;
use super::spans::{Batch, reach};
use super::writer::Writer;
use crate::Result;
use crate::fold::{KernelFold, KernelSeries, Series, Tree};
use crate::kernels::{Kernel, Sample, Threshold, conclude};
use crate::number::Number;
use crate::simd::Scalar;

/// What a kernel reads and writes.
#[derive(Clone, Copy)]
pub(crate) struct FoldJob<'a> {
    pub x: Numbers<'a>,
    pub y: Numbers<'a>,
    /// What is added to a place to make a position.
    pub origin: i64,
    pub threshold: Threshold,
    /// Whether integers too large for a float are involved.
    pub exact: bool,
    pub writer: usize,
    /// The writer of each result's excess, if that is wanted.
    pub excess_writer: Option<usize>,
}

/// What a kernel offers to every kind of window.
pub(crate) trait Folds {
    fn runner<'a>(&self, job: FoldJob<'a>) -> Box<dyn Runner + 'a>;
}

impl<K: Kernel> Folds for K {
    fn runner<'a>(&self, job: FoldJob<'a>) -> Box<dyn Runner + 'a> {
        match job.exact {
            true => Box::new(FoldRunner::<K, true> {
                kernel: *self,
                job,
                fold: None,
                group: 0,
                results: Default::default(),
            }),
            false => Box::new(FoldRunner::<K, false> {
                kernel: *self,
                job,
                fold: None,
                group: 0,
                results: Default::default(),
            }),
        }
    }
}

struct FoldRunner<'a, K: Kernel, const EXACT: bool> {
    kernel: K,
    job: FoldJob<'a>,
    fold: Option<KernelFold<K, EXACT>>,
    /// Where the group starts whose chunks `fold` knows.
    group: i64,
    /// The values and the excesses of a batch.
    results: [Vec<f64>; 2],
}

impl<K: Kernel, const EXACT: bool> Runner for FoldRunner<'_, K, EXACT> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        let (kernel, FoldJob { x, y, origin, threshold, .. }) = (self.kernel, self.job);
        let series = KernelSeries(
            kernel,
            #[inline(always)]
            move |row: i64| {
                let y = if kernel.paired() { y.get(row as usize) } else { Number::float(0.0) };
                Sample::<Scalar<EXACT>>::new(x.get(row as usize), y, (row + origin) as f64)
            },
        );
        self.results.iter_mut().for_each(|results| results.resize(batch.spans.len(), 0.0));
        let [values, excesses] = &mut self.results;
        let (values, excesses) = (values.as_mut_slice(), excesses.as_mut_slice());
        let mut emit = Emit { series: &series, threshold, first: batch.first, values, excesses };
        let mut fold = self.fold.take().unwrap_or_else(|| KernelFold::new(&series));

        if batch.jumps {
            jump(&series, batch, |index, state| emit.result(index, state));
        } else if let Some((grid, groups)) = batch.chunked {
            let mut spans = batch.spans.iter().enumerate();
            for &(group, count) in groups {
                if std::mem::replace(&mut self.group, group) != group {
                    fold.restart();
                }
                for (index, &span) in spans.by_ref().take(count) {
                    let row = batch.first + index as i64;
                    emit.result(
                        index,
                        fold.query_chunked(&series, &grid.starting_at(group), row, span),
                    );
                }
            }
        } else {
            fold.fold.query_each(
                &series,
                batch.spans,
                #[inline(always)]
                |index, state| emit.result(index, state),
            );
        }

        self.fold = Some(fold);
        writers[self.job.writer].push(&self.results[0]);
        self.job
            .excess_writer
            .into_iter()
            .for_each(|writer| writers[writer].push(&self.results[1]));
        Ok(())
    }
}

struct Emit<'a, K, F, const EXACT: bool> {
    series: &'a KernelSeries<K, F, EXACT>,
    threshold: Threshold,
    first: i64,
    values: &'a mut [f64],
    excesses: &'a mut [f64],
}

impl<K: Kernel, F: Fn(i64) -> Sample<Scalar<EXACT>>, const EXACT: bool> Emit<'_, K, F, EXACT> {
    #[inline(always)]
    fn result(&mut self, index: usize, state: K::State<Scalar<EXACT>>) {
        let KernelSeries(kernel, sample) = self.series;
        self.values[index] =
            conclude(kernel, state, &sample(self.first + index as i64), self.threshold).0;
        if EXACT {
            self.excesses[index] = kernel.excess(state).0;
        }
    }
}

/// Reports the state of each span of a batch whose spans jump about.
#[inline(never)]
pub(super) fn jump<S: Series>(
    series: &S,
    batch: &Batch<'_>,
    mut report: impl FnMut(usize, S::State),
) {
    let tree = Tree::new(series, reach(batch.spans));
    batch
        .spans
        .iter()
        .enumerate()
        .for_each(|(index, &span)| report(index, tree.query(series, span)));
}

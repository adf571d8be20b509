//! Runs kernels and users' aggregates over spans, a row at a time.

use super::Runner;
use super::input::Numbers;
use super::spans::{Batch, reach};
use super::sweep::{self, load, store};
use super::writer::Writer;
use crate::Result;
use crate::fold::{KernelFold, KernelSeries, Series, Tree};
use crate::kernels::{Kernel, Sample, Threshold, conclude};
use crate::number::Number;
use crate::simd::{Cpu, LANES, Lane, Octet, Scalar, Work};

/// What a kernel reads and writes.
#[derive(Clone, Copy)]
pub(crate) struct FoldJob<'a> {
    pub cpu: Cpu,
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
            true => Box::new(FoldRunner::<K, true>::new(*self, job)),
            false => Box::new(FoldRunner::<K, false>::new(*self, job)),
        }
    }
}

struct FoldRunner<'a, K: Kernel, const EXACT: bool> {
    kernel: K,
    job: FoldJob<'a>,
    fold: Option<KernelFold<K, EXACT>>,
    /// Where the group starts whose chunks `fold` knows.
    group: i64,
    /// The fields of each eight windows of a batch. Turning states into results is a long chain of
    /// divisions, so it is done apart, on vectors.
    states: Vec<Octet>,
    results: Vec<Octet>,
}

impl<'a, K: Kernel, const EXACT: bool> FoldRunner<'a, K, EXACT> {
    fn new(kernel: K, job: FoldJob<'a>) -> Self {
        Self { kernel, job, fold: None, group: 0, states: Vec::new(), results: Vec::new() }
    }
}

impl<K: Kernel, const EXACT: bool> Runner for FoldRunner<'_, K, EXACT> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        let (kernel, FoldJob { cpu, x, y, origin, threshold, .. }) = (self.kernel, self.job);
        let series = KernelSeries(
            kernel,
            #[inline(always)]
            move |row: i64| {
                let y = if kernel.paired() { y.get(row as usize) } else { Number::float(0.0) };
                Sample::<Scalar<EXACT>>::new(x.get(row as usize), y, (row + origin) as f64)
            },
        );
        let (len, octets) = (batch.spans.len(), batch.spans.len().div_ceil(LANES));
        self.states.resize(octets * K::FLOAT_FIELDS, Octet::default());
        self.results.resize(octets, Octet::default());
        let (states, results) = (self.states.as_mut_slice(), Octet::flatten_mut(&mut self.results));
        let mut emit = Emit { series: &series, threshold, first: batch.first, states, results };
        let mut fold = self.fold.take().unwrap_or_else(|| KernelFold::new(&series));

        if batch.jumps {
            jump(&series, batch, |index, state| emit.state(index, state));
        } else if let Some((grid, groups)) = batch.chunked {
            let mut spans = batch.spans.iter().enumerate();
            for &(group, count) in groups {
                if std::mem::replace(&mut self.group, group) != group {
                    fold.restart();
                }
                for (index, &span) in spans.by_ref().take(count) {
                    let row = batch.first + index as i64;
                    emit.state(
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
                move |index, state| emit.state(index, state),
            );
        }
        self.fold = Some(fold);

        if !EXACT {
            let current = &x.values[batch.first as usize..][..len];
            cpu.run(Conclude {
                kernel,
                threshold,
                current,
                states: &self.states,
                results: &mut self.results,
            });
        }
        writers[self.job.writer].push(&Octet::flatten(&self.results)[..len]);
        if let Some(writer) = self.job.excess_writer {
            writers[writer].push(&Octet::flatten(&self.states)[..len]);
        }
        Ok(())
    }
}

struct Emit<'a, K, F, const EXACT: bool> {
    series: &'a KernelSeries<K, F, EXACT>,
    threshold: Threshold,
    first: i64,
    states: &'a mut [Octet],
    results: &'a mut [f64],
}

impl<K: Kernel, F: Fn(i64) -> Sample<Scalar<EXACT>>, const EXACT: bool> Emit<'_, K, F, EXACT> {
    /// Stores a window's state. Vectors have no excess, so an exact one is concluded at once, and
    /// `states` takes the excess of its result.
    #[inline(always)]
    fn state(&mut self, index: usize, state: K::State<Scalar<EXACT>>) {
        let KernelSeries(kernel, sample) = self.series;
        if EXACT {
            self.results[index] =
                conclude(kernel, state, &sample(self.first + index as i64), self.threshold).0;
            Octet::flatten_mut(self.states)[index] = kernel.excess(state).0;
        } else {
            store::<K, _>(
                state,
                &mut self.states[index / LANES * K::FLOAT_FIELDS..],
                index % LANES,
            );
        }
    }
}

struct Conclude<'a, K> {
    kernel: K,
    threshold: Threshold,
    current: &'a [f64],
    states: &'a [Octet],
    results: &'a mut [Octet],
}

impl<K: Kernel> Work for Conclude<'_, K> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self { kernel, threshold, current, states, results } = self;
        if kernel.uses_current() {
            Octet::flatten_mut(results)[..current.len()].copy_from_slice(current);
        }
        for (result, fields) in results.iter_mut().zip(states.chunks_exact(K::FLOAT_FIELDS)) {
            for part in 0..LANES / V::WIDTH {
                let current = sweep::current(&kernel, V::load(result, part));
                conclude(&kernel, load(&kernel, fields, part), &current, threshold)
                    .store(result, part);
            }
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

//! Runs kernels and users' aggregates over row ranges, a row at a time.

use super::Runner;
use super::frames::Frames;
use super::input::Numbers;
use super::ranges::{Batch, Run, reach};
use super::writer::Writer;
use crate::fold::{KernelFold, KernelSeries, Series, Tree};
use crate::number::Number;
use crate::simd::{Cpu, F64x8, LANES, Lane, Scalar, Work};
use crate::stat::{Finisher, Kernel, Pass, Sample, Threshold, Visitor, conclude, load, store};
use crate::{Result, memory};

/// When the result of one finisher is missing, and where it goes.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub threshold: Threshold,
    pub writer: usize,
    /// The writer of each result's rounding error, if that is wanted.
    pub error_writer: Option<usize>,
}

/// What a pass reads and writes.
pub(crate) struct FoldJob<'a> {
    pub cpu: Cpu,
    pub x: Numbers<'a>,
    pub y: Numbers<'a>,
    /// What is added to a place to make a position.
    pub origin: i64,
    pub frames: Frames<'a>,
    /// Whether integers too large for a float are involved.
    pub exact: bool,
    /// One for each finisher.
    pub targets: Vec<Target>,
}

/// The engine that takes a pass through any kind of window.
pub(super) fn runner<'a>(pass: &Pass, job: FoldJob<'a>) -> Box<dyn Runner + 'a> {
    pass.visit(job)
}

impl<'a> Visitor for FoldJob<'a> {
    type Output = Box<dyn Runner + 'a>;

    fn visit<K: Kernel>(self, kernel: K, finishers: &[K::Finisher]) -> Self::Output {
        // The exact form gives the same bits, and is the only one that is compiled for every state.
        if const { K::SWEPT } && !self.exact && !finishers.iter().any(|one| one.uses_frame()) {
            return Box::new(FoldRunner::<K, false>::new(kernel, finishers, self));
        }
        Box::new(FoldRunner::<K, true>::new(kernel, finishers, self))
    }
}

struct FoldRunner<'a, K: Kernel, const EXACT: bool> {
    kernel: K,
    finishers: Vec<K::Finisher>,
    job: FoldJob<'a>,
    fold: Option<KernelFold<K, EXACT>>,
    /// Where the group starts whose chunks `fold` knows.
    group: i64,
    /// The fields of each eight windows of a batch. Turning states into results is a long chain of
    /// divisions, so it is done apart, on vectors.
    states: Vec<F64x8>,
    /// The states of a batch with `EXACT`, which vectors have no form of.
    exact_states: Vec<K::State<Scalar<EXACT>>>,
    results: Vec<F64x8>,
    /// The second column of the current rows.
    seconds: Vec<F64x8>,
}

impl<'a, K: Kernel, const EXACT: bool> FoldRunner<'a, K, EXACT> {
    fn new(kernel: K, finishers: &[K::Finisher], job: FoldJob<'a>) -> Self {
        let (states, exact_states, results, seconds) = Default::default();
        let finishers = finishers.to_vec();
        Self {
            kernel,
            finishers,
            job,
            fold: None,
            group: 0,
            states,
            exact_states,
            results,
            seconds,
        }
    }
}

impl<K: Kernel, const EXACT: bool> Runner for FoldRunner<'_, K, EXACT> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        let (kernel, &FoldJob { cpu, x, y, origin, .. }) = (self.kernel, &self.job);
        let times = self.job.frames.clone();
        let series = KernelSeries(
            kernel,
            #[inline(always)]
            move |row: i64| {
                let y =
                    if K::INPUTS.columns == 2 { y.get(row as usize) } else { Number::float(0.0) };
                let sample =
                    Sample::<Scalar<EXACT>>::new(x.get(row as usize), y, (row + origin) as f64);
                if K::INPUTS.time { sample.at_time(times.time(row)) } else { sample }
            },
        );
        let (len, vectors) = (batch.ranges.len(), batch.ranges.len().div_ceil(LANES));
        match EXACT {
            true => memory::resize(&mut self.exact_states, len, kernel.empty())?,
            false => memory::resize(&mut self.states, vectors * K::FLOAT_FIELDS, F64x8::default())?,
        }
        memory::resize(&mut self.results, vectors, F64x8::default())?;
        let mut emit = Emit::<K, EXACT> { states: &mut self.states, exact: &mut self.exact_states };
        let mut fold = self.fold.take().unwrap_or_else(|| KernelFold::new(&series));

        if !batch.jumps {
            fold.fold.make_room(batch.deepest())?;
        }
        if batch.jumps {
            jump(&series, batch, |index, state| emit.state(index, state))?;
        } else if let Some((grid, runs)) = batch.chunked {
            let mut ranges = batch.ranges.iter().enumerate();
            for &Run { group, ref rows } in runs {
                if std::mem::replace(&mut self.group, group) != group {
                    fold.restart();
                }
                for (row, (index, &range)) in rows.clone().zip(&mut ranges) {
                    emit.state(
                        index,
                        fold.query_chunked(&series, &grid.starting_at(group), row, range),
                    );
                }
            }
        } else {
            fold.fold.query_each(
                &series,
                batch.ranges,
                #[inline(always)]
                move |index, state| emit.state(index, state),
            );
        }
        self.fold = Some(fold);

        for (&finisher, target) in self.finishers.iter().zip(&self.job.targets) {
            let &Target { threshold, writer, error_writer } = target;
            let results = &mut F64x8::flatten_mut(&mut self.results)[..len];
            if const { EXACT } {
                if let Some(writer) = error_writer {
                    for (error, &state) in results.iter_mut().zip(&self.exact_states) {
                        *error = kernel.rounding_error(state).0;
                    }
                    writers[writer].push(results);
                }
                for (index, (result, &state)) in
                    results.iter_mut().zip(&self.exact_states).enumerate()
                {
                    let row = batch.row(index);
                    let mut current = match finisher.uses_current() {
                        true => series.1(row),
                        false => Sample::new(Number::NAN, Number::NAN, (row + origin) as f64),
                    };
                    if finisher.uses_frame() {
                        current.frame = self.job.frames.get(batch, index);
                    }
                    *result = conclude(&kernel, finisher, state, &current, threshold).0;
                }
            } else {
                memory::resize(&mut self.seconds, vectors, F64x8::default())?;
                if finisher.uses_current() {
                    let rows = batch.first as usize..batch.first as usize + len;
                    results.copy_from_slice(&x.values[rows.clone()]);
                    let seconds = &mut F64x8::flatten_mut(&mut self.seconds)[..len];
                    if K::INPUTS.columns == 2 {
                        seconds.copy_from_slice(&y.values[rows]);
                    } else if K::INPUTS.position {
                        seconds
                            .iter_mut()
                            .zip(batch.first + origin..)
                            .for_each(|(at, row)| *at = row as f64);
                    }
                }
                let (states, seconds, results) = (&self.states, &self.seconds, &mut self.results);
                cpu.run(Conclude { kernel, finisher, threshold, states, seconds, results });
            }
            writers[writer].push(&F64x8::flatten(&self.results)[..len]);
        }
        Ok(())
    }
}

/// Where the states of a batch are kept until they are finished.
struct Emit<'a, K: Kernel, const EXACT: bool> {
    states: &'a mut [F64x8],
    exact: &'a mut [K::State<Scalar<EXACT>>],
}

impl<K: Kernel, const EXACT: bool> Emit<'_, K, EXACT> {
    #[inline(always)]
    fn state(&mut self, index: usize, state: K::State<Scalar<EXACT>>) {
        if EXACT {
            self.exact[index] = state;
        } else {
            let fields = &mut self.states[index / LANES * K::FLOAT_FIELDS..];
            store::<K, _>(state, fields, index % LANES);
        }
    }
}

/// Turns states into results. For a finisher that uses the current row, `results` come in with that
/// row's first column, and `seconds` hold its second column or else its position.
struct Conclude<'a, K: Kernel> {
    kernel: K,
    finisher: K::Finisher,
    threshold: Threshold,
    states: &'a [F64x8],
    seconds: &'a [F64x8],
    results: &'a mut [F64x8],
}

impl<K: Kernel> Work for Conclude<'_, K> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lane>(self) {
        let Self { kernel, finisher, threshold, states, seconds, results } = self;
        let states = states.chunks_exact(K::FLOAT_FIELDS);
        for ((result, second), fields) in results.iter_mut().zip(seconds).zip(states) {
            for part in 0..LANES / V::WIDTH {
                let second = V::load(second, part);
                let current = Sample::floats::<K>(V::load(result, part), second, second);
                conclude(&kernel, finisher, load(&kernel, fields, part), &current, threshold)
                    .store(result, part);
            }
        }
    }
}

/// Reports the state of each range of a batch whose ranges jump about.
#[inline(never)]
pub(super) fn jump<S: Series>(
    series: &S,
    batch: &Batch<'_>,
    mut report: impl FnMut(usize, S::State),
) -> Result<()> {
    let rows = reach(batch.ranges);
    memory::probe::<S::State>((rows.end - rows.start) as usize)?;
    let tree = Tree::new(series, rows);
    for (index, &range) in batch.ranges.iter().enumerate() {
        report(index, tree.query(series, range));
        batch.pulse.beat(1)?;
    }
    Ok(())
}

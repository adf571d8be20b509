//! Rolling statistics over whole columns.
//!
//! Data goes one way: columns are put in their places ([`layout`]), a window becomes [`spans`] or
//! a [`sweep`], the [`plan`] runs an engine for each statistic, and [`finish`] makes the results.

mod counts;
mod finish;
mod folds;
mod input;
mod keys;
mod layout;
mod plan;
mod ranking;
mod ranks;
mod spans;
mod sweep;
mod threads;
mod times;
mod writer;

use std::borrow::Borrow;
use std::fmt;

pub(crate) use finish::column_type;
pub use threads::default_threads;

use self::layout::Layout;
use self::plan::Plan;
use self::spans::{Batch, Spans};
use self::threads::Workers;
use self::writer::Writer;
use crate::error::refuse;
use crate::fold::{Fold, StateSeries};
use crate::memory;
use crate::simd::Cpu;
use crate::{Aggregate, Backend, Column, Output, Result, Stat, Times, Window};

/// An engine that takes a statistic, or several, through batches of spans.
pub(crate) trait Runner {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()>;
}

/// A statistic and the columns that it reads.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    stat: Stat,
    values: Column<'a>,
    other: Option<Column<'a>>,
}

impl<'a> Request<'a> {
    /// A statistic of one column.
    pub fn new(stat: Stat, values: impl Into<Column<'a>>) -> Self {
        Self { stat, values: values.into(), other: None }
    }

    /// Adds the second column of `cov`, `corr`, `slope` or `weighted_mean`.
    pub fn other(self, other: impl Into<Column<'a>>) -> Self {
        Self { other: Some(other.into()), ..self }
    }
}

/// A window over columns: it gives a result for each row.
///
/// Time: O(1) a row for any window, amortized; O(log w) for order statistics and for bounds that
/// jump about.
///
/// ```
/// use twostack::{Column, Rolling, Stat, TimeUnit, Times, Window};
///
/// let sums = Rolling::new(Window::rows(2)?).compute(Stat::sum(), &[1e20, 1.0, 0.0, 0.0])?;
/// assert_eq!(sums.into_floats()[2..], [1.0, 0.0]); // The spike has left, and left nothing behind.
///
/// let peaks = Rolling::new(Window::duration("30s".parse()?)?)
///     .times(Times::instants(&[0_i64, 5, 20, 40], TimeUnit::Seconds))
///     .by(Column::text(&["hall", "yard", "hall", "hall"]))
///     .compute(Stat::max(), &[70.0, 90.0, 55.0, 50.0])?;
/// assert_eq!(peaks.into_floats(), [70.0, 90.0, 70.0, 55.0]);
/// # Ok::<(), twostack::Error>(())
/// ```
#[derive(Clone)]
pub struct Rolling<'a> {
    window: Window,
    times: Option<Times<'a>>,
    keys: Vec<Column<'a>>,
    series_len: Option<usize>,
    step: usize,
    nulls: bool,
    threads: Option<usize>,
    backend: Option<Backend>,
    interrupt: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> Rolling<'a> {
    /// The window over one series without groups.
    pub fn new(window: Window) -> Self {
        let (times, keys, series_len, threads, backend, interrupt) = Default::default();
        Self { window, times, keys, series_len, step: 1, nulls: false, threads, backend, interrupt }
    }

    /// The time of each row, for a duration or span window.
    pub fn times(self, times: Times<'a>) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Adds a key. A window holds only rows whose keys all match; null is a key like any other.
    /// Results stay in the input's order.
    pub fn by(mut self, key: impl Into<Column<'a>>) -> Self {
        self.keys.push(key.into());
        self
    }

    /// Takes each column as several series of `rows` rows, end to end, such as the rows of a
    /// matrix. Times, keys and bounds are those of one series, and serve them all.
    pub fn series_len(self, rows: usize) -> Self {
        Self { series_len: Some(rows), ..self }
    }

    /// Keeps only the results of rows 0, `step`, 2 `step`, and so on.
    pub fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    /// With true, a missing result is a null, and integer and boolean results keep their types.
    /// With false, the default, it is NaN, and all but the counts are floats.
    pub fn nulls(self, nulls: bool) -> Self {
        Self { nulls, ..self }
    }

    /// The most threads to use. The default is `TWOSTACK_THREADS`, or else every core on large input.
    pub fn threads(self, most: usize) -> Self {
        Self { threads: Some(most), ..self }
    }

    /// Runs on the given back end in place of [`Backend::current`].
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend: Some(backend), ..self }
    }

    /// Calls `stop` now and then, on the calling thread, and gives up once it returns true.
    pub fn interrupt(self, stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { interrupt: Some(stop), ..self }
    }

    /// One statistic of one column.
    pub fn compute<'c>(&self, stat: Stat, values: impl Into<Column<'c>>) -> Result<Output> {
        Ok(self.compute_all(&[Request::new(stat, values)])?.remove(0))
    }

    /// Several statistics, with the grouping, the bounds and each column's sorting done once.
    pub fn compute_all(&self, requests: &[Request<'_>]) -> Result<Vec<Output>> {
        let Some(len) = requests.first().map(|request| request.values.len()) else {
            return Ok(Vec::new());
        };
        let mut columns =
            requests.iter().flat_map(|request| request.other.iter().chain([&request.values]));
        if let Some(other) = columns.find(|column| column.len() != len) {
            refuse!(
                Value,
                "one column has {len} rows but another has {}; their lengths must be equal",
                other.len()
            );
        }
        self.lay_out(len, |layout, spans, cpu, workers| {
            let mut plan = Plan::new(&self.window, layout, spans, cpu, self.nulls);
            let jobs: Vec<usize> =
                requests.iter().map(|request| plan.add(request)).collect::<Result<_>>()?;
            let mut raws = plan.run(workers)?;
            jobs.into_iter()
                .map(|job| plan.finish(&plan.jobs[job], &mut raws, self.step, workers))
                .collect()
        })
    }

    /// Any aggregate of `values`: `None` for each window with fewer than `min_periods` of them.
    /// It takes three combines a row, amortized, on this thread.
    ///
    /// [`Window::nan_policy`] does not apply, and a NaN counts as a value. To leave values out, use
    /// [`aggregate_with`](Self::aggregate_with).
    ///
    /// ```
    /// use twostack::aggregates::{First, Last};
    /// use twostack::{Aggregate, Rolling, Window};
    ///
    /// let change = (First, Last).map_output(|(first, last)| last.unwrap_or(0.0) - first.unwrap_or(0.0));
    /// let changes = Rolling::new(Window::rows(3)?).aggregate(&change, &[1.0, 4.0, 9.0, 16.0])?;
    /// assert_eq!(changes, [None, None, Some(8.0), Some(12.0)]);
    /// # Ok::<(), twostack::Error>(())
    /// ```
    pub fn aggregate<A: Aggregate, T: Borrow<A::Input>>(
        &self,
        aggregate: &A,
        values: &[T],
    ) -> Result<Vec<Option<A::Output>>> {
        self.aggregate_with(aggregate, values.len(), |row| Some(values[row].borrow()))
    }

    /// As [`aggregate`](Self::aggregate), for `len` values that `value` gives by row, with `None`
    /// for a missing one.
    pub fn aggregate_with<A: Aggregate, T: Borrow<A::Input>>(
        &self,
        aggregate: &A,
        len: usize,
        value: impl Fn(usize) -> Option<T>,
    ) -> Result<Vec<Option<A::Output>>> {
        self.lay_out(len, |layout, spans, cpu, workers| {
            let unit = |place: i64| {
                value(layout.index_at(place as usize))
                    .map(|value| (1, aggregate.unit(value.borrow())))
            };
            let series = StateSeries(aggregate, unit);
            let (mut fold, least) = (Fold::new(&series), self.window.least());
            let mut results = memory::with_capacity(len)?;
            let mut report = |(count, state): (u64, A::State)| {
                let kept = (layout.index_at(results.len()) % layout.rows).is_multiple_of(self.step);
                results.push((kept && count >= least).then(|| aggregate.finalize(&state)));
            };
            workers.alone(|pulse| {
                spans.walk((layout, cpu), 0..len, false, pulse, |batch| {
                    match batch.jumps {
                        true => folds::jump(&series, batch, |_, state| report(state)),
                        false => {
                            batch.spans.iter().for_each(|&span| report(fold.query(&series, span)))
                        }
                    }
                    Ok(())
                })
            })?;
            Ok(layout.restore(self.step, |place| results[place].take()))
        })
    }

    /// Checks the options, lays the window over `len` values, and hands the outcome to `then`.
    fn lay_out<R>(
        &self,
        len: usize,
        then: impl FnOnce(&Layout, &Spans<'_>, Cpu, &Workers<'_>) -> Result<R>,
    ) -> Result<R> {
        check_room(len)?;
        let rows = self.series_len.unwrap_or(len);
        if !len.is_multiple_of(rows) {
            refuse!(
                Value,
                "{len} values do not make whole series of {rows} rows; check series_len"
            );
        }
        for (option, value) in [("step", Some(self.step)), ("threads", self.threads)] {
            if value == Some(0) {
                refuse!(Value, "{option} is 0; it must be at least 1");
            }
        }
        let (shape, cpu) =
            (self.window.shape()?, Cpu::new(self.backend.map_or_else(Backend::current, Ok)?)?);
        let workers = Workers::new(self.threads, self.interrupt.map(|stop| stop as _))?;
        let layout = Layout::new(len, rows, &self.keys, cpu, &workers)?;
        then(&layout, &Spans::new(&shape, self.times.as_ref(), &layout, cpu)?, cpu, &workers)
    }
}

/// Fails if there cannot be a result for each of `len` rows. Values that a function gives take no
/// memory themselves, so there may be any number of them.
pub(crate) fn check_room(len: usize) -> Result<()> {
    if u32::try_from(len.saturating_mul(size_of::<f64>())).is_err() {
        std::hint::black_box(memory::with_capacity::<f64>(len)?);
    }
    Ok(())
}

impl fmt::Debug for Rolling<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { window, times, keys, step, .. } = self;
        let mut fields = f.debug_struct("Rolling");
        fields
            .field("window", window)
            .field("times", times)
            .field("by", keys)
            .field("step", step)
            .finish_non_exhaustive()
    }
}

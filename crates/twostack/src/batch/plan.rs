//! The one place that chooses an engine for each statistic, and runs them all over the data.

use std::ops::Range;

use super::counts::CountRunner;
use super::folds::{self, FoldJob, Target};
use super::input::Input;
use super::layout::Layout;
use super::ranks::{Pick, RankRunner};
use super::spans::Spans;
use super::sweep::{self, Dealer, Sweep, Swept};
use super::threads::{Pulse, Workers};
use super::writer::{Raw, Sink, Writer};
use super::{Request, Runner};
use crate::column::{Cell, Column};
use crate::number::EXACT_INTEGERS;
use crate::simd::{Cpu, fill_in_parts};
use crate::stat::Threshold;
use crate::stat::order::Picker;
use crate::stat::{Method, Pass, Yields};
use crate::value::Type;
use crate::{NanPolicy, Result, Stat, Window};

/// One statistic of one or two inputs.
pub(super) struct Job {
    method: Method,
    x: usize,
    y: usize,
    threshold: Threshold,
    /// Whether an input or the result can be an integer too large for a float.
    exact: bool,
    pub yields: Yields,
    /// The type of the result, before a container without nulls turns it into floats.
    pub result: Type,
    /// Where its results go among the [`Raws`], and where their rounding errors go.
    pub raw: usize,
    pub raw_error: Option<usize>,
    /// Under `nan_policy="propagate"`: what makes its results NaN.
    pub poison: Option<Poison>,
}

#[derive(Clone, Copy)]
pub(super) struct Poison {
    /// The results that are 1 for each window that holds a NaN.
    pub windows: usize,
    /// For a statistic of the current row, the input that is 1 where that row is NaN.
    pub rows: Option<usize>,
}

/// A column of results by place, and the places among which there are marks.
#[derive(Default)]
pub(super) struct Raws {
    pub floats: Vec<f64>,
    pub narrow: Vec<f32>,
    pub marked: Vec<Range<usize>>,
}

pub(super) struct Plan<'a> {
    pub window: &'a Window,
    pub layout: &'a Layout,
    pub cpu: Cpu,
    pub nulls: bool,
    spans: &'a Spans<'a>,
    pub inputs: Vec<Input<'a>>,
    /// The inputs that stand for a column as it was given.
    plain: Vec<usize>,
    pub jobs: Vec<Job>,
    /// For each column of raw results, whether it is float32.
    narrow: Vec<bool>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        window: &'a Window,
        layout: &'a Layout,
        spans: &'a Spans<'a>,
        cpu: Cpu,
        nulls: bool,
    ) -> Self {
        let (inputs, plain, jobs, narrow) = Default::default();
        Self { window, layout, cpu, nulls, spans, inputs, plain, jobs, narrow }
    }

    /// Adds a request, and returns the index of its job.
    pub(super) fn add(&mut self, request: &Request<'a>) -> Result<usize> {
        let Request { stat, values, other } = request;
        let method = stat.method(1 + usize::from(other.is_some()))?;
        let second = other.as_ref().unwrap_or(values);
        let kind = Type::join(Some(values.kind()), Some(second.kind())).unwrap_or(Type::Float);
        stat.check_input(kind)?;
        let is_nan = |column: &Column<'_>, row| matches!(column.cell(row), Cell::Number(number) if number.value.is_nan());
        let either_nan = |row| is_nan(values, row) || is_nan(second, row);
        let propagates = self.window.nan_policy == NanPolicy::Propagate
            && !matches!(method, Method::Distinct(_));
        if !(propagates && (0..self.layout.len).any(either_nan)) {
            let (x, y) = (self.input(values), self.input(second));
            return Ok(self.job(method, stat.yields(), kind, [x, y], None));
        }

        // The statistic sees each NaN as an ordinary value, and its windows are overwritten after.
        let as_value = |column: &Column<'_>, row| match column.cell(row) {
            Cell::Number(number) => {
                if number.value.is_nan() {
                    1.0
                } else {
                    number.value
                }
            }
            _ => f64::NAN,
        };
        let x = self.derived(values, |row| as_value(values, row));
        let y = other.as_ref().map_or(x, |other| self.derived(other, |row| as_value(other, row)));
        let mut poison = None;
        if stat.yields() != Yields::Count {
            let whole = |row| !(as_value(values, row).is_nan() || as_value(second, row).is_nan());
            let nans = self.derived(values, |row| f64::from(either_nan(row) && whole(row)));
            let any = self.job(Stat::any().method(1)?, Yields::Count, Type::Float, [nans; 2], None);
            poison = Some(Poison {
                windows: self.jobs[any].raw,
                rows: method.uses_current().then_some(nans),
            });
        }
        Ok(self.job(method, stat.yields(), kind, [x, y], poison))
    }

    fn input(&mut self, column: &Column<'a>) -> usize {
        self.plain
            .iter()
            .copied()
            .find(|&index| self.inputs[index].column.is(column))
            .unwrap_or_else(|| {
                self.plain.push(self.inputs.len());
                self.inputs.push(Input::new(column.clone(), self.layout, self.cpu));
                self.inputs.len() - 1
            })
    }

    fn derived(&mut self, column: &Column<'a>, float: impl Fn(usize) -> f64) -> usize {
        self.inputs.push(Input::new(column.clone(), self.layout, self.cpu).with_floats(float));
        self.inputs.len() - 1
    }

    fn job(
        &mut self,
        method: Method,
        yields: Yields,
        input: Type,
        [x, y]: [usize; 2],
        poison: Option<Poison>,
    ) -> usize {
        let result = yields.result(input);
        let widest = if let Spans::Rows(grid) = self.spans { grid.width as u64 } else { u64::MAX };
        let largest_total =
            self.inputs[x].magnitude.saturating_mul(widest.min(self.layout.rows as u64));
        let exact = yields != Yields::Count
            && (self.inputs[x].has_rounding_error()
                || self.inputs[y].has_rounding_error()
                || yields == Yields::Total && largest_total > EXACT_INTEGERS);
        let mut column = |narrow: bool| {
            self.narrow.push(narrow);
            self.narrow.len() - 1
        };
        let raw = column(result == Type::Float32);
        let raw_error =
            (exact && matches!(yields, Yields::Same | Yields::Total)).then(|| column(false));
        let least = method.least(yields, self.window.least()) as f64;
        let threshold = Threshold { least, missing: if self.nulls { f64::MARK } else { f64::NAN } };
        self.jobs.push(Job {
            method,
            x,
            y,
            threshold,
            exact,
            yields,
            result,
            raw,
            raw_error,
            poison,
        });
        self.jobs.len() - 1
    }

    fn is_swept(&self, job: &Job) -> bool {
        let Spans::Rows(grid) = self.spans else { return false };
        !job.exact && sweep::suits(&job.method, self.cpu, grid, self.layout)
    }

    pub(super) fn run(&self, workers: &Workers<'_>) -> Result<Vec<Raws>> {
        // Starting a thread costs about as much as sweeping 50,000 rows.
        let is_quick = |job: &Job| self.is_swept(job) && matches!(job.method, Method::Kernel(_));
        let worthwhile = match self.jobs.iter().all(is_quick) {
            _ if self.spans.jumps() => usize::MAX,
            true => 100_000,
            false => 20_000,
        };
        let parts = workers.parts(self.layout.len, worthwhile);
        let narrow_count = self.narrow.iter().filter(|&&narrow| narrow).count();
        let (floats, (narrow, marked)) =
            fill_in_parts(self.narrow.len() - narrow_count, &parts, |floats| {
                fill_in_parts(narrow_count, &parts, |narrow| {
                    let mut tasks: Vec<_> =
                        parts.iter().map(|part| (part.clone(), Vec::new())).collect();
                    let (mut floats, mut narrow) = (floats.into_iter(), narrow.into_iter());
                    for &is_narrow in &self.narrow {
                        let sinks: Vec<Sink<'_>> = match is_narrow {
                            true => {
                                narrow.next().into_iter().flatten().map(Sink::Float32).collect()
                            }
                            false => floats.next().into_iter().flatten().map(Sink::Float).collect(),
                        };
                        for ((part, writers), sink) in tasks.iter_mut().zip(sinks) {
                            writers.push(Writer::new(sink, self.cpu, part.start, self.nulls));
                        }
                    }
                    workers.each(tasks, |(places, mut writers), pulse| {
                        self.run_part(places, &mut writers, pulse)?;
                        Ok(writers.into_iter().map(Writer::finish).collect::<Vec<_>>())
                    })
                })
            })?;
        let (mut floats, mut narrow) = (floats.into_iter(), narrow.into_iter());
        let raws = self.narrow.iter().enumerate().map(|(index, &is_narrow)| {
            let marked = marked.iter().flat_map(|part| part[index].iter().cloned()).collect();
            match is_narrow {
                true => {
                    Raws { narrow: narrow.next().unwrap_or_default(), marked, ..Raws::default() }
                }
                false => {
                    Raws { floats: floats.next().unwrap_or_default(), marked, ..Raws::default() }
                }
            }
        });
        Ok(raws.collect())
    }

    fn run_part(
        &self,
        places: Range<usize>,
        writers: &mut [Writer<'_>],
        pulse: &mut Pulse<'_>,
    ) -> Result<()> {
        let (mut swept, mut runners) = (Vec::new(), Vec::<Box<dyn Runner>>::new());
        let mut picks: Vec<Vec<Pick>> = self.inputs.iter().map(|_| Vec::new()).collect();
        let mut passes: Vec<(&Job, Pass, Vec<Target>)> = Vec::new();
        for job in &self.jobs {
            let &Job { x, y, threshold, exact, raw: writer, raw_error: error_writer, .. } = job;
            if let Spans::Rows(grid) = self.spans
                && self.is_swept(job)
                && let Some(sweep) = Sweep::new(&job.method, self.cpu, *grid, threshold)
            {
                swept.push(Swept { sweep, x, y, uses_current: job.method.uses_current(), writer });
                continue;
            }
            match &job.method {
                Method::Kernel(pass) => {
                    let target = Target { threshold, writer, error_writer };
                    let joined = passes.iter_mut().find_map(|(first, shared, targets)| {
                        let same_rows = (first.x, first.y, first.exact) == (x, y, exact);
                        (same_rows && shared.join(pass)).then_some(targets)
                    });
                    match joined {
                        Some(targets) => targets.push(target),
                        None => passes.push((job, pass.clone(), vec![target])),
                    }
                }
                Method::Order(order) => {
                    let picker = Picker::new(*order, threshold.least as u64);
                    picks[x].push(Pick {
                        picker,
                        missing: threshold.missing,
                        writer,
                        results: Vec::new(),
                    });
                }
                Method::Distinct(precision) => {
                    runners.push(Box::new(CountRunner::new(
                        &self.inputs[x],
                        self.window.nan_policy,
                        *precision,
                        writer,
                    )));
                }
            }
        }
        for (&Job { x, y, exact, .. }, pass, targets) in passes {
            let (x, y) = (self.inputs[x].numbers(), self.inputs[y].numbers());
            let (cpu, origin) = (self.cpu, self.window.first_row as i64);
            runners.push(folds::runner(&pass, FoldJob { cpu, x, y, origin, exact, targets }));
        }
        let sorts = picks.iter().any(|picks| !picks.is_empty());
        for (input, picks) in self.inputs.iter().zip(picks).filter(|(_, picks)| !picks.is_empty()) {
            runners.push(Box::new(RankRunner::new(self.cpu, input.numbers(), picks)));
        }

        if let (Spans::Rows(grid), false) = (self.spans, swept.is_empty()) {
            Dealer::new(self.cpu, *grid, &self.inputs, swept, writers).run(
                self.layout,
                places.clone(),
                pulse,
            )?;
        }
        if runners.is_empty() {
            return Ok(());
        }
        self.spans.walk((self.layout, self.cpu), places, sorts, pulse, |batch| {
            runners.iter_mut().try_for_each(|runner| runner.run(batch, writers))
        })
    }
}

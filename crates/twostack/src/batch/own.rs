//! Windows for aggregates that are not built in.

use std::borrow::Borrow;
use std::ops::Range;

use super::folds;
use super::grouped::Grouped;
use super::ranges::Ranges;
use crate::fold::{Fold, StateSeries};
use crate::window::RowRange;
use crate::{Aggregate, Result, Window, memory};

/// The rows of a run of windows, for a caller that folds them itself.
///
/// Result `results[i]` is of the rows `rows[start..end]`, where `ranges[i]` is `[start, split, end]`.
/// To get the bits of [`Rolling::aggregate`](crate::Rolling::aggregate), fold the rows before
/// `split` from the newest back, fold the others from the oldest on, and combine the two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowRanges {
    /// Rows of the input, group by group, with each group's in the order that windows take them.
    pub rows: Vec<usize>,
    /// Which result each window gives.
    pub results: Vec<usize>,
    /// The range of each window among `rows`.
    pub ranges: Vec<[usize; 3]>,
    /// The fewest values that give a result.
    pub min_periods: u64,
}

/// How many rows a run of windows should cover, if the widest holds `width`: enough for hundreds of
/// separate folds, unless that is more memory than the windows need anyway.
fn run_len(width: usize) -> usize {
    width.saturating_mul(512).clamp(1 << 16, 1 << 19).max(width.saturating_mul(2))
}

impl Grouped<'_> {
    /// See [`Rolling::aggregate_with`](crate::Rolling::aggregate_with).
    pub(super) fn aggregate<A: Aggregate, T: Borrow<A::Input>>(
        &self,
        window: &Window,
        aggregate: &A,
        value: impl Fn(usize) -> Option<T>,
    ) -> Result<Vec<Option<A::Output>>> {
        let (shape, indexes, outputs) = (window.shape()?, self.layout.indexes()?, self.outputs());
        let ranges = self.ranges(window, &shape)?;
        let (wanted, timed) = (self.wanted(&ranges)?, self.layout.rows - self.layout.untimed);
        let unit = |place: i64| {
            let is_timed = self.layout.untimed == 0 || place as usize % self.layout.rows < timed;
            let value = is_timed.then(|| value(indexes.at(place as usize))).flatten();
            value.map(|value| (1, aggregate.unit(value.borrow())))
        };
        let series = StateSeries(aggregate, unit);
        let (mut fold, least) = (Fold::new(&series), window.least());
        let mut results = memory::with_capacity(outputs.len)?;
        let mut report = |(count, state): (u64, A::State)| {
            let is_kept = wanted[results.len() % outputs.rows] && count >= least;
            results.push(is_kept.then(|| aggregate.finalize(&state)));
        };
        self.workers.alone(|pulse| {
            ranges.walk(0..outputs.len, false, pulse, &mut |batch| {
                if batch.jumps {
                    return folds::jump(&series, batch, |_, state| report(state));
                }
                fold.make_room(batch.deepest())?;
                batch.ranges.iter().for_each(|&range| report(fold.query(&series, range)));
                Ok(())
            })
        })?;
        outputs.restore(self.step, |place| results[place].take())
    }

    /// See [`Rolling::for_each_ranges`](crate::Rolling::for_each_ranges).
    pub(super) fn for_each_ranges(
        &self,
        window: &Window,
        visit: &mut dyn FnMut(RowRanges),
    ) -> Result<Option<usize>> {
        let (shape, indexes, outputs) = (window.shape()?, self.layout.indexes()?, self.outputs());
        let ranges = self.ranges(window, &shape)?;
        if ranges.jumps() {
            return Ok(None);
        }
        let (wanted, output_indexes) = (self.wanted(&ranges)?, outputs.indexes()?);
        let (rows, kept) = (outputs.rows.max(1), outputs.rows.div_ceil(self.step));
        let mut flush = |run: &mut Vec<(usize, RowRange)>, places: Range<i64>| {
            let relative = |&(_, range): &(usize, RowRange)| {
                [range.start, range.split, range.end].map(|edge| (edge - places.start) as usize)
            };
            let result = |&(place, _): &(usize, RowRange)| {
                let index = output_indexes.at(place);
                index / rows * kept + index % rows / self.step
            };
            let covered = places.start as usize..places.end as usize;
            let found = RowRanges {
                rows: memory::collect(covered.map(|place| indexes.at(place)))?,
                results: memory::collect(run.iter().map(result))?,
                ranges: memory::collect(run.iter().map(relative))?,
                min_periods: window.least(),
            };
            *run = Vec::new();
            visit(found);
            Ok(())
        };
        let (mut run, mut places, mut width) = (Vec::new(), 0..0, 0);
        self.workers.alone(|pulse| {
            ranges.walk(0..outputs.len, false, pulse, &mut |batch| {
                for (place, &range) in (batch.first as usize..).zip(batch.ranges) {
                    if !wanted[place % rows] {
                        continue;
                    }
                    let joined = places.start.min(range.start)..places.end.max(range.end);
                    let len = run.len().max((joined.end - joined.start) as usize);
                    width = width.max(range.len());
                    if !run.is_empty() && len > run_len(width) {
                        flush(&mut run, places.clone())?;
                        width = range.len();
                    }
                    places = if run.is_empty() { range.start..range.end } else { joined };
                    memory::reserve(&mut run, 1)?;
                    run.push((place, range));
                }
                Ok(())
            })
        })?;
        if !run.is_empty() {
            flush(&mut run, places)?;
        }
        Ok(Some(outputs.len / rows * kept))
    }

    /// Whether each output of a series is kept by the step, and not blank.
    fn wanted(&self, ranges: &Ranges<'_>) -> Result<Vec<bool>> {
        let outputs = self.outputs();
        let mut wanted = outputs.arrange(outputs.rows, |row| row.is_multiple_of(self.step))?;
        ranges.blanks.iter().for_each(|blank| wanted[blank.clone()].fill(false));
        Ok(wanted)
    }
}

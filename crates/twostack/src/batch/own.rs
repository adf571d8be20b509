//! Windows for aggregates that are not built in.

use std::borrow::Borrow;

use super::folds;
use super::grouped::Grouped;
use super::ranges::Ranges;
use crate::fold::{Fold, StateSeries};
use crate::{Aggregate, Result, Window, memory};

/// The rows of every window, for a caller that folds them itself.
///
/// Result `i` is of the rows `order[start..end]`, where `ranges[i]` is `[start, split, end]`. To
/// get the bits of [`Rolling::aggregate`](crate::Rolling::aggregate), fold the rows before `split`
/// from the newest back, fold the others from the oldest on, and combine the two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowRanges {
    /// The input's rows, group by group, with each group's in the order that windows take them.
    pub order: Vec<usize>,
    /// The range of each result, or `None` if it is missing whatever its rows.
    pub ranges: Vec<Option<[usize; 3]>>,
    /// The fewest values that give a result.
    pub min_periods: u64,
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

    /// See [`Rolling::ranges`](crate::Rolling::ranges).
    pub(super) fn row_ranges(&self, window: &Window) -> Result<Option<RowRanges>> {
        let (shape, indexes, outputs) = (window.shape()?, self.layout.indexes()?, self.outputs());
        let ranges = self.ranges(window, &shape)?;
        if ranges.jumps() {
            return Ok(None);
        }
        let (wanted, mut found) = (self.wanted(&ranges)?, memory::with_capacity(outputs.len)?);
        self.workers.alone(|pulse| {
            ranges.walk(0..outputs.len, false, pulse, &mut |batch| {
                found.extend_from_slice(batch.ranges);
                Ok(())
            })
        })?;
        let range = |place: usize| {
            let range = Some(found[place]).filter(|_| wanted[place % outputs.rows])?;
            Some([range.start, range.split, range.end].map(|edge| edge as usize))
        };
        Ok(Some(RowRanges {
            order: memory::collect((0..self.layout.len).map(|place| indexes.at(place)))?,
            ranges: outputs.restore(self.step, range)?,
            min_periods: window.least(),
        }))
    }

    /// Whether each output of a series is kept by the step, and not blank.
    fn wanted(&self, ranges: &Ranges<'_>) -> Result<Vec<bool>> {
        let outputs = self.outputs();
        let mut wanted = outputs.arrange(outputs.rows, |row| row.is_multiple_of(self.step))?;
        ranges.blanks.iter().for_each(|blank| wanted[blank.clone()].fill(false));
        Ok(wanted)
    }
}

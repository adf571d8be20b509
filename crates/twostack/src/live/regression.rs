//! A regression as a [`Folding`]: over a series' rows, and over summaries of them.

use std::sync::Arc;

use super::folding::{Cumulative, Fields, Folding, Queries, Stacks, Target, pack};
use super::source::Source;
use crate::fold::{FitSeries, Fold, Series, Store, lengthen};
use crate::formula::cells::{Cells, MISSING};
use crate::number::Number;
use crate::simd::{Exact, Lane};
use crate::stat::regression::{Fit, OfFit, fields};
use crate::stat::{Threshold, is_due_to_settle};
use crate::window::RowRange;

type State = Vec<Exact>;

pub(super) fn folding(fit: Fit, results: &[OfFit], targets: &[Target]) -> Arc<dyn Folding> {
    let results = results.iter().copied().zip(targets.iter().cloned()).collect();
    Arc::new(Regression { fit, results })
}

#[derive(Clone)]
struct Regression {
    fit: Fit,
    results: Arc<[(OfFit, Target)]>,
}

fn unpack(fields: &Fields) -> State {
    fields.iter().map(|&field| Exact::splat(field)).collect()
}

impl Regression {
    fn series<'a>(
        &self,
        source: Source<'a>,
    ) -> FitSeries<State, impl Fn(i64, usize) -> Number + use<'a>, true> {
        let fit = self.fit;
        FitSeries::new(fit, move |row, column| source.number(row, fit.input(column)))
    }

    /// Appends each result of a window's state.
    fn write(&self, mut state: State, source: Source<'_>, row: i64, out: &mut [Cells]) {
        let (series, mut spare) = (self.series(source), vec![Exact::zero(); 3 * self.fit.columns]);
        let solution = self.fit.solve(&mut state, &mut spare);
        let current = |column| match source.rows.held().contains(&row) {
            true => series.cell(row, column),
            false => [Exact::splat(f64::NAN); 2],
        };
        for (result, Target { node, least, .. }) in &*self.results {
            let threshold = Threshold { least: *least, missing: MISSING };
            out[*node].values.push(solution.conclude(*result, current, threshold).0);
        }
    }
}

impl Folding for Regression {
    fn stacks(&self, source: Source<'_>) -> Box<dyn Stacks> {
        Box::new(RegressionStacks(self.clone(), Fold::new(&self.series(source))))
    }

    fn empty(&self) -> Fields {
        Fields::from_elem(0.0, fields(self.fit.columns, true))
    }

    fn unit(&self, source: Source<'_>, row: i64) -> Fields {
        let series = self.series(source);
        pack(series.prepend(&series.empty(), row))
    }

    fn merge(&self, older: &Fields, _: u64, newer: &Fields) -> Fields {
        let (mut both, mut spare) = (unpack(newer), State::spare());
        self.fit.merge(&mut both, &mut spare, &unpack(older));
        if is_due_to_settle(older[0], both[0].0) {
            self.fit.settle(&mut both, &mut spare);
        }
        pack(both)
    }

    fn finish(
        &self,
        fields: &Fields,
        source: Source<'_>,
        (row, _): (i64, RowRange),
        out: &mut [Cells],
    ) {
        self.write(unpack(fields), source, row, out);
    }

    /// The array engine has no chunks for a regression, so only the running total is in use.
    fn accumulate(
        &self,
        total: &mut Cumulative,
        source: Source<'_>,
        queries: Queries<'_>,
        mut out: Option<&mut [Cells]>,
    ) {
        let (series, mut running) = (self.series(source), unpack(&total.running));
        for (range, row) in queries.ranges.iter().zip(queries.row..) {
            lengthen(&series, &mut running, 0, &mut total.end, range.end);
            if let Some(out) = &mut out {
                self.write(running.clone(), source, row, out);
            }
        }
        total.running = pack(running);
    }
}

struct RegressionStacks(Regression, Fold<State>);

impl Stacks for RegressionStacks {
    fn restart(&mut self, source: Source<'_>) {
        self.1.restart(&self.0.series(source));
    }

    fn answer(
        &mut self,
        source: Source<'_>,
        Queries { ranges, row, .. }: Queries<'_>,
        out: &mut [Cells],
    ) {
        let Self(regression, fold) = self;
        fold.query_each(&regression.series(source), ranges, |index, state| {
            regression.write(state, source, row + index as i64, out);
        });
    }
}

//! The commonest push to a window of one statistic: one more float, under a row window, for a key
//! that has had some. It cannot fail half-way, so it skips all that would take it back.

use super::Stream;
use crate::formula::to_cell;
use crate::live::folding::Queries;
use crate::live::keys::NO_TIME;
use crate::live::motion::Motion;
use crate::live::results::{begin, to_type};
use crate::value::{Type, Value};

impl Stream {
    /// Adds the row and gives its result, or changes nothing and gives `None`.
    #[inline(always)]
    pub(crate) fn add_float(&mut self, key: &[u8], values: &[Value]) -> Option<Value> {
        let plan = &*self.plan;
        let ([value @ Value::Float(_)], [Some(Motion::Rows { grid, .. })], [planned]) =
            (values, &plan.motions[..], &plan.measures[..])
        else {
            return None;
        };
        if plan.timing.has_times || self.seen[0].kind != Some(Type::Float) {
            return None;
        }
        let slot = self.keys.slot(key)?;
        let (series, block) = (&mut self.keys.entries[slot].1, &mut self.scratch.block);
        let (row, node) = (series.rows.held().end, planned.measure.targets[0].node);
        let range = grid.ranges(row..row + 1, series.rows.held().start..row + 1).next()?;
        series.rows.reserve(1).ok()?;
        series.rows.push(NO_TIME, row);
        series.current = row;
        self.rows += 1;
        // A float needs no room for a rounding error.
        _ = series.rows.set(row, 0, to_cell(value, &mut block.texts).0);
        begin(&mut block.cells[node], self.types[node]);
        let queries = (Queries { ranges: &[range], row, at: None }, false);
        series.answer(
            (plan, 0),
            queries,
            &mut self.scratch.sliders[0],
            &block.texts,
            &mut block.cells,
        );
        // No statistic of floats overflows its type.
        _ = to_type(&mut block.cells[node], self.types[node], false, &mut block.texts);
        series.evict(plan, NO_TIME, &block.texts, false);
        Some(self.result(0, None))
    }
}

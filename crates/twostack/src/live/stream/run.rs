//! Takes one block of rows, or of labels, through a program.

use std::ops::Range;

use super::plan::{Plan, Program, Step};
use super::series::Series;
use crate::error::Result;
use crate::formula::cells::MISSING;
use crate::formula::{Block, Known};
use crate::live::folding::Queries;
use crate::live::keys::NO_TIME;
use crate::live::motion::{Motion, Timed};
use crate::live::results::{begin, overflow, to_type};
use crate::live::slider::Slider;
use crate::number::Number;
use crate::window::RowRange;

/// Successive rows of a block that belong to one series.
#[derive(Clone, Debug)]
pub(super) struct Run {
    /// A label of an unknown key has none.
    pub slot: Option<usize>,
    /// Their numbers in the series. A label has the current row's.
    pub rows: Range<i64>,
    /// The time to take the windows at, if that is not each row's own.
    pub at: Option<i128>,
    /// Whether that is later than the series' clock.
    pub is_ahead: bool,
}

/// The memory that calls reuse.
#[derive(Default)]
pub(super) struct Scratch {
    pub block: Block,
    pub runs: Vec<Run>,
    ranges: Vec<RowRange>,
    /// By measure.
    pub sliders: Vec<Option<Slider>>,
}

impl Scratch {
    pub(super) fn new(plan: &Plan) -> Self {
        let sliders = plan.measures.iter().map(|_| None).collect();
        Self { block: Block::new(&plan.features.graph), sliders, ..Self::default() }
    }
}

/// All that a program reads besides the block.
pub(super) struct Context<'a> {
    pub plan: &'a Plan,
    pub series: &'a mut [(Box<[u8]>, Series)],
    pub types: &'a [Known],
    pub both_signs: bool,
    /// The time of the stream's first row.
    pub first_time: i128,
}

impl Context<'_> {
    /// Runs `program` on the `len` rows of the scratch's runs. An error has the row in the block.
    #[inline(always)]
    pub(super) fn run(
        &mut self,
        program: &Program,
        scratch: &mut Scratch,
        len: usize,
    ) -> Result<()> {
        for step in &program.steps {
            match *step {
                Step::Evaluate(node) => {
                    scratch.block.evaluate(&self.plan.features.graph, self.types, node, len)?
                }
                Step::Store(ref slots) => self.store(slots.clone(), scratch)?,
                Step::Measure(window, ref measures) => {
                    self.measure(window, measures.clone(), scratch)?
                }
                Step::Lag { node, slot, rows } => self.lag(node, slot, rows, scratch),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn store(&mut self, slots: Range<usize>, Scratch { block, runs, .. }: &Scratch) -> Result<()> {
        let mut first = 0;
        for Run { slot, rows, .. } in runs {
            let Some((_, series)) = slot.map(|slot| &mut self.series[slot]) else { continue };
            for slot in slots.clone() {
                let cells = &block.cells[self.plan.slots[slot]];
                rows.clone()
                    .zip(first..)
                    .try_for_each(|(row, index)| series.rows.set(row, slot, cells.get(index)))?;
            }
            if self.plan.timing.lateness.is_some() {
                series.note_insertion(self.plan, &block.texts);
            }
            first += (rows.end - rows.start) as usize;
        }
        Ok(())
    }

    fn lag(
        &mut self,
        node: usize,
        slot: usize,
        back: i64,
        Scratch { block, runs, .. }: &mut Scratch,
    ) {
        let cells = &mut block.cells[node];
        cells.clear();
        for run in runs {
            let Some((_, Series { rows, .. })) = run.slot.map(|slot| &self.series[slot]) else {
                cells.values.push(MISSING);
                continue;
            };
            let (held, own) = (rows.held(), run.rows.clone());
            let own = match run.at {
                None => own,
                Some(NO_TIME) => held.end..held.end + 1,
                Some(time) => rows.find(time, held.end)..rows.find(time, held.end) + 1,
            };
            cells.extend(own.map(|row| match row - back >= held.start {
                true => rows.cell(row - back, slot),
                false => Number::float(MISSING),
            }));
        }
    }

    #[inline(always)]
    fn measure(
        &mut self,
        window: usize,
        measures: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (plan, Scratch { block, runs, ranges, sliders }) = (self.plan, scratch);
        let Some(motion) = &plan.motions[window] else { return Ok(()) };
        let targets =
            || plan.measures[measures.clone()].iter().flat_map(|planned| &planned.measure.targets);
        targets().for_each(|target| begin(&mut block.cells[target.node], self.types[target.node]));
        let (warms_up, mut first, mut blank) = (plan.windows[window].warms_up(), 0, None);
        for run in runs.iter() {
            let series = match run.slot {
                Some(slot) => &mut self.series[slot].1,
                None => blank.get_or_insert_with(|| Series::new(plan, 0)),
            };
            let ahead = match motion {
                Motion::Rows { skips_ties, .. } => *skips_ties && run.at.is_some(),
                Motion::Times(_) => run.is_ahead,
            };
            let (mut near, mut row) = (series.near(window, ahead), run.rows.start);
            ranges.clear();
            match run.at {
                None => motion.of_rows(&series.rows, run.rows.clone(), &mut near, ranges),
                Some(time) => {
                    let (range, virtual_row) =
                        motion.at(&series.rows, (time != NO_TIME).then_some(time), &mut near);
                    row = if let Motion::Rows { .. } = motion { virtual_row } else { row };
                    ranges.push(range);
                }
            }
            for index in measures.clone() {
                let queries = (Queries { ranges, row, at: run.at }, ahead);
                series.answer(
                    (plan, index),
                    queries,
                    &mut sliders[index],
                    &block.texts,
                    &mut block.cells,
                );
            }
            series.set_near(window, ahead, near);
            if warms_up {
                for (row, index) in run.rows.clone().zip(first..) {
                    let time = run.at.unwrap_or_else(|| series.rows.time(row));
                    if motion.is_warming(time, self.first_time) {
                        targets().for_each(|target| {
                            block.cells[target.node].set(index, Number::float(MISSING))
                        });
                    }
                }
            }
            first += ranges.len();
        }
        for target in targets() {
            let kind = self.types[target.node];
            if let Err((index, result)) =
                to_type(&mut block.cells[target.node], kind, self.both_signs, &mut block.texts)
            {
                let row = runs.iter().flat_map(|run| run.rows.clone()).nth(index).unwrap_or(0);
                let error = overflow(
                    result,
                    kind,
                    self.both_signs,
                    row + plan.windows[window].first_row as i64,
                );
                return Err(plan.features.graph.blame(target.node, &error).about_row(index));
            }
        }
        Ok(())
    }
}

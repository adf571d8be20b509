//! The commonest value over row ranges.

use super::Runner;
use super::folds::Target;
use super::input::Numbers;
use super::ranges::Batch;
use super::writer::Writer;
use crate::fold::Edges;
use crate::number::Number;
use crate::stat::mode::Modes;
use crate::{Result, memory};

pub(super) struct ModeRunner<'a> {
    numbers: Numbers<'a>,
    target: Target,
    /// Values by their [`Number::order`].
    held: Modes<i128>,
    edges: Edges,
    /// The results of a batch, and their rounding errors.
    results: [Vec<f64>; 2],
}

impl<'a> ModeRunner<'a> {
    pub(super) fn new(numbers: Numbers<'a>, target: Target) -> Self {
        let (held, edges, results) = Default::default();
        Self { numbers, target, held, edges, results }
    }
}

impl Runner for ModeRunner<'_> {
    fn run(&mut self, batch: &Batch<'_>, writers: &mut [Writer<'_>]) -> Result<()> {
        let (ranges, Target { threshold, writer, error_writer }) = (batch.ranges, self.target);
        self.results
            .iter_mut()
            .try_for_each(|results| memory::resize(results, ranges.len(), 0.0))?;
        self.held
            .make_room(ranges.iter().map(|range| range.len()).max().unwrap_or(0).min(1 << 20))?;
        let mut order = memory::collect(0..ranges.len())?;
        if batch.jumps {
            // No method is known that finds the mode of any range in logarithmic time. In Mo's
            // order, the edges move by about the root of the number of rows for each range.
            let block = ranges.len().isqrt() as i64;
            order.sort_unstable_by_key(|&index| (ranges[index].start / block, ranges[index].end));
        }
        for index in order {
            let mut changes = 0;
            self.edges.slide(ranges[index], |place, enters| {
                let number = self.numbers.get(place as usize);
                if !number.value.is_nan() {
                    self.held.change(number.canonical().order(), enters);
                }
                changes += 1;
            });
            let mode = self.held.mode(threshold.least as u64);
            let mode =
                mode.map_or(Number::float(threshold.missing), |&order| Number::from_order(order));
            (self.results[0][index], self.results[1][index]) = (mode.value, mode.rounding_error);
            if changes > 16 {
                batch.pulse.beat(changes)?;
            }
        }
        writers[writer].push(&self.results[0]);
        error_writer.into_iter().for_each(|writer| writers[writer].push(&self.results[1]));
        Ok(())
    }
}

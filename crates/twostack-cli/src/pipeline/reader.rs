//! Reading rows and converting them, one at a time or a batch at a time.

use std::time::{Duration, Instant};

use crate::batch::{Batch, Item};
use crate::convert::Converter;
use crate::error::{self, Result, tell};
use crate::input::{Input, Step};
use crate::job::Job;
use crate::terminal::Signal;

/// The longest stretch of batches. Between two, the run shows its progress.
const STRETCH: Duration = Duration::from_millis(250);

/// Takes a step in the input and, if that gives a row, converts it.
#[inline]
pub fn step(
    input: &mut Input,
    converter: Option<&mut Converter>,
    item: &mut Item,
    wait: Duration,
) -> Result<Step> {
    let step = input.next(&mut item.record, wait)?;
    if let (Step::Row, Some(converter)) = (step, converter) {
        converter.convert(item, input)?;
    }
    Ok(step)
}

/// Fills batches with the good rows that are at hand, and keeps the step that comes after them.
pub struct Reader<'run, 'job> {
    input: &'run mut Input,
    converter: &'run mut Converter<'job>,
    item: &'run mut Item,
    signal: Signal,
    /// How many times the usual size its batches and its stretch are.
    scale: usize,
    started: Instant,
    last: Option<Result<Step>>,
    /// What that step had to tell, which must wait until the rows before it are known to be good.
    notes: Vec<String>,
}

impl<'run, 'job> Reader<'run, 'job> {
    pub fn new(
        input: &'run mut Input,
        converter: &'run mut Converter<'job>,
        item: &'run mut Item,
        job: &Job,
        signal: Signal,
    ) -> Self {
        // A key's windows are fetched once a batch, which only several rows of that key repay.
        let scale =
            if !job.args.by.is_empty() && (4..=32).contains(&job.results.len()) { 4 } else { 1 };
        let started = Instant::now();
        Self { input, converter, item, signal, scale, started, last: None, notes: Vec::new() }
    }

    /// Replaces the rows of `batch`, and says whether to go on to another.
    pub fn fill(&mut self, batch: &mut Batch) -> bool {
        batch.clear();
        let format = self.converter.cells.detected.output();
        (self.last, self.notes) = error::hold_notes(|| {
            while !batch.fills(self.scale) {
                match step(self.input, Some(self.converter), self.item, Duration::ZERO) {
                    Ok(Step::Row)
                        if self.converter.cells.detected.output() == format
                            && !error::holds_notes() =>
                    {
                        batch.push(self.item)
                    }
                    other => return Some(other),
                }
            }
            None
        });
        self.last.is_none()
            && self.started.elapsed() < STRETCH * self.scale as u32
            && self.signal.get().is_none()
    }

    /// The step that ended the batches, if one did. A row is then in the item.
    pub fn finish(self) -> Option<Result<Step>> {
        self.notes.into_iter().for_each(tell);
        self.last
    }
}

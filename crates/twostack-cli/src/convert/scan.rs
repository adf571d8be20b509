//! The rows of an input, for a reader that keeps no state and writes nothing meanwhile.

use std::time::Duration;

use super::Converter;
use crate::batch::Item;
use crate::error::Result;
use crate::follow::bookmarks::Progress;
use crate::input::{Input, Step};
use crate::job::Job;
use crate::terminal::Signal;

/// How long a wait for input lasts before the reader looks at the clock and for signals.
pub const POLL: Duration = Duration::from_millis(25);

pub struct Scan<'job> {
    job: &'job Job,
    pub input: Input,
    /// None until an input has had a header.
    pub converter: Option<Converter<'job>>,
    /// A step that the input has taken already.
    pending: Option<Step>,
}

impl<'job> Scan<'job> {
    pub fn new(job: &'job Job) -> Self {
        let input = Input::new(job.input_options(), Progress::default());
        Self { job, input, converter: None, pending: None }
    }

    /// Reads as far as the first header.
    pub fn start(&mut self, signal: &Signal) -> Result<()> {
        while self.pending.is_none_or(|step| step == Step::Quiet) && signal.get().is_none() {
            self.pending = Some(self.input.next(&mut Default::default(), POLL)?);
        }
        Ok(())
    }

    /// Goes on for another job, before any row.
    pub fn with_job<'other>(self, job: &'other Job) -> Scan<'other> {
        Scan { job, input: self.input, converter: None, pending: self.pending }
    }

    /// Reads the next row into `item`. False at the end of the input, or at a signal.
    pub fn next(&mut self, item: &mut Item, signal: &Signal) -> Result<bool> {
        while signal.get().is_none() {
            let step =
                self.pending.take().map_or_else(|| self.input.next(&mut item.record, POLL), Ok)?;
            if let (None, Some(layout)) = (&self.converter, self.input.layout()) {
                self.converter = Some(Converter::new(self.job, layout, self.input.schema(), None)?);
            }
            match (step, &mut self.converter) {
                (Step::Row, Some(converter)) => {
                    return converter.convert(item, &mut self.input).map(|()| true);
                }
                (Step::Opened { .. }, Some(converter)) => {
                    item.file = self.input.name.clone();
                    converter.open(&mut self.input, false)?;
                }
                (Step::End, Some(converter)) => {
                    converter.cells.detected.tell_doubts();
                    return converter.check_all_seen().map(|()| false);
                }
                (Step::End, None) => break,
                _ => {}
            }
        }
        Ok(false)
    }
}

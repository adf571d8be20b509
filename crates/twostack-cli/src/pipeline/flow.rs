//! The way of a converted row: through `--lateness` and the windows to the output.

use crate::convert::Item;
use crate::engine::{Engine, Stamp};
use crate::error::{Error, Fault, Result};
use crate::input;
use crate::output::Sink;
use crate::record::Format;
use crate::terminal::Terminal;

/// The parts of a run that come after the converter, and need nothing of it or of the input.
pub struct Flow<'run, 'job> {
    pub engine: &'run mut Engine<'job>,
    pub sink: &'run mut Sink<'job>,
    pub terminal: &'run mut Terminal,
    /// The columns of `--by`.
    pub keys: &'run [usize],
    /// The format of the input.
    pub format: Format,
}

impl Flow<'_, '_> {
    #[inline]
    pub fn take(&mut self, item: &Item) -> Result<()> {
        if !self.engine.reorders() {
            return self.push(item);
        }
        self.engine.hold(item).map_err(|error| self.locate(error, item))?;
        self.release(self.engine.newest().map(|newest| self.engine.horizon(newest)))
    }

    /// Passes on the held rows up to `horizon` or, for None, all of them.
    pub fn release(&mut self, horizon: Option<Stamp>) -> Result<()> {
        while let Some(item) = self.engine.release(horizon) {
            if let Err(mut error) = self.push(&item).or_else(|error| self.terminal.skip(error)) {
                // The row has left the buffer, and the read position is past it.
                if error.fault != Fault::ClosedPipe {
                    error.fault = Fault::Broken;
                }
                return Err(error);
            }
        }
        horizon.map_or(Ok(()), |horizon| self.engine.pass(horizon, self.sink))
    }

    #[inline]
    fn push(&mut self, item: &Item) -> Result<()> {
        self.engine.push(item, self.keys, self.sink).map_err(|error| self.locate(error, item))
    }

    #[cold]
    fn locate(&self, error: Error, item: &Item) -> Error {
        error.at(input::place(Some(self.format), &item.file, item.record.line))
    }
}

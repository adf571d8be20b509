//! A result for every row.

use twostack::live::{KeyedWindow, LiveWindow};
use twostack::{ErrorKind, Value};

use super::{refusal, row, too_many_keys};
use crate::convert::Item;
use crate::error::Result;
use crate::job::Job;
use crate::output::Sink;

enum Window {
    Single(LiveWindow),
    Keyed(KeyedWindow),
}

/// One window and one result for each result column.
pub struct Rolling {
    windows: Vec<Window>,
    results: Vec<Value>,
}

impl Rolling {
    pub fn new(job: &Job) -> twostack::Result<Self> {
        let mut windows = Vec::new();
        for outcome in &job.results {
            let (stat, window) = (outcome.stat.clone(), outcome.window.clone());
            windows.push(match job.args.by[..] {
                [] => Window::Single(LiveWindow::new(stat, window)?),
                _ => Window::Keyed(KeyedWindow::new(stat, window)?.max_keys(job.args.max_keys)),
            });
        }
        Ok(Self { results: vec![Value::Missing; windows.len()], windows })
    }

    pub fn default_tz(&mut self, zone: &str) -> twostack::Result<()> {
        self.windows.iter_mut().try_for_each(|window| match window {
            Window::Single(window) => window.default_tz(zone),
            Window::Keyed(window) => window.default_tz(zone),
        })
    }

    pub fn save(&self) -> Vec<Vec<u8>> {
        let bytes = |window: &Window| match window {
            Window::Single(window) => window.to_bytes(),
            Window::Keyed(window) => window.to_bytes(),
        };
        self.windows.iter().map(bytes).collect()
    }

    pub fn restore(&mut self, saved: &[Vec<u8>], job: &Job) -> twostack::Result<()> {
        for (window, bytes) in self.windows.iter_mut().zip(saved) {
            match window {
                Window::Single(window) => *window = LiveWindow::from_bytes(bytes)?,
                Window::Keyed(window) => {
                    *window = KeyedWindow::from_bytes(bytes)?.max_keys(job.args.max_keys);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn push(
        &mut self,
        item: &Item,
        position: u64,
        job: &Job,
        order: &[usize],
        sink: &mut Sink,
    ) -> Result<()> {
        for (taken, &index) in order.iter().enumerate() {
            let outcome = &job.results[index];
            let row = row(item, position, outcome);
            self.results[index] = match &mut self.windows[index] {
                Window::Single(window) => window.push(row),
                Window::Keyed(window) => match window.push(&item.key, row) {
                    Err(error) if error.kind() == ErrorKind::TooManyKeys => {
                        return Err(too_many_keys(job.args.max_keys, taken));
                    }
                    pushed => pushed,
                },
            }
            .map_err(|error| refusal(&error, outcome, taken))?;
        }
        sink.write_row(item, &self.results)
    }
}

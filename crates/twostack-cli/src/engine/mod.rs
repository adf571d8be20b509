//! The way of rows through the library: into order, through the windows, and out with results.

pub mod collect;
mod disorder;
pub mod feed;
pub mod stored;
mod survey;
mod windows;

use std::mem;

use twostack::live::Reorder;
use twostack::{Duration, Length, Time};

use self::collect::{Collector, Spill};
use self::disorder::Disorder;
use self::feed::Feed;
use self::stored::{Saved, v2};
pub use self::windows::unusable_zone;
use self::windows::{Failure, Windows};
use crate::batch::{Batch, Item};
use crate::error::{Error, Fault, Result};
use crate::job::Job;
use crate::record::{Format, Stamp};
use crate::terminal::Terminal;

pub struct Engine<'job> {
    job: &'job Job,
    terminal: &'job Terminal,
    /// The rows that `--lateness` holds.
    reorder: Reorder<Item>,
    /// Whether rows wait there, which those of an earlier run do even without the flag.
    reorders: bool,
    /// All rows under `--sort`, and otherwise those that `reorder` has just let go.
    waiting: Batch,
    /// Items whose memory can be used again.
    spare: Vec<Item>,
    windows: Windows<'job>,
    disorder: Disorder<'job>,
    pub collector: Collector,
}

/// Refuses a job whose windows cannot be run, before any input is read.
pub fn check(job: &Job) -> Result<()> {
    Windows::new(job, Feed::new(job, &[]), Vec::new()).map(drop)
}

impl<'job> Engine<'job> {
    /// `keys` are the columns of `--by`, and `format` is the input's.
    pub fn new(
        job: &'job Job,
        terminal: &'job Terminal,
        feed: Feed,
        keys: Vec<usize>,
        format: Format,
    ) -> Result<Self> {
        let none = match job.args.span[..] {
            [] => Length::Duration(Duration::default()),
            _ => Length::Span(0.0),
        };
        let mut reorder = Reorder::new(job.lateness.unwrap_or(none));
        if let Some(limit) = job.max_ahead.filter(|_| job.lateness.is_some()) {
            reorder = reorder.and_then(|reorder| reorder.max_ahead(limit));
        }
        Ok(Self {
            job,
            terminal,
            reorder: reorder.map_err(Error::usage)?,
            reorders: job.lateness.is_some(),
            waiting: Batch::default(),
            spare: Vec::new(),
            windows: Windows::new(job, feed, keys)?,
            disorder: Disorder::new(job, terminal.signal.clone(), format),
            collector: Collector::new(job),
        })
    }

    pub fn save(&self) -> Saved {
        let (windows, keys) = self.windows.save();
        Saved::V2(v2::Saved {
            latest: self.latest().map(Into::into),
            reorder: self.reorder.to_bytes(),
            held: self.reorder.iter().map(Into::into).collect(),
            windows,
            keys,
        })
    }

    pub fn restore(mut self, saved: Saved) -> Result<Self> {
        let stamp = |time: Option<stored::Stamp>| time.map(Stamp::from);
        let (reorder, windows, latest) = match saved {
            Saved::V1(saved) => {
                let (latest, released) =
                    (stamp(saved.reorder.newest), stamp(saved.reorder.released));
                let rows = saved.reorder.rows.into_values().map(Item::from);
                let rows = rows.filter_map(|item| Some((item.time?.into(), item)));
                let reorder =
                    self.reorder.resume_at(latest.map(Time::from), released.map(Time::from), rows);
                (reorder, self.windows.restore_v1(saved.windows, saved.position), latest)
            }
            Saved::V2(saved) => (
                self.reorder.resume(&saved.reorder, saved.held.into_iter().map(Item::from)),
                self.windows.restore(&saved.windows, saved.keys),
                stamp(saved.latest),
            ),
        };
        (self.reorder, self.windows) = (reorder.map_err(Error::usage)?, windows?);
        self.reorders |= !self.reorder.is_empty();
        self.disorder.latest = latest;
        Ok(self)
    }

    /// Takes the zone that the times name as that of calendar units.
    pub fn default_tz(&mut self, zone: Option<&str>) -> Result<()> {
        zone.map_or(Ok(()), |zone| self.windows.default_tz(zone))
    }

    /// The latest time of any row so far.
    pub fn latest(&self) -> Option<Stamp> {
        self.disorder.latest
    }

    /// How many rows `--lateness` holds.
    pub fn held(&self) -> usize {
        self.reorder.len()
    }

    /// Takes one row. A refusal of it leaves everything as it was. The results are gathered until
    /// they fill a batch, or until [`Self::flush`].
    #[inline]
    pub fn push(&mut self, item: &Item, spill: Spill) -> Result<()> {
        if self.job.args.sort {
            self.waiting.push(item);
            Ok(())
        } else if self.reorders {
            let mut copy = self.spare.pop().unwrap_or_default();
            copy.copy_from(item);
            self.hold(copy)?;
            self.release(self.reorder.latest(), spill)
        } else {
            self.compute_row(item, spill)
        }
    }

    /// Takes the rows of a batch, and leaves in it the last of the rows to write, even on failure.
    /// Any before those go to `spill`.
    pub fn take(&mut self, batch: &mut Batch, spill: Spill) -> Result<()> {
        if self.job.args.sort {
            self.waiting.append(batch);
            return Ok(());
        }
        if !self.reorders {
            return self.compute(batch, spill);
        }
        let held = (0..batch.len()).try_for_each(|row| {
            let mut item = self.spare.pop().unwrap_or_default();
            batch.read(row, &mut item);
            self.hold(item).or_else(|error| self.terminal.skip(error))?;
            while let Some(item) = self.reorder.pop() {
                self.waiting.push(&item);
                self.spare.push(item);
            }
            Ok(())
        });
        batch.clear();
        mem::swap(batch, &mut self.waiting);
        self.compute(batch, spill).map_err(past_the_read_position).and(held)
    }

    fn hold(&mut self, item: Item) -> Result<()> {
        let Some(time) = item.time else { return Err(Error::row("the row has no time")) };
        let (file, line) = (item.file.clone(), item.record.line);
        let is_in_time =
            self.reorder.latest().is_none_or(|it| time >= self.reorder.horizon(it).into());
        let refusal = match self.windows.closed_interval(time).filter(|_| is_in_time) {
            Some(end) => self.disorder.closed_interval(time, end),
            None => match self.reorder.push(time.into(), item) {
                Ok(()) => {
                    self.disorder.see(time, (&file, line));
                    self.disorder.latest = self.reorder.latest().map(Stamp::from);
                    return Ok(());
                }
                Err(error) => self.disorder.explain(&error, Some(time), self.reorder.released()),
            },
        };
        Err(self.disorder.locate(refusal, &file, line))
    }

    /// Passes on the held rows that nothing can come before once the stream has reached `now`, and
    /// then the time itself.
    fn release(&mut self, now: Option<Time>, spill: Spill) -> Result<()> {
        let Some(horizon) = now.map(|now| self.reorder.horizon(now)) else { return Ok(()) };
        while let Some(item) = self.reorder.pop_until(Some(horizon)) {
            self.compute_held(item, spill)?;
        }
        self.windows.advance(horizon, &mut self.collector, spill)
    }

    fn compute_held(&mut self, item: Item, spill: Spill) -> Result<()> {
        let computed = self.compute_row(&item, spill).or_else(|error| self.terminal.skip(error));
        self.spare.push(item);
        computed.map_err(past_the_read_position)
    }

    /// Puts a batch of rows in the windows: all at once if it can, and otherwise one at a time,
    /// which finds the rows that are refused.
    fn compute(&mut self, batch: &mut Batch, spill: Spill) -> Result<()> {
        // A refused batch that lies beyond `--max-ahead` would count twice towards moving the clock.
        let is_near = |limit: Duration| match (batch.is_empty(), self.latest()) {
            (false, Some(latest)) => batch.time(0).is_some_and(|first| {
                Some(first.after(latest).to_float().abs())
                    <= limit.fixed_nanos().map(|it| it as f64 / 1e9)
            }),
            _ => false,
        };
        let at_once = self.reorders || self.job.max_ahead.is_none_or(is_near);
        if let Some(results) = at_once.then(|| self.windows.extend(batch)).flatten() {
            if !self.reorders {
                (0..batch.len()).for_each(|row| {
                    self.disorder.take(batch.time(row), batch.key(row), batch.origin(row))
                });
            }
            self.collector.flush(spill)?;
            self.collector.select(batch, results);
            return Ok(());
        }
        let mut item = self.spare.pop().unwrap_or_default();
        let computed = (0..batch.len()).try_for_each(|row| {
            batch.read(row, &mut item);
            self.compute_row(&item, spill).or_else(|error| self.terminal.skip(error))
        });
        self.spare.push(item);
        let now = self.reorder.latest().filter(|_| self.reorders);
        let computed = computed.and_then(|()| self.release(now, spill));
        self.collector.hand_over(batch);
        computed
    }

    #[inline]
    fn compute_row(&mut self, item: &Item, spill: Spill) -> Result<()> {
        let error = match self.windows.push(item, &mut self.collector, spill) {
            Ok(()) if self.reorders => return Ok(()),
            Ok(()) => {
                self.disorder.take(item.time, &item.key, (&item.file, item.record.line));
                self.disorder.latest = self.windows.clock().or(self.disorder.latest);
                return Ok(());
            }
            Err(Failure::Output(error)) => return Err(error),
            Err(Failure::Library(error)) => error,
        };
        let closed = item.time.filter(|&time| Some(time) >= self.latest());
        let refusal =
            match closed.and_then(|time| Some((time, self.windows.closed_interval(time)?))) {
                Some((time, end)) => self.disorder.closed_interval(time, end),
                None => self.disorder.explain(&error, item.time, None),
            };
        Err(self.disorder.locate(refusal, &item.file, item.record.line))
    }

    /// Lets the intervals of `--every` pass while the input is quiet and the time is `now`.
    pub fn tick(&mut self, now: i128, spill: Spill) -> Result<()> {
        self.release(Some(Time::Nanos(now)), spill)
    }

    /// Hands on the results that have been gathered. If the input is `quiet`, those of windows that
    /// look ahead are first brought up to date.
    pub fn flush(&mut self, quiet: bool, spill: Spill) -> Result<()> {
        if quiet {
            self.windows.settle(&mut self.collector, spill)?;
        }
        self.collector.flush(spill)
    }

    /// Writes the rows that are held. If the input is `complete`, so are all windows.
    pub fn finish(&mut self, complete: bool, spill: Spill) -> Result<()> {
        while let Some(item) = self.reorder.pop_until(None) {
            self.compute_held(item, spill)?;
        }
        if !complete {
            return Ok(());
        }
        let (all, mut batch, mut item) =
            (mem::take(&mut self.waiting), Batch::default(), Item::default());
        let order = all.order_by_time();
        for (index, &row) in order.iter().enumerate() {
            all.read(row, &mut item);
            batch.push(&item);
            if batch.is_full() || index + 1 == order.len() {
                let computed = self.compute(&mut batch, spill);
                spill(&batch).and(computed)?;
                batch.clear();
                if let Some(time) = item.time.filter(|_| self.job.uses_times) {
                    self.windows.advance(time.into(), &mut self.collector, spill)?;
                }
            }
        }
        self.windows.finish(&mut self.collector, spill)
    }
}

/// A failure at a row that was held, and so cannot be read again.
fn past_the_read_position(error: Error) -> Error {
    match error.fault {
        Fault::ClosedPipe => error,
        _ => Error { fault: Fault::Broken, ..error },
    }
}

//! Rows in order, through the library's windows, to the sink.

mod hopping;
mod reorder;
mod rolling;

use serde::{Deserialize, Serialize};
use twostack::live::Row;
use twostack::{Duration, ErrorKind, Time};

use self::hopping::Hopping;
use self::reorder::Reorder;
use self::rolling::Rolling;
use crate::convert::Item;
use crate::error::{Error, Fault, Result, quoted};
use crate::job::{Job, Outcome};
use crate::output::Sink;

/// The time of a row. All of a run's are of one variant.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Stamp {
    Nanos(i128),
    Int(i64),
    Float(f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Lateness {
    Nanos(i128),
    /// In the unit of `--span`.
    Number(f64),
}

impl Stamp {
    fn to_time(self) -> Time {
        match self {
            Self::Nanos(nanos) => Time::Nanos(nanos),
            Self::Int(time) => Time::Int(time),
            Self::Float(time) => Time::Float(time),
        }
    }

    /// How long after `earlier` this is, as `--lateness` takes it.
    fn since(self, earlier: Self) -> String {
        match (self, earlier) {
            (Self::Nanos(this), Self::Nanos(that)) => Duration::from_nanos(this - that).to_string(),
            (Self::Int(this), Self::Int(that)) => this.abs_diff(that).to_string(),
            _ => (self.to_float() - earlier.to_float()).to_string(),
        }
    }

    /// Seconds, or the unit of `--span`.
    pub fn to_float(self) -> f64 {
        match self {
            Self::Nanos(nanos) => nanos as f64 / 1e9,
            Self::Int(time) => time as f64,
            Self::Float(time) => time,
        }
    }
}

enum Windows {
    Rolling(Rolling),
    Hopping(Hopping),
}

/// What a state file keeps of the engine.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    reorder: Reorder,
    windows: SavedWindows,
    position: u64,
}

impl Saved {
    /// The latest time of any row, in nanoseconds.
    pub fn newest(&self) -> Option<i128> {
        if let Some(Stamp::Nanos(nanos)) = self.reorder.newest { Some(nanos) } else { None }
    }

    pub fn holds_rows(&self) -> bool {
        !self.reorder.is_empty()
    }
}

#[derive(Serialize, Deserialize)]
enum SavedWindows {
    Rolling(Vec<Vec<u8>>),
    Hopping(hopping::Saved),
}

pub struct Engine<'a> {
    job: &'a Job,
    reorder: Reorder,
    windows: Windows,
    /// The results in the order that their windows take a row. The shortest window of time is
    /// first: it is the strictest about order, so it refuses a row before any other has changed.
    order: Vec<usize>,
    /// The position of the next row that the windows take, among those of all keys.
    position: u64,
}

impl<'a> Engine<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let windows = match job.every {
            None => Rolling::new(job).map(Windows::Rolling),
            Some(every) => Hopping::new(job, every).map(Windows::Hopping),
        };
        let mut order: Vec<usize> = (0..job.results.len()).collect();
        order.sort_by(|&a, &b| job.results[a].reach.total_cmp(&job.results[b].reach));
        Ok(Self {
            job,
            reorder: Reorder::default(),
            windows: windows.map_err(Error::usage)?,
            order,
            position: job.args.first_row.unwrap_or(0),
        })
    }

    pub fn save(&self) -> Saved {
        let windows = match &self.windows {
            Windows::Rolling(rolling) => SavedWindows::Rolling(rolling.save()),
            Windows::Hopping(hopping) => SavedWindows::Hopping(hopping.save()),
        };
        Saved { reorder: self.reorder.clone(), windows, position: self.position }
    }

    pub fn restore(&mut self, saved: Saved) -> Result<()> {
        (self.reorder, self.position) = (saved.reorder, saved.position);
        let restored = match (&mut self.windows, saved.windows) {
            (Windows::Rolling(rolling), SavedWindows::Rolling(saved)) => {
                rolling.restore(&saved, self.job)
            }
            (Windows::Hopping(hopping), SavedWindows::Hopping(saved)) => hopping.restore(saved),
            _ => return Err(Error::usage("it holds another kind of window")),
        };
        restored.map_err(Error::usage)
    }

    /// Takes the zone that the times name as that of calendar units.
    pub fn default_tz(&mut self, zone: Option<&str>) -> Result<()> {
        let Some(zone) = zone else { return Ok(()) };
        let adopted = match &mut self.windows {
            Windows::Rolling(rolling) => rolling.default_tz(zone),
            Windows::Hopping(hopping) => hopping.default_tz(zone),
        };
        // A state with this zone in it could never be continued.
        adopted.map_err(|error| {
            let zone = quoted(zone);
            Error::new(
                Fault::Broken,
                format_args!(
                    "the times are in the zone {zone}, unless --tz names another: {error}"
                ),
            )
        })
    }

    /// The latest time of any row so far.
    pub fn newest(&self) -> Option<Stamp> {
        self.reorder.newest
    }

    /// Whether rows wait in [`Self::hold`] before they reach the windows.
    #[inline]
    pub fn reorders(&self) -> bool {
        self.job.lateness.is_some() || !self.reorder.is_empty()
    }

    pub fn held(&self) -> usize {
        self.reorder.len()
    }

    /// Keeps a row until no earlier one can come.
    pub fn hold(&mut self, item: &Item) -> Result<()> {
        if let Windows::Hopping(hopping) = &self.windows {
            hopping.check_time(item.time, self.job.lateness)?;
        }
        self.reorder.hold(item, self.job.lateness)
    }

    /// The latest time that is safe to pass on if the stream has reached `now`.
    pub fn horizon(&self, now: Stamp) -> Stamp {
        reorder::horizon(now, self.job.lateness)
    }

    /// The next held row up to `horizon` or, for None, of any time.
    pub fn release(&mut self, horizon: Option<Stamp>) -> Option<Item> {
        self.reorder.release(horizon)
    }

    /// Puts a row in the windows, and writes what results from it.
    #[inline]
    pub fn push(&mut self, item: &Item, keys: &[usize], sink: &mut Sink) -> Result<()> {
        let position = self.position;
        let pushed = match &mut self.windows {
            Windows::Rolling(rolling) => rolling.push(item, position, self.job, &self.order, sink),
            Windows::Hopping(hopping) => {
                hopping.push(item, position, keys, self.job, &self.order, sink)
            }
        };
        self.position += u64::from(pushed.is_ok());
        match (pushed, item.time, self.reorder.newest) {
            (Ok(()), time, newest) if time > newest => self.reorder.newest = time,
            (Err(error), Some(time), Some(newest))
                if error.fault == Fault::Row && time < newest =>
            {
                // The library's way out is for one key, and `--lateness` counts across all.
                let cause = error.message.split(';').next().unwrap_or_default();
                return Err(Error::row(format_args!(
                    "{cause}; sort the rows by time, or --lateness {} would take this one",
                    newest.since(time)
                )));
            }
            (pushed, ..) => pushed?,
        }
        Ok(())
    }

    /// Writes the intervals of `--every` that end before `horizon`.
    pub fn pass(&mut self, horizon: Stamp, sink: &mut Sink) -> Result<()> {
        match (&mut self.windows, horizon) {
            (Windows::Hopping(hopping), Stamp::Nanos(nanos)) => hopping.complete(nanos - 1, sink),
            _ => Ok(()),
        }
    }

    /// Writes the intervals of `--every` that the rows so far still count in.
    pub fn drain(&mut self, sink: &mut Sink) -> Result<()> {
        match &mut self.windows {
            Windows::Hopping(hopping) => hopping.complete(i128::MAX, sink),
            Windows::Rolling(_) => Ok(()),
        }
    }
}

#[inline]
fn row(item: &Item, position: u64, outcome: &Outcome) -> Row {
    let value =
        |slot: usize| item.values.get(slot).map_or(twostack::Value::Missing, |it| it.to_value());
    let mut row = Row::new(value(outcome.inputs.0)).numbered(position);
    if let Some(other) = outcome.inputs.1 {
        row = row.other(value(other));
    }
    match item.time {
        Some(time) => row.at(time.to_time()),
        None => row,
    }
}

/// A window's refusal of a row that `taken` other windows already hold.
#[cold]
fn refusal(error: &twostack::Error, outcome: &Outcome, taken: usize) -> Error {
    let fault = match error.kind() {
        _ if taken > 0 => Fault::Broken,
        ErrorKind::Value => Fault::Row,
        _ => Fault::Input,
    };
    Error::new(fault, format_args!("{}: {error}", outcome.name))
}

fn too_many_keys(most: usize, taken: usize) -> Error {
    let message = "keys are live at once; check --by, or raise the limit with --max-keys";
    let fault = if taken > 0 { Fault::Broken } else { Fault::Input };
    Error::new(fault, format_args!("more than {most} {message}"))
}

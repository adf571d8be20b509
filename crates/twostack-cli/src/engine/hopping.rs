//! `--every`: a result for each key at each interval.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use twostack::live::{self, HoppingWindow};
use twostack::{Closed, Duration, Time, Value};

use super::{Lateness, Stamp, refusal, row, too_many_keys};
use crate::convert::Item;
use crate::error::{Error, Fault, Result};
use crate::job::{Every, Job, Outcome};
use crate::output::Sink;
use crate::record::Record;

/// For each result column, the ends that it has just completed, with their results.
type Completed = Vec<Vec<(Time, Value)>>;

/// The windows of one key, or their snapshots.
#[derive(Serialize, Deserialize)]
struct Group<W> {
    /// The cells of the key, as they are written.
    cells: Record,
    windows: Vec<W>,
}

/// Where the stream stands among the intervals, when they are durations.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Clock {
    /// The next end to write, while any key is live.
    due: i128,
    /// The last end written.
    written: Option<i128>,
    /// The time of the last row.
    latest: Option<i128>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    clock: Clock,
    groups: Vec<(Vec<u8>, Group<Vec<u8>>)>,
}

pub struct Hopping {
    every: Every,
    /// 1 if a row at the very end of an interval falls after it, and otherwise 0.
    open_end: i128,
    /// The windows that a new key starts with.
    blank: Vec<HoppingWindow>,
    groups: BTreeMap<Vec<u8>, Group<HoppingWindow>>,
    clock: Clock,
    completed: Completed,
}

impl Hopping {
    pub fn new(job: &Job, every: Every) -> twostack::Result<Self> {
        let hop = match every {
            Every::Rows(rows) => live::Every::Rows(rows),
            // As written, since a day is not 24 hours in every zone.
            Every::Nanos(_) => {
                live::Every::Duration(job.args.every.as_deref().unwrap_or_default().parse()?)
            }
        };
        let window = |it: &Outcome| HoppingWindow::new(it.stat.clone(), it.window.clone(), hop);
        let blank: Vec<_> = job.results.iter().map(window).collect::<twostack::Result<_>>()?;
        let completed = vec![Vec::new(); blank.len()];
        let closed = job.args.closed.as_deref().map(str::parse).transpose()?;
        let open_end = matches!(closed, Some(Closed::Left | Closed::Neither)).into();
        Ok(Self {
            every,
            open_end,
            blank,
            groups: BTreeMap::new(),
            clock: Clock::default(),
            completed,
        })
    }

    pub fn default_tz(&mut self, zone: &str) -> twostack::Result<()> {
        self.blank.iter_mut().try_for_each(|window| window.default_tz(zone))
    }

    pub fn save(&self) -> Saved {
        let snapshot = |(key, group): (&Vec<u8>, &Group<HoppingWindow>)| {
            let windows = group.windows.iter().map(HoppingWindow::to_bytes).collect();
            (key.clone(), Group { cells: group.cells.clone(), windows })
        };
        Saved { clock: self.clock, groups: self.groups.iter().map(snapshot).collect() }
    }

    pub fn restore(&mut self, saved: Saved) -> twostack::Result<()> {
        self.clock = saved.clock;
        for (key, Group { cells, windows: snapshots }) in saved.groups {
            let mut windows = self.blank.clone();
            for (window, bytes) in windows.iter_mut().zip(&snapshots) {
                *window = HoppingWindow::from_bytes(bytes)?;
            }
            self.groups.insert(key, Group { cells, windows });
        }
        Ok(())
    }

    /// Refuses a row whose interval the wall clock or `--finish` has closed.
    pub fn check_time(&self, time: Option<Stamp>, lateness: Option<Lateness>) -> Result<()> {
        match (time, self.clock.written) {
            (Some(Stamp::Nanos(time)), Some(end))
                if time + self.open_end <= end && self.clock.latest <= Some(end) =>
            {
                let allowed = if let Some(Lateness::Nanos(nanos)) = lateness { nanos } else { 0 };
                let limit = Duration::from_nanos(allowed + end - time + self.period());
                Err(Error::row(format_args!(
                    "the row belongs to an interval that is already written, because the input was \
                     quiet or by --finish; --lateness {limit} would have waited for it"
                )))
            }
            _ => Ok(()),
        }
    }

    fn period(&self) -> i128 {
        if let Every::Nanos(nanos) = self.every { nanos } else { 0 }
    }

    pub fn push(
        &mut self,
        item: &Item,
        position: u64,
        keys: &[usize],
        job: &Job,
        order: &[usize],
        sink: &mut Sink,
    ) -> Result<()> {
        if let (Every::Nanos(period), Some(Stamp::Nanos(time))) = (self.every, item.time) {
            if Some(time) < self.clock.latest {
                return Err(Error::row("--every needs the rows of all keys sorted by time"));
            }
            self.check_time(item.time, job.lateness)?;
            let earliest_end = time + self.open_end;
            self.complete(earliest_end - 1, sink)?;
            if self.groups.is_empty() {
                self.clock.due = earliest_end + (-earliest_end).rem_euclid(period);
            }
            self.clock.latest = Some(time);
        }
        let live = self.groups.len();
        let group = match self.groups.get_mut(&item.key) {
            Some(group) => group,
            None if live >= job.args.max_keys => return Err(too_many_keys(job.args.max_keys, 0)),
            None => {
                let mut cells = Record::default();
                for (text, kind) in keys.iter().map(|&column| item.record.get(column)) {
                    cells.push(text, kind);
                }
                let group = Group { cells, windows: self.blank.clone() };
                self.groups.entry(item.key.clone()).or_insert(group)
            }
        };
        for (taken, &index) in order.iter().enumerate() {
            let outcome = &job.results[index];
            let pushed = group.windows[index].push(row(item, position, outcome));
            self.completed[index] = pushed.map_err(|error| refusal(&error, outcome, taken))?;
        }
        sink.draw_values(item);
        write(&item.key, group, &self.completed, item.time, sink)
    }

    /// Writes every interval that ends at or before `limit`, in order of end and then of key.
    pub fn complete(&mut self, limit: i128, sink: &mut Sink) -> Result<()> {
        let Every::Nanos(period) = self.every else { return Ok(()) };
        while self.clock.due <= limit && !self.groups.is_empty() {
            for (key, group) in &mut self.groups {
                for (window, completed) in group.windows.iter_mut().zip(&mut self.completed) {
                    let advanced = window.advance(Time::Nanos(self.clock.due));
                    *completed = advanced.map_err(|error| Error::new(Fault::Broken, error))?;
                }
                write(key, group, &self.completed, None, sink)?;
            }
            self.groups.retain(|_, group| !group.windows.iter().all(HoppingWindow::is_idle));
            self.clock.written = Some(self.clock.due);
            self.clock.due += period;
        }
        Ok(())
    }
}

/// Writes a row for each end that any of a key's windows has completed.
fn write(
    key: &[u8],
    group: &Group<HoppingWindow>,
    completed: &Completed,
    now: Option<Stamp>,
    sink: &mut Sink,
) -> Result<()> {
    let stamp = |end: &Time| match *end {
        Time::Nanos(nanos) => Some(Stamp::Nanos(nanos)),
        Time::Int(rows) => Some(Stamp::Int(rows)),
        _ => None,
    };
    let mut after = None;
    loop {
        let ends = completed.iter().flatten().map(|(end, _)| stamp(end)).filter(|&end| end > after);
        let Some(Some(end)) = ends.reduce(|a, b| if b < a { b } else { a }) else { return Ok(()) };
        after = Some(end);
        let result = |(window, completed): (&HoppingWindow, &Vec<(Time, Value)>)| {
            let found = completed.iter().find(|(time, _)| stamp(time) == after);
            found.map_or_else(|| window.empty_result(), |(_, value)| value.clone())
        };
        let results: Vec<Value> = group.windows.iter().zip(completed).map(result).collect();
        sink.write_interval(end, now, key, &group.cells, &results)?;
    }
}

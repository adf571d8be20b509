//! A result at intervals.

use std::fmt;

use super::motion::Motion;
use super::row::Row;
use super::statistic::{Panes, Statistic};
use super::undo::attempt;
use crate::error::{error, refuse};
use crate::window::{Extent, TimeRange, TimeWindow};
use crate::{Duration, Error, Result, Stat, Time, Window};

/// The most results that one call gives.
const MOST_RESULTS: i128 = 10_000_000;

/// The interval between the results of a [`HoppingWindow`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Every {
    /// So many rows, for a row window.
    Rows(u64),
    /// So much time, for a duration window. It must have a fixed length: no months, and days only
    /// if the window has no zone or one whose clock never changes.
    Duration(Duration),
}

impl Every {
    /// The interval at which `window` tumbles.
    #[doc(hidden)]
    pub fn length_of(window: &Window) -> Result<Self> {
        match &window.extent {
            &Extent::Rows(rows) => Ok(Self::Rows(rows as u64)),
            &Extent::Duration(duration) => Ok(Self::Duration(duration)),
            other => refuse!(Value, "every is {other}; use a number of rows, or a duration"),
        }
    }

    pub(super) fn extent(self) -> Extent {
        match self {
            Self::Rows(rows) => Extent::Rows(rows.into()),
            Self::Duration(duration) => Extent::Duration(duration),
        }
    }
}

impl fmt::Display for Every {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.extent().fmt(f)
    }
}

/// A window that gives a result every so many rows or so much time. With `every` equal to its
/// length, it tumbles.
///
/// The windows end at multiples of `every`, counted from the epoch or from the first row. One that
/// ends at a time is complete when a later row arrives. It is reported if it holds rows, or if it
/// is the first to be empty. One that ends at a row is reported with that row, under
/// [`Time::Int`] of the rows so far.
///
/// Rows between two neighbouring edges of windows are merged into one *pane*, so memory follows the
/// panes. Exact order statistics, exact distinct counts and calendar windows keep their rows. Results
/// are as accurate as the array call's, but their last bits may differ.
///
/// ```
/// use twostack::live::{Every, HoppingWindow, Row};
/// use twostack::{Stat, Time, Value, Window};
///
/// let second = |count: i128| Time::Nanos(count * 1_000_000_000);
/// let (length, every) = (Window::duration("20s".parse()?)?, Every::Duration("10s".parse()?));
/// let mut peaks = HoppingWindow::new(Stat::max(), length, every)?;
/// assert_eq!(peaks.push(Row::new(80.0).at(second(3)))?, []);
/// assert_eq!(peaks.push(Row::new(60.0).at(second(12)))?, [(second(10), Value::Float(80.0))]);
/// # Ok::<(), twostack::Error>(())
/// ```
pub struct HoppingWindow<S: Statistic = Stat> {
    pub(super) window: Window,
    pub(super) every: Every,
    /// A row window is measured as though row `n`, from 1, came at `n` nanoseconds.
    pub(super) times: TimeWindow,
    period: i128,
    /// What the window that ends at 0 holds.
    edges: TimeRange,
    pub(super) store: S::Panes,
    pub(super) cursor: Cursor,
    /// How far the last call would have gone, if an overflow stopped it. The next passes over
    /// overflows up to there. No snapshot has this, since a failed call changes none.
    overflow_reported_until: Option<i128>,
}

/// How far a hopping window has come.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    pub rows: i64,
    /// The earliest key that the next row may have.
    pub floor: Option<i128>,
    /// The next end to look at, unless there is nothing to report until a row comes.
    pub next: Option<i128>,
    /// Whether the last window reported held rows.
    pub was_full: bool,
    /// The time of the first row.
    pub first: Option<i128>,
}

impl<S: Statistic> HoppingWindow<S> {
    /// An empty window. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window, every: Every) -> Result<Self> {
        Self::of(S::Panes::new(statistic, &window)?, window, every)
    }

    pub(super) fn of(mut store: S::Panes, window: Window, every: Every) -> Result<Self> {
        let as_time = |extent: &Extent| match extent {
            Extent::Rows(rows) => Extent::Duration(Duration::from_nanos(*rows)),
            _ => Extent::Duration(Duration::from_nanos(1 << 100)),
        };
        let (motion, period) = match (Motion::new(&window, false)?, every) {
            (Motion::Rows { .. }, Every::Rows(rows)) => {
                let timed = Window {
                    extent: as_time(&window.extent),
                    offset: window.offset.as_ref().map(as_time),
                    ..window.clone()
                };
                (Motion::new(&timed.warm_up(false), false)?, Some(rows.into()))
            }
            (Motion::Times(times), Every::Duration(length)) if !times.is_span() => {
                (Motion::Times(times), window.fixed_length(length))
            }
            (Motion::Times(times), _) if times.is_span() => {
                refuse!(Value, "a span cannot hop; use a window of rows or a duration")
            }
            _ => refuse!(
                Value,
                "every is {every} but the window is {window}; give both in rows, or both as durations"
            ),
        };
        let (Motion::Times(times), Some(period)) = (motion, period) else {
            refuse!(Value, "every is {every}, whose length varies; use a fixed length such as 24h");
        };
        if period <= 0 {
            refuse!(Value, "every is {every}; it must be above zero");
        }
        // A prevailing row is not a whole pane.
        store.restart(times.fixed_anchors().is_some() && !times.prevailing);
        let edges = times.range(0);
        Ok(Self {
            window,
            every,
            times,
            period,
            edges,
            store,
            cursor: Cursor::default(),
            overflow_reported_until: None,
        })
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        if self.cursor.floor.is_none() {
            *self =
                Self::of(self.store.clone(), self.window.clone().default_tz(name)?, self.every)?;
        }
        Ok(())
    }

    /// Adds a row, and gives the end and the result of each window that is now complete.
    ///
    /// If the result of one overflows, that is an error and the row is not added. The same call made
    /// again succeeds, and gives each result that overflows as missing.
    pub fn push(&mut self, row: Row<S::Value<'_>>) -> Result<Vec<(Time, S::Output)>> {
        let time = self.ordinal(row.time)?;
        let position = self.window.first_row as i64 + self.cursor.rows;
        let key = time.unwrap_or(i128::from(position) + 1);
        self.check(key)?;
        let open = i128::from(!self.window.closed.right());
        let cursor = self.cursor;
        // Only a row that ends a row window is added before anything can still fail.
        let mark = (time.is_none() && key % self.period == 0).then(|| self.store.mark());
        let entry = self.store.admit(row)?;
        let work = |this: &mut Self| {
            // The windows that this row completes take their type from the rows before it.
            let results = if time.is_some() { this.complete(key - 1 + open)? } else { Vec::new() };
            let next = this
                .cursor
                .next
                .unwrap_or_else(|| this.end_at_or_after(key + open * i128::from(time.is_some())));
            this.store.add(entry, cursor.rows, key, this.pane_key(key))?;
            this.cursor = Cursor {
                rows: cursor.rows + 1,
                floor: Some(key),
                next: Some(next),
                first: cursor.first.or(time),
                ..this.cursor
            };
            if time.is_some() { Ok(results) } else { this.complete(key) }
        };
        let results = attempt(self, work, |this| {
            this.return_to(cursor);
            mark.into_iter().for_each(|mark| this.store.rewind(mark));
        })?;
        self.overflow_reported_until = None;
        if self.cursor.next == cursor.next {
            return Ok(results);
        }
        self.evict();
        Ok(results)
    }

    /// Completes every window that ends at `time` or before. Later rows must not fall in those.
    /// An overflow is an error once, as in [`push`](Self::push).
    pub fn advance(&mut self, time: Time) -> Result<Vec<(Time, S::Output)>> {
        let Some(key) = self.ordinal(Some(time))? else {
            refuse!(Value, "advance needs a duration window, but the window is {}", self.window);
        };
        let cursor = self.cursor;
        let results = attempt(self, |this| this.complete(key), |this| this.return_to(cursor))?;
        self.overflow_reported_until = None;
        let last_end = key - key.rem_euclid(self.period);
        self.cursor.floor =
            self.cursor.floor.max(Some(last_end + i128::from(self.window.closed.right())));
        self.evict();
        Ok(results)
    }

    /// Whether it will report nothing until another row comes.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        self.cursor.next.is_none()
    }

    /// The result of a window that holds no rows.
    #[doc(hidden)]
    pub fn empty_result(&self) -> S::Output {
        self.store.empty_result()
    }

    /// The window's definition.
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// How many panes, or rows where there are no panes, it has in memory.
    pub fn panes_held(&self) -> usize {
        self.store.held().0
    }

    pub(super) fn end_at_or_after(&self, key: i128) -> i128 {
        key + (-key).rem_euclid(self.period)
    }

    /// The ordinal of a row's time. A row window has no use for one.
    fn ordinal(&self, time: Option<Time>) -> Result<Option<i128>> {
        match time {
            _ if !self.window.needs_times() => Ok(None),
            Some(time) => self.times.ordinal(time).map(Some),
            None => refuse!(Value, "missing time: a duration window needs the time of each row"),
        }
    }

    fn return_to(&mut self, cursor: Cursor) {
        self.cursor = cursor;
        self.store.drop_cache();
    }

    fn check(&self, key: i128) -> Result<()> {
        match self.cursor.floor.filter(|&floor| key < floor) {
            Some(floor) => {
                let (time, floor) = (self.times.time(key), self.times.time(floor));
                refuse!(
                    Value,
                    "times must be sorted, but {time} comes when the window has reached {floor}; sort the rows by time"
                )
            }
            None => Ok(()),
        }
    }

    /// The last key of the pane that `key` falls in: the nearest edge of any window.
    pub(super) fn pane_key(&self, key: i128) -> i128 {
        let TimeRange { first, last, .. } = self.edges;
        let [before_start, end] =
            [first - 1, last].map(|edge| self.end_at_or_after(key - edge) + edge);
        before_start.min(end)
    }

    /// Reports the windows that end at `until` or before.
    fn complete(&mut self, until: i128) -> Result<Vec<(Time, S::Output)>> {
        let (mut results, by_rows) = (Vec::new(), !self.window.needs_times());
        while let Some(end) = self.cursor.next.filter(|&end| end <= until) {
            let (reach, newest) = (self.times.range(end), self.store.held().1.unwrap_or(end));
            let ends_left = (until - end).min(newest - reach.first) / self.period;
            if ends_left > MOST_RESULTS {
                refuse!(
                    Value,
                    "one call would complete {ends_left} windows; use a longer every, or advance in smaller steps"
                );
            }
            let (is_full, result) = self.store.result(&reach);
            let is_warming = self.window.warms_up()
                && self.cursor.first.is_some_and(|first| self.times.starts_before(end, first));
            let result = if is_warming { Ok(self.store.missing()) } else { result };
            if is_full || self.cursor.was_full || by_rows {
                let result = result.or_else(|fault| self.report_once(fault, end, until))?;
                results.push((self.time(end), result));
            }
            let is_over = !is_full && newest < self.times.earliest(&reach) && !by_rows;
            (self.cursor.was_full, self.cursor.next) =
                (is_full, (!is_over).then_some(end + self.period));
        }
        Ok(results)
    }

    /// An overflow is an error the first time only, or no later window could ever be reported.
    fn report_once(&mut self, fault: Error, end: i128, until: i128) -> Result<S::Output> {
        if self.overflow_reported_until >= Some(end) {
            return Ok(self.store.missing());
        }
        self.overflow_reported_until = Some(until);
        Err(error!(Overflow, "in the window that ends at {}: {fault}", self.time(end)))
    }

    /// The time under which the window that ends at `end` is reported.
    fn time(&self, end: i128) -> Time {
        if self.window.needs_times() { Time::Nanos(end) } else { Time::Int(end as i64) }
    }

    /// Drops what lies before the last window that was looked at.
    fn evict(&mut self) {
        let (times, next) = (&self.times, self.cursor.next);
        let horizon =
            next.map_or(i128::MAX, |next| times.earliest(&times.range(next - self.period)));
        self.store.evict(horizon);
    }
}

impl HoppingWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.store.lone.stat
    }
}

impl<S: Statistic> Clone for HoppingWindow<S> {
    fn clone(&self) -> Self {
        let (window, times, store) = (self.window.clone(), self.times.clone(), self.store.clone());
        Self { window, times, store, ..*self }
    }
}

impl<S: Statistic> fmt::Debug for HoppingWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "HoppingWindow({}; every {}; {} panes held)",
            self.window,
            self.every,
            self.panes_held()
        )
    }
}

//! A result at intervals.

use std::fmt;

use super::frame::Frame;
use super::hop_store::Store;
use super::rules::{Motion, Rules, Spec, Statistic, View};
use super::{Row, attempt};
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
    pub(super) spec: Spec<S::Rules>,
    pub(super) every: Every,
    /// A row window is measured as though row `n`, from 1, came at `n` nanoseconds.
    pub(super) ruler: TimeWindow,
    period: i128,
    /// What the window that ends at 0 holds.
    edges: TimeRange,
    pub(super) store: Store<S::Rules>,
    pub(super) cursor: Cursor,
    /// How far the last call would have gone, if an overflow stopped it. The next passes over
    /// overflows up to there. No snapshot has this, since a failed call changes none.
    excused: Option<i128>,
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
}

impl<S: Statistic> HoppingWindow<S> {
    /// An empty window. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window, every: Every) -> Result<Self> {
        Self::from_spec(Spec::new(statistic, window)?, every)
    }

    pub(super) fn from_spec(spec: Spec<S::Rules>, every: Every) -> Result<Self> {
        let as_time = |extent: &Extent| match extent {
            Extent::Rows(rows) => Extent::Duration(Duration::from_nanos(*rows)),
            _ => Extent::Duration(Duration::from_nanos(1 << 100)),
        };
        let window = &spec.window;
        let (motion, period) = match (&spec.motion, every) {
            (Motion::Rows(_), Every::Rows(rows)) => {
                let timed = Window {
                    extent: as_time(&window.extent),
                    offset: window.offset.as_ref().map(as_time),
                    ..window.clone()
                };
                (Motion::new(&timed)?, Some(rows.into()))
            }
            (Motion::Times(ruler), Every::Duration(length)) if !ruler.is_span() => {
                (spec.motion.clone(), window.fixed_length(length))
            }
            (Motion::Times(ruler), _) if ruler.is_span() => {
                refuse!(Value, "a span cannot hop; use a window of rows or a duration")
            }
            _ => refuse!(
                Value,
                "every is {every} but the window is {window}; give both in rows, or both as durations"
            ),
        };
        let (Motion::Times(ruler), Some(period)) = (motion, period) else {
            refuse!(Value, "every is {every}, whose length varies; use a fixed length such as 24h");
        };
        if period <= 0 {
            refuse!(Value, "every is {every}; it must be above zero");
        }
        let (store, edges) =
            (Store::new(&spec.rules, ruler.fixed_anchors().is_some()), ruler.range(0));
        Ok(Self {
            spec,
            every,
            ruler,
            period,
            edges,
            store,
            cursor: Cursor::default(),
            excused: None,
        })
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    #[doc(hidden)]
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        let mut spec = self.spec.clone();
        if self.cursor.floor.is_none() && spec.adopt_zone(name)? {
            *self = Self::from_spec(spec, self.every)?;
        }
        Ok(())
    }

    /// Adds a row, and gives the end and the result of each window that is now complete.
    ///
    /// If the result of one overflows, that is an error and the row is not added. The same call made
    /// again succeeds, and gives each result that overflows as missing.
    pub fn push(&mut self, row: Row<S::Value<'_>>) -> Result<Vec<(Time, S::Output)>> {
        let time = self.spec.motion.key(row.time)?;
        let position = self.spec.window.first_row as i64 + self.cursor.rows;
        let key = time.unwrap_or(i128::from(position) + 1);
        self.check(key)?;
        let open = i128::from(!self.spec.window.closed.right());
        let (cursor, seen) = (self.cursor, self.spec.rules.seen());
        // Only a row that ends a row window is added before anything can still fail.
        let mark = (time.is_none() && key % self.period == 0).then(|| self.store.mark());
        let entry = S::admit(&mut self.spec.rules, row)?;
        let with_row = self.spec.rules.seen();
        let work = |this: &mut Self| {
            // The windows that this row completes take their type from the rows before it.
            this.spec.rules.set_seen(seen);
            let results = if time.is_some() { this.complete(key - 1 + open)? } else { Vec::new() };
            this.spec.rules.set_seen(with_row);
            if cursor.rows == 0 {
                // The first row may have settled how the statistic is computed.
                this.store = Store::new(&this.spec.rules, this.ruler.fixed_anchors().is_some());
            }
            let next = this
                .cursor
                .next
                .unwrap_or_else(|| this.end_at_or_after(key + open * i128::from(time.is_some())));
            this.store.add((position, entry), key, this.pane_key(key));
            this.cursor =
                Cursor { rows: cursor.rows + 1, floor: Some(key), next: Some(next), ..this.cursor };
            if time.is_some() { Ok(results) } else { this.complete(key) }
        };
        let results = attempt(self, work, |this| {
            this.return_to(cursor);
            this.spec.rules.set_seen(seen);
            mark.into_iter().for_each(|mark| this.store.rewind(mark));
        })?;
        self.excused = None;
        if self.cursor.next == cursor.next {
            return Ok(results);
        }
        self.evict();
        Ok(results)
    }

    /// Completes every window that ends at `time` or before. Later rows must not fall in those.
    /// An overflow is an error once, as in [`push`](Self::push).
    pub fn advance(&mut self, time: Time) -> Result<Vec<(Time, S::Output)>> {
        let Some(key) = self.spec.motion.key(Some(time))? else {
            refuse!(
                Value,
                "advance needs a duration window, but the window is {}",
                self.spec.window
            );
        };
        let cursor = self.cursor;
        let results = attempt(self, |this| this.complete(key), |this| this.return_to(cursor))?;
        self.excused = None;
        let last_end = key - key.rem_euclid(self.period);
        self.cursor.floor =
            self.cursor.floor.max(Some(last_end + i128::from(self.spec.window.closed.right())));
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
        let (rules, frame) = (&self.spec.rules, Frame::new(0));
        let view = View { rows: &frame.rows, span: Default::default(), grid: None };
        rules.eval(&mut rules.engine(), &view).unwrap_or_else(|_| rules.missing())
    }

    /// The window's definition.
    pub fn window(&self) -> &Window {
        &self.spec.window
    }

    /// How many panes, or rows where there are no panes, it has in memory.
    pub fn panes_held(&self) -> usize {
        self.store.keys().len()
    }

    pub(super) fn end_at_or_after(&self, key: i128) -> i128 {
        key + (-key).rem_euclid(self.period)
    }

    fn return_to(&mut self, cursor: Cursor) {
        self.cursor = cursor;
        self.store.drop_cache();
    }

    fn check(&self, key: i128) -> Result<()> {
        match self.cursor.floor.filter(|&floor| key < floor) {
            Some(floor) => {
                let (time, floor) = (self.ruler.time(key), self.ruler.time(floor));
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
        let (mut results, by_rows) = (Vec::new(), !self.spec.window.needs_times());
        while let Some(end) = self.cursor.next.filter(|&end| end <= until) {
            let (reach, newest) =
                (self.ruler.range(end), self.store.keys().back().copied().unwrap_or(end));
            let ends_left = (until - end).min(newest - reach.first) / self.period;
            if ends_left > MOST_RESULTS {
                refuse!(
                    Value,
                    "one call would complete {ends_left} windows; use a longer every, or advance in smaller steps"
                );
            }
            let (is_full, result) =
                self.store.result(&self.spec.rules, &reach, self.cursor.rows - 1);
            if is_full || self.cursor.was_full || by_rows {
                let result = result.or_else(|fault| self.excuse(fault, end, until))?;
                results.push((self.time(end), result));
            }
            let is_over = !is_full && newest < self.ruler.earliest(&reach) && !by_rows;
            (self.cursor.was_full, self.cursor.next) =
                (is_full, (!is_over).then_some(end + self.period));
        }
        Ok(results)
    }

    /// An overflow is an error the first time only, or no later window could ever be reported.
    fn excuse(&mut self, fault: Error, end: i128, until: i128) -> Result<S::Output> {
        if self.excused >= Some(end) {
            return Ok(self.spec.rules.missing());
        }
        self.excused = Some(until);
        Err(error!(Overflow, "in the window that ends at {}: {fault}", self.time(end)))
    }

    /// The time under which the window that ends at `end` is reported.
    fn time(&self, end: i128) -> Time {
        if self.spec.window.needs_times() { Time::Nanos(end) } else { Time::Int(end as i64) }
    }

    /// Drops what lies before the last window that was looked at.
    fn evict(&mut self) {
        let (ruler, next) = (&self.ruler, self.cursor.next);
        let horizon =
            next.map_or(i128::MAX, |next| ruler.earliest(&ruler.range(next - self.period)));
        self.store.evict(horizon);
    }
}

impl HoppingWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.spec.rules.stat
    }
}

impl<S: Statistic> Clone for HoppingWindow<S> {
    fn clone(&self) -> Self {
        let (spec, ruler, store) = (self.spec.clone(), self.ruler.clone(), self.store.clone());
        Self { spec, ruler, store, ..*self }
    }
}

impl<S: Statistic> fmt::Debug for HoppingWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "HoppingWindow({}; every {}; {} panes held)",
            self.spec.window,
            self.every,
            self.panes_held()
        )
    }
}

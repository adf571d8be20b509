//! Which rows a window holds.
//!
//! A [`Window`] is what the user asked for. It resolves into a [`Shape`], which turns each row into
//! a [`RowRange`]. Statistics see only those, so no code is written per pair of window and statistic.

mod calendar;
mod choices;
mod duration;
mod grid;
mod reach;
mod row_range;
mod settings;
mod time_window;

use std::fmt;
use std::sync::Arc;

pub(crate) use calendar::Zone;
pub use choices::{Closed, NanPolicy, Ties};
pub use duration::Duration;
pub(crate) use duration::{DAY, LONGEST, SECOND};
pub(crate) use grid::{Chunk, Grid, RUN};
pub use reach::{Length, Reach};
pub(crate) use row_range::{RowRange, seek};
pub(crate) use time_window::{TimeRange, TimeWindow, span_ordinal};

use crate::Result;
use crate::error::refuse;
use crate::number::EXACT_INTEGERS;

/// A length, in the unit of one kind of window.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Extent {
    Rows(i128),
    Duration(Duration),
    Span(f64),
    Expanding,
    Bounds(Arc<[(i64, i64)]>),
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(1) => f.write_str("1 row"),
            Self::Rows(rows) => write!(f, "{rows} rows"),
            Self::Duration(duration) => duration.fmt(f),
            Self::Span(span) => write!(f, "a span of {span}"),
            Self::Expanding => f.write_str("all rows so far"),
            Self::Bounds(_) => f.write_str("explicit bounds"),
        }
    }
}

/// The definition of a sliding window: its length, and its options.
///
/// Options may be set in any order. Those that do not go together are refused when it is used.
///
/// ```
/// use twostack::{Closed, Window};
///
/// let before_now = Window::duration("1d".parse()?)?.closed(Closed::Left).tz("Europe/Oslo")?;
/// assert_eq!(before_now.to_string(), "1d, closed=left, tz=Europe/Oslo");
/// assert!(Window::rows(0).is_err());
/// # Ok::<(), twostack::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub(crate) extent: Extent,
    pub(crate) min_periods: Option<u64>,
    pub(crate) closed: Closed,
    pub(crate) ties: Ties,
    pub(crate) center: bool,
    pub(crate) offset: Option<Extent>,
    pub(crate) first_row: u64,
    pub(crate) nan_policy: NanPolicy,
    pub(crate) zone: Option<Zone>,
    pub(crate) warm_up: bool,
    pub(crate) prevailing: bool,
}

impl Window {
    fn new(extent: Extent) -> Self {
        Self {
            extent,
            min_periods: None,
            closed: Closed::default(),
            ties: Ties::default(),
            center: false,
            offset: None,
            first_row: 0,
            nan_policy: NanPolicy::default(),
            zone: None,
            warm_up: false,
            prevailing: false,
        }
    }

    /// The last `rows` rows.
    pub fn rows(rows: u64) -> Result<Self> {
        if rows == 0 {
            refuse!(Value, "window is 0; it must be at least 1 row");
        }
        Ok(Self::new(Extent::Rows(rows.into())))
    }

    /// The rows of the last `duration`.
    pub fn duration(duration: Duration) -> Result<Self> {
        if duration.nominal_nanos() <= 0 {
            refuse!(Value, "window is {duration}; it must be a positive duration");
        }
        Ok(Self::new(Extent::Duration(duration)))
    }

    /// The rows whose numeric time is within `span` of the current row's.
    pub fn span(span: f64) -> Result<Self> {
        if !(span > 0.0 && span.is_finite()) {
            refuse!(Value, "window is a span of {span}; it must be positive and finite");
        }
        Ok(Self::new(Extent::Span(span)))
    }

    /// All rows so far.
    pub fn expanding() -> Self {
        Self::new(Extent::Expanding)
    }

    /// For row `i`, the input rows `start[i]..end[i]`; with groups, those of them in its group.
    /// The ranges may move in any way.
    pub fn bounds(start: &[i64], end: &[i64]) -> Result<Self> {
        let rows = start.len();
        if end.len() != rows {
            refuse!(
                Value,
                "bounds have {rows} starts but {} ends; their lengths must be equal",
                end.len()
            );
        }
        crate::memory::probe::<(i64, i64)>(rows)?;
        let bounds: Arc<[_]> = start.iter().copied().zip(end.iter().copied()).collect();
        for (row, &(start, end)) in bounds.iter().enumerate() {
            if start < 0 || start > end || end > rows as i64 {
                let fault = match () {
                    () if start > end => "run backwards".to_owned(),
                    () if start < 0 => "lie outside the data".to_owned(),
                    // The data is not known yet, so either these bounds or their number is wrong.
                    () => format!(
                        "lie outside the {rows} rows that have bounds; if the data has more rows, make their lengths equal"
                    ),
                };
                refuse!(
                    Value,
                    "the bounds of row {row}, {start} to {end}, {fault}; keep 0 <= start <= end <= the number of rows"
                );
            }
        }
        Ok(Self::new(Extent::Bounds(bounds)))
    }

    /// The fewest non-missing values that give a result. By default that is the whole of a row
    /// window, and 1 for the others. More than a row window holds is refused when it is used.
    pub fn min_periods(self, least: u64) -> Self {
        Self { min_periods: Some(least), ..self }
    }

    /// Which ends belong to the window.
    pub fn closed(self, closed: Closed) -> Self {
        Self { closed, ..self }
    }

    /// Whether later rows at the current time count.
    pub fn ties(self, ties: Ties) -> Self {
        Self { ties, ..self }
    }

    /// Centres the window on its row. Of 4 rows, two come before it and one after.
    pub fn center(self, center: bool) -> Self {
        Self { center, ..self }
    }

    /// Moves a row window later by `rows`.
    pub fn offset_rows(self, rows: i64) -> Self {
        Self { offset: (rows != 0).then_some(Extent::Rows(rows.into())), ..self }
    }

    /// Moves a duration window later by `duration`.
    pub fn offset_duration(self, duration: Duration) -> Self {
        Self {
            offset: (duration != Duration::default()).then_some(Extent::Duration(duration)),
            ..self
        }
    }

    /// Moves a span window later by `span`.
    pub fn offset_span(self, span: f64) -> Self {
        Self { offset: (span != 0.0).then_some(Extent::Span(span)), ..self }
    }

    /// The position of the first row in a longer series, so that results have that series' bits.
    pub fn first_row(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// What a NaN in the data means to a [`Stat`](crate::Stat).
    ///
    /// It does not apply to an [`Aggregate`](crate::Aggregate), whose values may be of any type.
    /// There only `None` is missing: a NaN goes to `unit`, and counts towards `min_periods`.
    pub fn nan_policy(self, nan_policy: NanPolicy) -> Self {
        Self { nan_policy, ..self }
    }

    /// The zone whose wall clock calendar units step on: an IANA name, or an offset such as `+02:00`.
    pub fn tz(self, name: &str) -> Result<Self> {
        Ok(Self { zone: Some(Zone::new(name)?), ..self })
    }

    /// Makes a result missing while its duration or span window starts before the time of the first
    /// row, of whatever key. Other windows have `min_periods` for that, and ignore this.
    pub fn warm_up(self, warm_up: bool) -> Self {
        Self { warm_up, ..self }
    }

    /// Makes a duration or span window also hold the last row before it.
    pub fn prevailing(self, prevailing: bool) -> Self {
        Self { prevailing, ..self }
    }

    /// Gives the window the zone `name`, if it has calendar units and no zone of its own.
    pub fn default_tz(self, name: &str) -> Result<Self> {
        if self.wants_zone() { self.tz(name) } else { Ok(self) }
    }

    pub(crate) fn wants_zone(&self) -> bool {
        self.zone.is_none() && self.has_calendar_units()
    }

    /// The rules of the zone that was given to [`tz`](Self::tz), if any was.
    pub fn time_zone(&self) -> Option<&jiff::tz::TimeZone> {
        self.zone.as_ref().map(|zone| &zone.rules)
    }

    /// Whether the window's length or offset has days or months, so that a zone matters.
    pub fn has_calendar_units(&self) -> bool {
        let mut extents = self.offset.iter().chain([&self.extent]);
        extents.any(|extent| matches!(extent, Extent::Duration(d) if d.months != 0 || d.days != 0))
    }

    /// Whether a NaN in the data is a missing value.
    pub fn omits_nan(&self) -> bool {
        self.nan_policy == NanPolicy::Omit
    }

    /// Whether the window is measured in the rows' times.
    pub fn needs_times(&self) -> bool {
        matches!(self.extent, Extent::Duration(_) | Extent::Span(_))
    }

    /// Whether times change what the window holds, where there are any. They do for all rows so
    /// far with [`Ties::Include`] or an open right side, which treat the rows at one time alike.
    pub fn uses_times(&self) -> bool {
        let has_tie_rule = self.ties == Ties::Include || !self.closed.right();
        self.needs_times()
            || self.extent == Extent::Expanding && self.offset.is_none() && has_tie_rule
    }

    /// Whether a window that is not measured in time ends at the current time. If not, it ends at
    /// the time of its last row.
    pub(crate) fn ends_now(&self) -> bool {
        self.offset.is_none() && !self.center && !matches!(self.extent, Extent::Bounds(_))
    }

    /// Whether [`warm_up`](Self::warm_up) applies, so that even a count can be missing.
    pub(crate) fn warms_up(&self) -> bool {
        self.warm_up && self.needs_times()
    }

    /// The length of `duration` in nanoseconds, if that is the same at all times in this window's zone.
    pub(crate) fn fixed_length(&self, duration: Duration) -> Option<i128> {
        let is_steady = duration.days == 0 || self.zone.as_ref().is_none_or(Zone::is_steady);
        duration.fixed_nanos().filter(|_| is_steady)
    }

    /// `min_periods`, or its default.
    pub(crate) fn least(&self) -> u64 {
        self.min_periods.unwrap_or(match self.extent {
            Extent::Rows(rows) => rows as u64,
            _ => 1,
        })
    }

    /// Fails as a use of it would, if its options do not go together.
    pub fn check(&self) -> Result<()> {
        self.shape().map(drop)
    }

    /// Checks that the options go together, and works out what they mean.
    pub(crate) fn shape(&self) -> Result<Shape> {
        if self.first_row >= EXACT_INTEGERS / 2 {
            refuse!(Value, "first_row is {}; it must be below 2^52", self.first_row);
        }
        let (extent, closed) = (&self.extent, self.closed);
        if self.prevailing && !self.needs_times() {
            refuse!(
                Value,
                "prevailing needs a duration or span window, but the window is {extent}; leave it out"
            );
        }
        if let (Extent::Rows(rows), Some(least)) = (extent, self.min_periods) {
            let rows = rows + i128::from(closed == Closed::Both);
            if i128::from(least) > rows {
                let held = Extent::Rows(rows);
                refuse!(
                    Value,
                    "min_periods is {least} but the window holds {held}; use {rows} or fewer"
                );
            }
        }
        let rows = |rows: i128, offset: i128| {
            let last = offset + if self.center { (rows - 1) / 2 } else { 0 };
            let first = last - rows + i128::from(!closed.left());
            Shape::Rows(Grid::new(first, last - i128::from(!closed.right()), self.first_row as i64))
        };
        let plain = self.offset.is_none() && closed == Closed::Right;
        Ok(match (extent, &self.offset) {
            (Extent::Bounds(bounds), _) if plain && !self.center => Shape::Bounds(bounds.clone()),
            (Extent::Bounds(_), _) => {
                refuse!(
                    Value,
                    "closed, center and offset do not apply to explicit bounds; move the bounds instead"
                )
            }
            (Extent::Expanding, _) if self.center => {
                refuse!(Value, "a window of all rows so far has no centre; leave center out")
            }
            (Extent::Expanding, None) => rows(1 << 100, 0),
            (Extent::Expanding, Some(Extent::Rows(offset))) => rows(1 << 100, *offset),
            (Extent::Rows(count), None) => rows(*count, 0),
            (Extent::Rows(count), Some(Extent::Rows(offset))) => rows(*count, *offset),
            (Extent::Duration(length), None) => {
                Shape::Times(TimeWindow::duration(self, *length, Duration::default())?)
            }
            (Extent::Duration(length), Some(Extent::Duration(offset))) => {
                Shape::Times(TimeWindow::duration(self, *length, *offset)?)
            }
            (Extent::Span(length), None) => Shape::Times(TimeWindow::span(self, *length, 0.0)?),
            (Extent::Span(length), Some(Extent::Span(offset))) => {
                Shape::Times(TimeWindow::span(self, *length, *offset)?)
            }
            // A whole number is as good a distance along numeric times as any other.
            (Extent::Span(length), Some(Extent::Rows(offset))) => {
                Shape::Times(TimeWindow::span(self, *length, *offset as f64)?)
            }
            (_, Some(offset)) => {
                refuse!(
                    Value,
                    "offset is {offset} but the window is {extent}; give both in the same kind of unit"
                )
            }
        })
    }
}

impl fmt::Display for Window {
    /// The length, and each option that is not the default.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            self.min_periods.map(|least| format!("min_periods={least}")),
            (self.closed != Closed::Right).then(|| format!("closed={}", self.closed)),
            (self.ties != Ties::Row).then(|| format!("ties={}", self.ties)),
            self.center.then(|| "centred".to_owned()),
            self.offset.as_ref().map(|offset| format!("offset={offset}")),
            (self.first_row != 0).then(|| format!("first_row={}", self.first_row)),
            (self.nan_policy != NanPolicy::Omit).then(|| format!("nan_policy={}", self.nan_policy)),
            self.zone.as_ref().map(|zone| format!("tz={}", zone.name())),
            self.warm_up.then(|| "warm_up".to_owned()),
            self.prevailing.then(|| "prevailing".to_owned()),
        ];
        self.extent.fmt(f)?;
        options.iter().flatten().try_for_each(|option| write!(f, ", {option}"))
    }
}

/// A window with its options worked out.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Rows(Grid),
    Times(TimeWindow),
    Bounds(Arc<[(i64, i64)]>),
}

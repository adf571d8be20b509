//! What a live window asks of its statistic, built in or the user's own.

use super::Row;
use super::frame::Ring;
use crate::error::refuse;
use crate::value::Type;
use crate::window::{Grid, RowRange, Shape, TimeWindow};
use crate::{Aggregate, Duration, Result, Ties, Time, Window};

/// What a live window can compute: a [`Stat`](crate::Stat), or any [`Aggregate`]. No other type can
/// implement it.
///
/// A `Stat` takes a [`Row::new`] and gives a [`Value`](crate::Value). An aggregate takes a
/// [`Row::of`] and gives an `Option` of its output, which is `None` below `min_periods`.
///
/// ```
/// use twostack::aggregates::Max;
/// use twostack::live::{LiveWindow, Row, Statistic};
/// use twostack::{Result, Stat, Value, Window};
///
/// fn of_one_row<S: Statistic>(statistic: S, row: Row<S::Value<'_>>) -> Result<S::Output> {
///     LiveWindow::new(statistic, Window::expanding())?.push(row)
/// }
///
/// assert_eq!(of_one_row(Stat::max(), Row::new(2.5))?, Value::Float(2.5));
/// assert_eq!(of_one_row(Max, Row::of(Some(&2.5)))?, Some(Some(2.5)));
/// # Ok::<(), twostack::Error>(())
/// ```
pub trait Statistic: Sealed + Sized {
    /// What a [`Row`] holds.
    type Value<'a>
    where
        Self: 'a;
    /// The result of one window.
    type Output;

    #[doc(hidden)]
    type Rules: Rules<Output = Self::Output>;

    #[doc(hidden)]
    fn rules(statistic: Self, window: &Window) -> Result<Self::Rules>;

    /// Checks a row, and makes it into what a window stores.
    #[doc(hidden)]
    fn admit<'a>(rules: &mut Self::Rules, row: Row<Self::Value<'a>>) -> Result<Entry<Self>>
    where
        Self: 'a;
}

pub trait Sealed {}

pub type Entry<S> = <<S as Statistic>::Rules as Rules>::Entry;

/// What the rows so far have shown of the columns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seen {
    pub kind: Option<Type>,
    /// Whether `kind` is unsigned though there have been signed integers too.
    pub both_signs: bool,
    pub paired: Option<bool>,
}

impl Seen {
    /// Takes in a value of the given type.
    #[inline(always)]
    pub(super) fn widen(&mut self, kind: Type) {
        if self.kind != Some(kind) {
            let signed = self.both_signs || self.kind == Some(Type::Int) || kind == Type::Int;
            self.kind = Type::join(self.kind, Some(kind));
            self.both_signs = signed && self.kind == Some(Type::UInt);
        }
    }
}

/// One window of a ring of rows.
pub struct View<'a, E> {
    pub rows: &'a Ring<E>,
    pub span: RowRange,
    /// For a chunked row window.
    pub grid: Option<&'a Grid>,
}

/// The current row: its entry, its position, and whether the window holds it.
pub struct Current<'a, E> {
    pub entry: Option<&'a E>,
    pub row: i64,
    pub inside: bool,
}

/// The way to keep a statistic of rows that come and go in any order.
pub enum Holder<M, B> {
    /// An aggregate of positions and entries.
    Merger(M),
    /// A multiset with exact removal.
    Bag(B),
}

/// An aggregate that fills a pane a row at a time.
pub trait Append: Aggregate {
    /// Adds a row at the newer end. A large state can do that in place.
    fn append(&self, pane: &mut Self::State, row: &Self::Input) {
        *pane = self.combine(pane, &self.unit(row));
    }
}

pub trait Rules: Clone {
    type Entry: Clone;
    type Output;
    /// A cache of work on a ring of rows, which can be dropped and made anew at any time.
    type Engine;
    type Pane: Clone;
    type Merger: Append<Input = (i64, Self::Entry), State = Self::Pane, Output = Self::Pane> + Clone;
    type Bag;

    fn engine(&self) -> Self::Engine;
    fn eval(&self, engine: &mut Self::Engine, view: &View<'_, Self::Entry>)
    -> Result<Self::Output>;
    /// Lets go of the rows before the view, so that they can be dropped.
    fn release(&self, _engine: &mut Self::Engine, _view: &View<'_, Self::Entry>) {}

    fn holder(&self) -> Holder<Self::Merger, Self::Bag>;
    fn conclude(
        &self,
        pane: &Self::Pane,
        current: Current<'_, Self::Entry>,
    ) -> Result<Self::Output>;
    fn toss(&self, bag: &mut Self::Bag, entry: &Self::Entry, enters: bool);
    fn pick(&self, bag: &mut Self::Bag, current: Current<'_, Self::Entry>) -> Result<Self::Output>;

    fn missing(&self) -> Self::Output;

    /// Whether results are row numbers, so that a window must keep count of its rows for ever.
    fn gives_positions(&self) -> bool {
        false
    }

    fn seen(&self) -> Seen {
        Seen::default()
    }

    fn set_seen(&mut self, _seen: Seen) {}
}

/// The two shapes of window that can be live.
#[derive(Clone, Debug)]
pub(super) enum Motion {
    Rows(Grid),
    Times(TimeWindow),
}

/// All that the series of one live window, or of all the keys of one, have in common.
#[derive(Clone)]
pub(super) struct Spec<R> {
    pub rules: R,
    pub window: Window,
    pub motion: Motion,
    /// In nanoseconds.
    pub lateness: Option<i128>,
}

impl Motion {
    pub(super) fn new(window: &Window) -> Result<Self> {
        let needs_future = |option: &str| -> Result<Self> {
            refuse!(
                Value,
                "{option} needs future rows, which a live window has not seen; leave it out, or use an array"
            )
        };
        match window.shape()? {
            _ if window.center => needs_future("center"),
            _ if window.ties == Ties::Include => needs_future("ties=\"include\""),
            Shape::Rows(grid) if grid.shift > 0 => needs_future("a forward offset"),
            Shape::Times(ruler) if ruler.looks_ahead() => needs_future("a forward offset"),
            Shape::Rows(grid) => Ok(Self::Rows(grid)),
            Shape::Times(ruler) => Ok(Self::Times(ruler)),
            Shape::Bounds(_) => refuse!(
                Value,
                "explicit bounds describe a whole array; give a live window rows or a duration"
            ),
        }
    }

    /// The key of a row's time. Row windows have no use for one.
    #[inline(always)]
    pub(super) fn key(&self, time: Option<Time>) -> Result<Option<i128>> {
        match (self, time) {
            (Self::Rows(_), _) => Ok(None),
            (Self::Times(ruler), Some(time)) => ruler.ordinal(time).map(Some),
            (Self::Times(_), None) => {
                refuse!(Value, "missing time: a duration or span window needs the time of each row")
            }
        }
    }
}

impl<R: Rules> Spec<R> {
    pub(super) fn new<S: Statistic<Rules = R>>(statistic: S, window: Window) -> Result<Self> {
        Ok(Self {
            motion: Motion::new(&window)?,
            rules: S::rules(statistic, &window)?,
            window,
            lateness: None,
        })
    }

    /// Gives the window the zone `name` if it has calendar units and no zone, and says whether it did.
    pub(super) fn adopt_zone(&mut self, name: &str) -> Result<bool> {
        if self.window.zone.is_some() || !self.window.has_calendar_units() {
            return Ok(false);
        }
        let window = self.window.clone().tz(name)?;
        (self.motion, self.window) = (Motion::new(&window)?, window);
        Ok(true)
    }

    pub(super) fn allow_lateness(&mut self, lateness: Duration, started: bool) -> Result<()> {
        match (&self.motion, lateness.fixed_nanos()) {
            _ if started => refuse!(Value, "lateness must be set before the first row"),
            (Motion::Times(ruler), Some(nanos @ 0..)) if !ruler.is_span() => {
                self.lateness = Some(nanos)
            }
            (_, Some(0..)) => refuse!(
                Value,
                "lateness needs a duration window, but the window is {}",
                self.window
            ),
            _ => refuse!(
                Value,
                "lateness is {lateness}; use a fixed length that is not negative, such as 5s"
            ),
        }
        Ok(())
    }
}

//! What the single-statistic windows ask of their statistic, built in or the user's own.

use super::row::Row;
use crate::error::Result;
use crate::value::Time;
use crate::window::{Duration, TimeRange, Window};

/// What a live window can compute: a [`Stat`](crate::Stat), or any [`Aggregate`](crate::Aggregate).
/// No other type can implement it.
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
    type Windows: Windows<Self>;
    #[doc(hidden)]
    type Panes: Panes<Self>;
}

pub trait Sealed {}

/// A trailing window for each key. A window with no keys has one, which is empty.
pub trait Windows<S: Statistic>: Clone {
    fn new(statistic: S, window: Window, is_keyed: bool) -> Result<Self>;
    fn window(&self) -> &Window;
    fn lateness(self, lateness: Duration) -> Result<Self>;
    fn max_keys(self, max_keys: usize) -> Self;
    fn default_tz(&mut self, name: &str) -> Result<()>;

    fn push(&mut self, key: &[u8], row: Row<S::Value<'_>>) -> Result<S::Output>;
    /// Adds all of the rows, or none.
    fn push_all<'a>(
        &mut self,
        rows: impl Iterator<Item = (impl AsRef<[u8]>, Row<S::Value<'a>>)>,
    ) -> Result<Vec<S::Output>>
    where
        S: 'a;
    fn advance(&mut self, time: Time) -> Result<()>;
    /// The result at `time`, or else at the latest time of all keys.
    fn eval(&mut self, key: &[u8], time: Option<Time>) -> Result<S::Output>;

    fn contains(&self, key: &[u8]) -> bool;
    fn key_count(&self) -> usize;
    fn keys(&self) -> impl Iterator<Item = &[u8]>;
    fn rows_held(&self) -> usize;
}

/// What a hopping window keeps: panes where its statistic merges, and otherwise rows.
pub trait Panes<S: Statistic>: Clone {
    /// A row that has passed its checks.
    type Entry;
    /// A point that it can go back to.
    type Mark;

    fn new(statistic: S, window: &Window) -> Result<Self>;
    /// Starts empty. Rows merge into panes only if the windows' edges are `regular`.
    fn restart(&mut self, regular: bool);
    fn admit(&self, row: Row<S::Value<'_>>) -> Result<Self::Entry>;
    /// Adds the row of the given number. `pane` is the last time that its pane can hold.
    fn add(&mut self, entry: Self::Entry, row: i64, time: i128, pane: i128) -> Result<()>;
    /// Whether there are rows within `times`, which the window at `end` holds, and their result.
    fn result(&mut self, times: &TimeRange, end: i128) -> (bool, Result<S::Output>);
    fn empty_result(&self) -> S::Output;
    fn missing(&self) -> S::Output;

    /// How many panes or rows it holds, and the time of the last.
    fn held(&self) -> (usize, Option<i128>);
    fn has_panes(&self) -> bool;
    /// Drops those before `horizon`, but for the last.
    fn evict(&mut self, horizon: i128);
    fn mark(&self) -> Self::Mark;
    fn rewind(&mut self, mark: Self::Mark);
    /// Drops the totals that a failed call made, since the panes they cover may yet take rows.
    fn drop_cache(&mut self);
}

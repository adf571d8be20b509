//! The live window of one series.

use std::fmt;

use super::builtin::Rows;
use super::row::Row;
use super::statistic::{Statistic, Windows};
use crate::{Duration, Output, Result, Stat, Time, Window};

/// A trailing window that is fed a row at a time, and gives the bits that the array call gives.
///
/// Time: amortized O(1) a row, and O(log w) for order statistics. Space: the rows in the window. A
/// calendar window also keeps those that its left edge may still move back over, and a statistic
/// of all rows so far that merges keeps none.
///
/// ```
/// use twostack::live::{LiveWindow, Row};
/// use twostack::{Stat, Time, Value, Window};
///
/// let second = |count: i128| Time::Nanos(count * 1_000_000_000);
/// let mut peak = LiveWindow::new(Stat::max(), Window::duration("30s".parse()?)?)?;
/// peak.push(Row::new(80.0).at(second(0)))?;
/// assert_eq!(peak.push(Row::new(60.0).at(second(20)))?, Value::Float(80.0));
///
/// let mut restored = LiveWindow::from_bytes(&peak.to_bytes())?;
/// restored.advance(second(30))?;
/// assert_eq!(restored.eval()?, Value::Float(60.0));
/// # Ok::<(), twostack::Error>(())
/// ```
pub struct LiveWindow<S: Statistic = Stat>(pub(super) S::Windows);

impl<S: Statistic> LiveWindow<S> {
    /// An empty window. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window) -> Result<Self> {
        S::Windows::new(statistic, window, false).map(Self)
    }

    /// Accepts rows up to `lateness` behind the latest time. Each result is then that of the window
    /// at the latest time, which is not the array call's result for a late row. Results are as
    /// accurate, but their last bits may differ.
    pub fn lateness(self, lateness: Duration) -> Result<Self> {
        self.0.lateness(lateness).map(Self)
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        self.0.default_tz(name)
    }

    /// Adds a row, and gives its result.
    #[inline]
    pub fn push(&mut self, row: Row<S::Value<'_>>) -> Result<S::Output> {
        self.0.push(&[], row)
    }

    /// Adds all of the rows and gives their results, or adds none.
    pub fn push_all<'a>(
        &mut self,
        rows: impl IntoIterator<Item = Row<S::Value<'a>>>,
    ) -> Result<Vec<S::Output>>
    where
        S: 'a,
    {
        self.0.push_all(rows.into_iter().map(|row| ([], row)))
    }

    /// Lets time pass with no row, as though one had come at `time`. So `time` is refused if a row
    /// there would be, and later rows may come before it only by the [`lateness`](Self::lateness).
    pub fn advance(&mut self, time: Time) -> Result<()> {
        self.0.advance(time)
    }

    /// The result at the latest time. The current row of `zscore` and `rank` is the last one pushed.
    pub fn eval(&mut self) -> Result<S::Output> {
        self.0.eval(&[], None)
    }

    /// The window's definition.
    pub fn window(&self) -> &Window {
        self.0.window()
    }

    /// How many rows it has in memory.
    pub fn rows_held(&self) -> usize {
        self.0.rows_held()
    }
}

impl LiveWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.0.stat
    }

    /// Adds all of the rows and gives their results, or adds none. The bits are those of
    /// [`push`](Self::push).
    ///
    /// ```
    /// use twostack::live::{LiveWindow, Rows};
    /// use twostack::{Stat, Window};
    ///
    /// let mut sums = LiveWindow::new(Stat::sum(), Window::rows(2)?)?;
    /// sums.extend(&Rows::new(&[1.0, 2.0]))?;
    /// assert_eq!(sums.extend(&Rows::new(&[4.0, 8.0]))?.into_floats(), [6.0, 12.0]);
    /// # Ok::<(), twostack::Error>(())
    /// ```
    pub fn extend(&mut self, rows: &Rows<'_>) -> Result<Output> {
        self.0.extend(rows)
    }
}

impl<S: Statistic> Clone for LiveWindow<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Statistic> fmt::Debug for LiveWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LiveWindow({}; {} rows held)", self.window(), self.rows_held())
    }
}

//! The live window of one series.

use std::fmt;

use super::frame::Frame;
use super::rules::{Entry, Motion, Rules, Spec, Statistic};
use super::track::Track;
use super::{Row, attempt};
use crate::error::refuse;
use crate::{Duration, Result, Stat, Time, Window};

/// A trailing window that is fed a row at a time, and gives the bits that the array call gives.
///
/// Time: amortized O(1) a row, and O(log w) for order statistics. Space: the rows in the window. A
/// calendar window also keeps those that its left edge may still move back over.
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
pub struct LiveWindow<S: Statistic = Stat> {
    pub(super) spec: Spec<S::Rules>,
    pub(super) track: Track<S::Rules>,
}

impl<S: Statistic> LiveWindow<S> {
    /// An empty window. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window) -> Result<Self> {
        Ok(Self { spec: Spec::new(statistic, window)?, track: Track::new(Frame::new(0), None) })
    }

    /// Accepts rows up to `lateness` behind the latest time, in amortized O(log d) for a row that is
    /// d rows late. Each result is then that of the window at the latest time. It is as accurate as
    /// the array call's, but its last bits may differ.
    pub fn lateness(mut self, lateness: Duration) -> Result<Self> {
        self.spec.allow_lateness(lateness, self.track.clock.is_some())?;
        Ok(self)
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    #[doc(hidden)]
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        if self.track.clock.is_none() {
            self.spec.adopt_zone(name)?;
        }
        Ok(())
    }

    /// Adds a row, and gives its result.
    #[inline]
    pub fn push(&mut self, row: Row<S::Value<'_>>) -> Result<S::Output> {
        self.atomically(
            #[inline(always)]
            |this| this.step(row),
        )
    }

    /// Adds all of the rows and gives their results, or adds none.
    pub fn push_all<'a>(
        &mut self,
        rows: impl IntoIterator<Item = Row<S::Value<'a>>>,
    ) -> Result<Vec<S::Output>>
    where
        S: 'a,
    {
        let step =
            |this: &mut Self, (index, row)| this.step(row).map_err(|fault| fault.at_row(index));
        self.atomically(|this| rows.into_iter().enumerate().map(|row| step(this, row)).collect())
    }

    /// Lets time pass with no row, as though one had come at `time`. So `time` is refused if a row
    /// there would be, and later rows may come before it only by the [`lateness`](Self::lateness).
    pub fn advance(&mut self, time: Time) -> Result<()> {
        let Motion::Times(ruler) = &self.spec.motion else {
            refuse!(
                Value,
                "advance needs a duration or span window, but the window is {}",
                self.spec.window
            );
        };
        let key = ruler.ordinal(time)?;
        self.track.check(&self.spec, Some(key))?;
        self.atomically(|this| {
            this.track.advance(&this.spec, key);
            Ok(())
        })
    }

    /// The result at the latest time. The current row of `zscore` and `rank` is the last one pushed.
    pub fn eval(&mut self) -> Result<S::Output> {
        self.track.eval(&self.spec, self.track.clock)
    }

    /// The window's definition.
    pub fn window(&self) -> &Window {
        &self.spec.window
    }

    /// How many rows it has in memory.
    pub fn rows_held(&self) -> usize {
        self.track.frame.rows.held().count()
    }

    #[inline(always)]
    fn step(&mut self, row: Row<S::Value<'_>>) -> Result<S::Output> {
        self.step_with(
            row.time,
            #[inline(always)]
            |rules| S::admit(rules, row),
        )
    }

    #[inline(always)]
    pub(super) fn step_with(
        &mut self,
        time: Option<Time>,
        admit: impl FnOnce(&mut S::Rules) -> Result<Entry<S>>,
    ) -> Result<S::Output> {
        let key = self.spec.motion.key(time)?;
        self.track.check(&self.spec, key)?;
        let entry = admit(&mut self.spec.rules)?;
        self.track.push(&self.spec, entry, key)
    }

    #[inline(always)]
    pub(super) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (mark, seen) = (self.track.mark(), self.spec.rules.seen());
        let result = attempt(self, work, |this| {
            this.track.rewind(mark);
            this.spec.rules.set_seen(seen);
        })?;
        self.track.commit();
        Ok(result)
    }
}

impl LiveWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.spec.rules.stat
    }
}

impl<S: Statistic> Clone for LiveWindow<S> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), track: self.track.clone() }
    }
}

impl<S: Statistic> fmt::Debug for LiveWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LiveWindow({}; {} rows held)", self.spec.window, self.rows_held())
    }
}

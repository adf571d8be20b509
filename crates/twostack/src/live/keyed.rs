//! A live window for each key.

use std::fmt;

use super::builtin::Rows;
use super::row::Row;
use super::statistic::{Statistic, Windows};
use crate::{Duration, Output, Result, Stat, Time, Window};

/// A [`LiveWindow`](super::LiveWindow) for each key, with the bits of the array call's groups. For
/// several statistics or windows, a [`Stream`](super::Stream) keeps one copy of the rows.
///
/// Times need be sorted only within each key, and follow a stream's rules. A key of a time window
/// is *live* until the latest time of all the keys has left its rows behind, by a margin of the
/// most that any row has lagged that time. `argmin` and `argmax` keep a count of each freed key's
/// rows, since their results are row numbers.
///
/// ```
/// use twostack::live::{KeyedWindow, Row};
/// use twostack::{Stat, Time, Value, Window};
///
/// let minute = |count: i128| Time::Nanos(count * 60_000_000_000);
/// let mut spent = KeyedWindow::new(Stat::sum(), Window::duration("1h".parse()?)?)?;
/// spent.push(b"card 1", Row::new(20.0).at(minute(0)))?;
/// assert_eq!(spent.push(b"card 1", Row::new(5.0).at(minute(10)))?, Value::Float(25.0));
/// spent.push(b"card 2", Row::new(7.0).at(minute(90)))?;
/// assert_eq!(spent.len(), 1);
/// # Ok::<(), twostack::Error>(())
/// ```
pub struct KeyedWindow<S: Statistic = Stat>(pub(super) S::Windows);

impl<S: Statistic> KeyedWindow<S> {
    /// A window with no keys yet. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window) -> Result<Self> {
        S::Windows::new(statistic, window, true).map(Self)
    }

    /// Accepts rows up to `lateness` behind their key's latest time, as
    /// [`LiveWindow::lateness`](super::LiveWindow::lateness) does.
    pub fn lateness(self, lateness: Duration) -> Result<Self> {
        self.0.lateness(lateness).map(Self)
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        self.0.default_tz(name)
    }

    /// Refuses a key that is not live while this many are.
    pub fn max_keys(self, max_keys: usize) -> Self {
        Self(self.0.max_keys(max_keys))
    }

    /// Adds a row to the window of `key`, and gives its result.
    #[inline]
    pub fn push(&mut self, key: &[u8], row: Row<S::Value<'_>>) -> Result<S::Output> {
        self.0.push(key, row)
    }

    /// Adds all of the rows, each with its key, and gives their results, or adds none.
    pub fn push_all<'a, K: AsRef<[u8]>>(
        &mut self,
        rows: impl IntoIterator<Item = (K, Row<S::Value<'a>>)>,
    ) -> Result<Vec<S::Output>>
    where
        S: 'a,
    {
        self.0.push_all(rows.into_iter())
    }

    /// Lets time pass for every key, and frees those that it leaves behind.
    pub fn advance(&mut self, time: Time) -> Result<()> {
        self.0.advance(time)
    }

    /// The result for `key` at the latest time of all the keys. An unknown key's window is empty.
    ///
    /// It changes no later result. Without `lateness`, it takes amortized O(d) for a key whose rows
    /// come d of them behind that time.
    pub fn eval(&mut self, key: &[u8]) -> Result<S::Output> {
        self.0.eval(key, None)
    }

    /// The result for `key` at `time`, which no other key's times can change. A time before the
    /// key's latest row, less any lateness, is refused. A row window ignores it.
    pub fn eval_at(&mut self, key: &[u8], time: Time) -> Result<S::Output> {
        self.0.eval(key, Some(time))
    }

    /// Whether `key` is live.
    pub fn contains(&self, key: &[u8]) -> bool {
        self.0.contains(key)
    }

    /// The live keys, in no order.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys()
    }

    /// How many keys are live.
    pub fn len(&self) -> usize {
        self.0.key_count()
    }

    /// Whether no key is live.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The definition of each key's window.
    pub fn window(&self) -> &Window {
        self.0.window()
    }
}

impl KeyedWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.0.stat
    }

    /// Adds all of the rows, which must have [keys](Rows::by), and gives their results, or adds none.
    pub fn extend(&mut self, rows: &Rows<'_>) -> Result<Output> {
        self.0.extend(rows)
    }
}

impl<S: Statistic> Clone for KeyedWindow<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Statistic> fmt::Debug for KeyedWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyedWindow({}; {} keys)", self.window(), self.len())
    }
}

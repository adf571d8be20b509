//! A live window for each key.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;

use super::frame::Frame;
use super::rules::{Motion, Rules, Spec, Statistic};
use super::track::{Track, out_of_order};
use super::{Row, attempt};
use crate::error::refuse;
use crate::stat::sketch::hash_text;
use crate::{Duration, Result, Stat, Time, Window};

/// A [`LiveWindow`](super::LiveWindow) for each key, with the bits of the array call's groups.
///
/// Times need be sorted only within each key. A key of a time window is forgotten once the latest
/// time of all the keys has left its rows behind, by a margin of the most that any row has lagged
/// that time. A row that lags so far that it might have needed forgotten rows is refused.
/// `argmin` and `argmax` keep a count of each forgotten key's rows, since their results are row numbers.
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
pub struct KeyedWindow<S: Statistic = Stat> {
    pub(super) spec: Spec<S::Rules>,
    pub(super) tracks: HashMap<Arc<[u8]>, Track<S::Rules>>,
    pub(super) max_keys: usize,
    pub(super) past: Past,
    /// Each key of a time window once, under a time that is no later than its clock.
    pub(super) expiry: BinaryHeap<Reverse<(i128, Arc<[u8]>)>>,
}

/// What is known of all the keys together.
#[derive(Clone, Default)]
pub(super) struct Past {
    pub clock: Option<i128>,
    /// The most that a row has lagged the clock.
    pub lag: f64,
    /// For each [`bucket`], the latest time of a forgotten key.
    pub forgotten: BTreeMap<u16, i128>,
    /// How many rows each forgotten key had, if results are row numbers.
    pub counts: BTreeMap<Arc<[u8]>, i64>,
}

/// Snapshots depend on this.
fn bucket(key: &[u8]) -> u16 {
    (hash_text(key) % 4096) as u16
}

impl<S: Statistic> KeyedWindow<S> {
    /// A window with no keys yet. Options that need future rows are refused.
    pub fn new(statistic: S, window: Window) -> Result<Self> {
        Ok(Self::from_spec(Spec::new(statistic, window)?))
    }

    pub(super) fn from_spec(spec: Spec<S::Rules>) -> Self {
        Self {
            spec,
            tracks: HashMap::new(),
            max_keys: usize::MAX,
            past: Past::default(),
            expiry: BinaryHeap::new(),
        }
    }

    /// Accepts rows up to `lateness` behind their key's latest time, as
    /// [`LiveWindow::lateness`](super::LiveWindow::lateness) does.
    pub fn lateness(mut self, lateness: Duration) -> Result<Self> {
        self.spec.allow_lateness(lateness, self.past.clock.is_some())?;
        self.past.lag = (self.spec.lateness.unwrap_or(0) as f64).next_up();
        Ok(self)
    }

    /// Takes `name` as the zone of calendar units, unless the window has one or has seen a time.
    #[doc(hidden)]
    pub fn default_tz(&mut self, name: &str) -> Result<()> {
        if self.past.clock.is_none() {
            self.spec.adopt_zone(name)?;
        }
        Ok(())
    }

    /// Refuses a new key while there are this many.
    pub fn max_keys(self, max_keys: usize) -> Self {
        Self { max_keys, ..self }
    }

    /// Adds a row to the window of `key`, and gives its result.
    pub fn push(&mut self, key: &[u8], row: Row<S::Value<'_>>) -> Result<S::Output> {
        let time = self.spec.motion.key(row.time)?;
        let mut new = None;
        let track = match self.tracks.get_mut(key) {
            Some(track) => track,
            None => new.insert(self.new_track(key, time)?),
        };
        track.check(&self.spec, time)?;
        let (mark, seen) = (track.mark(), self.spec.rules.seen());
        let result = attempt(
            &mut (&mut self.spec, &mut *track),
            |(spec, track)| {
                S::admit(&mut spec.rules, row).and_then(|entry| track.push(spec, entry, time))
            },
            |(spec, track)| {
                track.rewind(mark);
                spec.rules.set_seen(seen);
            },
        )?;
        track.commit();
        if let Some(track) = new {
            self.past.counts.remove(key);
            self.insert(key.into(), track);
        }
        time.into_iter().for_each(|time| self.note(time));
        Ok(result)
    }

    /// Lets time pass for every key, and forgets those that it leaves behind.
    pub fn advance(&mut self, time: Time) -> Result<()> {
        let Some(time) = self.spec.motion.key(Some(time))? else {
            refuse!(
                Value,
                "advance needs a duration or span window, but the window is {}",
                self.spec.window
            );
        };
        self.note(time.max(self.past.clock.unwrap_or(time)));
        Ok(())
    }

    /// The result for `key` at the latest time of all the keys. An unknown key's window is empty.
    ///
    /// It changes no later result. Without `lateness`, it takes amortized O(d) for a key whose rows
    /// come d of them behind that time.
    pub fn eval(&mut self, key: &[u8]) -> Result<S::Output> {
        match self.tracks.get_mut(key) {
            Some(track) => track.eval(&self.spec, self.past.clock),
            None => Track::new(Frame::new(0), None).eval(&self.spec, None),
        }
    }

    /// Whether `key` has a window.
    pub fn contains(&self, key: &[u8]) -> bool {
        self.tracks.contains_key(key)
    }

    /// How many keys are not forgotten.
    pub fn len(&self) -> usize {
        self.tracks.len()
    }

    /// Whether there is no key.
    pub fn is_empty(&self) -> bool {
        self.tracks.is_empty()
    }

    /// The definition of each key's window.
    pub fn window(&self) -> &Window {
        &self.spec.window
    }

    pub(super) fn insert(&mut self, key: Arc<[u8]>, track: Track<S::Rules>) {
        self.expiry.extend(track.clock.map(|clock| Reverse((clock, key.clone()))));
        self.tracks.insert(key, track);
    }

    fn new_track(&mut self, key: &[u8], time: Option<i128>) -> Result<Track<S::Rules>> {
        let mut horizon = i128::MIN;
        if let (Motion::Times(ruler), Some(time), Some(clock)) =
            (&self.spec.motion, time, self.past.clock)
        {
            let earliest = ruler.earliest(&ruler.range(time));
            if self.past.forgotten.get(&bucket(key)).is_some_and(|&forgotten| forgotten >= earliest)
            {
                return Err(out_of_order(ruler, time, clock, self.spec.lateness));
            }
            horizon = self.horizon(clock.max(time));
        }
        // A key that this row is about to retire makes room for it.
        if self.tracks.len() >= self.max_keys && self.next_expired(horizon).is_none() {
            refuse!(
                TooManyKeys,
                "there are {} live keys, which is the limit; raise max_keys, or use a shorter window",
                self.tracks.len()
            );
        }
        Ok(Track::new(Frame::new(self.past.counts.get(key).copied().unwrap_or(0)), None))
    }

    /// The key that is first in `expiry`, and its clock, if that is before `horizon`.
    fn next_expired(&mut self, horizon: i128) -> Option<(i128, Arc<[u8]>)> {
        loop {
            let mut first = self.expiry.peek_mut().filter(|first| first.0.0 < horizon)?;
            let clock = self.tracks.get(&first.0.1)?.clock?;
            if clock < horizon {
                return Some((clock, first.0.1.clone()));
            }
            first.0.0 = clock;
        }
    }

    /// The earliest time that a row which lags `clock` no more than others have can reach.
    fn horizon(&self, clock: i128) -> i128 {
        match &self.spec.motion {
            Motion::Times(ruler) => {
                ruler.earliest(&ruler.range(ruler.before(clock, self.past.lag)))
            }
            Motion::Rows(_) => i128::MIN,
        }
    }

    /// Takes in a row's time, and forgets the keys that it leaves behind.
    fn note(&mut self, time: i128) {
        if let (Motion::Times(ruler), Some(clock)) =
            (&self.spec.motion, self.past.clock.filter(|&clock| clock >= time))
        {
            self.past.lag =
                self.past.lag.max(if time < clock { ruler.distance(time, clock) } else { 0.0 });
            return;
        }
        self.past.clock = Some(time);
        let horizon = self.horizon(time);
        while let Some((clock, key)) = self.next_expired(horizon) {
            self.expiry.pop();
            let count = self.tracks.remove(&key).map_or(0, |track| track.frame.end());
            let latest = self.past.forgotten.entry(bucket(&key)).or_insert(clock);
            *latest = clock.max(*latest);
            if self.spec.rules.gives_positions() {
                self.past.counts.insert(key, count);
            }
        }
        if self.tracks.capacity() > 8 * self.tracks.len() + 1024 {
            self.tracks.shrink_to(2 * self.tracks.len());
            self.expiry.shrink_to(2 * self.tracks.len());
        }
    }
}

impl KeyedWindow {
    /// The statistic that it computes.
    pub fn stat(&self) -> &Stat {
        &self.spec.rules.stat
    }
}

impl<S: Statistic> Clone for KeyedWindow<S> {
    fn clone(&self) -> Self {
        let Self { spec, tracks, max_keys, past, expiry } = self;
        Self {
            spec: spec.clone(),
            tracks: tracks.clone(),
            max_keys: *max_keys,
            past: past.clone(),
            expiry: expiry.clone(),
        }
    }
}

impl<S: Statistic> fmt::Debug for KeyedWindow<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KeyedWindow({}; {} keys)", self.spec.window, self.len())
    }
}

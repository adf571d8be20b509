//! Rows that are held until no earlier one can come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::guard::{AheadGuard, Verdict};
use super::snapshot::{self, v2};
use crate::error::{Result, refuse};
use crate::value::Time;
use crate::window::{Duration, Length};

/// Puts rows that are nearly in order into stable order of time. A row may carry anything.
///
/// It holds each row until a row has come that is later by the lateness, so what it gives can feed
/// any window, formula or interval. All rows share one clock.
///
/// Time: O(log n) a row, for n rows held. Space: the rows within the lateness.
///
/// ```
/// use twostack::live::Reorder;
/// use twostack::{Length, Time};
///
/// let mut rows = Reorder::new(Length::Span(5.0))?;
/// for (time, row) in [(12, "b"), (10, "a"), (16, "c")] {
///     rows.push(Time::Int(time), row)?;
/// }
/// assert_eq!((rows.pop(), rows.pop()), (Some("a"), None));
/// assert!(rows.push(Time::Int(9), "too late").is_err());
/// # Ok::<(), twostack::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Reorder<T> {
    lateness: Lateness,
    /// By the rank of the time, and then by arrival.
    rows: BTreeMap<(i128, u64), (Time, T)>,
    arrivals: u64,
    latest: Option<Time>,
    released: Option<Time>,
    guard: Option<AheadGuard>,
}

#[derive(Clone, Copy, Debug)]
enum Lateness {
    Nanos(i128),
    Number(f64),
}

/// The body of a snapshot.
#[derive(Serialize, Deserialize)]
struct Saved {
    times: Vec<SavedTime>,
    latest: Option<SavedTime>,
    released: Option<SavedTime>,
    guard: Option<v2::Guard>,
}

#[derive(Serialize, Deserialize)]
enum SavedTime {
    Nanos(i128),
    Int(i64),
    Float(f64),
}

impl<T> Reorder<T> {
    /// For rows up to `lateness` behind the latest one: a fixed duration, or a span of numeric times.
    pub fn new(lateness: Length) -> Result<Self> {
        let lateness = match lateness {
            Length::Duration(duration) => {
                Lateness::Nanos(super::keys::checked_lateness(duration, false)?)
            }
            Length::Span(span) if (0.0..f64::INFINITY).contains(&span) => Lateness::Number(span),
            _ => refuse!(Value, "lateness must be a duration, or a finite span from 0 up"),
        };
        let rows = BTreeMap::new();
        Ok(Self { lateness, rows, arrivals: 0, latest: None, released: None, guard: None })
    }

    /// Refuses a row that is far ahead, as [`Stream::max_ahead`](super::Stream::max_ahead) does.
    /// Without it, one stray time makes all later rows too late.
    pub fn max_ahead(self, max_ahead: Duration) -> Result<Self> {
        if let Lateness::Number(_) = self.lateness {
            refuse!(Value, "max_ahead needs rows with dates or timestamps");
        }
        Ok(Self { guard: Some(AheadGuard::new(max_ahead)?), ..self })
    }

    /// Holds a row, unless it is too late or too far ahead.
    pub fn push(&mut self, time: Time, row: T) -> Result<()> {
        self.check_kind(time)?;
        if let (Some(guard), Time::Nanos(nanos)) = (&mut self.guard, time)
            && guard.admit(nanos)? == Verdict::AfterStrays
        {
            (self.latest, self.released) = (None, None);
        }
        let latest = self.latest.filter(|&latest| rank(latest) > rank(time)).unwrap_or(time);
        let horizon = self.horizon(latest);
        let floor = self.released.filter(|&it| rank(it) > rank(horizon)).unwrap_or(horizon);
        if rank(time) < rank(floor) {
            refuse!(
                Value,
                "the time {time} is too late to be sorted into place, which needs {floor} or later; raise the lateness"
            );
        }
        self.latest = Some(latest);
        self.insert(time, row);
        Ok(())
    }

    /// The next row, if no earlier one can come.
    pub fn pop(&mut self) -> Option<T> {
        self.pop_until(Some(self.horizon(self.latest?)))
    }

    /// The next row, if its time is not after `limit`. Rows before it are refused from then on.
    pub fn pop_until(&mut self, limit: Option<Time>) -> Option<T> {
        let first = self.rows.first_entry()?;
        let is_due = limit.is_none_or(|limit| first.key().0 <= rank(limit));
        let (time, row) = is_due.then(|| first.remove())?;
        self.released = Some(time);
        Some(row)
    }

    /// The earliest time that a row may have once the stream has reached `now`.
    pub fn horizon(&self, now: Time) -> Time {
        match (now, self.lateness) {
            (Time::Nanos(time), Lateness::Nanos(by)) => Time::Nanos(time.saturating_sub(by)),
            (Time::Int(time), Lateness::Number(by)) => Time::Int(time.saturating_sub(by as i64)),
            // It is rounded down, so that a lateness of the rounded difference is enough.
            (Time::Float(time), Lateness::Number(by)) if by > 0.0 => {
                Time::Float((time - by.next_up()).next_down())
            }
            _ => now,
        }
    }

    /// The latest time of any row so far.
    pub fn latest(&self) -> Option<Time> {
        self.latest
    }

    /// The time of the last row that was popped.
    pub fn released(&self) -> Option<Time> {
        self.released
    }

    /// How many rows it holds.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether it holds no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The rows that it holds, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        self.rows.values().map(|(_, row)| row)
    }

    /// A snapshot of all but what the rows carry, which the caller saves from [`iter`](Self::iter).
    pub fn to_bytes(&self) -> Vec<u8> {
        let save = |time| match time {
            Time::Nanos(nanos) => SavedTime::Nanos(nanos),
            Time::Int(time) => SavedTime::Int(time),
            Time::Float(time) => SavedTime::Float(time),
        };
        snapshot::seal(
            snapshot::REORDER,
            &Saved {
                times: self.rows.values().map(|&(time, _)| save(time)).collect(),
                latest: self.latest.map(save),
                released: self.released.map(save),
                guard: self.guard.map(AheadGuard::save),
            },
        )
    }

    /// Carries on from a snapshot and its rows. The lateness and `max_ahead` stay its own.
    pub fn resume(mut self, bytes: &[u8], rows: impl IntoIterator<Item = T>) -> Result<Self> {
        let saved: Saved = snapshot::open(snapshot::REORDER, bytes)?;
        let load = |time| match time {
            SavedTime::Nanos(nanos) => Time::Nanos(nanos),
            SavedTime::Int(time) => Time::Int(time),
            SavedTime::Float(time) => Time::Float(time),
        };
        let (len, rows) = (saved.times.len(), Vec::from_iter(rows));
        if rows.len() != len {
            refuse!(Value, "the snapshot is of {len} rows, but {} were given", rows.len());
        }
        let rows = saved.times.into_iter().map(load).zip(rows);
        self = self.resume_at(saved.latest.map(load), saved.released.map(load), rows)?;
        if let (Some(guard), Some(saved)) = (&mut self.guard, saved.guard) {
            guard.resume(saved)?;
        }
        Ok(self)
    }

    /// Carries on from the given [`latest`](Self::latest) and [`released`](Self::released) times,
    /// and rows in their order.
    pub fn resume_at(
        mut self,
        latest: Option<Time>,
        released: Option<Time>,
        rows: impl IntoIterator<Item = (Time, T)>,
    ) -> Result<Self> {
        latest.into_iter().chain(released).try_for_each(|time| self.check_kind(time))?;
        (self.latest, self.released) = (latest, released);
        for (time, row) in rows {
            self.check_kind(time)?;
            self.insert(time, row);
        }
        if let (Some(guard), Some(Time::Nanos(latest))) = (&mut self.guard, latest) {
            guard.confirm(latest);
        }
        Ok(self)
    }

    fn insert(&mut self, time: Time, row: T) {
        self.rows.insert((rank(time), self.arrivals), (time, row));
        self.arrivals += 1;
    }

    fn check_kind(&self, time: Time) -> Result<()> {
        let is_like = |other: Time| std::mem::discriminant(&time) == std::mem::discriminant(&other);
        match (time, self.lateness) {
            (Time::Float(number), _) if !number.is_finite() => {
                refuse!(Value, "the time is {time}; it must be finite")
            }
            (Time::Nanos(_), Lateness::Nanos(_)) => Ok(()),
            (Time::Int(_) | Time::Float(_), Lateness::Number(_))
                if self.latest.is_none_or(is_like) =>
            {
                Ok(())
            }
            _ => refuse!(
                Type,
                "the time {time} is of another kind than the lateness or the earlier times; give all one kind"
            ),
        }
    }
}

/// An integer that sorts as times of one kind do.
fn rank(time: Time) -> i128 {
    match time {
        Time::Nanos(nanos) => nanos,
        Time::Int(time) => time.into(),
        Time::Float(time) if time < 0.0 => -i128::from(time.abs().to_bits()),
        Time::Float(time) => time.abs().to_bits().into(),
    }
}

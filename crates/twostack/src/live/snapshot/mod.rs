//! Snapshots of live, keyed and hopping windows.
//!
//! A snapshot holds a definition, a position and rows or panes, and no cache. Restoring checks
//! every invariant that the windows rely on, so no snapshot can make one panic.

mod codec;
mod definition;
mod format;

use self::codec::{Decode, Encode, Plain, Reader, Writer};
use self::format::{Body, Item, Series, Snapshot, corrupt, ensure};
use super::frame::Frame;
use super::hop_store::Store;
use super::hopping::Cursor;
use super::rules::{Motion, Rules, Spec, Statistic};
use super::track::Track;
use super::{Every, HoppingWindow, KeyedWindow, LiveWindow};
use crate::error::error;
use crate::window::LONGEST;
use crate::{Aggregate, Duration, Error, Result};

/// More rows than any window has seen.
const MOST_ROWS: u64 = 1 << 52;

macro_rules! snapshots {
    ($($window:ident),+) => {$(
        impl $window {
            /// A snapshot, which every later release can restore.
            pub fn to_bytes(&self) -> Vec<u8> {
                save(&self.spec, &mut Plain, |codec| self.save(codec))
            }

            /// Restores a snapshot. One that is truncated, corrupt or from a later release is refused.
            pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
                load(bytes, &mut Plain, Self::load)
            }
        }

        impl<A: Aggregate> $window<A> {
            /// A snapshot, with the aggregate's states as `encode` writes them.
            pub fn to_bytes_with(&self, encode: impl FnMut(&A::State) -> Vec<u8>) -> Vec<u8> {
                save(&self.spec, &mut Writer(encode), |codec| self.save(codec))
            }

            /// Restores a snapshot of `aggregate`, with its states as `decode` reads them.
            pub fn from_bytes_with(aggregate: A, bytes: &[u8], decode: impl FnMut(&[u8]) -> Option<A::State>) -> Result<Self> {
                load(bytes, &mut Reader(Some(aggregate), decode), Self::load)
            }
        }
    )+};
}

snapshots!(LiveWindow, KeyedWindow, HoppingWindow);

fn save<R: Rules, C: Encode<R>>(
    spec: &Spec<R>,
    codec: &mut C,
    body: impl FnOnce(&mut C) -> Body,
) -> Vec<u8> {
    let (stat, window) = (codec.stat(&spec.rules), definition::save(&spec.window));
    Snapshot { stat, window, lateness: spec.lateness, body: body(codec) }.encode()
}

fn load<R: Rules, C: Decode<R>, W>(
    bytes: &[u8],
    codec: &mut C,
    body: impl FnOnce(Spec<R>, Body, &mut C) -> Result<W>,
) -> Result<W> {
    let snapshot = Snapshot::decode(bytes)?;
    let mut spec = codec.spec(snapshot.stat, definition::load(&snapshot.window)?)?;
    if let Some(lateness) = snapshot.lateness {
        spec.allow_lateness(Duration::from_nanos(lateness), false).map_err(corrupt)?;
    }
    body(spec, snapshot.body, codec)
}

fn wrong_kind(body: &Body, wanted: &str) -> Error {
    let found = match body {
        Body::Live(_) => "live",
        Body::Keyed(_) => "keyed",
        Body::Hopping(_) => "hopping",
    };
    error!(
        Value,
        "the snapshot is of a {found} window, not a {wanted} one; restore it as what it is"
    )
}

fn save_frame<T>(frame: &Frame<T>, clock: Option<i128>, item: impl FnMut(&T) -> Item) -> Series {
    let (start, times) = (frame.rows.held().start as u64, frame.keys.iter().copied().collect());
    Series { start, items: frame.rows.iter().map(item).collect(), times, clock }
}

fn load_frame<T>(
    series: Series,
    timed: bool,
    mut item: impl FnMut(Item) -> Result<T>,
) -> Result<Frame<T>> {
    ensure(series.start < MOST_ROWS, "its position is out of range")?;
    ensure(
        series.times.len() == if timed { series.items.len() } else { 0 },
        "its rows and times differ in number",
    )?;
    let (mut frame, mut times) = (Frame::new(series.start as i64), series.times.into_iter());
    for saved in series.items {
        frame.push(item(saved)?, times.next());
    }
    Ok(frame)
}

/// Fails unless each of `keys` is the key of a time that the window takes.
fn check_keys<'a>(motion: &Motion, keys: impl IntoIterator<Item = &'a i128>) -> Result<()> {
    let is_key = |&key: &i128| match motion {
        Motion::Times(ruler) => {
            key.unsigned_abs() < LONGEST as u128 && ruler.ordinal(ruler.time(key)) == Ok(key)
        }
        Motion::Rows(_) => false,
    };
    ensure(keys.into_iter().all(is_key), "a time is out of range")
}

fn load_track<R: Rules>(
    spec: &Spec<R>,
    series: Series,
    codec: &mut impl Decode<R>,
) -> Result<Track<R>> {
    let (clock, times) = (series.clock, &series.times);
    check_keys(&spec.motion, times.iter().chain(&clock))?;
    ensure(
        times.iter().max() <= clock.as_ref() && (spec.lateness.is_some() || times.is_sorted()),
        "its times are out of order",
    )?;
    Ok(Track::new(
        load_frame(series, spec.window.needs_times(), |item| codec.entry(&spec.rules, item))?,
        clock,
    ))
}

impl<S: Statistic> LiveWindow<S> {
    fn save(&self, codec: &mut impl Encode<S::Rules>) -> Body {
        Body::Live(save_frame(&self.track.frame, self.track.clock, |entry| codec.entry(entry)))
    }

    fn load(spec: Spec<S::Rules>, body: Body, codec: &mut impl Decode<S::Rules>) -> Result<Self> {
        let Body::Live(series) = body else { return Err(wrong_kind(&body, "live")) };
        Ok(Self { track: load_track(&spec, series, codec)?, spec })
    }
}

impl<S: Statistic> KeyedWindow<S> {
    fn save(&self, codec: &mut impl Encode<S::Rules>) -> Body {
        let mut tracks: Vec<_> = self.tracks.iter().collect();
        tracks.sort_unstable_by_key(|&(key, _)| key);
        let mut series = |track: &Track<S::Rules>| {
            save_frame(&track.frame, track.clock, |entry| codec.entry(entry))
        };
        Body::Keyed(format::Keyed {
            series: tracks.into_iter().map(|(key, track)| (key.to_vec(), series(track))).collect(),
            max_keys: self.max_keys as u64,
            clock: self.past.clock,
            lag: self.past.lag,
            forgotten: self.past.forgotten.iter().map(|(&bucket, &time)| (bucket, time)).collect(),
            counts: self
                .past
                .counts
                .iter()
                .map(|(key, &count)| (key.to_vec(), count as u64))
                .collect(),
        })
    }

    fn load(spec: Spec<S::Rules>, body: Body, codec: &mut impl Decode<S::Rules>) -> Result<Self> {
        let Body::Keyed(saved) = body else { return Err(wrong_kind(&body, "keyed")) };
        check_keys(&spec.motion, &saved.clock)?;
        ensure(
            saved.lag >= 0.0 && saved.counts.iter().all(|&(_, count)| count < MOST_ROWS),
            "a count is out of range",
        )?;
        ensure(saved.series.is_sorted_by(|a, b| a.0 < b.0), "its keys are out of order")?;
        let mut keyed =
            Self::from_spec(spec).max_keys(saved.max_keys.try_into().unwrap_or(usize::MAX));
        (keyed.past.clock, keyed.past.lag) = (saved.clock, saved.lag);
        keyed.past.forgotten = saved.forgotten.into_iter().collect();
        keyed.past.counts =
            saved.counts.into_iter().map(|(key, count)| (key.into(), count as i64)).collect();
        for (key, series) in saved.series {
            ensure(series.clock <= saved.clock, "a key is ahead of the clock")?;
            keyed.insert(key.into(), load_track(&keyed.spec, series, codec)?);
        }
        Ok(keyed)
    }
}

impl<S: Statistic> HoppingWindow<S> {
    fn save(&self, codec: &mut impl Encode<S::Rules>) -> Body {
        let Cursor { rows, floor, next, was_full } = self.cursor;
        let (series, current) = match &self.store {
            Store::Panes(panes) => (
                save_frame(&panes.frame, floor, |pane| codec.pane(&self.spec.rules, pane)),
                panes.current.as_ref().map(|entry| codec.entry(entry)),
            ),
            Store::Rows(frame, _) => (save_frame(frame, floor, |entry| codec.entry(entry)), None),
        };
        let every = definition::save_length(&self.every.extent());
        Body::Hopping(format::Hopping {
            every,
            series,
            current,
            rows: rows as u64,
            next_end: next,
            was_full,
        })
    }

    fn load(spec: Spec<S::Rules>, body: Body, codec: &mut impl Decode<S::Rules>) -> Result<Self> {
        let Body::Hopping(saved) = body else { return Err(wrong_kind(&body, "hopping")) };
        let every = Every::length_of(&definition::load_length(&saved.every)?);
        let mut hopping = every.and_then(|every| Self::from_spec(spec, every)).map_err(corrupt)?;
        let (floor, next, series) = (saved.series.clock, saved.next_end, saved.series);
        let in_range = series
            .times
            .iter()
            .chain(&floor)
            .chain(&next)
            .all(|key| key.unsigned_abs() < 4 * LONGEST as u128);
        ensure(in_range && saved.rows < MOST_ROWS, "a time or a count is out of range")?;
        // Every end before the floor has been reported, and every row to come sorts after those held.
        let next_is_due = next.is_none_or(|next| {
            floor.is_some_and(|floor| hopping.end_at_or_after(floor - 1) <= next)
        });
        let newest = floor.map(|floor| {
            if matches!(hopping.store, Store::Panes(_)) { hopping.pane_key(floor) } else { floor }
        });
        ensure(
            series.times.is_sorted() && series.times.last() <= newest.as_ref() && next_is_due,
            "its times are out of order",
        )?;
        if !hopping.spec.window.needs_times() {
            // A row window's count of rows fixes the rest of its position.
            let last =
                (saved.rows > 0).then(|| i128::from(hopping.spec.window.first_row + saved.rows));
            ensure(
                (floor, next) == (last, last.map(|last| hopping.end_at_or_after(last + 1))),
                "its position does not match its count of rows",
            )?;
        }
        hopping.cursor = Cursor { rows: saved.rows as i64, floor, next, was_full: saved.was_full };

        let (rules, mut rows_left) = (&hopping.spec.rules, saved.rows);
        match &mut hopping.store {
            Store::Rows(frame, _) => {
                *frame = load_frame(series, true, |item| codec.entry(rules, item))?
            }
            Store::Panes(panes) => {
                panes.current = saved.current.map(|item| codec.entry(rules, item)).transpose()?;
                panes.frame = load_frame(series, true, |item| {
                    let (pane, rows) = codec.pane(rules, item)?;
                    rows_left = rows_left
                        .checked_sub(rows)
                        .ok_or_else(|| corrupt("its panes hold more rows than it has seen"))?;
                    Ok(pane)
                })?;
            }
        }
        Ok(hopping)
    }
}

//! Steps on a wall clock.

use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use super::duration::{DAY, Duration, LONGEST, SECOND};
use crate::Result;
use crate::error::refuse;
use crate::value::utc;

/// The Gregorian calendar repeats after 400 years, and so do a zone's rules near either end of it.
const CYCLE_DAYS: i128 = 146_097;

/// Whether the instant `nanos` is within the years -9999 to 9999 in some zone.
pub(super) fn is_in_calendar(nanos: i128) -> bool {
    // Nearly every time is within 7,000 years of the epoch, which is quicker to tell.
    nanos.unsigned_abs() < 7000 * 365 * DAY as u128
        || [-DAY, DAY].iter().any(|&offset| utc(nanos.saturating_add(offset)).is_some())
}

/// The instant `nanos` as jiff takes it, and how many cycles it was moved back to get there. jiff's
/// instants end more than a day short of either end of the calendar.
fn inland(nanos: i128) -> Option<(Timestamp, i128)> {
    let cycles = if nanos.abs() > 7000 * 365 * DAY { nanos.signum() } else { 0 };
    let nanos = nanos - cycles * CYCLE_DAYS * DAY;
    let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
    Some((Timestamp::new(seconds, nanos.rem_euclid(SECOND) as i32).ok()?, cycles))
}

/// A time zone, under the name it was given.
#[derive(Clone, Debug)]
pub(crate) struct Zone {
    name: Box<str>,
    pub(super) rules: TimeZone,
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Zone {
    pub(super) fn new(name: &str) -> Result<Self> {
        let rules = match name.strip_prefix("UTC").unwrap_or(name) {
            "" | "Z" if !name.is_empty() => Ok(TimeZone::UTC),
            offset if offset.starts_with(['+', '-']) => {
                jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(offset)
            }
            _ => TimeZone::get(name),
        };
        match rules {
            Ok(rules) if !rules.is_unknown() => Ok(Self { name: name.into(), rules }),
            _ => refuse!(
                Value,
                "unknown time zone {name:?}; use an IANA name such as \"Europe/Paris\""
            ),
        }
    }

    pub(super) fn utc() -> Self {
        Self { name: "UTC".into(), rules: TimeZone::UTC }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The most that the clock has ever been moved at once, in nanoseconds.
    pub(super) fn largest_change(&self) -> i128 {
        i128::from(self.changes().max().unwrap_or(0)) * SECOND
    }

    /// Whether the clock has never been moved.
    pub(super) fn is_steady(&self) -> bool {
        self.changes().all(|size| size == 0)
    }

    /// The size of each move of the clock, in seconds.
    fn changes(&self) -> impl Iterator<Item = i32> {
        // The rules repeat for ever; the year 2100 is past the last one that differs.
        let changes = self
            .rules
            .following(Timestamp::MIN)
            .take_while(|t| t.timestamp().as_second() < 4_102_444_800);
        let mut offset = self.rules.to_offset(Timestamp::MIN);
        let size = move |new: Offset| {
            (new.seconds() - std::mem::replace(&mut offset, new).seconds()).abs()
        };
        changes.map(|change| change.offset()).map(size)
    }

    /// The instant `by` after `nanos`: months and days on the wall clock, then the fixed part.
    ///
    /// The day of the month is clamped. A wall time that is ambiguous or skipped takes the offset in
    /// force before the change. A step off the end of the calendar lands beyond every time.
    pub(super) fn step(&self, nanos: i128, by: Duration) -> i128 {
        if by.months == 0 && by.days == 0 {
            return nanos + by.nanos;
        }
        let on_wall = || {
            let (instant, cycles) = inland(nanos)?;
            let wall = self.rules.to_datetime(instant);
            let year = i128::from(wall.year()) + 400 * cycles;
            let months = year * 12 + i128::from(wall.month()) - 1 + by.months;
            let (cycles, months) = (months.div_euclid(4800), months.rem_euclid(4800));
            let month = civil::Date::new((months / 12) as i16, (months % 12) as i8 + 1, 1).ok()?;
            let date = month.with().day(wall.day().min(month.days_in_month())).build().ok()?;
            let in_cycle = Offset::UTC.to_timestamp(date.to_datetime(wall.time())).ok()?;
            // The wall time that the step lands on, counted as if the zone were UTC.
            let (landing, cycles) =
                inland(in_cycle.as_nanosecond() + (cycles * CYCLE_DAYS + by.days) * DAY)?;
            let landing = self.rules.to_ambiguous_timestamp(Offset::UTC.to_datetime(landing));
            Some(landing.compatible().ok()?.as_nanosecond() + cycles * CYCLE_DAYS * DAY)
        };
        on_wall().unwrap_or(by.nominal_nanos().signum() * LONGEST) + by.nanos
    }
}

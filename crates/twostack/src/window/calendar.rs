//! Steps on a wall clock.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};

use super::duration::{DAY, Duration, LONGEST, SECOND};
use crate::Result;
use crate::error::refuse;

/// The instant `nanos` after the epoch, if it is within the years -9999 to 9999.
pub(crate) fn timestamp(nanos: i128) -> Option<Timestamp> {
    let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
    Timestamp::new(seconds, nanos.rem_euclid(SECOND) as i32).ok()
}

/// A time zone, under the name it was given.
#[derive(Clone, Debug)]
pub(crate) struct Zone {
    name: Box<str>,
    rules: TimeZone,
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
            let wall = self.rules.to_datetime(timestamp(nanos)?);
            let months = i128::from(wall.year()) * 12 + i128::from(wall.month()) - 1 + by.months;
            let month = civil::Date::new(
                months.div_euclid(12).try_into().ok()?,
                months.rem_euclid(12) as i8 + 1,
                1,
            )
            .ok()?;
            let days = by.days + i128::from(wall.day().min(month.days_in_month()) - 1);
            let date = month
                .checked_add(SignedDuration::from_secs((days * (DAY / SECOND)).try_into().ok()?))
                .ok()?;
            Some(
                self.rules
                    .to_ambiguous_timestamp(date.to_datetime(wall.time()))
                    .compatible()
                    .ok()?
                    .as_nanosecond(),
            )
        };
        on_wall().unwrap_or(by.nominal_nanos().signum() * LONGEST) + by.nanos
    }
}

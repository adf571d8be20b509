//! Reading times, and settling from the file the order of its dates and the unit of its counts.

use std::ops::{ControlFlow, Range};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};
use serde::{Deserialize, Serialize};

use super::Settled;
use super::repeats::{Change, Repeats};
use crate::engine::Lateness;
use crate::error::{Error, Result, quoted, tell};
use crate::input::Input;
use crate::job::Job;
use crate::parse::number;
use crate::parse::time::{self, Clock, DAY, LastMinute, Order, SECOND};
use crate::record::Record;

/// The day number that spreadsheets give 1 January 1970.
const SPREADSHEET_EPOCH: i128 = 25_569;

#[derive(Clone, Debug)]
pub enum TimeFormat {
    Ordered(Order),
    /// A count since 1970 of this many nanoseconds.
    Epoch(i128),
    Spreadsheet,
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        Ok(match text {
            "dmy" => Self::Ordered(Order::DayFirst),
            "mdy" => Self::Ordered(Order::MonthFirst),
            "s" => Self::Epoch(SECOND),
            "ms" => Self::Epoch(1_000_000),
            "us" => Self::Epoch(1_000),
            "ns" => Self::Epoch(1),
            "excel" => Self::Spreadsheet,
            _ if text.contains('%') => Self::Pattern(text.into()),
            _ => return Err("use dmy, mdy, s, ms, us, ns, excel or a pattern such as '%d %b %Y'"),
        })
    }
}

/// What times that are bare numbers stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Count {
    /// A count since 1970 of this many nanoseconds.
    Epoch(i128),
    /// Seconds since some start.
    Elapsed,
    /// `20250313` or `20250313100000`.
    Digits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Habits {
    order: Settled<Order>,
    count: Settled<Count>,
    pub zoned: Option<bool>,
    /// The latest time of any row, kept for times of arrival and under `--tz`.
    last: Option<i128>,
    pub repeats: Repeats,
}

impl Habits {
    pub fn next_file(&mut self) {
        self.order.next_file();
        self.count.next_file();
    }

    /// The time of arrival, which does not go back when the system's clock does.
    pub fn now(&mut self) -> i128 {
        let now = Timestamp::now().as_nanosecond();
        *self.last.insert(self.last.map_or(now, |last| now.max(last + 1)))
    }
}

pub struct Times<'a> {
    format: Option<&'a TimeFormat>,
    zone: Option<TimeZone>,
    lateness: Option<i128>,
    /// Times that are known to be far from any repeated hour.
    calm: Range<i128>,
    /// The change of the clocks that the last time read is just before, if it is in the first pass.
    near: Option<Change>,
    minute: LastMinute,
}

impl<'a> Times<'a> {
    pub fn new(job: &'a Job) -> Result<Self> {
        let zone = job.args.tz.as_deref().map(TimeZone::get).transpose().map_err(Error::usage)?;
        let lateness =
            if let Some(Lateness::Nanos(nanos)) = job.lateness { Some(nanos) } else { None };
        Ok(Self {
            format: job.args.time_format.as_ref(),
            zone,
            lateness,
            calm: 0..0,
            near: None,
            minute: LastMinute::default(),
        })
    }

    /// Nanoseconds since 1970. Under `--tz`, [`Self::settle`] has the last word.
    #[inline]
    pub fn read(
        &mut self,
        record: &Record,
        column: usize,
        input: &mut Input,
        habits: &mut Habits,
    ) -> Result<i128> {
        let text = record.get(column).0.trim_ascii();
        let count = |unit| time::parse_count(text, unit);
        let clock = match self.format {
            Some(TimeFormat::Ordered(order)) => time::parse(text, *order, true),
            Some(TimeFormat::Epoch(unit)) => count(*unit).map(|nanos| Clock { nanos, zoned: true }),
            // A fraction of a day is good to about a microsecond, so round it to milliseconds.
            Some(TimeFormat::Spreadsheet) => count(DAY / 1_000_000)
                .and_then(|millis| {
                    (millis - SPREADSHEET_EPOCH * DAY / 1_000_000).checked_mul(1_000_000)
                })
                .map(|nanos| Clock { nanos, zoned: false }),
            Some(TimeFormat::Pattern(pattern)) => {
                let clock = time::parse_pattern(text, pattern);
                Some(clock.map_err(|cause| {
                    Error::row(format_args!("{} does not fit --time-format: {cause}", quoted(text)))
                })?)
            }
            None if matches!(text, [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', _, b'-' | b'/', ..]) => {
                self.minute.parse(text)
            }
            None => match count(1) {
                Some(size) => read_count(text, size, &mut habits.count)?,
                None => read_date(text, column, input, &mut habits.order)?,
            },
        };
        // From the year 0 to the year 9999.
        let in_range = |clock: &Clock| (-719_528 * DAY..2_932_895 * DAY).contains(&clock.nanos);
        let clock = clock.filter(in_range).ok_or_else(|| not_a_time(text))?;
        Ok(match &self.zone {
            Some(zone) if !clock.zoned => {
                let early = earliest_in_zone(text, clock.nanos, zone)?;
                self.near = None;
                if !self.calm.contains(&early) {
                    let change = Change::after(early, zone);
                    self.near = change.filter(|change| change.approach().contains(&early));
                    let next = change.map_or(i128::MAX, |change| change.approach().start);
                    self.calm = early..next.min(early + DAY);
                    if self.near.is_none() {
                        habits.repeats.reach(early);
                    }
                }
                early
            }
            Some(_) => {
                self.near = None;
                clock.nanos
            }
            None if *habits.zoned.get_or_insert(clock.zoned) == clock.zoned => clock.nanos,
            None => {
                return Err(Error::row(format_args!(
                    "{} {} offset from UTC, unlike the times before it; name the zone of times \
                     without one with --tz",
                    quoted(text),
                    if clock.zoned { "has an" } else { "has no" },
                )));
            }
        })
    }

    #[inline]
    pub fn has_zone(&self) -> bool {
        self.zone.is_some()
    }

    /// The time just read, moved to the second pass through a repeated hour if it belongs there.
    pub fn settle(&mut self, mut time: i128, key: &[u8], habits: &mut Habits) -> i128 {
        if let Some(change) = self.near.take() {
            let oldest = self.lateness.map(|by| habits.last.unwrap_or(time).saturating_sub(by));
            time = habits.repeats.place(change, key, time, oldest);
        }
        habits.last = habits.last.max(Some(time));
        time
    }
}

/// The first moment at which the clocks of `zone` show `wall`.
fn earliest_in_zone(text: &[u8], wall: i128, zone: &TimeZone) -> Result<i128> {
    let civil = time::to_civil(wall).ok_or_else(|| not_a_time(text))?;
    match zone.to_ambiguous_timestamp(civil).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            Ok(wall - i128::from(offset.seconds()) * SECOND)
        }
        AmbiguousOffset::Gap { .. } => Err(Error::row(format_args!(
            "{} is a time that the clocks of --tz skipped; check the zone",
            quoted(text)
        ))),
    }
}

#[inline]
fn read_date(
    text: &[u8],
    column: usize,
    input: &mut Input,
    order: &mut Settled<Order>,
) -> Result<Option<Clock>> {
    if let Some(order) = order.here {
        return Ok(time::parse(text, order, false));
    }
    let day_first = time::parse(text, Order::DayFirst, false);
    if day_first == time::parse(text, Order::MonthFirst, false) {
        return Ok(day_first);
    }
    let mut found = time::proven_order(text);
    if found.is_none() {
        input.look_ahead(true, |record| {
            found = time::proven_order(record.get(column).0.trim_ascii());
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
    }
    let found = found.or(order.before).ok_or_else(|| {
        Error::input(format_args!(
            "{} could have the day or the month first, and the input does not settle it; use \
             --time-format dmy or --time-format mdy",
            quoted(text)
        ))
    })?;
    Ok(time::parse(text, *order.here.insert(found), false))
}

/// Reads a bare number, whose whole part is about `size`.
#[inline]
fn read_count(text: &[u8], size: i128, count: &mut Settled<Count>) -> Result<Option<Clock>> {
    // Each unit has the sizes that are the years 1973 to 5138 in it.
    let by_size = match size.unsigned_abs() {
        ..100_000_000 => Count::Elapsed,
        100_000_000..100_000_000_000 => Count::Epoch(SECOND),
        100_000_000_000..100_000_000_000_000 => Count::Epoch(1_000_000),
        100_000_000_000_000..100_000_000_000_000_000 => Count::Epoch(1_000),
        _ => Count::Epoch(1),
    };
    let digits = || {
        let (date, clock) = text.split_at_checked(8).filter(|_| matches!(text.len(), 8 | 14))?;
        let text = if clock.is_empty() { date.to_vec() } else { [date, clock].join(&b'T') };
        time::parse(&text, Order::DayFirst, false)
    };
    let here = match count.here {
        Some(here) => here,
        None if matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..]) && digits().is_some() => {
            Count::Digits
        }
        None if count.before == Some(by_size) => by_size,
        None if by_size != Count::Elapsed => {
            tell_if_compact_date(text, by_size);
            by_size
        }
        None if (20_000..80_000).contains(&size) => {
            return Err(Error::input(format_args!(
                "{} could be a spreadsheet's date or a count of seconds; use --time-format excel, \
                 or --time-format s (or ms, us, ns)",
                quoted(text)
            )));
        }
        None => {
            tell(
                "the times are small numbers, read as seconds; --time-format ms, us or ns says otherwise",
            );
            by_size
        }
    };
    let unit = match *count.here.insert(here) {
        Count::Digits => return Ok(digits()),
        Count::Elapsed => SECOND,
        Count::Epoch(unit) if here == by_size => unit,
        Count::Epoch(_) => {
            return Err(Error::row(format_args!(
                "{} seems to be in another unit than the times before it; correct it, or use \
                 --time-format s (or ms, us, ns)",
                quoted(text)
            )));
        }
    };
    Ok(time::parse_count(text, unit).map(|nanos| Clock { nanos, zoned: true }))
}

/// Tells of a count since 1970 that is also a date and a time of day with nothing between.
#[cold]
fn tell_if_compact_date(text: &[u8], count: Count) {
    let has_century = text.starts_with(b"19") || text.starts_with(b"20");
    let fits = |pattern: &&str| time::parse_pattern(text, pattern).is_ok();
    let patterns: &[&str] = match (text.len(), has_century) {
        (10, true) => &["%Y%m%d%H"],
        (12, true) => &["%Y%m%d%H%M", "%y%m%d%H%M%S"],
        (12, false) => &["%y%m%d%H%M%S"],
        (17, true) => &["%Y%m%d%H%M%S%3f"],
        (16.., true) if text.get(14) == Some(&b'.') => &["%Y%m%d%H%M%S%.f"],
        // Ten digits that start with a 1 are far more likely to be seconds.
        (10, false) if text.starts_with(b"2") => &["%y%m%d%H%M"],
        _ => &[],
    };
    let (name, unit) = match count {
        Count::Epoch(SECOND) => ("seconds", "s"),
        Count::Epoch(1_000_000) => ("milliseconds", "ms"),
        Count::Epoch(1_000) => ("microseconds", "us"),
        _ => ("nanoseconds", "ns"),
    };
    if let Some(pattern) = patterns.iter().copied().find(fits) {
        tell(format_args!(
            "{} is read as {name} since 1970, but could be a date and time; --time-format \
             '{pattern}' reads it as that, and --time-format {unit} as it is read now",
            quoted(text)
        ));
    }
}

#[cold]
fn not_a_time(text: &[u8]) -> Error {
    let cause = if number::is_missing(text) {
        "is not a time, and every row needs one; fill it in"
    } else if time::proven_order(text).is_some() {
        "has its day and month in another order than the input is being read in; correct it, or \
         use --time-format dmy or mdy"
    } else {
        "is not a time in a known form; correct it, or describe it with --time-format"
    };
    Error::row(format_args!("{} {cause}", quoted(text)))
}

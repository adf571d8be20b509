//! Reading the time of a row.

use std::mem;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::repeats::{Change, Repeats};
use crate::detect::times::{self as detect, Count};
use crate::detect::{LookAhead, Settled};
use crate::error::{Error, Result, quoted};
use crate::parse::number;
use crate::parse::pattern::{Pattern, TimeFormat};
use crate::parse::time::{self, Clock, DAY, LastMinute, Order, SECOND};
use crate::record::Record;

/// The day number that spreadsheets give 1 January 1970.
const SPREADSHEET_EPOCH: i128 = 25_569;
/// From the start of the year 0 to the end of the year 9999.
const CALENDAR: Range<i128> = -719_528 * DAY..2_932_897 * DAY;
const LEAP_YEAR: i16 = 2000;

#[derive(Clone, Debug, Default)]
pub struct TimeOptions {
    /// The columns that together hold the time of a row.
    pub columns: Vec<usize>,
    pub format: Option<TimeFormat>,
    /// The year of the first time that has none.
    pub year: Option<i16>,
    /// The zone of times that have no offset.
    pub zone: Option<TimeZone>,
    pub lateness: Option<i128>,
}

/// What the times so far have shown.
#[derive(Clone, Debug, Default)]
pub struct DetectedTimes {
    pub order: Settled<Order>,
    pub count: Settled<Count>,
    pub zoned: Option<bool>,
    /// The latest time of any row, kept for times of arrival and under `--tz`.
    pub last: Option<i128>,
    /// The last time that had no year, in the year that it was given.
    pub last_yearless: Option<i128>,
    pub repeats: Repeats,
}

impl DetectedTimes {
    /// The time of arrival, which does not go back when the system's clock does.
    pub fn now(&mut self) -> i128 {
        let now = Timestamp::now().as_nanosecond();
        *self.last.insert(self.last.map_or(now, |last| now.max(last + 1)))
    }
}

pub struct Times {
    pub options: TimeOptions,
    /// Times that are known to be far from any repeated hour.
    calm: Range<i128>,
    /// The change of the clocks that the last time read is just before, if it is in the first pass.
    near: Option<Change>,
    minute: LastMinute,
    /// The text of a time that has several columns.
    joined: Vec<u8>,
    /// Whether the file at hand has had a whole date, after which `2025-03` is a damaged one.
    pub has_days: bool,
}

impl Times {
    pub fn new(options: TimeOptions) -> Self {
        let (minute, joined) = (LastMinute::default(), Vec::new());
        Self { options, calm: 0..0, near: None, minute, joined, has_days: false }
    }

    /// Nanoseconds since 1970. Under `--tz`, [`Self::settle`] has the last word.
    #[inline]
    pub fn read(
        &mut self,
        record: &Record,
        rows: &mut dyn LookAhead,
        detected: &mut DetectedTimes,
    ) -> Result<i128> {
        if let [column] = self.options.columns[..] {
            return self.read_text(record.get(column).0.trim_ascii(), rows, detected);
        }
        let mut joined = mem::take(&mut self.joined);
        let cells = self.options.columns.iter().map(|&column| record.get(column).0.trim_ascii());
        if cells.clone().any(number::is_missing) {
            return Err(Error::row("a part of the time is missing; fill it in"));
        }
        match self.options.format {
            Some(TimeFormat::Pattern(_)) => joined = cells.collect::<Vec<_>>().join(&b' '),
            _ => time::join(cells, &mut joined),
        }
        let nanos = self.read_text(&joined, rows, detected);
        self.joined = joined;
        nanos
    }

    #[inline]
    fn read_text(
        &mut self,
        text: &[u8],
        rows: &mut dyn LookAhead,
        detected: &mut DetectedTimes,
    ) -> Result<i128> {
        let count = |unit| time::parse_count(text, unit);
        let clock = match &self.options.format {
            Some(TimeFormat::Ordered(order)) => time::parse(text, *order, true),
            Some(TimeFormat::Epoch(unit)) => count(*unit).map(|nanos| Clock { nanos, zoned: true }),
            // A fraction of a day is good to about a microsecond, so round it to milliseconds.
            Some(TimeFormat::Spreadsheet) => count(DAY / 1_000_000)
                .and_then(|millis| {
                    (millis - SPREADSHEET_EPOCH * DAY / 1_000_000).checked_mul(1_000_000)
                })
                .map(|nanos| Clock { nanos, zoned: false }),
            Some(TimeFormat::Pattern(pattern)) => Some(self.by_pattern(text, pattern, detected)?),
            None if matches!(text, [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', _, b'-' | b'/', ..]) => {
                self.minute.parse(text)
            }
            None => match count(1) {
                Some(size) => detect::read_count(text, size, &mut detected.count)?,
                None => detect::read_date(text, &self.options.columns, rows, &mut detected.order)?,
            },
        };
        self.has_days |= clock.is_some();
        let clock = match clock {
            Some(clock) if CALENDAR.contains(&clock.nanos) => clock,
            _ => self.read_partial(text, detected)?,
        };
        self.in_zone(text, clock, detected)
    }

    /// The same for a time that needs no parsing.
    #[inline]
    pub fn take(&mut self, clock: Option<Clock>, detected: &mut DetectedTimes) -> Result<i128> {
        let clock = clock.ok_or_else(|| self.not_a_time(b""))?;
        if !CALENDAR.contains(&clock.nanos) {
            return Err(Error::row("the time is outside the years 0 to 9999; correct it"));
        }
        // A refusal changes nothing, and only it needs the time's text.
        self.in_zone(b"", clock, detected).or_else(|_| {
            self.in_zone(time::format(clock.nanos, clock.zoned).as_bytes(), clock, detected)
        })
    }

    fn by_pattern(
        &self,
        text: &[u8],
        pattern: &Pattern,
        detected: &mut DetectedTimes,
    ) -> Result<Clock> {
        let misfit = |cause: &dyn std::fmt::Display| {
            Error::row(format_args!("{} does not fit --time-format: {cause}", quoted(text)))
        };
        let fields = pattern.parse(text).map_err(|cause| misfit(&cause))?;
        if !fields.lack_year() {
            return fields.to_clock(None).map_err(|cause| misfit(&cause));
        }
        fields.to_clock(Some(LEAP_YEAR)).map_err(|cause| misfit(&cause))?;
        self.yearless(text, |year| fields.to_clock(Some(year)).ok(), detected)
    }

    /// Reads a time that leaves out its day or its year.
    #[cold]
    fn read_partial(&self, text: &[u8], detected: &mut DetectedTimes) -> Result<Clock> {
        if self.options.format.is_none() && time::parse_yearless(text, LEAP_YEAR).is_some() {
            return self.yearless(text, |year| time::parse_yearless(text, year), detected);
        }
        let month = time::parse_month(text).filter(|_| self.options.format.is_none());
        month.filter(|_| !self.has_days).ok_or_else(|| self.not_a_time(text))
    }

    fn yearless(
        &self,
        text: &[u8],
        in_year: impl Fn(i16) -> Option<Clock>,
        detected: &mut DetectedTimes,
    ) -> Result<Clock> {
        let clock = detect::read_yearless(in_year, self.options.year, &mut detected.last_yearless);
        clock.ok_or_else(|| {
            Error::row(format_args!(
                "{} is a day that only a leap year has; name the year of the first row with --year",
                quoted(text)
            ))
        })
    }

    #[cold]
    fn not_a_time(&self, text: &[u8]) -> Error {
        let cause = if number::is_missing(text) {
            "is not a time, and every row needs one; fill it in"
        } else if time::proven_order(text).is_some() {
            "has its day and month in another order than the input is being read in; correct it, \
             or use --time-format dmy or mdy"
        } else if time::is_time_of_day(text) {
            "is a time of day with no date; name the date's column too, as in --time Date,Time, or \
             read the times of one day with --time-format, such as %H:%M:%S"
        } else if self.options.columns.len() > 1 {
            "is not a time in a known form; name the date and then the time of day, or the parts \
             from the year down, or describe the cells, with spaces between, with --time-format"
        } else {
            "is not a time in a known form; correct it, or describe it with --time-format"
        };
        Error::row(format_args!("{} {cause}", quoted(text)))
    }

    #[inline]
    fn in_zone(&mut self, text: &[u8], clock: Clock, detected: &mut DetectedTimes) -> Result<i128> {
        Ok(match &self.options.zone {
            Some(zone) if !clock.zoned => {
                let early = earliest_in_zone(text, clock.nanos, zone)?;
                self.near = None;
                if !self.calm.contains(&early) {
                    let change = Change::after(early, zone);
                    self.near = change.filter(|change| change.approach().contains(&early));
                    let next = change.map_or(i128::MAX, |change| change.approach().start);
                    self.calm = early..next.min(early + DAY);
                    if self.near.is_none() {
                        detected.repeats.reach(early);
                    }
                }
                early
            }
            Some(_) => {
                self.near = None;
                clock.nanos
            }
            None if *detected.zoned.get_or_insert(clock.zoned) == clock.zoned => clock.nanos,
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
        self.options.zone.is_some()
    }

    /// The time just read, moved to the second pass through a repeated hour if it belongs there.
    pub fn settle(&mut self, mut time: i128, key: &[u8], detected: &mut DetectedTimes) -> i128 {
        if let Some(change) = self.near.take() {
            let oldest =
                self.options.lateness.map(|by| detected.last.unwrap_or(time).saturating_sub(by));
            time = detected.repeats.place(change, key, time, oldest);
        }
        detected.last = detected.last.max(Some(time));
        time
    }
}

/// The first moment at which the clocks of `zone` show `wall`.
fn earliest_in_zone(text: &[u8], wall: i128, zone: &TimeZone) -> Result<i128> {
    let civil = time::to_civil(wall).unwrap_or(jiff::civil::DateTime::MAX);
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

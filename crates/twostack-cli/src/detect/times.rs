//! Settling from the rows the order of a file's dates, the unit of its counts, and a year that its
//! times leave out.

use std::ops::ControlFlow;

use jiff::Timestamp;

use super::{LookAhead, Settled};
use crate::error::{Error, Result, quoted, tell};
use crate::names;
use crate::parse::pattern::Pattern;
use crate::parse::time::{self, Clock, DAY, Order, SECOND};
use crate::record::Record;

/// What times that are bare numbers stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// A count since 1970 of this many nanoseconds.
    Epoch(i128),
    /// Seconds since some start.
    Elapsed,
    /// `20250313` or `20250313100000`.
    Digits,
}

/// Reads a date, settling the order of day and month if it matters. The time of a row is in `columns`.
#[inline]
pub fn read_date(
    text: &[u8],
    columns: &[usize],
    rows: &mut dyn LookAhead,
    order: &mut Settled<Order>,
) -> Result<Option<Clock>> {
    if let Some(order) = order.here {
        return Ok(time::parse(text, order, false));
    }
    let day_first = time::parse(text, Order::DayFirst, false);
    if day_first == time::parse(text, Order::MonthFirst, false) {
        return Ok(day_first);
    }
    let (mut found, mut joined) = (time::proven_order(text), Vec::new());
    if found.is_none() {
        rows.look_ahead(true, &mut |record| {
            time::join(columns.iter().map(|&column| record.get(column).0), &mut joined);
            found = time::proven_order(&joined);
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
pub fn read_count(text: &[u8], size: i128, count: &mut Settled<Count>) -> Result<Option<Clock>> {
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
            tell_of_small_numbers(text);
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
    if let Some(pattern) = patterns.iter().copied().find(|pattern| fits(text, pattern)) {
        tell(format_args!(
            "{} is read as {name} since 1970, but could be a date and time; --time-format \
             '{pattern}' reads it as that, and --time-format {unit} as it is read now",
            quoted(text)
        ));
    }
}

#[cold]
fn tell_of_small_numbers(text: &[u8]) {
    let has_century = matches!(text, [b'1', b'5'..=b'9', ..] | [b'2', b'0' | b'1', ..]);
    let other = match text.len() {
        4 if has_century && fits(text, "%Y") => "--time-format %Y reads them as years",
        6 if has_century && fits(text, "%Y%m") => "--time-format %Y%m reads them as months",
        7 if has_century && fits(text, "%Y%j") => "--time-format %Y%j reads them as days of a year",
        _ => "--time-format ms, us or ns says otherwise",
    };
    tell(format_args!("the times are small numbers, read as seconds; {other}"));
}

fn fits(text: &[u8], pattern: &str) -> bool {
    Pattern::new(pattern).parse(text).is_ok_and(|fields| fields.to_clock(None).is_ok())
}

/// Reads a time that has no year, which `in_year` reads as a time in any year given.
///
/// The first is in the `stated` year, or else in the latest that does not put it in the future.
/// Each later one is in the year that brings it nearest to the `previous` one.
pub fn read_yearless(
    in_year: impl Fn(i16) -> Option<Clock>,
    stated: Option<i16>,
    previous: &mut Option<i128>,
) -> Option<Clock> {
    const HALF_A_YEAR: u128 = 184 * DAY as u128;
    let year_of = |nanos| time::to_civil(nanos).map(|civil| civil.year());
    let clock = match (*previous, stated) {
        (Some(previous), _) => {
            let year = year_of(previous)?;
            let mut clocks = [year, year + 1, year - 1].into_iter().filter_map(in_year);
            clocks.find(|clock| clock.nanos.abs_diff(previous) <= HALF_A_YEAR)?
        }
        (None, Some(year)) => in_year(year)?,
        (None, None) => {
            // The writer's clock may be in a zone ahead of UTC.
            let limit = Timestamp::now().as_nanosecond() + DAY;
            let mut clocks = (0..=year_of(limit)?).rev().take(9).filter_map(in_year);
            let clock = clocks.find(|clock| clock.nanos <= limit)?;
            tell(format_args!(
                "the times have no year, so the first is taken to be in {}; --year names another",
                year_of(clock.nanos)?
            ));
            clock
        }
    };
    *previous = Some(clock.nanos);
    Some(clock)
}

/// The column that has the time of day of a row, if its time `column` has only the date.
pub fn time_of_day_column(record: &Record, column: usize, names: &[String]) -> Option<usize> {
    let date = record.get(column).0.trim_ascii();
    let at_midnight = |order| time::parse(date, order, true).is_some_and(|it| it.nanos % DAY == 0);
    let is_clock = |&other: &usize| {
        let text = record.get(other).0.trim_ascii();
        let is_hour = ["hour", "hr", "time"].contains(&&*names::fold(&names[other]));
        time::is_time_of_day(text)
            || is_hour && !text.is_empty() && text.len() <= 6 && text.iter().all(u8::is_ascii_digit)
    };
    let is_date = at_midnight(Order::DayFirst) || at_midnight(Order::MonthFirst);
    (0..names.len()).filter(|&other| is_date && other != column).find(is_clock)
}

//! Dates and times as people and servers write them.

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::scanner::Scanner;

pub const SECOND: i128 = 1_000_000_000;
pub const DAY: i128 = 86_400 * SECOND;
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Which comes first in a date such as `03/04/2025`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// A reading of a clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// Since 1970: in UTC if `zoned`, and otherwise on a clock whose zone the text does not give.
    pub nanos: i128,
    pub zoned: bool,
}

/// Reads a date with an optional time and offset.
///
/// Unless the user has `stated` the order, dates with dots put the day first, as all who write
/// them do, and a year needs four digits.
pub fn parse(text: &[u8], order: Order, stated: bool) -> Option<Clock> {
    let text = text.strip_prefix(b"[").and_then(|inner| inner.strip_suffix(b"]")).unwrap_or(text);
    let mut text = Scanner(text);
    let mut nanos =
        i128::from(text.date(order, stated)?.duration_since(EPOCH.date()).as_secs()) * SECOND;
    let mut offset = None;
    if !text.0.is_empty() {
        text.eat(b",");
        (text.eat(b"Tt:_").is_some() | text.spaces()).then_some(())?;
        nanos += text.time_of_day()?;
    }
    if !text.0.is_empty() {
        offset = Some(text.offset()?);
    }
    let nanos = nanos - offset.unwrap_or(0) * SECOND;
    text.0.is_empty().then_some(Clock { nanos, zoned: offset.is_some() })
}

/// The minute of the last ISO 8601 time read. Most rows share it, and only their seconds are read.
#[derive(Default)]
pub struct LastMinute {
    /// The text before the seconds and after them.
    around: ([u8; 17], Vec<u8>),
    start: Option<Clock>,
}

impl LastMinute {
    /// The same as [`parse`], for text that starts with a year.
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Option<Clock> {
        let Some((before, seconds, after)) = split_at_seconds(text) else {
            return parse(text, Order::DayFirst, false);
        };
        if self.start.is_none() || *before != self.around.0 || !after.iter().eq(&self.around.1) {
            self.around.0 = *before;
            after.clone_into(&mut self.around.1);
            let clock = parse(text, Order::DayFirst, false);
            self.start = clock.map(|clock| Clock { nanos: clock.nanos - seconds, ..clock });
        }
        self.start.map(|start| Clock { nanos: start.nanos + seconds, ..start })
    }
}

#[inline]
fn split_at_seconds(text: &[u8]) -> Option<(&[u8; 17], i128, &[u8])> {
    let (before @ [.., b'T' | b' ', _, _, b':', _, _, b':'], rest) =
        text.split_first_chunk::<17>()?
    else {
        return None;
    };
    let mut rest = Scanner(rest);
    let nanos =
        rest.number(2, 2).filter(|&second| second < 60)? * 1_000_000_000 + rest.fraction()?;
    // At 24:00, any second but the first is wrong.
    (before[11..13] != *b"24").then_some((before, nanos.into(), rest.0))
}

/// The order that a cell proves, by being a date in that order and not in the other.
pub fn proven_order(text: &[u8]) -> Option<Order> {
    match (parse(text, Order::DayFirst, false), parse(text, Order::MonthFirst, false)) {
        (Some(_), None) => Some(Order::DayFirst),
        (None, Some(_)) => Some(Order::MonthFirst),
        _ => None,
    }
}

/// Reads a month or a quarter as its first day: `2025-03`, `2025M03`, `2025-Q1`, `Mar 2025`, `3/2025`.
pub fn parse_month(text: &[u8]) -> Option<Clock> {
    let mut text = Scanner(text);
    let nanos = from_civil(text.month_of_year()?.into());
    text.0.is_empty().then_some(Clock { nanos, zoned: false })
}

/// Reads syslog's `Mar 13 10:00:00` as a time in `year`.
pub fn parse_yearless(text: &[u8], year: i16) -> Option<Clock> {
    let mut text = Scanner(text);
    let date = text.day_in(year)?;
    text.spaces().then_some(())?;
    // `Mar 13 2025` is no time of day.
    text.0.contains(&b':').then_some(())?;
    let nanos = from_civil(date.into()) + text.time_of_day()?;
    text.0.is_empty().then_some(Clock { nanos, zoned: false })
}

/// Whether `text` is a time of day with no date, such as `9:30` or `10:00:00 PM`.
pub fn is_time_of_day(text: &[u8]) -> bool {
    let mut scanner = Scanner(text);
    text.iter().any(|byte| b":.".contains(byte))
        && scanner.time_of_day().is_some()
        && (scanner.0.is_empty() || scanner.offset().is_some() && scanner.0.is_empty())
}

/// Writes the cells of one time as one text: a date and a time of day, or the parts of either from
/// the year down.
pub fn join<'a>(cells: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    /// What stands before the year, the month, the day, the hour, the minute and the second.
    const SEPARATORS: [&str; 6] = ["", "-", "-", " ", ":", ":"];
    const HOUR: usize = 3;
    out.clear();
    // The place in `SEPARATORS` of the part that a bare number would be.
    let mut part = 0;
    for (index, cell) in cells.map(<[u8]>::trim_ascii).enumerate() {
        // A column with gaps often has its whole numbers written as floats.
        let whole = cell.strip_suffix(b".0").unwrap_or(cell);
        let digits = if whole.iter().all(u8::is_ascii_digit) { whole.len() } else { 0 };
        let is_part = match part {
            0 => digits == 4,
            1 => !cell.is_empty(),
            5 => matches!(cell.iter().take_while(|byte| byte.is_ascii_digit()).count(), 1 | 2),
            _ => part < SEPARATORS.len() && matches!(digits, 1 | 2),
        };
        if is_part {
            out.extend(SEPARATORS[part].bytes());
            let short = part > HOUR && !whole.get(1).is_some_and(u8::is_ascii_digit);
            out.extend(short.then_some(b'0'));
            out.extend(whole);
            part += 1;
        } else if index == 0 {
            // A spreadsheet writes a date with its midnight.
            let date = [b" 00:00:00", b"T00:00:00"].iter().find_map(|it| cell.strip_suffix(*it));
            out.extend(date.unwrap_or(cell));
            part = if cell.iter().any(u8::is_ascii_digit) { HOUR } else { usize::MAX };
        } else {
            out.push(b' ');
            out.extend(cell);
            part = usize::MAX;
        }
    }
    if part == HOUR + 1 {
        out.extend(b":00");
    }
}

/// Reads a decimal count of `unit` nanoseconds, without the rounding of a float.
pub fn parse_count(text: &[u8], unit: i128) -> Option<i128> {
    let mut text = Scanner(text);
    let sign = if text.eat(b"+-") == Some(b'-') { -1 } else { 1 };
    let (mut digits, mut exponent) = (i128::from(text.number(1, 19)?), 0);
    if text.eat(b".,").is_some() {
        for &digit in text.take_while(u8::is_ascii_digit) {
            if digits < 10_i128.pow(22) {
                (digits, exponent) = (digits * 10 + i128::from(digit - b'0'), exponent - 1);
            }
        }
    }
    if text.eat(b"eE").is_some() {
        let sign = if text.eat(b"+-") == Some(b'-') { -1 } else { 1 };
        exponent += sign * text.number(1, 3)? as i32;
    }
    let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
    let nanos = match exponent {
        0.. => (digits * unit).checked_mul(scale)?,
        _ => (digits * unit + scale / 2) / scale,
    };
    text.0.is_empty().then_some(sign * nanos)
}

pub fn from_civil(civil: DateTime) -> i128 {
    civil.duration_since(EPOCH).as_nanos()
}

pub fn to_civil(nanos: i128) -> Option<DateTime> {
    EPOCH.checked_add(SignedDuration::try_from_nanos_i128(nanos)?).ok()
}

/// ISO 8601, with a `Z` if the time is `zoned`.
pub fn format(nanos: i128, zoned: bool) -> String {
    let zone = if zoned { "Z" } else { "" };
    to_civil(nanos).map_or_else(|| format!("{nanos}ns"), |civil| format!("{civil}{zone}"))
}

/// ISO 8601 on the clock of `zone`, with its offset.
pub fn format_local(nanos: i128, zone: &jiff::tz::TimeZone) -> String {
    let local = jiff::Timestamp::from_nanosecond(nanos).ok();
    local.map_or_else(
        || format(nanos, true),
        |time| time.display_with_offset(zone.to_offset(time)).to_string(),
    )
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn read(text: &str) -> Option<String> {
        let order = proven_order(text.as_bytes()).unwrap_or(Order::DayFirst);
        parse(text.as_bytes(), order, false).map(|clock| format(clock.nanos, clock.zoned))
    }

    #[test]
    fn reads_the_usual_forms() {
        for text in [
            "2025-03-13 22:00",
            "2025/3/13 22:00:00",
            "20250313T220000",
            "13.03.2025 22:00:00",
            "3/13/2025 10:00 PM",
            "13 Mar 2025 22:00",
            "March 13, 2025, 10:00:00\u{202f}pm",
        ] {
            assert_eq!(read(text).as_deref(), Some("2025-03-13T22:00:00"), "{text}");
        }
        for text in [
            "2025-03-14T03:30:00+05:30",
            "2025-03-13T23:00:00,000+01[Europe/Paris]",
            "[13/Mar/2025:15:00:00 -0700]",
            "Thu, 13 Mar 2025 22:00:00 GMT",
            "2025-03-13 22:00:00 +0000 UTC",
        ] {
            assert_eq!(read(text).as_deref(), Some("2025-03-13T22:00:00Z"), "{text}");
        }
        assert_eq!(read("1/1/2025 12:05 AM").as_deref(), Some("2025-01-01T00:05:00"));
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        for text in ["2025-02-30", "3/4/25", "2025-03-13 25:00", "2025-03-13 10:00 CST", "10:00"] {
            assert_eq!(read(text), None, "{text}");
        }
    }

    #[test]
    fn counts_are_exact() {
        assert_eq!(parse_count(b"1741860000.123456789", SECOND), Some(1741860000123456789));
        assert_eq!(parse_count(b"1.74186e12", 1_000_000), Some(1741860000 * SECOND));
        assert_eq!(parse_count(b"-0,5", SECOND), Some(-SECOND / 2));
        assert_eq!(parse_count(b"1e999", DAY), None);
    }

    #[test]
    fn agrees_with_jiff_on_fuzzed_iso_times() {
        let mut rng = fastrand::Rng::with_seed(3);
        let (mut compared, mut minute) = (0, LastMinute::default());
        for _ in 0..30_000 {
            let time =
                Timestamp::new(rng.i64(-10_i64.pow(10)..10_i64.pow(11)), rng.i32(0..1 << 29))
                    .unwrap();
            let offset = jiff::tz::Offset::from_seconds(rng.i32(-48..48) * 900).unwrap();
            let mut text = time.display_with_offset(offset).to_string().into_bytes();
            let ours = |text: &[u8]| parse(text, Order::DayFirst, false).map(|clock| clock.nanos);
            assert_eq!(ours(&text), Some(time.as_nanosecond()));
            assert_eq!(minute.parse(&text).map(|clock| clock.nanos), ours(&text));
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..text.len());
                match rng.choice(*b"0123459-+:.,/ TZe[\xff\0").unwrap() {
                    0 => drop(text.remove(at)),
                    byte => text[at] = byte,
                }
            }
            assert_eq!(minute.parse(&text).map(|clock| clock.nanos), ours(&text));
            let theirs = String::from_utf8_lossy(&text).parse::<Timestamp>();
            let leap = text.windows(2).any(|pair| pair == b"60");
            if let (Some(ours), Ok(theirs), false) = (ours(&text), theirs, leap) {
                assert_eq!(ours, theirs.as_nanosecond(), "{}", text.escape_ascii());
                compared += 1;
            }
            assert_eq!(parse_count(&text, DAY), None);
        }
        assert!(compared > 1000);
    }
}

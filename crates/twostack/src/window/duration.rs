//! Lengths of time, as people write them.

use std::fmt;
use std::ops::Neg;
use std::str::FromStr;

use crate::error::{error, refuse};
use crate::{Error, Result};

pub(crate) const SECOND: i128 = 1_000_000_000;
pub(crate) const HOUR: i128 = 3600 * SECOND;
pub(crate) const DAY: i128 = 24 * HOUR;
/// Far beyond any date, and far from overflow in any sum of a few times and durations.
pub(crate) const LONGEST: i128 = 1 << 110;

/// A length of time: calendar months and days, and a fixed part.
///
/// It parses from a run of numbers with units, such as `30s`, `1h30m` or `1.5s`. The units
/// `ns us ms s m min h` are fixed lengths. `d w mo q y` step on the wall clock where the window has a
/// time zone; without one, a day is 24 hours. Letter case is ignored, but a bare `M` is refused.
/// A unit alone, such as `D`, is one of it.
///
/// ```
/// use twostack::Duration;
///
/// assert_eq!("90min".parse::<Duration>()?.to_string(), "1h30m");
/// assert!("1M".parse::<Duration>().unwrap_err().to_string().contains("ambiguous"));
/// # Ok::<(), twostack::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Duration {
    // In any that a user can hold, all three have the same sign or are zero.
    pub(crate) months: i128,
    pub(crate) days: i128,
    pub(crate) nanos: i128,
}

const FIXED_UNITS: [(&str, i128); 6] =
    [("h", HOUR), ("m", 60 * SECOND), ("s", SECOND), ("ms", 1_000_000), ("us", 1000), ("ns", 1)];

impl Duration {
    /// A fixed length.
    pub fn from_nanos(nanos: i128) -> Self {
        Self { nanos: nanos.clamp(-LONGEST, LONGEST), ..Self::default() }
    }

    /// The length with each day as 24 hours, or `None` if it has months.
    pub fn fixed_nanos(&self) -> Option<i128> {
        (self.months == 0).then_some(self.days * DAY + self.nanos)
    }

    /// A warning for a text that parses, but that its writer may have meant otherwise.
    ///
    /// ```
    /// use twostack::Duration;
    ///
    /// assert!(Duration::caution("3MS").is_some_and(|warning| warning.contains("3mo")));
    /// assert_eq!(Duration::caution("3ms"), None);
    /// ```
    pub fn caution(text: &str) -> Option<String> {
        let number = text.trim().strip_suffix("MS")?;
        Some(format!(
            "{number}MS is read as milliseconds, though pandas means months by it; write {number}mo for months, or {number}ms"
        ))
    }

    /// The length with each month as 28 days.
    pub(crate) fn nominal_nanos(&self) -> i128 {
        (self.months * 28 + self.days) * DAY + self.nanos
    }

    /// Adds `number` of `unit`, or says what is wrong with them.
    fn add(&mut self, number: &str, unit: &str) -> Result<(), String> {
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().map_err(|_| match number {
            "" => format!("the unit {unit:?} has no number before it"),
            _ => format!("{number:?} is not a number of at most 38 digits"),
        })?;
        let lower = unit.to_lowercase();
        let (field, size) = match lower.as_str() {
            _ if unit == "M" => {
                return Err("M is ambiguous; write m for minutes or mo for months".into());
            }
            "y" => (&mut self.months, 12),
            "q" => (&mut self.months, 3),
            "mo" => (&mut self.months, 1),
            "w" => (&mut self.days, 7),
            "d" => (&mut self.days, 1),
            "min" => (&mut self.nanos, 60 * SECOND),
            "µs" | "μs" => (&mut self.nanos, 1000),
            name => match FIXED_UNITS.iter().find(|(known, _)| *known == name) {
                Some(&(_, size)) => (&mut self.nanos, size),
                None => {
                    let fault = if unit.is_empty() {
                        format!("{number} has no unit")
                    } else {
                        format!("unknown unit {unit:?}")
                    };
                    return Err(format!("{fault}; use ns, us, ms, s, m, min, h, d, w, mo, q or y"));
                }
            },
        };
        let too_long = || "it is too long; use a window of all rows so far".to_owned();
        let scaled = digits.checked_mul(size).ok_or_else(too_long)?;
        let scale = 10_i128.pow(fraction.len().min(38) as u32);
        if scaled % scale != 0 || (fraction.len() > 38 && scaled != 0) {
            return Err(format!("{number}{unit} does not come out whole; use a smaller unit"));
        }
        *field = field.saturating_add(scaled / scale);
        if self.months.max(self.days) > 1 << 56 || self.nanos > LONGEST {
            return Err(too_long());
        }
        Ok(())
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self::from_nanos(duration.as_nanos() as i128)
    }
}

impl Neg for Duration {
    type Output = Self;

    fn neg(self) -> Self {
        Self { months: -self.months, days: -self.days, nanos: -self.nanos }
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let negative = text.trim().starts_with('-');
        let mut rest = text.trim().strip_prefix(['-', '+']).unwrap_or(text.trim());
        if rest.is_empty() {
            refuse!(Value, "the duration {text:?} is empty; write one such as 30s or 1h30m");
        }
        let in_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut duration = Self::default();
        while !rest.is_empty() {
            let (number, after) = rest.split_at(rest.find(|c| !in_number(c)).unwrap_or(rest.len()));
            let unit;
            (unit, rest) = after.split_at(after.find(in_number).unwrap_or(after.len()));
            // A lone MS is pandas' month, and has never been a millisecond.
            let is_lone = unit == text.trim() && unit != "MS";
            let added = duration.add(if is_lone { "1" } else { number }, unit.trim());
            added.map_err(|fault| error!(Value, "invalid duration {text:?}: {fault}"))?;
        }
        Ok(if negative { -duration } else { duration })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.nominal_nanos().signum() {
            0 => return f.write_str("0s"),
            -1 => return write!(f, "-{}", -*self),
            _ => {}
        }
        let mut nanos = self.nanos;
        let fixed = FIXED_UNITS.map(|(unit, size)| {
            let count = nanos / size;
            nanos %= size;
            (count, unit)
        });
        let calendar = [(self.months / 12, "y"), (self.months % 12, "mo"), (self.days, "d")];
        let mut parts = calendar.into_iter().chain(fixed).filter(|(count, _)| *count != 0);
        parts.try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

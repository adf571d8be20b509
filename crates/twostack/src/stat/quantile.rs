//! Where a quantile falls among the ranks, and the value between two ranks.

use super::options::{StatOption, parse, text};
use crate::Result;
use crate::error::{refuse, words};
use crate::number::Number;

pub(super) const Q: StatOption<Option<f64>> = StatOption {
    name: "q",
    default: None,
    read: |value| check_q(parse("q", value, "a number from 0 to 1")?).map(Some),
    write: |q| text(q?),
};

pub(super) const INTERPOLATION: StatOption<Interpolation> = StatOption {
    name: "interpolation",
    default: Interpolation::Linear,
    read: str::parse,
    write: text,
};

/// What a quantile gives when it falls between two values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// The point that far along the line between them.
    #[default]
    Linear,
    /// The lower.
    Lower,
    /// The higher.
    Higher,
    /// Their mean.
    Midpoint,
    /// The nearer; of two as near, the one whose rank from 0 is even.
    Nearest,
}

words!(
    Interpolation,
    "interpolation",
    Linear = "linear",
    Lower = "lower",
    Higher = "higher",
    Midpoint = "midpoint",
    Nearest = "nearest"
);

pub(crate) fn check_q(q: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&q) {
        refuse!(Value, "q is {q}; a quantile must be between 0 and 1");
    }
    Ok(q.abs())
}

/// The quantile `digits / 10^places`. It is kept as a decimal so that 0.29 of 100 is exactly 29.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quantile {
    q: f64,
    digits: u64,
    /// `10^places`, or more than any rank can reach.
    scale: u128,
    interpolation: Interpolation,
}

/// Where a quantile falls: `part / whole` of the way from the value of `rank` to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub rank: u64,
    part: f64,
    whole: f64,
}

impl Quantile {
    pub(crate) fn new(q: f64, interpolation: Interpolation) -> Self {
        let text = q.to_string();
        let places = text.len().saturating_sub(2) as u32;
        let digits = text
            .bytes()
            .filter(u8::is_ascii_digit)
            .fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
        Self { q, digits, scale: 10_u128.saturating_pow(places), interpolation }
    }

    /// Its place among `count` values, of which there must be one.
    #[inline]
    pub(crate) fn place(&self, count: u64) -> Place {
        let scaled = u128::from(self.digits) * u128::from(count - 1);
        let (rank, part) = ((scaled / self.scale) as u64, scaled % self.scale);
        let at = |rank: u64| Place { rank, part: 0.0, whole: 1.0 };
        let against_half = part.cmp(&(self.scale - part));
        match self.interpolation {
            _ if part == 0 => at(rank),
            Interpolation::Lower => at(rank),
            Interpolation::Higher => at(rank + 1),
            Interpolation::Nearest if against_half.is_eq() => at(rank + rank % 2),
            Interpolation::Nearest => at(rank + u64::from(against_half.is_gt())),
            Interpolation::Linear if self.scale == u128::MAX => {
                Place { part: self.q * (count - 1) as f64, ..at(rank) }
            }
            Interpolation::Linear if against_half.is_ne() => {
                Place { rank, part: part as f64, whole: self.scale as f64 }
            }
            Interpolation::Linear | Interpolation::Midpoint => {
                Place { rank, part: 1.0, whole: 2.0 }
            }
        }
    }
}

impl Place {
    /// Whether the next value matters.
    #[inline(always)]
    pub(crate) fn is_between(&self) -> bool {
        self.part != 0.0
    }

    #[inline(always)]
    pub(crate) fn interpolate(&self, low: Number, high: Number) -> f64 {
        let Self { part, whole, .. } = *self;
        let (a, b) = (low.value, high.value);
        let result = if whole == 2.0 {
            ((a + b) - (low.rounding_error + high.rounding_error)) * 0.5
        } else if a < 0.0 && b > 0.0 {
            // Here the terms can cancel, so the first one's rounding error is added back.
            let (rest, first) = (whole - part, a * (whole - part));
            let lost =
                a.mul_add(rest, -first) - (low.rounding_error * rest + high.rounding_error * part);
            (b.mul_add(part, first) + lost) / whole
        } else if a == b {
            a
        } else if b > 0.0 {
            a + (b - a) * part / whole
        } else {
            b + (a - b) * (whole - part) / whole
        };
        if result.is_finite() {
            return result;
        }
        match a * ((whole - part) / whole).max(f64::MIN_POSITIVE) + b * (part / whole) {
            _ if a == b => a,
            result if result.is_nan() => f64::NAN,
            result => result,
        }
    }
}

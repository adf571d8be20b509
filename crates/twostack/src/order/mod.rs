//! Order statistics: their rules, and three structures that keep values in order.

pub(crate) mod network;
mod rank_set;
mod tree;
mod wavelet;

use std::ops::Range;

pub(crate) use rank_set::RankSet;
pub(crate) use tree::CountedTree;
pub(crate) use wavelet::Wavelet;

use crate::Result;
use crate::error::{refuse, words};
use crate::number::Number;
use crate::sketch::{Buckets, QuantileSketch};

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
            ((a + b) - (low.excess + high.excess)) * 0.5
        } else if a < 0.0 && b > 0.0 {
            // Here the terms can cancel, so the first one's rounding error is added back.
            let (rest, first) = (whole - part, a * (whole - part));
            let lost = a.mul_add(rest, -first) - (low.excess * rest + high.excess * part);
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

/// The values of a window, in order.
pub(crate) trait Sorted {
    fn len(&self) -> u64;
    /// The value with `rank` values before it.
    fn nth(&self, rank: u64) -> Number;
    /// How many values come before the one whose [`Number::order`] is `order`.
    fn count_below(&self, order: i128) -> u64;

    /// The values of `rank` and the next rank.
    #[inline(always)]
    fn pair(&self, rank: u64) -> (Number, Number) {
        (self.nth(rank), self.nth(rank + 1))
    }

    /// The ranks of the values equal to `value`, among which both zeros are.
    #[inline(always)]
    fn ties(&self, value: Number) -> Range<u64> {
        self.search_ties(value)
    }

    #[inline(always)]
    fn search_ties(&self, value: Number) -> Range<u64> {
        let (lowest, highest) = match value.value {
            0.0 => (Number::float(-0.0), Number::float(0.0)),
            _ => (value, value),
        };
        self.count_below(lowest.order())..self.count_below(highest.order() + 1)
    }
}

/// An order statistic.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    /// With buckets, the value of the bucket that the quantile is in: what a DDSketch would give.
    Quantile(Quantile, Option<Buckets>),
    Rank,
}

impl Order {
    /// The result from a sketch of `least` values or more, if this is a sketched quantile.
    pub(crate) fn of_sketch(&self, sketch: &QuantileSketch, least: u64) -> Option<f64> {
        let Self::Quantile(quantile, Some(buckets)) = self else { return None };
        sketch.quantile(quantile, buckets).filter(|_| sketch.len() >= least)
    }
}

/// An order statistic, with what it worked out for the last window.
#[derive(Clone, Debug)]
pub(crate) struct Picker {
    pub order: Order,
    least: u64,
    placed: (u64, Place),
    bucketed: (f64, f64),
}

impl Picker {
    /// `least` is the fewest values that give a result, and at least 1.
    pub(crate) fn new(order: Order, least: u64) -> Self {
        Self { order, least, placed: (0, Place::default()), bucketed: (0.0, 0.0) }
    }

    /// The result, unless it is missing. `current` gives the current row's value, and whether that
    /// row is among the `values`; if not, it is ranked as though it were added to them.
    #[inline(always)]
    pub(crate) fn pick(
        &mut self,
        values: &impl Sorted,
        current: impl FnOnce() -> (Number, bool),
    ) -> Option<f64> {
        let count = values.len();
        if count < self.least {
            return None;
        }
        let Order::Quantile(quantile, buckets) = &self.order else {
            let (value, inside) = current();
            if value.value.is_nan() {
                return None;
            }
            let ties = values.ties(value);
            return Some((ties.start + ties.end + 2 - u64::from(inside)) as i64 as f64 * 0.5);
        };
        if self.placed.0 != count {
            self.placed = (count, quantile.place(count));
        }
        let place = &self.placed.1;
        if place.is_between() {
            let (low, high) = values.pair(place.rank);
            return Some(place.interpolate(low, high));
        }
        let value = values.nth(place.rank).value;
        let Some(buckets) = buckets else { return Some(value) };
        if self.bucketed.0 != value {
            self.bucketed = (value, buckets.value(buckets.key(value)));
        }
        Some(self.bucketed.1)
    }
}

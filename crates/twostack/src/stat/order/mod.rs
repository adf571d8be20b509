//! Order statistics: their rules, and three structures that keep values in order.

mod mad;
pub(crate) mod network;
pub(super) mod rank;
mod rank_set;
mod tree;
mod wavelet;

use std::ops::Range;

pub(crate) use rank_set::RankSet;
pub(crate) use tree::CountedTree;
pub(crate) use wavelet::Wavelet;

use super::quantile::{Place, Quantile};
use crate::number::Number;
use crate::stat::sketch::{Buckets, QuantileSketch};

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
    Rank(rank::Rank),
    /// The median absolute deviation.
    Mad,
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
    nearest: usize,
}

impl Picker {
    /// `least` is the fewest values that give a result, and at least 1.
    pub(crate) fn new(order: Order, least: u64) -> Self {
        Self { order, least, placed: (0, Place::default()), bucketed: (0.0, 0.0), nearest: 0 }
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
        let (quantile, buckets) = match &self.order {
            Order::Quantile(quantile, buckets) => (quantile, buckets),
            Order::Mad => return Some(mad::mad(values, &mut self.nearest)),
            Order::Rank(rank) => {
                let (value, inside) = current();
                if value.value.is_nan() {
                    return None;
                }
                let (ties, added) = (values.ties(value), u64::from(!inside));
                return Some(rank.of(ties.start..ties.end + added, count + added));
            }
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

//! Counts and compensated sums.
//!
//! A sum is a pair: the rounded total, and the total of the rounding errors. That is Sum2 of Ogita,
//! Rump and Oishi, "Accurate Sum and Dot Product" (2005), with a merge.

use super::{Kernel, Sample, commutative, root, two_sum};
use crate::simd::Lane;

#[derive(Clone, Copy)]
struct Compensated<V>(V, V);

impl<V: Lane> Compensated<V> {
    #[inline(always)]
    fn add(self, value: V, excess: V) -> Self {
        let (high, error) = two_sum(self.0, value);
        Self(high, self.1 + if V::EXACT { error - excess } else { error })
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (high, error) = two_sum(self.0, other.0);
        Self(high, (self.1 + other.1) + error)
    }

    /// The errors of an infinite total are NaN, and are left out.
    #[inline(always)]
    fn value(self) -> V {
        let sum = self.0 + self.1;
        if V::TAME { sum } else { V::select(self.1.is_number(), sum, self.0) }
    }

    /// Moves what it can of the errors into the total. That keeps them below 2^53, and so keeps
    /// sums of integers exact.
    #[inline(always)]
    fn normalized(self) -> Self {
        let (high, low) = two_sum(self.0, self.1);
        let finite = low.is_number();
        Self(V::select(finite, high, self.0), V::select(finite, low, self.1))
    }
}

/// The statistics of a plain sum. State: count, total, errors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Total<const DIVIDES: bool, const SQUARES: bool>;

pub(crate) const SUM: Total<false, false> = Total;
pub(crate) const MEAN: Total<true, false> = Total;
pub(crate) const ROOT_MEAN_SQUARE: Total<true, true> = Total;

impl<const DIVIDES: bool, const SQUARES: bool> Total<DIVIDES, SQUARES> {
    #[inline(always)]
    fn add<V: Lane>(&self, [count, high, low]: [V; 3], sample: &Sample<V>) -> [V; 3] {
        let x = sample.keep(sample.x);
        let Compensated(high, low) = match SQUARES {
            true => Compensated(high, low).add(x * x, V::zero()),
            false => Compensated(high, low).add(x, sample.keep(sample.x_excess)),
        };
        [count + sample.count(), high, low]
    }
}

impl<const DIVIDES: bool, const SQUARES: bool> Kernel for Total<DIVIDES, SQUARES> {
    type State<V: Lane> = [V; 3];
    const FLOAT_FIELDS: usize = 3;

    commutative!();

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(); 3]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 3], newer: [V; 3]) -> [V; 3] {
        let sum = Compensated(older[1], older[2]).merge(Compensated(newer[1], newer[2]));
        [older[0] + newer[0], sum.0, sum.1]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, [count, high, low]: [V; 3], _: &Sample<V>) -> V {
        let sum = Compensated(high, low).value();
        let mean = if DIVIDES { sum / count } else { sum };
        if SQUARES { root(mean) } else { mean }
    }

    #[inline(always)]
    fn settle<V: Lane>(&self, [count, high, low]: [V; 3]) -> [V; 3] {
        let Compensated(high, low) = Compensated(high, low).normalized();
        [count, high, low]
    }

    #[inline(always)]
    fn excess<V: Lane>(&self, [_, high, low]: [V; 3]) -> V {
        V::zero() - two_sum(high, low).1
    }

    fn fewest(&self) -> u64 {
        u64::from(DIVIDES)
    }
}

/// The weighted mean. State: count, the sum of value times weight, the sum of weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weighted;

impl Weighted {
    #[inline(always)]
    fn add<V: Lane>(&self, state: [V; 5], sample: &Sample<V>) -> [V; 5] {
        let (product, weight) = (sample.keep(sample.x * sample.y), sample.keep(sample.y));
        let products = Compensated(state[1], state[2]).add(product, V::zero());
        let weights = Compensated(state[3], state[4]).add(weight, V::zero());
        [state[0] + sample.count(), products.0, products.1, weights.0, weights.1]
    }
}

impl Kernel for Weighted {
    type State<V: Lane> = [V; 5];
    const FLOAT_FIELDS: usize = 5;

    commutative!();

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 5] {
        [V::zero(); 5]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 5], newer: [V; 5]) -> [V; 5] {
        let products = Compensated(older[1], older[2]).merge(Compensated(newer[1], newer[2]));
        let weights = Compensated(older[3], older[4]).merge(Compensated(newer[3], newer[4]));
        [older[0] + newer[0], products.0, products.1, weights.0, weights.1]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; 5], _: &Sample<V>) -> V {
        let weight = Compensated(state[3], state[4]).value();
        let mean = Compensated(state[1], state[2]).value() / weight;
        V::select(weight.is_zero(), V::splat(f64::NAN), mean)
    }

    #[inline(always)]
    fn paired(&self) -> bool {
        true
    }
}

/// The statistics that only count. State: count, how many values are zero.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tally {
    Count,
    Any,
    All,
}

impl Kernel for Tally {
    type State<V: Lane> = [V; 2];
    const FLOAT_FIELDS: usize = 2;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 2] {
        [V::zero(); 2]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 2] {
        [sample.count(), sample.count().only(sample.x.is_zero())]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 2], newer: [V; 2]) -> [V; 2] {
        [older[0] + newer[0], older[1] + newer[1]]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, [count, zeros]: [V; 2], _: &Sample<V>) -> V {
        match self {
            Self::Count => count,
            Self::Any => V::splat(1.0).only(zeros.lt(count)),
            Self::All => V::splat(1.0).only(zeros.is_zero()),
        }
    }

    fn fewest(&self) -> u64 {
        0
    }
}

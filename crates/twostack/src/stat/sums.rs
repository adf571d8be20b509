//! `sum`, `mean` and `rms`.

use super::compensated::{Compensated, two_sum};
use super::kernel::{Finisher, Kernel, Sample, commutative, root};
use crate::simd::Lane;

/// The sum of the values, or of their `SQUARES`. State: count, total, errors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Total<const SQUARES: bool>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfTotal {
    Sum,
    /// For a sum of squares, the root of their mean.
    Mean,
}

impl Finisher for OfTotal {
    fn fewest(self) -> u64 {
        u64::from(self == Self::Mean)
    }
}

impl<const SQUARES: bool> Total<SQUARES> {
    #[inline(always)]
    fn add<V: Lane>(&self, [count, high, low]: [V; 3], sample: &Sample<V>) -> [V; 3] {
        let x = sample.keep(sample.x);
        let Compensated(high, low) = match SQUARES {
            true => Compensated(high, low).add(x * x, V::zero()),
            false => Compensated(high, low).add(x, sample.keep(sample.x_error)),
        };
        [count + sample.count(), high, low]
    }
}

impl<const SQUARES: bool> Kernel for Total<SQUARES> {
    type State<V: Lane> = [V; 3];
    type Finisher = OfTotal;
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
    fn finish<V: Lane>(&self, finisher: OfTotal, [count, high, low]: [V; 3], _: &Sample<V>) -> V {
        let sum = Compensated(high, low).value();
        match finisher {
            OfTotal::Sum => sum,
            OfTotal::Mean if SQUARES => root(sum / count),
            OfTotal::Mean => sum / count,
        }
    }

    #[inline(always)]
    fn fuse<T>(finisher: OfTotal, body: impl FnOnce(OfTotal) -> T) -> Option<T> {
        match finisher {
            OfTotal::Sum if SQUARES => None,
            OfTotal::Sum => Some(body(OfTotal::Sum)),
            OfTotal::Mean => Some(body(OfTotal::Mean)),
        }
    }

    #[inline(always)]
    fn settle<V: Lane>(&self, [count, high, low]: [V; 3]) -> [V; 3] {
        let Compensated(high, low) = Compensated(high, low).normalized();
        [count, high, low]
    }

    #[inline(always)]
    fn rounding_error<V: Lane>(&self, [_, high, low]: [V; 3]) -> V {
        V::zero() - two_sum(high, low).1
    }
}

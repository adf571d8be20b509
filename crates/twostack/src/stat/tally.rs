//! The statistics that only count: `count`, `any` and `all`.

use super::kernel::{Finisher, Kernel, Sample};
use crate::simd::Lane;

/// State: count, how many values are zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tally;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfTally {
    Count,
    Any,
    All,
}

impl Finisher for OfTally {
    fn fewest(self) -> u64 {
        0
    }
}

impl Kernel for Tally {
    type State<V: Lane> = [V; 2];
    type Finisher = OfTally;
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
    fn finish<V: Lane>(&self, finisher: OfTally, [count, zeros]: [V; 2], _: &Sample<V>) -> V {
        match finisher {
            OfTally::Count => count,
            OfTally::Any => V::splat(1.0).only(zeros.lt(count)),
            OfTally::All => V::splat(1.0).only(zeros.is_zero()),
        }
    }
}

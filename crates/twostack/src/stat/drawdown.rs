//! The largest fall from a peak to a later value.

use super::kernel::{Kernel, Only, Sample};
use crate::simd::Lane;

/// State: count, the peak, the negated trough, the largest fall as a fraction of its peak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Drawdown;

impl Kernel for Drawdown {
    type State<V: Lane> = [V; 4];
    type Finisher = Only<1>;
    const FLOAT_FIELDS: usize = 4;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 4] {
        [V::zero(), V::splat(f64::NEG_INFINITY), V::splat(f64::NEG_INFINITY), V::zero()]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 4] {
        let none = V::splat(f64::NEG_INFINITY);
        let depth = V::select(sample.present, V::zero() - sample.x, none);
        [sample.count(), sample.x_or(f64::NEG_INFINITY), depth, V::zero()]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 4], newer: [V; 4]) -> [V; 4] {
        // A fall that starts in one run and ends in the other goes from the first's peak to the
        // second's trough. From an infinite peak it is total.
        let drop = older[1] + newer[2];
        let fall = drop / older[1];
        let fall = V::select(fall.is_number(), fall, V::splat(1.0)).only(V::zero().lt(drop));
        let worst = older[3].max(newer[3]).max(fall);
        [older[0] + newer[0], older[1].max(newer[1]), older[2].max(newer[2]), worst]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: Only<1>, [_, _, depth, worst]: [V; 4], _: &Sample<V>) -> V {
        // A fraction of a peak has no meaning once values are negative.
        V::select(V::zero().lt(depth), V::splat(f64::NAN), worst)
    }
}

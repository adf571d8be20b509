//! The weighted mean.

use super::compensated::Compensated;
use super::kernel::{Inputs, Kernel, Only, Sample, commutative};
use crate::simd::Lane;

/// State: count, the sum of value times weight, the sum of weights.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    type Finisher = Only<1>;
    const INPUTS: Inputs = Inputs::TWO_COLUMNS;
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
    fn finish<V: Lane>(&self, _: Only<1>, state: [V; 5], _: &Sample<V>) -> V {
        let weight = Compensated(state[3], state[4]).value();
        let mean = Compensated(state[1], state[2]).value() / weight;
        V::select(weight.is_zero(), V::splat(f64::NAN), mean)
    }
}

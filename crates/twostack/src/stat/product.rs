//! A product that keeps its own exponent, so that only the final result can overflow or underflow.

use super::kernel::{Kernel, Only, Sample, power_of_two};
use crate::simd::Lane;

/// State: count, mantissa, exponent. The product is `mantissa * STEP^exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Product;

/// Scaling by a power of two is exact. One step brings any float within 2^-394 to 2^344, and two
/// such mantissas multiply without leaving the normal range.
const STEP: f64 = power_of_two(680);
const LARGE: f64 = power_of_two(340);

#[inline(always)]
fn rescaled<V: Lane>(count: V, mantissa: V, exponent: V) -> [V; 3] {
    let size = mantissa.abs();
    let (large, small) = (V::splat(LARGE).lt(size), size.lt(V::splat(1.0 / LARGE)));
    let one = V::splat(1.0);
    let factor = V::select(large, V::splat(1.0 / STEP), V::select(small, V::splat(STEP), one));
    [count, mantissa * factor, exponent + one.only(large) - one.only(small)]
}

impl Kernel for Product {
    type State<V: Lane> = [V; 3];
    type Finisher = Only<0>;
    const FLOAT_FIELDS: usize = 3;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(), V::splat(1.0), V::zero()]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 3] {
        rescaled(sample.count(), sample.x_or(1.0), V::zero())
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 3], newer: [V; 3]) -> [V; 3] {
        rescaled(older[0] + newer[0], older[1] * newer[1], older[2] + newer[2])
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: Only<0>, [_, mut product, exponent]: [V; 3], _: &Sample<V>) -> V {
        // Three steps take any mantissa to infinity or to zero.
        for done in [0.0, 1.0, 2.0] {
            let down = V::select(exponent.lt(V::splat(-done)), V::splat(1.0 / STEP), V::splat(1.0));
            product = product * V::select(V::splat(done).lt(exponent), V::splat(STEP), down);
        }
        product
    }
}

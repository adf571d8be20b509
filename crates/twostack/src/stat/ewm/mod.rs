//! Exponentially weighted statistics.
//!
//! A run of rows keeps its [weighted sums](sums) as they stand at its newest value. When newer rows
//! join, the older sums fade by the decay between the two. [`rows`], [`recursive`] and [`times`]
//! are the three ways of finding that decay, and [`options`] chooses among them.

mod options;
mod recursive;
mod rows;
mod sums;
mod times;

pub(super) use options::{ADJUST, ALPHA, COM, Decay, HALFLIFE, IGNORE_NA, SPAN};
pub(crate) use recursive::Recursive;
pub(crate) use rows::ByRows;
pub(crate) use sums::OfWeights;
pub(crate) use times::ByTime;

use crate::simd::Lane;

/// 2 to a power of 0 or less, within two ulps and with the same bits on every back end. It is
/// zero where it would be subnormal.
#[inline(always)]
fn exp2<V: Lane>(power: V) -> V {
    /// The Taylor series of 2^x, whose first term left out is under 2e-16 for x within -1/2 to 1/2.
    const TERMS: [f64; 13] = {
        let (mut terms, mut index) = ([1.0; 13], 1);
        while index < terms.len() {
            terms[index] = terms[index - 1] * std::f64::consts::LN_2 / index as f64;
            index += 1;
        }
        terms
    };
    // The sum rounds the power to a whole number, and leaves it biased in the lowest bits.
    let (power, rounder) =
        (power.at_least(V::splat(-1023.0)), V::splat(1.5 / f64::EPSILON + 1023.0));
    let whole = power + rounder;
    let x = power - (whole - rounder);
    let (square, term) = (x * x, |index: usize| V::splat(TERMS[index]));
    // The odd and the even terms are two chains, which the CPU runs side by side.
    let (mut odd, mut even) = (term(11), term(12));
    for index in [9, 7, 5, 3, 1] {
        (odd, even) = (odd * square + term(index), even * square + term(index + 1));
    }
    (term(0) + (odd * x + even * square)) * whole.low_bits_as_exponent()
}

#[cfg(test)]
mod tests {
    use crate::simd::{Float, Lane};

    #[test]
    fn powers_of_two_are_within_two_ulps() {
        let mut rng = fastrand::Rng::with_seed(1);
        let exp2 = |power: f64| super::exp2(Float::splat(power)).0;
        for _ in 0..100_000 {
            let power = -rng.f64() * [1e-6, 1.0, 1020.0][rng.usize(..3)];
            assert!(exp2(power).to_bits().abs_diff(libm::exp2(power).to_bits()) <= 2, "{power}");
        }
        assert_eq!([0.0, -3.0, -1100.0, f64::NEG_INFINITY].map(exp2), [1.0, 0.125, 0.0, 0.0]);
    }
}

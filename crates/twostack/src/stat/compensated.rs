//! Compensated addition.
//!
//! A sum is a pair: the rounded total, and the total of the rounding errors. That is Sum2 of Ogita,
//! Rump and Oishi, "Accurate Sum and Dot Product" (2005), with a merge.

use crate::simd::Lane;

/// `a + b` rounded, and exactly what the rounding lost (Knuth's TwoSum).
#[inline(always)]
pub(super) fn two_sum<V: Lane>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

#[derive(Clone, Copy)]
pub(super) struct Compensated<V>(pub V, pub V);

impl<V: Lane> Compensated<V> {
    #[inline(always)]
    pub(super) fn add(self, value: V, value_error: V) -> Self {
        let (high, error) = two_sum(self.0, value);
        Self(high, self.1 + if V::EXACT { error - value_error } else { error })
    }

    #[inline(always)]
    pub(super) fn merge(self, other: Self) -> Self {
        let (high, error) = two_sum(self.0, other.0);
        Self(high, (self.1 + other.1) + error)
    }

    /// The errors of an infinite total are NaN, and are left out.
    #[inline(always)]
    pub(super) fn value(self) -> V {
        let sum = self.0 + self.1;
        if V::UNMASKED { sum } else { V::select(self.1.is_number(), sum, self.0) }
    }

    /// Moves what it can of the errors into the total. That keeps them below 2^53, and so keeps
    /// sums of integers exact.
    #[inline(always)]
    pub(super) fn normalized(self) -> Self {
        let (high, low) = two_sum(self.0, self.1);
        let finite = low.is_number();
        Self(V::select(finite, high, self.0), V::select(finite, low, self.1))
    }
}

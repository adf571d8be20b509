//! Deviations from a pivot, which the moments of one column and of two are made of.
//!
//! The pivot starts as the first value of a run, and moves to the mean when the run is settled. So
//! the offset that the data sits on cancels exactly, a constant window sums zeros, and adding a
//! value needs no division.

use super::kernel::Sample;
use crate::simd::Lane;

/// The value that deviations are measured from, with its rounding error.
#[derive(Clone, Copy)]
pub(super) struct Pivot<V>(pub V, pub V);

impl<V: Lane> Pivot<V> {
    #[inline(always)]
    pub(super) fn select(mask: V::Mask, yes: Self, no: Self) -> Self {
        Self(
            V::select(mask, yes.0, no.0),
            if V::EXACT { V::select(mask, yes.1, no.1) } else { V::zero() },
        )
    }

    /// The pivot of two runs together: the older's, if its `count` says that it has one.
    #[inline(always)]
    pub(super) fn or(self, count: V, newer: Self) -> Self {
        if V::UNMASKED { self } else { Self::select(count.is_zero(), newer, self) }
    }

    /// `self - origin`, in which integers lose no digit before they are subtracted.
    #[inline(always)]
    pub(super) fn from(self, origin: Self) -> V {
        if V::EXACT { (self.0 - origin.0) - (self.1 - origin.1) } else { self.0 - origin.0 }
    }

    /// Takes `value` as the pivot if it is the first, and returns its deviation: zero if missing.
    #[inline(always)]
    pub(super) fn admit(&mut self, count: V, value: Self, sample: &Sample<V>) -> V {
        if !V::UNMASKED {
            *self = Self::select(V::and(count.is_zero(), sample.present), value, *self);
        }
        sample.keep(value.from(*self))
    }

    /// Moves the pivot by about `step`, and returns what that adds to every deviation.
    #[inline(always)]
    pub(super) fn advance(&mut self, step: V) -> V {
        let before = self.0;
        self.0 = before + step;
        before - self.0
    }
}

/// n^2 times the second central moment: never negative, and NaN after an infinity.
#[inline(always)]
pub(super) fn scatter<V: Lane>(n: V, s1: V, s2: V) -> V {
    (n * s2 - s1 * s1).at_least(V::zero())
}

/// `above / spread`, or NaN where there is no spread, or where it overflowed and would give a zero.
#[inline(always)]
pub(super) fn per_spread<V: Lane>(above: V, spread: V) -> V {
    let usable = V::and(V::zero().lt(spread), spread.lt(V::splat(f64::INFINITY)));
    V::select(usable, above / spread, V::splat(f64::NAN))
}

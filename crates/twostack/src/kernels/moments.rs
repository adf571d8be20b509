//! Variance, skewness and kurtosis, from power sums of deviations.
//!
//! Deviations are measured from a pivot, which starts as the first value of a run and moves to the
//! mean when the run is settled. So the offset that the data sits on cancels exactly, a constant
//! window sums zeros, and adding a value needs no division. Two runs merge by moving one's sums to
//! the other's pivot with the binomial theorem.

use super::{Kernel, Pivot, Sample, commutative, root};
use crate::simd::Lane;

/// A statistic of the count and the power sums, `[n, s1, s2, s3, s4]`.
pub(crate) trait Formula: Copy + Send + Sync + 'static {
    /// `deviation` is the current row's, from the pivot.
    fn apply<V: Lane>(&self, sums: [V; 5], deviation: V) -> V;
    fn fewest(&self) -> u64;

    #[inline(always)]
    fn uses_current(&self) -> bool {
        false
    }
}

/// State, in `N` fields: count, pivot, the sums of the first `N - 3` powers, the pivot's excess.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moments<F, const N: usize>(pub F);

impl<F, const N: usize> Moments<F, N> {
    const POWERS: usize = N - 3;

    #[inline(always)]
    fn unpack<V: Lane>(state: [V; N]) -> (Pivot<V>, [V; 5]) {
        let mut sums = [state[0]; 5];
        sums[1..=Self::POWERS].copy_from_slice(&state[2..N - 1]);
        (Pivot(state[1], state[N - 1]), sums)
    }

    #[inline(always)]
    fn pack<V: Lane>(pivot: Pivot<V>, sums: [V; 5]) -> [V; N] {
        let mut state = [sums[0]; N];
        (state[1], state[N - 1]) = (pivot.0, pivot.1);
        state[2..N - 1].copy_from_slice(&sums[1..=Self::POWERS]);
        state
    }

    /// The sums as they would be with `shift` added to every deviation.
    #[inline(always)]
    fn shifted<V: Lane>(mut sums: [V; 5], shift: V) -> [V; 5] {
        for round in 0..Self::POWERS {
            for step in round..Self::POWERS {
                let power = Self::POWERS + round - step;
                sums[power] = sums[power] + shift * sums[power - 1];
            }
        }
        sums
    }

    #[inline(always)]
    fn add<V: Lane>(&self, state: [V; N], sample: &Sample<V>) -> [V; N] {
        let (mut pivot, [n, s1, s2, s3, s4]) = Self::unpack(state);
        let d = pivot.admit(n, Pivot(sample.x, sample.x_excess), sample);
        let square = d * d;
        Self::pack(
            pivot,
            [n + sample.count(), s1 + d, s2 + square, s3 + square * d, s4 + square * square],
        )
    }
}

impl<F: Formula, const N: usize> Kernel for Moments<F, N> {
    type State<V: Lane> = [V; N];
    const FLOAT_FIELDS: usize = N - 1;
    const PIVOTS: usize = 1;

    commutative!();

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; N] {
        [V::zero(); N]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; N], newer: [V; N]) -> [V; N] {
        let ((older_pivot, a), (newer_pivot, b)) = (Self::unpack(older), Self::unpack(newer));
        let pivot = older_pivot.or(a[0], newer_pivot);
        let b = Self::shifted(b, newer_pivot.from(pivot));
        Self::pack(pivot, [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4]])
    }

    #[inline(always)]
    fn settle<V: Lane>(&self, state: [V; N]) -> [V; N] {
        let (mut pivot, sums) = Self::unpack(state);
        let shift = pivot.advance(sums[1] / sums[0].max(V::splat(1.0)));
        Self::pack(pivot, Self::shifted(sums, shift))
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; N], current: &Sample<V>) -> V {
        let (pivot, sums) = Self::unpack(state);
        self.0.apply(sums, Pivot(current.x, current.x_excess).from(pivot))
    }

    fn fewest(&self) -> u64 {
        self.0.fewest()
    }

    #[inline(always)]
    fn uses_current(&self) -> bool {
        self.0.uses_current()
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

/// The variance, with its delta degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variance(pub u32);

impl Formula for Variance {
    #[inline(always)]
    fn apply<V: Lane>(&self, [n, s1, s2, ..]: [V; 5], _: V) -> V {
        scatter(n, s1, s2) / (n * (n - V::splat(self.0.into())))
    }

    fn fewest(&self) -> u64 {
        u64::from(self.0) + 1
    }
}

/// The root of a variance; or with `SCORE`, the current row's distance from the mean in such roots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deviation<const SCORE: bool>(pub Variance);

impl<const SCORE: bool> Formula for Deviation<SCORE> {
    #[inline(always)]
    fn apply<V: Lane>(&self, sums: [V; 5], deviation: V) -> V {
        let ([n, s1, ..], root) = (sums, root(self.0.apply(sums, deviation)));
        if SCORE { per_spread(n * deviation - s1, n * root) } else { root }
    }

    fn fewest(&self) -> u64 {
        self.0.fewest()
    }

    #[inline(always)]
    fn uses_current(&self) -> bool {
        SCORE
    }
}

/// g1, or without bias G1, in the notation of Joanes and Gill (1998).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Skewness {
    pub bias: bool,
}

impl Formula for Skewness {
    #[inline(always)]
    fn apply<V: Lane>(&self, [n, s1, s2, s3, _]: [V; 5], _: V) -> V {
        let constant = V::splat;
        let second = scatter(n, s1, s2);
        // n^3 times the third central moment.
        let third = n * (n * s3 - constant(3.0) * (s1 * s2)) + constant(2.0) * s1 * (s1 * s1);
        let (above, below) = match self.bias {
            true => (constant(1.0), constant(1.0)),
            false => (n * (n - constant(1.0)), n - constant(2.0)),
        };
        per_spread(third * above, second * below * (second * above).sqrt())
    }

    fn fewest(&self) -> u64 {
        3
    }
}

/// Excess kurtosis: g2, or without bias G2, in the notation of Joanes and Gill (1998).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kurtosis {
    pub bias: bool,
}

impl Formula for Kurtosis {
    #[inline(always)]
    fn apply<V: Lane>(&self, [n, s1, s2, s3, s4]: [V; 5], _: V) -> V {
        let constant = V::splat;
        let second = scatter(n, s1, s2);
        let (squared, s1_squared) = (second * second, s1 * s1);
        // n^4 times the fourth central moment.
        let fourth = n
            * (n * (n * s4 - constant(4.0) * (s1 * s3)) + constant(6.0) * (s1_squared * s2))
            - constant(3.0) * (s1_squared * s1_squared);
        let excess = fourth - constant(3.0) * squared;
        if self.bias {
            return per_spread(excess, squared);
        }
        per_spread(
            ((n + constant(1.0)) * excess + constant(6.0) * squared) * (n - constant(1.0)),
            squared * ((n - constant(2.0)) * (n - constant(3.0))),
        )
    }

    fn fewest(&self) -> u64 {
        4
    }
}

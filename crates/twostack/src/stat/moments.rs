//! Variance, skewness and kurtosis, from power sums of deviations.
//!
//! Two runs merge by moving one's sums to the other's [pivot](super::pivot) with the binomial
//! theorem. A lower power's sum never depends on a higher one's, so a state with more powers gives
//! the same bits.

use super::kernel::{Finisher, Inputs, Kernel, Sample, Visitor, commutative, root};
use super::options::{StatOption, parse, text};
use super::pivot::{Pivot, per_spread, scatter};
use crate::simd::Lane;

/// Delta degrees of freedom: what is taken from the count before a division by it.
pub(super) const DDOF: StatOption<u32> = StatOption {
    name: "ddof",
    default: 1,
    read: |value| parse("ddof", value, "a whole number, 0 or more"),
    write: text,
};

/// Whether to leave out the correction for a small sample.
pub(super) const BIAS: StatOption<bool> = StatOption {
    name: "bias",
    default: false,
    read: |value| parse("bias", value, "true or false"),
    write: text,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfMoments {
    Variance {
        ddof: u32,
    },
    Deviation {
        ddof: u32,
    },
    /// The standard error of the mean.
    Error {
        ddof: u32,
    },
    /// The current row's distance from the mean, in standard deviations.
    Score {
        ddof: u32,
    },
    Skewness {
        bias: bool,
    },
    Kurtosis {
        bias: bool,
    },
}

impl OfMoments {
    /// The highest power that it reads.
    fn power(self) -> usize {
        match self {
            Self::Variance { .. }
            | Self::Deviation { .. }
            | Self::Error { .. }
            | Self::Score { .. } => 2,
            Self::Skewness { .. } => 3,
            Self::Kurtosis { .. } => 4,
        }
    }
}

impl Finisher for OfMoments {
    fn fewest(self) -> u64 {
        match self {
            Self::Variance { ddof }
            | Self::Deviation { ddof }
            | Self::Error { ddof }
            | Self::Score { ddof } => u64::from(ddof) + 1,
            Self::Skewness { .. } | Self::Kurtosis { .. } => self.power() as u64,
        }
    }

    #[inline(always)]
    fn uses_current(self) -> bool {
        matches!(self, Self::Score { .. })
    }
}

/// State, in `N` fields: count, pivot, the sums of the first `N - 3` powers, the pivot's rounding
/// error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moments<const N: usize = 7>;

impl<const N: usize> Moments<N> {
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

    /// The current row's distance from the mean, in units of `deviation`.
    #[inline(always)]
    fn score<V: Lane>(state: [V; N], deviation: V, current: &Sample<V>) -> V {
        let (pivot, [n, s1, ..]) = Self::unpack(state);
        per_spread(n * Pivot(current.x, current.x_error).from(pivot) - s1, n * deviation)
    }

    #[inline(always)]
    fn add<V: Lane>(&self, state: [V; N], sample: &Sample<V>) -> [V; N] {
        let (mut pivot, [n, s1, s2, s3, s4]) = Self::unpack(state);
        let d = pivot.admit(n, Pivot(sample.x, sample.x_error), sample);
        let square = d * d;
        Self::pack(
            pivot,
            [n + sample.count(), s1 + d, s2 + square, s3 + square * d, s4 + square * square],
        )
    }
}

impl<const N: usize> Kernel for Moments<N> {
    type State<V: Lane> = [V; N];
    type Finisher = OfMoments;
    const FUSES_CURRENT: bool = Self::POWERS == 2;
    const INPUTS: Inputs = Inputs { current: true, ..Inputs::ONE_COLUMN };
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
    fn finish<V: Lane>(&self, finisher: OfMoments, state: [V; N], current: &Sample<V>) -> V {
        let (_, sums) = Self::unpack(state);
        match finisher {
            OfMoments::Variance { ddof } => variance(sums, ddof),
            OfMoments::Deviation { ddof } => root(variance(sums, ddof)),
            OfMoments::Error { ddof } => root(variance(sums, ddof) / sums[0]),
            OfMoments::Score { ddof } => Self::score(state, root(variance(sums, ddof)), current),
            OfMoments::Skewness { bias } if Self::POWERS >= 3 => skewness(sums, bias),
            OfMoments::Kurtosis { bias } if Self::POWERS >= 4 => kurtosis(sums, bias),
            OfMoments::Skewness { .. } | OfMoments::Kurtosis { .. } => {
                unreachable!("the state has too few powers")
            }
        }
    }

    #[inline(always)]
    fn finish_from<V: Lane>(
        &self,
        (earlier, result): (OfMoments, V),
        finisher: OfMoments,
        state: [V; N],
        current: &Sample<V>,
    ) -> V {
        use OfMoments::{Deviation, Score, Variance};
        match (earlier, finisher) {
            (Variance { ddof: same }, Deviation { ddof }) if same == ddof => root(result),
            (Deviation { ddof: same }, Score { ddof }) if same == ddof => {
                Self::score(state, result, current)
            }
            _ => self.finish(finisher, state, current),
        }
    }

    #[inline(always)]
    fn fuse<T>(finisher: OfMoments, body: impl FnOnce(OfMoments) -> T) -> Option<T> {
        match finisher {
            OfMoments::Variance { ddof } if Self::POWERS == 2 => {
                Some(body(OfMoments::Variance { ddof }))
            }
            OfMoments::Deviation { ddof } if Self::POWERS == 2 => {
                Some(body(OfMoments::Deviation { ddof }))
            }
            OfMoments::Score { ddof } if Self::POWERS == 2 => Some(body(OfMoments::Score { ddof })),
            OfMoments::Skewness { bias } if Self::POWERS == 3 => {
                Some(body(OfMoments::Skewness { bias }))
            }
            OfMoments::Kurtosis { bias } if Self::POWERS == 4 => {
                Some(body(OfMoments::Kurtosis { bias }))
            }
            _ => None,
        }
    }

    fn visit_smallest<W: Visitor>(self, finishers: &[OfMoments], visitor: W) -> W::Output {
        match finishers.iter().map(|finisher| finisher.power()).max() {
            Some(4) => visitor.visit(Moments::<7>, finishers),
            Some(3) => visitor.visit(Moments::<6>, finishers),
            _ => visitor.visit(Moments::<5>, finishers),
        }
    }
}

#[inline(always)]
fn variance<V: Lane>([n, s1, s2, ..]: [V; 5], ddof: u32) -> V {
    scatter(n, s1, s2) / (n * (n - V::splat(ddof.into())))
}

/// g1, or without bias G1, in the notation of Joanes and Gill (1998).
#[inline(always)]
fn skewness<V: Lane>([n, s1, s2, s3, _]: [V; 5], bias: bool) -> V {
    let constant = V::splat;
    let second = scatter(n, s1, s2);
    // This is n^3 times the third central moment.
    let third = n * (n * s3 - constant(3.0) * (s1 * s2)) + constant(2.0) * s1 * (s1 * s1);
    let (above, below) = match bias {
        true => (constant(1.0), constant(1.0)),
        false => (n * (n - constant(1.0)), n - constant(2.0)),
    };
    per_spread(third * above, second * below * (second * above).sqrt())
}

/// Excess kurtosis: g2, or without bias G2, in the notation of Joanes and Gill (1998).
#[inline(always)]
fn kurtosis<V: Lane>([n, s1, s2, s3, s4]: [V; 5], bias: bool) -> V {
    let constant = V::splat;
    let second = scatter(n, s1, s2);
    let (squared, s1_squared) = (second * second, s1 * s1);
    // This is n^4 times the fourth central moment.
    let fourth = n * (n * (n * s4 - constant(4.0) * (s1 * s3)) + constant(6.0) * (s1_squared * s2))
        - constant(3.0) * (s1_squared * s1_squared);
    let excess = fourth - constant(3.0) * squared;
    if bias {
        return per_spread(excess, squared);
    }
    per_spread(
        ((n + constant(1.0)) * excess + constant(6.0) * squared) * (n - constant(1.0)),
        squared * ((n - constant(2.0)) * (n - constant(3.0))),
    )
}

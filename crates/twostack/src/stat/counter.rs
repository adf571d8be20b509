//! `increase` and `rate`, of a counter that restarts from zero whenever it falls.

use super::compensated::Compensated;
use super::frame::elapsed;
use super::kernel::{Finisher, Inputs, Kernel, Sample, unless_empty};
use super::pivot::Pivot;
use crate::simd::Lane;

/// State, in `N` fields: count; the sum of the rises, with its errors; the first and the last
/// value, each with its rounding error; and for a rate, the times of those two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Counter<const N: usize>;

pub(super) const INCREASE: Counter<7> = Counter;
pub(super) const RATE: Counter<11> = Counter;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OfCounter {
    Increase,
    Rate,
}

impl Finisher for OfCounter {
    fn fewest(self) -> u64 {
        2
    }

    fn uses_frame(self) -> bool {
        self == Self::Rate
    }
}

impl<const N: usize> Kernel for Counter<N> {
    type State<V: Lane> = [V; N];
    type Finisher = OfCounter;
    const INPUTS: Inputs = Inputs { time: N > 7, ..Inputs::ONE_COLUMN };
    const FLOAT_FIELDS: usize = N;
    const SWEPT: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; N] {
        [V::zero(); N]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; N] {
        let (&Sample { x, x_error, time: [time, time_error], .. }, zero) = (sample, V::zero());
        let all =
            [V::splat(1.0), zero, zero, x, x_error, x, x_error, time, time_error, time, time_error];
        std::array::from_fn(|field| sample.keep(all[field]))
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; N], newer: [V; N]) -> [V; N] {
        let step = Pivot(newer[3], newer[4]).from(Pivot(older[5], older[6]));
        let rise = V::select(step.lt(V::zero()), newer[3], step);
        let rises = Compensated(older[1], older[2]).add(rise, V::zero());
        let rises = rises.merge(Compensated(newer[1], newer[2]));
        let mut both = older;
        both[..3].copy_from_slice(&[older[0] + newer[0], rises.0, rises.1]);
        both[5..7].copy_from_slice(&newer[5..7]);
        if Self::INPUTS.time {
            both[N - 2..].copy_from_slice(&newer[N - 2..]);
        }
        unless_empty(older, newer, both)
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, finisher: OfCounter, state: [V; N], current: &Sample<V>) -> V {
        let increase = Compensated(state[1], state[2]).value();
        if finisher == OfCounter::Increase {
            return increase;
        }
        let time = elapsed([state[N - 4], state[N - 3]], [state[N - 2], state[N - 1]]);
        V::select(V::zero().lt(time), increase / (time / current.frame.second), V::splat(f64::NAN))
    }
}

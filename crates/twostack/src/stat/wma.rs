//! The mean with weights 1, 2, ... by position in the window.

use super::kernel::{Finisher, Inputs, Kernel, Sample};
use crate::simd::Lane;

/// State: count; the position of the first value; the sum of the values; and, with a weight of 1 at
/// that position, the weighted sum and the sum of the weights.
///
/// Weights only ever grow, as older rows join, so nothing is subtracted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ramp;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OfRamp;

impl Finisher for OfRamp {
    fn fewest(self) -> u64 {
        1
    }

    fn uses_frame(self) -> bool {
        true
    }
}

/// The weighted sum and the sum of the weights, with each weight `more` heavier.
#[inline(always)]
fn heavier<V: Lane>([count, _, sum, weighted, weights]: [V; 5], more: V) -> [V; 2] {
    // Zero times an infinite sum is not zero.
    let gain = if V::UNMASKED { more * sum } else { (more * sum).only(V::zero().lt(more)) };
    [weighted + gain, weights + more * count]
}

impl Kernel for Ramp {
    type State<V: Lane> = [V; 5];
    type Finisher = OfRamp;
    const INPUTS: Inputs = Inputs::POSITIONED;
    const FLOAT_FIELDS: usize = 5;
    const READS_FIRST: bool = true;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 5] {
        [V::zero(); 5]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 5] {
        self.append(self.empty(), sample)
    }

    #[inline(always)]
    fn append<V: Lane>(&self, state: [V; 5], sample: &Sample<V>) -> [V; 5] {
        let [count, first, sum, weighted, weights] = state;
        if V::UNMASKED {
            let (x, weight) = (sample.x, count + V::splat(1.0));
            return [
                weight,
                sample.position - count,
                sum + x,
                weighted + weight * x,
                weights + weight,
            ];
        }
        let first = V::select(V::and(count.is_zero(), sample.present), sample.position, first);
        let (x, weight) = (sample.keep(sample.x), sample.position - first + V::splat(1.0));
        let weight = sample.keep(weight);
        [count + sample.count(), first, sum + x, weighted + weight * x, weights + weight]
    }

    #[inline(always)]
    fn prepend<V: Lane>(&self, state: [V; 5], sample: &Sample<V>) -> [V; 5] {
        if !V::UNMASKED {
            return self.combine(self.unit(sample), state);
        }
        let ([count, _, sum, weighted, weights], x) = (state, sample.x);
        let longer = count + V::splat(1.0);
        [longer, sample.position, x + sum, x + (weighted + sum), weights + longer]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 5], newer: [V; 5]) -> [V; 5] {
        let first = V::select(older[0].is_zero(), newer[1], older[1]);
        let [weighted, weights] = heavier(newer, newer[1] - first);
        [older[0] + newer[0], first, older[2] + newer[2], older[3] + weighted, older[4] + weights]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: OfRamp, state: [V; 5], current: &Sample<V>) -> V {
        let [weighted, weights] = match V::UNMASKED {
            true => [state[3], state[4]],
            false => heavier(state, state[1] - current.frame.first),
        };
        weighted / weights
    }

    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        Some(1)
    }
}

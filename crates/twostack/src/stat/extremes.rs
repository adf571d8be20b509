//! The least and the greatest value, and where they are.

use super::kernel::{Finisher, Inputs, Kernel, Only, Sample};
use super::options::{StatOption, truth};
use crate::simd::Lane;

/// The maximum, or the minimum. State: count, the extreme, its rounding error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Extreme<const MAX: bool>;

pub(crate) const GREATEST: Extreme<true> = Extreme;
pub(crate) const LEAST: Extreme<false> = Extreme;

impl<const MAX: bool> Extreme<MAX> {
    /// The extreme of no values.
    const NONE: f64 = if MAX { f64::NEG_INFINITY } else { f64::INFINITY };

    #[inline(always)]
    fn of<V: Lane>(a: V, b: V) -> V {
        match (V::UNMASKED, MAX) {
            (true, true) => a.in_order(b).1,
            (true, false) => a.in_order(b).0,
            (false, true) => a.max(b),
            (false, false) => a.min(b),
        }
    }

    /// True where the extreme of `older` is also the earliest extreme of the two together.
    #[inline(always)]
    fn older_wins<V: Lane>(older: [V; 3], newer: [V; 3]) -> V::Mask {
        let holds =
            V::and(Self::of(older[1], newer[1]).same_bits(older[1]), V::zero().lt(older[0]));
        if !V::EXACT {
            return holds;
        }
        // Of two integers that round to one float, the one with less rounding error is the greater.
        let by_error = if MAX { newer[2].lt(older[2]) } else { older[2].lt(newer[2]) };
        V::and(holds, V::splat(1.0).only(V::and(older[1].eq(newer[1]), by_error)).is_zero())
    }
}

impl<const MAX: bool> Kernel for Extreme<MAX> {
    type State<V: Lane> = [V; 3];
    type Finisher = Only<1>;
    const FLOAT_FIELDS: usize = 2;
    const GIVES_NAN: bool = false;
    const ORDERS_ZEROS: bool = true;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(), V::splat(Self::NONE), V::zero()]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 3] {
        [sample.count(), sample.x_or(Self::NONE), sample.keep(sample.x_error)]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 3], newer: [V; 3]) -> [V; 3] {
        let rounding_error = match V::EXACT {
            true => V::select(Self::older_wins(older, newer), older[2], newer[2]),
            false => V::zero(),
        };
        [older[0] + newer[0], Self::of(older[1], newer[1]), rounding_error]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: Only<1>, state: [V; 3], _: &Sample<V>) -> V {
        state[1]
    }

    #[inline(always)]
    fn rounding_error<V: Lane>(&self, state: [V; 3]) -> V {
        state[2]
    }
}

/// Whether a position is counted in rows back from the current one.
pub(super) const RELATIVE: StatOption<bool> = truth!("relative", false);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OfPosition {
    pub relative: bool,
}

pub(super) const ABSOLUTE: OfPosition = OfPosition { relative: false };

impl Finisher for OfPosition {
    fn fewest(self) -> u64 {
        1
    }

    #[inline(always)]
    fn uses_frame(self) -> bool {
        self.relative
    }
}

/// Where an extreme first occurs. State: count, the extreme, its position, its rounding error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Position<const MAX: bool>(pub Extreme<MAX>, pub OfPosition);

impl<const MAX: bool> Kernel for Position<MAX> {
    type State<V: Lane> = [V; 4];
    type Finisher = OfPosition;
    const INPUTS: Inputs = Inputs::POSITIONED;
    const FLOAT_FIELDS: usize = 3;
    const GIVES_NAN: bool = false;
    const ORDERS_ZEROS: bool = true;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 4] {
        let [count, value, rounding_error] = self.0.empty();
        [count, value, V::zero(), rounding_error]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 4] {
        let [count, value, rounding_error] = self.0.unit(sample);
        [count, value, sample.keep(sample.position), rounding_error]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 4], newer: [V; 4]) -> [V; 4] {
        let (a, b) = ([older[0], older[1], older[3]], [newer[0], newer[1], newer[3]]);
        let [count, value, rounding_error] = self.0.combine(a, b);
        [
            count,
            value,
            V::select(Extreme::<MAX>::older_wins(a, b), older[2], newer[2]),
            rounding_error,
        ]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: OfPosition, state: [V; 4], current: &Sample<V>) -> V {
        if !V::UNMASKED && self.1.relative { current.position - state[2] } else { state[2] }
    }

    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        self.1.relative.then_some(2)
    }
}

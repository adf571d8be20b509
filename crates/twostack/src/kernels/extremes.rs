//! The statistics that pick one value of the window.

use super::{Kernel, Sample};
use crate::simd::Lane;

/// The maximum, or the minimum as the maximum of the negated values.
/// State: count, the greatest value, its excess.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extreme {
    sign: f64,
}

impl Extreme {
    pub(crate) const MAX: Self = Self { sign: 1.0 };
    pub(crate) const MIN: Self = Self { sign: -1.0 };

    /// True where the extreme of `older` is also the earliest extreme of the two together.
    #[inline(always)]
    fn older_wins<V: Lane>(older: [V; 3], newer: [V; 3]) -> V::Mask {
        let holds = V::and(older[1].max(newer[1]).same_bits(older[1]), V::zero().lt(older[0]));
        if !V::EXACT {
            return holds;
        }
        // Of two integers that round to one float, the one with less excess is the greater.
        let beaten = V::splat(1.0).only(V::and(older[1].eq(newer[1]), newer[2].lt(older[2])));
        V::and(holds, beaten.is_zero())
    }
}

impl Kernel for Extreme {
    type State<V: Lane> = [V; 3];
    const FLOAT_FIELDS: usize = 2;
    const GIVES_NAN: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(), V::splat(f64::NEG_INFINITY), V::zero()]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 3] {
        let sign = V::splat(self.sign);
        let value = V::select(sample.present, sample.x * sign, V::splat(f64::NEG_INFINITY));
        let excess =
            if V::EXACT { (sample.x_excess * sign).only(sample.present) } else { V::zero() };
        [sample.count(), value, excess]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 3], newer: [V; 3]) -> [V; 3] {
        let excess = match V::EXACT {
            true => V::select(Self::older_wins(older, newer), older[2], newer[2]),
            false => V::zero(),
        };
        [older[0] + newer[0], older[1].max(newer[1]), excess]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; 3], _: &Sample<V>) -> V {
        state[1] * V::splat(self.sign)
    }

    #[inline(always)]
    fn excess<V: Lane>(&self, state: [V; 3]) -> V {
        state[2] * V::splat(self.sign)
    }
}

/// Where an extreme first occurs. State: count, the greatest value, its position, its excess.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position(pub Extreme);

impl Kernel for Position {
    type State<V: Lane> = [V; 4];
    const FLOAT_FIELDS: usize = 3;
    const GIVES_NAN: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 4] {
        let [count, value, excess] = self.0.empty();
        [count, value, V::zero(), excess]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 4] {
        let [count, value, excess] = self.0.unit(sample);
        [count, value, sample.at.only(sample.present), excess]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 4], newer: [V; 4]) -> [V; 4] {
        let (a, b) = ([older[0], older[1], older[3]], [newer[0], newer[1], newer[3]]);
        let [count, value, excess] = self.0.combine(a, b);
        [count, value, V::select(Extreme::older_wins(a, b), older[2], newer[2]), excess]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; 4], _: &Sample<V>) -> V {
        state[2]
    }
}

/// The oldest or the newest value that is not missing. State: count, the value, its excess.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edge {
    First,
    Last,
}

impl Kernel for Edge {
    type State<V: Lane> = [V; 3];
    const FLOAT_FIELDS: usize = 2;
    const GIVES_NAN: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(); 3]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 3] {
        [sample.count(), sample.x.only(sample.present), sample.x_excess.only(sample.present)]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 3], newer: [V; 3]) -> [V; 3] {
        let take_newer = match self {
            Self::First => older[0].is_zero(),
            Self::Last => V::zero().lt(newer[0]),
        };
        let value = V::select(take_newer, newer[1], older[1]);
        [older[0] + newer[0], value, V::select(take_newer, newer[2], older[2])]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, state: [V; 3], _: &Sample<V>) -> V {
        state[1]
    }

    #[inline(always)]
    fn excess<V: Lane>(&self, state: [V; 3]) -> V {
        state[2]
    }
}

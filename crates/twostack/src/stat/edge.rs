//! `first` and `last`.

use super::kernel::{Kernel, Only, Sample};
use crate::simd::Lane;

/// The oldest or the newest value that is not missing. State: count, the value, its rounding error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge {
    First,
    Last,
}

impl Kernel for Edge {
    type State<V: Lane> = [V; 3];
    type Finisher = Only<1>;
    const FLOAT_FIELDS: usize = 2;
    const GIVES_NAN: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 3] {
        [V::zero(); 3]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 3] {
        [sample.count(), sample.keep(sample.x), sample.keep(sample.x_error)]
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
    fn finish<V: Lane>(&self, _: Only<1>, state: [V; 3], _: &Sample<V>) -> V {
        state[1]
    }

    #[inline(always)]
    fn rounding_error<V: Lane>(&self, state: [V; 3]) -> V {
        state[2]
    }
}

//! The longest run of values that are true, or not zero.

use super::kernel::{Kernel, Only, Sample};
use crate::simd::Lane;

/// State: count; the lengths of the run at the start, the run at the end and the longest run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Runs;

impl Kernel for Runs {
    type State<V: Lane> = [V; 4];
    type Finisher = Only<0>;
    const FLOAT_FIELDS: usize = 4;
    const GIVES_NAN: bool = false;
    const SWEPT: bool = false;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; 4] {
        [V::zero(); 4]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; 4] {
        let run = sample.count().only(V::zero().lt(sample.x.abs()));
        [sample.count(), run, run, run]
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; 4], newer: [V; 4]) -> [V; 4] {
        let leading = older[1] + newer[1].only(older[1].eq(older[0]));
        let trailing = newer[2] + older[2].only(newer[2].eq(newer[0]));
        let longest = older[3].at_least(newer[3]).at_least(older[2] + newer[1]);
        [older[0] + newer[0], leading, trailing, longest]
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, _: Only<0>, state: [V; 4], _: &Sample<V>) -> V {
        state[3]
    }
}

//! The weights of `adjust=false`: each value takes the share alpha, and older values the rest.
//!
//! The first value of all takes the whole. A run cannot know whether its first value is that one,
//! so it keeps it apart from the sums of the others.

use super::super::kernel::{Inputs, Kernel, Sample, select_state, unless_empty};
use super::super::pivot::Pivot;
use super::rows::{RowDecay, Stretch, flushed};
use super::sums::{OfWeights, PAIRED, Sums, columns};
use crate::simd::Lane;

/// State, in `N` fields: count; a [`Stretch`]; the weight of the first value; that value's two
/// columns with their rounding errors; the [`Sums`] of the other values.
///
/// On unmasked lanes, no state may be empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Recursive<const N: usize>(pub(super) RowDecay);

const HEAD: usize = 8;

impl<const N: usize> Recursive<N> {
    /// The shares of the older values and of a new one, with `gap` missing rows between them.
    #[inline(always)]
    fn shares<V: Lane>(&self, gap: V) -> (V, V) {
        let (kept, alpha) = (V::splat(self.0.kept), V::splat(self.0.alpha));
        let Some(missed) = self.0.over_missing(gap) else { return (kept, alpha) };
        let whole = V::select(gap.is_zero(), V::splat(1.0), missed * kept + alpha);
        (missed * kept / whole, alpha / whole)
    }

    #[inline(always)]
    fn first<V: Lane>(state: [V; N]) -> [Pivot<V>; 2] {
        [Pivot(state[4], state[5]), Pivot(state[6], state[7])]
    }

    /// `older` with the first value of a newer run, which has `count` values along `stretch`, and
    /// leaves that value the weight `left`.
    #[inline(always)]
    fn bridged<V: Lane>(
        &self,
        older: [V; N],
        first: [Pivot<V>; 2],
        (count, stretch, left): (V, Stretch<V>, V),
    ) -> ([V; HEAD], Sums<V>) {
        let own = Stretch(older[1], older[2]);
        let both = V::and(V::zero().lt(older[0]), V::zero().lt(count));
        let (kept, taken) = self.shares(own.gap(stretch, both));
        let Stretch(last, length) = own.then(stretch);
        let [x, y] = Self::first(older);
        let head = [older[0] + count, last, length, older[3] * kept * left, x.0, x.1, y.0, y.1];
        (head, Sums::unpack(&older[HEAD..]).faded(kept, self.0.kept > 0.0).with(first, taken))
    }
}

impl<const N: usize> Kernel for Recursive<N> {
    type State<V: Lane> = [V; N];
    type Finisher = OfWeights;
    const INPUTS: Inputs =
        Inputs { columns: if N == HEAD + PAIRED { 2 } else { 1 }, ..Inputs::POSITIONED };
    const FLOAT_FIELDS: usize = N;
    const SWEPT: bool = false;
    const SCANNED: bool = Self::INPUTS.columns == 1;

    #[inline(always)]
    fn empty<V: Lane>(&self) -> [V; N] {
        [V::zero(); N]
    }

    #[inline(always)]
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> [V; N] {
        let ([x, y], one, zero) = (columns(sample), V::splat(1.0), V::zero());
        let y = if Self::INPUTS.columns == 2 { y } else { Pivot(zero, zero) };
        let unit =
            Sums::empty(N - HEAD).pack(&[one, sample.position, zero, one, x.0, x.1, y.0, y.1]);
        if V::UNMASKED { unit } else { select_state::<V, N>(sample.present, unit, self.empty()) }
    }

    #[inline(always)]
    fn append<V: Lane>(&self, state: [V; N], sample: &Sample<V>) -> [V; N] {
        let new = (sample.count(), Stretch(sample.position, V::zero()), V::splat(1.0));
        let (head, sums) = self.bridged(state, columns(sample), new);
        unless_empty(state, self.unit(sample), sums.pack(&head))
    }

    #[inline(always)]
    fn combine<V: Lane>(&self, older: [V; N], newer: [V; N]) -> [V; N] {
        let new = (newer[0], Stretch(newer[1], newer[2]), newer[3]);
        let (head, sums) = self.bridged(older, Self::first(newer), new);
        let sums = sums.faded(newer[3], self.0.kept > 0.0).plus(Sums::unpack(&newer[HEAD..]));
        unless_empty(older, newer, sums.pack(&head))
    }

    #[inline(always)]
    fn finish<V: Lane>(&self, finisher: OfWeights, state: [V; N], _: &Sample<V>) -> V {
        let first = Sums::of(N - HEAD, Self::first(state), V::splat(1.0));
        let faded = first.faded(state[3], self.0.kept > 0.0);
        let result = faded.plus(Sums::unpack(&state[HEAD..])).finish(finisher);
        match self.0.kept > 0.0 {
            true => result,
            // An infinite first value, which fading would drop, is the result while it is alone.
            false => V::select(state[3].is_zero(), result, first.finish(finisher)),
        }
    }

    #[inline(always)]
    fn settle<V: Lane>(&self, mut state: [V; N]) -> [V; N] {
        state[3] = flushed(state[3]);
        state
    }

    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        Some(1)
    }
}

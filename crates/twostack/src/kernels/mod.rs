//! The one definition of each mergeable statistic, written over a lane type.
//!
//! The vector sweeps, the scalar folds, the live windows and the public aggregates all run these.

mod comoments;
mod drawdown;
mod extremes;
mod moments;
mod product;
mod sums;

pub(crate) use comoments::{Comoments, Relation};
pub(crate) use drawdown::Drawdown;
pub(crate) use extremes::{Edge, GREATEST, LEAST, Position};
pub(crate) use moments::{Deviation, Kurtosis, Moments, Skewness, Variance};
pub(crate) use product::Product;
pub(crate) use sums::{MEAN, ROOT_MEAN_SQUARE, SUM, Tally, Weighted};

use crate::number::Number;
use crate::simd::{Lane, Scalar};

/// The most fields that a state has.
pub(crate) const MOST_FIELDS: usize = 10;

/// How many values a run adds up before it is [settled](Kernel::settle).
///
/// The worst case for the moments is a run that starts with a spike. Its relative error grows with
/// the square of the run's length, and is under 4e-10 at this one. Changing it changes last bits.
pub(crate) const RUN: i64 = 1024;

/// One row, in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Sample<V: Lane> {
    /// False for a missing row, whose other fields may hold anything.
    pub present: V::Mask,
    pub x: V,
    pub x_excess: V,
    /// The second column, for the kernels that are [paired](Kernel::paired).
    pub y: V,
    pub y_excess: V,
    /// The row's position.
    pub at: V,
}

impl<V: Lane> Sample<V> {
    /// What the row adds to a count.
    #[inline(always)]
    fn count(&self) -> V {
        self.keep(V::splat(1.0))
    }

    /// `value` if the row is there, and zero if not.
    #[inline(always)]
    fn keep(&self, value: V) -> V {
        if V::TAME { value } else { value.only(self.present) }
    }

    /// The row's value, or `none` if it is missing.
    #[inline(always)]
    fn x_or(&self, none: f64) -> V {
        if V::TAME { self.x } else { V::select(self.present, self.x, V::splat(none)) }
    }
}

impl<const EXACT: bool> Sample<Scalar<EXACT>> {
    /// A row that is missing if either number is NaN.
    #[inline(always)]
    pub(crate) fn new(x: Number, y: Number, at: f64) -> Self {
        let excess = |number: Number| Scalar(if EXACT { number.excess } else { 0.0 });
        Self {
            present: !(x.value.is_nan() | y.value.is_nan()),
            x: Scalar(x.value),
            x_excess: excess(x),
            y: Scalar(y.value),
            y_excess: excess(y),
            at: Scalar(at),
        }
    }
}

/// A statistic whose state is a few floats, of which the first counts the values.
///
/// A missing sample must leave every bit of a state as it was. Then the vector code, which feeds
/// missing rows through, agrees with the scalar code, which skips them.
///
/// Snapshots of hopping windows store these fields: a change to their meaning needs a migration.
pub(crate) trait Kernel: Copy + Send + Sync + 'static {
    type State<V: Lane>: Copy + Send + Sync + AsRef<[V]> + AsMut<[V]>;
    /// How many leading fields matter when no value has an excess. The rest are then zero.
    const FLOAT_FIELDS: usize;
    /// How many fields after the count are pivots, which only a run's first value sets. With
    /// [tame](Lane::TAME) lanes, the caller sets them, by [`primed`].
    const PIVOTS: usize = 0;
    /// Whether [`finish`](Self::finish) can give NaN.
    const GIVES_NAN: bool = true;
    /// Whether it only compares values, with -0 less than +0. Then -0 is not tame, and infinities are.
    const ORDERS_ZEROS: bool = false;

    fn empty<V: Lane>(&self) -> Self::State<V>;
    fn unit<V: Lane>(&self, sample: &Sample<V>) -> Self::State<V>;
    fn combine<V: Lane>(&self, older: Self::State<V>, newer: Self::State<V>) -> Self::State<V>;
    /// The result, given at least [`fewest`](Self::fewest) values.
    fn finish<V: Lane>(&self, state: Self::State<V>, current: &Sample<V>) -> V;

    #[inline(always)]
    fn append<V: Lane>(&self, state: Self::State<V>, sample: &Sample<V>) -> Self::State<V> {
        self.combine(state, self.unit(sample))
    }

    #[inline(always)]
    fn prepend<V: Lane>(&self, state: Self::State<V>, sample: &Sample<V>) -> Self::State<V> {
        self.combine(self.unit(sample), state)
    }

    /// The same summary in a form that later additions round less in.
    #[inline(always)]
    fn settle<V: Lane>(&self, state: Self::State<V>) -> Self::State<V> {
        state
    }

    /// The excess of an integer result.
    #[inline(always)]
    fn excess<V: Lane>(&self, _state: Self::State<V>) -> V {
        V::zero()
    }

    /// The fewest values that have a result.
    fn fewest(&self) -> u64 {
        1
    }

    /// Whether samples have a second column.
    #[inline(always)]
    fn paired(&self) -> bool {
        false
    }

    /// Whether the result is about the current row, and so is missing when that row is.
    #[inline(always)]
    fn uses_current(&self) -> bool {
        false
    }

    /// For a kernel that needs only the distances between positions: the field to add to when all
    /// the positions in a state move.
    #[inline(always)]
    fn origin_field(&self) -> Option<usize> {
        None
    }
}

/// Implements `unit`, `append` and `prepend` for a kernel in which order does not matter, from its
/// method `add`.
macro_rules! commutative {
    () => {
        #[inline(always)]
        fn unit<V: Lane>(&self, sample: &Sample<V>) -> Self::State<V> {
            self.add(self.empty(), sample)
        }

        #[inline(always)]
        fn append<V: Lane>(&self, state: Self::State<V>, sample: &Sample<V>) -> Self::State<V> {
            self.add(state, sample)
        }

        #[inline(always)]
        fn prepend<V: Lane>(&self, state: Self::State<V>, sample: &Sample<V>) -> Self::State<V> {
            self.add(state, sample)
        }
    };
}

use commutative;

/// When a result is missing, and what stands for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    /// The fewest values that give a result.
    pub least: f64,
    pub missing: f64,
}

/// A window's result: missing below the threshold, and the one NaN for any NaN. Tame windows must
/// reach the threshold.
#[inline(always)]
pub(crate) fn conclude<K: Kernel, V: Lane>(
    kernel: &K,
    state: K::State<V>,
    current: &Sample<V>,
    threshold: Threshold,
) -> V {
    let missing = V::splat(threshold.missing);
    let mut result = kernel.finish(state, current);
    if V::TAME {
        return result;
    }
    if K::GIVES_NAN {
        result = V::select(result.is_number(), result, V::splat(f64::NAN));
    }
    if kernel.uses_current() {
        result = V::select(current.present, result, missing);
    }
    V::select(state.as_ref()[0].lt(V::splat(threshold.least)), missing, result)
}

/// A state without values, but with the pivots that `first` will give it.
#[inline(always)]
pub(crate) fn primed<K: Kernel, V: Lane>(kernel: &K, first: &Sample<V>) -> K::State<V> {
    let mut state = kernel.empty();
    if V::TAME {
        let pivots = [first.x, if kernel.paired() { first.y } else { first.at }];
        state.as_mut()[1..=K::PIVOTS].copy_from_slice(&pivots[..K::PIVOTS]);
    }
    state
}

/// Combines the states of two chunks, or of runs of them. An empty side changes no bit.
#[inline(always)]
pub(crate) fn merge_chunks<K: Kernel, const EXACT: bool>(
    kernel: &K,
    older: K::State<Scalar<EXACT>>,
    newer: K::State<Scalar<EXACT>>,
) -> K::State<Scalar<EXACT>> {
    match (older.as_ref()[0].is_zero(), newer.as_ref()[0].is_zero()) {
        (_, true) => older,
        (true, _) => newer,
        _ => kernel.settle(kernel.combine(older, newer)),
    }
}

/// Combines two states for a caller that may group them in any way. Settling whenever the count
/// passes a multiple of 256 keeps every such grouping accurate.
#[inline(always)]
pub(crate) fn merge_parts<K: Kernel, const EXACT: bool>(
    kernel: &K,
    older: K::State<Scalar<EXACT>>,
    newer: K::State<Scalar<EXACT>>,
) -> K::State<Scalar<EXACT>> {
    let merged = kernel.combine(older, newer);
    let runs = |state: K::State<Scalar<EXACT>>| state.as_ref()[0].0 as i64 / 256;
    if runs(merged) == runs(older) { merged } else { kernel.settle(merged) }
}

/// A square root that is a result. LLVM takes a NaN put in place of a bare root's for the root's
/// own, and drops the exchange. Clearing the sign leaves the one NaN even so.
#[inline(always)]
fn root<V: Lane>(square: V) -> V {
    if V::TAME { square.sqrt() } else { square.sqrt().abs() }
}

/// `a + b` rounded, and exactly what the rounding lost (Knuth's TwoSum).
#[inline(always)]
fn two_sum<V: Lane>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// The value that deviations are measured from, with its excess.
#[derive(Clone, Copy)]
struct Pivot<V>(V, V);

impl<V: Lane> Pivot<V> {
    #[inline(always)]
    fn select(mask: V::Mask, yes: Self, no: Self) -> Self {
        Self(
            V::select(mask, yes.0, no.0),
            if V::EXACT { V::select(mask, yes.1, no.1) } else { V::zero() },
        )
    }

    /// The pivot of two runs together: the older's, if its `count` says that it has one.
    #[inline(always)]
    fn or(self, count: V, newer: Self) -> Self {
        if V::TAME { self } else { Self::select(count.is_zero(), newer, self) }
    }

    /// `self - origin`, in which integers lose no digit before they are subtracted.
    #[inline(always)]
    fn from(self, origin: Self) -> V {
        if V::EXACT { (self.0 - origin.0) - (self.1 - origin.1) } else { self.0 - origin.0 }
    }

    /// Takes `value` as the pivot if it is the first, and returns its deviation: zero if missing.
    #[inline(always)]
    fn admit(&mut self, count: V, value: Self, sample: &Sample<V>) -> V {
        if !V::TAME {
            *self = Self::select(V::and(count.is_zero(), sample.present), value, *self);
        }
        sample.keep(value.from(*self))
    }

    /// Moves the pivot by about `step`, and returns what that adds to every deviation.
    #[inline(always)]
    fn advance(&mut self, step: V) -> V {
        let before = self.0;
        self.0 = before + step;
        before - self.0
    }
}

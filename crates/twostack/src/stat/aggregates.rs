//! The mergeable built-in statistics as [`Aggregate`]s, to compose and to use in a
//! [`TwoStack`](crate::TwoStack).
//!
//! Most take float64. They skip NaN whatever a window's `nan_policy`, though the window counts it
//! towards `min_periods`. Those that need a number of values give `None` with fewer. For arrays and
//! live windows, [`Stat`](crate::Stat) names the same definitions and is faster.
//!
//! ```
//! use twostack::aggregates::{Max, Min};
//! use twostack::{Aggregate, TwoStack};
//!
//! let spread = (Min, Max).map_output(|(low, high)| Some(high? - low?));
//! let mut window = TwoStack::new(spread);
//! for price in [7.0, 3.0, f64::NAN, 4.5] {
//!     window.push(&price);
//! }
//! window.pop();
//! assert_eq!(window.eval(), Some(1.5));
//! ```
//!
//! Each has an opaque state type of its own, such as `<Max as Aggregate>::State`:
//!
//! ```compile_fail,E0308
//! use twostack::Aggregate;
//! use twostack::aggregates::{Max, Min};
//!
//! Max.finalize(&Min.unit(&1.0));
//! ```

use std::marker::PhantomData;

use super::comoments::{Comoments, OfComoments};
use super::drawdown::Drawdown;
use super::edge::Edge;
use super::extremes::{ABSOLUTE, GREATEST, LEAST, Position};
use super::kernel::{Finisher, Kernel, Only, Sample, merge_parts};
use super::moments::{Moments, OfMoments};
pub use super::sketch::{ApproxDistinct, ApproxQuantile, Item};
use super::sums::{OfTotal, Total};
use super::tally::{OfTally, Tally};
use super::{product, weighted};
use crate::Aggregate;
use crate::number::Number;
use crate::simd::{Float, Lane};

mod sealed {
    use std::marker::PhantomData;

    /// The state of the built-in aggregate `A`. It has no public name, since its size may change.
    #[derive(Clone, Copy, Debug)]
    pub struct State<A, const N: usize>(pub(super) [f64; N], pub(super) PhantomData<A>);
}

use sealed::State;

impl<A, const N: usize> State<A, N> {
    #[inline(always)]
    fn pack<K: Kernel>(state: K::State<Float>) -> Self {
        const { assert!(N == K::FLOAT_FIELDS) };
        Self(std::array::from_fn(|field| state.as_ref()[field].0), PhantomData)
    }

    #[inline(always)]
    fn unpack<K: Kernel>(&self, kernel: &K) -> K::State<Float> {
        let mut state = kernel.empty();
        state
            .as_mut()
            .iter_mut()
            .zip(self.0)
            .for_each(|(field, value)| *field = Float::splat(value));
        state
    }

    #[inline(always)]
    fn unit<K: Kernel>(kernel: K, x: f64, y: f64, at: f64) -> Self {
        Self::pack::<K>(kernel.unit(&Sample::new(Number::float(x), Number::float(y), at)))
    }

    #[inline(always)]
    fn combine<K: Kernel>(kernel: K, older: &Self, newer: &Self) -> Self {
        let (older, newer) = (older.unpack(&kernel), newer.unpack(&kernel));
        Self::pack::<K>(merge_parts(&kernel, older, newer))
    }

    #[inline(always)]
    fn finalize<K: Kernel>(&self, kernel: K, finisher: K::Finisher) -> Option<f64> {
        let no_row = Sample::new(Number::NAN, Number::NAN, 0.0);
        (self.0[0] >= finisher.fewest() as f64)
            .then(|| kernel.finish(finisher, self.unpack(&kernel), &no_row).0)
    }
}

/// Each entry: the type, with its option and that option's default; its kernel, its finisher and how
/// many fields the state has; how an input becomes x, y and a position; how a result becomes the output.
macro_rules! aggregates {
    ($(
        $(#[$doc:meta])+
        $name:ident $(($option:ident: $type:ty = $default:literal))?: $kernel:expr, $finisher:expr, $fields:literal,
        $input:ty: $read:expr, $output:ty: $write:expr;
    )+) => {$(
        aggregates!(@type $(#[$doc])+ $name $($option: $type = $default)?);

        impl Aggregate for $name {
            type Input = $input;
            type State = State<Self, $fields>;
            type Output = $output;

            #[inline]
            fn empty(&self) -> Self::State {
                State::unit($kernel, f64::NAN, 0.0, 0.0)
            }

            #[inline]
            fn unit(&self, input: &$input) -> Self::State {
                let (x, y, at) = $read(*input);
                State::unit($kernel, x, y, at)
            }

            #[inline]
            fn combine(&self, older: &Self::State, newer: &Self::State) -> Self::State {
                State::combine($kernel, older, newer)
            }

            #[inline]
            fn finalize(&self, state: &Self::State) -> $output {
                $(let $option = self.$option;)?
                $write(state.finalize($kernel, $finisher))
            }
        }
    )+};
    (@type $(#[$doc:meta])+ $name:ident) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;
    };
    (@type $(#[$doc:meta])+ $name:ident $option:ident: $type:ty = $default:literal) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $name {
            $option: $type,
        }

        impl $name {
            #[doc = concat!("With the given `", stringify!($option), "`, whose default is ", $default, ".")]
            pub fn $option($option: $type) -> Self {
                Self { $option }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::$option($default)
            }
        }
    };
}

#[inline(always)]
fn single(x: f64) -> (f64, f64, f64) {
    (x, 0.0, 0.0)
}

fn pair((x, y): (f64, f64)) -> (f64, f64, f64) {
    (x, y, 0.0)
}

/// The kernel only carries the position, so its bits stand in for it and none is rounded away.
fn placed((at, x): (u64, f64)) -> (f64, f64, f64) {
    (x, 0.0, f64::from_bits(at))
}

fn position(result: Option<f64>) -> Option<u64> {
    result.map(f64::to_bits)
}

fn flag(truth: bool) -> (f64, f64, f64) {
    single(truth.into())
}

#[inline(always)]
fn optional(result: Option<f64>) -> Option<f64> {
    result.map(|result| if result.is_nan() { f64::NAN } else { result })
}

/// For the kernels that have a result without any value.
fn always(result: Option<f64>) -> f64 {
    optional(result).unwrap_or_default()
}

aggregates! {
    /// How many values are not NaN.
    Count: Tally, OfTally::Count, 2, f64: single, u64: |count| always(count) as u64;
    /// The compensated sum; 0 for no values.
    Sum: Total::<false>, OfTotal::Sum, 3, f64: single, f64: always;
    /// The compensated mean.
    Mean: Total::<false>, OfTotal::Mean, 3, f64: single, Option<f64>: optional;
    /// The root of the mean square.
    Rms: Total::<true>, OfTotal::Mean, 3, f64: single, Option<f64>: optional;
    /// The mean of `(value, weight)` pairs; NaN if the weights sum to zero.
    WeightedMean: weighted::Weighted, Only, 5, (f64, f64): pair, Option<f64>: optional;
    /// The product, in which no partial product overflows; 1 for no values.
    Product: product::Product, Only, 3, f64: single, f64: always;
    /// The least value, with -0 less than +0.
    Min: LEAST, Only, 2, f64: single, Option<f64>: optional;
    /// The greatest value, with -0 less than +0.
    Max: GREATEST, Only, 2, f64: single, Option<f64>: optional;
    /// Of `(position, value)` pairs, the position of the earliest least value.
    ArgMin: Position(LEAST, ABSOLUTE), ABSOLUTE, 3, (u64, f64): placed, Option<u64>: position;
    /// Of `(position, value)` pairs, the position of the earliest greatest value.
    ArgMax: Position(GREATEST, ABSOLUTE), ABSOLUTE, 3, (u64, f64): placed, Option<u64>: position;
    /// The oldest value.
    First: Edge::First, Only, 2, f64: single, Option<f64>: optional;
    /// The newest value.
    Last: Edge::Last, Only, 2, f64: single, Option<f64>: optional;
    /// The variance; NaN with an infinity.
    Var(ddof: u32 = 1): Moments::<5>, OfMoments::Variance { ddof }, 4, f64: single, Option<f64>: optional;
    /// The standard deviation; NaN with an infinity.
    Std(ddof: u32 = 1): Moments::<5>, OfMoments::Deviation { ddof }, 4, f64: single, Option<f64>: optional;
    /// The skewness of three or more values; NaN if they are equal.
    Skew(bias: bool = false): Moments::<6>, OfMoments::Skewness { bias }, 5, f64: single, Option<f64>: optional;
    /// The excess kurtosis of four or more values; NaN if they are equal.
    Kurt(bias: bool = false): Moments::<7>, OfMoments::Kurtosis { bias }, 6, f64: single, Option<f64>: optional;
    /// The covariance of pairs.
    Cov(ddof: u32 = 1): Comoments::<6>, OfComoments::Covariance { ddof }, 6, (f64, f64): pair, Option<f64>: optional;
    /// Pearson's correlation of pairs; NaN if either side is constant.
    Corr: Comoments::<8>, OfComoments::Correlation, 8, (f64, f64): pair, Option<f64>: optional;
    /// The least-squares slope of the first of each pair on the second.
    Slope: Comoments::<7>, OfComoments::Slope, 7, (f64, f64): pair, Option<f64>: optional;
    /// The largest fall from a peak, as a fraction of it; NaN with a negative value.
    MaxDrawdown: Drawdown, Only, 4, f64: single, Option<f64>: optional;
    /// Whether any value is true.
    Any: Tally, OfTally::Any, 2, bool: flag, bool: |any| always(any) != 0.0;
    /// Whether every value is true.
    All: Tally, OfTally::All, 2, bool: flag, bool: |all| always(all) != 0.0;
}

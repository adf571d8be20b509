//! The names of the built-in statistics, and how each is computed. One line adds one.

use std::ops::RangeInclusive;
use std::sync::Arc;

use crate::kernels::*;
use crate::order::{Interpolation, Order, Quantile};
use crate::sketch::Buckets;
use crate::stat::{Options, Stat};
use crate::value::Type;
use crate::{batch, live};

pub(crate) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    pub inputs: RangeInclusive<usize>,
    pub options: &'static [&'static str],
    pub yields: Yields,
    /// Its second argument says whether there are two columns.
    pub method: fn(&Options, bool) -> Method,
}

/// A kernel with its type erased: everything that arrays and live windows ask of one.
pub(crate) trait AnyKernel:
    batch::Sweeps + batch::Folds + live::Engines + Send + Sync
{
    fn fewest(&self) -> u64;
    fn uses_current(&self) -> bool;
}

impl<K: Kernel> AnyKernel for K {
    fn fewest(&self) -> u64 {
        Kernel::fewest(self)
    }

    fn uses_current(&self) -> bool {
        Kernel::uses_current(self)
    }
}

#[derive(Clone)]
pub(crate) enum Method {
    /// By merging states.
    Kernel(Arc<dyn AnyKernel>),
    /// By keeping the values in order.
    Order(Order),
    /// By counting each value: exactly, or in a HyperLogLog of the given precision.
    Distinct(Option<u8>),
}

impl Method {
    /// Whether the result is about the current row.
    pub(crate) fn uses_current(&self) -> bool {
        match self {
            Self::Kernel(kernel) => kernel.uses_current(),
            other => matches!(other, Self::Order(Order::Rank)),
        }
    }

    /// The fewest values that give a result.
    pub(crate) fn least(&self, yields: Yields, min_periods: u64) -> u64 {
        match self {
            _ if yields == Yields::Count => 0,
            Self::Kernel(kernel) => kernel.fewest().max(min_periods),
            _ => min_periods.max(1),
        }
    }
}

/// How the type of a result follows from the type of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yields {
    Float,
    /// The input's type.
    Same,
    /// The input's type, but an integer for booleans.
    Total,
    /// An integer that is never missing. These statistics take text too.
    Count,
    Position,
    Bool,
}

impl Yields {
    #[inline]
    pub(crate) fn result(self, input: Type) -> Type {
        match (self, input) {
            (Self::Count | Self::Position, _) | (Self::Total, Type::Bool) => Type::Int,
            (Self::Bool, _) => Type::Bool,
            (Self::Same | Self::Total, _) | (Self::Float, Type::Float32) => input,
            (Self::Float, _) => Type::Float,
        }
    }
}

fn kernel(kernel: impl Kernel) -> Method {
    Method::Kernel(Arc::new(kernel))
}

fn quantile(q: Option<f64>, interpolation: Interpolation, buckets: Option<Buckets>) -> Method {
    Method::Order(Order::Quantile(Quantile::new(q.unwrap_or(0.5), interpolation), buckets))
}

/// Each line: the name, the columns taken, the options, the result's type, the method. Names above
/// the rule also become constructors of [`Stat`].
macro_rules! catalogue {
    (@entry $summary:literal $name:ident $inputs:expr, [$($option:ident),*], $yields:ident, $method:expr) => {
        Entry {
            name: stringify!($name),
            summary: $summary,
            inputs: $inputs,
            options: &[$(stringify!($option)),*],
            yields: Yields::$yields,
            method: $method,
        }
    };
    (
        $(#[doc = $summary:literal] $name:ident($($line:tt)+);)+
        ---
        $(#[doc = $other_summary:literal] $other:ident($($other_line:tt)+);)+
    ) => {
        pub(crate) static CATALOGUE: &[Entry] = &[
            $(catalogue!(@entry $summary $name $($line)+),)+
            $(catalogue!(@entry $other_summary $other $($other_line)+),)+
        ];

        #[allow(non_camel_case_types, reason = "the variants are the catalogue's names")]
        enum Index { $($name),+ }

        impl Stat {$(
            #[doc = $summary]
            pub fn $name() -> Self {
                Self::new(&CATALOGUE[Index::$name as usize])
            }
        )+}
    };
}

catalogue! {
    /// How many values are not missing.
    count(1..=1, [], Count, |_, _| kernel(Tally::Count));
    /// How many different values there are.
    distinct(1..=1, [], Count, |_, _| Method::Distinct(None));
    /// A HyperLogLog's estimate of how many different values there are.
    approx_distinct(1..=1, [precision], Count, |o, _| Method::Distinct(Some(o.precision)));
    /// The sum: compensated for floats, exact for integers.
    sum(1..=1, [], Total, |_, _| kernel(SUM));
    /// The arithmetic mean.
    mean(1..=1, [], Float, |_, _| kernel(MEAN));
    /// The product.
    product(1..=1, [], Float, |_, _| kernel(Product));
    /// The root of the mean square.
    rms(1..=1, [], Float, |_, _| kernel(ROOT_MEAN_SQUARE));
    /// The mean of the first column, weighted by the second.
    weighted_mean(2..=2, [], Float, |_, _| kernel(Weighted));
    /// The least value.
    min(1..=1, [], Same, |_, _| kernel(LEAST));
    /// The greatest value.
    max(1..=1, [], Same, |_, _| kernel(GREATEST));
    /// The oldest value that is not missing.
    first(1..=1, [], Same, |_, _| kernel(Edge::First));
    /// The newest value that is not missing.
    last(1..=1, [], Same, |_, _| kernel(Edge::Last));
    /// The position in the input of the earliest least value.
    argmin(1..=1, [], Position, |_, _| kernel(Position(LEAST)));
    /// The position in the input of the earliest greatest value.
    argmax(1..=1, [], Position, |_, _| kernel(Position(GREATEST)));
    /// The variance.
    var(1..=1, [ddof], Float, |o, _| kernel(Moments::<_, 5>(Variance(o.ddof))));
    /// The standard deviation.
    std(1..=1, [ddof], Float, |o, _| kernel(Moments::<_, 5>(Deviation::<false>(Variance(o.ddof)))));
    /// The skewness.
    skew(1..=1, [bias], Float, |o, _| kernel(Moments::<_, 6>(Skewness { bias: o.bias })));
    /// The excess kurtosis.
    kurt(1..=1, [bias], Float, |o, _| kernel(Moments::<_, 7>(Kurtosis { bias: o.bias })));
    /// How many standard deviations the current row lies above the mean.
    zscore(1..=1, [ddof], Float, |o, _| kernel(Moments::<_, 5>(Deviation::<true>(Variance(o.ddof)))));
    /// The covariance of two columns.
    cov(2..=2, [ddof], Float, |o, _| kernel(Comoments::<6>(Relation::Covariance(o.ddof))));
    /// Pearson's correlation of two columns.
    corr(2..=2, [], Float, |_, _| kernel(Comoments::<8>(Relation::Correlation)));
    /// The least-squares slope on a second column, or else on the row number.
    slope(1..=2, [], Float, |_, paired| kernel(Comoments::<7>(if paired { Relation::Slope } else { Relation::Trend })));
    /// The largest fall from a peak to a later value, as a fraction of the peak.
    max_drawdown(1..=1, [], Float, |_, _| kernel(Drawdown));
    /// Whether any value is true, or not zero.
    any(1..=1, [], Bool, |_, _| kernel(Tally::Any));
    /// Whether every value is true, or not zero.
    all(1..=1, [], Bool, |_, _| kernel(Tally::All));
    /// The current row's rank, from 1, with ties averaged.
    rank(1..=1, [], Float, |_, _| Method::Order(Order::Rank));
    /// The exact median.
    median(1..=1, [], Float, |_, _| quantile(None, Interpolation::Linear, None));
    ---
    /// An exact quantile.
    quantile(1..=1, [q, interpolation], Float, |o, _| quantile(o.q, o.interpolation, None));
    /// A DDSketch's estimate of a quantile.
    approx_quantile(1..=1, [q, accuracy], Float, |o, _| quantile(o.q, Interpolation::Lower, Some(Buckets::new(o.accuracy))));
}

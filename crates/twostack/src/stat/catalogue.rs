//! The names of the built-in statistics, and how each is computed. One line adds one.

use std::str::FromStr;

use super::comoments::{Comoments, OfComoments};
use super::counter::{INCREASE, OfCounter, RATE};
use super::definition::{Entry, Stat};
use super::drawdown::Drawdown;
use super::edge::Edge;
use super::ewm::{ADJUST, ALPHA, COM, Decay, HALFLIFE, IGNORE_NA, OfWeights, SPAN};
use super::extremes::{GREATEST, LEAST, OfPosition, Position, RELATIVE};
use super::kernel::{Finisher, Only};
use super::method::{Method, Yields};
use super::moments::{BIAS, DDOF, Moments, OfMoments};
use super::order::Order;
use super::order::rank::{ASCENDING, METHOD, PCT, Rank};
use super::pass::Listed;
use super::product::Product;
use super::quantile::{INTERPOLATION, Interpolation, Q, Quantile, check_q};
use super::regression::{Fit, INTERCEPT, MOST_REGRESSORS, RESULT, RIDGE};
use super::runs::Runs;
use super::sketch::{ACCURACY, Buckets, PRECISION, check_accuracy, check_precision};
use super::sums::{OfTotal, Total};
use super::tally::{OfTally, Tally};
use super::time_weighted::{OfSteps, TimeWeighted};
use super::weighted::Weighted;
use super::wma::{OfRamp, Ramp};
use crate::error::refuse;
use crate::{Error, Result};

fn kernel<K: Listed>(kernel: K, finisher: K::Finisher) -> Method {
    assert!(K::INPUTS.current || !finisher.uses_current(), "the inputs must name the current row");
    Method::Kernel(kernel.pass(vec![finisher]))
}

/// A result of the line fitted on a second column, or else on the row's position.
fn line(columns: usize, finisher: OfComoments) -> Method {
    match columns {
        1 => kernel(Comoments::<8, true>, finisher),
        _ => kernel(Comoments::<8>, finisher),
    }
}

fn quantile(q: f64, interpolation: Interpolation, buckets: Option<Buckets>) -> Method {
    Method::Order(Order::Quantile(Quantile::new(q, interpolation), buckets))
}

/// The value of the option `q`, which has no default.
fn given(name: &str, q: Option<f64>) -> Result<f64> {
    let Some(q) = q else {
        refuse!(Value, "{name} needs q, a number from 0 to 1; p99 is short for the quantile 0.99")
    };
    Ok(q)
}

/// Each line has the name, the columns taken, the result's type, the options and the method. The
/// method sees each option's value, and the number of columns given, under the names that the line
/// gives them. Names above the rule also become constructors of [`Stat`]. `@decay` stands for the
/// options of exponential weights, and then the line ends in a finisher.
macro_rules! catalogue {
    (
        @entry $summary:literal $name:ident $inputs:expr, $yields:ident,
        [@decay $(, $value:ident: $option:ident)*], $finisher:expr
    ) => {
        catalogue!(
            @entry $summary $name $inputs, $yields,
            [alpha: ALPHA, span: SPAN, com: COM, halflife: HALFLIFE, adjust: ADJUST, ignore_na: IGNORE_NA $(, $value: $option)*],
            Decay { alpha, span, com, halflife, adjust, ignore_na }.method($finisher)?
        )
    };
    (
        @entry $summary:literal $name:ident $inputs:expr $(=> $columns:ident)?, $yields:ident,
        [$($value:ident: $option:ident),*], $method:expr
    ) => {
        Entry {
            name: stringify!($name),
            summary: $summary,
            inputs: $inputs,
            options: &[$(&$option),*],
            yields: Yields::$yields,
            method: |_settings, _columns| {
                $(let $columns = _columns;)?
                $(let $value = $option.get(_settings)?;)*
                Ok($method)
            },
        }
    };
    (
        $(#[doc = $summary:literal] $name:ident($($line:tt)+);)+
        ---
        $(#[doc = $other_summary:literal] $other:ident($($other_line:tt)+);)+
    ) => {
        static CATALOGUE: &[Entry] = &[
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
    count(1..=1, Count, [], kernel(Tally, OfTally::Count));
    /// How many different values there are.
    distinct(1..=1, Count, [], Method::Distinct(None));
    /// A HyperLogLog's estimate of how many different values there are.
    approx_distinct(1..=1, Count, [precision: PRECISION], Method::Distinct(Some(precision)));
    /// The sum: compensated for floats, exact for integers.
    sum(1..=1, Total, [], kernel(Total::<false>, OfTotal::Sum));
    /// The arithmetic mean.
    mean(1..=1, Float, [], kernel(Total::<false>, OfTotal::Mean));
    /// The product.
    product(1..=1, Float, [], kernel(Product, Only));
    /// The root of the mean square.
    rms(1..=1, Float, [], kernel(Total::<true>, OfTotal::Mean));
    /// The mean of the first column, weighted by the second.
    weighted_mean(2..=2, Float, [], kernel(Weighted, Only));
    /// The least value.
    min(1..=1, Same, [], kernel(LEAST, Only));
    /// The greatest value.
    max(1..=1, Same, [], kernel(GREATEST, Only));
    /// The oldest value that is not missing.
    first(1..=1, Same, [], kernel(Edge::First, Only));
    /// The newest value that is not missing.
    last(1..=1, Same, [], kernel(Edge::Last, Only));
    /// The position in the input of the earliest least value.
    argmin(1..=1, Position, [relative: RELATIVE], kernel(Position(LEAST, OfPosition { relative }), OfPosition { relative }));
    /// The position in the input of the earliest greatest value.
    argmax(1..=1, Position, [relative: RELATIVE], kernel(Position(GREATEST, OfPosition { relative }), OfPosition { relative }));
    /// The variance.
    var(1..=1, Float, [ddof: DDOF], kernel(Moments, OfMoments::Variance { ddof }));
    /// The standard deviation.
    std(1..=1, Float, [ddof: DDOF], kernel(Moments, OfMoments::Deviation { ddof }));
    /// The standard error of the mean.
    sem(1..=1, Float, [ddof: DDOF], kernel(Moments, OfMoments::Error { ddof }));
    /// The skewness.
    skew(1..=1, Float, [bias: BIAS], kernel(Moments, OfMoments::Skewness { bias }));
    /// The excess kurtosis.
    kurt(1..=1, Float, [bias: BIAS], kernel(Moments, OfMoments::Kurtosis { bias }));
    /// How many standard deviations the current row lies above the mean.
    zscore(1..=1, Float, [ddof: DDOF], kernel(Moments, OfMoments::Score { ddof }));
    /// The covariance of two columns.
    cov(2..=2, Float, [ddof: DDOF], kernel(Comoments::<8>, OfComoments::Covariance { ddof }));
    /// Pearson's correlation of two columns.
    corr(2..=2, Float, [], kernel(Comoments::<8>, OfComoments::Correlation));
    /// The least-squares slope on a second column, or else on the row number.
    slope(1..=2 => columns, Float, [], line(columns, OfComoments::Slope));
    /// The value of that line where the second column, or the row number, is 0.
    intercept(1..=2 => columns, Float, [], line(columns, OfComoments::Intercept { trend: columns == 1 }));
    /// The share of the variance that the line explains.
    r2(1..=2 => columns, Float, [], line(columns, OfComoments::Determination));
    /// How far the current row lies above the line.
    residual(1..=2 => columns, Float, [], line(columns, OfComoments::Residual { trend: columns == 1 }));
    /// Least squares of the first column on the others. It has several results.
    ols(2..=MOST_REGRESSORS + 1 => columns, Float, [intercept: INTERCEPT, ridge: RIDGE, result: RESULT], Fit { columns, intercept, ridge }.method(result)?);
    /// The mean with weights 1, 2, ... by position in the window.
    wma(1..=1, Float, [], kernel(Ramp, OfRamp));
    /// The mean over time, in which each value holds until the next.
    time_weighted_mean(1..=1, Float, [], kernel(TimeWeighted, OfSteps));
    /// The exponentially weighted mean, by one of alpha, span, com and halflife.
    ewm_mean(1..=1, Float, [@decay], OfWeights::Mean);
    /// The exponentially weighted sum.
    ewm_sum(1..=1, Float, [@decay], OfWeights::Sum);
    /// The exponentially weighted variance.
    ewm_var(1..=1, Float, [@decay, bias: BIAS], OfWeights::Variance { bias });
    /// The exponentially weighted standard deviation.
    ewm_std(1..=1, Float, [@decay, bias: BIAS], OfWeights::Deviation { bias });
    /// The exponentially weighted covariance of two columns.
    ewm_cov(2..=2, Float, [@decay, bias: BIAS], OfWeights::Covariance { bias });
    /// The exponentially weighted correlation of two columns.
    ewm_corr(2..=2, Float, [@decay], OfWeights::Correlation);
    /// How much a counter has risen, where a fall is a restart from 0.
    increase(1..=1, Float, [], kernel(INCREASE, OfCounter::Increase));
    /// A counter's increase for each second from its first value to its last.
    rate(1..=1, Float, [], kernel(RATE, OfCounter::Rate));
    /// The most successive values that are true, or not zero.
    longest_run(1..=1, Rows, [], kernel(Runs, Only));
    /// The largest fall from a peak to a later value, as a fraction of the peak.
    max_drawdown(1..=1, Float, [], kernel(Drawdown, Only));
    /// Whether any value is true, or not zero.
    any(1..=1, Bool, [], kernel(Tally, OfTally::Any));
    /// Whether every value is true, or not zero.
    all(1..=1, Bool, [], kernel(Tally, OfTally::All));
    /// The current row's rank, from 1, with ties averaged.
    rank(1..=1, Float, [method: METHOD, ascending: ASCENDING, pct: PCT], Method::Order(Order::Rank(Rank { method, ascending, pct })));
    /// The exact median.
    median(1..=1, Float, [], quantile(0.5, Interpolation::Linear, None));
    /// The median of the distances from the median, unscaled.
    mad(1..=1, Float, [], Method::Order(Order::Mad));
    /// The commonest value, or the least of those that tie.
    mode(1..=1, Same, [], Method::Mode);
    ---
    /// An exact quantile.
    quantile(1..=1, Float, [q: Q, interpolation: INTERPOLATION], quantile(given("quantile", q)?, interpolation, None));
    /// A DDSketch's estimate of a quantile.
    approx_quantile(1..=1, Float, [q: Q, accuracy: ACCURACY], quantile(given("approx_quantile", q)?, Interpolation::Lower, Some(Buckets::new(accuracy))));
}

impl Stat {
    /// The exact quantile `q`, which is read as its shortest decimal.
    pub fn quantile(q: f64) -> Result<Self> {
        "quantile".parse::<Self>()?.with(&Q, Some(check_q(q)?))
    }

    /// The quantile `q` as a DDSketch gives it.
    pub fn approx_quantile(q: f64) -> Result<Self> {
        "approx_quantile".parse::<Self>()?.with(&Q, Some(check_q(q)?))
    }

    /// The name and a one-line summary of every statistic.
    pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
        CATALOGUE.iter().map(|entry| (entry.name, entry.summary.trim()))
    }

    /// Divides by the count less `ddof`. For `var`, `std`, `sem`, `zscore` and `cov`; 1 by default.
    pub fn ddof(self, ddof: u32) -> Result<Self> {
        self.with(&DDOF, ddof)
    }

    /// Leaves out the correction for a small sample. For `skew`, `kurt`, `ewm_var`, `ewm_std` and
    /// `ewm_cov`; false by default.
    pub fn bias(self, bias: bool) -> Result<Self> {
        self.with(&BIAS, bias)
    }

    /// What `quantile` gives between two values; linear by default.
    pub fn interpolation(self, interpolation: Interpolation) -> Result<Self> {
        self.with(&INTERPOLATION, interpolation)
    }

    /// The relative error of `approx_quantile`; 0.01 by default.
    pub fn accuracy(self, accuracy: f64) -> Result<Self> {
        self.with(&ACCURACY, check_accuracy(accuracy)?)
    }

    /// `approx_distinct` keeps `2^precision` registers; 12 by default.
    pub fn precision(self, precision: u32) -> Result<Self> {
        self.with(&PRECISION, check_precision(precision)?)
    }
}

impl FromStr for Stat {
    type Err = Error;

    /// Reads a catalogue name, or `pNN` and `approx_pNN` for a percentile.
    fn from_str(name: &str) -> Result<Self> {
        if let Some(entry) = CATALOGUE.iter().find(|entry| entry.name == name) {
            return Ok(Self::new(entry));
        }
        let exact = name.strip_prefix("approx_").unwrap_or(name);
        let digits =
            exact.strip_prefix('p').filter(|d| d.bytes().all(|b| b.is_ascii_digit() || b == b'.'));
        // Moving the decimal point in text keeps the shortest decimal, which a division would not.
        match digits.and_then(|digits| format!("{digits}e-2").parse().ok()) {
            Some(q) if exact == name => Self::quantile(q),
            Some(q) => Self::approx_quantile(q),
            None => {
                let names: Vec<_> = Self::catalogue().map(|(name, _)| name).collect();
                refuse!(
                    Value,
                    "unknown aggregate {name:?}; use pNN, approx_pNN or one of {}",
                    names.join(", ")
                )
            }
        }
    }
}

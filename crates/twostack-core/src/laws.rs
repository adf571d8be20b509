//! A check of the laws that every [`Aggregate`] must keep.

use alloc::format;
use alloc::string::String;
use core::borrow::Borrow;
use core::fmt::{self, Debug};

use crate::Aggregate;

/// A law that an aggregate broke, with the samples that show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation(String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for Violation {}

/// Checks that `empty` is an identity, and that `combine` is associative.
///
/// Every way to cut a prefix of `samples` into three runs is tried, so a dozen or two samples are
/// plenty. `same` says whether two results agree: equality, or a tolerance for floats.
///
/// ```
/// use twostack_core::{Aggregate, laws};
///
/// /// Wrong: a mean of means forgets how many values each stands for.
/// struct Halfway;
///
/// impl Aggregate for Halfway {
///     type Input = f64;
///     type State = Option<f64>;
///     type Output = Option<f64>;
///
///     fn empty(&self) -> Option<f64> {
///         None
///     }
///     fn unit(&self, x: &f64) -> Option<f64> {
///         Some(*x)
///     }
///     fn combine(&self, a: &Option<f64>, b: &Option<f64>) -> Option<f64> {
///         a.zip(*b).map(|(a, b)| (a + b) / 2.0).or(*a).or(*b)
///     }
///     fn finalize(&self, state: &Option<f64>) -> Option<f64> {
///         *state
///     }
/// }
///
/// let broken = laws::check(&Halfway, &[1.0, 2.0, 4.0], |a, b| a == b).unwrap_err();
/// assert!(broken.to_string().contains("not associative"));
/// ```
pub fn check<A, T>(
    aggregate: &A,
    samples: &[T],
    same: impl Fn(&A::Output, &A::Output) -> bool,
) -> Result<(), Violation>
where
    A: Aggregate,
    A::Output: Debug,
    T: Borrow<A::Input>,
{
    let agree = |left: &A::State, right: &A::State, law: fmt::Arguments<'_>| {
        let (left, right) = (aggregate.finalize(left), aggregate.finalize(right));
        if same(&left, &right) {
            return Ok(());
        }
        Err(Violation(format!("{law}: {left:?} differs from {right:?}")))
    };
    let summarize = |run: &[T]| {
        let units = run.iter().map(|sample| aggregate.unit(sample.borrow()));
        units.reduce(|a, b| aggregate.combine(&a, &b)).unwrap_or_else(|| aggregate.empty())
    };

    let empty = aggregate.empty();
    for end in 1..=samples.len() {
        let whole = summarize(&samples[..end]);
        for padded in [aggregate.combine(&empty, &whole), aggregate.combine(&whole, &empty)] {
            agree(&padded, &whole, format_args!("empty is no identity for samples 0..{end}"))?;
        }
        for second in 2..end {
            for first in 1..second {
                let [a, b, c] =
                    [0..first, first..second, second..end].map(|run| summarize(&samples[run]));
                agree(
                    &aggregate.combine(&aggregate.combine(&a, &b), &c),
                    &aggregate.combine(&a, &aggregate.combine(&b, &c)),
                    format_args!(
                        "combine is not associative on samples 0..{first}, {first}..{second} and {second}..{end}"
                    ),
                )?;
            }
        }
    }
    Ok(())
}

//! The options of the exponentially weighted statistics, and the state that each choice needs.

use super::super::method::Method;
use super::super::options::{StatOption, parse, text, truth};
use super::super::pass::Listed;
use super::rows::RowDecay;
use super::sums::{MEAN, OfWeights, VARIANCE};
use super::{ByRows, ByTime, Recursive};
use crate::Result;
use crate::error::refuse;
use crate::window::Duration;

/// Reads a finite number for which `is_valid` holds.
fn number(name: &str, value: &str, wanted: &str, is_valid: fn(f64) -> bool) -> Result<Option<f64>> {
    let number: f64 = parse(name, value, wanted)?;
    if !(number.is_finite() && is_valid(number)) {
        refuse!(Value, "{name} is {value}; use {wanted}");
    }
    Ok(Some(number + 0.0))
}

macro_rules! decay {
    ($option:ident, $name:literal, $wanted:literal, $is_valid:expr) => {
        pub(in super::super) const $option: StatOption<Option<f64>> = StatOption {
            name: $name,
            default: None,
            read: |value| number($name, value, $wanted, $is_valid),
            write: |number| text(number?),
        };
    };
}

decay!(ALPHA, "alpha", "a number above 0, up to 1", |alpha| alpha > 0.0 && alpha <= 1.0);
decay!(SPAN, "span", "a number of rows, 1 or more", |span| span >= 1.0);
decay!(COM, "com", "a number of rows, 0 or more", |com| com >= 0.0);

#[derive(Clone, Copy)]
pub(in super::super) enum Halflife {
    Rows(f64),
    Nanos(i128),
}

pub(in super::super) const HALFLIFE: StatOption<Option<Halflife>> = StatOption {
    name: "halflife",
    default: None,
    read: |value| {
        let wanted = "a number of rows above 0, or a positive duration of fixed length such as 30s";
        let Ok(duration) = value.parse::<Duration>() else {
            return Ok(number("halflife", value, wanted, |rows| rows > 0.0)?.map(Halflife::Rows));
        };
        match duration.fixed_nanos() {
            Some(nanos) if nanos > 0 => Ok(Some(Halflife::Nanos(nanos))),
            _ => refuse!(Value, "halflife is {value}; use {wanted}"),
        }
    },
    write: |halflife| match halflife? {
        Halflife::Rows(rows) => text(rows),
        Halflife::Nanos(nanos) => text(Duration::from_nanos(nanos)),
    },
};

pub(in super::super) const ADJUST: StatOption<bool> = truth!("adjust", true);
pub(in super::super) const IGNORE_NA: StatOption<bool> = truth!("ignore_na", false);

/// The options that all six statistics take.
pub(in super::super) struct Decay {
    pub alpha: Option<f64>,
    pub span: Option<f64>,
    pub com: Option<f64>,
    pub halflife: Option<Halflife>,
    pub adjust: bool,
    pub ignore_na: bool,
}

impl Decay {
    pub(in super::super) fn method(self, finisher: OfWeights) -> Result<Method> {
        let Self { alpha, span, com, halflife, adjust, ignore_na } = self;
        let given = [alpha.is_some(), span.is_some(), com.is_some(), halflife.is_some()];
        let given = ["alpha", "span", "com", "halflife"].into_iter().zip(given);
        let given = Vec::from_iter(given.filter_map(|(name, is_given)| is_given.then_some(name)));
        if given.len() != 1 {
            refuse!(
                Value,
                "exponential weights need one of alpha, span, com and halflife, but {} given",
                if given.is_empty() {
                    "none was".to_owned()
                } else {
                    given.join(" and ") + " were"
                }
            );
        }
        // The numbers are the sizes of the states for a mean, a variance and two columns.
        macro_rules! pass {
            ($make:expr; $mean:literal, $variance:literal, $paired:literal) => {
                Method::Kernel(match finisher.fields() {
                    MEAN => {
                        const N: usize = $mean;
                        $make.pass(vec![finisher])
                    }
                    VARIANCE => {
                        const N: usize = $variance;
                        $make.pass(vec![finisher])
                    }
                    _ => {
                        const N: usize = $paired;
                        $make.pass(vec![finisher])
                    }
                })
            };
        }
        let alpha = match halflife {
            Some(Halflife::Nanos(_)) if !adjust => refuse!(
                Value,
                "adjust=false needs a decay by rows, but halflife is a duration; leave adjust out"
            ),
            Some(Halflife::Nanos(nanos)) => {
                return Ok(pass!(ByTime::<N>::new(nanos, ignore_na); 9, 13, 18));
            }
            Some(Halflife::Rows(rows)) => -libm::expm1(-std::f64::consts::LN_2 / rows),
            None => {
                let of_span = span.map(|span| 2.0 / (span + 1.0));
                alpha.or(of_span).unwrap_or_else(|| 1.0 / (1.0 + com.unwrap_or_default()))
            }
        };
        let decay = RowDecay::new(alpha, ignore_na);
        Ok(match adjust {
            true => pass!(ByRows::<N>(decay); 6, 10, 15),
            false if finisher == OfWeights::Sum => refuse!(
                Value,
                "ewm_sum has no form with adjust=false, whose weights sum to 1; use ewm_mean"
            ),
            false => pass!(Recursive::<N>(decay); 10, 14, 19),
        })
    }
}

//! Each statistic of one window, from scratch.
//!
//! Sums and deviations from the mean are exact, in 128-bit fixed point. Only their powers round.

use std::cmp::{Ordering, Reverse};
use std::collections::HashSet;
use std::fmt::Debug;

use twostack::Value;

use super::data::WORDS;
use super::{Case, Table, weights};

pub const ONE: i128 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Missing,
    /// NaN, which an integer or boolean result gives as missing.
    Undefined,
    Integer(i128),
    Bits(f64),
    Text(&'static str),
    /// A value, and the most that a result may differ from it.
    Near(f64, f64),
}

use Expected::*;

impl Expected {
    /// Without `nulls`, a missing result is NaN.
    pub fn admits(self, got: &Value, nulls: bool) -> bool {
        if let Text(text) = self {
            return *got == text.into();
        }
        let single = matches!(got, Value::Float32(_));
        let Some(number) = Number::of(got) else {
            return *got == Value::Missing && matches!(self, Missing | Undefined) && nulls;
        };
        let (float, is_nan) = (number.float, number.float.to_bits() == f64::NAN.to_bits());
        let round = |value: f64| if single { f64::from(value as f32) } else { value };
        match self {
            Missing => !nulls && is_nan,
            Undefined => is_nan,
            Text(_) => false,
            Integer(value) if number.is_integer => number.exact == value * ONE,
            Integer(value) => !nulls && float == value as f64,
            Bits(value) => float.to_bits() == round(value).to_bits(),
            Near(value, _) if value.is_nan() => is_nan,
            Near(value, _) if value.is_infinite() => float == value,
            Near(value, slack) => (round(value - slack)..=round(value + slack)).contains(&float),
        }
    }

    #[track_caller]
    pub fn check(self, got: &Value, context: impl Debug) {
        assert!(self.admits(got, true), "{got:?} is not {self:?}: {context:?}");
    }
}

#[derive(Clone, Copy)]
pub struct Number {
    pub float: f64,
    /// In units of 2^-40; zero unless the number is finite.
    pub exact: i128,
    pub is_integer: bool,
}

impl Number {
    pub fn integer(value: i64) -> Self {
        Self::of(&Value::Int(value)).unwrap()
    }

    pub fn of(value: &Value) -> Option<Self> {
        let float = value.to_f64()?;
        let (exact, is_integer) = match *value {
            Value::Int(value) => (i128::from(value) * ONE, true),
            Value::UInt(value) => (i128::from(value) * ONE, true),
            Value::Bool(value) => (i128::from(value) * ONE, true),
            _ => (if float.is_finite() { (float * ONE as f64) as i128 } else { 0 }, false),
        };
        Some(Self { float, exact, is_integer })
    }

    /// With -0 before +0.
    pub fn order(&self, other: &Self) -> Ordering {
        self.float.total_cmp(&other.float).then(self.exact.cmp(&other.exact))
    }

    /// Equal for equal numbers, both zeros among them.
    pub fn key(&self) -> (f64, i128) {
        (self.float + 0.0, self.exact)
    }

    pub fn itself(self) -> Expected {
        if self.is_integer { Integer(self.exact / ONE) } else { Bits(self.float) }
    }
}

/// One window of a table.
pub struct Question<'a> {
    pub table: &'a Table,
    /// Its rows, oldest first.
    pub members: &'a [usize],
    pub current: usize,
    pub least: u64,
    pub propagate: bool,
    /// What `argmin` and `argmax` add to a row.
    pub origin: i128,
}

impl Question<'_> {
    fn is_present(&self, cell: &Value) -> bool {
        !matches!(cell, Value::Missing)
            && (self.propagate || !cell.to_f64().is_some_and(f64::is_nan))
    }

    pub fn answer(&self, case: &Case) -> Expected {
        let (name, Table { x, y }) = (case.stat.name(), self.table);
        let mut held: Vec<_> = self.members.iter().copied().enumerate().collect();
        held.retain(|&(_, row)| {
            self.is_present(&x.cells[row]) && (!case.paired || self.is_present(&y.cells[row]))
        });
        if case.stat.accepts_text() && name != "mode" {
            return count(name, held.iter().map(|&(_, row)| &x.cells[row]));
        }
        let ddof: usize = case.option("ddof", "1").parse().unwrap();
        let fewest = match name {
            "sum" | "product" | "any" | "all" | "longest_run" => 0,
            "var" | "std" | "sem" | "zscore" | "cov" => ddof + 1,
            "ewm_var" | "ewm_std" | "ewm_cov" if case.option("bias", "false") == "false" => 2,
            "corr" | "slope" | "intercept" | "r2" | "residual" | "ols" | "ewm_corr"
            | "increase" => 2,
            "skew" => 3,
            "kurt" => 4,
            _ => 1,
        };
        let current = case.uses_current().then(|| &x.cells[self.current]);
        let other = current.filter(|_| case.paired).map(|_| &y.cells[self.current]);
        if held.len() < fewest.max(self.least as usize)
            || !current.into_iter().chain(other).all(|cell| self.is_present(cell))
        {
            return Missing;
        }
        if let Some(Value::Text(_)) = held.first().map(|&(_, row)| &x.cells[row]) {
            let count =
                |word: &str| held.iter().filter(|&&(_, row)| x.cells[row] == word.into()).count();
            return Text(
                WORDS.into_iter().min_by_key(|&word| (Reverse(count(word)), word)).unwrap(),
            );
        }
        let (current, other) = (current.and_then(Number::of), other.and_then(Number::of));
        let pair = |&(place, row): &(usize, usize)| {
            let y = if case.paired { &y.cells[row] } else { &Value::Int(place as i64) };
            Number::of(&x.cells[row]).zip(Number::of(y)).unwrap()
        };
        let (xs, ys): (Vec<_>, Vec<_>) = held.iter().map(pair).unzip();
        if xs.iter().chain(&ys).chain(&current).chain(&other).any(|number| number.float.is_nan()) {
            // A fit that the other values do not determine is missing before it can be NaN.
            return if ["argmin", "argmax", "any", "all", "longest_run", "ols"].contains(&name) {
                Undefined
            } else {
                Near(f64::NAN, 0.0)
            };
        }
        let lowest = || (0..xs.len()).min_by(|&a, &b| xs[a].order(&xs[b])).unwrap();
        let highest = || (0..xs.len()).min_by(|&a, &b| xs[b].order(&xs[a])).unwrap();
        match name {
            "min" => xs[lowest()].itself(),
            "max" => xs[highest()].itself(),
            "argmin" => Integer(held[lowest()].1 as i128 + self.origin),
            "argmax" => Integer(held[highest()].1 as i128 + self.origin),
            "first" => xs[0].itself(),
            "last" => xs[xs.len() - 1].itself(),
            "any" => Integer(xs.iter().any(|x| x.float != 0.0).into()),
            "all" => Integer(xs.iter().all(|x| x.float != 0.0).into()),
            "sum" if xs.first().is_some_and(|x| x.is_integer) => Integer(exact_sum(&xs) / ONE),
            "sum" => Near(sum(&xs), 0.0),
            "mean" => relative(sum(&xs) / xs.len() as f64, 5e-16),
            "rms" => relative((dot(&floats(&xs), &floats(&xs)) / xs.len() as f64).sqrt(), 1e-12),
            "product" => product(&xs),
            "weighted_mean" => weighted_mean(&xs, &ys),
            "max_drawdown" => drawdown(&xs),
            "longest_run" => weights::longest_run(&xs),
            "increase" => Near(weights::increase(&xs), weights::increase_error(&xs)),
            "mad" => weights::mad(xs),
            "mode" => weights::mode(xs),
            "intercept" | "r2" | "residual" | "ols" => {
                weights::line(case, &xs, &ys, current.zip(other).map(Into::into))
            }
            "wma" => {
                let ramp = Vec::from_iter(held.iter().map(|&(place, _)| (place + 1) as f64));
                weights::weighted(case, &xs, &ys, &ramp)
            }
            _ if name.starts_with("ewm_") => {
                let places = Vec::from_iter(held.iter().map(|&(place, _)| place));
                let end = if name == "ewm_sum" {
                    self.members.len() - 1
                } else {
                    places[places.len() - 1]
                };
                weights::weighted(case, &xs, &ys, &weights::weights_by_row(case, &places, end))
            }
            "rank" => rank(case, &xs, current.unwrap(), self.members.contains(&self.current)),
            "median" | "quantile" | "approx_quantile" => quantile(case, xs),
            _ => moment(case, &xs, &ys, current, ddof as f64),
        }
    }
}

fn count<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a Value>) -> Expected {
    if name == "count" {
        return Integer(cells.len() as i128);
    }
    let key = |cell: &'a Value| match (cell, Number::of(cell).map(|number| number.key())) {
        (Value::Text(text), _) => (&**text, None),
        (_, key) => ("", key.filter(|key| !key.0.is_nan()).map(|key| (key.0.to_bits(), key.1))),
    };
    match cells.map(key).collect::<HashSet<_>>().len() {
        exact if name == "distinct" || exact < 2 => Integer(exact as i128),
        exact => Near(exact as f64, 1.0 + 0.06 * exact as f64),
    }
}

fn relative(value: f64, error: f64) -> Expected {
    Near(value, value.abs() * error)
}

pub fn floats(numbers: &[Number]) -> Vec<f64> {
    numbers.iter().map(|number| number.float).collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn exact_sum(numbers: &[Number]) -> i128 {
    numbers.iter().map(|number| number.exact).sum()
}

fn sum(numbers: &[Number]) -> f64 {
    let infinities = numbers.iter().map(|number| number.float).filter(|x| x.is_infinite());
    infinities.fold(exact_sum(numbers) as f64 / ONE as f64, |sum, x| sum + x)
}

fn product(numbers: &[Number]) -> Expected {
    let (mantissa, exponent) = numbers.iter().fold((1.0, 0), |(mantissa, exponent), number| {
        let (mantissa, more) = libm::frexp(mantissa * number.float);
        (mantissa, exponent + more)
    });
    relative(libm::ldexp(mantissa, exponent), 1e-12)
}

fn weighted_mean(xs: &[Number], weights: &[Number]) -> Expected {
    let (total, xs, weights) = (sum(weights), floats(xs), floats(weights));
    let size: f64 = xs.iter().zip(&weights).map(|(x, weight)| (x * weight).abs()).sum();
    match total {
        0.0 => Near(f64::NAN, 0.0),
        _ => Near(dot(&xs, &weights) / total, 1e-12 * size / total.abs()),
    }
}

fn drawdown(numbers: &[Number]) -> Expected {
    let (mut peak, mut worst) = (0.0_f64, 0.0_f64);
    for x in floats(numbers) {
        if x < 0.0 {
            return Near(f64::NAN, 0.0);
        }
        peak = peak.max(x);
        worst = worst.max(1.0 - x / peak);
    }
    Near(worst, 1e-15)
}

fn rank(case: &Case, numbers: &[Number], current: Number, inside: bool) -> Expected {
    let count = |order| {
        numbers.iter().filter(|x| x.key().partial_cmp(&current.key()) == Some(order)).count() as f64
    };
    let ascending = case.option("ascending", "true") == "true";
    let before = count(if ascending { Ordering::Less } else { Ordering::Greater });
    let (tied, len) =
        (count(Ordering::Equal) + f64::from(!inside), numbers.len() + usize::from(!inside));
    let rank = match case.option("method", "average") {
        "min" => before + 1.0,
        "max" => before + tied,
        _ => before + (tied + 1.0) / 2.0,
    };
    Bits(if case.option("pct", "false") == "true" { rank / len as f64 } else { rank })
}

fn quantile(case: &Case, mut numbers: Vec<Number>) -> Expected {
    numbers.sort_unstable_by(Number::order);
    let percent = (case.option("q", "0.5").parse::<f64>().unwrap() * 100.0).round() as usize;
    let place = percent * (numbers.len() - 1);
    let (low, high) = (numbers[place / 100], numbers[place.div_ceil(100)]);
    if case.stat.name() == "approx_quantile" {
        return relative(low.float, case.option("accuracy", "0.01").parse().unwrap());
    }
    let weight = match case.option("interpolation", "linear") {
        _ if place.is_multiple_of(100) => 0,
        "linear" => place % 100,
        "lower" => 0,
        "higher" => 100,
        "midpoint" => 50,
        _ if place % 100 == 50 => place / 100 % 2 * 100,
        _ => place % 100 / 50 * 100,
    } as i128;
    match weight {
        0 => Bits(low.float),
        100 => Bits(high.float),
        _ if low.float.is_infinite() || high.float.is_infinite() => {
            Near(low.float + high.float, 0.0)
        }
        _ => {
            let blend = low.exact * (100 - weight) + high.exact * weight;
            relative(blend as f64 / (100 * ONE) as f64, 7e-16)
        }
    }
}

/// The distance of each number `of` some from the mean of those that they are `among`.
pub fn deviations(of: &[Number], among: &[Number]) -> Vec<f64> {
    let (total, n) = (exact_sum(among), among.len());
    of.iter().map(|x| (x.exact * n as i128 - total) as f64 / ONE as f64 / n as f64).collect()
}

/// Each tolerance is the one that the library promises.
fn moment(case: &Case, xs: &[Number], ys: &[Number], now: Option<Number>, ddof: f64) -> Expected {
    if xs.iter().chain(ys).any(|number| number.float.is_infinite()) {
        return Near(f64::NAN, 0.0);
    }
    let n = xs.len() as f64;
    let (dx, dy) = (deviations(xs, xs), deviations(ys, ys));
    let squares: Vec<f64> = dx.iter().map(|d| d * d).collect();
    let (xx, yy, xy) = (dot(&dx, &dx), dot(&dy, &dy), dot(&dx, &dy));
    let (std, biased) = ((xx / (n - ddof)).sqrt(), case.option("bias", "false") == "true");
    let skew = || dot(&squares, &dx) / n / (xx / n).powf(1.5);
    let kurt = || dot(&squares, &squares) * n / (xx * xx) - 3.0;
    let pure = match (case.stat.name(), now) {
        ("var", _) => return relative(xx / (n - ddof), 1e-9),
        ("std", _) => return relative(std, 1e-9),
        ("sem", _) => return relative(std / n.sqrt(), 1e-9),
        ("cov", _) => return Near(xy / (n - ddof), 1e-9 * (xx * yy).sqrt() / (n - ddof)),
        ("slope", _) => return Near(xy / yy, 1e-9 * (xx / yy).sqrt()),
        _ if xx == 0.0 => f64::NAN,
        ("corr", _) => xy / (xx * yy).sqrt(),
        ("skew", _) if biased => skew(),
        ("skew", _) => skew() * (n * (n - 1.0)).sqrt() / (n - 2.0),
        ("kurt", _) if biased => kurt(),
        ("kurt", _) => ((n + 1.0) * kurt() + 6.0) * (n - 1.0) / ((n - 2.0) * (n - 3.0)),
        ("zscore", Some(now)) if now.float.is_infinite() => now.float,
        ("zscore", Some(now)) => deviations(&[now], xs)[0] / std,
        (name, _) => panic!("the reference does not know {name}"),
    };
    Near(pure, 1e-9 * pure.abs().max(1.0))
}

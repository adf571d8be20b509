//! The reference for the statistics that weigh their values, fit them or follow their order.

use super::Case;
use super::reference::Expected::{self, *};
use super::reference::{Number, ONE, deviations, dot, floats};

const NAN: Expected = Near(f64::NAN, 0.0);

/// `a - b`, rounded once.
fn less(a: Number, b: Number) -> f64 {
    match a.float.is_finite() && b.float.is_finite() {
        true => (a.exact - b.exact) as f64 / ONE as f64,
        false => a.float - b.float,
    }
}

/// The exponential weight of each of the values at `places`, as at the place `end`.
pub fn weights_by_row(case: &Case, places: &[usize], end: usize) -> Vec<f64> {
    let option = |name| case.option(name, "").parse::<f64>().ok();
    let alpha = option("alpha")
        .or(option("span").map(|span| 2.0 / (span + 1.0)))
        .or(option("com").map(|com| 1.0 / (1.0 + com)))
        .unwrap_or_else(|| 1.0 - 0.5_f64.powf(1.0 / option("halflife").unwrap()));
    let skips = case.option("ignore_na", "false") == "true";
    let (mut weights, mut decays) = (Vec::<f64>::new(), vec![]);
    for (index, &place) in places.iter().enumerate() {
        let rows = if skips || index == 0 { 1 } else { place - places[index - 1] };
        let decay = (1.0 - alpha).powi(rows as i32);
        let (decay, weight) = match case.option("adjust", "true") {
            "false" if index > 0 => (decay / (decay + alpha), alpha / (decay + alpha)),
            _ => (decay, 1.0),
        };
        weights.push(weight);
        decays.push(decay);
    }
    let mut left =
        (1.0 - alpha).powi(if skips { 0 } else { (end - places[places.len() - 1]) as i32 });
    for (weight, decay) in weights.iter_mut().zip(decays).rev() {
        (*weight, left) = (*weight * left, left * decay);
    }
    weights
}

/// A weighted sum, mean or moment, by the last word of its name. Every weight is above zero, even
/// one that has underflowed.
pub fn weighted(case: &Case, xs: &[Number], ys: &[Number], weights: &[f64]) -> Expected {
    let (name, total) = (case.stat.name().rsplit('_').next().unwrap(), weights.iter().sum::<f64>());
    let infinities =
        |of: &[Number]| floats(of).into_iter().filter(|x| x.is_infinite()).reduce(|a, b| a + b);
    if ["sum", "mean", "wma"].contains(&name) {
        let divisor = if name == "sum" { 1.0 } else { total };
        let sizes = Vec::from_iter(xs.iter().map(|x| x.float.abs()));
        let sum = infinities(xs).unwrap_or_else(|| dot(&floats(xs), weights) / divisor);
        return Near(sum, 1e-12 * dot(&sizes, weights) / divisor + 1e-290);
    }
    if infinities(xs).or(infinities(ys)).is_some() {
        return NAN;
    }
    let centred = |of: &[Number]| {
        let from_last = Vec::from_iter(of.iter().map(|&x| less(x, of[of.len() - 1])));
        let mean = dot(&from_last, weights) / total;
        Vec::from_iter(from_last.iter().zip(weights).map(|(x, weight)| (x - mean) * weight.sqrt()))
    };
    let (dx, dy) = (centred(xs), centred(ys));
    let (xx, yy, xy) = (dot(&dx, &dx), dot(&dy, &dy), dot(&dx, &dy));
    let pairs =
        weights.iter().fold((0.0, 0.0), |(pairs, sum), w| (pairs + 2.0 * sum * w, sum + w)).0;
    let divisor = if case.option("bias", "false") == "true" { total } else { pairs / total };
    match name {
        "var" => Near(xx / divisor, 1e-9 * xx / divisor),
        "std" => Near((xx / divisor).sqrt(), 1e-9 * (xx / divisor).sqrt()),
        "cov" => Near(xy / divisor, 1e-9 * xx.sqrt() * yy.sqrt() / divisor),
        _ => Near(xy / xx.sqrt() / yy.sqrt(), 1e-9),
    }
}

/// A result of the least-squares line of `xs` on `ys`. `point` is the current row.
pub fn line(case: &Case, xs: &[Number], ys: &[Number], point: Option<[Number; 2]>) -> Expected {
    if xs.iter().chain(ys).any(|number| number.float.is_infinite()) {
        return NAN;
    }
    let (dx, dy) = (deviations(xs, xs), deviations(ys, ys));
    let (xx, yy, xy) = (dot(&dx, &dx), dot(&dy, &dy), dot(&dx, &dy));
    let slope_error = 1e-9 * (xx / yy).sqrt();
    let above = |[x, y]: [Number; 2], sign: f64| {
        let from_mean = |one: Number, all| {
            if one.float.is_finite() { deviations(&[one], all)[0] } else { one.float }
        };
        let (x, y) = (from_mean(x, xs), from_mean(y, ys));
        Near(sign * (x - xy / yy * y), 1e-9 * xx.sqrt() + slope_error * y.abs() + 1e-15 * x.abs())
    };
    match case.option("result", case.stat.name()) {
        _ if yy == 0.0 && case.stat.name() == "ols" => Missing,
        _ if yy == 0.0 => NAN,
        "r2" => Near(xy / xx * xy / yy, 2e-9),
        "intercept" => above([Number::integer(0); 2], -1.0),
        "residual" => above(point.unwrap(), 1.0),
        _ => Near(xy / yy, slope_error),
    }
}

pub fn increase(xs: &[Number]) -> f64 {
    let rise = |pair: &[Number]| match less(pair[1], pair[0]) {
        ..0.0 => pair[1].float,
        step => step,
    };
    xs.windows(2).map(rise).sum()
}

/// What the rises of a counter may be off by.
pub fn increase_error(xs: &[Number]) -> f64 {
    1e-12 * xs.windows(2).map(|pair| increase(pair).abs()).sum::<f64>()
}

pub fn longest_run(xs: &[Number]) -> Expected {
    Integer(xs.split(|x| x.float == 0.0).map(<[Number]>::len).max().unwrap_or(0) as i128)
}

pub fn mad(mut xs: Vec<Number>) -> Expected {
    xs.sort_unstable_by(Number::order);
    let (low, high) = ((xs.len() - 1) / 2, xs.len() / 2);
    if xs[low].float.is_infinite() || xs[high].float.is_infinite() {
        return NAN;
    }
    let distance = |&x: &Number| ((less(x, xs[low]) + less(x, xs[high])) / 2.0).abs();
    let mut distances = Vec::from_iter(xs.iter().map(distance));
    distances.sort_unstable_by(f64::total_cmp);
    let mad = (distances[low] + distances[high]) / 2.0;
    Near(mad, 7e-16 * mad)
}

pub fn mode(mut xs: Vec<Number>) -> Expected {
    xs.sort_unstable_by(Number::order);
    let commonest = xs.chunk_by(|a, b| a.key() == b.key()).rev().max_by_key(|equal| equal.len());
    let mode = commonest.unwrap()[0];
    Number { float: mode.float + 0.0, ..mode }.itself()
}

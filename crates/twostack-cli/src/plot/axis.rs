//! The scale of an axis, and round values to mark on it.

use jiff::civil::Date;

use crate::parse::time::{self, SECOND};

const DAY: f64 = 86_400.0;

pub struct Axis {
    low: f64,
    high: f64,
    /// The pixels of `low` and `high`.
    ends: (f32, f32),
    ticks: Vec<(f64, String)>,
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, from: f32, to: f32) -> Self {
        let range = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (mut low, mut high) = range.unwrap_or((0.0, 1.0));
        if high / 2.0 - low / 2.0 < f64::MIN_POSITIVE {
            let margin = (low.abs() / 1e9).max(1.0);
            (low, high) = ((low - margin).max(f64::MIN), (high + margin).min(f64::MAX));
        }
        Self { low, high, ends: (from, to), ticks: Vec::new() }
    }

    pub fn numbers(values: impl Iterator<Item = f64>, from: f32, to: f32) -> Self {
        let mut axis = Self::over(values, from, to);
        let step = round_step(axis.high / 6.0 - axis.low / 6.0);
        let magnitude = axis.low.abs().max(axis.high.abs());
        let decimals = |of: f64| (-(step / of).log10().floor()).clamp(0.0, 15.0) as usize;
        let label = |value: f64| match magnitude {
            _ if value == 0.0 => "0".into(),
            1e-3..1e7 => format!("{value:.*}", decimals(1.0)),
            _ => format!("{value:.*e}", decimals(10_f64.powf(magnitude.log10().floor()))),
        };
        axis.ticks = axis.multiples(step).map(|value| (value, label(value))).collect();
        axis
    }

    /// An axis of seconds since 1970.
    pub fn dates(values: impl Iterator<Item = f64>, from: f32, to: f32) -> Self {
        let mut axis = Self::over(values, from, to);
        let least = (axis.high - axis.low) / 7.0;
        let minutes = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10_080, 20_160];
        let steps =
            [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].into_iter().chain(minutes.map(|m| f64::from(m * 60)));
        let step = if least < 0.5 {
            Some(round_step(least).max(1e-3))
        } else {
            steps.into_iter().find(|&it| it >= least)
        };
        let (values, pattern): (Vec<f64>, _) = match step {
            Some(step @ DAY..) => (axis.multiples(step).collect(), "%Y-%m-%d"),
            Some(step @ 60.0..) => (axis.multiples(step).collect(), "%b %-d %H:%M"),
            Some(step @ 1.0..) => (axis.multiples(step).collect(), "%H:%M:%S"),
            Some(step) => (axis.multiples(step).collect(), "%H:%M:%S%.3f"),
            None if least > 183.0 * DAY => {
                (axis.months(12 * round_step(least / 366.0 / DAY).max(1.0) as usize), "%Y")
            }
            None => {
                let months = [1, 2, 3].into_iter().find(|&it| it as f64 * 31.0 * DAY >= least);
                (axis.months(months.unwrap_or(6)), "%b %Y")
            }
        };
        let label = |value: f64| {
            let civil = time::to_civil((value * 1e3).round() as i128 * SECOND / 1000)?;
            Some((value, civil.strftime(pattern).to_string()))
        };
        axis.ticks = values.into_iter().filter_map(label).collect();
        axis
    }

    fn multiples(&self, step: f64) -> impl Iterator<Item = f64> + use<> {
        let (first, range) = ((self.low / step).ceil(), self.low..=self.high);
        (0..12)
            .map(move |index| (first + f64::from(index)) * step)
            .filter(move |it| range.contains(it))
    }

    /// The starts of every `step`th month.
    fn months(&self, step: usize) -> Vec<f64> {
        let start = |month: usize| {
            let date = Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).ok()?;
            Some(date.duration_since(Date::constant(1970, 1, 1)).as_secs_f64())
        };
        let starts = (0..12 * 10_000).step_by(step).filter_map(start);
        starts.skip_while(|&it| it < self.low).take_while(|&it| it <= self.high).collect()
    }

    /// The pixel of a value. Halving keeps the widest ranges from overflowing.
    pub fn place(&self, value: f64) -> f32 {
        let share = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        self.ends.0 + share as f32 * (self.ends.1 - self.ends.0)
    }

    pub fn ticks(&self) -> impl Iterator<Item = (f32, &str)> {
        self.ticks.iter().map(|(value, label)| (self.place(*value), label.as_str()))
    }
}

/// The least of 1, 2 and 5 times a power of ten that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= least).unwrap_or(10.0 * power)
}

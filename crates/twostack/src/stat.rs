//! A built-in statistic with its options.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::catalogue::{CATALOGUE, Entry, Method, Yields};
use crate::error::{error, refuse};
use crate::order::Interpolation;
use crate::value::Type;
use crate::{Error, Result, sketch};

/// A built-in statistic with its options, for arrays and for live windows.
///
/// ```
/// use twostack::Stat;
///
/// assert_eq!(Stat::var().ddof(0)?.to_string(), "var(ddof=0)");
/// assert_eq!("p99.9".parse::<Stat>()?, Stat::quantile(0.999)?);
/// assert!(Stat::sum().ddof(0).is_err());
/// # Ok::<(), twostack::Error>(())
/// ```
#[derive(Clone)]
pub struct Stat {
    entry: &'static Entry,
    options: Options,
}

/// The options of every statistic. Each uses those that its catalogue entry names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Options {
    pub ddof: u32,
    pub bias: bool,
    pub q: Option<f64>,
    pub interpolation: Interpolation,
    pub accuracy: f64,
    pub precision: u8,
}

impl Stat {
    pub(crate) fn new(entry: &'static Entry) -> Self {
        let options = Options {
            ddof: 1,
            bias: false,
            q: None,
            interpolation: Interpolation::Linear,
            accuracy: 0.01,
            precision: 12,
        };
        Self { entry, options }
    }

    /// The exact quantile `q`, which is read as its shortest decimal.
    pub fn quantile(q: f64) -> Result<Self> {
        "quantile".parse::<Self>()?.q(q)
    }

    /// The quantile `q` as a DDSketch gives it.
    pub fn approx_quantile(q: f64) -> Result<Self> {
        "approx_quantile".parse::<Self>()?.q(q)
    }

    /// The name and a one-line summary of every statistic.
    #[doc(hidden)]
    pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
        CATALOGUE.iter().map(|entry| (entry.name, entry.summary.trim()))
    }

    /// The name in the catalogue.
    pub fn name(&self) -> &'static str {
        self.entry.name
    }

    /// How many columns it takes.
    pub fn inputs(&self) -> RangeInclusive<usize> {
        self.entry.inputs.clone()
    }

    /// Whether it takes text as well as numbers.
    pub fn accepts_text(&self) -> bool {
        self.entry.yields == Yields::Count
    }

    /// Divides by the count less `ddof`. For `var`, `std`, `zscore` and `cov`; 1 by default.
    pub fn ddof(self, ddof: u32) -> Result<Self> {
        self.change("ddof", |options| options.ddof = ddof)
    }

    /// Leaves out the correction for a small sample. For `skew` and `kurt`; false by default.
    pub fn bias(self, bias: bool) -> Result<Self> {
        self.change("bias", |options| options.bias = bias)
    }

    /// What `quantile` gives between two values; linear by default.
    pub fn interpolation(self, interpolation: Interpolation) -> Result<Self> {
        self.change("interpolation", |options| options.interpolation = interpolation)
    }

    /// The relative error of `approx_quantile`; 0.01 by default.
    pub fn accuracy(self, accuracy: f64) -> Result<Self> {
        sketch::check_accuracy(accuracy)?;
        self.change("accuracy", |options| options.accuracy = accuracy)
    }

    /// `approx_distinct` keeps `2^precision` registers; 12 by default.
    pub fn precision(self, precision: u32) -> Result<Self> {
        let precision = sketch::check_precision(precision)?;
        self.change("precision", |options| options.precision = precision)
    }

    fn q(self, q: f64) -> Result<Self> {
        let q = crate::order::check_q(q)?;
        self.change("q", |options| options.q = Some(q))
    }

    /// Sets an option from text: `q`, `ddof`, `bias`, `interpolation`, `accuracy` or `precision`.
    pub fn set(self, option: &str, value: &str) -> Result<Self> {
        fn read<T: FromStr>(option: &str, value: &str, wanted: &str) -> Result<T> {
            let text = value.trim().to_lowercase();
            text.parse().map_err(|_| error!(Value, "{option} is {value}; use {wanted}"))
        }
        self.check_option(option)?;
        match option {
            "q" => self.q(read(option, value, "a number from 0 to 1")?),
            "ddof" => self.ddof(read(option, value, "a whole number, 0 or more")?),
            "bias" => self.bias(read(option, value, "true or false")?),
            "accuracy" => self.accuracy(read(option, value, "a number such as 0.01")?),
            "precision" => self.precision(read(option, value, "a whole number such as 12")?),
            _ => self.interpolation(value.parse()?),
        }
    }

    fn check_option(&self, option: &str) -> Result<()> {
        match self.entry.options {
            known if known.contains(&option) => Ok(()),
            [] => refuse!(Type, "{} has no option {option:?}; it takes none", self.name()),
            known => refuse!(
                Type,
                "{} has no option {option:?}; it takes {}",
                self.name(),
                known.join(", ")
            ),
        }
    }

    fn change(mut self, option: &str, change: impl FnOnce(&mut Options)) -> Result<Self> {
        self.check_option(option)?;
        change(&mut self.options);
        Ok(self)
    }

    /// Each option with its value, as [`set`](Self::set) reads them.
    pub(crate) fn settings(&self) -> Vec<(String, String)> {
        let Options { ddof, bias, q, interpolation, accuracy, precision } = self.options;
        let value = |option: &str| match option {
            "q" => q.map(|q| q.to_string()),
            "ddof" => Some(ddof.to_string()),
            "bias" => Some(bias.to_string()),
            "accuracy" => Some(accuracy.to_string()),
            "precision" => Some(precision.to_string()),
            _ => Some(interpolation.to_string()),
        };
        self.entry
            .options
            .iter()
            .filter_map(|&option| Some((option.to_owned(), value(option)?)))
            .collect()
    }

    /// How to compute it on one column, or on two.
    pub(crate) fn method(&self, paired: bool) -> Result<Method> {
        let name = self.name();
        match (self.entry.inputs.contains(&(1 + usize::from(paired))), paired) {
            (false, true) => refuse!(Type, "{name} takes one column, but two were given"),
            (false, false) => refuse!(Type, "{name} takes two columns, but one was given"),
            _ => {}
        }
        if self.entry.options.contains(&"q") && self.options.q.is_none() {
            refuse!(
                Value,
                "{name} needs q, a number from 0 to 1; p99 is short for the quantile 0.99"
            );
        }
        Ok((self.entry.method)(&self.options, paired))
    }

    pub(crate) fn yields(&self) -> Yields {
        self.entry.yields
    }

    pub(crate) fn check_input(&self, input: Type) -> Result<()> {
        if input == Type::Text && !self.accepts_text() {
            refuse!(
                Type,
                "{} needs numbers, but was given text; only count, distinct and approx_distinct take text",
                self.name()
            );
        }
        Ok(())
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

impl PartialEq for Stat {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name() && self.options == other.options
    }
}

impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings: Vec<_> =
            self.settings().iter().map(|(name, value)| format!("{name}={value}")).collect();
        match settings.is_empty() {
            true => f.write_str(self.name()),
            false => write!(f, "{}({})", self.name(), settings.join(", ")),
        }
    }
}

impl fmt::Debug for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

//! Windows and statistics from their settings: pairs of a name and a text, which also travel in
//! query plans.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use twostack::{Length, Rolling, Window};

use crate::arrow::Source;
use crate::error::{Fault, to_python};

pub type Settings = Vec<(String, String)>;

/// Applies settings in order to `window`.
fn window(window: Window, settings: &[(String, String)]) -> Result<Window, Fault> {
    settings.iter().try_fold(window, |window, (name, text)| {
        let window = window.set(name, text)?;
        if name == "min_periods" {
            window.check()?;
        }
        Ok(window)
    })
}

pub fn stat(name: &str, settings: &[(String, String)]) -> Result<twostack::Stat, Fault> {
    Ok(settings
        .iter()
        .try_fold(name.parse()?, |stat: twostack::Stat, (option, text)| stat.set(option, text))?)
}

/// The definition of a window.
#[pyclass(frozen, module = "twostack._native")]
pub struct Definition {
    pub window: Window,
}

impl Definition {
    pub fn of(base: Window, settings: &[(String, String)]) -> Result<Self, Fault> {
        Ok(Self { window: window(base, settings)? })
    }

    /// The window laid over `times` and grouped by `keys`.
    pub fn rolling<'a>(
        &self,
        times: Option<&'a Source>,
        keys: impl IntoIterator<Item = &'a Source>,
    ) -> Result<Rolling<'a>, Fault> {
        let mut rolling = Rolling::new(match times.and_then(|times| times.zone.as_deref()) {
            Some(zone) => self.window.clone().default_tz(zone)?,
            None => self.window.clone(),
        });
        if let Some(times) = times {
            rolling = rolling.times(times.times()?);
        }
        keys.into_iter().try_fold(rolling, |rolling, key| Ok(rolling.by(key.column()?)))
    }
}

#[pymethods]
impl Definition {
    #[new]
    #[pyo3(signature = (settings, bounds=None))]
    fn new(
        settings: Settings,
        bounds: Option<(PyReadonlyArray1<'_, i64>, PyReadonlyArray1<'_, i64>)>,
    ) -> PyResult<Self> {
        let base = match bounds {
            Some((start, end)) => {
                Window::bounds(start.as_slice()?, end.as_slice()?).map_err(to_python)?
            }
            None => Window::expanding(),
        };
        Ok(Self::of(base, &settings)?)
    }

    #[getter]
    fn needs_times(&self) -> bool {
        self.window.needs_times()
    }

    /// Whether times change what it holds, where there are any.
    #[getter]
    fn uses_times(&self) -> bool {
        self.window.uses_times()
    }

    /// How far it reaches back and ahead, in rows, nanoseconds or the unit of a span, and the rows
    /// in a block. `zone` is that of the times.
    #[pyo3(signature = (zone=None))]
    fn reach(&self, zone: Option<&str>) -> Result<(f64, Option<f64>, Option<u64>), Fault> {
        let reach = zone.into_iter().try_fold(self.window.clone(), Window::default_tz)?.reach()?;
        let distance = |length| match length {
            Length::Rows(rows) => rows as f64,
            Length::Duration(time) => time.fixed_nanos().map_or(f64::INFINITY, |ns| ns as f64),
            Length::Span(span) => span,
            _ => f64::INFINITY,
        };
        Ok((distance(reach.back), reach.ahead.map(distance), reach.block))
    }

    /// The options that are not the default.
    fn settings(&self) -> Vec<(&'static str, String)> {
        self.window.settings()
    }

    fn __str__(&self) -> String {
        self.window.to_string()
    }
}

/// A built-in statistic.
#[pyclass(frozen, module = "twostack._native")]
pub struct Stat(pub twostack::Stat);

#[pymethods]
impl Stat {
    #[new]
    fn new(name: &str, settings: Settings) -> PyResult<Self> {
        Ok(Self(stat(name, &settings)?))
    }

    /// Whether its result is the position of a row in the input.
    #[getter]
    fn gives_position(&self) -> bool {
        self.0.gives_position()
    }

    /// Whether it reads the rows' times, whatever its window.
    #[getter]
    fn needs_times(&self) -> bool {
        self.0.needs_times()
    }

    /// Fails unless its options go together, and it takes so many columns.
    fn check(&self, columns: usize) -> Result<(), Fault> {
        Ok(self.0.check(columns)?)
    }

    /// The values of its option `result`, given so many columns after the first.
    fn results(&self, others: usize) -> Vec<String> {
        let indexes = Vec::from_iter((0..others).map(|index| index.to_string()));
        self.0.expand(&indexes).into_iter().flatten().map(|(name, _)| name).collect()
    }

    #[staticmethod]
    fn names() -> Vec<&'static str> {
        twostack::Stat::catalogue().map(|(name, _)| name).collect()
    }
}

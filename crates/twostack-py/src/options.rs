//! Windows and statistics from their settings: pairs of a name and a text, which also travel in
//! query plans.

use std::str::FromStr;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use twostack::{ErrorKind, Rolling, Window};

use crate::arrow::Source;
use crate::error::{Fault, to_python};

pub type Settings = Vec<(String, String)>;

fn number<T: FromStr>(name: &str, text: &str, wanted: &str) -> Result<T, Fault> {
    text.parse()
        .map_err(|_| Fault(ErrorKind::Value, format!("{name} is {text}; it must be {wanted}")))
}

/// A count. One too large for 64 bits is as good as the largest that is not.
pub fn count(name: &str, text: &str, least: u64) -> Result<u64, Fault> {
    match text.parse::<u64>() {
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Ok(u64::MAX),
        _ => number(name, text, &format!("at least {least}")),
    }
}

/// Applies settings in order to `window`. One named `rows`, `duration` or `span` replaces it.
fn window(window: Window, settings: &[(String, String)]) -> Result<Window, Fault> {
    settings.iter().try_fold(window, |window, (name, text)| {
        Ok(match name.as_str() {
            "rows" => Window::rows(count("window", text, 1)?)?,
            "duration" => Window::duration(text.parse()?)?,
            "span" => Window::span(number("window", text, "a number")?)?,
            "closed" => window.closed(text.parse()?),
            "min_periods" => {
                let window = window.min_periods(count(name, text, 0)?);
                window.check().map(|()| window)?
            }
            "ties" => window.ties(text.parse()?),
            "center" => window.center(true),
            "offset_rows" => window.offset_rows(number("offset", text, "within 64 bits")?),
            "offset_duration" => window.offset_duration(text.parse()?),
            "offset_span" => window.offset_span(number("offset", text, "a number")?),
            "first_row" => window.first_row(count(name, text, 0)?),
            "nan_policy" => window.nan_policy(text.parse()?),
            "tz" => window.tz(text)?,
            _ => return Err(Fault(ErrorKind::Type, format!("unknown window option {name:?}"))),
        })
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
    /// Whether calendar units are to take the zone of the times.
    wants_zone: bool,
}

impl Definition {
    pub fn of(base: Window, settings: &[(String, String)]) -> Result<Self, Fault> {
        let window = window(base, settings)?;
        let has_tz = settings.iter().any(|(name, _)| name == "tz");
        Ok(Self { wants_zone: !has_tz && window.has_calendar_units(), window })
    }

    /// The window laid over `times` and grouped by `keys`.
    pub fn rolling<'a>(
        &self,
        times: Option<&'a Source>,
        keys: impl IntoIterator<Item = &'a Source>,
    ) -> Result<Rolling<'a>, Fault> {
        let mut rolling = Rolling::new(match times.and_then(|times| times.zone.as_deref()) {
            Some(zone) if self.wants_zone => self.window.clone().tz(zone)?,
            _ => self.window.clone(),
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

    #[staticmethod]
    fn names() -> Vec<&'static str> {
        twostack::Stat::catalogue().map(|(name, _)| name).collect()
    }
}

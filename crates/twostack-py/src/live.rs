//! The native bases of `ts.Window`, `ts.KeyedWindow` and `ts.HoppingWindow`.
//!
//! Arguments are converted before a window is borrowed, since converting can run Python code and
//! let another thread in. A call on a built-in statistic is therefore atomic among threads.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use twostack::live::{Every, HoppingWindow, KeyedWindow, LiveWindow, Row, Rows};
use twostack::{Time, Value};

use crate::aggregate::{Functions, list_state, listed_state};
use crate::column::Column;
use crate::error::{Fault, catching, to_python};
use crate::options::{Definition, Stat};
use crate::queue::{Other, row};
use crate::{results, scalars};

enum Either<B, U> {
    Builtin(B),
    User(U),
}

/// What both kinds of result have in common.
trait Outcome {
    fn into_python(self, py: Python<'_>) -> PyResult<Py<PyAny>>;
}

impl Outcome for Value {
    #[inline]
    fn into_python(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        scalars::from_value(py, self)
    }
}

impl Outcome for Option<Py<PyAny>> {
    fn into_python(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.into_py_any(py)
    }
}

/// Evaluates the same code for a window of either kind.
macro_rules! either {
    ($inner:expr, $window:ident => $body:expr) => {
        match $inner {
            Either::Builtin($window) => $body,
            Either::User($window) => $body,
        }
    };
}

/// A user's aggregate, and whether NaN is missing to it.
type User = Option<(Functions, bool)>;

fn stamped<V>(row: Row<V>, time: Option<Time>) -> Row<V> {
    time.into_iter().fold(row, Row::at)
}

/// Converts a push's arguments, and evaluates `$body` with the window and its row.
macro_rules! pushing {
    ($this:ident, $value:ident, $other:ident, $time:ident, |$window:ident, $row:ident| $body:expr) => {{
        let time = $time.map(|time| Self::read_time($this, time)).transpose()?;
        let user = $this.try_borrow()?.user.as_ref().map(|&(_, omit_nan)| omit_nan);
        let (row, input) = match user {
            None => (Some(row($value, &$other)?), None),
            Some(omit_nan) => {
                (None, $other.refuse().and_then(|()| scalars::present($value, omit_nan))?)
            }
        };
        match &mut $this.try_borrow_mut()?.inner {
            Either::Builtin($window) => {
                let $row = stamped(row.unwrap_or_else(|| Row::new(Value::Missing)), time);
                $body
            }
            Either::User($window) => {
                let $row = stamped(Row::of(input.as_ref()), time);
                $body
            }
        }
    }};
}

/// Defines a class around one of the library's live windows. `$build` makes that window from the
/// statistic, the definition and the class's own settings; the methods follow.
macro_rules! live_class {
    ($class:ident($window:ident), $extra:ty, |$statistic:ident, $definition:ident, $settings:ident| $build:expr; $($methods:tt)*) => {
        #[pyclass(subclass, module = "twostack._native")]
        pub struct $class {
            inner: Either<$window, $window<Functions>>,
            user: User,
            /// Whether the next time may still bring the zone of calendar units.
            wants_zone: bool,
        }

        impl $class {
            fn read_time(this: &Bound<'_, Self>, time: &Bound<'_, PyAny>) -> PyResult<Time> {
                let converted = scalars::time(time)?;
                if this.try_borrow()?.wants_zone {
                    let zone: Option<String> = scalars::helper(time.py(), "zone")?.call1((time,))?.extract()?;
                    this.try_borrow_mut()?.adopt_zone(zone.as_deref())?;
                }
                Ok(converted)
            }

            fn adopt_zone(&mut self, zone: Option<&str>) -> PyResult<()> {
                zone.map_or(Ok(()), |zone| either!(&mut self.inner, window => window.default_tz(zone))).map_err(to_python)?;
                self.wants_zone = false;
                Ok(())
            }
        }

        #[pymethods]
        impl $class {
            /// `source` is a definition with the class's settings, or a snapshot with the states
            /// of a user's aggregate.
            #[new]
            fn new(aggregate: Option<&Bound<'_, PyAny>>, omit_nan: bool, source: &Bound<'_, PyAny>, extra: &Bound<'_, PyAny>) -> PyResult<Self> {
                let stat = aggregate.and_then(|aggregate| aggregate.cast::<Stat>().ok());
                let functions = aggregate.filter(|_| stat.is_none()).map(Functions::new).transpose()?;
                let inner = match (source.cast::<PyBytes>(), stat, functions.clone()) {
                    (Ok(bytes), _, None) => Either::Builtin($window::from_bytes(bytes.as_bytes()).map_err(to_python)?),
                    (Ok(bytes), _, Some(functions)) => {
                        let states = extra.cast::<PyList>()?;
                        Either::User(catching(|| $window::from_bytes_with(functions, bytes.as_bytes(), |index| listed_state(states, index)))?)
                    }
                    (Err(_), _, functions) => {
                        let ($definition, $settings) = (source.cast::<Definition>()?.get().0.clone(), extra.extract::<$extra>()?);
                        match functions {
                            Some($statistic) => Either::User(catching(|| $build)?),
                            None => {
                                let $statistic = aggregate.unwrap_or(source).cast::<Stat>()?.get().0.clone();
                                Either::Builtin(catching(|| $build)?)
                            }
                        }
                    }
                };
                let wants_zone = either!(&inner, window => window.window().has_calendar_units());
                Ok(Self { inner, user: functions.map(|functions| (functions, omit_nan)), wants_zone })
            }

            /// The arguments that make a copy of this window.
            fn _snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
                let mut states = Vec::new();
                let bytes = match &self.inner {
                    Either::Builtin(window) => window.to_bytes(),
                    Either::User(window) => window.to_bytes_with(|state| list_state(&mut states, py, state)),
                };
                let (aggregate, omit_nan) = self.user.as_ref().map(|(functions, omit_nan)| (&*functions.source, *omit_nan)).unzip();
                (aggregate, omit_nan.unwrap_or(true), PyBytes::new(py, &bytes), states).into_bound_py_any(py)
            }

            fn _describe(&self) -> String {
                match &self.inner {
                    Either::Builtin(window) => format!("{} over {}", window.stat(), window.window()),
                    Either::User(window) => format!("Aggregate over {}", window.window()),
                }
            }

            $($methods)*
        }
    };
}

live_class! {
    Live(LiveWindow), Option<String>, |statistic, definition, lateness| {
        let window = LiveWindow::new(statistic, definition)?;
        lateness.iter().try_fold(window, |window, lateness| window.lateness(lateness.parse()?))
    };

    /// Add a row and return its result, or None if that is missing.
    #[pyo3(signature = (value, other=Other(None), /, *, time=None))]
    fn push(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>, other: Other<'_>, time: Option<&Bound<'_, PyAny>>) -> PyResult<Py<PyAny>> {
        pushing!(this, value, other, time, |window, row| catching(|| window.push(row))?.into_python(this.py()))
    }

    /// Let time pass with no row.
    fn advance(this: &Bound<'_, Self>, time: &Bound<'_, PyAny>) -> PyResult<()> {
        let time = Self::read_time(this, time)?;
        either!(&mut this.try_borrow_mut()?.inner, window => catching(|| window.advance(time)))
    }

    /// The result now, or None if that is missing.
    fn eval(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        either!(&mut self.inner, window => catching(|| window.eval())?.into_python(py))
    }

    /// How many rows it has in memory.
    #[getter]
    fn rows_held(&self) -> usize {
        either!(&self.inner, window => window.rows_held())
    }

    #[getter]
    fn _aggregate(&self) -> Option<(&Py<PyAny>, bool)> {
        self.user.as_ref().map(|(functions, omit_nan)| (&*functions.source, *omit_nan))
    }

    /// `values` is a column for a built-in statistic, and a list with None for missing otherwise.
    fn _extend(&mut self, values: &Bound<'_, PyAny>, other: Option<Py<Column>>, times: Option<Py<Column>>, form: &str) -> PyResult<Py<PyAny>> {
        let (py, times) = (values.py(), times.as_ref().map(|times| &times.get().0));
        if let Some(times) = times.filter(|times| self.wants_zone && times.len() > 0) {
            self.adopt_zone(times.zone.as_deref())?;
        }
        let times = times.map(|times| times.times()).transpose()?;
        match &mut self.inner {
            Either::Builtin(window) => {
                let mut rows = Rows::new(values.cast::<Column>()?.get().0.live_values()?).nulls(results::has_nulls(form));
                if let Some(other) = &other {
                    rows = rows.other(other.get().0.live_values()?);
                }
                results::to_python(py, window.extend(&times.into_iter().fold(rows, Rows::times)).map_err(to_python)?, form)
            }
            Either::User(window) => {
                let values: Vec<Option<Py<PyAny>>> = values.extract()?;
                let times = times.map(|times| times.to_vec(values.len())).transpose().map_err(Fault::from)?.unwrap_or_default();
                let rows = values.iter().enumerate().map(|(row, value)| stamped(Row::of(value.as_ref()), times.get(row).copied()));
                catching(|| window.push_all(rows))?.into_py_any(py)
            }
        }
    }
}

live_class! {
    Keyed(KeyedWindow), (Option<String>, Option<usize>), |statistic, definition, settings| {
        let window = KeyedWindow::new(statistic, definition)?.max_keys(settings.1.unwrap_or(usize::MAX));
        settings.0.iter().try_fold(window, |window, lateness| window.lateness(lateness.parse()?))
    };

    /// Add a row to the window of `key` and return its result, or None if that is missing.
    #[pyo3(signature = (key, value, other=Other(None), /, *, time=None))]
    fn push(
        this: &Bound<'_, Self>,
        key: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
        other: Other<'_>,
        time: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        let key = scalars::key(key)?;
        pushing!(this, value, other, time, |window, row| catching(|| window.push(&key, row))?.into_python(this.py()))
    }

    /// Let time pass for every key.
    fn advance(this: &Bound<'_, Self>, time: &Bound<'_, PyAny>) -> PyResult<()> {
        let time = Self::read_time(this, time)?;
        either!(&mut this.try_borrow_mut()?.inner, window => catching(|| window.advance(time)))
    }

    /// The result for `key` at the latest time of all the keys.
    fn eval(this: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        let key = scalars::key(key)?;
        either!(&mut this.try_borrow_mut()?.inner, window => catching(|| window.eval(&key))?.into_python(this.py()))
    }

    fn __contains__(this: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        let key = scalars::key(key)?;
        Ok(either!(&this.try_borrow()?.inner, window => window.contains(&key)))
    }

    fn __len__(&self) -> usize {
        either!(&self.inner, window => window.len())
    }
}

/// The results of a hopping window as a list of pairs, with ends of the type of `like`.
fn pairs(
    py: Python<'_>,
    results: Vec<(Time, impl Outcome)>,
    like: Option<&Bound<'_, PyAny>>,
) -> PyResult<Vec<(Py<PyAny>, Py<PyAny>)>> {
    results
        .into_iter()
        .map(|(end, result)| Ok((scalars::from_time(py, end, like)?, result.into_python(py)?)))
        .collect()
}

live_class! {
    Hopping(HoppingWindow), Py<Definition>, |statistic, definition, every| {
        HoppingWindow::new(statistic, definition, Every::length_of(&every.get().0)?)
    };

    /// Add a row and return the `(end, result)` of each window that is now complete.
    #[pyo3(signature = (value, other=Other(None), /, *, time=None))]
    fn push(
        this: &Bound<'_, Self>,
        value: &Bound<'_, PyAny>,
        other: Other<'_>,
        time: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Vec<(Py<PyAny>, Py<PyAny>)>> {
        let like = time;
        pushing!(this, value, other, time, |window, row| pairs(this.py(), catching(|| window.push(row))?, like))
    }

    /// Complete every window that ends at `time` or before, and return each `(end, result)`.
    fn advance(this: &Bound<'_, Self>, time: &Bound<'_, PyAny>) -> PyResult<Vec<(Py<PyAny>, Py<PyAny>)>> {
        let until = Self::read_time(this, time)?;
        either!(&mut this.try_borrow_mut()?.inner, window => pairs(this.py(), catching(|| window.advance(until))?, Some(time)))
    }

    /// How many panes it has in memory; rows, for a statistic that does not merge.
    #[getter]
    fn panes_held(&self) -> usize {
        either!(&self.inner, window => window.panes_held())
    }
}

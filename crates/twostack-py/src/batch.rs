//! The array call.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::aggregate::Functions;
use crate::column::Column;
use crate::error::{Fault, catching};
use crate::options::{Definition, Stat};
use crate::results;

/// A statistic, its values and its second column.
type Job = (Py<Stat>, Py<Column>, Option<Py<Column>>);

/// A window with its times and keys.
#[pyclass(frozen, module = "twostack._native")]
pub struct Rolling {
    window: Py<Definition>,
    times: Option<Py<Column>>,
    keys: Vec<Py<Column>>,
    series_len: Option<usize>,
    step: usize,
    threads: Option<usize>,
}

impl Rolling {
    fn borrowed(&self) -> Result<twostack::Rolling<'_>, Fault> {
        let times = self.times.as_ref().map(|times| &times.get().0);
        let keys = self.keys.iter().map(|key| &key.get().0);
        let rolling = self.window.get().rolling(times, keys)?.step(self.step);
        let rolling = self.series_len.into_iter().fold(rolling, twostack::Rolling::series_len);
        Ok(self.threads.into_iter().fold(rolling, twostack::Rolling::threads))
    }
}

/// Runs Python's signal handlers now and then, and keeps what one of them raises.
struct Signals(Mutex<(Option<Instant>, Option<PyErr>)>);

impl Signals {
    fn raised(&self) -> bool {
        let Ok(mut state) = self.0.lock() else { return true };
        // Taking the interpreter can mean waiting for another thread, so it is done seldom.
        if state.0.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(50) {
            *state = (None, Python::attach(|py| py.check_signals()).err());
        }
        state.1.is_some()
    }
}

#[pymethods]
impl Rolling {
    #[new]
    fn new(
        window: Py<Definition>,
        times: Option<Py<Column>>,
        keys: Vec<Py<Column>>,
        series_len: Option<usize>,
        step: usize,
        threads: Option<usize>,
    ) -> Self {
        Self { window, times, keys, series_len, step, threads }
    }

    /// A result for each job.
    fn compute(&self, py: Python<'_>, jobs: Vec<Job>, form: &str) -> PyResult<Vec<Py<PyAny>>> {
        let signals = Signals(Mutex::default());
        let outputs = py.detach(|| {
            let mut requests = Vec::with_capacity(jobs.len());
            for (stat, values, other) in &jobs {
                requests.push(
                    values
                        .get()
                        .0
                        .request(&stat.get().0, other.as_ref().map(|other| &other.get().0))?,
                );
            }
            let raised = || signals.raised();
            let rolling = self.borrowed()?.nulls(results::has_nulls(form)).interrupt(&raised);
            Ok::<_, Fault>(rolling.compute_all(&requests)?)
        });
        if let Ok((_, Some(exception))) = signals.0.into_inner() {
            return Err(exception);
        }
        outputs?.into_iter().map(|output| results::to_python(py, output, form)).collect()
    }

    /// A user's aggregate of `values`, in which None is missing.
    fn aggregate(
        &self,
        py: Python<'_>,
        aggregate: &Bound<'_, PyAny>,
        values: Vec<Py<PyAny>>,
    ) -> PyResult<Vec<Option<Py<PyAny>>>> {
        let (functions, rolling) = (Functions::new(aggregate)?, self.borrowed()?);
        catching(|| {
            rolling.aggregate_with(&functions, values.len(), |row| {
                Some(&values[row]).filter(|value| !value.is_none(py))
            })
        })
    }
}

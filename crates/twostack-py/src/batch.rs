//! The array call.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use numpy::PyArray1;
use pyo3::prelude::*;
use twostack::ErrorKind;

use crate::aggregate::Functions;
use crate::arrow::request;
use crate::column::Column;
use crate::error::{Fault, catching, items, room_for};
use crate::options::{Definition, Stat};
use crate::results;

/// A statistic, its values, and its second column or all its further ones.
type Job = (Py<Stat>, Py<Column>, Option<Others>);

#[derive(FromPyObject)]
enum Others {
    One(Py<Column>),
    Several(Vec<Py<Column>>),
}

impl Others {
    fn columns(&self) -> &[Py<Column>] {
        match self {
            Self::One(column) => std::slice::from_ref(column),
            Self::Several(columns) => columns,
        }
    }
}

/// The times and the keys of labels.
type Labels = (Py<Column>, Vec<Py<Column>>);

/// The rows by place; the start, split and end of each result, with -1 for a missing one; and the
/// fewest values that give a result.
type Ranges<'py> = (Bound<'py, PyArray1<i64>>, [Bound<'py, PyArray1<i64>>; 3], u64);

/// A window with its times and keys.
#[pyclass(frozen, module = "twostack._native")]
pub struct Rolling {
    window: Py<Definition>,
    times: Option<Py<Column>>,
    keys: Vec<Py<Column>>,
    series_len: Option<usize>,
    step: usize,
    threads: Option<usize>,
    sort: bool,
    at: Option<Labels>,
}

impl Rolling {
    fn borrowed(&self) -> Result<twostack::Rolling<'_>, Fault> {
        let times = self.times.as_ref().map(|times| &times.get().0);
        let keys = self.keys.iter().map(|key| &key.get().0);
        let mut rolling = self.window.get().rolling(times, keys)?.step(self.step).sort(self.sort);
        if let Some((times, keys)) = &self.at {
            let mut labels = twostack::Labels::new(times.get().0.times()?);
            for key in keys {
                labels = labels.by(key.get().0.column()?);
            }
            rolling = rolling.at(labels);
        }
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
    #[pyo3(signature = (window, times, keys, series_len, step, threads, sort=false, at=None))]
    #[expect(clippy::too_many_arguments, reason = "they are the options of `ts.rolling`")]
    fn new(
        window: Py<Definition>,
        times: Option<Py<Column>>,
        keys: Vec<Py<Column>>,
        series_len: Option<usize>,
        step: usize,
        threads: Option<usize>,
        sort: bool,
        at: Option<Labels>,
    ) -> Self {
        Self { window, times, keys, series_len, step, threads, sort, at }
    }

    /// A result for each job.
    fn compute(&self, py: Python<'_>, jobs: Vec<Job>, form: &str) -> PyResult<Vec<Py<PyAny>>> {
        let signals = Signals(Mutex::default());
        let outputs = py.detach(|| {
            let mut requests = Vec::with_capacity(jobs.len());
            for (stat, values, others) in &jobs {
                let columns = [values].into_iter().chain(others.iter().flat_map(Others::columns));
                requests.push(request(&stat.get().0, columns.map(|column| &column.get().0))?);
            }
            let raised = || signals.raised();
            let rolling = self.borrowed()?.nulls(results::has_nulls(form)).interrupt(&raised);
            Ok::<_, Fault>(rolling.compute_all(&requests)?)
        });
        if let Ok((_, Some(exception))) = signals.0.into_inner() {
            return Err(exception);
        }
        let convert = |(output, (stat, values, _)): (_, &Job)| {
            results::to_python(py, output, results::model(&stat.get().0, &values.get().0), form)
        };
        outputs?.into_iter().zip(&jobs).map(convert).collect()
    }

    /// Whether the times never go back within a group. Those that cannot be read are left aside.
    fn is_sorted(&self, py: Python<'_>) -> PyResult<bool> {
        match py.detach(|| Ok::<_, Fault>(self.borrowed()?.is_sorted()?)) {
            Err(Fault(ErrorKind::Type, _)) => Ok(true),
            outcome => Ok(outcome?),
        }
    }

    /// The rows of each window over `len` values, or None for bounds that jump about.
    fn ranges<'py>(&self, py: Python<'py>, len: usize) -> PyResult<Option<Ranges<'py>>> {
        let Some(found) = py.detach(|| Ok::<_, Fault>(self.borrowed()?.ranges(len)?))? else {
            return Ok(None);
        };
        let edges = |edge: usize| {
            let mut edges = room_for(found.ranges.len())?;
            edges.extend(
                found.ranges.iter().map(|range| range.map_or(-1, |range| range[edge] as i64)),
            );
            Ok::<_, Fault>(PyArray1::from_vec(py, edges))
        };
        let edges = [edges(0)?, edges(1)?, edges(2)?];
        let order = found.order.into_iter().map(|row| row as i64).collect();
        Ok(Some((PyArray1::from_vec(py, order), edges, found.min_periods)))
    }

    /// A user's aggregate of `values`, in which None is missing.
    fn aggregate(
        &self,
        py: Python<'_>,
        aggregate: &Bound<'_, PyAny>,
        values: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<Option<Py<PyAny>>>> {
        let values = items(values)?;
        let (functions, rolling) = (Functions::new(aggregate)?, self.borrowed()?);
        catching(|| {
            rolling.aggregate_with(&functions, values.len(), |row| {
                Some(values[row].as_unbound()).filter(|value| !value.is_none(py))
            })
        })
    }
}

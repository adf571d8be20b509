//! `ts.TwoStack` and `ts.Daba`.

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use twostack::live::{self, Row};
use twostack::{DabaLite, NanPolicy, TwoStack};

use crate::aggregate::Functions;
use crate::error::{borrow, catching, to_python};
use crate::options::Stat;
use crate::scalars;

enum Inner {
    Builtin(Box<live::Queue>),
    TwoStack(TwoStack<Functions>),
    Daba(Box<DabaLite<Functions>>),
}

#[pyclass(subclass, module = "twostack._native")]
pub struct Queue {
    inner: Inner,
    user: Option<Functions>,
}

/// The row of a built-in statistic.
#[inline]
pub fn row(value: &Bound<'_, PyAny>, other: &Other<'_>) -> PyResult<Row> {
    let row = Row::new(scalars::value(value)?);
    match &other.0 {
        Some(other) => match scalars::value(other)? {
            twostack::Value::Instant(_) => Err(PyTypeError::new_err(format!(
                "the second value, {other}, is a time; give a row's time as time="
            ))),
            other => Ok(row.other(other)),
        },
        None => Ok(row),
    }
}

/// The second column's value, for which None is a missing value and not an absent argument.
pub struct Other<'py>(pub Option<Bound<'py, PyAny>>);

impl<'a, 'py> FromPyObject<'a, 'py> for Other<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(object.to_owned())))
    }
}

impl Other<'_> {
    /// A user's aggregate takes one value a row.
    pub fn refuse(&self) -> PyResult<()> {
        match self.0 {
            Some(_) => Err(PyTypeError::new_err(
                "an Aggregate takes one value a row; push a tuple for more",
            )),
            None => Ok(()),
        }
    }
}

#[pymethods]
impl Queue {
    #[new]
    fn new(aggregate: &Bound<'_, PyAny>, nan_policy: &str, daba: bool) -> PyResult<Self> {
        let policy: NanPolicy = nan_policy.parse().map_err(to_python)?;
        if let Ok(stat) = aggregate.cast::<Stat>() {
            let new = if daba { live::Queue::daba } else { live::Queue::two_stack };
            let queue = new(stat.get().0.clone(), policy).map_err(to_python)?;
            return Ok(Self { inner: Inner::Builtin(queue.into()), user: None });
        }
        let functions = Functions::new(aggregate)?;
        let inner = catching(|| {
            Ok(match daba {
                true => Inner::Daba(DabaLite::new(functions.clone()).into()),
                false => Inner::TwoStack(TwoStack::new(functions.clone())),
            })
        })?;
        Ok(Self { inner, user: Some(functions) })
    }

    /// Add a value at the newer end. `other` is the second column of `cov`, `corr` and the like.
    #[pyo3(signature = (value, other=Other(None), /))]
    fn push(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>, other: Other<'_>) -> PyResult<()> {
        let is_builtin = borrow(this)?.user.is_none();
        let row =
            if is_builtin { Some(row(value, &other)?) } else { other.refuse().map(|()| None)? };
        let inner = &mut borrow(this)?.inner;
        catching(|| {
            match inner {
                Inner::Builtin(queue) => {
                    return row.into_iter().try_for_each(|row| queue.push(row));
                }
                Inner::TwoStack(queue) => queue.push(value.as_unbound()),
                Inner::Daba(queue) => queue.push(value.as_unbound()),
            }
            Ok(())
        })
    }

    /// Drop the oldest value. Raises IndexError if there is none.
    fn pop(this: &Bound<'_, Self>) -> PyResult<()> {
        let inner = &mut borrow(this)?.inner;
        let popped = catching(|| {
            Ok(match inner {
                Inner::Builtin(queue) => queue.pop(),
                Inner::TwoStack(queue) => queue.pop(),
                Inner::Daba(queue) => queue.pop(),
            })
        })?;
        if popped { Ok(()) } else { Err(PyIndexError::new_err("pop from an empty window")) }
    }

    /// The result for the values held, or None if they are too few.
    fn eval(this: &Bound<'_, Self>) -> PyResult<Py<PyAny>> {
        match &mut borrow(this)?.inner {
            Inner::Builtin(queue) => {
                scalars::from_value(this.py(), &queue.eval().map_err(to_python)?, None)
            }
            Inner::TwoStack(queue) => catching(|| Ok(queue.eval())),
            Inner::Daba(queue) => catching(|| Ok(queue.eval())),
        }
    }

    fn __len__(this: &Bound<'_, Self>) -> PyResult<usize> {
        Ok(match &borrow(this)?.inner {
            Inner::Builtin(queue) => queue.len(),
            Inner::TwoStack(queue) => queue.len(),
            Inner::Daba(queue) => queue.len(),
        })
    }

    fn _describe(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(match &borrow(this)?.inner {
            Inner::Builtin(queue) => queue.stat().to_string(),
            _ => "Aggregate".to_owned(),
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.user.iter().try_for_each(|user| user.traverse(&visit))
    }
}

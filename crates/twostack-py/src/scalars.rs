//! Single values, times and keys. The common types are read here, and the rest by `_scalars.py`.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString};
use pyo3::{IntoPyObjectExt, intern};
use twostack::{Time, Value};

/// A function or a constant of `_scalars.py`.
fn helper<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    MODULE
        .get_or_try_init(py, || py.import("twostack._scalars").map(Bound::unbind))?
        .bind(py)
        .getattr(name)
}

#[inline]
pub fn value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    match object.cast::<PyFloat>() {
        Ok(float) => Ok(Value::Float(float.value())),
        Err(_) => other_value(object),
    }
}

fn other_value(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    if object.is_none() {
        Ok(Value::Missing)
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Ok(Value::Bool(truth.is_true()))
    } else if object.is_instance_of::<PyInt>() {
        let too_large = |_| {
            // Python refuses to write out an integer of thousands of digits.
            let text = object.str().map_or_else(|_| "the value".into(), |text| text.to_string());
            PyOverflowError::new_err(format!(
                "integer overflow: {text} does not fit in 64 bits; convert it to a float"
            ))
        };
        object
            .extract()
            .map(Value::Int)
            .or_else(|_| object.extract().map(Value::UInt))
            .map_err(too_large)
    } else if let Ok(text) = object.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else {
        let (plain, kind): (Bound<'_, PyAny>, String) =
            helper(object.py(), "value")?.call1((object,))?.extract()?;
        match kind.as_str() {
            "float32" => plain.extract().map(Value::Float32),
            "unsigned" => plain.extract().map(Value::UInt),
            _ => value(&plain),
        }
    }
}

#[inline]
pub fn from_value(py: Python<'_>, value: Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Int(integer) => integer.into_py_any(py),
        Value::UInt(integer) => integer.into_py_any(py),
        Value::Bool(truth) => truth.into_py_any(py),
        other => other.to_f64().into_py_any(py),
    }
}

/// The value for a user's aggregate, unless it is missing.
pub fn present(object: &Bound<'_, PyAny>, omit_nan: bool) -> PyResult<Option<Py<PyAny>>> {
    let missing = match object.cast::<PyFloat>() {
        Ok(float) => omit_nan && float.value().is_nan(),
        Err(_) => helper(object.py(), "is_missing")?.call1((object, omit_nan))?.is_truthy()?,
    };
    Ok((!missing).then(|| object.clone().unbind()))
}

pub fn time(object: &Bound<'_, PyAny>) -> PyResult<Time> {
    if let Ok(float) = object.cast::<PyFloat>() {
        return Ok(Time::Float(float.value()));
    }
    if let Some(nanos) = plain_datetime(object)? {
        return Ok(Time::Nanos(nanos));
    }
    let (number, is_instant): (Bound<'_, PyAny>, bool) =
        helper(object.py(), "time")?.call1((object,))?.extract()?;
    match is_instant {
        true => number.extract().map(Time::Nanos),
        false => number.extract().map(Time::Int).or_else(|_| number.extract().map(Time::Float)),
    }
}

/// The nanoseconds since the epoch of a `datetime` itself. A subclass may have finer digits.
fn plain_datetime(object: &Bound<'_, PyAny>) -> PyResult<Option<i128>> {
    static EPOCHS: PyOnceLock<(Py<PyAny>, Py<PyAny>)> = PyOnceLock::new();
    let py = object.py();
    let (naive, aware) = EPOCHS.get_or_try_init(py, || helper(py, "EPOCHS")?.extract())?;
    if object.get_type_ptr() != naive.bind(py).get_type_ptr() {
        return Ok(None);
    }
    let is_naive = object.getattr(intern!(py, "tzinfo"))?.is_none();
    let elapsed = object.sub(if is_naive { naive } else { aware })?;
    let part = |name| elapsed.getattr(name)?.extract::<i64>();
    let seconds = part(intern!(py, "days"))? * 86_400 + part(intern!(py, "seconds"))?;
    Ok(Some(i128::from(seconds * 1_000_000 + part(intern!(py, "microseconds"))?) * 1000))
}

/// The name of a time's zone.
pub fn zone(time: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    helper(time.py(), "zone")?.call1((time,))?.extract()
}

/// The end of a hopping window, of the same type as the time `like`.
pub fn from_time(
    py: Python<'_>,
    time: Time,
    like: Option<&Bound<'_, PyAny>>,
) -> PyResult<Py<PyAny>> {
    match time {
        Time::Nanos(nanos) => Ok(helper(py, "time_like")?.call1((nanos, like))?.unbind()),
        Time::Int(rows) => rows.into_py_any(py),
        other => other.to_string().into_py_any(py),
    }
}

/// The bytes that stand for a key, in snapshots too.
pub fn key(object: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    match object.cast::<PyString>() {
        Ok(text) => Ok(text.to_str()?.as_bytes().to_vec()),
        Err(_) => {
            Ok(helper(object.py(), "key")?.call1((object,))?.cast::<PyBytes>()?.as_bytes().to_vec())
        }
    }
}

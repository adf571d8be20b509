//! Result columns for Python, in the form that a container wants.

use arrow_array::ArrayRef;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::Field;
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use twostack::{Output, Values};

use crate::arrow::{to_array, unknown_result};
use crate::error::Fault;

/// Whether results in this form have nulls. The forms are "numpy", an array with NaN for missing;
/// "masked", an array and a mask that is true at nulls; and "arrow".
pub fn has_nulls(form: &str) -> bool {
    form != "numpy"
}

pub fn to_python(py: Python<'_>, output: Output, form: &str) -> PyResult<Py<PyAny>> {
    if form == "arrow" {
        return ArrowResult(to_array(output)?).into_py_any(py);
    }
    let len = output.len();
    let (values, validity) = output.into_parts();
    let array = match values {
        Values::Float(values) => PyArray1::from_vec(py, values).into_any(),
        Values::Float32(values) => PyArray1::from_vec(py, values).into_any(),
        Values::Int(values) => PyArray1::from_vec(py, values).into_any(),
        Values::UInt(values) => PyArray1::from_vec(py, values).into_any(),
        Values::Bool(values) => PyArray1::from_vec(py, values).into_any(),
        _ => return Err(unknown_result().into()),
    };
    if !has_nulls(form) {
        return Ok(array.unbind());
    }
    let mut mask = vec![false; len];
    for (octet, byte) in
        mask.chunks_mut(8).zip(validity.unwrap_or_default()).filter(|&(_, byte)| byte != u8::MAX)
    {
        octet.iter_mut().enumerate().for_each(|(bit, masked)| *masked = byte >> bit & 1 == 0);
    }
    (array, PyArray1::from_vec(py, mask)).into_py_any(py)
}

/// A result that any Arrow consumer can take without a copy.
#[pyclass(frozen, module = "twostack._native")]
pub struct ArrowResult(ArrayRef);

#[pymethods]
impl ArrowResult {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        // The protocol lets a producer keep its own type.
        drop(requested_schema);
        let schema = FFI_ArrowSchema::try_from(Field::new("", self.0.data_type().clone(), true))
            .map_err(Fault::from)?;
        let array = FFI_ArrowArray::new(&self.0.to_data());
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, array, c"arrow_array")?,
        ))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

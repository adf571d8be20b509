//! A user's four Python functions as an aggregate.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};

use crate::error::or_unwind;

/// A Python object that can be cloned without the interpreter.
pub type Object = Arc<Py<PyAny>>;

/// Every use of one must be inside [`catching`](crate::error::catching).
#[derive(Clone)]
pub struct Functions {
    /// The `ts.Aggregate` itself.
    pub source: Object,
    empty: Object,
    unit: Object,
    combine: Object,
    finalize: Object,
}

impl Functions {
    pub fn new(aggregate: &Bound<'_, PyAny>) -> PyResult<Self> {
        let functions: [Py<PyAny>; 4] = aggregate.call_method0("_for_one_row")?.extract()?;
        let [empty, unit, combine, finalize] = functions.map(Arc::new);
        Ok(Self { source: Arc::new(aggregate.clone().unbind()), empty, unit, combine, finalize })
    }

    /// Shows the garbage collector the references. Clones share them, so only one may do this.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        [&self.source, &self.empty, &self.unit, &self.combine, &self.finalize]
            .into_iter()
            .try_for_each(|object| visit.call(&**object))
    }
}

impl twostack::Aggregate for Functions {
    type Input = Py<PyAny>;
    type State = Object;
    type Output = Py<PyAny>;

    fn empty(&self) -> Object {
        Arc::new(or_unwind(Python::attach(|py| self.empty.call0(py))))
    }

    fn unit(&self, value: &Py<PyAny>) -> Object {
        Arc::new(or_unwind(Python::attach(|py| self.unit.call1(py, (value,)))))
    }

    fn combine(&self, older: &Object, newer: &Object) -> Object {
        Arc::new(or_unwind(Python::attach(|py| self.combine.call1(py, (&**older, &**newer)))))
    }

    fn finalize(&self, state: &Object) -> Py<PyAny> {
        or_unwind(Python::attach(|py| self.finalize.call1(py, (&**state,))))
    }
}

/// In a snapshot, a user's state is its index in a list that is pickled beside the snapshot.
pub fn list_state(states: &mut Vec<Py<PyAny>>, py: Python<'_>, state: &Object) -> Vec<u8> {
    states.push(state.clone_ref(py));
    (states.len() as u64 - 1).to_le_bytes().to_vec()
}

pub fn listed_state(states: &Bound<'_, PyList>, index: &[u8]) -> Option<Object> {
    let index = u64::from_le_bytes(index.try_into().ok()?);
    Some(Arc::new(states.get_item(index.try_into().ok()?).ok()?.unbind()))
}

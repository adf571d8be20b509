//! The native half of the Python package. It converts data and options, and decides nothing.

mod aggregate;
mod arrow;
mod batch;
mod column;
mod error;
mod features;
mod live;
mod options;
mod plugin;
mod queue;
mod results;
mod scalars;
mod stream;

use pyo3::prelude::*;

/// The instruction set that the array kernels run on.
#[pyfunction]
fn backend() -> PyResult<&'static str> {
    Ok(twostack::Backend::current().map_err(error::to_python)?.name())
}

/// A warning about the text of a duration, if it needs one.
#[pyfunction]
fn caution(duration: &str) -> Option<String> {
    twostack::Duration::caution(duration)
}

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn cli(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| twostack_cli::run(arguments))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(backend, module)?)?;
    module.add_function(wrap_pyfunction!(caution, module)?)?;
    module.add_function(wrap_pyfunction!(cli, module)?)?;
    module.add_class::<options::Definition>()?;
    module.add_class::<options::Stat>()?;
    module.add_class::<column::Column>()?;
    module.add_class::<results::ArrowResult>()?;
    module.add_class::<batch::Rolling>()?;
    module.add_class::<features::Features>()?;
    module.add_class::<stream::Stream>()?;
    module.add_class::<queue::Queue>()?;
    module.add_class::<live::Live>()?;
    module.add_class::<live::Keyed>()?;
    module.add_class::<live::Hopping>()
}

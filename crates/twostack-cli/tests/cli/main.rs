//! Tests that drive the real binary. They are one program, since each would take long to link.

mod errors;
mod formats;
mod forms;
mod fuzz;
mod identity;
#[cfg(unix)]
mod live;
mod reading;
#[cfg(unix)]
mod rotation;
mod state;
mod support;
mod threads;
mod windows;

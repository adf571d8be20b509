//! Tests that drive the real binary. They are one program, since each would take long to link.

mod errors;
mod formats;
mod forms;
mod formulas;
mod fuzz;
mod identity;
mod intervals;
#[cfg(unix)]
mod live;
mod order;
mod reading;
#[cfg(unix)]
mod recipes;
#[cfg(unix)]
mod rotation;
mod state;
mod support;
mod threads;
mod windows;
